//! Finds the live entities that a prefab or scene has built.

use hecs::{Entity, World};

use crate::ecs::census::{self, Lookup};
use crate::levels::components::{Part, PartGroup, Prefab, component};
use crate::levels::dormant::Dormant;

/// The parts of the prefab instance whose root is `entity`, with their keys within it. They are
/// ordered by handle, so that the order of queries decides nothing.
pub(crate) fn parts(world: &World, entity: Entity) -> Vec<(Entity, String)> {
    let Some(prefab) = component::<Prefab>(world, entity) else { return Vec::new() };
    let outer = component::<Part>(world, entity);
    let (built_by, root, start) = match &outer {
        Some(outer) => (outer.built_by(), outer.root(), format!("{}/", outer.key())),
        None => (prefab.name(), Some(entity), String::new()),
    };
    let mut parts = Vec::new();
    for member in members(world, PartGroup::of(built_by, root, &start)) {
        let Some(part) = component::<Part>(world, member) else { continue };
        // What is remembered of a removed key belongs to the outermost template, which would build
        // the key anew without it. So it must not be moved or despawned with a nested prefab.
        if part.built_by() != built_by || outer.is_some() && !is_shown(world, member) {
            continue;
        }
        parts.extend(part.key().strip_prefix(&start).map(|key| (member, key.into())));
    }
    parts
}

/// The entity that `scene` built under `key`. Of it and its copies, the one with the lowest handle.
pub(crate) fn authored(world: &World, scene: &str, key: &str) -> Option<Entity> {
    let has_key = |entity| component::<Part>(world, entity).is_some_and(|part| part.key() == key);
    let mut members = members(world, PartGroup::of(scene, None, key)).into_iter();
    members.find(|member| has_key(*member) && is_shown(world, *member))
}

/// Whether the game is to see the part `entity`.
pub(crate) fn is_shown(world: &World, entity: Entity) -> bool {
    !world.satisfies::<&Dormant>(entity)
}

fn members(world: &World, group: PartGroup<'_>) -> Vec<Entity> {
    let is_wanted = |part: &Part| group.contains(part);
    let lookup = Lookup { key: group.census_key(), is_wanted, elsewhere: 0, most: usize::MAX };
    census::find(world, lookup)
}
