//! What a snapshot takes.

use std::any::{Any, type_name};
use std::fmt;

use crate::Threads;
use crate::context::Context;
use crate::extension::Extensions;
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
    pub(crate) context: Option<&'a dyn Context>,
    pub(crate) strict: bool,
    /// Those that options have installed for this capture.
    pub(crate) extensions: Extensions,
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

    /// Gives [saved forms](crate::SavedForm) and [systems](crate::SavedSystem) what they need of
    /// the game. Only a [`Context`] can be passed, so a reference too many does not compile:
    ///
    /// ```compile_fail,E0277
    /// struct Game;
    /// impl save_hecs::Context for Game {}
    ///
    /// save_hecs::SnapshotOptions::new().context(&&Game);
    /// ```
    pub fn context(self, context: &'a dyn Context) -> Self {
        Self { context: Some(context), ..self }
    }

    /// Fails if a saved entity has a component that is neither saveable nor declared
    /// [`unsaved!`](crate::unsaved).
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// Uses this registry, not the program-wide one.
    pub fn registry(self, registry: &Registry) -> Self {
        Self { registry: Some(registry.clone()), ..self }
    }

    /// Limits the threads that copy and encode the components, during the call and when the
    /// snapshot is first used.
    pub fn threads(self, threads: Threads) -> Self {
        Self { threads, ..self }
    }
}

impl fmt::Debug for SnapshotOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resources: Vec<_> = self.resources.iter().map(|(_, type_name)| type_name).collect();
        f.debug_struct("SnapshotOptions")
            .field("registry", &self.registry)
            .field("scope", &self.scope)
            .field("resources", &resources)
            .field("has_context", &self.context.is_some())
            .field("strict", &self.strict)
            .field("extensions", &self.extensions)
            .field("threads", &self.threads)
            .finish()
    }
}
