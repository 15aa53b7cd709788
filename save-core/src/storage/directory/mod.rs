//! Storage in a folder, one file for each key.

mod atomic;
#[cfg(test)]
mod crash_tests;
mod file_system;
#[cfg(feature = "encryption")]
mod key_file;
pub(crate) mod platform;
#[cfg(test)]
mod simulation;

use std::path::{Path, PathBuf};

use atomic::Folder;
use bytes::Bytes;
use file_system::Os;

use super::{Entry, Expect, Pending, Prefix, Storage, Stored};
use crate::{ErrorKind, Result};

/// Storage in a folder. Any number of threads and processes may share one.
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
        let root: PathBuf = std::path::absolute(path).map_err(atomic::failed("use", path))?;
        match std::fs::create_dir_all(&root).map_err(atomic::failed("make the folder", &root)) {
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

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        self.0.write(key, bytes, expect)
    }

    fn copy<'a>(&'a self, from: &'a str, value: &'a Stored, to: &'a str) -> Pending<'a, ()> {
        self.0.copy(from, value, to)
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        self.0.remove(key, expect)
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.0.list(folder)
    }
}
