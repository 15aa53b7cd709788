//! Some entities of a section as untyped values, entity by entity.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::PART_KEY;
use crate::Result;
use crate::codec::Value;
use crate::parallel::Threads;
use crate::snapshot::{Column, ColumnInfo, Role, RowSet, Section};

/// The components of one entity.
#[derive(Clone, Default)]
pub struct Row(pub Vec<(Arc<ColumnInfo>, Value)>);

/// Entities by their row.
pub type Rows = BTreeMap<u32, Row>;

impl Row {
    /// The component with this key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(info, _)| info.key == key).map(|(_, value)| value)
    }

    /// Takes the component with this key out.
    pub fn take(&mut self, key: &str) -> Option<(Arc<ColumnInfo>, Value)> {
        self.0.iter().position(|(info, _)| info.key == key).map(|at| self.0.remove(at))
    }

    /// The row with the bits of every reference replaced.
    #[must_use]
    pub fn map_refs(mut self, mut map: impl FnMut(u64) -> u64) -> Self {
        self.0.iter_mut().for_each(|(_, value)| value.map_refs(&mut map));
        self
    }

    /// [`Row::map_refs`] of a copy, which is made only if it has a reference.
    pub(super) fn with_refs(&self, map: impl FnMut(u64) -> u64) -> Cow<'_, Self> {
        match self.refs().is_empty() {
            true => Cow::Borrowed(self),
            false => Cow::Owned(self.clone().map_refs(map)),
        }
    }

    /// The bits of every reference.
    pub fn refs(&self) -> Vec<u64> {
        let mut refs = Vec::new();
        self.0.iter().for_each(|(_, value)| value.visit_refs(&mut |bits| refs.push(bits)));
        refs
    }

    /// Whether a member has just the components of `base`, besides the one that makes it a member.
    pub fn is_as_built(&self, base: &Self) -> bool {
        self.0.len() == base.0.len() + 1 && self.get(PART_KEY).is_some() && base.is_within(self)
    }

    fn is_within(&self, other: &Self) -> bool {
        self.0.iter().all(|(info, a)| other.get(&info.key).is_some_and(|b| a.is_same(b)))
    }

    /// Whether both have the same components, with the same values.
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.is_within(other)
    }
}

impl Section {
    /// Takes the components of the rows that are `wanted` out of their columns.
    ///
    /// # Errors
    ///
    /// If a block is corrupt.
    pub fn take_rows(&mut self, wanted: impl Fn(u32) -> bool) -> Result<Rows> {
        let (mut rows, room) = (Rows::new(), self.columns.len().min(8));
        for column in &mut self.columns {
            let (info, mut owners) = (Arc::new(column.info.clone()), column.owners.iter());
            let mut taken = Vec::new();
            for (first, block) in column.numbered_blocks() {
                let owners: Vec<u32> = owners.by_ref().take(block.len()).collect();
                if !owners.iter().any(|row| wanted(*row)) {
                    continue;
                }
                let values = block.open(Threads::ONE)?.to_values()?;
                for ((index, row), value) in (first..).zip(owners).zip(values) {
                    if wanted(row) {
                        let row = rows.entry(row).or_insert_with(|| Row(Vec::with_capacity(room)));
                        row.0.push((info.clone(), value));
                        taken.push(index);
                    }
                }
            }
            drop(owners);
            column.remove(&taken, Threads::ONE)?;
        }
        self.columns
            .retain(|column| column.info.role != Role::Component || !column.owners.is_empty());
        Ok(rows)
    }

    /// Gives rows these components, which they must not have yet.
    ///
    /// # Errors
    ///
    /// If a block is corrupt or a value nests too deeply.
    pub fn put_rows(&mut self, rows: impl IntoIterator<Item = (u32, Row)>) -> Result<()> {
        let mut columns: BTreeMap<Arc<ColumnInfo>, (RowSet, Vec<Value>)> = BTreeMap::new();
        for (row, Row(components)) in rows {
            for (info, value) in components {
                let (owners, values) = columns.entry(info).or_default();
                // An alias can give an entity one component twice.
                if !owners.contains(row) {
                    owners.push(row..row + 1);
                    values.push(value);
                }
            }
        }
        for (info, (owners, values)) in columns {
            let new = Column::from_values((*info).clone(), owners, &values)?;
            match self.columns.iter_mut().find(|column| column.info == new.info) {
                Some(column) => column.absorb(&new, Threads::ONE)?,
                None => self.columns.push(new),
            }
        }
        Ok(())
    }
}
