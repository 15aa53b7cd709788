//! One saved value, without its Rust type.

use std::sync::Arc;

use super::{Kind, Number};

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
    Seq(Vec<Value>),
    /// A set, in no particular order.
    Set(Vec<Value>),
    /// A tuple, tuple struct or short array.
    Tuple(Vec<Value>),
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

    /// The value at `index` directly inside this one. Maps count keys and values in turn.
    #[doc(hidden)]
    pub fn child(&self, index: usize) -> Option<&Self> {
        match self {
            Self::Option(inner) | Self::Variant(_, inner) => {
                inner.as_deref().filter(|_| index == 0)
            }
            Self::Seq(items) | Self::Set(items) | Self::Tuple(items) => items.get(index),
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
                inner.as_deref_mut().filter(|_| index == 0)
            }
            Self::Seq(items) | Self::Set(items) | Self::Tuple(items) => items.get_mut(index),
            Self::Map(pairs) | Self::OrderedMap(pairs) => pairs
                .get_mut(index / 2)
                .and_then(|(key, value)| [key, value].into_iter().nth(index % 2)),
            Self::Struct(fields) => fields.get_mut(index).map(|(_, value)| value),
            _ => None,
        }
    }

    /// Every [`Value::child`].
    #[doc(hidden)]
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        (0..).map_while(|index| self.child(index))
    }

    /// Calls `visit` with the bits of every reference.
    #[doc(hidden)]
    pub fn visit_refs(&self, visit: &mut impl FnMut(u64)) {
        match self {
            Self::Ref(bits) => visit(*bits),
            Self::Struct(fields) => fields.iter().for_each(|(_, value)| value.visit_refs(visit)),
            Self::Number(_) => {}
            _ => self.children().for_each(|child| child.visit_refs(visit)),
        }
    }

    /// Replaces the bits of every reference.
    #[doc(hidden)]
    pub fn map_refs(&mut self, mut map: impl FnMut(u64) -> u64) {
        fn visit(value: &mut Value, map: &mut dyn FnMut(u64) -> u64) {
            match value {
                Value::Ref(bits) => *bits = map(*bits),
                Value::Struct(fields) => {
                    fields.iter_mut().for_each(|field| visit(&mut field.1, map))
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
