//! Whole files: reading one, replacing one atomically, listing them.
//!
//! A file is replaced by writing a temporary beside it, syncing that and renaming it into
//! place, so a reader sees the old file or the new one.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind as IoKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;

use super::file_system::FileSystem;
use super::os_errors::failed;
use crate::storage::{Entry, Prefix};
use crate::{Error, ErrorKind, Result};

const RETRIES: u32 = 10;
const RETRY_STEP: Duration = Duration::from_millis(25);
/// As many as Linux follows.
const MAX_LINKS: usize = 40;

const FIXED_TEMPORARY: &str = ".save-temporary";
/// Syncthing skips every name with its own prefix, and the other sync tools skip names
/// that begin with a tilde and end in `.tmp`.
const UNIQUE_PREFIX: &str = "~syncthing~save-";
const UNIQUE_SUFFIX: &str = ".tmp";
/// A temporary that nobody has written to for so long was left by a crash. If that is
/// wrong, its writer's rename fails, and no other file is touched.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// How a write names its temporary.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Temporary {
    /// Always the same, for a writer whose lock shuts out all others. The next write
    /// clears what a crash left.
    Fixed,
    /// At random. [`Files::remove_abandoned`] clears what a crash left.
    Unique,
}

pub(super) fn is_temporary(name: &str) -> bool {
    name == FIXED_TEMPORARY || (name.starts_with(UNIQUE_PREFIX) && name.ends_with(UNIQUE_SUFFIX))
}

#[derive(Debug)]
pub(super) struct Files<F> {
    pub system: F,
}

impl<F: FileSystem> Files<F> {
    /// Repeats `call` while it fails for a reason that passes, such as a virus scan.
    pub fn retry<T>(&self, call: impl Fn() -> io::Result<T>) -> io::Result<T> {
        for attempt in 1..=RETRIES {
            match call() {
                Err(error) if self.system.is_passing(&error) => {
                    self.system.pause(RETRY_STEP * attempt)
                }
                outcome => return outcome,
            }
        }
        call()
    }

    /// The first `limit` bytes of a file, or `None` if there is none.
    pub fn read(&self, path: &Path, limit: u64) -> Result<Option<Prefix>> {
        if_found(self.retry(|| self.system.read(path, 0..limit))).map_err(failed("read", path))
    }

    /// What lies in `range` of a file, or `None` if there is none.
    pub fn read_range(&self, path: &Path, range: Range<u64>) -> Result<Option<Bytes>> {
        let found = if_found(self.retry(|| self.system.read(path, range.clone())));
        Ok(found.map_err(failed("read", path))?.map(|found| found.bytes))
    }

    /// Everything in `folder`, or `None` if there is no such folder.
    pub fn list(&self, folder: &Path) -> Result<Option<Vec<Entry>>> {
        if_found(self.retry(|| self.system.list(folder))).map_err(failed("list", folder))
    }

    /// The [stamps](Entry::STAMPS) in `folder`, or `None` if there is no such folder.
    pub fn stamps(&self, folder: &Path) -> Result<Option<Vec<Entry>>> {
        if_found(self.retry(|| self.system.stamps(folder))).map_err(failed("list", folder))
    }

    /// Where the symbolic links that start at `path` end. No file need be there.
    pub fn follow_links(&self, path: &Path) -> Result<PathBuf> {
        let mut end = path.to_owned();
        for _ in 0..=MAX_LINKS {
            let target = self.retry(|| self.system.link_target(&end));
            match target.map_err(failed("follow the link", path))? {
                // A relative target starts in the link's folder.
                Some(target) => end = end.parent().unwrap_or(&end).join(target),
                None => return Ok(end),
            }
        }
        let message = format!("the symbolic link {} leads in a circle", path.display());
        Err(Error::new(ErrorKind::Io, message))
    }

    /// Puts a file of `bytes` at `path`. That is durable once its folder is synced.
    pub fn replace(&self, path: &Path, bytes: &[u8], temporary: Temporary) -> Result<()> {
        let temporary = path.with_file_name(match temporary {
            Temporary::Fixed => FIXED_TEMPORARY.to_owned(),
            Temporary::Unique => {
                let random = RandomState::new().hash_one(std::process::id());
                format!("{UNIQUE_PREFIX}{random:016x}{UNIQUE_SUFFIX}")
            }
        });
        let outcome = self.write_and_rename(&temporary, bytes, path);
        if outcome.is_err() {
            self.discard(&temporary);
        }
        outcome.map_err(failed("write", path))
    }

    fn write_and_rename(&self, temporary: &Path, bytes: &[u8], path: &Path) -> io::Result<()> {
        if_found(self.retry(|| self.system.remove(temporary)))?;
        let mut file = self.retry(|| self.system.create_new(temporary))?;
        self.system.write(&mut file, bytes)?;
        self.system.sync(&file)?;
        // Windows may refuse to rename a file that is open.
        drop(file);
        self.retry(|| self.system.rename(temporary, path))
    }

    /// An absent file is no error.
    pub fn remove(&self, path: &Path) -> Result<()> {
        if_found(self.retry(|| self.system.remove(path))).map_err(failed("remove", path))?;
        Ok(())
    }

    pub fn sync_folder(&self, folder: &Path) -> Result<()> {
        self.system.sync_folder(folder).map_err(failed("sync the folder", folder))
    }

    /// Removes the temporaries that crashes left among `entries`, the listing of `folder`.
    pub fn remove_abandoned(&self, folder: &Path, entries: &[Entry]) {
        for entry in entries {
            if !is_temporary(&entry.name) {
                continue;
            }
            let path = folder.join(&entry.name);
            match if_found(self.system.age(&path)) {
                Ok(Some(age)) if age >= ABANDONED_AFTER => self.discard(&path),
                Ok(_) => {}
                Err(error) => log::warn!("cannot tell the age of {}: {error}", path.display()),
            }
        }
    }

    /// A temporary that stays only takes up room, which is no reason to fail a save.
    fn discard(&self, temporary: &Path) {
        if let Err(error) = self.remove(temporary) {
            log::warn!("{error}");
        }
    }
}

fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == IoKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
