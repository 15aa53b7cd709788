//! A save on its way into a world, as features see it.

use std::sync::OnceLock;

use foldhash::HashSet;
use hecs::{Entity, World};
use save_core::file::Limits;
use save_core::snapshot::{Column, ScopeKind, Section, StoredSections};

use super::Order;
use super::settings::RestoreSettings;
use crate::context::Context;
use crate::ecs::index::Span;
use crate::markers::{RestoredFrom, StableId};
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::report::{Applied, Dropped, Warning};
use crate::world::scope::Scope;
use crate::{Error, Result};

/// What a restore will load, and what it will replace.
pub(crate) struct Incoming {
    pub registry: Registry,
    pub settings: RestoreSettings,
    /// The entities and resources.
    pub section: Section,
    /// The sections that are not part of the live world, which its ledger will keep.
    pub stored: StoredSections,
    /// The limits that the file was read under.
    pub limits: Limits,
    /// The live entities to replace; `None` in a merge.
    pub scope: Option<Scope>,
    /// Identifies a section of a custom scope, so that restoring it again replaces what it brought.
    pub fingerprint: Option<u64>,
    /// Whether it is a few entities that join a game, and not a game of its own.
    pub is_fragment: bool,
    /// The rows that have a name. Filled once every feature has staged.
    pub names: Vec<(u32, StableId)>,
    /// The handle of each row, if a feature decides those. It must then see that they can be had.
    pub fixed_handles: Option<Vec<Entity>>,
    /// Whether references to entities that were not saved stay valid, so that none counts as lost.
    pub keeps_outside_handles: bool,
    /// The outside entities that get a handle of their own, which a feature will spawn later.
    pub absent: Vec<u32>,
    /// Live entities that a feature removes in the commit, and whose names no longer count.
    pub leaving: HashSet<Entity>,
    /// Whether the world must end up with no entity that the saved one did not have, not even a ledger.
    pub forbids_ledger: bool,
    pub report: EarlyReport,
    /// See [`Incoming::knew`].
    known: OnceLock<HashSet<&'static str>>,
}

/// What goes into [`Restored`] from before the rows have handles. A resource has no row.
#[derive(Default)]
pub(crate) struct EarlyReport {
    pub migrations: Vec<Applied>,
    pub dropped: Vec<Dropped>,
    pub warnings: Vec<Warning>,
    /// What a salvage load left out: the row, the key and the reason.
    pub skipped: Vec<(Option<u32>, String, Error)>,
    /// The components that were left out because they referred to an entity that was not saved.
    pub lost: Vec<(Option<u32>, String)>,
}

impl Incoming {
    /// A save that replaces nothing, and has no stored sections.
    pub(crate) fn new(section: Section, registry: Registry, settings: RestoreSettings) -> Self {
        Self {
            is_fragment: settings.merge && section.scope == ScopeKind::Custom,
            registry,
            settings,
            section,
            stored: StoredSections::default(),
            limits: Limits::default(),
            scope: None,
            fingerprint: None,
            names: Vec::new(),
            fixed_handles: None,
            keeps_outside_handles: false,
            absent: Vec::new(),
            leaving: HashSet::default(),
            forbids_ledger: false,
            report: EarlyReport::default(),
            known: OnceLock::new(),
        }
    }

    /// Lets the features before `order` stage a `section` that the one at `order` has found inside
    /// this save, as they have staged the save itself.
    pub(crate) fn stage_nested(
        &self,
        section: Section,
        order: Order,
        context: Option<&dyn Context>,
    ) -> Result<Section> {
        let settings = RestoreSettings { threads: self.settings.threads, ..Default::default() };
        let mut nested = Self::new(section, self.registry.clone(), settings);
        nested.is_fragment = true;
        for earlier in super::installed(&self.registry) {
            if earlier.order() < order {
                earlier.stage_with(&mut nested, context)?;
            }
        }
        Ok(nested.section)
    }

    /// The type that reads `column`, if it is registered.
    pub(crate) fn entry(&self, column: &Column) -> Option<&Registration> {
        self.registry.by_key(&column.info.key).map(|(_, entry)| entry)
    }

    /// Whether it takes the place of the game that is running: of its systems, its scenes and its
    /// stored sections, and not only of some entities.
    pub(crate) fn replaces_game(&self) -> bool {
        self.scope.is_some() && self.section.scope != ScopeKind::Custom
    }

    /// Whether the restore removes `entity`, or else keeps and overwrites it.
    pub(crate) fn replaces(&self, world: &World, entity: Entity) -> bool {
        let Some(scope) = &self.scope else { return self.leaving.contains(&entity) };
        scope.contains(world, &self.registry, entity)
            || world.get::<&RestoredFrom>(entity).is_ok_and(|it| Some(it.0) == self.fingerprint)
    }

    /// The live entities in its scope.
    pub(crate) fn select(&self, world: &World) -> Vec<Span> {
        self.scope.as_ref().map(|scope| scope.select(world, &self.registry)).unwrap_or_default()
    }

    /// Whether the saving game knew the registry's entry with this key. If it did, an entity that
    /// was saved without that component did not have it.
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
}
