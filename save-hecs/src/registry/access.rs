//! The few functions that are compiled for each saved type.

use std::ops::Range;

use hecs::{Archetype, BatchWriter, ColumnBatchBuilder, Component, Entity, World};
use save_core::codec::{
    Decoder, DenseRun, Encoder, Form, Report, ValueType, Values, WriteAll, read_next,
};

use super::copy::{CopyFn, Transfer, vec_in};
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
    pub write: fn(&Archetype, Range<usize>, &mut Encoder) -> Result<()>,
    /// Reads that many values.
    pub read: fn(&Decoder<'_>, usize, Sink<'_>, &mut Report) -> Result<()>,
    pub handover: Handover,
}

/// The functions of a [`SavedForm`](crate::SavedForm), without its types.
#[derive(Clone, Copy)]
pub(crate) struct Conversions {
    /// Fails unless the context has the type that the others need.
    pub check_context: fn(Option<&dyn Context>) -> Result<()>,
    /// A `Vec` of what is saved for the components in the spans.
    pub save: fn(&World, &[Span], Option<&dyn Context>) -> Result<Values>,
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

/// [`Handover::Moved`]. Popping takes far less code than iterating by value or reversing.
fn hand_over<T: Component>(values: &mut Values, range: Range<usize>, batch: &ColumnBatchBuilder) {
    let values = vec_in::<T>(values);
    if range.start == 0 {
        let mut reversed = Vec::with_capacity(values.len());
        while let Some(value) = values.pop() {
            reversed.push(value);
        }
        *values = reversed;
    }
    let Some(mut writer) = batch.writer() else { return };
    for _ in range {
        let Some(value) = values.pop() else { return };
        let _ = writer.push(value);
    }
}

/// For each saved form, its entity and its batch, unless it is not wanted.
pub(crate) type Targets<'i, 'a> =
    dyn Iterator<Item = Option<(Entity, &'a ColumnBatchBuilder)>> + 'i;

fn write<F: Form>(archetype: &Archetype, rows: Range<usize>, encoder: &mut Encoder) -> Result<()> {
    match archetype.get::<&F::Value>() {
        Some(column) => WriteAll::write_all::<F>(&column[rows], encoder),
        None => Ok(()),
    }
}

/// [`Direct::read`]. It is a method for the reason that [`WriteAll`] is.
trait Read: Sized {
    fn read<F: Form<Value = Self>>(
        decoder: &Decoder<'_>,
        count: usize,
        sink: Sink<'_>,
        report: &mut Report,
    ) -> Result<()>;

    /// Reads up to `count` values, and returns how many are left.
    fn read_run<F: Form<Value = Self>>(
        run: &mut DenseRun<'_, '_>,
        count: usize,
        target: &mut Target<'_, Self>,
    ) -> usize;
}

/// A [`Sink`] that is open for one type.
enum Target<'a, T> {
    Batch(BatchWriter<'a, T>),
    Values(&'a mut Vec<T>),
}

impl<T> Target<'_, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push(&mut self, value: T) {
        match self {
            Self::Batch(writer) => _ = writer.push(value),
            Self::Values(values) => values.push(value),
        }
    }
}

impl<T: Component> Read for T {
    #[inline(never)]
    fn read<F: Form<Value = T>>(
        decoder: &Decoder<'_>,
        mut count: usize,
        sink: Sink<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let mut target = match sink {
            Sink::Batch(batch) => {
                let Some(writer) = batch.writer() else { unreachable!() };
                Target::Batch(writer)
            }
            Sink::Values(values) => Target::Values(vec_in(values)),
        };
        // One loop for both, so that the type's `Deserialize` has one caller to be inlined into.
        while count > 0 {
            match read_next::<F>(decoder, report) {
                Ok(value) => target.push(value),
                Err(error) => return Err(error),
            }
            decoder.advance();
            count -= 1;
            if const { !std::mem::needs_drop::<T>() && F::CHECK.is_none() }
                && let Some(mut run) = decoder.dense_run(count)
            {
                count = Self::read_run::<F>(&mut run, count, &mut target);
            }
        }
        Ok(())
    }

    // As arguments of a function of its own, these are known not to overlap.
    #[inline(never)]
    fn read_run<F: Form<Value = T>>(
        run: &mut DenseRun<'_, '_>,
        mut count: usize,
        target: &mut Target<'_, T>,
    ) -> usize {
        while count > 0
            && let Some(value) = run.read::<F>()
        {
            target.push(value);
            count -= 1;
        }
        count
    }
}

fn read_values<F: Form>(
    decoder: &Decoder<'_>,
    count: usize,
    values: &mut Values,
    report: &mut Report,
) -> Result<()> {
    vec_in::<F::Value>(values).reserve(count);
    Read::read::<F>(decoder, count, Sink::Values(values), report)
}

pub(super) const fn value_type<F: Form>() -> ValueType {
    ValueType::reading_with::<F>(read_values::<F>)
}

pub(super) const fn direct<F: Form>(copy: Option<CopyFn>) -> Access {
    Access::Direct(Direct {
        write: write::<F>,
        read: <F::Value as Read>::read::<F>,
        handover: match copy {
            Some(copy) => Handover::Copied(copy),
            None => Handover::Moved(hand_over::<F::Value>),
        },
    })
}
