//! Components that are built in a batch, for entities that are already alive or have their handles.

use std::any::{Any, TypeId};
use std::borrow::Cow;

use hecs::{
    ColumnBatch, ColumnBatchBuilder, ColumnBatchType, Entity, TakenEntity, TypeInfo, World,
};
use save_core::codec::{Columns, Decoder, Remap, Report, Values};

use super::handles::HANDLES;
use crate::Result;
use crate::registry::access::{Access, Converted, Sink};
use crate::registry::registration::Registration;
use crate::restore::options::Context;

/// An empty batch for `len` entities.
pub(crate) fn new(types: impl IntoIterator<Item = TypeInfo>, len: usize) -> ColumnBatchBuilder {
    let mut batch_type = ColumnBatchType::new();
    types.into_iter().for_each(|info| _ = batch_type.add_dynamic(info));
    batch_type.into_batch(len as u32)
}

/// Lets `give` hand each row of `batch` to its entity. It also gets the batch's types.
pub(crate) fn deal(
    batch: ColumnBatch,
    entities: &[Entity],
    mut give: impl FnMut(Entity, TakenEntity<'_>, &[TypeId]),
) {
    let mut scratch = World::new();
    let holders: Vec<Entity> = scratch.spawn_column_batch(batch).collect();
    let types = Vec::from_iter(scratch.archetypes().flat_map(|it| it.component_types()));
    for (&entity, holder) in entities.iter().zip(holders) {
        scratch.take(holder).into_iter().for_each(|components| give(entity, components, &types));
    }
}

/// Decoded components that have yet to go to their entities.
pub(crate) struct Refill<'a> {
    pub entities: Cow<'a, [Entity]>,
    pub batch: ColumnBatchBuilder,
    /// Saved forms, which are not in the batch yet.
    forms: Vec<(Converted, Values)>,
}

impl<'a> Refill<'a> {
    pub(crate) fn new(
        entities: Cow<'a, [Entity]>,
        types: impl IntoIterator<Item = TypeInfo>,
    ) -> Self {
        Self { batch: new(types, entities.len()), entities, forms: Vec::new() }
    }

    pub(crate) fn decode(
        &mut self,
        entry: &Registration,
        columns: &Columns,
        remap: Remap<'_>,
        game: Option<&dyn Context>,
    ) -> Result<()> {
        let report = &mut Report::default();
        match entry.access {
            Access::Direct(direct) => {
                let read = &mut |decoder: &Decoder<'_>, report: &mut _| {
                    (direct.read)(decoder, columns.len(), Sink::Batch(&self.batch), report)
                };
                entry.value.decode_with(&HANDLES, columns, remap, report, read)
            }
            Access::Converted(form) => (form.accepts)(game.map(|game| game as &dyn Any))
                .and_then(|()| entry.value.decode(&HANDLES, columns, remap, report))
                .map(|values| self.forms.push((form, values))),
        }
        .map_err(|error| error.in_component(entry.key))
    }

    /// Lets the game free the live components that its saved forms will replace.
    pub(crate) fn release(&self, world: &World, game: &mut dyn Context) {
        for (form, _) in &self.forms {
            self.entities.iter().for_each(|entity| (form.release)(world, *entity, game));
        }
    }

    /// The entities and their components.
    pub(crate) fn build(self, game: Option<&mut dyn Context>) -> (Cow<'a, [Entity]>, ColumnBatch) {
        if let Some(game) = game {
            for (form, values) in self.forms {
                let targets = &mut self.entities.iter().map(|entity| Some((*entity, &self.batch)));
                (form.load)(values, targets, game);
            }
        }
        (self.entities, self.batch.build().expect("every column has a value for each of its rows"))
    }

    /// Gives the live entities their components.
    pub(crate) fn insert(self, world: &mut World, game: Option<&mut dyn Context>) {
        let (entities, batch) = self.build(game);
        deal(batch, &entities, |entity, new, _| _ = world.insert(entity, new));
    }
}
