//! A captured world, apart from any ECS.

#[doc(hidden)]
pub mod steps;

// What a snapshot is made of, for the ECS's crate.
pub use crate::body::Body;
pub use crate::origin::SceneOrigin;
pub use crate::section::{Column, ColumnInfo, NAME_KEY, Outside, Reference, Role, RowSet};
pub use crate::section::{NestedVersions, ScopeKind, Section, StateHash, Target};
pub use crate::stored::{StoredSection, StoredSections, View as StoredView};

use std::any::Any;
use std::fmt;
use std::hash::Hasher;
use std::io::{BufWriter, Write};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use twox_hash::XxHash3_64;

use self::steps::{Finish, Finishing};
use crate::codec::Compression;
use crate::diff::{self, DiffOptions, Difference};
use crate::envelope::{self, Format, Meta, PackFile, ReadOptions, WriteOptions};
use crate::origin::Origin;
use crate::packs::PackReader;
use crate::parallel::{Threads, lock};
use crate::{Error, ErrorKind, Result, body, json, pasted};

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
    finishing: Mutex<Finishing>,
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
        self.stored().view().set_origin(&SceneOrigin::new(origin.clone()));
        self.origin = origin;
    }

    /// The stored sections, which are ready before the rest is.
    pub(crate) fn stored(&self) -> &StoredSections {
        &self.contents.stored
    }

    /// How many entities it holds, not counting those of unloaded scenes.
    ///
    /// # Errors
    ///
    /// As [`Snapshot::to_bytes`].
    pub fn entity_count(&self) -> Result<u32> {
        Ok(self.body(Threads::All)?.world.rows)
    }

    /// A whole save file, with the stored scenes that lie in the packs of a slot.
    ///
    /// # Errors
    ///
    /// [`Unsavable`](crate::ErrorKind::Unsavable) if a value cannot be written or could not
    /// be loaded again, [`Limit`](crate::ErrorKind::Limit) if the save is too large to load,
    /// and those of reading a pack.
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
            Format::Json => json::write(&self.meta, self.body(options.threads)?, options, None),
        }
    }

    /// [`Snapshot::to_bytes_with`] for a save that may not fit in memory. It reads one stored scene
    /// at a time.
    ///
    /// ```
    /// use save_hecs::Snapshot;
    ///
    /// let mut file = Vec::new();
    /// Snapshot::default().write_to(&mut file, &Default::default())?;
    /// assert_eq!(file, Snapshot::default().to_bytes()?);
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Snapshot::to_bytes`], and those of `out`, which may then have part of the file.
    pub fn write_to(&self, out: &mut dyn Write, options: &WriteOptions) -> Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let meta = Meta { packs: Vec::new(), ..self.meta.clone() };
        match options.format {
            Format::Binary => self.finish_with(options)?.stream(&meta, options, &mut out)?,
            Format::Json => {
                let rest =
                    json::write(&meta, self.body(options.threads)?, options, Some(&mut out))?;
                out.write_all(&rest)?;
            }
        }
        Ok(out.flush()?)
    }

    fn to_binary(&self, options: &WriteOptions) -> Result<Vec<u8>> {
        Ok(self.to_root(&self.stored().view().unpacked()?, options)?.1)
    }

    /// The binary file that has the sections of `stored` or names their packs, and its metadata.
    pub(crate) fn to_root(
        &self,
        stored: &StoredView,
        options: &WriteOptions,
    ) -> Result<(Meta, Vec<u8>)> {
        let packs = stored.index().into_iter().flat_map(|index| index.files());
        let meta = Meta { packs: packs.map(|(file, _)| *file).collect(), ..self.meta.clone() };
        let front = body::front(stored)?;
        let file = envelope::write_save(
            &meta,
            &Vec::from_iter(front.iter().map(|piece| &**piece)),
            &|| self.finish_with(options)?.write_rest(stored, options),
            options,
        )?;
        Ok((meta, file))
    }

    /// A hash of all but the metadata, as `options` compress it. It reads no scene from a pack.
    pub(crate) fn fingerprint(&self, options: &WriteOptions) -> Result<u64> {
        let mut hasher = XxHash3_64::with_seed(self.stored().view().fingerprint()?);
        for piece in self.finish_with(options)?.write_world(options)? {
            hasher.write(&piece);
        }
        Ok(hasher.finish())
    }

    /// The contents, which the first call finishes and compresses as `options` say.
    pub(crate) fn finish_with(&self, options: &WriteOptions) -> Result<&Body> {
        self.finished(Some(options.compression), options.threads)
    }

    /// Does one step of [`Snapshot::finish_with`], and returns whether none is left. That call
    /// does the rest at any time, and reports any failure.
    #[cfg(all(feature = "service", target_family = "wasm"))]
    pub(crate) fn finish_step(&self, options: &WriteOptions) -> bool {
        lock(&self.contents.finishing).step(Some(options.compression), options.threads)
    }

    /// Reads a save file: binary, JSON or [text](crate::file::to_text). The values stay compressed
    /// until they are restored.
    ///
    /// # Errors
    ///
    /// [`Foreign`](crate::ErrorKind::Foreign), [`Truncated`](crate::ErrorKind::Truncated),
    /// [`Corrupt`](crate::ErrorKind::Corrupt), [`NewerFormat`](crate::ErrorKind::NewerFormat)
    /// or [`Limit`](crate::ErrorKind::Limit). The file of a slot whose scenes lie in packs is
    /// `Truncated`, and the error names those. For JSON also [`Syntax`](crate::ErrorKind::Syntax),
    /// [`Mismatch`](crate::ErrorKind::Mismatch) or [`DuplicateId`](crate::ErrorKind::DuplicateId).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let options = &ReadOptions::default();
        let decoded = pasted::decode(bytes)?;
        let bytes = decoded.as_deref().unwrap_or(bytes);
        if json::is_json(bytes) {
            return Self::from_json(bytes, options);
        }
        Self::from_binary(envelope::read_copy(bytes, options)?, &[], options)
    }

    /// [`Snapshot::from_bytes`] with options. It keeps `bytes` rather than copying them.
    ///
    /// # Errors
    ///
    /// As [`Snapshot::from_bytes`], and those of a key.
    pub fn from_bytes_with(bytes: impl Into<Bytes>, options: &ReadOptions) -> Result<Self> {
        Self::from_root(bytes.into(), &[], options)
    }

    /// [`Snapshot::from_bytes_with`] with a reader for each pack that the file names.
    pub(crate) fn from_root(
        bytes: Bytes,
        readers: &[Arc<dyn PackReader>],
        options: &ReadOptions,
    ) -> Result<Self> {
        let bytes = pasted::to_file(bytes)?;
        if json::is_json(&bytes) {
            return Self::from_json(&bytes, options);
        }
        Self::from_binary(envelope::read(bytes, options)?, readers, options)
    }

    fn from_json(text: &[u8], options: &ReadOptions) -> Result<Self> {
        json::read(text, options).map(|(meta, body)| Self::from_body(meta, body))
    }

    fn from_binary(
        (mut meta, body): (Meta, Bytes),
        readers: &[Arc<dyn PackReader>],
        options: &ReadOptions,
    ) -> Result<Self> {
        let packs = std::mem::take(&mut meta.packs);
        if readers.len() != packs.len() && cfg!(feature = "levels") {
            return Err(lacks_packs(&packs));
        }
        let body = Body::read(body, &packs, readers, options)?;
        Ok(Self::from_body(meta, body))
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
                finishing: Finishing::NotBegun(finish).into(),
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
            let finishing = std::mem::take(&mut *lock(&self.contents.finishing));
            let world = finishing.complete(compression, threads)?;
            Ok(Body { world, stored: self.contents.stored.clone(), ..Body::default() })
        });
        body.as_ref().map_err(Error::clone)
    }
}

/// The error for a root whose `missing` packs are not beside it.
pub(crate) fn lacks_packs(missing: &[PackFile]) -> Error {
    let mut names = Vec::from_iter(missing.iter().take(3).map(PackFile::name)).join(", ");
    if missing.len() > 3 {
        names += &format!(" and {} more", missing.len() - 3);
    }
    let message = format!(
        "the save's scenes lie in files of the folder `{}`, and it lacks {names}; copy that \
         folder too, or export the save as one file",
        PackFile::FOLDER
    );
    Error::new(ErrorKind::Truncated, message)
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("meta", &self.meta).finish_non_exhaustive()
    }
}
