//! Snapshot to world, in four steps. Only the last changes what the game can see.
//!
//! | step | thread | does | gives |
//! |---|---|---|---|
//! | stage | any | lets features rewrite the save, and prunes what will not be loaded | [`Staged`] |
//! | reserve | the game's | matches names with live entities, and picks handles | [`Reserved`](reserved::Reserved) |
//! | decode | any | builds the components in batches, with their final references | [`Decoded`](decoded::Decoded) |
//! | commit | the game's | swaps the batches in | [`Restored`] |
//!
//! Each of the three types has a file, and the other files hold the work of a step. None of them
//! knows a feature: those take part through [`RestoreSteps`](crate::extension::RestoreSteps).

mod column;
mod commit;
mod decode;
pub(crate) mod decoded;
mod matching;
pub(crate) mod misfits;
pub(crate) mod options;
mod prune;
mod removals;
pub(crate) mod reserved;
pub(crate) mod staged;
mod turns;

use hecs::World;
use save_core::snapshot::ScopeKind;

use crate::context::Context;
use crate::extension::settings::RestoreSettings;
use crate::registry::Registry;
use crate::report::Restored;
use crate::{Result, Snapshot, Threads};
use staged::Staged;

/// Builds the components of `snapshot` and throws them away, to learn whether it would load.
/// Returns whether any of them is of a type of the game's.
pub(crate) fn trial(snapshot: &Snapshot, registry: &Registry, threads: Threads) -> Result<bool> {
    let mut settings =
        RestoreSettings { registry: Some(registry.clone()), threads, ..Default::default() };
    // Only the game knows the query that such a save was taken with, and a merge needs none.
    settings.merge = snapshot.body(settings.threads)?.world.scope == ScopeKind::Custom;
    let staged = Staged::without_context(snapshot, settings)?;
    // Only the game could run the rest of the trial, and it is one of its own steps that is due.
    if staged.postponed.is_some() {
        return Ok(true);
    }
    let mut entries = staged.save.section.columns.iter().filter_map(|it| staged.save.entry(it));
    let has_own_type = entries.any(|entry| !entry.is_built_in());
    staged.reserve(&mut World::new())?.decode().loaded?;
    Ok(has_own_type)
}

/// All four steps at once.
pub(crate) fn restore(
    world: &mut World,
    snapshot: &Snapshot,
    settings: RestoreSettings,
    context: Option<&mut dyn Context>,
) -> Result<Restored> {
    Staged::with_settings(snapshot, settings, context.as_deref())?.restore(world, context)
}

/// [`restore`] for a merge of `section` alone, which is not copied for it.
#[cfg(feature = "levels")]
pub(crate) fn merge_section(
    world: &mut World,
    section: save_core::snapshot::Section,
    registry: &Registry,
    settings: RestoreSettings,
    context: Option<&mut dyn Context>,
) -> Result<Restored> {
    let settings = RestoreSettings { merge: true, ..settings };
    staged::check_settings(&settings)?;
    let meta = save_core::file::Meta { data_version: section.data_version, ..Default::default() };
    let save = crate::extension::incoming::Incoming::new(section, registry.clone(), settings);
    Staged::stage(save, &meta, Default::default(), context.as_deref())?.restore(world, context)
}
