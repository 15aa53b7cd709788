//! Says when a pack in the cloud that no root names can be deleted.
//!
//! A listing has no times, and a root may follow its packs by days if a laptop is shut midway. So
//! each device notes when it first saw such a pack. It need not wait for the packs that it has
//! uploaded itself, or whose root it has removed. The note is on disk, since a game can end between
//! a root and its packs.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::Result;
use crate::cloud::names::PackId;
use crate::slots::{WAIT_FOR_ROOT, WholePacks};

#[derive(Default)]
pub(super) struct Strays {
    /// Since when each has been waiting for its root, in milliseconds. `None` if it awaits none.
    since: BTreeMap<PackId, Option<u64>>,
    /// What the folder has, once that has been read.
    stored: Option<Bytes>,
}

impl Strays {
    pub async fn read_once(&mut self, folder: WholePacks<'_>) -> Result<()> {
        if self.stored.is_some() {
            return Ok(());
        }
        let note = folder.read_note().await?;
        if !note.is_empty() {
            match postcard::from_bytes(&note) {
                Ok(since) => self.since = since,
                Err(error) => log::warn!("the cloud's unused packs will stay for longer: {error}"),
            }
        }
        self.stored = Some(note);
        Ok(())
    }

    pub async fn write_if_changed(&mut self, folder: WholePacks<'_>) -> Result<()> {
        let Some(stored) = &mut self.stored else { return Ok(()) };
        let mut note = Bytes::new();
        if !self.since.is_empty() {
            note = postcard::to_stdvec(&self.since).expect("a map can be written to memory").into();
        }
        if note != *stored {
            folder.write_note(note.clone()).await?;
            *stored = note;
        }
        Ok(())
    }

    /// Lets `pack` go as soon as nothing names it.
    pub fn release(&mut self, pack: PackId) {
        self.since.insert(pack, None);
    }

    /// Whether `pack`, which nothing names `now`, has waited long enough.
    pub fn is_due(&mut self, pack: PackId, now: u64) -> bool {
        let Some(since) = self.since.entry(pack).or_insert(Some(now)) else { return true };
        // A clock that was ahead then must not make it wait for years.
        *since = now.min(*since);
        now - *since >= WAIT_FOR_ROOT
    }

    pub fn retain(&mut self, is_stray: impl Fn(&PackId) -> bool) {
        self.since.retain(|pack, _| is_stray(pack));
    }
}
