//! The state hash of a live world.

use hecs::World;
use save_core::codec::Report;
use save_core::snapshot::{Role, ScopeKind, StateHash};

use crate::capture::options::SnapshotOptions;
use crate::capture::{
    self, Captured, ColumnSource, PARALLEL_ENTITIES, PendingBlock, PendingColumn,
};
use crate::ecs::handles::{HANDLES, bits};
use crate::levels::state::{SCENES_KEY, Scenes};
use crate::{Error, Result, relink};

pub(crate) fn state_hash(world: &World, options: &SnapshotOptions<'_>) -> Result<u64> {
    Error::catch_panic(|| {
        let (captured, _) =
            capture::capture(world, &SnapshotOptions { unshared: true, ..options.clone() })?;
        let Captured { entity_index, selection, columns, scope, stored, levels, .. } = &captured;
        let handles = entity_index.bits(selection);

        let mut blocks = Vec::new();
        for draft in columns {
            let mut first = 0;
            for (part, _) in &draft.parts {
                blocks.push((draft, part, first));
                first += part.len();
            }
        }
        let threads = options.threads.when(handles.len() >= PARALLEL_ENTITIES);
        let mut parts = threads.map(blocks, |(draft, part, first)| {
            let rows = draft.owners.iter().skip(first).take(part.len());
            hash_block(&captured, draft, part, rows.map(|row| handles[row as usize]))
        });

        let blank = if *scope == ScopeKind::All { entity_index.blank() } else { &[] };
        let entities = handles.iter().copied().chain(blank.iter().copied().map(bits));
        parts.push(Ok(StateHash::of_entities(entities)));
        if *scope != ScopeKind::Custom && !levels.scenes.is_empty() {
            let scenes = relink::encode(&Scenes::TYPE, &levels.scenes, 1)?;
            parts.push(StateHash::of_values(Role::Resource, SCENES_KEY, &scenes, []));
        }
        let stored = stored.iter().map(|(name, section)| Ok(section.state_hash()?.stored_as(name)));
        Ok(parts.into_iter().chain(stored).sum::<Result<StateHash>>()?.0)
    })
}

fn hash_block(
    captured: &Captured,
    draft: &PendingColumn,
    part: &PendingBlock,
    owners: impl Iterator<Item = u64>,
) -> Result<StateHash> {
    let (entry, role, key): (_, Role, &str) = match &draft.info {
        ColumnSource::Registered(entry, role) => {
            let entry = &captured.registry.entries()[*entry];
            (Some(entry), *role, entry.key)
        }
        ColumnSource::Untyped(info) => (None, info.role, &info.key),
    };
    match (part, entry) {
        (PendingBlock::Encoded(columns), _) => StateHash::of_values(role, key, columns, owners),
        (PendingBlock::Copied(values, len), Some(entry)) => {
            let source = |encoder: &mut _| entry.value.write(&**values, encoder);
            let columns = entry.value.encode(&HANDLES, *len, &mut Report::default(), &source);
            columns.and_then(|columns| StateHash::of_values(role, key, &columns, owners))
        }
        (PendingBlock::Copied(..), None) => unreachable!("only registered types are copied"),
    }
    .map_err(|error| error.in_component(key))
}
