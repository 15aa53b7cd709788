//! Named saves with backups and a trash, written once over [`Storage`](crate::store::Storage).
//!
//! No operation needs more of a backend than one atomic write at a time. Each first puts what
//! it displaces somewhere safe and then changes the slot, so a crash between two steps leaves a
//! copy too many and never one too few.
//!
//! From the bottom: `folder` knows the keys; `shelves`, `marks` and `recent` keep the files that
//! lie beside the slots; `inspect` finds out what a slot holds; `change` and `commit` replace or
//! remove a file so that a failure costs nothing; `packs` keeps the files that large saves share.
//! None of those knows who is playing. That is
//! the `session`, which owns the running `game` and hears from sync through `arrivals` and
//! `verdicts`. `save`, `load`, `manage` and `rotation` are the operations, and three types offer
//! them: [`Slots`] and [`AsyncSlots`] to games, and `Replica` to sync.

mod arrivals;
mod asynchronous;
mod blocking;
mod change;
mod commit;
#[cfg(all(feature = "encryption", not(target_family = "wasm")))]
mod encrypted;
mod folder;
mod fronts;
mod game;
mod info;
mod inspect;
mod judge;
mod legacy;
mod load;
mod manage;
mod marks;
mod options;
mod packs;
mod recent;
mod replica;
mod rotation;
mod save;
mod session;
mod shelves;
mod verdicts;

pub use asynchronous::AsyncSlots;
pub use blocking::Slots;
pub(crate) use game::Game;
pub(crate) use info::is_damage;
pub use info::{Archived, Loaded, Shelf, SlotInfo, SlotStatus};
pub use judge::{Judge, Loadable, ProgramJudge};
pub(crate) use marks::MAX_DELETIONS;
pub use options::{Replace, SaveOptions, SlotOptions};
pub(crate) use packs::{Delivery, HeldPacks, Listing as PackListing, WAIT_FOR_ROOT, WholePacks};
pub(crate) use replica::{Head, Install, Replica};
pub(crate) use rotation::Rotation;
pub use rotation::SaveKind;
pub(crate) use save::{Standing, Target, Write, lost_conflict};
pub(crate) use session::Claim;
pub(crate) use verdicts::{Loser, SaveCounts};

use crate::{Error, ErrorKind, Result};

/// Names `slot` in the error of `operation`.
async fn in_slot<T>(slot: &str, operation: impl Future<Output = Result<T>>) -> Result<T> {
    operation.await.map_err(|error| error.in_slot(slot))
}

fn not_found() -> Error {
    Error::new(ErrorKind::NotFound, "there is no such save")
}

/// Tidying up comes after the change is durable or has failed, so its own failure is not the
/// operation's. What it leaves is a copy too many, which the next change removes.
fn log_untidy(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn!("could not tidy up the saves: {error}");
    }
}
