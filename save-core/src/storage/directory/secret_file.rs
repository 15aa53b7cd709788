//! A small file that only the user can read, such as that of a key.

use std::path::Path;

use bytes::Bytes;

use super::atomic::Folder;
use super::file_system::Os;
use crate::storage::Expect;
use crate::{ErrorKind, Result};

pub(crate) struct SecretFile<'a> {
    folder: Folder<Os>,
    path: &'a Path,
}

impl<'a> SecretFile<'a> {
    pub fn at(path: &'a Path) -> Self {
        let parent = path.parent().unwrap_or(path).to_owned();
        Self { folder: Folder::new(Os { owner_only: true }, parent), path }
    }

    /// Its first `limit` bytes, if it exists.
    pub fn read(&self, limit: u64) -> Result<Option<Bytes>> {
        Ok(self.folder.read_file(self.path, limit)?.map(|found| found.bytes))
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.read(0)?.is_some())
    }

    /// Creates it whole or not at all. If another process was first, that one's file stays.
    pub fn create(&self, contents: &[u8]) -> Result<()> {
        match self.folder.change(self.path, Some(contents), &Expect::Absent) {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            outcome => outcome,
        }
    }

    /// Makes sure that its name is on disk, unless the user may not open its folder.
    pub fn sync_name(&self) -> Result<()> {
        match self.folder.sync_folder(self.folder.root()) {
            Err(error) if error.kind() == ErrorKind::Denied => Ok(()),
            outcome => outcome,
        }
    }
}
