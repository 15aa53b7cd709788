//! Finds out what a type does with one place in a value, by loading the value with a change there.

use std::collections::{HashMap, HashSet};

use super::ValueType;
use super::sample::{PlaceHash, pruned};
use crate::codec::path::{self, Step};
use crate::codec::{Handles, Value, dotted};
use crate::serde_facts::{self, Wanted};
use crate::{Result, field_path};

/// How many places of one block are tested.
const MAX_TESTS: usize = 4096;

/// The name of a variant that no enum has.
pub(super) const UNKNOWN_NAME: &str = "$save::Unknown";
/// A map with more entries than this is not told apart by its keys.
const MAX_SIBLINGS: usize = 256;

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

/// The questions whose answer is yes or no.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    WantsOnlyStruct,
    HoldsUnit,
    IsCatchAll,
    IsUnread,
    TakesMoreElements,
}

pub(super) struct Inquiry<'a> {
    of: &'a ValueType,
    handles: &'static Handles,
    /// With the fields that came back beside the entry, which differ between untagged variants.
    uses: HashMap<(PlaceKey, PlaceHash), EntryUse>,
    answers: HashMap<(Question, PlaceKey), bool>,
    /// The descriptions of maps whose string keys are data, and of entries that are fields.
    collections: HashSet<String>,
    fields: HashSet<(String, String)>,
}

/// A value that only a byte string takes, and that serde's messages tell from any other.
pub(super) fn spoiled() -> Value {
    Value::Bytes(vec![0xff])
}

/// A value that no ordinary type takes.
fn nonsense() -> Value {
    let map = Value::Map(vec![(Value::Tuple(vec![Value::Unit]), Value::Unit)]);
    Value::Option(Some(map.into()))
}

/// `root` with `new` at `path`.
pub(super) fn replaced(root: &Value, path: &[usize], new: Value) -> Value {
    let mut changed = root.clone();
    path::replace(&mut changed, path, new);
    changed
}

impl<'a> Inquiry<'a> {
    pub(super) fn new(of: &'a ValueType, handles: &'static Handles) -> Self {
        Self {
            of,
            handles,
            uses: HashMap::new(),
            answers: HashMap::new(),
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

    /// What the type writes after loading `root`.
    pub(super) fn reload(&self, root: &Value) -> Result<Value> {
        self.of.reload_one(self.handles, root)
    }

    /// Whether both load, and as the same value.
    fn load_alike(&self, one: &Value, other: &Value) -> bool {
        matches!((self.reload(one), self.reload(other)), (Ok(a), Ok(b)) if a.is_same(&b))
    }

    /// Whether what a load makes of `root` is left alone by another load.
    pub(super) fn settles(&self, root: &Value) -> bool {
        self.reload(root).is_ok_and(|once| self.load_alike(root, &once))
    }

    /// What becomes of the entry or payload at `path`, which the type does not write back as it
    /// is. `new_parent` is what has become of the value that holds it.
    pub(super) fn use_of(&mut self, root: &Value, path: &[usize], new_parent: &Value) -> EntryUse {
        let mut key = (self.place(root, path), PlaceHash::ROOT);
        if self.uses.len() >= MAX_TESTS {
            // The leading strings are evidently no tags.
            key.0.1.clear();
        } else if new_parent.child(2 * MAX_SIBLINGS).is_none() {
            key.1 = key.1.holding(new_parent);
        }
        if self.uses.len() < 2 * MAX_TESTS && !self.uses.contains_key(&key) {
            let found = match self.field_of(root, path) {
                Some(name) => EntryUse::Field(name),
                None if self.of.try_load(&replaced(root, path, nonsense())).is_ok() => {
                    EntryUse::Ignored
                }
                None => EntryUse::Other,
            };
            self.uses.insert(key.clone(), found);
        }
        let found = self.uses.get(&key).cloned().unwrap_or(EntryUse::Other);
        // That depends on the value, so it is asked each time until it is so.
        if let EntryUse::Field(name) = &found
            && dotted::find(new_parent, name).is_none()
            && self.is_given_up(root, path)
        {
            self.uses.insert(key, EntryUse::Ignored);
            return EntryUse::Ignored;
        }
        found
    }

    /// Whether a struct reads the entry at `path` and is then given up, as when a flattened
    /// `Option` turns `None` or an untagged enum goes on to another variant.
    fn is_given_up(&self, root: &Value, path: &[usize]) -> bool {
        let (mut sample, mut way) = pruned(root, path);
        if self.of.try_load(&sample).is_err() {
            (sample, way) = (root.clone(), path.to_vec());
        }
        !self.of.hear(&sample).is_empty()
            && self.load_alike(&sample, &replaced(&sample, &way, nonsense()))
    }

    /// Whether the child at `index` of `parent` would be a field, were `parent` at `path`.
    pub(super) fn would_be_field(
        &self,
        root: &Value,
        path: &[usize],
        parent: &Value,
        index: usize,
    ) -> bool {
        matches!(parent, Value::Struct(_))
            || self
                .field_of(&replaced(root, path, parent.clone()), &[path, &[index]].concat())
                .is_some()
    }

    /// The field that reads the entry at `path`: given the entry twice, serde names it.
    pub(super) fn field_of(&self, root: &Value, path: &[usize]) -> Option<String> {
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
        self.ask(Question::WantsOnlyStruct, root, path)
    }

    /// Whether the option at `path` can hold a unit.
    pub(super) fn holds_unit(&mut self, root: &Value, path: &[usize]) -> bool {
        self.ask(Question::HoldsUnit, root, path)
    }

    /// Whether the variant or tag at `path` loads as any unknown one does, as `serde(other)` has it.
    pub(super) fn is_catch_all(&mut self, root: &Value, path: &[usize]) -> bool {
        self.ask(Question::IsCatchAll, root, path)
    }

    /// Whether it makes no difference what is at `path`.
    pub(super) fn is_unread(&mut self, root: &Value, path: &[usize]) -> bool {
        self.ask(Question::IsUnread, root, path)
    }

    /// Whether the type has more fields than the tuple at `path`.
    pub(super) fn takes_more_elements(&mut self, root: &Value, path: &[usize]) -> bool {
        self.ask(Question::TakesMoreElements, root, path)
    }

    fn ask(&mut self, question: Question, root: &Value, path: &[usize]) -> bool {
        let mut key = (question, self.place(root, path));
        if self.answers.len() >= MAX_TESTS {
            key.1.1.clear();
        } else if question == Question::IsCatchAll {
            // One variant may have an alias, and the next be gone.
            key.1.1.extend(match path::get(root, path) {
                Some(Value::Variant(name, _)) => Some(name.to_string()),
                other => other.and_then(Value::as_str).map(String::from),
            });
        }
        if self.answers.len() < 2 * MAX_TESTS && !self.answers.contains_key(&key) {
            let answer = self.answer(question, root, path);
            self.answers.insert(key.clone(), answer);
        }
        self.answers.get(&key).copied().unwrap_or(false)
    }

    fn answer(&self, question: Question, root: &Value, path: &[usize]) -> bool {
        match (question, path::get(root, path)) {
            (Question::WantsOnlyStruct, _) => {
                let heard = self.hear(root, path, spoiled());
                let wanted: Vec<Wanted> = heard.iter().map(|it| serde_facts::wanted(it)).collect();
                wanted.contains(&Wanted::Struct) && !wanted.contains(&Wanted::Sequence)
            }
            (Question::HoldsUnit, _) => {
                let changed = replaced(root, path, Value::Option(Some(Value::Unit.into())));
                // A type that takes anything, such as a JSON value, has no unit of its own.
                let other = replaced(root, path, Value::Option(Some(Value::Bool(true).into())));
                self.of.try_load(&changed).is_ok()
                    && self.of.try_load(&other).is_err()
                    && !self.load_alike(root, &changed)
            }
            (Question::IsCatchAll, Some(Value::Variant(_, payload))) => {
                let unknown = Value::Variant(UNKNOWN_NAME.into(), payload.clone());
                self.load_alike(root, &replaced(root, path, unknown))
            }
            // A field that is never read takes any string too, but it also takes anything else.
            (Question::IsCatchAll, _) => {
                self.load_alike(root, &replaced(root, path, Value::Str(UNKNOWN_NAME.into())))
                    && !self.answer(Question::IsUnread, root, path)
            }
            (Question::IsUnread, _) => self.load_alike(root, &replaced(root, path, nonsense())),
            (Question::TakesMoreElements, Some(Value::Tuple(items))) => {
                let longer = items.iter().chain(items.last()).cloned().collect();
                self.of.try_load(&replaced(root, path, Value::Tuple(longer))).is_ok()
            }
            (Question::TakesMoreElements, _) => false,
        }
    }

    /// Every error, swallowed or not, of loading `root` with `new` at `path`.
    fn hear(&self, root: &Value, path: &[usize], new: Value) -> Vec<String> {
        self.of.hear(&replaced(root, path, new))
    }
}
