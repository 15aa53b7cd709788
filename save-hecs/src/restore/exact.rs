//! Where a restore meets [`Exact`]. Each method does nothing in an ordinary restore.

use std::collections::{BTreeMap, HashMap, HashSet};

use hecs::{Entity, World};
use save_core::snapshot::{Reference, Target};

use super::decode::Built;
use super::matching::Matches;
use super::options::Context;
use super::reserve::Reserved;
use super::stage::Staged;
use crate::Result;
use crate::ecs::free_list::ReservedIds;
use crate::ecs::handles::placeholder;
use crate::ecs::index::{self, EntityIndex};
use crate::levels::prefab::{Part, scratch};
use crate::markers::{StableId, Transient};
use crate::report::{Missing, Restored};
use crate::world::ledger::Ledger;

impl Reserved {
    /// Checks that the handles can be had, and returns the entities that must go although they
    /// are out of scope.
    pub(super) fn clear_way(&mut self, world: &mut World) -> Result<Vec<Entity>> {
        let Self { staged, matches, .. } = self;
        let Some(exact) = &staged.exact else { return Ok(Vec::new()) };
        let entity_index = EntityIndex::take(world);
        let kept: HashSet<Entity> = matches.kept.iter().map(|(_, entity)| *entity).collect();
        let going: HashSet<Entity> = staged.transients(world).into_iter().collect();
        let outside =
            index::without(index::everything(world), &staged.in_scope(world, &entity_index).0);
        let is_unsaved = |entity: &Entity| {
            let is_ours = |it: hecs::EntityRef<'_>| it.is_empty() || it.has::<Ledger>();
            !(kept.contains(entity)
                || going.contains(entity)
                || world.entity(*entity).is_ok_and(is_ours))
        };
        let unsaved: Vec<Entity> = entity_index.spans(&outside).filter(is_unsaved).collect();
        let mut evicted = exact.in_the_way(world, &unsaved, staged.settings.evict_unsaved)?;
        evicted.extend(entity_index.blank());
        self.ids = ReservedIds::all_below(world, exact.next_id());
        Ok(evicted)
    }
}

impl Staged {
    /// The outside entities whose saved handles are alive and out of scope, by their index.
    pub(super) fn outside_alive(&self, world: &World) -> Vec<u32> {
        let outside = self.exact.iter().flat_map(|_| (0..).zip(&self.section.outside));
        let stays = |entity| world.contains(entity) && !self.replaces(world, entity);
        let alive = outside.filter(|(_, it)| Entity::from_bits(it.handle).is_some_and(stays));
        alive.map(|(index, _)| index).collect()
    }

    /// Lets the references to outside entities keep their handles, unless those would now mean
    /// another entity than the one they name.
    pub(super) fn keep_outside(
        &self,
        matches: &Matches,
        handles: &mut [Entity],
        missing: &mut HashMap<u64, Missing>,
    ) {
        let Some(exact) = &self.exact else { return };
        for ((index, outside), handle) in (0..).zip(&self.section.outside).zip(handles) {
            let Some(saved) = Entity::from_bits(outside.handle) else { continue };
            let stored = Reference::Outside(index).to_bits();
            let is_alive = matches.alive.binary_search(&index).is_ok();
            let linked = matches.linked.get(&index).filter(|entity| !exact.needs(**entity));
            *handle = match &outside.target {
                _ if exact.rebuilds(saved) => {
                    missing.remove(&stored);
                    saved
                }
                Target::Named(name) => {
                    let waits = exact.was_waiting(saved);
                    if let Some(&live) = linked.filter(|_| !waits) {
                        live
                    } else {
                        missing.insert(stored, Missing::Waiting(StableId::new(name.as_str())));
                        if is_alive && !waits { placeholder(name) } else { saved }
                    }
                }
                Target::Unsaved | Target::Dead => {
                    is_alive.then(|| missing.remove(&stored));
                    saved
                }
            };
        }
    }

    /// Gives the kept entities their new handles in the report, and holds back the references
    /// that wait.
    pub(super) fn begin_exact(
        &self,
        built: &mut Built,
        matches: &Matches,
    ) -> BTreeMap<Entity, StableId> {
        let Some(exact) = &self.exact else { return BTreeMap::new() };
        built.restored.kept =
            matches.kept.iter().map(|(row, _)| exact.rows[*row as usize]).collect();
        std::mem::take(&mut built.waiting)
    }

    pub(super) fn end_exact(
        &self,
        world: &mut World,
        restored: &mut Restored,
        waiting: BTreeMap<Entity, StableId>,
        context: Option<&mut dyn Context>,
    ) {
        let Some(exact) = &self.exact else { return };
        // The builders also make the `Transient` parts that the saved game had despawned.
        let is_extra = |entity: &mut Entity| {
            !exact.rebuilds(*entity) && world.satisfies::<(&Part, &Transient)>(*entity)
        };
        let extra: Vec<Entity> = restored.spawned.extract_if(.., is_extra).collect();
        scratch::despawn(world, &self.registry, &extra, context);
        restored.spawned.extend(exact.arrange(world, &self.registry, waiting));
    }
}
