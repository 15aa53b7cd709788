//! Finds out whether a `u64` behind a `Box`, a wrapper or a trait object is an entity.
//!
//! The value is loaded with bits in that place that no handle has. If the handle's own
//! refusal is heard, even where serde swallows it, a handle was being read.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{LazyLock, PoisonError, RwLock};

use super::sample::{PlaceHash, pruned};
use super::{ValueType, unloadable};
use crate::codec::encode::{DOUBT, Recogniser, ViaType};
use crate::codec::{Columns, Decoder, Handles, Value, path};
use crate::serde_facts::{fits_no_variant, is_erased};
use crate::{Error, ErrorKind, Result};

type Verdicts = Vec<(TypeId, bool)>;

/// For each saved type, the wrappers in it that were probed.
static KNOWN: LazyLock<RwLock<HashMap<TypeId, Verdicts>>> = LazyLock::new(RwLock::default);

/// A recogniser for a first pass, which knows what earlier probes of the type found.
pub(super) fn first_recogniser(of: &ValueType, handles: &'static Handles) -> Recogniser {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    let known = known.get(&(of.form)()).cloned().unwrap_or_default();
    Recogniser { handles: Some(handles), known, ..Recogniser::default() }
}

/// Says for each of `doubts`, which are marked in `columns`, whether it is a reference.
pub(super) fn settle(
    of: &ValueType,
    handles: &Handles,
    columns: &Columns,
    doubts: &[ViaType],
) -> Result<Vec<bool>> {
    let mut by_type: HashMap<TypeId, bool> = HashMap::new();
    let mut by_place: HashMap<(TypeId, PlaceHash), bool> = HashMap::new();
    let mut verdicts = Vec::with_capacity(doubts.len());
    let decoder = Decoder::new(columns, &Some)?;
    for _ in 0..columns.len() {
        let mut value = decoder.value()?;
        let mut places = Vec::new();
        find_doubts(&mut value, &mut Vec::new(), PlaceHash::ROOT, &mut places);
        for ((path, place), via) in places.iter().zip(&doubts[verdicts.len()..]) {
            if let Some(&known) = by_type.get(&via.id).or(by_place.get(&(via.id, *place))) {
                verdicts.push(known);
                continue;
            }
            let verdict = probe(of, handles, &value, path)?;
            // Values of many types arrive under the name of a trait object or a buffer, so the
            // verdict on one holds only for its place.
            if is_erased(via.name) {
                by_place.insert((via.id, *place), verdict);
            } else {
                by_type.insert(via.id, verdict);
            }
            verdicts.push(verdict);
        }
    }
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    let known = known.entry((of.form)()).or_default();
    by_type.retain(|id, _| known.iter().all(|(other, _)| other != id));
    known.extend(by_type);
    Ok(verdicts)
}

/// Unwraps each doubtful `u64`, and lists its path and its place.
fn find_doubts(
    value: &mut Value,
    path: &mut Vec<usize>,
    place: PlaceHash,
    found: &mut Vec<(Vec<usize>, PlaceHash)>,
) {
    if let Value::Variant(name, Some(bits)) = value
        && &**name == DOUBT
    {
        *value = (**bits).clone();
        found.push((path.clone(), place));
        return;
    }
    if value.child_count() == 0 {
        return;
    }
    let children = place.children_of(value);
    let mut search = |index: usize, child: &mut Value| {
        path.push(index);
        find_doubts(child, path, children.at(index), found);
        path.pop();
    };
    if let Value::Seq(items) = value {
        return items.edit_each(&mut search);
    }
    let mut index = 0;
    while let Some(child) = value.child_mut(index) {
        search(index, child);
        index += 1;
    }
}

/// Whether the `u64` at `path` in `value` is read as a handle.
fn probe(of: &ValueType, handles: &Handles, value: &Value, path: &[usize]) -> Result<bool> {
    // Leaving out the other elements keeps a probe from costing as much as the whole value.
    let mut attempt = pruned(value, path);
    let (mut outcome, mut usual) = of.watch_load(&attempt.0);
    if outcome.is_err() {
        attempt = (value.clone(), path.to_vec());
        (outcome, usual) = of.watch_load(value);
    }
    outcome.map_err(unloadable)?;

    let (mut value, path) = attempt;
    let mut load_with = |bits: u64| {
        path::replace(&mut value, &path, Value::Number(bits.into()));
        of.watch_load(&value)
    };
    let (outcome, seen) = load_with(handles.invalid);
    let heard = seen.errors;
    if heard.iter().any(|message| message.contains(&handles.refusal)) {
        // An untagged enum may have tried a variant that was never the right one.
        return Ok(outcome.is_err() || heard.len() > usual.errors.len());
    }
    // Inside a trait object, an untagged enum swallows errors that are not ours to hear.
    let unheard =
        outcome.is_err() && !heard.is_empty() && heard.iter().all(|it| fits_no_variant(it));
    if unheard && load_with(handles.lowest).0.is_ok() {
        let message = "a `u64` in an untagged enum inside a trait object may be an entity, and there is no \
                       telling; if it is one, mark it with `#[serde(with = \"save_hecs::reference\")]`";
        return Err(Error::new(ErrorKind::Unsavable, message));
    }
    Ok(false)
}
