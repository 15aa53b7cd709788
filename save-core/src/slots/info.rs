//! What slots tell about their saves.

use super::session::Seen;
use crate::file::{Lineage, Meta};
use crate::{Error, ErrorKind, Snapshot};

/// One line of a save menu.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SlotInfo {
    /// The name of the slot.
    pub slot: String,
    /// The size of the file in bytes.
    pub size: u64,
    /// The metadata, unless it cannot be read.
    pub meta: Option<Meta>,
    /// Why the file cannot be loaded.
    pub problem: Option<Error>,
}

/// Whether a save can be loaded, as far as its front tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SlotStatus {
    /// It can.
    Good,
    /// It is cut short, altered or gone. A load falls back to a backup.
    Damaged,
    /// A newer version of the game wrote it.
    TooNew,
    /// The keys do not fit it.
    Locked,
    /// The storage fails on it, or the game has no way to migrate it.
    Unreadable,
}

impl SlotStatus {
    pub(crate) fn of(problem: &Error) -> Self {
        match problem.kind() {
            ErrorKind::Truncated | ErrorKind::Corrupt | ErrorKind::Foreign => Self::Damaged,
            ErrorKind::NewerFormat | ErrorKind::NewerGame => Self::TooNew,
            ErrorKind::WrongKey | ErrorKind::NotEncrypted => Self::Locked,
            _ => Self::Unreadable,
        }
    }
}

impl SlotInfo {
    /// The kind of [`Self::problem`].
    pub fn status(&self) -> SlotStatus {
        self.problem.as_ref().map_or(SlotStatus::Good, SlotStatus::of)
    }

    /// The save's place in history, unless the metadata cannot be read.
    pub fn lineage(&self) -> Option<&Lineage> {
        self.meta.as_ref().map(|meta| &meta.lineage)
    }

    pub(super) fn failed(slot: &str, size: u64, problem: Error) -> Self {
        Self { slot: slot.to_owned(), size, meta: None, problem: Some(problem.in_slot(slot)) }
    }

    pub(super) fn is_damaged(&self) -> bool {
        self.status() == SlotStatus::Damaged
    }

    pub(super) fn is_permadeath(&self) -> bool {
        self.lineage().is_some_and(|lineage| lineage.permadeath)
    }

    pub(super) fn order(&self) -> Option<u64> {
        self.lineage().map(|lineage| lineage.order)
    }
}

/// A save that was read from a slot.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The save.
    pub snapshot: Snapshot,
    /// The slot that it came from.
    pub slot: String,
    /// Set if this is an earlier save than the one asked for: what is wrong with that one.
    pub fell_back: Option<Error>,
    /// Whether the snapshot is a backup of `slot`.
    pub(super) recovered: bool,
    pub(super) seen: Seen,
}

/// Where a save lies that is no longer in its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    /// Earlier generations of the slots.
    Backups,
    /// Deleted saves, and damaged ones that were saved over.
    Trash,
    /// Originals that nothing removes but [`discard`](super::Slots::discard).
    Kept,
}

/// A save on a [`Shelf`].
#[derive(Clone, Debug)]
pub struct Archived {
    /// The save, with the slot that it was in.
    pub info: SlotInfo,
    /// Where it lies.
    pub shelf: Shelf,
    pub(super) key: String,
}
