//! One page of the index.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::pack::{self, Place};

/// A save rewrites each page above a section that has changed, so pages are small.
pub(super) const MOST_ENTRIES: usize = 48;
/// Far more than any number of sections needs.
const MOST_HEIGHT: u8 = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Page {
    /// 0 if its entries are sections. Otherwise they are pages, one lower.
    pub height: u8,
    /// By name.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    /// That of a section, or the first in a page.
    pub name: String,
    /// That of a section, or 0.
    pub data_version: u32,
    pub value: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Value {
    /// A section that is hardly longer than its place would be.
    Here(Vec<u8>),
    At(Place),
}

impl Page {
    pub fn is_well_formed(&self) -> bool {
        let are_pages = || self.entries.iter().all(|entry| entry.place().is_some());
        (1..=MOST_ENTRIES).contains(&self.entries.len())
            && self.entries.is_sorted_by(|a, b| a.name < b.name)
            && (self.height == 0 || (self.height <= MOST_HEIGHT && are_pages()))
    }

    /// Whether this well-formed page belongs under the entry at `position` of `parent`, whose names
    /// come before `end`. With that, no page is reached twice, so a walk is no longer than the packs.
    pub fn is_child(&self, parent: &Self, position: usize, end: Option<&str>) -> bool {
        let is_before = |end: &str| self.entries.last().is_some_and(|it| *it.name < *end);
        self.height + 1 == parent.height
            && self.entries[0].name == parent.entries[position].name
            && parent.end_of(position, end).is_none_or(is_before)
    }

    /// The position of the entry under which `name` is or would be.
    pub fn position(&self, name: &str) -> usize {
        self.entries.partition_point(|entry| *entry.name <= *name).saturating_sub(1)
    }

    /// What all names under the entry at `position` come before. `end` is that for this page.
    pub fn end_of<'a>(&'a self, position: usize, end: Option<&'a str>) -> Option<&'a str> {
        self.entries.get(position + 1).map(|next| &*next.name).or(end)
    }
}

impl Entry {
    pub fn place(&self) -> Option<&Place> {
        match &self.value {
            Value::At(place) => Some(place),
            Value::Here(_) => None,
        }
    }

    /// The [`fingerprint`] of a section.
    pub fn fingerprint(&self) -> u64 {
        let checksum = match &self.value {
            Value::Here(bytes) => pack::checksum(bytes),
            Value::At(place) => place.checksum,
        };
        fingerprint(&self.name, self.data_version, checksum)
    }
}

/// What a section adds to [`Index::fingerprint`](super::Index::fingerprint).
pub(super) fn fingerprint(name: &str, data_version: u32, checksum: [u8; 8]) -> u64 {
    let mut hasher = XxHash3_64::new();
    hasher.write(&checksum);
    hasher.write(&data_version.to_le_bytes());
    hasher.write(name.as_bytes());
    hasher.finish()
}
