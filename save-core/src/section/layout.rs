//! A section as bytes: one compressed index, then the bodies of its blocks.

#[cfg(feature = "rescue")]
mod damaged;

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
#[cfg(feature = "rescue")]
pub(crate) use damaged::{body_lengths, with_bodies};
use serde::{Deserialize, Serialize};

use super::{Column, ColumnInfo, Limits, Outside, Role, RowSet, ScopeKind, Section, nested};
use crate::codec::budget::{Account, Budget};
use crate::codec::{BLOCK_VALUES, Block, Compression, MAX_DEPTH, Packed, compress, decompress};
use crate::error::corrupt;
use crate::parallel::Threads;
use crate::{Error, ErrorKind, Result, sort};

const PRESETS: [Compression; 3] = [Compression::None, Compression::Default, Compression::Smallest];
/// Below this much to compress, waking another thread costs more than it saves.
const PARALLEL_WEIGHT: u64 = 128 << 10;
/// A section that claims more than this, and 64 times its own size, is verified before
/// anyone allocates for it.
const TRUSTED_WEIGHT: u64 = 16 << 20;

/// The preset's position in [`PRESETS`], the length of the index, and the length of its zstd
/// frame, or 0 if it is stored as it is.
type Preamble = (u8, usize, usize);

/// What the world's section begins with if it has the table of its file's checksums. No preset is
/// its first byte, and a rescue can search for it.
pub(crate) const TABLE_MARK: &[u8; 4] = b"\xC5SUM";

/// Where the parts of a section lie that come before the bodies of its blocks.
pub(crate) struct Front {
    fields: Preamble,
    #[cfg(feature = "rescue")]
    pub preamble: Range<usize>,
    /// Empty if it has none.
    pub table: Range<usize>,
    pub index: Range<usize>,
}

impl Front {
    /// It needs only the first few of a section's `bytes`.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let after_mark = bytes.strip_prefix(TABLE_MARK);
        let from_preamble = after_mark.unwrap_or(bytes);
        let (fields, after_preamble) =
            postcard::take_from_bytes::<Preamble>(from_preamble).map_err(malformed)?;
        let (table_len, rest) = match after_mark {
            Some(_) => postcard::take_from_bytes::<usize>(after_preamble).map_err(malformed)?,
            None => (0, after_preamble),
        };
        let (_, index_len, frame_len) = fields;
        let table_start = bytes.len() - rest.len();
        let index_start = table_start.saturating_add(table_len);
        let stored_len = if frame_len == 0 { index_len } else { frame_len };
        Ok(Self {
            fields,
            #[cfg(feature = "rescue")]
            preamble: bytes.len() - from_preamble.len()..bytes.len() - after_preamble.len(),
            table: table_start..index_start,
            index: index_start..index_start.saturating_add(stored_len),
        })
    }
}

/// What takes the place of the first piece that [`write()`] gives, to hold a `table` of checksums.
pub(crate) fn preamble_with_table(preamble: &[u8], table: &[u8]) -> Result<Bytes> {
    let mut bytes =
        postcard::to_extend(&table.len(), [TABLE_MARK, preamble].concat()).map_err(malformed)?;
    bytes.extend_from_slice(table);
    Ok(bytes.into())
}

#[derive(Serialize, Deserialize)]
struct Index<'a> {
    scope: ScopeKind,
    data_version: u32,
    rows: u32,
    known: Vec<Cow<'a, str>>,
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

impl BlockEntry {
    fn new(block: &Packed) -> Self {
        let (head, body) = (block.head.len(), block.body.len());
        Self { values: block.len, weight: block.weight, head, body }
    }
}

/// Parsing an index takes many times its size, so it may only be so much larger than its frame.
fn is_plausible(index_len: usize, frame_len: usize) -> bool {
    index_len <= frame_len.saturating_mul(32).saturating_add(1 << 20)
}

pub(crate) fn malformed(error: postcard::Error) -> Error {
    corrupt(format_args!("the index is malformed: {error}"))
}

/// Each of `blocks`, compressed that way.
pub(super) fn pack_all(
    blocks: Vec<&Block>,
    compression: Compression,
    threads: Threads,
) -> Result<Vec<Packed>> {
    let mut to_pack = 0u64;
    for block in &blocks {
        if block.packed(compression).is_none() {
            to_pack = to_pack.saturating_add(block.weight());
        }
    }
    threads
        .when(to_pack > PARALLEL_WEIGHT)
        .try_map(blocks, |block| block.pack(compression, threads))
}

/// The bytes of `section`, in pieces: the preamble, the index, and the body of each block.
pub(crate) fn write(
    section: &Section,
    compression: Compression,
    limits: Limits,
    threads: Threads,
) -> Result<Vec<Bytes>> {
    limits.check_for_writing(section, threads)?;
    let mut columns: Vec<&Column> =
        section.columns.iter().filter(|column| !column.blocks.is_empty()).collect();
    sort::by(&mut columns, |a, b| a.info.cmp(&b.info));
    if let Some(pair) = columns.windows(2).find(|pair| pair[0].info == pair[1].info) {
        let error = Error::new(ErrorKind::Unsavable, "it is in the save twice");
        return Err(error.in_component(&pair[0].info.key));
    }
    let mut blocks = Vec::from_iter(&section.handle_blocks);
    for column in &columns {
        blocks.extend(&column.blocks);
    }
    let packed = pack_all(blocks, compression, threads)?;

    let index = index_with_heads(section, &columns, &packed)?;
    let index_len = index.len();
    let (stored_index, frame_len) = match compress_index(&index, compression)? {
        Some(frame) => {
            let frame_len = frame.len();
            (frame, frame_len)
        }
        None => (index, 0),
    };
    let preset = PRESETS.iter().position(|preset| *preset == compression).unwrap_or_default();
    let preamble: Preamble = (preset as u8, index_len, frame_len);

    let mut pieces = Vec::with_capacity(2 + packed.len());
    pieces.push(postcard::to_stdvec(&preamble).map_err(malformed)?.into());
    pieces.push(stored_index.into());
    for block in packed {
        pieces.push(block.body);
    }
    Ok(pieces)
}

/// The index, followed by the head of each block. `packed` has the blocks of the handles and
/// then those of `columns`.
fn index_with_heads(section: &Section, columns: &[&Column], packed: &[Packed]) -> Result<Vec<u8>> {
    let (of_handles, mut rest) = packed.split_at(section.handle_blocks.len());
    let mut versions = Vec::new();
    nested::write(columns, &mut versions);
    let mut index = Index {
        scope: section.scope,
        data_version: section.data_version,
        rows: section.rows,
        known: section.known.iter().chain(&versions).map(Cow::from).collect(),
        outside: Cow::Borrowed(&section.outside),
        handles: of_handles.iter().map(BlockEntry::new).collect(),
        columns: Vec::with_capacity(columns.len()),
    };
    for column in columns {
        let (own, later) = rest.split_at(column.blocks.len());
        index.columns.push(ColumnEntry::new(column, own));
        rest = later;
    }
    let room = packed.iter().map(|block| block.head.len() + 128).sum();
    let mut bytes = postcard::to_extend(&index, Vec::with_capacity(room)).map_err(malformed)?;
    for block in packed {
        bytes.extend_from_slice(&block.head);
    }
    Ok(bytes)
}

/// The index as a zstd frame, unless that gains nothing or a reader would refuse it.
fn compress_index(index: &[u8], compression: Compression) -> Result<Option<Vec<u8>>> {
    if compression == Compression::None {
        return Ok(None);
    }
    let frame = compress(index, compression)?;
    let is_of_use = frame.len() < index.len() && is_plausible(index.len(), frame.len());
    Ok(is_of_use.then_some(frame))
}

/// The section in `bytes`. Its blocks stay compressed, and share `bytes`.
pub(crate) fn read(bytes: &Bytes, limits: Limits, threads: Threads) -> Result<Section> {
    read_sharing(bytes, limits, None, threads)
}

/// [`read`], for a section whose untyped values may share a `budget` with those of others.
pub(crate) fn read_sharing(
    bytes: &Bytes,
    limits: Limits,
    budget: Option<&Budget>,
    threads: Threads,
) -> Result<Section> {
    let (index, mut source) = open(bytes, MAX_DEPTH.min(limits.depth as usize))?;
    let own_budget = || limits.for_untyped_values(index.rows, index.weight());
    source.budget = Some(budget.cloned().unwrap_or_else(own_budget));
    let section = index.into_section(source)?;
    if limits.check(&section)? > TRUSTED_WEIGHT.max(64 * bytes.len() as u64) {
        section.verify(threads)?;
    }
    Ok(section)
}

impl Index<'_> {
    fn weight(&self) -> u64 {
        let of_columns = self.columns.iter().flat_map(|column| &column.blocks);
        self.handles.iter().chain(of_columns).fold(0, |sum, it| sum.saturating_add(it.weight))
    }

    fn into_section(self, mut source: BlockSource) -> Result<Section> {
        let Self { scope, data_version, rows, known, outside, handles, columns: entries } = self;
        let handle_blocks = source.blocks(&handles, rows as usize)?;
        let mut columns = Vec::with_capacity(entries.len());
        for entry in entries {
            columns.push(entry.into_column(rows, &mut source)?);
        }
        let mut known = known.into_iter().map(Cow::into_owned).collect();
        nested::read(&mut columns, &mut known)?;
        if !source.heads.is_empty()
            || !source.bodies.is_empty()
            || !columns.is_sorted_by(|a, b| a.info < b.info)
        {
            return Err(corrupt("the index does not match the section"));
        }
        let outside = outside.into_owned();
        Ok(Section { scope, data_version, rows, handle_blocks, outside, columns, known })
    }
}

/// A section's index, and the bytes of its blocks.
fn open(bytes: &Bytes, depth_limit: usize) -> Result<(Index<'static>, BlockSource)> {
    let Front { fields: (preset, index_len, frame_len), index, .. } = Front::read(bytes)?;
    let compression =
        *PRESETS.get(usize::from(preset)).ok_or_else(|| corrupt("the compression is unknown"))?;
    let mut bodies = bytes.clone();
    take(&mut bodies, index.start)?;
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
    let heads = index_bytes.slice_ref(heads);
    Ok((index, BlockSource { heads, bodies, compression, depth_limit, index_len, budget: None }))
}

/// Where the index ends, in a section that starts with `front`.
pub(crate) fn index_end(front: &[u8]) -> Result<u64> {
    Ok(Front::read(front)?.index.end as u64)
}

/// From the bytes up to its [`index_end`]: a section whose blocks have only their shapes, and how
/// many bytes each column takes, with its share of the index.
pub(crate) fn survey(front: &Bytes) -> Result<(Section, Vec<u64>)> {
    let (mut index, source) = open(front, MAX_DEPTH)?;
    let share = (front.len() - Front::read(front)?.table.len()) as f64 / source.index_len as f64;
    // The bodies are not in `front`, so each block is read as if it had none.
    for block in &mut index.handles {
        block.body = 0;
    }
    let mut sizes = Vec::new();
    for column in &mut index.columns {
        let mut size = 0.0;
        for block in &mut column.blocks {
            size += block.body as f64 + share * block.head as f64;
            block.body = 0;
        }
        sizes.push(size as u64);
    }
    Ok((index.into_section(source)?, sizes))
}

/// The next `len` bytes.
pub(crate) fn take(bytes: &mut Bytes, len: usize) -> Result<Bytes> {
    if len <= bytes.len() {
        Ok(bytes.split_to(len))
    } else {
        Err(corrupt("a length reaches past the end of its section"))
    }
}

/// The heads and bodies of the blocks that have not been read yet.
struct BlockSource {
    heads: Bytes,
    bodies: Bytes,
    compression: Compression,
    depth_limit: usize,
    /// The length of the index with the heads.
    index_len: usize,
    budget: Option<Budget>,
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
        let mut blocks = Vec::with_capacity(entries.len());
        for entry in entries {
            blocks.push(Block::from(Packed {
                len: entry.values,
                weight: entry.weight,
                depth_limit: self.depth_limit as u32,
                compression: self.compression,
                head: take(&mut self.heads, entry.head)?,
                body: take(&mut self.bodies, entry.body)?,
                account: self.budget.as_ref().map_or_else(Account::default, Budget::account),
            }));
        }
        Ok(blocks)
    }
}

impl<'a> ColumnEntry<'a> {
    fn new(column: &'a Column, blocks: &[Packed]) -> Self {
        let mut owners = Vec::with_capacity(column.owners.runs().len());
        let mut end = 0;
        for run in column.owners.runs() {
            owners.push((run.start - end, run.end - run.start));
            end = run.end;
        }
        let blocks = blocks.iter().map(BlockEntry::new).collect();
        Self { info: Cow::Borrowed(&column.info), owners, blocks }
    }

    fn into_column(self, rows: u32, source: &mut BlockSource) -> Result<Column> {
        let info = self.info.into_owned();
        let mut owners = RowSet::with_capacity(self.owners.len());
        let mut end = 0u64;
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
