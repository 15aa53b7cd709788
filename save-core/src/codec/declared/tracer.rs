//! A `Deserializer` that follows a path into a type and notes what the type asks for there.
//!
//! It stops the type with an error once it has arrived, so it needs to make up values only for
//! the elements that come before the path, and never a whole valid one.

use std::any::type_name;
use std::cell::Cell;

use serde::de::{self, DeserializeSeed, Deserializer, Expected, Visitor};

use crate::serde_facts::is_internally_tagged;
use crate::{Error, ErrorKind, Result};

/// How deeply made-up values nest before a type is taken to be endless.
const MAX_FILLER_DEPTH: u8 = 16;

/// One level of a path.
#[derive(Clone, Copy)]
pub(super) enum Turn<'a> {
    /// A field, or the payload of a variant.
    Name(&'a str),
    /// What is in an option or sequence (0), an element of a tuple, a map's key (0) or value (1).
    Index(usize),
}

/// What a type asked for.
#[derive(Clone, Copy)]
pub(super) enum Asked {
    Leaf(&'static str),
    Option,
    Seq,
    Map,
    Tuple(usize),
    Struct(&'static [&'static str]),
    Enum(&'static [&'static str]),
    /// An internally tagged enum.
    Tagged,
    /// Whatever comes.
    Any,
    Ignored,
}

/// What to do at the end of the path, and what came of it.
#[derive(Default)]
pub(super) struct Question<'a> {
    /// Entries to give the type there, each with a text or else a made-up value.
    pub give: Option<&'a [(&'a str, Option<&'a str>)]>,
    /// What was asked, and the name of the type that asked.
    pub asked: Cell<Option<(Asked, &'static str)>>,
    /// How many entries the type has begun to read.
    pub taken: Cell<usize>,
}

/// See the module. Only [`DeclaredShape`](super::DeclaredShape) makes one.
#[derive(Clone, Copy)]
pub struct Tracer<'a>(Mode<'a>);

#[derive(Clone, Copy)]
enum Mode<'a> {
    Follow(&'a [Turn<'a>], &'a Question<'a>),
    /// A made-up value, at this depth.
    Filler(u8),
    Text(&'a str),
}

fn stop() -> Error {
    Error::new(ErrorKind::Mismatch, "the trace ends here")
}

impl<'a> Tracer<'a> {
    pub(super) fn new(path: &'a [Turn<'a>], question: &'a Question<'a>) -> Self {
        Self(Mode::Follow(path, question))
    }

    /// The step to take and the tracer for what it leads to; no step for a made-up value.
    fn advance<T>(self, asked: Asked) -> Result<(Option<Turn<'a>>, Self)> {
        match self.0 {
            Mode::Follow([], question) => {
                question.asked.set(Some((asked, type_name::<T>())));
                Err(stop())
            }
            Mode::Follow([step, rest @ ..], question) => {
                Ok((Some(*step), Self::new(rest, question)))
            }
            Mode::Filler(depth @ ..MAX_FILLER_DEPTH) => Ok((None, Self(Mode::Filler(depth + 1)))),
            Mode::Filler(_) => Err(stop()),
            Mode::Text(_) => Ok((None, self)),
        }
    }

    /// The made-up fields to give the type, once the end of the path is reached.
    fn entries_to_give(self) -> Option<MadeUp<'a>> {
        let Mode::Follow([], Question { give: Some(entries), taken, .. }) = self.0 else {
            return None;
        };
        let entry =
            |&(name, value): &(&'a str, Option<&'a str>)| [text(name), value.map_or(FILLER, text)];
        Some(MadeUp { taken: Some(taken), ..MadeUp::of(entries.iter().flat_map(entry)) })
    }
}

const FILLER: Tracer<'static> = Tracer(Mode::Filler(0));

fn text(text: &str) -> Tracer<'_> {
    Tracer(Mode::Text(text))
}

macro_rules! leaves {
    ($($method:ident $name:literal $visit:ident $($value:expr)?,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.advance::<V::Value>(Asked::Leaf($name))?;
            match self.0 {
                Mode::Text(text) => visitor.visit_str(text),
                _ => visitor.$visit($($value)?),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Error;

    // Not zero, for `NonZero`; and the `u64` passes for an entity.
    leaves! {
        deserialize_u8 "u8" visit_u8 1, deserialize_u16 "u16" visit_u16 1,
        deserialize_u32 "u32" visit_u32 1, deserialize_u64 "u64" visit_u64 1 << 32,
        deserialize_u128 "u128" visit_u128 1, deserialize_i8 "i8" visit_i8 1,
        deserialize_i16 "i16" visit_i16 1, deserialize_i32 "i32" visit_i32 1,
        deserialize_i64 "i64" visit_i64 1, deserialize_i128 "i128" visit_i128 1,
        deserialize_f32 "f32" visit_f32 1.0, deserialize_f64 "f64" visit_f64 1.0,
        deserialize_bool "bool" visit_bool false, deserialize_char "char" visit_char 'a',
        deserialize_str "string" visit_str "", deserialize_string "string" visit_str "",
        deserialize_bytes "bytes" visit_bytes &[], deserialize_byte_buf "bytes" visit_bytes &[],
        deserialize_identifier "name" visit_str "", deserialize_unit "unit" visit_unit,
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some(entries) = self.entries_to_give() {
            return visitor.visit_map(entries);
        }
        let is_tagged = is_internally_tagged(&(&visitor as &dyn Expected).to_string());
        self.advance::<V::Value>(if is_tagged { Asked::Tagged } else { Asked::Any })?;
        match self.0 {
            Mode::Text(text) => visitor.visit_str(text),
            _ => visitor.visit_unit(),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.advance::<V::Value>(Asked::Ignored)?;
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.advance::<V::Value>(Asked::Option)? {
            (Some(_), inner) => visitor.visit_some(inner),
            (None, _) => visitor.visit_none(),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (step, inner) = self.advance::<V::Value>(Asked::Seq)?;
        visitor.visit_seq(MadeUp::of(step.map(|_| inner)))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(match self.advance::<V::Value>(Asked::Tuple(len))? {
            (Some(Turn::Index(at)), inner) => MadeUp::of((0..at).map(|_| FILLER).chain([inner])),
            (_, filler) => MadeUp::of((0..len).map(|_| filler)),
        })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(match self.advance::<V::Value>(Asked::Map)? {
            (Some(Turn::Index(0)), key) => MadeUp::of([key]),
            (Some(_), value) => MadeUp::of([FILLER, value]),
            (None, _) => MadeUp::of([]),
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Some(entries) = self.entries_to_give() {
            return visitor.visit_map(entries);
        }
        match self.advance::<V::Value>(Asked::Struct(fields))? {
            (Some(Turn::Name(name)), value) => visitor.visit_map(MadeUp::of([text(name), value])),
            // By position, since `fields` may name one field twice.
            (_, filler) => visitor.visit_seq(MadeUp::of(fields.iter().map(|_| filler))),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let (name, payload) = match self.advance::<V::Value>(Asked::Enum(variants))? {
            (Some(Turn::Name(name)), payload) => (name, payload),
            (_, filler) => (variants.first().copied().unwrap_or_default(), filler),
        };
        visitor.visit_enum(MadeUp::of([text(name), payload]))
    }
}

/// Elements; or keys and values in turn; or a variant's name and payload.
struct MadeUp<'a> {
    items: std::vec::IntoIter<Tracer<'a>>,
    taken: Option<&'a Cell<usize>>,
}

impl<'a> MadeUp<'a> {
    fn of(items: impl IntoIterator<Item = Tracer<'a>>) -> Self {
        Self { items: Vec::from_iter(items).into_iter(), taken: None }
    }

    fn next(&mut self) -> Result<Tracer<'a>> {
        self.items.next().ok_or_else(stop)
    }
}

impl<'de> de::SeqAccess<'de> for MadeUp<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.items.next().map(|item| seed.deserialize(item)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for MadeUp<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if let Some(taken) = self.taken
            && self.items.len() > 0
        {
            taken.set(taken.get() + 1);
        }
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let value = self.next()?;
        // What a made-up value lacks must not pass for a lack of the struct that holds it.
        let is_made_up = matches!(value.0, Mode::Filler(_));
        seed.deserialize(value).map_err(|error| if is_made_up { stop() } else { error })
    }
}

impl<'de, 'a> de::EnumAccess<'de> for MadeUp<'a> {
    type Error = Error;
    type Variant = Tracer<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Tracer<'a>)> {
        Ok((seed.deserialize(self.next()?)?, self.next()?))
    }
}

impl<'de> de::VariantAccess<'de> for Tracer<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        self.advance::<()>(Asked::Leaf("unit")).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_struct("", fields, visitor)
    }
}
