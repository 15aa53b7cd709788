//! The state hash of a live world: a sum over its values, so that their order does not matter.

use hecs::World;
use save_core::snapshot::{Role, ScopeKind, StateHash};

use crate::capture::captured::Captured;
use crate::capture::options::SnapshotOptions;
use crate::ecs::handles::bits;
use crate::extension::capture::{ColumnSource, PendingBlock, PendingColumn, Purpose};
use crate::registry::Registry;
use crate::world::PARALLEL_ENTITIES;
use crate::{Error, Result, capture, values};

pub(crate) fn state_hash(world: &World, options: &SnapshotOptions<'_>) -> Result<u64> {
    Error::catch_panic(|| {
        let (captured, _) = capture::capture(world, options, Purpose::Compare)?;
        let Captured { registry, entity_index, selection, columns, scope, stored, .. } = &captured;
        let handles = entity_index.bits(selection);

        let mut blocks = Vec::new();
        for column in columns {
            let mut first = 0;
            for (block, _) in &column.blocks {
                blocks.push((column, block, first));
                first += block.len();
            }
        }
        let threads = options.threads.when(handles.len() >= PARALLEL_ENTITIES);
        let mut parts = threads.try_map(blocks, |(column, block, first)| {
            let rows = column.owners.iter().skip(first).take(block.len());
            hash_block(registry, column, block, rows.map(|row| handles[row as usize]))
        })?;

        let blank = if *scope == ScopeKind::All { entity_index.blank() } else { &[] };
        let entities = handles.iter().copied().chain(blank.iter().copied().map(bits));
        parts.push(StateHash::of_entities(entities));
        parts.push(stored.view().state_hash()?);
        Ok(parts.into_iter().sum::<StateHash>().0)
    })
}

fn hash_block(
    registry: &Registry,
    column: &PendingColumn,
    block: &PendingBlock,
    owners: impl Iterator<Item = u64>,
) -> Result<StateHash> {
    let (entry, role, key): (_, Role, &str) = match &column.source {
        ColumnSource::Registered(position, role) => {
            let entry = &registry.entries()[*position];
            (Some(entry), *role, entry.key)
        }
        ColumnSource::Untyped(info) => (None, info.role, &info.key),
    };
    let hash = match (block, entry) {
        (PendingBlock::Encoded(columns), _) => StateHash::of_values(role, key, columns, owners),
        (PendingBlock::Copied(copied, len), Some(entry)) => {
            values::encode(&entry.value, &**copied, *len)
                .and_then(|columns| StateHash::of_values(role, key, &columns, owners))
        }
        (PendingBlock::Copied(..), None) => unreachable!("only registered types are copied"),
    };
    hash.map_err(|error| error.in_component(key))
}
