//! When to save. Each policy is a state machine that is told the time and does no I/O.
//!
//! `autosave` collects triggers and `quicksave` checks the player's wish, both against the
//! `blockers` that the game has set. `outcomes` remembers how the saves went, for the indicator.

mod autosave;
mod blockers;
mod outcomes;
mod play_time;
mod quicksave;

pub(super) use autosave::Autosave;
pub use autosave::{AutosaveOptions, Indicator, Trigger};
pub use blockers::{Blocker, Situation};
pub(super) use outcomes::Outcomes;
pub(super) use play_time::PlayTime;
pub(super) use quicksave::Quicksave;
pub use quicksave::{QuicksaveOptions, QuicksaveRule};
