//! `verify`.

use std::path::{Path, PathBuf};

use save_core::file::{self, PackFile, ReadOptions};
use save_core::{Bytes, Error, ErrorKind, Result};
use serde_json::json;

use crate::report::{GREEN, RED, Report, Status};
use crate::{files, progress};

struct Verdict<'a> {
    path: &'a Path,
    status: Status,
    kind: Option<ErrorKind>,
    message: String,
}

pub fn run(paths: &[PathBuf], options: &ReadOptions, as_json: bool) -> Report {
    let verdicts = paths.iter().zip(1..).map(|(path, number)| {
        let what = format!("checking {} ({number} of {})", files::name(path), paths.len());
        progress::step(what, || judge(path, options))
    });
    let verdicts: Vec<Verdict<'_>> = verdicts.collect();
    let report = if as_json { to_json(&verdicts) } else { to_text(&verdicts) };
    report.with_status(verdicts.iter().map(|verdict| verdict.status).max().unwrap_or_default())
}

fn judge<'a>(path: &'a Path, options: &ReadOptions) -> Verdict<'a> {
    use ErrorKind::*;
    let error = match files::read(path).and_then(|bytes| check(path, bytes.into(), options)) {
        Ok(message) => return Verdict { path, status: Status::Fine, kind: None, message },
        Err(error) => error,
    };
    let status = match error.kind() {
        Io | Denied | WrongKey | NewerFormat | Limit => Status::Trouble,
        _ => Status::Differs,
    };
    Verdict { path, status, kind: Some(error.kind()), message: files::explain(&error) }
}

fn check(path: &Path, bytes: Bytes, options: &ReadOptions) -> Result<String> {
    let snapshot = match files::open(path, bytes.clone(), options) {
        // The checksums are compared before any key is tried.
        Err(error) if error.kind() == ErrorKind::WrongKey && options.keys.is_empty() => {
            if let Some(fault) = fault_of_packs(path, &bytes)? {
                return Err(fault);
            }
            return Ok("checksums only: it is encrypted, and no key is given".to_owned());
        }
        snapshot => snapshot?,
    };
    let entities = snapshot.verify(options.threads)?;
    Ok(match fault_of_packs(path, &bytes)? {
        Some(fault) => format!("entities: {entities}; {}", harmless(&fault)),
        None => format!("entities: {entities}"),
    })
}

/// What to say of the `fault` of a pack from which every scene of a save was read.
pub fn harmless(fault: &Error) -> String {
    format!("{fault}, but in no part that this save uses")
}

/// Compares the checksum of each pack, which needs no key.
fn fault_of_packs(path: &Path, save: &[u8]) -> Result<Option<Error>> {
    let folder = files::folder_of_slots(path)?;
    for pack in &file::read_meta(save)?.packs {
        if let Some(fault) = fault_of_pack(folder.as_deref(), pack)? {
            return Ok(Some(fault));
        }
    }
    Ok(None)
}

/// What is wrong with `pack`, if anything, among those of the slots in `folder`.
pub fn fault_of_pack(folder: Option<&Path>, pack: &PackFile) -> Result<Option<Error>> {
    let found = folder.map(|folder| folder.join(PackFile::FOLDER).join(pack.name()));
    let (kind, problem) = match found.filter(|found| found.exists()) {
        Some(found) if pack.is_whole(&files::read(&found)?) => return Ok(None),
        Some(_) => (ErrorKind::Corrupt, "damaged"),
        None => (ErrorKind::Truncated, "missing"),
    };
    Ok(Some(Error::new(kind, format_args!("its pack {} is {problem}", pack.name()))))
}

fn to_text(verdicts: &[Verdict<'_>]) -> Report {
    let mut report = Report::default();
    for Verdict { path, status, message, .. } in verdicts {
        let verdict = match status {
            Status::Fine => format!("{GREEN}ok{GREEN:#} ({message})"),
            Status::Differs => format!("{RED}FAILED{RED:#}: {message}"),
            Status::Trouble => format!("{RED}not checked{RED:#}: {message}"),
        };
        report.line(format!("{}: {verdict}", files::name(path)));
    }
    report
}

fn to_json(verdicts: &[Verdict<'_>]) -> Report {
    let entry = |verdict: &Verdict<'_>| {
        json!({
            "file": verdict.path.to_string_lossy(),
            "ok": verdict.status == Status::Fine,
            "error": verdict.kind.map(|kind| format!("{kind:?}")),
            "message": verdict.message,
        })
    };
    Report::json(&verdicts.iter().map(entry).collect())
}
