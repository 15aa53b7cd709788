//! Finds a value for a type that refuses all that the tracer makes up.
//!
//! The tracer needs one for each element of a tuple that comes before its path. A type that serde
//! buffers does not say what it wants, but it complains of what it lacks. So a value is grown one
//! complaint at a time, until the type takes it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};

use super::tracer::TEXTS;
use crate::codec::sightings::PROBE;
use crate::codec::{Value, path};
use crate::serde_facts::{Wanted, known_variants, missing_field, wanted};
use crate::{Error, Result};

/// How many values are tried on one type, and how deeply they nest.
const MAX_TRIES: usize = 4000;
const MAX_DEPTH: usize = 8;

/// Runs a trace, and returns every error that was raised in it.
type Trace<'a> = &'a dyn Fn() -> Vec<String>;

/// The values that were found, by the names of their types.
#[derive(Default)]
pub(super) struct Fillers {
    values: RefCell<HashMap<&'static str, Rc<Value>>>,
    searched: RefCell<HashSet<&'static str>>,
    /// Whether each type of the current trace took what it was given, the innermost first.
    outcomes: RefCell<Vec<(&'static str, bool)>>,
}

impl Fillers {
    pub(super) fn value_for(&self, type_name: &str) -> Option<Rc<Value>> {
        self.values.borrow().get(type_name).cloned()
    }

    pub(super) fn begin_trace(&self) {
        self.outcomes.borrow_mut().clear();
    }

    pub(super) fn note(&self, type_name: &'static str, is_accepted: bool) {
        self.outcomes.borrow_mut().push((type_name, is_accepted));
    }

    /// Searches for a value of a type that stops `trace`. Returns whether there was one to search for.
    pub(super) fn learn(&self, trace: Trace<'_>) -> bool {
        trace();
        let mut outcomes = self.outcomes.take().into_iter();
        let mut searched = self.searched.borrow_mut();
        let Some((type_name, _)) =
            outcomes.find(|(name, is_accepted)| !is_accepted && searched.insert(name))
        else {
            return false;
        };
        let mut search = Search { fillers: self, type_name, trace, tries_left: MAX_TRIES };
        if !search.fill(&Value::Bytes(PROBE.to_vec()), &[], &[]) {
            self.values.borrow_mut().remove(type_name);
        }
        true
    }
}

/// The search for one type's value. The last that was tried stays among the fillers.
struct Search<'a> {
    fillers: &'a Fillers,
    type_name: &'static str,
    trace: Trace<'a>,
    tries_left: usize,
}

impl Search<'_> {
    /// The complaints about `value`, or `None` if the type takes it.
    fn complaints(&mut self, value: &Value) -> Option<Vec<String>> {
        self.tries_left = self.tries_left.saturating_sub(1);
        self.fillers.values.borrow_mut().insert(self.type_name, Rc::new(value.clone()));
        let errors = (self.trace)();
        (!self.fillers.outcomes.borrow().contains(&(self.type_name, true))).then_some(errors)
    }

    /// Completes `value`, which has a placeholder at `hole`. Without that it had the complaints `earlier`.
    fn fill(&mut self, value: &Value, hole: &[usize], earlier: &[String]) -> bool {
        if self.tries_left == 0 || hole.len() > MAX_DEPTH {
            return false;
        }
        let Some(usual) = self.complaints(value) else { return true };
        // The hole is in a part that does not want it.
        if usual == earlier {
            return false;
        }
        let mut followed: Vec<Vec<String>> = Vec::new();
        let mut candidates = candidates();
        let mut variants = Vec::new();
        while let Some(candidate) = candidates.pop() {
            let mut tried = value.clone();
            path::replace(&mut tried, hole, candidate);
            let Some(heard) = self.complaints(&tried) else { return true };
            if followed.contains(&heard) {
                continue;
            }
            // An untagged enum goes on complaining on behalf of its other variants.
            for complaint in without(&heard, &usual) {
                if let Some(names) = known_variants(complaint).filter(|_| variants.is_empty()) {
                    candidates.extend(names.iter().cloned().map(Value::Str));
                    variants = names;
                }
                if self.grow(&tried, hole, complaint, &heard) {
                    return true;
                }
            }
            followed.push(heard);
        }
        variants.into_iter().any(|variant| {
            let mut tried = value.clone();
            let with_data = Value::Struct(vec![(variant.into(), Value::Bytes(PROBE.to_vec()))]);
            path::replace(&mut tried, hole, with_data);
            self.fill(&tried, &[hole, &[0]].concat(), &[])
        })
    }

    /// Adds the field or element that `complaint` misses, at `filled` or in a value around that.
    fn grow(&mut self, value: &Value, filled: &[usize], complaint: &str, heard: &[String]) -> bool {
        for depth in (0..=filled.len()).rev() {
            let outer = &filled[..depth];
            let mut part = path::get(value, outer).cloned().unwrap_or(Value::Unit);
            let hole = [outer, &[part.child_count()]].concat();
            let placeholder = Value::Bytes(PROBE.to_vec());
            match (&mut part, missing_field(complaint)) {
                (Value::Struct(fields), Some(name)) if fields.iter().all(|it| &*it.0 != name) => {
                    fields.push((name.into(), placeholder));
                }
                (Value::Seq(items), None) if wanted(complaint) == Wanted::Sequence => {
                    *items = [&*items.to_slice(), &[placeholder]].concat().into();
                }
                _ => continue,
            }
            let mut grown = value.clone();
            path::replace(&mut grown, outer, part);
            if self.fill(&grown, &hole, heard) {
                return true;
            }
        }
        false
    }
}

/// What is tried in a hole, from the end.
fn candidates() -> Vec<Value> {
    let mut candidates = vec![Value::Seq(Vec::new().into()), Value::Struct(Vec::new())];
    candidates.extend(TEXTS.map(|text| Value::Str(text.to_owned())));
    candidates.extend([0, 1u64 << 32, 1].map(|number| Value::Number(number.into())));
    candidates.extend([Value::Bool(false), Value::Unit]);
    candidates
}

/// `all`, less one for each of `some`.
fn without<'a>(all: &'a [String], some: &[String]) -> Vec<&'a String> {
    let mut rest = Vec::from_iter(all);
    for message in some {
        if let Some(position) = rest.iter().position(|other| *other == message) {
            rest.remove(position);
        }
    }
    rest
}

/// Gives a type a value of a [`Search`]. Unlike the decoder, it lends nothing to the result.
#[derive(Clone, Copy)]
pub(super) struct Given<'a>(pub &'a Value);

impl IntoDeserializer<'_, Error> for Given<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Given<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) => number.visit(visitor),
            Value::Str(text) => visitor.visit_str(text),
            Value::Bytes(bytes) => visitor.visit_bytes(bytes),
            seq @ Value::Seq(_) => {
                visitor.visit_seq(SeqDeserializer::new(seq.children().map(Given)))
            }
            Value::Struct(fields) => visitor
                .visit_map(MapDeserializer::new(fields.iter().map(|it| (&*it.0, Given(&it.1))))),
            _ => visitor.visit_unit(),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if *self.0 == Value::Unit { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.0 {
            Value::Str(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            Value::Struct(fields) => {
                let entries = MapDeserializer::new(fields.iter().map(|it| (&*it.0, Given(&it.1))));
                visitor.visit_enum(MapAccessDeserializer::new(entries))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
