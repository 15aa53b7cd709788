//! One section as bytes, which leave out what the baselines of prefabs and scenes say.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::baseline::{self, BASELINE_PREFIX, Template};
use crate::envelope::WriteOptions;
use crate::origin::SceneOrigin;
use crate::packs::Record;
use crate::parallel::Threads;
use crate::section::{Limits, Section, StateHash, layout};
use crate::{Error, ErrorKind, Result};

/// A section that stays compressed, and passes from one save to the next as it is.
#[derive(Clone)]
pub struct StoredSection {
    data_version: u32,
    bytes: Bytes,
    limits: Limits,
    hash: Arc<OnceLock<Result<StateHash>>>,
    /// The file that it was loaded from, if slots read that.
    origin: OnceLock<SceneOrigin>,
}

impl StoredSection {
    /// Compresses `section`.
    pub fn new(section: &Section, options: &WriteOptions) -> Result<Self> {
        let bytes = write_section(section, |_| true, options)?.concat().into();
        Ok(Self::from_record(Record { data_version: section.data_version, bytes }, options.limits))
    }

    /// One that was read from a file under `limits`.
    pub(crate) fn from_record(Record { data_version, bytes }: Record, limits: Limits) -> Self {
        Self { data_version, bytes, limits, hash: Arc::default(), origin: OnceLock::new() }
    }

    /// It as a file holds it.
    pub(crate) fn record(&self) -> Result<Record> {
        Ok(Record { data_version: self.data_version, bytes: self.bytes.clone() })
    }

    /// The version of the game's data when it was stored.
    pub fn data_version(&self) -> u32 {
        self.data_version
    }

    /// Its bytes in a file.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub(super) fn set_origin(&self, origin: &SceneOrigin) {
        self.origin.get_or_init(|| origin.clone());
    }

    pub(super) fn origin(&self) -> Option<&SceneOrigin> {
        self.origin.get()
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
pub(crate) fn write_section(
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
pub(crate) fn read_section(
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
