//! What a checkpoint does with each archetype of a world.

use std::any::TypeId;

use hecs::{Archetype, Component, TypeIdMap, TypeInfo, World};
use save_core::codec::Values;

use super::uncounted;
use crate::levels::components::{InScene, Part, Prefab};
use crate::levels::dormant::Dormant;
use crate::markers::{Lasting, StableId, Transient, Unknown};
use crate::registry::copy::{CopyFn, Transfer};
use crate::registry::{Registry, TypeStatus, per_type};
use crate::structure::relation::RelationFns;
use crate::structure::system::SystemFns;
use crate::world::ledger::Ledger;

/// A component type that checkpoints hold.
#[derive(Clone, Copy)]
pub(super) struct HeldType {
    pub info: TypeInfo,
    pub held_as: HeldAs,
}

#[derive(Clone, Copy)]
pub(super) enum HeldAs {
    Copied(CopyFn),
    /// By the registry's entry at this position.
    Encoded(usize),
}

/// The types that are held as clones, whether or not they are registered.
#[derive(Clone)]
pub(super) struct ClonedTypes(TypeIdMap<HeldType>);

impl ClonedTypes {
    pub(super) fn built_in() -> Self {
        Self(TypeIdMap::default())
            .with::<Ledger>()
            .with::<Unknown>()
            .copied_by::<StableId>(uncounted::transfer::<StableId>)
            .with::<Transient>()
            .with::<Prefab>()
            .copied_by::<Part>(uncounted::transfer::<Part>)
            .with::<InScene>()
            .with::<Lasting>()
    }

    pub(super) fn with<T: Component + Clone>(self) -> Self {
        self.copied_by::<T>(transfer_clones::<T>)
    }

    #[cfg(feature = "levels")]
    pub(super) fn contains(&self, id: TypeId) -> bool {
        self.0.contains_key(&id)
    }

    fn copied_by<T: Component>(mut self, copy: CopyFn) -> Self {
        let held_type = HeldType { info: TypeInfo::of::<T>(), held_as: HeldAs::Copied(copy) };
        self.0.insert(TypeId::of::<T>(), held_type);
        self
    }
}

/// A [`CopyFn`] that clones over the values of an earlier checkpoint, rather than dropping those first.
/// The allocator then has the memory for each at hand, and a type's `clone_from` may need none.
fn transfer_clones<T: Component + Clone>(buffer: &mut Values, transfer: Transfer<'_>) {
    if let Transfer::Take(world, [span]) = transfer
        && let Some(column) = span.archetype(world).get::<&T>()
    {
        return column[span.range()].clone_into(per_type::vec_in(buffer));
    }
    per_type::transfer::<T>(buffer, transfer);
}

/// One archetype.
pub(super) struct ArchetypePlan {
    pub types: Vec<TypeId>,
    pub held_types: Vec<HeldType>,
    /// Whether its entities are rolled back.
    pub in_scope: bool,
    pub is_transient: bool,
    /// Whether its entities are the library's own, which the game's hooks are not shown.
    pub is_hidden: bool,
    /// Whether an entity of it can be spawned again from the checkpoint and its own components,
    /// without the game's help.
    pub can_respawn: bool,
}

impl ArchetypePlan {
    fn new(archetype: &Archetype, registry: &Registry, cloned: &ClonedTypes) -> Self {
        let types: Vec<TypeId> = archetype.component_types().collect();
        let mut held_types = Vec::new();
        let mut are_plain = true;
        for &id in &types {
            if let Some(as_clone) = cloned.0.get(&id) {
                held_types.push(*as_clone);
            } else if let TypeStatus::Saved(position) = registry.status(id) {
                let entry = &registry.entries()[position];
                let held_as = entry.copy_fn().map_or(HeldAs::Encoded(position), HeldAs::Copied);
                are_plain &= matches!(held_as, HeldAs::Copied(_))
                    || entry.conversions().is_none() && entry.feature.is_none();
                held_types.push(HeldType { info: entry.type_info(), held_as });
            }
        }
        let is_transient = archetype.has::<Transient>();
        let in_scope = if is_transient {
            // What a prefab or scene has built comes and goes with it.
            archetype.has::<Part>() || archetype.has::<Prefab>()
        } else {
            types.is_empty() || !held_types.is_empty()
        };
        let is_hidden = archetype.has::<Ledger>() || archetype.has::<Dormant>();
        let can_respawn = are_plain && held_types.len() == types.len();
        Self { types, held_types, in_scope, is_transient, is_hidden, can_respawn }
    }

    /// Whether checkpoints hold all its types.
    pub(super) fn is_complete(&self) -> bool {
        self.held_types.len() == self.types.len()
    }

    /// Whether every one of its components is held as a copy or a clone.
    pub(super) fn is_all_copied(&self) -> bool {
        self.is_complete()
            && self.held_types.iter().all(|it| matches!(it.held_as, HeldAs::Copied(_)))
    }

    pub(super) fn infos(&self) -> impl Iterator<Item = TypeInfo> {
        self.held_types.iter().map(|held_type| held_type.info)
    }
}

/// A group for each archetype of a world, in order.
pub(super) struct Plan {
    pub registry: Registry,
    pub has_systems: bool,
    pub groups: Vec<ArchetypePlan>,
}

impl Plan {
    pub(super) fn new(world: &World, registry: &Registry, cloned: &ClonedTypes) -> Self {
        // A relation is attached again, so clones of its components would hold each link twice.
        let mut cloned = cloned.clone();
        for (.., relation) in registry.entries_with::<RelationFns>() {
            for id in relation.component_types() {
                cloned.0.remove(&id);
            }
        }
        let groups =
            world.archetypes().map(|archetype| ArchetypePlan::new(archetype, registry, &cloned));
        let has_systems = registry.entries_with::<SystemFns>().next().is_some();
        Self { registry: registry.clone(), has_systems, groups: groups.collect() }
    }

    /// Whether `world` has these archetypes and no others.
    pub(super) fn fits(&self, world: &World) -> bool {
        world.archetypes().len() == self.groups.len()
            && world.archetypes().zip(&self.groups).all(|(archetype, group)| {
                archetype.component_types().eq(group.types.iter().copied())
            })
    }
}
