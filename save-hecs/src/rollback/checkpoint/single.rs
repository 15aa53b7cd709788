//! One checkpoint, and putting it back in place. Everything that can fail comes before the first change.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hecs::{ColumnBatch, Entity, World};
use save_core::codec::Values;

use super::carried::Carried;
use super::changes::{Changes, EntityRow};
use super::compare::{Compared, Comparison};
use super::plan::{HeldAs, Plan};
use super::state::{Contents, EntityLayout, HeldResource, occupied, whole_archetype};
use crate::ecs::rows::{self, Moves};
use crate::ecs::{batch, free_list};
use crate::registry::copy::Transfer;
use crate::report::Restored;
use crate::structure::system::SystemRestore;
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
    /// components from the checkpoint. A relation that has changed must be taken apart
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
            && changed.all(|run| self.plan.groups[run[0].archetype].can_respawn)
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
        let mut refills =
            self.decode_changed(layout, game, moved.as_ref().map_or(layout, |(now, _)| now))?;
        let systems = restore_systems(plan, game, restored)?;

        let Game { world, context, .. } = game;
        if let Some(context) = context {
            context.removing(world, moved.as_ref().map_or(&[], |(_, changes)| &changes.removed));
        }
        for refill in &refills {
            refill.release(world, context.as_deref_mut());
        }
        if let Some((now, changes)) = moved {
            let mut carried = self.take_misplaced(world, &changes);
            // Now, since an entity that is carried must have all its components when it is spawned.
            for refill in refills.drain(..) {
                let (entities, built) = refill.build(context.as_deref_mut());
                batch::for_each_row(built, &entities, |entity, components, _| {
                    carried.give(world, entity, components);
                });
            }
            self.move_rows_back(world, now, &changes, &mut carried);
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
        let detached = self.contents.connections.detach_changed(world, &HashSet::default());
        self.contents.connections.reconnect(world, plan, layout, detached);
        Ok(systems)
    }

    /// Decodes the encoded components that differ from the live ones.
    fn decode_changed<'a>(
        &self,
        layout: &'a EntityLayout,
        game: &Game<'_>,
        now: &EntityLayout,
    ) -> Result<Vec<Refill<'a>>> {
        let plan = &*self.plan;
        let no_strangers = HashSet::default();
        let mut comparison = Comparison::new(self, game, (plan, now), &no_strangers);
        let mut refills = Vec::new();
        for (index, group, _) in occupied(plan, layout) {
            for (held_type, held) in group.held_types.iter().zip(&self.contents.columns[index]) {
                let (HeldAs::Encoded(entry), Some(columns)) = (held_type.held_as, &held.encoded)
                else {
                    continue;
                };
                let entry = &plan.registry.entries()[entry];
                match comparison.column(index, entry, columns)? {
                    Compared::Unchanged => {}
                    Compared::PartlyChanged(refill) => refills.push(refill),
                    Compared::AllChanged => {
                        let entities = layout.archetype(index);
                        let mut refill = Refill::new(entities.into(), [held_type.info]);
                        refill.decode(entry, columns, &Some, game.context())?;
                        refills.push(refill);
                    }
                }
            }
        }
        Ok(refills)
    }

    /// Despawns the entities that are not in their row. Those that go to an archetype with encoded
    /// components are carried, with all but the encoded ones that they lack.
    fn take_misplaced(&mut self, world: &mut World, changes: &Changes) -> Carried {
        let plan = self.plan.clone();
        let mut carried = Carried::default();
        // By entity, the archetype that it goes to, until it is found to be there already.
        let mut incomplete: HashMap<Entity, usize> = HashMap::default();
        for past in by_archetype(&changes.past) {
            if !plan.groups[past[0].archetype].is_all_copied() {
                incomplete.extend(past.iter().map(|placed| (placed.entity, placed.archetype)));
            }
        }
        // This forgets any entity that a hook has reserved.
        free_list::withhold_all(world);
        // All at once, since an entity or its id may be wanted in another archetype.
        for &EntityRow { entity, archetype, .. } in changes.present.iter().rev() {
            match incomplete.get(&entity) {
                None => free_list::despawn_all(world, &[entity]),
                Some(&to) if to == archetype => {
                    incomplete.remove(&entity);
                    carried.take(world, entity);
                }
                Some(&to) => carried.take_only(world, entity, &plan.groups[to].types),
            }
        }
        for past in by_archetype(&changes.past).filter(|_| !incomplete.is_empty()) {
            let mut entities = Vec::from_iter(past.iter().map(|placed| placed.entity));
            entities.retain(|entity| incomplete.contains_key(entity));
            if !entities.is_empty() {
                let copies = self.any_copies(past[0].archetype, entities.len());
                batch::for_each_row(copies, &entities, |entity, copies, _| {
                    carried.add(entity, copies)
                });
            }
        }
        carried
    }

    /// Makes every archetype hold the checkpoint's entities in their order, with any copied values.
    fn move_rows_back(
        &mut self,
        world: &mut World,
        now: &EntityLayout,
        changes: &Changes,
        carried: &mut Carried,
    ) {
        let layout = self.layout.clone();
        for past in by_archetype(&changes.past) {
            let index = past[0].archetype;
            let missing_rows = past.iter().map(|placed| placed.row);
            let Moves { owners, fillers, rest } = rows::moves(
                world,
                index,
                now.archetype(index),
                layout.archetype(index),
                missing_rows,
            );
            if self.plan.groups[index].is_all_copied() {
                self.spawn_copies(world, index, &owners);
                free_list::despawn_all(world, &fillers);
                self.spawn_copies(world, index, rest);
            } else {
                carried.spawn(world, &owners);
                for filler in fillers.into_iter().rev() {
                    carried.take(world, filler);
                }
                carried.spawn(world, rest);
            }
        }
        layout.allocator.set_free_list_of(world);
    }

    /// Adds `entities` to the archetype at `index`, whose components are all copied.
    fn spawn_copies(&mut self, world: &mut World, index: usize, entities: &[Entity]) {
        if !entities.is_empty() {
            free_list::spawn_batch_as(world, entities, self.any_copies(index, entities.len()));
        }
    }

    /// The copied components of the archetype at `index` for so many entities, with any of its values.
    fn any_copies(&mut self, index: usize, count: usize) -> ColumnBatch {
        let held_types = &self.plan.groups[index].held_types;
        let copied = held_types.iter().filter(|it| matches!(it.held_as, HeldAs::Copied(_)));
        let components = batch::new(copied.map(|it| it.info), count);
        for (held_type, held) in held_types.iter().zip(&mut self.contents.columns[index]) {
            if let HeldAs::Copied(copy) = held_type.held_as {
                copy(&mut held.copied, Transfer::Fill(&components, 0..count));
            }
        }
        batch::finish(components)
    }
}

fn by_archetype(placed: &[EntityRow]) -> impl Iterator<Item = &[EntityRow]> {
    placed.chunk_by(|one, next| one.archetype == next.archetype)
}

/// The last step that can fail, which undoes itself if it does.
pub(super) fn restore_systems(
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
