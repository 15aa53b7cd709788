//! Saved parts whose key a patch has taken away.
//!
//! Such an entity stays in the world, but its components go under keys that no type has. So the
//! game does not see them, and they pass from save to save as those of a missing mod do.

use std::sync::Arc;

use save_core::baseline::{PART_KEY, Row, own_column};
use save_core::codec::Value;
use save_core::snapshot::{ColumnInfo, Role, Section};
use serde::{Deserialize, Serialize};

use super::components::IN_SCENE_KEY;
use crate::markers::{LASTING_KEY, PERSISTENT_KEY};
use crate::{Result, Threads};

pub(crate) const DORMANT_KEY: &str = "$dormant";
/// What the key of a hidden component starts with.
pub(crate) const HIDDEN: &str = "$dormant:";
/// The components that say where the entity belongs.
const SHOWN: [&str; 5] = [PART_KEY, IN_SCENE_KEY, LASTING_KEY, PERSISTENT_KEY, DORMANT_KEY];

/// On such an entity. One that hides no component records that the part was destroyed.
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

/// The entity as it was before it was hidden, unless it was destroyed.
pub(crate) fn wake(mut row: Row) -> Option<Row> {
    row.take(DORMANT_KEY);
    let mut had_any = false;
    for (info, _) in &mut row.0 {
        if let Some(key) = info.key.strip_prefix(HIDDEN) {
            (*info, had_any) = (rekeyed(info, key.to_owned()), true);
        }
    }
    had_any.then_some(row)
}

pub(crate) fn is_dormant(section: &Section, row: u32) -> bool {
    section.component(DORMANT_KEY).any(|column| column.owners.contains(row))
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
