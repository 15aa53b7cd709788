//! The envelope of a save file: header, metadata, checksums and encryption.
//!
//! To all but `form`, which also takes JSON, the body is opaque. `docs/format.md` specifies the bytes.

mod envelope;
mod fields;
mod form;
mod header;
mod lineage;
mod meta;
mod options;
mod origin;
#[cfg_attr(not(feature = "encryption"), path = "no_seal.rs")]
mod seal;

#[doc(inline)]
pub use crate::codec::Compression;
pub(crate) use envelope::{Peek, body_start, read as read_binary, read_copy, write_while};
#[doc(hidden)]
pub use envelope::{fix_checksums, write};
pub use fields::Fields;
pub(crate) use fields::to_exact_json;
pub(crate) use form::peek;
#[doc(hidden)]
pub use form::{read, rewrite};
pub use form::{read_meta, verify};
pub use lineage::{Lineage, Playthrough, Revision};
pub use meta::Meta;
pub use options::{Format, Limits, ReadOptions, WriteOptions};
#[doc(hidden)]
pub use origin::Origin;
pub use seal::Key;
