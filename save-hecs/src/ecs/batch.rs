//! Column batches, which are how hecs takes components whose types are known only at run time.

use std::any::TypeId;

use hecs::{
    ColumnBatch, ColumnBatchBuilder, ColumnBatchType, Entity, TakenEntity, TypeInfo, World,
};

/// An empty batch for `len` entities.
pub(crate) fn new(types: impl IntoIterator<Item = TypeInfo>, len: usize) -> ColumnBatchBuilder {
    let mut batch_type = ColumnBatchType::new();
    for info in types {
        batch_type.add_dynamic(info);
    }
    batch_type.into_batch(len as u32)
}

/// A batch that has been filled.
pub(crate) fn finish(batch: ColumnBatchBuilder) -> ColumnBatch {
    batch.build().expect("every column has a value for each of its rows")
}

/// Calls `give` with each of `entities`, its row of `batch`, and the batch's types.
pub(crate) fn for_each_row(
    batch: ColumnBatch,
    entities: &[Entity],
    mut give: impl FnMut(Entity, TakenEntity<'_>, &[TypeId]),
) {
    // A batch can only be spawned, so its rows are taken from a world of their own.
    let mut scratch = World::new();
    let holders: Vec<Entity> = scratch.spawn_column_batch(batch).collect();
    let types = Vec::from_iter(scratch.archetypes().flat_map(|it| it.component_types()));
    for (&entity, holder) in entities.iter().zip(holders) {
        if let Ok(components) = scratch.take(holder) {
            give(entity, components, &types);
        }
    }
}
