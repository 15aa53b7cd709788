//! The records that tell a deleted save from a lost one, and an erased playthrough from a live one.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::inspect::SlotState;
use super::{AsyncSlots, log_untidy};
use crate::file::{self, Lineage, Meta, Playthrough, WriteOptions};
use crate::storage::Expect;
use crate::{ErrorKind, Result};

const DELETED: &str = "deleted/";
const ENDED: &str = "ended/";
const MARK_SUFFIX: &str = ".mark";
/// Forgetting a deletion can only bring a save back from another device.
pub(crate) const MAX_DELETIONS: usize = 256;

impl AsyncSlots {
    /// The playthroughs that were erased. None of their saves is loaded, written or imported.
    #[doc(hidden)]
    pub async fn ended_playthroughs(&self) -> Result<BTreeSet<Playthrough>> {
        let names = self.names_in(ENDED, MARK_SUFFIX).await?.into_iter();
        Ok(names
            .filter_map(|(name, _)| u64::from_str_radix(&name, 16).ok())
            .map(Playthrough)
            .collect())
    }

    pub(super) async fn has_ended(&self, playthrough: Playthrough) -> Result<bool> {
        let key = self.key(ENDED, &playthrough.to_string(), MARK_SUFFIX)?;
        Ok(self.storage.read(&key).await?.is_some())
    }

    pub(super) async fn mark_ended(&self, playthrough: Playthrough) -> Result<()> {
        let key = self.key(ENDED, &playthrough.to_string(), MARK_SUFFIX)?;
        // Not empty, which some portals take for a removal.
        self.write_making_room(&key, Bytes::from_static(b"ended\n"), Expect::Any).await
    }

    /// The record of the slot's last deletion. It means nothing while the slot holds a file.
    pub(super) async fn deletion(&self, slot: &str) -> Result<Option<Lineage>> {
        let stored = self.storage.read(&self.key(DELETED, slot, MARK_SUFFIX)?).await?;
        Ok(stored.and_then(|stored| file::verify(&stored.bytes).ok()).map(|meta| meta.lineage))
    }

    pub(super) async fn deletions(&self) -> Result<Vec<(String, Lineage)>> {
        let mut deletions = Vec::new();
        for (slot, _) in self.names_in(DELETED, MARK_SUFFIX).await? {
            deletions.extend(self.deletion(&slot).await?.map(|lineage| (slot, lineage)));
        }
        Ok(deletions)
    }

    /// A deletion is one more revision of its slot.
    pub(super) fn deletion_of(&self, state: &SlotState) -> Lineage {
        let shown = state.head().or(state.lineage());
        let mut deletion = shown.cloned().unwrap_or_default();
        deletion.order = deletion.order.max(self.clock_millis());
        self.succeed(&state.slot, shown, &mut deletion);
        deletion
    }

    /// Empties the slot, and records that this was meant.
    pub(super) async fn vacate(&self, state: &SlotState, deletion: Lineage) -> Result<()> {
        let recorded = self.record_deletion(&state.slot, deletion.clone()).await;
        if state.current.is_none()
            || recorded.as_ref().is_err_and(|it| it.kind() != ErrorKind::Full)
        {
            return recorded;
        }
        if let Err(error) = self.storage.remove(&state.key, state.expect()).await {
            if let Ok(Some(_)) = self.storage.read_prefix(&state.key, 0).await {
                log_untidy(self.forget_deletion(&state.slot, &deletion).await);
            }
            return Err(error);
        }
        if recorded.is_err() {
            log_untidy(self.record_deletion(&state.slot, deletion).await);
        }
        log_untidy(self.forget_old_deletions().await);
        Ok(())
    }

    /// Removes the record of `deletion`, but not that of a later one which has taken its place.
    pub(super) async fn forget_deletion(&self, slot: &str, deletion: &Lineage) -> Result<()> {
        let key = self.key(DELETED, slot, MARK_SUFFIX)?;
        let Some(record) = self.storage.read(&key).await? else { return Ok(()) };
        if !file::verify(&record.bytes).is_ok_and(|it| it.lineage.revision == deletion.revision) {
            return Ok(());
        }
        match self.storage.remove(&key, Expect::Tag(record.tag)).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            outcome => outcome,
        }
    }

    async fn record_deletion(&self, slot: &str, lineage: Lineage) -> Result<()> {
        let record =
            file::write(&Meta { lineage, ..Meta::default() }, &[], &WriteOptions::default())?;
        let key = self.key(DELETED, slot, MARK_SUFFIX)?;
        self.write_making_room(&key, record.into(), Expect::Any).await
    }

    async fn forget_old_deletions(&self) -> Result<()> {
        if self.names_in(DELETED, MARK_SUFFIX).await?.len() <= MAX_DELETIONS {
            return Ok(());
        }
        let mut deletions = self.deletions().await?;
        deletions.sort_by_key(|(_, lineage)| std::cmp::Reverse(lineage.order));
        for (slot, deletion) in deletions.iter().skip(MAX_DELETIONS) {
            // Without the record, backups that are left would bring the slot back.
            if self.items_of(super::Shelf::Backups, slot).await?.is_empty() {
                self.forget_deletion(slot, deletion).await?;
            }
        }
        Ok(())
    }
}
