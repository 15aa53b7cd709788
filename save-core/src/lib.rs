//! The half of `save-hecs` that needs no ECS. Games depend on `save-hecs`, which
//! re-exports what they need from here.
//!
//! `docs/architecture.md` in the repository walks through the modules.

// A feature that is left out leaves some of what it would have used of the rest.
#![cfg_attr(
    not(all(feature = "cloud", feature = "json", feature = "service")),
    allow(dead_code, unused_imports)
)]

#[doc(hidden)]
pub mod baseline;
#[cfg(feature = "cloud")]
pub mod cloud;
#[doc(hidden)]
pub mod codec;
pub mod diff;
pub mod file;
#[doc(hidden)]
#[cfg_attr(not(feature = "json"), path = "no_json.rs")]
pub mod json;
#[doc(hidden)]
pub mod parallel;
#[cfg(feature = "rescue")]
#[doc(hidden)]
pub mod rescue;
#[doc(hidden)]
pub mod section;
#[cfg(feature = "service")]
pub mod service;
#[doc(hidden)]
pub mod snapshot;
#[doc(hidden)]
pub mod sort;
#[cfg(feature = "storage")]
pub mod store;
#[cfg(feature = "json")]
#[doc(hidden)]
pub mod summary;
#[doc(hidden)]
pub mod text;
#[cfg(all(feature = "storage", target_family = "wasm"))]
pub mod web;

mod body;
mod checksums;
#[cfg(feature = "documents")]
mod documents;
mod envelope;
mod error;
mod field_path;
#[cfg(feature = "fields")]
mod json_text;
#[cfg(all(feature = "encryption", not(target_family = "wasm")))]
mod key_file;
mod non_exhaustive;
mod origin;
mod packs;
mod pasted;
mod prefetch;
mod serde_facts;
#[cfg(feature = "slots")]
mod slots;
#[cfg(feature = "storage")]
mod storage;
mod stored;

pub use bytes::Bytes;
#[doc(hidden)]
pub use error::Escaped;
pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use non_exhaustive::NonExhaustive;
#[doc(hidden)]
pub use origin::Origin;
#[doc(inline)]
pub use snapshot::Snapshot;
