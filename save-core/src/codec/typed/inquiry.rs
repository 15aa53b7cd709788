//! Finds out what a type does with one place in a value, by loading the value with a change there.

use std::collections::{HashMap, HashSet};

use super::ValueType;
use super::sample::{PlaceHash, pruned, unit_variant};
use crate::codec::path::{self, Step};
use crate::codec::{Handles, Value, dotted};
use crate::serde_facts::{self, Wanted};
use crate::{Result, field_path};

/// How many places of one block are tested. Each test reads a whole value, so a large one with a
/// test for each of its parts would take quadratic time. Past this, answers are in doubt.
pub(super) const MAX_TESTS: usize = 4096;

/// The name of a variant that no enum has.
pub(super) const UNKNOWN_NAME: &str = "$save::Unknown";
const OTHER_UNKNOWN_NAME: &str = "$save::Another";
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

/// A place's description, and the tags of the enums on the way to it.
type PlaceKey = (String, Vec<String>);

/// The questions whose answer is yes or no.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    WantsOnlyStruct,
    HoldsUnit,
    IsCatchAll,
    IsUnread,
    TakesMoreElements,
    IsName,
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
    /// Whether a question has gone unanswered for lack of tests, since the last time of asking.
    is_in_doubt: bool,
}

/// A value that only a byte string takes, and that serde's messages tell from any other.
pub(super) fn spoiled() -> Value {
    Value::Bytes(vec![0xff])
}

/// A value that no ordinary type takes.
fn nonsense() -> Value {
    let map = Value::Map(vec![(Value::Tuple(vec![Value::Unit].into()), Value::Unit)]);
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
            is_in_doubt: false,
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

    /// A leading string that is no tag, such as a monster's own name, makes no new place.
    fn place(&mut self, root: &Value, path: &[usize]) -> PlaceKey {
        let mut tags = Vec::new();
        for (depth, (value, _)) in path::walk(root, path).enumerate() {
            let index = match value {
                Value::Struct(_) => 0,
                Value::Map(_) => 1,
                _ => continue,
            };
            let Some(first) = value.child(index) else { continue };
            if let Some(name) = unit_variant(first) {
                tags.push(name.to_owned());
            } else if let Some(text) = first.as_str()
                && self.is_name(root, &[&path[..depth], &[index]].concat(), &tags)
            {
                tags.push(text.to_owned());
            }
        }
        (self.describe(root, path), tags)
    }

    /// Whether the string at `path`, which lies under these `tags`, may be read as the name of a variant.
    fn is_name(&mut self, root: &Value, path: &[usize], tags: &[String]) -> bool {
        let key = (Question::IsName, (self.describe(root, path), tags.to_vec()));
        // Taking it for one only makes more places.
        self.remembered(key, root, path).unwrap_or(true)
    }

    /// Adds to `names` the strings in `value`, which is at `path`, that are read as names.
    pub(super) fn names_in(
        &mut self,
        root: &Value,
        path: &mut Vec<usize>,
        value: &Value,
        names: &mut Vec<String>,
    ) {
        if let Some(text) = value.as_str() {
            let (_, tags) = self.place(root, path);
            if self.is_name(root, path, &tags) && !names.iter().any(|name| name == text) {
                names.push(text.to_owned());
            }
        }
        let is_map = matches!(value, Value::Map(_) | Value::OrderedMap(_));
        for (index, child) in value.stream_children().enumerate() {
            // Each string key is a place of its own, and is compared as a field is.
            if !(is_map && index % 2 == 0 && child.as_str().is_some()) {
                path.push(index);
                self.names_in(root, path, &child, names);
                path.pop();
            }
        }
    }

    /// Whether an answer since the last call was only a guess, which may hide a loss.
    pub(super) fn take_doubt(&mut self) -> bool {
        std::mem::take(&mut self.is_in_doubt)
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
        let is_collection = new_parent.child(2 * MAX_SIBLINGS).is_some();
        let mut key = (self.place(root, path), PlaceHash::ROOT);
        if !is_collection {
            key.1 = key.1.holding_any_tag(new_parent);
        }
        if self.uses.len() < MAX_TESTS && !self.uses.contains_key(&key) {
            let found = match self.field_of(root, path) {
                Some(name) => EntryUse::Field(name),
                None if self.of.try_load(&replaced(root, path, nonsense())).is_ok() => {
                    EntryUse::Ignored
                }
                None => EntryUse::Other,
            };
            self.uses.insert(key.clone(), found);
        }
        let Some(found) = self.uses.get(&key).cloned() else {
            // A collection that has lost an entry is shorter, which takes no test to see.
            self.is_in_doubt |= !is_collection;
            return EntryUse::Other;
        };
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

    /// Whether the option at `path` can hold a unit, or a struct that one has become.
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
        let (description, mut tags) = self.place(root, path);
        if question == Question::IsCatchAll {
            // One variant may have an alias, and the next be gone.
            match path::get(root, path) {
                Some(Value::Variant(name, _)) => tags.push(name.to_string()),
                Some(Value::Str(_)) if !self.is_name(root, path, &tags) => {
                    return false;
                }
                Some(Value::Str(name)) => tags.push(name.clone()),
                _ => {}
            }
        }
        let answer = self.remembered((question, (description, tags)), root, path);
        self.is_in_doubt |= answer.is_none();
        answer.unwrap_or(false)
    }

    /// The answer that `key` has had, or gets now if a test is left.
    fn remembered(
        &mut self,
        key: (Question, PlaceKey),
        root: &Value,
        path: &[usize],
    ) -> Option<bool> {
        let known = self.answers.get(&key).copied();
        if known.is_some() || self.answers.len() >= MAX_TESTS {
            return known;
        }
        let answer = self.answer(key.0, root, path);
        self.answers.insert(key, answer);
        Some(answer)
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
                let refusals = |value| {
                    let heard = self.of.hear(value);
                    heard.iter().filter(|it| serde_facts::refuses_unit_for_struct(it)).count()
                };
                if refusals(&changed) > refusals(root) {
                    return true;
                }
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
                let items = items.to_slice();
                let longer = items.iter().chain(items.last()).cloned().collect();
                self.of.try_load(&replaced(root, path, Value::Tuple(longer))).is_ok()
            }
            (Question::TakesMoreElements, _) => false,
            // An enum refuses an unknown name, or else takes all unknown names for one.
            (Question::IsName, _) => {
                let unknown = replaced(root, path, Value::Str(UNKNOWN_NAME.into()));
                let other = replaced(root, path, Value::Str(OTHER_UNKNOWN_NAME.into()));
                self.of.hear(&unknown) != self.of.hear(root)
                    || self.load_alike(&unknown, &other)
                        && !self.answer(Question::IsUnread, root, path)
            }
        }
    }

    /// Every error, swallowed or not, of loading `root` with `new` at `path`.
    fn hear(&self, root: &Value, path: &[usize], new: Value) -> Vec<String> {
        self.of.hear(&replaced(root, path, new))
    }
}

#[cfg(test)]
mod tests {
    use super::super::compare::{Comparison, Purpose};
    use super::*;
    use crate::codec::Plain;

    #[test]
    fn a_change_that_no_test_is_left_for_does_not_pass_for_lossless() {
        #[derive(serde::Serialize, serde::Deserialize)]
        enum Weapon {
            #[serde(other)]
            Junk,
        }
        static HANDLES: Handles =
            Handles { types: Vec::new(), lowest: u64::MAX, invalid: 0, refusal: String::new() };
        let of = ValueType::of::<Plain<Weapon>>();
        for (tests_used, listed) in [(0, "Sling"), (MAX_TESTS, "..")] {
            let mut inquiry = Inquiry::new(&of, &HANDLES);
            for place in 0..tests_used {
                inquiry
                    .answers
                    .insert((Question::IsUnread, (place.to_string(), Vec::new())), false);
            }
            let [old, new] = ["Sling", "Junk"].map(|name| Value::Variant(name.into(), None));
            let mut comparison = Comparison::new(inquiry, Purpose::Load);
            comparison.compare_roots(&old, &new).unwrap();
            assert_eq!(comparison.into_dropped(), [listed]);
        }
    }
}
