//! The packs as sync sees them: whole files, checked without a key.

use std::sync::Arc;

use bytes::Bytes;

use super::readers::{self, Hold};
use super::{Listing, Survey, key_of};
use crate::file::{PackFile, Playthrough};
use crate::slots::change::{self, Change, fitted};
use crate::slots::folder::Folder;
use crate::slots::{log_untidy, marks};
use crate::storage::Expect;
use crate::{Error, ErrorKind, Result};

/// What sync remembers of the cloud's packs. It is no `.mark`, which would go to other devices.
const SYNC_NOTE: &str = "cloud.note";

/// Keeps some packs from being deleted, whether or not a root names them yet.
#[derive(Clone, Default)]
pub(crate) struct HeldPacks {
    _holds: Vec<Arc<Hold>>,
}

#[derive(Clone, Copy)]
pub(crate) struct WholePacks<'a> {
    pub(in crate::slots) folder: &'a Folder,
}

impl<'a> WholePacks<'a> {
    pub async fn list(self) -> Result<Listing> {
        Listing::read(self.folder).await
    }

    /// What is found there after this call stays, unless its playthrough is erased.
    pub fn hold(self, files: &[PackFile]) -> Result<HeldPacks> {
        // No survey is taken then.
        if !cfg!(feature = "levels") {
            return Ok(HeldPacks::default());
        }
        let mut holds = Vec::with_capacity(files.len());
        for file in files {
            let announcement = readers::announce(self.folder, file.playthrough)?;
            holds.push(Arc::new(Hold::new(file, announcement)));
        }
        Ok(HeldPacks { _holds: holds })
    }

    /// Whether a read has found `file` missing or damaged, since it was last found whole.
    pub fn is_suspect(self, file: &PackFile) -> bool {
        self.folder.pack_health.is_suspect(file)
    }

    /// Grows when a world's read makes a pack a suspect.
    pub fn damage_reports(self) -> u64 {
        self.folder.pack_health.reports()
    }

    /// `None` if `file` is missing or damaged.
    pub async fn read(self, file: &PackFile) -> Result<Option<Bytes>> {
        let stored = self.folder.storage.read(&key_of(self.folder, file)).await?;
        let whole = stored.map(|stored| stored.bytes).filter(|bytes| file.is_whole(bytes));
        match &whole {
            Some(bytes) => self.folder.pack_health.note_whole(file, bytes),
            None => self.folder.pack_health.note_without_report(file),
        }
        Ok(whole)
    }

    pub fn begin_delivery(self) -> Delivery<'a> {
        Delivery { folder: self.folder, change: Change::new(self.folder), stored: Vec::new() }
    }

    pub async fn erase(self, playthrough: Playthrough) -> Result<()> {
        super::erase(self.folder, playthrough).await
    }

    /// Deletes the packs that nothing needs.
    pub async fn tidy(self) -> Result<()> {
        change::tidy_packs(self.folder).await
    }

    /// Empty if there is none.
    pub async fn read_note(self) -> Result<Bytes> {
        let stored = self.folder.storage.read(&self.note_key()).await?;
        Ok(stored.map(|stored| stored.bytes).unwrap_or_default())
    }

    /// A full store must still sync, so there the note stays as it was.
    pub async fn write_note(self, note: Bytes) -> Result<()> {
        let storage = &self.folder.storage;
        if note.is_empty() {
            return storage.remove(&self.note_key(), Expect::Any).await;
        }
        fitted(storage.write(&self.note_key(), note, Expect::Any).await).map(drop)
    }

    fn note_key(self) -> String {
        [&self.folder.prefix, PackFile::FOLDER, SYNC_NOTE].concat()
    }
}

/// The packs of one save as they are downloaded, and what has been evicted to make room for them.
pub(crate) struct Delivery<'a> {
    folder: &'a Folder,
    change: Change<'a>,
    stored: Vec<PackFile>,
}

impl Delivery<'_> {
    /// Stores `bytes`, which the caller has checked, also for the worlds that read `file`.
    pub async fn store(&mut self, file: &PackFile, bytes: Bytes) -> Result<()> {
        self.change.write(&key_of(self.folder, file), bytes.clone(), Expect::Any, 0).await?;
        self.stored.push(*file);
        // An erasure makes its mark first, so it has either seen this pack or is seen here.
        if marks::has_ended(self.folder, file.playthrough).await? {
            super::erase(self.folder, file.playthrough).await?;
            return Err(Error::new(ErrorKind::Conflict, "it was erased while it was being synced"));
        }
        self.folder.pack_health.note_whole(file, &bytes);
        Ok(())
    }

    /// Deletes those of its packs that nothing names or holds, and puts back what was evicted.
    pub async fn undo(self) {
        log_untidy(self.delete_stored().await);
        self.change.undo().await;
    }

    async fn delete_stored(&self) -> Result<()> {
        let Some(mut survey) = Survey::take(self.folder).await? else { return Ok(()) };
        survey.keep_to(&self.stored);
        survey.delete_needless().await.map(drop)
    }
}
