//! What a snapshot takes.

use std::any::{Any, type_name};
use std::fmt;

use crate::Threads;
use crate::context::Context;
use crate::extension::Extensions;
use crate::registry::Registry;
use crate::state::{SavedState, StateField};
use crate::world::scope::Scope;

/// A value from outside the world.
#[derive(Clone, Copy)]
pub(crate) struct Resource<'a> {
    pub value: &'a dyn Any,
    /// That of its type, or of its field.
    pub name: &'static str,
    /// Its declaration, if it is part of the game's state.
    pub field: Option<&'static StateField>,
}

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
    pub(crate) resources: Vec<Resource<'a>>,
    /// The type of a declared state that was given as `None`.
    pub(crate) absent_state: Option<&'static str>,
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
        self.resources.push(Resource { value: resource, name: type_name::<T>(), field: None });
        self
    }

    /// Adds the game's declared [state](SavedState), each field as a resource.
    pub fn state<S: SavedState>(mut self, state: &'a S) -> Self {
        let Some(values) = state.values() else {
            return Self { absent_state: Some(type_name::<S>()), ..self };
        };
        for (value, field) in values.into_iter().zip(S::FIELDS) {
            self.resources.push(Resource { value, name: field.name, field: Some(field) });
        }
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

    /// Fails if an entity has a component that is neither saveable nor declared
    /// [`unsaved!`](crate::unsaved), even if it has no other. A [`Transient`](crate::Transient)
    /// entity, and one that the scope leaves out, may have any.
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
        let resources: Vec<_> = self.resources.iter().map(|resource| resource.name).collect();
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
