//! What a type declares, as opposed to what some values of it happen to use: every field, every
//! variant, and the width of every number.
//!
//! `tracer` lets a type's `Deserialize` run down one path, and notes what it asks for at the end.
//! A [`DeclaredShape`] is the answers for all paths. `compare` puts the same questions to today's
//! type, to find where it could not read what an earlier one wrote. `fillers` finds the values that
//! the tracer needs on its way and cannot make up.

mod compare;
mod fillers;
mod tracer;

pub use compare::{Break, Change, Today};
pub use tracer::Tracer;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::codec::sightings;
use crate::codec::{Handles, ValueType};
use crate::serde_facts::{drops_repeats, is_non_zero, known_variants, missing_field};
use fillers::Fillers;
use tracer::{ATTEMPTS, Asked, Gift, Question, Reply, Task, Turn};

/// The name of the leaf that refers to an entity.
const ENTITY: &str = "entity";

/// What the name of a number starts with if it cannot be zero.
const NON_ZERO: &str = "non-zero ";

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
    /// A sequence.
    Seq(Box<DeclaredShape>),
    /// A set.
    Set(Box<DeclaredShape>),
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
    pub fn of(of: &ValueType, handles: &Handles) -> Self {
        let subject = Subject { of, handles, fillers: &Fillers::default() };
        Explorer { subject, path: Vec::new(), open: Vec::new(), places: 0 }.shape()
    }

    /// The shape as version 0.1 recorded it, with an entity as a `u64`, a `NonZero` as its number
    /// and a set as a sequence.
    #[must_use]
    pub fn coarse(&self) -> Self {
        fn each(parts: &BTreeMap<String, DeclaredShape>) -> BTreeMap<String, DeclaredShape> {
            parts.iter().map(|(name, part)| (name.clone(), part.coarse())).collect()
        }
        match self {
            Self::Leaf(name) if name == ENTITY => Self::Leaf("u64".to_owned()),
            Self::Leaf(name) => Self::Leaf(name.trim_start_matches(NON_ZERO).to_owned()),
            Self::Option(inner) => Self::Option(inner.coarse().into()),
            Self::Seq(inner) | Self::Set(inner) => Self::Seq(inner.coarse().into()),
            Self::Map(parts) => Self::Map(parts.each_ref().map(Self::coarse).into()),
            Self::Tuple(parts) => Self::Tuple(parts.iter().map(Self::coarse).collect()),
            Self::Struct(parts) => Self::Struct(each(parts)),
            Self::Enum(parts) => Self::Enum(each(parts)),
            Self::Tagged(..) | Self::Again | Self::Hidden => self.clone(),
        }
    }

    /// Whether only values can show some part of it.
    pub fn hides_parts(&self) -> bool {
        match self {
            Self::Leaf(_) | Self::Again => false,
            Self::Tagged(..) | Self::Hidden => true,
            Self::Option(inner) | Self::Seq(inner) | Self::Set(inner) => inner.hides_parts(),
            Self::Map(parts) => parts.iter().any(Self::hides_parts),
            Self::Tuple(parts) => parts.iter().any(Self::hides_parts),
            Self::Struct(parts) | Self::Enum(parts) => parts.values().any(Self::hides_parts),
        }
    }
}

/// The type that is questioned.
#[derive(Clone, Copy)]
struct Subject<'a> {
    of: &'a ValueType,
    handles: &'a Handles,
    fillers: &'a Fillers,
}

/// What a type asks for at one place.
struct Answer {
    asked: Asked,
    /// The name of the type that asks.
    asker: &'static str,
    /// The names of the newtypes around that.
    wrappers: Vec<&'static str>,
    /// The attempt whose made-up values got there.
    attempt: u8,
}

impl Answer {
    /// The name of the leaf that asks for `primitive`.
    fn leaf(&self, primitive: &str) -> String {
        if is_non_zero(self.asker) {
            format!("{NON_ZERO}{primitive}")
        } else {
            primitive.to_owned()
        }
    }
}

impl Subject<'_> {
    /// Runs the type down `path`, and returns every error that it raised meanwhile.
    fn trace<'q>(&'q self, path: &'q [Turn<'q>], question: &'q Question<'q>) -> Vec<String> {
        // The outcome says nothing: the tracer ends every trace with an error of its own, and a
        // type may refuse a made-up value or panic at it. The question tells how far it got.
        let (_outcome, seen) = sightings::look(|| {
            Error::catch_panic(|| self.of.trace(Tracer::new(path, question, self.fillers)))
        });
        seen.errors
    }

    /// What the type asks for at `path`; `None` if there is no getting there.
    fn ask(&self, path: &[Turn<'_>]) -> Option<Answer> {
        loop {
            let answer = self.ask_with_known_fillers(path);
            if answer.is_some() || !self.learn(path, Task::Listen, 0) {
                return answer;
            }
        }
    }

    /// Searches for a value of a type that stops this trace. Returns whether another try may help.
    fn learn(&self, path: &[Turn<'_>], task: Task<'_>, attempt: u8) -> bool {
        self.fillers.learn(&|| self.trace(path, &Question::new(task, attempt)))
    }

    fn ask_with_known_fillers(&self, path: &[Turn<'_>]) -> Option<Answer> {
        for attempt in 0..ATTEMPTS {
            let question = Question::new(Task::Listen, attempt);
            self.trace(path, &question);
            let Some((mut asked, asker)) = question.asked.get() else { continue };
            match asked {
                Asked::Leaf("u64") if self.reads_entity(path, attempt) => {
                    asked = Asked::Leaf(ENTITY)
                }
                Asked::Seq if drops_repeats(asker) => asked = Asked::Set,
                _ => {}
            }
            return Some(Answer { asked, asker, wrappers: question.wrappers.take(), attempt });
        }
        None
    }

    /// A handle asks for a plain `u64`, and shows itself by refusing one that no handle has.
    fn reads_entity(&self, path: &[Turn<'_>], attempt: u8) -> bool {
        let question = Question::new(Task::GiveNumber(self.handles.invalid), attempt);
        self.trace(path, &question).iter().any(|message| message.contains(&self.handles.refusal))
    }

    /// What the type at `path`, which `attempt` gets to, makes of `entries`.
    fn give(&self, path: &[Turn<'_>], attempt: u8, entries: &[(&str, Gift<'_>)]) -> Option<Reply> {
        let question = Question::new(Task::GiveEntries(entries), attempt);
        self.trace(path, &question);
        question.reply.take()
    }

    /// The tag and the variants of an internally tagged enum, which only its errors name.
    fn tagged(&self, path: &[Turn<'_>], attempt: u8) -> Option<(String, Vec<String>)> {
        let Reply::Complained(_, lack) = self.give(path, attempt, &[])? else { return None };
        let tag = missing_field(&lack)?;
        let reply = self.give(path, attempt, &[(tag, Gift::Text("\0"))])?;
        let Reply::RefusedValue(_, refusal) = reply else { return None };
        Some((tag.to_owned(), known_variants(&refusal)?))
    }
}

struct Explorer<'a> {
    subject: Subject<'a>,
    path: Vec<Turn<'static>>,
    /// The named types on the path.
    open: Vec<(&'static str, &'static [&'static str])>,
    places: usize,
}

impl Explorer<'_> {
    fn shape(&mut self) -> DeclaredShape {
        self.places += 1;
        if self.path.len() > MAX_DEPTH || self.places > MAX_PLACES {
            return DeclaredShape::Hidden;
        }
        let Some(answer @ Answer { asked, asker, attempt, .. }) = self.subject.ask(&self.path)
        else {
            return DeclaredShape::Hidden;
        };
        match asked {
            Asked::Leaf(name) => DeclaredShape::Leaf(answer.leaf(name)),
            Asked::Option => DeclaredShape::Option(self.at(Turn::Index(0)).into()),
            Asked::Seq => DeclaredShape::Seq(self.at(Turn::Index(0)).into()),
            Asked::Set => DeclaredShape::Set(self.at(Turn::Index(0)).into()),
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
            Asked::Tagged => match self.subject.tagged(&self.path, attempt) {
                Some((tag, variants)) => DeclaredShape::Tagged(tag, variants),
                None => DeclaredShape::Hidden,
            },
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
