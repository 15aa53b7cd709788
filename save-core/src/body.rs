//! The body of a file: a manifest, the sections that are carried along, and the world's section.
//!
//! This is where a section's bytes leave out what the baselines of prefabs and scenes say.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::baseline::{self, BASELINE_PREFIX, Template};
use crate::envelope::{ReadOptions, WriteOptions};
use crate::error::corrupt;
use crate::origin::Origin;
use crate::parallel::Threads;
use crate::section::layout::{self, malformed, take};
use crate::section::{Limits, Section, StateHash};
use crate::{Error, ErrorKind, Result};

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
    /// The file that it was loaded from, if slots read that.
    origin: OnceLock<Arc<Origin>>,
}

impl StoredSection {
    /// Compresses `section`.
    pub fn new(section: &Section, options: &WriteOptions) -> Result<Self> {
        let bytes = write_section(section, |_| true, options)?.concat().into();
        Ok(Self {
            data_version: section.data_version,
            bytes,
            limits: options.limits,
            hash: Arc::default(),
            origin: OnceLock::new(),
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

    /// Has the slots keep the file that it came from. To be called when it was opened, and
    /// something in it was migrated, salvaged or dropped: the next save will not have it as it was.
    pub fn keep_original(&self) {
        if let Some(origin) = self.origin.get() {
            origin.keep_original();
        }
    }

    pub(crate) fn set_origin(&self, origin: &Arc<Origin>) {
        self.origin.get_or_init(|| origin.clone());
    }

    /// Its part of the state hash. It is decoded for that only once.
    pub fn state_hash(&self) -> Result<StateHash> {
        let hash = self.hash.get_or_init(|| {
            // A baseline says what a builder made, which is no part of the state.
            let section = self.open(Threads::ONE)?;
            section.state_hash(|column| !column.info.key.starts_with(BASELINE_PREFIX))
        });
        hash.clone()
    }

    /// Reads its index, under the limits of the file that it came from.
    pub fn open(&self, threads: Threads) -> Result<Section> {
        read_section(&self.bytes, |_| true, self.limits, threads)
    }
}

/// The pieces of `section`, without the values of the templates that are `left_out`.
fn write_section(
    section: &Section,
    left_out: fn(&Template) -> bool,
    options: &WriteOptions,
) -> Result<Vec<Bytes>> {
    let WriteOptions { compression, limits, threads, .. } = *options;
    if !cfg!(feature = "levels") {
        return layout::write(section, compression, limits, threads);
    }
    let section = baseline::without_values(section, left_out, compression, limits, threads)?;
    layout::write(&section, compression, limits, threads)
}

/// The reverse of [`write_section`].
fn read_section(
    bytes: &Bytes,
    left_out: fn(&Template) -> bool,
    limits: Limits,
    threads: Threads,
) -> Result<Section> {
    let section = layout::read(bytes, limits, threads)?;
    if cfg!(feature = "levels") {
        return baseline::with_values(section, left_out, limits, threads);
    }
    // Some of its values are only differences from a baseline, and would be read as whole ones.
    for column in &section.columns {
        if let Some(template) = Template::of_column(&column.info).filter(left_out) {
            let message = format!("the save has the {template}, and the `levels` feature is off");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(section)
}

/// A live scene is written whole: each of its entities has a baseline of its own, and comparing
/// with those at every save would cost many times more than it saves.
fn is_prefab(template: &Template) -> bool {
    matches!(template, Template::Prefab(_))
}

/// The manifest of `stored`. In a body it is followed by the bytes of each of them.
pub(crate) fn manifest(stored: &StoredSections) -> Result<Vec<u8>> {
    let mut entries = Manifest::with_capacity(stored.len());
    for (name, section) in stored.iter() {
        entries.push((name, section.data_version, section.bytes.len()));
    }
    postcard::to_extend(&entries, Vec::with_capacity(32 * entries.len() + 1)).map_err(malformed)
}

/// The pieces of a body that come before its world.
pub(crate) fn front<'a>(manifest: &'a [u8], stored: &'a StoredSections) -> Vec<&'a [u8]> {
    let mut pieces = Vec::with_capacity(1 + stored.len());
    pieces.push(manifest);
    for section in stored.values() {
        pieces.push(&section.bytes);
    }
    pieces
}

impl Body {
    /// The pieces of the world's section.
    pub(crate) fn write_world(&self, options: &WriteOptions) -> Result<Vec<Bytes>> {
        write_section(&self.world, is_prefab, options)
    }

    pub(crate) fn to_bytes(&self, options: &WriteOptions) -> Result<Bytes> {
        let mut bytes = front(&manifest(&self.stored)?, &self.stored).concat();
        for piece in self.write_world(options)? {
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes.into())
    }

    /// Reads every value of every section without a type, and returns how many entities there are.
    pub(crate) fn verify(&self, threads: Threads) -> Result<u64> {
        let mut entities = self.verify_section(&self.world, threads)?;
        for (name, stored) in self.stored.iter() {
            let section = stored.open(threads);
            entities += section
                .and_then(|section| self.verify_section(&section, threads))
                .map_err(|error| error.prefixed(format_args!("in section {name:?}")))?;
        }
        Ok(entities)
    }

    fn verify_section(&self, section: &Section, threads: Threads) -> Result<u64> {
        section.verify(threads)?;
        baseline::read_all(section, |_| true, self.limits, threads)?;
        for column in &section.columns {
            column.map_blocks(threads, |_, columns| columns.to_values().map(drop))?;
        }
        Ok(u64::from(section.rows))
    }

    pub(crate) fn read(bytes: Bytes, options: &ReadOptions) -> Result<Self> {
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
                origin: OnceLock::new(),
            };
            stored.insert(name.to_owned(), section);
        }
        if stored.len() != entries.len() {
            return Err(corrupt("the manifest does not match the file"));
        }
        let world = read_section(&rest, is_prefab, options.limits, options.threads)?;
        Ok(Self { world, stored: stored.into(), limits: options.limits })
    }
}
