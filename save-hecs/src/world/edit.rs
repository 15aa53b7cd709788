//! Changes to an entity that may be gone, in the part of a restore that cannot fail.
//!
//! The game's code runs in between with the world in hand: a hook, a system, or another crate's
//! `Relation`. What it has despawned or removed is meant to be gone, so there is nothing to report.

use hecs::{Component, DynamicBundle, Entity, World};

/// Gives `entity` the components, or drops them if the game has despawned it.
pub(crate) fn insert_if_alive(world: &mut World, entity: Entity, components: impl DynamicBundle) {
    match world.insert(entity, components) {
        Ok(()) | Err(hecs::NoSuchEntity) => {}
    }
}

/// Takes the `T` of `entity`, if it is alive and has one.
pub(crate) fn take_if_present<T: Component>(world: &mut World, entity: Entity) -> Option<T> {
    world.remove_one(entity).ok()
}
