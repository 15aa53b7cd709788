//! What a type gets when the column is not just what it asks for.

use std::any::type_name;

use serde::de::{Expected, Visitor};

use super::access::{Entries, Sequence, Variant, visit_items};
use super::{Context, Head, Items, Reader};
use crate::codec::serde_error::mismatch;
use crate::codec::varint::{self, take_array};
use crate::codec::{Kind, MAX_DEPTH, corrupt};
use crate::serde_facts::{has_own_visitor, is_derived_visitor, is_list, is_unordered};
use crate::{Error, ErrorKind, Result};

/// Where the next value comes from.
#[derive(Clone, Copy)]
pub(super) struct Place<'a, 'de> {
    pub node: &'a Reader<'de>,
    pub context: &'a Context<'de>,
}

/// What a slow path has read. Were its result of the fast path's type, both would share one
/// place in memory, which the fast path would write field by field and then stall on copying.
pub(super) struct Slow<T>(pub T);

impl<'a, 'de> Place<'a, 'de> {
    #[inline]
    pub(super) fn at(self, node: &'a Reader<'de>) -> Self {
        Self { node, ..self }
    }

    /// A recursive type continues in the next level's columns, and going there now keeps it on the
    /// fast paths. Only a type that owns heap data can recurse, so others skip the test.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn of<T>(self) -> Self {
        if const { std::mem::needs_drop::<T>() } { self.at(self.node.linked()) } else { self }
    }

    #[inline]
    pub(super) fn label(context: &'a Context<'de>, name: &'de str) -> Self {
        context.label.text.set(name);
        Self { node: &context.label, context }
    }

    /// Starts the next value for a visitor of the named type, and opens the fast path.
    #[inline(never)]
    pub(super) fn head(self, reading: &'static str) -> Result<Head<'a, 'de>> {
        let node = self.node.resolve()?;
        if node.bound.get() == Kind::Empty {
            node.note_type(reading);
            node.bound.set(node.kind);
            // A derived visitor asks only for these. `note_visitor` and `Named::finish` look at theirs.
            let may_be_derived = matches!(
                node.kind,
                Kind::Unit | Kind::Tuple | Kind::Struct | Kind::Sparse | Kind::Enum
            );
            // Only columns that were just encoded are on trial, and only they know their writers.
            if !may_be_derived && node.knows_writer() && has_own_visitor(reading) {
                self.context.hand_written.set(true);
            }
        }
        node.head()
    }

    /// Notes a hand-written `visitor` of a tuple or an enum, in a column that is on trial.
    #[inline(never)]
    fn note_visitor(self, reading: &'static str, visitor: &'static str) {
        if self.node.knows_writer() && !is_derived_visitor(visitor) && has_own_visitor(reading) {
            self.context.hand_written.set(true);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn fixed<const N: usize>(self, kind: Kind) -> Option<[u8; N]> {
        let (bytes, rest) =
            self.node.data.get().split_first_chunk().filter(|_| self.node.bound.get() == kind)?;
        self.node.data.set(rest);
        Some(*bytes)
    }

    /// [`Place::number`] for a `T` of at most eight bytes. It is called from every field that
    /// holds a number, so its arguments and its result are few enough for registers.
    #[cold]
    #[inline(never)]
    pub(super) fn short_number<T, const N: usize>(self, kind: Kind) -> Result<u64> {
        let mut word = [0; 8];
        word[..N].copy_from_slice(&self.number::<N>(kind, type_name::<T>())?);
        Ok(u64::from_le_bytes(word))
    }

    /// The next value as a number of the given kind, in little-endian bytes.
    #[cold]
    pub(super) fn number<const N: usize>(
        self,
        kind: Kind,
        reading: &'static str,
    ) -> Result<[u8; N]> {
        match self.head(reading)? {
            Head::Number(number) => match number.convert(kind) {
                Some(number) => number.with_bytes(|mut bytes| take_array(&mut bytes)),
                None => Err(unexpected(Head::Number(number), &kind.name())),
            },
            head => Err(unexpected(head, &kind.name())),
        }
    }

    /// The next `u64` or reference. Which of them the type meant shows only when it is
    /// written again, so the first of each column is noted for that.
    #[inline(never)]
    pub(super) fn word(self, reading: &'static str) -> Result<u64> {
        if let Some(bits) = self.fixed(Kind::Ref) {
            return self.remap(u64::from_le_bytes(bits));
        }
        let this = self.at(self.node.resolve()?);
        if matches!(this.node.bound.get(), Kind::Empty | Kind::Rows) {
            self.context.suspect();
        }
        if this.node.peek()? != Kind::Ref {
            return this.number(Kind::U64, reading).map(u64::from_le_bytes);
        }
        match this.head(reading)? {
            Head::Ref(bits) => self.remap(bits),
            head => Err(unexpected(head, &"u64")),
        }
    }

    #[inline]
    pub(super) fn remap(self, bits: u64) -> Result<u64> {
        (self.context.remap)(bits).ok_or_else(|| corrupt("a reference points at no entity"))
    }

    #[inline]
    pub(super) fn text(self, reading: &'static str, expected: &dyn Expected) -> Result<&'de str> {
        if self.node.bound.get() == Kind::Str {
            self.node.take_str()
        } else if self.node.is_label() {
            Ok(self.node.text.get())
        } else {
            self.text_slowly(reading, expected)
        }
    }

    #[inline(never)]
    fn text_slowly(self, reading: &'static str, expected: &dyn Expected) -> Result<&'de str> {
        match self.head(reading)? {
            Head::Str(text) => Ok(text),
            head => Err(unexpected(head, expected)),
        }
    }

    /// The elements for a type that asks for a sequence, or with `tuple_len` for a tuple.
    #[inline(never)]
    pub(super) fn items(
        self,
        reading: &'static str,
        expected: &dyn Expected,
        tuple_len: Option<usize>,
    ) -> Result<Items<'a, 'de>> {
        let (kind, items) = match self.node.children.first() {
            Some(bytes)
                if self.node.kind == Kind::Bytes && self.node.depth_of_probe().is_none() =>
            {
                let len = self.node.take(varint::take)?;
                (Kind::Bytes, Items::repeat(std::slice::from_ref(bytes), len))
            }
            _ => match self.head(reading)? {
                Head::Items(kind, items) => (kind, items),
                head => return Err(unexpected(head, expected)),
            },
        };
        match tuple_len {
            Some(len) if !items.open && items.len < len => self.context.misaligned.set(true),
            Some(_) => {}
            None if kind == Kind::Set => self.node.held_keys.set(true),
            None if is_list(reading) => {}
            // What a set makes of repeated elements is as far out of sight as serde's buffer.
            None if is_unordered(reading) => self.context.buffered.set(true),
            None => self.context.may_drop_repeats.set(true),
        }
        Ok(items)
    }

    #[inline(never)]
    pub(super) fn entries(
        self,
        reading: &'static str,
        expected: &dyn Expected,
        named: bool,
    ) -> Result<Entries<'a, 'de>> {
        match self.head(reading)? {
            Head::Struct(fields) => Ok(Entries::fields(fields, self.context)),
            Head::Pairs(_, items) => {
                self.node.held_keys.set(true);
                Ok(Entries::pairs(items, self.context, named))
            }
            // A unit struct or variant that has gained fields.
            Head::Unit | Head::Bare if named => {
                Ok(Entries::pairs(Items::each(&[]), self.context, named))
            }
            head => Err(unexpected(head, expected)),
        }
    }

    /// Steps over a value that the type does not want.
    #[inline(never)]
    pub(super) fn discard(self) -> Result<()> {
        let node = self.node.resolve()?;
        if node.kind == Kind::Rows || !node.skipped.replace(true) {
            self.context.skipped.update(|count| count + 1);
            self.context.suspect();
        }
        node.walk(&mut drop)
    }

    /// Reads a unit, or drops the fields of a struct that has lost them all.
    #[inline(never)]
    pub(super) fn unit(self, reading: &'static str, expected: &dyn Expected) -> Result<()> {
        if matches!(self.node.peek()?, Kind::Struct | Kind::Sparse) {
            return self.discard();
        }
        match self.head(reading)? {
            Head::Unit | Head::Bare | Head::None => Ok(()),
            head => Err(unexpected(head, expected)),
        }
    }

    #[inline(never)]
    pub(super) fn variant(
        self,
        reading: &'static str,
        visitor: &'static str,
        expected: &dyn Expected,
        variants: &[&str],
    ) -> Result<Variant<'a, 'de>> {
        self.note_visitor(reading, visitor);
        let variant = Variant::from_head(self.head(reading)?, self.context)
            .map_err(|head| unexpected(head, expected))?;
        self.node.held_variants.set(true);
        // Of a column of enums only the first value comes this way, and speaks for all.
        let mut is_known = variants.contains(&variant.name);
        if self.node.kind == Kind::Enum {
            is_known = self.node.children.iter().all(|child| variants.contains(&child.name));
        }
        if !is_known {
            self.context.unknown_variant.set(true);
        }
        // The keys of a map are labels, which belong to no column.
        if self.node.is_label() {
            self.context.may_drop_repeats.set(true);
        }
        Ok(variant)
    }

    /// Reads an `Option` from anything but a plain column of them.
    #[cold]
    pub(super) fn option_slowly<V: Visitor<'de>>(self, visitor: V) -> Result<Slow<V::Value>> {
        if self.node.peek()? == Kind::Option {
            let value = match self.head(type_name::<V::Value>())? {
                Head::Some(inner) => inner.read(|node| visitor.visit_some(self.at(node))),
                _ => visitor.visit_none(),
            };
            return value.map(Slow);
        }
        // The value was saved before it became optional. That reads nothing, so a recursive
        // type could go round for ever.
        let wraps = &self.context.wraps;
        if wraps.get() >= MAX_DEPTH / 4 {
            return Err(Error::new(ErrorKind::Mismatch, "expected an option, found another value"));
        }
        wraps.set(wraps.get() + 1);
        let value = visitor.visit_some(self);
        wraps.set(wraps.get() - 1);
        value.map(Slow)
    }

    #[inline(never)]
    pub(super) fn tuple_slowly<V: Visitor<'de>>(
        self,
        len: usize,
        visitor: V,
    ) -> Result<Slow<V::Value>> {
        self.note_visitor(type_name::<V::Value>(), type_name::<V>());
        let items = self.items(type_name::<V::Value>(), &visitor, Some(len))?;
        visit_items(Sequence { items, context: self.context }, visitor).map(Slow)
    }
}

/// Steps over a value that does not fit, and says what was expected and found.
#[cold]
pub(super) fn unexpected(head: Head<'_, '_>, expected: &dyn Expected) -> Error {
    let found = match &head {
        Head::Unit | Head::Bare => "no value".to_owned(),
        Head::Bool(value) => format!("bool {value}"),
        Head::Number(number) => format!("{} {number}", number.kind().name()),
        Head::Char(value) => format!("char {value:?}"),
        Head::Str(text) => format!("string {:?}", text.chars().take(40).collect::<String>()),
        Head::Bytes(_) => "bytes".to_owned(),
        Head::Ref(_) => "an entity reference".to_owned(),
        Head::None => "None".to_owned(),
        Head::Some(_) => "an option".to_owned(),
        Head::Items(kind, _) | Head::Pairs(kind, _) => format!("a {}", kind.name()),
        Head::Struct(_) => "a struct".to_owned(),
        Head::Variant(name, _) => format!("variant `{name}`"),
    };
    head.walk(&mut drop)
        .err()
        .unwrap_or_else(|| mismatch(&format_args!("expected {expected}, found {found}")))
}

/// The key of a flattened map.
pub(super) enum Key<'de> {
    Name(&'de str),
    Bool(bool),
    Char(char),
    Unsigned(u64),
    Signed(i64),
}

impl<'de> Place<'_, 'de> {
    #[inline(never)]
    pub(super) fn key(self) -> Result<Key<'de>> {
        let refuse = |head| unexpected(head, &"a name");
        Ok(match self.head("")? {
            Head::Str(name) => Key::Name(name),
            Head::Bool(value) => Key::Bool(value),
            Head::Char(value) => Key::Char(value),
            Head::Ref(bits) => Key::Unsigned(self.remap(bits)?),
            Head::Number(number) => {
                let unsigned = number.to_integer().map(Key::Unsigned);
                unsigned
                    .or(number.to_integer().map(Key::Signed))
                    .ok_or_else(|| refuse(Head::Number(number)))?
            }
            Head::Variant(name, inner) if inner.reader.peek()? == Kind::Bare => {
                inner.read(|payload| payload.head().map(|_| Key::Name(name)))?
            }
            head => return Err(refuse(head)),
        })
    }
}
