//! Moves saves between slots, the shelves and the outside.

use bytes::Bytes;

use super::inspect::{Held, SlotState};
use super::{Archived, AsyncSlots, Replace, Shelf, SlotInfo, in_slot, log_untidy, not_found};
use crate::file::{self, Lineage, Playthrough};
use crate::storage::Expect;
use crate::{Error, ErrorKind, Result};

/// How a file comes into a slot.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrival<'a> {
    /// From this slot, which it is about to leave.
    MovedFrom(&'a str),
    /// As old as it is.
    AsItWas,
    /// As the newest save, since the player wants to go on from it.
    AsNewest,
}

impl AsyncSlots {
    /// See [`Slots::copy`](super::Slots::copy).
    pub async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let file = self.export(from).await?;
        self.place(to, file, Replace::Nothing, Arrival::AsItWas).await
    }

    /// See [`Slots::rename`](super::Slots::rename).
    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        in_slot(from, async {
            let state = self.state(from).await?;
            let file = state.best()?.stored.bytes.clone();
            self.place(to, file, Replace::Nothing, Arrival::MovedFrom(from)).await?;
            if let Err(error) = self.vacate(&state, self.deletion_of(&state)).await {
                let (copy, was) = (self.slot_key(to)?, state.expect());
                log_untidy(self.unshelve(Some(copy), &state.key, &was).await);
                return Err(error);
            }
            log_untidy(self.move_backups(from, Some(to)).await);
            Ok(())
        })
        .await
    }

    /// See [`Slots::delete`](super::Slots::delete).
    pub async fn delete(&self, slot: &str) -> Result<()> {
        in_slot(slot, async {
            let state = self.state(slot).await?;
            state.best()?;
            self.move_to_trash(&state, self.deletion_of(&state)).await
        })
        .await
    }

    /// See [`Slots::undelete`](super::Slots::undelete).
    pub async fn undelete(&self, slot: &str) -> Result<()> {
        in_slot(slot, async {
            let items = self.items_of(Shelf::Trash, slot).await?;
            let key = &items.first().ok_or_else(not_found)?.key;
            let stored = self.storage.read(key).await?.ok_or_else(not_found)?;
            self.place(slot, stored.bytes, Replace::Nothing, Arrival::AsItWas).await?;
            log_untidy(self.storage.remove(key, Expect::Any).await);
            Ok(())
        })
        .await
    }

    /// See [`Slots::recover`](super::Slots::recover).
    pub async fn recover(&self, archived: &Archived, slot: &str, replace: Replace) -> Result<()> {
        let stored = in_slot(slot, self.storage.read(&archived.key)).await?;
        self.import(slot, stored.ok_or_else(|| not_found().in_slot(slot))?.bytes, replace).await
    }

    /// See [`Slots::export`](super::Slots::export).
    pub async fn export(&self, slot: &str) -> Result<Bytes> {
        in_slot(slot, async {
            let state = self.state(slot).await?;
            let Held { info, stored, .. } = state.best()?;
            match &info.problem {
                Some(damage) if info.is_damaged() => Err(damage.clone()),
                _ if info.is_permadeath() => {
                    Err(Error::new(ErrorKind::Refused, "a permadeath save cannot be copied"))
                }
                _ => Ok(stored.bytes.clone()),
            }
        })
        .await
    }

    /// See [`Slots::import`](super::Slots::import).
    pub async fn import(&self, slot: &str, file: Bytes, replace: Replace) -> Result<()> {
        if let Some(problem) = self.examine(slot, &file).problem {
            return Err(problem);
        }
        in_slot(slot, async { file::read(file.clone(), &self.options.read).map(drop) }).await?;
        self.place(slot, file, replace, Arrival::AsNewest).await
    }

    /// See [`Slots::erase_playthrough`](super::Slots::erase_playthrough).
    pub async fn erase_playthrough(&self, playthrough: Playthrough) -> Result<()> {
        // The mark comes first, so that a crash cannot leave a save to return to.
        // On a full store it has to wait for the room that the erasure makes.
        let marked = self.mark_ended(playthrough).await;
        if marked.as_ref().is_err_and(|error| error.kind() != ErrorKind::Full) {
            return marked;
        }
        let belongs = |it: &Lineage| it.playthrough == playthrough;
        for SlotInfo { slot, meta, .. } in self.scan(false).await? {
            if meta.is_none_or(|meta| belongs(&meta.lineage)) {
                let state = self.state(&slot).await?;
                if state.head().or(state.lineage()).is_some_and(belongs) {
                    in_slot(&slot, self.vacate(&state, self.deletion_of(&state))).await?;
                }
            }
        }
        for shelf in Shelf::ALL {
            for archived in self.archived(shelf).await? {
                if archived.info.lineage().is_some_and(belongs) {
                    self.discard(&archived).await?;
                }
            }
        }
        if marked.is_err() { self.mark_ended(playthrough).await } else { marked }
    }

    /// Puts a file into `slot` as a new revision, so that sync sees it follow what was there.
    pub(super) async fn place(
        &self,
        slot: &str,
        file: Bytes,
        replace: Replace,
        arrival: Arrival<'_>,
    ) -> Result<()> {
        in_slot(slot, async {
            let state = self.state(slot).await?;
            self.check_replace(&state, replace)?;
            let mut slots = self.scan(false).await?;
            slots.retain(|info| arrival != Arrival::MovedFrom(&info.slot));

            let mut meta = self.examine(slot, &file).meta.unwrap_or_default();
            meta.lineage.playthrough = self.playthrough_of(&meta.lineage);
            meta.lineage.automatic &= state.deletion.as_ref().is_some_and(|it| it.automatic);
            if arrival == Arrival::AsNewest {
                meta.lineage.order = self.next_order(&slots);
            }
            self.check_admission(slot, &meta.lineage, &slots).await?;
            self.keep_originals().await?;
            self.succeed(slot, state.lineage(), &mut meta.lineage);
            // A file that this game cannot open moves as it is.
            let stamped =
                file::rewrite(file.clone(), &meta, &self.options.read, &self.options.write);
            self.commit(&state, stamped.map_or(file, Bytes::from), false).await
        })
        .await
    }

    pub(super) async fn move_to_trash(&self, state: &SlotState, deletion: Lineage) -> Result<()> {
        // Deleting is how a player makes room, so it must work on a full store.
        match self.keep_originals().await {
            Err(error) if error.kind() != ErrorKind::Full => return Err(error),
            _ => {}
        }
        let mut shelved = None;
        if let Some(held) = state.best().ok().filter(|held| !held.info.is_permadeath()) {
            shelved =
                self.shelve(Shelf::Trash, &state.slot, &held.stored.bytes, Some(held)).await?;
        }
        if let Err(error) = self.vacate(state, deletion).await {
            log_untidy(self.unshelve(shelved, &state.key, &state.expect()).await);
            return Err(error);
        }
        log_untidy(self.move_backups(&state.slot, None).await);
        log_untidy(self.prune(&state.slot).await);
        Ok(())
    }

    /// Gives the backups of `from` to another slot, or to none.
    async fn move_backups(&self, from: &str, to: Option<&str>) -> Result<()> {
        for item in self.items_of(Shelf::Backups, from).await? {
            if let Some(to) = to
                && let Some(stored) = self.storage.read(&item.key).await?
            {
                let key = self.item_key(Shelf::Backups, to, item.number)?;
                self.storage.write(&key, stored.bytes, Expect::Absent).await?;
            }
            self.storage.remove(&item.key, Expect::Any).await?;
        }
        Ok(())
    }
}
