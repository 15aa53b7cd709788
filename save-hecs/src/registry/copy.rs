//! Columns that are copied rather than encoded.

use std::marker::PhantomData;
use std::ops::Range;

use hecs::{ColumnBatchBuilder, Component, World};
use save_core::codec::Values;

use super::per_type;
use crate::ecs::index::Span;

/// Copies values of one type between a `Vec` and a column.
pub type CopyFn = fn(&mut Values, Transfer<'_>);

/// What a [`CopyFn`] is to do. One function does it all, which keeps a game's build short.
pub enum Transfer<'a> {
    /// Replaces the `Vec`'s values with those in the spans.
    Take(&'a World, &'a [Span]),
    /// Overwrites a column of the `Vec`'s length.
    #[cfg(feature = "rollback")]
    Overwrite(&'a hecs::Archetype),
    /// Adds some of the values to a batch.
    Fill(&'a ColumnBatchBuilder, Range<usize>),
}

/// `Copier::<T>::COPY` is `Some` where `T` is known to be `Copy`: an inherent constant is
/// found before the one of [`NotCopy`].
pub struct Copier<T>(PhantomData<T>);

impl<T: Component + Copy> Copier<T> {
    /// Copies a column.
    pub const COPY: Option<CopyFn> = Some(per_type::transfer::<T>);
}

/// See [`Copier`].
pub trait NotCopy {
    /// The column must be encoded at once.
    const COPY: Option<CopyFn> = None;
}

impl<T> NotCopy for Copier<T> {}
