//! Finds the encoded components that have changed since a checkpoint.
//!
//! Decoding a component resets its `#[serde(skip)]` fields, and loads a saved form anew. So a
//! rollback decodes only those that differ, and leaves the others as they are.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use hecs::Entity;
use save_core::codec::{Columns, Value};
use save_core::sort;

use super::changes::misplaced;
use super::plan::Plan;
use super::single::Checkpoint;
use super::state::{EntityLayout, occupied, whole_archetype};
use crate::Result;
use crate::registry::registration::Registration;
use crate::structure::shared::SharedFns;
use crate::world::encode;
use crate::world::game::Game;
use crate::world::refill::Refill;

/// What has become of the values of one type in one of the checkpoint's archetypes.
pub(super) enum Compared {
    Unchanged,
    /// These entities need their values back, and the others keep theirs.
    PartlyChanged(Refill<'static>),
    AllChanged,
}

/// Compares a checkpoint with the live world, column by column.
pub(super) struct Comparison<'a, 'g> {
    checkpoint: &'a Checkpoint,
    game: &'a Game<'g>,
    live: &'a Plan,
    now: &'a EntityLayout,
    /// The live entities whose values are not those of the checkpoint's, even if they are equal.
    strangers: &'a HashSet<Entity>,
    /// The archetype and the row of each live entity that is not where it was. Filled when needed.
    moved: OnceCell<HashMap<Entity, (usize, u32)>>,
    /// By archetype and key, the live values that entities of other archetypes may ask for again.
    encoded: HashMap<(usize, &'static str), Option<Columns>>,
    /// For each key of a shared type, the entities that have come to share since.
    newly_sharing: HashMap<&'static str, HashSet<Entity>>,
}

impl<'a, 'g> Comparison<'a, 'g> {
    /// `live` and `now` describe the game's world.
    pub(super) fn new(
        checkpoint: &'a Checkpoint,
        game: &'a Game<'g>,
        (live, now): (&'a Plan, &'a EntityLayout),
        strangers: &'a HashSet<Entity>,
    ) -> Self {
        let mut newly_sharing = HashMap::default();
        for (_, entry, shared) in live.registry.entries_with::<SharedFns>() {
            let groups = occupied(&checkpoint.plan, &checkpoint.layout);
            let having = groups.filter(|(_, group, _)| group.types.contains(&entry.component_id()));
            let entities = having.flat_map(|(.., entities)| entities).copied();
            let connections = &checkpoint.contents.connections;
            let found = connections.newly_sharing(game.world, entry.key, shared, entities);
            newly_sharing.insert(entry.key, found);
        }
        Self {
            checkpoint,
            game,
            live,
            now,
            strangers,
            moved: OnceCell::new(),
            encoded: HashMap::default(),
            newly_sharing,
        }
    }

    /// Compares `held`, the values of `entry`'s type in the checkpoint's archetype at `index`.
    pub(super) fn column(
        &mut self,
        index: usize,
        entry: &Registration,
        held: &Columns,
    ) -> Result<Compared> {
        let entities = self.checkpoint.layout.archetype(index);
        let mut are_same = if self.is_in_place(index, entry) {
            let Some(live) = self.encode(index, entry) else { return Ok(Compared::AllChanged) };
            // Comparing whole columns is cheaper, and most of them seldom change.
            if live == *held {
                vec![true; entities.len()]
            } else {
                let pairs = Vec::from_iter((0..entities.len() as u32).map(|row| [row, row]));
                held.compare(&live, &pairs, Value::eq)?
            }
        } else {
            self.compare_moved(index, entry, held)?
        };
        for replaced in self.newly_sharing.get(entry.key).into_iter().chain([self.strangers]) {
            if replaced.is_empty() {
                continue;
            }
            for (is_same, entity) in are_same.iter_mut().zip(entities) {
                *is_same &= !replaced.contains(entity);
            }
        }

        let changed =
            Vec::from_iter((0..entities.len() as u32).filter(|it| !are_same[*it as usize]));
        if changed.is_empty() {
            return Ok(Compared::Unchanged);
        }
        if changed.len() == entities.len() {
            return Ok(Compared::AllChanged);
        }
        let owners = changed.iter().map(|row| entities[*row as usize]).collect();
        let mut refill = Refill::new(owners, [entry.type_info()]);
        refill.decode(entry, &held.pick(&changed)?, &Some, self.game.context())?;
        Ok(Compared::PartlyChanged(refill))
    }

    /// For each of `held`, whether its entity has the same value now, wherever it is.
    fn compare_moved(
        &mut self,
        index: usize,
        entry: &Registration,
        held: &Columns,
    ) -> Result<Vec<bool>> {
        let Checkpoint { plan, layout, .. } = self.checkpoint;
        let moved = self.moved.get_or_init(|| {
            let moved =
                misplaced((self.live, self.now), (plan, layout), self.strangers).into_iter();
            moved.map(|placed| (placed.entity, (placed.archetype, placed.row as u32))).collect()
        });
        let is_in_scope = self.live.groups.get(index).is_some_and(|group| group.in_scope);
        let live_here = if is_in_scope { self.now.archetype(index) } else { &[] };
        // The row then and now of each entity, for this archetype and for others.
        let (mut here, mut elsewhere) = (Vec::with_capacity(held.len()), Vec::new());
        for (row, entity) in (0..).zip(layout.archetype(index)) {
            if live_here.get(row as usize) == Some(entity) {
                here.push([row, row]);
                continue;
            }
            match moved.get(entity) {
                Some(&(archetype, now)) if archetype == index => here.push([row, now]),
                Some(&(archetype, now)) => elsewhere.push((archetype, [row, now])),
                None => {}
            }
        }
        sort::by_number(&mut elsewhere, |(archetype, _)| *archetype as u64);
        let mut by_archetype = vec![(index, here)];
        for run in elsewhere.chunk_by(|one, next| one.0 == next.0) {
            by_archetype.push((run[0].0, run.iter().map(|(_, pair)| *pair).collect()));
        }

        let mut are_same = vec![false; held.len()];
        for (archetype, pairs) in by_archetype {
            if pairs.is_empty() || !has_type(self.live, archetype, entry) {
                continue;
            }
            if !self.encoded.contains_key(&(archetype, entry.key)) {
                self.encoded.insert((archetype, entry.key), self.encode(archetype, entry));
            }
            let Some(live) = &self.encoded[&(archetype, entry.key)] else { continue };
            for ([row, _], is_same) in pairs.iter().zip(held.compare(live, &pairs, Value::eq)?) {
                are_same[*row as usize] = is_same;
            }
        }
        Ok(are_same)
    }

    /// Whether the archetype at `index` has `entry`'s type and the same entities, then and now.
    fn is_in_place(&self, index: usize, entry: &Registration) -> bool {
        has_type(self.live, index, entry)
            && self.now.archetype(index) == self.checkpoint.layout.archetype(index)
    }

    /// `None` if the live values cannot be written. They could at the checkpoint, so they count as
    /// changed, and going back mends them.
    fn encode(&self, index: usize, entry: &Registration) -> Option<Columns> {
        let spans = whole_archetype(index, self.now.archetype(index));
        encode::components(self.game.world, entry, &spans, self.game.context()).ok()
    }
}

/// Whether the archetype at `index` is rolled back, and has `entry`'s type.
fn has_type(plan: &Plan, index: usize, entry: &Registration) -> bool {
    let group = plan.groups.get(index);
    group.is_some_and(|group| group.in_scope && group.types.contains(&entry.component_id()))
}
