//! What a type declares, as opposed to what some values of it happen to use: every field, every
//! variant, and the width of every number.
//!
//! `tracer` lets a type's `Deserialize` run down one path, and notes what it asks for at the end.
//! A [`DeclaredShape`] is the answers for all paths. `compare` puts the same questions to today's
//! type, to find where it could not read what an earlier one wrote.

mod compare;
mod tracer;

pub use compare::{Break, Change};
pub use tracer::Tracer;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::codec::ValueType;
use crate::serde_facts::{known_variants, missing_field};
use tracer::{Asked, Question, Turn};

/// Past this depth, or this many places in one type, a shape is left open.
const MAX_DEPTH: usize = 32;
const MAX_PLACES: usize = 50_000;

/// What a type's `Deserialize` asks for. Aliases count as names of their own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeclaredShape {
    /// A number, a string or another value without parts, by its name.
    Leaf(String),
    /// An `Option`.
    Option(Box<DeclaredShape>),
    /// A sequence or set.
    Seq(Box<DeclaredShape>),
    /// A map's key and value.
    Map(Box<[DeclaredShape; 2]>),
    /// A tuple or array.
    Tuple(Vec<DeclaredShape>),
    /// A struct.
    Struct(BTreeMap<String, DeclaredShape>),
    /// An enum.
    Enum(BTreeMap<String, DeclaredShape>),
    /// An internally tagged enum: the tag and the variants. Their fields are out of sight.
    Tagged(String, Vec<String>),
    /// A type that is already being described further up.
    Again,
    /// serde buffers it, so there is no telling.
    Hidden,
}

impl DeclaredShape {
    /// The shape of a type.
    pub fn of(of: &ValueType) -> Self {
        Explorer { of, path: Vec::new(), open: Vec::new(), places: 0 }.shape()
    }

    /// Whether only values can show some part of it.
    pub fn hides_parts(&self) -> bool {
        match self {
            Self::Leaf(_) | Self::Again => false,
            Self::Tagged(..) | Self::Hidden => true,
            Self::Option(inner) | Self::Seq(inner) => inner.hides_parts(),
            Self::Map(parts) => parts.iter().any(Self::hides_parts),
            Self::Tuple(parts) => parts.iter().any(Self::hides_parts),
            Self::Struct(parts) | Self::Enum(parts) => parts.values().any(Self::hides_parts),
        }
    }
}

/// What the type asks for at `path`, and who asks; `None` if there is no getting there.
fn ask(of: &ValueType, path: &[Turn<'_>]) -> Option<(Asked, &'static str)> {
    let question = Question::default();
    Error::catch_panic(|| of.trace(Tracer::new(path, &question))).ok();
    question.asked.get()
}

/// The type's complaint about `entries` at `path`, and how many of them it had begun to read.
fn give(of: &ValueType, path: &[Turn<'_>], entries: &[(&str, Option<&str>)]) -> (String, usize) {
    let question = Question { give: Some(entries), ..Question::default() };
    let refusal = Error::catch_panic(|| of.trace(Tracer::new(path, &question))).err();
    (refusal.map(|error| error.message().to_owned()).unwrap_or_default(), question.taken.get())
}

/// The tag and the variants of an internally tagged enum, which only its errors name.
fn tagged(of: &ValueType, path: &[Turn<'_>]) -> Option<(String, Vec<String>)> {
    let tag = missing_field(&give(of, path, &[]).0)?.to_owned();
    let (complaint, _) = give(of, path, &[(&tag, Some("\0"))]);
    Some((tag, known_variants(&complaint)?))
}

struct Explorer<'a> {
    of: &'a ValueType,
    path: Vec<Turn<'static>>,
    /// The named types on the path.
    open: Vec<(&'static str, &'static [&'static str])>,
    places: usize,
}

impl Explorer<'_> {
    fn shape(&mut self) -> DeclaredShape {
        self.places += 1;
        let has_room = self.path.len() <= MAX_DEPTH && self.places <= MAX_PLACES;
        let Some((asked, asker)) = has_room.then(|| ask(self.of, &self.path)).flatten() else {
            return DeclaredShape::Hidden;
        };
        match asked {
            Asked::Leaf(name) => DeclaredShape::Leaf(name.to_owned()),
            Asked::Option => DeclaredShape::Option(self.at(Turn::Index(0)).into()),
            Asked::Seq => DeclaredShape::Seq(self.at(Turn::Index(0)).into()),
            Asked::Map => match [0, 1].map(|index| self.at(Turn::Index(index))) {
                // Only a struct with `#[serde(flatten)]` asks for names.
                [DeclaredShape::Leaf(key), _] if key == "name" => DeclaredShape::Hidden,
                parts => DeclaredShape::Map(parts.into()),
            },
            Asked::Tuple(len) => {
                DeclaredShape::Tuple((0..len).map(|at| self.at(Turn::Index(at))).collect())
            }
            Asked::Struct(names) => {
                self.named(asker, names).map_or(DeclaredShape::Again, DeclaredShape::Struct)
            }
            Asked::Enum(names) => {
                self.named(asker, names).map_or(DeclaredShape::Again, DeclaredShape::Enum)
            }
            Asked::Tagged => tagged(self.of, &self.path)
                .map_or(DeclaredShape::Hidden, |(tag, variants)| {
                    DeclaredShape::Tagged(tag, variants)
                }),
            Asked::Any | Asked::Ignored => DeclaredShape::Hidden,
        }
    }

    fn at(&mut self, step: Turn<'static>) -> DeclaredShape {
        self.path.push(step);
        let shape = self.shape();
        self.path.pop();
        shape
    }

    fn named(
        &mut self,
        asker: &'static str,
        names: &'static [&'static str],
    ) -> Option<BTreeMap<String, DeclaredShape>> {
        if self.open.contains(&(asker, names)) {
            return None;
        }
        self.open.push((asker, names));
        let parts =
            names.iter().map(|&name| (name.to_owned(), self.at(Turn::Name(name)))).collect();
        self.open.pop();
        Some(parts)
    }
}
