//! Rewind, rollback netcode and replays.
//!
//! | to | use |
//! |---|---|
//! | go back a few ticks, in memory | [`Checkpoints`] |
//! | continue identically from a file | [`SnapshotOptions::exact`](crate::SnapshotOptions::exact) |
//! | notice that two games have drifted apart | [`state_hash`](crate::SaveWorld::state_hash) |
//! | find out where | [`first_difference`] |
//! | record a run and verify it | [`CommandLog`] |

pub(crate) mod hash;
pub(crate) mod inexact;

#[cfg(feature = "rollback")]
mod checkpoint;
#[cfg(feature = "rollback")]
mod conflicts;
#[cfg(feature = "rollback")]
mod difference;
#[cfg(feature = "rollback")]
mod exact;
#[cfg(feature = "rollback")]
mod record;
#[cfg(feature = "rollback")]
mod replay;
#[cfg(feature = "rollback")]
mod saved_handles;

#[cfg(feature = "rollback")]
pub use self::{
    checkpoint::Checkpoints,
    difference::first_difference,
    replay::{CommandLog, Replayed},
};
