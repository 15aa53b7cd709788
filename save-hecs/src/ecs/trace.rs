//! A mark on an entity that outlasts `World::despawn`, and that `World::clear` wipes out.
//!
//! hecs keeps its archetypes through both, and the generation of an id only through the first. So
//! the entity is given a generation that no game reaches by despawning. Whoever gets its id next
//! counts on from there.

use hecs::{Entity, World};

use super::handles::{bits, handle, split};
use super::{free_list, id_table};

/// The highest bits of a marked generation. One id would have to be reused 3.7 billion times.
const MARK: u32 = 0xe000_0000;
const MARK_MASK: u32 = 0xf000_0000;

pub(crate) fn is_marked(entity: Entity) -> bool {
    has_mark(split(bits(entity)).1)
}

fn has_mark(generation: u32) -> bool {
    generation & MARK_MASK == MARK
}

/// Moves the components of `entity` to a handle with the same id that has the mark, or has none.
pub(crate) fn set_mark(world: &mut World, entity: Entity, is_wanted: bool) {
    if is_marked(entity) == is_wanted {
        return;
    }
    let (id, generation) = split(bits(entity));
    let generation = generation & !MARK_MASK | if is_wanted { MARK } else { 0 };
    world.flush();
    let free: Vec<Entity> = world.freelist().collect();
    let mut components = hecs::EntityBuilder::new();
    let Ok(taken) = world.take(entity) else { return };
    components.add_bundle(taken);
    free_list::spawn_as(world, handle(id, generation), components.build());
    world.set_freelist(&free);
}

/// Whether an id other than that of `except` has the mark. It looks at every id in use.
pub(crate) fn is_found(world: &World, except: Option<Entity>) -> bool {
    // A world without entities does not show its table.
    world.freelist().any(is_marked)
        || id_table::has_generation(world, except.map(Entity::id), has_mark)
}
