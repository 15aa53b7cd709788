//! How a file is written and what a reader accepts.

use super::{Compression, Key};
use crate::parallel::Threads;

/// The form of a save file. Reading takes either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Small, fast and under checksums.
    #[default]
    Binary,
    /// Text that people can read and edit, for debugging. It cannot be encrypted.
    ///
    /// ```
    /// use save_hecs::Snapshot;
    /// use save_hecs::file::{Format, WriteOptions};
    ///
    /// let as_json = WriteOptions { format: Format::Json, ..Default::default() };
    /// let text = String::from_utf8(Snapshot::default().to_bytes_with(&as_json)?)?;
    /// let edited = text.replace(r#""scene": """#, r#""scene": "cave""#);
    /// assert_eq!(Snapshot::from_bytes(edited.as_bytes())?.meta().scene, "cave");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    Json,
}

/// How to write a save file.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// Binary or JSON.
    pub format: Format,
    /// How hard to compress.
    pub compression: Compression,
    /// How many threads to use.
    pub threads: Threads,
    /// The largest save to write, so that none is written that would not load.
    pub limits: Limits,
    /// Encrypts the file.
    pub key: Option<Key>,
}

/// How to read a save file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The largest save to accept.
    pub limits: Limits,
    /// How many threads to use.
    pub threads: Threads,
    /// The keys to try on an encrypted file, in order.
    pub keys: Vec<Key>,
    /// Accepts unencrypted files even though there are `keys`.
    pub allow_unencrypted: bool,
}

/// Bounds on what a file may ask of the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes after decompression. The default is 4 GiB.
    pub decoded_bytes: u64,
    /// Entities. The default is 50 million.
    pub entities: u32,
    /// Levels of nesting within one value. The default, and the most, is 512.
    pub depth: u32,
}

impl Limits {
    /// For a look at data that is not being loaded.
    pub(crate) const NONE: Self =
        Self { decoded_bytes: u64::MAX, entities: u32::MAX, depth: u32::MAX };
}

impl Default for Limits {
    fn default() -> Self {
        Self { decoded_bytes: 4 << 30, entities: 50_000_000, depth: crate::codec::MAX_DEPTH as u32 }
    }
}
