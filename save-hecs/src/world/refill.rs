//! Components that are built in a batch, for entities that are already alive or have their handles.

use std::borrow::Cow;

use hecs::{ColumnBatch, ColumnBatchBuilder, Entity, TypeInfo, World};
use save_core::codec::{Columns, Remap, Report, Values};

use super::edit::insert_if_alive;
use crate::context::Context;
use crate::ecs::batch;
use crate::ecs::handles::HANDLES;
use crate::registry::access::{Access, Conversions, Sink};
use crate::registry::registration::Registration;
use crate::{Result, values};

/// Decoded components that have yet to go to their entities.
///
/// Only [`Refill::decode`] can fail, and it changes nothing outside.
pub(crate) struct Refill<'a> {
    pub entities: Cow<'a, [Entity]>,
    pub batch: ColumnBatchBuilder,
    /// Values that the game must still convert, and that are not in the batch yet.
    unconverted: Vec<(Conversions, Values)>,
}

impl<'a> Refill<'a> {
    pub(crate) fn new(
        entities: Cow<'a, [Entity]>,
        types: impl IntoIterator<Item = TypeInfo>,
    ) -> Self {
        Self { batch: batch::new(types, entities.len()), entities, unconverted: Vec::new() }
    }

    /// Decodes one value of `entry`'s type for each entity.
    pub(crate) fn decode(
        &mut self,
        entry: &Registration,
        columns: &Columns,
        remap: Remap<'_>,
        context: Option<&dyn Context>,
    ) -> Result<()> {
        let decoded = match entry.access {
            Access::Direct(direct) => {
                let report = &mut Report::default();
                entry.value.decode_with(&HANDLES, columns, remap, report, &mut |decoder, report| {
                    (direct.read)(decoder, columns.len(), Sink::Batch(&self.batch), report)
                })
            }
            Access::Converted(conversions) => (conversions.check_context)(context)
                .and_then(|()| values::decode(&entry.value, columns, remap))
                .map(|decoded| self.unconverted.push((conversions, decoded))),
        };
        decoded.map_err(|error| error.in_component(entry.key))
    }

    /// Lets the game free the live components that converted ones will replace.
    pub(crate) fn release(&self, world: &World, context: Option<&mut dyn Context>) {
        let Some(context) = context else { return };
        for (conversions, _) in &self.unconverted {
            for &entity in self.entities.iter() {
                (conversions.release)(world, entity, context);
            }
        }
    }

    /// The entities and their components.
    pub(crate) fn build(
        self,
        context: Option<&mut dyn Context>,
    ) -> (Cow<'a, [Entity]>, ColumnBatch) {
        if let Some(context) = context {
            for (conversions, decoded) in self.unconverted {
                let targets = &mut self.entities.iter().map(|entity| Some((*entity, &self.batch)));
                (conversions.load)(decoded, targets, context);
            }
        }
        (self.entities, batch::finish(self.batch))
    }

    /// Gives the live entities their components.
    pub(crate) fn insert(self, world: &mut World, context: Option<&mut dyn Context>) {
        let (entities, built) = self.build(context);
        batch::for_each_row(built, &entities, |entity, components, _| {
            insert_if_alive(world, entity, components);
        });
    }
}
