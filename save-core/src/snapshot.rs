//! A captured world, apart from any ECS.

// What a snapshot is made of, for the ECS's crate.
pub use crate::body::{Body, StoredSection, StoredSections};
pub use crate::section::{Column, ColumnInfo, NAME_KEY, Outside, Reference, Role, RowSet};
pub use crate::section::{NestedVersions, ScopeKind, Section, StateHash, Target};

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;

use crate::codec::Compression;
use crate::diff::{self, DiffOptions, Difference};
use crate::envelope::{self, Format, Meta, ReadOptions, WriteOptions};
use crate::origin::Origin;
use crate::parallel::{Threads, lock};
use crate::{Error, Result, body, json};

/// The work on the world's section that a capture left for later.
/// It compresses as it goes if it is told how.
pub type Finish = Box<dyn FnOnce(Option<Compression>, Threads) -> Result<Section> + Send>;

/// A captured world with its metadata.
///
/// It owns all it holds, so it can go to another thread, and a clone costs next to nothing.
/// Capturing only copies what it can; the first call that needs the contents encodes them.
///
/// ```
/// use save_hecs::Snapshot;
///
/// let mut snapshot = Snapshot::default();
/// snapshot.meta_mut().name = "Before the boss".into();
/// let bytes = snapshot.to_bytes()?;
/// assert_eq!(Snapshot::from_bytes(&bytes)?.meta().name, "Before the boss");
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Snapshot {
    meta: Meta,
    origin: Origin,
    contents: Arc<Contents>,
}

#[derive(Default)]
struct Contents {
    finish: Mutex<Option<Finish>>,
    /// Those of the body, which are ready before it is.
    stored: StoredSections,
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

    /// Where a restore says that the file which this was loaded from should be kept.
    #[doc(hidden)]
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(crate) fn set_origin(&mut self, origin: Origin) {
        // A stored scene is read only when it is entered, long after this snapshot is gone.
        let shared = Arc::new(origin.clone());
        for section in self.contents.stored.values() {
            section.set_origin(&shared);
        }
        self.origin = origin;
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
        // Not through `to_bytes_with`, so that the linker can drop the JSON writer.
        self.to_binary(&WriteOptions::default())
    }

    /// [`Snapshot::to_bytes`] with options.
    ///
    /// # Errors
    ///
    /// As [`Snapshot::to_bytes`].
    pub fn to_bytes_with(&self, options: &WriteOptions) -> Result<Vec<u8>> {
        match options.format {
            Format::Binary => self.to_binary(options),
            Format::Json => json::write(&self.meta, self.body(options.threads)?, options),
        }
    }

    fn to_binary(&self, options: &WriteOptions) -> Result<Vec<u8>> {
        let stored = &self.contents.stored;
        let manifest = body::manifest(stored)?;
        envelope::write_while(
            &self.meta,
            &body::front(&manifest, stored),
            &|| self.finished(Some(options.compression), options.threads)?.write_world(options),
            options,
        )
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
        let options = &ReadOptions::default();
        if json::is_json(bytes) {
            return Self::from_json(bytes, options);
        }
        Self::from_binary(envelope::read_copy(bytes, options)?, options)
    }

    /// [`Snapshot::from_bytes`] with options. It keeps `bytes` rather than copying them.
    ///
    /// # Errors
    ///
    /// As [`Snapshot::from_bytes`], and those of a key.
    pub fn from_bytes_with(bytes: impl Into<Bytes>, options: &ReadOptions) -> Result<Self> {
        let bytes = bytes.into();
        if json::is_json(&bytes) {
            return Self::from_json(&bytes, options);
        }
        Self::from_binary(envelope::read(bytes, options)?, options)
    }

    fn from_json(text: &[u8], options: &ReadOptions) -> Result<Self> {
        json::read(text, options).map(|(meta, body)| Self::from_body(meta, body))
    }

    fn from_binary((meta, body): (Meta, Bytes), options: &ReadOptions) -> Result<Self> {
        Ok(Self::from_body(meta, Body::read(body, options)?))
    }

    /// Lists where `self` (the left side) and `other` differ: entity by entity, then resources
    /// and systems, then each stored section.
    ///
    /// The order within sets, maps and structs does not count, and two references are equal if
    /// their entities are paired. Numbers are equal only in type and in every bit.
    ///
    /// ```
    /// use save_hecs::{Snapshot, diff::DiffOptions};
    ///
    /// let (old, mut new) = (Snapshot::default(), Snapshot::default());
    /// new.meta_mut().scene = "cave".into();
    /// assert_eq!(old.diff(&new, &DiffOptions::default())?, []);
    /// let found = old.diff(&new, &DiffOptions { metadata: true, ..Default::default() })?;
    /// assert_eq!(found[0].to_string(), r#"metadata, field `scene`: "" -> "cave""#);
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Corrupt`](crate::ErrorKind::Corrupt), or as [`Snapshot::to_bytes`].
    pub fn diff(&self, other: &Self, options: &DiffOptions) -> Result<Vec<Difference>> {
        let bodies = [self.body(options.threads)?, other.body(options.threads)?];
        diff::compare([&self.meta, &other.meta], bodies, options)
    }

    /// Reads every value of every section without a type, and returns how many entities there are.
    #[doc(hidden)]
    pub fn verify(&self, threads: Threads) -> Result<u64> {
        self.body(threads)?.verify(threads)
    }

    /// A snapshot whose contents are ready.
    #[doc(hidden)]
    pub fn from_body(meta: Meta, body: Body) -> Self {
        Self {
            meta,
            origin: Origin::default(),
            contents: Contents {
                stored: body.stored.clone(),
                body: Ok(body).into(),
                ..Contents::default()
            }
            .into(),
        }
    }

    /// A snapshot whose world `finish` makes when it is first needed.
    #[doc(hidden)]
    pub fn deferred(
        meta: Meta,
        finish: Finish,
        stored: StoredSections,
        notes: Option<Box<dyn Any + Send + Sync>>,
    ) -> Self {
        Self {
            meta,
            origin: Origin::default(),
            contents: Contents {
                finish: Some(finish).into(),
                stored,
                body: OnceLock::new(),
                notes,
            }
            .into(),
        }
    }

    #[doc(hidden)]
    pub fn notes<T: Any>(&self) -> Option<&T> {
        self.contents.notes.as_ref()?.downcast_ref()
    }

    /// The contents, which the first call finishes.
    #[doc(hidden)]
    pub fn body(&self, threads: Threads) -> Result<&Body> {
        self.finished(None, threads)
    }

    fn finished(&self, compression: Option<Compression>, threads: Threads) -> Result<&Body> {
        let body = self.contents.body.get_or_init(|| {
            let finish = lock(&self.contents.finish).take();
            let world = finish.map(|finish| Error::catch_panic(|| finish(compression, threads)));
            Ok(Body {
                world: world.transpose()?.unwrap_or_default(),
                stored: self.contents.stored.clone(),
                ..Body::default()
            })
        });
        body.as_ref().map_err(Error::clone)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("meta", &self.meta).finish_non_exhaustive()
    }
}
