//! Takes the values of one component type out of some entities.

use std::cell::Cell;

use hecs::{Entity, World};
use save_core::codec::{Columns, Encoder, Report, Values};
use save_core::parallel::Maker;

use super::PendingBlock;
use crate::ecs::handles::HANDLES;
use crate::ecs::index::{self, EntityIndex, Span};
use crate::markers::StableId;
use crate::registry::access::{Access, Direct, Passage};
use crate::registry::copy::Transfer;
use crate::registry::registration::Registration;
use crate::{Error, Result, Threads};

/// Values of this many bytes each are worth spreading over threads, however few they are.
const HEAVY_VALUE: u64 = 32 << 10;
/// About the bytes in a block of such values.
const HEAVY_BLOCK: u64 = 512 << 10;

/// A block, or only its first value if that turned out to be heavy.
pub(super) struct Taken {
    part: (PendingBlock, Maker),
    /// The blocks that are then left to take.
    rest: Vec<Vec<Span>>,
}

pub(super) fn take(world: &World, entry: &Registration, spans: Vec<Span>) -> Result<Taken> {
    if let Access::Direct(Direct { passage: Passage::Copied(copy), .. }) = entry.access {
        let mut values: Values = Box::new(());
        copy(&mut values, Transfer::Take(world, &spans));
        return Ok(Taken {
            part: PendingBlock::Copied(values, Span::total(&spans)).here(),
            rest: Vec::new(),
        });
    }
    let first = Span { len: 1, ..spans[0] };
    let others = Span { start: first.start + 1, len: spans[0].len - 1, ..first };
    let (others, weight) =
        (|| [others].into_iter().chain(spans[1..].iter().copied()), Cell::new(0));
    let columns = encode_with(world, entry, &spans, &|encoder| {
        write(world, entry, [first], encoder)?;
        // A second pass, after probing, must write the same values as the first.
        weight.update(|weight| if weight == 0 { encoder.weight().max(1) } else { weight });
        if weight.get() < HEAVY_VALUE { write(world, entry, others(), encoder) } else { Ok(()) }
    })?;
    let rest = match weight.get() {
        ..HEAVY_VALUE => Vec::new(),
        weight => index::cut(others().collect(), HEAVY_BLOCK.div_ceil(weight) as usize),
    };
    Ok(Taken { part: PendingBlock::Encoded(columns).here(), rest })
}

impl Taken {
    /// Takes what is left, and adds all of it to `parts`.
    pub(super) fn complete(
        self,
        world: &World,
        entry: &Registration,
        threads: Threads,
        parts: &mut Vec<(PendingBlock, Maker)>,
    ) -> Result<()> {
        parts.push(self.part);
        let take = |spans: Vec<Span>| {
            encode(world, entry, &spans).map(PendingBlock::Encoded).map(PendingBlock::here)
        };
        for part in threads.map(self.rest, take) {
            parts.push(part?);
        }
        Ok(())
    }
}

/// Encodes the components in `spans` where they are. Saved forms come out empty.
pub(crate) fn encode(world: &World, entry: &Registration, spans: &[Span]) -> Result<Columns> {
    encode_with(world, entry, spans, &|encoder| write(world, entry, spans.iter().copied(), encoder))
}

fn write(
    world: &World,
    entry: &Registration,
    spans: impl IntoIterator<Item = Span>,
    encoder: &mut Encoder,
) -> Result<()> {
    let Access::Direct(direct) = entry.access else { return Ok(()) };
    spans
        .into_iter()
        .try_for_each(|span| (direct.write)(span.archetype(world), span.range(), encoder))
}

/// Encodes what `source` writes, which is the components at the start of `spans`.
fn encode_with(
    world: &World,
    entry: &Registration,
    spans: &[Span],
    source: &dyn Fn(&mut Encoder) -> Result<()>,
) -> Result<Columns> {
    let mut report = Report::default();
    entry.value.encode(&HANDLES, Span::total(spans), &mut report, source).map_err(|error| {
        let entity =
            report.failed.and_then(|index| EntityIndex::take(world).spans(spans).nth(index));
        let name = entity.and_then(|entity| world.get::<&StableId>(entity).ok());
        locate(error, entry.key, entity, name.as_deref())
    })
}

pub(super) fn locate(
    error: Error,
    key: &str,
    entity: Option<Entity>,
    name: Option<&StableId>,
) -> Error {
    match (entity, name) {
        (_, Some(name)) => error.in_component(key).in_entity(format_args!("{:?}", name.as_str())),
        (Some(entity), None) => error.in_component(key).in_entity(format_args!("{entity:?}")),
        (None, None) => error.in_component(key),
    }
}
