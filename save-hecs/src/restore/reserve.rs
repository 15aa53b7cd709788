//! Picks the handles that the restored entities will have.
//!
//! Components need them before they are built, but hecs picks handles only when it spawns.
//! It picks from its free list, which can be set, so ids can be kept back without becoming
//! entities that the game would see.

use std::borrow::Cow;
use std::ops::Range;

use hecs::{ColumnBatch, Entity, World};

use super::matching::Matches;
use super::stage::Staged;
use crate::Result;
use crate::ecs::handles::handle;

/// A restore that has its handles, and can be decoded on any thread. See [`Staged`].
#[must_use = "cancel it to give the handles back"]
pub struct Reserved {
    pub(super) staged: Staged,
    pub(super) matches: Matches,
    pub(super) ids: Ids,
}

/// Handles for new entities: ids that were used before, and then ids that never were.
pub(super) struct Ids {
    recycled: Vec<Entity>,
    fresh: Range<u32>,
    /// Whether the world has been made to pass over them.
    held: bool,
}

impl Staged {
    /// Matches names and sets handles aside. The game sees no change, and may go on.
    ///
    /// # Errors
    ///
    /// [`DuplicateId`](crate::ErrorKind::DuplicateId) if a name is ambiguous, or is live in a merge.
    pub fn reserve(self, world: &mut World) -> Result<Reserved> {
        let mut reserved = self.pick_handles(world)?;
        reserved.ids.hold(world);
        Ok(reserved)
    }

    /// Like [`Staged::reserve`], but only right until the world next spawns or despawns.
    pub(super) fn pick_handles(self, world: &mut World) -> Result<Reserved> {
        world.flush();
        let matches = self.matches(world)?;
        // An exact restore knows its handles, and sees at its commit whether it can have them.
        let rows = self.section.rows as usize;
        let count = if self.exact.is_some() { 0 } else { rows - matches.kept.len() };
        let mut free: Vec<Entity> = world.freelist().collect();
        world.set_freelist(&[]);
        let next = next_fresh_id(world);
        world.set_freelist(&free);
        let recycled = free.split_off(free.len().saturating_sub(count));
        let fresh = next..next + (count - recycled.len()) as u32;
        Ok(Reserved { staged: self, matches, ids: Ids { recycled, fresh, held: false } })
    }
}

impl Reserved {
    /// Gives the handles back. Dropping it instead only leaves their ids unused for good.
    pub fn cancel(self, world: &mut World) {
        self.ids.give_back(world);
    }
}

/// The id that hecs gives out next, if its free list is empty.
fn next_fresh_id(world: &mut World) -> u32 {
    let next = world.reserve_entity().id();
    // Setting the list also forgets the reservation.
    world.set_freelist(&[]);
    next
}

impl Ids {
    /// Every free id, and every fresh one below `end`.
    pub(super) fn all_below(world: &mut World, end: u32) -> Self {
        let recycled: Vec<Entity> = world.freelist().collect();
        world.set_freelist(&[]);
        let fresh = next_fresh_id(world)..end;
        world.set_freelist(&recycled);
        Self { recycled, fresh, held: false }
    }

    pub(super) fn to_vec(&self) -> Vec<Entity> {
        let mut all = Vec::with_capacity(self.recycled.len() + self.fresh.len());
        all.extend_from_slice(&self.recycled);
        all.extend(self.fresh.clone().map(|id| handle(id, 1)));
        all
    }

    pub(super) fn is_held(&self) -> bool {
        self.held
    }

    /// The world's free list without these ids.
    fn other_free(&self, world: &World) -> Vec<Entity> {
        let own = if self.held { 0 } else { self.recycled.len() };
        world.freelist().take(world.freelist().len() - own).collect()
    }

    pub(super) fn hold(&mut self, world: &mut World) {
        if self.held {
            return;
        }
        let free = self.other_free(world);
        if let Some(last) = self.fresh.clone().last() {
            // Listing an id makes hecs count all ids below it as taken.
            world.set_freelist(&[handle(last, 1)]);
        }
        world.set_freelist(&free);
        self.held = true;
    }

    /// Whether none of the held ids is in use, free or still to be given out, as they would be
    /// after `World::clear` or in another world.
    pub(super) fn are_intact(&self, world: &mut World) -> bool {
        let free: Vec<Entity> = world.freelist().collect();
        world.set_freelist(&[]);
        let next = next_fresh_id(world);
        world.set_freelist(&free);
        let mut recycled =
            vec![
                false;
                self.recycled.iter().map(|entity| entity.id() as usize + 1).max().unwrap_or(0)
            ];
        self.recycled.iter().for_each(|entity| recycled[entity.id() as usize] = true);
        let is_own = |id: u32| self.fresh.contains(&id) || recycled.get(id as usize) == Some(&true);
        !world.archetypes().any(|archetype| archetype.ids().iter().any(|&id| is_own(id)))
            && !free.iter().any(|entity| is_own(entity.id()))
            && recycled.len() <= next as usize
            && (self.fresh.is_empty() || self.fresh.end <= next)
    }

    pub(super) fn give_back(self, world: &mut World) {
        world.flush();
        if self.held && self.are_intact(world) {
            // In the order in which the world would have handed them out.
            let fresh = self.fresh.clone().rev().map(|id| handle(id, 1));
            let free: Vec<Entity> = fresh.chain(world.freelist()).chain(self.recycled).collect();
            world.set_freelist(&free);
        }
    }

    /// Lets `change` despawn, and then spawn with these ids through [`spawn_all`].
    pub(super) fn spend(
        self,
        world: &mut World,
        despawn: impl FnOnce(&mut World),
        spawn: impl FnOnce(&mut World),
    ) {
        let mut free = self.other_free(world);
        world.set_freelist(&[]);
        despawn(world);
        free.extend(world.freelist());
        world.set_freelist(&[]);
        spawn(world);
        world.set_freelist(&free);
    }
}

/// Spawns each batch with its handles, which [`Ids::spend`] has kept free.
///
/// `World::spawn_column_batch_at` would search the free list once for every entity.
pub(super) fn spawn_all<'a>(
    world: &mut World,
    batches: impl Iterator<Item = (Cow<'a, [Entity]>, ColumnBatch)>,
) {
    let mut next = next_fresh_id(world);
    for (handles, batch) in batches {
        let come_next = handles.first().zip(handles.last()).is_some_and(|(first, last)| {
            first.id() == next && last.id().checked_sub(next) == Some(handles.len() as u32 - 1)
        });
        if !come_next {
            world.set_freelist(&handles);
        }
        drop(world.spawn_column_batch(batch));
        next = if come_next { next + handles.len() as u32 } else { next_fresh_id(world) };
    }
}
