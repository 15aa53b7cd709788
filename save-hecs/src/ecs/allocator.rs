//! The handles that a world will give out, and making a world that gives out the same.

use hecs::{ColumnBatch, DynamicBundle, Entity, TypeInfo, World};

use super::handles::handle;
use super::{batch, free_list, id_table};

/// What decides the handles of future spawns.
///
/// An id below `next_id` that is neither free nor restored belonged to an unsaved entity.
/// It stays out of use, whether that entity is still there or not.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Allocator {
    /// Given out first, from the back.
    pub free: Vec<Entity>,
    pub next_id: u32,
}

impl Allocator {
    /// Becomes that of `world`, in the buffer that it has.
    pub(crate) fn read(&mut self, world: &World) {
        self.free.clear();
        self.free.extend(world.freelist());
        self.next_id = match id_table::len(world) {
            Some(used) => used,
            None => self.free.iter().map(|entity| entity.id() + 1).max().unwrap_or(0),
        };
    }

    /// Gives `world`, which must have used the same ids, this free list.
    pub(crate) fn set_free_list_of(&self, world: &mut World) {
        world.set_freelist(&self.free);
    }

    /// The handle of the next spawn.
    pub(crate) fn take(&mut self) -> Entity {
        self.free.pop().unwrap_or_else(|| {
            self.next_id += 1;
            handle(self.next_id - 1, 1)
        })
    }

    /// Whether `world`, which this was read from, has reserved entities that are not flushed.
    pub(crate) fn has_reservations(&self, world: &World) -> bool {
        if world.contains(handle(self.next_id, 1)) {
            return true;
        }
        if world.len() as usize + self.free.len() == self.next_id as usize {
            return false;
        }
        // Some ids are neither alive nor free. Each was either taken out of use, or reserved.
        let mut is_known = self.ids_in_use([]);
        for &id in world.archetypes().flat_map(|archetype| archetype.ids()) {
            is_known[id as usize] = true;
        }
        (0..).zip(is_known).any(|(id, known)| !known && id_table::live_handle(world, id).is_some())
    }

    /// For each id below `next_id`, whether it is on the free list or that of one of `entities`.
    pub(crate) fn ids_in_use(&self, entities: impl IntoIterator<Item = Entity>) -> Vec<bool> {
        let mut in_use = vec![false; self.next_id as usize];
        for entity in entities.into_iter().chain(self.free.iter().copied()) {
            in_use[entity.id() as usize] = true;
        }
        in_use
    }
}

/// A world that is being put together in a given order, with given handles.
///
/// It must be a new one: hecs can neither reorder archetypes nor forget that an id was used.
pub(crate) struct RebuiltWorld(World);

impl RebuiltWorld {
    pub(crate) fn new(allocator: &Allocator) -> Self {
        let mut world = World::new();
        free_list::use_up_ids_below(&mut world, allocator.next_id);
        Self(world)
    }

    /// Gives the archetype of `types` its place in the order of queries, unless it has one.
    pub(crate) fn add_archetype(&mut self, types: impl IntoIterator<Item = TypeInfo>) {
        self.add_batch(&[], batch::finish(batch::new(types, 0)));
    }

    pub(crate) fn add_batch(&mut self, handles: &[Entity], batch: ColumnBatch) {
        free_list::spawn_batch_as(&mut self.0, handles, batch);
    }

    pub(crate) fn add(&mut self, entity: Entity, components: impl DynamicBundle) {
        free_list::spawn_as(&mut self.0, entity, components);
    }

    /// Takes over `entity` of the `old` world, if it is there.
    pub(crate) fn adopt(&mut self, old: &mut World, entity: Entity) {
        if let Ok(components) = old.take(entity) {
            self.add(entity, components);
        }
    }

    pub(crate) fn finish(mut self, allocator: &Allocator) -> World {
        allocator.set_free_list_of(&mut self.0);
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_reservations(world: &World) -> bool {
        let mut allocator = Allocator::default();
        allocator.read(world);
        allocator.has_reservations(world)
    }

    #[test]
    fn reservations_are_told_from_ids_that_are_out_of_use() {
        let mut world = World::new();
        let [_, retired, recycled] = [(); 3].map(|()| world.spawn(()));
        world.despawn(retired).unwrap();
        free_list::withhold_all(&mut world);
        world.despawn(recycled).unwrap();
        assert!(!has_reservations(&world));

        // First the recycled id, and then a fresh one.
        for id in [2, 3] {
            assert_eq!(world.reserve_entity().id(), id);
            assert!(has_reservations(&world));
            world.flush();
            assert!(!has_reservations(&world));
        }
    }
}
