//! What a world must remember between a restore and the next snapshot.
//!
//! hecs has no resources, so it is the one component of an entity of its own. That entity
//! exists only while there is something to remember.

use std::collections::{BTreeMap, BTreeSet};

use hecs::{Entity, World};
use save_core::snapshot::StoredSections;

use crate::markers::{StableId, UnknownValue};
use crate::registry::Registry;
use crate::type_map::TypeMap;

#[derive(Clone)]
pub(crate) struct Ledger {
    /// The registry of the restore that left references waiting.
    pub registry: Registry,
    /// Handles that are not alive, and the name of the entity that each stands for.
    pub waiting: BTreeMap<Entity, StableId>,
    /// The waiting handles that are linked everywhere but in saved forms, for want of a context.
    pub linked: BTreeSet<Entity>,
    /// Resources and system states of unknown types.
    pub resources: Vec<UnknownResource>,
    /// Sections that are not part of the live world.
    pub stored: StoredSections,
    /// What features remember. Each takes its value out when it has nothing left.
    pub features: TypeMap,
}

#[derive(Clone)]
pub(crate) struct UnknownResource {
    pub value: UnknownValue,
    /// Whether it came with a custom scope. It goes back only into snapshots of its own kind.
    pub custom: bool,
}

impl UnknownResource {
    pub(crate) fn is_same_resource(&self, other: &Self) -> bool {
        self.custom == other.custom
            && self.value.info.role == other.value.info.role
            && self.value.info.key == other.value.info.key
    }
}

impl Ledger {
    fn new(registry: Registry) -> Self {
        Self {
            registry,
            waiting: BTreeMap::new(),
            linked: BTreeSet::new(),
            resources: Vec::new(),
            stored: StoredSections::default(),
            features: TypeMap::default(),
        }
    }

    /// The world's ledger, for a caller that is sure to leave something in it.
    pub(crate) fn get_mut(world: &mut World) -> &mut Self {
        if Self::entity(world).is_none() {
            world.spawn((Self::new(Registry::global().unwrap_or_default()),));
        }
        world.query_mut::<&mut Self>().into_iter().next().expect("it has just been made")
    }

    /// The entity that holds the world's ledger, if it has one.
    pub(crate) fn entity(world: &World) -> Option<Entity> {
        world.query::<Entity>().with::<&Self>().iter().next()
    }

    /// Calls `read` with the world's ledger, if it has one.
    pub(crate) fn read<R>(world: &World, read: impl FnOnce(&Self) -> R) -> Option<R> {
        world.query::<&Self>().iter().next().map(read)
    }

    /// Lets `edit` change the world's ledger, which is made for it or removed after it as needed.
    pub(crate) fn edit<R>(
        world: &mut World,
        registry: &Registry,
        edit: impl FnOnce(&mut Self) -> R,
    ) -> R {
        if let Some((entity, ledger)) = world.query_mut::<(Entity, &mut Self)>().into_iter().next()
        {
            let result = edit(ledger);
            if ledger.is_empty() {
                world.despawn(entity).ok();
            }
            return result;
        }
        let mut ledger = Self::new(registry.clone());
        let result = edit(&mut ledger);
        if !ledger.is_empty() {
            world.spawn((ledger,));
        }
        result
    }

    /// Makes each handle wait for its name.
    pub(crate) fn wait(&mut self, handles: impl IntoIterator<Item = (Entity, StableId)>) {
        self.linked.clear();
        self.waiting.extend(handles);
    }

    fn is_empty(&self) -> bool {
        self.waiting.is_empty()
            && self.resources.is_empty()
            && self.stored.is_empty()
            && self.features.is_empty()
    }
}
