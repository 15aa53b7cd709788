//! Paths into a [`Value`].
//!
//! A path is a list of [`Value::child`] indices, which reaches every part of a value, the keys of
//! a map too. [`step`] gives the name that a person knows an index by, and [`index_of`] the index
//! of a name. [`dotted`] has the paths that a game writes in its migrations, as such names.

pub mod dotted;

use crate::Error;
use crate::codec::Value;

/// What a child is called in its parent.
pub(super) enum Step<'a> {
    Field(&'a str),
    Element(usize),
}

/// Each value on `path`, with the index of the next one in it.
pub(super) fn walk<'a>(
    value: &'a Value,
    path: &[usize],
) -> impl Iterator<Item = (&'a Value, usize)> {
    path.iter()
        .scan(value, |value, &index| Some((std::mem::replace(value, value.child(index)?), index)))
}

/// The way from `value` to its child at `index`, unless that has no name.
pub(super) fn step(value: &Value, index: usize) -> Option<Step<'_>> {
    match value {
        Value::Struct(fields) => Some(Step::Field(&fields[index].0)),
        Value::Variant(name, _) => Some(Step::Field(name)),
        Value::Map(pairs) | Value::OrderedMap(pairs) => {
            Some(pairs[index / 2].0.as_str().map_or(Step::Element(index / 2), Step::Field))
        }
        Value::Option(_) => None,
        _ => Some(Step::Element(index)),
    }
}

/// The [`Value::child`] index of a field, an element, a map's entry or a variant's payload.
pub(super) fn index_of(value: &Value, name: &str) -> Option<usize> {
    match value {
        Value::Struct(fields) => fields.iter().position(|(field, _)| &**field == name),
        Value::Map(pairs) | Value::OrderedMap(pairs) => {
            pairs.iter().position(|(key, _)| key.as_str() == Some(name)).map(|pair| 2 * pair + 1)
        }
        Value::Seq(items) | Value::Tuple(items) => name.parse().ok().filter(|&at| at < items.len()),
        Value::Variant(variant, Some(_)) => (&**variant == name).then_some(0),
        _ => None,
    }
}

/// What is at `path`.
pub(super) fn get<'a>(value: &'a Value, path: &[usize]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, &index| value.child(index))
}

/// Puts `new` at `path`, if something is there.
pub(super) fn replace(value: &mut Value, path: &[usize], new: Value) {
    if let Some(old) = path.iter().try_fold(value, |value, &index| value.child_mut(index)) {
        *old = new;
    }
}

/// Puts `path`, which leads into `value`, in front of the path of `error`.
pub(super) fn locate(error: Error, value: &Value, path: &[usize]) -> Error {
    let steps: Vec<_> = walk(value, path).filter_map(|(value, index)| step(value, index)).collect();
    steps.into_iter().rfold(error, |error, step| match step {
        Step::Field(name) => error.in_field(name),
        Step::Element(index) => error.in_element(index),
    })
}
