//! How large a section may be.

use super::Section;
use crate::codec::MAX_DEPTH;
use crate::parallel::Threads;
use crate::{Error, ErrorKind, NonExhaustive, Result};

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
        decoded_bytes: u64::MAX,
        entities: u32::MAX,
        depth: u32::MAX,
        _non_exhaustive: NonExhaustive(()),
    };

    /// The lower of each bound.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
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
                    let checked = block.check_depth(self.depth as usize, threads);
                    checked.map_err(|error| error.in_component(&column.info.key))?;
                }
            }
        }
        Ok(weight)
    }

    /// Refuses a section that is too large, and otherwise returns its weight.
    pub(crate) fn check(&self, section: &Section) -> Result<u64> {
        let weight = section.weight();
        let message = if section.rows > self.entities {
            format!("the save has {} entities, and the limit is {}", section.rows, self.entities)
        } else if weight > self.decoded_bytes {
            format!("the save decodes to {weight} bytes, and the limit is {}", self.decoded_bytes)
        } else {
            return Ok(weight);
        };
        Err(Error::new(ErrorKind::Limit, message))
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            decoded_bytes: 4 << 30,
            entities: 50_000_000,
            depth: MAX_DEPTH as u32,
            _non_exhaustive: NonExhaustive(()),
        }
    }
}
