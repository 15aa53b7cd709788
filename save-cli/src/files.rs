//! Files named on the command line, where `-` is standard input or output.

use std::fs;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use save_core::file::{self, Format, Key, PackFile, ReadOptions};
use save_core::store::{SlotOptions, Slots};
use save_core::summary::Summary;
use save_core::{Bytes, Error, ErrorKind, Escaped, Result, Snapshot};

use crate::progress;

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// Whether both lead to one file that exists.
pub fn is_same(one: &Path, other: &Path) -> bool {
    matches!((fs::canonicalize(one), fs::canonicalize(other)), (Ok(one), Ok(other)) if one == other)
}

/// The path as it is safe to show.
pub fn name(path: &Path) -> String {
    match is_standard(path) {
        true => "standard input".to_owned(),
        false => Escaped(&path.to_string_lossy()).to_string(),
    }
}

/// Runs one step of the work on a file, and names the file in its error.
pub fn step<T>(doing: &str, path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T, String> {
    progress::step(format!("{doing} {}", name(path)), work)
        .map_err(|error| format!("{}: {}", name(path), explain(&error)))
}

/// The error's message, with what to do about it on this command line.
pub fn explain(error: &Error) -> String {
    match error.kind() {
        ErrorKind::WrongKey => {
            format!("{error}; give its key with --key-file or --passphrase-file")
        }
        ErrorKind::NotEncrypted => "a key is given, and the file is not encrypted".to_owned(),
        _ => error.to_string(),
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    if !is_standard(path) {
        return Ok(fs::read(path)?);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn load(path: &Path, options: &ReadOptions) -> Result<Snapshot, String> {
    step("reading", path, || open(path, read(path)?.into(), options))
}

/// The save in `bytes`, which were read from `path`.
pub fn open(path: &Path, bytes: Bytes, options: &ReadOptions) -> Result<Snapshot> {
    match Snapshot::from_bytes_with(bytes.clone(), options) {
        // That is what a whole file says if its scenes lie in packs.
        Err(error) if error.kind() == ErrorKind::Truncated && file::verify(&bytes).is_ok() => {
            let slots = Slots::in_dir(folder_of_slots(path)?.ok_or(error)?)?;
            slots
                .with_options(SlotOptions { read: options.clone(), ..Default::default() })
                .read_root(bytes)
        }
        opened => opened,
    }
}

/// The folder whose packs the file at `path` uses. A backup lies one level below it.
pub fn folder_of_slots(path: &Path) -> Result<Option<PathBuf>> {
    if is_standard(path) {
        return Ok(None);
    }
    let path = std::path::absolute(path)?;
    let mut folders = path.ancestors().skip(1).take(2);
    Ok(folders.find(|folder| folder.join(PackFile::FOLDER).is_dir()).map(Path::to_owned))
}

pub fn summarise(path: &Path, options: &ReadOptions) -> Result<Summary, String> {
    step("reading", path, || {
        let bytes = file::to_file(read(path)?.into())?;
        let summary = Summary::read(Cursor::new(&bytes), options);
        // A summary reads only the indexes, where damage passes for wrong numbers or a wrong shape.
        if !summary.as_ref().is_ok_and(|summary| summary.format == Format::Json) {
            file::verify(&bytes)?;
        }
        summary
    })
}

pub fn passphrase(path: &Path) -> Result<Key, String> {
    step("reading", path, || {
        let bytes = read(path)?;
        let text = save_core::text::decode_secret(&bytes)?;
        let line = text.lines().next().filter(|line| !line.is_empty());
        let empty = || Error::new(ErrorKind::Syntax, "its first line holds no passphrase");
        line.map(Key::from_passphrase).ok_or_else(empty)
    })
}
