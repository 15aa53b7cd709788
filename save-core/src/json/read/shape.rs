//! JSON to a shape.

use super::cursor::Cursor;
use super::mismatch;
use crate::codec::Kind;
use crate::json::shape::{Form, JsonShape, kind_named};
use crate::{Error, ErrorKind, Result};

/// Well past what the columns of a save can nest.
const MAX_DEPTH: usize = 100;

/// Adds the next shape to what `shape` allows.
pub(super) fn read(cursor: &mut Cursor<'_>, shape: &mut JsonShape, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::new(ErrorKind::Limit, "a shape nests too deeply"));
    }
    let tag = cursor.tag(|key| match key.strip_prefix('$')? {
        "either" => Some(Kind::Union),
        name => kind_named(name).filter(|&kind| has_parts(kind)),
    });
    let Some(kind) = tag else {
        return match cursor.peek() {
            b'{' => named(cursor, shape.form_mut(Kind::Struct), depth),
            b'[' => positional(cursor, shape.form_mut(Kind::Tuple), depth),
            _ => leaf(&cursor.string()?, shape),
        };
    };
    match kind {
        Kind::Union => each(cursor, b'[', |cursor| read(cursor, shape, depth + 1))?,
        Kind::Struct | Kind::Enum => named(cursor, shape.form_mut(kind), depth)?,
        Kind::Tuple | Kind::Map | Kind::OrderedMap => {
            positional(cursor, shape.form_mut(kind), depth)?;
        }
        _ => read(cursor, shape.form_mut(kind).part_mut(0), depth + 1)?,
    }
    cursor.leave_single("a tag")
}

fn has_parts(kind: Kind) -> bool {
    kind as u8 >= Kind::Option as u8
}

fn leaf(name: &str, shape: &mut JsonShape) -> Result<()> {
    match kind_named(name) {
        Some(kind) => _ = shape.form_mut(kind),
        None if name == "any" => {}
        None => {
            return Err(mismatch(format_args!("expected a shape such as \"u32\", found {name:?}")));
        }
    }
    Ok(())
}

fn each(
    cursor: &mut Cursor<'_>,
    bracket: u8,
    mut item: impl FnMut(&mut Cursor<'_>) -> Result<()>,
) -> Result<()> {
    if !cursor.enter(bracket) {
        return Err(cursor.unexpected(if bracket == b'[' { "an array" } else { "an object" }));
    }
    while cursor.has_more() {
        item(cursor)?;
    }
    Ok(())
}

fn positional(cursor: &mut Cursor<'_>, form: &mut Form, depth: usize) -> Result<()> {
    each(cursor, b'[', |cursor| read(cursor, form.part_mut(form.parts.len()), depth + 1))
}

fn named(cursor: &mut Cursor<'_>, form: &mut Form, depth: usize) -> Result<()> {
    each(cursor, b'{', |cursor| {
        let name = cursor.key()?;
        if form.by_name.contains_key(&*name) {
            return Err(super::value::duplicate_key(&name));
        }
        read(cursor, form.named_mut(&name), depth + 1)
    })
}
