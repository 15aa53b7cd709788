//! Replaces or removes a slot's file, after putting what was there on a shelf.

use bytes::Bytes;
use twox_hash::XxHash3_64;

use super::change::{self, Change, fitted};
use super::folder::Folder;
use super::inspect::{Held, SlotState};
use super::packs::WholePacks;
use super::recent::Recent;
use super::{Shelf, SlotStatus, log_untidy, marks, shelves};
use crate::file::{self, Lineage};
use crate::origin::Original;
use crate::storage::Expect;
use crate::{ErrorKind, Result};

/// What becomes of the good save that a write displaces.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Displaced {
    /// It is the next generation of backups.
    Backup,
    /// It lost a conflict, and is kept for good.
    Keep,
    /// The new file is the same save under another revision, so no copy is needed.
    Same,
}

/// Puts `file` into the slot, after keeping the `originals`. After an error, the slot and the
/// shelves are as they were.
pub(super) async fn replace(
    folder: &Folder,
    state: &SlotState,
    file: Bytes,
    displaced: Displaced,
    originals: &[Original],
) -> Result<()> {
    replace_in(Change::new(folder), folder, state, file, displaced, originals).await
}

/// [`replace`] as the last step of `change`, which is undone if that fails.
pub(super) async fn replace_in(
    mut change: Change<'_>,
    folder: &Folder,
    state: &SlotState,
    file: Bytes,
    displaced: Displaced,
    originals: &[Original],
) -> Result<()> {
    let shelving =
        state.current.as_ref().and_then(|held| Some((held, shelf_for(held, displaced)?)));
    let prepared = async {
        for original in originals {
            let kept = keep_in(&mut change, folder, &original.slot, &original.file).await;
            kept.map_err(|error| error.prefixed("cannot keep the original of the loaded save"))?;
        }
        match shelving {
            Some((held, Shelf::Kept)) => {
                write_kept(&mut change, folder, &state.slot, &held.stored.bytes).await?;
                Ok(Copy::Unneeded)
            }
            Some((held, shelf)) => copy_if_it_fits(&mut change, folder, shelf, held).await,
            None => Ok(Copy::Unneeded),
        }
    };
    let copy = match prepared.await {
        Ok(copy) => copy,
        failed => return change.undo_if_failed(failed.map(drop)).await,
    };

    let replaced = state.stored().map_or(0, |stored| stored.bytes.len() as u64);
    if let Err(error) = change.write(&state.key, file.clone(), state.expect(), replaced).await {
        // A write can take effect and still report failure, even a conflict if it was sent twice.
        // The copy is then the only one, and the new packs are needed.
        if error.kind() == ErrorKind::Full || !may_hold(folder, &state.key, &file).await {
            change.undo().await;
        }
        return Err(error);
    }

    if let Some(held) = state.current.as_ref().filter(|held| held.key != state.key) {
        // The file that was copied in under another spelling has been replaced.
        log_untidy(folder.storage.remove(&held.key, Expect::Tag(held.stored.tag.clone())).await);
    }
    if let Some(deletion) = &state.deletion {
        log_untidy(marks::forget_deletion(folder, &state.slot, deletion).await);
    }
    if let Some((held, _)) = shelving {
        log_untidy(copy.make_up_for(&change, folder, held).await);
    }
    log_untidy(change::prune(folder, &state.slot).await);
    Ok(())
}

/// Empties the slot, moves its save to the trash and drops its backups.
pub(super) async fn move_to_trash(
    folder: &Folder,
    state: &SlotState,
    deletion: &Lineage,
) -> Result<()> {
    let trashed = state.best().ok().filter(|held| !held.info.is_permadeath());
    let mut change = Change::new(folder);
    let copy = match trashed {
        Some(held) => copy_if_it_fits(&mut change, folder, Shelf::Trash, held).await?,
        None => Copy::Unneeded,
    };
    if let Err(error) = vacate(folder, state, deletion).await {
        if is_still_there(folder, state).await {
            change.undo().await;
        }
        return Err(error);
    }
    log_untidy(move_backups(folder, &state.slot, None).await);
    if let Some(held) = trashed {
        log_untidy(copy.make_up_for(&change, folder, held).await);
    }
    log_untidy(change::prune(folder, &state.slot).await);
    Ok(())
}

/// Empties the slot, and records that this was meant.
pub(super) async fn vacate(folder: &Folder, state: &SlotState, deletion: &Lineage) -> Result<()> {
    mark_and_remove(folder, state, deletion).await?;
    let held = state.best().ok().map(|held| &held.info);
    log_untidy(Recent::note_removed(folder, &state.slot, held).await);
    Ok(())
}

async fn mark_and_remove(folder: &Folder, state: &SlotState, deletion: &Lineage) -> Result<()> {
    let key = marks::deletion_key(folder, &state.slot)?;
    let record = marks::encode_deletion(deletion)?;
    let Some(held) = &state.current else { return Change::write_alone(folder, &key, record).await };

    // Deleting is how a player makes room, so on a full store the record has to wait for it.
    let is_recorded = fitted(Change::write_alone(folder, &key, record.clone()).await)?;
    let unchanged = Expect::Tag(held.stored.tag.clone());
    if let Err(error) = folder.storage.remove(&held.key, unchanged).await {
        if let Ok(Some(_)) = folder.storage.read_prefix(&held.key, 0).await {
            log_untidy(marks::forget_deletion(folder, &state.slot, deletion).await);
        }
        return Err(error);
    }
    if !is_recorded {
        log_untidy(Change::write_alone(folder, &key, record).await);
    }
    log_untidy(marks::forget_old_deletions(folder).await);
    Ok(())
}

/// Whether the slot's file is known to be as `state` found it.
pub(super) async fn is_still_there(folder: &Folder, state: &SlotState) -> bool {
    let Some(held) = &state.current else { return true };
    matches!(folder.storage.read(&held.key).await, Ok(Some(now)) if now.tag == held.stored.tag)
}

/// Gives the backups of `from` to another slot, or to none.
pub(super) async fn move_backups(folder: &Folder, from: &str, to: Option<&str>) -> Result<()> {
    for item in shelves::items_of(folder, Shelf::Backups, from).await? {
        if let Some(to) = to
            && let Some(stored) = folder.storage.read(&item.key).await?
        {
            let key = shelves::key(folder, Shelf::Backups, to, item.number)?;
            folder.storage.write(&key, stored.bytes, Expect::Absent).await?;
        }
        folder.storage.remove(&item.key, Expect::Any).await?;
    }
    Ok(())
}

/// Puts a whole save file on [`Shelf::Kept`] under the name of `slot`, and gives its key.
/// A permadeath save, or one that was erased, is not kept.
pub(super) async fn keep(folder: &Folder, slot: &str, file: &Bytes) -> Result<Option<String>> {
    let mut change = Change::new(folder);
    let kept = keep_in(&mut change, folder, slot, file).await;
    change.undo_if_failed(kept).await
}

/// [`keep`] as a step of `change`.
pub(super) async fn keep_in(
    change: &mut Change<'_>,
    folder: &Folder,
    slot: &str,
    file: &Bytes,
) -> Result<Option<String>> {
    let lineage = file::verify(file)?.lineage;
    if lineage.permadeath || marks::has_ended(folder, lineage.playthrough).await? {
        return Ok(None);
    }
    write_kept(change, folder, slot, file).await.map(Some)
}

async fn write_kept(
    change: &mut Change<'_>,
    folder: &Folder,
    slot: &str,
    file: &Bytes,
) -> Result<String> {
    let key = shelves::key(folder, Shelf::Kept, slot, XxHash3_64::oneshot(file))?;
    if !is_there_already(folder, &key, file).await? {
        change.write(&key, file.clone(), Expect::Any, 0).await?;
        change.note_copy(key.clone());
    }
    Ok(key)
}

fn shelf_for(held: &Held, displaced: Displaced) -> Option<Shelf> {
    if held.info.is_permadeath() {
        return None;
    }
    match (held.info.status(), displaced) {
        (SlotStatus::Damaged, _) => Some(Shelf::Trash),
        (_, Displaced::Same) => None,
        (SlotStatus::Good, Displaced::Backup) => Some(Shelf::Backups),
        // What this game cannot load may be all that a player has of a later version.
        _ => Some(Shelf::Kept),
    }
}

/// How it went with a backup or a piece of trash, neither of which is worth failing for.
enum Copy {
    Unneeded,
    Made(String),
    /// There was no room for it under this key.
    Postponed(String),
}

impl Copy {
    /// Evicting for the copy has to wait until the operation has succeeded, or a failure would
    /// have cost older backups. By then there may also be room again.
    async fn make_up_for(self, change: &Change<'_>, folder: &Folder, held: &Held) -> Result<()> {
        let key = match self {
            Self::Postponed(key) => key,
            Self::Made(key) if change.has_evicted(&key) => key,
            Self::Made(_) | Self::Unneeded => return Ok(()),
        };
        // No root names its packs until the copy is there, and making room would delete them.
        let packs = held.info.meta.as_ref().map_or(&[][..], |meta| &meta.packs);
        let _packs = WholePacks { folder }.hold(packs)?;
        let written = Change::write_copy(folder, &key, held.stored.bytes.clone()).await;
        written.map_err(|error| error.prefixed("no copy of the previous save is kept"))
    }
}

/// Copies `held` to the backups or the trash, without evicting anything.
async fn copy_if_it_fits(
    change: &mut Change<'_>,
    folder: &Folder,
    shelf: Shelf,
    held: &Held,
) -> Result<Copy> {
    let slot = &held.info.slot;
    let is_unwanted = shelf == Shelf::Backups && folder.options.generations == 0;
    if is_unwanted || held.info.size > folder.options.archive_bytes {
        return Ok(Copy::Unneeded);
    }
    let items = shelves::rotating_items(folder).await?;
    if let Some(last) = items.iter().find(|item| item.shelf == shelf && item.slot == *slot)
        && last.size == held.info.size
        && is_there_already(folder, &last.key, &held.stored.bytes).await?
    {
        return Ok(Copy::Made(last.key.clone()));
    }
    let number = items.first().map_or(0, |item| item.number).saturating_add(1);
    let key = shelves::key(folder, shelf, slot, number)?;
    if !fitted(folder.storage.copy(&held.key, &held.stored, &key).await)? {
        return Ok(Copy::Postponed(key));
    }
    change.note_copy(key.clone());
    Ok(Copy::Made(key))
}

/// Whether an earlier attempt has left `bytes` at `key`.
async fn is_there_already(folder: &Folder, key: &str, bytes: &Bytes) -> Result<bool> {
    // Nearly always it is an older save, which its header shows.
    let front = folder.storage.read_prefix(key, 256).await?;
    if front.is_none_or(|front| !bytes.starts_with(&front.bytes))
        || folder.storage.read(key).await?.is_none_or(|stored| stored.bytes != *bytes)
    {
        return Ok(false);
    }
    // A process that was killed may have made this copy, and not made it durable.
    fitted(folder.storage.write(key, bytes.clone(), Expect::Any).await)?;
    Ok(true)
}

async fn may_hold(folder: &Folder, key: &str, file: &Bytes) -> bool {
    match folder.storage.read(key).await {
        Ok(stored) => stored.is_some_and(|stored| stored.bytes == *file),
        Err(_) => true,
    }
}
