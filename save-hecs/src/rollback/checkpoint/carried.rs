//! The components of the entities that change their row in a rollback.
//!
//! An entity reaches its row by being despawned and spawned again. Its copied components can then
//! have any values, since all are overwritten. But an encoded one that has not changed must stay the
//! very value that it is, with its `#[serde(skip)]` fields, so it is carried over.

use std::any::TypeId;

use foldhash::HashMap;
use hecs::{DynamicBundle, Entity, EntityBuilder, World};

use crate::ecs::filter::ComponentFilter;
use crate::ecs::free_list;
use crate::world::edit::insert_if_alive;

/// Components of entities that are out of the world for a moment.
#[derive(Default)]
pub(super) struct Carried {
    components: HashMap<Entity, EntityBuilder>,
    filter: ComponentFilter,
    /// Empty ones, to use again.
    spare: Vec<EntityBuilder>,
}

impl Carried {
    /// Despawns `entity`, and keeps all its components.
    pub(super) fn take(&mut self, world: &mut World, entity: Entity) {
        if let Ok(components) = world.take(entity) {
            self.add(entity, components);
        }
    }

    /// Despawns `entity`, and keeps its components of these `types`.
    pub(super) fn take_only(&mut self, world: &mut World, entity: Entity, types: &[TypeId]) {
        let staying = self.filter.take(world, entity, |id| types.contains(&id));
        self.components.entry(entity).or_default().add_bundle(staying.build());
    }

    /// Keeps `components` for `entity`, in place of any of the same types.
    pub(super) fn add(&mut self, entity: Entity, components: impl DynamicBundle) {
        let own = self.components.entry(entity);
        own.or_insert_with(|| self.spare.pop().unwrap_or_default()).add_bundle(components);
    }

    /// Gives `components` to `entity`, whether it is here or in `world`.
    pub(super) fn give(
        &mut self,
        world: &mut World,
        entity: Entity,
        components: impl DynamicBundle,
    ) {
        match self.components.get_mut(&entity) {
            Some(own) => _ = own.add_bundle(components),
            None => insert_if_alive(world, entity, components),
        }
    }

    /// Spawns `entities` with all that is kept for them.
    pub(super) fn spawn(&mut self, world: &mut World, entities: &[Entity]) {
        for entity in entities {
            let mut components = self.components.remove(entity).expect("each has been carried");
            free_list::spawn_as(world, *entity, components.build());
            self.spare.push(components);
        }
    }
}
