//! Which version each type has where it is nested in a saved value.
//!
//! Each column says that for its own values. One from version 0.1 of the library does not, and then
//! it follows from the other columns that the same game wrote.

use save_core::baseline::BASELINE_PREFIX;
use save_core::snapshot::{Column, ColumnInfo, NestedVersions, Section};

use super::chain;
use crate::Result;
use crate::registry::Registry;

pub(super) const UNKNOWN: u32 = NestedVersions::UNKNOWN;

/// Starts an entry among the nested versions that is about a step of a renamed key.
pub(super) const LACKS: &str = "$lacks:";

/// What a game has declared for the saves that do not tell: keys, and their nested versions.
#[cfg(feature = "migrations")]
#[derive(Clone, Default)]
pub(super) struct Declared(pub Vec<(String, u32)>);

/// Gives each column the nested versions that can be known of it, under today's keys.
pub(super) fn complete(section: &mut Section, registry: &Registry) {
    let is_unrecorded =
        |column: &Column| is_games(&column.info) && !column.info.nested.is_recorded();
    if section.columns.iter().any(is_unrecorded) {
        infer(section, registry);
    }
    for Column { info, .. } in &mut section.columns {
        if info.nested == *registry.versions() {
            continue;
        }
        for (key, version) in info.nested.clone().listed() {
            let today = registry.canonical(key);
            if today != key {
                info.nested.set(key, 1);
                info.nested.set(today, *version);
            }
        }
    }
}

/// Puts what the game has declared in the place of each version that the save does not tell.
#[cfg(feature = "migrations")]
pub(super) fn apply_declared(section: &mut Section, registry: &Registry) {
    for (key, version) in registry.features().get::<Declared>().iter().flat_map(|it| &it.0) {
        let key = registry.canonical(key);
        for Column { info, .. } in &mut section.columns {
            if info.nested.get(key) == UNKNOWN {
                info.nested.set(key, *version);
            }
        }
    }
}

/// The version that the game has declared for `key`, or [`UNKNOWN`].
#[cfg(feature = "migrations")]
pub(super) fn declared(registry: &Registry, key: &str) -> u32 {
    let mut all = registry.features().get::<Declared>().into_iter().flat_map(|it| &it.0);
    all.find(|(own, _)| registry.canonical(own) == key).map_or(UNKNOWN, |(_, version)| *version)
}

pub(super) fn is_games(info: &ColumnInfo) -> bool {
    !info.key.starts_with('$')
}

/// Whether version 0.1 wrote `section`. One without any of the game's values does not tell.
pub(super) fn is_from_first_version(section: &Section) -> bool {
    section.columns.iter().any(|column| is_games(&column.info))
        && section.columns.iter().all(|column| !column.info.nested.is_recorded())
}

fn infer(section: &mut Section, registry: &Registry) {
    let is_old_save = section.columns.iter().all(|column| !column.info.nested.is_recorded());
    // Whether the game that wrote the section also wrote this key's values, and did not carry them.
    let was_registered = |key: &str| is_old_save && section.known.iter().any(|known| known == key);

    // A game's values hold its types at the versions that it has, and one without a key at 1.
    let mut of_game = Vec::new();
    for key in section.known.iter().filter(|_| is_old_save) {
        of_game.push((key.clone(), version_of_columns(section, |info| info.key == *key)));
    }
    // Data that was carried for a missing mod tells only of the types that were carried with it.
    let mut of_carried = Vec::new();
    for entry in registry.game_entries() {
        let is_witness = |info: &ColumnInfo| {
            registry.canonical(&info.key) == entry.key && !was_registered(&info.key)
        };
        let version = if entry.version == 1 { 1 } else { version_of_columns(section, is_witness) };
        of_carried.push((entry.key.to_owned(), version));
    }

    let (of_game, of_carried) = (NestedVersions::new(of_game), NestedVersions::new(of_carried));
    let mut inferred = Vec::with_capacity(section.columns.len());
    for Column { info, .. } in &section.columns {
        let holds_baseline = info.key.starts_with(BASELINE_PREFIX) && !section.known.is_empty();
        inferred.push(if was_registered(&info.key) || holds_baseline && is_old_save {
            Some(of_game.clone())
        } else if is_games(info) && !info.nested.is_recorded() {
            registry.by_key(&info.key).map(|_| of_carried.clone())
        } else {
            None
        });
    }
    for (column, nested) in section.columns.iter_mut().zip(inferred) {
        if let Some(nested) = nested {
            column.info.nested = nested;
        }
    }
}

/// The one version of the columns that `is_wanted` picks among those that record none.
fn version_of_columns(section: &Section, is_wanted: impl Fn(&ColumnInfo) -> bool) -> u32 {
    let mut found = None;
    for Column { info, .. } in &section.columns {
        if !info.nested.is_recorded() && is_wanted(info) {
            found = Some(if found.is_none_or(|it| it == info.version) {
                info.version
            } else {
                UNKNOWN
            });
        }
    }
    found.unwrap_or(UNKNOWN)
}

/// Whether a column that will load may hold a type in an earlier form.
///
/// # Errors
///
/// If it may hold one in a later form; or, in a game without steps, in an earlier one.
pub(super) fn are_behind(section: &Section, registry: &Registry, has_steps: bool) -> Result<bool> {
    let mut are_behind = false;
    let mut judged = registry.versions();
    for Column { info, .. } in &section.columns {
        if info.nested == *judged || !is_games(info) || registry.by_key(&info.key).is_none() {
            continue;
        }
        judged = &info.nested;
        are_behind |= judged.listed().iter().any(|(key, _)| key.starts_with(LACKS));
        for entry in registry.game_entries() {
            let saved = info.nested.get(entry.key);
            if saved == entry.version || !entry.can_nest() {
                continue;
            }
            // With steps, one that is missing matters only if such a value is found.
            let was_saved = saved != UNKNOWN && section.known.iter().any(|it| it == entry.key);
            if saved > entry.version || was_saved && !has_steps {
                chain::check_component(registry, entry.key, saved, entry.version)?;
            }
            are_behind |= entry.version > 1;
        }
    }
    Ok(are_behind)
}

/// Notes that the columns that will load are up to date. Returns whether any was not.
pub(super) fn mark_current(section: &mut Section, registry: &Registry) -> bool {
    let mut has_changed = false;
    for Column { info, .. } in &mut section.columns {
        if info.nested != *registry.versions()
            && is_games(info)
            && registry.by_key(&info.key).is_some()
        {
            info.nested = registry.versions().clone();
            has_changed = true;
        }
    }
    has_changed
}
