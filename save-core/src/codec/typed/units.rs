//! Lets a unit struct gain fields, or become an `Option`, where serde buffers it.
//!
//! The decoder serves a stored unit as whatever the type asks for. serde's buffer does not pass that
//! question on: it refuses a unit for a struct, and takes it for `None`. So a block that has failed
//! on a unit is rewritten with an empty struct or a `Some` in just the places that need one.

use super::ValueType;
use super::compare::{Comparison, Purpose};
use super::inquiry::{Inquiry, spoiled};
use super::sample::{ChildPlaces, FEW_ENTRIES, PlaceHash};
use crate::codec::{Columns, Handles, Kind, Value, path};
use crate::serde_facts::{fits_no_variant, refuses_unit_for_struct};
use crate::{Error, ErrorKind};

/// Each place costs a load of the whole value, so the units in further places are left as they are.
const MAX_PLACES: usize = 64;

/// The paths of the units that one type reads.
type Paths = Vec<Vec<usize>>;

/// Whether [`ValueType::decode`] may get past an `error` of [`ValueType::decode_with`].
pub fn may_be_about_a_unit(error: &Error) -> bool {
    let message = error.message();
    error.kind() == ErrorKind::Mismatch && (message.contains("unit") || fits_no_variant(message))
}

/// `columns` with their units in the form that the type needs, if any had another.
#[cold]
pub(super) fn mended(
    of: &ValueType,
    handles: &'static Handles,
    columns: &Columns,
) -> Option<Columns> {
    if !columns.root.any(&|node| matches!(node.kind, Kind::Unit | Kind::Rows)) {
        return None;
    }
    // Whatever goes wrong here, the caller still has the error of its load.
    let mut values = columns.to_values().ok()?;
    let mut has_changed = false;
    for value in &mut values {
        has_changed |= mend(of, handles, value);
    }
    if has_changed { Columns::from_values(&values).ok() } else { None }
}

/// Returns whether it has changed `value`.
pub(super) fn mend(of: &ValueType, handles: &'static Handles, value: &mut Value) -> bool {
    let mut has_changed = false;
    for _ in 0..MAX_PLACES {
        if let Some(paths) = refused(of, value) {
            replace_all(value, &paths, &Value::Struct(Vec::new()));
        } else if let Some(paths) = taken_for_none(of, handles, value) {
            replace_all(value, &paths, &Value::Option(Some(Value::Unit.into())));
        } else {
            break;
        }
        has_changed = true;
    }
    has_changed
}

/// The units that stop the load of `value`, because a struct is wanted in their place.
pub(super) fn refused(of: &ValueType, value: &Value) -> Option<Paths> {
    let places = places_of(value);
    if places.is_empty() {
        return None;
    }
    let (outcome, with_units) = of.watch_load(value);
    outcome.err()?;
    for (_, paths) in places {
        let mut changed = value.clone();
        replace_all(&mut changed, &paths, &spoiled());
        // Were there an untagged variant that takes the unit, it would have a complaint of its own.
        let with_bytes = of.hear(&changed);
        let mut pairs = with_units.errors.iter().zip(&with_bytes);
        if with_bytes.len() == with_units.errors.len()
            && with_bytes != with_units.errors
            && pairs.all(|(unit, bytes)| unit == bytes || refuses_unit_for_struct(unit))
        {
            return Some(paths);
        }
    }
    None
}

/// The first units that load as `None`, though the option could hold them.
fn taken_for_none(of: &ValueType, handles: &'static Handles, value: &Value) -> Option<Paths> {
    let places = places_of(value);
    if places.is_empty() {
        return None;
    }
    let mut comparison = Comparison::new(Inquiry::new(of, handles), Purpose::Load);
    comparison.compare_roots(value, &of.reload_one(handles, value).ok()?).err()?;
    let mut inquiry = Inquiry::new(of, handles);
    for (_, paths) in places {
        let is_at_fault = paths.iter().any(|path| path.starts_with(comparison.fault()));
        if is_at_fault && inquiry.holds_unit(value, &paths[0]) {
            return Some(paths);
        }
    }
    None
}

pub(super) fn replace_all(value: &mut Value, paths: &Paths, new: &Value) {
    for path in paths {
        path::replace(value, path, new.clone());
    }
}

pub(super) fn has_unit(value: &Value) -> bool {
    *value == Value::Unit || value.stream_children().any(|child| has_unit(&child))
}

fn places_of(value: &Value) -> Vec<(PlaceHash, Paths)> {
    let mut places = Vec::new();
    add_places(value, PlaceHash::ROOT, &mut Vec::new(), &mut places);
    places
}

fn add_places(
    value: &Value,
    place: PlaceHash,
    path: &mut Vec<usize>,
    places: &mut Vec<(PlaceHash, Paths)>,
) {
    if *value == Value::Unit {
        match places.iter().position(|(other, _)| *other == place) {
            Some(known) => places[known].1.push(path.clone()),
            None if places.len() < MAX_PLACES => places.push((place, vec![path.clone()])),
            None => {}
        }
    }
    if value.child_count() == 0 {
        return;
    }
    let children = ChildPlaces::new(place.holding_any_tag(value), value);
    let is_collection = matches!(value, Value::Map(pairs) if pairs.len() > FEW_ENTRIES);
    for (index, child) in value.stream_children().enumerate() {
        path.push(index);
        add_places(
            &child,
            children.at(if is_collection { index % 2 } else { index }),
            path,
            places,
        );
        path.pop();
    }
}
