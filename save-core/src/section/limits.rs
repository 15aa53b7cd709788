//! How large a section may be.

use super::Section;
use crate::codec::MAX_DEPTH;
use crate::codec::budget::Budget;
use crate::parallel::Threads;
use crate::{Error, ErrorKind, NonExhaustive, Result};

/// What a load, a comparison or a step takes for each entity, besides its components.
const ENTITY_BYTES: u64 = 128;
/// The same for each name, part of a prefab and the like. A load reads those without a type, so
/// this is twice what one takes of [`Limits::for_untyped_values`].
const OWN_VALUE_BYTES: u64 = 1024;

/// Bounds on what a file may ask of the reader.
///
/// ```
/// use save_hecs::file::{Limits, ReadOptions};
///
/// let limits = Limits { entities: 100_000, ..Default::default() };
/// let for_shared_saves = ReadOptions { limits, ..Default::default() };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of memory for the work on one section: its columns, its entities, and what is made of
    /// them without their types, such as a missing mod's data, a step's values or JSON. The default
    /// is 4 GiB, and 1 GiB on a 32-bit target such as wasm.
    pub memory: u64,
    /// Bytes after decompression. The default is 4 GiB.
    pub decoded_bytes: u64,
    /// Entities. The default is 50 million.
    pub entities: u32,
    /// Levels of nesting within one value. The default, and the most, is 512.
    pub depth: u32,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

impl Limits {
    /// For a look at data that is not being loaded.
    pub(crate) const NONE: Self = Self {
        memory: u64::MAX,
        decoded_bytes: u64::MAX,
        entities: u32::MAX,
        depth: u32::MAX,
        _non_exhaustive: NonExhaustive(()),
    };

    /// The lower of each bound.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            memory: self.memory.min(other.memory),
            decoded_bytes: self.decoded_bytes.min(other.decoded_bytes),
            entities: self.entities.min(other.entities),
            depth: self.depth.min(other.depth),
            ..self
        }
    }

    /// [`Self::check`] for a section that is about to be written. A reader finds the depth as it
    /// unpacks each block, and encoding has only kept to the greatest.
    pub(crate) fn check_for_writing(&self, section: &Section, threads: Threads) -> Result<u64> {
        let weight = self.check(section)?;
        if (self.depth as usize) < MAX_DEPTH {
            for column in &section.columns {
                for block in &column.blocks {
                    let checked = block.check_depth(self.depth, threads);
                    checked.map_err(|error| error.in_component(&column.info.key))?;
                }
            }
        }
        Ok(weight)
    }

    /// Refuses a section that is too large, and otherwise returns its weight.
    pub(crate) fn check(&self, section: &Section) -> Result<u64> {
        let (weight, memory) = (section.weight(), least_memory(section));
        let message = if section.rows > self.entities {
            format!("the save has {} entities, and the limit is {}", section.rows, self.entities)
        } else if weight > self.decoded_bytes {
            format!("the save decodes to {weight} bytes, and the limit is {}", self.decoded_bytes)
        } else if memory > self.memory {
            let limit = self.memory;
            format!("the save takes {memory} bytes to load, and `Limits::memory` is {limit}")
        } else {
            return Ok(weight);
        };
        Err(Error::new(ErrorKind::Limit, message))
    }

    /// Refuses two sections that are too large to be compared.
    pub(crate) fn check_together(&self, sections: [&Section; 2]) -> Result<()> {
        let memory = least_memory(sections[0]).saturating_add(least_memory(sections[1]));
        if memory <= self.memory {
            return Ok(());
        }
        let limit = self.memory;
        let message = format!("the two saves take {memory} bytes, and `Limits::memory` is {limit}");
        Err(Error::new(ErrorKind::Limit, message))
    }

    /// What the untyped values of a section with these `rows` and this `weight` may take: half of
    /// what is left, since most work makes a copy of them.
    pub(crate) fn for_untyped_values(&self, rows: u32, weight: u64) -> Budget {
        let left = self.memory.saturating_sub(typed_memory(rows, weight));
        Budget::new(left / 2, "data without its type")
    }
}

/// The entities, and the data twice: as columns and as the game's values.
fn typed_memory(rows: u32, weight: u64) -> u64 {
    weight.saturating_mul(2).saturating_add(u64::from(rows) * ENTITY_BYTES)
}

/// What any load of `section` takes.
pub(crate) fn least_memory(section: &Section) -> u64 {
    let mut memory = typed_memory(section.rows, section.weight());
    for column in section.columns.iter().filter(|column| column.info.key.starts_with('$')) {
        // A marker has no bytes, and is never read without its type.
        for block in column.blocks.iter().filter(|block| block.weight() > 0) {
            memory = memory.saturating_add(block.len() as u64 * OWN_VALUE_BYTES);
        }
    }
    memory
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: if usize::BITS > 32 { 4 << 30 } else { 1 << 30 },
            decoded_bytes: 4 << 30,
            entities: 50_000_000,
            depth: MAX_DEPTH as u32,
            _non_exhaustive: NonExhaustive(()),
        }
    }
}
