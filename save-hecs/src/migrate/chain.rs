//! Which steps a registry has, and whether they reach from a save's versions to today's.

use std::sync::Arc;

use save_core::file::Meta;
#[cfg(feature = "slots")]
use save_core::store::Loadable;

#[cfg(feature = "slots")]
use super::judge::RegistryJudge;
use crate::registry::Registry;
use crate::report::Applied;
use crate::{Error, ErrorKind, Result};

/// The steps of a registry, without their code.
#[derive(Clone, Default)]
pub(super) struct Chain(pub Vec<Applied>);

/// Whether loading a save will run migrations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loadability {
    /// It needs no migration step.
    Current,
    /// A load will run migration steps.
    NeedsMigration,
}

impl Registry {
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
        // The game may be newer only in a type that lies inside other values.
        if meta.component_versions.iter().any(|(key, _)| self.by_key(key).is_some()) {
            for (key, saved) in &meta.nested_versions {
                if let Some((_, entry)) = self.by_key(key)
                    && *saved > entry.version
                    && entry.can_nest()
                {
                    check_component(self, key, *saved, entry.version)?;
                }
            }
        }
        let versions = meta.component_versions.iter().map(|(key, version)| (&**key, *version));
        judge(self, meta.data_version, versions)
    }

    /// [`Registry::can_load`] for [`SlotOptions::loadable`](crate::store::SlotOptions), whose
    /// default asks the program-wide registry.
    #[cfg(feature = "slots")]
    pub fn loadable(&self) -> Loadable {
        Arc::new(RegistryJudge(Some(self.clone())))
    }
}

/// The step that brings `key`, or with `None` the whole save, to version `to`.
pub(crate) fn step_to<'r>(
    registry: &'r Registry,
    key: Option<&str>,
    to: u32,
) -> Option<&'r Applied> {
    let key = key.map(|key| registry.canonical(key));
    registry.features().get::<Chain>()?.0.iter().find(|step| {
        step.to == to && step.component.as_deref().map(|own| registry.canonical(own)) == key
    })
}

/// Whether `key` at version `saved` is due a step that may change any other key.
#[cfg(feature = "migrations")]
pub(super) fn lacks_untyped_step(registry: &Registry, key: &str, saved: u32) -> bool {
    let Some((_, entry)) = registry.by_key(key) else { return false };
    (saved..entry.version).any(|from| {
        let step = super::Migration::find(registry, Some(entry.key), from + 1);
        step.is_some_and(|step| matches!(step.work, super::step::Work::Untyped(_)))
    })
}

#[cfg(all(feature = "slots", not(feature = "migrations")))]
pub(super) fn lacks_untyped_step(_: &Registry, _: &str, _: u32) -> bool {
    false
}

/// Whether there is a way from this data version and these versions of components to today's.
pub(super) fn judge<'a>(
    registry: &Registry,
    data_version: u32,
    versions: impl Iterator<Item = (&'a str, u32)>,
) -> Result<Loadability> {
    let today = registry.data_version();
    let mut is_current = data_version == today;
    let mut outcome = check_data_version(registry, data_version);
    for (key, saved) in versions {
        let Some((_, entry)) = registry.by_key(key) else { continue };
        is_current &= saved == entry.version;
        // That a save is too new matters more than what else is amiss.
        if outcome.is_ok() || saved > entry.version && data_version <= today {
            outcome = check_component(registry, key, saved, entry.version);
        }
    }
    outcome?;
    Ok(if is_current { Loadability::Current } else { Loadability::NeedsMigration })
}

/// Fails unless there is every step of the whole save from data version `saved` to today's.
pub(super) fn check_data_version(registry: &Registry, saved: u32) -> Result<()> {
    check_steps(registry, None, saved, registry.data_version())
}

/// Fails unless `key` has every step from version `saved` to version `wanted`.
pub(crate) fn check_component(
    registry: &Registry,
    key: &str,
    saved: u32,
    wanted: u32,
) -> Result<()> {
    if saved == wanted {
        return Ok(());
    }
    let key = registry.canonical(key);
    check_steps(registry, Some(key), saved, wanted).map_err(|error| error.in_component(key))
}

fn check_steps(registry: &Registry, key: Option<&str>, saved: u32, today: u32) -> Result<()> {
    let what = if key.is_some() { "version" } else { "data version" };
    if saved > today {
        let message = format!("a newer game saved it as {what} {saved}, and this one has {today}");
        return Err(Error::new(ErrorKind::NewerGame, message));
    }
    let Some(from) = (saved..today).find(|from| step_to(registry, key, from + 1).is_none()) else {
        return Ok(());
    };
    let to = from + 1;
    let arguments = match key {
        Some(key) => format!("{key:?}, to = {to}"),
        None => format!("to = {to}, description = \"..\""),
    };
    let feature = if cfg!(feature = "migrations") { "" } else { " and the feature `migrations`" };
    let message = format!(
        "it was saved as {what} {saved}, and on the way to {today} there is no step from {from} \
         to {to}; write one with `#[migration({arguments})]`{feature}"
    );
    Err(Error::new(ErrorKind::MigrationGap, message))
}
