//! A set of entities whose references make sense on their own.
//!
//! A [`Section`] numbers its entities as rows. Each [`Column`] holds the values of one component
//! in compressible blocks, with the [`RowSet`] of their owners. A [`Reference`] names a row or an
//! entry in the section's own table of [`Outside`] entities, so a section stays right when it is
//! carried along unread. `layout` turns a section into bytes and back, and `hash` into its part
//! of the state hash. Nothing here knows of prefabs, files or JSON.

mod column;
mod hash;
mod id_set;
pub(crate) mod layout;
mod limits;
pub(crate) mod nested;
mod reference;
mod row;
mod row_set;

pub use column::{Column, ColumnInfo, Role};
pub use hash::StateHash;
pub use limits::Limits;
pub(crate) use limits::least_memory;
pub use nested::NestedVersions;
pub use reference::{Outside, Reference, Target};
pub use row::{Row, Rows};
pub use row_set::RowSet;

use std::collections::{BTreeSet, HashSet};
use std::hash::Hasher;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::codec::{BLOCK_VALUES, Block, Columns, Compression, Kind, Value, handles};
use crate::error::corrupt;
use crate::parallel::Threads;
use crate::{Error, ErrorKind, Result, sort};
use id_set::{IdSet, wrong_shape};

/// The key of the column that holds each entity's `StableId`.
pub const NAME_KEY: &str = "$name";

/// Which part of the world a section was taken from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ScopeKind {
    /// Everything that can be saved.
    #[default]
    All,
    /// The entities tagged `Persistent`.
    Persistent,
    /// A query or a list, which only the game knows.
    Custom,
}

/// Entities, as rows, with their components and the resources that refer to them.
///
/// Blocks are unpacked only when they are needed, so any method that looks at values can find
/// that one is corrupt.
#[derive(Clone, Default)]
pub struct Section {
    /// Which part of the world it was taken from.
    pub scope: ScopeKind,
    /// The version of the game's data.
    pub data_version: u32,
    /// How many entities it holds.
    pub rows: u32,
    /// The handle that each row had. See [`Section::handles`].
    pub handle_blocks: Vec<Block>,
    /// The entities that it refers to and does not hold.
    pub outside: Vec<Outside>,
    /// The components and resources, in any order.
    pub columns: Vec<Column>,
    /// Every key that the saving game had registered, used or not.
    pub known: Vec<String>,
}

impl Section {
    /// Adds rows without components. A handle of 0 means that the row never had one.
    pub fn push_rows(&mut self, handles: &[u64]) {
        self.handle_blocks.extend(handles.chunks(BLOCK_VALUES).map(Self::handle_block));
        self.rows += handles.len() as u32;
    }

    /// One of [`Section::handle_blocks`].
    pub fn handle_block(handles: &[u64]) -> Block {
        handles::to_columns(handles).into()
    }

    /// The handle that each row had when it was saved, or 0.
    pub fn handles(&self) -> Result<Vec<u64>> {
        let mut handles = Vec::with_capacity(BLOCK_VALUES.min(self.rows as usize));
        let mut seen = IdSet::for_rows(self.rows);
        for block in &self.handle_blocks {
            let columns = block.open(Threads::ONE)?;
            seen.add_each(&columns)?;
            handles.extend(handles::from_columns(&columns).ok_or_else(wrong_shape)?);
        }
        Ok(handles)
    }

    /// Checks that no two rows have one id, keeping none of the handles.
    pub fn check_handles(&self) -> Result<()> {
        let mut seen = IdSet::for_rows(self.rows);
        for block in &self.handle_blocks {
            let columns = block.open(Threads::ONE)?;
            if !handles::consecutive_ids(&columns).is_some_and(|ids| seen.add_if_new(ids)) {
                seen.add_each(&columns)?;
            }
        }
        Ok(())
    }

    /// What the reference with these bits points at, if that lies outside.
    pub fn target(&self, bits: u64) -> Option<&Target> {
        let Reference::Outside(index) = Reference::from_bits(bits)? else { return None };
        self.outside.get(index as usize).map(|outside| &outside.target)
    }

    /// Whether these are the bits of a reference that points at something.
    pub fn is_valid(&self, bits: u64) -> bool {
        match Reference::from_bits(bits) {
            Some(Reference::Row(row)) => row < self.rows,
            Some(Reference::Dangling) => true,
            _ => self.target(bits).is_some(),
        }
    }

    /// The columns of a component.
    pub fn component(&self, key: &str) -> impl Iterator<Item = &Column> {
        self.columns
            .iter()
            .filter(move |column| column.info.role == Role::Component && column.info.key == key)
    }

    /// Each row that has a `StableId`, in order, with that name. No two may have one name.
    pub fn names(&self) -> Result<Vec<(u32, String)>> {
        let mut names = Vec::new();
        let mut seen = HashSet::new();
        for column in self.component(NAME_KEY) {
            let mut rows = column.owners.iter();
            for block in &column.blocks {
                if block.shape()?.kind() != Kind::Str {
                    return Err(corrupt("a StableId is not a string"));
                }
                let values = block.open(Threads::ONE)?.to_values()?;
                for (value, row) in values.into_iter().zip(&mut rows) {
                    let Value::Str(name) = value else { continue };
                    if !seen.insert(name.clone()) {
                        let message = format!("two entities have the StableId {name:?}");
                        return Err(Error::new(ErrorKind::DuplicateId, message));
                    }
                    names.push((row, name));
                }
            }
        }
        sort::by_number(&mut names, |(row, _)| u64::from(*row));
        if names.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(corrupt("an entity has two StableIds"));
        }
        Ok(names)
    }

    /// Names the component and the entity of the value at `index` of `column` in `error`.
    #[cold]
    pub fn locate(&self, error: Error, column: &Column, index: Option<usize>) -> Error {
        let error = error.in_component(&column.info.key);
        match column.rows_at(index).next().flatten() {
            Some(row) => error.in_entity(self.describe_row(row)),
            None => error,
        }
    }

    /// The row's `StableId`, or else its handle, or else its number. This is for a message about
    /// another error, so names or handles that cannot be read are passed over.
    fn describe_row(&self, row: u32) -> String {
        for (named, name) in self.names().unwrap_or_default() {
            if named == row {
                return format!("{name:?}");
            }
        }
        match self.handles().unwrap_or_default().get(row as usize) {
            Some(&handle) if handle != 0 => format!("{}v{}", handle as u32, handle >> 32),
            _ => format!("#{row}"),
        }
    }

    /// Every block.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.handle_blocks.iter().chain(self.columns.iter().flat_map(|column| &column.blocks))
    }

    /// What its blocks count for against the limit on decoded size.
    pub fn weight(&self) -> u64 {
        self.blocks()
            .fold(0, |sum, block| sum.saturating_add(block.weight().max(block.len() as u64)))
    }

    /// Unpacks every block and checks every reference, keeping none of it.
    pub fn verify(&self, threads: Threads) -> Result<()> {
        self.names()?;
        self.check_handles()?;
        for column in &self.columns {
            column.map_blocks(threads, |_, columns| {
                let mut valid = true;
                columns.visit_refs(|_, bits| valid &= self.is_valid(bits))?;
                if valid { Ok(()) } else { Err(corrupt("a reference points at no entity")) }
            })?;
        }
        Ok(())
    }

    /// Compresses the blocks that are not yet compressed that way.
    pub fn compress(&mut self, compression: Compression, threads: Threads) -> Result<()> {
        let packed = layout::pack_all(self.blocks().collect(), compression, threads)?;
        let of_columns = self.columns.iter_mut().flat_map(|column| &mut column.blocks);
        for (block, packed) in self.handle_blocks.iter_mut().chain(of_columns).zip(packed) {
            *block = packed.into();
        }
        Ok(())
    }

    /// A hash of all it holds, however that is compressed.
    pub fn fingerprint(&self, threads: Threads) -> Result<u64> {
        let mut hasher = twox_hash::XxHash3_64::new();
        for piece in layout::write(self, Compression::None, Limits::NONE, threads)? {
            hasher.write(&piece);
        }
        Ok(hasher.finish())
    }

    /// The state hash of its rows and of the columns that `counts` picks, by the handles that
    /// the rows were saved with.
    pub(crate) fn state_hash(&self, counts: fn(&Column) -> bool) -> Result<StateHash> {
        hash::of_section(self, counts)
    }

    /// Takes the components of the rows that are `wanted` out of their columns.
    pub fn take_rows(&mut self, wanted: impl Fn(u32) -> bool) -> Result<Rows> {
        self.take_rows_where(&wanted)
    }

    /// [`Section::take_rows`], compiled once for all its callers.
    fn take_rows_where(&mut self, wanted: &dyn Fn(u32) -> bool) -> Result<Rows> {
        // Each row is looked up once for each column, which is much faster than in `Rows`.
        let mut rows: HashMap<u32, Row> = HashMap::default();
        let values: usize = self.columns.iter().map(|column| column.owners.len()).sum();
        let room = values.div_ceil(self.rows.max(1) as usize).min(10);
        for column in &mut self.columns {
            let info = Arc::new(column.info.clone());
            let owners: Vec<u32> = column.owners.iter().collect();
            let mut taken = Vec::new();
            for (first, block) in column.numbered_blocks() {
                // A resource has a block and no owners.
                let Some(owners) = owners.get(first..first + block.len()) else { break };
                if !owners.iter().any(|row| wanted(*row)) {
                    continue;
                }
                let values = block.open(Threads::ONE)?.to_values()?;
                for ((index, &row), value) in (first..).zip(owners).zip(values) {
                    if wanted(row) {
                        let row = rows.entry(row).or_insert_with(|| Row(Vec::with_capacity(room)));
                        row.0.push((info.clone(), value));
                        taken.push(index);
                    }
                }
            }
            column.remove(&taken, Threads::ONE)?;
        }
        self.columns
            .retain(|column| column.info.role != Role::Component || !column.owners.is_empty());
        let mut sorted = Rows::new();
        sorted.extend(rows);
        Ok(sorted)
    }

    /// Gives rows, which must ascend, these components, which they must not have yet.
    pub fn put_rows(&mut self, rows: impl IntoIterator<Item = (u32, Row)>) -> Result<()> {
        self.put_each_row(&mut rows.into_iter())
    }

    /// [`Section::put_rows`], compiled once for all its callers.
    fn put_each_row(&mut self, rows: &mut dyn Iterator<Item = (u32, Row)>) -> Result<()> {
        let mut by_info: HashMap<Arc<ColumnInfo>, (RowSet, Vec<Value>)> = HashMap::default();
        for (row, Row(components)) in rows {
            for (info, value) in components {
                let (owners, values) = by_info.entry(info).or_default();
                // An alias can give an entity one component twice.
                if !owners.contains(row) {
                    owners.push(row..row + 1);
                    values.push(value);
                }
            }
        }
        // Sorted, so that neither the columns' order nor the first error is chance.
        let mut new_columns = Vec::from_iter(by_info);
        sort::by(&mut new_columns, |a, b| a.0.cmp(&b.0));
        for (info, (owners, values)) in new_columns {
            let new = Column::from_values((*info).clone(), owners, &values)?;
            match self.columns.iter_mut().find(|column| column.info == new.info) {
                Some(column) => column.absorb(&new, Threads::ONE)?,
                None => self.columns.push(new),
            }
        }
        Ok(())
    }

    /// Makes the `kept` rows its only ones, in that order. They must refer to no other row, and
    /// `handles` must be its own.
    pub fn keep_rows(&mut self, kept: &[u32], handles: &[u64]) -> Result<()> {
        let mut new_rows = vec![0; self.rows as usize];
        for (new, old) in (0..).zip(kept) {
            new_rows[*old as usize] = new;
        }
        let renumber = |bits| match Reference::from_bits(bits) {
            Some(Reference::Row(row)) => Reference::Row(new_rows[row as usize]).to_bits(),
            _ => bits,
        };
        for column in self.columns.iter_mut().filter(|it| it.info.role == Role::Component) {
            let mut index_of_row = vec![None; new_rows.len()];
            for (index, row) in (0..).zip(column.owners.iter()) {
                index_of_row[row as usize] = Some(index);
            }
            let (mut owners, mut indices) = (RowSet::default(), Vec::with_capacity(kept.len()));
            for (new, old) in (0..).zip(kept) {
                if let Some(index) = index_of_row[*old as usize] {
                    owners.push(new..new + 1);
                    indices.push(index);
                }
            }
            let all = column.joined()?;
            (column.owners, column.blocks) = (owners, Vec::new());
            for indices in indices.chunks(BLOCK_VALUES) {
                let mut picked = all.pick(indices)?;
                picked.map_refs(renumber)?;
                column.blocks.push(picked.into());
            }
        }
        self.columns.retain(|column| !column.blocks.is_empty());
        sort::by(&mut self.columns, |a, b| a.info.cmp(&b.info));
        self.rows = 0;
        self.handle_blocks.clear();
        self.push_rows(&Vec::from_iter(kept.iter().map(|row| handles[*row as usize])));
        Ok(())
    }

    /// Removes every component of `rows`.
    pub fn clear_rows(&mut self, rows: &BTreeSet<u32>, threads: Threads) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        for column in &mut self.columns {
            column.remove_owners(&|row| rows.contains(&row), threads)?;
        }
        self.columns.retain(|column| !column.blocks.is_empty());
        Ok(())
    }

    /// Removes `rows` and moves the others up. References to them become references to the dead,
    /// a different one for each row.
    pub fn remove_rows(&mut self, rows: &BTreeSet<u32>, threads: Threads) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.clear_rows(rows, threads)?;
        let handles = self.handles()?;
        let mut removal = Removal {
            removed: rows.iter().copied().collect(),
            dead: vec![None; rows.len()],
            handles: &handles,
            outside: &mut self.outside,
        };
        for column in &mut self.columns {
            column.owners = column.owners.iter().filter_map(|row| removal.new_row(row)).collect();
            for block in &mut column.blocks {
                if block.shape()?.may_refer() {
                    let mut columns = Columns::clone(&*block.open(threads)?);
                    columns.map_refs(|bits| removal.new_reference(bits))?;
                    *block = columns.into();
                }
            }
        }
        let mut staying = Vec::new();
        for (row, &handle) in (0..).zip(&handles) {
            if removal.new_row(row).is_some() {
                staying.push(handle);
            }
        }
        self.rows = 0;
        self.handle_blocks.clear();
        self.push_rows(&staying);
        Ok(())
    }

    /// Joins the columns that have the same key and versions, as after a key was renamed.
    /// It is a [`Mismatch`](ErrorKind::Mismatch) if one entity has a value in both, or both are a
    /// resource.
    pub fn join_alike(&mut self, threads: Threads) -> Result<()> {
        sort::by(&mut self.columns, |a, b| a.info.cmp(&b.info));
        while let Some(at) = self.columns.windows(2).position(|pair| pair[0].info == pair[1].info) {
            let twin = self.columns.remove(at + 1);
            let shared = twin.owners.iter().position(|row| self.columns[at].owners.contains(row));
            if shared.is_some() || twin.info.role != Role::Component {
                let message = "the save has two values for it, under different keys or versions";
                return Err(self.locate(Error::new(ErrorKind::Mismatch, message), &twin, shared));
            }
            self.columns[at].absorb(&twin, threads)?;
        }
        Ok(())
    }
}

/// What becomes of rows and references when some rows are removed.
struct Removal<'a> {
    /// Ascending.
    removed: Vec<u32>,
    /// For each removed row that something refers to, its new position in `outside`.
    dead: Vec<Option<u32>>,
    handles: &'a [u64],
    outside: &'a mut Vec<Outside>,
}

impl Removal<'_> {
    fn new_row(&self, row: u32) -> Option<u32> {
        let removed_before = self.removed.binary_search(&row).err()?;
        Some(row - removed_before as u32)
    }

    fn new_reference(&mut self, bits: u64) -> u64 {
        let Some(Reference::Row(row)) = Reference::from_bits(bits) else { return bits };
        let at = match self.removed.binary_search(&row) {
            Ok(at) => at,
            Err(removed_before) => return Reference::Row(row - removed_before as u32).to_bits(),
        };
        let index = self.dead[at].get_or_insert_with(|| {
            self.outside.push(Outside { handle: self.handles[row as usize], target: Target::Dead });
            self.outside.len() as u32 - 1
        });
        Reference::Outside(*index).to_bits()
    }
}
