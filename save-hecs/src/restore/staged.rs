//! Decides what will be loaded, without a world.

use std::fmt;

use hecs::World;
use save_core::Origin;
use save_core::file::Meta;
use save_core::snapshot::{ScopeKind, Section};

use super::options::RestoreOptions;
use super::reserved::Reserved;
use super::{matching, misfits, prune};
use crate::context::{self, Context};
use crate::ecs::facts;
use crate::ecs::free_list::ReservedIds;
use crate::extension::RestoreSteps;
use crate::extension::commit::Matches;
use crate::extension::incoming::Incoming;
use crate::extension::settings::{RestoreSettings, refuse_option};
use crate::markers::StableId;
use crate::registry::Registry;
use crate::report::{Applied, Restored, Warning, WarningKind};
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
    pub(super) save: Incoming,
    /// Of each feature that takes part, in their order.
    pub(super) steps: Vec<Box<dyn RestoreSteps>>,
    pub(super) origin: Origin,
    /// A save with a step that reads the context, which only the commit has. `save` is then empty,
    /// and the commit does all four steps.
    pub(super) postponed: Option<Snapshot>,
}

impl Staged {
    /// Prepares to restore `snapshot`, on any thread.
    ///
    /// If the save needs a migration step that reads the [`Context`], all work is left to
    /// [`commit_with`](crate::Decoded::commit_with), and only its result has the migrations and warnings.
    ///
    /// # Errors
    ///
    /// Those of [`restore`](crate::SaveWorld::restore) that need no decoding to find.
    pub fn new(snapshot: &Snapshot, options: RestoreOptions) -> Result<Self> {
        Self::without_context(snapshot, options.settings)
    }

    /// Like [`Staged::new`], for a [`merge`](crate::SaveWorld::merge).
    ///
    /// # Errors
    ///
    /// As [`Staged::new`].
    pub fn merging(snapshot: &Snapshot, options: RestoreOptions) -> Result<Self> {
        Self::without_context(snapshot, RestoreSettings { merge: true, ..options.settings })
    }

    pub(super) fn without_context(snapshot: &Snapshot, settings: RestoreSettings) -> Result<Self> {
        match Self::with_settings(snapshot, settings.clone(), None) {
            Err(error) if context::is_missing(&error) => {
                let registry = Registry::or_global(settings.registry.as_ref())?;
                Ok(Self {
                    save: Incoming::new(Section::default(), registry, settings),
                    steps: Vec::new(),
                    origin: Origin::default(),
                    postponed: Some(snapshot.clone()),
                })
            }
            staged => staged,
        }
    }

    pub(crate) fn with_settings(
        snapshot: &Snapshot,
        settings: RestoreSettings,
        context: Option<&dyn Context>,
    ) -> Result<Self> {
        let save = open(snapshot, settings)?;
        Self::stage(save, snapshot.meta(), snapshot.origin().clone(), context)
    }

    pub(super) fn stage(
        mut save: Incoming,
        meta: &Meta,
        origin: Origin,
        context: Option<&dyn Context>,
    ) -> Result<Self> {
        let mut steps = Vec::new();
        for extension in save.settings.extensions.over(&save.registry).iter() {
            steps.extend(extension.stage_with(&mut save, context)?);
        }

        if save.registry.refuses_unknown_keys() && !save.settings.salvage {
            let keys = &mut save.section.columns.iter().map(|column| &*column.info.key);
            misfits::refuse_unknown_keys(&save.registry, keys)?;
        }
        prune::unwanted_values(&mut save)?;
        for (row, name) in save.section.names()? {
            save.names.push((row, StableId::new(name)));
        }
        let is_world_empty = save.section.rows == 0 && save.section.columns.is_empty();
        if save.replaces_game() && is_world_empty && save.stored.is_empty() {
            let message = "the save holds nothing".to_owned();
            save.report.warnings.push(Warning::general(WarningKind::Empty, message));
        }
        for feature in &mut steps {
            feature.review(&mut save, meta)?;
        }
        prune::mark_emptied_rows(&mut save)?;
        Ok(Self { save, steps, origin, postponed: None })
    }

    /// The migration steps that have run on the way here.
    pub fn migrations(&self) -> &[Applied] {
        &self.save.report.migrations
    }

    /// What the checks of the whole save found, for a game that asks the player before it goes on.
    pub fn warnings(&self) -> &[Warning] {
        &self.save.report.warnings
    }

    /// Whether the save has a resource under `key`, now that it is migrated.
    #[cfg(feature = "compat")]
    pub(crate) fn has_resource(&self, key: &str) -> bool {
        self.save.section.columns.iter().any(|column| {
            column.info.role != save_core::snapshot::Role::Component
                && self.save.registry.canonical(&column.info.key) == key
        })
    }

    /// Matches names and sets handles aside. The game sees no change, and may go on.
    ///
    /// # Errors
    ///
    /// [`DuplicateId`](crate::ErrorKind::DuplicateId) if a name is ambiguous, or is live in a merge.
    pub fn reserve(self, world: &mut World) -> Result<Reserved> {
        let mut reserved = self.pick_handles(world)?;
        reserved.ids.hold(world);
        Ok(reserved)
    }

    /// All remaining steps at once.
    pub(super) fn restore(
        self,
        world: &mut World,
        context: Option<&mut dyn Context>,
    ) -> Result<Restored> {
        self.pick_handles(world)?.decode().finish(world, context)
    }

    /// Like [`Staged::reserve`], but only right until the world next spawns or despawns.
    fn pick_handles(self, world: &mut World) -> Result<Reserved> {
        facts::check()?;
        world.flush();
        let matches = self.matches(world)?;
        let count = matches.new_handles(&self.save);
        Ok(Reserved { ids: ReservedIds::next(world, count), staged: self, matches })
    }

    /// Which entities of the save are live in `world`.
    pub(super) fn matches(&self, world: &World) -> Result<Matches> {
        let mut matches = matching::by_name(&self.save, world)?;
        for feature in &self.steps {
            feature.match_live(&self.save, world, &mut matches);
        }
        Ok(matches)
    }
}

impl fmt::Debug for Staged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Staged")
            .field("entities", &self.save.section.rows)
            .field("migrations", &self.migrations())
            .field("warnings", &self.warnings())
            .finish_non_exhaustive()
    }
}

/// Refuses the options that contradict each other.
pub(super) fn check_settings(settings: &RestoreSettings) -> Result<()> {
    if settings.merge && settings.scope.is_some() {
        return Err(refuse_option(
            "scope",
            "a merge replaces nothing, and adds all that the snapshot holds",
        ));
    }
    if settings.on_duplicate.is_some_and(|choice| choice != settings.on_duplicate()) {
        return Err(refuse_option(
            "on_duplicate",
            "only a merge has that choice, and a restore overwrites",
        ));
    }
    Ok(())
}

/// The contents of `snapshot`, and the entities that they are to replace.
fn open(snapshot: &Snapshot, settings: RestoreSettings) -> Result<Incoming> {
    check_settings(&settings)?;
    let registry = Registry::or_global(settings.registry.as_ref())?;
    let body = snapshot.body(settings.threads)?;
    let mut save = Incoming::new(body.world.clone(), registry, settings);
    save.stored = body.stored.clone();
    if save.settings.merge || save.section.scope == ScopeKind::Custom {
        // The world has packs of its own, and the commit cannot fail.
        save.stored = body.stored.view().unpacked()?.into();
    }
    save.limits = body.limits;
    if !save.settings.merge {
        save.scope = Some(scope_for(save.section.scope, save.settings.scope.clone())?);
        if save.section.scope == ScopeKind::Custom {
            save.fingerprint = Some(save.section.fingerprint(save.settings.threads)?);
        }
    }
    Ok(save)
}

fn describe(kind: ScopeKind) -> &'static str {
    match kind {
        ScopeKind::All => "the whole world",
        ScopeKind::Persistent => "the `Persistent` entities",
        ScopeKind::Custom => "a query or a list of entities",
    }
}

fn scope_for(saved: ScopeKind, given: Option<Scope>) -> Result<Scope> {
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
