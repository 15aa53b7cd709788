//! Reads a slot, or the newest backup that is still good, and finds the save to continue from.

use std::cmp::Reverse;

use bytes::Bytes;

use super::folder::Folder;
use super::game::Tick;
use super::inspect::{self, Depth, file_is_gone};
use super::packs::{self, Opened};
use super::recent::Recent;
use super::session::Session;
use super::{
    Loaded, Rotation, Shelf, SlotInfo, in_slot, info, is_damage, manage, marks, not_found, shelves,
};
use crate::file::{Lineage, Playthrough};
use crate::origin::Original;
use crate::{Error, ErrorKind, Result, Snapshot, sort};

/// One load, with the slots as they were before it read any save whole. A write in between is
/// therefore never taken as seen.
pub(super) struct Load<'a> {
    folder: &'a Folder,
    session: &'a Session,
    began: Tick,
    slots: Vec<SlotInfo>,
}

impl<'a> Load<'a> {
    pub async fn begin(folder: &'a Folder, session: &'a Session) -> Result<Self> {
        let began = session.tick();
        Ok(Self { folder, session, began, slots: inspect::scan(folder, Depth::Lineage).await? })
    }

    pub async fn slot(&self, slot: &str) -> Result<Loaded> {
        match in_slot(slot, self.read(slot)).await {
            Ok(loaded) => Ok(self.with_all_seen(loaded)),
            Err(error) => {
                if error.kind() == ErrorKind::NotFound {
                    self.session.note_empty(Some(slot));
                }
                Err(error)
            }
        }
    }

    /// The save to continue from.
    pub async fn newest(&self) -> Result<Loaded> {
        let newest = self.newest_among(|_| true).await?;
        newest.ok_or_else(|| {
            self.session.note_empty(None);
            Error::new(ErrorKind::NotFound, "there is no save")
        })
    }

    /// The newest quicksave of `playthrough`, or else of the one that was last saved.
    pub async fn newest_quicksave(&self, playthrough: Option<Playthrough>) -> Result<Loaded> {
        let last_saved = self.slots.iter().max_by_key(|info| info.rank());
        let playthrough = playthrough.or(last_saved.and_then(|it| Some(it.lineage()?.playthrough)));
        let wanted = playthrough.map(|playthrough| (Rotation::Quick, playthrough));
        let newest = self.newest_among(|slot| wanted.is_some() && Rotation::of(slot) == wanted);
        newest.await?.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no quicksave"))
    }

    async fn newest_among(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Option<Loaded>> {
        let lost = inspect::lost_slots(self.folder, &self.slots).await?;
        let mut candidates: Vec<&SlotInfo> = self.slots.iter().chain(&lost).collect();
        candidates.retain(|info| is_wanted(&info.slot));
        // A file of unknown age may be the newest, so it is tried first.
        let key = |info: &SlotInfo| (info.rank().is_some(), Reverse(info.rank()));
        sort::by(&mut candidates, |a, b| key(a).cmp(&key(b)));

        let mut best: Option<Loaded> = None;
        let mut passed_over = Vec::new();
        for info in candidates {
            if info.rank().is_some() && best.as_ref().map(Loaded::rank) >= info.rank() {
                break;
            }
            match in_slot(&info.slot, self.read_to_continue(info)).await {
                Ok(mut loaded) => {
                    passed_over.extend(loaded.fell_back.take().map(|damage| (info, damage)));
                    if best.as_ref().map(Loaded::rank) < Some(loaded.rank()) {
                        best = Some(loaded);
                    }
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if error.kind() == ErrorKind::Refused && info.is_permadeath() => {}
                // Nobody has played a stray file here, so the game does not miss it.
                Err(error) if info.is_from_outside() && is_about_the_file(&error) => {}
                Err(error) if is_damage(&error) => passed_over.push((info, error)),
                Err(error) if info.is_unplayed() && is_about_the_file(&error) => {
                    passed_over.push((info, error));
                }
                // Going on from an older save would hide that this game cannot load the newest.
                Err(error) => return Err(error),
            }
        }
        let Some(mut best) = best else {
            return passed_over.into_iter().next().map_or(Ok(None), |(_, error)| Err(error));
        };
        best.fell_back = self.first_newer_loss(&best, passed_over, &is_wanted).await?;
        Ok(Some(self.with_all_seen(best)))
    }

    /// Why a save that was later than `best` is not the one that is loaded.
    async fn first_newer_loss(
        &self,
        best: &Loaded,
        passed_over: Vec<(&SlotInfo, Error)>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<Error>> {
        let recent = Recent::read(self.folder).await?;
        let order = best.snapshot.meta().lineage.order;
        for (lost, error) in passed_over {
            let was_later = match lost.rank() {
                _ if lost.slot == best.slot => true,
                Some(rank) => rank > best.rank(),
                None => recent.may_be_later(&lost.slot, &best.slot, order),
            };
            if was_later {
                return Ok(Some(error));
            }
        }
        // A file that had no backup leaves no other trace.
        for slot in recent.slots() {
            if is_wanted(slot)
                && recent.may_be_later(slot, &best.slot, order)
                && self.is_gone(slot).await?
            {
                return Ok(Some(file_is_gone().in_slot(slot)));
            }
        }
        Ok(None)
    }

    /// Whether `slot` has no file, though it was not deleted.
    async fn is_gone(&self, slot: &str) -> Result<bool> {
        if self.slots.iter().any(|info| info.slot == slot) {
            return Ok(false);
        }
        // Another process may have saved there since this load began.
        let file = self.folder.storage.read_prefix(&self.folder.slot_key(slot)?, 0).await?;
        Ok(file.is_none() && marks::deletion(self.folder, slot).await?.is_none())
    }

    fn with_all_seen(&self, mut loaded: Loaded) -> Loaded {
        if let Some(damage) = &loaded.fell_back {
            log::warn!("loading an earlier save, because of {damage}");
        }
        loaded.seen = self.session.seen_in(&self.slots, self.began);
        loaded.seen.insert(loaded.slot.clone(), loaded.snapshot.meta().lineage.clone());
        loaded
    }

    /// No game has ever loaded an import, so it is tried out before Continue relies on it.
    async fn read_to_continue(&self, info: &SlotInfo) -> Result<Loaded> {
        let loaded = self.read(&info.slot).await?;
        let lineage = &loaded.snapshot.meta().lineage;
        if !lineage.is_played() && !lineage.automatic {
            match self.folder.judge_import(&loaded.snapshot) {
                // The game has converted or accepted it, so it is its own.
                Err(error) if error.kind() == ErrorKind::Foreign && !info.is_from_outside() => {}
                judged => judged?,
            }
        }
        Ok(loaded)
    }

    /// Refuses a file of a permadeath run that the run has left behind, and somebody put back.
    async fn check_run(&self, slot: &str, run: &Lineage) -> Result<()> {
        let mut is_copy = self.slots.iter().any(|info| info.slot == slot && info.is_copy_of_run);
        for used_up in [slot, &Rotation::Run.slot(run.playthrough, 1)] {
            let deletion = marks::deletion(self.folder, used_up).await?;
            is_copy |= deletion.is_some_and(|deletion| deletion.includes(run.revision));
        }
        if is_copy { Err(info::copy_of_a_run()) } else { Ok(()) }
    }

    async fn read(&self, slot: &str) -> Result<Loaded> {
        let (snapshot, fell_back) = self.newest_whole(slot).await?;
        let playthrough = snapshot.meta().lineage.playthrough;
        if marks::has_ended(self.folder, playthrough).await? {
            // An erasure was cut short, or the file was put back by hand.
            manage::erase_playthrough(self.folder, self.session, playthrough).await?;
            return Err(not_found());
        }
        if snapshot.meta().lineage.permadeath {
            self.check_run(slot, &snapshot.meta().lineage).await?;
        }
        Ok(Loaded {
            snapshot,
            slot: slot.to_owned(),
            is_backup: fell_back.is_some(),
            fell_back,
            seen: Default::default(),
            began: self.began,
        })
    }

    /// The slot's save, or else its newest whole backup with what is wrong with the save.
    async fn newest_whole(&self, slot: &str) -> Result<(Snapshot, Option<Error>)> {
        // The newest that lacks some of its packs, for when no save has them all. Only the scenes
        // in those then fail.
        let mut incomplete = None;
        let damage = match inspect::read_file(self.folder, slot).await? {
            Some((file, stored)) => match self.decode(slot, stored.bytes).await {
                Ok((mut snapshot, pack_fault)) => {
                    if file.is_copied_in {
                        info::disown(&mut snapshot.meta_mut().lineage)?;
                    }
                    let Some(damage) = pack_fault else { return Ok((snapshot, None)) };
                    self.note_damaged(slot);
                    log::warn!("in slot {slot:?}: {damage}");
                    incomplete = Some((snapshot, None));
                    Some(damage)
                }
                Err(error) if is_damage(&error) => {
                    self.note_damaged(slot);
                    Some(error)
                }
                Err(error) => return Err(error),
            },
            None if marks::deletion(self.folder, slot).await?.is_some() => return Err(not_found()),
            None => None,
        };
        for item in shelves::items_of(self.folder, Shelf::Backups, slot).await? {
            let Some(stored) = self.folder.storage.read(&item.key).await? else { continue };
            match self.decode(slot, stored.bytes).await {
                Ok((snapshot, pack_fault)) => {
                    let fell_back = Some(damage.clone().unwrap_or_else(file_is_gone).in_slot(slot));
                    if pack_fault.is_none() {
                        return Ok((snapshot, fell_back));
                    }
                    incomplete.get_or_insert((snapshot, fell_back));
                }
                Err(error) if is_damage(&error) => {}
                Err(error) => return Err(error),
            }
        }
        incomplete.ok_or_else(|| damage.unwrap_or_else(not_found))
    }

    /// Lets sync, which reads only fronts, know that it should fetch this save again.
    fn note_damaged(&self, slot: &str) {
        let info = self.slots.iter().find(|info| info.slot == slot);
        if let Some(lineage) = info.and_then(SlotInfo::lineage) {
            self.session.note_damaged(lineage.revision);
        }
    }

    /// The save in `file`, and what is wrong with some of its packs.
    async fn decode(&self, slot: &str, file: Bytes) -> Result<(Snapshot, Option<Error>)> {
        let Opened { mut snapshot, readers, fault } =
            packs::open_to_play(self.folder, file.clone()).await?;
        self.folder.options.loadable.can_load(snapshot.meta())?;
        // The file itself is held, since the slot may change before the restore has run.
        snapshot.set_origin(self.session.originals.origin_for(Original::new(slot, file, readers)));
        Ok((snapshot, fault))
    }
}

/// Whether it is the file that cannot be loaded, rather than the storage that fails.
fn is_about_the_file(error: &Error) -> bool {
    use ErrorKind::{Denied, Io, ProfileChanged, Unavailable};
    !matches!(error.kind(), Denied | Io | ProfileChanged | Unavailable)
}
