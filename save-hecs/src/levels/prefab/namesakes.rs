//! Entities that arrive with a [`StableId`] which another one has.
//!
//! To refuse would lock a player out of a scene for carrying the wrong thing, or out of a save after
//! a patch. So the later one comes whole but for its name, and gets that once it is free.

use std::collections::{HashMap, HashSet};

use hecs::{Entity, World};
use save_core::sort;
use serde::{Deserialize, Serialize};

use crate::levels::components::{InScene, Part, component};
use crate::markers::{StableId, Transient};
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::report::{Restored, Warning, WarningKind};

pub(super) const DISPLACED_KEY: &str = "$displaced";

/// The name that an entity waits for.
#[derive(Clone, Serialize, Deserialize)]
struct Displaced(StableId);

pub(super) fn install(registry: &mut Registry) {
    if registry.by_key(DISPLACED_KEY).is_none() {
        registry.insert(Registration::of::<Displaced>(DISPLACED_KEY));
    }
}

/// The entities that a restore has brought.
pub(super) struct Newcomers<'a> {
    /// Has those from its rows.
    pub restored: &'a Restored,
    /// Whether those join other entities, whose names count for more.
    pub is_entering: bool,
    /// Those of them that a patch has given their name.
    pub renamed: &'a [Entity],
    /// Those that come straight from a builder.
    pub built: &'a [Entity],
}

impl Newcomers<'_> {
    /// Leaves each name with the entity that had it first. Returns the built entities that are not
    /// wanted because the save has them already, and the name of each.
    pub(super) fn settle(
        &self,
        world: &mut World,
        warnings: &mut Vec<Warning>,
    ) -> Vec<(Entity, StableId)> {
        let claims = self.claims(world);
        let mut unwanted = Vec::new();
        if claims.is_empty() {
            return unwanted;
        }
        let claimants: HashSet<Entity> = claims.iter().map(|(entity, _)| *entity).collect();
        let claimed: HashSet<&StableId> = claims.iter().map(|(_, name)| name).collect();
        let mut holders: HashMap<StableId, Entity> = HashMap::new();
        for (entity, name) in world.query_mut::<(Entity, &StableId)>() {
            if claimed.contains(name) && !claimants.contains(&entity) {
                holders.insert(name.clone(), entity);
            }
        }
        for (entity, name) in claims {
            let Some(&holder) = holders.get(&name) else {
                // Each instance of a prefab can have such a part, since none of them is saved.
                if !world.satisfies::<&Transient>(entity) {
                    holders.insert(name, entity);
                }
                continue;
            };
            let (about, message) = if self.is_in_save_already(world, entity, holder) {
                unwanted.push((entity, name.clone()));
                (holder, format!("{:?} was not built, because the save has it", name.as_str()))
            } else {
                world
                    .exchange_one::<StableId, _>(entity, Displaced(name.clone()))
                    .expect("it has claimed the name that it has");
                let message = format!(
                    "an entity {} is without its StableId {:?} while one {} has that",
                    whereabouts(world, entity),
                    name.as_str(),
                    whereabouts(world, holder),
                );
                (entity, message)
            };
            let general = Warning::general(WarningKind::Prefab, message);
            warnings.push(Warning { entity: Some(about), ..general });
        }
        unwanted
    }

    /// Each one whose name may be taken, from the best claim to the worst.
    fn claims(&self, world: &World) -> Vec<(Entity, StableId)> {
        let renamed: HashSet<Entity> = self.renamed.iter().copied().collect();
        let joining = if self.is_entering { &self.restored.spawned[..] } else { &[] };
        let others = joining.iter().filter(|entity| !renamed.contains(entity));
        let names = world.view::<&StableId>();
        let mut claims = Vec::new();
        for &entity in others.chain(self.renamed).chain(self.built) {
            if let Some(name) = names.get(entity) {
                claims.push((entity, name.clone()));
            }
        }
        claims
    }

    /// Whether a patch has begun to build `entity`, which the game used to spawn itself as `holder`.
    fn is_in_save_already(&self, world: &World, entity: Entity, holder: Entity) -> bool {
        let is_elsewhere = component::<InScene>(world, holder)
            .is_some_and(|scene| component::<InScene>(world, entity).as_deref() != Some(&*scene));
        !is_elsewhere
            && !world.satisfies::<&Part>(holder)
            && !world.satisfies::<&Transient>(entity)
            && self.built.contains(&entity)
            && self.restored.entities().any(|saved| saved == holder)
    }
}

fn whereabouts(world: &World, entity: Entity) -> String {
    match component::<InScene>(world, entity) {
        Some(scene) => format!("in the scene {:?}", scene.name()),
        None => "in no scene".to_owned(),
    }
}

/// Gives the names that have become free to the entities that wait for them.
pub(in crate::levels) fn return_names(world: &mut World) {
    let mut waiting = Vec::from_iter(world.query_mut::<Entity>().with::<&Displaced>());
    if waiting.is_empty() {
        return;
    }
    sort::by::<Entity>(&mut waiting, Ord::cmp);
    let mut taken: HashSet<StableId> =
        world.query_mut::<&StableId>().into_iter().cloned().collect();
    for entity in waiting {
        let name = world.get::<&Displaced>(entity).expect("the query has just found it").0.clone();
        if world.satisfies::<&StableId>(entity) {
            // The game has named it since.
            world.remove_one::<Displaced>(entity).expect("it has just been read");
        } else if taken.insert(name.clone()) {
            world.exchange_one::<Displaced, _>(entity, name).expect("it has just been read");
        }
    }
}
