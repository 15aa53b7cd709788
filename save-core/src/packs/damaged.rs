//! Reads the sections of a root whose packs are damaged or missing.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::index::{Record, Totals};
use super::pack::{self, Place, Usage};
use super::page::{Entry, Page, Value};
use crate::Result;
use crate::envelope::{BitSearch, PackFile};
use crate::error::corrupt;
use crate::section::layout::malformed;

/// The files beside a root.
pub(crate) trait PackFolder {
    /// What there is of the pack with this name.
    fn read(&self, name: &str) -> Result<Option<Bytes>>;

    /// The names of the packs that have this length.
    fn names_with_size(&self, size: u64) -> Result<Vec<String>>;
}

/// All that the index of a root still leads to.
#[derive(Default)]
pub(crate) struct PackedRemains {
    pub sections: Vec<PackedSection>,
    /// For each page that is lost, its first name and the one that its others come before.
    pub gaps: Vec<(String, Option<String>)>,
    /// What the sections in the gaps add to the fingerprint of the index.
    pub fingerprint_of_gaps: u64,
    /// The names that the packs may have, and the save does not.
    pub removed: Vec<String>,
    /// Whether a flipped bit was put right.
    pub is_mended: bool,
}

pub(crate) struct PackedSection {
    pub name: String,
    pub data_version: u32,
    /// `None` if it is lost.
    pub bytes: Option<Bytes>,
    fingerprint: u64,
}

impl PackedSection {
    /// Whether `bytes` are its own.
    pub fn is(&self, bytes: &Bytes) -> bool {
        let record = Record { data_version: self.data_version, bytes: bytes.clone() };
        record.fingerprint(&self.name) == self.fingerprint
    }
}

impl PackedRemains {
    /// `root` is the record that begins a root's body. `files` is empty if the metadata is lost.
    pub fn read(
        root: &[u8],
        files: &[PackFile],
        folder: &dyn PackFolder,
        search: &BitSearch,
    ) -> Result<Self> {
        let (_, totals, usages, top, removed): (u32, Totals, Vec<Usage>, Page, _) =
            postcard::from_bytes(root).map_err(malformed)?;
        if !top.is_well_formed() {
            return Err(corrupt("the index of the packs is malformed"));
        }
        let mut packs = BTreeMap::new();
        for (position, usage) in usages.into_iter().enumerate() {
            let bytes = match files.get(position) {
                Some(file) => folder.read(&file.name())?,
                None => find_by_contents(&usage, folder)?,
            };
            packs.extend(bytes.map(|bytes| (usage.number, (usage, bytes))));
        }
        let found = Self { fingerprint_of_gaps: totals.fingerprint, removed, ..Self::default() };
        let mut walk = Walk { packs, search, found };
        walk.visit(&top, None);
        Ok(walk.found)
    }
}

/// A pack ends with its contents, whose place and checksum the root has.
fn find_by_contents(usage: &Usage, folder: &dyn PackFolder) -> Result<Option<Bytes>> {
    let Place { offset, len, checksum, .. } = usage.contents;
    for name in folder.names_with_size(offset.saturating_add(len))? {
        let Some(bytes) = folder.read(&name)? else { continue };
        if piece(usage, &bytes, &usage.contents).is_some_and(|it| pack::checksum(&it) == checksum) {
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

/// What lies at `place` in a pack's `bytes`, decrypted and unchecked.
fn piece(usage: &Usage, bytes: &Bytes, place: &Place) -> Option<Bytes> {
    let start = usize::try_from(place.offset).ok()?;
    let stored = bytes.get(start..start.checked_add(usize::try_from(place.len).ok()?)?)?;
    match &usage.key {
        Some(key) => key.open_unchecked(place.offset, stored),
        None => Some(bytes.slice_ref(stored)),
    }
}

struct Walk<'a> {
    /// Those that are there, by number.
    packs: BTreeMap<u32, (Usage, Bytes)>,
    search: &'a BitSearch,
    found: PackedRemains,
}

impl Walk<'_> {
    /// All names of `page` come before `end`.
    fn visit(&mut self, page: &Page, end: Option<&str>) {
        for (position, entry) in page.entries.iter().enumerate() {
            let bytes = self.read(entry);
            if page.height == 0 {
                let (name, fingerprint) = (entry.name.clone(), entry.fingerprint());
                let Entry { data_version, .. } = *entry;
                self.found.sections.push(PackedSection { name, data_version, bytes, fingerprint });
                let left = self.found.fingerprint_of_gaps.wrapping_sub(fingerprint);
                self.found.fingerprint_of_gaps = left;
                continue;
            }
            let child_end = page.end_of(position, end);
            match bytes.map(|bytes| postcard::from_bytes::<Page>(&bytes)) {
                Some(Ok(child))
                    if child.is_well_formed() && child.is_child(page, position, end) =>
                {
                    self.visit(&child, child_end);
                }
                _ => self.found.gaps.push((entry.name.clone(), child_end.map(str::to_owned))),
            }
        }
    }

    fn read(&mut self, entry: &Entry) -> Option<Bytes> {
        let place = match &entry.value {
            Value::Here(bytes) => return Some(Bytes::copy_from_slice(bytes)),
            Value::At(place) => place,
        };
        let (usage, bytes) = self.packs.get(&place.pack)?;
        let piece = piece(usage, bytes, place)?;
        if pack::checksum(&piece) == place.checksum {
            return Some(piece);
        }
        let mended = self.search.mend(&piece, place.checksum)?;
        self.found.is_mended = true;
        Some(mended.into())
    }
}
