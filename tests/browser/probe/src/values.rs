//! Checks a benchmark world by its values, without the library and whatever its handles are.

use std::hash::{DefaultHasher, Hash, Hasher};

use hecs::{Entity, EntityRef, World};
use save_benches::worlds::{Ai, Health, Inventory, Name, Target, Transform, Velocity};

/// A hash of every component of every entity, in any order.
pub fn hash_of(world: &World) -> String {
    let mut sum = 0u64;
    for entity in world.iter() {
        // Only the library's own entity has no place.
        if entity.has::<Transform>() {
            let mut hasher = DefaultHasher::new();
            describe(world, entity).hash(&mut hasher);
            sum = sum.wrapping_add(hasher.finish());
        }
    }
    sum.to_string()
}

fn describe(world: &World, entity: EntityRef<'_>) -> String {
    // No two entities are in one place, so that stands for a handle.
    let place = |target: Entity| world.get::<&Transform>(target).ok().map(|it| it.position);
    let ai = entity.get::<&Ai>().map(|ai| match *ai {
        Ai::Chase(target) => Err(place(target)),
        other => Ok(other),
    });
    let values = (
        entity.get::<&Transform>(),
        entity.get::<&Velocity>(),
        entity.get::<&Health>(),
        entity.get::<&Name>(),
        entity.get::<&Inventory>(),
        entity.get::<&Target>().map(|target| place(target.0)),
        ai,
    );
    format!("{values:?}")
}
