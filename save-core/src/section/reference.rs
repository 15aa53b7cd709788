//! What a reference in a section points at.

use serde::{Deserialize, Serialize};

/// A stored reference. Its bits pass for a handle, so that typed code can carry it along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// To a row of the section.
    Row(u32),
    /// To an entry of [`Section::outside`](super::Section::outside).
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
