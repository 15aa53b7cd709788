//! All saved values of one component, or one resource.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{NestedVersions, RowSet};
use crate::codec::{BLOCK_VALUES, Block, Columns, Value};
use crate::parallel::Threads;
use crate::{Result, sort};

/// What a column's values are to the game.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Role {
    /// One value for each of the column's owners.
    Component,
    /// One value, owned by no entity.
    Resource,
    /// One value: the state of a game system.
    System,
}

/// What identifies a column. Data that is carried along for a missing mod keeps its own
/// versions, so two columns of a section can differ in those alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnInfo {
    /// What the values are.
    pub role: Role,
    /// The key of their type.
    pub key: String,
    /// The version of their type.
    pub version: u32,
    /// The version of the game's data that they have been brought up to.
    pub data_version: u32,
    /// The versions of the saved types inside them. A file holds those apart.
    #[serde(skip)]
    pub nested: NestedVersions,
}

impl ColumnInfo {
    /// The version of values that were typed by hand: whichever the game has.
    pub const AS_REGISTERED: u32 = 0;
}

/// All saved values of one component, or one resource.
#[derive(Clone)]
pub struct Column {
    /// What identifies it.
    pub info: ColumnInfo,
    /// The row of each value. Empty unless it is a component.
    pub owners: RowSet,
    /// The values.
    pub blocks: Vec<Block>,
}

impl Column {
    /// A column of untyped values.
    pub fn from_values(info: ColumnInfo, owners: RowSet, values: &[Value]) -> Result<Self> {
        let mut blocks = Vec::new();
        for values in values.chunks(BLOCK_VALUES) {
            let columns = Columns::from_values(values);
            blocks.push(columns.map_err(|error| error.in_component(&info.key))?.into());
        }
        Ok(Self { info, owners, blocks })
    }

    /// Runs `work` on the columns of each block, with the index of the block's first value.
    pub fn map_blocks<R: Send>(
        &self,
        threads: Threads,
        work: impl Fn(usize, &Columns) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let results = threads.try_map(self.numbered_blocks().collect(), |(first, block)| {
            work(first, &*block.open(threads)?)
        });
        results.map_err(|error| error.in_component(&self.info.key))
    }

    /// Each block, with the index of its first value.
    pub fn numbered_blocks(&self) -> impl Iterator<Item = (usize, &Block)> {
        let mut next = 0;
        self.blocks.iter().map(move |block| {
            let first = next;
            next += block.len();
            (first, block)
        })
    }

    /// The values, untyped.
    pub fn values(&self, threads: Threads) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for mut of_block in self.map_blocks(threads, |_, columns| columns.to_values())? {
            values.append(&mut of_block);
        }
        Ok(values)
    }

    /// The values of all its blocks as one.
    pub(super) fn joined(&self) -> Result<Arc<Columns>> {
        let mut blocks = Vec::with_capacity(self.blocks.len());
        for block in &self.blocks {
            blocks.push(block.open(Threads::ONE)?);
        }
        match &blocks[..] {
            [only] => Ok(only.clone()),
            _ => Columns::join(blocks.iter().map(|columns| &**columns)).map(Arc::new),
        }
    }

    /// Its blocks after `edit` has changed each value, which it is given with its index. Only one
    /// value is in memory at a time.
    pub fn edited(
        &self,
        threads: Threads,
        edit: &mut dyn FnMut(usize, &mut Value) -> Result<()>,
    ) -> Result<Vec<Columns>> {
        let mut blocks = Vec::with_capacity(self.blocks.len());
        for (first, block) in self.numbered_blocks() {
            let edit = &mut |index, value: &mut Value| edit(first + index, value);
            blocks.push(block.open(threads)?.edited(edit)?);
        }
        Ok(blocks)
    }

    /// The bits of each reference that `wanted` picks, with the index of the value that holds it.
    pub fn references(
        &self,
        threads: Threads,
        wanted: impl Fn(u64) -> bool + Sync,
    ) -> Result<Vec<(usize, u64)>> {
        if !self.may_refer()? {
            return Ok(Vec::new());
        }
        let found = self.map_blocks(threads, |first, columns| {
            let mut found = Vec::new();
            columns.visit_refs(|index, bits| {
                if wanted(bits) {
                    found.push((first + index, bits));
                }
            })?;
            Ok(found)
        })?;
        Ok(found.concat())
    }

    /// Whether a reference can be among its values.
    pub fn may_refer(&self) -> Result<bool> {
        for block in &self.blocks {
            if block.shape()?.may_refer() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The rows of the values at the ascending `indices`; none unless it is a component.
    pub fn rows_at(
        &self,
        indices: impl IntoIterator<Item = usize>,
    ) -> impl Iterator<Item = Option<u32>> {
        let mut runs = self.owners.runs();
        // How many values lie in the runs that were left behind.
        let mut passed = 0;
        indices.into_iter().map(move |index| {
            while let [run, later @ ..] = runs
                && index >= passed + run.len()
            {
                passed += run.len();
                runs = later;
            }
            runs.first().map(|run| run.start + (index - passed) as u32)
        })
    }

    /// Adds the values of `other`, whose own win where both have a row.
    pub fn absorb(&mut self, other: &Self, threads: Threads) -> Result<()> {
        let mut by_row = Vec::new();
        for column in [other, &*self] {
            by_row.extend(column.owners.iter().zip(column.values(threads)?));
        }
        // The sort is stable, so of two values for one row that of `other` is first, and stays.
        sort::by_number(&mut by_row, |(row, _)| u64::from(*row));
        by_row.dedup_by_key(|(row, _)| *row);
        let owners = by_row.iter().map(|(row, _)| *row).collect();
        let values: Vec<Value> = by_row.into_iter().map(|(_, value)| value).collect();
        *self = Self::from_values(self.info.clone(), owners, &values)?;
        Ok(())
    }

    /// Removes the values of the rows that are `unwanted`.
    pub fn remove_owners(
        &mut self,
        unwanted: &dyn Fn(u32) -> bool,
        threads: Threads,
    ) -> Result<()> {
        let mut indices = Vec::new();
        for (index, row) in self.owners.iter().enumerate() {
            if unwanted(row) {
                indices.push(index);
            }
        }
        self.remove(&indices, threads)
    }

    /// Removes the values at the ascending `indices`. Blocks that lose nothing or everything
    /// are not unpacked.
    pub fn remove(&mut self, indices: &[usize], threads: Threads) -> Result<()> {
        if indices.is_empty() {
            return Ok(());
        }
        let mut blocks = Vec::new();
        for (first, block) in self.numbered_blocks() {
            let start = indices.partition_point(|&index| index < first);
            let end = indices.partition_point(|&index| index < first + block.len());
            let removed = &indices[start..end];
            if removed.is_empty() {
                blocks.push(block.clone());
            } else if removed.len() < block.len() {
                let values = block.open(threads)?.to_values()?;
                let staying = without(values.iter(), first, removed);
                blocks.push(Columns::from_values(staying)?.into());
            }
        }
        self.blocks = blocks;
        self.owners = match self.blocks.is_empty() {
            true => RowSet::default(),
            false => without(self.owners.iter(), 0, indices).collect(),
        };
        Ok(())
    }
}

/// `items`, which are numbered from `first`, but for those at the ascending `indices`.
fn without<T>(
    items: impl Iterator<Item = T>,
    first: usize,
    indices: &[usize],
) -> impl Iterator<Item = T> {
    let numbered = (first..).zip(items);
    numbered.filter(|(index, _)| indices.binary_search(index).is_err()).map(|(_, item)| item)
}
