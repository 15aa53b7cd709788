//! What connects entities outside their values: relations and shared data.

use foldhash::{HashMap, HashSet};
use hecs::{Entity, World};

use super::plan::Plan;
use super::state::{EntityLayout, occupied};
use crate::structure::relation::RelationFns;
use crate::structure::shared::SharedFns;

type Pairs = Vec<(Entity, Entity)>;

#[derive(Default)]
pub(super) struct Connections {
    /// Each relation's parents and children.
    links: Vec<(&'static RelationFns, Pairs)>,
    /// For each shared type and its key, the first holder of an allocation and another that has it.
    shares: Vec<(&'static str, &'static SharedFns, Pairs)>,
}

/// The relations that had changed, by their position, with the links that were undone.
pub(super) struct Detached(Vec<(usize, Pairs)>);

impl Connections {
    pub(super) fn read(world: &World, plan: &Plan, layout: &EntityLayout) -> Self {
        let mut connections = Self::default();
        for (.., relation) in plan.registry.entries_with::<RelationFns>() {
            connections.links.push((relation, (relation.links)(world)));
        }
        for (_, entry, shared) in plan.registry.entries_with::<SharedFns>() {
            let mut holders = HashMap::default();
            let mut pairs = Vec::new();
            for (_, group, entities) in occupied(plan, layout) {
                if !group.types.contains(&entry.component_id()) {
                    continue;
                }
                for &entity in entities {
                    let holder = *holders.entry((shared.address)(world, entity)).or_insert(entity);
                    if holder != entity {
                        pairs.push((holder, entity));
                    }
                }
            }
            connections.shares.push((entry.key, shared, pairs));
        }
        connections
    }

    /// Whether every relation of `world` has the links that it had.
    pub(super) fn has_same_links(&self, world: &World) -> bool {
        self.links.iter().all(|(relation, saved)| (relation.links)(world) == *saved)
    }

    /// Those of `entities` that now share the data under `key` with one that they did not share it with.
    pub(super) fn newly_sharing(
        &self,
        world: &World,
        key: &str,
        shared: &SharedFns,
        entities: impl Iterator<Item = Entity>,
    ) -> HashSet<Entity> {
        let pairs = self.shares.iter().filter(|(own, ..)| *own == key).flat_map(|(.., all)| all);
        let holder_then: HashMap<_, _> = pairs.map(|&(holder, entity)| (entity, holder)).collect();
        let mut holder_of_address = HashMap::default();
        let mut found = HashSet::default();
        for entity in entities {
            let holder = holder_then.get(&entity).copied().unwrap_or(entity);
            // That of an entity without the component is 0, and it has changed in any case.
            if *holder_of_address.entry((shared.address)(world, entity)).or_insert(holder) != holder
            {
                found.insert(entity);
            }
        }
        found
    }

    /// Takes apart each relation that has changed, while all its entities are still there.
    /// A link to one of `strangers` has changed, and is not made again.
    pub(super) fn detach_changed(
        &self,
        world: &mut World,
        strangers: &HashSet<Entity>,
    ) -> Detached {
        let mut detached = Vec::new();
        for (position, (relation, saved)) in self.links.iter().enumerate() {
            let mut live = (relation.links)(world);
            let has_stranger = |(parent, child): &(Entity, Entity)| {
                strangers.contains(parent) || strangers.contains(child)
            };
            if live != *saved || live.iter().any(has_stranger) {
                for (_, child) in &live {
                    (relation.detach)(world, *child);
                }
                live.retain(|link| !has_stranger(link));
                detached.push((position, live));
            }
        }
        Detached(detached)
    }

    /// Restores the parent-child links and the shared `Arc`s of the entities of `layout`. Other
    /// children go back to the parents that they were detached from.
    pub(super) fn reconnect(
        &self,
        world: &mut World,
        plan: &Plan,
        layout: &EntityLayout,
        detached: Detached,
    ) {
        for (position, live) in detached.0 {
            let (relation, saved) = &self.links[position];
            let restored: HashSet<&Entity> =
                occupied(plan, layout).flat_map(|(.., all)| all).collect();
            // An unsaved child that has kept its parent also keeps its place among the others.
            let [were_linked, are_linked] = [saved, &live].map(HashSet::from_iter);
            let saved =
                saved.iter().filter(|it| restored.contains(&it.1) || are_linked.contains(it));
            let others =
                live.iter().filter(|it| !restored.contains(&it.1) && !were_linked.contains(it));
            for &(parent, child) in saved.chain(others) {
                if world.contains(parent) && world.contains(child) {
                    (relation.attach)(world, parent, child);
                }
            }
        }
        for (_, shared, pairs) in &self.shares {
            for &(holder, entity) in pairs {
                (shared.share)(world, holder, entity);
            }
        }
    }
}
