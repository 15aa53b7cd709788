//! How a snapshot goes into a world.

use std::any::Any;

use hecs::{Entity, World};
use save_core::codec::Name;

use crate::Threads;
use crate::registry::Registry;
use crate::report::Restored;
use crate::world::scope::Scope;

/// The game's side of a restore. Its hooks see what goes and what comes, and
/// [saved forms](crate::SavedForm) get it to convert with.
///
/// The hooks run only once the restore can no longer fail.
///
/// ```standalone_crate
/// use hecs::{Entity, World};
/// use save_hecs::prelude::*;
/// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
/// # #[saveable("crate")]
/// # struct Crate;
///
/// struct Physics { bodies: Vec<Entity> }
///
/// impl save_hecs::Context for Physics {
///     fn removing(&mut self, _: &World, entities: &[Entity]) {
///         self.bodies.retain(|body| !entities.contains(body));
///     }
///
///     fn restored(&mut self, _: &mut World, restored: &Restored) {
///         self.bodies.extend(restored.spawned());
///     }
/// }
///
/// let mut world = World::new();
/// let mut physics = Physics { bodies: vec![world.spawn((Crate,))] };
/// let snapshot = world.snapshot()?;
/// let restored = world.restore_with(&snapshot, RestoreOptions::new().context(&mut physics))?;
/// assert_eq!(physics.bodies, restored.spawned());
/// # Ok::<(), save_hecs::Error>(())
/// ```
pub trait Context: Any {
    /// Sees the entities that are about to be despawned, while they are still whole.
    fn removing(&mut self, world: &World, entities: &[Entity]) {
        let _ = (world, entities);
    }

    /// Sees the world once everything is back.
    fn restored(&mut self, world: &mut World, restored: &Restored) {
        let _ = (world, restored);
    }
}

/// The context of [`RestoreOptions`]: none, or the game's.
#[doc(hidden)]
pub trait MaybeContext {
    fn get(&mut self) -> Option<&mut dyn Context>;
}

impl MaybeContext for () {
    fn get(&mut self) -> Option<&mut dyn Context> {
        None
    }
}

impl MaybeContext for &mut dyn Context {
    fn get(&mut self) -> Option<&mut dyn Context> {
        Some(*self)
    }
}

/// What a merge does with a saved entity whose [`StableId`](crate::StableId) is already live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnDuplicate {
    /// The merge fails.
    #[default]
    Refuse,
    /// The live entity gets the saved components, as in a restore.
    Overwrite,
    /// The live entity stays as it is, and references to the saved one lead to it.
    KeepLive,
    /// The saved entity is added without its name.
    AddUnnamed,
}

/// How [`restore_with`](crate::SaveWorld::restore_with) and
/// [`merge_with`](crate::SaveWorld::merge_with) work.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RestoreOptions<C = ()> {
    pub(crate) settings: Settings,
    pub(crate) context: C,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub registry: Option<Registry>,
    pub scope: Option<Scope>,
    /// Whether to add to the world rather than replace.
    pub merge: bool,
    pub on_duplicate: OnDuplicate,
    pub map_handles: bool,
    pub salvage: bool,
    pub exact: bool,
    pub evict_unsaved: bool,
    pub keep_unknown_prefabs: bool,
    /// The scene whose record this is.
    pub entering: Option<Name>,
    pub threads: Threads,
}

impl RestoreOptions {
    /// The options of [`restore`](crate::SaveWorld::restore).
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls the hooks of `context`, and gives it to [saved forms](crate::SavedForm).
    pub fn context(self, context: &mut dyn Context) -> RestoreOptions<&mut dyn Context> {
        RestoreOptions { settings: self.settings, context }
    }
}

impl<C> RestoreOptions<C> {
    /// Names the entities to replace. A snapshot of a query or a list needs this.
    pub fn scope(mut self, scope: Scope) -> Self {
        self.settings.scope = Some(scope);
        self
    }

    /// Says what a merge does with a name that is already live.
    pub fn on_duplicate(mut self, on_duplicate: OnDuplicate) -> Self {
        self.settings.on_duplicate = on_duplicate;
        self
    }

    /// Fills [`Restored::handles`].
    pub fn map_handles(mut self) -> Self {
        self.settings.map_handles = true;
        self
    }

    /// Skips the components that cannot be read, and lists them in [`Restored::skipped`].
    pub fn salvage(mut self) -> Self {
        self.settings.salvage = true;
        self
    }

    /// Loads the entities of a prefab or scene that is not registered, as when a mod is missing,
    /// with their saved components alone. They are listed in [`Restored::unmatched`], and later
    /// saves keep them as instances. Without this, such a save is refused.
    pub fn keep_unknown_prefabs(mut self) -> Self {
        self.settings.keep_unknown_prefabs = true;
        self
    }

    /// Gives every entity the handle that it had, and the world the same handles for future
    /// spawns and, where all components are saved, the same order in queries. The snapshot
    /// must be [exact](crate::SnapshotOptions::exact).
    ///
    /// An unsaved entity that has an id which this needs is a
    /// [`HandleTaken`](crate::ErrorKind::HandleTaken) error.
    pub fn exact(mut self) -> Self {
        self.settings.exact = true;
        self
    }

    /// Lets an exact restore or a rollback despawn the unsaved entities whose ids it needs,
    /// which are mostly those spawned since. [`Context::removing`] sees them.
    pub fn evict_unsaved(mut self) -> Self {
        self.settings.evict_unsaved = true;
        self
    }

    /// Uses this registry, not the program-wide one.
    pub fn registry(mut self, registry: &Registry) -> Self {
        self.settings.registry = Some(registry.clone());
        self
    }

    /// Limits the threads that decode.
    pub fn threads(mut self, threads: Threads) -> Self {
        self.settings.threads = threads;
        self
    }
}
