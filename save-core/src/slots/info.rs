//! What slots tell about their saves.

use super::game::{Seen, Tick};
use super::judge::Judge;
use crate::file::{Content, Lineage, Meta, PackFile, Rank};
use crate::{Error, ErrorKind, Result, Snapshot};

/// One line of a save menu.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SlotInfo {
    /// The name of the slot.
    pub slot: String,
    /// The size of the file in bytes, without the [packs](Meta::packs) that it shares.
    pub size: u64,
    /// The metadata, unless it cannot be read.
    pub meta: Option<Meta>,
    /// Why the file cannot be loaded.
    pub problem: Option<Error>,
    /// The prefabs and scenes that the save needs and the game lacks, as when a mod is missing.
    pub missing: Vec<Content>,
    /// The file has a name that the slots do not write.
    pub(super) is_copied_in: bool,
    /// It is a second file of a permadeath run.
    pub(super) is_copy_of_run: bool,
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
    /// The storage fails on it, or the game has no way to migrate it or refuses one of its keys.
    Unreadable,
    /// The file is good, and a restore will refuse it for lack of [`SlotInfo::missing`].
    MissingContent,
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

/// Whether `error` would make a slot [`SlotStatus::Damaged`].
pub(crate) fn is_damage(error: &Error) -> bool {
    SlotStatus::of(error) == SlotStatus::Damaged
}

impl SlotInfo {
    /// The kind of [`Self::problem`].
    pub fn status(&self) -> SlotStatus {
        match &self.problem {
            None => SlotStatus::Good,
            Some(_) if !self.missing.is_empty() => SlotStatus::MissingContent,
            Some(problem) => SlotStatus::of(problem),
        }
    }

    /// Notes what the game lacks to restore a save that is otherwise good. Only a menu is told:
    /// such a save is loaded, replaced and synced like any other.
    pub(super) fn note_missing_content(&mut self, judge: &dyn Judge) {
        let (Some(meta), None) = (&self.meta, &self.problem) else { return };
        if let Err(problem) = judge.can_restore(meta) {
            self.problem = Some(problem.in_slot(&self.slot));
        }
        if meta.needs.is_empty() {
            return;
        }
        self.missing = judge.missing_content(meta);
        if !self.missing.is_empty() {
            let names: Vec<String> = self.missing.iter().map(|it| format!("the {it}")).collect();
            let message = format!("it needs what is not registered: {}", names.join(", "));
            self.problem = Some(Error::new(ErrorKind::NotFound, message).in_slot(&self.slot));
        }
    }

    /// The save's place in history, unless the metadata cannot be read.
    pub fn lineage(&self) -> Option<&Lineage> {
        self.meta.as_ref().map(|meta| &meta.lineage)
    }

    /// The other files that hold its stored scenes.
    pub(crate) fn packs(&self) -> &[PackFile] {
        self.meta.as_ref().map_or(&[], |meta| &meta.packs)
    }

    pub(super) fn of(slot: &str, size: u64, meta: Meta) -> Self {
        Self {
            slot: slot.to_owned(),
            size,
            meta: Some(meta),
            problem: None,
            missing: Vec::new(),
            is_copied_in: false,
            is_copy_of_run: false,
        }
    }

    pub(super) fn failed(slot: &str, size: u64, problem: Error) -> Self {
        let problem = Some(problem.in_slot(slot));
        Self {
            slot: slot.to_owned(),
            size,
            meta: None,
            problem,
            missing: Vec::new(),
            is_copied_in: false,
            is_copy_of_run: false,
        }
    }

    pub(super) fn mark_as_copied_in(&mut self) {
        self.is_copied_in = true;
        if self.meta.as_mut().is_some_and(|meta| disown(&mut meta.lineage).is_err()) {
            self.mark_as_copy_of_run();
        }
    }

    pub(super) fn mark_as_copy_of_run(&mut self) {
        self.is_copy_of_run = true;
        self.problem.get_or_insert(copy_of_a_run().in_slot(&self.slot));
    }

    /// Whether the file was put into the folder by something other than slots.
    pub(super) fn is_from_outside(&self) -> bool {
        self.is_copied_in || self.lineage().is_some_and(|lineage| lineage.revision.run == 0)
    }

    pub(super) fn is_unplayed(&self) -> bool {
        self.lineage().is_some_and(|lineage| !lineage.is_played())
    }

    pub(super) fn is_damaged(&self) -> bool {
        self.status() == SlotStatus::Damaged
    }

    pub(super) fn is_permadeath(&self) -> bool {
        self.lineage().is_some_and(|lineage| lineage.permadeath)
    }

    pub(crate) fn rank(&self) -> Option<Rank> {
        self.meta.as_ref().map(Meta::rank)
    }
}

/// Takes from a file that was copied in its place in history, which belongs to the slot that it
/// was copied from.
///
/// # Errors
///
/// If it is the save of a permadeath run.
pub(super) fn disown(lineage: &mut Lineage) -> Result<()> {
    let Lineage { playthrough, order, permadeath, .. } = *lineage;
    *lineage = Lineage { playthrough, order, permadeath, ..Lineage::default() };
    if permadeath { Err(copy_of_a_run()) } else { Ok(()) }
}

pub(super) fn copy_of_a_run() -> Error {
    Error::new(ErrorKind::Refused, "a permadeath save cannot be copied")
}

/// A save that was read from a slot.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The save.
    pub snapshot: Snapshot,
    /// The slot that it came from.
    pub slot: String,
    /// Set if a later save than this one was lost: what is wrong with that one.
    pub fell_back: Option<Error>,
    /// Whether the snapshot is a backup of `slot`.
    pub(super) is_backup: bool,
    pub(super) seen: Seen,
    pub(super) began: Tick,
}

impl Loaded {
    pub(super) fn rank(&self) -> Rank {
        self.snapshot.meta().rank()
    }
}

/// Where a save lies that is no longer in its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    /// Earlier generations of the slots.
    Backups,
    /// Deleted saves, and damaged ones that were saved over.
    Trash,
    /// Originals, and the losers of conflicts. Nothing removes them but [`discard`](super::Slots::discard).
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
