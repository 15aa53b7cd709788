//! Atomic, durable and conditional changes to files.
//!
//! A write holds the folder's lock while it compares the old file, writes a
//! temporary beside it, syncs that, renames it into place and syncs the folder.
//! Readers take no lock: they see the old file or the new one.

use std::collections::HashSet;
use std::io::{self, ErrorKind as IoKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;

use super::file_system::FileSystem;
use crate::parallel::lock;
use crate::storage::{Entry, Expect, Pending, Prefix, Storage, Stored, Tag};
use crate::{Error, ErrorKind, Result};

const LOCK: &str = ".save-lock";
/// One name is enough under the lock, and the next write clears what a crash left.
pub(super) const TEMPORARY: &str = ".save-temporary";
const RETRIES: u32 = 10;
const RETRY_STEP: Duration = Duration::from_millis(25);

#[derive(Debug)]
pub(super) struct Folder<F> {
    files: F,
    root: PathBuf,
    /// The folders whose own names are known to be on disk.
    durable: Mutex<HashSet<PathBuf>>,
}

impl<F: FileSystem> Folder<F> {
    pub fn new(files: F, root: PathBuf) -> Self {
        Self { files, root, durable: Mutex::default() }
    }

    #[cfg(feature = "encryption")]
    pub fn root(&self) -> &Path {
        &self.root
    }

    fn path(&self, key: &str) -> Result<PathBuf> {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.' | b'%');
        let is_name = |name: &str| {
            !name.is_empty() && name.trim_matches('.') == name && name.bytes().all(allowed)
        };
        if !key.split('/').all(is_name) {
            return Err(Error::new(
                ErrorKind::InvalidName,
                format_args!("{key:?} is not a storage key"),
            ));
        }
        Ok(key.split('/').fold(self.root.clone(), |path, name| path.join(name)))
    }

    fn retry<T>(&self, call: impl Fn() -> io::Result<T>) -> io::Result<T> {
        for attempt in 1..=RETRIES {
            match call() {
                Err(error) if self.files.is_passing(&error) => {
                    self.files.pause(RETRY_STEP * attempt)
                }
                outcome => return outcome,
            }
        }
        call()
    }

    pub fn read_file(&self, path: &Path, limit: u64) -> Result<Option<Prefix>> {
        if_found(self.retry(|| self.files.read(path, limit))).map_err(failed("read", path))
    }

    /// Makes `folder` and those above it, and sees that their names are on disk.
    /// That they exist is not enough: whoever made them may have been killed before syncing.
    fn make_durable(&self, folder: &Path) -> Result<()> {
        let mut durable = lock(&self.durable);
        if self.files.ensure_folder(folder).map_err(failed("make the folder", folder))? {
            durable.retain(|known| !folder.starts_with(known));
        }
        for (child, parent) in folder.ancestors().zip(folder.ancestors().skip(1)) {
            if durable.contains(child) {
                continue;
            }
            match self.sync_folder(parent) {
                // Not ours to open, so it holds no name that we made.
                Err(error)
                    if error.kind() == ErrorKind::Denied && !parent.starts_with(&self.root) => {}
                outcome => outcome?,
            }
            durable.insert(child.to_owned());
        }
        Ok(())
    }

    pub fn sync_folder(&self, folder: &Path) -> Result<()> {
        self.files.sync_folder(folder).map_err(failed("sync the folder", folder))
    }

    /// Sets the file at `path` to `new`, or removes it.
    pub fn change(&self, path: &Path, new: Option<&[u8]>, expect: &Expect) -> Result<()> {
        let folder = path.parent().unwrap_or(&self.root);
        if new.is_none() && self.read_file(path, 0).is_ok_and(|found| found.is_none()) {
            return expect.check(None);
        }
        let _lock = self.lock_for(folder)?;
        let is_plain_removal = new.is_none() && *expect == Expect::Any;
        let old = if is_plain_removal { None } else { self.read_file(path, u64::MAX)? };
        let old = old.as_ref().map(|old| &old.bytes[..]);
        expect.check(old.map(Tag::of).as_ref())?;

        self.set(path, new)?;
        self.sync_or_undo(folder, path, old)
    }

    /// Gives the file at `from` the second name `to`, if it still holds `bytes` and the file
    /// system can. No file is ever changed in place, so that is as good as a copy.
    fn link(&self, from: &Path, bytes: &[u8], to: &Path) -> Result<bool> {
        let folder = to.parent().unwrap_or(&self.root);
        let _lock = self.lock_for(folder)?;
        let is_unchanged = self.read_file(from, u64::MAX)?.is_some_and(|file| file.bytes == bytes);
        if !is_unchanged || self.files.link(from, to).is_err() {
            return Ok(false);
        }
        self.sync_or_undo(folder, to, None).map(|()| true)
    }

    fn lock_for(&self, folder: &Path) -> Result<F::Lock> {
        self.make_durable(folder)?;
        let path = self.root.join(LOCK);
        self.retry(|| self.files.lock(&path)).map_err(failed("lock", &path))
    }

    fn sync_or_undo(&self, folder: &Path, path: &Path, old: Option<&[u8]>) -> Result<()> {
        self.sync_folder(folder).inspect_err(|_| {
            // The change is visible but may not last, so the caller is better off without it.
            if self.set(path, old).is_ok() {
                let _ = self.sync_folder(folder);
            }
        })
    }

    fn set(&self, path: &Path, bytes: Option<&[u8]>) -> Result<()> {
        let Some(bytes) = bytes else {
            return self.remove_file(path).map_err(failed("remove", path));
        };
        let temporary = path.with_file_name(TEMPORARY);
        let outcome = self.write_synced(&temporary, bytes);
        let outcome = outcome.and_then(|()| self.retry(|| self.files.rename(&temporary, path)));
        if outcome.is_err() {
            let _ = self.remove_file(&temporary);
        }
        outcome.map_err(failed("write", path))
    }

    fn write_synced(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.remove_file(path)?;
        let mut file = self.retry(|| self.files.create_new(path))?;
        self.files.write(&mut file, bytes)?;
        self.files.sync(&file)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        if_found(self.retry(|| self.files.remove(path))).map(drop)
    }
}

impl<F: FileSystem> Storage for Folder<F> {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        Box::pin(async move {
            Ok(self.read_file(&self.path(key)?, u64::MAX)?.map(|whole| Stored::new(whole.bytes)))
        })
    }

    fn read_prefix<'a>(&'a self, key: &'a str, len: usize) -> Pending<'a, Option<Prefix>> {
        Box::pin(async move { self.read_file(&self.path(key)?, len as u64) })
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move { self.change(&self.path(key)?, Some(&bytes), &expect) })
    }

    fn copy<'a>(&'a self, from: &'a str, value: &'a Stored, to: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            let (from, to) = (self.path(from)?, self.path(to)?);
            if self.link(&from, &value.bytes, &to)? {
                return Ok(());
            }
            self.change(&to, Some(&value.bytes), &Expect::Absent)
        })
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move { self.change(&self.path(key)?, None, &expect) })
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        Box::pin(async move {
            let path = match folder {
                "" => self.root.clone(),
                _ => self.path(folder.strip_suffix('/').unwrap_or(folder))?,
            };
            let listed = if_found(self.retry(|| self.files.list(&path)));
            let mut entries = listed.map_err(failed("list", &path))?.unwrap_or_default();
            entries.retain(|entry| !entry.name.starts_with('.'));
            Ok(entries)
        })
    }
}

fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == IoKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Adds to an I/O error what was being done, and to which file.
pub(super) fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let message = format!("cannot {verb} {}: {cause}", path.display());
        let kind = match cause.kind() {
            IoKind::TimedOut => ErrorKind::Unavailable,
            kind => Error::from(io::Error::from(kind)).kind(),
        };
        Error::new(kind, message).with_source(cause)
    }
}
