//! A restore whose entities have their handles.

use std::fmt;

use hecs::World;

use super::decode;
use super::decoded::Decoded;
use super::staged::Staged;
use crate::ecs::free_list::ReservedIds;
use crate::extension::commit::Matches;

/// A restore that has its handles, and can be decoded on any thread. See [`Staged`].
#[must_use = "cancel it to give the handles back"]
pub struct Reserved {
    pub(super) staged: Staged,
    pub(super) matches: Matches,
    pub(super) ids: ReservedIds,
}

impl Reserved {
    /// Decodes every component, on any thread. An error comes out of the commit.
    pub fn decode(self) -> Decoded {
        let loaded = decode::load(&self.staged.save, &self.matches, &self.ids);
        Decoded { reserved: self, loaded, state: () }
    }

    /// Gives the handles back. Dropping it instead only leaves their ids unused for good.
    pub fn cancel(self, world: &mut World) {
        self.ids.give_back(world);
    }

    /// Whether the game has gone on since in a way that makes the handles wrong: an entity that the
    /// save names has come or gone, or the world was cleared.
    pub(super) fn is_stale(&self, world: &mut World) -> bool {
        // Ids that are not held were picked in this very call.
        self.ids.is_held()
            && !(self.ids.are_intact(world)
                && self.staged.matches(world).is_ok_and(|matches| matches == self.matches))
    }
}

impl fmt::Debug for Reserved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reserved")
            .field("staged", &self.staged)
            .field("kept", &self.matches.kept.len())
            .finish_non_exhaustive()
    }
}
