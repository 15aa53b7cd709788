//! Finds out what the slots hold, and changes nothing.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::{AsyncSlots, SAVE_SUFFIX, Shelf, SlotInfo, SlotStatus, in_slot, not_found};
use crate::file::{self, Lineage, Peek};
use crate::storage::{Expect, Stored};
use crate::{Error, ErrorKind, Result};

/// Holds the header and any ordinary metadata but for the thumbnail.
const FIRST_READ: usize = 2048;

/// A file that was read whole and checked.
pub(super) struct Held {
    pub key: String,
    pub stored: Stored,
    pub info: SlotInfo,
}

/// All that decides what a slot's name stands for.
pub(super) struct SlotState {
    pub slot: String,
    pub key: String,
    pub current: Option<Held>,
    /// Set if the slot is empty because its save was deleted.
    pub deletion: Option<Lineage>,
    /// The newest undamaged backup, if the slot's own file is damaged or lost.
    pub fallback: Option<Held>,
}

impl SlotState {
    /// The file that stands for the slot.
    pub fn best(&self) -> Result<&Held> {
        self.fallback.as_ref().or(self.current.as_ref()).ok_or_else(not_found)
    }

    /// That the slot's own file is still as it was read.
    pub fn expect(&self) -> Expect {
        Expect::unchanged(self.current.as_ref().map(|held| &held.stored))
    }

    /// What the slot's own file, or the record of its deletion, says of itself.
    pub fn head(&self) -> Option<&Lineage> {
        self.current.as_ref().and_then(|held| held.info.lineage()).or(self.deletion.as_ref())
    }

    /// What a new save knowingly replaces. A damaged save does not count, since the
    /// player never saw it and another device may have it whole.
    pub fn lineage(&self) -> Option<&Lineage> {
        let whole = self.best().ok().filter(|held| !held.info.is_damaged());
        whole.and_then(|held| held.info.lineage()).or(self.deletion.as_ref())
    }
}

pub(super) fn file_is_gone() -> Error {
    Error::new(ErrorKind::Truncated, "the file is gone, though it was never deleted")
}

impl AsyncSlots {
    /// See [`Slots::list`](super::Slots::list).
    pub async fn list(&self) -> Result<Vec<SlotInfo>> {
        let mut slots = self.scan(true).await?;
        slots.extend(self.lost_slots(&slots).await?);
        let ended = self.ended_playthroughs().await?;
        slots.retain(|info| info.lineage().is_none_or(|it| !ended.contains(&it.playthrough)));
        slots.sort_by_key(|info| Reverse(info.order()));
        Ok(slots)
    }

    /// See [`Slots::exists`](super::Slots::exists).
    pub async fn exists(&self, slot: &str) -> Result<bool> {
        match self.info(slot).await? {
            // The storage failed before it could tell.
            Some(SlotInfo { size: 0, problem: Some(problem), .. })
                if SlotStatus::of(&problem) == SlotStatus::Unreadable =>
            {
                Err(problem)
            }
            info => Ok(info.is_some()),
        }
    }

    /// See [`Slots::info`](super::Slots::info).
    pub async fn info(&self, slot: &str) -> Result<Option<SlotInfo>> {
        in_slot(slot, async {
            let Some(info) = self.front(slot, &self.slot_key(slot)?, true).await? else {
                return self.lost(slot).await;
            };
            match info.lineage() {
                Some(lineage) if self.has_ended(lineage.playthrough).await? => Ok(None),
                _ => Ok(Some(info)),
            }
        })
        .await
    }

    async fn lost(&self, slot: &str) -> Result<Option<SlotInfo>> {
        let fallback = self.state(slot).await?.fallback;
        Ok(fallback.map(|_| SlotInfo::failed(slot, 0, file_is_gone())))
    }

    /// The front of each slot's file, by name. Only a `full` scan reads thumbnails and tries keys.
    pub(super) async fn scan(&self, full: bool) -> Result<Vec<SlotInfo>> {
        let mut slots = Vec::new();
        for (slot, key) in self.names_in("", SAVE_SUFFIX).await? {
            slots.extend(self.front(&slot, &key, full).await?);
        }
        Ok(slots)
    }

    /// The slots that have backups but neither a file nor a record of its deletion.
    pub(super) async fn lost_slots(&self, present: &[SlotInfo]) -> Result<Vec<SlotInfo>> {
        let backups = self.items(Shelf::Backups).await?;
        let mut candidates: BTreeSet<&str> = backups.iter().map(|item| &*item.slot).collect();
        for info in present {
            candidates.remove(&*info.slot);
        }
        let mut lost = Vec::new();
        for slot in candidates {
            lost.extend(self.lost(slot).await?);
        }
        Ok(lost)
    }

    /// Fails only if the whole storage does; one file's trouble is its `problem`.
    pub(super) async fn front(
        &self,
        slot: &str,
        key: &str,
        full: bool,
    ) -> Result<Option<SlotInfo>> {
        let mut wanted = FIRST_READ;
        loop {
            let prefix = match self.storage.read_prefix(key, wanted).await {
                Ok(Some(prefix)) => prefix,
                Ok(None) => return Ok(None),
                Err(error) => match error.kind() {
                    ErrorKind::Unavailable | ErrorKind::ProfileChanged => return Err(error),
                    _ => return Ok(Some(SlotInfo::failed(slot, 0, error))),
                },
            };
            match self.describe(slot, &prefix.bytes, prefix.size, full) {
                Ok(info) => return Ok(Some(info)),
                Err(more) if more > wanted => wanted = more,
                Err(_) => {
                    let short = Error::new(ErrorKind::Io, "the storage gave part of the file");
                    return Ok(Some(SlotInfo::failed(slot, prefix.size, short)));
                }
            }
        }
    }

    /// What `front` says, or how many bytes that takes.
    fn describe(&self, slot: &str, front: &[u8], size: u64, full: bool) -> Result<SlotInfo, usize> {
        match file::peek(front, size, full.then_some(&self.options.read)) {
            Ok(Peek::Need(more)) => Err(more),
            Ok(Peek::Found(found)) => {
                let verdict = found.access.and_then(|()| (self.options.loadable)(&found.meta));
                let problem = verdict.err().map(|problem| problem.in_slot(slot));
                Ok(SlotInfo { slot: slot.to_owned(), size, meta: Some(found.meta), problem })
            }
            Err(problem) => Ok(SlotInfo::failed(slot, size, problem)),
        }
    }

    /// Judges a whole file.
    pub(super) fn examine(&self, slot: &str, bytes: &[u8]) -> SlotInfo {
        let size = bytes.len() as u64;
        let described = self.describe(slot, bytes, size, true);
        let mut info = described.expect("no front is longer than its file");
        if let Err(problem) = file::verify(bytes) {
            info.problem = Some(problem.in_slot(slot));
        }
        info
    }

    pub(super) async fn hold(&self, slot: &str, key: &str) -> Result<Option<Held>> {
        let Some(stored) = self.storage.read(key).await? else { return Ok(None) };
        Ok(Some(Held { key: key.to_owned(), info: self.examine(slot, &stored.bytes), stored }))
    }

    pub(super) async fn state(&self, slot: &str) -> Result<SlotState> {
        let key = self.slot_key(slot)?;
        let current = self.hold(slot, &key).await?;
        let deletion = if current.is_none() { self.deletion(slot).await? } else { None };
        let mut fallback = None;
        if current.as_ref().map_or(deletion.is_none(), |held| held.info.is_damaged()) {
            for item in self.items_of(Shelf::Backups, slot).await? {
                fallback = self.hold(slot, &item.key).await?.filter(|held| !held.info.is_damaged());
                if fallback.is_some() {
                    break;
                }
            }
        }
        Ok(SlotState { slot: slot.to_owned(), key, current, deletion, fallback })
    }
}
