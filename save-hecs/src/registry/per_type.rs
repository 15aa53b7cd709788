//! The few functions that are compiled for each saved type, in the game's own crate.
//!
//! They decide how long that crate takes to build (`benches/build-time`). rustc makes a unit of code
//! for each module, and compiles the generic functions of hecs and std again in every unit that calls
//! them. So all calls of those are in this one module, and the loop that runs a type's `Deserialize`,
//! which goes into the unit of that type, makes as few as it can.

use std::any::{Any, TypeId};
use std::ops::Range;

use hecs::{Archetype, BatchWriter, ColumnBatchBuilder, Component};
use save_core::codec::{
    Decoder, DenseRun, Encoder, Form, Report, ValueType, Values, WriteAll, read_next,
};

use super::access::{Access, Direct, Handover, Sink};
use super::copy::{CopyFn, Transfer};
use crate::Result;
use crate::ecs::index::{self, Span};

pub(super) const fn value_type<F: Form>() -> ValueType {
    ValueType::reading_with::<F>(read_values::<F>)
}

pub(super) const fn direct<F: Form>(copy: Option<CopyFn>) -> Access {
    Access::Direct(Direct {
        write: write::<F>,
        read: read::<F>,
        handover: match copy {
            Some(copy) => Handover::Copied(copy),
            None => Handover::Moved(hand_over::<F::Value>),
        },
    })
}

/// The `Vec` in `buffer`, which is given one if it holds something else.
#[inline(never)]
pub(crate) fn vec_in<T: Component>(buffer: &mut Values) -> &mut Vec<T> {
    let any = or_new(buffer, TypeId::of::<Vec<T>>(), || Box::new(Vec::<T>::new()));
    let Some(values) = any.downcast_mut() else { unreachable!() };
    values
}

/// The part of [`vec_in`] that is the same for all types.
#[inline(never)]
fn or_new(buffer: &mut Values, wanted: TypeId, new: fn() -> Values) -> &mut dyn Any {
    if (**buffer).type_id() != wanted {
        *buffer = new();
    }
    &mut **buffer
}

fn write<F: Form>(archetype: &Archetype, spans: &[Span], encoder: &mut Encoder) -> Result<()> {
    let Some(column) = archetype.get::<&F::Value>() else { return Ok(()) };
    for span in spans {
        WriteAll::write_all::<F>(&column[span.range()], encoder)?;
    }
    Ok(())
}

/// Calls `change` with the components of two entities, which are in different worlds.
pub fn with_both<T: Component>(
    one: hecs::EntityRef<'_>,
    other: hecs::EntityRef<'_>,
    change: fn(&mut T, &mut T),
) {
    if let (Some(mut one), Some(mut other)) = (one.get::<&mut T>(), other.get::<&mut T>()) {
        change(&mut one, &mut other);
    }
}

/// A [`CopyFn`].
pub(crate) fn transfer<T: Component + Clone>(buffer: &mut Values, transfer: Transfer<'_>) {
    let values = vec_in::<T>(buffer);
    match transfer {
        Transfer::Take(world, spans) => {
            values.clear();
            values.reserve(Span::total(spans));
            for spans in index::by_archetype(spans) {
                let Some(column) = spans[0].archetype(world).get::<&T>() else { continue };
                for span in spans {
                    values.extend_from_slice(&column[span.range()]);
                }
            }
        }
        #[cfg(feature = "rollback")]
        Transfer::Overwrite(archetype) => {
            if let Some(mut column) = archetype.get::<&mut T>() {
                column.clone_from_slice(values);
            }
        }
        Transfer::Fill(batch, range) => {
            let Some(mut writer) = batch.writer::<T>() else { return };
            for value in &values[range] {
                push(&mut writer, value.clone());
            }
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn push<T>(writer: &mut BatchWriter<'_, T>, value: T) {
    if writer.push(value).is_err() {
        batch_is_full();
    }
}

/// A value that is missing fails `batch::finish` in the same way.
#[cold]
fn batch_is_full() -> ! {
    unreachable!("a batch is made with a row for each of its values")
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
        push(&mut writer, value);
    }
}

fn read_values<F: Form>(
    decoder: &Decoder<'_>,
    count: usize,
    values: &mut Values,
    report: &mut Report,
) -> Result<()> {
    read::<F>(decoder, count, Sink::Values(values), report)
}

/// [`Direct::read`].
#[inline(never)]
fn read<F: Form>(
    decoder: &Decoder<'_>,
    count: usize,
    sink: Sink<'_>,
    report: &mut Report,
) -> Result<()> {
    let mut target = match sink {
        Sink::Batch(batch) => {
            let Some(writer) = batch.writer() else { unreachable!() };
            OpenSink::Batch(writer)
        }
        Sink::Values(values) => {
            let values = vec_in(values);
            values.reserve(count);
            OpenSink::Values(values)
        }
    };
    ReadAll::read_all::<F>(decoder, count, &mut target, report)
}

/// A [`Sink`] that is open for one type.
enum OpenSink<'a, T> {
    Batch(BatchWriter<'a, T>),
    Values(&'a mut Vec<T>),
}

impl<T> OpenSink<'_, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push(&mut self, value: T) {
        match self {
            Self::Batch(writer) => push(writer, value),
            Self::Values(values) => values.push(value),
        }
    }
}

/// The loops that read a type's values. They are methods for the reason that [`WriteAll`] is.
trait ReadAll: Sized {
    fn read_all<F: Form<Value = Self>>(
        decoder: &Decoder<'_>,
        count: usize,
        target: &mut OpenSink<'_, Self>,
        report: &mut Report,
    ) -> Result<()>;

    /// Reads up to `count` values, and returns how many are left.
    fn read_run<F: Form<Value = Self>>(
        run: &mut DenseRun<'_, '_>,
        count: usize,
        target: &mut OpenSink<'_, Self>,
    ) -> usize;
}

impl<T: Component> ReadAll for T {
    #[inline(never)]
    fn read_all<F: Form<Value = T>>(
        decoder: &Decoder<'_>,
        mut count: usize,
        target: &mut OpenSink<'_, T>,
        report: &mut Report,
    ) -> Result<()> {
        // One loop for both, so that the type's `Deserialize` has one caller to be inlined into.
        while count > 0 {
            match read_next::<F>(decoder, report) {
                Ok(value) => target.push(value),
                Err(error) => return Err(error),
            }
            decoder.advance();
            count -= 1;
            if const { !std::mem::needs_drop::<T>() && F::CHECK.is_none() }
                && let Some(mut run) = DenseRun::after(decoder, count)
            {
                count = Self::read_run::<F>(&mut run, count, target);
            }
        }
        Ok(())
    }

    // As arguments of a function of its own, these are known not to overlap.
    #[inline(never)]
    fn read_run<F: Form<Value = T>>(
        run: &mut DenseRun<'_, '_>,
        mut count: usize,
        target: &mut OpenSink<'_, T>,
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
