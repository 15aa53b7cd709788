//! A restore whose components are built.

use std::fmt;

use hecs::World;

use super::commit;
use super::options::OptionalContext;
use super::reserved::Reserved;
use super::staged::Staged;
use crate::Result;
use crate::context::Context;
use crate::extension::commit::{Commit, Loaded};
use crate::report::Restored;
use crate::state::SavedState;
use crate::world::game::Game;

/// A restore that only needs its commit. See [`Staged`].
#[must_use = "commit it, or cancel it to give the handles back"]
pub struct Decoded<S: OptionalContext = ()> {
    pub(super) reserved: Reserved,
    /// An error waits for the commit, where a feature may still change what is decoded.
    pub(super) loaded: Result<Loaded>,
    pub(super) state: S,
}

impl<S: OptionalContext> Decoded<S> {
    /// Lets the commit set the game's declared [state](SavedState) along with the world.
    pub fn state<T: SavedState>(mut self, state: &mut T) -> Decoded<(S, &mut T)> {
        self.reserved.staged.save.settings.state.extend(T::FIELDS);
        Decoded { reserved: self.reserved, loaded: self.loaded, state: (self.state, state) }
    }

    /// Puts the entities in the world. If entities that the save names have come or gone
    /// since the handles were reserved, it decodes again first.
    ///
    /// # Errors
    ///
    /// Those of [`restore`](crate::SaveWorld::restore). The world is then as it was.
    pub fn commit(self, world: &mut World) -> Result<Restored> {
        self.finish_with_state(world, None)
    }

    /// [`Decoded::commit`] with the game's hooks.
    ///
    /// # Errors
    ///
    /// As [`Decoded::commit`].
    pub fn commit_with(self, world: &mut World, context: &mut dyn Context) -> Result<Restored> {
        self.finish_with_state(world, Some(context))
    }

    /// Gives the handles back, and restores nothing.
    pub fn cancel(self, world: &mut World) {
        self.reserved.cancel(world);
    }

    fn finish_with_state(
        self,
        world: &mut World,
        context: Option<&mut dyn Context>,
    ) -> Result<Restored> {
        let Self { reserved, loaded, mut state } = self;
        let mut restored = Decoded { reserved, loaded, state: () }.finish(world, context)?;
        state.fill_state(&mut restored);
        Ok(restored)
    }
}

impl Decoded {
    /// Whether the save decides the handles. Of one that is postponed, that is not known yet.
    pub(crate) fn may_be_exact(&self) -> bool {
        let staged = &self.reserved.staged;
        staged.save.fixed_handles.is_some() || staged.postponed.is_some()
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

impl<S: OptionalContext> fmt::Debug for Decoded<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoded")
            .field("reserved", &self.reserved)
            .field("error", &self.loaded.as_ref().err())
            .finish_non_exhaustive()
    }
}
