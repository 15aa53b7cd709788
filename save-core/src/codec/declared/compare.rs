//! Whether a type can read every value that an earlier [`DeclaredShape`] allowed.

use std::collections::BTreeMap;

use super::tracer::{Asked, Turn};
use super::{DeclaredShape, ask, give, tagged};
use crate::codec::ValueType;
use crate::field_path::join;
use crate::serde_facts::{duplicate_field, missing_field};

/// A place at which some old values would not load, or would lose data.
#[derive(Debug, PartialEq, Eq)]
pub struct Break {
    /// A path such as `items[].weight`.
    pub path: String,
    /// What has happened there.
    pub change: Change,
}

/// What has happened to a place.
#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    /// Its data is no longer read.
    Dropped,
    /// It is a variant that is gone.
    VariantGone,
    /// It is a new field without a default.
    Required,
    /// It was the first of these, and the second cannot hold all of that.
    Narrowed(String, String),
}

impl DeclaredShape {
    /// Where `reader` falls short of this shape.
    pub fn breaks_in(&self, reader: &ValueType) -> Vec<Break> {
        let mut comparison = Comparison { reader, path: Vec::new(), found: Vec::new() };
        comparison.compare(self, "");
        comparison.found
    }

    fn name(&self) -> String {
        match self {
            Self::Leaf(name) => return name.clone(),
            Self::Option(_) => Asked::Option,
            Self::Seq(_) => Asked::Seq,
            Self::Map(_) => Asked::Map,
            Self::Tuple(parts) => Asked::Tuple(parts.len()),
            Self::Struct(_) => Asked::Struct(&[]),
            Self::Enum(_) => Asked::Enum(&[]),
            Self::Tagged(tag, _) => return tagged_name(tag),
            Self::Again | Self::Hidden => Asked::Any,
        }
        .name()
    }
}

fn tagged_name(tag: &str) -> String {
    format!("an enum with the tag {tag:?}")
}

impl Asked {
    fn name(self) -> String {
        match self {
            Self::Leaf(name) => name,
            Self::Option => "an option",
            Self::Seq => "a sequence",
            Self::Map => "a map",
            Self::Tuple(len) => return format!("a tuple of {len}"),
            Self::Struct(_) => "a struct",
            Self::Enum(_) => "an enum",
            Self::Tagged => "an enum with a tag",
            Self::Any | Self::Ignored => "anything",
        }
        .to_owned()
    }
}

/// Whether every value of the leaf `old` is one of the leaf `new`.
fn widens(old: &str, new: &str) -> bool {
    // Whether it can be negative, whether it can have a fraction, and its exact binary digits.
    let range = |name: &str| match (name.get(..1)?, name.get(1..)?.parse::<u32>().ok()?) {
        ("u", bits) => Some((false, false, bits)),
        ("i", bits) => Some((true, false, bits - 1)),
        (_, 32) => Some((true, true, f32::MANTISSA_DIGITS)),
        _ => Some((true, true, f64::MANTISSA_DIGITS)),
    };
    let wider = range(old).zip(range(new));
    old == new || wider.is_some_and(|(old, new)| old.0 <= new.0 && old.1 <= new.1 && old.2 <= new.2)
}

struct Comparison<'a> {
    reader: &'a ValueType,
    /// The way through the reader, which may have more options on it than the shape.
    path: Vec<Turn<'a>>,
    found: Vec<Break>,
}

impl<'a> Comparison<'a> {
    fn note(&mut self, path: String, change: Change) {
        let found = Break { path, change };
        if !self.found.contains(&found) {
            self.found.push(found);
        }
    }

    fn at(&mut self, step: Turn<'a>, old: &'a DeclaredShape, name: &str) {
        self.path.push(step);
        self.compare(old, name);
        self.path.pop();
    }

    fn compare(&mut self, old: &'a DeclaredShape, name: &str) {
        let Some((new, _)) = ask(self.reader, &self.path) else { return };
        let element = format!("{name}[]");
        match (old, new) {
            (DeclaredShape::Again | DeclaredShape::Hidden, _)
            | (_, Asked::Any | Asked::Ignored) => {}
            (DeclaredShape::Option(inner), Asked::Option) => self.at(Turn::Index(0), inner, name),
            (_, Asked::Option) if self.path.len() < 4 * super::MAX_DEPTH => {
                self.at(Turn::Index(0), old, name);
            }
            (DeclaredShape::Leaf(old), Asked::Leaf(new)) if widens(old, new) => {}
            (DeclaredShape::Leaf(old), Asked::Struct(new)) if old == "unit" => {
                self.compare_fields(const { &BTreeMap::new() }, new, name);
            }
            (DeclaredShape::Leaf(old), Asked::Seq) if old == "bytes" => {}
            (DeclaredShape::Seq(_), Asked::Leaf("bytes")) => {}
            (DeclaredShape::Seq(inner), Asked::Seq) => self.at(Turn::Index(0), inner, &element),
            (DeclaredShape::Tuple(parts), Asked::Seq) => {
                for part in parts {
                    self.at(Turn::Index(0), part, &element);
                }
            }
            (DeclaredShape::Tuple(parts), Asked::Tuple(len)) if parts.len() == len => {
                for (at, part) in parts.iter().enumerate() {
                    self.at(Turn::Index(at), part, &element);
                }
            }
            (DeclaredShape::Map(parts), Asked::Map) => {
                for (at, part) in parts.iter().enumerate() {
                    self.at(Turn::Index(at), part, &element);
                }
            }
            (DeclaredShape::Struct(fields), Asked::Struct(new)) => {
                self.compare_fields(fields, new, name)
            }
            (DeclaredShape::Struct(fields), Asked::Leaf("unit")) => {
                for field in fields.keys() {
                    self.note(join(name, field), Change::Dropped);
                }
            }
            // It has gained `#[serde(flatten)]`.
            (DeclaredShape::Struct(_), Asked::Map) => {}
            (DeclaredShape::Enum(variants), Asked::Enum(new)) => {
                self.compare_variants(variants, new, name)
            }
            (DeclaredShape::Tagged(tag, variants), Asked::Tagged) => {
                match tagged(self.reader, &self.path) {
                    Some((new, _)) if new != *tag => {
                        self.note(name.to_owned(), Change::Narrowed(old.name(), tagged_name(&new)));
                    }
                    Some((_, new)) => {
                        for variant in variants.iter().filter(|variant| !new.contains(variant)) {
                            self.note(join(name, variant), Change::VariantGone);
                        }
                    }
                    None => {}
                }
            }
            _ => self.note(name.to_owned(), Change::Narrowed(old.name(), new.name())),
        }
    }

    fn compare_variants(
        &mut self,
        old: &'a BTreeMap<String, DeclaredShape>,
        new: &[&str],
        name: &str,
    ) {
        for (variant, payload) in old {
            let (step, name) = (Turn::Name(variant), join(name, variant));
            let asked = ask(self.reader, &[&self.path[..], &[step]].concat());
            let had_data = !matches!(payload, DeclaredShape::Leaf(leaf) if leaf == "unit");
            match asked {
                _ if !new.contains(&&**variant) => self.note(name, Change::VariantGone),
                Some((Asked::Leaf("unit"), _)) if had_data => self.note(name, Change::Dropped),
                _ => self.at(step, payload, &name),
            }
        }
    }

    fn compare_fields(
        &mut self,
        old: &'a BTreeMap<String, DeclaredShape>,
        new: &[&str],
        name: &str,
    ) {
        let mut entries = Vec::new();
        for (field, shape) in old {
            if new.contains(&&**field) {
                self.at(Turn::Name(field), shape, &join(name, field));
                entries.push((&**field, None));
            } else {
                self.note(join(name, field), Change::Dropped);
            }
        }
        loop {
            let (complaint, taken) = give(self.reader, &self.path, &entries);
            if let Some(field) = missing_field(&complaint) {
                return self.note(join(name, field), Change::Required);
            }
            // Of a name and its alias, one is enough. Any other complaint is about a made-up value.
            if taken == 0 || duplicate_field(&complaint).is_none() {
                return;
            }
            entries.remove(taken - 1);
        }
    }
}
