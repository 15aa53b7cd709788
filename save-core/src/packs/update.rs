//! Makes the pack that takes an index to its successor.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use twox_hash::XxHash3_64;

use super::index::{Index, Record};
use super::pack::{self, Pack, PackReader, PackWriter, Place, Usage};
use super::page::{Entry, MOST_ENTRIES, Page, Value};
use super::upkeep;
use crate::Result;
use crate::envelope::{PackFile, PackKey, Playthrough};
use crate::error::corrupt;
use crate::section::layout::malformed;

/// The longest section that lies in its page.
const LONGEST_IN_PAGE: usize = 32;

/// What an update does to one name.
#[derive(Clone)]
pub(crate) enum Edit {
    Set(Record),
    Remove,
    /// Moves what is on the way to it out of the packs that are being emptied.
    Visit,
}

pub(crate) struct PackOptions {
    pub playthrough: Playthrough,
    /// Random.
    pub id: u64,
    /// The bytes before the first piece.
    pub header: Vec<u8>,
    pub is_encrypted: bool,
    /// The size that packs should have. `None` leaves the other packs as they are.
    pub tidy_to: Option<u64>,
}

/// A pack that has yet to be stored.
pub(crate) struct NewPack {
    pub file: PackFile,
    pub bytes: Bytes,
    /// The names whose edits are not in it, because their pages cannot be read.
    pub left_out: Vec<String>,
    /// Where the pages of the index lie in it.
    pub pages: Vec<Range<usize>>,
    usage: Usage,
    /// Without this pack.
    index: Index,
}

impl NewPack {
    /// The pack that makes `edits` to `index`.
    pub fn new(
        index: &Index,
        mut edits: BTreeMap<String, Edit>,
        options: &PackOptions,
    ) -> Result<Self> {
        let key = options.is_encrypted.then(PackKey::generate).transpose()?;
        let mut update = Update {
            old: index,
            new: index.clone(),
            writer: PackWriter { number: index.next_number, key, bytes: options.header.clone() },
            contents: Vec::new(),
            emptied: Vec::new(),
            left_out: Vec::new(),
            pages: Vec::new(),
        };
        if let Some(pack_size) = options.tidy_to {
            update.visit_packs_to_empty(&mut edits, pack_size);
        }
        let mut top = Page { height: index.top.height, entries: Vec::new() };
        top.entries = update.edit_page(&index.top, None, &Vec::from_iter(edits))?.0;
        while top.entries.len() > MOST_ENTRIES {
            top = Page { height: top.height + 1, entries: update.write_pages(top)? };
        }
        update.new.top = if top.entries.is_empty() { Page::default() } else { top };
        update.finish(options)
    }

    /// The packs whose sections [`Self::new`] will move, if it tidies to `pack_size`.
    pub fn sources<'a>(
        index: &'a Index,
        edits: &BTreeMap<String, Edit>,
        pack_size: u64,
    ) -> Vec<&'a Arc<dyn PackReader>> {
        let numbers = packs_to_empty(index, edits, pack_size);
        let emptied = index.packs.iter().filter(|pack| numbers.contains(&pack.usage.number));
        emptied.map(|pack| &pack.reader).collect()
    }

    /// Whether the successor does without it, as when nothing has changed after all.
    pub fn is_needless(&self) -> bool {
        // An index whose sections all lie in its top page has one pack still, since a root is
        // known by its list of packs.
        self.usage.live == 0 && (self.index.is_empty() || !self.index.kept_packs().is_empty())
    }

    /// The successor. It needs a `reader` of the stored pack, unless that is needless.
    pub fn into_index(self, reader: Option<Arc<dyn PackReader>>) -> Index {
        let Self { file, usage, mut index, .. } = self;
        index.packs.extend(reader.map(|reader| Pack { file, usage, reader }));
        index
    }
}

fn packs_to_empty(index: &Index, edits: &BTreeMap<String, Edit>, pack_size: u64) -> Vec<u32> {
    let mut new_bytes = 0;
    for edit in edits.values() {
        if let Edit::Set(record) = edit {
            new_bytes += record.bytes.len() as u64;
        }
    }
    upkeep::packs_to_empty(index.kept_packs(), new_bytes, pack_size)
}

struct Update<'a> {
    old: &'a Index,
    new: Index,
    writer: PackWriter,
    /// A name that leads to each piece that has been written.
    contents: Vec<String>,
    emptied: Vec<u32>,
    left_out: Vec<String>,
    pages: Vec<Range<usize>>,
}

impl Update<'_> {
    fn visit_packs_to_empty(&mut self, edits: &mut BTreeMap<String, Edit>, pack_size: u64) {
        self.emptied = packs_to_empty(self.old, edits, pack_size);
        for pack in self.old.packs.iter().filter(|pack| self.emptied.contains(&pack.usage.number)) {
            let contents = pack.read(&pack.usage.contents);
            match contents
                .and_then(|it| postcard::from_bytes::<Vec<String>>(&it).map_err(malformed))
            {
                Ok(names) => {
                    for name in names {
                        edits.entry(name).or_insert(Edit::Visit);
                    }
                }
                // A damaged pack must not keep the game from saving.
                Err(error) => log::warn!("a pack cannot be emptied: {error}"),
            }
        }
    }

    /// The entries that take the place of those of `page`, and whether they differ.
    fn edit_page(
        &mut self,
        page: &Page,
        end: Option<&str>,
        mut edits: &[(String, Edit)],
    ) -> Result<(Vec<Entry>, bool)> {
        if page.height == 0 {
            return Ok(self.edit_sections(&page.entries, edits));
        }
        let mut entries = Vec::with_capacity(page.entries.len() + 1);
        let mut differs = false;
        for (position, entry) in page.entries.iter().enumerate() {
            let count = edits.partition_point(|(name, _)| page.position(name) <= position);
            let (own, later) = edits.split_at(count);
            edits = later;
            match self.edit_child(page, position, end, own)? {
                Some(mut new) => {
                    entries.append(&mut new);
                    differs = true;
                }
                None => entries.push(entry.clone()),
            }
        }
        Ok((entries, differs))
    }

    /// The entries that take the place of the one at `position`, unless that stays.
    fn edit_child(
        &mut self,
        parent: &Page,
        position: usize,
        end: Option<&str>,
        edits: &[(String, Edit)],
    ) -> Result<Option<Vec<Entry>>> {
        if edits.is_empty() {
            return Ok(None);
        }
        let old = &parent.entries[position];
        let child = match self.old.child(parent, position, end) {
            Ok(child) => child,
            // The page may be whole, and would be lost with its pack.
            Err(error) if self.is_given_up(old) && !pack::is_damage(&error) => return Err(error),
            Err(error) => {
                log::warn!("some scenes stay in the save's own file: {error}");
                let changes = edits.iter().filter(|(_, edit)| !matches!(edit, Edit::Visit));
                self.left_out.extend(changes.map(|(name, _)| name.clone()));
                return Ok(None);
            }
        };
        let (entries, differs) = self.edit_page(&child, parent.end_of(position, end), edits)?;
        if !differs && !self.must_move(old) {
            return Ok(None);
        }
        self.release(old);
        if let Some(place) = old.place() {
            self.old.forget_page(place);
        }
        self.write_pages(Page { height: child.height, entries }).map(Some)
    }

    fn edit_sections(&mut self, old: &[Entry], edits: &[(String, Edit)]) -> (Vec<Entry>, bool) {
        let mut entries = Vec::with_capacity(old.len() + edits.len());
        let mut differs = false;
        let first_name = old.first().map(|entry| &entry.name);
        let mut old = old.iter().peekable();
        for (name, edit) in edits {
            while let Some(earlier) = old.next_if(|entry| entry.name < *name) {
                entries.push(earlier.clone());
            }
            let found = old.next_if(|entry| entry.name == *name);
            let record = match (edit, found) {
                (Edit::Set(record), Some(found)) if self.can_stay_as(found, record) => {
                    entries.push(found.clone());
                    continue;
                }
                (Edit::Set(record), _) => Some(record.clone()),
                // A page's first name is where the page before it ends. If that one is lost, it
                // would come to cover this name, and all others that are removed up to the next.
                (Edit::Remove, Some(found))
                    if Some(name) == first_name && !self.old.can_read_before(name) =>
                {
                    self.left_out.push(name.clone());
                    Some(Record::lost(found.data_version))
                }
                (Edit::Remove, Some(_)) => None,
                (Edit::Visit, Some(found)) => match self.record_to_move(found) {
                    Some(record) => Some(record),
                    None => {
                        entries.push(found.clone());
                        continue;
                    }
                },
                (Edit::Remove | Edit::Visit, None) => continue,
            };
            differs = true;
            if let Some(found) = found {
                self.release(found);
                self.new.totals.remove(found);
            }
            entries.extend(record.map(|record| self.write_section(name, &record)));
        }
        entries.extend(old.cloned());
        (entries, differs)
    }

    /// Whether `entry` is `record` already. It is read, since a damaged piece is better replaced.
    fn can_stay_as(&self, entry: &Entry, record: &Record) -> bool {
        let may_be_equal = match &entry.value {
            Value::Here(_) => true,
            Value::At(place) => place.checksum == pack::checksum(&record.bytes),
        };
        may_be_equal
            && !self.must_move(entry)
            && self.old.record(entry).is_ok_and(|found| found == *record)
    }

    fn record_to_move(&self, entry: &Entry) -> Option<Record> {
        if !self.must_move(entry) {
            return None;
        }
        let record = self.old.record(entry);
        record
            .inspect_err(|error| log::warn!("scene {:?} cannot be moved: {error}", entry.name))
            .ok()
    }

    fn must_move(&self, entry: &Entry) -> bool {
        self.is_given_up(entry)
            || entry.place().is_some_and(|place| self.emptied.contains(&place.pack))
    }

    fn is_given_up(&self, entry: &Entry) -> bool {
        entry.place().is_some_and(|place| place.pack < self.old.first_kept)
    }

    /// Notes that the new index does not lead to the piece of `entry`.
    fn release(&mut self, entry: &Entry) {
        let Some(place) = entry.place() else { return };
        let packs = &mut self.new.packs;
        if let Ok(position) = packs.binary_search_by_key(&place.pack, |pack| pack.usage.number) {
            let usage = &mut packs[position].usage;
            usage.live = usage.live.saturating_sub(place.len);
        }
    }

    fn write_section(&mut self, name: &str, record: &Record) -> Entry {
        let value = if record.bytes.len() <= LONGEST_IN_PAGE {
            Value::Here(record.bytes.to_vec())
        } else {
            Value::At(self.write_piece(name, &record.bytes))
        };
        let entry = Entry { name: name.to_owned(), data_version: record.data_version, value };
        self.new.totals.add(&entry);
        entry
    }

    /// Writes the entries of `whole` as pages of equal length, and returns an entry for each.
    fn write_pages(&mut self, whole: Page) -> Result<Vec<Entry>> {
        let mut written = Vec::new();
        let mut entries = whole.entries.into_iter();
        for pages_left in (1..=entries.len().div_ceil(MOST_ENTRIES)).rev() {
            let count = entries.len().div_ceil(pages_left);
            let page =
                Page { height: whole.height, entries: entries.by_ref().take(count).collect() };
            let name = page.entries[0].name.clone();
            let place = self.write_piece(&name, &postcard::to_stdvec(&page).map_err(malformed)?);
            self.pages.push(place.offset as usize..self.writer.bytes.len());
            // The player is near the scenes that have changed, and will enter their neighbours.
            self.new.remember_page(&place, page);
            written.push(Entry { name, data_version: 0, value: Value::At(place) });
        }
        Ok(written)
    }

    fn write_piece(&mut self, name: &str, piece: &[u8]) -> Place {
        self.contents.push(name.to_owned());
        self.writer.push(piece)
    }

    fn finish(self, options: &PackOptions) -> Result<NewPack> {
        let Self { new: mut index, mut writer, contents, emptied, left_out, pages, .. } = self;
        index.packs.retain(|pack| pack.usage.live > 0);
        for pack in &mut index.packs {
            pack.usage.is_stuck |= emptied.contains(&pack.usage.number);
        }
        let next_number = index.next_number.checked_add(1);
        index.next_number =
            next_number.ok_or_else(|| corrupt("the save has had too many packs"))?;

        let total = (writer.bytes.len() - options.header.len()) as u64;
        let contents = writer.push(&postcard::to_stdvec(&contents).map_err(malformed)?);
        let PackWriter { number, key, bytes } = writer;
        let file = PackFile {
            playthrough: options.playthrough,
            id: options.id,
            size: bytes.len() as u64,
            checksum: XxHash3_64::oneshot(&bytes),
        };
        let usage = Usage { number, key, total, live: total, contents, is_stuck: false };
        Ok(NewPack { file, bytes: bytes.into(), left_out, pages, usage, index })
    }
}
