//! What ties entities together outside their values: relations and shared data.

use std::collections::{HashMap, HashSet};

use hecs::{Entity, World};

use super::plan::Plan;
use super::state::{EntityLayout, occupied};
use crate::structure::Structure;
use crate::structure::relation::RelationFns;
use crate::structure::shared::SharedFns;

type Pairs = Vec<(Entity, Entity)>;

#[derive(Default)]
pub(super) struct Connections {
    /// Each relation's parents and children.
    links: Vec<(&'static RelationFns, Pairs)>,
    /// For each shared type, the first holder of an allocation and another that has it.
    shares: Vec<(&'static SharedFns, Pairs)>,
}

/// The relations that had changed, by their position, with the links that were undone.
pub(super) struct Loosened(Vec<(usize, Pairs)>);

impl Connections {
    pub(super) fn read(world: &World, plan: &Plan, layout: &EntityLayout) -> Self {
        let mut ties = Self::default();
        for entry in plan.registry.entries() {
            match entry.structure {
                Structure::Relation(relation) => {
                    ties.links.push((relation, (relation.links)(world)))
                }
                Structure::Shared(shared, ..) => {
                    let groups = occupied(plan, layout);
                    let groups =
                        groups.filter(|(_, group, _)| group.types.contains(&entry.component_id()));
                    let mut first = HashMap::new();
                    let pairs = groups.flat_map(|(.., entities)| entities).map(|&entity| {
                        (*first.entry((shared.address)(world, entity)).or_insert(entity), entity)
                    });
                    ties.shares
                        .push((shared, pairs.filter(|(first, other)| first != other).collect()));
                }
                Structure::None | Structure::System(_) => {}
            }
        }
        ties
    }

    /// Whether every relation of `world` has the links that it had.
    pub(super) fn has_same_links(&self, world: &World) -> bool {
        self.links.iter().all(|(relation, saved)| (relation.links)(world) == *saved)
    }

    /// Takes apart each relation that has changed, while all its entities are still there.
    pub(super) fn loosen(&self, world: &mut World) -> Loosened {
        let mut loosened = Vec::new();
        for (position, (relation, saved)) in self.links.iter().enumerate() {
            let live = (relation.links)(world);
            if live != *saved {
                live.iter().for_each(|(_, child)| (relation.detach)(world, *child));
                loosened.push((position, live));
            }
        }
        Loosened(loosened)
    }

    /// Connections the entities of `layout` as they were. Other children go back to their parents.
    pub(super) fn tie(
        &self,
        world: &mut World,
        plan: &Plan,
        layout: &EntityLayout,
        loosened: Loosened,
    ) {
        for (position, live) in loosened.0 {
            let (relation, saved) = &self.links[position];
            let restored: HashSet<&Entity> =
                occupied(plan, layout).flat_map(|(.., all)| all).collect();
            let saved = saved.iter().filter(|(_, child)| restored.contains(child));
            let others = live.iter().filter(|(_, child)| !restored.contains(child));
            for &(parent, child) in saved.chain(others) {
                if world.contains(parent) && world.contains(child) {
                    (relation.attach_one)(world, parent, child);
                }
            }
        }
        for (shared, pairs) in &self.shares {
            pairs.iter().for_each(|&(first, other)| (shared.share)(world, first, other));
        }
    }
}
