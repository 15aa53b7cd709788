//! Finds the sections that lie in packs.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::pack::{self, Pack, PackReader, Piece, Place, Usage};
use super::page::{self, Entry, Page, Value};
use crate::envelope::PackFile;
use crate::error::corrupt;
use crate::parallel::lock;
use crate::section::layout::malformed;
use crate::{Error, Result};

/// About four megabytes.
const MOST_CACHED_PAGES: usize = 1024;
/// Said of a section or a page that could not come along when a save moved to new packs.
const WAS_LOST: &str = "it was damaged or missing in the save that this one was made from";

/// A section as packs hold it.
#[derive(Clone, PartialEq)]
pub(crate) struct Record {
    pub data_version: u32,
    pub bytes: Bytes,
}

impl Record {
    /// Too short to be a section.
    const LOST: &[u8] = &[0xFF];

    /// Stands for a section that was damaged, so that its scene does not pass for one never visited.
    pub fn lost(data_version: u32) -> Self {
        Self { data_version, bytes: Bytes::from_static(Self::LOST) }
    }

    /// What it adds to [`Index::fingerprint`] under `name`.
    pub fn fingerprint(&self, name: &str) -> u64 {
        page::fingerprint(name, self.data_version, pack::checksum(&self.bytes))
    }
}

/// The sections of one save. It never changes, and holds only its top page.
#[derive(Clone, Default)]
pub(crate) struct Index {
    pub(super) top: Page,
    /// By number.
    pub(super) packs: Vec<Pack>,
    pub(super) next_number: u32,
    /// The packs with lower numbers are being given up. It is 0 but in the middle of such a save.
    pub(super) first_kept: u32,
    pub(super) totals: Totals,
    /// Pages by their checksum. It is shared with the indexes that are made from this one.
    pub(super) cache: Arc<Mutex<HashMap<[u8; 8], Arc<Page>>>>,
}

/// What is known of all the sections without a look at any.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub fingerprint: u64,
    /// How many have each data version.
    data_versions: BTreeMap<u32, u64>,
}

impl Totals {
    pub fn add(&mut self, section: &Entry) {
        self.fingerprint = self.fingerprint.wrapping_add(section.fingerprint());
        let count = self.data_versions.entry(section.data_version).or_default();
        *count = count.saturating_add(1);
    }

    pub fn remove(&mut self, section: &Entry) {
        self.fingerprint = self.fingerprint.wrapping_sub(section.fingerprint());
        match self.data_versions.get_mut(&section.data_version) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.data_versions.remove(&section.data_version)),
        }
    }
}

impl Index {
    /// The index that `bytes` begin with, and the rest of them. Its packs are `files`, each with
    /// one of the `readers`.
    pub fn decode<'a>(
        bytes: &'a [u8],
        files: &[PackFile],
        readers: &[Arc<dyn PackReader>],
    ) -> Result<(Self, &'a [u8])> {
        let ((next_number, totals, usages, top), rest) =
            postcard::take_from_bytes::<(u32, Totals, Vec<Usage>, Page)>(bytes)
                .map_err(malformed)?;
        let are_packs_in_order = usages.is_sorted_by(|a, b| a.number < b.number)
            && usages.last().is_some_and(|last| last.number < next_number);
        if usages.len() != files.len() || !are_packs_in_order || !top.is_well_formed() {
            return Err(corrupt("the index does not match the list of packs"));
        }
        let mut packs = Vec::with_capacity(files.len());
        for ((file, reader), usage) in files.iter().zip(readers).zip(usages) {
            packs.push(Pack { file: *file, usage, reader: reader.clone() });
        }
        Ok((Self { top, packs, next_number, totals, ..Self::default() }, rest))
    }

    /// Its bytes in a root, whose metadata must list [`Self::files`].
    pub fn encode(&self) -> Result<Vec<u8>> {
        let usages = Vec::from_iter(self.packs.iter().map(|pack| &pack.usage));
        postcard::to_stdvec(&(self.next_number, &self.totals, usages, &self.top)).map_err(malformed)
    }

    pub fn is_empty(&self) -> bool {
        self.top.entries.is_empty()
    }

    pub fn is_encrypted(&self) -> bool {
        self.packs.iter().any(|pack| pack.usage.key.is_some())
    }

    /// The sum of the fingerprints of its sections, wherever those lie.
    pub fn fingerprint(&self) -> u64 {
        self.totals.fingerprint
    }

    /// How many sections have each data version.
    pub fn data_versions(&self) -> &BTreeMap<u32, u64> {
        &self.totals.data_versions
    }

    pub fn data_version_of(&self, name: &str) -> Result<Option<u32>> {
        Ok(self.find(&self.top, None, name)?.map(|entry| entry.data_version))
    }

    /// The bytes that it leads to.
    pub fn live_bytes(&self) -> u64 {
        self.packs.iter().fold(0, |sum, pack| sum.saturating_add(pack.usage.live))
    }

    pub fn files(&self) -> impl Iterator<Item = (&PackFile, &Arc<dyn PackReader>)> {
        self.packs.iter().map(|pack| (&pack.file, &pack.reader))
    }

    /// Reads `file` through `reader` from now on.
    pub fn set_reader(&mut self, file: &PackFile, reader: &Arc<dyn PackReader>) {
        for pack in self.packs.iter_mut().filter(|pack| pack.file == *file) {
            pack.reader = reader.clone();
        }
    }

    /// Makes updates move all that they come by out of the packs so far.
    pub fn give_up_packs(&mut self) {
        self.first_kept = self.next_number;
    }

    /// Forgets the packs that were given up. A page that could not be moved is damaged from now on.
    pub fn drop_given_up_packs(&mut self) {
        self.packs.retain(|pack| pack.usage.number >= self.first_kept);
        self.first_kept = 0;
    }

    pub(super) fn kept_packs(&self) -> &[Pack] {
        &self.packs[self.packs.partition_point(|pack| pack.usage.number < self.first_kept)..]
    }

    pub fn contains(&self, name: &str) -> Result<bool> {
        Ok(self.find(&self.top, None, name)?.is_some())
    }

    pub fn get(&self, name: &str) -> Result<Option<Record>> {
        let Some(entry) = self.find(&self.top, None, name)? else { return Ok(None) };
        let record = self.record(&entry)?;
        if record.bytes == Record::LOST {
            return Err(corrupt(WAS_LOST));
        }
        Ok(Some(record))
    }

    /// What must be fetched before [`Self::get`] can give the section `name`.
    pub fn piece_to_fetch(&self, name: &str) -> Result<Option<Piece>> {
        let entry = self.find(&self.top, None, name)?;
        let Some(place) = entry.as_ref().and_then(Entry::place) else { return Ok(None) };
        let reader = self.pack(place)?.reader.clone();
        let range = place.offset..place.offset.saturating_add(place.len);
        Ok(reader.must_fetch().then_some(Piece { reader, range }))
    }

    /// What the section `name` adds to [`Self::fingerprint`]. It is not read for that.
    pub fn fingerprint_of(&self, name: &str) -> Result<u64> {
        Ok(self.find(&self.top, None, name)?.map_or(0, |entry| entry.fingerprint()))
    }

    /// The names in order. Pages whose names all begin with something that `is_skipped` are not
    /// read, and their names are left out.
    pub fn names(&self, is_skipped: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.add_names(&self.top, None, is_skipped, &|_| false, &mut names)?;
        Ok(names)
    }

    /// All names in order, but only the first of a page whose error says that it `is_lost`.
    pub fn readable_names(&self, is_lost: &dyn Fn(&Error) -> bool) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.add_names(&self.top, None, &|_| false, is_lost, &mut names)?;
        Ok(names)
    }

    fn add_names(
        &self,
        page: &Page,
        end: Option<&str>,
        is_skipped: &dyn Fn(&str) -> bool,
        is_lost: &dyn Fn(&Error) -> bool,
        names: &mut Vec<String>,
    ) -> Result<()> {
        for (position, entry) in page.entries.iter().enumerate() {
            let entry_end = page.end_of(position, end);
            if page.height == 0 {
                names.push(entry.name.clone());
            } else if !is_skipped(common_start(&entry.name, entry_end.unwrap_or_default())) {
                match self.child(page, position, end) {
                    Ok(child) => self.add_names(&child, entry_end, is_skipped, is_lost, names)?,
                    Err(error) if is_lost(&error) => names.push(entry.name.clone()),
                    Err(error) => {
                        let first = &entry.name;
                        return Err(error.prefixed(format_args!(
                            "the list of stored scenes cannot be read at {first:?}"
                        )));
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether the pages can be read that lead to the last section before `name`, if there is one.
    pub(super) fn can_read_before(&self, name: &str) -> bool {
        self.read_before(&self.top, None, name).is_ok()
    }

    fn read_before(&self, page: &Page, end: Option<&str>, name: &str) -> Result<()> {
        let earlier = page.entries.partition_point(|entry| *entry.name < *name);
        let Some(position) = earlier.checked_sub(1).filter(|_| page.height > 0) else {
            return Ok(());
        };
        self.read_before(&*self.child(page, position, end)?, page.end_of(position, end), name)
    }

    fn find(&self, page: &Page, end: Option<&str>, name: &str) -> Result<Option<Entry>> {
        let position = page.position(name);
        match page.entries.get(position) {
            Some(entry) if page.height == 0 => Ok((entry.name == name).then(|| entry.clone())),
            Some(entry) if *entry.name <= *name => {
                self.find(&*self.child(page, position, end)?, page.end_of(position, end), name)
            }
            _ => Ok(None),
        }
    }

    /// The page that the entry at `position` of `parent` leads to. All names of `parent` come
    /// before `end`.
    pub(super) fn child(
        &self,
        parent: &Page,
        position: usize,
        end: Option<&str>,
    ) -> Result<Arc<Page>> {
        let entry = &parent.entries[position];
        let place = entry.place().expect("a well-formed page above others has only places");
        let page = self.page(place)?;
        if page.is_child(parent, position, end) {
            Ok(page)
        } else {
            Err(self.pack(place)?.damaged())
        }
    }

    pub(super) fn page(&self, place: &Place) -> Result<Arc<Page>> {
        if let Some(page) = lock(&self.cache).get(&place.checksum) {
            return Ok(page.clone());
        }
        let pack = self.pack(place)?;
        let page: Page = postcard::from_bytes(&pack.read(place)?).map_err(malformed)?;
        if !page.is_well_formed() {
            return Err(pack.damaged());
        }
        Ok(self.remember_page(place, page))
    }

    /// Puts the page at `place` into the cache.
    pub(super) fn remember_page(&self, place: &Place, page: Page) -> Arc<Page> {
        let page = Arc::new(page);
        let mut cache = lock(&self.cache);
        if cache.len() >= MOST_CACHED_PAGES {
            // One at a time, since freeing them all would cost a frame.
            let any = *cache.keys().next().expect("it is full");
            cache.remove(&any);
        }
        cache.insert(place.checksum, page.clone());
        page
    }

    /// Makes room in the cache, when an update has replaced the page at `place`.
    pub(super) fn forget_page(&self, place: &Place) {
        lock(&self.cache).remove(&place.checksum);
    }

    pub(super) fn record(&self, entry: &Entry) -> Result<Record> {
        let bytes = match &entry.value {
            Value::Here(bytes) => Bytes::copy_from_slice(bytes),
            Value::At(place) => self.pack(place)?.read(place)?,
        };
        Ok(Record { data_version: entry.data_version, bytes })
    }

    pub(super) fn pack(&self, place: &Place) -> Result<&Pack> {
        match self.packs.binary_search_by_key(&place.pack, |pack| pack.usage.number) {
            Ok(position) => Ok(&self.packs[position]),
            Err(_) => Err(corrupt(WAS_LOST)),
        }
    }
}

/// What both begin with, and so every name between them.
fn common_start<'a>(first: &'a str, end: &str) -> &'a str {
    let same = first.chars().zip(end.chars()).take_while(|(a, b)| a == b);
    &first[..same.map(|(letter, _)| letter.len_utf8()).sum()]
}
