//! The envelope of a save file: header, metadata, checksums and encryption.
//!
//! The body is opaque here. `docs/format.md` specifies the bytes.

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

#[doc(hidden)]
pub use envelope::{Front, Peek, fix_checksums, write};
pub(crate) use envelope::{body_start, read_copy, write_while};
pub use fields::Fields;
pub(crate) use fields::to_exact_json;
#[doc(hidden)]
pub use form::{peek, read, rewrite};
pub use form::{read_meta, verify};
pub use lineage::{Lineage, Playthrough, Revision};
pub use meta::Meta;
pub use options::{Compression, Format, Limits, ReadOptions, WriteOptions};
#[doc(hidden)]
pub use origin::Origin;
pub use seal::Key;
