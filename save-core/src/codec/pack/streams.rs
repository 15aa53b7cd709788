//! The streams of a shape, parent first.
//!
//! A parent's stream says how many values each child has, so a length that lies is found
//! before anything is allocated for it, and a reader never runs out of a column.

use super::chunk::{self, Chunk};
use super::{Compression, Input, Output, Packed, is_one_heavy_value, shape};
use crate::codec::decode::next_sparse_field;
use crate::codec::encode::MAX_LINK_DEPTH;
use crate::codec::{Kind, Node, corrupt, rows, varint};
use crate::parallel::Threads;
use crate::{Error, ErrorKind, Result};

/// What an element of a collection counts for when it has no bytes of its own, as `()` has.
const WEIGHTLESS: u64 = 64;

fn is_collection(kind: Kind) -> bool {
    matches!(kind, Kind::Seq | Kind::Set | Kind::Map | Kind::OrderedMap | Kind::Levels)
}

fn has_no_bytes(node: &Node) -> bool {
    node.kind.width() == Some(0) && node.children.iter().all(has_no_bytes)
}

/// What `values` values of `node` count for besides their bytes, within a node of kind `parent`.
fn surcharge(node: &Node, values: usize, parent: Kind) -> u64 {
    let each = match parent {
        _ if node.kind == Kind::Link => 0,
        Kind::Struct | Kind::Tuple => 1,
        _ if is_collection(parent) => WEIGHTLESS,
        _ => 0,
    };
    if each > 0 && has_no_bytes(node) { (values as u64).saturating_mul(each) } else { 0 }
}

/// The size of the streams, with a charge for values that cost time but no bytes.
pub(in crate::codec) fn weight(node: &Node, parent: Kind) -> u64 {
    let children = node.children.iter().map(|child| weight(child, node.kind));
    node.data.len() as u64 + surcharge(node, node.count, parent) + children.sum::<u64>()
}

pub(super) fn write(
    node: &Node,
    compression: Compression,
    threads: Threads,
    out: &mut Output,
) -> Result<()> {
    write_own(node, compression, threads, out)?;
    node.children.iter().try_for_each(|child| write(child, compression, threads, out))
}

/// [`write`] with a job for each stream.
pub(super) fn write_on_all_threads(
    root: &Node,
    compression: Compression,
    threads: Threads,
    out: &mut Output,
) -> Result<()> {
    let mut nodes = Vec::new();
    let mut unlisted = vec![root];
    while let Some(node) = unlisted.pop() {
        nodes.push(node);
        unlisted.extend(node.children.iter().rev());
    }
    out.add_parts(threads.try_map(nodes, |node| {
        let mut part = Output::default();
        write_own(node, compression, threads, &mut part).map(|()| part)
    })?);
    Ok(())
}

fn write_own(
    node: &Node,
    compression: Compression,
    threads: Threads,
    out: &mut Output,
) -> Result<()> {
    if node.kind.width().is_none() {
        varint::push(&mut out.head, node.data.len());
    }
    chunk::write_stream(&node.data, node.kind, compression, threads, out)
}

/// The shape of a block, with its streams.
pub(super) fn read(block: &Packed, threads: Threads) -> Result<Node> {
    let mut input = Input { head: &block.head, body: &block.body };
    let mut root = shape::read(&mut input.head)?;
    let mut filler = Filler {
        input,
        weight: block.weight,
        depth_limit: block.depth_limit as usize,
        threads,
        links: None,
        leaves: is_one_heavy_value(block.len, block.weight).then(Vec::new),
    };
    if root.kind == Kind::Levels {
        filler.fill_levels(&mut root, block.len)?;
    } else {
        filler.fill(&mut root, block.len, 0, Kind::Empty)?;
    }
    if filler.weight != 0 || !filler.input.head.is_empty() || !filler.input.body.is_empty() {
        return Err(corrupt("a block is not the size it claims"));
    }
    if let Some(leaves) = filler.leaves {
        threads.try_map(leaves, |(data, chunk)| chunk.expand().map(|bytes| *data = bytes))?;
    }
    Ok(root)
}

struct Filler<'a> {
    input: Input<'a>,
    /// What is left of the block's weight.
    weight: u64,
    depth_limit: usize,
    threads: Threads,
    /// The links of the level that is being filled, unless it is the last.
    links: Option<Links>,
    /// The streams that are left for all threads to expand, as no other depends on them.
    leaves: Option<Vec<(&'a mut Vec<u8>, Chunk<'a>)>>,
}

struct Links {
    /// How deep the level lies, at the least.
    from: usize,
    /// How deep the next one does.
    to: usize,
    values: usize,
}

fn miscounted() -> Error {
    corrupt("a column does not hold as many values as it should")
}

impl<'a> Filler<'a> {
    fn fill_levels(&mut self, root: &'a mut Node, mut values: usize) -> Result<()> {
        if root.children.is_empty() {
            return Err(miscounted());
        }
        root.count = values;
        let mut depth = 0;
        let mut levels = root.children.iter_mut().peekable();
        while let Some(level) = levels.next() {
            self.links = levels.peek().map(|_| Links { from: depth, to: usize::MAX, values: 0 });
            self.fill(level, values, depth, Kind::Levels)?;
            if let Some(links) = &self.links {
                depth = links.to.min(depth + MAX_LINK_DEPTH);
                values = links.values;
            }
        }
        Ok(())
    }

    fn fill(
        &mut self,
        node: &'a mut Node,
        values: usize,
        depth: usize,
        parent: Kind,
    ) -> Result<()> {
        let len = match node.kind.width() {
            Some(width) => values.checked_mul(width).ok_or_else(miscounted)?,
            None => varint::take(&mut self.input.head)?,
        };
        let cost = surcharge(node, values, parent).saturating_add(len as u64);
        self.weight = self
            .weight
            .checked_sub(cost)
            .ok_or_else(|| corrupt("a block is larger than it claims"))?;
        node.count = values;
        if let Some(leaves) = &mut self.leaves
            && node.kind.is_number()
            && chunk::is_one_chunk(len)
        {
            leaves.push((&mut node.data, Chunk::locate(len, node.kind, &mut self.input)?));
            return Ok(());
        }
        node.data = chunk::read_stream(len, node.kind, &mut self.input, self.threads)?;

        let mut depth = depth + usize::from(node.kind.nests() && node.kind != Kind::Union);
        if node.kind == Kind::Link {
            let links = self.links.as_mut().filter(|links| depth - links.from <= MAX_LINK_DEPTH);
            let links = links.ok_or_else(|| corrupt("a link leads to no level"))?;
            links.to = links.to.min(depth);
            links.values = links.values.saturating_add(values);
        } else if node.kind == Kind::Rows {
            let found = rows::survey(&node.data, drop)?;
            depth = depth - 1 + found.depth;
            (found.values == values).then_some(()).ok_or_else(miscounted)?;
        }
        if depth > self.depth_limit {
            let message = format!("a value nests more than {} levels deep", self.depth_limit);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let counts = child_counts(node, values)?;
        for (position, child) in node.children.iter_mut().enumerate() {
            self.fill(child, counts.of(position), depth, node.kind)?;
        }
        Ok(())
    }
}

/// Sets the count of a node that was put together from streams, and of all below it.
pub(in crate::codec) fn recount(node: &mut Node, values: usize) -> Result<()> {
    node.count = values;
    let counts = child_counts(node, values)?;
    node.children.iter_mut().enumerate().try_for_each(|(at, child)| recount(child, counts.of(at)))
}

enum Counts {
    Same(usize),
    Each(Vec<usize>),
}

impl Counts {
    fn of(&self, child: usize) -> usize {
        match self {
            Self::Same(values) => *values,
            Self::Each(counts) => counts[child],
        }
    }
}

/// The sum of `worth` over `bytes`, in lanes narrow enough to vectorise well.
fn sum(bytes: &[u8], worth: impl Fn(u8) -> u8) -> usize {
    let part = |bytes: &[u8]| bytes.iter().map(|&byte| u16::from(worth(byte))).sum::<u16>();
    bytes.chunks(256).map(part).map(usize::from).sum()
}

/// How many values each child has, after checking that the stream holds `values` values.
fn child_counts(node: &Node, values: usize) -> Result<Counts> {
    let mut data = &node.data[..];
    let is_short = || node.data.len() == values && node.data.is_ascii();
    let counts = match node.kind {
        Kind::Empty if values > 0 => return Err(miscounted()),
        Kind::Option => return Ok(Counts::Same(sum(data, |tag| u8::from(tag != 0)))),
        kind if kind.width().is_some() || kind == Kind::Rows => return Ok(Counts::Same(values)),
        // Tags and lengths of one byte each can be counted many at a time.
        Kind::Enum | Kind::Union if is_short() && node.children.len() <= 8 => {
            let counts: Vec<_> = (0..node.children.len() as u8)
                .map(|tag| sum(data, |byte| u8::from(byte == tag)))
                .collect();
            let is_whole = counts.iter().sum::<usize>() == values;
            return is_whole.then_some(Counts::Each(counts)).ok_or_else(miscounted);
        }
        Kind::Enum | Kind::Union => {
            let mut counts = vec![0; node.children.len()];
            for _ in 0..values {
                *counts.get_mut(varint::take(&mut data)?).ok_or_else(miscounted)? += 1;
            }
            Counts::Each(counts)
        }
        Kind::Sparse => {
            let mut counts = vec![0; node.children.len()];
            for _ in 0..values {
                let mut next = 0;
                while let Some(position) = next_sparse_field(next, varint::take(&mut data)?) {
                    *counts.get_mut(position).ok_or_else(miscounted)? += 1;
                    next = position + 1;
                }
            }
            Counts::Each(counts)
        }
        _ if is_short() => return Ok(Counts::Same(sum(data, |len| len))),
        _ => {
            let mut total = 0usize;
            for _ in 0..values {
                total = total.checked_add(varint::take(&mut data)?).ok_or_else(miscounted)?;
            }
            Counts::Same(total)
        }
    };
    if data.is_empty() { Ok(counts) } else { Err(miscounted()) }
}
