//! The column codec.
//!
//! ```text
//! values --Encoder--> Columns --pack--> Block --unpack--> Columns --Decoder--> values
//! ```
//!
//! An [`Encoder`] splits the values of one type into a column for each field and
//! learns their shape on the way. The shape is stored, so a [`Decoder`] reads the
//! columns by name into today's type, or into a [`Value`] without any type.
//!
//! `encode`, `pack` and `decode` are those steps. `typed` runs them with a game's type at hand and
//! checks what serde does out of sight. `delta` subtracts a prefab's values from its instances',
//! `handles` stores the rows' handles, and `declared` asks a type for its fields without a value.
//! `picking` copies and compares single values in their columns, and `edit` changes each.
//! `list` keeps the bulk data in a `Value` as columns, and `budget` bounds the memory of the rest.

pub(crate) mod budget;
pub(crate) mod delta;
pub(crate) mod handles;
pub mod hash;
pub(crate) mod list;

#[cfg(feature = "compat")]
pub mod declared;

mod bulk;
mod columns;
mod decode;
mod edit;
mod encode;
mod kind;
mod number;
mod pack;
mod path;
mod picking;
mod readable;
mod rows;
mod serde_error;
mod sightings;
mod typed;
mod value;
mod varint;

#[cfg(test)]
mod tests;

pub use columns::{Columns, Node};
pub use decode::{Decoder, DenseRun, Fields, Head, Inner, Items, Reader, Remap};
pub(crate) use encode::MAX_DEPTH;
pub use encode::{Encoder, Handles, REFERENCE, TypeTest};
pub use kind::Kind;
pub use list::List;
pub use number::Number;
pub use pack::{BLOCK_VALUES, Block, Compression};
pub(crate) use pack::{Packed, compress, decompress};
pub use path::dotted;
pub use typed::{Converter, Found, Locator, Sought};
pub use typed::{Findings, Form, Plain, Report, ValueType, Values, WriteAll, read_next};
pub use value::{Name, Value};

pub(crate) use crate::error::corrupt;
pub use crate::serde_facts::{crate_of, is_standard_type, short_name};
pub use crate::serde_facts::{known_variants, missing_field, unknown_variant};
pub use typed::may_be_about_a_unit;
