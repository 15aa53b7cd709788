//! Columns to values.
//!
//! A [`Decoder`] has a `reader` for each column. The `deserializer` serves a type straight from
//! the column when that holds just what the type asks for. Otherwise `place` reads the value's
//! `head` and converts it, or says what does not fit. A struct's first value is read by name, and
//! the rest by position if the order agrees (`structs`). `access` has collections and enums, and
//! `dense` a shortcut for plain numbers. `streams` gives the bytes without reading them.

mod access;
mod dense;
mod deserializer;
mod head;
mod label;
mod place;
mod reader;
mod streams;
mod structs;

pub use dense::DenseRun;
pub(super) use head::next_sparse_field;
pub use head::{Fields, Head, Inner, Items};
pub use reader::Reader;
pub(super) use streams::Stream;

use std::cell::{Cell, RefCell};

use super::budget::Account;
use super::{Columns, Kind, Value, corrupt};
use crate::Result;
use place::Place;

/// Gives the bits that a stored reference loads as, or `None` if it points nowhere.
pub type Remap<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// Reads the values of [`Columns`] in order, into any type that fits them.
pub struct Decoder<'de> {
    root: Reader<'de>,
    context: Context<'de>,
    /// Whether a [`DenseRun`] may read the next values.
    may_be_dense: Cell<bool>,
    account: &'de Account,
}

/// What all places of one decoder share.
struct Context<'de> {
    remap: Remap<'de>,
    /// Hands a field's name to the key of a map, so that one `Deserializer` serves for all keys.
    label: Reader<'de>,
    index: Cell<usize>,
    wraps: Cell<usize>,
    buffered: Cell<bool>,
    skipped: Cell<usize>,
    unknown_variant: Cell<bool>,
    may_drop_repeats: Cell<bool>,
    misaligned: Cell<bool>,
    hand_written: Cell<bool>,
    suspects: RefCell<Vec<usize>>,
}

/// What a decoder saw that only a comparison with the loaded values can judge.
pub(super) struct Notes {
    /// serde buffered some values, so what became of them was out of sight.
    pub buffered: bool,
    /// How many columns had data that was not wanted.
    pub skipped: usize,
    /// An enum was given a variant that it does not list, so it may have a catch-all.
    pub unknown_variant: bool,
    /// A sequence was read by something that may be a set, or keys that were told apart by
    /// something that is no longer read.
    pub may_drop_repeats: bool,
    /// The keys of a map or set have enums, and an alias may have made two of them equal.
    pub enum_keys: bool,
    /// A tuple was too short, or a struct had an unknown field and lacked another.
    pub misaligned: bool,
    /// A visitor that is neither derived nor standard read some values, and may refuse others.
    pub hand_written: bool,
    /// Other types read the values than wrote them, so a conversion can refuse some.
    pub converted: bool,
    /// The values in which data was first skipped, or a `u64` or reference first read.
    pub suspects: Vec<usize>,
}

impl Context<'_> {
    fn suspect(&self) {
        let mut suspects = self.suspects.borrow_mut();
        if suspects.last() != Some(&self.index.get()) {
            suspects.push(self.index.get());
        }
    }
}

impl<'de> Decoder<'de> {
    /// A decoder at the first value.
    ///
    /// # Errors
    ///
    /// If the columns hold text that is not UTF-8.
    pub fn new(columns: &'de Columns, remap: Remap<'de>) -> Result<Self> {
        let context = Context {
            remap,
            label: Reader::label(),
            index: Cell::new(0),
            wraps: Cell::new(0),
            buffered: Cell::new(false),
            skipped: Cell::new(0),
            unknown_variant: Cell::new(false),
            may_drop_repeats: Cell::new(false),
            misaligned: Cell::new(false),
            hand_written: Cell::new(false),
            suspects: RefCell::default(),
        };
        let root = Reader::new(&columns.root)?;
        Ok(Self { root, context, may_be_dense: Cell::new(true), account: &columns.account })
    }

    /// How many typed values were read. After an error, that is the index of the one that failed.
    pub fn index(&self) -> usize {
        self.context.index.get()
    }

    /// Whether serde has buffered any value so far.
    pub(super) fn has_buffered(&self) -> bool {
        self.context.buffered.get()
    }

    /// Where a type reads the next value.
    #[inline]
    pub(super) fn place(&self) -> impl serde::Deserializer<'de, Error = crate::Error> {
        Place { node: &self.root, context: &self.context }
    }

    /// Counts a typed value as read.
    #[inline]
    pub fn advance(&self) {
        self.context.index.set(self.index() + 1);
    }

    /// Reads the values without a type. References come as they are stored.
    pub fn reader(&self) -> &Reader<'de> {
        &self.root
    }

    /// Reads the next value without a type, for a caller that drops it before the one after.
    pub(crate) fn value(&self) -> Result<Value> {
        self.root.value_within(&mut self.account.meter())
    }

    /// Ends the reading of all values.
    pub(super) fn finish(self) -> Result<Notes> {
        // Each column has its own cursor, so one value left behind would shift all later ones.
        if self.root.any(&|reader| !reader.is_exhausted()) {
            let error = corrupt("the type's `Deserialize` left part of a value unread");
            return Err(error.with_kind(crate::ErrorKind::Mismatch));
        }
        let may_have_keys = self.root.any(&|reader| {
            matches!(reader.kind, Kind::Set | Kind::Map | Kind::OrderedMap | Kind::Rows)
        });
        Ok(Notes {
            buffered: self.context.buffered.get(),
            skipped: self.context.skipped.get(),
            unknown_variant: self.context.unknown_variant.get(),
            may_drop_repeats: self.context.may_drop_repeats.get()
                || may_have_keys && self.root.any_in_keys(&Reader::may_lose_distinctions),
            enum_keys: may_have_keys && self.root.any_in_keys(&|reader| reader.kind == Kind::Enum),
            misaligned: self.context.misaligned.get(),
            hand_written: self.context.hand_written.get(),
            converted: self.root.any(&Reader::was_converted),
            suspects: self.context.suspects.into_inner(),
        })
    }
}
