//! The place where files are kept, as a map from keys to bytes.
//!
//! [`Storage`] is all that slots and documents know of that place. Its one special demand is
//! the conditional write: "replace this, but only if it is still what I read". Everything above
//! builds its safety against crashes and second processes on that. `directory` implements it
//! for a folder and `memory` for tests; the browser's stores are in `web`. `names` turns a
//! player's text into a key that every backend accepts.

mod backend;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod directory;
mod memory;
pub(crate) mod names;

pub use backend::{
    Announcement, Availability, Entry, Expect, Ownership, Pending, Prefix, Shareable, Status,
    Storage, Stored, Tag, block_on,
};
pub(crate) use backend::{part_of, wait_for};
#[cfg(not(target_family = "wasm"))]
pub use directory::DirStorage;
pub use memory::MemoryStorage;
