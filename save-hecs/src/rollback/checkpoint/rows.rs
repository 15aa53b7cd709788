//! Puts entities back in their rows, touching only those that are not.

use hecs::{Entity, World};

use super::changes::{Changes, Placed};
use super::plan::Way;
use super::state::{Checkpoint, EntityLayout};
use crate::ecs::{batch, free_list};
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
        free_list::withhold_all(world);
        // All at once, since an entity or its id may be wanted in another archetype.
        changes.present.iter().rev().for_each(|placed| _ = world.despawn(placed.entity));
        let layout = self.layout.clone();
        for past in by_archetype(&changes.past) {
            let index = past[0].archetype;
            let missing_rows = past.iter().map(|placed| placed.row);
            let (before, wanted) = (now.archetype(index), layout.archetype(index));
            crate::ecs::rows::reorder(
                world,
                index,
                before,
                wanted,
                missing_rows,
                |world, entities| self.spawn(world, index, entities),
            );
        }
        layout.allocator.set_free_list_of(world);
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
        free_list::spawn_batch_as(world, entities, batch::finish(batch));
    }
}

fn by_archetype(placed: &[Placed]) -> impl Iterator<Item = &[Placed]> {
    placed.chunk_by(|one, next| one.archetype == next.archetype)
}
