//! The slots as sync sees them: files exactly as they are, replaced only if the slot has not
//! moved on.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::change::fitted;
use super::commit::{self, Displaced};
use super::folder::Folder;
use super::inspect::{self, Depth, SlotState};
use super::manage::{self, Source};
use super::packs::WholePacks;
use super::recent::Recent;
use super::save::check_admission;
use super::session::{Claim, Session};
use super::{Loser, Replace, SaveCounts, Shelf, SlotInfo, in_slot, marks, not_found};
#[cfg(feature = "documents")]
use crate::documents::Documents;
use crate::file::{self, Lineage, Meta, PackFile, Playthrough, ReadOptions, Revision};
use crate::{Error, ErrorKind, Result};

/// The last thing that happened to a slot.
#[derive(Clone, Debug)]
pub(crate) enum Head {
    /// A save was written. The info has no thumbnail, and no key was tried.
    Saved(Box<SlotInfo>),
    /// The save was deleted. The lineage includes that of the save.
    Deleted(Lineage),
    /// Somebody copied a permadeath run's file here. Syncing it would make a good save of it.
    CopyOfRun,
}

/// How another device's save comes into a slot.
#[derive(Clone, Copy, Default)]
pub(crate) struct Install {
    /// The slot's save has lost a conflict, and is kept for good instead of as a backup.
    pub keeps_replaced: bool,
    /// It is the save that the game knows there, under another revision.
    pub is_known: bool,
}

/// Each call that takes `expected` fails with [`ErrorKind::Conflict`] unless that is the revision
/// of the slot's [`Head`], or `None` for a slot that has none or whose file is damaged.
#[derive(Clone, Copy)]
pub(crate) struct Replica<'a> {
    pub(super) folder: &'a Folder,
    pub(super) session: &'a Session,
}

// Looking.
impl<'a> Replica<'a> {
    pub fn read_options(&self) -> &'a ReadOptions {
        &self.folder.options.read
    }

    pub fn clock_millis(&self) -> u64 {
        self.folder.clock_millis()
    }

    #[cfg(feature = "documents")]
    pub fn documents(&self) -> Documents {
        Documents::within(self.folder.storage.clone(), &self.folder.prefix)
    }

    pub fn packs(&self) -> WholePacks<'a> {
        WholePacks { folder: self.folder }
    }

    /// The head of each slot. A save that is merely missing has none.
    pub async fn heads(&self) -> Result<BTreeMap<String, Head>> {
        let saves = inspect::scan(self.folder, Depth::Lineage).await?;
        let mut heads = BTreeMap::new();
        for (slot, deletion) in marks::deletions(self.folder).await? {
            heads.insert(slot, Head::Deleted(deletion));
        }
        for info in saves {
            let slot = info.slot.clone();
            let head =
                if info.is_copy_of_run { Head::CopyOfRun } else { Head::Saved(Box::new(info)) };
            heads.insert(slot, head);
        }
        Ok(heads)
    }

    pub async fn ended(&self) -> Result<BTreeSet<Playthrough>> {
        marks::ended(self.folder).await
    }

    /// No other device can know of a save whose order is higher than this.
    pub async fn synced_order(&self) -> Result<u64> {
        marks::synced_order(self.folder).await
    }

    /// The packs that the saves on [`Shelf::Kept`] name.
    pub async fn packs_of_kept(&self) -> Result<Vec<PackFile>> {
        let mut packs = Vec::new();
        for kept in inspect::archived(self.folder, Shelf::Kept, Depth::Lineage).await? {
            packs.extend(kept.info.meta.into_iter().flat_map(|meta| meta.packs));
        }
        Ok(packs)
    }

    /// The slot's own file, unchecked: no backup stands in for it.
    pub async fn file(&self, slot: &str) -> Result<Option<Bytes>> {
        let found = in_slot(slot, inspect::read_file(self.folder, slot)).await?;
        Ok(found.map(|(_, stored)| stored.bytes))
    }
}

// What the session knows.
impl<'a> Replica<'a> {
    /// The playthrough that is being played.
    pub fn playthrough(&self) -> Option<Playthrough> {
        self.session.game().map(|game| game.playthrough())
    }

    /// Whether this process wrote `revision`, and not for another device's save.
    pub fn is_own(&self, revision: Revision) -> bool {
        self.session.is_own(revision) && !self.session.has_arrived(revision)
    }

    /// Whether sync put `head` into `slot` and the running game knows nothing of it.
    pub fn is_unseen(&self, slot: &str, head: &Lineage) -> bool {
        self.session.is_unseen(self.session.game().as_ref(), slot, head)
    }

    /// Whether that unseen save carries the running game's playthrough further.
    pub fn overtakes(&self, slot: &str, head: &Lineage) -> bool {
        let Some(game) = self.session.game() else { return false };
        let loaded_order = game.history().loaded_order;
        game.playthrough() == head.playthrough
            && head.is_played()
            && head.order > loaded_order
            && self.session.is_unseen(Some(&game), slot, head)
    }

    /// Lets the running game replace `revision` as if it were its own.
    pub fn accept(&self, revision: Revision) {
        self.session.accept(revision);
    }

    pub fn is_known_damaged(&self, revision: Revision) -> bool {
        self.session.is_damaged(revision)
    }

    pub fn note_damaged(&self, revision: Revision) {
        self.session.note_damaged(revision);
    }

    pub fn note_whole(&self, revision: Revision) {
        self.session.note_healed(revision);
    }

    /// The save has the packs again that a load found missing. To a game that fell back to an
    /// earlier one, that is as if it had just been downloaded.
    pub fn note_packs_restored(&self, revision: Revision) {
        self.session.expect_arrival(revision, false);
        self.session.note_healed(revision);
    }

    /// To be taken before [`Self::heads`], and shown to [`Self::claim`].
    pub fn saves_ended(&self) -> SaveCounts {
        self.session.saves_ended()
    }

    /// Announces that `loser` is about to lose. Refused if `playthrough` has been saved since
    /// `ended` was taken, because the decision was then made without that save.
    pub fn claim(
        &self,
        loser: Loser,
        playthrough: Playthrough,
        ended: &SaveCounts,
    ) -> Option<Claim<'a>> {
        self.session.claim(loser, playthrough, ended)
    }

    /// The slot of a save that has won against the running game.
    pub fn winner_over_game(&self) -> Option<String> {
        self.session.winner_over(&self.session.game()?)
    }

    /// An order above `highest`, and below that of any save which begins from now on.
    pub fn next_order(&self, highest: u64) -> u64 {
        self.session.next_order(self.folder, highest)
    }
}

// Changing.
impl Replica<'_> {
    /// Puts `file`, which the caller has checked, into `slot` byte for byte.
    pub async fn install(
        &self,
        slot: &str,
        file: Bytes,
        expected: Option<Revision>,
        how: Install,
    ) -> Result<()> {
        let lineage = file::read_meta(&file)?.lineage;
        check_admission(self.folder, slot, &lineage, &[]).await?;
        let state = self.state_at(slot, expected).await?;
        self.keep_backup_unless_replaced(&state, &lineage).await?;
        if how.is_known {
            self.session.accept(lineage.revision);
        } else {
            self.session.expect_arrival(lineage.revision, false);
        }
        let displaced = if how.keeps_replaced { Displaced::Keep } else { Displaced::Backup };
        self.commit(&state, file, displaced).await?;
        self.session.note_healed(lineage.revision);
        Ok(())
    }

    /// Applies another device's deletion: the save, if there is one, goes to the trash.
    pub async fn install_deletion(
        &self,
        slot: &str,
        deletion: &Lineage,
        expected: Option<Revision>,
    ) -> Result<()> {
        let state = self.state_at(slot, expected).await?;
        self.keep_backup_unless_replaced(&state, deletion).await?;
        self.session.expect_arrival(deletion.revision, true);
        manage::move_to_trash(self.folder, self.session, &state, deletion).await
    }

    /// Puts `file` into the empty `slot`, as old as it is. Like any download, it is
    /// not held to the slot limit.
    pub async fn install_copy(&self, slot: &str, file: Bytes) -> Result<()> {
        let mut unlimited = self.folder.clone();
        unlimited.options.max_slots = None;
        manage::place(&unlimited, self.session, slot, file, Replace::Nothing, Source::Copied).await
    }

    /// `file` under a new revision, which also replaces `loser` and has `order` if one is given.
    pub fn restamp(
        &self,
        slot: &str,
        file: Bytes,
        loser: Option<&Lineage>,
        order: Option<u64>,
    ) -> Result<(Meta, Bytes)> {
        let mut meta = file::read_meta(&file)?;
        meta.lineage = self.successor(slot, &meta.lineage, loser, order);
        self.rewrite(file, meta)
    }

    /// Gives the slot's head a new revision, as [`Self::restamp`] does, and returns it.
    pub async fn renew(
        &self,
        slot: &str,
        expected: Option<Revision>,
        loser: Option<&Lineage>,
        order: Option<u64>,
    ) -> Result<Head> {
        let state = self.state_at(slot, expected).await?;
        let head = state.head().ok_or_else(not_found)?;
        let lineage = self.successor(slot, head, loser, order);
        // A new revision of a save that the game has not seen is no more its own than the old.
        let game = self.session.game();
        let is_news = |held: &inspect::Held| self.session.is_news(game.as_ref(), &held.info);
        if self.is_unseen(slot, head) || state.current.as_ref().is_some_and(is_news) {
            self.session.expect_arrival(lineage.revision, state.current.is_none());
        }
        let Some(held) = &state.current else {
            commit::vacate(self.folder, &state, &lineage).await?;
            return Ok(Head::Deleted(lineage));
        };
        let mut meta = Meta { lineage, ..file::verify(&held.stored.bytes)? };
        if held.info.is_from_outside() {
            meta.lineage.playthrough = self.session.playthrough_of(self.folder, &meta.lineage);
            manage::rank_as_import(&mut meta);
        }
        let (meta, file) = self.rewrite(held.stored.bytes.clone(), meta)?;
        let info = SlotInfo::of(slot, file.len() as u64, meta);
        self.commit(&state, file, Displaced::Same).await?;
        Ok(Head::Saved(Box::new(info)))
    }

    /// Puts the loser of a conflict on the kept shelf, unless it is a permadeath save.
    pub async fn keep(&self, slot: &str, file: &Bytes) -> Result<()> {
        commit::keep(self.folder, slot, file).await.map(drop)
    }

    /// Erases `playthrough`, and returns the slots that held it.
    pub async fn erase_playthrough(&self, playthrough: Playthrough) -> Result<Vec<String>> {
        let mut slots = inspect::scan(self.folder, Depth::Lineage).await?;
        slots.retain(|info| info.lineage().is_some_and(|it| it.playthrough == playthrough));
        manage::erase_playthrough(self.folder, self.session, playthrough).await?;
        Ok(slots.into_iter().map(|info| info.slot).collect())
    }

    /// A full store must still sync, so there the record goes without.
    pub async fn set_synced_order(&self, order: u64) -> Result<()> {
        fitted(marks::set_synced_order(self.folder, order).await).map(drop)
    }

    /// To be called after a sync that has changed slots.
    pub async fn note_recent(&self) -> Result<()> {
        let slots = inspect::scan(self.folder, Depth::Lineage).await?;
        Recent::read(self.folder).await?.follow(self.folder, &slots).await
    }

    fn successor(
        &self,
        slot: &str,
        previous: &Lineage,
        loser: Option<&Lineage>,
        order: Option<u64>,
    ) -> Lineage {
        let mut lineage = previous.clone();
        self.session.give_revision(self.folder, slot, Some(previous), &mut lineage);
        if let Some(loser) = loser {
            lineage.supersede(loser);
        }
        if let Some(order) = order {
            lineage.order = order;
            lineage.mark_played();
        }
        lineage
    }

    fn rewrite(&self, file: Bytes, meta: Meta) -> Result<(Meta, Bytes)> {
        let options = &self.folder.options;
        let file = file::rewrite(file, &meta, &options.read, &options.write)?;
        Ok((meta, file.into()))
    }

    async fn commit(&self, state: &SlotState, file: Bytes, displaced: Displaced) -> Result<()> {
        let originals = self.session.originals.waiting();
        commit::replace(self.folder, state, file, displaced, &originals).await?;
        self.session.originals.forget(&originals);
        Ok(())
    }

    /// The backup of a lost or damaged file may be further than anything in the cloud.
    async fn keep_backup_unless_replaced(&self, state: &SlotState, by: &Lineage) -> Result<()> {
        if let Some(backup) = &state.fallback
            && backup.info.lineage().is_some_and(|it| !by.includes(it.revision))
        {
            self.keep(&state.slot, &backup.stored.bytes).await?;
        }
        Ok(())
    }

    async fn state_at(&self, slot: &str, expected: Option<Revision>) -> Result<SlotState> {
        let state = SlotState::read(self.folder, slot).await?;
        let is_damaged = state.current.as_ref().is_some_and(|held| held.info.is_damaged());
        let head = state.head().map(|lineage| lineage.revision);
        // Damage in the thumbnail hides a lineage that a scan, which stops before it, has read.
        if head == expected || (is_damaged && (expected.is_none() || head.is_none())) {
            return Ok(state);
        }
        Err(Error::new(ErrorKind::Conflict, "it changed while it was being synced"))
    }
}
