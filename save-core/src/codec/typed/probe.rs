//! Finds out whether a `u64` behind a `Box`, a wrapper or a trait object is an entity.
//!
//! The value is loaded with bits in that place that no handle has. If the handle's own
//! refusal is heard, even where serde swallows it, a handle was being read.

use std::any::TypeId;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{LazyLock, PoisonError, RwLock};

use super::{ValueType, unloadable};
use crate::codec::encode::{DOUBT, Recogniser, ViaType};
use crate::codec::serde_error::watch;
use crate::codec::{Columns, Decoder, Handles, Value, path};
use crate::serde_facts::{fits_no_variant, is_erased};
use crate::{Error, ErrorKind, Result};

/// A map with more entries than this is probably a collection, not a flattened struct.
const FEW_ENTRIES: usize = 32;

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
    let mut by_place: HashMap<(TypeId, u64), bool> = HashMap::new();
    let mut verdicts = Vec::with_capacity(doubts.len());
    let decoder = Decoder::new(columns, &Some)?;
    for _ in 0..columns.len() {
        let mut value = decoder.reader().value()?;
        let mut places = Vec::new();
        find_doubts(&mut value, &mut Vec::new(), 0, &mut places);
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

/// Unwraps each doubtful `u64`, and lists its path and a hash of all that can decide its type:
/// the names and tags on the way to it.
fn find_doubts(
    value: &mut Value,
    path: &mut Vec<usize>,
    place: u64,
    found: &mut Vec<(Vec<usize>, u64)>,
) {
    let mut hasher = DefaultHasher::new();
    place.hash(&mut hasher);
    // Children this far apart have the same type.
    let mut period = usize::MAX;
    match value {
        Value::Variant(name, Some(bits)) if &**name == DOUBT => {
            *value = (**bits).clone();
            return found.push((path.clone(), place));
        }
        Value::Variant(name, _) => name.hash(&mut hasher),
        Value::Struct(fields) => {
            for (name, _) in fields.iter() {
                name.hash(&mut hasher);
            }
            fields.first().and_then(|(_, tag)| tag.as_str()).hash(&mut hasher);
        }
        Value::Map(pairs) if pairs.first().is_some_and(|(key, _)| key.as_str().is_some()) => {
            for (key, _) in pairs.iter() {
                key.as_str().hash(&mut hasher);
            }
            pairs[0].1.as_str().hash(&mut hasher);
        }
        Value::Tuple(_) | Value::Option(_) => {}
        Value::Seq(_) | Value::Set(_) => period = 1,
        Value::Map(_) | Value::OrderedMap(_) => period = 2,
        _ => return,
    }
    let (place, mut index) = (hasher.finish(), 0);
    while let Some(child) = value.child_mut(index) {
        path.push(index);
        find_doubts(child, path, place.wrapping_add((index % period) as u64), found);
        path.pop();
        index += 1;
    }
}

/// Whether the `u64` at `path` in `value` is read as a handle.
fn probe(of: &ValueType, handles: &Handles, value: &Value, path: &[usize]) -> Result<bool> {
    // Leaving out the other elements keeps a probe from costing as much as the whole value.
    let mut attempt = pruned(value, Some(path));
    let (mut outcome, mut usual) = watch(|| of.try_load(&attempt.0));
    if outcome.is_err() {
        attempt = (value.clone(), path.to_vec());
        (outcome, usual) = watch(|| of.try_load(value));
    }
    outcome.map_err(unloadable)?;

    let (mut value, path) = attempt;
    let mut load_with = |bits: u64| {
        path::replace(&mut value, &path, Value::Number(bits.into()));
        watch(|| of.try_load(&value))
    };
    let (outcome, heard) = load_with(handles.invalid);
    if heard.iter().any(|message| message.contains(&handles.refusal)) {
        // An untagged enum may have tried a variant that was never the right one.
        return Ok(outcome.is_err() || heard.len() > usual.len());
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

/// `value` with its collections cut down to what lies on `path`, and the path in that.
fn pruned(value: &Value, path: Option<&[usize]>) -> (Value, Vec<usize>) {
    let (on_path, below) =
        path.and_then(<[usize]>::split_first).map(|(at, below)| (*at, below)).unzip();
    let mut new_path = Vec::new();
    let mut keep = |index: usize, new_index: usize| {
        let child = value.child(index).unwrap_or(&Value::Unit);
        let (child, path) = pruned(child, below.filter(|_| on_path == Some(index)));
        if on_path == Some(index) {
            new_path = [&[new_index], &path[..]].concat();
        }
        child
    };
    let value = match value {
        Value::Seq(_) | Value::Set(_) => {
            Value::Seq(on_path.map(|index| keep(index, 0)).into_iter().collect())
        }
        Value::Map(pairs) | Value::OrderedMap(pairs) => {
            // The first entry may be the tag of an enum or a trait object.
            let kept: Vec<usize> = match pairs.len() {
                len @ ..=FEW_ENTRIES => (0..len).collect(),
                _ => [0]
                    .into_iter()
                    .chain(on_path.map(|index| index / 2).filter(|&pair| pair > 0))
                    .collect(),
            };
            let pair = |(new, old): (usize, usize)| {
                (keep(2 * old, 2 * new), keep(2 * old + 1, 2 * new + 1))
            };
            Value::Map(kept.into_iter().enumerate().map(pair).collect())
        }
        Value::Tuple(items) => {
            Value::Tuple((0..items.len()).map(|index| keep(index, index)).collect())
        }
        Value::Struct(fields) => Value::Struct(
            fields
                .iter()
                .enumerate()
                .map(|(index, (name, _))| (name.clone(), keep(index, index)))
                .collect(),
        ),
        Value::Option(inner) => {
            Value::Option(inner.as_ref().and(on_path).map(|_| keep(0, 0).into()))
        }
        Value::Variant(name, payload) => {
            Value::Variant(name.clone(), payload.as_ref().map(|_| keep(0, 0).into()))
        }
        leaf => leaf.clone(),
    };
    (value, new_path)
}
