//! Writes that may evict backups and trash to make room, and that put them back if it was in vain.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::folder::Folder;
use super::inspect::SlotState;
use super::packs::{self, Survey, with_levels};
use super::recent::Recent;
use super::shelves::{self, Item};
use super::{Shelf, log_untidy, marks};
use crate::storage::Expect;
use crate::{ErrorKind, Result};

/// Written and removed again, to learn how much a full store still takes.
const PROBE: &str = "room.probe";

/// The writes of one operation, with what it takes to undo them.
pub(super) struct Change<'a> {
    folder: &'a Folder,
    /// The keys of the copies that the operation has made.
    made: Vec<String>,
    /// Oldest first, with their contents unless the operation had made them itself. A later copy
    /// can have the key of a backup that was evicted before it.
    evicted: Vec<(String, Option<Bytes>)>,
    may_evict_records: bool,
}

impl<'a> Change<'a> {
    pub fn new(folder: &'a Folder) -> Self {
        Self { folder, made: Vec::new(), evicted: Vec::new(), may_evict_records: true }
    }

    /// A change of one write.
    pub async fn write_alone(folder: &'a Folder, key: &str, bytes: Bytes) -> Result<()> {
        let mut change = Self::new(folder);
        let written = change.write(key, bytes, Expect::Any, 0).await;
        change.undo_if_failed(written).await
    }

    /// [`Self::write_alone`] for a backup or a piece of trash, which is worth less than the
    /// record of a deletion.
    pub async fn write_copy(folder: &'a Folder, key: &str, bytes: Bytes) -> Result<()> {
        let mut change = Self { may_evict_records: false, ..Self::new(folder) };
        let written = change.write(key, bytes, Expect::Any, 0).await;
        change.undo_if_failed(written).await
    }

    /// Has [`Self::undo`] remove `key`.
    pub fn note_copy(&mut self, key: String) {
        self.made.push(key);
    }

    pub fn has_evicted(&self, key: &str) -> bool {
        self.evicted.iter().any(|(evicted, _)| evicted == key)
    }

    /// Writes `bytes` in the place of `replaced` bytes. On a full store it evicts, oldest first,
    /// each save with the packs that only it needs. It does so only if that can make room, and
    /// never to a slot's last good save.
    pub async fn write(
        &mut self,
        key: &str,
        bytes: Bytes,
        expect: Expect,
        replaced: u64,
    ) -> Result<()> {
        let storage = &self.folder.storage;
        let full = match storage.write(key, bytes.clone(), expect.clone()).await {
            Err(error) if error.kind() == ErrorKind::Full => error,
            outcome => return outcome,
        };
        let attempt = || storage.write(key, bytes.clone(), expect.clone());
        let mut survey = Survey::take(self.folder).await?;
        // The packs of what has been evicted are not deleted for good, since it may be put back.
        if self.evicted.is_empty()
            && let Some(survey) = &mut survey
            && with_levels(survey.delete_needless()).await? > 0
            && fitted(attempt().await)?
        {
            return Ok(());
        }
        let (keys, sizes): (Vec<String>, Vec<u64>) =
            evictable(self.folder, self.may_evict_records).await?.into_iter().unzip();
        let in_packs = survey.as_ref().map_or(0, |survey| survey.bytes_without(&keys));
        let at_most_freed = replaced + sizes.iter().sum::<u64>() + in_packs;
        if (keys.is_empty() && in_packs == 0)
            || !self.could_make_room(&bytes, at_most_freed).await?
        {
            return Err(full);
        }
        let mut keys = keys.into_iter();
        loop {
            // The packs that only the evicted saves need go before another save does. They go one
            // by one, so that memory holds little more than the room that is needed.
            let pack = match &mut survey {
                Some(survey) => with_levels(survey.next_needless()).await?,
                None => None,
            };
            let next = pack.map(|pack| packs::key_of(self.folder, &pack)).or_else(|| keys.next());
            let Some(evicted) = next else { return Err(full) };
            let Some(stored) = storage.read(&evicted).await? else { continue };
            let was_there = !self.made.contains(&evicted);
            self.evicted.push((evicted.clone(), was_there.then_some(stored.bytes)));
            storage.remove(&evicted, Expect::Any).await?;
            if let Some(survey) = &mut survey {
                survey.forget(&evicted);
            }
            if fitted(attempt().await)? {
                return Ok(());
            }
        }
    }

    pub async fn undo_if_failed<T>(self, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            self.undo().await;
        }
        outcome
    }

    /// Removes the copies, and puts back as much of what was evicted as fits, newest first.
    pub async fn undo(self) {
        let storage = &self.folder.storage;
        for key in &self.made {
            log_untidy(storage.remove(key, Expect::Any).await);
        }
        for (key, bytes) in self.evicted.into_iter().rev() {
            if let Some(bytes) = bytes {
                log_untidy(storage.write(&key, bytes, Expect::Absent).await);
            }
        }
    }

    /// Whether `bytes` would fit once `freed` bytes have gone.
    async fn could_make_room(&self, bytes: &Bytes, freed: u64) -> Result<bool> {
        if let Some(free) = self.folder.storage.free_bytes() {
            return Ok(i128::from(free) + i128::from(freed) >= bytes.len() as i128);
        }
        let shortfall = bytes.slice(..(bytes.len() as u64).saturating_sub(freed) as usize);
        if self.takes(Bytes::from_static(b"?")).await? {
            return Ok(shortfall.is_empty() || self.takes(shortfall).await?);
        }
        // It takes nothing at all. It may count files or be just full, or it may be over its limit
        // and swallow whatever is freed. Try that on the one file whose loss costs no save.
        let storage = &self.folder.storage;
        let key = Recent::key(self.folder);
        let Some(stored) = storage.read(&key).await? else { return Ok(false) };
        storage.remove(&key, Expect::Any).await?;
        fitted(storage.write(&key, stored.bytes, Expect::Any).await)
    }

    async fn takes(&self, bytes: Bytes) -> Result<bool> {
        let key = format!("{}{PROBE}", self.folder.prefix);
        let written = self.folder.storage.write(&key, bytes, Expect::Any).await;
        // Also after a refusal, since a crash may have left an earlier one.
        self.folder.storage.remove(&key, Expect::Any).await?;
        fitted(written)
    }
}

/// Whether a write found room. Any other failure stays one.
pub(super) fn fitted(written: Result<()>) -> Result<bool> {
    match written {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::Full => Ok(false),
        Err(error) => Err(error),
    }
}

/// Brings the generations of `slot`, and the shelves as a whole, back within their limits.
pub(super) async fn prune(folder: &Folder, slot: &str) -> Result<()> {
    let mut generation = 0;
    let mut remaining = Vec::new();
    for item in shelves::rotating_items(folder).await? {
        if item.shelf == Shelf::Backups && item.slot == slot {
            generation += 1;
            if generation > folder.options.generations {
                match folder.options.generations {
                    0 => folder.storage.remove(&item.key, Expect::Any).await?,
                    // The next save, or a deletion of the other backups, makes this last.
                    _ => folder.storage.discard(&item.key).await?,
                }
                continue;
            }
        }
        remaining.push(item);
    }
    let mut total: u64 = remaining.iter().map(|item| item.size).sum();
    while total > folder.options.archive_bytes
        && let Some(oldest) = remaining.pop()
    {
        if oldest.shelf != Shelf::Backups || !needed_backup(folder, &oldest.slot).await.is(&oldest)
        {
            folder.storage.remove(&oldest.key, Expect::Any).await?;
            total -= oldest.size;
        }
    }
    Ok(())
}

/// Deletes the packs that nothing needs. Backups and trash go too, oldest first, while the packs
/// that only they need are over the shelves' limit.
pub(super) async fn tidy_packs(folder: &Folder) -> Result<()> {
    let Some(survey) = Survey::take(folder).await? else { return Ok(()) };
    with_levels(tidy_surveyed(folder, survey)).await
}

async fn tidy_surveyed(folder: &Folder, mut survey: Survey<'_>) -> Result<()> {
    survey.delete_needless().await?;
    let rotating =
        Vec::from_iter(shelves::rotating_items(folder).await?.into_iter().map(|it| it.key));
    let mut excess = survey.bytes_without(&rotating).saturating_sub(folder.options.archive_bytes);
    if excess == 0 {
        return Ok(());
    }
    let keys = Vec::from_iter(evictable(folder, false).await?.into_iter().map(|(key, _)| key));
    excess = excess.min(survey.bytes_without(&keys));
    for key in keys {
        if excess > 0 && survey.names_packs(&key) {
            folder.storage.remove(&key, Expect::Any).await?;
            survey.forget(&key);
            excess = excess.saturating_sub(survey.delete_needless().await?);
        }
    }
    Ok(())
}

/// The keys and sizes of what may go, first to last: backups and trash but for the backups that
/// stand in for damaged slots, and then the records of deletions. A store that counts files would
/// otherwise gain no room from a deletion.
async fn evictable(folder: &Folder, with_records: bool) -> Result<Vec<(String, u64)>> {
    let mut items = shelves::rotating_items(folder).await?;
    let mut slots = BTreeSet::new();
    for backup in items.iter().filter(|item| item.shelf == Shelf::Backups) {
        slots.insert(backup.slot.clone());
    }
    for slot in &slots {
        let needed = needed_backup(folder, slot).await;
        items.retain(|item| item.shelf != Shelf::Backups || item.slot != *slot || !needed.is(item));
    }
    let mut keys: Vec<_> = items.into_iter().rev().map(|item| (item.key, item.size)).collect();
    if !with_records {
        return Ok(keys);
    }
    // Without its record, backups that are left would bring a slot back.
    let records = marks::deletion_records(folder).await?.into_iter();
    keys.extend(records.filter(|record| !slots.contains(&record.slot)).map(|it| (it.key, it.size)));
    Ok(keys)
}

/// Which backup is the last undamaged save of its slot.
enum Needed {
    None,
    Key(String),
    /// The slot cannot be read, so any may be.
    Unknown,
}

impl Needed {
    fn is(&self, backup: &Item) -> bool {
        match self {
            Self::None => false,
            Self::Key(key) => *key == backup.key,
            Self::Unknown => true,
        }
    }
}

async fn needed_backup(folder: &Folder, slot: &str) -> Needed {
    match SlotState::read(folder, slot).await {
        Ok(state) => state.fallback.map_or(Needed::None, |backup| Needed::Key(backup.key)),
        Err(_) => Needed::Unknown,
    }
}
