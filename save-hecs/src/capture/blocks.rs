//! Takes the values of one component type out of some entities.

use std::cell::Cell;

use hecs::World;
use save_core::codec::Values;
use save_core::parallel::Maker;

use crate::ecs::index::{self, Span};
use crate::extension::capture::PendingBlock;
use crate::registry::access::Access;
use crate::registry::copy::Transfer;
use crate::registry::registration::Registration;
use crate::world::encode;
use crate::{Result, Threads};

/// Values of this many bytes each are worth spreading over threads, however few they are.
const HEAVY_VALUE: u64 = 32 << 10;
/// About the bytes in a block of such values.
const HEAVY_BLOCK: u64 = 512 << 10;

/// A block, or only its first value if that turned out to be heavy.
pub(super) struct TakenBlock {
    block: (PendingBlock, Maker),
    /// The blocks that are then left to take.
    rest: Vec<Vec<Span>>,
}

impl TakenBlock {
    /// Copies or encodes the components in `spans`.
    pub(super) fn take(world: &World, entry: &Registration, spans: &[Span]) -> Result<Self> {
        let Access::Direct(direct) = entry.access else {
            unreachable!("the feature that converts a type has taken its extent");
        };
        if let Some(copy) = entry.copy_fn() {
            let mut copied: Values = Box::new(());
            copy(&mut copied, Transfer::Take(world, spans));
            let block = PendingBlock::Copied(copied, Span::total(spans)).here();
            return Ok(Self { block, rest: Vec::new() });
        }

        // Forty tile maps are few values, and yet enough work for all threads. The size of the
        // first value tells which case this is.
        let first = Span { len: 1, ..spans[0] };
        let after_first = Span { start: first.start + 1, len: spans[0].len - 1, ..first };
        let weight = Cell::new(0);
        let columns = encode::from_source(world, entry, spans, &|encoder| {
            encode::write(world, direct, &[first], encoder)?;
            // A second pass, after probing, must write the same values as the first.
            if weight.get() == 0 {
                weight.set(encoder.weight().max(1));
            }
            if weight.get() < HEAVY_VALUE {
                encode::write(world, direct, &[after_first], encoder)?;
                encode::write(world, direct, &spans[1..], encoder)?;
            }
            Ok(())
        })?;
        let mut rest = Vec::new();
        if weight.get() >= HEAVY_VALUE {
            let others = [&[after_first], &spans[1..]].concat();
            rest = index::cut(others, HEAVY_BLOCK.div_ceil(weight.get()) as usize);
        }
        Ok(Self { block: PendingBlock::Encoded(columns).here(), rest })
    }

    /// Takes what is left, and adds all of it to `blocks`.
    pub(super) fn complete(
        self,
        world: &World,
        entry: &Registration,
        threads: Threads,
        blocks: &mut Vec<(PendingBlock, Maker)>,
    ) -> Result<()> {
        blocks.push(self.block);
        let rest = threads.map(self.rest, |spans| {
            encode::components(world, entry, &spans, None)
                .map(|it| PendingBlock::Encoded(it).here())
        });
        for block in rest {
            blocks.push(block?);
        }
        Ok(())
    }
}
