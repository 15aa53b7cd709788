//! Finds the encoded components that have changed since a checkpoint.
//!
//! Decoding a component resets its `#[serde(skip)]` fields, and loads a saved form anew. So a
//! rollback decodes only those that differ, and leaves the others as they are.

use foldhash::{HashMap, HashSet};
use hecs::Entity;
use save_core::codec::{Columns, Value};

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
    /// For each key, the live values in the archetypes whose entities are no longer the same.
    moved: HashMap<&'static str, HashMap<Entity, Value>>,
    /// For each key of a shared type, the entities that have come to share since.
    newly_sharing: HashMap<&'static str, HashSet<Entity>>,
}

impl<'a, 'g> Comparison<'a, 'g> {
    /// `live` and `now` describe the game's world.
    pub(super) fn new(
        checkpoint: &'a Checkpoint,
        game: &'a Game<'g>,
        (live, now): (&'a Plan, &'a EntityLayout),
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
        Self { checkpoint, game, live, now, moved: HashMap::default(), newly_sharing }
    }

    /// Compares `held`, the values of `entry`'s type in the checkpoint's archetype at `index`.
    pub(super) fn column(
        &mut self,
        index: usize,
        entry: &Registration,
        held: &Columns,
    ) -> Result<Compared> {
        let entities = self.checkpoint.layout.archetype(index);
        let mut in_place = Vec::new();
        if self.is_in_place(index, entry) {
            let Some(live) = self.encode(index, entry) else { return Ok(Compared::AllChanged) };
            // Comparing whole columns is much cheaper, and most of them seldom change.
            if live == *held && self.newly_sharing.get(entry.key).is_none_or(HashSet::is_empty) {
                return Ok(Compared::Unchanged);
            }
            in_place = live.to_values()?;
        } else if !self.moved.contains_key(entry.key) {
            let moved = self.read_moved(entry)?;
            self.moved.insert(entry.key, moved);
        }

        let moved = self.moved.get(entry.key);
        let newly_sharing = self.newly_sharing.get(entry.key);
        let mut owners = Vec::new();
        let mut values = Vec::new();
        for (row, (entity, value)) in entities.iter().zip(held.to_values()?).enumerate() {
            let live = in_place.get(row).or_else(|| moved?.get(entity));
            if live != Some(&value) || newly_sharing.is_some_and(|all| all.contains(entity)) {
                owners.push(*entity);
                values.push(value);
            }
        }
        if owners.is_empty() {
            return Ok(Compared::Unchanged);
        }
        if owners.len() == entities.len() {
            return Ok(Compared::AllChanged);
        }
        let mut refill = Refill::new(owners.into(), [entry.type_info()]);
        refill.decode(entry, &Columns::from_values(&values)?, &Some, self.game.context())?;
        Ok(Compared::PartlyChanged(refill))
    }

    /// Whether the archetype at `index` has `entry`'s type and the same entities, then and now.
    fn is_in_place(&self, index: usize, entry: &Registration) -> bool {
        let has_type = |plan: &Plan| {
            let group = plan.groups.get(index);
            group.is_some_and(|group| group.in_scope && group.types.contains(&entry.component_id()))
        };
        has_type(self.live)
            && has_type(&self.checkpoint.plan)
            && self.now.archetype(index) == self.checkpoint.layout.archetype(index)
    }

    fn read_moved(&self, entry: &Registration) -> Result<HashMap<Entity, Value>> {
        let mut moved = HashMap::default();
        for (index, group, entities) in occupied(self.live, self.now) {
            if group.types.contains(&entry.component_id())
                && !self.is_in_place(index, entry)
                && let Some(live) = self.encode(index, entry)
            {
                moved.extend(entities.iter().copied().zip(live.to_values()?));
            }
        }
        Ok(moved)
    }

    /// `None` if the live values cannot be written. They could at the checkpoint, so they count as
    /// changed, and going back mends them.
    fn encode(&self, index: usize, entry: &Registration) -> Option<Columns> {
        let spans = whole_archetype(index, self.now.archetype(index));
        encode::components(self.game.world, entry, &spans, self.game.context()).ok()
    }
}
