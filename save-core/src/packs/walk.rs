//! Reads every page of an index, one pack at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::index::Index;
use super::pack::{Pack, PackReader, Place};
use super::page::Page;
use crate::Result;

/// A page is written after those below it, so a walk from the newest pack needs each pack once.
pub(crate) struct PageWalk<'a> {
    index: &'a Index,
    /// The pages that have yet to be read, by pack.
    waiting: BTreeMap<u32, Vec<Place>>,
}

impl<'a> PageWalk<'a> {
    pub fn new(index: &'a Index) -> Self {
        let mut walk = Self { index, waiting: BTreeMap::new() };
        walk.add_below(&index.top);
        walk
    }

    /// The pack that [`Self::read_pack`] will read, if any is left.
    pub fn next_pack(&self) -> Result<Option<&'a dyn PackReader>> {
        Ok(self.newest()?.map(|pack| &*pack.reader))
    }

    pub fn read_pack(&mut self) -> Result<()> {
        let Some(pack) = self.newest()? else { return Ok(()) };
        let number = pack.usage.number;
        let mut seen = BTreeSet::new();
        while let Some(place) = self.waiting.get_mut(&number).and_then(Vec::pop) {
            // Either of these would let a few bytes make a walk that never ends.
            if !seen.insert(place.offset) {
                return Err(pack.damaged());
            }
            self.add_below(&*self.index.page(&place)?);
            if self.waiting.last_key_value().is_some_and(|(newest, _)| *newest > number) {
                return Err(pack.damaged());
            }
        }
        self.waiting.remove(&number);
        Ok(())
    }

    fn newest(&self) -> Result<Option<&'a Pack>> {
        let place = self.waiting.last_key_value().and_then(|(_, places)| places.first());
        place.map(|place| self.index.pack(place)).transpose()
    }

    fn add_below(&mut self, page: &Page) {
        if page.height > 0 {
            for place in page.entries.iter().filter_map(|entry| entry.place()) {
                self.waiting.entry(place.pack).or_default().push(*place);
            }
        }
    }
}
