//! Where saves are kept: storage backends, slots and small documents.

#[cfg(not(target_family = "wasm"))]
pub(crate) mod directory;
pub(crate) mod documents;
mod memory;
pub(crate) mod names;
mod slots;
mod storage;

#[cfg(not(target_family = "wasm"))]
pub use directory::DirStorage;
pub use documents::{
    Achievement, Document, DocumentEvent, DocumentOptions, Documents, Json, Profile,
};
pub use memory::MemoryStorage;
pub(crate) use slots::MAX_DELETIONS;
pub use slots::{
    Archived, AsyncSlots, Head, Loadable, Loaded, Replace, SaveOptions, Shelf, SlotInfo,
    SlotOptions, SlotStatus, Slots,
};
pub use storage::{
    Availability, Entry, Expect, Pending, Prefix, Shareable, Status, Storage, Stored, Tag, block_on,
};
