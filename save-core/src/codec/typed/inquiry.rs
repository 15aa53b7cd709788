//! Finds out what a type does with one place in a value, by loading the value with a change there.

use std::collections::{HashMap, HashSet};

use super::ValueType;
use crate::codec::Value;
use crate::codec::path::{self, Step};
use crate::codec::serde_error::watch;
use crate::field_path;
use crate::serde_facts::{self, Wanted};

/// How many places of one block are tested.
const MAX_TESTS: usize = 4096;

/// What a type does with an entry of a struct or map.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum EntryUse {
    Ignored,
    /// It goes into the field of this name, which differs from its own if that is an alias.
    Field(String),
    /// It is read in some other way, or too many places were tested.
    Other,
}

/// A place's description, and any leading string on the way to it, which may be an enum's tag.
type PlaceKey = (String, Vec<String>);

pub(super) struct Inquiry<'a> {
    of: &'a ValueType,
    uses: HashMap<PlaceKey, EntryUse>,
    structs: HashMap<PlaceKey, bool>,
    /// The descriptions of maps whose string keys are data, and of entries that are fields.
    collections: HashSet<String>,
    fields: HashSet<(String, String)>,
}

/// A value that only a byte string takes, and that serde's messages tell from any other.
pub(super) fn spoiled() -> Value {
    Value::Bytes(vec![0xff])
}

impl<'a> Inquiry<'a> {
    pub(super) fn new(of: &'a ValueType) -> Self {
        Self {
            of,
            uses: HashMap::new(),
            structs: HashMap::new(),
            collections: HashSet::new(),
            fields: HashSet::new(),
        }
    }

    /// A path such as `items[].weight`, the same for every element of a collection or map.
    pub(super) fn describe(&mut self, root: &Value, path: &[usize]) -> String {
        let mut text = String::new();
        for (depth, (value, index)) in path::walk(root, path).enumerate() {
            let is_map = matches!(value, Value::Map(_) | Value::OrderedMap(_));
            match path::step(value, index) {
                Some(Step::Field(name))
                    if !is_map
                        || depth + 1 == path.len()
                        || self.is_field(root, &path[..=depth], &text, name) =>
                {
                    field_path::push(&mut text, name);
                }
                Some(_) => text.push_str("[]"),
                None => {}
            }
        }
        text
    }

    /// A struct with `#[serde(flatten)]` is saved as a map, and only the type tells them apart.
    fn is_field(&mut self, root: &Value, path: &[usize], outer: &str, name: &str) -> bool {
        if self.collections.contains(outer) {
            return false;
        }
        let entry = (outer.to_owned(), name.to_owned());
        let is_field = self.fields.contains(&entry) || self.field_of(root, path).is_some();
        if is_field {
            self.fields.insert(entry);
        } else {
            self.collections.insert(entry.0);
        }
        is_field
    }

    fn place(&mut self, root: &Value, path: &[usize]) -> PlaceKey {
        let tag = |(value, _): (&Value, usize)| match value {
            Value::Struct(fields) => fields.first()?.1.as_str().map(String::from),
            Value::Map(pairs) => pairs.first()?.1.as_str().map(String::from),
            _ => None,
        };
        (self.describe(root, path), path::walk(root, path).filter_map(tag).collect())
    }

    /// What becomes of the entry or payload at `path`, which the type does not write back as it is.
    pub(super) fn use_of(&mut self, root: &Value, path: &[usize]) -> EntryUse {
        let mut place = self.place(root, path);
        if self.uses.len() >= MAX_TESTS {
            // The leading strings are evidently no tags.
            place.1.clear();
        }
        if self.uses.len() < 2 * MAX_TESTS && !self.uses.contains_key(&place) {
            let mut changed = root.clone();
            let nonsense = Value::Map(vec![(Value::Tuple(vec![Value::Unit]), Value::Unit)]);
            path::replace(&mut changed, path, Value::Option(Some(nonsense.into())));
            let found = match self.field_of(root, path) {
                Some(name) => EntryUse::Field(name),
                None if self.of.try_load(&changed).is_ok() => EntryUse::Ignored,
                None => EntryUse::Other,
            };
            self.uses.insert(place.clone(), found);
        }
        self.uses.get(&place).cloned().unwrap_or(EntryUse::Other)
    }

    /// The field that reads the entry at `path`: given the entry twice, serde names it.
    fn field_of(&self, root: &Value, path: &[usize]) -> Option<String> {
        let (&index, outer) = path.split_last()?;
        let mut pairs = match path::get(root, outer)? {
            Value::Struct(fields) => {
                fields.iter().map(|(name, it)| (Value::Str(name.to_string()), it.clone())).collect()
            }
            Value::Map(pairs) | Value::OrderedMap(pairs) => pairs.clone(),
            _ => return None,
        };
        let at =
            if matches!(path::get(root, outer)?, Value::Struct(_)) { index } else { index / 2 };
        pairs.insert(at, pairs.get(at)?.clone());
        let heard = self.hear(root, outer, Value::Map(pairs));
        heard.iter().find_map(|message| serde_facts::duplicate_field(message)).map(String::from)
    }

    /// Whether the type wants a struct at `path`, and has no other reading for a sequence there.
    pub(super) fn wants_only_struct(&mut self, root: &Value, path: &[usize]) -> bool {
        let place = self.place(root, path);
        if let Some(known) = self.structs.get(&place) {
            return *known;
        }
        let heard = self.hear(root, path, spoiled());
        let wanted: Vec<Wanted> =
            heard.iter().map(|message| serde_facts::wanted(message)).collect();
        let only_struct = wanted.contains(&Wanted::Struct) && !wanted.contains(&Wanted::Sequence);
        *self.structs.entry(place).or_insert(only_struct)
    }

    /// Every error, swallowed or not, of loading `root` with `new` at `path`.
    fn hear(&self, root: &Value, path: &[usize], new: Value) -> Vec<String> {
        let mut changed = root.clone();
        path::replace(&mut changed, path, new);
        watch(|| self.of.try_load(&changed)).1
    }
}
