//! Remembers the first bytes of files, so that a look at a folder reads only those that changed.
//!
//! Each look begins by asking the storage for its [stamps](crate::store::Entry::STAMPS), so what
//! another process wrote before that is never missed. A file without a stamp is read each time.

use std::collections::HashMap;
use std::sync::Mutex;

use bytes::Bytes;

use crate::parallel::lock;
use crate::storage::{Entry, Prefix, Storage};
use crate::{ErrorKind, Result};

/// The fronts that were read from one storage, by folder and name.
#[derive(Default)]
pub(super) struct FrontCache(Mutex<HashMap<String, HashMap<String, Remembered>>>);

struct Remembered {
    /// Listed before the front was read. If the file changed in between, the front is newer than
    /// the stamp, and the next look forgets it.
    stamp: u64,
    front: Prefix,
}

/// One look at the files that lie directly in a folder.
pub(super) struct Fronts<'a> {
    storage: &'a dyn Storage,
    cache: &'a FrontCache,
    folder: &'a str,
    stamps: HashMap<String, u64>,
}

impl FrontCache {
    /// Begins a look at `folder`, which is empty or ends in `/`.
    pub async fn look<'a>(
        &'a self,
        storage: &'a dyn Storage,
        folder: &'a str,
    ) -> Result<Fronts<'a>> {
        let mut stamps = HashMap::new();
        match storage.list(&format!("{folder}{}", Entry::STAMPS)).await {
            Ok(entries) => stamps.extend(entries.into_iter().map(|it| (it.name, it.size))),
            Err(error)
                if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::ProfileChanged) =>
            {
                return Err(error);
            }
            // A game's own backend may take a folder that it does not have for an error.
            Err(error) => log::debug!("reading every file, for lack of stamps: {error}"),
        }
        if let Some(files) = lock(&self.0).get_mut(folder) {
            files.retain(|name, known| stamps.get(name) == Some(&known.stamp));
        }
        Ok(Fronts { storage, cache: self, folder, stamps })
    }

    /// A look that reads every file anew, in whichever folder, and remembers none.
    pub fn bypass<'a>(&'a self, storage: &'a dyn Storage) -> Fronts<'a> {
        Fronts { storage, cache: self, folder: "", stamps: HashMap::new() }
    }
}

impl Fronts<'_> {
    /// [`Storage::read_prefix`], as of the beginning of the look or later.
    pub async fn read_prefix(&self, key: &str, len: usize) -> Result<Option<Prefix>> {
        let name = key.strip_prefix(self.folder);
        let Some((name, &stamp)) = name.and_then(|name| self.stamps.get_key_value(name)) else {
            return self.storage.read_prefix(key, len).await;
        };
        if let Some(front) = self.remembered(name, stamp, len) {
            return Ok(Some(front));
        }
        let Some(read) = self.storage.read_prefix(key, len).await? else { return Ok(None) };
        // A copy, since a backend may give the whole file, which a slice would keep in memory.
        let bytes = Bytes::copy_from_slice(&read.bytes[..len.min(read.bytes.len())]);
        let known = Remembered { stamp, front: Prefix { bytes, size: read.size } };
        lock(&self.cache.0).entry(self.folder.to_owned()).or_default().insert(name.clone(), known);
        Ok(Some(read))
    }

    fn remembered(&self, name: &str, stamp: u64, len: usize) -> Option<Prefix> {
        let folders = lock(&self.cache.0);
        let known = folders.get(self.folder)?.get(name)?;
        let is_long_enough = known.front.bytes.len() as u64 >= known.front.size.min(len as u64);
        // A look on another thread may have put the front of another stamp here.
        (known.stamp == stamp && is_long_enough).then(|| known.front.clone())
    }
}
