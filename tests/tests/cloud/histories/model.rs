//! What the players did, noted without any help from the lineage that is under test.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use save_hecs::file::{Meta, Playthrough};

use crate::simulation::Counts;

/// Tells the story of a history that is run alone.
macro_rules! tell {
    ($($words:tt)*) => {
        if *$crate::histories::model::IS_ALONE {
            println!($($words)*);
        }
    };
}
pub(super) use tell;

pub static IS_ALONE: LazyLock<bool> =
    LazyLock::new(|| std::env::var("HISTORIES").is_ok_and(|count| count == "1"));

/// One moment of play. Each is the child of the one before, and a save is named for its moment.
pub type Moment = usize;

pub fn moment_of(meta: &Meta) -> Moment {
    meta.name.parse().expect("a save is named for its moment")
}

#[derive(Default)]
pub struct Model {
    /// For each moment, its parent and the process that played it.
    moments: Vec<(Option<Moment>, usize)>,
    /// Each save that was reported as written.
    pub saved: Vec<(Moment, Playthrough)>,
    /// Saves that a player could see when beginning, loading or choosing, and so may replace, and
    /// those that were deleted or damaged.
    pub forfeited: BTreeSet<Moment>,
    /// Runs in which a player has died, or whose save a player has deleted.
    pub ended: BTreeSet<Playthrough>,
    /// The playthroughs of which some file has had a bit flipped.
    pub damaged: BTreeSet<Playthrough>,
    /// Whether the games have scenes in packs.
    pub has_scenes: bool,
    pub counts: Counts,
    processes: usize,
}

impl Model {
    pub fn new(has_scenes: bool) -> Self {
        Self { has_scenes, ..Self::default() }
    }

    pub fn next_process(&mut self) -> usize {
        self.processes += 1;
        self.processes
    }

    pub fn next_moment(&mut self, parent: Option<Moment>, process: usize) -> Moment {
        tell!("process {process} plays from {parent:?} to {}", self.moments.len());
        self.moments.push((parent, process));
        self.moments.len() - 1
    }

    /// Whether `later` is `earlier`, or was played on from it.
    pub fn follows(&self, later: Moment, earlier: Moment) -> bool {
        std::iter::successors(Some(later), |&at| self.moments[at].0).any(|at| at == earlier)
    }

    pub fn forfeit_all_of(&mut self, process: usize) {
        let own = (0..self.moments.len()).filter(|&moment| self.moments[moment].1 == process);
        self.forfeited.extend(own);
    }

    pub fn count(&mut self, what: &'static str) {
        tell!("({what})");
        *self.counts.entry(what).or_default() += 1;
    }

    /// The saves that are not in `found`, were not played on from, and are not gone for a reason.
    pub fn vanished(&self, found: &BTreeSet<Moment>) -> Vec<Moment> {
        let living = self.saved.iter().filter(|(_, playthrough)| !self.ended.contains(playthrough));
        let accounted: Vec<Moment> = found.union(&self.forfeited).copied().collect();
        let moments = living.map(|(moment, _)| *moment);
        moments.filter(|&moment| !accounted.iter().any(|&it| self.follows(it, moment))).collect()
    }
}
