//! The serde `Deserializer`: a fast path where the column is what the type asks for.

use std::any::type_name;

use serde::de::{Deserializer, Visitor};

use super::access::{Entries, Sequence, Variant, visit_entries, visit_items};
use super::place::{Key, Place, Slow, unexpected};
use super::structs::visit_positions;
use super::{Head, Items};
use crate::codec::{Kind, bulk, varint};
use crate::{Error, Result};

macro_rules! short_numbers {
    ($($method:ident $visit:ident $type:ident $bits:ident $kind:ident,)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            const BYTES: usize = size_of::<$type>();
            let bits = match self.fixed(Kind::$kind) {
                Some(bytes) => $bits::from_le_bytes(bytes),
                None => self.short_number::<V::Value, BYTES>(Kind::$kind)? as $bits,
            };
            visitor.$visit($type::from_ne_bytes(bits.to_ne_bytes()))
        }
    )*};
}

impl<'de> Deserializer<'de> for Place<'_, 'de> {
    type Error = Error;

    short_numbers! {
        deserialize_u8 visit_u8 u8 u8 U8, deserialize_i8 visit_i8 i8 u8 I8,
        deserialize_u16 visit_u16 u16 u16 U16, deserialize_i16 visit_i16 i16 u16 I16,
        deserialize_u32 visit_u32 u32 u32 U32, deserialize_i32 visit_i32 i32 u32 I32,
        deserialize_f32 visit_f32 f32 u32 F32, deserialize_f64 visit_f64 f64 u64 F64,
        deserialize_i64 visit_i64 i64 u64 I64,
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u128(u128::from_le_bytes(self.number(Kind::U128, type_name::<V::Value>())?))
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_i128(i128::from_le_bytes(self.number(Kind::I128, type_name::<V::Value>())?))
    }

    #[inline]
    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.fixed(Kind::U64) {
            Some(bytes) => visitor.visit_u64(u64::from_le_bytes(bytes)),
            None => visitor.visit_u64(self.word(type_name::<V::Value>())?),
        }
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let value = match self.fixed(Kind::Bool) {
            Some([byte]) => byte != 0,
            None => match self.head(type_name::<V::Value>())? {
                Head::Bool(value) => value,
                head => return Err(unexpected(head, &visitor)),
            },
        };
        visitor.visit_bool(value)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.head(type_name::<V::Value>())? {
            Head::Char(value) => visitor.visit_char(value),
            Head::Str(text) => visitor.visit_borrowed_str(text),
            head => Err(unexpected(head, &visitor)),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let text = self.text(type_name::<V::Value>(), &visitor)?;
        visitor.visit_borrowed_str(text)
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.head(type_name::<V::Value>())? {
            Head::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Head::Str(text) => visitor.visit_borrowed_str(text),
            Head::Items(_, items) => {
                visit_items(Sequence { items, context: self.context }, visitor)
            }
            head => Err(unexpected(head, &visitor)),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.fixed(Kind::Option) {
            Some([0]) => visitor.visit_none(),
            Some(_) => visitor.visit_some(self.at(&self.node.children[0]).of::<V::Value>()),
            None => Ok(self.option_slowly(visitor)?.0),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.node.bound.get() != Kind::Unit {
            self.unit(type_name::<V::Value>(), &visitor)?;
        }
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if self.node.bound.get() == Kind::Empty {
            self.node.note_type(type_name::<V::Value>());
        }
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let items = match self.node.bound.get() {
            Kind::Seq | Kind::Set => {
                Items::repeat(&self.node.children, self.node.take(varint::take)?)
            }
            _ => self.items(type_name::<V::Value>(), &visitor, None)?,
        };
        if let Some(numbers) = bulk::to_vec::<V>(|kind| items.take_numbers(kind)) {
            return Ok(numbers);
        }
        visit_items(Sequence { items, context: self.context }, visitor)
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        match self.node.tuple_of(len) {
            Some(columns) => visit_positions(columns, self.context, visitor),
            None => Ok(self.tuple_slowly(len, visitor)?.0),
        }
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visit_entries(self.entries(type_name::<V::Value>(), &visitor, false)?, visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.node.in_order(fields) {
            Some(columns) => visit_positions(columns, self.context, visitor),
            // A list from another crate is copied into each unit of code that names it. Were it
            // folded into the callee, that would remember a copy which `in_order` never sees.
            None => match self.struct_by_name(std::hint::black_box(fields), visitor) {
                Ok(Slow(value)) => Ok(value),
                Err(error) => Err(error),
            },
        }
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut variant = match self.node.bound.get() {
            Kind::Enum => Variant::new(self.node.take_variant()?, self.context),
            _ => self.variant(type_name::<V::Value>(), type_name::<V>(), &visitor, variants)?,
        };
        match visitor.visit_enum(&mut variant) {
            Ok(value) => variant.finish().map(|()| value),
            Err(error) => Err(variant.abandon(error)),
        }
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let name = match self.node.is_label() {
            true => self.node.text.get(),
            false => match self.key()? {
                Key::Name(name) => name,
                Key::Bool(value) => return visitor.visit_bool(value),
                Key::Char(value) => return visitor.visit_char(value),
                Key::Unsigned(value) => return visitor.visit_u64(value),
                Key::Signed(value) => return visitor.visit_i64(value),
            },
        };
        visitor.visit_borrowed_str(name)
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.discard()?;
        visitor.visit_unit()
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let context = self.context;
        context.buffered.set(true);
        match self.node.head()? {
            Head::Unit | Head::Bare => visitor.visit_unit(),
            Head::Bool(value) => visitor.visit_bool(value),
            Head::Number(number) => number.visit(visitor),
            Head::Char(value) => visitor.visit_char(value),
            Head::Str(text) => visitor.visit_borrowed_str(text),
            Head::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Head::Ref(bits) => visitor.visit_u64(self.remap(bits)?),
            Head::None => visitor.visit_none(),
            Head::Some(inner) => inner.read(|node| visitor.visit_some(self.at(node))),
            Head::Items(_, items) => visit_items(Sequence { items, context }, visitor),
            Head::Pairs(_, items) => visit_entries(Entries::pairs(items, context, false), visitor),
            Head::Struct(fields) => visit_entries(Entries::fields(fields, context), visitor),
            Head::Variant(name, inner) => inner.read(|payload| {
                if payload.peek()? == Kind::Bare {
                    return payload.head().and_then(|_| visitor.visit_borrowed_str(name));
                }
                visit_entries(Entries::one(name, payload, context), visitor)
            }),
        }
    }
}
