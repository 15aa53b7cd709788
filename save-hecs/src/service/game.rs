//! What the service asks of the game.

use hecs::World;

use crate::file::Meta;
use crate::{
    Decoded, RestoreOptions, Restored, Result, SaveWorld, SavedState, Snapshot, SnapshotOptions,
};

/// The game, as [`Saves`](super::Saves) sees it. A bare [`World`] is one, and so is a pair of
/// a world and its [`SavedState`], owned or borrowed.
///
/// Implement it to pass a context, to save a part of the world, or to fill the save menu.
/// Every method is called on the game thread, and a panic in one becomes an error.
pub trait SaveGame {
    /// The world that is saved, and that loads go into.
    fn world(&mut self) -> &mut World;

    /// Takes the snapshot. Override it to add state or to name a scope.
    ///
    /// # Errors
    ///
    /// Any error fails the save.
    fn capture(&mut self) -> Result<Snapshot> {
        self.world().snapshot()
    }

    /// Fills in what the save menu shows. The service adds the time and the play time.
    ///
    /// # Errors
    ///
    /// Any error fails the save.
    fn describe(&mut self, meta: &mut Meta) -> Result<()> {
        let _ = meta;
        Ok(())
    }

    /// The frame to make the save's thumbnail from.
    #[cfg(feature = "thumbnails")]
    fn screenshot(&mut self) -> Option<super::Frame> {
        None
    }

    /// How the save that has just been read is to be restored.
    fn restore_options(&mut self) -> RestoreOptions {
        RestoreOptions::default()
    }

    /// Puts a loaded save in the world. Override it to call [`Decoded::state`] or
    /// [`Decoded::commit_with`].
    ///
    /// # Errors
    ///
    /// Any error fails the load, and must leave the game as it was.
    fn commit(&mut self, decoded: Decoded) -> Result<Restored> {
        decoded.commit(self.world())
    }
}

impl SaveGame for World {
    fn world(&mut self) -> &mut World {
        self
    }
}

impl<S: SavedState> SaveGame for (&mut World, &mut S) {
    fn world(&mut self) -> &mut World {
        self.0
    }

    fn capture(&mut self) -> Result<Snapshot> {
        self.0.snapshot_with(SnapshotOptions::new().state(&*self.1))
    }

    fn commit(&mut self, decoded: Decoded) -> Result<Restored> {
        decoded.state(self.1).commit(self.0)
    }
}

impl<S: SavedState> SaveGame for (World, S) {
    fn world(&mut self) -> &mut World {
        &mut self.0
    }

    fn capture(&mut self) -> Result<Snapshot> {
        (&mut self.0, &mut self.1).capture()
    }

    fn commit(&mut self, decoded: Decoded) -> Result<Restored> {
        (&mut self.0, &mut self.1).commit(decoded)
    }
}
