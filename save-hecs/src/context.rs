//! The game's own state, which hooks, saved forms, systems and builders are given.

use std::any::{Any, type_name};

use hecs::{Entity, World};

use crate::report::Restored;
use crate::{Error, ErrorKind, Result};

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

fn missing(type_name: &str) -> Error {
    let message = format!("it needs a `{type_name}`; pass one to the options' `context`");
    Error::new(ErrorKind::Registry, message)
}
