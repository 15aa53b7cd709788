//! Follows a key that a step renames to the values of its type inside other values.
//!
//! Those get their steps last, when the key already has its new name and counts its versions anew.
//! So a column notes which steps of earlier names they still lack. The notes are in its table of
//! nested versions, since a column that is carried for a missing mod is saved again before it has
//! had those steps.

use save_core::snapshot::{Column, NestedVersions};

use super::data::{SaveData, Versioned};
use super::nesting::may_reach;
use super::versions::{self, LACKS, UNKNOWN, is_games};
use crate::Result;
use crate::registry::Registry;

/// The step of an earlier key that leads to a version. With [`UNKNOWN`], any of that key's steps.
pub(super) type FormerStep = (String, u32);

/// The steps of earlier keys that nested values of `key` lack, in their order.
pub(super) fn lacking(registry: &Registry, nested: &NestedVersions, key: &str) -> Vec<FormerStep> {
    // The table is sorted, and the positions in the notes have one width.
    let mut steps = Vec::new();
    for (note, to) in nested.listed() {
        if let Some(former) = former_key(registry, note, key) {
            steps.push((former.to_owned(), *to));
        }
    }
    steps
}

/// Replaces what [`lacking`] gives for `key`.
pub(super) fn set_lacking(
    registry: &Registry,
    nested: &mut NestedVersions,
    key: &str,
    steps: &[FormerStep],
) {
    for (note, _) in nested.clone().listed() {
        if former_key(registry, note, key).is_some() {
            nested.set(note, 1);
        }
    }
    for (position, (former, to)) in steps.iter().enumerate() {
        nested.set(&format!("{LACKS}{position:05}:{}:{key}{former}", key.len()), *to);
    }
}

/// The earlier key in `note`, if that is a note about `key`.
fn former_key<'n>(registry: &Registry, note: &'n str, key: &str) -> Option<&'n str> {
    let (_position, rest) = note.strip_prefix(LACKS)?.split_once(':')?;
    let (len, keys) = rest.split_once(':')?;
    let (owner, former) = keys.split_at_checked(len.parse().ok()?)?;
    (registry.canonical(owner) == key).then_some(former)
}

/// What has the key `from` in the save has the key `to` from now on, also where it is nested.
pub(super) fn rename_nested(
    save: &mut SaveData<'_>,
    from: Versioned<'_>,
    to: Versioned<'_>,
) -> Result<()> {
    if from.0.starts_with('$') {
        return Ok(());
    }
    save.editor.flush()?;
    let registry = save.run.registry;
    let (knows_from, knows_to) = (save.editor.knows(from.0), save.editor.knows(to.0));
    let was_vacated = save.done.changed.contains(to.0);
    let data_version = save.editor.section.data_version;
    for Column { info, .. } in &mut save.editor.section.columns {
        // A baseline gets this step when it is itself loaded.
        if !is_games(info) {
            continue;
        }
        let nested = &mut info.nested;
        let mut steps = lacking_up_to(registry, nested, from, nested.get(from.0));
        // Data that was carried can be older than the game whose keys the section lists.
        if knows_to && info.data_version >= data_version {
            // The save had a type under each key, and now the two are one. Nested values go by the
            // version of `to`, unless that would pass over a step of the other.
            if !knows_from || steps.is_empty() {
                continue;
            }
            steps = lacking_up_to(registry, nested, from, versions::declared(registry, from.0));
            if steps.is_empty() {
                continue;
            }
        }
        // An earlier step with `after` or `converts` may have used the name that was yet to come.
        let is_ahead = nested.get(to.0) > to.1 && !knows_to && !was_vacated;
        if !is_ahead {
            nested.set(to.0, to.1);
        } else if !steps.is_empty() {
            steps = vec![(from.0.to_owned(), UNKNOWN)];
        }
        set_lacking(registry, nested, to.0, &steps);
        set_lacking(registry, nested, from.0, &[]);
        // A type that keeps the old key must not get its steps again.
        if registry.by_key(from.0).is_none() {
            nested.set(from.0, 1);
        }
    }
    Ok(())
}

/// The steps that bring nested values of `key` from the version `saved` to `wanted`.
fn lacking_up_to(
    registry: &Registry,
    nested: &NestedVersions,
    (key, wanted): Versioned<'_>,
    saved: u32,
) -> Vec<FormerStep> {
    let mut steps = lacking(registry, nested, key);
    let mut own =
        (saved.clamp(1, wanted.max(1)) + 1..=wanted).filter(|to| may_reach(registry, key, *to));
    if saved > wanted || saved == UNKNOWN && (own.next().is_some() || !steps.is_empty()) {
        return vec![(key.to_owned(), UNKNOWN)];
    }
    steps.extend(own.map(|to| (key.to_owned(), to)));
    steps
}
