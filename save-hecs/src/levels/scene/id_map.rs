//! A number for each of many entity ids, which every checkpoint and snapshot can keep a copy of.

use std::collections::BTreeMap;
use std::sync::Arc;

/// The ids in one page. Those of a scene mostly lie together.
const PAGE: u32 = 64;

/// An id that it does not have counts as having 0. A clone is free.
#[derive(Clone, Default)]
pub(super) struct IdMap {
    pages: Arc<BTreeMap<u32, Arc<[u64; PAGE as usize]>>>,
    len: usize,
}

impl IdMap {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get(&self, id: u32) -> u64 {
        self.pages.get(&(id / PAGE)).map_or(0, |page| page[(id % PAGE) as usize])
    }

    /// Gives each id its number. That is fastest if they ascend.
    pub(super) fn set(&mut self, numbers: &[(u32, u64)]) {
        for of_page in numbers.chunk_by(|a, b| a.0 / PAGE == b.0 / PAGE) {
            let (pages, key) = (Arc::make_mut(&mut self.pages), of_page[0].0 / PAGE);
            let page = Arc::make_mut(pages.entry(key).or_insert_with(|| [0; PAGE as usize].into()));
            for &(id, number) in of_page {
                let old = std::mem::replace(&mut page[(id % PAGE) as usize], number);
                self.len = self.len + usize::from(number != 0) - usize::from(old != 0);
            }
            if page.iter().all(|number| *number == 0) {
                pages.remove(&key);
            }
        }
    }

    /// The numbers, by ascending id.
    pub(super) fn numbers(&self) -> impl Iterator<Item = u64> {
        self.pages.values().flat_map(|page| page.iter().copied()).filter(|number| *number != 0)
    }
}
