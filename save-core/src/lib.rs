//! The half of `save-hecs` that needs no ECS. Games depend on `save-hecs`, which
//! re-exports what they need from here.

#[doc(hidden)]
pub mod baseline;
pub mod cloud;
#[doc(hidden)]
pub mod codec;
pub mod diff;
pub mod file;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod migrate;
pub mod parallel;
#[doc(hidden)]
pub mod section;
pub mod service;
#[doc(hidden)]
pub mod snapshot;
#[doc(hidden)]
pub mod sort;
pub mod store;
pub mod summary;
#[doc(hidden)]
pub mod text;
#[cfg(target_family = "wasm")]
pub mod web;

mod body;
mod documents;
mod envelope;
mod error;
mod field_path;
mod json_text;
mod prefetch;
mod slots;
mod storage;

pub use bytes::Bytes;
#[doc(hidden)]
pub use error::Escaped;
pub use error::{Error, ErrorKind, Result};
#[doc(inline)]
pub use snapshot::Snapshot;
