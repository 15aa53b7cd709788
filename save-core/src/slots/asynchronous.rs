//! Slots for a storage that answers later.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use super::folder::Folder;
use super::inspect::{self, Depth};
use super::legacy::{self, Converted};
use super::load::Load;
use super::packs::{self, Listing};
use super::session::Session;
use super::{
    Archived, Game, Loaded, Replace, Replica, SaveOptions, Shelf, SlotInfo, SlotOptions, Standing,
    Target, Write, in_slot, manage, save,
};
#[cfg(feature = "documents")]
use crate::documents::Documents;
use crate::file::{Playthrough, Revision};
use crate::storage::{Ownership, Storage};
use crate::{Error, ErrorKind, Result, Snapshot};

/// [`Slots`](super::Slots) for a storage that answers later. The calls and their errors are the
/// same.
///
/// Clones share the running game: its playthrough, and what it last loaded or wrote.
#[derive(Clone)]
pub struct AsyncSlots {
    folder: Folder,
    session: Arc<Session>,
}

impl AsyncSlots {
    /// The slots in `storage`.
    pub fn new(storage: Arc<dyn Storage>, options: SlotOptions) -> Self {
        let options = options.made_consistent();
        let folder = Folder {
            storage,
            prefix: String::new(),
            options,
            fronts: Arc::default(),
            pack_health: Arc::default(),
        };
        Self { folder, session: Arc::default() }
    }

    /// See [`Slots::with_options`](super::Slots::with_options).
    #[must_use]
    pub fn with_options(mut self, options: SlotOptions) -> Self {
        self.folder.options = options.made_consistent();
        self
    }

    /// See [`Slots::profile`](super::Slots::profile).
    pub fn profile(&self, name: &str) -> Result<Self> {
        Ok(Self { folder: self.folder.profile(name)?, session: Arc::default() })
    }

    /// See [`Slots::profiles`](super::Slots::profiles).
    pub async fn profiles(&self) -> Result<Vec<String>> {
        self.folder.profiles().await
    }

    /// See [`Slots::documents`](super::Slots::documents).
    #[cfg(feature = "documents")]
    pub fn documents(&self) -> Documents {
        Documents::within(self.folder.storage.clone(), &self.folder.prefix)
    }

    /// See [`Slots::new_game`](super::Slots::new_game).
    pub async fn new_game(&self) -> Result<Playthrough> {
        let slots = inspect::scan(&self.folder, Depth::Lineage).await?;
        let game = self.session.new_game(&self.folder, false);
        self.session.look(&game, &slots);
        Ok(game.playthrough())
    }

    /// See [`Slots::playthrough`](super::Slots::playthrough).
    pub fn playthrough(&self) -> Option<Playthrough> {
        self.session.game().map(|game| game.playthrough())
    }

    /// See [`Slots::save`](super::Slots::save).
    pub async fn save(&self, slot: &str, snapshot: &Snapshot) -> Result<SlotInfo> {
        self.save_with(slot, snapshot, &SaveOptions::default()).await
    }

    /// See [`Slots::save_with`](super::Slots::save_with).
    pub async fn save_with(
        &self,
        slot: &str,
        snapshot: &Snapshot,
        options: &SaveOptions,
    ) -> Result<SlotInfo> {
        let write = Write {
            game: None,
            target: &Target::Slot(slot.to_owned()),
            snapshot,
            options: *options,
            standing: Standing::Newest,
            respects_verdicts: false,
        };
        self.write(&write).await
    }

    /// See [`Slots::load`](super::Slots::load).
    pub async fn load(&self, slot: &str) -> Result<Loaded> {
        let loaded = self.read(slot).await?;
        self.adopt(&loaded);
        Ok(loaded)
    }

    /// See [`Slots::load_newest`](super::Slots::load_newest).
    pub async fn load_newest(&self) -> Result<Loaded> {
        let loaded = self.read_newest().await?;
        self.adopt(&loaded);
        Ok(loaded)
    }

    /// See [`Slots::read`](super::Slots::read).
    pub async fn read(&self, slot: &str) -> Result<Loaded> {
        in_slot(slot, Load::begin(&self.folder, &self.session)).await?.slot(slot).await
    }

    /// See [`Slots::exists`](super::Slots::exists).
    pub async fn exists(&self, slot: &str) -> Result<bool> {
        in_slot(slot, inspect::exists(&self.folder, slot)).await
    }

    /// See [`Slots::list`](super::Slots::list).
    pub async fn list(&self) -> Result<Vec<SlotInfo>> {
        let mut slots = inspect::list(&self.folder).await?;
        self.note_what_is_missing(slots.iter_mut().collect()).await?;
        Ok(slots)
    }

    /// See [`Slots::info`](super::Slots::info).
    pub async fn info(&self, slot: &str) -> Result<Option<SlotInfo>> {
        let mut info = in_slot(slot, inspect::info(&self.folder, slot)).await?;
        in_slot(slot, self.note_what_is_missing(info.iter_mut().collect())).await?;
        Ok(info)
    }

    /// See [`Slots::rename`](super::Slots::rename).
    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        in_slot(from, manage::rename(&self.folder, &self.session, from, to)).await
    }

    /// See [`Slots::copy`](super::Slots::copy).
    pub async fn copy(&self, from: &str, to: &str) -> Result<()> {
        manage::copy(&self.folder, &self.session, from, to).await
    }

    /// See [`Slots::delete`](super::Slots::delete).
    pub async fn delete(&self, slot: &str) -> Result<()> {
        in_slot(slot, manage::delete(&self.folder, &self.session, slot)).await
    }

    /// See [`Slots::undelete`](super::Slots::undelete).
    pub async fn undelete(&self, slot: &str) -> Result<()> {
        in_slot(slot, manage::undelete(&self.folder, &self.session, slot)).await
    }

    /// See [`Slots::archived`](super::Slots::archived).
    pub async fn archived(&self, shelf: Shelf) -> Result<Vec<Archived>> {
        let mut saves = inspect::archived(&self.folder, shelf, Depth::Menu).await?;
        self.note_what_is_missing(saves.iter_mut().map(|save| &mut save.info).collect()).await?;
        Ok(saves)
    }

    /// See [`Slots::recover`](super::Slots::recover).
    pub async fn recover(&self, archived: &Archived, slot: &str, replace: Replace) -> Result<()> {
        in_slot(slot, manage::recover(&self.folder, &self.session, archived, slot, replace)).await
    }

    /// See [`Slots::discard`](super::Slots::discard).
    pub async fn discard(&self, archived: &Archived) -> Result<()> {
        in_slot(&archived.info.slot, manage::discard(&self.folder, archived)).await
    }

    /// See [`Slots::read_archived`](super::Slots::read_archived).
    pub async fn read_archived(&self, archived: &Archived) -> Result<Snapshot> {
        in_slot(&archived.info.slot, manage::read_archived(&self.folder, archived)).await
    }

    /// See [`Slots::export`](super::Slots::export).
    pub async fn export(&self, slot: &str) -> Result<Bytes> {
        let mut file = Vec::new();
        self.export_to(slot, &mut file).await?;
        Ok(file.into())
    }

    /// See [`Slots::export_to`](super::Slots::export_to).
    pub async fn export_to(&self, slot: &str, mut out: impl std::io::Write) -> Result<()> {
        in_slot(slot, manage::export(&self.folder, slot, &mut out)).await
    }

    /// See [`Slots::read_root`](super::Slots::read_root).
    pub(crate) async fn read_root(&self, file: Bytes) -> Result<Snapshot> {
        let opened = packs::open(&self.folder, file).await?;
        opened.fault.map_or(Ok(opened.snapshot), Err)
    }

    /// See [`Slots::import`](super::Slots::import).
    pub async fn import(&self, slot: &str, file: Bytes, replace: Replace) -> Result<()> {
        in_slot(slot, manage::import(&self.folder, &self.session, slot, file, replace)).await
    }

    /// See [`Slots::import_legacy`](super::Slots::import_legacy).
    pub async fn import_legacy(
        &self,
        slot: &str,
        convert: impl FnOnce() -> Converted,
    ) -> Result<bool> {
        in_slot(slot, legacy::import(&self.folder, &self.session, slot, convert)).await
    }

    /// See [`Slots::erase_playthrough`](super::Slots::erase_playthrough).
    pub async fn erase_playthrough(&self, playthrough: Playthrough) -> Result<()> {
        manage::erase_playthrough(&self.folder, &self.session, playthrough).await
    }

    /// Tells a menu of the packs and the content that each of `saves` lacks.
    async fn note_what_is_missing(&self, saves: Vec<&mut SlotInfo>) -> Result<()> {
        let has_packs = saves.iter().any(|info| !info.packs().is_empty());
        let listing =
            if has_packs { Listing::read(&self.folder).await? } else { Listing::default() };
        for info in saves {
            if let Some(fault) = listing.fault(info.packs()) {
                info.problem.get_or_insert(fault.in_slot(&info.slot));
            }
            info.note_missing_content(&*self.folder.options.loadable);
        }
        Ok(())
    }
}

// For the service, which loads in steps and saves from a queue, and for sync.
impl AsyncSlots {
    pub(crate) fn storage(&self) -> &Arc<dyn Storage> {
        &self.folder.storage
    }

    /// The prefix of these slots' keys: empty, or ending in `/`.
    pub(crate) fn prefix(&self) -> &str {
        &self.folder.prefix
    }

    pub(crate) fn options(&self) -> &SlotOptions {
        &self.folder.options
    }

    /// The same files, as another process sees them.
    pub(crate) fn with_new_session(&self) -> Self {
        Self { folder: self.folder.clone(), session: Arc::default() }
    }

    /// The same slots and session, reached through a wrapper of the storage.
    pub(crate) fn through(&self, storage: Arc<dyn Storage>) -> Self {
        // The wrapper may lead the same keys to another account's files.
        let folder = Folder { storage, fronts: Arc::default(), ..self.folder.clone() };
        Self { folder, session: self.session.clone() }
    }

    /// A save anywhere in the storage that is encrypted, or that may be for all one can tell.
    #[cfg(all(feature = "encryption", not(target_family = "wasm")))]
    pub(crate) async fn find_encrypted(&self) -> Result<Option<SlotInfo>> {
        super::encrypted::find_any(&self.folder).await
    }

    pub(crate) fn replica(&self) -> Replica<'_> {
        Replica { folder: &self.folder, session: &self.session }
    }

    /// Makes a new game the running one, without waiting for the storage.
    pub(crate) fn begin_game(&self, permadeath: bool) -> Game {
        self.session.new_game(&self.folder, permadeath)
    }

    /// Shows a game from [`Self::begin_game`] the saves that were there before it.
    pub(crate) async fn show_saves_to(&self, game: &Game) -> Result<()> {
        self.session.look(game, &inspect::scan(&self.folder, Depth::Lineage).await?);
        Ok(())
    }

    /// Makes `loaded` the running game. Call it once the snapshot is in the world.
    pub(crate) fn adopt(&self, loaded: &Loaded) -> Game {
        self.session.adopt(&self.folder, loaded)
    }

    pub(crate) fn leave_game(&self) {
        self.session.leave_game();
    }

    /// The slot of a save that has won a conflict against `game`.
    pub(crate) fn winner_over(&self, game: &Game) -> Option<String> {
        self.session.winner_over(game)
    }

    /// The save that `game` last loaded or wrote, if that is still the newest of its playthrough
    /// and has all its packs.
    pub(crate) async fn last_save_of(&self, game: &Game) -> Result<Option<SlotInfo>> {
        let Some(last) = game.history().parent else { return Ok(None) };
        if self.session.has_lost(game) {
            return Ok(None);
        }
        let mut found = inspect::newest_with(&self.folder, last).await?;
        self.note_what_is_missing(found.iter_mut().collect()).await?;
        Ok(found.filter(|info| !info.is_damaged()))
    }

    /// The last revision of each run that `game` has seen or this process is writing.
    pub(crate) fn known_to(&self, game: &Game) -> Vec<Revision> {
        self.session.known_to(game)
    }

    /// [`Self::load_newest`], but the running game stays what it is.
    pub(crate) async fn read_newest(&self) -> Result<Loaded> {
        Load::begin(&self.folder, &self.session).await?.newest().await
    }

    /// The newest quicksave of `playthrough`, or else of the one that was last saved.
    pub(crate) async fn read_quicksave(&self, playthrough: Option<Playthrough>) -> Result<Loaded> {
        Load::begin(&self.folder, &self.session).await?.newest_quicksave(playthrough).await
    }

    pub(crate) async fn write(&self, write: &Write<'_>) -> Result<SlotInfo> {
        let saved = save::save(&self.folder, &self.session, write).await;
        saved.map_err(|error| match (error.kind(), self.folder.storage.ownership()) {
            // It has seen the new owner's save before any write of its own was refused.
            (ErrorKind::Conflict, Ownership::Lost) => {
                let lost = Error::new(
                    ErrorKind::TakenOver,
                    "another server has the saves, or another tab does",
                );
                write.target.name_in(lost)
            }
            _ => error,
        })
    }

    /// Puts a save that `target` will not take on the kept shelf, and returns whether it did.
    pub(crate) async fn set_aside(
        &self,
        game: &Game,
        target: &Target,
        snapshot: &Snapshot,
    ) -> Result<bool> {
        save::set_aside(&self.folder, &self.session, game, target, snapshot).await
    }

    /// Keeps the file of each loaded save whose restore migrated, salvaged or dropped data.
    pub(crate) async fn keep_originals(&self) -> Result<()> {
        manage::keep_originals(&self.folder, &self.session).await
    }
}

impl fmt::Debug for AsyncSlots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slots").field("folder", &self.folder.prefix).finish_non_exhaustive()
    }
}
