//! Dotted paths into an untyped value, such as `items.0.count`. An `Option` is looked through.

use super::index_of;
use crate::codec::Value;
use crate::{Error, ErrorKind, Result};

/// `value`, or what is inside it if it is `Some`.
pub fn through_options(mut value: &Value) -> &Value {
    while let Value::Option(Some(inner)) = value {
        value = inner;
    }
    value
}

/// [`through_options`], to change it.
pub fn through_options_mut(value: &mut Value) -> &mut Value {
    match value {
        Value::Option(Some(inner)) => through_options_mut(inner),
        value => value,
    }
}

/// The position of a field, if `value` is a struct and `path` is just the name of that. A step goes
/// by such a path for each entity, and to split it would take longer than all else.
#[inline]
fn field_named(value: &Value, path: &str) -> Option<usize> {
    let Value::Struct(fields) = value else { return None };
    let is_path = |name: &str| {
        name.len() == path.len() && name.bytes().zip(path.bytes()).all(|(a, b)| a == b && a != b'.')
    };
    fields.iter().position(|(name, _)| is_path(name)).filter(|_| !path.is_empty())
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|name| !name.is_empty())
}

/// The path of the value that holds `path`, and the last name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('.').unwrap_or(("", path))
}

/// The error for a path that leads nowhere.
pub fn absent(path: &str) -> Error {
    Error::new(ErrorKind::Mismatch, "expected a value, found none").in_field(path)
}

/// What is at `path`. The empty path is `value` itself.
#[inline]
pub fn find<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    if let Some(at) = field_named(value, path) {
        return value.child(at);
    }
    names(path).try_fold(value, |value, name| {
        let value = through_options(value);
        value.child(index_of(value, name)?)
    })
}

/// [`find`], to change it.
pub fn find_mut<'a>(value: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    names(path).try_fold(value, |value, name| {
        let value = through_options_mut(value);
        value.child_mut(index_of(value, name)?)
    })
}

/// Takes the field, entry or element at `path` out of what holds it.
pub fn remove(value: &mut Value, path: &str) -> Option<Value> {
    let (outer, name) = split(path);
    let outer = through_options_mut(find_mut(value, outer)?);
    let at = index_of(outer, name)?;
    match outer {
        Value::Struct(fields) => Some(fields.remove(at).1),
        Value::Map(pairs) | Value::OrderedMap(pairs) => Some(pairs.remove(at / 2).1),
        Value::Seq(items) | Value::Tuple(items) => items.remove(at),
        Value::Variant(_, payload) => payload.take().map(|payload| *payload),
        _ => None,
    }
}

/// Replaces what is at `path`, or adds it, along with the structs on the way to it.
///
/// # Errors
///
/// If the way leads through a value that cannot have fields.
#[inline]
pub fn put(value: &mut Value, path: &str, new: Value) -> Result<()> {
    if let Some(field) = field_named(value, path).and_then(|at| value.child_mut(at)) {
        *field = new;
        return Ok(());
    }
    put_along(value, path, new)
}

fn put_along(value: &mut Value, path: &str, new: Value) -> Result<()> {
    let mut place = value;
    for name in names(path) {
        let outer = through_options_mut(place);
        if index_of(outer, name).is_none() {
            match outer {
                Value::Unit => *outer = Value::Struct(vec![(name.into(), Value::Unit)]),
                Value::Struct(fields) => fields.push((name.into(), Value::Unit)),
                Value::Map(pairs) | Value::OrderedMap(pairs) => {
                    pairs.push((Value::Str(name.to_owned()), Value::Unit));
                }
                Value::Variant(variant, payload) if &**variant == name => {
                    *payload = Some(Value::Unit.into());
                }
                _ => return Err(no_fields(outer).in_field(path)),
            }
        }
        place =
            index_of(outer, name).and_then(|at| outer.child_mut(at)).ok_or_else(|| absent(path))?;
    }
    *place = new;
    Ok(())
}

/// The names of a struct's fields.
///
/// # Errors
///
/// If `value` is no struct.
pub fn fields(value: &Value) -> Result<Vec<String>> {
    let names = match value {
        Value::Unit => Some(Vec::new()),
        Value::Struct(fields) => Some(fields.iter().map(|(name, _)| name.to_string()).collect()),
        Value::Map(pairs) => pairs.iter().map(|(key, _)| key.as_str().map(Into::into)).collect(),
        _ => None,
    };
    names.ok_or_else(|| no_fields(value))
}

fn no_fields(value: &Value) -> Error {
    Error::new(
        ErrorKind::Mismatch,
        format_args!("expected a struct, found {}", value.kind().name()),
    )
}
