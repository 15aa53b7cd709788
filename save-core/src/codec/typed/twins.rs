//! Finds variants of an untagged enum that are written alike, such as `Tile(u64)` and
//! `Unit(Entity)`. Either loads as the first, and writing it again shows no difference.
//!
//! So the enum is given a value that no variant takes. Each then says what it expects, and two
//! that expect the same are twins.

use std::collections::HashSet;

use super::compare::altered;
use super::inquiry::{replaced, spoiled};
use super::sample::{ChildPlaces, PlaceHash, pruned};
use super::{Report, ValueType};
use crate::Result;
use crate::codec::{Columns, Decoder, Value, path};
use crate::serde_facts::{self, fits_no_variant};

/// How many places of one block are told apart by their leading strings. Past that those are
/// evidently no tags, and as many places again are tested without them.
const MAX_TESTS: usize = 1024;

/// Fails if a value in `columns` could have been written by either of two variants.
pub(super) fn check(of: &ValueType, columns: &Columns, report: &mut Report) -> Result<()> {
    let decoder = Decoder::new(columns, &Some)?;
    let mut search = Search { of, path: Vec::new(), tested: HashSet::new() };
    for index in 0..columns.len() {
        let root = decoder.value()?;
        if search.finds_twins(&root, &root, PlaceHash::ROOT) {
            report.failed = Some(index);
            let error = altered("two variants of an untagged enum are written alike");
            return Err(path::locate(error, &root, &search.path));
        }
    }
    Ok(())
}

struct Search<'a> {
    of: &'a ValueType,
    /// The way to the value that is looked at, and in the end to the one with twins.
    path: Vec<usize>,
    tested: HashSet<PlaceHash>,
}

impl Search<'_> {
    fn finds_twins(&mut self, root: &Value, value: &Value, place: PlaceHash) -> bool {
        if let Some(type_name) = scalar_type(value) {
            return self.tested.len() < 2 * MAX_TESTS
                && self.tested.insert(place.holding(value))
                && self.has_twins(root, type_name);
        }
        let children = match self.tested.len() < MAX_TESTS {
            true => place.children_of(value),
            false => ChildPlaces::new(place.holding_any_tag(value), value),
        };
        for (index, child) in value.stream_children().enumerate() {
            self.path.push(index);
            if self.finds_twins(root, &child, children.at(index)) {
                return true;
            }
            self.path.pop();
        }
        false
    }

    fn has_twins(&self, root: &Value, type_name: &str) -> bool {
        let (sample, path) = pruned(root, &self.path);
        let heard = self.hear(&sample, &path);
        let takers = heard.iter().filter(|it| serde_facts::wants_instead_of_bytes(it, type_name));
        // An earlier variant can refuse a value of the right kind, as `Entity` does a small number.
        let usual = self.of.hear(&sample);
        let refusers = usual.iter().filter(|it| !serde_facts::is_about_shape(it));
        if takers.count() < 2 + refusers.count() {
            return false;
        }
        // Variants with fields may well share one, and differ in the others. Then spoiling the
        // value that holds the field confounds as many enums as spoiling the field.
        let holder = (0..path.len())
            .rfind(|&depth| !matches!(path::get(&sample, &path[..depth]), Some(Value::Option(_))));
        let around = holder.map_or(0, |depth| confounded(&self.hear(&sample, &path[..depth])));
        // A flattened enum has no value of its own to spoil. It shows by missing the field.
        let lacking = holder.and_then(|depth| without_entry(&sample, &path[..depth], path[depth]));
        let flattened = lacking.map_or(0, |lacking| confounded(&self.of.hear(&lacking)));
        confounded(&heard) > around.max(flattened)
    }

    /// Every error, swallowed or not, of loading `sample` with `path` spoiled.
    fn hear(&self, sample: &Value, path: &[usize]) -> Vec<String> {
        self.of.hear(&replaced(sample, path, spoiled()))
    }
}

/// `root` without the entry whose value is the child `index` of the map at `path`, if that is one.
fn without_entry(root: &Value, path: &[usize], index: usize) -> Option<Value> {
    let Value::Map(entries) = path::get(root, path)? else { return None };
    let mut entries = entries.clone();
    entries.remove(index / 2);
    Some(replaced(root, path, Value::Map(entries)))
}

/// The Rust type of a value without parts.
fn scalar_type(value: &Value) -> Option<&'static str> {
    match value {
        Value::Unit | Value::Bool(_) | Value::Number(_) | Value::Char(_) | Value::Str(_) => {
            Some(value.kind().name())
        }
        Value::Ref(_) => Some("u64"),
        _ => None,
    }
}

/// How many untagged enums found no variant.
fn confounded(heard: &[String]) -> usize {
    heard.iter().filter(|message| fits_no_variant(message)).count()
}
