//! Finds the field that an error is about when it arose in serde's buffer, which keeps no path.
//!
//! A type reads in order and stops at the first error. So spoiling what comes after the
//! culprit changes nothing, and spoiling the culprit or what comes before it changes the error.

use super::ValueType;
use super::inquiry::spoiled;
use crate::codec::{Columns, Decoder, Value, dotted, path};
use crate::serde_facts::{fits_no_variant, missing_field};
use crate::{Error, ErrorKind, Result, field_path};

/// Up to this many children are tried one by one, which also passes over ignored fields.
const FEW_CHILDREN: usize = 32;
/// How many of an untagged enum's refusals are told.
const MAX_CAUSES: usize = 8;

struct Search<'a> {
    of: &'a ValueType,
    root: Value,
    /// The path that the error had, and all that the type said on the way to it.
    known: String,
    heard: Vec<String>,
}

/// `error`, of the value at `index`, with its whole path and its causes where they can be found.
#[cold]
pub(super) fn explain(of: &ValueType, columns: &Columns, index: usize, error: Error) -> Error {
    if error.kind() != ErrorKind::Mismatch {
        return error;
    }
    // Columns that cannot be read again leave the error as it is, which is still the first one.
    let Ok(root) = value_at(columns, index) else { return error };
    let heard = of.hear(&root);
    let search = Search { of, root, known: error.field().unwrap_or_default(), heard };

    let mut path = Vec::new();
    while let Some(index) = search.last_read(&path) {
        path.push(index);
    }
    let mut message = error.message().to_owned();
    if fits_no_variant(&message) && search.heard.len() > 1 {
        let causes = &search.heard[..MAX_CAUSES.min(search.heard.len() - 1)];
        message = format!("{message} ({})", causes.join("; "));
    }
    let mut explained = Error::new(ErrorKind::Mismatch, message);
    if let Some((depth, name)) = search.lacking(&path) {
        path.truncate(depth);
        explained = explained.in_field(name);
    }
    let explained = path::locate(explained, &search.root, &path);
    if explained.field().unwrap_or_default().len() >= search.known.len() {
        explained
    } else {
        error
    }
}

fn value_at(columns: &Columns, index: usize) -> Result<Value> {
    let decoder = Decoder::new(columns, &Some)?;
    for _ in 0..index {
        decoder.reader().walk(&mut drop)?;
    }
    decoder.value()
}

impl Search<'_> {
    /// Whether the load fails in another way with `new` at `path`, and the path of that error.
    fn with(&self, path: &[usize], new: Value) -> (bool, String) {
        let mut changed = self.root.clone();
        path::replace(&mut changed, path, new);
        let (outcome, seen) = self.of.watch_load(&changed);
        (
            seen.errors != self.heard,
            outcome.err().and_then(|error| error.field()).unwrap_or_default(),
        )
    }

    /// The last child of the value at `path` that was read before the error.
    fn last_read(&self, path: &[usize]) -> Option<usize> {
        let value = path::get(&self.root, path)?;
        // Of a map, only the values: any key passes for that of an unknown field.
        let is_map = matches!(value, Value::Map(_) | Value::OrderedMap(_));
        let children = 0..value.child_count();
        let children: Vec<usize> = children.filter(|index| !is_map || index % 2 == 1).collect();
        let was_read = |index: &usize| {
            let (differs, place) = self.with(&[path, &[*index]].concat(), spoiled());
            differs && self.known.starts_with(&place)
        };
        match children.iter().find(|&&index| self.is_known(&[path, &[index]].concat())) {
            Some(known) => Some(*known),
            None if children.len() <= FEW_CHILDREN => children.into_iter().rfind(was_read),
            None => children[..children.partition_point(was_read)].last().copied(),
        }
    }

    /// Whether the error's own path leads through `path`.
    fn is_known(&self, path: &[usize]) -> bool {
        let field = path::locate(Error::new(ErrorKind::Mismatch, ""), &self.root, path).field();
        field.is_some_and(|field| field_path::is_within(&self.known, &field))
    }

    /// If a field was missing: how far down `path` its struct is, and its name. Nothing is wrong
    /// with what was read last then, as the lack shows only at the struct's end.
    fn lacking(&self, path: &[usize]) -> Option<(usize, &str)> {
        let lacks = |path: &[usize], name: &str| {
            let mut value = path::get(&self.root, path).cloned().unwrap_or(Value::Unit);
            matches!(value, Value::Struct(_) | Value::Map(_))
                && dotted::find(&value, name).is_none()
                && dotted::put(&mut value, name, spoiled()).is_ok()
                && self.with(path, value).0
        };
        let names = self.heard.iter().filter_map(|it| missing_field(it));
        names.take(MAX_CAUSES).find_map(|name| {
            (0..=path.len()).rfind(|&depth| lacks(&path[..depth], name)).map(|depth| (depth, name))
        })
    }
}
