//! Finds out what the slots hold, and changes nothing.

use std::collections::BTreeSet;

use super::folder::{Folder, SlotFile};
use super::fronts::Fronts;
use super::{Archived, SaveKind, Shelf, SlotInfo, SlotStatus, Slots, marks, not_found, shelves};
use crate::file::{self, Lineage, Peek, Playthrough, Revision};
use crate::storage::{Expect, Stored, block_on};
use crate::{Error, ErrorKind, Result, sort};

/// Holds the header and any ordinary metadata but for the thumbnail.
const FIRST_READ: usize = 2048;

/// How much of a file's front is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// The metadata without the thumbnail. No key is tried.
    Lineage,
    /// All that a menu shows.
    Menu,
}

/// A file that was read whole and checked.
pub(super) struct Held {
    pub key: String,
    pub stored: Stored,
    pub info: SlotInfo,
}

/// All that decides what a slot's name stands for.
pub(super) struct SlotState {
    pub slot: String,
    /// Where the slot's next save goes. A file that was copied in lies elsewhere.
    pub key: String,
    pub current: Option<Held>,
    /// Set if the slot is empty because its save was deleted.
    pub deletion: Option<Lineage>,
    /// The newest undamaged backup, if the slot's own file is damaged or lost.
    pub fallback: Option<Held>,
}

impl SlotState {
    pub async fn read(folder: &Folder, slot: &str) -> Result<Self> {
        let current = match read_file(folder, slot).await? {
            Some((file, stored)) => {
                let mut info = examine(folder, slot, &stored.bytes);
                if file.is_copied_in {
                    info.mark_as_copied_in();
                }
                Some(Held { key: file.key, stored, info })
            }
            None => None,
        };
        let deletion = if current.is_none() { marks::deletion(folder, slot).await? } else { None };
        let needs_backup = match &current {
            Some(held) => held.info.is_damaged(),
            None => deletion.is_none(),
        };
        let fallback = if needs_backup { newest_whole_backup(folder, slot).await? } else { None };
        Ok(Self { slot: slot.to_owned(), key: folder.slot_key(slot)?, current, deletion, fallback })
    }

    /// The file that stands for the slot.
    pub fn best(&self) -> Result<&Held> {
        self.fallback.as_ref().or(self.current.as_ref()).ok_or_else(not_found)
    }

    /// What lies at [`Self::key`].
    pub fn stored(&self) -> Option<&Stored> {
        self.current.as_ref().filter(|held| held.key == self.key).map(|held| &held.stored)
    }

    /// That [`Self::key`] is still as it was read.
    pub fn expect(&self) -> Expect {
        Expect::unchanged(self.stored())
    }

    /// What the slot's own file, or the record of its deletion, says of itself.
    pub fn head(&self) -> Option<&Lineage> {
        self.current.as_ref().and_then(|held| held.info.lineage()).or(self.deletion.as_ref())
    }

    /// What a new save knowingly replaces. A damaged save does not count, since the
    /// player never saw it and another device may have it whole.
    pub fn replaced(&self) -> Option<&Lineage> {
        let whole = self.best().ok().filter(|held| !held.info.is_damaged());
        whole.and_then(|held| held.info.lineage()).or(self.deletion.as_ref())
    }
}

pub(super) fn file_is_gone() -> Error {
    Error::new(ErrorKind::Truncated, "the file is gone, though it was never deleted")
}

/// Every slot as a menu shows it, newest first.
pub(super) async fn list(folder: &Folder) -> Result<Vec<SlotInfo>> {
    let mut slots = scan(folder, Depth::Menu).await?;
    slots.extend(lost_slots(folder, &slots).await?);
    let ended = marks::ended(folder).await?;
    slots.retain(|info| info.lineage().is_none_or(|it| !ended.contains(&it.playthrough)));
    sort::by(&mut slots, |a, b| b.rank().cmp(&a.rank()));
    Ok(slots)
}

/// One line of [`list`].
pub(super) async fn info(folder: &Folder, slot: &str) -> Result<Option<SlotInfo>> {
    let fronts = folder.fronts.bypass(&*folder.storage);
    let mut info = front(folder, &fronts, slot, &folder.slot_key(slot)?, Depth::Menu).await?;
    if info.is_none()
        && let Some(file) = copied_in(folder, slot).await?
    {
        info = front_of(folder, &fronts, &file, Depth::Menu).await?;
    }
    let Some(info) = info else { return lost_slot(folder, slot).await };
    match info.lineage() {
        Some(lineage) if marks::has_ended(folder, lineage.playthrough).await? => Ok(None),
        _ => Ok(Some(info)),
    }
}

pub(super) async fn exists(folder: &Folder, slot: &str) -> Result<bool> {
    match info(folder, slot).await? {
        // The storage failed before it could tell.
        Some(SlotInfo { size: 0, problem: Some(problem), .. })
            if SlotStatus::of(&problem) == SlotStatus::Unreadable =>
        {
            Err(problem)
        }
        info => Ok(info.is_some()),
    }
}

/// The saves on `shelf`, newest first.
pub(super) async fn archived(folder: &Folder, shelf: Shelf, depth: Depth) -> Result<Vec<Archived>> {
    let items = shelves::items(folder, shelf).await?;
    let prefix = shelves::prefix(folder, shelf);
    let fronts = look(folder, &prefix, depth, items.len()).await?;
    let mut found = Vec::new();
    for item in items {
        if let Some(info) = front(folder, &fronts, &item.slot, &item.key, depth).await? {
            found.push(Archived { info, shelf, key: item.key });
        }
    }
    if shelf == Shelf::Kept {
        // These are numbered by content, which says nothing of their age.
        sort::by(&mut found, |a, b| b.info.rank().cmp(&a.info.rank()));
    }
    Ok(found)
}

// For `savetool`, which shows what a menu hides.
#[doc(hidden)]
impl Slots {
    /// The key, the shelf and the state of every save file, with all its bytes checked. Each has
    /// the lineage that it was written with, even if it was copied in or its game was erased.
    pub fn examine_files(&self) -> Result<Vec<(String, Option<Shelf>, SlotInfo)>> {
        let folder = self.as_async().replica().folder;
        let mut files = Vec::new();
        for file in block_on(folder.slot_files())? {
            files.push((file.key, None, file.slot));
        }
        for shelf in shelves::ALL {
            for item in block_on(shelves::items(folder, shelf))? {
                files.push((item.key, Some(shelf), item.slot));
            }
        }
        let mut examined = Vec::new();
        for (key, shelf, slot) in files {
            let info = match block_on(folder.storage.read(&key)) {
                Ok(Some(stored)) => examine(folder, &slot, &stored.bytes),
                Ok(None) => continue,
                Err(error) => SlotInfo::failed(&slot, 0, error),
            };
            examined.push((key, shelf, info));
        }
        Ok(examined)
    }

    /// The playthroughs that were erased.
    pub fn erased_playthroughs(&self) -> Result<BTreeSet<Playthrough>> {
        block_on(marks::ended(self.as_async().replica().folder))
    }
}

/// The front of each slot's file, sorted by slot.
pub(super) async fn scan(folder: &Folder, depth: Depth) -> Result<Vec<SlotInfo>> {
    let files = folder.slot_files().await?;
    let fronts = look(folder, &folder.prefix, depth, files.len()).await?;
    let mut slots = Vec::new();
    for file in files {
        slots.extend(front_of(folder, &fronts, &file, depth).await?);
    }
    for at in 0..slots.len() {
        if slots[at].is_permadeath() && slots.iter().any(|other| is_copy_of(&slots[at], other)) {
            slots[at].mark_as_copy_of_run();
        }
    }
    Ok(slots)
}

/// The slot that holds `revision`, unless its playthrough has been played further since.
pub(super) async fn newest_with(folder: &Folder, revision: Revision) -> Result<Option<SlotInfo>> {
    let slots = scan(folder, Depth::Lineage).await?;
    let has_it = |info: &&SlotInfo| info.lineage().is_some_and(|it| it.revision == revision);
    let Some(found) = slots.iter().find(has_it) else { return Ok(None) };
    let is_overtaken = slots.iter().any(|other| {
        other.lineage().map(|it| it.playthrough) == found.lineage().map(|it| it.playthrough)
            && other.rank() > found.rank()
    });
    Ok((!is_overtaken).then(|| found.clone()))
}

/// The way to the fronts of the `count` files whose keys begin with `prefix`.
async fn look<'a>(
    folder: &'a Folder,
    prefix: &'a str,
    depth: Depth,
    count: usize,
) -> Result<Fronts<'a>> {
    match depth {
        Depth::Lineage if count > 0 => folder.fronts.look(&*folder.storage, prefix).await,
        // Thumbnails are too large to keep, and a menu should show a file that has rotted.
        _ => Ok(folder.fronts.bypass(&*folder.storage)),
    }
}

/// Whether the file of `copy` was once that of the slot `original`.
fn is_copy_of(copy: &SlotInfo, original: &SlotInfo) -> bool {
    let (Some(ours), Some(theirs)) = (copy.lineage(), original.lineage()) else { return false };
    // Of two that are equal, the one in the service's own slot is the original.
    let is_ahead =
        theirs.revision != ours.revision || SaveKind::of(&original.slot) == SaveKind::Run;
    copy.slot != original.slot && theirs.includes(ours.revision) && is_ahead
}

/// The slots that have backups but neither a file nor a record of its deletion.
pub(super) async fn lost_slots(folder: &Folder, present: &[SlotInfo]) -> Result<Vec<SlotInfo>> {
    let backups = shelves::items(folder, Shelf::Backups).await?;
    let mut candidates = BTreeSet::new();
    candidates.extend(backups.iter().map(|item| &*item.slot));
    for info in present {
        candidates.remove(&*info.slot);
    }
    let mut lost = Vec::new();
    for slot in candidates {
        lost.extend(lost_slot(folder, slot).await?);
    }
    Ok(lost)
}

/// The slot's own file, unchecked: no backup stands in for it.
pub(super) async fn read_file(folder: &Folder, slot: &str) -> Result<Option<(SlotFile, Stored)>> {
    let key = folder.slot_key(slot)?;
    if let Some(stored) = folder.storage.read(&key).await? {
        return Ok(Some((SlotFile { slot: slot.to_owned(), key, is_copied_in: false }, stored)));
    }
    let Some(file) = copied_in(folder, slot).await? else { return Ok(None) };
    Ok(folder.storage.read(&file.key).await?.map(|stored| (file, stored)))
}

/// Judges a whole file.
pub(super) fn examine(folder: &Folder, slot: &str, bytes: &[u8]) -> SlotInfo {
    let described = describe(folder, slot, bytes, bytes.len() as u64, Depth::Menu);
    let mut info = described.expect("no front is longer than its file");
    if let Err(problem) = file::verify(bytes) {
        info.problem = Some(problem.in_slot(slot));
    }
    info
}

async fn copied_in(folder: &Folder, slot: &str) -> Result<Option<SlotFile>> {
    let mut files = folder.slot_files().await?.into_iter();
    Ok(files.find(|file| file.is_copied_in && file.slot == slot))
}

async fn lost_slot(folder: &Folder, slot: &str) -> Result<Option<SlotInfo>> {
    let state = SlotState::read(folder, slot).await?;
    Ok(state.fallback.map(|_| SlotInfo::failed(slot, 0, file_is_gone())))
}

async fn newest_whole_backup(folder: &Folder, slot: &str) -> Result<Option<Held>> {
    for item in shelves::items_of(folder, Shelf::Backups, slot).await? {
        let Some(stored) = folder.storage.read(&item.key).await? else { continue };
        let info = examine(folder, slot, &stored.bytes);
        if !info.is_damaged() {
            return Ok(Some(Held { key: item.key, stored, info }));
        }
    }
    Ok(None)
}

async fn front_of(
    folder: &Folder,
    fronts: &Fronts<'_>,
    file: &SlotFile,
    depth: Depth,
) -> Result<Option<SlotInfo>> {
    let mut info = front(folder, fronts, &file.slot, &file.key, depth).await?;
    if file.is_copied_in
        && let Some(info) = &mut info
    {
        info.mark_as_copied_in();
    }
    Ok(info)
}

/// Fails only if the whole storage does; one file's trouble is its `problem`.
async fn front(
    folder: &Folder,
    fronts: &Fronts<'_>,
    slot: &str,
    key: &str,
    depth: Depth,
) -> Result<Option<SlotInfo>> {
    let mut wanted = FIRST_READ;
    loop {
        let prefix = match fronts.read_prefix(key, wanted).await {
            Ok(Some(prefix)) => prefix,
            Ok(None) => return Ok(None),
            Err(error) => match error.kind() {
                ErrorKind::Unavailable | ErrorKind::ProfileChanged => return Err(error),
                _ => return Ok(Some(SlotInfo::failed(slot, 0, error))),
            },
        };
        match describe(folder, slot, &prefix.bytes, prefix.size, depth) {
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
fn describe(
    folder: &Folder,
    slot: &str,
    front: &[u8],
    size: u64,
    depth: Depth,
) -> Result<SlotInfo, usize> {
    let options = &folder.options;
    match file::peek(front, size, (depth == Depth::Menu).then_some(&options.read)) {
        Ok(Peek::Need(more)) => Err(more),
        Ok(Peek::Found(found)) => {
            let verdict = found.access.and_then(|()| options.loadable.can_load(&found.meta));
            let mut info = SlotInfo::of(slot, size, found.meta);
            info.problem = verdict.err().map(|problem| problem.in_slot(slot));
            Ok(info)
        }
        Err(problem) => Ok(SlotInfo::failed(slot, size, problem)),
    }
}
