//! The whole state of a profile, in the form that merges.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::history::{Line, Tally, finite_sum};
use super::statistic::{Statistic, Unlock};
use super::values::Note;
use super::{Achievement, Profile, join_maps};
use crate::{Error, ErrorKind, Result};

/// The first byte of an encoded ledger. Format 1 was the totals alone.
const FORMAT: u8 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub lines: BTreeMap<u64, Line>,
    unlocks: BTreeMap<String, Unlock>,
    /// The achievements that `advance` has reported as unlocked.
    achieved: BTreeMap<String, Unlock>,
    /// The highest goal that each achievement was advanced towards.
    goals: BTreeMap<String, u64>,
    /// What each statistic was set to. Its counts in `lines` come on top.
    statistics: BTreeMap<String, Statistic>,
}

impl Ledger {
    pub fn join(&mut self, other: &Self) {
        join_maps(&mut self.lines, &other.lines, Line::join);
        join_maps(&mut self.unlocks, &other.unlocks, Unlock::join);
        join_maps(&mut self.achieved, &other.achieved, Unlock::join);
        join_maps(&mut self.goals, &other.goals, |own, other| *own = (*own).max(*other));
        join_maps(&mut self.statistics, &other.statistics, Statistic::join);
    }

    /// The sum of every launch on every device.
    pub fn sums(&self) -> Tally {
        let mut sums = Tally::default();
        for tally in self.lines.values().flat_map(Line::tallies) {
            sums.add(tally);
        }
        sums
    }

    /// What the game and the player see, given the `sums`.
    pub fn totals(&self, sums: &Tally) -> Profile {
        let mut profile =
            Profile { launches: sums.launches, goals: self.goals.clone(), ..Profile::default() };
        for (name, unlock) in &self.unlocks {
            if unlock.get().is_some() {
                profile.unlocks.insert(name.clone(), true);
            }
        }
        for name in sums.achievements() {
            let goal = self.goals.get(name).copied().unwrap_or(u64::MAX);
            let progress = sums.steps(name).clamp(0, goal.into()) as u64;
            profile.achievements.insert(name.clone(), Achievement { progress, unlocked: false });
        }
        for (name, unlock) in &self.achieved {
            if let Some(progress) = unlock.get() {
                profile.achievements.insert(name.clone(), Achievement { progress, unlocked: true });
            }
        }
        for name in sums.counters() {
            profile.statistics.insert(name.clone(), sums.count(name));
        }
        for (name, statistic) in &self.statistics {
            if let Some(value) = statistic.value() {
                profile.statistics.insert(name.clone(), finite_sum(value, sums.count(name)));
            }
        }
        profile
    }

    /// Enters the changes from `old` to `new`, and returns what they add to the `sums`, for the
    /// caller to put in a line.
    pub fn enter(&mut self, sums: &Tally, old: &Profile, new: &Profile) -> Tally {
        let mut added = Tally::default();
        added.launches = new.launches.saturating_sub(old.launches);
        for name in names_in(&old.unlocks, &new.unlocks) {
            if old.is_unlocked(name) != new.is_unlocked(name) {
                let unlock = self.unlocks.entry(name.clone()).or_default();
                unlock.set(new.is_unlocked(name).then_some(0));
            }
        }
        self.enter_achievements(sums, old, new, &mut added);
        self.enter_statistics(sums, old, new, &mut added);
        added
    }

    fn enter_achievements(
        &mut self,
        sums: &Tally,
        old: &Profile,
        new: &Profile,
        added: &mut Tally,
    ) {
        join_maps(&mut self.goals, &new.goals, |own, new| *own = (*own).max(*new));
        for name in names_in(&old.achievements, &new.achievements) {
            if old.achievements.get(name) == new.achievements.get(name) {
                continue;
            }
            let before = old.achievements.get(name).copied().unwrap_or_default();
            let after = new.achievements.get(name).copied().unwrap_or_default();
            if before.unlocked || after.unlocked {
                let achieved = self.achieved.entry(name.clone()).or_default();
                achieved.set(after.unlocked.then_some(after.progress));
            }
            // Measured from the sum, which can lie beyond the goal or, after two devices have
            // each reset it, below zero.
            added.add_steps(name, i128::from(after.progress) - sums.steps(name));
        }
    }

    fn enter_statistics(&mut self, sums: &Tally, old: &Profile, new: &Profile, added: &mut Tally) {
        // The calls that said what they mean. Whatever differs from their outcome was set.
        let mut noted = old.statistics.clone();
        for note in &new.notes {
            match note {
                Note::Counted(name, amount) => {
                    *noted.entry(name.clone()).or_default() += amount;
                    added.add_count(name, *amount);
                }
                Note::Lowered(name, value) => {
                    noted.insert(name.clone(), *value);
                    let counted = sums.count(name) + added.count(name);
                    let statistic = self.statistics.entry(name.clone()).or_default();
                    statistic.lower(finite_sum(*value, -counted));
                }
            }
        }
        for name in names_in(&noted, &new.statistics) {
            if noted.get(name) == new.statistics.get(name) {
                continue;
            }
            let counted = sums.count(name) + added.count(name);
            let statistic = self.statistics.entry(name.clone()).or_default();
            if let Some(&value) = new.statistics.get(name) {
                statistic.set(finite_sum(value, -counted));
                continue;
            }
            statistic.reset();
            if counted != 0.0 {
                added.add_count(name, -counted);
            }
        }
    }

    /// Enters the changes that someone made in the file. A format-1 profile is one such edit, of
    /// an empty ledger.
    pub fn enter_edit(&mut self, edited: &Profile) -> Result<()> {
        let sums = self.sums();
        let added = self.enter(&sums, &self.totals(&sums), edited);
        if added != Tally::default() {
            // Named by its content, so that it counts once however many copies of the file make it.
            let id = XxHash3_64::oneshot(&encode(&(&self.lines, &added))?);
            self.lines.insert(id, Line::closed(added));
        }
        Ok(())
    }
}

fn names_in<'a, V>(a: &'a BTreeMap<String, V>, b: &'a BTreeMap<String, V>) -> BTreeSet<&'a String> {
    a.keys().chain(b.keys()).collect()
}

/// The format's number, `value` in postcard, and a checksum. Equal values give equal bytes.
pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(value, vec![FORMAT])
        .map_err(|error| Error::new(ErrorKind::Unsavable, error))?;
    let checksum = XxHash3_64::oneshot(&bytes);
    bytes.extend(checksum.to_le_bytes());
    Ok(bytes)
}

/// The reverse of [`encode`]. Fails with `Corrupt` or `NewerFormat`.
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let Some((checked @ [format, body @ ..], checksum)) = bytes.split_last_chunk() else {
        return Err(damaged());
    };
    if XxHash3_64::oneshot(checked) != u64::from_le_bytes(*checksum) {
        return Err(damaged());
    }
    if *format > FORMAT {
        let message = format!(
            "a newer release wrote this profile: it has format {format}, and this one reads {FORMAT}"
        );
        return Err(Error::new(ErrorKind::NewerFormat, message));
    }
    postcard::from_bytes(body).map_err(|error| damaged().with_source(error))
}

pub(super) fn damaged() -> Error {
    Error::new(ErrorKind::Corrupt, "the profile's history was altered")
}
