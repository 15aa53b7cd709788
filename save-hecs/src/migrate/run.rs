//! Runs the steps that a section lacks, in their order.

use save_core::snapshot::{Column, Section, StoredSections};
use save_core::sort;

use super::data::SaveData;
use super::failures::Failures;
use super::nested::NestedSteps;
use super::step::Migration;
use super::upgrade::{Migrated, Run, oldest_data_version};
use super::{chain, versions};
use crate::Result;
use crate::registry::Registry;

/// Runs the steps of the whole save, and then those that each component still lacks, and last
/// those of the types that are nested in them.
pub(crate) fn run_steps(
    section: &mut Section,
    stored: Option<&mut StoredSections>,
    run: Run<'_>,
    done: &mut Migrated,
) -> Result<()> {
    run_save_steps(section, stored, run, run.registry.data_version(), done)?;
    let mut save = SaveData::new(section, None, run, done);
    let mut failures = Failures::default();
    while let Some((key, version)) = first_outdated(save.editor.section, run.registry) {
        // A typed step sees only its own key, so the others can go on without one that has failed.
        let can_go_on = lacks_only_typed_steps(save.editor.section, run.registry);
        if let Err(error) = save.raise(&key, version) {
            failures.add(error)?;
            if !can_go_on {
                return failures.stop();
            }
            save.editor.section.columns.retain(|column| column.info.key != key);
        }
    }
    NestedSteps { editor: &mut save.editor, run, done: save.done }.finish_columns(&mut failures)?;
    failures.finish(save.editor.section, run)?;
    save.finish()?;
    section.join_alike(run.threads)
}

fn lacks_only_typed_steps(section: &Section, registry: &Registry) -> bool {
    let mut columns = section.columns.iter();
    !columns.any(|Column { info, .. }| chain::lacks_untyped_step(registry, &info.key, info.version))
}

/// A registered key that is behind its type, and the version of that type.
fn first_outdated(section: &Section, registry: &Registry) -> Option<(String, u32)> {
    section.columns.iter().find_map(|Column { info, .. }| {
        let (_, entry) = registry.by_key(&info.key)?;
        (info.version != entry.version).then(|| (info.key.clone(), entry.version))
    })
}

/// Runs the steps of the whole save up to data version `last`.
pub(super) fn run_save_steps(
    section: &mut Section,
    mut stored: Option<&mut StoredSections>,
    run: Run<'_>,
    last: u32,
    done: &mut Migrated,
) -> Result<()> {
    let registry = run.registry;
    versions::complete(section, registry);
    versions::apply_declared(section, registry);
    let keys = section.columns.iter_mut().map(|column| &mut column.info.key);
    for key in keys.chain(&mut section.known) {
        *key = registry.canonical(key).to_owned();
    }

    let first = oldest_data_version(section, registry);
    chain::check_data_version(registry, first)?;
    for step in (first..last).filter_map(|from| Migration::find(registry, None, from + 1)) {
        let to = step.name.to;
        // Data that was carried along can be behind the rest, which must not get the step twice.
        let stored = if section.data_version < to { stored.as_deref_mut() } else { None };
        let mut save = SaveData::new(section, stored, run, done);
        save.editor.data_version = to;
        save.run_hiding(step, |column| column.info.data_version >= to)?;
        save.finish()?;
        section.data_version = section.data_version.max(to);
        for Column { info, .. } in &mut section.columns {
            info.data_version = info.data_version.max(to);
        }
    }
    sort::by(&mut section.known, Ord::cmp);
    section.known.dedup();
    Ok(())
}
