//! Finds an entity id that two rows have.

use std::ops::Range;

use foldhash::{HashSet, HashSetExt};

use crate::codec::{Columns, handles};
use crate::error::corrupt;
use crate::{Error, Result};

/// Worlds really use only the ids below this.
const DENSE_IDS: u32 = 1 << 27;

/// So few rows are hashed. A scene's ids can be as high as the world's, and the bitmap as long.
const FEW_ROWS: u32 = 512;

/// A set of entity ids: a bitmap for the dense ones, hashing for the rest.
pub(super) struct IdSet {
    bitmap: Vec<u64>,
    /// The bitmap has no id from this on.
    dense_end: u32,
    others: HashSet<u32>,
}

impl IdSet {
    pub(super) fn for_rows(rows: u32) -> Self {
        let (dense_end, hashed) = if rows <= FEW_ROWS { (0, rows) } else { (DENSE_IDS, 0) };
        Self { bitmap: Vec::new(), dense_end, others: HashSet::with_capacity(hashed as usize) }
    }

    /// Adds the ids of a block of handles.
    pub(super) fn add_each(&mut self, block: &Columns) -> Result<()> {
        for handle in handles::in_any_order(block).ok_or_else(wrong_shape)? {
            let id = handle as u32;
            if handle != 0 && (handle >> 32 == 0 || !self.insert(id)) {
                return Err(corrupt(format_args!("entity id {id} is repeated or invalid")));
            }
        }
        Ok(())
    }

    /// Adds all of `ids` a word at a time, or none if that is not possible.
    pub(super) fn add_if_new(&mut self, ids: Range<u32>) -> bool {
        if !self.make_room(ids.end) {
            return false;
        }
        let words = ids.start / 64..=ids.end / 64;
        if words.clone().any(|word| self.bitmap[word as usize] & mask(word, &ids) != 0) {
            return false;
        }
        for word in words {
            self.bitmap[word as usize] |= mask(word, &ids);
        }
        true
    }

    #[inline]
    fn insert(&mut self, id: u32) -> bool {
        let Some(word) = self.bitmap.get_mut(id as usize / 64) else {
            return self.insert_past_bitmap(id);
        };
        let bit = 1 << (id % 64);
        let is_new = *word & bit == 0;
        *word |= bit;
        is_new
    }

    #[inline(never)]
    fn insert_past_bitmap(&mut self, id: u32) -> bool {
        if self.make_room(id) { self.insert(id) } else { self.others.insert(id) }
    }

    /// Grows the bitmap to hold `id`, unless that is not dense.
    fn make_room(&mut self, id: u32) -> bool {
        let word = id as usize / 64;
        if word >= self.bitmap.len() && id < self.dense_end {
            self.bitmap.resize((word + 1).next_power_of_two().max(16), 0);
        }
        word < self.bitmap.len()
    }
}

pub(super) fn wrong_shape() -> Error {
    corrupt("the handles have the wrong shape")
}

/// The bits of `ids` in the bitmap's word at position `word`.
fn mask(word: u32, ids: &Range<u32>) -> u64 {
    let from_start = u64::MAX.unbounded_shl(ids.start.saturating_sub(64 * word));
    let from_end = u64::MAX.unbounded_shl(ids.end.saturating_sub(64 * word));
    from_start & !from_end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_adds_just_its_ids_or_none() {
        for ids in [0..1, 0..64, 3..64, 63..65, 64..128, 70..300] {
            let mut set = IdSet::for_rows(1000);
            assert!(set.add_if_new(ids.clone()));
            assert!(!set.add_if_new(ids.end - 1..400));
            for id in 0..400 {
                assert_eq!(set.insert(id), !ids.contains(&id), "{id} {ids:?}");
            }
        }
    }
}
