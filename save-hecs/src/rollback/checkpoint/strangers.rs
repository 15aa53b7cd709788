//! The entities that a redo must not take for those of its checkpoint.
//!
//! After an undo hecs gives out the same handles again. What the game spawns then may have the handle
//! of an entity in a later checkpoint, and is another entity all the same. Left in place, it would
//! pass its unsaved components, skipped fields and links on to that one.

use foldhash::HashSet;
use hecs::{Entity, World};

use super::single::Checkpoint;
use super::state::occupied;

/// The strangers in a world that has gone on from `undone_to`, and is about to become `redone`.
pub(super) fn find(undone_to: &Checkpoint, redone: &Checkpoint, world: &World) -> HashSet<Entity> {
    let mut strangers = HashSet::default();
    for (.., entities) in occupied(&redone.plan, &redone.layout) {
        strangers.extend(entities.iter().filter(|entity| world.contains(**entity)));
    }
    for entity in undone_to.layout.entity_index.all() {
        strangers.remove(entity);
    }
    strangers
}
