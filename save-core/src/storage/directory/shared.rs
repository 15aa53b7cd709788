//! A folder that several devices write to.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::file_names::path_of;
use super::file_system::{FileSystem, Os};
use super::files::{Files, Temporary};
use crate::storage::Entry;
use crate::{Error, ErrorKind, Result};

/// A flat folder on a share, or one that a sync tool copies about.
///
/// No lock would reach the other devices, so it takes none, and a write has no condition.
/// It never makes the folder: one that has vanished is away, and not empty.
#[derive(Debug)]
pub(crate) struct SharedFolder<F = Os> {
    files: Files<F>,
    root: PathBuf,
}

impl SharedFolder {
    pub fn new(root: &Path) -> Self {
        Self::on(Os { owner_only: false }, root)
    }
}

impl<F: FileSystem> SharedFolder<F> {
    pub(super) fn on(system: F, root: &Path) -> Self {
        Self { files: Files { system }, root: root.to_owned() }
    }

    /// Everything in the folder, hidden files too. Clears away what crashed writes left.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let Some(entries) = self.files.list(&self.root)? else {
            let message = format!("the folder {} has gone away", self.root.display());
            return Err(Error::new(ErrorKind::Unavailable, message));
        };
        self.files.remove_abandoned(&self.root, &entries);
        Ok(entries)
    }

    pub fn read(&self, name: &str) -> Result<Option<Bytes>> {
        let whole = self.files.read(&path_of(&self.root, name)?, u64::MAX)?;
        Ok(whole.map(|whole| whole.bytes))
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.files.replace(&path_of(&self.root, name)?, bytes, Temporary::Unique)?;
        self.files.sync_folder(&self.root)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.files.remove(&path_of(&self.root, name)?)?;
        self.files.sync_folder(&self.root)
    }
}
