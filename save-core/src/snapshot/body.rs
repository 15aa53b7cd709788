//! The body of a file: a manifest, the sections that are carried along, and the world's section.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::index::{malformed, take};
use super::{Section, StateHash};
use crate::Result;
use crate::baseline::Template;
use crate::codec::corrupt;
use crate::file::{Limits, ReadOptions, WriteOptions};
use crate::parallel::Threads;

/// Sections by name. They are shared, so that a snapshot takes any number at no cost.
pub type StoredSections = Arc<BTreeMap<String, StoredSection>>;

/// The name, data version and length of each stored section.
pub(crate) type Manifest<'a> = Vec<(&'a str, u32, usize)>;

/// All that a snapshot holds besides its metadata.
#[derive(Clone, Default)]
pub struct Body {
    /// The live entities and the resources.
    pub world: Section,
    /// Sections that are not part of the live world, such as unloaded scenes.
    pub stored: StoredSections,
    /// Those that its file was read under. They also hold for what is unpacked later.
    pub limits: Limits,
}

/// A section that stays compressed, and passes from one save to the next as it is.
#[derive(Clone)]
pub struct StoredSection {
    data_version: u32,
    bytes: Bytes,
    limits: Limits,
    hash: Arc<OnceLock<Result<StateHash>>>,
}

impl StoredSection {
    /// Compresses `section`.
    ///
    /// # Errors
    ///
    /// If a block is corrupt or the section is past the limits.
    pub fn new(section: &Section, options: &WriteOptions) -> Result<Self> {
        let bytes =
            section.without_baseline_values(|_| true, options)?.write(options)?.concat().into();
        Ok(Self {
            data_version: section.data_version,
            bytes,
            limits: options.limits,
            hash: Arc::default(),
        })
    }

    /// The version of the game's data when it was stored.
    pub fn data_version(&self) -> u32 {
        self.data_version
    }

    /// Its bytes in a file.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Its part of the state hash. It is decoded for that only once.
    ///
    /// # Errors
    ///
    /// As [`StoredSection::open`].
    pub fn state_hash(&self) -> Result<StateHash> {
        self.hash.get_or_init(|| self.open(Threads::ONE)?.state_hash()).clone()
    }

    /// Reads its index.
    ///
    /// # Errors
    ///
    /// If it is corrupt or past the limits of the file it came from.
    pub fn open(&self, threads: Threads) -> Result<Section> {
        let options = ReadOptions { limits: self.limits, threads, ..ReadOptions::default() };
        Section::read(&self.bytes, &options)?.with_baseline_values(|_| true, &options)
    }
}

/// A live scene is written whole: each of its entities has a baseline of its own, and comparing
/// with those at every save would cost many times more than it saves.
fn is_shared(template: &Template) -> bool {
    matches!(template, Template::Prefab(_))
}

/// Calls `write` with the pieces of a body that come before its world.
pub(super) fn with_stored<R>(
    stored: &StoredSections,
    write: impl FnOnce(&[&[u8]]) -> Result<R>,
) -> Result<R> {
    let (mut entries, mut pieces) =
        (Manifest::with_capacity(stored.len()), Vec::with_capacity(stored.len() + 1));
    pieces.push(&[][..]);
    for (name, section) in stored.iter() {
        entries.push((name, section.data_version, section.bytes.len()));
        pieces.push(&section.bytes);
    }
    let manifest = Vec::with_capacity(32 * entries.len() + 1);
    let manifest = postcard::to_extend(&entries, manifest).map_err(malformed)?;
    pieces[0] = &manifest;
    write(&pieces)
}

impl Body {
    /// The pieces of the world's section.
    pub(super) fn write_world(&self, options: &WriteOptions) -> Result<Vec<Bytes>> {
        self.world.without_baseline_values(is_shared, options)?.write(options)
    }

    pub(crate) fn to_bytes(&self, options: &WriteOptions) -> Result<Bytes> {
        let world = self.write_world(options)?.concat();
        with_stored(&self.stored, |stored| Ok([stored, &[&world]].concat().concat().into()))
    }

    pub(super) fn read(bytes: Bytes, options: &ReadOptions) -> Result<Self> {
        let (entries, rest) =
            postcard::take_from_bytes::<Manifest<'_>>(&bytes).map_err(malformed)?;
        let mut rest = bytes.slice(bytes.len() - rest.len()..);
        let mut stored = BTreeMap::new();
        for &(name, data_version, len) in &entries {
            let section = StoredSection {
                data_version,
                bytes: take(&mut rest, len)?,
                limits: options.limits,
                hash: Arc::default(),
            };
            stored.insert(name.to_owned(), section);
        }
        if stored.len() != entries.len() {
            return Err(corrupt("the manifest does not match the file"));
        }
        let world = Section::read(&rest, options)?.with_baseline_values(is_shared, options)?;
        Ok(Self { world, stored: stored.into(), limits: options.limits })
    }
}
