//! Compares stored values with what the type writes after loading them.
//!
//! That shows what a `Deserializer` cannot see: fields that serde's buffer dropped, floats
//! it narrowed, a tuple that it took for a struct, and a number that has become an entity or the reverse.

use std::collections::{HashMap, HashSet};

use super::inquiry::{EntryUse, Inquiry};
use super::{Report, ValueType};
use crate::codec::decode::Notes;
use crate::codec::{Columns, Decoder, Handles, Number, Value, path};
use crate::{Error, ErrorKind, Result};

/// How many dropped paths are listed for one block.
const MAX_DROPPED: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The type wrote the values itself, so they must come back as the same kinds.
    Save,
    /// The type may have changed since.
    Load,
}

pub(super) struct Audit<'a> {
    of: &'a ValueType,
    handles: &'static Handles,
    purpose: Purpose,
    inquiry: Inquiry<'a>,
    /// The way to the value being compared.
    path: Vec<usize>,
    dropped: Vec<String>,
    /// Hashes of the places and shapes of the elements that were compared on their own.
    isolated: HashSet<u64>,
}

impl<'a> Audit<'a> {
    pub(super) fn new(of: &'a ValueType, handles: &'static Handles, purpose: Purpose) -> Self {
        Self {
            of,
            handles,
            purpose,
            inquiry: Inquiry::new(of),
            path: Vec::new(),
            dropped: Vec::new(),
            isolated: HashSet::new(),
        }
    }

    /// Audits all values if serde buffered any, and otherwise the suspects.
    pub(super) fn run(
        mut self,
        columns: &Columns,
        notes: &Notes,
        report: &mut Report,
    ) -> Result<()> {
        let whole = notes.buffered || notes.suspects.len() > columns.len() / 8 + 8;
        let reloaded = whole.then(|| self.reload(columns)).transpose()?;
        if reloaded.as_ref() == Some(columns) || !whole && notes.suspects.is_empty() {
            return Ok(());
        }
        let stored = Decoder::new(columns, &Some)?;
        let reloaded = reloaded.as_ref().map(|columns| Decoder::new(columns, &Some)).transpose()?;
        let end =
            if whole { columns.len() } else { notes.suspects.last().map_or(0, |last| last + 1) };
        for index in 0..end {
            if !whole && notes.suspects.binary_search(&index).is_err() {
                stored.reader().walk(&mut drop)?;
                continue;
            }
            let old = stored.reader().value()?;
            let new = match &reloaded {
                Some(reloaded) => reloaded.reader().value()?,
                None => self.reload_one(&old)?,
            };
            self.compare(&old, &old, &new).map_err(|error| {
                report.failed = Some(index);
                path::locate(error, &old, &self.path)
            })?;
        }
        report.dropped.append(&mut self.dropped);
        Ok(())
    }

    fn reload(&self, columns: &Columns) -> Result<Columns> {
        let report = &mut Report::default();
        let (values, _) = self.of.load(columns, report)?;
        self.of.encode(self.handles, columns.len(), report, &|encoder| {
            self.of.write(&*values, encoder)
        })
    }

    fn reload_one(&self, value: &Value) -> Result<Value> {
        Ok(self.reload(&Columns::from_values([value])?)?.to_values()?.remove(0))
    }

    fn compare_at(&mut self, root: &Value, index: usize, old: &Value, new: &Value) -> Result<()> {
        self.path.push(index);
        self.compare(root, old, new)?;
        self.path.pop();
        Ok(())
    }

    /// Compares `old`, which is at the path in `root`, with what has become of it.
    fn compare(&mut self, root: &Value, old: &Value, new: &Value) -> Result<()> {
        use Value::*;
        match (old, new) {
            (Number(a), Number(b)) if self.changes(*a, *b) => {
                return Err(misread(b.kind().name(), &typed(*a)));
            }
            (Ref(_), Number(b)) => return Err(misread(b.kind().name(), "an entity reference")),
            (Number(a), Ref(_)) => return Err(misread("an entity reference", &typed(*a))),
            (Option(Some(a)), Option(Some(b))) | (Variant(_, Some(a)), Variant(_, Some(b))) => {
                self.compare_at(root, 0, a, b)?
            }
            (Variant(_, Some(_)), Variant(_, None)) => _ = self.lacks(root, 0),
            (Option(_), _) => {}
            (_, Option(Some(b))) => self.compare(root, old, b)?,
            // serde's buffer takes a number for the position of a field or variant.
            (Map(pairs) | OrderedMap(pairs), Struct(_) | Variant(..))
                if pairs.iter().any(|(key, _)| matches!(key, Number(_))) =>
            {
                return Err(misread("names", "a map with numbers for keys"));
            }
            (Seq(_) | Set(_) | Tuple(_), Struct(_))
                if self.inquiry.wants_only_struct(root, &self.path) =>
            {
                return Err(misread("a struct", &format!("a {}", old.kind().name())));
            }
            (Struct(_) | Map(_) | OrderedMap(_), Struct(_) | Map(_) | OrderedMap(_) | Unit) => {
                self.compare_entries(root, old, new)?
            }
            (Seq(a) | Tuple(a), Set(b)) if b.len() < a.len() => {
                return Err(misread("a set", "a sequence with repeated elements"));
            }
            (Seq(a) | Set(a) | Tuple(a), Set(b)) | (Set(a), Seq(b)) => {
                let unchanged: HashSet<&Value> = b.iter().collect();
                for (index, item) in a.iter().enumerate().filter(|(_, it)| !unchanged.contains(it))
                {
                    match &b[..] {
                        [only] if a.len() == 1 => self.compare_at(root, index, item, only)?,
                        _ => self.compare_alone(root, Seq(vec![item.clone()]), a.len())?,
                    }
                }
            }
            (Seq(a) | Tuple(a), Seq(b) | Tuple(b)) if a.len() <= b.len() => {
                for (index, (a, b)) in a.iter().zip(b).enumerate() {
                    self.compare_at(root, index, a, b)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether a number has come back as another type in a way that loses something.
    fn changes(&self, old: Number, new: Number) -> bool {
        old.kind() != new.kind()
            && (self.purpose == Purpose::Save || old.convert(new.kind()) != Some(new))
    }

    /// An element that changed and was sorted or rehashed cannot be found among the new ones. So
    /// one of each shape is loaded again, `alone` in its collection of `len`.
    fn compare_alone(&mut self, root: &Value, alone: Value, len: usize) -> Result<()> {
        let place = self.inquiry.describe(root, &self.path);
        if len == 1 || !self.isolated.insert(Columns::from_values([&alone])?.outline_hash(place)) {
            return Ok(());
        }
        let mut root = root.clone();
        path::replace(&mut root, &self.path, alone);
        // The type's check may refuse the cut value, which is no fault of the save.
        let Ok(new) = self.reload_one(&root) else { return Ok(()) };
        let path = std::mem::take(&mut self.path);
        let compared = self.compare(&root, &root, &new);
        self.path = path;
        compared
    }

    fn compare_entries(&mut self, root: &Value, old: &Value, new: &Value) -> Result<()> {
        let by_key: HashMap<EntryKey<'_>, &Value> =
            entries(new).map(|(_, key, value)| (key, value)).collect();
        let len = entries(old).count();
        for (index, key, value) in entries(old) {
            match (by_key.get(&key), key) {
                (Some(new), _) => self.compare_at(root, index, value, new)?,
                (None, EntryKey::Other(key)) => match (new.child(0), new.child(1)) {
                    (Some(new_key), Some(new)) if len == 1 => {
                        self.compare_at(root, 0, key, new_key)?;
                        self.compare_at(root, 1, value, new)?;
                    }
                    _ => {
                        let alone = Value::Map(vec![(key.clone(), value.clone())]);
                        self.compare_alone(root, alone, len)?;
                    }
                },
                (None, EntryKey::Name(_)) => {
                    if let EntryUse::Field(name) = self.lacks(root, index)
                        && let Some(new) = by_key.get(&EntryKey::Name(&name))
                    {
                        self.compare_at(root, index, value, new)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Looks into a child that did not come back. It may only be under another name, or left
    /// out when written.
    fn lacks(&mut self, root: &Value, index: usize) -> EntryUse {
        if self.purpose == Purpose::Save {
            return EntryUse::Other;
        }
        let path = [&self.path[..], &[index]].concat();
        let entry_use = self.inquiry.use_of(root, &path);
        if entry_use == EntryUse::Ignored && self.dropped.len() < MAX_DROPPED {
            let name = self.inquiry.describe(root, &path);
            if !self.dropped.contains(&name) {
                self.dropped.push(name);
            }
        }
        entry_use
    }
}

fn typed(number: Number) -> String {
    format!("{} {number}", number.kind().name())
}

fn misread(expected: &str, found: &str) -> Error {
    Error::new(ErrorKind::Mismatch, format_args!("expected {expected}, found {found}"))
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
