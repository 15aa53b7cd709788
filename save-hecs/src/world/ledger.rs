//! What a world must remember between a restore and the next snapshot.
//!
//! hecs has no resources, so it is the one component of an entity of its own. That entity
//! exists only while there is something to remember.

use std::collections::BTreeSet;
use std::fmt;

use hecs::{Archetype, Entity, World};
use save_core::snapshot::StoredSections;

use super::waiting::Waiting;
use crate::ecs::{free_list, trace};
use crate::markers::{StableId, UnknownValue};
use crate::registry::Registry;
use crate::type_map::TypeMap;
use crate::untaken::Untaken;
use crate::{Error, ErrorKind, Result};

/// The one component of the entity in which a world remembers its scenes, its prefabs' baselines
/// and the references that wait. That entity exists while there is something to remember.
///
/// Spare it when you despawn entities wholesale:
///
/// ```
/// use hecs::{Entity, World};
/// use save_hecs::{Ledger, StableId};
///
/// # let mut world = World::new();
/// let others = world.query_mut::<Entity>().without::<&StableId>().without::<&Ledger>();
/// for entity in Vec::from_iter(others) {
///     world.despawn(entity).unwrap();
/// }
/// ```
///
/// If it is despawned while it holds scenes, every snapshot and scene change fails until the game
/// begins afresh: with a load, `Levels::forget_scenes` or [`World::clear`].
#[derive(Clone)]
pub struct Ledger {
    /// The registry of the restore that left references waiting.
    pub(crate) registry: Registry,
    pub(crate) waiting: Waiting,
    /// The waiting handles that are linked everywhere but in saved forms, for want of a context.
    pub(crate) linked: BTreeSet<Entity>,
    /// Resources and system states of unknown types.
    pub(crate) resources: Vec<UnknownResource>,
    /// Resources of known types, which the game may or may not have taken since.
    pub(crate) untaken: Vec<Untaken>,
    /// Sections that are not part of the live world.
    pub(crate) stored: StoredSections,
    /// What features remember. Each takes its value out when it has nothing left.
    pub(crate) features: TypeMap,
    /// Whether the game has despawned an earlier ledger that held scenes, and has yet to begin afresh.
    pub(crate) has_lost_scenes: bool,
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger")
            .field("has_stored_scenes", &!self.stored.is_empty())
            .finish_non_exhaustive()
    }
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
    pub(crate) fn new(registry: Registry) -> Self {
        Self {
            registry,
            waiting: Waiting::default(),
            linked: BTreeSet::new(),
            resources: Vec::new(),
            untaken: Vec::new(),
            stored: StoredSections::default(),
            features: TypeMap::default(),
            has_lost_scenes: false,
        }
    }

    /// The world's ledger, for a caller that is sure to leave a scene in it.
    pub(crate) fn for_scenes(world: &mut World) -> &mut Self {
        if Self::entity(world).is_none() {
            // A game with a registry of its own may have a faulty program-wide one. A game that
            // uses the faulty one gets its error from every snapshot, restore and scene change.
            let ledger = Self::new(Registry::global().unwrap_or_default());
            world.spawn((Self { has_lost_scenes: Self::was_despawned(world), ..ledger },));
        }
        Self::guard(world, true);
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
            // Beside the trace of a lost ledger, an empty one shows that the game has begun afresh.
            if ledger.is_empty() && !trace::is_found(world, Some(entity)) {
                Self::guard(world, false);
                let unguarded = Vec::from_iter(Self::entity(world));
                free_list::despawn_all(world, &unguarded);
            }
            return result;
        }
        // An entity that is only reserved may have the id of the lost ledger.
        world.flush();
        let has_lost_scenes = Self::was_despawned(world);
        let mut ledger = Self { has_lost_scenes, ..Self::new(registry.clone()) };
        let result = edit(&mut ledger);
        if has_lost_scenes || !ledger.is_empty() {
            world.spawn((ledger,));
        }
        result
    }

    /// Says whether it must be noticed if the game despawns the ledger.
    pub(crate) fn guard(world: &mut World, holds_scenes: bool) {
        let mut ledgers = world.query_mut::<(Entity, &Self)>().into_iter();
        if let Some((entity, ledger)) = ledgers.next() {
            let is_guarded = holds_scenes || ledger.has_lost_scenes;
            trace::set_mark(world, entity, is_guarded);
        }
    }

    /// Whether the game has despawned the ledger that held its scenes, and has yet to begin afresh.
    pub(crate) fn has_lost_scenes(world: &World) -> bool {
        Self::read(world, |ledger| ledger.has_lost_scenes)
            .unwrap_or_else(|| Self::was_despawned(world))
    }

    /// Fails if the world no longer knows what its scenes remembered.
    pub(crate) fn check_scenes(world: &World) -> Result<()> {
        if !Self::has_lost_scenes(world) {
            return Ok(());
        }
        let message = "the entity that remembered the world's scenes has been despawned; spare it \
                       with `.without::<&save_hecs::Ledger>()`, or begin afresh with \
                       `forget_scenes`, `World::clear` or a load";
        Err(Error::new(ErrorKind::NotFound, message))
    }

    /// For a world without a ledger, whether it has had a guarded one since it was last cleared.
    fn was_despawned(world: &World) -> bool {
        world.archetypes().any(Archetype::has::<Self>) && trace::is_found(world, None)
    }

    /// Forgets the resources that the game has taken, which may be all that the ledger was for.
    pub(crate) fn forget_taken(world: &mut World) {
        if let Some(registry) = Self::read(world, |ledger| ledger.registry.clone()) {
            Self::edit(world, &registry, |ledger| ledger.untaken.retain(|it| !it.is_released()));
        }
    }

    /// Makes each handle wait for its name.
    pub(crate) fn wait(&mut self, handles: impl IntoIterator<Item = (Entity, StableId)>) {
        self.linked.clear();
        for (handle, name) in handles {
            self.waiting.insert(handle, name);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.has_lost_scenes
            && self.waiting.is_empty()
            && self.resources.is_empty()
            && self.untaken.is_empty()
            && self.stored.is_empty()
            && self.features.is_empty()
    }
}
