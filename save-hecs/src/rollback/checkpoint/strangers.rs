//! The entities that a redo must not take for those of its checkpoint.
//!
//! After an undo hecs gives out the same handles again. What the game spawns then may have the handle
//! of an entity in a later checkpoint, and is another entity all the same. Left in place, it would
//! pass its unsaved components and skipped fields on to that one.

use foldhash::HashSet;
use hecs::Entity;

use super::changes::Changes;
use super::plan::Plan;
use super::rebuild::forms_to_release;
use super::single::Checkpoint;
use super::state::{EntityLayout, occupied};
use crate::Result;
use crate::ecs::free_list;
use crate::rollback::conflicts;
use crate::world::game::Game;

/// Despawns them from a world that has gone on from `undone_to`, and is about to become `redone`.
/// `live` and `now` describe that world.
pub(super) fn despawn(
    [undone_to, redone]: [&Checkpoint; 2],
    game: &mut Game<'_>,
    (live, now): (&Plan, &EntityLayout),
    evict: bool,
) -> Result<()> {
    let later = || occupied(&redone.plan, &redone.layout).flat_map(|(.., all)| all).copied();
    let mut spawned_since: HashSet<Entity> = later().collect();
    for entity in undone_to.layout.entity_index.all() {
        spawned_since.remove(entity);
    }
    let (mut strangers, mut unsaved) = (Vec::new(), Vec::new());
    for (index, group) in live.groups.iter().enumerate().filter(|(_, group)| !group.is_hidden) {
        for &entity in now.archetype(index).iter().filter(|it| spawned_since.contains(it)) {
            strangers.push(entity);
            if !group.in_scope {
                unsaved.push(entity);
            }
        }
    }
    if strangers.is_empty() {
        return Ok(());
    }

    let released = forms_to_release(live, now, game.context(), &|group, _, entity| {
        !group.is_hidden && spawned_since.contains(&entity)
    })?;
    // A rollback that is refused must leave them.
    conflicts::in_the_way(
        game.world,
        &redone.layout.allocator,
        later(),
        &|_| false,
        &unsaved,
        evict,
    )?;
    Changes::since(redone, game.world, (live, now), evict)?;
    if let Some(context) = &mut game.context {
        context.removing(game.world, &strangers);
        for (conversions, entity) in released {
            (conversions.release)(game.world, entity, *context);
        }
    }
    free_list::despawn_all(game.world, &strangers);
    Ok(())
}
