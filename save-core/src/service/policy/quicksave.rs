//! Decides whether the player may quicksave.

use std::time::Duration;

use super::{Blocker, Situation};
use crate::NonExhaustive;
use crate::service::Refusal;

/// When and where the player may quicksave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuicksaveOptions {
    /// Where it is allowed. Default: always.
    pub rule: QuicksaveRule,
    /// The least time between two quicksaves. Default: 2 s.
    pub cooldown: Duration,
    /// How many slots take turns, at least one. Default: 5.
    pub slots: usize,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

impl Default for QuicksaveOptions {
    fn default() -> Self {
        Self {
            rule: QuicksaveRule::Always,
            cooldown: Duration::from_secs(2),
            slots: 5,
            _non_exhaustive: NonExhaustive::default(),
        }
    }
}

/// Where quicksaving is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuicksaveRule {
    /// Anywhere.
    Always,
    /// Unless [`Blocker::COMBAT`] is set.
    OutOfCombat,
    /// Where the game has called `set_in_safe_zone(true)`.
    SafeZones,
    /// Where the game has called `set_at_checkpoint(true)`.
    CheckpointsOnly,
}

#[derive(Debug, Default)]
pub(crate) struct Quicksave {
    last: Option<Duration>,
}

impl Quicksave {
    pub fn check(
        &self,
        now: Duration,
        options: &QuicksaveOptions,
        at: &Situation,
    ) -> Result<(), Refusal> {
        let left = self.last.and_then(|last| options.cooldown.checked_sub(now - last));
        match (options.rule, left) {
            (QuicksaveRule::OutOfCombat, _) if at.has(Blocker::COMBAT) => Err(Refusal::InCombat),
            (QuicksaveRule::SafeZones, _) if !at.in_safe_zone => Err(Refusal::OutsideSafeZone),
            (QuicksaveRule::CheckpointsOnly, _) if !at.at_checkpoint => {
                Err(Refusal::NotAtCheckpoint)
            }
            (_, Some(left)) if !left.is_zero() => Err(Refusal::Cooldown(left)),
            _ => Ok(()),
        }
    }

    pub fn started(&mut self, now: Duration) {
        self.last = Some(now);
    }

    /// A save that failed does not cost the player a cooldown.
    pub fn failed(&mut self) {
        self.last = None;
    }
}
