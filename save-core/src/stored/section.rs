//! One section as bytes, which leave out what the baselines of prefabs and scenes say.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;

use crate::baseline::{self, BASELINE_PREFIX, Template};
use crate::codec::Compression;
use crate::envelope::WriteOptions;
use crate::origin::SceneOrigin;
use crate::packs::Record;
use crate::parallel::{Threads, lock};
use crate::section::{Limits, ScopeKind, Section, StateHash, layout};
use crate::{Error, ErrorKind, Result};

/// How many bytes of sections may wait for their compression, in the whole process.
const MOST_WAITING: u64 = 4 << 20;
/// About what the shape of a block takes in memory, beside its values.
const SHAPE_BYTES: u64 = 1024;

static WAITING: AtomicU64 = AtomicU64::new(0);

/// A section that stays compressed, and passes from one save to the next as it is.
#[derive(Clone)]
pub struct StoredSection {
    data_version: u32,
    shared: Arc<Shared>,
    limits: Limits,
    /// The file that it was loaded from, if slots read that.
    origin: OnceLock<SceneOrigin>,
}

/// What any clone works out for all.
struct Shared {
    contents: Mutex<Contents>,
    hash: OnceLock<Result<StateHash>>,
}

#[derive(Clone)]
enum Contents {
    /// No bytes at all stand for a section that holds nothing.
    Bytes(Bytes),
    Waiting(Arc<Waiting>),
}

/// A section that nobody has needed the bytes of yet.
struct Waiting {
    section: Section,
    compression: Compression,
    /// Its share of [`WAITING`].
    bytes: u64,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        WAITING.fetch_sub(self.bytes, Relaxed);
    }
}

impl StoredSection {
    /// Compresses `section`.
    pub fn new(section: &Section, options: &WriteOptions) -> Result<Self> {
        let mut bytes = Bytes::new();
        if !holds_nothing(section) {
            bytes = write_section(section, |_| true, options)?.concat().into();
        }
        Ok(Self::from_record(Record { data_version: section.data_version, bytes }, options.limits))
    }

    /// Like [`StoredSection::new`], but leaves the work to the thread that first saves it. That is
    /// unless so many sections wait already that their memory would matter.
    pub fn compressed_later(section: Section, options: &WriteOptions) -> Result<Self> {
        // To take a baseline's values out can fail, and that must not come to light in a save.
        let has_baseline = section.columns.iter().any(|it| Template::of_column(&it.info).is_some());
        if has_baseline || holds_nothing(&section) {
            return Self::new(&section, options);
        }
        let weight = options.limits.check_for_writing(&section, options.threads)?;
        let bytes = weight + SHAPE_BYTES * section.blocks().count() as u64;
        let is_too_much = WAITING.fetch_add(bytes, Relaxed) + bytes > MOST_WAITING;
        let waiting = Waiting { section, compression: options.compression, bytes };
        if is_too_much {
            return Self::new(&waiting.section, options);
        }
        let data_version = waiting.section.data_version;
        Ok(Self::with(data_version, Contents::Waiting(waiting.into()), options.limits))
    }

    /// One that was read from a file under `limits`.
    pub(crate) fn from_record(Record { data_version, bytes }: Record, limits: Limits) -> Self {
        Self::with(data_version, Contents::Bytes(bytes), limits)
    }

    fn with(data_version: u32, contents: Contents, limits: Limits) -> Self {
        let shared = Arc::new(Shared { contents: Mutex::new(contents), hash: OnceLock::new() });
        Self { data_version, shared, limits, origin: OnceLock::new() }
    }

    /// A copy, so that no thread waits while another compresses.
    fn contents(&self) -> Contents {
        lock(&self.shared.contents).clone()
    }

    pub(super) fn is_waiting(&self) -> bool {
        matches!(*lock(&self.shared.contents), Contents::Waiting(_))
    }

    /// It as a file holds it.
    pub(crate) fn record(&self) -> Result<Record> {
        Ok(Record { data_version: self.data_version, bytes: self.bytes()? })
    }

    /// The version of the game's data when it was stored.
    pub fn data_version(&self) -> u32 {
        self.data_version
    }

    /// Its bytes in a file.
    pub fn bytes(&self) -> Result<Bytes> {
        let waiting = match self.contents() {
            Contents::Bytes(bytes) => return Ok(bytes),
            Contents::Waiting(waiting) => waiting,
        };
        let pieces =
            layout::write(&waiting.section, waiting.compression, self.limits, Threads::ONE)?;
        let bytes = Bytes::from(pieces.concat());
        *lock(&self.shared.contents) = Contents::Bytes(bytes.clone());
        Ok(bytes)
    }

    pub(super) fn set_origin(&self, origin: &SceneOrigin) {
        self.origin.get_or_init(|| origin.clone());
    }

    pub(super) fn origin(&self) -> Option<&SceneOrigin> {
        self.origin.get()
    }

    /// Its part of the state hash. It is decoded for that only once.
    pub fn state_hash(&self) -> Result<StateHash> {
        let hash = self.shared.hash.get_or_init(|| {
            // A baseline says what a builder made, which is no part of the state.
            let section = self.open(Threads::ONE)?;
            section.state_hash(|column| !column.info.key.starts_with(BASELINE_PREFIX))
        });
        hash.clone()
    }

    /// Reads its index, under the limits of the file that it came from.
    pub fn open(&self, threads: Threads) -> Result<Section> {
        match self.contents() {
            Contents::Waiting(waiting) => Ok(waiting.section.clone()),
            Contents::Bytes(bytes) if bytes.is_empty() => {
                let (scope, data_version) = (ScopeKind::Custom, self.data_version);
                Ok(Section { scope, data_version, ..Section::default() })
            }
            Contents::Bytes(bytes) => read_section(&bytes, |_| true, self.limits, threads),
        }
    }
}

/// As the record of a scene that was only crossed.
fn holds_nothing(section: &Section) -> bool {
    section.scope == ScopeKind::Custom
        && section.rows == 0
        && section.columns.is_empty()
        && section.outside.is_empty()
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
