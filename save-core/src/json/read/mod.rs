//! JSON to a snapshot.
//!
//! serde_json checks the syntax and reads the outline, leaving each value as text. Those are
//! then read by their shapes, block by block and in parallel. So no key has to come first.

mod cursor;
mod outline;
mod part;
mod section;
mod shape;
mod targets;
mod value;

use std::borrow::Cow;
use std::collections::BTreeMap;

pub(super) use outline::{GROUPS, Scope};
use outline::{Marker, Outline};
pub use part::read_part;

use super::VERSION;
use super::meta::Implied;
use crate::body::Body;
use crate::envelope::{Meta, ReadOptions, WriteOptions, is_erased};
use crate::section::nested::Usual;
use crate::stored::StoredSection;
use crate::text::{self, Position};
use crate::{Error, ErrorKind, Result, json_text};

/// Without its quotes, which a word processor may have curled.
const MARKER: &str = "save-hecs";
/// How much of a file tells text from binary.
const SAMPLE_BYTES: usize = 16;

/// Whether a file that starts with `front` is text, and so is for this reader to judge.
///
/// That is more than JSON: a save that was pasted with something in front of it must get an
/// error that shows what that is.
pub(crate) fn is_json(front: &[u8]) -> bool {
    // A binary file that is cut short within its magic number, or whose start is damaged.
    if matches!(front, [] | [0x89, ..] | [_, b'H', b'S', ..]) || is_erased(front) {
        return false;
    }
    let (start, _) = text::decode_lossy(&front[..front.len().min(SAMPLE_BYTES)]);
    // UTF-16 that is read as UTF-8 has a zero beside each letter.
    let start = start.replace('\0', "");
    let has_controls = start.chars().any(|c| c.is_ascii_control() && !c.is_whitespace());
    start.trim_start().starts_with('{') || !(start.is_empty() || has_controls)
}

/// The metadata and the contents of a whole JSON file.
pub(crate) fn read(file: &[u8], options: &ReadOptions) -> Result<(Meta, Body)> {
    let text = decode(file)?;
    let (meta, mut outline) = read_outline(&text)?;
    options.accept_unencrypted()?;
    let writing =
        WriteOptions { limits: options.limits, threads: options.threads, ..Default::default() };
    let mut stored = BTreeMap::new();
    for (name, outline) in std::mem::take(&mut outline.sections).0 {
        let section = section::read(outline, &text, options)
            .and_then(|section| StoredSection::new(&section, &writing))
            .map_err(|error| error.prefixed(format_args!("in section {name:?}")))?;
        stored.insert(name.into_owned(), section);
    }
    let world = section::read(outline, &text, options)?;
    Ok((meta, Body { world, stored: stored.into_iter().collect(), limits: options.limits }))
}

/// The metadata of a whole JSON file, whose values are only checked for their syntax.
pub(crate) fn read_meta(file: &[u8]) -> Result<Meta> {
    Ok(read_outline(&decode(file)?)?.0)
}

fn decode(file: &[u8]) -> Result<Cow<'_, str>> {
    match text::decode(file) {
        Err(_) if !has_marker(&text::decode_lossy(file).0) => {
            Err(Error::new(ErrorKind::Foreign, "not a save file"))
        }
        outcome => outcome,
    }
}

/// Whether a text that does not parse was meant as one of our files, in whatever encoding.
fn has_marker(text: &str) -> bool {
    text.replace('\0', "").contains(MARKER)
}

fn parse_outline(text: &str) -> Result<Outline<'_>> {
    let mut outline: Outline<'_> = serde_json::from_str(text).map_err(|it| explain(text, &it))?;
    check_marker(outline.marker.take().map(|marker| marker.0))?;
    Ok(outline)
}

/// The metadata and the outline of a whole save.
fn read_outline(text: &str) -> Result<(Meta, Outline<'_>)> {
    let mut outline = parse_outline(text)?;
    if outline.part.is_some() {
        return Err(mismatch(
            "it is only a part of a save; `savetool import --into SAVE` puts it back into the whole",
        ));
    }
    let usual = Usual::take_from(&mut outline.known_keys.clone())
        .map_err(|error| error.with_kind(ErrorKind::Mismatch))?;
    let implied = Implied::new(outline.data_version.0, outline.types.versions(), Some(&usual));
    let meta = outline.meta.take().unwrap_or_default().into_meta(implied);
    Ok((meta.map_err(|error| error.in_field("meta"))?, outline))
}

fn check_marker(version: Option<u32>) -> Result<()> {
    match version {
        Some(VERSION) => Ok(()),
        Some(newer) if newer > VERSION => Err(Error::new(
            ErrorKind::NewerFormat,
            format_args!(
                "a newer release wrote this JSON: it has form {newer}, and this one reads {VERSION}"
            ),
        )),
        _ => Err(Error::new(
            ErrorKind::Foreign,
            format_args!("not a save file: JSON would need the member \"save-hecs\": {VERSION}"),
        )),
    }
}

/// Tells a mistake in one of our files from a file that is another's, newer or cut short.
fn explain(text: &str, error: &serde_json::Error) -> Error {
    let marker = match serde_json::from_str::<Marker>(text) {
        Ok(found) => found.marker.map(|marker| marker.0),
        Err(_) if has_marker(text) => Some(VERSION),
        Err(_) => return Error::new(ErrorKind::Foreign, "not a save file"),
    };
    let kind = if error.is_eof() { ErrorKind::Truncated } else { ErrorKind::Syntax };
    match check_marker(marker) {
        Ok(()) => json_text::syntax_error(text, error).with_kind(kind),
        Err(refusal) => refusal,
    }
}

/// Says in `error` where `part`, a slice of `text`, begins.
#[cold]
fn locate(error: Error, text: &str, part: &str) -> Error {
    error.prefixed(Position::new(text, part.as_ptr().addr() - text.as_ptr().addr()))
}

fn mismatch(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Mismatch, message)
}
