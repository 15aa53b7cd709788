//! A registry's steps, checks and declared drops, and whether they reach from a save to today.

use std::sync::Arc;

use save_core::file::Meta;
use save_core::store::Loadable;

use super::check::{Check, SaveView};
use super::step::Migration;
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::report::Dropped;
use crate::{Error, ErrorKind, Findings, Result};

/// What a registry knows about the game's past.
#[derive(Clone, Default)]
pub(crate) struct Evolution {
    /// In the order of their versions.
    save_steps: Vec<Migration>,
    component_steps: Vec<Migration>,
    /// A key and a path in it, which is empty for the whole component.
    drops: Vec<(String, String)>,
    pub(super) checks: Vec<Check>,
}

/// How a save that can be loaded stands to the running game.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loadability {
    /// It needs no migration step.
    Current,
    /// A load will run migration steps.
    NeedsMigration,
}

impl Registry {
    /// Adds a step.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Registry`] if there is a step to that version already, if it leads to the
    /// version that things start at, or if it leads past the version of the registered type.
    pub fn add_migration(&mut self, step: Migration) -> Result<()> {
        let (key, to) = (step.name.component.as_deref(), step.name.to);
        let refuse = |why: &dyn std::fmt::Display| {
            Err(Error::new(ErrorKind::Registry, format_args!("{} {why}", step.name)))
        };
        let start = u32::from(key.is_some());
        if to <= start {
            return refuse(&format_args!("leads nowhere: versions start at {start}"));
        }
        if let Some(other) = key.map_or_else(|| self.save_step(to), |key| self.step_of(key, to)) {
            return refuse(&format_args!("has a twin, {}; give one the next version", other.name));
        }
        if let Some((_, entry)) = key.and_then(|key| self.by_key(key)) {
            check_not_ahead(&step, entry)?;
        }
        let evolution = self.evolution_mut();
        match key {
            Some(_) => evolution.component_steps.push(step),
            None => {
                let at = evolution.save_steps.partition_point(|other| other.name.to < to);
                evolution.save_steps.insert(at, step);
            }
        }
        Ok(())
    }

    /// Does what [`#[save_check]`](macro@crate::save_check) does, for this registry.
    pub fn add_check(
        &mut self,
        check: impl Fn(&SaveView<'_>, &mut Findings) -> Result<()> + Send + Sync + 'static,
    ) {
        self.evolution_mut().checks.push(Arc::new(check));
    }

    /// Does what [`dropped!`](crate::dropped) does, for this registry. Without `paths`, the whole
    /// component is dropped.
    pub fn declare_dropped(&mut self, key: &str, paths: &[&str]) {
        let paths = if paths.is_empty() { &[""] } else { paths };
        let drops = paths.iter().map(|&path| (key.to_owned(), path.to_owned()));
        self.evolution_mut().drops.extend(drops);
    }

    /// The version of the game's data: that of its last step of the whole save, or 0.
    pub fn data_version(&self) -> u32 {
        self.evolution().save_steps.last().map_or(0, |step| step.name.to)
    }

    /// Tells from a save's metadata alone whether this registry's migrations reach it.
    ///
    /// ```standalone_crate
    /// use save_hecs::migrate::Loadability;
    /// use save_hecs::{ErrorKind, Registry, file::Meta};
    ///
    /// let registry = Registry::global()?;
    /// assert_eq!(registry.can_load(&Meta::default())?, Loadability::Current);
    ///
    /// let newer = Meta { data_version: 7, ..Meta::default() };
    /// assert_eq!(registry.can_load(&newer).unwrap_err().kind(), ErrorKind::NewerGame);
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NewerGame`] if the save or one of its components is from a newer game, and
    /// [`ErrorKind::MigrationGap`] if a step is missing.
    pub fn can_load(&self, meta: &Meta) -> Result<Loadability> {
        let versions = meta.component_versions.iter().map(|(key, version)| (&**key, *version));
        self.judge(meta.data_version, versions)
    }

    /// [`Registry::can_load`] for [`SlotOptions::loadable`](crate::store::SlotOptions), whose
    /// default asks the program-wide registry.
    pub fn loadable(&self) -> Loadable {
        let registry = self.clone();
        Arc::new(move |meta| registry.can_load(meta).map(drop))
    }

    /// Whether there is a way from this data version and these versions of components to today's.
    pub(crate) fn judge<'a>(
        &self,
        data_version: u32,
        versions: impl Iterator<Item = (&'a str, u32)>,
    ) -> Result<Loadability> {
        let today = self.data_version();
        let mut is_current = data_version == today;
        let mut chain = check_chain("data version", data_version, today, |to| {
            self.save_step(to).is_none().then(|| format!("to = {to}, description = \"..\""))
        });
        for (key, saved) in versions {
            let Some((_, entry)) = self.by_key(key) else { continue };
            is_current &= saved == entry.version;
            // That a save is too new matters more than what else is amiss.
            if chain.is_ok() || saved > entry.version && data_version <= today {
                chain = self.check_steps(key, saved, entry.version);
            }
        }
        chain.map(|()| if is_current { Loadability::Current } else { Loadability::NeedsMigration })
    }

    /// Whether `key` has every step from version `saved` to version `wanted`.
    pub(crate) fn check_steps(&self, key: &str, saved: u32, wanted: u32) -> Result<()> {
        let key = self.canonical(key);
        let missing = |to| self.step_of(key, to).is_none().then(|| format!("{key:?}, to = {to}"));
        check_chain("version", saved, wanted, missing).map_err(|error| error.in_component(key))
    }

    /// Refuses a type whose version was not raised along with its steps.
    pub(crate) fn check_version_of(&self, entry: &Registration) -> Result<()> {
        let is_own =
            |step: &&Migration| entry.keys().any(|key| step.name.component.as_deref() == Some(key));
        let mut steps = self.evolution().component_steps.iter().filter(is_own);
        steps.try_for_each(|step| check_not_ahead(step, entry))
    }

    /// The key that `key` is an alias of, or `key` itself.
    pub(crate) fn canonical<'a>(&self, key: &'a str) -> &'a str {
        self.by_key(key).map_or(key, |(_, entry)| entry.key)
    }

    pub(super) fn save_step(&self, to: u32) -> Option<&Migration> {
        self.evolution().save_steps.iter().find(|step| step.name.to == to)
    }

    pub(crate) fn step_of(&self, key: &str, to: u32) -> Option<&Migration> {
        let key = Some(self.canonical(key));
        self.evolution().component_steps.iter().find(|step| {
            step.name.to == to
                && step.name.component.as_deref().map(|own| self.canonical(own)) == key
        })
    }

    /// Whether the game has declared that it no longer wants `path` of `key`.
    pub(crate) fn is_dropped(&self, key: &str, path: &str) -> bool {
        let covers = |outer: &str| {
            let inside = |rest: &str| !outer.is_empty() && rest.starts_with(['.', '[']);
            path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || inside(rest))
        };
        let mut drops = self.evolution().drops.iter();
        drops.any(|(own, outer)| self.canonical(own) == self.canonical(key) && covers(outer))
    }

    /// The report that a load left out `field` of `key`.
    pub(crate) fn dropped(&self, key: &str, field: String) -> Dropped {
        let declared = self.is_dropped(key, &field);
        Dropped { component: self.canonical(key).to_owned(), field, declared }
    }
}

/// `missing` gives the attribute's arguments for a step that does not exist.
fn check_chain(
    what: &str,
    saved: u32,
    today: u32,
    missing: impl Fn(u32) -> Option<String>,
) -> Result<()> {
    if saved > today {
        let message = format!("a newer game saved it as {what} {saved}, and this one has {today}");
        return Err(Error::new(ErrorKind::NewerGame, message));
    }
    let Some((from, arguments)) = (saved..today).find_map(|from| Some((from, missing(from + 1)?)))
    else {
        return Ok(());
    };
    let message = format!(
        "it was saved as {what} {saved}, and on the way to {today} there is no step from {from} \
         to {}; write one with `#[migration({arguments})]`",
        from + 1
    );
    Err(Error::new(ErrorKind::MigrationGap, message))
}

/// Such a step would never run, and old values would pass for new ones.
fn check_not_ahead(step: &Migration, entry: &Registration) -> Result<()> {
    if step.name.to <= entry.version {
        return Ok(());
    }
    let message = format!(
        "{} leads past `{}`, which has version {}; give it `version = {}`",
        step.name,
        entry.type_name(),
        entry.version,
        step.name.to
    );
    Err(Error::new(ErrorKind::Registry, message))
}
