//! Where a document lies in the storage, with its backup and the originals that were kept.

use std::sync::Arc;

use bytes::Bytes;

use crate::storage::{Expect, Storage, Stored, Tag, names};
use crate::{Error, ErrorKind, Result};

/// How often a write starts over because another copy of the game got in first.
const ATTEMPTS: usize = 16;

#[derive(Clone)]
pub(super) struct File {
    storage: Arc<dyn Storage>,
    prefix: String,
    /// The file's name without `.json`.
    stem: String,
}

impl File {
    pub fn new(storage: Arc<dyn Storage>, prefix: &str, name: &str) -> Result<Self> {
        Ok(Self { storage, prefix: prefix.to_owned(), stem: names::escape(name)? })
    }

    /// The file beside this one whose name goes on with `suffix`.
    pub fn sibling(&self, suffix: &str) -> Self {
        Self { stem: format!("{}{suffix}", self.stem), ..self.clone() }
    }

    pub fn storage(&self) -> &dyn Storage {
        &*self.storage
    }

    fn key(&self, subfolder: &str) -> String {
        format!("{}{subfolder}{}.json", self.prefix, self.stem)
    }

    pub async fn read(&self) -> Result<Option<Stored>> {
        self.storage.read(&self.key("")).await
    }

    pub async fn read_backup(&self) -> Result<Option<Stored>> {
        self.storage.read(&self.key("backups/")).await
    }

    pub async fn write(&self, bytes: Bytes, expect: Expect) -> Result<()> {
        self.storage.write(&self.key(""), bytes, expect).await
    }

    /// Follows a write that succeeded, so a failure here is not the game's to handle.
    pub async fn write_backup(&self, bytes: Bytes) {
        if let Err(error) = self.storage.write(&self.key("backups/"), bytes, Expect::Any).await {
            log::warn!("no backup was made of {}", self.named(error));
        }
    }

    /// Copies what is about to be repaired or migrated to `kept/`.
    pub async fn keep(&self, original: &Bytes) -> Result<()> {
        let key = format!("{}kept/{}.{}.json", self.prefix, self.stem, Tag::of(original).0);
        self.storage.write(&key, original.clone(), Expect::Any).await
    }

    /// Names this file in `error`.
    pub fn named(&self, error: Error) -> Error {
        error.prefixed(format_args!("{}.json", self.stem))
    }

    /// The damage to report when only the backup is left.
    pub fn gone(&self) -> Error {
        self.named(Error::new(ErrorKind::NotFound, "the file is gone"))
    }
}

/// Repeats a read followed by a conditional write while others change the file in between.
pub(super) async fn retry_conflicts<T, F>(attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if error.kind() == ErrorKind::Conflict => {}
            outcome => return outcome,
        }
    }
    attempt().await
}
