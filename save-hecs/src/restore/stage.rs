//! Decides what will be loaded, without a world.

use std::sync::OnceLock;

use foldhash::HashSet;
use save_core::file::Origin;
use save_core::snapshot::{Column, ScopeKind, Section, StoredSections};

use super::options::{RestoreOptions, Settings};
use super::prune::{self, Pruned};
use crate::levels::dormant;
use crate::levels::prefab::instances::SavedInstances;
use crate::markers::StableId;
use crate::migrate::check::check_save;
use crate::migrate::report::{Applied, Migrated};
use crate::migrate::run::{Run, migrate};
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::report::{Restored, Warning};
use crate::rollback::exact::{Detached, Exact};
use crate::world::scope::Scope;
use crate::{Error, ErrorKind, Result, Snapshot};

/// A restore that is ready to be given handles: the first of the steps that let the decoding
/// run on another thread.
///
/// ```standalone_crate
/// use save_hecs::Staged;
/// use save_hecs::prelude::*;
/// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
/// # #[saveable("tree")]
/// # struct Tree;
/// # let mut world = hecs::World::new();
/// # world.spawn((Tree,));
/// # let snapshot = world.snapshot()?;
///
/// let staged = Staged::new(&snapshot, RestoreOptions::new())?; // any thread
/// let reserved = staged.reserve(&mut world)?;
/// let worker = std::thread::spawn(|| reserved.decode());
/// // The game goes on, and may spawn and despawn.
/// let restored = worker.join().unwrap().commit(&mut world)?;
/// assert_eq!(restored.spawned().len(), 1);
/// # Ok::<(), save_hecs::Error>(())
/// ```
pub struct Staged {
    pub(crate) section: Section,
    pub(crate) stored: StoredSections,
    pub(crate) registry: Registry,
    pub(crate) settings: Settings,
    /// The entities to replace; none for a merge.
    pub(crate) scope: Option<Scope>,
    pub(crate) names: Vec<(u32, StableId)>,
    /// See [`Staged::knew`].
    known: OnceLock<HashSet<&'static str>>,
    migrated: Migrated,
    warnings: Vec<Warning>,
    pub(crate) pruned: Pruned,
    /// Identifies a section of a custom scope.
    pub(crate) fingerprint: Option<u64>,
    pub(crate) origin: Origin,
    pub(crate) exact: Option<Box<Exact>>,
    pub(crate) arriving: Option<Box<SavedInstances>>,
}

impl Staged {
    /// Prepares to restore `snapshot`, on any thread.
    ///
    /// # Errors
    ///
    /// Those of [`restore`](crate::SaveWorld::restore) that need no decoding to find.
    pub fn new(snapshot: &Snapshot, options: RestoreOptions) -> Result<Self> {
        Self::with_settings(snapshot, options.settings)
    }

    /// Like [`Staged::new`], for a [`merge`](crate::SaveWorld::merge).
    ///
    /// # Errors
    ///
    /// As [`Staged::new`].
    pub fn merging(snapshot: &Snapshot, options: RestoreOptions) -> Result<Self> {
        Self::with_settings(snapshot, Settings { merge: true, ..options.settings })
    }

    pub(crate) fn with_settings(snapshot: &Snapshot, settings: Settings) -> Result<Self> {
        let registry = Registry::or_global(settings.registry.as_ref())?;
        let body = snapshot.body(settings.threads)?;
        let mut section = body.world.clone();
        let scope = (!settings.merge)
            .then(|| scope_for(section.scope, settings.scope.clone()))
            .transpose()?;
        let is_custom = scope.is_some() && section.scope == ScopeKind::Custom;
        let fingerprint = is_custom.then(|| section.fingerprint(settings.threads)).transpose()?;

        let record = Detached::from(&mut section, &settings)?;
        let run = Run { registry: &registry, salvage: settings.salvage, threads: settings.threads };
        let mut stored = body.stored.clone();
        let is_part =
            settings.entering.is_some() || settings.merge && section.scope == ScopeKind::Custom;
        let mut migrated = dormant::with_dormant_exposed(&mut section, |section| {
            migrate(section, (!is_part).then_some(&mut stored), run)
        })?;
        let arriving = SavedInstances::take(&mut section, body.limits, &settings, run)?;
        let mut pruned = prune::prune(&mut section, &registry, &settings)?;
        pruned.skipped.append(&mut migrated.skipped);
        let names: Vec<_> =
            section.names()?.into_iter().map(|(row, name)| (row, StableId::new(name))).collect();
        let mut warnings = Vec::from_iter(Warning::of_migration(&migrated.applied));
        if !(is_part || settings.merge || is_custom) {
            warnings.append(&mut check_save(&section, snapshot.meta(), &names, run)?);
        }
        let exact = record.map(|record| record.join(&section)).transpose()?;
        let origin = snapshot.meta().origin.clone();
        Ok(Self {
            section,
            stored,
            registry,
            settings,
            scope,
            names,
            known: OnceLock::new(),
            migrated,
            warnings,
            pruned,
            fingerprint,
            origin,
            arriving,
            exact,
        })
    }

    /// The migration steps that have run on the way here.
    pub fn migrations(&self) -> &[Applied] {
        &self.migrated.applied
    }

    /// What the checks of the whole save found, for a game that asks the player before it goes on.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// What is known before decoding.
    pub(crate) fn first_report(&self) -> Restored {
        Restored {
            migrations: self.migrated.applied.clone(),
            dropped: self.migrated.dropped.clone(),
            warnings: self.warnings.clone(),
            ..Restored::default()
        }
    }

    /// Whether the saving game knew the registry's entry with this key.
    pub(crate) fn knew(&self, key: &str) -> bool {
        self.known().contains(key)
    }

    /// Takes `section` as a patch has changed it, which changes nothing of what was known.
    pub(crate) fn replace_section(&mut self, section: Section) {
        self.known();
        self.section = section;
    }

    fn known(&self) -> &HashSet<&'static str> {
        self.known.get_or_init(|| {
            let Self { section, registry, .. } = self;
            // Data that was carried for a missing mod still says what each entity had.
            let keys = section.known.iter().chain(section.columns.iter().map(|it| &it.info.key));
            let built_in = registry.entries().iter().filter(|entry| entry.is_built_in());
            let entries = keys.filter_map(|key| Some(registry.by_key(key)?.1)).chain(built_in);
            entries.map(|entry| entry.key).collect()
        })
    }

    /// The type that reads `column`, if it is registered.
    pub(crate) fn entry(&self, column: &Column) -> Option<&Registration> {
        self.registry.by_key(&column.info.key).map(|(_, entry)| entry)
    }
}

fn scope_for(saved: ScopeKind, given: Option<Scope>) -> Result<Scope> {
    let describe = |kind| match kind {
        ScopeKind::All => "the whole world",
        ScopeKind::Persistent => "the `Persistent` entities",
        ScopeKind::Custom => "a query or a list of entities",
    };
    let message = match (saved, given) {
        (_, Some(scope)) if scope.kind() == saved => return Ok(scope),
        (ScopeKind::All, None) => return Ok(Scope::default()),
        (ScopeKind::Persistent, None) => return Ok(Scope::persistent()),
        (_, Some(scope)) => format!(
            "the snapshot holds {}, and the options name {}",
            describe(saved),
            describe(scope.kind())
        ),
        (_, None) => format!(
            "the snapshot holds {}; give that scope to `RestoreOptions::scope`, or `merge` it",
            describe(saved)
        ),
    };
    Err(Error::new(ErrorKind::Scope, message))
}
