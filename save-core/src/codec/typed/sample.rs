//! Keeps experiments on a type cheap: one for each place, on a value that is cut down to it.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::codec::{List, Value};

/// A map with more entries than this is probably a collection, not a flattened struct.
pub(super) const FEW_ENTRIES: usize = 32;

/// A hash of all that can decide which type reads a place: the names and tags on the way to it.
/// All elements of a collection have one place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PlaceHash(u64);

/// The places directly inside one value.
pub(super) struct ChildPlaces {
    parent: PlaceHash,
    /// Children this far apart have the same type.
    period: usize,
}

impl PlaceHash {
    pub(super) const ROOT: Self = Self(0);

    /// This place, told apart by `detail`.
    pub(super) fn with(self, detail: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, detail).hash(&mut hasher);
        Self(hasher.finish())
    }

    /// This place, told apart by what an enum in it could go by: the kind, names and tag of `value`.
    pub(super) fn holding(self, value: &Value) -> Self {
        let leading_string = match value {
            Value::Struct(fields) => fields.first().and_then(|(_, first)| first.as_str()),
            Value::Map(pairs) if has_names(pairs) => pairs[0].1.as_str(),
            _ => None,
        };
        let place = self.holding_any_tag(value);
        if leading_string.is_some() { place.with(leading_string) } else { place }
    }

    /// [`PlaceHash::holding`] without a leading string, which may be a name that no two values share.
    pub(super) fn holding_any_tag(self, value: &Value) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, value.kind()).hash(&mut hasher);
        match value {
            Value::Variant(name, _) => name.hash(&mut hasher),
            Value::Struct(fields) => {
                for (name, _) in fields {
                    name.hash(&mut hasher);
                }
                fields.first().and_then(|(_, tag)| unit_variant(tag)).hash(&mut hasher);
            }
            Value::Map(pairs) if has_names(pairs) => {
                for (key, _) in pairs {
                    key.as_str().hash(&mut hasher);
                }
            }
            _ => {}
        }
        Self(hasher.finish())
    }

    /// The places inside `value`, which is at this one.
    pub(super) fn children_of(self, value: &Value) -> ChildPlaces {
        ChildPlaces::new(self.holding(value), value)
    }
}

impl ChildPlaces {
    /// The places inside `value`, given the hash of its own place when holding it.
    pub(super) fn new(parent: PlaceHash, value: &Value) -> Self {
        let period = match value {
            Value::Map(pairs) if has_names(pairs) => usize::MAX,
            Value::Map(_) | Value::OrderedMap(_) => 2,
            Value::Seq(_) | Value::Set(_) => 1,
            _ => usize::MAX,
        };
        Self { parent, period }
    }

    /// The place of the [`Value::child`] at `index`.
    pub(super) fn at(&self, index: usize) -> PlaceHash {
        PlaceHash(self.parent.0.wrapping_add((index % self.period) as u64))
    }
}

/// The name of a variant without data, which is how an enum with `content` writes its tag.
pub(super) fn unit_variant(value: &Value) -> Option<&str> {
    if let Value::Variant(name, None) = value { Some(name) } else { None }
}

/// Whether a map may be a struct with `#[serde(flatten)]`.
fn has_names(pairs: &[(Value, Value)]) -> bool {
    pairs.first().is_some_and(|(key, _)| key.as_str().is_some())
}

/// `value` with its collections cut down to what lies on `path`, and the path in that.
pub(super) fn pruned(value: &Value, path: &[usize]) -> (Value, Vec<usize>) {
    let mut new_path = path.to_vec();
    (prune(value, Some(&mut new_path)), new_path)
}

/// `path` is `None` off the path. On it, its indices are changed to those in the result.
fn prune(value: &Value, path: Option<&mut [usize]>) -> Value {
    let (step, mut below) = path.and_then(<[usize]>::split_first_mut).unzip();
    let on_path = step.as_deref().copied();
    let mut keep = |index: usize, child: &Value| {
        prune(child, if on_path == Some(index) { below.take() } else { None })
    };
    match value {
        Value::Seq(_) | Value::Set(_) => {
            let (Some(step), Some(index)) = (step, on_path) else {
                return Value::Seq(List::default());
            };
            *step = 0;
            Value::Seq(value.child(index).map(|item| keep(index, item)).into_iter().collect())
        }
        Value::Map(pairs) | Value::OrderedMap(pairs) => {
            let has_fields = pairs.iter().any(|(key, _)| key.as_str().is_some());
            // The first entry may be the tag of an enum or a trait object.
            let leading = match pairs.len() {
                _ if !has_fields => 0,
                len @ ..=FEW_ENTRIES => len,
                _ => 1,
            };
            let mut kept: Vec<usize> = (0..leading).collect();
            if let Some(step) = step
                && *step / 2 >= leading
            {
                kept.push(*step / 2);
                *step = 2 * leading + *step % 2;
            }
            let mut new_pairs = Vec::with_capacity(kept.len());
            for at in kept {
                new_pairs.push((keep(2 * at, &pairs[at].0), keep(2 * at + 1, &pairs[at].1)));
            }
            Value::Map(new_pairs)
        }
        Value::Tuple(items) => {
            Value::Tuple(items.stream().enumerate().map(|(at, item)| keep(at, &item)).collect())
        }
        Value::Struct(fields) => {
            let fields = fields.iter().enumerate();
            Value::Struct(fields.map(|(at, (name, it))| (name.clone(), keep(at, it))).collect())
        }
        Value::Option(Some(inner)) if on_path.is_some() => {
            Value::Option(Some(keep(0, inner).into()))
        }
        Value::Option(_) => Value::Option(None),
        Value::Variant(name, Some(payload)) => {
            Value::Variant(name.clone(), Some(keep(0, payload).into()))
        }
        leaf => leaf.clone(),
    }
}
