//! What each launch has added to the profile's sums, in bounded space.
//!
//! A device cannot have one running total under an id of its own: a copied folder would take the
//! id along. So each launch has its own [`Tally`], under a random id. To bound their number, the
//! launches in one folder form a [`Line`], whose oldest tallies that folder adds up into one. A
//! folder starts a new line when it finds that it lies somewhere else than before, or sees another
//! add to its line, so that a line has one keeper.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::join_maps;

/// How many launches of a line stay apart. Where the storage cannot tell a folder from its copy,
/// they merge exactly if either was launched no more often than this before their first merge.
pub(super) const RECENT_LAUNCHES: usize = 100;
/// How many older launches are remembered by id, to tell them from a copy's that arrive late.
pub(super) const REMEMBERED_LAUNCHES: usize = 1000;

/// Ordered by age within a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct LaunchId {
    /// Seconds since 1970, or more if the line has a later launch.
    seconds: u64,
    random: u32,
}

/// Amounts by name. They only ever grow, so the larger of two is the later. What is taken back,
/// by an edit or a negative count, therefore grows apart from what is added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub launches: u64,
    steps: BTreeMap<String, (u64, u64)>,
    counts: BTreeMap<String, (f64, f64)>,
}

impl Tally {
    /// Adds to the progress of an achievement.
    pub fn add_steps(&mut self, name: &str, steps: i128) {
        let (added, taken_back) = self.steps.entry(name.to_owned()).or_default();
        let side = if steps < 0 { taken_back } else { added };
        *side = side.saturating_add(u64::try_from(steps.abs()).unwrap_or(u64::MAX));
    }

    /// Adds to a counter.
    pub fn add_count(&mut self, name: &str, amount: f64) {
        let (added, taken_back) = self.counts.entry(name.to_owned()).or_default();
        let side = if amount < 0.0 { taken_back } else { added };
        *side = finite_sum(*side, amount.abs());
    }

    pub fn steps(&self, name: &str) -> i128 {
        self.steps.get(name).map_or(0, |&(added, back)| i128::from(added) - i128::from(back))
    }

    pub fn count(&self, name: &str) -> f64 {
        self.counts.get(name).map_or(0.0, |(added, back)| added - back)
    }

    pub fn achievements(&self) -> impl Iterator<Item = &String> {
        self.steps.keys()
    }

    pub fn counters(&self) -> impl Iterator<Item = &String> {
        self.counts.keys()
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, u64::saturating_add, finite_sum);
    }

    /// Leaves what this tally has grown by since it was `earlier`.
    pub fn subtract(&mut self, earlier: &Self) {
        self.combine(earlier, u64::saturating_sub, |now, earlier| now - earlier);
    }

    fn join(&mut self, other: &Self) {
        self.combine(other, u64::max, f64::max);
    }

    fn combine(&mut self, other: &Self, whole: fn(u64, u64) -> u64, real: fn(f64, f64) -> f64) {
        self.launches = whole(self.launches, other.launches);
        join_maps(&mut self.steps, &other.steps, |a, b| *a = (whole(a.0, b.0), whole(a.1, b.1)));
        join_maps(&mut self.counts, &other.counts, |a, b| *a = (real(a.0, b.0), real(a.1, b.1)));
    }
}

/// JSON has no infinity.
pub(super) fn finite_sum(a: f64, b: f64) -> f64 {
    (a + b).clamp(f64::MIN, f64::MAX)
}

/// The launches in one folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Line {
    recent: BTreeMap<LaunchId, Tally>,
    /// The sum of all launches that have left `recent`.
    older: Tally,
    /// The newest of those launches.
    older_ids: BTreeSet<LaunchId>,
}

impl Line {
    /// A line that is never added to.
    pub fn closed(tally: Tally) -> Self {
        Self { older: tally, ..Self::default() }
    }

    /// An id that is newer than all in the line, whatever the clock says.
    pub fn next_id(&self, now: u64, random: u32) -> LaunchId {
        let newest = self.recent.keys().chain(&self.older_ids).max();
        let earliest = newest.map_or(0, |id| id.seconds.saturating_add(1));
        LaunchId { seconds: now.max(earliest), random }
    }

    /// Sets what a launch has added so far.
    pub fn enter(&mut self, id: LaunchId, tally: Tally) {
        self.recent.insert(id, tally);
    }

    /// Whether the launch is in the sum of the older ones, and so can no longer grow.
    pub fn has_summed(&self, id: LaunchId) -> bool {
        let is_forgotten = self.older_ids.len() >= REMEMBERED_LAUNCHES
            && self.older_ids.first().is_some_and(|&oldest| id < oldest);
        is_forgotten || self.older_ids.contains(&id)
    }

    /// Only the folder that keeps the line may call this.
    pub fn sum_up_oldest(&mut self) {
        while self.recent.len() > RECENT_LAUNCHES
            && let Some((id, tally)) = self.recent.pop_first()
        {
            self.older.add(&tally);
            self.older_ids.insert(id);
        }
        self.forget_oldest_ids();
    }

    fn forget_oldest_ids(&mut self) {
        while self.older_ids.len() > REMEMBERED_LAUNCHES {
            self.older_ids.pop_first();
        }
    }

    pub fn join(&mut self, other: &Self) {
        self.older.join(&other.older);
        self.older_ids.extend(&other.older_ids);
        self.forget_oldest_ids();

        let mut recent = std::mem::take(&mut self.recent);
        join_maps(&mut recent, &other.recent, Tally::join);
        recent.retain(|&id, _| !self.has_summed(id));
        self.recent = recent;
    }

    pub fn tallies(&self) -> impl Iterator<Item = &Tally> {
        std::iter::once(&self.older).chain(self.recent.values())
    }
}
