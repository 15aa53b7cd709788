//! One saved value, without its Rust type.

use std::borrow::Cow;
use std::sync::Arc;

use super::hash::{Salt, fingerprint, scramble};
use super::{Kind, List, Number};
use crate::sort;

/// The name of a field or variant.
pub type Name = Arc<str>;

/// One saved value, without its Rust type. Newtype structs and boxes leave no trace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// `()` or a unit struct.
    Unit,
    /// A `bool`.
    Bool(bool),
    /// An integer or float.
    Number(Number),
    /// A `char`.
    Char(char),
    /// A string.
    Str(String),
    /// A byte string, as `serde_bytes` writes it.
    Bytes(Vec<u8>),
    /// A reference to an entity. What the bits mean depends on where the value is kept.
    Ref(u64),
    /// An `Option`.
    Option(Option<Box<Value>>),
    /// A `Vec` or another sequence in which order counts.
    Seq(List),
    /// A set, in no particular order.
    Set(Vec<Value>),
    /// A tuple, tuple struct or short array.
    Tuple(List),
    /// A map, in no particular order, or a struct with `#[serde(flatten)]`.
    Map(Vec<(Value, Value)>),
    /// A map in which order counts.
    OrderedMap(Vec<(Value, Value)>),
    /// A struct.
    Struct(Vec<(Name, Value)>),
    /// A variant of an enum, with its payload if it has one.
    Variant(Name, Option<Box<Value>>),
}

impl Value {
    /// What kind of value it is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Unit => Kind::Unit,
            Self::Bool(_) => Kind::Bool,
            Self::Number(number) => number.kind(),
            Self::Char(_) => Kind::Char,
            Self::Str(_) => Kind::Str,
            Self::Bytes(_) => Kind::Bytes,
            Self::Ref(_) => Kind::Ref,
            Self::Option(_) => Kind::Option,
            Self::Seq(_) => Kind::Seq,
            Self::Set(_) => Kind::Set,
            Self::Tuple(_) => Kind::Tuple,
            Self::Map(_) => Kind::Map,
            Self::OrderedMap(_) => Kind::OrderedMap,
            Self::Struct(_) => Kind::Struct,
            Self::Variant(..) => Kind::Enum,
        }
    }

    /// The text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// Whether the two differ at most in the order of fields, sets and unordered maps.
    #[doc(hidden)]
    pub fn is_same(&self, other: &Self) -> bool {
        use Value::*;
        match (self, other) {
            (Set(a), Set(b)) => same_in_any_order(a, b, rank, Self::is_same),
            (Map(a), Map(b)) => same_in_any_order(a, b, rank_entry, same_entry),
            (Struct(a), Struct(b)) => {
                if same_in_order(a, b, |a, b| a.0 == b.0) {
                    same_in_order(a, b, |a, b| a.1.is_same(&b.1))
                } else {
                    same_in_any_order(a, b, |(name, _)| Salt::named(name).mix(0), same_field)
                }
            }
            (Seq(a), Seq(b)) | (Tuple(a), Tuple(b)) => a.matches(b, Self::is_same),
            (OrderedMap(a), OrderedMap(b)) => same_in_order(a, b, same_entry),
            (Option(Some(a)), Option(Some(b))) => a.is_same(b),
            (Variant(name, Some(a)), Variant(other, Some(b))) => name == other && a.is_same(b),
            _ => self == other,
        }
    }

    /// The value at `index` directly inside this one. Maps count keys and values in turn.
    #[doc(hidden)]
    pub fn child(&self, index: usize) -> Option<&Self> {
        match self {
            Self::Option(inner) | Self::Variant(_, inner) => {
                if index == 0 {
                    inner.as_deref()
                } else {
                    None
                }
            }
            Self::Seq(items) | Self::Tuple(items) => items.get(index),
            Self::Set(items) => items.get(index),
            Self::Map(pairs) | Self::OrderedMap(pairs) => {
                pairs.get(index / 2).map(|(key, value)| [key, value][index % 2])
            }
            Self::Struct(fields) => fields.get(index).map(|(_, value)| value),
            _ => None,
        }
    }

    /// [`Value::child`], to change it.
    #[doc(hidden)]
    pub fn child_mut(&mut self, index: usize) -> Option<&mut Self> {
        match self {
            Self::Option(inner) | Self::Variant(_, inner) => {
                if index == 0 {
                    inner.as_deref_mut()
                } else {
                    None
                }
            }
            Self::Seq(items) | Self::Tuple(items) => items.get_mut(index),
            Self::Set(items) => items.get_mut(index),
            Self::Map(pairs) | Self::OrderedMap(pairs) => pairs
                .get_mut(index / 2)
                .and_then(|(key, value)| [key, value].into_iter().nth(index % 2)),
            Self::Struct(fields) => fields.get_mut(index).map(|(_, value)| value),
            _ => None,
        }
    }

    /// Every [`Value::child`]. That unpacks a [`List`] for as long as it lives.
    #[doc(hidden)]
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        (0..).map_while(|index| self.child(index))
    }

    /// [`Value::children`] for a walk that may meet bulk data, which it leaves packed.
    #[doc(hidden)]
    pub fn stream_children(&self) -> impl Iterator<Item = Cow<'_, Self>> {
        let (list, others) = match self {
            Self::Seq(list) | Self::Tuple(list) => (Some(list.stream()), None),
            _ => (None, Some(self.children().map(Cow::Borrowed))),
        };
        list.into_iter().flatten().chain(others.into_iter().flatten())
    }

    /// How many [`Value::children`] it has.
    #[doc(hidden)]
    pub fn child_count(&self) -> usize {
        match self {
            Self::Option(inner) | Self::Variant(_, inner) => usize::from(inner.is_some()),
            Self::Seq(items) | Self::Tuple(items) => items.len(),
            Self::Set(items) => items.len(),
            Self::Map(pairs) | Self::OrderedMap(pairs) => 2 * pairs.len(),
            Self::Struct(fields) => fields.len(),
            _ => 0,
        }
    }

    /// Calls `visit` with the bits of every reference.
    #[doc(hidden)]
    pub fn visit_refs(&self, visit: &mut impl FnMut(u64)) {
        self.visit_each_ref(visit);
    }

    /// [`Value::visit_refs`], compiled once for all its callers.
    pub(super) fn visit_each_ref(&self, visit: &mut dyn FnMut(u64)) {
        match self {
            Self::Ref(bits) => visit(*bits),
            Self::Struct(fields) => {
                for (_, value) in fields {
                    value.visit_each_ref(visit);
                }
            }
            Self::Seq(items) | Self::Tuple(items) => items.visit_refs(visit),
            Self::Number(_) => {}
            _ => {
                for child in self.children() {
                    child.visit_each_ref(visit);
                }
            }
        }
    }

    /// Replaces the bits of every reference.
    #[doc(hidden)]
    pub fn map_refs(&mut self, mut map: impl FnMut(u64) -> u64) {
        fn visit(value: &mut Value, map: &mut dyn FnMut(u64) -> u64) {
            match value {
                Value::Ref(bits) => *bits = map(*bits),
                Value::Struct(fields) => {
                    for (_, value) in fields {
                        visit(value, map);
                    }
                }
                Value::Seq(items) | Value::Tuple(items) => {
                    items.edit_refs(&mut |_, item| visit(item, map));
                }
                Value::Number(_) => {}
                _ => {
                    let mut index = 0;
                    while let Some(child) = value.child_mut(index) {
                        visit(child, map);
                        index += 1;
                    }
                }
            }
        }
        visit(self, &mut map);
    }
}

/// A number to sort by, which is equal for values that are the same.
fn rank(value: &Value) -> u64 {
    fingerprint(value, &|bits| bits)
}

fn rank_entry((key, value): &(Value, Value)) -> u64 {
    scramble(rank(key)) ^ rank(value)
}

fn same_entry(a: &(Value, Value), b: &(Value, Value)) -> bool {
    a.0.is_same(&b.0) && a.1.is_same(&b.1)
}

fn same_field(a: &(Name, Value), b: &(Name, Value)) -> bool {
    a.0 == b.0 && a.1.is_same(&b.1)
}

fn same_in_order<T>(a: &[T], b: &[T], same: impl Fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

fn same_in_any_order<T>(a: &[T], b: &[T], rank: fn(&T) -> u64, same: fn(&T, &T) -> bool) -> bool {
    if a.len() != b.len() {
        return false;
    }
    let mut sorted = [Vec::from_iter(a), Vec::from_iter(b)];
    for items in &mut sorted {
        sort::by_number(items, |item| rank(item));
    }
    same_in_order(&sorted[0], &sorted[1], |a, b| same(a, b))
}
