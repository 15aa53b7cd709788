//! Puts entities back in their rows, touching only those that are not.
//!
//! hecs can add a row only at an archetype's end, and fills a gap with the last row. So an
//! entity reaches a row by being spawned just before that row's entity is despawned.

use foldhash::HashMap;
use hecs::{Entity, World};

use super::changes::{Changes, Placed};
use super::plan::Way;
use super::state::{Checkpoint, EntityLayout};
use crate::ecs::allocator::spawn_as;
use crate::ecs::batch;
use crate::registry::copy::Transfer;

impl Checkpoint {
    /// Whether [`Checkpoint::reseat`] can undo `changes` to a world with the same archetypes.
    ///
    /// hecs cannot forget that an id was used, and a row that is spawned anew needs all its
    /// components from the checkpoint's copies. A relation that has changed must be taken apart
    /// before any of its entities goes, and that moves rows.
    pub(super) fn can_reseat(&self, world: &World, now: &EntityLayout, changes: &Changes) -> bool {
        let is_copied = |run: &[Placed]| {
            let group = &self.plan.groups[run[0].archetype];
            group.is_complete() && group.covered.iter().all(|it| matches!(it.way, Way::Copied(_)))
        };
        now.has_same_ids(&self.layout)
            && changes.evicted.is_empty()
            && changes.emptied.is_empty()
            && by_archetype(&changes.past).chain(by_archetype(&changes.present)).all(is_copied)
            && self.contents.connections.has_same_links(world)
    }

    /// Makes every archetype hold the checkpoint's entities in their order. The values of an
    /// archetype that changed must be overwritten afterwards.
    pub(super) fn reseat(&mut self, world: &mut World, now: &EntityLayout, changes: &Changes) {
        // This forgets any entity that a hook has reserved.
        world.set_freelist(&[]);
        // All at once, since an entity or its id may be wanted in another archetype.
        changes.present.iter().rev().for_each(|placed| _ = world.despawn(placed.entity));
        let layout = self.layout.clone();
        for past in by_archetype(&changes.past) {
            let index = past[0].archetype;
            let [start, end] = [index, index + 1]
                .map(|index| changes.present.partition_point(|placed| placed.archetype < index));
            let (wanted, before) = (layout.archetype(index), now.archetype(index));
            let len = before.len() - (end - start);

            // The gaps below `len` now hold the entities that were rightly above it.
            let gaps = &past[..past.partition_point(|placed| placed.row < len)];
            let above = before.iter().zip(wanted).skip(len).filter(|(was, is)| was == is);
            let ids = world.archetypes().nth(index).map_or(&[][..], hecs::Archetype::ids);
            let by_id: HashMap<u32, Entity> = above.map(|(it, _)| (it.id(), *it)).collect();
            let fillers: Vec<Entity> = gaps.iter().map(|gap| by_id[&ids[gap.row]]).collect();

            self.spawn(world, index, &Vec::from_iter(gaps.iter().map(|gap| gap.entity)));
            fillers.into_iter().rev().for_each(|filler| _ = world.despawn(filler));
            self.spawn(world, index, &wanted[len..]);
        }
        world.set_freelist(&layout.allocator.free);
    }

    /// Adds `entities` to the archetype at `index`, with any of its values.
    fn spawn(&mut self, world: &mut World, index: usize, entities: &[Entity]) {
        let group = &self.plan.groups[index];
        let batch = batch::new(group.infos(), entities.len());
        for (covered, held) in group.covered.iter().zip(&mut self.contents.columns[index]) {
            if let Way::Copied(copy) = covered.way {
                copy(&mut held.copied, Transfer::Fill(&batch, 0..entities.len()));
            }
        }
        spawn_as(world, entities, batch.build().expect("every column is copied"));
    }
}

fn by_archetype(placed: &[Placed]) -> impl Iterator<Item = &[Placed]> {
    placed.chunk_by(|one, next| one.archetype == next.archetype)
}
