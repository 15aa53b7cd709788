//! Carries word of a damaged pack from a world to sync, and the whole pack back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;

use crate::file::PackFile;
use crate::parallel::lock;

/// A whole pack that a world holds, unless it is missing.
pub(super) type InMemory = Mutex<Option<Bytes>>;

/// Shared by a set of slots and the readers that it has made.
#[derive(Default)]
pub(in crate::slots) struct Health {
    /// The ids of the packs in which a read has failed, until they are found whole.
    suspects: Mutex<BTreeSet<u64>>,
    /// How often a world's read has made a pack a suspect.
    reports: AtomicU64,
    /// By id, the copies that healing the storage would not reach.
    in_memory: Mutex<BTreeMap<u64, Vec<Weak<InMemory>>>>,
}

impl Health {
    pub(super) fn note_damaged(&self, file: &PackFile) {
        if lock(&self.suspects).insert(file.id) {
            self.reports.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// For what sync has found itself. A report would start another sync, which may find the same.
    pub(super) fn note_without_report(&self, file: &PackFile) {
        lock(&self.suspects).insert(file.id);
    }

    pub(super) fn is_suspect(&self, file: &PackFile) -> bool {
        lock(&self.suspects).contains(&file.id)
    }

    pub(super) fn reports(&self) -> u64 {
        self.reports.load(Ordering::Relaxed)
    }

    /// A copy of `file` that [`Self::note_whole`] can replace.
    pub(super) fn keep_in_memory(&self, file: &PackFile, bytes: Option<Bytes>) -> Arc<InMemory> {
        let copy = Arc::new(Mutex::new(bytes));
        lock(&self.in_memory).entry(file.id).or_default().push(Arc::downgrade(&copy));
        copy
    }

    /// To be called when `copy` is about to be dropped.
    pub(super) fn forget(&self, file: &PackFile, copy: &Arc<InMemory>) {
        let mut in_memory = lock(&self.in_memory);
        let Some(copies) = in_memory.get_mut(&file.id) else { return };
        copies.retain(|other| other.as_ptr() != Arc::as_ptr(copy));
        if copies.is_empty() {
            in_memory.remove(&file.id);
        }
    }

    /// The storage has `file` with these `bytes`, which have been checked.
    pub(super) fn note_whole(&self, file: &PackFile, bytes: &Bytes) {
        let in_memory = lock(&self.in_memory);
        for copy in in_memory.get(&file.id).into_iter().flatten().filter_map(Weak::upgrade) {
            *lock(&copy) = Some(bytes.clone());
        }
        lock(&self.suspects).remove(&file.id);
    }
}
