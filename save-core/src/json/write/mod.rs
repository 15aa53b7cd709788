//! A snapshot to JSON.
//!
//! This file writes the outline and the metadata. Each `section` has the `shape` of every key and
//! then its `entities`, whose components `value` spells. Where all values of a column are alike,
//! a `template` has their text ready but for the leaves.

mod entities;
mod part;
mod section;
mod shape;
mod template;
mod value;

use std::io::Write;

use serde_json::ser::{CompactFormatter, Formatter};

pub use part::write_part;

use super::VERSION;
use super::meta::{Implied, MetaText};
use crate::body::Body;
use crate::codec::budget::Budget;
use crate::envelope::{Meta, WriteOptions};
use crate::section::Section;
use crate::section::nested::Usual;
use crate::stored::Selection;
use crate::{Error, ErrorKind, Result};

pub(super) const IN_MEMORY: &str = "writing to memory cannot fail";

/// A whole JSON file, less the beginning that has gone to `early`: with one, little more than a
/// section is in memory at a time.
pub(crate) fn write(
    meta: &Meta,
    body: &Body,
    options: &WriteOptions,
    early: Option<&mut dyn Write>,
) -> Result<Vec<u8>> {
    if options.key.is_some() {
        let message = "a key is set, and JSON cannot be encrypted; to write it, take the key out \
                       of the `WriteOptions` and set `ReadOptions::allow_unencrypted`";
        return Err(Error::new(ErrorKind::NotEncrypted, message));
    }
    let budget = budget(body, options);
    let mut out = Lines::default();
    out.open(b'{');
    push_integer(out.member("save-hecs"), VERSION.into());
    push_pretty(out.member("meta"), &MetaText::new(meta, implied_by(&body.world))?);
    section::write(&mut out, &body.world, None, options, &budget)?;
    write_stored(&mut out, body, None, options, budget, early)?;
    out.close(b'}');
    out.text.push(b'\n');
    Ok(out.text)
}

/// What a reader works out of the metadata from the text of `world`.
pub(super) fn implied_by(world: &Section) -> Implied {
    let columns = world.columns.iter().filter(|column| !column.blocks.is_empty());
    let usual = Usual::of(columns.clone());
    // Otherwise the order of the types in the text decides which versions are the usual ones.
    let all_agree =
        columns.clone().all(|it| !it.info.nested.is_recorded() || !usual.differs_from(&it.info));
    let types = columns.map(|column| (&*column.info.key, column.info.version));
    Implied::new(world.data_version, types, all_agree.then_some(&usual))
}

/// The text is held by block, by entity and as a whole, in buffers that grow.
fn budget(body: &Body, options: &WriteOptions) -> Budget {
    Budget::new(options.limits.and(body.limits).memory / 4, "the JSON")
}

/// Writes the member `sections`, unless the save has none.
fn write_stored(
    out: &mut Lines,
    body: &Body,
    selection: Option<&Selection>,
    options: &WriteOptions,
    mut budget: Budget,
    mut early: Option<&mut dyn Write>,
) -> Result<()> {
    if body.stored.is_empty() {
        return Ok(());
    }
    out.member("sections");
    out.open(b'{');
    let view = body.stored.view();
    for name in view.names()? {
        // What is left out is not read, so a part can be had of a save with a damaged scene.
        if selection.is_some_and(|it| !it.takes_stored(&name)) {
            continue;
        }
        let Some(stored) = view.get(&name)? else { continue };
        let in_section = |error: Error| error.prefixed(format_args!("in section {name:?}"));
        let section = stored.open(options.threads).map_err(in_section)?;
        let picked =
            selection.map(|it| it.pick(&section, false)).transpose().map_err(in_section)?;
        if picked.as_ref().is_some_and(|it| it.is_in_vain(&section)) {
            continue;
        }
        out.member(&name);
        if let Some(early) = &mut early {
            early.write_all(&out.text)?;
            out.text.clear();
            budget = self::budget(body, options);
        }
        out.open(b'{');
        section::write(out, &section, picked.as_ref(), options, &budget).map_err(in_section)?;
        out.close(b'}');
    }
    out.close(b'}');
    Ok(())
}

/// Writes the value of a member at the top of the file.
fn push_pretty(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    out.extend_from_slice(pretty(value).replace('\n', "\n  ").as_bytes());
}

/// Arrays and objects with one item on each line.
#[derive(Default)]
struct Lines {
    text: Vec<u8>,
    depth: usize,
}

impl Lines {
    fn open(&mut self, bracket: u8) {
        self.text.push(bracket);
        self.depth += 1;
    }

    fn is_at_start(&self) -> bool {
        matches!(self.text.last(), Some(b'[' | b'{'))
    }

    fn item(&mut self) -> &mut Vec<u8> {
        if !self.is_at_start() {
            self.text.push(b',');
        }
        push_line(&mut self.text, self.depth);
        &mut self.text
    }

    fn member(&mut self, key: &str) -> &mut Vec<u8> {
        push_string(self.item(), key);
        self.text.extend_from_slice(b": ");
        &mut self.text
    }

    fn close(&mut self, bracket: u8) {
        self.depth -= 1;
        if !self.is_at_start() {
            push_line(&mut self.text, self.depth);
        }
        self.text.push(bracket);
    }
}

#[inline]
fn push_line(out: &mut Vec<u8>, depth: usize) {
    out.push(b'\n');
    out.resize(out.len() + 2 * depth, b' ');
}

pub(super) fn push_integer(out: &mut Vec<u8>, value: u64) {
    CompactFormatter.write_u64(out, value).expect(IN_MEMORY);
}

pub(super) fn push_string(out: &mut Vec<u8>, text: &str) {
    let start = out.len();
    serde_json::to_writer(&mut *out, text).expect(IN_MEMORY);
    if text.bytes().any(|byte| byte >= 0x7f) && text.contains(is_raw_control) {
        let written = out.split_off(start);
        out.extend(escape_controls(&String::from_utf8_lossy(&written)).bytes());
    }
}

/// Indented JSON that is safe to show on a terminal.
///
/// # Panics
///
/// If `value` has a map whose keys are not text.
pub fn pretty(value: &impl serde::Serialize) -> String {
    escape_controls(&serde_json::to_string_pretty(value).expect(IN_MEMORY))
}

/// Whether `c` is a control character that JSON would leave as it is.
fn is_raw_control(c: char) -> bool {
    c >= '\x7f' && crate::error::is_control(c)
}

fn escape_controls(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        match is_raw_control(c) {
            true => out += &format!("\\u{:04x}", u32::from(c)),
            false => out.push(c),
        }
    }
    out
}

/// Writes a key within a value. A leading `$` is doubled, to tell it from a tag.
pub(super) fn push_key(out: &mut Vec<u8>, name: &str) {
    match name.starts_with('$') {
        true => push_string(out, &format!("${name}")),
        false => push_string(out, name),
    }
    out.extend_from_slice(b": ");
}
