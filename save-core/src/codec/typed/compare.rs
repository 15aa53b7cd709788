//! Compares one stored value with what the type writes after loading it.
//!
//! A difference is not yet a fault: a field may have an alias, and a number may be clamped on
//! purpose. So each one is put to an [`Inquiry`], which tells whether the type read that place.

use std::collections::{HashMap, HashSet};

use super::inquiry::{EntryUse, Inquiry, MAX_TESTS};
use crate::codec::{Columns, Kind, List, Number, Value, path};
use crate::{Error, ErrorKind, Result, field_path};

/// How many dropped paths are listed for one block.
const MAX_DROPPED: usize = 256;
/// Stands for the paths past those, which the game's declarations may not cover as they do the listed
/// ones, and for a change that could not be tested.
pub(super) const MORE_DROPPED: &str = "..";
/// A map with more entries than this is a collection, not a flattened struct.
const MAX_FIELDS: usize = 256;

/// Why values are compared, which decides what a loss means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The type has just written the values, so a loss fails the save.
    Save {
        /// Whether a field that is written and never read is plainly `skip_deserializing`,
        /// because the type reads no field that it does not write.
        skips_on_purpose: bool,
        /// Whether the values are read through other types, which may replace a variant.
        converts: bool,
    },
    /// The type has just written the values, and has said that it may come back changed.
    LossySave,
    /// The type may have changed since, so a loss is reported.
    Load,
}

/// Whether a value has come back with other contents. A wider number is not another.
type Changed = bool;

pub(super) struct Comparison<'a> {
    inquiry: Inquiry<'a>,
    purpose: Purpose,
    /// The way to the value being compared. After an error, it leads to the fault.
    path: Vec<usize>,
    dropped: Vec<String>,
    /// Hashes of the places and shapes of the elements that were compared on their own.
    isolated: HashSet<u64>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(inquiry: Inquiry<'a>, purpose: Purpose) -> Self {
        Self { inquiry, purpose, path: Vec::new(), dropped: Vec::new(), isolated: HashSet::new() }
    }

    /// The paths of what did not come back.
    pub(super) fn into_dropped(self) -> Vec<String> {
        self.dropped
    }

    /// The way to the value that the last error was about, or to the set or map that holds it.
    pub(super) fn fault(&self) -> &[usize] {
        &self.path
    }

    /// Compares a whole stored value with what has become of it.
    pub(super) fn compare_roots(&mut self, old: &Value, new: &Value) -> Result<()> {
        self.compare(old, old, new).map_err(|error| path::locate(error, old, &self.path))?;
        // What could not be tested must not pass for lossless.
        if self.inquiry.take_doubt() {
            self.list(MORE_DROPPED.to_owned());
        }
        Ok(())
    }

    fn is_strict(&self) -> bool {
        matches!(self.purpose, Purpose::Save { .. })
    }

    fn compare_at(
        &mut self,
        root: &Value,
        index: usize,
        old: &Value,
        new: &Value,
    ) -> Result<Changed> {
        self.path.push(index);
        let changed = self.compare(root, old, new)?;
        self.path.pop();
        Ok(changed)
    }

    /// Compares `old`, which is at the path in `root`, with what has become of it.
    fn compare(&mut self, root: &Value, old: &Value, new: &Value) -> Result<Changed> {
        use Value::*;
        match (old, new) {
            (Number(a), Number(b)) => self.compare_numbers(*a, *b),
            (Ref(_), Number(b)) => Err(misread(b.kind().name(), "an entity reference")),
            (Number(a), Ref(_)) => Err(misread("an entity reference", &typed(*a))),
            _ if self.is_strict() && old.kind() != new.kind() => {
                let (old, new) = (old.kind().name(), new.kind().name());
                Err(altered(&format!("it is written as {old} and comes back as {new}")))
            }
            (Option(Some(a)), Option(Some(b))) => self.compare_at(root, 0, a, b),
            (Option(Some(_)), Option(None)) if !self.is_strict() => self.check_read(root),
            (Option(_), _) => Ok(old != new),
            (_, Option(Some(b))) => self.compare(root, old, b),
            // serde's buffer reads a unit as `None`, even where the option could hold it.
            (Unit, Option(None)) if self.inquiry.holds_unit(root, &self.path) => {
                Err(misread("an option", "a unit, which would load as `None`"))
            }
            (Unit, Option(None)) => Ok(false),
            (Variant(name, payload), Variant(new_name, _)) => {
                if name != new_name && self.is_replaced(root, name, new_name)? {
                    return Ok(true);
                }
                match (payload, new.child(0)) {
                    (Some(payload), Some(new)) => self.compare_at(root, 0, payload, new),
                    (Some(_), None) => self.lacks(root, 0, new).map(|_| true),
                    (None, _) => Ok(false),
                }
            }
            (Str(name), Str(_) | Variant(_, None)) => self.compare_names(root, name, new),
            // The variant is gone, and an untagged one has taken its name and data.
            (Variant(name, _), _) => self.lose_variant(root, name),
            // serde's buffer takes a number for the position of a field or variant.
            (Map(pairs) | OrderedMap(pairs), Struct(_) | Variant(..))
                if pairs.iter().any(|(key, _)| matches!(key, Number(_))) =>
            {
                Err(misread("names", "a map with numbers for keys"))
            }
            (Seq(_) | Set(_) | Tuple(_), Struct(_))
                if self.inquiry.wants_only_struct(root, &self.path) =>
            {
                Err(misread("a struct", &format!("a {}", old.kind().name())))
            }
            (Struct(_) | Map(_) | OrderedMap(_), Struct(_) | Map(_) | OrderedMap(_) | Unit) => {
                self.compare_entries(root, old, new)
            }
            (Seq(a) | Tuple(a), Set(b)) if b.len() < a.len() => {
                Err(misread("a set", "a sequence with repeated elements"))
            }
            (Seq(a) | Tuple(a), Set(b)) => self.compare_unordered(root, &a.to_slice(), b),
            (Set(a), Set(b)) => self.compare_unordered(root, a, b),
            (Set(a), Seq(b)) => self.compare_unordered(root, a, &b.to_slice()),
            (Tuple(a), Tuple(b)) if self.is_strict() => {
                self.compare_tuples(root, &a.to_slice(), &b.to_slice())
            }
            (Seq(a) | Tuple(a), Seq(b) | Tuple(b)) if a.len() <= b.len() => {
                self.compare_lists(root, a, b)
            }
            // Some elements are gone, so the others have moved.
            (Seq(a) | Tuple(a), Seq(b) | Tuple(b)) => {
                self.compare_unordered(root, &a.to_slice(), &b.to_slice())
            }
            _ if old.kind() != new.kind() && *old != Unit => self.check_read(root),
            _ => Ok(old != new),
        }
    }

    /// Fails if a number has come back as another type in a way that loses something.
    fn compare_numbers(&self, old: Number, new: Number) -> Result<Changed> {
        if old.kind() == new.kind() {
            return Ok(old != new);
        }
        if self.purpose == Purpose::Load && old.convert(new.kind()) == Some(new) {
            return Ok(false);
        }
        Err(misread(new.kind().name(), &typed(old)))
    }

    /// Whether a variant that has come back under `new_name` is another one, and not renamed.
    fn is_replaced(&mut self, root: &Value, name: &str, new_name: &str) -> Result<bool> {
        if self.inquiry.is_catch_all(root, &self.path) {
            return self.lose_variant(root, name);
        }
        match self.purpose {
            Purpose::Save { converts: false, .. } => {
                Err(altered(&format!("variant `{name}` comes back as `{new_name}`")))
            }
            Purpose::Save { converts: true, .. } => Ok(true),
            Purpose::LossySave | Purpose::Load => Ok(false),
        }
    }

    /// A string may be the name of a variant, as the tag of an enum is.
    fn compare_names(&mut self, root: &Value, name: &str, new: &Value) -> Result<Changed> {
        let new_name = match new {
            Value::Variant(name, _) => Some(&**name),
            other => other.as_str(),
        };
        if new_name == Some(name) {
            return Ok(false);
        }
        if self.inquiry.is_catch_all(root, &self.path) {
            self.lose_variant(root, name)?;
        }
        Ok(true)
    }

    fn lose_variant(&mut self, root: &Value, name: &str) -> Result<Changed> {
        if self.is_strict() {
            return Err(altered(&format!("variant `{name}` comes back as another")));
        }
        self.note_drop(root, Some(name));
        Ok(true)
    }

    /// For a value that has come back as something quite else: a drop, unless the type read it.
    fn check_read(&mut self, root: &Value) -> Result<Changed> {
        if self.purpose == Purpose::Load && self.inquiry.is_unread(root, &self.path) {
            self.note_drop(root, None);
        }
        Ok(true)
    }

    /// Lists the current place, or the step `below` it.
    fn note_drop(&mut self, root: &Value, below: Option<&str>) {
        if self.purpose != Purpose::Load || self.dropped.len() > MAX_DROPPED {
            return;
        }
        let mut name = self.inquiry.describe(root, &self.path);
        if let Some(step) = below {
            field_path::push(&mut name, step);
        }
        self.list(name);
    }

    fn list(&mut self, mut name: String) {
        if self.dropped.len() >= MAX_DROPPED && !self.dropped.contains(&name) {
            name = MORE_DROPPED.to_owned();
        }
        if self.purpose == Purpose::Load && !self.dropped.contains(&name) {
            self.dropped.push(name);
        }
    }

    fn compare_lists(&mut self, root: &Value, old: &List, new: &List) -> Result<Changed> {
        let mut changed = false;
        for range in old.ranges_unlike(new) {
            // An inquiry leaves unpacked what it looks at in the root, and a copy takes that with it.
            let copy = (range.len() < old.len()).then(|| root.clone());
            for (index, (old, new)) in old.pairs_in(new, range) {
                changed |= self.compare_at(copy.as_ref().unwrap_or(root), index, &old, &new)?;
            }
        }
        Ok(changed)
    }

    /// Returns the positions of the elements that have changed.
    fn compare_in_order(&mut self, root: &Value, a: &[Value], b: &[Value]) -> Result<Vec<usize>> {
        let mut changed = Vec::new();
        for (index, (a, b)) in a.iter().zip(b).enumerate() {
            if self.compare_at(root, index, a, b)? {
                changed.push(index);
            }
        }
        Ok(changed)
    }

    /// The fields of a tuple have no names, so one that is left out shifts those after it.
    fn compare_tuples(&mut self, root: &Value, old: &[Value], new: &[Value]) -> Result<Changed> {
        const SHIFTED: &str = "a field of the tuple is left out, so the others come back shifted";
        if old.len() != new.len() {
            return Err(altered(SHIFTED));
        }
        let changed = self.compare_in_order(root, old, new)?;
        if !changed.is_empty() && self.inquiry.takes_more_elements(root, &self.path) {
            return Err(altered(SHIFTED));
        }
        let changed: Vec<_> = changed.into_iter().map(|at| (&old[at], &new[at])).collect();
        self.check_not_swapped(root, &changed)?;
        Ok(!changed.is_empty())
    }

    /// Fails if one of the `changed` fields has come back with the value of another. A type that
    /// sorts its fields does that too, but only once: a second load changes nothing.
    fn check_not_swapped(&self, root: &Value, changed: &[(&Value, &Value)]) -> Result<()> {
        if !self.is_strict() || changed.len() > MAX_FIELDS {
            return Ok(());
        }
        let has_moved = changed.iter().any(|(_, new)| changed.iter().any(|(old, _)| old == new));
        if has_moved && !self.inquiry.settles(root) {
            return Err(altered("its fields come back in each other's places"));
        }
        Ok(())
    }

    fn compare_unordered(&mut self, root: &Value, old: &[Value], new: &[Value]) -> Result<Changed> {
        let mut changed = new.len() < old.len();
        if changed {
            self.note_drop(root, Some("[]"));
        }
        let unchanged: HashSet<&Value> = new.iter().collect();
        for (index, item) in old.iter().enumerate() {
            if unchanged.contains(item) {
                continue;
            }
            changed = true;
            match new {
                [only] if old.len() == 1 => _ = self.compare_at(root, index, item, only)?,
                _ => self.compare_alone(
                    root,
                    index,
                    Value::Seq(vec![item.clone()].into()),
                    old.len(),
                )?,
            }
        }
        Ok(changed)
    }

    /// An element that changed and was sorted or rehashed cannot be found among the new ones. So
    /// one of each shape is loaded again, `alone` in its collection of `len`. It starts at the child
    /// `index` of that.
    fn compare_alone(
        &mut self,
        root: &Value,
        index: usize,
        alone: Value,
        len: usize,
    ) -> Result<()> {
        if len == 1 {
            return Ok(());
        }
        // A shape has the names of plain variants, and not the strings that are tags.
        let mut names = Vec::new();
        if self.purpose == Purpose::Load {
            for (index, part) in (index..).zip(alone.children()) {
                let path = &mut [&self.path[..], &[index]].concat();
                self.inquiry.names_in(root, path, part, &mut names);
            }
        }
        let place = self.inquiry.describe(root, &self.path);
        if !self.isolated.insert(Columns::from_values([&alone])?.outline_hash((place, names))) {
            return Ok(());
        }
        if self.purpose == Purpose::Load && self.isolated.len() > MAX_TESTS {
            self.list(MORE_DROPPED.to_owned());
            return Ok(());
        }
        // It keeps the kind of its collection, which a save compares too.
        let alone = match (path::get(root, &self.path).map(Value::kind), alone) {
            (Some(Kind::Set), Value::Seq(items)) => Value::Set(items.into_vec()),
            (Some(Kind::OrderedMap), Value::Map(pairs)) => Value::OrderedMap(pairs),
            (_, alone) => alone,
        };
        let mut root = root.clone();
        path::replace(&mut root, &self.path, alone);
        // The type may refuse the cut value. That is no fault of the save, but leaves it untested.
        let Ok(new) = self.inquiry.reload(&root) else {
            self.list(MORE_DROPPED.to_owned());
            return Ok(());
        };
        let path = std::mem::take(&mut self.path);
        let compared = self.compare(&root, &root, &new);
        self.path = path;
        compared.map(drop)
    }

    fn compare_entries(&mut self, root: &Value, old: &Value, new: &Value) -> Result<Changed> {
        let by_key: HashMap<EntryKey<'_>, &Value> =
            entries(new).map(|(_, key, value)| (key, value)).collect();
        let len = entries(old).count();
        let mut changed = Vec::new();
        // How many entries are not there under their key, and are no fields.
        let mut unmatched = 0;
        // A step can leave a key twice in a map, and the later entry then overwrites the earlier.
        let mut last = HashMap::new();
        if by_key.len() < len && !matches!(old, Value::Struct(_)) {
            last.extend(entries(old).map(|(index, key, _)| (key, index)));
        }
        for (index, key, value) in entries(old) {
            if last.get(&key).is_some_and(|last| *last != index) {
                unmatched += 1;
                continue;
            }
            match (by_key.get(&key), key) {
                (Some(new_value), key) => {
                    if self.compare_at(root, index, value, new_value)? {
                        changed.push((value, *new_value));
                        let has_fields = len <= MAX_FIELDS || matches!(old, Value::Struct(_));
                        if matches!(key, EntryKey::Name(_)) && has_fields {
                            self.differs(root, index, new)?;
                        }
                    }
                }
                (None, EntryKey::Other(key)) => {
                    unmatched += 1;
                    self.compare_rekeyed(root, index - 1, (key, value), len, new)?;
                }
                (None, EntryKey::Name(_)) => match self.lacks(root, index, new)? {
                    EntryUse::Field(name) => {
                        if let Some(new) = by_key.get(&EntryKey::Name(&name)) {
                            self.compare_at(root, index, value, new)?;
                        }
                    }
                    EntryUse::Other => unmatched += 1,
                    EntryUse::Ignored => {}
                },
            }
        }
        let new_len = entries(new).count();
        // Keys that have become equal overwrite each other.
        if unmatched > 0 && new_len < len && !matches!(new, Value::Struct(_)) {
            self.note_drop(root, Some("[]"));
        }
        if self.is_strict() && new_len > len {
            self.check_no_field_gained(root, old, new)?;
        }
        self.check_not_swapped(root, &changed)?;
        Ok(!changed.is_empty() || unmatched > 0 || new_len != len)
    }

    /// Compares an entry of a map of `len`, whose key is the child at `index` and is not among
    /// those of `new`.
    fn compare_rekeyed(
        &mut self,
        root: &Value,
        index: usize,
        (key, value): (&Value, &Value),
        len: usize,
        new: &Value,
    ) -> Result<()> {
        match (new.child(0), new.child(1)) {
            (Some(new_key), Some(new_value)) if len == 1 => {
                self.compare_at(root, 0, key, new_key)?;
                self.compare_at(root, 1, value, new_value).map(drop)
            }
            _ => {
                self.compare_alone(root, index, Value::Map(vec![(key.clone(), value.clone())]), len)
            }
        }
    }

    /// A field that was left out has come back with a value: its default is not what was skipped,
    /// or a flattened `None` or an untagged variant has become another.
    fn check_no_field_gained(&self, root: &Value, old: &Value, new: &Value) -> Result<()> {
        let mut written: HashSet<EntryKey<'_>> = entries(old).map(|(_, key, _)| key).collect();
        for (index, key, _) in entries(new) {
            if !written.remove(&key)
                && let EntryKey::Name(name) = key
                && self.inquiry.would_be_field(root, &self.path, new, index)
            {
                return Err(
                    altered("it is not written, and comes back with a value").in_field(name)
                );
            }
        }
        Ok(())
    }

    /// Looks into a child that is not in `new`, which is what has become of its parent. It may
    /// only be under another name, or left out when written.
    fn lacks(&mut self, root: &Value, index: usize, new: &Value) -> Result<EntryUse> {
        if self.purpose == Purpose::LossySave {
            return Ok(EntryUse::Other);
        }
        self.path.push(index);
        let entry_use = self.inquiry.use_of(root, &self.path, new);
        if entry_use == EntryUse::Ignored {
            if self.is_strict() {
                return Err(altered("it is written, and a load would not keep it"));
            }
            self.note_drop(root, None);
        }
        self.path.pop();
        Ok(entry_use)
    }

    /// Looks into a field that has come back with another value. Either the type has converted it,
    /// or it never read it and wrote its default.
    fn differs(&mut self, root: &Value, index: usize, new: &Value) -> Result<()> {
        if let Purpose::Save { skips_on_purpose: true, .. } = self.purpose {
            return Ok(());
        }
        self.lacks(root, index, new).map(drop)
    }
}

fn typed(number: Number) -> String {
    format!("{} {number}", number.kind().name())
}

fn misread(expected: &str, found: &str) -> Error {
    Error::new(ErrorKind::Mismatch, format_args!("expected {expected}, found {found}"))
}

/// The error for a value that would not load as it is saved.
pub(super) fn altered(how: &str) -> Error {
    let message = format!(
        "{how}; make the type read what it writes (tag an untagged enum, give a field one name, \
         use `skip` for one that is not wanted), or mark it `lossy` in `#[saveable(..)]`"
    );
    Error::new(ErrorKind::Unsavable, message)
}

#[derive(PartialEq, Eq, Hash)]
enum EntryKey<'a> {
    Name(&'a str),
    Other(&'a Value),
}

/// The entries of a struct or map, each with its value's [`Value::child`] index.
fn entries(value: &Value) -> impl Iterator<Item = (usize, EntryKey<'_>, &Value)> {
    (0..).map_while(move |at| match value {
        Value::Struct(fields) => {
            fields.get(at).map(|(name, value)| (at, EntryKey::Name(name), value))
        }
        Value::Map(pairs) | Value::OrderedMap(pairs) => pairs.get(at).map(|(key, value)| {
            (2 * at + 1, key.as_str().map_or(EntryKey::Other(key), EntryKey::Name), value)
        }),
        _ => None,
    })
}
