//! What a checkpoint does with each archetype of a world.

use std::any::TypeId;

use hecs::{Archetype, Component, TypeIdMap, TypeInfo, World};

use crate::levels::dormant::Dormant;
use crate::levels::prefab::{Part, Prefab};
use crate::levels::scene::{InScene, Lasting};
use crate::markers::{StableId, Transient};
use crate::registry::Registry;
use crate::registry::access::{Access, Direct, Passage};
use crate::registry::copy::{CopyFn, transfer};
use crate::structure::Structure;
use crate::world::ledger::Ledger;
use crate::world::unknown::Unknown;

/// A component type that checkpoints hold.
#[derive(Clone, Copy)]
pub(super) struct Covered {
    pub info: TypeInfo,
    pub way: Way,
}

#[derive(Clone, Copy)]
pub(super) enum Way {
    Copied(CopyFn),
    /// By the registry's entry at this position.
    Encoded(usize),
}

/// The types that are held as clones, whether or not they are registered.
#[derive(Clone)]
pub(super) struct Cloned(TypeIdMap<Covered>);

impl Cloned {
    pub(super) fn built_in() -> Self {
        Self(TypeIdMap::default())
            .with::<Ledger>()
            .with::<Unknown>()
            .with::<StableId>()
            .with::<Transient>()
            .with::<Prefab>()
            .with::<Part>()
            .with::<InScene>()
            .with::<Lasting>()
    }

    pub(super) fn with<T: Component + Clone>(mut self) -> Self {
        let covered = Covered { info: TypeInfo::of::<T>(), way: Way::Copied(transfer::<T>) };
        self.0.insert(TypeId::of::<T>(), covered);
        self
    }
}

/// One archetype.
pub(super) struct Group {
    pub types: Vec<TypeId>,
    pub covered: Vec<Covered>,
    /// Whether its entities are rolled back.
    pub in_scope: bool,
    pub is_transient: bool,
    /// Whether its entities are the library's own, which the game's hooks are not shown.
    pub is_hidden: bool,
}

impl Group {
    fn new(archetype: &Archetype, registry: &Registry, cloned: &Cloned) -> Self {
        let registered = |id| {
            let (position, entry) = registry.by_key(registry.by_type(id)?.key)?;
            let way = match entry.access {
                Access::Direct(Direct { passage: Passage::Copied(copy), .. }) => Way::Copied(copy),
                _ => Way::Encoded(position),
            };
            Some(Covered { info: entry.type_info(), way })
        };
        let types: Vec<TypeId> = archetype.component_types().collect();
        let cover = |id: &TypeId| cloned.0.get(id).copied().or_else(|| registered(*id));
        let covered: Vec<Covered> = types.iter().filter_map(cover).collect();
        let is_transient = archetype.has::<Transient>();
        let in_scope = match is_transient {
            // What a prefab or scene has built comes and goes with it.
            true => archetype.has::<Part>() || archetype.has::<Prefab>(),
            false => types.is_empty() || !covered.is_empty(),
        };
        let is_hidden = archetype.has::<Ledger>() || archetype.has::<Dormant>();
        Self { types, covered, in_scope, is_transient, is_hidden }
    }

    /// Whether checkpoints hold all its types.
    pub(super) fn is_complete(&self) -> bool {
        self.covered.len() == self.types.len()
    }

    pub(super) fn infos(&self) -> impl Iterator<Item = TypeInfo> {
        self.covered.iter().map(|covered| covered.info)
    }
}

/// A group for each archetype of a world, in order.
pub(super) struct Plan {
    pub registry: Registry,
    pub has_systems: bool,
    pub groups: Vec<Group>,
}

impl Plan {
    pub(super) fn new(world: &World, registry: &Registry, cloned: &Cloned) -> Self {
        // A relation is attached again, so clones of its components would hold each link twice.
        let mut cloned = cloned.clone();
        for entry in registry.entries() {
            if let Structure::Relation(relation) = entry.structure {
                relation.component_types().iter().for_each(|id| _ = cloned.0.remove(id));
            }
        }
        let groups = world.archetypes().map(|archetype| Group::new(archetype, registry, &cloned));
        let has_systems =
            registry.entries().iter().any(|entry| matches!(entry.structure, Structure::System(_)));
        Self { registry: registry.clone(), has_systems, groups: groups.collect() }
    }

    /// Whether `world` has these archetypes and no others.
    pub(super) fn fits(&self, world: &World) -> bool {
        let is_same = |(archetype, group): (&Archetype, &Group)| {
            archetype.component_types().eq(group.types.iter().copied())
        };
        world.archetypes().len() == self.groups.len()
            && world.archetypes().zip(&self.groups).all(is_same)
    }
}
