//! The handles that a world will give out, and making a world that gives out the same.

use hecs::{ColumnBatch, DynamicBundle, Entity, TypeInfo, World};

use super::handles::handle;
use super::{batch, id_table};
use crate::markers::StableId;
use crate::{Error, ErrorKind, Result};

/// What decides the handles of future spawns.
///
/// An id below `next_id` that is neither free nor restored belonged to an unsaved entity.
/// It stays out of use, whether that entity is still there or not.
#[derive(Clone, Default)]
pub(crate) struct Allocator {
    /// Given out first, from the back.
    pub free: Vec<Entity>,
    pub next_id: u32,
}

impl Allocator {
    pub(crate) fn read(&mut self, world: &World) {
        self.free.clear();
        self.free.extend(world.freelist());
        self.next_id = match id_table::slots(world).len() as u32 {
            0 => self.free.iter().map(|entity| entity.id() + 1).max().unwrap_or(0),
            used => used,
        };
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
        let is_reserved = |entity| world.contains(entity) && world.entity(entity).is_err();
        let mut vacant = (0..).zip(id_table::slots(world)).filter(|(_, it)| it.contains(&u32::MAX));
        world.contains(handle(self.next_id, 1))
            || vacant.any(|(id, slot)| slot.iter().any(|&word| is_reserved(handle(id, word))))
    }

    /// For each id below `next_id`, whether it is free or that of one of `restored`.
    pub(crate) fn needed(&self, restored: impl IntoIterator<Item = Entity>) -> Vec<bool> {
        let mut needed = vec![false; self.next_id as usize];
        for entity in restored.into_iter().chain(self.free.iter().copied()) {
            needed[entity.id() as usize] = true;
        }
        needed
    }

    /// Those of `unsaved` whose ids are needed for `restored` or for future spawns.
    /// Without `evict`, the first is an error.
    pub(crate) fn in_the_way(
        &self,
        world: &World,
        restored: impl IntoIterator<Item = Entity> + Clone,
        unsaved: &[Entity],
        evict: bool,
    ) -> Result<Vec<Entity>> {
        if unsaved.is_empty() {
            return Ok(Vec::new());
        }
        let needed = self.needed(restored.clone());
        let is_needed = |entity: &&Entity| needed.get(entity.id() as usize) != Some(&false);
        let found: Vec<Entity> = unsaved.iter().filter(is_needed).copied().collect();
        let Some(&holder) = found.first().filter(|_| !evict) else { return Ok(found) };

        let need = match restored.into_iter().find(|entity| entity.id() == holder.id()) {
            Some(entity) => format!("the saved entity {entity:?} needs"),
            None => "a future spawn must get".to_owned(),
        };
        let error = Error::new(
            ErrorKind::HandleTaken,
            format_args!(
                "it is not saved, and has the id that {need}; despawn it first, or pass \
                 `RestoreOptions::evict_unsaved`"
            ),
        );
        Err(match world.get::<&StableId>(holder) {
            Ok(name) => error.in_entity(format_args!("{holder:?} {:?}", name.as_str())),
            Err(_) => error.in_entity(format_args!("{holder:?}")),
        })
    }
}

/// Spawns `batch` with `handles`, which must not be alive, and leaves the free list empty.
pub(crate) fn spawn_as(world: &mut World, handles: &[Entity], batch: ColumnBatch) {
    world.set_freelist(handles);
    drop(world.spawn_column_batch(batch));
}

/// A world that is being put together in a given order.
///
/// It must be a new one: hecs can neither reorder archetypes nor forget that an id was used.
pub(crate) struct Rebuilt(World);

impl Rebuilt {
    pub(crate) fn new(allocator: &Allocator) -> Self {
        let mut world = World::new();
        if let Some(last) = allocator.next_id.checked_sub(1) {
            // Listing an id makes hecs count all ids below it as used.
            world.set_freelist(&[handle(last, 1)]);
        }
        Self(world)
    }

    /// Gives the archetype of `types` its place in the order of queries, unless it has one.
    pub(crate) fn add_archetype(&mut self, types: impl IntoIterator<Item = TypeInfo>) {
        let empty = batch::new(types, 0).build();
        empty.into_iter().for_each(|batch| self.add_batch(&[], batch));
    }

    pub(crate) fn add_batch(&mut self, handles: &[Entity], batch: ColumnBatch) {
        spawn_as(&mut self.0, handles, batch);
    }

    pub(crate) fn add(&mut self, handle: Entity, components: impl DynamicBundle) {
        self.0.set_freelist(&[handle]);
        self.0.spawn(components);
    }

    /// Takes over `entity` of the `old` world, if it is there.
    pub(crate) fn adopt(&mut self, old: &mut World, entity: Entity) {
        old.take(entity).into_iter().for_each(|components| self.add(entity, components));
    }

    pub(crate) fn finish(mut self, allocator: &Allocator) -> World {
        self.0.set_freelist(&allocator.free);
        self.0
    }
}
