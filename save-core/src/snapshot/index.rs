//! A section as bytes: one compressed index, then the bodies of its blocks.

use std::borrow::Cow;
use std::hash::Hasher;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Column, ColumnInfo, Outside, Role, RowSet, ScopeKind, Section};
use crate::codec::{BLOCK_VALUES, Block, MAX_DEPTH, Packed, compress, corrupt, decompress};
use crate::file::{Compression, Limits, ReadOptions, WriteOptions};
use crate::parallel::Threads;
use crate::{Error, ErrorKind, Result};

const PRESETS: [Compression; 3] = [Compression::None, Compression::Default, Compression::Smallest];
/// Below this much to compress, waking another thread costs more than it saves.
const PARALLEL_WEIGHT: u64 = 128 << 10;
/// A section that claims more than this, and 64 times its own size, is verified before
/// anyone allocates for it.
const TRUSTED_WEIGHT: u64 = 16 << 20;

/// The preset's position in [`PRESETS`], the length of the index, and the length of its zstd
/// frame, or 0 if it is stored as it is.
type Preamble = (u8, usize, usize);

#[derive(Serialize, Deserialize)]
struct Index<'a> {
    scope: ScopeKind,
    data_version: u32,
    rows: u32,
    known: Cow<'a, [String]>,
    outside: Cow<'a, [Outside]>,
    handles: Vec<BlockEntry>,
    columns: Vec<ColumnEntry<'a>>,
}

#[derive(Serialize, Deserialize)]
struct ColumnEntry<'a> {
    info: Cow<'a, ColumnInfo>,
    /// For each run of owners, the rows before it that are left out, and its length.
    owners: Vec<(u32, u32)>,
    blocks: Vec<BlockEntry>,
}

#[derive(Serialize, Deserialize)]
struct BlockEntry {
    values: usize,
    weight: u64,
    head: usize,
    body: usize,
}

/// Parsing an index takes many times its size, so it may only be so much larger than its frame.
fn is_plausible(index_len: usize, frame_len: usize) -> bool {
    index_len <= frame_len.saturating_mul(32).saturating_add(1 << 20)
}

pub(crate) fn malformed(error: postcard::Error) -> Error {
    corrupt(format_args!("the index is malformed: {error}"))
}

pub(crate) fn check_limits(section: &Section, limits: &Limits) -> Result<u64> {
    let too = |what: std::fmt::Arguments<'_>| Err(Error::new(ErrorKind::Limit, what));
    let (rows, weight) = (section.rows, section.weight());
    if rows > limits.entities {
        return too(format_args!(
            "the save has {rows} entities, and the limit is {}",
            limits.entities
        ));
    }
    if weight > limits.decoded_bytes {
        return too(format_args!(
            "the save decodes to {weight} bytes, and the limit is {}",
            limits.decoded_bytes
        ));
    }
    Ok(weight)
}

fn pack_all(
    blocks: Vec<&Block>,
    compression: Compression,
    threads: Threads,
) -> Result<Vec<Packed>> {
    let to_pack: u64 = blocks
        .iter()
        .filter(|block| block.packed(compression).is_none())
        .map(|block| block.weight())
        .sum();
    threads
        .when(to_pack > PARALLEL_WEIGHT)
        .map(blocks, |block| block.pack(compression, threads))
        .into_iter()
        .collect()
}

impl Section {
    /// Compresses the blocks that are not yet compressed that way.
    ///
    /// # Errors
    ///
    /// If a block is corrupt.
    pub fn compress(&mut self, compression: Compression, threads: Threads) -> Result<()> {
        let packed = pack_all(self.blocks().collect(), compression, threads)?;
        let blocks = self
            .handle_blocks
            .iter_mut()
            .chain(self.columns.iter_mut().flat_map(|column| &mut column.blocks));
        blocks.zip(packed).for_each(|(block, packed)| *block = packed.into());
        Ok(())
    }

    /// A hash of all it holds, however that is compressed.
    ///
    /// # Errors
    ///
    /// If a block is corrupt.
    pub fn fingerprint(&self, threads: Threads) -> Result<u64> {
        let options = WriteOptions {
            compression: Compression::None,
            threads,
            limits: Limits::NONE,
            ..WriteOptions::default()
        };
        let mut hasher = twox_hash::XxHash3_64::new();
        self.write(&options)?.iter().for_each(|piece| hasher.write(piece));
        Ok(hasher.finish())
    }

    /// The section's bytes, in pieces.
    pub(crate) fn write(&self, options: &WriteOptions) -> Result<Vec<Bytes>> {
        let WriteOptions { compression, threads, .. } = *options;
        check_limits(self, &options.limits)?;
        let mut columns: Vec<&Column> =
            self.columns.iter().filter(|column| !column.blocks.is_empty()).collect();
        columns.sort_by_key(|column| &column.info);
        if let Some(pair) = columns.windows(2).find(|pair| pair[0].info == pair[1].info) {
            return Err(Error::new(ErrorKind::Unsavable, "it is in the save twice")
                .in_component(&pair[0].info.key));
        }
        let blocks =
            self.handle_blocks.iter().chain(columns.iter().flat_map(|column| &column.blocks));
        let packed = pack_all(blocks.collect(), compression, threads)?;

        let entry = |block: &Packed| BlockEntry {
            values: block.len,
            weight: block.weight,
            head: block.head.len(),
            body: block.body.len(),
        };
        let mut entries = packed.iter().map(entry);
        let index = Index {
            scope: self.scope,
            data_version: self.data_version,
            rows: self.rows,
            known: Cow::Borrowed(&self.known),
            outside: Cow::Borrowed(&self.outside),
            handles: entries.by_ref().take(self.handle_blocks.len()).collect(),
            columns: columns.iter().map(|column| ColumnEntry::new(column, &mut entries)).collect(),
        };
        let room = packed.iter().map(|block| block.head.len() + 128).sum();
        let mut index = postcard::to_extend(&index, Vec::with_capacity(room)).map_err(malformed)?;
        packed.iter().for_each(|block| index.extend_from_slice(&block.head));

        let frame = (compression != Compression::None)
            .then(|| compress(&index, compression))
            .transpose()?;
        let frame = frame
            .filter(|frame| frame.len() < index.len() && is_plausible(index.len(), frame.len()));
        let preset = PRESETS.iter().position(|preset| *preset == compression).unwrap_or_default();
        let preamble: Preamble = (preset as u8, index.len(), frame.as_ref().map_or(0, Vec::len));
        let front = [postcard::to_stdvec(&preamble).map_err(malformed)?, frame.unwrap_or(index)];
        Ok(front
            .into_iter()
            .map(Bytes::from)
            .chain(packed.into_iter().map(|block| block.body))
            .collect())
    }

    pub(crate) fn read(bytes: &Bytes, options: &ReadOptions) -> Result<Self> {
        let (index, source) = open(bytes, MAX_DEPTH.min(options.limits.depth as usize))?;
        let section = index.into_section(source)?;
        if check_limits(&section, &options.limits)? > TRUSTED_WEIGHT.max(64 * bytes.len() as u64) {
            section.verify(options.threads)?;
        }
        Ok(section)
    }
}

impl Index<'_> {
    fn into_section(self, mut source: BlockSource) -> Result<Section> {
        let Self { scope, data_version, rows, known, outside, handles, columns } = self;
        let handle_blocks = source.blocks(&handles, rows as usize)?;
        let columns = columns.into_iter().map(|entry| entry.into_column(rows, &mut source));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if !source.heads.is_empty()
            || !source.bodies.is_empty()
            || !columns.is_sorted_by(|a, b| a.info < b.info)
        {
            return Err(corrupt("the index does not match the section"));
        }
        let (known, outside) = (known.into_owned(), outside.into_owned());
        Ok(Section { scope, data_version, rows, handle_blocks, outside, columns, known })
    }
}

/// A section's index, and the bytes of its blocks.
fn open(bytes: &Bytes, depth_limit: usize) -> Result<(Index<'static>, BlockSource)> {
    let ((preset, index_len, frame_len), rest) =
        postcard::take_from_bytes::<Preamble>(bytes).map_err(malformed)?;
    let compression =
        *PRESETS.get(usize::from(preset)).ok_or_else(|| corrupt("the compression is unknown"))?;
    let mut bodies = bytes.slice(bytes.len() - rest.len()..);
    let index_bytes = match frame_len {
        0 => take(&mut bodies, index_len)?,
        _ if is_plausible(index_len, frame_len) => {
            decompress(&take(&mut bodies, frame_len)?, index_len)?.into()
        }
        _ => {
            return Err(Error::new(
                ErrorKind::Limit,
                "the index claims to be far larger than its file",
            ));
        }
    };
    let (index, heads) = postcard::take_from_bytes(&index_bytes).map_err(malformed)?;
    Ok((
        index,
        BlockSource {
            heads: index_bytes.slice_ref(heads),
            bodies,
            compression,
            depth_limit,
            index_len,
        },
    ))
}

/// Where the index ends, in a section that starts with `front`.
pub(crate) fn index_end(front: &[u8]) -> Result<u64> {
    let ((_, index_len, frame_len), rest) =
        postcard::take_from_bytes::<Preamble>(front).map_err(malformed)?;
    let stored = if frame_len == 0 { index_len } else { frame_len };
    Ok((stored as u64).saturating_add((front.len() - rest.len()) as u64))
}

/// From the bytes up to its [`index_end`]: a section whose blocks have only their shapes, and how
/// many bytes each column takes, with its share of the index.
pub(crate) fn survey(front: &Bytes) -> Result<(Section, Vec<u64>)> {
    let (mut index, source) = open(front, MAX_DEPTH)?;
    let share = front.len() as f64 / source.index_len as f64;
    let take_size =
        |block: &mut BlockEntry| std::mem::take(&mut block.body) as f64 + share * block.head as f64;
    index.handles.iter_mut().for_each(|block| block.body = 0);
    let size =
        |column: &mut ColumnEntry<'_>| column.blocks.iter_mut().map(take_size).sum::<f64>() as u64;
    let sizes = index.columns.iter_mut().map(size).collect();
    Ok((index.into_section(source)?, sizes))
}

/// The next `len` bytes.
pub(super) fn take(bytes: &mut Bytes, len: usize) -> Result<Bytes> {
    if len <= bytes.len() {
        Ok(bytes.split_to(len))
    } else {
        Err(corrupt("a length reaches past the end of its section"))
    }
}

struct BlockSource {
    heads: Bytes,
    bodies: Bytes,
    compression: Compression,
    depth_limit: usize,
    /// The length of the index with the heads.
    index_len: usize,
}

impl BlockSource {
    /// The next blocks, which together must hold `values` values.
    fn blocks(&mut self, entries: &[BlockEntry], values: usize) -> Result<Vec<Block>> {
        let sizes_fit = entries.iter().all(|entry| (1..=BLOCK_VALUES).contains(&entry.values));
        if !sizes_fit
            || entries.iter().map(|entry| entry.values as u64).sum::<u64>() != values as u64
        {
            return Err(corrupt("a column does not have one value for each of its entities"));
        }
        let block = |entry: &BlockEntry| {
            let (head, body) =
                (take(&mut self.heads, entry.head)?, take(&mut self.bodies, entry.body)?);
            let Self { compression, depth_limit, .. } = *self;
            Ok(Packed {
                len: entry.values,
                weight: entry.weight,
                depth_limit,
                compression,
                head,
                body,
            }
            .into())
        };
        entries.iter().map(block).collect()
    }
}

impl<'a> ColumnEntry<'a> {
    fn new(column: &'a Column, blocks: &mut impl Iterator<Item = BlockEntry>) -> Self {
        let mut end = 0;
        let run = |run: &std::ops::Range<u32>| {
            (run.start - std::mem::replace(&mut end, run.end), run.end - run.start)
        };
        Self {
            info: Cow::Borrowed(&column.info),
            owners: column.owners.runs().iter().map(run).collect(),
            blocks: blocks.take(column.blocks.len()).collect(),
        }
    }

    fn into_column(self, rows: u32, source: &mut BlockSource) -> Result<Column> {
        let info = self.info.into_owned();
        let (mut owners, mut end) = (RowSet::with_capacity(self.owners.len()), 0u64);
        for (gap, len) in self.owners {
            end += u64::from(gap) + u64::from(len);
            if end > u64::from(rows) || info.role != Role::Component {
                return Err(
                    corrupt("it belongs to entities that do not exist").in_component(&info.key)
                );
            }
            owners.push(end as u32 - len..end as u32);
        }
        let values = if info.role == Role::Component { owners.len() } else { 1 };
        let blocks =
            source.blocks(&self.blocks, values).map_err(|error| error.in_component(&info.key))?;
        Ok(Column { info, owners, blocks })
    }
}
