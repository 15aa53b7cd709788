//! Components that are built in a batch, for entities that are already alive or have their handles.

use std::any::Any;
use std::borrow::Cow;

use hecs::{ColumnBatch, ColumnBatchBuilder, Entity, TypeInfo, World};
use save_core::codec::{Columns, Decoder, Remap, Report, Values};

use crate::Result;
use crate::ecs::batch;
use crate::ecs::handles::HANDLES;
use crate::registry::access::{Access, Converted, Sink};
use crate::registry::registration::Registration;
use crate::restore::options::Context;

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
        Self { batch: batch::new(types, entities.len()), entities, forms: Vec::new() }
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
        (self.entities, batch::finish(self.batch))
    }

    /// Gives the live entities their components.
    pub(crate) fn insert(self, world: &mut World, game: Option<&mut dyn Context>) {
        let (entities, batch) = self.build(game);
        batch::for_each_row(batch, &entities, |entity, new, _| _ = world.insert(entity, new));
    }
}
