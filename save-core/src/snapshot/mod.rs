//! A captured world, apart from any ECS.

mod body;
mod column;
mod hash;
mod id_set;
mod index;
mod row_set;
mod section;
mod summary;

pub use body::{Body, StoredSection, StoredSections};
pub use column::{Column, ColumnInfo, Role};
pub use hash::StateHash;
pub(crate) use index::check_limits;
pub use row_set::RowSet;
pub use section::{NAME_KEY, Outside, Reference, ScopeKind, Section, Target};
pub use summary::{ColumnSummary, SectionSummary, Summary};

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytes::Bytes;

use crate::file::{self, Compression, Format, Meta, ReadOptions, WriteOptions};
use crate::parallel::Threads;
use crate::{Error, Result, json};

/// Work that a capture left for later. It compresses as it goes if it is told how.
pub type Finish = Box<dyn FnOnce(Option<Compression>, Threads) -> Result<Body> + Send>;

/// A captured world with its metadata.
///
/// It owns all it holds, so it can go to another thread, and a clone costs next to nothing.
/// Capturing only copies what it can; the first call that needs the contents encodes them.
///
/// ```
/// use save_core::Snapshot;
///
/// let mut snapshot = Snapshot::default();
/// snapshot.meta_mut().name = "Before the boss".into();
/// let bytes = snapshot.to_bytes()?;
/// assert_eq!(Snapshot::from_bytes(&bytes)?.meta().name, "Before the boss");
/// # Ok::<(), save_core::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Snapshot {
    meta: Meta,
    contents: Arc<Contents>,
}

#[derive(Default)]
struct Contents {
    finish: Mutex<Option<Finish>>,
    body: OnceLock<Result<Body>>,
    /// What the capture noticed. Only the ECS's crate knows its type.
    notes: Option<Box<dyn Any + Send + Sync>>,
}

impl Snapshot {
    /// The metadata.
    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// The metadata, to change it.
    pub fn meta_mut(&mut self) -> &mut Meta {
        &mut self.meta
    }

    /// How many entities it holds, not counting those of unloaded scenes.
    ///
    /// # Errors
    ///
    /// As [`Snapshot::to_bytes`].
    pub fn entity_count(&self) -> Result<u32> {
        Ok(self.body(Threads::All)?.world.rows)
    }

    /// A whole save file.
    ///
    /// # Errors
    ///
    /// [`Unsavable`](crate::ErrorKind::Unsavable) if a value cannot be written or could not
    /// be loaded again, [`Limit`](crate::ErrorKind::Limit) if the save is too large to load.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_bytes_with(&WriteOptions::default())
    }

    /// [`Snapshot::to_bytes`] with options.
    ///
    /// # Errors
    ///
    /// As [`Snapshot::to_bytes`].
    pub fn to_bytes_with(&self, options: &WriteOptions) -> Result<Vec<u8>> {
        if options.format == Format::Json {
            return json::write(&self.meta, self.body(options.threads)?, options);
        }
        let body = self.finished(Some(options.compression), options.threads)?;
        body.write(options, |parts| file::write(&self.meta, parts, options))
    }

    /// Reads a save file, binary or JSON. The values stay compressed until they are restored.
    ///
    /// # Errors
    ///
    /// [`Foreign`](crate::ErrorKind::Foreign), [`Truncated`](crate::ErrorKind::Truncated),
    /// [`Corrupt`](crate::ErrorKind::Corrupt), [`NewerFormat`](crate::ErrorKind::NewerFormat)
    /// or [`Limit`](crate::ErrorKind::Limit). For JSON also [`Syntax`](crate::ErrorKind::Syntax),
    /// [`Mismatch`](crate::ErrorKind::Mismatch) or [`DuplicateId`](crate::ErrorKind::DuplicateId).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with(Bytes::copy_from_slice(bytes), &ReadOptions::default())
    }

    /// [`Snapshot::from_bytes`] with options. It keeps `bytes` rather than copying them.
    ///
    /// # Errors
    ///
    /// As [`Snapshot::from_bytes`], and those of a key.
    pub fn from_bytes_with(bytes: impl Into<Bytes>, options: &ReadOptions) -> Result<Self> {
        let bytes = bytes.into();
        if json::is_json(&bytes) {
            return json::read(&bytes, options).map(|(meta, body)| Self::from_body(meta, body));
        }
        let (meta, body) = file::read(bytes, options)?;
        Ok(Self::from_body(meta, Body::read(body, options)?))
    }

    #[doc(hidden)]
    pub fn from_body(meta: Meta, body: Body) -> Self {
        Self { meta, contents: Contents { body: Ok(body).into(), ..Contents::default() }.into() }
    }

    #[doc(hidden)]
    pub fn deferred(meta: Meta, finish: Finish, notes: Option<Box<dyn Any + Send + Sync>>) -> Self {
        Self {
            meta,
            contents: Contents { finish: Some(finish).into(), body: OnceLock::new(), notes }.into(),
        }
    }

    #[doc(hidden)]
    pub fn notes<T: Any>(&self) -> Option<&T> {
        self.contents.notes.as_ref()?.downcast_ref()
    }

    #[doc(hidden)]
    pub fn body(&self, threads: Threads) -> Result<&Body> {
        self.finished(None, threads)
    }

    fn finished(&self, compression: Option<Compression>, threads: Threads) -> Result<&Body> {
        let body = self.contents.body.get_or_init(|| {
            let finish = self.contents.finish.lock().unwrap_or_else(PoisonError::into_inner).take();
            finish.map_or_else(
                || Ok(Body::default()),
                |finish| Error::catch_panic(|| finish(compression, threads)),
            )
        });
        body.as_ref().map_err(Error::clone)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("meta", &self.meta).finish_non_exhaustive()
    }
}
