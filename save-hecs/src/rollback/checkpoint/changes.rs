//! Which entities have come, gone or moved since a checkpoint.

use foldhash::{HashMap, HashSet};
use hecs::{Entity, World};

use super::plan::Plan;
use super::single::Checkpoint;
use super::state::{EntityLayout, occupied};
use crate::Result;
use crate::rollback::conflicts;

/// An entity in scope, with its place.
#[derive(Clone, Copy)]
pub(super) struct EntityRow {
    pub entity: Entity,
    pub archetype: usize,
    pub row: usize,
}

/// What going back does to the live entities.
#[derive(Default)]
pub(super) struct Changes {
    /// The checkpoint's entities that are not in their row, by archetype and row.
    pub past: Vec<EntityRow>,
    /// The live entities that were not in their row, in the same order.
    pub present: Vec<EntityRow>,
    pub removed: Vec<Entity>,
    /// Those of `removed` that are unsaved.
    pub evicted: HashSet<Entity>,
    pub revived: Vec<Entity>,
    /// The entities that are left alone.
    pub unsaved: Vec<Entity>,
    /// Those that stay and have only components which checkpoints do not hold, with their archetype.
    pub emptied: HashMap<Entity, usize>,
    /// The [`strangers`](super::strangers). Each is removed, and its handle is revived.
    pub strangers: HashSet<Entity>,
}

impl Changes {
    /// Compares `world`, which `live` and `now` describe, with `checkpoint`.
    pub(super) fn since(
        checkpoint: &Checkpoint,
        world: &World,
        (live, now): (&Plan, &EntityLayout),
        strangers: HashSet<Entity>,
        evict: bool,
    ) -> Result<Self> {
        let plan = &*checkpoint.plan;
        let then = &*checkpoint.layout;
        // Most entities are in the row they were in, so only the others are looked up.
        let past = misplaced((plan, then), (live, now), &strangers);
        let present = misplaced((live, now), (plan, then), &strangers);
        let mut gone: HashSet<Entity> = past.iter().map(|placed| placed.entity).collect();
        let mut changes = Self::default();
        for &EntityRow { entity, archetype, .. } in &present {
            let stays = !strangers.contains(&entity) && gone.remove(&entity);
            if !stays && !live.groups[archetype].is_hidden {
                changes.removed.push(entity);
            }
        }
        for (index, group) in live.groups.iter().enumerate().filter(|(_, group)| !group.in_scope) {
            for &entity in now.archetype(index) {
                // One that has only lost its saved components since is still the same entity.
                if !group.is_transient && !strangers.contains(&entity) && gone.remove(&entity) {
                    changes.emptied.insert(entity, index);
                } else {
                    changes.unsaved.push(entity);
                }
            }
        }
        for placed in &past {
            if gone.contains(&placed.entity) && !plan.groups[placed.archetype].is_hidden {
                changes.revived.push(placed.entity);
            }
        }

        let restored = occupied(plan, then).flat_map(|(.., entities)| entities).copied();
        let is_parked = &|id| checkpoint.contents.is_parked(id);
        let evicted = conflicts::in_the_way(
            world,
            &then.allocator,
            restored,
            is_parked,
            &changes.unsaved,
            evict,
        )?;
        changes.evicted.extend(&evicted);
        changes.unsaved.retain(|entity| !changes.evicted.contains(entity));
        changes.removed.extend(&evicted);
        Ok(Self { past, present, strangers, ..changes })
    }

    /// Those that stay and have components which checkpoints do not hold, with their archetype.
    /// `with_encoded` adds those that have an encoded one, which they keep unless it has changed.
    pub(super) fn carrying(
        &self,
        live: &Plan,
        now: &EntityLayout,
        with_encoded: bool,
    ) -> HashMap<Entity, usize> {
        let mut carrying = self.emptied.clone();
        for (index, group, entities) in occupied(live, now) {
            if !group.is_complete() || with_encoded && !group.is_all_copied() {
                carrying.extend(entities.iter().map(|entity| (*entity, index)));
            }
        }
        for entity in self.removed.iter().chain(&self.strangers) {
            carrying.remove(entity);
        }
        carrying
    }
}

/// The entities in scope on `one` side that are not in the same row and in scope on the `other`.
/// That includes all `strangers`, which are other entities there.
pub(super) fn misplaced(
    one: (&Plan, &EntityLayout),
    other: (&Plan, &EntityLayout),
    strangers: &HashSet<Entity>,
) -> Vec<EntityRow> {
    let mut found = Vec::new();
    for (archetype, _, entities) in occupied(one.0, one.1) {
        let in_scope = other.0.groups.get(archetype).is_some_and(|group| group.in_scope);
        let others = if in_scope { other.1.archetype(archetype) } else { &[] };
        let mut row = 0;
        loop {
            let end = row + common_start(&entities[row..], others.get(row..).unwrap_or_default());
            if !strangers.is_empty() {
                for (row, &entity) in (row..).zip(&entities[row..end]) {
                    if strangers.contains(&entity) {
                        found.push(EntityRow { entity, archetype, row });
                    }
                }
            }
            row = end;
            let Some(&entity) = entities.get(row) else { break };
            found.push(EntityRow { entity, archetype, row });
            row += 1;
        }
    }
    found
}

/// How many entities both start with.
fn common_start(one: &[Entity], other: &[Entity]) -> usize {
    // Eight at a time and without a branch, which the compiler turns into vector instructions.
    let are_equal = |(one, other): &(&[Entity; 8], &[Entity; 8])| {
        one.iter().zip(*other).fold(true, |equal, (one, other)| equal & (one == other))
    };
    let whole = 8 * one.as_chunks().0.iter().zip(other.as_chunks().0).take_while(are_equal).count();
    whole + one[whole..].iter().zip(&other[whole..]).take_while(|(one, other)| one == other).count()
}
