//! Works on the storage of a `hecs::World` directly.

pub(crate) mod allocator;
pub(crate) mod batch;
pub(crate) mod filter;
pub(crate) mod handles;
pub(crate) mod id_table;
pub(crate) mod index;
