//! Finds where some types are nested in the stored values of another.
//!
//! A file has no names of types, so only the type that reads a value knows. `recognise` asks it
//! about one place. This file walks the values, and remembers the answer for each place.
//!
//! A type reads in order and stops at the first misfit, so a nested value that still has an old
//! form hides all that comes after it. Then those that were found are converted in a copy, and the
//! hidden places are asked about again.

use std::borrow::Cow;
use std::collections::HashMap;

use super::audit::{Extent, audit};
use super::compare::{MORE_DROPPED, Purpose};
use super::recognise::{Identity, Recognition, Signature, Verdict};
use super::sample::{ChildPlaces, PlaceHash, unit_variant};
use super::{Report, ValueType, cleared, units};
use crate::codec::sightings::{self, Seen, Sighting};
use crate::codec::{Block, Columns, Handles, Kind, Value, path};
use crate::parallel::Threads;
use crate::serde_facts::{is_erased, is_map, is_same_type, may_wrap_games_type};
use crate::{Error, ErrorKind, Result};

/// A type to look for.
#[derive(Clone, Copy)]
pub struct Sought {
    /// Its [`type_name`](std::any::type_name).
    pub name: &'static str,
    /// The type itself.
    pub today: ValueType,
    /// What reads its values as they are stored.
    pub stored: ValueType,
}

/// Gives today's form of a stored value of the [`Sought`] type at that position, if it has one.
pub type Converter<'a> = &'a mut dyn FnMut(usize, &Value) -> Option<Value>;

/// A nested value.
#[derive(Clone, PartialEq, Eq)]
pub struct Found {
    /// The position of its type among those that are sought.
    pub sought: usize,
    /// If not, it looks like that type, and serde hides whether it is.
    pub is_certain: bool,
    path: Vec<usize>,
    /// Whether it is the data of a variant, and shares its struct with the enum's tag.
    follows_tag: bool,
}

impl Found {
    /// A copy of it, from the value that it was found in.
    pub fn get(&self, root: &Value) -> Value {
        match path::get(root, &self.path) {
            Some(Value::Struct(fields)) if self.follows_tag => Value::Struct(fields[1..].to_vec()),
            found => found.cloned().unwrap_or(Value::Unit),
        }
    }

    /// Puts `new` in its place.
    ///
    /// # Errors
    ///
    /// If it shares its struct with a tag, and `new` is no struct.
    pub fn put(&self, root: &mut Value, mut new: Value) -> Result<()> {
        if self.follows_tag
            && let Some(Value::Struct(old)) = path::get(root, &self.path)
        {
            let Value::Struct(fields) = &mut new else {
                let message = "expected a struct, to go with the tag of its enum";
                return Err(self.locate(Error::new(ErrorKind::Mismatch, message), root));
            };
            fields.insert(0, old[0].clone());
        }
        path::replace(root, &self.path, new);
        Ok(())
    }

    /// Whether it is, or is part of, the key of a map or an element of a sequence or set.
    pub fn is_key_or_element(&self, root: &Value) -> bool {
        path::walk(root, &self.path).any(|(outer, index)| match outer {
            Value::Map(_) | Value::OrderedMap(_) => index % 2 == 0,
            Value::Seq(_) | Value::Set(_) => true,
            _ => false,
        })
    }

    /// Puts the way to it in front of the path of `error`.
    pub fn locate(&self, error: Error, root: &Value) -> Error {
        path::locate(error, root, &self.path)
    }
}

/// See the module.
pub struct Locator<'a> {
    reader: &'a ValueType,
    handles: &'static Handles,
    signatures: Vec<Signature>,
    /// The sought type that the reader itself is, and that its whole values do not count as.
    own: Option<usize>,
    verdicts: HashMap<PlaceHash, Verdict>,
    /// Whether some places of the last value stayed hidden.
    was_stuck: bool,
}

/// One walk through one value.
struct Pass<'p> {
    /// The value, with what earlier passes have found in today's form.
    working: &'p Value,
    path: Vec<usize>,
    found: Vec<Found>,
    /// The places that could not be seen in this pass.
    hidden: HashMap<PlaceHash, Verdict>,
}

impl<'a> Locator<'a> {
    /// A search of values that `reader` reads once the `sought` types in them are up to date.
    /// `own` is the position of the one whose values these are, if any.
    pub fn new(
        reader: &'a ValueType,
        handles: &'static Handles,
        sought: &[Sought],
        own: Option<usize>,
    ) -> Self {
        let signatures = sought.iter().map(Signature::of).collect();
        Self { reader, handles, signatures, own, verdicts: HashMap::new(), was_stuck: false }
    }

    /// Whether it is worth looking at each value. This costs about a load and a save of them, so a
    /// shape that has none is remembered, and other blocks of that shape are not even unpacked.
    ///
    /// # Errors
    ///
    /// If the block is corrupt.
    pub fn may_find_in(&self, block: &Block, threads: Threads) -> Result<bool> {
        let names: Vec<&str> = self.signatures.iter().map(|it| it.sought.name).collect();
        let outline = Columns::new(block.shape()?, 0);
        let shape = outline.outline_hash(((self.reader.form)(), names, self.own, "search"));
        if cleared().contains(&shape) {
            return Ok(false);
        }
        let may_find = self.may_find_by_reading(&*block.open(threads)?);
        if !may_find {
            cleared().insert(shape);
        }
        Ok(may_find)
    }

    fn may_find_by_reading(&self, columns: &Columns) -> bool {
        // Each column has one type, which the first value shows; unless it has several kinds.
        if columns.root.any(&|node| matches!(node.kind, Kind::Union | Kind::Rows)) {
            return true;
        }
        let report = &mut Report::default();
        let (loaded, read) = sightings::look(|| self.reader.load(columns, report));
        // Values that do not load may hold an old form, and the load reports any other cause.
        let Ok((values, notes)) = loaded else { return true };
        let write = |encoder: &mut _| self.reader.write(&*values, encoder);
        let (encoded, written) =
            sightings::look(|| self.reader.encode(self.handles, columns.len(), report, &write));
        let (read, written) = (column_types(&read), column_types(&written));

        let mut may_find = notes.buffered || encoded.is_err();
        let mut own_columns = 0;
        let has_silent = self.signatures.iter().any(Signature::is_silent);
        for name in read.iter().chain(&written) {
            let sought = self.signatures.iter().position(|it| it.is(name));
            own_columns += usize::from(sought.is_some() && sought == self.own);
            may_find |= is_erased(name) || sought.is_some() && sought != self.own;
            // A type that writes a column and is not seen to read one may have a silent type in it.
            may_find |= has_silent
                && sought.is_none()
                && may_wrap_games_type(name)
                && !read.iter().any(|reader| is_same_type(reader, name));
        }
        // The reader's own type has read one column and written one, and any more are nested.
        may_find || own_columns > 2
    }

    /// The paths of the collections in `values`, which are up to date, of which the reader keeps
    /// fewer entries than they have. Only the reader knows which keys it takes for equal.
    ///
    /// # Errors
    ///
    /// If `values` are past the limits of a block.
    pub fn merged_in(&self, values: &[Value]) -> Result<Vec<String>> {
        let (columns, report) = (Columns::from_values(values)?, &mut Report::default());
        match audit(self.reader, self.handles, Purpose::Load, &columns, Extent::All, report) {
            Ok(mut audited) => {
                audited.dropped.retain(|path| path.ends_with("[]") || path == MORE_DROPPED);
                Ok(audited.dropped)
            }
            // The load reports a value that does not fit, but it may mend it or salvage the others.
            Err(_) if values.len() <= 1 => {
                let mut values = values.to_vec();
                let is_mended =
                    values.iter_mut().any(|it| units::mend(self.reader, self.handles, it));
                if is_mended { self.merged_in(&values) } else { Ok(Vec::new()) }
            }
            Err(_) => {
                let (first, second) = values.split_at(values.len() / 2);
                let mut paths = self.merged_in(first)?;
                paths.append(&mut self.merged_in(second)?);
                paths.dedup();
                Ok(paths)
            }
        }
    }

    /// The outermost values of the sought types in `root`.
    pub fn find(&mut self, root: &Value, convert: Converter<'_>) -> Vec<Found> {
        let mut root = Cow::Borrowed(root);
        // A unit struct that has gained fields hides what follows it, and yet will load in the end.
        loop {
            let mut found = self.find_as_stored(&root, convert);
            if !self.was_stuck && !units::has_unit(&root) || self.reader.try_load(&root).is_ok() {
                return found;
            }
            let copy = with_converted(&root, &found, convert);
            let Some(mut paths) = units::refused(self.reader, &copy) else { return found };
            paths.retain(|path| path::get(&root, path) == Some(&Value::Unit));
            if paths.is_empty() {
                // A step returns it in the old form, so there is no seeing past that step's value.
                for found in &mut found {
                    found.is_certain = false;
                }
                return found;
            }
            units::replace_all(root.to_mut(), &paths, &Value::Struct(Vec::new()));
            self.verdicts.clear();
        }
    }

    fn find_as_stored(&mut self, root: &Value, convert: Converter<'_>) -> Vec<Found> {
        let mut converted: Vec<Found> = Vec::new();
        let mut working = None;
        loop {
            let mut pass = Pass {
                working: working.as_ref().unwrap_or(root),
                path: Vec::new(),
                found: Vec::new(),
                hidden: HashMap::new(),
            };
            let known = self.verdicts.len();
            self.walk(&mut pass, root, PlaceHash::ROOT, convert);
            let is_stuck = pass.found == converted && self.verdicts.len() == known;
            if pass.hidden.is_empty() || is_stuck {
                self.was_stuck = !pass.hidden.is_empty();
                return pass.found;
            }
            converted = pass.found;
            working = Some(with_converted(root, &converted, convert));
        }
    }

    fn walk(
        &mut self,
        pass: &mut Pass<'_>,
        value: &Value,
        place: PlaceHash,
        convert: Converter<'_>,
    ) {
        let verdict = self.verdict(pass, value, place, convert);
        let (sought, is_certain, follows_tag) = match verdict.identity {
            Identity::Is(sought) => (sought, true, false),
            Identity::FollowsTag(sought) => (sought, true, true),
            Identity::MayBe(sought) => (sought, false, false),
            Identity::Other => {
                if value.child_count() == 0 {
                    return;
                }
                let places = Places::inside(value, place, verdict);
                for (index, child) in value.stream_children().enumerate() {
                    pass.path.push(index);
                    self.walk(pass, &child, places.at(value, index), convert);
                    pass.path.pop();
                }
                return;
            }
        };
        pass.found.push(Found { sought, is_certain, path: pass.path.clone(), follows_tag });
    }

    fn verdict(
        &mut self,
        pass: &mut Pass<'_>,
        value: &Value,
        place: PlaceHash,
        convert: Converter<'_>,
    ) -> Verdict {
        // Outside serde's buffer, the type of a place does not depend on what is there.
        let any_value = place.with(value.kind() == Kind::Option);
        if let Some(verdict) = self.verdicts.get(&any_value) {
            return *verdict;
        }
        let this_value = place.holding(value);
        if let Some(verdict) = self.verdicts.get(&this_value).or(pass.hidden.get(&this_value)) {
            return *verdict;
        }
        let recognition = Recognition {
            reader: self.reader,
            handles: self.handles,
            signatures: &self.signatures,
            excluded: self.own.filter(|_| pass.path.is_empty()),
            stored: value,
        };
        let verdict = recognition.verdict(pass.working, &pass.path, convert);
        if !verdict.is_final {
            pass.hidden.insert(this_value, verdict);
        } else if verdict.reader.is_some() {
            self.verdicts.insert(any_value, verdict);
        } else {
            self.verdicts.insert(this_value, verdict);
        }
        verdict
    }
}

/// `root` with what was `found` in it in today's form.
fn with_converted(root: &Value, found: &[Found], convert: Converter<'_>) -> Value {
    let mut copy = root.clone();
    for found in found.iter().filter(|found| found.is_certain) {
        // What cannot be converted goes on hiding the rest, and fails the value anyway.
        if let Some(new) = convert(found.sought, &found.get(root))
            && found.put(&mut copy, new).is_err()
        {
            break;
        }
    }
    copy
}

/// The types that have begun a column.
fn column_types(seen: &Seen) -> Vec<&'static str> {
    let mut names = Vec::new();
    for sighting in &seen.types {
        if let Sighting::Column(name) | Sighting::Probe(name, _) = sighting {
            names.push(*name);
        }
    }
    names
}

/// The places inside one value.
enum Places {
    /// Its type is known, and decides theirs. So a tree has few places, however large it is.
    OfType(PlaceHash),
    OfValue(ChildPlaces),
}

impl Places {
    fn inside(value: &Value, place: PlaceHash, verdict: Verdict) -> Self {
        let Some(reader) = verdict.reader else { return Self::OfValue(place.children_of(value)) };
        let scope = if reader.is_empty() { place } else { PlaceHash::ROOT.with(reader) };
        match value {
            // The content of an enum with `tag` and `content` goes by the tag before it.
            Value::Struct(fields) => Self::OfType(scope.with(unit_variant(&fields[0].1))),
            Value::Variant(name, _) => Self::OfType(scope.with(name)),
            Value::Map(_) | Value::OrderedMap(_) if is_map(reader) => Self::OfType(scope),
            _ => Self::OfValue(place.children_of(value)),
        }
    }

    fn at(&self, value: &Value, index: usize) -> PlaceHash {
        match (self, value) {
            (Self::OfType(scope), Value::Struct(fields)) => scope.with(&fields[index].0),
            (Self::OfType(scope), _) => scope.with(index % 2),
            (Self::OfValue(places), _) => places.at(index),
        }
    }
}
