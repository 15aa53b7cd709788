//! Tells the processes that share a folder of each other, through files that each keeps locked.
//!
//! The lock goes with its process, so a crash leaves only a file that anybody can lock.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::atomic::LOCK;
use super::file_system::{FileSystem, Os};
use super::os_errors::{failed, lacks_locks};
use crate::storage::Announcement;
use crate::{ErrorKind, Result};

const PREFIX: &str = ".save-in-use-";

/// Not the id of the process, which two containers can have in common.
static PROCESS: LazyLock<String> =
    LazyLock::new(|| format!("{:016x}", RandomState::new().hash_one(std::process::id())));

struct LockedFile {
    _file: File,
    path: PathBuf,
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                log::warn!("cannot remove {}: {error}", self.path.display());
            }
            _ => {}
        }
    }
}

pub(super) fn announce(root: &Path, topic: u64) -> Result<Announcement> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    let path = root.join(format!("{PREFIX}{topic:016x}-{}-{count}", *PROCESS));
    let locked = with_folder_locked(root, || {
        let file = File::create(&path)?;
        file.lock()?;
        Ok(LockedFile { _file: file, path: path.clone() })
    });
    match locked {
        Ok(Some(file)) => Ok(Announcement::until_dropped(file)),
        Ok(None) => Ok(Announcement::default()),
        // A save must load from a folder that is read-only or full.
        Err(error) if matches!(error.kind(), ErrorKind::Denied | ErrorKind::Full) => {
            log::warn!("other processes will not know of this one: {error}");
            Ok(Announcement::default())
        }
        Err(error) => Err(error),
    }
}

pub(super) fn is_announced_by_others(root: &Path, topic: u64) -> Result<bool> {
    let wanted = format!("{PREFIX}{topic:016x}-");
    let is_announced = with_folder_locked(root, || {
        for entry in fs::read_dir(root)? {
            let entry = entry?;
            let name = entry.file_name();
            let owner = name.to_str().and_then(|name| name.strip_prefix(&wanted));
            if owner.is_some_and(|owner| !owner.starts_with(&*PROCESS)) {
                match is_locked(&entry.path()) {
                    Ok(true) => return Ok(true),
                    // Its process has just taken it back.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    outcome => drop(outcome?),
                }
            }
        }
        Ok(false)
    })?;
    Ok(is_announced == Some(true))
}

/// Removes the file if it is not locked.
fn is_locked(path: &Path) -> io::Result<bool> {
    match File::options().write(true).open(path)?.try_lock() {
        Ok(()) => fs::remove_file(path).map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// So that nobody sees a file that is made and not yet locked. `None` if there are no locks.
fn with_folder_locked<T>(root: &Path, work: impl FnOnce() -> io::Result<T>) -> Result<Option<T>> {
    match (Os { owner_only: false }).lock(&root.join(LOCK)) {
        Ok(_lock) => work().map(Some).map_err(failed("lock a file in", root)),
        Err(error) if lacks_locks(&error) => Ok(None),
        Err(error) => Err(failed("lock", root)(error)),
    }
}
