//! The components of a scene's parts, as the columns that they were encoded into.
//!
//! To make a [`Value`] of each takes several times as long as to build the
//! scene, and only a patch needs them. All else picks from these columns and compares with them.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashSet;

use super::{BUILT_KEY, Row};
use crate::Result;
use crate::codec::delta::NO_BASE;
use crate::codec::{BLOCK_VALUES, Block, Columns, Value};
use crate::parallel::Threads;
use crate::section::{Column, ColumnInfo, Role, Section};

/// Bulk data is better off as values, which keep it packed and share it. So no column may take
/// more than this for each part, were it made into values of numbers.
const MOST_BYTES_FOR_A_PART: usize = 16 << 10;

/// Each column takes room for every part, however few have a value in it.
const MOST_COLUMNS: usize = 256;

const READABLE: &str = "a table takes only columns that are sure to be readable";

/// A part is known here by its position among the keys.
pub(super) struct Table {
    pub columns: Vec<TableColumn>,
}

/// The values of one component.
pub(super) struct TableColumn {
    pub info: Arc<ColumnInfo>,
    pub values: Columns,
    /// For each part, the index of its value, or [`NO_BASE`].
    pub indices: Vec<u32>,
}

impl Table {
    /// The components in `section`, whose `rows` are those of the parts. `None` if they do not
    /// suit a table. `relink` replaces each reference.
    pub(super) fn new(
        section: &Section,
        rows: &[Option<u32>],
        relink: &mut dyn FnMut(u64) -> u64,
    ) -> Result<Option<Self>> {
        if rows.len().max(section.rows as usize) > BLOCK_VALUES {
            return Ok(None);
        }
        let mut part_of_row = vec![None; section.rows as usize];
        for (part, row) in rows.iter().enumerate() {
            if let Some(row) = row {
                // Only an edit gives one row two keys.
                if part_of_row[*row as usize].replace(part).is_some() {
                    return Ok(None);
                }
            }
        }
        let (mut columns, mut keys) = (Vec::new(), HashSet::default());
        for Column { info, owners, blocks } in &section.columns {
            if info.role != Role::Component || info.key == BUILT_KEY {
                continue;
            }
            if !keys.insert(&info.key) || keys.len() > MOST_COLUMNS {
                return Ok(None);
            }
            let Some(values) = readable(blocks, MOST_BYTES_FOR_A_PART * rows.len())? else {
                return Ok(None);
            };
            let mut indices = vec![NO_BASE; rows.len()];
            for (index, row) in (0..).zip(owners.iter()) {
                let Some(part) = part_of_row[row as usize] else { return Ok(None) };
                indices[part] = index;
            }
            columns.push(TableColumn { info: Arc::new(info.clone()), values, indices });
        }
        for column in &mut columns {
            column.values.map_refs(&mut *relink)?;
        }
        Ok(Some(Self { columns }))
    }

    pub(super) fn column(&self, key: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.info.key == key)
    }

    /// How many components `part` has.
    pub(super) fn count(&self, part: usize) -> usize {
        self.columns.iter().filter(|column| column.indices[part] != NO_BASE).count()
    }

    /// Each of its `parts` as values.
    pub(super) fn to_rows(&self, parts: usize) -> Vec<Row> {
        let mut rows = Vec::from_iter((0..parts).map(|it| Row(Vec::with_capacity(self.count(it)))));
        for column in &self.columns {
            let values = column.values.to_values().expect(READABLE);
            for (part, value) in column.owners().into_iter().zip(values) {
                rows[part].0.push((column.info.clone(), value));
            }
        }
        rows
    }

    /// The bits of the references of each of its `parts`.
    pub(super) fn references(&self, parts: usize) -> Vec<Vec<u64>> {
        let mut references = vec![Vec::new(); parts];
        for column in self.columns.iter().filter(|column| column.values.shape().may_refer()) {
            let owners = column.owners();
            let visit = |index: usize, bits| references[owners[index]].push(bits);
            column.values.visit_refs(visit).expect(READABLE);
        }
        references
    }

    /// A table with a part for each of `parts`, which has the components of that one or none.
    pub(super) fn pick(&self, parts: &[Option<usize>], relink: &mut dyn FnMut(u64) -> u64) -> Self {
        let mut columns = Vec::new();
        for column in &self.columns {
            let (mut picked, mut indices) = (Vec::new(), Vec::with_capacity(parts.len()));
            for part in parts {
                let index = part.map(|part| column.indices[part]).filter(|it| *it != NO_BASE);
                indices.push(if index.is_some() { picked.len() as u32 } else { NO_BASE });
                picked.extend(index);
            }
            if !picked.is_empty() {
                let mut values = column.values.pick(&picked).expect(READABLE);
                values.map_refs(&mut *relink).expect(READABLE);
                columns.push(TableColumn { info: column.info.clone(), values, indices });
            }
        }
        Self { columns }
    }

    /// Its columns in a section whose rows are the parts.
    pub(super) fn to_columns(
        &self,
        parts: usize,
        relink: &mut dyn FnMut(u64) -> u64,
    ) -> Vec<Column> {
        // Picking puts the values in the order of the parts.
        let in_order = self.pick(&Vec::from_iter((0..parts).map(Some)), relink);
        let mut columns = Vec::new();
        for column in in_order.columns {
            let owners = column.owners().into_iter().map(|part| part as u32).collect();
            let info = ColumnInfo::clone(&column.info);
            columns.push(Column { info, owners, blocks: vec![column.values.into()] });
        }
        columns
    }

    /// For each part, whether it has the very components of its twin in `other`, if it has one.
    /// `relink` turns a reference of `other` into one of its own.
    pub(super) fn compare(
        &self,
        other: &Self,
        twins: &[Option<usize>],
        relink: &dyn Fn(u64) -> u64,
    ) -> Result<Vec<bool>> {
        let mut are_same = Vec::with_capacity(twins.len());
        for (part, twin) in twins.iter().enumerate() {
            are_same.push(twin.is_some_and(|twin| self.count(part) == other.count(twin)));
        }
        for column in &self.columns {
            let others = other.column(&column.info.key);
            let (mut parts, mut pairs) = (Vec::new(), Vec::new());
            for (part, &own) in column.indices.iter().enumerate().filter(|it| *it.1 != NO_BASE) {
                match others.zip(twins[part]).map(|(others, twin)| others.indices[twin]) {
                    None | Some(NO_BASE) => are_same[part] = false,
                    Some(other) => {
                        parts.push(part);
                        pairs.push([own, other]);
                    }
                }
            }
            let Some(others) = others else { continue };
            let others = others.relinked(relink)?;
            let found = column.values.compare(&others, &pairs, Value::is_same)?;
            for (part, is_same) in parts.into_iter().zip(found) {
                are_same[part] &= is_same;
            }
        }
        Ok(are_same)
    }
}

/// The values of all `blocks`, if they are sure to be readable in `most` bytes.
fn readable(blocks: &[Block], most: usize) -> Result<Option<Columns>> {
    if blocks.iter().map(Block::weight).sum::<u64>() > most as u64 {
        return Ok(None);
    }
    let mut copies = Vec::with_capacity(blocks.len());
    for block in blocks {
        let Some(copy) = block.open(Threads::ONE)?.readable_copy(most)? else { return Ok(None) };
        copies.push(copy);
    }
    if copies.len() == 1 { Ok(copies.pop()) } else { Columns::join(&copies)?.readable_copy(most) }
}

impl TableColumn {
    /// The part that has each value.
    fn owners(&self) -> Vec<usize> {
        let mut owners = vec![0; self.values.len()];
        for (part, &index) in self.indices.iter().enumerate().filter(|it| *it.1 != NO_BASE) {
            owners[index as usize] = part;
        }
        owners
    }

    /// Its values, with what `relink` makes of each reference.
    pub(super) fn relinked(&self, relink: &dyn Fn(u64) -> u64) -> Result<Cow<'_, Columns>> {
        let mut values = Cow::Borrowed(&self.values);
        if self.values.shape().may_refer() {
            values.to_mut().map_refs(relink)?;
        }
        Ok(values)
    }
}
