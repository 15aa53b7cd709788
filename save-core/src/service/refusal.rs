//! Why the service says no.

use std::fmt;
use std::time::Duration;

#[cfg(doc)]
use super::QuicksaveRule;
use crate::{Error, ErrorKind};

/// Why a request was not carried out. It is the cause of an [`ErrorKind::Refused`] error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// Saving is switched off.
    Disabled,
    /// No game has been loaded or started.
    NoGame,
    /// A load is under way.
    Loading,
    /// A later load or a new game took this load's place, or the run ended.
    Superseded,
    /// A permadeath run has no earlier point to return to.
    Permadeath,
    /// The running game is no permadeath run.
    NotPermadeath,
    /// The last quicksave was too recent; this much of the cooldown is left.
    Cooldown(Duration),
    /// The rule is [`QuicksaveRule::OutOfCombat`].
    InCombat,
    /// The rule is [`QuicksaveRule::SafeZones`].
    OutsideSafeZone,
    /// The rule is [`QuicksaveRule::CheckpointsOnly`].
    NotAtCheckpoint,
}

impl Refusal {
    /// The reason behind `error`, if it is a refusal.
    pub fn of(error: &Error) -> Option<Self> {
        error.caused_by().copied()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Disabled => "saving is switched off",
            Self::NoGame => "no game has been loaded or started",
            Self::Loading => "a save is being loaded",
            Self::Superseded => "the game moved on before the request was carried out",
            Self::Permadeath => "a permadeath run can only be suspended and resumed",
            Self::NotPermadeath => "the game is not a permadeath run",
            Self::Cooldown(_) => "the last quicksave was a moment ago",
            Self::InCombat => "cannot save during combat",
            Self::OutsideSafeZone => "can only save in a safe zone",
            Self::NotAtCheckpoint => "can only save at a checkpoint",
        })
    }
}

impl std::error::Error for Refusal {}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::new(ErrorKind::Refused, refusal).with_source(refusal)
    }
}
