//! What sync needs from a cloud.

use bytes::Bytes;

use crate::storage::{Entry, Pending, Shareable, Status};

/// One player's flat set of named files in some cloud.
///
/// Sync gives every revision a name of its own and never changes what a name holds, so
/// a provider needs no conditional write, no lock and no clock. Its listing may lag, and
/// a call that reports failure may have taken effect.
///
/// A name consists of `a-z`, `0-9` and `-_.`, and has at most 255 bytes. Errors are shown
/// and logged, so they must hold no credentials. Use
/// [`ErrorKind::Unavailable`](crate::ErrorKind::Unavailable) for what may pass.
///
/// Except on wasm, the service calls a provider on a thread of its own, where it may block.
pub trait Provider: Shareable + 'static {
    /// Every file, in any order. A listing that cannot be completed is an error.
    fn list(&self) -> Pending<'_, Vec<Entry>>;

    /// The file `name`, or `None` if there is none.
    fn download<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>>;

    /// Stores the file `name`, and succeeds only once it is stored.
    fn upload<'a>(&'a self, name: &'a str, bytes: Bytes) -> Pending<'a, ()>;

    /// Removes the file `name`. An absent file is no error.
    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()>;

    /// The player's allowance, in a cloud that has one.
    fn quota(&self) -> Pending<'_, Option<Quota>> {
        Box::pin(async { Ok(None) })
    }

    /// Whether requests are worth trying, and for which account. Asked every frame, so
    /// it must not wait for the network.
    fn status(&self) -> Status {
        Status::default()
    }

    /// Whether the player has switched this cloud off, which is no outage. Asked every frame.
    fn is_switched_off(&self) -> bool {
        false
    }

    /// A count that grows when the cloud announces that its files have changed, upon which the
    /// service syncs. Asked every frame.
    fn changes(&self) -> u64 {
        0
    }
}

/// The room that a player has in a cloud.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    /// Bytes in all.
    pub total: u64,
    /// Bytes still free.
    pub available: u64,
}
