//! What a player has achieved over all playthroughs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Achievements, unlocks and statistics. It outlives every slot.
///
/// ```
/// use save_core::store::{Documents, MemoryStorage};
///
/// let mut profile = Documents::new(MemoryStorage::new()).open_profile()?;
/// assert!(!profile.update(|profile| profile.advance("slayer", 60, 100))?);
/// assert!(profile.update(|profile| profile.advance("slayer", 60, 100))?);
/// assert!(!profile.update(|profile| profile.advance("slayer", 60, 100))?);
/// # Ok::<(), save_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    launches: u64,
    achievements: BTreeMap<String, Achievement>,
    /// A map rather than a set, so that the unlocks of two processes merge key by key.
    unlocks: BTreeMap<String, bool>,
    statistics: BTreeMap<String, f64>,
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

    pub(super) fn count_launch(&mut self) {
        self.launches = self.launches.saturating_add(1);
    }

    /// Adds `steps` towards `goal`, and returns `true` the one time that this unlocks it.
    pub fn advance(&mut self, achievement: &str, steps: u64, goal: u64) -> bool {
        let achievement = self.achievements.entry(achievement.to_owned()).or_default();
        if achievement.unlocked {
            return false;
        }
        achievement.progress = achievement.progress.saturating_add(steps).min(goal);
        achievement.unlocked = achievement.progress == goal;
        achievement.unlocked
    }

    /// The state of an achievement; all zero if it was never advanced.
    pub fn achievement(&self, name: &str) -> Achievement {
        self.achievements.get(name).copied().unwrap_or_default()
    }

    /// Every achievement that was advanced, by name.
    pub fn achievements(&self) -> impl Iterator<Item = (&str, Achievement)> {
        self.achievements.iter().map(|(name, achievement)| (name.as_str(), *achievement))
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

    /// A statistic, to add to it or to set a record.
    pub fn statistic_mut(&mut self, name: &str) -> &mut f64 {
        self.statistics.entry(name.to_owned()).or_default()
    }
}
