//! What the player did, noted without any help from the lineage that is under test.

use std::collections::BTreeSet;

use save_hecs::file::Playthrough;

/// Saves go by their names, which are all different.
#[derive(Default)]
pub struct Ledger {
    saves_begun: usize,
    /// Each save that was reported as written.
    pub written: Vec<(String, Playthrough)>,
    /// Knowingly saved over, or deleted.
    pub replaced: BTreeSet<String>,
    /// Lost in a way that is no fault of sync: with its only device, or as a permadeath
    /// save that the player chose against.
    pub forfeited: BTreeSet<String>,
    /// Put away by a device that has been wiped since.
    pub once_kept: BTreeSet<String>,
    pub ended: BTreeSet<Playthrough>,
    pub conflicts: usize,
    pub crashes: usize,
    pub scenes_checked: usize,
}

impl Ledger {
    pub fn next_name(&mut self) -> String {
        self.saves_begun += 1;
        self.saves_begun.to_string()
    }

    /// The saves that are neither in `found` nor gone for a reason.
    pub fn vanished(&self, found: &BTreeSet<String>) -> Vec<&String> {
        let accounted = [found, &self.replaced, &self.forfeited, &self.once_kept];
        let living = self.written.iter().filter(|(_, run)| !self.ended.contains(run));
        let names = living.map(|(name, _)| name);
        names.filter(|name| !accounted.iter().any(|set| set.contains(*name))).collect()
    }
}
