//! Puts entities in chosen rows of an archetype, touching only those that are not there yet.
//!
//! hecs can add a row only at an archetype's end, and fills a gap with the last row. So an
//! entity reaches a row by being spawned just before that row's entity is despawned.

use foldhash::HashMap;
use hecs::{Archetype, Entity, World};

/// What is left to do to make an archetype hold the wanted entities, in this order.
pub(crate) struct Moves<'a> {
    /// Spawn these,
    pub owners: Vec<Entity>,
    /// despawn these, from the back,
    pub fillers: Vec<Entity>,
    /// and spawn these, among which the fillers are.
    pub rest: &'a [Entity],
}

/// The moves that make the archetype at `index` hold `wanted`, in that order.
///
/// It held `before`, and every entity of those that was not in its wanted row has been despawned.
/// `missing_rows` are the rows of `wanted` whose entity was not there, in order.
pub(crate) fn moves<'a>(
    world: &World,
    index: usize,
    before: &[Entity],
    wanted: &'a [Entity],
    missing_rows: impl Iterator<Item = usize>,
) -> Moves<'a> {
    let ids = world.archetypes().nth(index).map_or(&[][..], Archetype::ids);
    let len = ids.len();
    // The despawns left gaps below `len`, and hecs filled them with entities that were rightly
    // above it. Those must go once more, and come back at the end.
    let mut moved_down: HashMap<u32, Entity> = HashMap::default();
    for (was, is) in before.iter().zip(wanted).skip(len) {
        if was == is {
            moved_down.insert(was.id(), *was);
        }
    }
    let mut owners = Vec::new();
    let mut fillers = Vec::new();
    for row in missing_rows.take_while(|&row| row < len) {
        owners.push(wanted[row]);
        fillers.push(moved_down[&ids[row]]);
    }
    Moves { owners, fillers, rest: &wanted[len..] }
}
