//! Saved parts whose key a patch has taken away.
//!
//! Such an entity stays in the world, but its components go under keys that no type has. So the
//! game does not see them, and they pass from save to save as those of a missing mod do.

use std::collections::BTreeSet;
use std::sync::Arc;

use save_core::baseline::{PART_KEY, PINS_KEY, Row, own_column};
use save_core::codec::Value;
use save_core::snapshot::{ColumnInfo, Role, Section};
use serde::{Deserialize, Serialize};

use super::components::IN_SCENE_KEY;
use crate::markers::{LASTING_KEY, PERSISTENT_KEY};
use crate::{Result, Threads};

pub(crate) const DORMANT_KEY: &str = "$dormant";
/// What the key of a hidden component starts with.
const HIDDEN: &str = "$dormant:";
/// The components that say where the entity belongs.
const SHOWN: [&str; 7] =
    [PART_KEY, IN_SCENE_KEY, LASTING_KEY, PERSISTENT_KEY, DORMANT_KEY, STAMP_KEY, FORMER_KEY];
/// On an entity that has outlasted its key, hidden or carried off: which version of the part it was
/// built as.
pub(crate) const STAMP_KEY: &str = "$stamp";
/// On an entity with a component that its builder no longer gives: the version of the part that had it.
pub(crate) const FORMER_KEY: &str = "$former";

/// On such an entity. One that hides no component is a marker: it records that the part was
/// destroyed or carried off.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Dormant;

fn rekeyed(info: &ColumnInfo, key: String) -> Arc<ColumnInfo> {
    Arc::new(ColumnInfo { key, ..info.clone() })
}

pub(crate) fn hide(mut row: Row, data_version: u32) -> Row {
    for (info, _) in row.0.iter_mut().filter(|(info, _)| !SHOWN.contains(&&*info.key)) {
        *info = rekeyed(info, format!("{HIDDEN}{}", info.key));
    }
    if row.get(DORMANT_KEY).is_none() {
        let marker = own_column(Role::Component, DORMANT_KEY.into(), data_version);
        row.0.push((marker.into(), Value::Unit));
    }
    row
}

/// The entity as it was before it was hidden, if it is.
pub(crate) fn wake(mut row: Row) -> Row {
    row.take(DORMANT_KEY);
    for (info, _) in &mut row.0 {
        if let Some(key) = info.key.strip_prefix(HIDDEN) {
            *info = rekeyed(info, key.to_owned());
        }
    }
    row
}

/// Whether the live `entity` is a marker. The components that others hide are of unknown types.
#[cfg(feature = "levels")]
pub(crate) fn is_marker(world: &hecs::World, entity: hecs::Entity) -> bool {
    world.satisfies::<Marker>(entity)
}

/// The query for [`is_marker`].
#[cfg(feature = "levels")]
pub(crate) type Marker = hecs::Without<&'static Dormant, &'static crate::markers::Unknown>;

/// Whether no type has `key` because levels keep data of their own under it, and not for want of
/// a mod.
pub(crate) fn is_own_key(key: &str) -> bool {
    key.starts_with(HIDDEN) || [PINS_KEY, STAMP_KEY, FORMER_KEY].contains(&key)
}

/// The rows of a section that are [`Dormant`].
pub(crate) struct DormantRows {
    all: BTreeSet<u32>,
    markers: BTreeSet<u32>,
}

impl DormantRows {
    pub(crate) fn of(section: &Section) -> Self {
        let all: BTreeSet<u32> =
            section.component(DORMANT_KEY).flat_map(|column| column.owners.iter()).collect();
        let mut markers = all.clone();
        for column in section.columns.iter().filter(|column| column.info.key.starts_with(HIDDEN)) {
            for row in column.owners.iter() {
                markers.remove(&row);
            }
        }
        Self { all, markers }
    }

    pub(crate) fn contains(&self, row: u32) -> bool {
        self.all.contains(&row)
    }

    pub(crate) fn is_marker(&self, row: u32) -> bool {
        self.markers.contains(&row)
    }

    pub(crate) fn markers(&self) -> impl Iterator<Item = u32> {
        self.markers.iter().copied()
    }
}

/// Gives hidden components their own keys while `change` runs, so that migrations reach them.
pub(crate) fn with_dormant_exposed<R>(
    section: &mut Section,
    change: impl FnOnce(&mut Section) -> Result<R>,
) -> Result<R> {
    let hidden = section.columns.extract_if(.., |column| column.info.key.starts_with(HIDDEN));
    let hidden: Vec<_> = hidden.collect();
    if hidden.is_empty() {
        return change(section);
    }
    for mut column in hidden {
        column.info.key.drain(..HIDDEN.len());
        match section.columns.iter_mut().find(|shown| shown.info == column.info) {
            Some(shown) => shown.absorb(&column, Threads::ONE)?,
            None => section.columns.push(column),
        }
    }
    let result = change(section)?;
    let marked: Vec<_> = section.component(DORMANT_KEY).map(|of| of.owners.clone()).collect();
    let rows = section.take_rows(|row| marked.iter().any(|owners| owners.contains(row)))?;
    let data_version = section.data_version;
    section.put_rows(rows.into_iter().map(|(at, row)| (at, hide(row, data_version))))?;
    Ok(result)
}
