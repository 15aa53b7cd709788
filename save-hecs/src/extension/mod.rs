//! The interface through which features take part in a capture and a restore.
//!
//! A feature implements [`Extension`], and the macro or call that needs it installs it: in the
//! registry, or in the options of one call. Nothing else names its code, so the linker drops it from
//! a game that does not use it. For a restore it hands out [`RestoreSteps`], which keep its state
//! from staging to the commit. Every step runs once for a capture or a restore, never for each
//! entity, and all features take each step in turn, as [`Order`] says.
//!
//! The other files hold what the steps are given: a [`Capture`], an [`Incoming`] save, and a
//! [`Commit`].

pub(crate) mod capture;
pub(crate) mod commit;
pub(crate) mod incoming;
pub(crate) mod settings;

use std::collections::HashMap;
use std::fmt;

use hecs::{Entity, World};
use save_core::file::Meta;

use crate::Result;
use crate::context::Context;
use crate::registry::Registry;
use crate::report::Restored;
use crate::world::extents::Extent;
use crate::world::game::Game;
use capture::Capture;
use commit::{Commit, Loaded, Matches};
use incoming::Incoming;

/// The order of the features, which is written down only here.
///
/// Steps that may fail go from the first feature to the last. Those that cannot fail, and
/// [`RestoreSteps::abort`], go from the last to the first. So an earlier feature surrounds the later
/// ones: it sees the save before them, and the world after them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Order {
    /// Claims its handles before a builder can reserve one, and puts the world in the saved order
    /// when nobody will spawn any more.
    Exact,
    /// All later features see today's keys and versions.
    Migrations,
    /// Despawns the scenes that are left once all others have let go of their entities, and offers
    /// parked handles before the builders run.
    Parking,
    /// These two connect entities, and so wait until levels have added theirs.
    SharedData,
    Relations,
    Levels,
    /// Releases old components while their entities are still whole and attached.
    SavedForms,
    /// Gives the game new state in a step that may fail, so it comes after all that fail in a commit.
    Systems,
    /// Judges the save as all others have left it.
    Checks,
}

/// A feature of saving and loading.
#[allow(unused_variables, reason = "the defaults do nothing")]
pub(crate) trait Extension: Sync {
    /// Its place among the features. Installing an extension replaces any that has the same place.
    fn order(&self) -> Order;

    /// Adds to a capture, on the game's thread and before the components are encoded.
    fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
        Ok(())
    }

    /// Begins a restore, on any thread: takes the feature's own columns out of `save`, or rewrites
    /// it. Returns the steps that it wants to take in the rest of this restore.
    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        Ok(None)
    }

    /// What a restore calls in place of [`Extension::stage`], for a feature that runs migration
    /// steps. There is a `context` only on the game's thread.
    fn stage_with(
        &self,
        save: &mut Incoming,
        context: Option<&dyn Context>,
    ) -> Result<Option<Box<dyn RestoreSteps>>> {
        self.stage(save)
    }

    /// Before waiting references are linked: takes the entities out of `extents` that must not be
    /// rewritten one by one, and returns them.
    fn before_relink(
        &self,
        world: &World,
        registry: &Registry,
        extents: &mut [Extent],
    ) -> Vec<Follower> {
        Vec::new()
    }

    /// After waiting references have been linked. `replaced` has the bits of each new handle.
    fn after_relink(&self, world: &mut World, registry: &Registry, replaced: &HashMap<u64, u64>) {}
}

/// One feature's part in one restore, in the order of the calls.
///
/// Up to [`begin`](Self::begin) a step may fail, and must change nothing that the game can see
/// unless [`abort`](Self::abort) undoes it. The steps after that cannot fail.
#[allow(unused_variables, reason = "the defaults do nothing")]
pub(crate) trait RestoreSteps: Send + Sync {
    /// On any thread, once the values that will not be loaded are out of `save`.
    fn review(&mut self, save: &mut Incoming, meta: &Meta) -> Result<()> {
        Ok(())
    }

    /// Adds to the matches between the save and the live world. It runs again at the commit, to
    /// see whether they still hold.
    fn match_live(&self, save: &Incoming, world: &World, matches: &mut Matches) {}

    /// The first step of the commit. It can still change what is decoded, and what is removed.
    fn prepare(&mut self, commit: &mut Commit<'_>) -> Result<()> {
        Ok(())
    }

    /// The last step that may fail. What comes and what goes is final.
    fn begin(&mut self, commit: &mut Commit<'_>, loaded: &mut Loaded) -> Result<()> {
        Ok(())
    }

    /// Undoes `prepare` and `begin` after any step of the commit has failed. They may not have run.
    fn abort(&mut self, game: &mut Game<'_>) {}

    /// The old entities are still in the world. Call [`Commit::hold_ids`] before anything that can
    /// spawn, despawn or reserve.
    fn before_swap(&mut self, commit: &mut Commit<'_>, loaded: &mut Loaded) {}

    /// The new entities are in the world.
    fn after_swap(&mut self, commit: &mut Commit<'_>, restored: &mut Restored) {}

    /// Every feature is done with the world, and the game can be told.
    fn finish(&mut self, game: &mut Game<'_>) {}
}

/// An entity whose component is another one's, and is taken from that again if it is replaced.
pub(crate) struct Follower {
    pub entity: Entity,
    pub holder: Entity,
    /// Gives the second entity the component of the first.
    pub follow: fn(&mut World, Entity, Entity),
}

/// The extensions that are installed, in their [`Order`].
#[derive(Clone, Default)]
pub(crate) struct Extensions(Vec<&'static dyn Extension>);

impl Extensions {
    /// Those of `registry`, with `self` installed over them.
    pub(crate) fn over(&self, registry: &Registry) -> Self {
        let mut all = Self(installed(registry).to_vec());
        for extension in &self.0 {
            all.install(*extension);
        }
        all
    }

    pub(crate) fn install(&mut self, extension: &'static dyn Extension) {
        match self.0.binary_search_by_key(&extension.order(), |other| other.order()) {
            Ok(position) => self.0[position] = extension,
            Err(position) => self.0.insert(position, extension),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static dyn Extension> {
        self.0.iter().copied()
    }
}

impl fmt::Debug for Extensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(Extension::order)).finish()
    }
}

/// Makes `extension` part of every call that uses `registry`.
pub(crate) fn install(registry: &mut Registry, extension: &'static dyn Extension) {
    registry.features_mut().get_mut::<Extensions>().install(extension);
}

/// The extensions of `registry`, in order.
pub(crate) fn installed(registry: &Registry) -> &[&'static dyn Extension] {
    registry.features().get::<Extensions>().map_or(&[], |extensions| &extensions.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::ledger::Ledger;
    use crate::{Registration, RestoreOptions, SaveWorld, SnapshotOptions, values};

    const KEY: &str = "$loads";

    /// A feature as docs/architecture.md describes one: it counts how often a game was loaded.
    struct LoadCounter;

    #[derive(Clone, Default)]
    struct Loads(u32);

    fn loads(world: &World) -> u32 {
        Ledger::read(world, |ledger| ledger.features.get::<Loads>().map_or(0, |it| it.0))
            .unwrap_or(0)
    }

    impl Extension for LoadCounter {
        fn order(&self) -> Order {
            Order::Checks
        }

        fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
            capture.add_own(KEY, values::encode_one(&loads(capture.world))?);
            Ok(())
        }

        fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
            let saved: u32 = values::take_own(&mut save.section, KEY)?.unwrap_or(0);
            Ok(Some(Box::new(Loads(saved + 1))))
        }
    }

    impl RestoreSteps for Loads {
        fn after_swap(&mut self, commit: &mut Commit<'_>, _: &mut Restored) {
            let Game { world, registry, .. } = &mut commit.game;
            Ledger::edit(world, registry, |ledger| ledger.features.insert(self.clone()));
        }
    }

    fn registries_without_and_with() -> (Registry, Registry) {
        let mut without = Registry::new();
        without.register(Registration::of::<u8>("number")).unwrap();
        let mut with = without.clone();
        install(&mut with, &LoadCounter);
        (without, with)
    }

    #[test]
    fn a_new_feature_needs_only_the_interface() {
        let (without, with) = registries_without_and_with();

        // A game without the feature carries its column along.
        let mut world = World::new();
        let mut saved_by = &with;
        for (loaded_by, expected) in [(&with, 1), (&with, 2), (&without, 0), (&with, 3)] {
            let snapshot = world.snapshot_with(SnapshotOptions::new().registry(saved_by)).unwrap();
            world = World::new();
            world.restore_with(&snapshot, RestoreOptions::new().registry(loaded_by)).unwrap();
            assert_eq!(loads(&world), expected);
            saved_by = loaded_by;
        }
    }

    #[test]
    fn a_value_that_a_feature_adds_replaces_one_that_was_carried_along() {
        let (without, with) = registries_without_and_with();
        let mut world = World::new();
        for (loaded_by, expected) in [(&with, 1), (&without, 0), (&with, 1)] {
            let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&with)).unwrap();
            world = World::new();
            world.restore_with(&snapshot, RestoreOptions::new().registry(loaded_by)).unwrap();
            assert_eq!(loads(&world), expected);
        }
    }
}
