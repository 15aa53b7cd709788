//! What the service tells the game about sync.

use super::{Conflict, Keep, Quota};
use crate::Error;

/// Something that sync did or needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum CloudEvent {
    /// The player has to choose. It is sent again only if the question changes.
    Conflict(Box<Conflict>),
    /// A conflict was settled, and `slot` holds the winner.
    Resolved { slot: String, keep: Keep },
    /// The running game has lost a conflict, and its progress is on the kept shelf. The next
    /// `update` loads `slot`, which holds the winner, unless the game has asked for a load, begun
    /// a new game or left this one by then.
    Overruled { slot: String },
    /// The slot now holds another device's save.
    Downloaded { slot: String },
    /// Another device deleted the slot's save, or ended its permadeath run.
    Deleted { slot: String },
    /// A sync has gone through all slots, and `quota` is the room that is left.
    Synced { quota: Option<Quota> },
    /// A sync failed, or could not sync the slot that `error` names. It is tried again,
    /// and is not reported again while it fails in the same way.
    Failed { error: Error },
}

/// How sync stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CloudState {
    /// There is no cloud, the player has switched it off, or saving is switched off.
    Off,
    /// A sync is under way or about to start.
    Syncing,
    /// The last sync left nothing to do.
    UpToDate,
    /// The cloud cannot be reached, or the player is signed out. Saves wait on this device.
    Offline,
    /// A conflict waits for an answer.
    Conflict,
    /// Something else keeps some or all saves from syncing; see [`CloudEvent::Failed`].
    Failing,
}
