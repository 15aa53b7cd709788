//! Whether a type can read every value that an earlier [`DeclaredShape`] allowed.

use std::collections::BTreeMap;

use super::fillers::Fillers;
use super::tracer::{ATTEMPTS, Asked, Gift, Reply, Task, Turn};
use super::{Answer, DeclaredShape, ENTITY, MAX_DEPTH, NON_ZERO, Subject};
use crate::codec::{Handles, ValueType};
use crate::field_path::join;
use crate::serde_facts::{duplicate_field, is_same_type, missing_field};

/// What is to read the values of an earlier shape.
pub struct Today<'a> {
    /// The type.
    pub reader: &'a ValueType,
    /// What the ECS's handles are like.
    pub handles: &'a Handles,
    /// The names of the types whose nested values go through steps of their own first.
    pub migrated: &'a [&'static str],
    /// Whether the earlier shape is [coarse](DeclaredShape::coarse).
    pub was_coarse: bool,
}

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
    /// Where today's type falls short of this shape.
    pub fn breaks_in(&self, today: &Today<'_>) -> Vec<Break> {
        let fillers = Fillers::default();
        let mut comparison = Comparison {
            today,
            subject: Subject { of: today.reader, handles: today.handles, fillers: &fillers },
            path: Vec::new(),
            open: Vec::new(),
            found: Vec::new(),
        };
        comparison.compare(self, "");
        comparison.found
    }

    fn name(&self) -> String {
        match self {
            Self::Leaf(name) => return name.clone(),
            Self::Option(_) => Asked::Option,
            Self::Seq(_) => Asked::Seq,
            Self::Set(_) => Asked::Set,
            Self::Map(_) => Asked::Map,
            Self::Tuple(parts) => Asked::Tuple(parts.len()),
            Self::Struct(_) => Asked::Struct(&[]),
            Self::Enum(_) => Asked::Enum(&[]),
            Self::Tagged(tag, _) => return tagged_name(tag),
            Self::Again => return "a type that holds itself".to_owned(),
            Self::Hidden => Asked::Any,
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
            Self::Set => "a set",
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

/// The values that a type of number holds exactly.
struct NumberRange {
    is_signed: bool,
    has_fractions: bool,
    binary_digits: u32,
}

impl NumberRange {
    fn of(leaf: &str) -> Option<Self> {
        let (family, bits) = leaf.split_at_checked(1)?;
        let (is_signed, has_fractions, binary_digits) = match (family, bits.parse::<u32>().ok()?) {
            ("u", bits) => (false, false, bits),
            ("i", bits) => (true, false, bits.checked_sub(1)?),
            ("f", 32) => (true, true, f32::MANTISSA_DIGITS),
            ("f", _) => (true, true, f64::MANTISSA_DIGITS),
            _ => return None,
        };
        Some(Self { is_signed, has_fractions, binary_digits })
    }
}

/// Whether every value of the leaf `old` is one of the leaf `new`.
fn widens(old: &str, new: &str) -> bool {
    if new.starts_with(NON_ZERO) && !old.starts_with(NON_ZERO) {
        return false;
    }
    let [old, new] = [old, new].map(|leaf| leaf.trim_start_matches(NON_ZERO));
    let (Some(old), Some(new)) = (NumberRange::of(old), NumberRange::of(new)) else {
        return old == new;
    };
    (new.is_signed || !old.is_signed)
        && (new.has_fractions || !old.has_fractions)
        && new.binary_digits >= old.binary_digits
}

type Parts = BTreeMap<String, DeclaredShape>;

struct Comparison<'a> {
    today: &'a Today<'a>,
    subject: Subject<'a>,
    /// The way through the reader, which may have more options on it than the shape.
    path: Vec<Turn<'a>>,
    /// The old structs and enums on the path, each with the type that reads it today.
    open: Vec<(&'a DeclaredShape, &'static str)>,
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

    /// What the reader asks for one `step` further.
    fn asked_at(&self, step: Turn<'a>) -> Option<Asked> {
        Some(self.subject.ask(&[&self.path[..], &[step]].concat())?.asked)
    }

    fn is_migrated(&self, answer: &Answer) -> bool {
        let mut types = answer.wrappers.iter().chain([&answer.asker]);
        types.any(|name| self.today.migrated.iter().any(|other| is_same_type(name, other)))
    }

    fn compare(&mut self, old: &'a DeclaredShape, name: &str) {
        let Some(answer) = self.subject.ask(&self.path) else { return };
        if self.is_migrated(&answer) {
            return;
        }
        let is_named = matches!(old, DeclaredShape::Struct(_) | DeclaredShape::Enum(_));
        if is_named {
            self.open.push((old, answer.asker));
        }
        self.compare_with(old, &answer, name);
        if is_named {
            self.open.pop();
        }
    }

    fn compare_with(&mut self, old: &'a DeclaredShape, answer: &Answer, name: &str) {
        use DeclaredShape as Old;
        let element = format!("{name}[]");
        match (old, answer.asked) {
            (Old::Hidden, _) | (_, Asked::Any | Asked::Ignored) => {}
            (Old::Option(inner), Asked::Option) => self.at(Turn::Index(0), inner, name),
            (_, Asked::Option) if self.path.len() < 4 * MAX_DEPTH => {
                self.at(Turn::Index(0), old, name);
            }
            (Old::Again, Asked::Struct(_) | Asked::Enum(_)) => self.compare_again(answer, name),
            // The struct that holds itself has gained `#[serde(flatten)]`.
            (Old::Again, Asked::Map) if self.is_open(answer) => {}
            (Old::Leaf(old), Asked::Leaf(new)) if widens(old, &answer.leaf(new)) => {}
            (Old::Leaf(old), Asked::Leaf(new)) if self.today.was_coarse && widens(old, new) => {}
            (Old::Leaf(old), Asked::Leaf(ENTITY)) if old == "u64" && self.today.was_coarse => {}
            (Old::Leaf(old), Asked::Struct(new)) if old == "unit" => {
                self.compare_fields(const { &Parts::new() }, new, answer, name);
            }
            (Old::Leaf(old), Asked::Seq) if old == "bytes" => match self.asked_at(Turn::Index(0)) {
                Some(Asked::Leaf(new)) if widens("u8", new) => {}
                Some(Asked::Option | Asked::Any) | None => {}
                Some(new) => self.note(element, Change::Narrowed("u8".into(), new.name())),
            },
            (Old::Seq(inner), Asked::Leaf("bytes")) if **inner == Old::Leaf("u8".into()) => {}
            (Old::Seq(inner) | Old::Set(inner), Asked::Seq) | (Old::Set(inner), Asked::Set) => {
                self.at(Turn::Index(0), inner, &element);
            }
            (Old::Seq(inner), Asked::Set) if self.today.was_coarse => {
                self.at(Turn::Index(0), inner, &element);
            }
            (Old::Tuple(parts), Asked::Seq) => {
                for part in parts {
                    self.at(Turn::Index(0), part, &element);
                }
            }
            (Old::Tuple(parts), Asked::Tuple(len)) if parts.len() == len => {
                for (at, part) in parts.iter().enumerate() {
                    self.at(Turn::Index(at), part, &element);
                }
            }
            (Old::Map(parts), Asked::Map) => {
                for (at, part) in parts.iter().enumerate() {
                    self.at(Turn::Index(at), part, &element);
                }
            }
            (Old::Struct(fields), Asked::Struct(new)) => {
                self.compare_fields(fields, new, answer, name);
            }
            (Old::Struct(fields), Asked::Leaf("unit")) => {
                for field in fields.keys() {
                    self.note(join(name, field), Change::Dropped);
                }
            }
            (Old::Struct(fields), Asked::Map) => match self.asked_at(Turn::Index(0)) {
                // It has gained `#[serde(flatten)]`.
                Some(Asked::Leaf("name")) | None => {}
                Some(Asked::Leaf("string")) => {
                    for (field, shape) in fields {
                        self.at(Turn::Index(1), shape, &join(name, field));
                    }
                }
                Some(_) => self.narrowed(old, Asked::Map.name(), name),
            },
            (Old::Enum(variants), Asked::Enum(new)) => self.compare_variants(variants, new, name),
            (Old::Tagged(tag, variants), Asked::Tagged) => {
                let Some((new_tag, new)) = self.subject.tagged(&self.path, answer.attempt) else {
                    return;
                };
                if new_tag != *tag {
                    return self.narrowed(old, tagged_name(&new_tag), name);
                }
                for variant in variants.iter().filter(|variant| !new.contains(variant)) {
                    self.note(join(name, variant), Change::VariantGone);
                }
            }
            (_, Asked::Leaf(new)) => self.narrowed(old, answer.leaf(new), name),
            (_, new) => self.narrowed(old, new.name(), name),
        }
    }

    fn narrowed(&mut self, old: &DeclaredShape, new: String, name: &str) {
        self.note(name.to_owned(), Change::Narrowed(old.name(), new));
    }

    fn is_open(&self, answer: &Answer) -> bool {
        self.open.iter().any(|(_, asker)| *asker == answer.asker)
    }

    /// The old type held one of the types around it here. If today's does not, it must be able to
    /// read one of those; the shape does not say which it was.
    fn compare_again(&mut self, answer: &Answer, name: &str) {
        if self.is_open(answer) {
            return;
        }
        let before = self.found.len();
        for (outer, _) in self.open.clone() {
            self.found.truncate(before);
            self.compare(outer, name);
            if self.found.len() == before {
                return;
            }
        }
    }

    fn compare_variants(&mut self, old: &'a Parts, new: &[&str], name: &str) {
        for (variant, payload) in old {
            let (step, name) = (Turn::Name(variant), join(name, variant));
            let had_data = !matches!(payload, DeclaredShape::Leaf(leaf) if leaf == "unit");
            if !new.contains(&&**variant) {
                self.note(name, Change::VariantGone);
            } else if had_data && matches!(self.asked_at(step), Some(Asked::Leaf("unit"))) {
                self.note(name, Change::Dropped);
            } else {
                self.at(step, payload, &name);
            }
        }
    }

    fn compare_fields(&mut self, old: &'a Parts, new: &[&str], answer: &Answer, name: &str) {
        for (field, shape) in old {
            if new.contains(&&**field) {
                self.at(Turn::Name(field), shape, &join(name, field));
            } else {
                self.note(join(name, field), Change::Dropped);
            }
        }
        if new.iter().any(|field| !old.contains_key(*field)) {
            for field in self.required_fields(old, new, answer) {
                self.note(join(name, field), Change::Required);
            }
        }
    }

    /// The fields among `new` that the struct misses when it is given those that it had.
    fn required_fields<'n>(&self, old: &Parts, new: &[&'n str], answer: &Answer) -> Vec<&'n str> {
        const FIRST: Gift<'_> = Gift::MadeUp { attempt: 0 };
        let kept = new.iter().filter(|field| old.contains_key(**field));
        let mut entries: Vec<(&str, Gift<'_>)> = kept.map(|field| (*field, FIRST)).collect();
        let mut required = Vec::new();
        loop {
            match self.subject.give(&self.path, answer.attempt, &entries) {
                Some(Reply::RefusedValue(at, _)) => match entries[at].1 {
                    Gift::MadeUp { attempt } if attempt + 1 < ATTEMPTS => {
                        entries[at].1 = Gift::MadeUp { attempt: attempt + 1 };
                    }
                    _ if self.subject.learn(
                        &self.path,
                        Task::GiveEntries(&entries),
                        answer.attempt,
                    ) => {}
                    // Without it, the struct still misses the fields that are declared before it.
                    _ => _ = entries.remove(at),
                },
                // Of a name and its alias, one is enough.
                Some(Reply::Complained(taken @ 1.., why)) if duplicate_field(&why).is_some() => {
                    entries.remove(taken - 1);
                }
                Some(Reply::Complained(_, why)) => {
                    let missed = new.iter().find(|field| missing_field(&why) == Some(**field));
                    let Some(&field) = missed else { return required };
                    // It may be the new name of an old field that no value could be made up for.
                    let is_left_out =
                        |old: &String| new.contains(&&**old) && self.is_alias(old, field, answer);
                    if required.contains(&field) || old.keys().any(is_left_out) {
                        return required;
                    }
                    required.push(field);
                    entries.push((field, FIRST));
                }
                Some(Reply::Accepted) | None => return required,
            }
        }
    }

    /// Whether both names may be those of one field.
    fn is_alias(&self, one: &str, other: &str, answer: &Answer) -> bool {
        if one == other {
            return true;
        }
        for attempt in 0..ATTEMPTS {
            let both = [one, other].map(|name| (name, Gift::MadeUp { attempt }));
            match self.subject.give(&self.path, answer.attempt, &both) {
                Some(Reply::RefusedValue(0, _)) => {}
                Some(Reply::Complained(_, why)) => return duplicate_field(&why).is_some(),
                _ => return false,
            }
        }
        // Without a value for the first there is no telling, but that an alias has the same type.
        let [one, other] = [one, other].map(|name| {
            let answer = self.subject.ask(&[&self.path[..], &[Turn::Name(name)]].concat());
            answer.map(|answer| (answer.asker, answer.wrappers))
        });
        one == other
    }
}
