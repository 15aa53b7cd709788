//! Gives the parked handles of one scene back to their entities.

use std::collections::{HashMap, HashSet};

use hecs::{Entity, World};
use save_core::codec::Name;
use save_core::sort;

use super::parked::{Parked, ParkedEntity, Place};
use crate::ecs::{free_list, parking};
use crate::extension::incoming::Incoming;
use crate::levels::marks::FixedParts;
use crate::report::{Restored, Unmatched};

/// The handles of a scene that a restore makes live.
#[derive(Default)]
pub(super) struct Returning {
    scene: Name,
    entities: Vec<ParkedEntity>,
}

impl Returning {
    pub(super) fn new(scene: Name, entities: Vec<ParkedEntity>) -> Self {
        Self { scene, entities }
    }

    /// The rows that have a parked handle, in order. `recorded` has the handle in the record of each.
    pub(super) fn rows(&self, recorded: &[u64]) -> Vec<(u32, Entity)> {
        let mut parked = HashMap::new();
        for entity in &self.entities {
            if let Place::Row(recorded) = entity.place {
                parked.insert(recorded, entity.entity());
            }
        }
        let mut rows = Vec::new();
        for (row, recorded) in (0..).zip(recorded) {
            rows.extend(parked.remove(recorded).map(|handle| (row, handle)));
        }
        rows
    }

    /// The handles that wait for a row and are not among `rows`, as after a step has removed it.
    pub(super) fn without_row(&self, rows: &[(u32, Entity)]) -> Vec<Entity> {
        let claimed: HashSet<Entity> = rows.iter().map(|(_, handle)| *handle).collect();
        let of_rows = self.entities.iter().filter(|entity| matches!(entity.place, Place::Row(_)));
        of_rows.map(ParkedEntity::entity).filter(|handle| !claimed.contains(handle)).collect()
    }

    /// Tells the builders which handles to use for the entities that have no row. `rows` has the
    /// new handle for each one in the record.
    pub(super) fn offer_to_builders(&self, save: &mut Incoming, rows: &HashMap<u64, Entity>) {
        let offered = save.settings.features.get_mut::<FixedParts>();
        for entity in &self.entities {
            let key = match &entity.place {
                Place::Row(_) => continue,
                Place::Authored(key) => (self.scene.to_string(), None, key.to_string()),
                Place::Part(part) => {
                    let Some(root) = rows.get(&part.root) else { continue };
                    (part.prefab.to_string(), Some(*root), part.key.to_string())
                }
            };
            offered.handles.insert(key, entity.entity());
        }
    }

    /// Spawns those handles without components, for the builders to fill.
    pub(super) fn spawn_for_builders(&self, world: &mut World) {
        let built = self.entities.iter().filter(|entity| !matches!(entity.place, Place::Row(_)));
        parking::spawn_blank(world, &Vec::from_iter(built.map(ParkedEntity::entity)));
    }

    /// Deals with the handles that nothing has claimed, and returns those that are lost for good.
    ///
    /// `parked` must no longer have these. An authored key stays parked, since it comes back if a
    /// patch or a missing mod does.
    pub(super) fn finish(
        self,
        world: &mut World,
        parked: &mut Parked,
        restored: &mut Restored,
    ) -> Vec<Entity> {
        let mut unbuilt = Vec::new();
        let mut waiting = parked.take(&self.scene);
        let mut lost = Vec::new();
        for entity in self.entities {
            let handle = entity.entity();
            match (world.entity(handle).map(|live| live.is_empty()), &entity.place) {
                (Ok(false), _) | (Ok(true), Place::Row(_)) => {}
                // A step has removed its row, or a patch its key.
                (Err(_), _) => lost.push(handle),
                (Ok(true), Place::Authored(key)) => {
                    let name = self.scene.to_string();
                    restored.unmatched.push(Unmatched { name, key: Some(key.to_string()) });
                    unbuilt.push(handle);
                    waiting.push(entity);
                }
                (Ok(true), Place::Part(_)) => {
                    free_list::despawn_all(world, &[handle]);
                    lost.push(handle);
                }
            }
        }
        if !unbuilt.is_empty() {
            sort::by(&mut unbuilt, Ord::cmp);
            free_list::despawn_all(world, &unbuilt);
            parking::park(world, &unbuilt);
            sort::by(&mut restored.unmatched, Ord::cmp);
            restored.unmatched.dedup();
        }
        parked.insert(self.scene, waiting, false);
        lost
    }
}
