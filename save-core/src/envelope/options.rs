//! How a file is written and what a reader accepts.

use super::Key;
use crate::codec::Compression;
use crate::parallel::Threads;
use crate::section::Limits;
use crate::{Error, ErrorKind, NonExhaustive, Result};

/// The form of a save file. Reading takes either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Small, fast and under checksums.
    #[default]
    Binary,
    /// Text that people can read and edit, for debugging. It needs the feature `json`, and cannot
    /// be encrypted.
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
    /// How hard to compress a binary file.
    pub compression: Compression,
    /// How many threads to use.
    pub threads: Threads,
    /// The largest save to write, so that none is written that would not load.
    pub limits: Limits,
    /// Encrypts the file.
    pub key: Option<Key>,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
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
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

impl ReadOptions {
    /// Whether a file that is not encrypted may be read.
    pub(crate) fn accept_unencrypted(&self) -> Result<()> {
        if self.keys.is_empty() || self.allow_unencrypted {
            return Ok(());
        }
        let message = "a key is set and the file is not encrypted; `allow_unencrypted` accepts it";
        Err(Error::new(ErrorKind::NotEncrypted, message))
    }
}
