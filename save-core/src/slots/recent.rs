//! Remembers which slots were played last, for when their own files can no longer say.
//!
//! A file whose front is damaged has no age. Without this record, every Continue would have to
//! warn that it might have been the newest. The record also keeps the order of a deleted save,
//! so that later saves stay above it if it is brought back, but not its name. So a slot that is
//! named here and has no file has lost it.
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
/// Stands for a slot that was emptied on purpose. No slot can have this name.
const REMOVED: &str = "";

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

    /// The slots that should each have a file, newest first.
    pub fn slots(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(slot, _)| &**slot).filter(|slot| *slot != REMOVED)
    }

    /// Whether the unreadable file of `lost` may have been later than the save of `order` that
    /// was found in `found`.
    pub fn may_be_later(&self, lost: &str, found: &str, order: u64) -> bool {
        match self.position(lost) {
            Some(0) => true,
            Some(at) if self.0[at].1 == order => self.position(found).is_some_and(|it| at < it),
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

    /// Records that `slot` was emptied on purpose, and the exact order of the save that it `held`.
    ///
    /// The mark of the deletion says so too, but a full store evicts that.
    pub async fn note_removed(folder: &Folder, slot: &str, held: Option<&SlotInfo>) -> Result<()> {
        let known = Self::read(folder).await?;
        let mut next = known.updated(held.map_or(&[], std::slice::from_ref));
        if next.highest_order() <= known.highest_order() {
            next = known.clone();
        }
        if let Some(at) = next.position(slot) {
            next.0[at].0 = REMOVED.to_owned();
        }
        if next == known { Ok(()) } else { next.write(folder).await }
    }

    fn position(&self, slot: &str) -> Option<usize> {
        self.0.iter().position(|(known, _)| known == slot)
    }

    fn updated(&self, slots: &[SlotInfo]) -> Self {
        // The autosaves of a game that stands still share an order, and their times decide.
        let mut slots = Vec::from_iter(slots);
        sort::by(&mut slots, |a, b| b.rank().cmp(&a.rank()));
        let mut played = Vec::new();
        for info in slots {
            if let Some(lineage) = info.lineage().filter(|lineage| lineage.is_played()) {
                played.push((info.slot.clone(), lineage.order));
            }
        }
        let highest = played.iter().map(|(_, order)| *order).max().unwrap_or(0);
        for (at, (slot, order)) in self.0.iter().enumerate() {
            // This also keeps only the first that was removed, which has the highest order.
            if played.iter().any(|(listed, _)| listed == slot) {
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
