//! Remembers which slots were played last, for when their own files can no longer say.
//!
//! A file whose front is damaged has no age. Without this record, every Continue would have to
//! warn that it might have been the newest. The record also keeps the order of a deleted save,
//! so that later saves stay above it if it is brought back.
//!
//! It is rewritten only when the sequence of slots changes, so saving again to one slot costs
//! no second write. The order that it gives for the first slot may therefore be too low.

use twox_hash::XxHash3_64;

use super::SlotInfo;
use super::folder::Folder;
use crate::storage::Expect;
use crate::{Result, sort};

const FILE: &str = "recent.mark";
const MAX_SLOTS: usize = 32;

/// Slots with the order of their saves, newest first.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Recent(Vec<(String, u64)>);

impl Recent {
    pub fn key(folder: &Folder) -> String {
        format!("{}{FILE}", folder.prefix)
    }

    /// A record that is missing or damaged knows nothing.
    pub async fn read(folder: &Folder) -> Result<Self> {
        let stored = folder.storage.read(&Self::key(folder)).await?;
        Ok(stored.and_then(|stored| Self::decode(&stored.bytes)).unwrap_or_default())
    }

    pub fn highest_order(&self) -> u64 {
        self.0.first().map_or(0, |(_, order)| *order)
    }

    /// Whether the unreadable file of `lost` may have been later than the save of `order` that
    /// was found in `found`.
    pub fn may_be_later(&self, lost: &str, found: &str, order: u64) -> bool {
        match self.position(lost) {
            Some(0) => true,
            Some(at) => self.0[at].1 > order,
            None => self.position(found).is_none(),
        }
    }

    /// Brings the record up to date with `slots`, if their sequence has changed.
    pub async fn follow(&self, folder: &Folder, slots: &[SlotInfo]) -> Result<()> {
        let next = self.updated(slots);
        if next.0.iter().map(|(slot, _)| slot).eq(self.0.iter().map(|(slot, _)| slot)) {
            return Ok(());
        }
        next.write(folder).await
    }

    /// Records the exact order of a save that is about to be deleted.
    pub async fn remember(&self, folder: &Folder, deleted: &SlotInfo) -> Result<()> {
        let next = self.updated(std::slice::from_ref(deleted));
        if next.highest_order() > self.highest_order() { next.write(folder).await } else { Ok(()) }
    }

    fn position(&self, slot: &str) -> Option<usize> {
        self.0.iter().position(|(known, _)| known == slot)
    }

    fn updated(&self, slots: &[SlotInfo]) -> Self {
        let mut played = Vec::new();
        for info in slots {
            if let Some(lineage) = info.lineage().filter(|lineage| lineage.is_played()) {
                played.push((info.slot.clone(), lineage.order));
            }
        }
        let highest = played.iter().map(|(_, order)| *order).max().unwrap_or(0);
        for (at, (slot, order)) in self.0.iter().enumerate() {
            if played.iter().any(|(readable, _)| readable == slot) {
                continue;
            }
            // The first may have been saved again since, up to the save that now displaces it.
            let order = if at == 0 { highest.saturating_sub(1).max(*order) } else { *order };
            played.push((slot.clone(), order));
        }
        sort::by(&mut played, |(_, a), (_, b)| b.cmp(a));
        played.truncate(MAX_SLOTS);
        Self(played)
    }

    async fn write(&self, folder: &Folder) -> Result<()> {
        let key = Self::key(folder);
        let mut bytes = postcard::to_stdvec(&self.0).expect("a list can be written to memory");
        bytes.extend(XxHash3_64::oneshot(&bytes).to_le_bytes());
        if let Err(error) = folder.storage.write(&key, bytes.into(), Expect::Any).await {
            // No record is better than a wrong one.
            folder.storage.remove(&key, Expect::Any).await?;
            return Err(error);
        }
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (list, checksum) = bytes.split_last_chunk()?;
        if XxHash3_64::oneshot(list).to_le_bytes() != *checksum {
            return None;
        }
        postcard::from_bytes(list).ok().map(Self)
    }
}
