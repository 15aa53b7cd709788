//! What a snapshot takes.

use std::any::{Any, type_name};

use crate::Threads;
use crate::registry::Registry;
use crate::world::scope::Scope;

/// What [`snapshot_with`](crate::SaveWorld::snapshot_with) takes, and how.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Saveable, Serialize, Deserialize)]
/// #[saveable("clock")]
/// struct Clock { day: u32 }
///
/// let mut world = hecs::World::new();
/// let snapshot = world.snapshot_with(SnapshotOptions::new().resource(&Clock { day: 3 }).strict())?;
///
/// let clock: Clock = world.restore(&snapshot)?.take_resource().unwrap();
/// assert_eq!(clock.day, 3);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct SnapshotOptions<'a> {
    pub(crate) registry: Option<Registry>,
    pub(crate) scope: Scope,
    pub(crate) resources: Vec<(&'a dyn Any, &'static str)>,
    pub(crate) context: Option<&'a dyn Any>,
    pub(crate) strict: bool,
    /// Gives each entity its own copy of shared data, so that their order does not matter.
    pub(crate) unshared: bool,
    pub(crate) exact: bool,
    pub(crate) threads: Threads,
}

impl<'a> SnapshotOptions<'a> {
    /// The options of [`snapshot`](crate::SaveWorld::snapshot).
    pub fn new() -> Self {
        Self::default()
    }

    /// Narrows the entities that are saved.
    pub fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// Adds state from outside the world. Its type must be registered, and comes back through
    /// [`Restored::take_resource`](crate::Restored::take_resource).
    pub fn resource<T: Any>(mut self, resource: &'a T) -> Self {
        self.resources.push((resource, type_name::<T>()));
        self
    }

    /// Gives [saved forms](crate::SavedForm) what they need of the game.
    pub fn context(self, context: &'a dyn Any) -> Self {
        Self { context: Some(context), ..self }
    }

    /// Fails if a saved entity has a component that is neither saveable nor declared
    /// [`unsaved!`](crate::unsaved).
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// Also saves what an [exact](crate::RestoreOptions::exact) restore needs: the handles of
    /// future spawns, the order of archetypes, and every entity without components.
    pub fn exact(self) -> Self {
        Self { exact: true, ..self }
    }

    /// Uses this registry, not the program-wide one.
    pub fn registry(self, registry: &Registry) -> Self {
        Self { registry: Some(registry.clone()), ..self }
    }

    /// Limits the threads that copy and encode during the call.
    pub fn threads(self, threads: Threads) -> Self {
        Self { threads, ..self }
    }
}
