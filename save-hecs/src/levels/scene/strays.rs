//! The parts that are in a stored scene, while others from the same run of their builder are not:
//! those of a prefab instance that is spread out, and those that were taken there from another scene.
//!
//! A builder or a patch can point one part at any other, and must not open records to find it. So
//! the world lists those parts. A save has their handles as ordinary references, which keeps them
//! parked through loads and past the bound.

use std::collections::HashSet;
use std::sync::Arc;

use hecs::{Entity, World};
use save_core::baseline::Baselines;
use save_core::sort;
use serde::{Deserialize, Serialize};

use super::away::Away;
use super::parked::{ParkedEntity, Place, PrefabPart};
use crate::ecs::handles::bits;
use crate::ecs::{free_list, parking};
use crate::levels::components::{InScene, Part, component};
use crate::levels::dormant;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::levels) struct Stray {
    pub entity: Entity,
    /// `None` for a scene's part, whose parked entry says which it is.
    pub instance: Option<InInstance>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::levels) struct InInstance {
    /// It tells the instance even when it is dead.
    pub root: Entity,
    pub part: PrefabPart,
}

impl InInstance {
    /// The name of its prefab, its root and its key.
    pub(in crate::levels) fn part_id(&self) -> (String, Option<Entity>, String) {
        (self.part.prefab.to_string(), Some(self.root), self.part.key.to_string())
    }
}

/// In the options of a load, the strays of the save. Their handles are stored references.
#[derive(Clone, Default)]
pub(in crate::levels) struct SavedStrays(pub Vec<Stray>);

/// In the options of a restore, the parts that a patch refers to and that have yet to be built,
/// because their root is in a stored scene. Each has a blank entity until the swap.
#[derive(Clone, Default)]
pub(in crate::levels) struct Promised(pub Vec<(Entity, InInstance)>);

/// Those of `parked`, which are about to leave with `scene`, that will then be strays.
pub(super) fn among(
    world: &World,
    scene: &str,
    parked: &[ParkedEntity],
    baselines: &Baselines,
) -> Vec<Stray> {
    let split = split_instances(world, scene);
    let mut strays = Vec::new();
    for parked in parked {
        let entity = parked.entity();
        if parked.built_as.as_ref().is_some_and(|part| *part.scene != *scene) {
            strays.push(Stray { entity, instance: None });
        } else if !split.is_empty()
            && let Some(part) = component::<Part>(world, entity)
            && let Some(root) = part.root().filter(|root| split.contains(root))
            && !dormant::is_marker(world, entity)
        {
            let part = PrefabPart::new(&part.template(), bits(root), part.key(), baselines);
            strays.push(Stray { entity, instance: Some(InInstance { root, part }) });
        }
    }
    strays
}

/// The roots of the prefab instances that have parts in `scene`, and a part or their root elsewhere.
fn split_instances(world: &World, scene: &str) -> HashSet<Entity> {
    let mut roots = HashSet::new();
    let mut elsewhere = Vec::new();
    for (part, place) in world.query::<(&Part, Option<&InScene>)>().iter() {
        let Some(root) = part.root() else { continue };
        if place.is_some_and(|place| place.name() == scene) {
            roots.insert(root);
        } else {
            elsewhere.push(root);
        }
    }
    if roots.is_empty() {
        return roots;
    }
    let away = Away::of(world).unwrap_or_default();
    elsewhere.extend(away.strays.iter().flat_map(|stray| &stray.instance).map(|it| it.root));
    let mut split: HashSet<Entity> =
        elsewhere.into_iter().filter(|root| roots.contains(root)).collect();
    for root in roots {
        let is_here = component::<InScene>(world, root).is_some_and(|it| it.name() == scene);
        if !is_here && away.exists(world, root) {
            split.insert(root);
        }
    }
    split
}

impl Promised {
    /// Parks the handles with the scenes of their roots, whose builders will give them out.
    pub(super) fn park(self, world: &mut World, away: &mut Away) {
        let mut parked = Vec::new();
        for (entity, mut instance) in self.0 {
            free_list::despawn_all(world, &[entity]);
            let Some((scene, root)) = away.parked.find(instance.root) else { continue };
            let Place::Row(recorded) = root.place else { continue };
            instance.part.root = recorded;
            let (scene, counts) = (scene.name.clone(), scene.counts);
            let mut entities = away.parked.take(&scene);
            entities.push(ParkedEntity {
                handle: bits(entity),
                place: Place::Part(Box::new(instance.part.clone())),
                name: None,
                built_as: None,
            });
            away.parked.insert(scene, entities, counts);
            parked.push(entity);
            Arc::make_mut(&mut away.strays).push(Stray { entity, instance: Some(instance) });
        }
        if !parked.is_empty() {
            sort::by(&mut parked, Ord::cmp);
            parking::park(world, &parked);
        }
    }
}
