//! Durable and conditional changes to the files of a game's own folder.
//!
//! A change holds the folder's lock while it compares the old file, replaces it and syncs
//! the folder. Readers take no lock.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use bytes::Bytes;

use super::file_names::{is_usable, path_of};
use super::file_system::FileSystem;
use super::files::{Files, Temporary};
use super::os_errors::{failed, lacks_locks};
use crate::parallel::lock;
use crate::storage::{Entry, Expect, Pending, Prefix, Storage, Stored, Tag};
use crate::{ErrorKind, Result};

pub(super) const LOCK: &str = ".save-lock";

#[derive(Debug)]
pub(super) struct Folder<F> {
    files: Files<F>,
    root: PathBuf,
    /// The folders whose own names are known to be on disk.
    durable: Mutex<HashSet<PathBuf>>,
}

/// Shuts out other writers until it is dropped.
enum Guard<L> {
    AllProcesses {
        _lock: L,
    },
    /// The most that a file system without locks allows.
    ThisProcess {
        _lock: MutexGuard<'static, ()>,
    },
}

impl<L> Guard<L> {
    fn temporary(&self) -> Temporary {
        match self {
            // With one name, a process could rename another's half-written file into place.
            // Android runs only one process of a game.
            Self::ThisProcess { .. } if !cfg!(target_os = "android") => Temporary::Unique,
            _ => Temporary::Fixed,
        }
    }
}

impl<F: FileSystem> Folder<F> {
    pub fn new(system: F, root: PathBuf) -> Self {
        Self { files: Files { system }, root, durable: Mutex::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where the keys that start with `folder` lie.
    fn path_of_folder(&self, folder: &str) -> Result<PathBuf> {
        match folder {
            "" => Ok(self.root.clone()),
            _ => path_of(&self.root, folder.strip_suffix('/').unwrap_or(folder)),
        }
    }

    pub fn read_file(&self, path: &Path, limit: u64) -> Result<Option<Prefix>> {
        self.files.read(path, limit)
    }

    pub fn sync_folder(&self, folder: &Path) -> Result<()> {
        self.files.sync_folder(folder)
    }

    /// Sets the file at `path` to `new`, or removes it.
    ///
    /// If `path` is a symbolic link, a write replaces the file that it leads to, and a
    /// removal takes only the link.
    pub fn change(&self, path: &Path, new: Option<&[u8]>, expect: &Expect) -> Result<()> {
        if new.is_none() && self.read_file(path, 0).is_ok_and(|found| found.is_none()) {
            return expect.check(None);
        }
        let guard = self.lock_for(path)?;
        let target = if new.is_some() { self.files.follow_links(path)? } else { path.to_owned() };
        // A link can lead out of the folder, to where its lock shuts out nobody.
        let temporary = if target == path { guard.temporary() } else { Temporary::Unique };

        let is_plain_removal = new.is_none() && *expect == Expect::Any;
        let old = if is_plain_removal { None } else { self.read_file(&target, u64::MAX)? };
        let old = old.as_ref().map(|old| &old.bytes[..]);
        expect.check(old.map(Tag::of).as_ref())?;

        if temporary == Temporary::Unique {
            self.remove_abandoned(self.folder_of(&target));
        }
        self.set(&target, new, temporary)?;
        self.sync_or_undo(&target, old, temporary)
    }

    /// Gives the file at `from` the second name `to`, if it still holds `bytes` and the file
    /// system can. No file is ever changed in place, so that is as good as a copy.
    fn hard_link(&self, from: &Path, bytes: &[u8], to: &Path) -> Result<bool> {
        let guard = self.lock_for(to)?;
        // A second name for a symbolic link would show every later save, and back up none.
        if self.files.follow_links(from)? != from {
            return Ok(false);
        }
        let is_unchanged = self.read_file(from, u64::MAX)?.is_some_and(|file| file.bytes == bytes);
        if !is_unchanged || self.files.system.hard_link(from, to).is_err() {
            return Ok(false);
        }
        self.sync_or_undo(to, None, guard.temporary())?;
        Ok(true)
    }

    fn folder_of<'a>(&'a self, file: &'a Path) -> &'a Path {
        file.parent().unwrap_or(&self.root)
    }

    /// Makes the folder of `file`, and takes the lock.
    fn lock_for(&self, file: &Path) -> Result<Guard<F::Lock>> {
        static THIS_PROCESS: Mutex<()> = Mutex::new(());

        self.make_durable(self.folder_of(file))?;
        let path = self.root.join(LOCK);
        match self.files.retry(|| self.files.system.lock(&path)) {
            Ok(held) => Ok(Guard::AllProcesses { _lock: held }),
            Err(error) if lacks_locks(&error) => {
                Ok(Guard::ThisProcess { _lock: lock(&THIS_PROCESS) })
            }
            Err(error) => Err(failed("lock", &path)(error)),
        }
    }

    /// Makes `folder` and those above it, and sees that their names are on disk.
    /// That they exist is not enough: whoever made them may have been killed before syncing.
    fn make_durable(&self, folder: &Path) -> Result<()> {
        let mut durable = lock(&self.durable);
        if self.files.system.ensure_folder(folder).map_err(failed("make the folder", folder))? {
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

    fn remove_abandoned(&self, folder: &Path) {
        match self.files.list(folder) {
            Ok(entries) => self.files.remove_abandoned(folder, &entries.unwrap_or_default()),
            Err(error) => log::warn!("{error}"),
        }
    }

    fn set(&self, path: &Path, bytes: Option<&[u8]>, temporary: Temporary) -> Result<()> {
        match bytes {
            Some(bytes) => self.files.replace(path, bytes, temporary),
            None => self.files.remove(path),
        }
    }

    /// Makes the change to `path` durable, or else puts `old` back.
    fn sync_or_undo(&self, path: &Path, old: Option<&[u8]>, temporary: Temporary) -> Result<()> {
        let folder = self.folder_of(path);
        let outcome = self.sync_folder(folder);
        // The change is visible but may not last, so the caller is better off without it.
        if outcome.is_err()
            && let Err(error) =
                self.set(path, old, temporary).and_then(|()| self.sync_folder(folder))
        {
            log::warn!("a failed change could not be undone: {error}");
        }
        outcome
    }
}

impl<F: FileSystem> Storage for Folder<F> {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        Box::pin(async move {
            let whole = self.read_file(&path_of(&self.root, key)?, u64::MAX)?;
            Ok(whole.map(|whole| Stored::new(whole.bytes)))
        })
    }

    fn read_prefix<'a>(&'a self, key: &'a str, len: usize) -> Pending<'a, Option<Prefix>> {
        Box::pin(async move { self.read_file(&path_of(&self.root, key)?, len as u64) })
    }

    fn read_range<'a>(&'a self, key: &'a str, range: Range<u64>) -> Pending<'a, Option<Bytes>> {
        Box::pin(async move { self.files.read_range(&path_of(&self.root, key)?, range) })
    }

    fn can_block(&self) -> bool {
        true
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move { self.change(&path_of(&self.root, key)?, Some(&bytes), &expect) })
    }

    fn copy<'a>(&'a self, from: &'a str, value: &'a Stored, to: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            let from = path_of(&self.root, from)?;
            let to = path_of(&self.root, to)?;
            if self.hard_link(&from, &value.bytes, &to)? {
                return Ok(());
            }
            self.change(&to, Some(&value.bytes), &Expect::Absent)
        })
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move { self.change(&path_of(&self.root, key)?, None, &expect) })
    }

    fn discard<'a>(&'a self, key: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            let path = path_of(&self.root, key)?;
            let _guard = self.lock_for(&path)?;
            self.files.remove(&path)
        })
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        Box::pin(async move {
            let mut entries = match folder.strip_suffix(Entry::STAMPS) {
                Some(folder) => self.files.stamps(&self.path_of_folder(folder)?)?,
                None => self.files.list(&self.path_of_folder(folder)?)?,
            }
            .unwrap_or_default();
            entries.retain(|entry| is_usable(entry.name.trim_end_matches('/')));
            Ok(entries)
        })
    }
}
