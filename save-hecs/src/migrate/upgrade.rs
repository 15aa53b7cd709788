//! Brings a section up to date, or says why that cannot be done.

use std::collections::HashSet;

use save_core::snapshot::{Column, ColumnInfo, Section, StoredSections};

use super::chain::{self, Loadability};
use super::versions;
use crate::context::Context;
use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::levels::dormant;
use crate::levels::marks::{BeforeSteps, FromFirstVersion, KeyMove};
use crate::registry::Registry;
use crate::report::{Applied, Dropped, Warning, WarningKind};
use crate::{Error, Result, Threads};

/// How to migrate.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub registry: &'a Registry,
    /// Whether to leave out the values that a typed step fails on.
    pub salvage: bool,
    pub threads: Threads,
    /// For the steps that read the game's context.
    pub context: Option<&'a dyn Context>,
}

/// What bringing a section up to date did.
#[derive(Default)]
pub(crate) struct Migrated {
    pub applied: Vec<Applied>,
    pub dropped: Vec<Dropped>,
    /// What a salvage load left out: the row, unless it is a resource, the key and the reason.
    pub skipped: Vec<(Option<u32>, String, Error)>,
    /// The keys that untyped steps changed, or would have if the save had them.
    pub changed: HashSet<String>,
    /// In the order of the steps.
    pub moves: Vec<KeyMove>,
    /// The section as it was, if steps have run on it.
    pub before: Option<Section>,
    /// The steps that rewrote the values of a key, and do not say what they did to a nested type:
    /// that key, the key of the nested type, and the step.
    #[cfg(feature = "migrations")]
    pub undeclared: Vec<(String, String, Applied)>,
}

impl Migrated {
    pub(super) fn note(&mut self, step: &Applied) {
        if !self.applied.contains(step) {
            self.applied.push(step.clone());
        }
    }
}

/// Runs the steps that a section lacks.
pub(crate) type RunSteps =
    fn(&mut Section, Option<&mut StoredSections>, Run<'_>, &mut Migrated) -> Result<()>;

/// Installs the check of versions, which is all that a game without steps needs.
pub(crate) fn install_default(registry: &mut Registry) {
    extension::install(registry, &Migrations(None));
}

/// With the code that runs steps, once there is a step.
pub(super) struct Migrations(pub Option<RunSteps>);

impl Extension for Migrations {
    fn order(&self) -> Order {
        Order::Migrations
    }

    fn stage_with(
        &self,
        save: &mut Incoming,
        context: Option<&dyn Context>,
    ) -> Result<Option<Box<dyn RestoreSteps>>> {
        let Incoming { registry, settings, section, stored, report, .. } = save;
        let run = Run { registry, salvage: settings.salvage, threads: settings.threads, context };
        let stored = if save.is_fragment { None } else { Some(stored) };
        if versions::is_from_first_version(section) {
            settings.features.insert(FromFirstVersion);
        }
        let migrated = dormant::with_dormant_exposed(section, |section| {
            migrate(section, stored, run, self.0)
        })?;

        if !migrated.applied.is_empty() {
            let steps: Vec<&str> = migrated.applied.iter().map(|step| &*step.description).collect();
            let message = format!("the save is from an older game: {}", steps.join("; "));
            report.warnings.push(Warning::general(WarningKind::Migrated, message));
        }
        if let Some(section) = migrated.before {
            let (changed, moves) = (migrated.changed, migrated.moves);
            settings.features.insert(BeforeSteps { section, changed, moves });
        }
        report.migrations = migrated.applied;
        report.dropped.extend(migrated.dropped);
        report.skipped.extend(migrated.skipped);
        Ok(None)
    }
}

/// Brings `section` up to date. A section that is costs a look at each column's versions.
///
/// `stored` is given for the world's section alone, and lets a step do what it does once for each
/// save. The sections in it are migrated when they are themselves loaded.
pub(crate) fn migrate(
    section: &mut Section,
    stored: Option<&mut StoredSections>,
    run: Run<'_>,
    runner: Option<RunSteps>,
) -> Result<Migrated> {
    let registry = run.registry;
    for Column { info, .. } in &mut section.columns {
        // What was typed into JSON without a version.
        if info.version == ColumnInfo::AS_REGISTERED
            && let Some((_, entry)) = registry.by_key(&info.key)
        {
            info.version = entry.version;
            info.nested = registry.column_info(entry, info.role).nested;
        }
    }
    let saved = section.columns.iter().map(|column| (&*column.info.key, column.info.version));
    let loadability = chain::judge(registry, oldest_data_version(section, registry), saved)?;
    versions::complete(section, registry);
    let holds_old_values = versions::are_behind(section, registry, runner.is_some())?;
    // Better now than when the player walks into that scene.
    if let Some(stored) = &stored {
        stored
            .view()
            .check_data_versions(&|version| chain::check_data_version(registry, version))?;
    }

    let mut done = Migrated::default();
    // The chain is whole, so a save that is behind means that there are steps.
    if (loadability == Loadability::NeedsMigration || holds_old_values)
        && let Some(runner) = runner
    {
        done.before = Some(section.clone());
        runner(section, stored, run, &mut done)?;
    }
    // Columns that differed only in those versions are one now.
    if versions::mark_current(section, registry) {
        section.join_alike(run.threads)?;
    }
    section.columns.retain(|Column { info, .. }| {
        let is_unwanted =
            registry.is_dropped(&info.key, "") && registry.by_key(&info.key).is_none();
        if is_unwanted {
            done.dropped.push(registry.dropped(&info.key, String::new()));
        }
        !is_unwanted
    });
    Ok(done)
}

/// The data version that the first step starts from; or one that is too new, if there is any.
/// Data that was carried for a missing mod can be older than its section.
pub(super) fn oldest_data_version(section: &Section, registry: &Registry) -> u32 {
    let mut oldest = u32::MAX;
    let of_columns = section.columns.iter().map(|column| column.info.data_version);
    for version in of_columns.chain([section.data_version]) {
        if version > registry.data_version() {
            return version;
        }
        oldest = oldest.min(version);
    }
    oldest
}
