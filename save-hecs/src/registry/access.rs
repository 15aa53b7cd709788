//! How the values of a type get out of a world and into one, as pointers to functions.

use std::ops::Range;

use hecs::{Archetype, ColumnBatchBuilder, Entity, World};
use save_core::codec::{Decoder, Encoder, Report, Values};

use super::copy::{CopyFn, Transfer};
use crate::Result;
use crate::context::Context;
use crate::ecs::index::Span;

/// Where the values go that are read.
pub(crate) enum Sink<'a> {
    Batch(&'a ColumnBatchBuilder),
    /// Becomes a `Vec` of them.
    Values(&'a mut Values),
}

/// How the values of a type get out of a world and into one.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// The component itself is saved.
    Direct(Direct),
    /// Another type is saved in its place, and converting between the two needs the game.
    Converted(Conversions),
}

#[derive(Clone, Copy)]
pub(crate) struct Direct {
    /// Writes the values in some spans of the archetype.
    pub write: fn(&Archetype, &[Span], &mut Encoder) -> Result<()>,
    /// Reads that many values.
    pub read: fn(&Decoder<'_>, usize, Sink<'_>, &mut Report) -> Result<()>,
    pub handover: Handover,
}

/// The functions of a [`SavedForm`](crate::SavedForm), without its types.
#[derive(Clone, Copy)]
pub(crate) struct Conversions {
    /// The name of the type that is saved.
    pub type_name: fn() -> &'static str,
    /// Fails unless the context has the type that the others need.
    pub check_context: fn(Option<&dyn Context>) -> Result<()>,
    /// A `Vec` of what is saved for the components in the spans.
    pub save: SaveFn,
    /// Makes components of such a `Vec`. The context must have been checked.
    pub load: for<'a> fn(Values, &mut Targets<'_, 'a>, &mut dyn Context),
    /// Lets the game free an entity's component, if it has one and the context fits.
    pub release: fn(&World, Entity, &mut dyn Context),
}

/// How values get from a `Vec` into a column. Those that can be copied also get out that way.
#[derive(Clone, Copy)]
pub(crate) enum Handover {
    Copied(CopyFn),
    /// Moves those that were at these positions. Each call goes on where the last has ended.
    Moved(fn(&mut Values, Range<usize>, &ColumnBatchBuilder)),
}

impl Direct {
    pub(crate) fn place(
        &self,
        values: &mut Values,
        range: Range<usize>,
        batch: &ColumnBatchBuilder,
    ) {
        match self.handover {
            Handover::Copied(copy) => copy(values, Transfer::Fill(batch, range)),
            Handover::Moved(hand_over) => hand_over(values, range, batch),
        }
    }
}

type SaveFn = fn(&World, &[Span], Option<&dyn Context>) -> Result<Values>;

/// For each saved form, its entity and its batch, unless it is not wanted.
pub(crate) type Targets<'i, 'a> =
    dyn Iterator<Item = Option<(Entity, &'a ColumnBatchBuilder)>> + 'i;
