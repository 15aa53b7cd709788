//! Values that are set rather than added to, and how two copies of one merge without a clock.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// A statistic that is never summed.
///
/// While it only rises, as a high score does, the highest copy wins. While it falls to new lows,
/// as a best time does, the lowest wins. Any other change is a turn, which outranks all copies
/// from before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Statistic {
    turns: u64,
    is_falling: bool,
    /// The lowest and the highest value since the last turn. `None` after a reset.
    range: Option<(f64, f64)>,
}

impl Statistic {
    pub fn value(&self) -> Option<f64> {
        self.range.map(|(low, high)| if self.is_falling { low } else { high })
    }

    pub fn set(&mut self, value: f64) {
        let Some((low, high)) = self.range else {
            self.range = Some((value, value));
            return;
        };
        if value < low {
            self.lower(value);
        } else if !self.is_falling && value >= high {
            self.range = Some((low, value));
        } else {
            self.reset();
            self.range = Some((value, value));
        }
    }

    /// Sets a value of which the game has said that lower is better.
    pub fn lower(&mut self, value: f64) {
        self.is_falling = true;
        self.widen((value, value));
    }

    pub fn reset(&mut self) {
        *self = Self { turns: self.turns.saturating_add(1), is_falling: false, range: None };
    }

    pub fn join(&mut self, other: &Self) {
        match self.turns.cmp(&other.turns) {
            Ordering::Greater => {}
            Ordering::Less => *self = *other,
            Ordering::Equal => {
                self.is_falling |= other.is_falling;
                if let Some(range) = other.range {
                    self.widen(range);
                }
            }
        }
    }

    fn widen(&mut self, (low, high): (f64, f64)) {
        let (own_low, own_high) = self.range.unwrap_or((low, high));
        // `min` and `max` may pick either of 0 and -0, and equal states must have equal bytes.
        let low = std::cmp::min_by(own_low, low, f64::total_cmp);
        let high = std::cmp::max_by(own_high, high, f64::total_cmp);
        self.range = Some((low, high));
    }
}

/// Whether something is unlocked. Of two copies the one that has changed more often wins, so an
/// unlock beats a copy that never had it, and only taking it back on purpose beats an unlock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Unlock {
    changes: u64,
    /// For an achievement, the progress with which it was unlocked.
    progress: u64,
}

impl Unlock {
    /// The progress, if it is unlocked.
    pub fn get(&self) -> Option<u64> {
        (self.changes % 2 == 1).then_some(self.progress)
    }

    pub fn set(&mut self, unlocked_with: Option<u64>) {
        if self.get().is_some() != unlocked_with.is_some() {
            self.changes = self.changes.saturating_add(1);
        }
        self.progress = unlocked_with.unwrap_or_default();
    }

    pub fn join(&mut self, other: &Self) {
        *self = (*self).max(*other);
    }
}
