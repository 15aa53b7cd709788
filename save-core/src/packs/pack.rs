//! One pack: how its pieces are written, found and checked.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::envelope::{PackFile, PackKey};
use crate::error::corrupt;
use crate::{Error, ErrorKind, Result};

/// The way to the bytes of one pack. The pack is not deleted while this lives.
pub(crate) trait PackReader: Any + Send + Sync {
    /// What lies in `range`, or less if the pack has been cut short.
    fn read(&self, range: Range<u64>) -> Result<Bytes>;

    /// Stands for the folder that it reads from.
    fn address(&self) -> u64;

    /// Hears that what it gave was not what the pack should hold.
    fn note_damaged(&self) {}

    /// Whether it gives a section only within [`Self::fetch`], because its storage cannot be waited
    /// for. It always gives the pages of the index.
    fn must_fetch(&self) -> bool;

    /// Calls `then` while `range` can be read. In the browser that is after this has returned.
    fn fetch(self: Arc<Self>, range: Range<u64>, then: Box<dyn FnOnce(Result<()>) + Send>);
}

/// Where a section lies that has to be [fetched](PackReader::fetch).
pub(crate) struct Piece {
    pub reader: Arc<dyn PackReader>,
    pub range: Range<u64>,
}

/// Where a piece lies.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Place {
    /// The [`Usage::number`] of its pack.
    pub pack: u32,
    pub offset: u64,
    pub len: u64,
    /// Of the piece before it is encrypted.
    pub checksum: [u8; 8],
}

/// What an index knows of one of its packs.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Usage {
    /// Shorter than the pack's name, and never given out again by this index's successors.
    pub number: u32,
    pub key: Option<PackKey>,
    /// The bytes of the sections and pages in it.
    pub total: u64,
    /// How many of those the index still leads to.
    pub live: u64,
    /// The list of names by which each of those pieces is reached.
    pub contents: Place,
    /// An update could not empty it, and the next ones need not try.
    #[serde(skip)]
    pub is_stuck: bool,
}

#[derive(Clone)]
pub(super) struct Pack {
    pub file: PackFile,
    pub usage: Usage,
    pub reader: Arc<dyn PackReader>,
}

impl Pack {
    pub fn read(&self, place: &Place) -> Result<Bytes> {
        let end = place.offset.checked_add(place.len).filter(|end| *end <= self.file.size);
        let mut piece = self.reader.read(place.offset..end.ok_or_else(|| self.damaged())?)?;
        if let Some(key) = &self.usage.key {
            piece = key.open(place.offset, &piece).ok_or_else(|| self.damaged())?;
        }
        // A fuzzer would never get past the checksum.
        if checksum(&piece) != place.checksum && !cfg!(fuzzing) {
            return Err(self.damaged());
        }
        Ok(piece)
    }

    /// The error for damage that has been found. The reader is told, so that it can be healed.
    pub fn damaged(&self) -> Error {
        self.reader.note_damaged();
        corrupt(format_args!("the pack {} is damaged or was altered", self.file.name()))
    }
}

/// Whether a read failed because its pack is damaged or missing, and not because the storage did.
pub(crate) fn is_damage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Truncated)
}

pub(super) fn checksum(piece: &[u8]) -> [u8; 8] {
    XxHash3_64::oneshot(piece).to_le_bytes()
}

/// A pack that is being filled.
pub(super) struct PackWriter {
    pub number: u32,
    pub key: Option<PackKey>,
    pub bytes: Vec<u8>,
}

impl PackWriter {
    pub fn push(&mut self, piece: &[u8]) -> Place {
        let offset = self.bytes.len() as u64;
        match &self.key {
            Some(key) => key.seal(piece, &mut self.bytes),
            None => self.bytes.extend_from_slice(piece),
        }
        let len = self.bytes.len() as u64 - offset;
        Place { pack: self.number, offset, len, checksum: checksum(piece) }
    }
}
