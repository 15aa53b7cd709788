//! Lets a scene's entity have the builder's own component wherever the saved one is no different.
//!
//! An entity that was left alone comes straight from the builder, with what that put in the fields
//! that serde skips. It must not lose those because another of its components has changed.

use std::collections::HashMap;
use std::sync::Arc;

use save_core::baseline::{Baseline, Link, Rows, Template};
use save_core::codec::Value;
use save_core::snapshot::Section;

use super::instances::{Instance, SavedInstances};
use super::scratch::{Placement, ScratchWorld};
use super::view::RestoreView;
use crate::{Result, Threads};

/// The saved components of the entities that the builders of `scratches` are to be compared with.
/// They are taken out together, since many scenes share each block of a save.
pub(super) fn saved_rows(
    scratches: &[ScratchWorld],
    save: &SavedInstances,
    section: &Section,
) -> Result<Rows> {
    let mut rows = Vec::new();
    for instance in scratches.iter().filter_map(|scratch| compared(scratch, save)) {
        rows.extend(instance.rows.values());
    }
    if rows.is_empty() {
        return Ok(Rows::new());
    }
    rows.sort_unstable();
    copy_rows(section, &rows)
}

fn compared<'a>(scratch: &ScratchWorld, save: &'a SavedInstances) -> Option<&'a Instance> {
    // No instance of a prefab comes straight from its builder, so all are alike in this.
    let is_scene = matches!(scratch.template, Template::Scene(_));
    // Today's baseline is what the first run made. Any others are for copies.
    is_scene.then(|| &save.instances[&scratch.template][0])
}

/// Notes in `scratch` which of its components are what the [`saved_rows`] have for their entities.
pub(super) fn note(
    scratch: &mut ScratchWorld,
    save: &SavedInstances,
    saved: &Rows,
    today: &Baseline,
    view: &RestoreView<'_>,
) {
    let Some(instance) = compared(scratch, save) else { return };

    // The builder was given whoever has a name now, and a saved reference may follow another.
    let mut named = HashMap::new();
    // After a copy these are of its run, and may not be those of the first.
    if scratch.instances.len() == 1 {
        named.extend(scratch.named.iter().map(|(given, name)| (name.clone(), *given)));
    }

    for part in scratch.instances[0].iter_mut().filter(|it| it.placement == Placement::Saved) {
        let row = instance.rows[&part.key];
        let (Some(mine), Some(built), Some(member)) =
            (saved.get(&row), today.parts().get(&part.key), save.members.get(row))
        else {
            continue;
        };
        for (info, built) in &built.0 {
            // Shared data and saved forms are tied to more than their value.
            let Some((_, entry)) = view.registry.by_key(&info.key) else { continue };
            if entry.is_built_in() || entry.feature.is_some() || entry.conversions().is_some() {
                continue;
            }
            let Some(mine) = mine.get(&info.key) else { continue };
            let reference = |bits| {
                let link = today.link(bits);
                let stored = save.members.resolve(member, link)?;
                match link {
                    Link::Named(name) if view.handle_of(stored)? != *named.get(name)? => None,
                    _ => Some(stored),
                }
            };
            if is_same(mine, built, &reference) {
                part.as_saved.push(entry.component_id());
            }
        }
    }
}

/// The components of the ascending `rows`.
fn copy_rows(section: &Section, rows: &[u32]) -> Result<Rows> {
    let is_wanted = |row| rows.binary_search(&row).is_ok();
    let mut copies = Rows::new();
    for column in section.columns.iter().filter(|column| !column.info.key.starts_with('$')) {
        if !column.owners.iter().any(is_wanted) {
            continue;
        }
        let info = Arc::new(column.info.clone());
        for (row, value) in column.owners.iter().zip(column.values(Threads::ONE)?) {
            if is_wanted(row) {
                copies.entry(row).or_default().0.push((info.clone(), value));
            }
        }
    }
    Ok(copies)
}

/// Whether `built`, a component of a baseline, is `mine` once it has the section's `reference`s.
fn is_same(mine: &Value, built: &Value, reference: &dyn Fn(u64) -> Option<u64>) -> bool {
    let mut has_references = false;
    built.visit_refs(&mut |_| has_references = true);
    if !has_references {
        return built.is_same(mine);
    }
    let mut built = built.clone();
    built.map_refs(|bits| reference(bits).unwrap_or(0));
    built.is_same(mine)
}
