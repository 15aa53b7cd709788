//! The parts of a baseline, by key.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::Row;
use super::table::Table;
use crate::codec::Name;

/// The saved components of each part of a template. Their references are for
/// [`Baseline::link`](super::Baseline::link).
#[derive(Default)]
pub struct Parts {
    /// Ascending. All else is in this order.
    keys: Vec<Name>,
    positions: HashMap<Name, usize>,
    table: Option<Table>,
    /// Made of `table` when one is first asked for, if there is that.
    rows: OnceLock<Vec<Row>>,
    references: OnceLock<Vec<Vec<u64>>>,
}

impl Parts {
    pub(super) fn of_rows(rows: BTreeMap<Name, Row>) -> Self {
        let (keys, rows): (_, Vec<Row>) = rows.into_iter().unzip();
        Self { rows: rows.into(), ..Self::with_keys(keys) }
    }

    /// The `keys` must ascend.
    pub(super) fn of_table(keys: Vec<Name>, table: Table) -> Self {
        Self { table: Some(table), ..Self::with_keys(keys) }
    }

    fn with_keys(keys: Vec<Name>) -> Self {
        Self { positions: keys.iter().cloned().zip(0..).collect(), keys, ..Self::default() }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Whether one has this key.
    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    /// The keys, ascending.
    pub fn keys(&self) -> std::slice::Iter<'_, Name> {
        self.keys.iter()
    }

    /// The components of a part. In a scene the first call makes values of all, which is slow.
    pub fn get(&self, key: &str) -> Option<&Row> {
        self.position(key).map(|position| &self.rows()[position])
    }

    /// Each key with what [`Parts::get`] has for it.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Row)> {
        self.keys.iter().zip(self.rows())
    }

    /// How many components a part has.
    pub fn component_count(&self, key: &str) -> Option<usize> {
        let position = self.position(key)?;
        Some(match &self.table {
            Some(table) => table.count(position),
            None => self.rows()[position].0.len(),
        })
    }

    /// The bits of every reference that a part has.
    pub fn references(&self, key: &str) -> &[u64] {
        let all = self.references.get_or_init(|| match &self.table {
            Some(table) => table.references(self.len()),
            None => self.rows().iter().map(Row::refs).collect(),
        });
        self.position(key).map_or(&[], |position| &all[position])
    }

    /// Whether some key begins with `start`.
    pub(super) fn has_key_starting(&self, start: &str) -> bool {
        let first = self.keys.get(self.keys.partition_point(|key| **key < *start));
        first.is_some_and(|key| key.starts_with(start))
    }

    pub(super) fn position(&self, key: &str) -> Option<usize> {
        // The root of a prefab, which is asked for most, sorts first.
        if key.is_empty() {
            return self.keys.first().is_some_and(|first| first.is_empty()).then_some(0);
        }
        self.positions.get(key).copied()
    }

    pub(super) fn table(&self) -> Option<&Table> {
        self.table.as_ref()
    }

    pub(super) fn rows(&self) -> &[Row] {
        let of_table = || self.table.as_ref().map(|table| table.to_rows(self.len()));
        self.rows.get_or_init(|| of_table().unwrap_or_default())
    }
}
