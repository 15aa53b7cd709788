//! Keeping slots in step across devices.
//!
//! Every revision of a slot is a file of its own in the cloud, and names the revisions
//! that it replaces. So two devices never write different bytes to one name, and a race between
//! them leaves two files, which the next sync sees as a conflict. What is no save (deletions,
//! ended playthroughs, the profile) is in `lists` that any device merges and writes anew.
//!
//! Sync stores no queue: what is still to do follows from the slots and one listing.
//! That is why uploads survive a restart, and a lost reply does no harm.
//!
//! A `pass` lists the `remote` and reads the `device`, and makes a `pair` of the two sides of each
//! slot. It looks for a `dispute`, puts `questions` to the player and has `settle` carry out the
//! answers, takes what is ahead, and at last has `publish` bring the cloud up to date. The `packs`
//! of a large save go ahead of its file.

mod client;
mod conflict;
mod deletions;
mod device;
mod dispute;
mod event;
mod lists;
mod names;
mod options;
mod packs;
mod pair;
mod pass;
mod provider;
#[cfg(not(target_family = "wasm"))]
mod providers;
mod publish;
mod questions;
mod remote;
mod report;
mod settle;
mod upload;

pub use client::Cloud;
pub use conflict::{Conflict, Keep, OnConflict};
pub use event::{CloudEvent, CloudState};
#[cfg(all(feature = "object-store", not(target_family = "wasm")))]
pub use object_store;
pub use options::CloudOptions;
pub(crate) use pass::Scrutiny;
pub use provider::{Provider, Quota};
#[cfg(not(target_family = "wasm"))]
pub use providers::*;
pub use report::SyncReport;
#[cfg(all(feature = "steam", not(target_family = "wasm")))]
pub use steamworks;
