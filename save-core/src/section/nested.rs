//! The versions of the types inside a column's values, and how a file holds them.
//!
//! They are stored among a section's known keys, as entries that start with `$nested`. A reader of
//! version 0.1 takes those for keys that no type has, and passes over them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Column, ColumnInfo};
use crate::error::corrupt;
use crate::{Result, sort};

const MARK: &str = "$nested";

/// The version that each saved type has where it is nested in the values of a column.
///
/// The default is what a save of version 0.1 says: nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NestedVersions(Option<Arc<[(String, u32)]>>);

impl NestedVersions {
    /// In place of a version that is not known.
    pub const UNKNOWN: u32 = 0;

    /// The versions of these keys. All others have version 1.
    pub fn new(mut versions: Vec<(String, u32)>) -> Self {
        versions.retain(|(_, version)| *version != 1);
        sort::by(&mut versions, Ord::cmp);
        versions.dedup_by(|later, earlier| later.0 == earlier.0);
        Self(Some(versions.into()))
    }

    /// Whether it says anything.
    pub fn is_recorded(&self) -> bool {
        self.0.is_some()
    }

    /// The keys whose version is not 1, in order.
    pub fn listed(&self) -> &[(String, u32)] {
        self.0.as_deref().unwrap_or_default()
    }

    /// The version of `key`, or [`UNKNOWN`](Self::UNKNOWN).
    pub fn get(&self, key: &str) -> u32 {
        match self.listed().binary_search_by(|(listed, _)| listed.as_str().cmp(key)) {
            Ok(at) => self.listed()[at].1,
            Err(_) if self.is_recorded() => 1,
            Err(_) => Self::UNKNOWN,
        }
    }

    /// Changes the version of `key`, unless nothing is recorded.
    pub fn set(&mut self, key: &str, version: u32) {
        if self.is_recorded() && self.get(key) != version {
            let mut versions = self.listed().to_vec();
            versions.retain(|(listed, _)| listed != key);
            versions.push((key.to_owned(), version));
            *self = Self::new(versions);
        }
    }

    /// What can be said of values of both, once they are mixed.
    #[must_use]
    pub fn mixed_with(&self, other: &Self) -> Self {
        if !other.is_recorded() {
            return Self::default();
        }
        let mut mixed = self.clone();
        for (key, _) in self.listed().iter().chain(other.listed()) {
            if self.get(key) != other.get(key) {
                mixed.set(key, Self::UNKNOWN);
            }
        }
        mixed
    }

    /// As a file has them: `VERSION:KEY` for each key, or a lone `?` if nothing is recorded.
    pub(crate) fn to_texts(&self) -> Vec<String> {
        if !self.is_recorded() {
            return vec!["?".to_owned()];
        }
        self.listed().iter().map(|(key, version)| format!("{version}:{key}")).collect()
    }

    /// The reverse of [`NestedVersions::to_texts`].
    pub(crate) fn from_texts(texts: &[String]) -> Result<Self> {
        if texts == ["?"] {
            return Ok(Self::default());
        }
        let mut versions = Vec::with_capacity(texts.len());
        for text in texts {
            let entry = text.split_once(':');
            let entry =
                entry.and_then(|(version, key)| Some((key.to_owned(), version.parse().ok()?)));
            versions.push(entry.ok_or_else(malformed)?);
        }
        Ok(Self::new(versions))
    }
}

/// Columns hardly ever differ in this alone, and their identity is hashed for each value.
impl Hash for NestedVersions {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

fn malformed() -> crate::Error {
    corrupt("the versions of nested types are malformed")
}

/// The versions that a section states once, for all columns of the game's that state no others.
pub(crate) struct Usual(NestedVersions);

impl Usual {
    pub(crate) fn of<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Self {
        for Column { info, .. } in columns {
            if !info.key.starts_with('$') && info.nested.is_recorded() {
                return Self(info.nested.clone());
            }
        }
        Self(NestedVersions::default())
    }

    /// What a column with this key has unless it says otherwise.
    pub(crate) fn for_key(&self, key: &str) -> NestedVersions {
        if key.starts_with('$') { NestedVersions::default() } else { self.0.clone() }
    }

    /// As [`NestedVersions::listed`].
    #[cfg(feature = "json")]
    pub(crate) fn listed(&self) -> &[(String, u32)] {
        self.0.listed()
    }

    /// Whether the column must state its own.
    pub(crate) fn differs_from(&self, info: &ColumnInfo) -> bool {
        self.for_key(&info.key) != info.nested
    }

    /// Adds its entries to the known keys of a file.
    pub(crate) fn write(&self, known: &mut Vec<String>) {
        if self.0.is_recorded() {
            write_table(MARK.to_owned(), &self.0, known);
        }
    }

    /// Takes its entries out of the known keys of a file.
    #[cfg(feature = "json")]
    pub(crate) fn take_from(known: &mut Vec<String>) -> Result<Self> {
        let mut usual = NestedVersions::default();
        for (heading, versions) in take_tables(known)? {
            if !heading.is_empty() {
                return Err(malformed());
            }
            usual = versions;
        }
        Ok(Self(usual))
    }
}

fn write_table(heading: String, versions: &NestedVersions, known: &mut Vec<String>) {
    known.push(heading);
    for text in versions.to_texts() {
        known.push(format!("{MARK}={text}"));
    }
}

/// Takes all entries out of `known`. Each table comes with what follows the mark in its heading.
fn take_tables(known: &mut Vec<String>) -> Result<Vec<(String, NestedVersions)>> {
    let mut tables: Vec<(String, Vec<String>)> = Vec::new();
    for entry in known.iter().filter_map(|entry| entry.strip_prefix(MARK)) {
        match (entry.strip_prefix('='), tables.last_mut()) {
            (Some(text), Some((_, texts))) => texts.push(text.to_owned()),
            (Some(_), None) => return Err(malformed()),
            (None, _) => tables.push((entry.to_owned(), Vec::new())),
        }
    }
    known.retain(|entry| !entry.starts_with(MARK));
    let mut parsed = Vec::with_capacity(tables.len());
    for (heading, texts) in tables {
        parsed.push((heading, NestedVersions::from_texts(&texts)?));
    }
    Ok(parsed)
}

/// Adds the versions of `columns`, in their order in the file, to its known keys.
pub(super) fn write(columns: &[&Column], known: &mut Vec<String>) {
    let usual = Usual::of(columns.iter().copied());
    usual.write(known);
    for (position, column) in columns.iter().enumerate() {
        if usual.differs_from(&column.info) {
            write_table(format!("{MARK}@{position}"), &column.info.nested, known);
        }
    }
}

/// The reverse of [`write()`].
pub(super) fn read(columns: &mut [Column], known: &mut Vec<String>) -> Result<()> {
    for (number, (heading, versions)) in take_tables(known)?.into_iter().enumerate() {
        if number == 0 && heading.is_empty() {
            let usual = Usual(versions);
            for Column { info, .. } in columns.iter_mut() {
                info.nested = usual.for_key(&info.key);
            }
            continue;
        }
        let position = heading.strip_prefix('@').and_then(|it| it.parse::<usize>().ok());
        position.and_then(|at| columns.get_mut(at)).ok_or_else(malformed)?.info.nested = versions;
    }
    Ok(())
}
