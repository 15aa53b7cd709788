//! Picks the handles that the restored entities will have.

use hecs::World;

use super::matching::Matches;
use super::stage::Staged;
use crate::Result;
use crate::ecs::facts;
use crate::ecs::free_list::ReservedIds;

/// A restore that has its handles, and can be decoded on any thread. See [`Staged`].
#[must_use = "cancel it to give the handles back"]
pub struct Reserved {
    pub(super) staged: Staged,
    pub(super) matches: Matches,
    pub(super) ids: ReservedIds,
}

impl Staged {
    /// Matches names and sets handles aside. The game sees no change, and may go on.
    ///
    /// # Errors
    ///
    /// [`DuplicateId`](crate::ErrorKind::DuplicateId) if a name is ambiguous, or is live in a merge.
    pub fn reserve(self, world: &mut World) -> Result<Reserved> {
        let mut reserved = self.pick_handles(world)?;
        reserved.ids.hold(world);
        Ok(reserved)
    }

    /// Like [`Staged::reserve`], but only right until the world next spawns or despawns.
    pub(super) fn pick_handles(self, world: &mut World) -> Result<Reserved> {
        facts::check()?;
        world.flush();
        let matches = self.matches(world)?;
        // An exact restore knows its handles, and sees at its commit whether it can have them.
        let rows = self.section.rows as usize;
        let count = if self.exact.is_some() { 0 } else { rows - matches.kept.len() };
        let ids = ReservedIds::next(world, count);
        Ok(Reserved { staged: self, matches, ids })
    }
}

impl Reserved {
    /// Gives the handles back. Dropping it instead only leaves their ids unused for good.
    pub fn cancel(self, world: &mut World) {
        self.ids.give_back(world);
    }
}
