//! The values directly inside a value, each under a name by which two versions of it are paired.

use crate::codec::Value;
use crate::codec::hash::fingerprint;

/// What names one entry of a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum EntryName<'a> {
    /// A field of a struct, or the payload of the variant of this name.
    Field(&'a str),
    /// A position in a tuple. An option's value is at 0.
    Position(usize),
    Key(&'a Value),
}

impl<'a> EntryName<'a> {
    /// The name of a field, also of one that is flattened into a map.
    pub(super) fn text(self) -> Option<&'a str> {
        match self {
            Self::Field(name) => Some(name),
            Self::Key(key) => key.as_str(),
            Self::Position(_) => None,
        }
    }

    /// Its step in the path of a pin.
    pub(super) fn step(self) -> String {
        match self {
            Self::Field(name) => name.to_owned(),
            Self::Position(position) => position.to_string(),
            Self::Key(Value::Str(text)) => text.clone(),
            // The bits of a reference differ from save to save, so all such keys share a step.
            Self::Key(key) => format!("{:016x}", fingerprint(key, &|_| 0)),
        }
    }
}

/// Whether the entries of one can be paired with those of the other. Those of lists and sets
/// cannot, since nothing tells which element became which.
pub(super) fn are_pairable(one: &Value, other: &Value) -> bool {
    use Value::*;
    match (one, other) {
        (Struct(_), Struct(_)) | (Option(Some(_)), Option(Some(_))) => true,
        (Map(_) | OrderedMap(_), Map(_) | OrderedMap(_)) => true,
        (Tuple(one), Tuple(other)) => one.len() == other.len(),
        (Variant(one, Some(_)), Variant(other, Some(_))) => one == other,
        _ => false,
    }
}

/// The entries of a value, in order and by name.
pub(super) struct Entries<'a> {
    pub in_order: Vec<(EntryName<'a>, &'a Value)>,
    by_name: foldhash::HashMap<EntryName<'a>, &'a Value>,
}

impl<'a> Entries<'a> {
    pub(super) fn of(value: &'a Value) -> Self {
        let mut in_order = Vec::new();
        match value {
            Value::Struct(fields) => {
                for (name, value) in fields {
                    in_order.push((EntryName::Field(name), value));
                }
            }
            Value::Map(pairs) | Value::OrderedMap(pairs) => {
                for (key, value) in pairs {
                    in_order.push((EntryName::Key(key), value));
                }
            }
            Value::Variant(name, Some(payload)) => {
                in_order.push((EntryName::Field(name), &**payload));
            }
            Value::Tuple(_) | Value::Option(_) => {
                for (position, value) in value.children().enumerate() {
                    in_order.push((EntryName::Position(position), value));
                }
            }
            _ => {}
        }
        Self { by_name: in_order.iter().copied().collect(), in_order }
    }

    pub(super) fn get(&self, name: EntryName<'a>) -> Option<&'a Value> {
        self.by_name.get(&name).copied()
    }

    /// Whether it has an entry that `other` lacks.
    pub(super) fn has_more_than(&self, other: &Self) -> bool {
        self.in_order.iter().any(|(name, _)| other.get(*name).is_none())
    }

    /// Whether the entries that both have are in the same order.
    pub(super) fn is_ordered_like(&self, other: &Self) -> bool {
        self.shared_with(other).eq(other.shared_with(self))
    }

    fn shared_with(&self, other: &Self) -> impl Iterator<Item = EntryName<'a>> {
        self.in_order.iter().map(|(name, _)| *name).filter(|name| other.get(*name).is_some())
    }
}

/// The name of each entry of any of `all`, once, where it first comes.
pub(super) fn names_in<'a>(all: &[&Entries<'a>]) -> Vec<EntryName<'a>> {
    let mut names = Vec::new();
    for (position, entries) in all.iter().enumerate() {
        for &(name, _) in &entries.in_order {
            if all[..position].iter().all(|earlier| earlier.get(name).is_none()) {
                names.push(name);
            }
        }
    }
    names
}

/// A value of the same kind as `like`, with these entries.
pub(super) fn assemble(like: &Value, entries: Vec<(EntryName<'_>, Value)>) -> Value {
    let (mut fields, mut pairs, mut items) = (Vec::new(), Vec::new(), Vec::new());
    for (name, value) in entries {
        match name {
            EntryName::Field(field) => fields.push((field.into(), value)),
            EntryName::Key(key) => pairs.push((key.clone(), value)),
            EntryName::Position(_) => items.push(value),
        }
    }
    match like {
        Value::Map(_) => Value::Map(pairs),
        Value::OrderedMap(_) => Value::OrderedMap(pairs),
        Value::Tuple(_) => Value::Tuple(items.into()),
        Value::Option(_) => Value::Option(items.pop().map(Box::new)),
        Value::Variant(name, _) => {
            Value::Variant(name.clone(), fields.pop().map(|(_, payload)| payload.into()))
        }
        _ => Value::Struct(fields),
    }
}

/// Whether both are absent, or the same.
pub fn are_same(one: Option<&Value>, other: Option<&Value>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.is_same(other),
        _ => one.is_none() && other.is_none(),
    }
}
