//! A set of entities whose references make sense on their own.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::id_set::IdSet;
use super::{Column, Role};
use crate::codec::{BLOCK_VALUES, Block, Columns, Kind, Value, corrupt};
use crate::parallel::Threads;
use crate::{Error, ErrorKind, Result};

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

/// A stored reference. Its bits pass for a handle, so that typed code can carry it along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// To a row of the section.
    Row(u32),
    /// To an entry of [`Section::outside`].
    Outside(u32),
    /// The handle that stands for no entity.
    Dangling,
}

impl Reference {
    /// The bits in a column.
    #[inline]
    pub fn to_bits(self) -> u64 {
        match self {
            Self::Row(row) => 1 << 32 | u64::from(row),
            Self::Outside(index) => 2 << 32 | u64::from(index),
            Self::Dangling => u64::MAX,
        }
    }

    /// The reverse of [`Reference::to_bits`].
    #[inline]
    pub fn from_bits(bits: u64) -> Option<Self> {
        match bits >> 32 {
            1 => Some(Self::Row(bits as u32)),
            2 => Some(Self::Outside(bits as u32)),
            _ => (bits == u64::MAX).then_some(Self::Dangling),
        }
    }
}

/// An entity that a section refers to and does not hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outside {
    /// Its handle when the section was saved, or 0 if it had none.
    pub handle: u64,
    /// What it was.
    pub target: Target,
}

/// What a reference that leaves its section pointed at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    /// An entity that was already gone.
    Dead,
    /// An entity that was alive, and had no name to find it by.
    Unsaved,
    /// The entity with this `StableId`.
    Named(String),
}

impl Target {
    /// The `StableId`, if it has one.
    pub fn name(&self) -> Option<&str> {
        if let Self::Named(name) = self { Some(name) } else { None }
    }
}

/// Entities, as rows, with their components and the resources that refer to them.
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
        Columns::from_handles(handles).into()
    }

    /// The handle that each row had when it was saved, or 0.
    ///
    /// # Errors
    ///
    /// As [`Section::check_handles`].
    pub fn handles(&self) -> Result<Vec<u64>> {
        let (mut handles, mut seen) = (Vec::new(), IdSet::default());
        for block in &self.handle_blocks {
            seen.add_each(&*block.open(Threads::ONE)?, |handle| handles.push(handle))?;
        }
        Ok(handles)
    }

    /// Checks the rows' handles, keeping none.
    ///
    /// # Errors
    ///
    /// If a block is corrupt or two rows have one id.
    pub fn check_handles(&self) -> Result<()> {
        let mut seen = IdSet::default();
        for block in &self.handle_blocks {
            let columns = block.open(Threads::ONE)?;
            if !columns.consecutive_ids().is_some_and(|ids| seen.add_if_new(ids)) {
                seen.add_each(&columns, drop)?;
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

    /// Each row that has a `StableId`, in order, with that name.
    ///
    /// # Errors
    ///
    /// If a block is corrupt or two rows have one name.
    pub fn names(&self) -> Result<Vec<(u32, String)>> {
        let (mut names, mut seen) = (Vec::new(), HashSet::new());
        for column in self.component(NAME_KEY) {
            let mut rows = column.owners.iter();
            for block in &column.blocks {
                if block.shape()?.kind() != Kind::Str {
                    return Err(corrupt("a StableId is not a string"));
                }
                for (value, row) in
                    block.open(Threads::ONE)?.to_values()?.into_iter().zip(&mut rows)
                {
                    let Value::Str(name) = value else { continue };
                    if !seen.insert(name.clone()) {
                        return Err(Error::new(
                            ErrorKind::DuplicateId,
                            format_args!("two entities have the StableId {name:?}"),
                        ));
                    }
                    names.push((row, name));
                }
            }
        }
        names.sort_by_key(|(row, _)| *row);
        if names.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(corrupt("an entity has two StableIds"));
        }
        Ok(names)
    }

    /// Names the component and the entity of the value at `index` of `column` in `error`.
    #[cold]
    pub fn locate(&self, error: Error, column: &Column, index: Option<usize>) -> Error {
        let error = error.in_component(&column.info.key);
        let Some(row) = column.rows_at(index).next().flatten() else { return error };
        let name =
            self.names().ok().and_then(|names| names.into_iter().find(|(named, _)| *named == row));
        let handle =
            || self.handles().ok()?.get(row as usize).copied().filter(|&handle| handle != 0);
        match name {
            Some((_, name)) => error.in_entity(format_args!("{name:?}")),
            None => match handle() {
                Some(handle) => error.in_entity(format_args!("{}v{}", handle as u32, handle >> 32)),
                None => error.in_entity(format_args!("#{row}")),
            },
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
    ///
    /// # Errors
    ///
    /// If anything is corrupt.
    pub fn verify(&self, threads: Threads) -> Result<()> {
        self.names()?;
        self.check_handles()?;
        for column in &self.columns {
            column.map_blocks(threads, |_, columns| {
                let mut valid = true;
                columns.visit_refs(|_, bits| valid &= self.is_valid(bits))?;
                valid.then_some(()).ok_or_else(|| corrupt("a reference points at no entity"))
            })?;
        }
        Ok(())
    }
}
