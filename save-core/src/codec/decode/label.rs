//! The name of a field or variant, as a type's identifier reads it.

use std::any::{TypeId, type_name};
use std::mem::discriminant;

use serde::de::value::{BorrowedStrDeserializer, U64Deserializer};
use serde::de::{Deserialize, Deserializer, Visitor};

use super::Reader;
use crate::serde_facts::is_derived_identifier;
use crate::{Error, Result};

/// The number that an identifier takes for a variant's name.
#[derive(Clone, Copy)]
pub(super) struct KnownVariant {
    identifier: TypeId,
    number: u32,
}

impl Default for KnownVariant {
    /// One that no identifier knows.
    fn default() -> Self {
        Self { identifier: TypeId::of::<Self>(), number: 0 }
    }
}

/// What the identifier `I` makes of the variant `name`, whose payloads are in `column`.
///
/// Comparing names takes branches that cannot be predicted, so only the first value does that.
#[inline]
pub(super) fn identify<'de, I: Deserialize<'de>>(
    name: &'de str,
    column: Option<&Reader<'de>>,
) -> Result<I> {
    match column.map(|column| column.variant.get()) {
        Some(known) if known.identifier == typeid::of::<I>() => by_number(known.number),
        _ => by_name(name, column),
    }
}

#[inline]
fn by_number<'de, I: Deserialize<'de>>(number: u32) -> Result<I> {
    I::deserialize(U64Deserializer::new(number.into()))
}

/// Aliases and skipped variants shift serde's numbers, so the right one is found by trying.
#[cold]
#[inline(never)]
fn by_name<'de, I: Deserialize<'de>>(name: &'de str, column: Option<&Reader<'de>>) -> Result<I> {
    let named = I::deserialize(Label(name))?;
    if let Some(column) = column.filter(|_| is_derived_identifier(type_name::<I>())) {
        for number in 0..u32::from(u16::MAX) {
            if by_number::<I>(number).is_ok_and(|it| discriminant(&it) == discriminant(&named)) {
                column.variant.set(KnownVariant { identifier: typeid::of::<I>(), number });
                break;
            }
        }
    }
    Ok(named)
}

/// It can only be a string, so an identifier's other ways to be read are never compiled.
pub(super) struct Label<'de>(pub &'de str);

impl<'de> Deserializer<'de> for Label<'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct ignored_any
    }
}
