//! What a restore did.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;

use hecs::Entity;
use save_core::codec::Values;

use crate::Error;
use crate::markers::StableId;
use crate::untaken::{Uncarried, Untaken};

/// What a restore or merge did, and the resources that came with it.
#[derive(Default)]
pub struct Restored {
    pub(crate) spawned: Vec<Entity>,
    pub(crate) kept: Vec<Entity>,
    pub(crate) retained: Vec<Retained>,
    pub(crate) handles: HashMap<Entity, Entity>,
    pub(crate) unresolved: Vec<Unresolved>,
    pub(crate) migrations: Vec<Applied>,
    pub(crate) dropped: Vec<Dropped>,
    pub(crate) skipped: Vec<Skipped>,
    pub(crate) unknown: Vec<String>,
    pub(crate) unmatched: Vec<Unmatched>,
    pub(crate) warnings: Vec<Warning>,
    /// Each a `Vec` of one.
    pub(crate) resources: Vec<Values>,
    /// What the world carries for each of those, by its position, until it is taken.
    pub(crate) untaken: Vec<(usize, Untaken)>,
    pub(crate) uncarried: Option<Uncarried>,
}

/// A component that has stayed on a kept entity as it was, because the game that wrote the save
/// did not know its key. Its value is not from the save.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retained {
    /// The entity.
    pub entity: Entity,
    /// The key of the component.
    pub component: String,
}

/// A reference whose target is not in the world.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unresolved {
    /// The entity that holds it; `None` for a resource.
    pub owner: Option<Entity>,
    /// The key of the component or resource that holds it.
    pub component: String,
    /// What became of it.
    pub target: Missing,
}

/// What became of a reference whose target is not in the world.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Missing {
    /// It waits for an entity of this name.
    Waiting(StableId),
    /// Its target was alive but not saved, so it is now a handle that is never alive.
    Lost,
    /// As `Lost`, but the component is `drop_if_lost` and was left out.
    ComponentDropped,
}

/// Saved data that today's type has no place for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// The key of the component or resource.
    pub component: String,
    /// The path of the field, such as `items[].weight`; empty for a whole component.
    pub field: String,
    /// Whether the game has said with [`dropped!`](crate::dropped) that this is meant.
    pub declared: bool,
}

/// A migration step that a load ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Applied {
    /// The key whose version it raised; `None` for a step of the whole save.
    pub component: Option<String>,
    /// The version of the component, or the data version of the save, that it led to.
    pub to: u32,
    /// What it does.
    pub description: String,
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { component, to, description } = self;
        match component {
            Some(key) => write!(f, "the step of {key:?} to version {to} ({description})"),
            None => write!(f, "the step to data version {to} ({description})"),
        }
    }
}

/// Saved state for which today's game has no prefab, scene or key. It stays in later saves.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Unmatched {
    /// The name of the prefab or scene.
    pub name: String,
    /// The key that its builder no longer spawns; `None` if it is not registered at all.
    pub key: Option<String>,
}

/// A component or resource that a salvage load left out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Skipped {
    /// The entity that lacks it; `None` for a resource.
    pub owner: Option<Entity>,
    /// Its key.
    pub component: String,
    /// Why it could not be read.
    pub error: Error,
}

/// Something that a check found, and that did not stop the load.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// Where it comes from.
    pub kind: WarningKind,
    /// The entity it is about, if any.
    pub entity: Option<Entity>,
    /// The key of the component or resource it is about, if any.
    pub component: Option<String>,
    /// What was found.
    pub message: String,
}

/// Where a [`Warning`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WarningKind {
    /// One of the game's checks.
    Check,
    /// The save holds no entity and no resource.
    Empty,
    /// The save is from an older game, and migration steps run on it.
    Migrated,
    /// A patch to a prefab or scene could not be applied in full.
    Prefab,
    /// References that wait for a name could not be linked, and go on waiting.
    Reference,
    /// An exact restore was given a save that is not exact, and has loaded it the ordinary way.
    Inexact,
}

impl Warning {
    /// One that is about no entity or component in particular.
    pub(crate) fn general(kind: WarningKind, message: String) -> Self {
        Self { kind, entity: None, component: None, message }
    }
}

impl Restored {
    /// The entities that are new in the world.
    pub fn spawned(&self) -> &[Entity] {
        &self.spawned
    }

    /// The entities that were live under a saved name, and kept their handles.
    pub fn kept(&self) -> &[Entity] {
        &self.kept
    }

    /// The saveable components of kept entities about which the save says nothing, and which
    /// therefore still have their values from before the restore.
    pub fn retained(&self) -> &[Retained] {
        &self.retained
    }

    /// The spawned entities and then the kept ones.
    pub fn entities(&self) -> impl Iterator<Item = Entity> + '_ {
        self.spawned.iter().chain(&self.kept).copied()
    }

    /// The new handle for each saved one. Empty without
    /// [`RestoreOptions::map_handles`](crate::RestoreOptions::map_handles).
    pub fn handles(&self) -> &HashMap<Entity, Entity> {
        &self.handles
    }

    /// The references that wait for a name, or whose target was alive and not saved.
    pub fn unresolved(&self) -> &[Unresolved] {
        &self.unresolved
    }

    /// The migration steps that ran, in the order in which they ended.
    pub fn migrations(&self) -> &[Applied] {
        &self.migrations
    }

    /// The saved fields that today's types no longer have.
    pub fn dropped(&self) -> &[Dropped] {
        &self.dropped
    }

    /// What a [salvage](crate::RestoreOptions::salvage) load could not read.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    /// The keys in the save that are not registered. Their data is kept, and the next snapshot
    /// writes it back.
    pub fn unknown(&self) -> &[String] {
        &self.unknown
    }

    /// The saved entities that today's prefabs and scenes have no place for. They stay in saves,
    /// and come back if their key does.
    pub fn unmatched(&self) -> &[Unmatched] {
        &self.unmatched
    }

    /// What checks found that did not stop the load.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Whether saving now would keep all that the save held, as it was, apart from
    /// [declared](crate::dropped) drops. If not, slots keep the original file.
    pub fn is_lossless(&self) -> bool {
        self.migrations.is_empty()
            && self.skipped.is_empty()
            && self.dropped.iter().all(|dropped| dropped.declared)
    }

    /// The saved resource of type `T`, with its references remapped.
    pub fn resource<T: Any>(&self) -> Option<&T> {
        self.resources.iter().find_map(|values| values.downcast_ref::<Vec<T>>()?.first())
    }

    /// Takes the saved resource of type `T`, with its references remapped.
    ///
    /// One that is not taken goes into the world's later snapshots as it was, unless the snapshot
    /// is given another value for it.
    pub fn take_resource<T: Any>(&mut self) -> Option<T> {
        for (position, values) in self.resources.iter_mut().enumerate() {
            let Some(value) = values.downcast_mut::<Vec<T>>().and_then(Vec::pop) else { continue };
            if let Some((_, untaken)) = self.untaken.iter().find(|(of, _)| *of == position) {
                untaken.release();
            }
            return Some(value);
        }
        None
    }
}

impl fmt::Debug for Restored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Restored")
            .field("spawned", &self.spawned.len())
            .field("kept", &self.kept.len())
            .field("retained", &self.retained)
            .field("unresolved", &self.unresolved)
            .field("migrations", &self.migrations)
            .field("dropped", &self.dropped)
            .field("skipped", &self.skipped)
            .field("unknown", &self.unknown)
            .field("unmatched", &self.unmatched)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}
