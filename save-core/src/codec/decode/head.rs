//! The start of a value, and the cursors over what is inside it.

use super::Reader;
use crate::Result;
use crate::codec::budget::Meter;
use crate::codec::varint::{self, take_bytes};
use crate::codec::{Kind, Name, Number, Value, corrupt, rows};

/// The start of a value. What nests must be read to its end before the next value.
#[allow(missing_docs, reason = "the variants are those of `Value`")]
pub enum Head<'a, 'de> {
    Unit,
    /// The payload of a unit variant.
    Bare,
    Bool(bool),
    Number(Number),
    Char(char),
    Str(&'de str),
    Bytes(&'de [u8]),
    Ref(u64),
    None,
    Some(Inner<'a, 'de>),
    /// A sequence, set or tuple.
    Items(Kind, Items<'a, 'de>),
    /// A map: keys and values in turn.
    Pairs(Kind, Items<'a, 'de>),
    Struct(Fields<'a, 'de>),
    Variant(&'de str, Inner<'a, 'de>),
}

/// The one value inside an `Option` or a variant.
#[derive(Clone, Copy)]
pub struct Inner<'a, 'de> {
    pub(super) reader: &'a Reader<'de>,
    pub(super) in_rows: bool,
}

/// The elements of a collection or tuple.
#[derive(Clone, Copy)]
pub struct Items<'a, 'de> {
    pub(super) readers: &'a [Reader<'de>],
    /// Picks an element's reader from its index.
    pub(super) mask: usize,
    pub(super) index: usize,
    pub(super) len: usize,
    /// In rows the length is not known before the end.
    pub(super) open: bool,
}

/// The fields of a struct.
#[derive(Clone, Copy)]
pub struct Fields<'a, 'de> {
    pub(super) reader: &'a Reader<'de>,
    next: usize,
    done: bool,
}

impl Head<'_, '_> {
    /// Steps over the rest of the value, and calls `on_ref` for each reference in it.
    ///
    /// # Errors
    ///
    /// If the columns are corrupt.
    pub fn walk(self, on_ref: &mut dyn FnMut(u64)) -> Result<()> {
        match self {
            Self::Ref(bits) => on_ref(bits),
            Self::Some(inner) | Self::Variant(_, inner) => {
                inner.read(|reader| reader.walk(on_ref))?
            }
            Self::Items(_, items) if items.skip_numbers() => {}
            Self::Items(_, mut items) | Self::Pairs(_, mut items) => {
                items.try_for_each(|reader| reader.walk(on_ref))?;
            }
            Self::Struct(mut fields) => fields.try_for_each(|field| field?.1.walk(on_ref))?,
            _ => {}
        }
        Ok(())
    }
}

impl<'a, 'de> Inner<'a, 'de> {
    /// Reads the value with `read`, which must read all of it.
    ///
    /// # Errors
    ///
    /// What `read` returns, or that the columns are corrupt.
    #[inline]
    pub fn read<T>(self, read: impl FnOnce(&'a Reader<'de>) -> Result<T>) -> Result<T> {
        let value = read(self.reader);
        let closed = self.close();
        value.and_then(|value| closed.map(|()| value))
    }

    #[inline]
    pub(super) fn close(self) -> Result<()> {
        if !self.in_rows || self.reader.skip_token(rows::END) {
            return Ok(());
        }
        Err(corrupt("a row holds two values where one belongs"))
    }
}

impl<'a, 'de> Items<'a, 'de> {
    /// One element from each of `readers`.
    #[inline]
    pub(super) fn each(readers: &'a [Reader<'de>]) -> Self {
        Self { readers, mask: usize::MAX, index: 0, len: readers.len(), open: false }
    }

    /// `len` elements from the first of `readers`.
    #[inline]
    pub(super) fn repeat(readers: &'a [Reader<'de>], len: usize) -> Self {
        Self { readers, mask: 0, index: 0, len, open: false }
    }

    /// Whether each element has a reader of its own.
    #[inline]
    pub(super) fn is_positional(&self) -> bool {
        self.mask == usize::MAX
    }

    /// The bytes of all elements at once, if they are one column of numbers of that kind.
    #[inline]
    pub(super) fn take_numbers(self, kind: Kind) -> Option<&'de [u8]> {
        let column = self.readers.first().filter(|column| self.mask == 0 && column.kind == kind)?;
        let len = self.len.checked_mul(kind.width()?)?;
        column.take(|data| take_bytes(data, len)).ok()
    }

    /// Steps over all elements at once, if they are one column of numbers.
    fn skip_numbers(self) -> bool {
        let kind = self.readers.first().map_or(Kind::Empty, |column| column.kind);
        kind.is_number() && self.take_numbers(kind).is_some()
    }

    /// How many there are, or 0 in rows.
    pub(in crate::codec) fn known_len(&self) -> usize {
        self.len
    }

    /// How many there are, without reading them.
    pub(in crate::codec) fn count_ahead(self) -> Result<usize> {
        if !self.open {
            return Ok(self.len);
        }
        let rows = &self.readers[0];
        let (start, mut count) = (rows.data.get(), 0);
        for reader in self {
            reader.walk(&mut drop)?;
            count += 1;
        }
        rows.data.set(start);
        Ok(count)
    }

    /// If all are in one column: that, and how many of the next `most` the caller must now read.
    pub(in crate::codec) fn take_run(&mut self, most: usize) -> Option<(&'a Reader<'de>, usize)> {
        let column = self.readers.first().filter(|_| self.mask == 0 && !self.open)?;
        let count = most.min(self.len.saturating_sub(self.index));
        self.index += count;
        Some((column, count))
    }

    pub(in crate::codec) fn values(self, meter: &mut Meter) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        make_room(&mut values, self.len, meter)?;
        for reader in self {
            make_room(&mut values, 1, meter)?;
            values.push(reader.value_within(meter)?);
        }
        Ok(values)
    }

    pub(super) fn pairs(mut self, meter: &mut Meter) -> Result<Vec<(Value, Value)>> {
        let mut pairs = Vec::new();
        make_room(&mut pairs, self.len / 2, meter)?;
        while let Some(key) = self.next() {
            make_room(&mut pairs, 1, meter)?;
            pairs.push((key.value_within(meter)?, self.value_of_pair()?.value_within(meter)?));
        }
        Ok(pairs)
    }

    /// The reader of the value that belongs to the key just read.
    ///
    /// # Errors
    ///
    /// If the columns are corrupt.
    #[inline]
    pub fn value_of_pair(&mut self) -> Result<&'a Reader<'de>> {
        self.next().ok_or_else(|| corrupt("a map has a key without a value"))
    }
}

/// Makes room for `more` items, which is counted before it is taken.
#[inline]
fn make_room<T>(items: &mut Vec<T>, more: usize, meter: &mut Meter) -> Result<()> {
    if items.capacity() - items.len() < more {
        let more = more.max(items.len());
        meter.allocate::<T>(more)?;
        items.reserve_exact(more);
    }
    Ok(())
}

/// Steps over the end of a collection in rows, if that comes next.
#[cold]
#[inline(never)]
fn ends(rows: &[Reader<'_>]) -> bool {
    rows[0].skip_token(rows::END)
}

impl<'a, 'de> Iterator for Items<'a, 'de> {
    type Item = &'a Reader<'de>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next(&mut self) -> Option<Self::Item> {
        if self.index >= self.len {
            self.open = self.open && !ends(self.readers);
            if !self.open {
                return None;
            }
        }
        self.index += 1;
        self.readers.get((self.index - 1) & self.mask)
    }
}

impl<'a, 'de> Fields<'a, 'de> {
    /// Whether every value of the column has every field.
    #[inline]
    pub(super) fn is_regular(&self) -> bool {
        self.reader.kind == Kind::Struct
    }

    /// The column of the next field, if the struct [is regular](Self::is_regular).
    #[inline]
    pub(super) fn next_regular(&mut self) -> Option<&'a Reader<'de>> {
        let field = self.reader.children.get(self.next)?;
        self.next += 1;
        Some(field)
    }

    #[inline]
    pub(super) fn new(reader: &'a Reader<'de>) -> Self {
        Self { reader, next: 0, done: false }
    }

    pub(super) fn values(self, meter: &mut Meter) -> Result<Vec<(Name, Value)>> {
        let mut values = Vec::new();
        let columns = self.reader.children.len();
        make_room(&mut values, if self.is_regular() { columns } else { columns.min(4) }, meter)?;
        for field in self {
            let (name, reader) = field?;
            make_room(&mut values, 1, meter)?;
            values.push((reader.share(name, meter)?, reader.value_within(meter)?));
        }
        Ok(values)
    }

    /// The struct's field, if it has columns and exactly one. Otherwise nothing is read.
    #[cold]
    pub(super) fn take_only(mut self) -> Option<(&'de str, Inner<'a, 'de>)> {
        let start = self.reader.data.get();
        if self.reader.kind != Kind::Rows
            && let (Some(Ok((name, reader))), None) = (self.next(), self.next())
        {
            return Some((name, Inner { reader, in_rows: false }));
        }
        self.reader.data.set(start);
        None
    }

    fn next_irregular(&mut self) -> Result<Option<(&'de str, &'a Reader<'de>)>> {
        let reader = self.reader;
        if self.done {
            return Ok(None);
        }
        if reader.kind == Kind::Sparse {
            let position = next_sparse_field(self.next, reader.take(varint::take)?);
            self.done = position.is_none();
            let Some(position) = position else { return Ok(None) };
            let field = reader.child(position)?;
            self.next = position + 1;
            return Ok(Some((field.name, field)));
        }
        self.done = reader.skip_token(rows::END);
        match self.done {
            true => Ok(None),
            false if reader.skip_token(rows::FIELD) => Ok(Some((reader.take_row_name()?, reader))),
            false => Err(corrupt("a field in a row has no name")),
        }
    }
}

impl<'a, 'de> Iterator for Fields<'a, 'de> {
    type Item = Result<(&'de str, &'a Reader<'de>)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if !self.is_regular() {
            return self.next_irregular().transpose();
        }
        self.next_regular().map(|field| Ok((field.name, field)))
    }
}

/// The position that `step` leads to from `next`; `None` at the end of the struct.
#[inline]
pub(in crate::codec) fn next_sparse_field(next: usize, step: usize) -> Option<usize> {
    let forward = step % 2 == 1;
    (step != 0)
        .then(|| if forward { next.wrapping_add(step / 2) } else { next.wrapping_sub(step / 2) })
}
