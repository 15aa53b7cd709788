//! The envelope of a binary save file: header, metadata, checksums and encryption.
//!
//! A file is a `header` of fixed size, the [`Meta`] record, a thumbnail and a body, each under its
//! own checksum. `framing` puts them together and takes them apart, and has `seal` encrypt the body
//! if there is a key. `stream` writes one that does not fit in memory, and `damaged` reads what is
//! left of one for a rescue. The body is opaque here. `docs/format.md` specifies the bytes.

mod content;
#[cfg(feature = "rescue")]
mod damaged;
mod fields;
#[cfg(feature = "rescue")]
mod flips;
mod framing;
mod header;
mod lineage;
mod meta;
mod options;
mod pack_file;
#[cfg_attr(not(feature = "encryption"), path = "no_seal.rs")]
mod seal;
mod stream;

pub use content::Content;
#[cfg(feature = "rescue")]
pub(crate) use damaged::Remains;
pub use fields::Fields;
#[cfg(feature = "rescue")]
pub(crate) use flips::BitSearch;
pub(crate) use framing::{
    Front, Peek, body_start, peek, read, read_copy, read_meta, verify, write_save,
};
pub use framing::{fix_checksums, write};
pub(crate) use header::is_erased;
pub use lineage::{Lineage, Playthrough, Revision};
pub use meta::Meta;
pub(crate) use meta::Rank;
pub use options::{Format, ReadOptions, WriteOptions};
pub use pack_file::PackFile;
pub use seal::Key;
pub(crate) use seal::PackKey;
pub(crate) use stream::{Sink, stream_save};
