//! Columns to compressed bytes and back. `docs/format.md` specifies the bytes.
//!
//! A [`Block`] is its `shape` and then the `streams` of all its columns. A stream is cut into
//! chunks (`chunk`), a chunk of numbers into one plane for each byte of them (`word`), and each
//! `plane` is stored in the cheapest way that suits it: as a constant, bit-packed (`narrow`), as it
//! is, or through `zstd`.

mod chunk;
mod narrow;
mod plane;
mod shape;
mod streams;
mod word;
mod zstd;

pub(crate) use plane::compress;
pub(super) use streams::{recount, weight};
pub(super) use word::Word;
pub(crate) use zstd::decompress;

use std::sync::Arc;

use bytes::Bytes;

use super::budget::Account;
use super::{Columns, Node};
use crate::Result;
use crate::parallel::{PARALLEL_BYTES, Threads};

/// The most values in one block: few enough to stay in cache while they are worked on.
pub const BLOCK_VALUES: usize = 16_384;

/// How hard to compress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    /// No compression.
    None,
    /// Fast enough for autosaves.
    #[default]
    Default,
    /// The smallest file, at many times the cost.
    Smallest,
}

/// Up to [`BLOCK_VALUES`] values of one type, as columns or compressed. Cheap to clone.
#[derive(Clone)]
pub struct Block(BlockState);

#[derive(Clone)]
enum BlockState {
    Open(Arc<Columns>),
    Packed(Packed),
}

/// A block as it is stored.
#[derive(Clone)]
pub(crate) struct Packed {
    pub len: usize,
    /// What unpacking it costs, as the limit on decoded size counts it.
    pub weight: u64,
    /// How deeply its values may nest.
    pub depth_limit: u32,
    pub compression: Compression,
    /// The shape, the list of planes, and the planes too small to compress alone.
    /// The heads of a section are compressed together.
    pub head: Bytes,
    pub body: Bytes,
    pub account: Account,
}

impl Packed {
    pub(super) fn open(&self, threads: Threads) -> Result<Columns> {
        let root = streams::read(self, threads)?;
        Ok(Columns { root, len: self.len, account: self.account.clone() })
    }
}

/// Many values are spread over threads as blocks. One cannot be cut, so its streams are.
fn is_one_heavy_value(values: usize, weight: u64) -> bool {
    values == 1 && weight > PARALLEL_BYTES
}

/// The two parts of a block while it is written.
#[derive(Default)]
struct Output {
    head: Vec<u8>,
    body: Vec<u8>,
}

impl Output {
    /// Adds what other threads have written.
    fn add_parts(&mut self, parts: Vec<Self>) {
        self.body.reserve(parts.iter().map(|part| part.body.len()).sum());
        for part in parts {
            self.head.extend_from_slice(&part.head);
            self.body.extend_from_slice(&part.body);
        }
    }
}

/// What is left of the two parts while they are read.
struct Input<'a> {
    head: &'a [u8],
    body: &'a [u8],
}

impl From<Columns> for Block {
    fn from(columns: Columns) -> Self {
        Self(BlockState::Open(columns.into()))
    }
}

impl From<Packed> for Block {
    fn from(packed: Packed) -> Self {
        Self(BlockState::Packed(packed))
    }
}

impl Block {
    /// How many values it holds.
    pub fn len(&self) -> usize {
        match &self.0 {
            BlockState::Open(columns) => columns.len,
            BlockState::Packed(packed) => packed.len,
        }
    }

    /// Whether it holds no value.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its size when unpacked, in bytes.
    pub fn weight(&self) -> u64 {
        match &self.0 {
            BlockState::Open(columns) => columns.root.weight(),
            BlockState::Packed(packed) => packed.weight,
        }
    }

    /// The shape of its values, without unpacking them.
    ///
    /// # Errors
    ///
    /// If the block is corrupt.
    pub fn shape(&self) -> Result<Node> {
        match &self.0 {
            BlockState::Open(columns) => Ok(shape::outline(&columns.root)),
            BlockState::Packed(packed) => shape::read(&mut &packed.head[..]),
        }
    }

    /// The columns.
    ///
    /// # Errors
    ///
    /// If the block is corrupt or nests too deeply.
    pub fn open(&self, threads: Threads) -> Result<Arc<Columns>> {
        match &self.0 {
            BlockState::Open(columns) => Ok(columns.clone()),
            BlockState::Packed(packed) => Ok(packed.open(threads)?.into()),
        }
    }

    /// The block as columns, so that opening it costs nothing.
    ///
    /// # Errors
    ///
    /// As [`Block::open`].
    pub fn unpacked(&self, threads: Threads) -> Result<Self> {
        Ok(Self(BlockState::Open(self.open(threads)?)))
    }

    /// The block compressed as asked. One that already is costs nothing.
    ///
    /// # Errors
    ///
    /// If it must be unpacked first and is corrupt.
    pub fn compressed(&self, compression: Compression, threads: Threads) -> Result<Self> {
        self.pack(compression, threads).map(Self::from)
    }

    /// Fails as a reader would that allows only `depth_limit` levels of nesting.
    pub(crate) fn check_depth(&self, depth_limit: u32, threads: Threads) -> Result<()> {
        let packed = Packed { depth_limit, ..self.pack(Compression::None, threads)? };
        streams::read(&packed, threads).map(drop)
    }

    pub(crate) fn packed(&self, compression: Compression) -> Option<&Packed> {
        match &self.0 {
            BlockState::Packed(packed) if packed.compression == compression => Some(packed),
            _ => None,
        }
    }

    pub(crate) fn pack(&self, compression: Compression, threads: Threads) -> Result<Packed> {
        if let Some(packed) = self.packed(compression) {
            return Ok(packed.clone());
        }
        let columns = self.open(threads)?;
        let weight = columns.root.weight();
        let room = weight.min(1 << 20) as usize;
        let mut out = Output {
            head: Vec::with_capacity(room.min(4096) + 128),
            body: Vec::with_capacity(room),
        };
        shape::write(&columns.root, &mut out.head);
        // A tile map or the like is mostly one stream, whose chunks are spread already.
        let is_most = |node: &Node| node.data.len() as u64 > weight / 4 * 3;
        if is_one_heavy_value(columns.len, weight) && !columns.root.any(&is_most) {
            streams::write_on_all_threads(&columns.root, compression, threads, &mut out)?;
        } else {
            streams::write(&columns.root, compression, threads, &mut out)?;
        }
        let [head, body] = [out.head, out.body].map(|part| part.into_boxed_slice().into());
        Ok(Packed {
            len: columns.len,
            weight,
            depth_limit: super::MAX_DEPTH as u32,
            compression,
            head,
            body,
            account: columns.account.clone(),
        })
    }
}
