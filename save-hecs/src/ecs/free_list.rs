//! Chooses the handles that hecs gives out.
//!
//! Components need the handles of the entities they refer to before they are built, but hecs picks
//! handles only when it spawns. It picks from its free list, which can be set. So ids can be kept
//! back without becoming entities that the game would see, and spawned later in any order.
//! (`World::spawn_at` would search the free list once for every entity.)

use std::borrow::Cow;
use std::ops::Range;

use hecs::{ColumnBatch, DynamicBundle, Entity, World};

use super::facts;
use super::handles::handle;

/// Handles for new entities: ids that were used before, and then ids that never were.
pub(crate) struct ReservedIds {
    /// The end of the world's free list.
    recycled: Vec<Entity>,
    fresh: Range<u32>,
    /// Whether the world has been made to pass over them. Until then they are only right as long
    /// as nothing spawns or despawns, which saves an uninterrupted restore that work.
    held: bool,
}

impl ReservedIds {
    /// The `count` ids that `world` would give out next. It must be flushed.
    pub(crate) fn next(world: &mut World, count: usize) -> Self {
        let (mut free, next) = free_and_next_fresh(world);
        let recycled = free.split_off(free.len().saturating_sub(count));
        let fresh = next..next + (count - recycled.len()) as u32;
        Self { recycled, fresh, held: false }
    }

    /// Every free id, and every fresh one below `end`.
    pub(crate) fn all_below(world: &mut World, end: u32) -> Self {
        let (recycled, next) = free_and_next_fresh(world);
        Self { recycled, fresh: next..end, held: false }
    }

    pub(crate) fn to_vec(&self) -> Vec<Entity> {
        let mut all = Vec::with_capacity(self.recycled.len() + self.fresh.len());
        all.extend_from_slice(&self.recycled);
        all.extend(self.fresh.clone().map(|id| handle(id, 1)));
        all
    }

    pub(crate) fn is_held(&self) -> bool {
        self.held
    }

    /// Makes `world` pass over these ids, so that others can spawn and reserve in the meantime.
    pub(crate) fn hold(&mut self, world: &mut World) {
        if self.held {
            return;
        }
        let free = self.other_free(world);
        if !self.fresh.is_empty() {
            use_up_ids_below(world, self.fresh.end);
        }
        world.set_freelist(&free);
        self.held = true;
    }

    /// Whether none of the held ids is in use, free or still to be given out, as they would be
    /// after `World::clear` or in another world.
    pub(crate) fn are_intact(&self, world: &mut World) -> bool {
        let (free, next) = free_and_next_fresh(world);
        let end = self.recycled.iter().map(|entity| entity.id() + 1).max().unwrap_or(0);
        if end > next || !self.fresh.is_empty() && self.fresh.end > next {
            return false;
        }
        let mut is_recycled = vec![false; end as usize];
        for entity in &self.recycled {
            is_recycled[entity.id() as usize] = true;
        }
        let live = world.archetypes().flat_map(|archetype| archetype.ids()).copied();
        !live
            .chain(free.iter().map(|entity| entity.id()))
            .any(|id| self.fresh.contains(&id) || is_recycled.get(id as usize) == Some(&true))
    }

    /// Lets `world` give these ids out again, in the order in which it would have.
    pub(crate) fn give_back(self, world: &mut World) {
        world.flush();
        if self.held && self.are_intact(world) {
            let fresh = self.fresh.clone().rev().map(|id| handle(id, 1));
            let free: Vec<Entity> = fresh.chain(world.freelist()).chain(self.recycled).collect();
            world.set_freelist(&free);
        }
    }

    /// Despawns `removed`, and then lets `spawn` use these ids through [`spawn_batches`].
    ///
    /// The free list is empty while `spawn` runs. Afterwards it has the ids of `removed`, so no new
    /// entity gets the id of one that it replaces.
    pub(crate) fn spend(
        &self,
        world: &mut World,
        removed: &[Entity],
        spawn: impl FnOnce(&mut World),
    ) {
        let mut free = self.other_free(world);
        withhold_all(world);
        despawn_all(world, removed);
        free.extend(world.freelist());
        withhold_all(world);
        spawn(world);
        world.set_freelist(&free);
    }

    /// The world's free list without these ids.
    fn other_free(&self, world: &World) -> Vec<Entity> {
        let own = if self.held { 0 } else { self.recycled.len() };
        world.freelist().take(world.freelist().len() - own).collect()
    }
}

/// Takes every free id out of use, and cancels the reservations that are not flushed.
pub(crate) fn withhold_all(world: &mut World) {
    world.set_freelist(&[]);
}

/// Despawns those of `entities` that are alive.
pub(crate) fn despawn_all(world: &mut World, entities: &[Entity]) {
    // From the back: a list in the world's order then leaves hecs no gaps to fill.
    for entity in entities.iter().rev() {
        world.despawn(*entity).ok();
    }
}

/// Makes `end` or a later id the next fresh one, and leaves the free list empty.
pub(super) fn use_up_ids_below(world: &mut World, end: u32) {
    if let Some(last) = end.checked_sub(1) {
        world.set_freelist(&[handle(last, 1)]);
    }
    withhold_all(world);
}

/// The free list, and the id that hecs gives out once that is used up.
fn free_and_next_fresh(world: &mut World) -> (Vec<Entity>, u32) {
    let free: Vec<Entity> = world.freelist().collect();
    withhold_all(world);
    let next = next_fresh_id(world);
    world.set_freelist(&free);
    (free, next)
}

/// The id that hecs gives out next. Its free list must be empty.
fn next_fresh_id(world: &mut World) -> u32 {
    let next = world.reserve_entity().id();
    withhold_all(world);
    next
}

/// Spawns one entity under `wanted`, whose id must not be alive. It empties the free list.
pub(crate) fn spawn_as(world: &mut World, wanted: Entity, components: impl DynamicBundle) {
    world.set_freelist(&[wanted]);
    if world.spawn(components) != wanted {
        facts::note_wrong_handle();
    }
}

/// [`spawn_as`] for a batch.
pub(crate) fn spawn_batch_as(world: &mut World, wanted: &[Entity], batch: ColumnBatch) {
    world.set_freelist(wanted);
    spawn_expecting(world, wanted, batch);
}

/// [`spawn_batch_as`] for each of `batches`. The free list must be empty.
pub(crate) fn spawn_batches<'a>(
    world: &mut World,
    batches: impl Iterator<Item = (Cow<'a, [Entity]>, ColumnBatch)>,
) {
    let mut next = next_fresh_id(world);
    for (wanted, batch) in batches {
        let count = wanted.len() as u32;
        // In a load into a new world, hecs would pick these very handles, and is faster if it does.
        if let (Some(first), Some(last)) = (wanted.first(), wanted.last())
            && first.id() == next
            && last.id().checked_sub(next) == Some(count - 1)
        {
            spawn_fresh(world, &wanted, batch);
            next += count;
        } else {
            spawn_batch_as(world, &wanted, batch);
            next = next_fresh_id(world);
        }
    }
}

/// [`spawn_expecting`] for ids that were never used, which all have one generation. hecs returns
/// handles one call at a time, which would double the time of a large commit. The ids in the
/// batch's archetype are the same ones, and are compared many at once.
fn spawn_fresh(world: &mut World, wanted: &[Entity], batch: ColumnBatch) {
    // Finding the archetype takes a look at each.
    if wanted.len() < world.archetypes().len() {
        return spawn_expecting(world, wanted, batch);
    }
    let first = world.spawn_column_batch(batch).next();
    let last_id = wanted.last().map(|last| last.id());
    let mut all_ids = world.archetypes().map(|archetype| archetype.ids());
    let ids = all_ids.find(|ids| ids.last().copied() == last_id).unwrap_or_default();

    let mut are_wanted = first == wanted.first().copied() && ids.len() >= wanted.len();
    for (id, wanted) in ids[ids.len().saturating_sub(wanted.len())..].iter().zip(wanted) {
        are_wanted &= handle(*id, 1) == *wanted;
    }
    if !are_wanted {
        facts::note_wrong_handle();
    }
}

fn spawn_expecting(world: &mut World, wanted: &[Entity], batch: ColumnBatch) {
    if !world.spawn_column_batch(batch).eq(wanted.iter().copied()) {
        facts::note_wrong_handle();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecs::batch;

    /// Ids 0 and 2 are alive, and 1 is free.
    fn used_world() -> World {
        let mut world = World::new();
        let [_, gone, _] = [(); 3].map(|()| world.spawn(()));
        world.despawn(gone).unwrap();
        world
    }

    #[test]
    fn held_ids_go_to_their_batch_and_to_nobody_else() {
        let mut world = used_world();
        let mut ids = ReservedIds::next(&mut world, 3);
        let wanted = ids.to_vec();
        assert_eq!(wanted, [handle(1, 2), handle(3, 1), handle(4, 1)]);
        ids.hold(&mut world);
        assert_eq!(world.spawn(()), handle(5, 1));
        assert!(ids.are_intact(&mut world));

        let blanks = batch::new([], 3).build().unwrap();
        ids.spend(&mut world, &[handle(0, 1)], |world| {
            spawn_batches(world, [(wanted.as_slice().into(), blanks)].into_iter());
        });
        assert!(wanted.iter().all(|entity| world.contains(*entity)));
        assert_eq!(world.spawn(()), handle(0, 2));
        facts::check().unwrap();
    }

    #[test]
    fn ids_that_are_given_back_come_in_their_old_order() {
        let mut world = used_world();
        let mut ids = ReservedIds::next(&mut world, 3);
        let wanted = ids.to_vec();
        ids.hold(&mut world);
        ids.give_back(&mut world);
        assert_eq!([(); 3].map(|()| world.spawn(())), *wanted);
    }

    #[test]
    fn clearing_the_world_is_noticed() {
        let mut world = used_world();
        let mut ids = ReservedIds::next(&mut world, 3);
        ids.hold(&mut world);
        world.clear();
        assert!(!ids.are_intact(&mut world));
    }
}
