//! Gives the parked handles of one scene back to their entities.

use foldhash::{HashMap, HashMapExt, HashSet};
use hecs::{Entity, World};
use save_core::codec::Name;
use save_core::sort;

use super::parked::{Parked, ParkedEntity, Place};
use crate::ecs::parking;
use crate::extension::incoming::Incoming;
use crate::levels::marks::FixedParts;
use crate::report::{Restored, Unmatched};

/// The handles of a scene that a restore makes live.
#[derive(Default)]
pub(super) struct Returning {
    scene: Name,
    entities: Vec<ParkedEntity>,
    /// Those that were offered to the builders, and that no builder has made a part for.
    unbuilt: Vec<ParkedEntity>,
}

impl Returning {
    pub(super) fn new(scene: Name, entities: Vec<ParkedEntity>) -> Self {
        Self { scene, entities, unbuilt: Vec::new() }
    }

    /// The rows that have a parked handle, in order. `recorded` has the handle in the record of each.
    pub(super) fn rows(&self, recorded: &[u64]) -> Vec<(u32, Entity)> {
        let mut parked = HashMap::with_capacity(self.entities.len());
        for entity in &self.entities {
            if let Place::Row(recorded) = entity.place {
                parked.insert(recorded, entity.entity());
            }
        }
        let mut rows = Vec::with_capacity(parked.len());
        for (row, recorded) in (0..).zip(recorded) {
            rows.extend(parked.remove(recorded).map(|handle| (row, handle)));
        }
        rows
    }

    /// The handles that wait for a row and are not among `rows`, as after a step has removed it.
    pub(super) fn without_row(&self, rows: &[(u32, Entity)]) -> Vec<Entity> {
        if rows.len() == self.entities.len() {
            return Vec::new();
        }
        let claimed: HashSet<Entity> = rows.iter().map(|(_, handle)| *handle).collect();
        let of_rows = self.entities.iter().filter(|entity| matches!(entity.place, Place::Row(_)));
        of_rows.map(ParkedEntity::entity).filter(|handle| !claimed.contains(handle)).collect()
    }

    /// Whether [`Returning::offer_to_builders`] needs to know of any row.
    pub(super) fn has_prefab_parts(&self) -> bool {
        self.entities.iter().any(|entity| matches!(entity.place, Place::Part(_)))
    }

    /// Tells the builders which handles to use for the entities that have no row. `rows` has the
    /// new handle for each one in the record.
    pub(super) fn offer_to_builders(&self, save: &mut Incoming, rows: &HashMap<u64, Entity>) {
        let offered = save.settings.features.get_mut::<FixedParts>();
        offered.handles.reserve(self.entities.len());
        for entity in &self.entities {
            let key = match &entity.place {
                Place::Row(_) => continue,
                Place::Authored(key) => (self.scene.clone(), None, key.clone()),
                Place::Part(part) => {
                    let Some(root) = rows.get(&part.root) else { continue };
                    (part.prefab.clone(), Some(*root), part.key.clone())
                }
            };
            offered.handles.insert(key, entity.entity());
        }
    }

    /// Spawns those that the builders have used, without components, for them to fill.
    pub(super) fn spawn_for_builders(&mut self, save: &Incoming, world: &mut World) {
        let built = save.settings.features.get::<FixedParts>().map_or(&[][..], |it| &it.built);
        let mut blank = Vec::new();
        let is_unbuilt = |entity: &mut ParkedEntity| {
            if matches!(entity.place, Place::Row(_)) {
                return false;
            }
            let is_built = built.binary_search(&entity.entity()).is_ok();
            blank.extend(is_built.then(|| entity.entity()));
            !is_built
        };
        self.unbuilt.extend(self.entities.extract_if(.., is_unbuilt));
        // An exact restore spawns them itself, once the entities that have their ids now are gone.
        if !save.keeps_outside_handles && !blank.is_empty() {
            parking::spawn_blank(world, &blank);
        }
    }

    /// Deals with the handles that nothing has claimed, and returns those that are lost for good.
    ///
    /// `parked` must no longer have these. An authored key stays parked, since it comes back if a
    /// patch or a missing mod does.
    pub(super) fn finish(
        self,
        world: &World,
        parked: &mut Parked,
        restored: &mut Restored,
    ) -> Vec<Entity> {
        let mut waiting = parked.take(&self.scene);
        // A step has removed the row of such a one, or a patch its key.
        let mut lost = Vec::from_iter(self.entities.iter().map(ParkedEntity::entity));
        lost.retain(|handle| !world.contains(*handle));
        for entity in self.unbuilt {
            if let Place::Authored(key) = &entity.place {
                let name = self.scene.to_string();
                restored.unmatched.push(Unmatched { name, key: Some(key.to_string()) });
                waiting.push(entity);
            } else {
                parked.release(entity.entity());
                lost.push(entity.entity());
            }
        }
        sort::by(&mut restored.unmatched, Ord::cmp);
        restored.unmatched.dedup();
        parked.insert(self.scene, waiting, false);
        lost
    }
}
