//! A restore whose components are built.

use std::fmt;

use hecs::World;

use super::commit;
use super::reserved::Reserved;
use super::staged::Staged;
use crate::Result;
use crate::context::Context;
use crate::extension::commit::{Commit, Loaded};
use crate::report::Restored;
use crate::world::game::Game;

/// A restore that only needs its commit. See [`Staged`].
#[must_use = "commit it, or cancel it to give the handles back"]
pub struct Decoded {
    pub(super) reserved: Reserved,
    /// An error waits for the commit, where a feature may still change what is decoded.
    pub(super) loaded: Result<Loaded>,
}

impl Decoded {
    /// Puts the entities in the world. If entities that the save names have come or gone
    /// since the handles were reserved, it decodes again first.
    ///
    /// # Errors
    ///
    /// Those of [`restore`](crate::SaveWorld::restore). The world is then as it was.
    pub fn commit(self, world: &mut World) -> Result<Restored> {
        self.finish(world, None)
    }

    /// [`Decoded::commit`] with the game's hooks.
    ///
    /// # Errors
    ///
    /// As [`Decoded::commit`].
    pub fn commit_with(self, world: &mut World, context: &mut dyn Context) -> Result<Restored> {
        self.finish(world, Some(context))
    }

    /// Gives the handles back, and restores nothing.
    pub fn cancel(self, world: &mut World) {
        self.reserved.cancel(world);
    }

    pub(super) fn finish(
        self,
        world: &mut World,
        context: Option<&mut dyn Context>,
    ) -> Result<Restored> {
        world.flush();
        let is_stale = self.reserved.is_stale(world);
        let Reserved { staged, matches, ids } = self.reserved;
        if let Some(snapshot) = &staged.postponed {
            ids.give_back(world);
            return super::restore(world, snapshot, staged.save.settings, context);
        }
        if is_stale {
            ids.give_back(world);
            return staged.restore(world, context);
        }
        let Staged { save, mut steps, origin, .. } = staged;
        let game = Game {
            world,
            registry: save.registry.clone(),
            context,
            threads: save.settings.threads,
        };
        let commit =
            Commit { game, save, matches, ids, removed: Vec::new(), must_decode_again: false };
        commit::run(commit, &mut steps, self.loaded, &origin)
    }
}

impl fmt::Debug for Decoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoded")
            .field("reserved", &self.reserved)
            .field("error", &self.loaded.as_ref().err())
            .finish_non_exhaustive()
    }
}
