//! Where saves are kept: storage backends, slots and small documents.

#[cfg(feature = "documents")]
pub use crate::documents::{
    Achievement, Document, DocumentEvent, DocumentOptions, Documents, Json, Profile,
};
#[doc(hidden)]
#[cfg(feature = "slots")]
pub use crate::slots::ProgramJudge;
#[cfg(feature = "slots")]
pub use crate::slots::{
    Archived, AsyncSlots, Judge, Loadable, Loaded, Replace, SaveOptions, Shelf, SlotInfo,
    SlotOptions, SlotStatus, Slots,
};
#[cfg(not(target_family = "wasm"))]
pub use crate::storage::DirStorage;
pub use crate::storage::{
    Announcement, Availability, Entry, Expect, MemoryStorage, Ownership, Pending, Prefix,
    Shareable, Status, Storage, Stored, Tag, block_on,
};
