//! Storage in a folder, one file for each key.
//!
//! `file_system` names the calls to the operating system, so that the crash tests can put
//! `simulation` behind them. `files` builds the atomic replacement of a file from those,
//! and `atomic` adds the lock and the conditions that a game's own folder needs. `shared` is
//! the folder without either, which the cloud's `FolderProvider` uses. `announcements` tells
//! processes of each other, and `stamps` which files have changed.

mod announcements;
mod atomic;
#[cfg(test)]
mod crash_tests;
mod file_names;
mod file_system;
mod files;
mod os_errors;
pub(crate) mod platform;
#[cfg(feature = "encryption")]
pub(crate) mod secret_file;
mod shared;
#[cfg(test)]
mod simulation;
mod stamps;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::{Path, PathBuf};

use atomic::Folder;
use bytes::Bytes;
use file_system::Os;
pub(crate) use os_errors::failed;
pub(crate) use shared::SharedFolder;

use super::{Announcement, Entry, Expect, Pending, Prefix, Storage, Stored};
use crate::{ErrorKind, Result};

/// Storage in a folder. Any number of threads and processes may share one.
///
/// Besides the keys of every [`Storage`], it takes any name that its listing gives, such as
/// `Demo (1).save`. Hidden files are neither listed nor taken. A write to a symbolic link
/// replaces the file that it leads to, and a removal takes only the link.
///
/// Its operations do their work when first polled, and block meanwhile.
#[derive(Debug)]
pub struct DirStorage(Folder<Os>);

impl DirStorage {
    /// The storage in the folder `path`, which is made if need be.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`] if `path` cannot be a folder. One that is only read-only
    /// gives [`ErrorKind::Denied`] later, when something is written.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let root: PathBuf = std::path::absolute(path).map_err(failed("use", path))?;
        match std::fs::create_dir_all(&root).map_err(failed("make the folder", &root)) {
            Err(error) if error.kind() == ErrorKind::Io => Err(error),
            _ => Ok(Self(Folder::new(Os { owner_only: false }, root))),
        }
    }
}

impl Storage for DirStorage {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        self.0.read(key)
    }

    fn read_prefix<'a>(&'a self, key: &'a str, len: usize) -> Pending<'a, Option<Prefix>> {
        self.0.read_prefix(key, len)
    }

    fn read_range<'a>(&'a self, key: &'a str, range: Range<u64>) -> Pending<'a, Option<Bytes>> {
        self.0.read_range(key, range)
    }

    fn can_block(&self) -> bool {
        self.0.can_block()
    }

    fn announce(&self, topic: u64) -> Result<Announcement> {
        announcements::announce(self.0.root(), topic)
    }

    fn is_announced_by_others(&self, topic: u64) -> Result<bool> {
        announcements::is_announced_by_others(self.0.root(), topic)
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        self.0.write(key, bytes, expect)
    }

    fn copy<'a>(&'a self, from: &'a str, value: &'a Stored, to: &'a str) -> Pending<'a, ()> {
        self.0.copy(from, value, to)
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        self.0.remove(key, expect)
    }

    fn discard<'a>(&'a self, key: &'a str) -> Pending<'a, ()> {
        self.0.discard(key)
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.0.list(folder)
    }

    fn location(&self) -> Option<u64> {
        // A copy can have the same path on another machine, but is made at another time. Not
        // every file system records that time, and then the path has to do.
        let root = self.0.root();
        let created = std::fs::metadata(root).and_then(|folder| folder.created()).ok();
        let age = created.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let seed = age.map_or(0, |age| age.as_nanos() as u64);
        Some(twox_hash::XxHash3_64::oneshot_with_seed(seed, root.as_os_str().as_encoded_bytes()))
    }
}
