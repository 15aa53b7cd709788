//! Slots for a game that can wait for the disk.

use std::sync::Arc;

use bytes::Bytes;

use super::legacy::Converted;
use super::{Archived, AsyncSlots, Loaded, Replace, SaveOptions, Shelf, SlotInfo, SlotOptions};
#[cfg(doc)]
use crate::ErrorKind;
#[cfg(feature = "documents")]
use crate::documents::Documents;
use crate::file::Playthrough;
use crate::storage::{Storage, block_on};
use crate::{Result, Snapshot};

/// Named saves, each with backups. Every call waits until its work is durable.
///
/// ```
/// use save_hecs::Snapshot;
/// use save_hecs::store::{MemoryStorage, Slots};
///
/// let slots = Slots::new(MemoryStorage::new());
/// let mut snapshot = Snapshot::default();
/// snapshot.meta_mut().name = "Before the bridge".into();
/// slots.save("slot-1", &snapshot)?;
/// assert_eq!(slots.load_newest()?.snapshot.meta().name, "Before the bridge");
/// # Ok::<(), save_hecs::Error>(())
/// ```
///
/// A `Slots` and its clones stand for one running game: they remember what it last
/// loaded or wrote, and so notice when another process or device saves in between.
///
/// Besides the errors that it lists, each call can fail with that of the storage, and
/// with [`ErrorKind::InvalidName`] for a name that is empty or over 72 bytes long.
#[derive(Clone, Debug)]
pub struct Slots(AsyncSlots);

impl Slots {
    /// The slots in `storage`.
    pub fn new(storage: impl Storage) -> Self {
        Self(AsyncSlots::new(Arc::new(storage), SlotOptions::default()))
    }

    /// The slots in the folder `path`, which is made if need be.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`] if `path` cannot be a folder.
    #[cfg(not(target_family = "wasm"))]
    pub fn in_dir(path: impl AsRef<std::path::Path>) -> Result<Self> {
        crate::storage::DirStorage::new(path).map(Self::new)
    }

    /// The slots in `STUDIO/GAME/saves` of the platform's data folder. In a browser they are
    /// in IndexedDB, which answers later: use them through the service or [`Self::as_async`].
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidName`] for a name that some platform forbids in a folder, and
    /// [`ErrorKind::Unavailable`] where there is no such folder, as on Android.
    pub fn for_game(studio: &str, game: &str) -> Result<Self> {
        #[cfg(target_family = "wasm")]
        return Ok(Self::new(crate::web::WebStorage::indexed_db(studio, game)));
        #[cfg(not(target_family = "wasm"))]
        Self::in_dir(crate::storage::directory::platform::data_folder(studio, game)?.join("saves"))
    }

    /// The same slots with other options.
    #[must_use]
    pub fn with_options(self, options: SlotOptions) -> Self {
        Self(self.0.with_options(options))
    }

    /// The separate slots of the player profile `name`.
    pub fn profile(&self, name: &str) -> Result<Self> {
        self.0.profile(name).map(Self)
    }

    /// The profiles that something was saved in, sorted.
    pub fn profiles(&self) -> Result<Vec<String>> {
        block_on(self.0.profiles())
    }

    /// The documents beside these slots, such as the player's [`Profile`](crate::store::Profile).
    #[cfg(feature = "documents")]
    pub fn documents(&self) -> Documents {
        self.0.documents()
    }

    /// Begins a playthrough, which later saves belong to. The first save of a game
    /// that has loaded nothing does this by itself.
    pub fn new_game(&self) -> Result<Playthrough> {
        block_on(self.0.new_game())
    }

    /// The playthrough that was last loaded or begun.
    pub fn playthrough(&self) -> Option<Playthrough> {
        self.0.playthrough()
    }

    /// Saves `snapshot` in `slot`. The save that was there becomes a backup.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conflict`] if another process or device has written the slot since this
    /// game was loaded or begun, and [`ErrorKind::Full`] without room or a free slot.
    /// After any error the previous save is whole, and so are the backups and the trash.
    pub fn save(&self, slot: &str, snapshot: &Snapshot) -> Result<SlotInfo> {
        block_on(self.0.save(slot, snapshot))
    }

    /// [`Self::save`] with options.
    ///
    /// # Errors
    ///
    /// Those of [`Self::save`]. An automatic save fails with [`ErrorKind::Refused`] over
    /// another playthrough, and over a file that cannot be loaded with that file's error.
    pub fn save_with(
        &self,
        slot: &str,
        snapshot: &Snapshot,
        options: &SaveOptions,
    ) -> Result<SlotInfo> {
        block_on(self.0.save_with(slot, snapshot, options))
    }

    /// Loads `slot` and makes it the running game. If its file is damaged, this is the
    /// newest good backup, and [`Loaded::fell_back`] says why.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] only if the slot is empty. A save that is too new, is locked,
    /// or is damaged and has no backup gives the error of its file.
    pub fn load(&self, slot: &str) -> Result<Loaded> {
        block_on(self.0.load(slot))
    }

    /// Loads what was played last, even if the clock was set back since: what a Continue button
    /// does. An import counts only where nothing has been played.
    ///
    /// # Errors
    ///
    /// Those of [`Self::load`]. Only damage makes it settle for an older save.
    pub fn load_newest(&self) -> Result<Loaded> {
        block_on(self.0.load_newest())
    }

    /// Like [`Self::load`], but the running game stays what it is.
    pub fn read(&self, slot: &str) -> Result<Loaded> {
        block_on(self.0.read(slot))
    }

    /// Whether `slot` holds a save, loadable or not.
    pub fn exists(&self, slot: &str) -> Result<bool> {
        block_on(self.0.exists(slot))
    }

    /// Every slot, newest first, from the front of its file. One that cannot be loaded
    /// is listed with its [`SlotInfo::status`].
    pub fn list(&self) -> Result<Vec<SlotInfo>> {
        block_on(self.0.list())
    }

    /// One line of [`Self::list`], or `None` if the slot is empty.
    pub fn info(&self, slot: &str) -> Result<Option<SlotInfo>> {
        block_on(self.0.info(slot))
    }

    /// Gives a slot and its backups another name.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] or [`ErrorKind::AlreadyExists`].
    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        block_on(self.0.rename(from, to))
    }

    /// Copies a save into an empty slot.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyExists`], or those of [`Self::export`].
    pub fn copy(&self, from: &str, to: &str) -> Result<()> {
        block_on(self.0.copy(from, to))
    }

    /// Moves a save to the trash and drops its backups. A permadeath save, or one for
    /// which the trash has no room, is gone for good.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`].
    pub fn delete(&self, slot: &str) -> Result<()> {
        block_on(self.0.delete(slot))
    }

    /// Brings back the save that was last deleted from `slot`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`], or [`ErrorKind::AlreadyExists`] if the slot is in use again.
    pub fn undelete(&self, slot: &str) -> Result<()> {
        block_on(self.0.undelete(slot))
    }

    /// The saves on `shelf`, newest first.
    pub fn archived(&self, shelf: Shelf) -> Result<Vec<Archived>> {
        block_on(self.0.archived(shelf))
    }

    /// Copies a save from its shelf into `slot`, where it counts as the newest save.
    ///
    /// # Errors
    ///
    /// The error of a file that this game cannot load, or those of [`Self::save`].
    pub fn recover(&self, archived: &Archived, slot: &str, replace: Replace) -> Result<()> {
        block_on(self.0.recover(archived, slot, replace))
    }

    /// Reads a save on a shelf. The running game stays what it is.
    ///
    /// # Errors
    ///
    /// The error of a file that this game cannot load.
    pub fn read_archived(&self, archived: &Archived) -> Result<Snapshot> {
        block_on(self.0.read_archived(archived))
    }

    /// Removes a save from its shelf for good.
    pub fn discard(&self, archived: &Archived) -> Result<()> {
        block_on(self.0.discard(archived))
    }

    /// The save that [`Self::load`] would read, as one file for the player to take away.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`], the damage if no backup is good, or
    /// [`ErrorKind::Refused`] for a permadeath save.
    pub fn export(&self, slot: &str) -> Result<Bytes> {
        block_on(self.0.export(slot))
    }

    /// [`Self::export`] for a save that may not fit in memory.
    ///
    /// # Errors
    ///
    /// Those of [`Self::export`], and those of `out`, which may then have part of the file.
    pub fn export_to(&self, slot: &str, out: impl std::io::Write) -> Result<()> {
        block_on(self.0.export_to(slot, out))
    }

    /// Reads a file whose packs must all lie in this folder, for `savetool`.
    #[doc(hidden)]
    pub fn read_root(&self, file: Bytes) -> Result<Snapshot> {
        block_on(self.0.read_root(file))
    }

    /// Puts a save file, or [its text](crate::file::to_text), into `slot`. It ranks below every save
    /// that was played here, so [`load`](Self::load) the slot to go on from it.
    ///
    /// # Errors
    ///
    /// The error of a file that this game cannot load, [`ErrorKind::Foreign`] for another game's
    /// save, [`ErrorKind::Refused`] for a permadeath save, or those of [`Self::save`].
    pub fn import(&self, slot: &str, file: impl Into<Bytes>, replace: Replace) -> Result<()> {
        block_on(self.0.import(slot, file.into(), replace))
    }

    /// Fills `slot` with a save of the game's earlier format, once. `convert` reads that save,
    /// builds a world of today's types, and returns its snapshot.
    ///
    /// Call it at every start, for each old save, the oldest first. It returns `false` without
    /// calling `convert` if the slot has had its import, even if the player has since deleted it.
    /// Each import is a playthrough of its own, and ranks below every save that was played here.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Migration`] if `convert` fails, and [`ErrorKind::AlreadyExists`] if the slot
    /// holds another save. The next call tries again.
    pub fn import_legacy(&self, slot: &str, convert: impl FnOnce() -> Converted) -> Result<bool> {
        block_on(self.0.import_legacy(slot, convert))
    }

    /// Removes every save of `playthrough`, from slots and shelves, and refuses any that
    /// turns up later.
    pub fn erase_playthrough(&self, playthrough: Playthrough) -> Result<()> {
        block_on(self.0.erase_playthrough(playthrough))
    }

    /// The same slots and running game, with calls that do not block.
    pub fn as_async(&self) -> &AsyncSlots {
        &self.0
    }
}

impl From<AsyncSlots> for Slots {
    fn from(slots: AsyncSlots) -> Self {
        Self(slots)
    }
}

impl From<Slots> for AsyncSlots {
    fn from(slots: Slots) -> Self {
        slots.0
    }
}
