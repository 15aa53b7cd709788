//! Moves saves between slots, the shelves and the outside.

use std::io::Write;

use bytes::Bytes;

use super::change::{self, Change, fitted};
use super::commit::{self, Displaced};
use super::folder::{Folder, millis_of};
use super::inspect::{self, Depth, SlotState};
use super::recent::Recent;
use super::save::{check_admission, check_replace, highest_order};
use super::session::Session;
use super::{
    Archived, Replace, Shelf, SlotInfo, in_slot, info, log_untidy, marks, not_found, packs, shelves,
};
use crate::file::{self, Compression, Lineage, Meta, Playthrough};
use crate::storage::Expect;
use crate::{Result, Snapshot};

/// How a file comes into a slot.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source<'a> {
    /// From this slot, which it is about to leave. It stays as old as it is.
    Moved(&'a str),
    /// From another slot or the trash. It stays as old as it is.
    Copied,
    /// From a shelf, as the newest save: the player wants to go on from it.
    Recovered,
    /// From outside. It ranks below every save that was played.
    Imported,
}

pub(super) async fn copy(folder: &Folder, session: &Session, from: &str, to: &str) -> Result<()> {
    let (file, is_copied_in) = in_slot(from, copyable_file(folder, from)).await?;
    let source = if is_copied_in { Source::Imported } else { Source::Copied };
    place(folder, session, to, file, Replace::Nothing, source).await
}

pub(super) async fn rename(folder: &Folder, session: &Session, from: &str, to: &str) -> Result<()> {
    let state = SlotState::read(folder, from).await?;
    let held = state.best()?;
    // A new revision would make a good save of a copy.
    if held.info.is_permadeath() {
        let slots = inspect::scan(folder, Depth::Lineage).await?;
        if slots.iter().any(|info| info.slot == from && info.is_copy_of_run) {
            return Err(info::copy_of_a_run());
        }
    }
    place(folder, session, to, held.stored.bytes.clone(), Replace::Nothing, Source::Moved(from))
        .await?;
    if let Err(error) = commit::vacate(folder, &state, &deletion_of(folder, session, &state)).await
    {
        if commit::is_still_there(folder, &state).await {
            log_untidy(Recent::note_removed(folder, to, None).await);
            log_untidy(folder.storage.remove(&folder.slot_key(to)?, Expect::Any).await);
        }
        return Err(error);
    }
    log_untidy(commit::move_backups(folder, from, Some(to)).await);
    Ok(())
}

pub(super) async fn delete(folder: &Folder, session: &Session, slot: &str) -> Result<()> {
    let state = SlotState::read(folder, slot).await?;
    state.best()?;
    move_to_trash(folder, session, &state, &deletion_of(folder, session, &state)).await
}

pub(super) async fn move_to_trash(
    folder: &Folder,
    session: &Session,
    state: &SlotState,
    deletion: &Lineage,
) -> Result<()> {
    // Deleting is how a player makes room, so it must work on a full store.
    fitted(keep_originals(folder, session).await)?;
    commit::move_to_trash(folder, state, deletion).await?;
    if let Ok(deleted) = state.best() {
        free_packs(folder, &deleted.info).await;
    }
    Ok(())
}

pub(super) async fn discard(folder: &Folder, archived: &Archived) -> Result<()> {
    folder.storage.remove(&archived.key, Expect::Any).await?;
    free_packs(folder, &archived.info).await;
    Ok(())
}

/// Deletes the packs that only the `removed` save needed.
async fn free_packs(folder: &Folder, removed: &SlotInfo) {
    if cfg!(feature = "levels") && !removed.packs().is_empty() {
        packs::note_named(removed.packs());
        log_untidy(change::tidy_packs(folder).await);
    }
}

pub(super) async fn undelete(folder: &Folder, session: &Session, slot: &str) -> Result<()> {
    let items = shelves::items_of(folder, Shelf::Trash, slot).await?;
    let key = &items.first().ok_or_else(not_found)?.key;
    let stored = folder.storage.read(key).await?.ok_or_else(not_found)?;
    place(folder, session, slot, stored.bytes, Replace::Nothing, Source::Copied).await?;
    log_untidy(folder.storage.remove(key, Expect::Any).await);
    Ok(())
}

pub(super) async fn recover(
    folder: &Folder,
    session: &Session,
    archived: &Archived,
    slot: &str,
    replace: Replace,
) -> Result<()> {
    let file = folder.storage.read(&archived.key).await?.ok_or_else(not_found)?.bytes;
    check(folder, slot, &file)?;
    // Held so that its packs stay, should making room evict the file itself.
    let _opened = packs::open(folder, file.clone()).await?;
    place(folder, session, slot, file, replace, Source::Recovered).await
}

pub(super) async fn read_archived(folder: &Folder, archived: &Archived) -> Result<Snapshot> {
    let file = folder.storage.read(&archived.key).await?.ok_or_else(not_found)?.bytes;
    check(folder, &archived.info.slot, &file)?;
    Ok(packs::open(folder, file).await?.snapshot)
}

pub(super) async fn export(folder: &Folder, slot: &str, out: &mut impl Write) -> Result<()> {
    let (file, _) = copyable_file(folder, slot).await?;
    // A file that this game cannot read goes as it is.
    if file::read_meta(&file).is_ok_and(|meta| !meta.packs.is_empty()) {
        return packs::open(folder, file).await?.snapshot.write_to(out, &folder.options.write);
    }
    out.write_all(&file)?;
    Ok(out.flush()?)
}

pub(super) async fn import(
    folder: &Folder,
    session: &Session,
    slot: &str,
    file: Bytes,
    replace: Replace,
) -> Result<()> {
    let file = file::to_file(file)?;
    check(folder, slot, &file)?;
    let snapshot = Snapshot::from_bytes_with(file.clone(), &folder.options.read)?;
    if snapshot.meta().lineage.permadeath {
        return Err(info::copy_of_a_run());
    }
    folder.judge_import(&snapshot)?;
    // Placing a file does not unpack it, so another compression than the usual one comes first.
    let writing = &folder.options.write;
    let file = match writing.compression {
        Compression::Default => file,
        Compression::None | Compression::Smallest => snapshot.to_bytes_with(writing)?.into(),
    };
    place(folder, session, slot, file, replace, Source::Imported).await
}

pub(super) async fn erase_playthrough(
    folder: &Folder,
    session: &Session,
    playthrough: Playthrough,
) -> Result<()> {
    // The mark comes first, so that a crash cannot leave a save to return to.
    // On a full store it has to wait for the room that the erasure makes.
    let mark = marks::ended_key(folder, playthrough)?;
    let is_marked = fitted(folder.storage.write(&mark, marks::ENDED_MARK, Expect::Any).await)?;
    for info in inspect::scan(folder, Depth::Lineage).await? {
        // Whose a damaged file is, only its backups tell.
        if info.lineage().is_none_or(|lineage| lineage.playthrough == playthrough) {
            in_slot(&info.slot, erase_slot(folder, session, &info.slot, playthrough)).await?;
        }
    }
    for shelf in shelves::ALL {
        for archived in inspect::archived(folder, shelf, Depth::Menu).await? {
            if archived.info.lineage().is_some_and(|lineage| lineage.playthrough == playthrough) {
                folder.storage.remove(&archived.key, Expect::Any).await?;
            }
        }
    }
    packs::erase(folder, playthrough).await?;
    if !is_marked {
        Change::write_alone(folder, &mark, marks::ENDED_MARK).await?;
    }
    Ok(())
}

/// Keeps the file of each loaded save whose restore migrated, salvaged or dropped data.
pub(super) async fn keep_originals(folder: &Folder, session: &Session) -> Result<()> {
    for original in session.originals.waiting() {
        let kept = in_slot(&original.slot, commit::keep(folder, &original.slot, &original.file));
        kept.await
            .map_err(|error| error.prefixed("cannot keep the original of the loaded save"))?;
        session.originals.forget(&[original]);
    }
    Ok(())
}

/// Puts a file into `slot` as a new revision, so that sync sees it follow what was there.
pub(super) async fn place(
    folder: &Folder,
    session: &Session,
    slot: &str,
    file: Bytes,
    replace: Replace,
    source: Source<'_>,
) -> Result<()> {
    in_slot(slot, async {
        let state = SlotState::read(folder, slot).await?;
        check_replace(session, session.game().as_ref(), &state, replace)?;
        let mut slots = inspect::scan(folder, Depth::Lineage).await?;
        let moved = slots.extract_if(.., |info| source == Source::Moved(&info.slot)).next();
        let recent = Recent::read(folder).await?;

        let mut meta = inspect::examine(folder, slot, &file).meta.unwrap_or_default();
        let is_stray = meta.lineage.revision.run == 0 || moved.is_some_and(|it| it.is_copied_in);
        meta.lineage.playthrough = session.playthrough_of(folder, &meta.lineage);
        // It takes a turn in a rotation again only if it returns to one.
        meta.lineage.automatic &= state.deletion.as_ref().is_some_and(|it| it.automatic);
        if source == Source::Recovered {
            meta.lineage.order = session.next_order(folder, highest_order(&slots, &recent));
            meta.lineage.mark_played();
        } else if source == Source::Imported || is_stray {
            rank_as_import(&mut meta);
        }
        check_admission(folder, slot, &meta.lineage, &slots).await?;
        session.give_revision(folder, slot, state.replaced(), &mut meta.lineage);

        // A file that this game cannot open moves as it is.
        let options = &folder.options;
        let stamped = file::rewrite(file.clone(), &meta, &options.read, &options.write);
        let file = stamped.map_or(file, Bytes::from);
        let originals = session.originals.waiting();
        commit::replace(folder, &state, file.clone(), Displaced::Backup, &originals).await?;
        session.originals.forget(&originals);

        slots.retain(|info| info.slot != slot);
        slots.push(inspect::examine(folder, slot, &file));
        log_untidy(recent.follow(folder, &slots).await);
        Ok(())
    })
    .await
}

/// Imports rank below the saves that were played, and among themselves as they did at home.
pub(super) fn rank_as_import(meta: &mut Meta) {
    meta.lineage.mark_unplayed();
    meta.lineage.automatic = false;
    if meta.lineage.order == 0 {
        meta.lineage.order = meta.saved_at.map_or(0, millis_of);
    }
}

/// A deletion is one more revision of its slot.
fn deletion_of(folder: &Folder, session: &Session, state: &SlotState) -> Lineage {
    let shown = state.head().or(state.replaced());
    let mut deletion = shown.cloned().unwrap_or_default();
    deletion.order = deletion.order.max(folder.clock_millis());
    session.give_revision(folder, &state.slot, shown, &mut deletion);
    deletion
}

async fn erase_slot(
    folder: &Folder,
    session: &Session,
    slot: &str,
    playthrough: Playthrough,
) -> Result<()> {
    let state = SlotState::read(folder, slot).await?;
    let owner = state.head().or(state.replaced()).map(|lineage| lineage.playthrough);
    // A rotation's file may be too damaged to say whose it is, but its name does.
    if owner.or(super::Rotation::of(slot).map(|(_, owner)| owner)) == Some(playthrough) {
        commit::vacate(folder, &state, &deletion_of(folder, session, &state)).await?;
    }
    Ok(())
}

/// The file that a load would read, and whether it was copied into the folder.
async fn copyable_file(folder: &Folder, slot: &str) -> Result<(Bytes, bool)> {
    let state = SlotState::read(folder, slot).await?;
    let held = state.best()?;
    match &held.info.problem {
        Some(damage) if held.info.is_damaged() => Err(damage.clone()),
        _ if held.info.is_permadeath() => Err(info::copy_of_a_run()),
        _ => Ok((held.stored.bytes.clone(), held.info.is_copied_in)),
    }
}

/// Checks a file as a load would, but for its contents.
fn check(folder: &Folder, slot: &str, file: &[u8]) -> Result<()> {
    inspect::examine(folder, slot, file).problem.map_or(Ok(()), Err)
}
