//! What sync needs: files exactly as they are, replaced only if the slot has not moved on.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::arrivals::Landed;
use super::inspect::SlotState;
use super::manage::Arrival;
use super::{AsyncSlots, Replace, SlotInfo, in_slot, not_found};
use crate::file::{self, Lineage, Revision};
use crate::{Error, ErrorKind, Result};

/// The last thing that happened to a slot.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum Head {
    /// A save was written. The info has no thumbnail, and no key was tried.
    Saved(Box<SlotInfo>),
    /// The save was deleted. The lineage includes that of the save.
    Deleted(Lineage),
}

impl Head {
    /// The head's place in history, unless the file's metadata cannot be read.
    pub fn lineage(&self) -> Option<&Lineage> {
        match self {
            Self::Saved(info) => info.lineage(),
            Self::Deleted(lineage) => Some(lineage),
        }
    }
}

// Each call that takes `expected` fails with `ErrorKind::Conflict` unless that is the
// revision of the slot's `Head`, or `None` for a slot without a readable one.
impl AsyncSlots {
    /// The head of each slot. A save that is merely missing has none.
    #[doc(hidden)]
    pub async fn heads(&self) -> Result<BTreeMap<String, Head>> {
        let saved = self.scan(false).await?.into_iter();
        let saved = saved.map(|info| (info.slot.clone(), Head::Saved(Box::new(info))));
        let deleted = self.deletions().await?.into_iter();
        let mut heads: BTreeMap<_, _> =
            deleted.map(|(slot, it)| (slot, Head::Deleted(it))).collect();
        heads.extend(saved);
        Ok(heads)
    }

    /// The slot's own file, unchecked: no backup stands in for it.
    pub(crate) async fn head_file(&self, slot: &str) -> Result<Option<Bytes>> {
        let stored =
            in_slot(slot, async { self.storage.read(&self.slot_key(slot)?).await }).await?;
        Ok(stored.map(|stored| stored.bytes))
    }

    /// Puts `file`, which the caller has checked, into `slot` byte for byte. What it replaces
    /// becomes a backup, or with `keep_replaced` goes to [`Shelf::Kept`](super::Shelf::Kept).
    pub(crate) async fn install(
        &self,
        slot: &str,
        file: Bytes,
        expected: Option<Revision>,
        keep_replaced: bool,
    ) -> Result<()> {
        in_slot(slot, async {
            let lineage = file::read_meta(&file)?.lineage;
            self.check_admission(slot, &lineage, &[]).await?;
            let state = self.state_at(slot, expected).await?;
            self.prepare_for(&state, &lineage, false).await?;
            self.commit(&state, file, keep_replaced).await
        })
        .await
    }

    /// Applies another device's deletion: the save, if there is one, goes to the trash.
    pub(crate) async fn install_deletion(
        &self,
        slot: &str,
        deletion: Lineage,
        expected: Option<Revision>,
    ) -> Result<()> {
        in_slot(slot, async {
            let state = self.state_at(slot, expected).await?;
            self.prepare_for(&state, &deletion, true).await?;
            self.move_to_trash(&state, deletion).await
        })
        .await
    }

    /// Puts `file` into the empty `slot`, as old as it is. Like any download, it is
    /// not held to the slot limit.
    pub(crate) async fn install_copy(&self, slot: &str, file: Bytes) -> Result<()> {
        let mut unlimited = self.clone();
        unlimited.options.max_slots = None;
        unlimited.place(slot, file, Replace::Nothing, Arrival::AsItWas).await
    }

    /// Gives the slot's head a new revision that also replaces `loser`, and returns it.
    /// `as_newest` makes it the save that the game is continued from.
    pub(crate) async fn supersede(
        &self,
        slot: &str,
        loser: &Lineage,
        expected: Option<Revision>,
        as_newest: bool,
    ) -> Result<Head> {
        in_slot(slot, async {
            let state = self.state_at(slot, expected).await?;
            let mut lineage = state.head().ok_or_else(not_found)?.clone();
            self.succeed(slot, state.head(), &mut lineage);
            lineage.supersede(loser);
            if as_newest {
                lineage.order = self.next_order(&self.scan(false).await?);
            }
            self.note_renewal(&state, &lineage);
            let Some(held) = &state.current else {
                self.vacate(&state, lineage.clone()).await?;
                return Ok(Head::Deleted(lineage));
            };
            let (file, options) = (held.stored.bytes.clone(), &self.options);
            let meta = file::Meta { lineage, ..file::read_meta(&file)? };
            let file = file::rewrite(file, &meta, &options.read, &options.write)?;
            let (slot, size) = (slot.to_owned(), file.len() as u64);
            self.keep_originals().await?;
            self.write_making_room(&state.key, file.into(), state.expect()).await?;
            Ok(Head::Saved(Box::new(SlotInfo { slot, size, meta: Some(meta), problem: None })))
        })
        .await
    }

    /// A new revision of a save that the game has not seen is no more its own than the old one.
    fn note_renewal(&self, state: &SlotState, lineage: &Lineage) {
        let mut session = self.session();
        session.is_synced = true;
        if session.unseen_head(state).is_some() {
            session.expect_arrival(state, lineage, state.current.is_none());
        } else if state.current.as_ref().is_some_and(|held| session.is_news(&held.info)) {
            let arrival = Landed { known: None, is_deletion: false };
            session.arrivals.insert(lineage.revision, arrival);
        }
    }

    async fn prepare_for(&self, state: &SlotState, lineage: &Lineage, deletes: bool) -> Result<()> {
        if !deletes {
            self.keep_originals().await?;
        }
        // The backup of a lost or damaged file may be further than anything in the cloud.
        if let Some(held) = &state.fallback
            && held.info.lineage().is_some_and(|it| !lineage.includes(it.revision))
        {
            self.keep(&state.slot, held.stored.bytes.clone()).await?;
        }
        self.session().expect_arrival(state, lineage, deletes);
        Ok(())
    }

    async fn state_at(&self, slot: &str, expected: Option<Revision>) -> Result<SlotState> {
        let state = self.state(slot).await?;
        if state.head().map(|lineage| lineage.revision) != expected {
            return Err(Error::new(ErrorKind::Conflict, "it changed while it was being synced"));
        }
        Ok(state)
    }
}
