//! The stored sections of a large save, in immutable files that its successors share.
//!
//! A *pack* is a run of pieces, each a section or a `page` of the [`Index`] from a section's name
//! to its piece. The index is a B-tree whose top page lies in the save's own file, the *root*.
//! Whatever points to a piece has its checksum, so the root vouches for the whole save.
//!
//! Nothing is changed in place. An `update` makes one new pack, with the sections that differ and
//! the pages above them, and a new index that shares the rest. It also takes over what is left of
//! the packs that `upkeep` picks, so that the new index no longer names those. Nothing here knows
//! where packs are kept, or when one is deleted.

#[cfg(feature = "rescue")]
mod damaged;
mod index;
mod pack;
mod page;
mod update;
mod upkeep;
mod walk;

#[cfg(feature = "rescue")]
pub(crate) use damaged::{PackFolder, PackedRemains};
pub(crate) use index::{Index, Record};
pub(crate) use pack::{PackReader, Piece, is_damage};
pub(crate) use update::{Edit, NewPack, PackOptions};
pub(crate) use walk::PageWalk;
