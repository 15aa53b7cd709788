//! A folder as the cloud.
//!
//! The files are read and written by `SharedFolder`. What is added here is telling when
//! the folder does not show the truth: `mounts` knows a drive that is not mounted, and
//! `icloud` a file that iCloud has moved off the device.

mod icloud;
mod mounts;

use std::fs;
use std::path::PathBuf;

use bytes::Bytes;
use mounts::Mounts;

use crate::cloud::Provider;
use crate::storage::directory::SharedFolder;
use crate::storage::{Entry, Pending};
use crate::{Error, ErrorKind, Result};

/// A folder that devices share: on a network drive, on a USB stick, or one that a
/// program such as Dropbox or Syncthing keeps in step.
#[derive(Debug)]
pub struct FolderProvider {
    path: PathBuf,
    mounts: Mounts,
}

impl FolderProvider {
    /// The folder `path`, which is made on first use. The cloud is unavailable while the
    /// folder's parent is missing, its server is down or its drive is not mounted.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), mounts: Mounts::of_this_user() }
    }

    /// Runs `request` on the folder, if that is there before and after.
    fn with_folder<T>(&self, request: impl FnOnce(&SharedFolder) -> Result<T>) -> Result<T> {
        self.mounts.check(&self.path)?;
        if let Err(cause) = fs::create_dir(&self.path)
            && !self.path.is_dir()
        {
            return Err(self.unreachable(&cause).with_source(cause));
        }
        self.mounts.remember(&self.path);

        let outcome = request(&SharedFolder::new(&self.path));
        // A drive that went away midway makes files look absent, and fails with any error.
        if let Err(cause) = fs::metadata(&self.path) {
            return Err(self.unreachable(&cause).with_source(cause));
        }
        self.mounts.check(&self.path)?;
        outcome
    }

    fn unreachable(&self, cause: &std::io::Error) -> Error {
        let message = format!("cannot reach the folder {}: {cause}", self.path.display());
        Error::new(ErrorKind::Unavailable, message)
    }

    fn files(folder: &SharedFolder) -> Result<Vec<Entry>> {
        let mut entries = folder.list()?;
        icloud::name_evicted_files(&mut entries);
        entries.retain(|entry| !entry.name.starts_with(['.', '~']));
        Ok(entries)
    }
}

impl Provider for FolderProvider {
    fn list(&self) -> Pending<'_, Vec<Entry>> {
        Box::pin(async { self.with_folder(Self::files) })
    }

    fn download<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        Box::pin(async {
            self.with_folder(|folder| {
                icloud::require_local(&self.path, name)?;
                folder.read(name)
            })
        })
    }

    fn upload<'a>(&'a self, name: &'a str, bytes: Bytes) -> Pending<'a, ()> {
        Box::pin(async move {
            self.with_folder(|folder| {
                // iCloud would keep a file written beside its placeholder under a second name.
                icloud::require_local(&self.path, name)?;
                folder.write(name, &bytes)
            })
        })
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        Box::pin(async {
            self.with_folder(|folder| {
                folder.remove(name)?;
                icloud::remove_placeholder(&self.path, name)
            })
        })
    }
}
