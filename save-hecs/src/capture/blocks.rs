//! Takes the values of one component type out of some entities, in blocks of a good size.

use std::cell::Cell;

use hecs::World;
use save_core::codec::{BLOCK_VALUES, Encoder, Values};
use save_core::parallel::{Maker, PARALLEL_BYTES};

use crate::Result;
use crate::ecs::index::{self, Span};
use crate::extension::capture::PendingBlock;
use crate::registry::access::{Access, Direct};
use crate::registry::copy::Transfer;
use crate::registry::registration::Registration;
use crate::world::encode;

/// About the most bytes in a block, unless one value has more.
pub(super) const BLOCK_BYTES: u64 = 512 << 10;
/// A sample of this many bytes is kept as a block. A smaller one is cheaper to encode again.
const KEPT_SAMPLE: u64 = 32 << 10;

/// What one job has taken.
pub(super) struct Piece {
    pub block: Option<(PendingBlock, Maker)>,
    /// How many bytes it has encoded.
    pub bytes: u64,
    /// The blocks that it has left for all threads to share.
    pub left: Vec<Vec<Span>>,
}

/// The most values for a block, if `values` of them have so many `bytes`. Where the threads have
/// no other work, there are at least two blocks if that pays.
pub(super) fn values_per_block(values: usize, bytes: u64, has_other_work: bool) -> usize {
    let fewest = if has_other_work || bytes <= PARALLEL_BYTES { 1 } else { 2 };
    let blocks = bytes.div_ceil(BLOCK_BYTES).max(fewest);
    ((values as u64).div_ceil(blocks) as usize).clamp(1, BLOCK_VALUES)
}

/// Copies or encodes the components in `spans`. If the first few show that all would have more than
/// `most_bytes`, it stops there. Forty tile maps are few values, and yet enough work for all threads.
pub(super) fn take(
    world: &World,
    entry: &Registration,
    spans: &[Span],
    most_bytes: u64,
) -> Result<Piece> {
    let Access::Direct(direct) = entry.access else {
        unreachable!("the feature that converts a type has taken its extent");
    };
    let total = Span::total(spans);
    if let Some(copy) = entry.copy_fn() {
        let mut copied: Values = Box::new(());
        copy(&mut copied, Transfer::Take(world, spans));
        let block = Some(PendingBlock::Copied(copied, total).here());
        return Ok(Piece { block, bytes: 0, left: Vec::new() });
    }

    let written = Cell::new(None);
    let columns = encode::from_source(world, entry, spans, &|encoder| {
        // A second pass, after probing, must write the same values as the first.
        if let Some(count) = written.get() {
            return encode::write(
                world,
                direct,
                &Vec::from_iter(index::within(spans, 0..count)),
                encoder,
            );
        }
        write_unless_heavy(world, direct, spans, most_bytes, encoder)?;
        written.set(Some(encoder.pushed()));
        Ok(())
    })?;
    let (sampled, bytes) = (columns.len(), columns.shape().weight());
    let block = PendingBlock::Encoded(columns).here();
    if sampled == total {
        return Ok(Piece { block: Some(block), bytes, left: Vec::new() });
    }
    let block = Some(block).filter(|_| bytes >= KEPT_SAMPLE);
    let left = if block.is_some() { sampled..total } else { 0..total };
    let most = values_per_block(left.len(), bytes / sampled as u64 * left.len() as u64, false);
    Ok(Piece { block, bytes, left: index::cut(index::within(spans, left).collect(), most) })
}

/// Writes samples that grow eightfold, since the first values may be unlike the rest.
fn write_unless_heavy(
    world: &World,
    direct: Direct,
    spans: &[Span],
    most_bytes: u64,
    encoder: &mut Encoder,
) -> Result<()> {
    let total = Span::total(spans);
    let mut part = Vec::with_capacity(spans.len());
    while encoder.pushed() < total {
        let start = encoder.pushed();
        if start > 0 {
            let bytes = encoder.weight();
            let is_telling = start > 1 || bytes >= KEPT_SAMPLE;
            if is_telling && bytes / start as u64 * total as u64 > most_bytes {
                break;
            }
        }
        // Past the first half, stopping would gain nothing.
        let end = (8 * start).max(1);
        part.clear();
        part.extend(index::within(spans, start..if end > total / 2 { total } else { end }));
        encode::write(world, direct, &part, encoder)?;
    }
    Ok(())
}

/// Encodes a block that a [`Piece`] has left.
pub(super) fn encode_all(
    world: &World,
    entry: &Registration,
    spans: &[Span],
) -> Result<(PendingBlock, Maker)> {
    Ok(PendingBlock::Encoded(encode::components(world, entry, spans, None)?).here())
}
