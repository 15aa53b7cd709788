//! A folder that slots can use as a game would, and that stays as it is on the disk.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use save_core::store::{DirStorage, Entry, Expect, Pending, Prefix, Storage, Stored};
use save_core::{Bytes, Result};

/// Reads from the folder, and keeps every change in memory.
///
/// Refusing changes would not do: a load finishes an erasure that was cut short, and then goes on
/// to the next save. Nor is a load announced to other processes, since that takes a file.
pub struct Untouched {
    folder: DirStorage,
    /// `None` for a key that was removed.
    changes: Mutex<BTreeMap<String, Option<Bytes>>>,
}

impl Untouched {
    /// `path` must be a folder already.
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self { folder: DirStorage::new(path)?, changes: Mutex::default() })
    }

    fn changes(&self) -> MutexGuard<'_, BTreeMap<String, Option<Bytes>>> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing else writes to memory, so no condition can fail.
    fn change(&self, key: &str, bytes: Option<Bytes>) -> Pending<'_, ()> {
        self.changes().insert(key.to_owned(), bytes);
        ready(())
    }
}

fn ready<'a, T: Send + 'a>(value: T) -> Pending<'a, T> {
    Box::pin(std::future::ready(Ok(value)))
}

impl Storage for Untouched {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        match self.changes().get(key) {
            Some(bytes) => ready(bytes.clone().map(Stored::new)),
            None => self.folder.read(key),
        }
    }

    fn read_prefix<'a>(&'a self, key: &'a str, len: usize) -> Pending<'a, Option<Prefix>> {
        match self.changes().get(key) {
            Some(bytes) => {
                ready(bytes.clone().map(|it| Prefix { size: it.len() as u64, bytes: it }))
            }
            None => self.folder.read_prefix(key, len),
        }
    }

    fn read_range<'a>(&'a self, key: &'a str, range: Range<u64>) -> Pending<'a, Option<Bytes>> {
        let Some(changed) = self.changes().get(key).cloned() else {
            return self.folder.read_range(key, range);
        };
        ready(changed.map(|bytes| {
            let end = range.end.min(bytes.len() as u64);
            bytes.slice(range.start.min(end) as usize..end as usize)
        }))
    }

    fn can_block(&self) -> bool {
        self.folder.can_block()
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, _: Expect) -> Pending<'a, ()> {
        self.change(key, Some(bytes))
    }

    fn remove<'a>(&'a self, key: &'a str, _: Expect) -> Pending<'a, ()> {
        self.change(key, None)
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        // The stamps on the disk know nothing of the changes. Without any, all is read each time.
        if folder.ends_with(Entry::STAMPS) {
            return ready(Vec::new());
        }
        Box::pin(async move {
            let mut sizes = BTreeMap::new();
            for entry in self.folder.list(folder).await? {
                sizes.insert(format!("{folder}{}", entry.name), entry.size);
            }
            for (key, bytes) in self.changes().iter() {
                match bytes {
                    Some(bytes) => sizes.insert(key.clone(), bytes.len() as u64),
                    None => sizes.remove(key),
                };
            }
            Ok(Entry::within(folder, sizes))
        })
    }
}
