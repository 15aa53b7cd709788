//! Which game a save belongs to, and which saves came before it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sort;

/// How many runs of revisions a save remembers.
const MAX_ANCESTORS: usize = 512;

/// Names one game, from New Game on, across all its saves.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Playthrough(pub u64);

impl fmt::Display for Playthrough {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Names one write of one slot, on any device.
///
/// Saves that one process writes to a slot in a row share a `run`, so a whole
/// session of autosaves takes one entry in [`Lineage::ancestors`].
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Revision {
    /// A random number; 0 in a file that no slot has held.
    pub run: u64,
    /// The position in the run. Each step replaced the one before.
    pub step: u32,
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", self.run, self.step)
    }
}

/// A save's place in history. Slots fill it in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// The game that the save belongs to.
    pub playthrough: Playthrough,
    /// This save.
    pub revision: Revision,
    /// What the running game had last loaded or written, in whichever slot. The revision 0-0
    /// marks a save that nobody has played: see [`Lineage::is_played`].
    pub parent: Option<Revision>,
    /// The last revision of each earlier run that this save replaces in its slot,
    /// most recent first, up to 512.
    pub ancestors: Vec<Revision>,
    /// Higher than that of every save in the store at the time, whatever the clock said.
    pub order: u64,
    /// An autosave or a quicksave, not a save into a slot that the player chose.
    pub automatic: bool,
    /// The save never gets a backup, a copy or a place in the trash.
    pub permadeath: bool,
}

impl Lineage {
    /// Whether somebody played to reach this save. An import, a file that no slot has held, and
    /// the autosave of a new game in which nothing happened were not played. Whatever their
    /// order, Continue prefers any save that was.
    pub fn is_played(&self) -> bool {
        self.revision.run != 0 && self.parent != Some(Revision::default())
    }

    pub(crate) fn mark_unplayed(&mut self) {
        self.parent = Some(Revision::default());
    }

    pub(crate) fn mark_played(&mut self) {
        self.parent.take_if(|parent| *parent == Revision::default());
    }

    /// Whether this save is `revision` or replaces it, directly or through others.
    ///
    /// A `true` is certain. Revisions more than 512 runs back are forgotten and give `false`.
    pub fn includes(&self, revision: Revision) -> bool {
        let covers = |known: &Revision| known.run == revision.run && known.step >= revision.step;
        revision.run != 0 && (covers(&self.revision) || self.ancestors.iter().any(covers))
    }

    /// Records that this save replaces `other` and all that `other` replaced.
    pub fn supersede(&mut self, other: &Lineage) {
        let theirs = std::iter::once(&other.revision).chain(&other.ancestors);
        // Merged by age, so that the cap drops the oldest of both sides.
        let mut by_age: Vec<(usize, Revision)> =
            theirs.copied().enumerate().chain(self.ancestors.drain(..).enumerate()).collect();
        sort::by_number(&mut by_age, |&(age, _)| age as u64);
        for (_, revision) in by_age {
            let room = self.ancestors.len() < MAX_ANCESTORS;
            match self.ancestors.iter_mut().find(|known| known.run == revision.run) {
                Some(known) => known.step = known.step.max(revision.step),
                None if room && revision.run != 0 && revision.run != self.revision.run => {
                    self.ancestors.push(revision);
                }
                None => {}
            }
        }
    }
}
