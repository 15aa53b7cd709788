//! A pack that has left memory, in a storage that nobody can wait for.
//!
//! Only the pages of the index stay. Any other piece can be read while a [`Loan`] has it: one that
//! a game has asked for ahead, or the whole pack while a save moves what is in it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;

use crate::parallel::lock;
use crate::storage::{Storage, part_of};
use crate::{Error, ErrorKind, Result};

/// A world can go to another thread, and on wasm a storage cannot.
#[cfg(target_family = "wasm")]
type StorageHandle = crate::web::Local<Arc<dyn Storage>>;
#[cfg(not(target_family = "wasm"))]
type StorageHandle = Arc<dyn Storage>;

pub(super) struct Fetched {
    storage: StorageHandle,
    key: String,
    /// By offset.
    pages: Mutex<BTreeMap<u64, Bytes>>,
    loans: Mutex<Vec<Weak<Loan>>>,
}

/// A part of a pack, which can be read while this lives.
pub(super) struct Loan {
    range: Range<u64>,
    /// Too few if the pack is missing or cut short, which then shows as damage.
    bytes: Bytes,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Sections,
    /// What is read meanwhile stays in memory.
    Pages,
}

impl Fetched {
    #[allow(clippy::useless_conversion, reason = "on wasm the handle is another type")]
    pub fn new(storage: Arc<dyn Storage>, key: String) -> Self {
        Self { storage: storage.into(), key, pages: Mutex::default(), loans: Mutex::default() }
    }

    pub fn keep_page(&self, offset: u64, page: &[u8]) {
        // A slice would keep the whole pack.
        lock(&self.pages).insert(offset, Bytes::copy_from_slice(page));
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if let Some(page) = lock(&self.pages).get(&range.start)
            && page.len() as u64 == range.end - range.start
        {
            return Ok(page.clone());
        }
        let loans = Vec::from_iter(lock(&self.loans).iter().filter_map(Weak::upgrade));
        let has_it = |lent: &Range<u64>| lent.start <= range.start && range.end <= lent.end;
        let Some(loan) = loans.iter().find(|loan| has_it(&loan.range)) else {
            let message = "it has left memory, because `SlotOptions::asks_ahead` is set; wait for \
                           `is_scene_ready`, or `export` the slot for a whole file";
            return Err(Error::new(ErrorKind::Unavailable, message));
        };
        let start = loan.range.start;
        let piece = part_of(&loan.bytes, range.start - start..range.end - start);
        if loan.purpose == Purpose::Pages {
            self.keep_page(range.start, &piece);
        }
        Ok(Bytes::copy_from_slice(&piece))
    }

    pub async fn fetch(&self, range: Range<u64>, purpose: Purpose) -> Result<Arc<Loan>> {
        #[cfg(target_family = "wasm")]
        let storage = self.storage.get()?;
        #[cfg(not(target_family = "wasm"))]
        let storage = &self.storage;
        let bytes = storage.read_range(&self.key, range.clone()).await?.unwrap_or_default();
        let loan = Arc::new(Loan { range, bytes, purpose });
        let mut loans = lock(&self.loans);
        loans.retain(|loan| loan.strong_count() > 0);
        loans.push(Arc::downgrade(&loan));
        Ok(loan)
    }
}
