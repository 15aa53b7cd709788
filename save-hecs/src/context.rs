//! The game's own state, which hooks, saved forms, systems and builders are given.

use std::any::{Any, type_name};
use std::fmt;

use hecs::{Entity, World};

use crate::report::Restored;
use crate::{Error, ErrorKind, Result};

/// The game's side of a restore. Its hooks see what goes and what comes, and
/// [saved forms](crate::SavedForm) and migration steps get it to convert with.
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

/// `context` as the type that a saved form or a system was written for.
pub(crate) fn downcast<T: Context>(context: Option<&dyn Context>) -> Result<&T> {
    let found = context.and_then(|context| (context as &dyn Any).downcast_ref());
    found.ok_or_else(|| missing(type_name::<T>()))
}

/// [`downcast`], to change it.
pub(crate) fn downcast_mut<T: Context>(context: Option<&mut dyn Context>) -> Result<&mut T> {
    let found = context.and_then(|context| (context as &mut dyn Any).downcast_mut());
    found.ok_or_else(|| missing(type_name::<T>()))
}

/// Whether `error` arose only because the call had no context, or one of another type.
pub(crate) fn is_missing(error: &Error) -> bool {
    error.caused_by::<MissingContext>().is_some()
}

fn missing(type_name: &'static str) -> Error {
    Error::new(ErrorKind::Registry, MissingContext(type_name))
        .with_source(MissingContext(type_name))
}

/// With the name of the type that was needed.
#[derive(Debug)]
struct MissingContext(&'static str);

impl fmt::Display for MissingContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it needs a `{}`; pass one to the options' `context`", self.0)
    }
}

impl std::error::Error for MissingContext {}
