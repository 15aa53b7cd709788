//! Columns that are copied rather than encoded.

use std::marker::PhantomData;
use std::ops::Range;

use hecs::{Archetype, ColumnBatchBuilder, Component, World};
use save_core::codec::Values;

use crate::ecs::index::Span;

/// Copies values of one type between a `Vec` and a column.
pub type CopyFn = fn(&mut Values, Transfer<'_>);

/// What a [`CopyFn`] is to do. One function does it all, which keeps a game's build short.
pub enum Transfer<'a> {
    /// Replaces the `Vec`'s values with those in the spans.
    Take(&'a World, &'a [Span]),
    /// Overwrites a column of the `Vec`'s length.
    Overwrite(&'a Archetype),
    /// Adds some of the values to a batch.
    Fill(&'a ColumnBatchBuilder, Range<usize>),
}

/// The `Vec` in `buffer`, which is given one if it holds something else.
pub(super) fn vec_in<T: Component>(buffer: &mut Values) -> &mut Vec<T> {
    if !buffer.is::<Vec<T>>() {
        *buffer = Box::new(Vec::<T>::new());
    }
    let Some(values) = buffer.downcast_mut() else { unreachable!() };
    values
}

pub(crate) fn transfer<T: Component + Clone>(buffer: &mut Values, transfer: Transfer<'_>) {
    let values = vec_in::<T>(buffer);
    match transfer {
        Transfer::Take(world, spans) => {
            values.clear();
            values.reserve(Span::total(spans));
            for span in spans {
                if let Some(column) = span.archetype(world).get::<&T>() {
                    values.extend_from_slice(&column[span.range()]);
                }
            }
        }
        Transfer::Overwrite(archetype) => {
            if let Some(mut column) = archetype.get::<&mut T>() {
                column.clone_from_slice(values);
            }
        }
        Transfer::Fill(batch, range) => {
            let Some(mut writer) = batch.writer::<T>() else { return };
            for value in &values[range] {
                let _ = writer.push(value.clone());
            }
        }
    }
}

/// `Copier::<T>::COPY` is `Some` where `T` is known to be `Copy`: an inherent constant is
/// found before the one of [`NotCopy`].
pub struct Copier<T>(PhantomData<T>);

impl<T: Component + Copy> Copier<T> {
    /// Copies a column.
    pub const COPY: Option<CopyFn> = Some(transfer::<T>);
}

/// See [`Copier`].
pub trait NotCopy {
    /// The column must be encoded at once.
    const COPY: Option<CopyFn> = None;
}

impl<T> NotCopy for Copier<T> {}
