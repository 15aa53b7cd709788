//! One checkpoint, and putting it back. Everything that can fail comes before the first change.

use std::sync::Arc;

use hecs::{Entity, World};
use save_core::codec::Values;

use super::changes::{Changes, EntityRow};
use super::plan::{HeldAs, Plan};
use super::state::{Contents, EntityLayout, HeldResource, occupied, whole_archetype};
use crate::context::Context;
use crate::ecs::allocator::RebuiltWorld;
use crate::ecs::filter::ComponentFilter;
use crate::ecs::{batch, free_list, rows};
use crate::registry::access::Conversions;
use crate::registry::copy::Transfer;
use crate::report::Restored;
use crate::structure::system::SystemRestore;
use crate::world::encode;
use crate::world::game::Game;
use crate::world::refill::Refill;
use crate::{Result, values};

pub(super) struct Checkpoint {
    pub tick: u64,
    pub plan: Arc<Plan>,
    pub layout: Arc<EntityLayout>,
    pub contents: Contents,
}

impl Checkpoint {
    /// Decodes its resources and the states of its systems.
    pub(super) fn resources(&self) -> Result<Vec<Values>> {
        let mut resources = Vec::new();
        for HeldResource { entry, columns } in &self.contents.resources {
            let entry = &self.plan.registry.entries()[*entry];
            let value = values::decode(&entry.value, columns, &Some);
            resources.push(value.map_err(|error| error.in_component(entry.key))?);
        }
        Ok(resources)
    }

    /// Whether [`Checkpoint::overwrite`] can undo `changes` to a world with the same archetypes.
    ///
    /// hecs cannot forget that an id was used, and a row that is spawned anew needs all its
    /// components from the checkpoint's copies. A relation that has changed must be taken apart
    /// before any of its entities goes, and that moves rows.
    pub(super) fn can_stay_in_place(
        &self,
        world: &World,
        now: &EntityLayout,
        changes: &Changes,
    ) -> bool {
        let mut changed = by_archetype(&changes.past).chain(by_archetype(&changes.present));
        now.has_same_ids(&self.layout)
            && changes.evicted.is_empty()
            && changes.emptied.is_empty()
            && changed.all(|run| self.plan.groups[run[0].archetype].is_all_copied())
            && self.contents.connections.has_same_links(world)
    }

    /// Moves the entities of `moved` back to their rows, and writes the values over the live ones.
    pub(super) fn overwrite(
        &mut self,
        game: &mut Game<'_>,
        moved: Option<(&EntityLayout, Changes)>,
        restored: &mut Restored,
    ) -> Result<SystemRestore> {
        let plan = &self.plan.clone();
        let layout = &self.layout.clone();
        let refills = self.decode_changed(plan, layout, game)?;
        let systems = restore_systems(plan, game, restored)?;

        let Game { world, context, .. } = game;
        if let Some(context) = context {
            context.removing(world, moved.as_ref().map_or(&[], |(_, changes)| &changes.removed));
        }
        for refill in &refills {
            refill.release(world, context.as_deref_mut());
        }
        if let Some((now, changes)) = moved {
            self.move_rows_back(world, now, &changes);
            restored.spawned = changes.revived;
        }
        for (index, group, entities) in occupied(plan, layout) {
            let archetype = whole_archetype(index, entities)[0].archetype(world);
            for (held_type, held) in group.held_types.iter().zip(&mut self.contents.columns[index])
            {
                if let HeldAs::Copied(copy) = held_type.held_as {
                    copy(&mut held.copied, Transfer::Overwrite(archetype));
                }
            }
        }
        for refill in refills {
            refill.insert(world, context.as_deref_mut());
        }
        let detached = self.contents.connections.detach_changed(world);
        self.contents.connections.reconnect(world, plan, layout, detached);
        Ok(systems)
    }

    /// Decodes the encoded columns that differ from the live ones.
    fn decode_changed<'a>(
        &self,
        plan: &'a Plan,
        layout: &'a EntityLayout,
        game: &Game<'_>,
    ) -> Result<Vec<Refill<'a>>> {
        let mut refills = Vec::new();
        for (index, group, entities) in occupied(plan, layout) {
            for (held_type, held) in group.held_types.iter().zip(&self.contents.columns[index]) {
                let (HeldAs::Encoded(entry), Some(columns)) = (held_type.held_as, &held.encoded)
                else {
                    continue;
                };
                // Comparing is much cheaper than decoding, and most such columns seldom change.
                let entry = &plan.registry.entries()[entry];
                let live = encode::components(
                    game.world,
                    entry,
                    &whole_archetype(index, entities),
                    game.context(),
                );
                if live.ok().as_ref() != Some(columns) {
                    let mut refill = Refill::new(entities.into(), [held_type.info]);
                    refill.decode(entry, columns, &Some, game.context())?;
                    refills.push(refill);
                }
            }
        }
        Ok(refills)
    }

    /// Makes every archetype hold the checkpoint's entities in their order, with any values.
    fn move_rows_back(&mut self, world: &mut World, now: &EntityLayout, changes: &Changes) {
        // This forgets any entity that a hook has reserved.
        free_list::withhold_all(world);
        // All at once, since an entity or its id may be wanted in another archetype.
        for placed in changes.present.iter().rev() {
            world.despawn(placed.entity).ok();
        }
        let layout = self.layout.clone();
        for past in by_archetype(&changes.past) {
            let index = past[0].archetype;
            let missing_rows = past.iter().map(|placed| placed.row);
            rows::reorder(
                world,
                index,
                now.archetype(index),
                layout.archetype(index),
                missing_rows,
                |world, entities| self.spawn(world, index, entities),
            );
        }
        layout.allocator.set_free_list_of(world);
    }

    /// Adds `entities` to the archetype at `index`, with any of its values.
    fn spawn(&mut self, world: &mut World, index: usize, entities: &[Entity]) {
        let group = &self.plan.groups[index];
        let components = batch::new(group.infos(), entities.len());
        for (held_type, held) in group.held_types.iter().zip(&mut self.contents.columns[index]) {
            if let HeldAs::Copied(copy) = held_type.held_as {
                copy(&mut held.copied, Transfer::Fill(&components, 0..entities.len()));
            }
        }
        free_list::spawn_batch_as(world, entities, batch::finish(components));
    }

    /// Replaces the game's world, which `live` and `now` describe, with a new one.
    pub(super) fn rebuild(
        &mut self,
        game: &mut Game<'_>,
        (live, now): (&Plan, &EntityLayout),
        changes: Changes,
        restored: &mut Restored,
    ) -> Result<SystemRestore> {
        let plan = &self.plan.clone();
        let layout = &self.layout.clone();
        let carrying = changes.carrying(live, now);
        let released = forms_to_release(live, now, &changes, game.context())?;
        let refills = self.decode_all(plan, layout, game.context())?;
        let systems = restore_systems(plan, game, restored)?;

        let Game { world, context, .. } = game;
        if let Some(context) = context {
            context.removing(world, &changes.removed);
            for (conversions, entity) in released {
                (conversions.release)(world, entity, *context);
            }
        }
        let detached = self.contents.connections.detach_changed(world);
        let mut new = RebuiltWorld::new(&layout.allocator);
        let mut filter = ComponentFilter::default();
        let mut refills = refills.into_iter().peekable();
        for (index, group) in plan.groups.iter().enumerate() {
            let Some((_, refill)) = refills.next_if(|(own, _)| *own == index) else {
                // An archetype that was empty still has its place in the order of queries.
                if group.is_complete() {
                    new.add_archetype(group.infos());
                }
                continue;
            };
            let (entities, components) = refill.build(context.as_deref_mut());
            if carrying.is_empty() || !entities.iter().any(|entity| carrying.contains_key(entity)) {
                new.add_batch(&entities, components);
                continue;
            }
            batch::for_each_row(components, &entities, |entity, components, _| {
                let Some(&from) = carrying.get(&entity) else {
                    return new.add(entity, components);
                };
                // It loses the held components that it has gained since, and keeps all others.
                let held = &live.groups[from].held_types;
                let carried = filter.take(world, entity, |id| {
                    group.types.contains(&id) || held.iter().all(|held| held.info.id() != id)
                });
                new.add(entity, carried.add_bundle(components).build());
            });
        }
        for entity in &changes.unsaved {
            new.adopt(world, *entity);
        }
        **world = new.finish(&layout.allocator);
        self.contents.connections.reconnect(world, plan, layout, detached);
        restored.spawned = changes.revived;
        Ok(systems)
    }

    /// The components of each archetype that has entities, with its index.
    fn decode_all<'a>(
        &mut self,
        plan: &'a Plan,
        layout: &'a EntityLayout,
        context: Option<&dyn Context>,
    ) -> Result<Vec<(usize, Refill<'a>)>> {
        let mut refills = Vec::new();
        for (index, group, entities) in occupied(plan, layout) {
            let mut refill = Refill::new(entities.into(), group.infos());
            for (held_type, held) in group.held_types.iter().zip(&mut self.contents.columns[index])
            {
                match held_type.held_as {
                    HeldAs::Copied(copy) => {
                        copy(&mut held.copied, Transfer::Fill(&refill.batch, 0..entities.len()))
                    }
                    HeldAs::Encoded(entry) => {
                        let columns = held.encoded.as_ref().expect("it was taken by the same plan");
                        refill.decode(&plan.registry.entries()[entry], columns, &Some, context)?;
                    }
                }
            }
            refills.push((index, refill));
        }
        Ok(refills)
    }
}

fn by_archetype(placed: &[EntityRow]) -> impl Iterator<Item = &[EntityRow]> {
    placed.chunk_by(|one, next| one.archetype == next.archetype)
}

/// The last step that can fail, which undoes itself if it does.
fn restore_systems(
    plan: &Plan,
    game: &mut Game<'_>,
    restored: &mut Restored,
) -> Result<SystemRestore> {
    if plan.has_systems {
        SystemRestore::start(game, restored)
    } else {
        Ok(SystemRestore::default())
    }
}

/// Each live component with a saved form that is replaced, or goes with its entity.
fn forms_to_release(
    live: &Plan,
    now: &EntityLayout,
    changes: &Changes,
    context: Option<&dyn Context>,
) -> Result<Vec<(Conversions, Entity)>> {
    let mut released = Vec::new();
    for (index, group) in live.groups.iter().enumerate() {
        for held_type in &group.held_types {
            let HeldAs::Encoded(entry) = held_type.held_as else { continue };
            let entry = &live.registry.entries()[entry];
            let Some(conversions) = entry.conversions() else { continue };
            for &entity in now.archetype(index) {
                if group.in_scope || changes.evicted.contains(&entity) {
                    entry.check_context(context)?;
                    released.push((conversions, entity));
                }
            }
        }
    }
    Ok(released)
}
