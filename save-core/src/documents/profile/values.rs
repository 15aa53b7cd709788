//! What a player has achieved over all playthroughs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Achievements, unlocks and statistics. It outlives every slot, and merges with the profile
/// of the player's other devices and of other running copies of the game.
///
/// ```
/// use save_hecs::store::{Documents, MemoryStorage};
///
/// let mut profile = Documents::new(MemoryStorage::new()).open_profile()?;
/// assert!(!profile.update(|profile| profile.advance("slayer", 60, 100))?);
/// assert!(profile.update(|profile| profile.advance("slayer", 60, 100))?);
/// assert!(!profile.update(|profile| profile.advance("slayer", 60, 100))?);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub(super) launches: u64,
    pub(super) achievements: BTreeMap<String, Achievement>,
    pub(super) unlocks: BTreeMap<String, bool>,
    pub(super) statistics: BTreeMap<String, f64>,
    /// The goal of each achievement, to tell when the progress of two devices has reached it.
    #[serde(skip)]
    pub(super) goals: BTreeMap<String, u64>,
    /// Taken by the document at the end of each update.
    #[serde(skip)]
    pub(super) notes: Vec<Note>,
}

/// What a change to a statistic meant, which its new value does not tell.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Note {
    Counted(String, f64),
    Lowered(String, f64),
}

/// How far the player is with one achievement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Achievement {
    /// The steps so far, at most the goal that unlocked it.
    pub progress: u64,
    /// Whether the goal was reached. It stays so if a patch raises the goal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unlocked: bool,
}

impl Profile {
    /// How often the profile has been opened, this time included.
    pub fn launches(&self) -> u64 {
        self.launches
    }

    /// Adds `steps` towards `goal`, and returns `true` the one time that this unlocks it.
    /// If the steps of several devices have reached the goal together, that is the next call.
    pub fn advance(&mut self, achievement: &str, steps: u64, goal: u64) -> bool {
        let was_reached = self.achievement(achievement).unlocked;
        let state = self.achievements.entry(achievement.to_owned()).or_default();
        if state.unlocked {
            return false;
        }
        if !was_reached {
            state.progress = state.progress.saturating_add(steps).min(goal);
            self.goals.insert(achievement.to_owned(), goal);
        }
        state.unlocked = was_reached || state.progress == goal;
        state.unlocked
    }

    /// The state of an achievement; all zero if it was never advanced.
    pub fn achievement(&self, name: &str) -> Achievement {
        let Some(&Achievement { progress, unlocked }) = self.achievements.get(name) else {
            return Achievement::default();
        };
        let is_reached = self.goals.get(name).is_some_and(|&goal| progress >= goal);
        Achievement { progress, unlocked: unlocked || is_reached }
    }

    /// Every achievement that was advanced, by name.
    pub fn achievements(&self) -> impl Iterator<Item = (&str, Achievement)> {
        self.achievements.keys().map(|name| (name.as_str(), self.achievement(name)))
    }

    /// Unlocks a character, a level or the like, and returns whether that is new.
    pub fn unlock(&mut self, name: &str) -> bool {
        self.unlocks.insert(name.to_owned(), true) != Some(true)
    }

    /// Whether `name` is unlocked.
    pub fn is_unlocked(&self, name: &str) -> bool {
        self.unlocks.get(name) == Some(&true)
    }

    /// The value of a statistic; 0 until it is set.
    pub fn statistic(&self, name: &str) -> f64 {
        self.statistics.get(name).copied().unwrap_or_default()
    }

    /// Adds to a counter, such as the distance walked. The amounts from all devices add up.
    pub fn count(&mut self, name: &str, amount: f64) {
        *self.statistic_mut(name) += amount;
        self.notes.push(Note::Counted(name.to_owned(), amount));
    }

    /// Keeps the highest `value` from any device, and returns whether this one is a new record.
    pub fn record_highest(&mut self, name: &str, value: f64) -> bool {
        let is_record = self.statistics.get(name).is_none_or(|&record| value > record);
        if is_record {
            *self.statistic_mut(name) = value;
        }
        is_record
    }

    /// Keeps the lowest `value` from any device, and returns whether this one is a new record.
    pub fn record_lowest(&mut self, name: &str, value: f64) -> bool {
        let is_record = self.statistics.get(name).is_none_or(|&record| value < record);
        if is_record {
            *self.statistic_mut(name) = value;
            self.notes.push(Note::Lowered(name.to_owned(), value));
        }
        is_record
    }

    /// A statistic, to set it to anything. It could be a best time, so it is never summed: of two
    /// devices' values the higher is kept, or the lower if it has been falling. A counter takes
    /// [`Self::count`] instead.
    pub fn statistic_mut(&mut self, name: &str) -> &mut f64 {
        self.statistics.entry(name.to_owned()).or_default()
    }
}
