//! A `Deserializer` that follows a path into a type and notes what the type asks for there.
//!
//! It stops the type with an error once it has arrived, so it needs to make up values only for
//! the elements that come before the path, and never a whole valid one.

use std::any::type_name;
use std::cell::{Cell, RefCell};

use serde::de::{self, DeserializeSeed, Deserializer, Expected, Visitor};

use super::fillers::{Fillers, Given};
use crate::serde_facts::is_internally_tagged;
use crate::{Error, ErrorKind, Result};

/// How deeply made-up values nest before a type is taken to be endless.
const MAX_FILLER_DEPTH: u8 = 16;

/// How many different made-up values there are for one place.
pub(super) const ATTEMPTS: u8 = 2 * TEXTS.len() as u8;

/// Texts that between them pass for most types that are parsed from one.
pub(super) const TEXTS: [&str; 8] = [
    "",
    "a",
    "1",
    "127.0.0.1",
    "127.0.0.1:1",
    "00000000-0000-0000-0000-000000000000",
    "2000-01-01T00:00:00Z",
    "1.0.0",
];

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
    /// The tracer sees a sequence, and only the name of the type tells.
    Set,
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

/// A value to give a type.
#[derive(Clone, Copy)]
pub(super) enum Gift<'a> {
    Text(&'a str),
    Number(u64),
    /// Whatever it asks for. Each attempt makes up another.
    MadeUp {
        attempt: u8,
    },
}

/// What to do at the end of the path.
#[derive(Clone, Copy, Default)]
pub(super) enum Task<'a> {
    /// Only note what is asked.
    #[default]
    Listen,
    /// Give a struct, or an enum with a tag, these entries.
    GiveEntries(&'a [(&'a str, Gift<'a>)]),
    GiveNumber(u64),
}

/// What to do at the end of the path, and what came of it.
#[derive(Default)]
pub(super) struct Question<'a> {
    pub task: Task<'a>,
    /// Which values are made up for the elements that come before the path.
    pub attempt: u8,
    /// What was asked, and the name of the type that asked.
    pub asked: Cell<Option<(Asked, &'static str)>>,
    /// The newtypes that the type that asked is wrapped in.
    pub wrappers: RefCell<Vec<&'static str>>,
    /// What the type made of the entries, once it has been given them.
    pub reply: RefCell<Option<Reply>>,
    /// How many entries the type has begun to read.
    taken: Cell<usize>,
    /// Whether it has refused the value of the last of those.
    refused: Cell<bool>,
}

/// What a type made of the entries that it was given.
pub(super) enum Reply {
    Accepted,
    /// It refused the value of the entry at this position.
    RefusedValue(usize, String),
    /// It had another complaint, after beginning to read so many entries.
    Complained(usize, String),
}

impl<'a> Question<'a> {
    pub(super) fn new(task: Task<'a>, attempt: u8) -> Self {
        Self { task, attempt, ..Self::default() }
    }
}

/// See the module. Only [`DeclaredShape`](super::DeclaredShape) makes one.
#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    mode: Mode<'a>,
    fillers: &'a Fillers,
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    Follow(&'a [Turn<'a>], &'a Question<'a>),
    Filler { depth: u8, attempt: u8 },
    Text(&'a str),
    Number(u64),
}

fn stop() -> Error {
    Error::new(ErrorKind::Mismatch, "the trace ends here")
}

impl<'a> Tracer<'a> {
    pub(super) fn new(
        path: &'a [Turn<'a>],
        question: &'a Question<'a>,
        fillers: &'a Fillers,
    ) -> Self {
        fillers.begin_trace();
        Self { mode: Mode::Follow(path, question), fillers }
    }

    /// The tracer that gives a type `gift`.
    fn giving(self, gift: Gift<'a>) -> Self {
        let mode = match gift {
            Gift::Text(text) => Mode::Text(text),
            Gift::Number(number) => Mode::Number(number),
            Gift::MadeUp { attempt } => Mode::Filler { depth: 0, attempt },
        };
        Self { mode, ..self }
    }

    fn text(self, text: &'a str) -> Self {
        self.giving(Gift::Text(text))
    }

    /// Lets `seed` read. In place of a made-up value it gets one that was found for its type, if any.
    fn feed<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        let Mode::Filler { .. } = self.mode else { return seed.deserialize(self) };
        let outcome = match self.fillers.value_for(type_name::<S::Value>()) {
            Some(value) => seed.deserialize(Given(&value)),
            None => seed.deserialize(self),
        };
        self.fillers.note(type_name::<S::Value>(), outcome.is_ok());
        outcome
    }

    /// The step to take and the tracer for what it leads to; no step for a made-up value.
    fn advance<T>(self, asked: Asked) -> Result<(Option<Turn<'a>>, Self)> {
        match self.mode {
            Mode::Follow([], question) => {
                question.asked.set(Some((asked, type_name::<T>())));
                match question.task {
                    Task::GiveNumber(number) => Ok((None, self.giving(Gift::Number(number)))),
                    Task::Listen | Task::GiveEntries(_) => Err(stop()),
                }
            }
            Mode::Follow([step, rest @ ..], question) => {
                Ok((Some(*step), Self { mode: Mode::Follow(rest, question), ..self }))
            }
            Mode::Filler { depth: depth @ ..MAX_FILLER_DEPTH, attempt } => {
                Ok((None, Self { mode: Mode::Filler { depth: depth + 1, attempt }, ..self }))
            }
            Mode::Filler { .. } => Err(stop()),
            Mode::Text(_) | Mode::Number(_) => Ok((None, self)),
        }
    }

    fn attempt(self) -> u8 {
        match self.mode {
            Mode::Follow(_, question) => question.attempt,
            Mode::Filler { attempt, .. } => attempt,
            Mode::Text(_) | Mode::Number(_) => 0,
        }
    }

    /// One of `choices`, and another at each attempt. Of two, the first is tried with every text
    /// before the second is, since a value may need both a certain text and a certain number.
    fn pick<T: Copy>(self, choices: &[T]) -> Option<T> {
        let attempt = usize::from(self.attempt());
        let turn = if choices.len() == 2 { attempt / TEXTS.len() } else { attempt };
        choices.get(turn.checked_rem(choices.len())?).copied()
    }

    /// A made-up value for an element that comes before the path.
    fn filler(self) -> Self {
        self.giving(Gift::MadeUp { attempt: self.attempt() })
    }

    /// The question, if this is the end of the path and it has entries to give.
    fn entries_to_give(self) -> Option<(&'a Question<'a>, MadeUp<'a>)> {
        let Mode::Follow([], question) = self.mode else { return None };
        let Task::GiveEntries(entries) = question.task else { return None };
        let items = entries.iter().flat_map(|&(name, value)| [self.text(name), self.giving(value)]);
        Some((question, MadeUp { question: Some(question), ..MadeUp::of(items) }))
    }
}

impl Question<'_> {
    /// Notes what came of the entries, and ends the trace. Were the types around them to go on,
    /// they would complain of their own fields, which were not given.
    fn close<T>(&self, outcome: Result<T>) -> Result<T> {
        let taken = self.taken.get();
        self.reply.replace(Some(match outcome {
            Ok(_) => Reply::Accepted,
            Err(error) if self.refused.get() => {
                Reply::RefusedValue(taken - 1, error.message().to_owned())
            }
            Err(error) => Reply::Complained(taken, error.message().to_owned()),
        }));
        Err(stop())
    }
}

macro_rules! leaves {
    ($($method:ident $name:literal $visit:ident $($choices:expr)?,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.advance::<V::Value>(Asked::Leaf($name))?.1.mode {
                Mode::Text(text) => visitor.visit_str(text),
                Mode::Number(number) => visitor.visit_u64(number),
                _ => visitor.$visit($(self.pick(&$choices).ok_or_else(stop)?)?),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Error;

    // The first is not zero, for `NonZero`; and the first `u64` passes for an entity.
    leaves! {
        deserialize_u8 "u8" visit_u8 [1, 0], deserialize_u16 "u16" visit_u16 [1, 0],
        deserialize_u32 "u32" visit_u32 [1, 0], deserialize_u64 "u64" visit_u64 [1 << 32, 1],
        deserialize_u128 "u128" visit_u128 [1, 0], deserialize_i8 "i8" visit_i8 [1, 0],
        deserialize_i16 "i16" visit_i16 [1, 0], deserialize_i32 "i32" visit_i32 [1, 0],
        deserialize_i64 "i64" visit_i64 [1, 0], deserialize_i128 "i128" visit_i128 [1, 0],
        deserialize_f32 "f32" visit_f32 [1.0, 0.0], deserialize_f64 "f64" visit_f64 [1.0, 0.0],
        deserialize_bool "bool" visit_bool [false], deserialize_char "char" visit_char ['a'],
        deserialize_str "string" visit_str TEXTS, deserialize_string "string" visit_str TEXTS,
        deserialize_bytes "bytes" visit_bytes [&[][..]],
        deserialize_byte_buf "bytes" visit_bytes [&[][..]],
        deserialize_identifier "name" visit_str [""], deserialize_unit "unit" visit_unit,
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some((question, entries)) = self.entries_to_give() {
            return question.close(visitor.visit_map(entries));
        }
        let is_tagged = is_internally_tagged(&(&visitor as &dyn Expected).to_string());
        let (_, inner) =
            self.advance::<V::Value>(if is_tagged { Asked::Tagged } else { Asked::Any })?;
        match (inner.mode, self.attempt()) {
            (Mode::Text(text), _) => visitor.visit_str(text),
            (Mode::Number(number), _) => visitor.visit_u64(number),
            // As a sequence, a variant without fields is only its position.
            (_, position) if is_tagged => {
                visitor.visit_seq(MadeUp::of([self.giving(Gift::Number(position.into()))]))
            }
            (_, 0) => visitor.visit_unit(),
            (_, 1) => visitor.visit_bool(false),
            (_, 2) => visitor.visit_u8(1),
            (_, 3) => visitor.visit_seq(MadeUp::of([])),
            (_, 4) => visitor.visit_map(MadeUp::of([])),
            _ => visitor.visit_str("a"),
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
        if let Mode::Follow([], question) = self.mode {
            question.wrappers.borrow_mut().push(type_name::<V::Value>());
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (step, inner) = self.advance::<V::Value>(Asked::Seq)?;
        visitor.visit_seq(MadeUp::of(step.map(|_| inner)))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(match self.advance::<V::Value>(Asked::Tuple(len))? {
            (Some(Turn::Index(at)), inner) => {
                MadeUp::of((0..at).map(|_| self.filler()).chain([inner]))
            }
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
            (Some(_), value) => MadeUp::of([self.filler(), value]),
            (None, _) => MadeUp::of([]),
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Some((question, entries)) = self.entries_to_give() {
            return question.close(visitor.visit_map(entries));
        }
        match self.advance::<V::Value>(Asked::Struct(fields))? {
            (Some(Turn::Name(name)), value) => {
                visitor.visit_map(MadeUp::of([self.text(name), value]))
            }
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
            (_, filler) => (self.pick(variants).unwrap_or_default(), filler),
        };
        visitor.visit_enum(MadeUp::of([self.text(name), payload]))
    }
}

/// Elements; or keys and values in turn; or a variant's name and payload.
struct MadeUp<'a> {
    items: std::vec::IntoIter<Tracer<'a>>,
    /// Is told how far the type got, if these are the entries that it gives.
    question: Option<&'a Question<'a>>,
}

impl<'a> MadeUp<'a> {
    fn of(items: impl IntoIterator<Item = Tracer<'a>>) -> Self {
        Self { items: Vec::from_iter(items).into_iter(), question: None }
    }

    fn next(&mut self) -> Result<Tracer<'a>> {
        self.items.next().ok_or_else(stop)
    }
}

impl<'de> de::SeqAccess<'de> for MadeUp<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.items.next().map(|item| item.feed(seed)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for MadeUp<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if let Some(question) = self.question
            && self.items.len() > 0
        {
            question.taken.update(|taken| taken + 1);
        }
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let outcome = self.next()?.feed(seed);
        if let Some(question) = self.question {
            question.refused.set(outcome.is_err());
        }
        outcome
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
        self.feed(seed)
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
