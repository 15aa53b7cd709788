//! Rewind, rollback netcode and replays.
//!
//! | to | use |
//! |---|---|
//! | go back a few ticks, in memory | [`Checkpoints`] |
//! | continue identically from a file | [`SnapshotOptions::exact`](crate::SnapshotOptions::exact) |
//! | notice that two games have drifted apart | [`state_hash`](crate::SaveWorld::state_hash) |
//! | find out where | [`first_difference`] |
//! | record a run and verify it | [`CommandLog`] |

pub(crate) mod checkpoint;
mod conflicts;
pub(crate) mod difference;
pub(crate) mod exact;
pub(crate) mod hash;

pub(crate) mod record;
pub(crate) mod replay;
pub(crate) mod resource;

pub use checkpoint::Checkpoints;
pub use difference::first_difference;
pub use replay::{CommandLog, Replayed};

use save_core::snapshot::ScopeKind;

use crate::{Error, ErrorKind, Result};

pub(crate) fn require_whole_world(scope: ScopeKind) -> Result<()> {
    let message = "exact snapshots and checkpoints hold the whole world, so they take no scope; \
                   mark the other entities `Transient`";
    (scope == ScopeKind::All).then_some(()).ok_or_else(|| Error::new(ErrorKind::Scope, message))
}
