//! A folder as the cloud.

use std::path::PathBuf;

use bytes::Bytes;

use crate::cloud::Provider;
use crate::storage::{DirStorage, Entry, Expect, Pending, Storage};
use crate::{Error, ErrorKind, Result};

/// A folder that devices share: on a network drive, on a USB stick, or one that a
/// program such as Dropbox or Syncthing keeps in step.
#[derive(Debug)]
pub struct FolderProvider(PathBuf);

impl FolderProvider {
    /// The folder `path`, which is made on first use. While its parent is missing, as
    /// when the drive is not mounted, the cloud is unavailable.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    fn open(&self) -> Result<DirStorage> {
        match std::fs::create_dir(&self.0) {
            Err(cause) if !self.0.is_dir() => {
                let message = format!("cannot reach the folder {}: {cause}", self.0.display());
                Err(Error::new(ErrorKind::Unavailable, message).with_source(cause))
            }
            _ => DirStorage::new(&self.0),
        }
    }
}

impl Provider for FolderProvider {
    fn list(&self) -> Pending<'_, Vec<Entry>> {
        Box::pin(async { self.open()?.list("").await })
    }

    fn download<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        Box::pin(async { Ok(self.open()?.read(name).await?.map(|stored| stored.bytes)) })
    }

    fn upload<'a>(&'a self, name: &'a str, bytes: Bytes) -> Pending<'a, ()> {
        Box::pin(async { self.open()?.write(name, bytes, Expect::Any).await })
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        Box::pin(async { self.open()?.remove(name, Expect::Any).await })
    }
}
