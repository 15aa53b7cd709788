//! Storage that starts late, goes away and changes hands.
//!
//! A `player` is whose saves are wanted, and opening gives them behind a `guard`, which refuses all
//! work once the account is another. The `link` watches from the game thread, tells the game, and
//! times the retries.

mod guard;
mod link;
mod player;

pub(super) use guard::{profile_changed, unavailable};
pub(super) use link::{Link, Observed};
pub(super) use player::{Account, Opened, Player};
