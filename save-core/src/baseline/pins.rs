//! The places in a value that a patch must leave as they were saved.
//!
//! A saved value that equals the baseline's normally follows a patch. That is wrong in two cases,
//! which comparing cannot reveal: the builder gives something else there from run to run, or the
//! player did change it, and a patch or a step has since made the baseline the same.

use std::collections::BTreeMap;

use super::Row;
use super::entries::{Entries, are_pairable, are_same, names_in};
use crate::Result;
use crate::codec::{List, MAX_DEPTH, Value};
use crate::error::corrupt;

/// A set of places, as a tree of the names that lead to them: those of parts, components, fields,
/// positions or keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pins {
    is_all: bool,
    /// None of these is empty, and there is none if `is_all`.
    inside: BTreeMap<String, Pins>,
}

static NONE: Pins = Pins { is_all: false, inside: BTreeMap::new() };

impl Pins {
    /// The whole value, and whether it is there at all.
    pub fn all() -> Self {
        Self { is_all: true, ..Self::default() }
    }

    /// Whether it is [`Pins::all`].
    pub fn is_all(&self) -> bool {
        self.is_all
    }

    /// Whether it has no place.
    pub fn is_empty(&self) -> bool {
        !self.is_all && self.inside.is_empty()
    }

    /// Its places within the entry `name`.
    pub fn within(&self, name: &str) -> &Self {
        if self.is_all { self } else { self.inside.get(name).unwrap_or(&NONE) }
    }

    /// The entries that have some of its places.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.inside.keys().map(String::as_str)
    }

    /// Adds `pins` as places within the entry `name`.
    pub fn add_within(&mut self, name: &str, pins: &Self) {
        if !self.is_all && !pins.is_empty() {
            self.inside.entry(name.to_owned()).or_default().add(pins);
        }
    }

    /// Removes its places within the entry `name`, and returns them.
    pub fn take_within(&mut self, name: &str) -> Self {
        self.inside.remove(name).unwrap_or_default()
    }

    /// Adds the places of `other`.
    pub fn add(&mut self, other: &Self) {
        if other.is_all {
            *self = Self::all();
        }
        for (name, pins) in &other.inside {
            self.add_within(name, pins);
        }
    }

    /// Removes the places that lie within those of `other`.
    pub fn remove(&mut self, other: &Self) {
        if other.is_all {
            *self = Self::default();
        }
        self.inside.retain(|name, pins| {
            pins.remove(other.within(name));
            !pins.is_empty()
        });
    }

    /// Whether every place of `other` lies within one of its own.
    pub fn covers(&self, other: &Self) -> bool {
        self.is_all
            || !other.is_all && other.inside.iter().all(|(name, it)| self.within(name).covers(it))
    }

    /// The places in which two values differ.
    pub fn between(one: Option<&Value>, other: Option<&Value>) -> Self {
        let mut pins = Self::default();
        if are_same(one, other) {
            return pins;
        }
        if let (Some(one), Some(other)) = (one, other)
            && are_pairable(one, other)
        {
            let is_ordered = matches!(one, Value::OrderedMap(_));
            let [one, other] = [one, other].map(Entries::of);
            if is_ordered && !one.is_ordered_like(&other) {
                return Self::all();
            }
            for name in names_in(&[&one, &other]) {
                pins.add_within(&name.step(), &Self::between(one.get(name), other.get(name)));
            }
        }
        if pins.is_empty() { Self::all() } else { pins }
    }

    /// Those of its places in which two values are the same. A place that they lack is left out.
    pub fn where_same(&self, one: &Value, other: &Value) -> Self {
        let entries = Entries::of(one);
        if self.is_all || entries.in_order.is_empty() {
            return if one.is_same(other) { Self::all() } else { Self::default() };
        }
        let mut same = Self::default();
        let others = Entries::of(other);
        for &(name, one) in &entries.in_order {
            let step = name.step();
            if let (Some(pins), Some(other)) = (self.inside.get(&step), others.get(name)) {
                same.add_within(&step, &pins.where_same(one, other));
            }
        }
        same
    }

    /// The places in which two entities differ, by the keys of their components.
    pub fn between_rows(one: &Row, other: &Row) -> Self {
        let mut pins = Self::default();
        for (info, value) in &one.0 {
            pins.add_within(&info.key, &Self::between(Some(value), other.get(&info.key)));
        }
        for (info, _) in &other.0 {
            if one.get(&info.key).is_none() {
                pins.add_within(&info.key, &Self::all());
            }
        }
        pins
    }

    /// Its saved form: a list of paths, each a list of names.
    pub fn to_value(&self) -> Value {
        let mut paths = Vec::new();
        self.collect_paths(&mut Vec::new(), &mut paths);
        Value::Seq(paths.into())
    }

    fn collect_paths(&self, path: &mut Vec<Value>, paths: &mut Vec<Value>) {
        if self.is_all {
            paths.push(Value::Seq(path.clone().into()));
        }
        for (name, pins) in &self.inside {
            path.push(Value::Str(name.clone()));
            pins.collect_paths(path, paths);
            path.pop();
        }
    }

    /// The reverse of [`Pins::to_value`].
    pub fn from_value(value: &Value) -> Result<Self> {
        let mut pins = Self::default();
        for path in list(value)?.stream() {
            let mut place = Self::all();
            // No value is deeper, and a longer path from a file would overflow the stack.
            for name in Vec::from_iter(list(&path)?.stream().take(MAX_DEPTH)).iter().rev() {
                let name = name.as_str().ok_or_else(malformed)?;
                place = Self { is_all: false, inside: [(name.to_owned(), place)].into() };
            }
            pins.add(&place);
        }
        Ok(pins)
    }
}

fn list(value: &Value) -> Result<&List> {
    if let Value::Seq(items) = value { Ok(items) } else { Err(malformed()) }
}

fn malformed() -> crate::Error {
    corrupt("it is not a list of paths")
}
