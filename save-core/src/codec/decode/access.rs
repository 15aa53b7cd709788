//! The insides of collections and enums while they are read.
//!
//! A visitor may stop early or swallow an error, so whatever it leaves is stepped over:
//! the columns below must stay level for the next value.

use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::label::{Label, identify};
use super::place::{Place, unexpected};
use super::{Context, Fields, Head, Inner, Items, Reader};
use crate::codec::Kind;
use crate::codec::serde_error::mismatch;
use crate::{Error, Result};

/// The elements of a collection.
#[derive(Clone, Copy)]
pub(super) struct Sequence<'a, 'de> {
    pub items: Items<'a, 'de>,
    pub context: &'a Context<'de>,
}

#[inline]
pub(super) fn visit_items<'de, V: Visitor<'de>>(
    mut sequence: Sequence<'_, 'de>,
    visitor: V,
) -> Result<V::Value> {
    match visitor.visit_seq(&mut sequence) {
        Ok(value) => {
            if sequence.items.index < sequence.items.len || sequence.items.open {
                expect_end(sequence.items)?;
            }
            Ok(value)
        }
        Err(error) => Err(abandon_items(sequence.items, error)),
    }
}

#[cold]
fn abandon(rest: Head<'_, '_>, error: Error) -> Error {
    // If the rest is corrupt as well, the first error says enough.
    rest.walk(&mut drop).ok();
    error
}

#[cold]
#[inline(never)]
pub(super) fn abandon_items(rest: Items<'_, '_>, error: Error) -> Error {
    abandon(Head::Items(Kind::Seq, rest), error)
}

#[cold]
#[inline(never)]
pub(super) fn expect_end(mut items: Items<'_, '_>) -> Result<()> {
    let wanted = items.index;
    items.try_for_each(|reader| reader.walk(&mut drop))?;
    if items.index == wanted {
        return Ok(());
    }
    Err(mismatch(&format_args!("expected {wanted} elements, found {}", items.index)))
}

#[cold]
#[inline(never)]
pub(super) fn in_item(
    error: Error,
    reader: &Reader<'_>,
    is_positional: bool,
    read: usize,
) -> Error {
    if is_positional && !reader.name.is_empty() {
        error.in_field(reader.name)
    } else {
        error.in_element(read - 1)
    }
}

impl<'de> de::SeqAccess<'de> for Sequence<'_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(node) = self.items.next() else { return Ok(None) };
        match seed.deserialize(Place { node, context: self.context }.of::<S::Value>()) {
            Ok(value) => Ok(Some(value)),
            Err(error) => Err(in_item(error, node, self.items.is_positional(), self.items.index)),
        }
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        (!self.items.open).then(|| self.items.len.saturating_sub(self.items.index))
    }
}

/// The entries of a map, or the fields of a struct by name.
pub(super) struct Entries<'a, 'de> {
    source: Source<'a, 'de>,
    pub context: &'a Context<'de>,
    /// The name of the current entry, if it has one.
    name: Option<&'de str>,
    /// The value of the current entry, until it is read.
    value: Option<&'a Reader<'de>>,
}

enum Source<'a, 'de> {
    Fields(Fields<'a, 'de>),
    /// With `named`, the keys must be strings: a number would be taken for a field's position.
    Pairs {
        items: Items<'a, 'de>,
        named: bool,
    },
    One(Option<(&'de str, &'a Reader<'de>)>),
}

#[inline]
pub(super) fn visit_entries<'de, V: Visitor<'de>>(
    mut entries: Entries<'_, 'de>,
    visitor: V,
) -> Result<V::Value> {
    match visitor.visit_map(&mut entries) {
        Ok(value) => entries.finish().map(|()| value),
        Err(error) => Err(entries.abandon(error)),
    }
}

impl<'a, 'de> Entries<'a, 'de> {
    #[inline]
    fn new(source: Source<'a, 'de>, context: &'a Context<'de>) -> Self {
        Self { source, context, name: None, value: None }
    }

    #[inline]
    pub(super) fn fields(fields: Fields<'a, 'de>, context: &'a Context<'de>) -> Self {
        Self::new(Source::Fields(fields), context)
    }

    pub(super) fn pairs(items: Items<'a, 'de>, context: &'a Context<'de>, named: bool) -> Self {
        Self::new(Source::Pairs { items, named }, context)
    }

    pub(super) fn one(name: &'de str, value: &'a Reader<'de>, context: &'a Context<'de>) -> Self {
        Self::new(Source::One(Some((name, value))), context)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key(&mut self) -> Result<Option<Place<'a, 'de>>> {
        let field = match &mut self.source {
            Source::Fields(fields) => fields.next().transpose()?,
            Source::One(field) => field.take(),
            Source::Pairs { items, named } => {
                let Some(key) = items.next() else { return Ok(None) };
                self.name = None;
                if !*named && key.kind != Kind::Str {
                    return Ok(Some(Place { node: key, context: self.context }));
                }
                if key.kind == Kind::Str {
                    let name = key.take_str()?;
                    let value = items.value_of_pair()?;
                    return Ok(Some(self.named(name, value)));
                }
                match key.head()? {
                    Head::Str(name) => Some((name, items.value_of_pair()?)),
                    head => return Err(unexpected(head, &"the name of a field")),
                }
            }
        };
        Ok(field.map(|(name, value)| self.named(name, value)))
    }

    /// The next key, where all are names. Unless this is inlined, LLVM gathers all fields of a
    /// wide struct again after each one that is read. So it goes into every struct of a game, and
    /// has only the case of a struct whose values all have the same fields.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn next_name(&mut self) -> Result<Option<&'de str>> {
        if let Source::Fields(fields) = &mut self.source
            && fields.is_regular()
        {
            let Some(field) = fields.next_regular() else { return Ok(None) };
            self.name = Some(field.name);
            self.value = Some(field);
            return Ok(self.name);
        }
        self.next_irregular_name()
    }

    #[inline(never)]
    fn next_irregular_name(&mut self) -> Result<Option<&'de str>> {
        Ok(Entries::next_key(self)?.and(self.name))
    }

    /// The value that goes with [`Entries::next_name`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn named_value<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let Some(node) = self.value.take() else { return Err(value_before_key()) };
        match seed.deserialize(Place { node, context: self.context }.of::<S::Value>()) {
            Ok(value) => Ok(value),
            Err(error) => Err(self.locate(error)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn named(&mut self, name: &'de str, value: &'a Reader<'de>) -> Place<'a, 'de> {
        self.name = Some(name);
        self.value = Some(value);
        Place::label(self.context, name)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value(&mut self) -> Result<Place<'a, 'de>> {
        let node = match (self.value.take(), &mut self.source) {
            (Some(node), _) => node,
            (None, Source::Pairs { items, .. }) => items.value_of_pair()?,
            (None, _) => return Err(value_before_key()),
        };
        Ok(Place { node, context: self.context })
    }

    #[cold]
    fn locate(&self, error: Error) -> Error {
        match (self.name, &self.source) {
            (Some(name), _) => error.in_field(name),
            (None, Source::Pairs { items, .. }) => {
                error.in_element(items.index.saturating_sub(1) / 2)
            }
            (None, _) => error,
        }
    }

    #[cold]
    pub(super) fn abandon(&mut self, error: Error) -> Error {
        self.finish().ok();
        error
    }

    /// Discards the entries that were not read.
    #[inline(never)]
    pub(super) fn finish(&mut self) -> Result<()> {
        let discard = |node| Place { node, context: self.context }.discard();
        self.value.take().map_or(Ok(()), discard)?;
        match &mut self.source {
            Source::Fields(fields) => fields.try_for_each(|field| discard(field?.1)),
            Source::Pairs { items, .. } => items.try_for_each(discard),
            Source::One(field) => field.take().map_or(Ok(()), |(_, value)| discard(value)),
        }
    }
}

#[cold]
fn value_before_key() -> Error {
    mismatch(&"a value was read before its key")
}

impl<'de> de::MapAccess<'de> for Entries<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(key) = Entries::next_key(self)? else { return Ok(None) };
        seed.deserialize(key).map(Some).map_err(|error| self.locate(error))
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(Entries::next_value(self)?.of::<S::Value>())
            .map_err(|error| self.locate(error))
    }

    fn size_hint(&self) -> Option<usize> {
        match &self.source {
            Source::Pairs { items, .. } if !items.open => Some((items.len - items.index) / 2),
            _ => None,
        }
    }
}

/// A variant, matched by name: serde's indices shift when a variant is skipped.
pub(super) struct Variant<'a, 'de> {
    pub name: &'de str,
    /// Until it is read. A variant that was stored as a string has none.
    payload: Option<Inner<'a, 'de>>,
    context: &'a Context<'de>,
}

impl<'a, 'de> Variant<'a, 'de> {
    #[inline]
    pub(super) fn new(
        (name, payload): (&'de str, Inner<'a, 'de>),
        context: &'a Context<'de>,
    ) -> Self {
        Self { name, payload: Some(payload), context }
    }

    pub(super) fn from_head(
        head: Head<'a, 'de>,
        context: &'a Context<'de>,
    ) -> Result<Self, Head<'a, 'de>> {
        match head {
            Head::Variant(name, payload) => Ok(Self::new((name, payload), context)),
            Head::Str(name) => Ok(Self { name, payload: None, context }),
            // JSON that was typed without a shape spells a variant as a struct of one field.
            Head::Struct(fields) => match fields.take_only() {
                Some(field) => Ok(Self::new(field, context)),
                None => Err(Head::Struct(fields)),
            },
            head => Err(head),
        }
    }

    #[inline]
    pub(super) fn abandon(self, error: Error) -> Error {
        match self.payload {
            Some(payload) => abandon(Head::Some(payload), error),
            None => error,
        }
    }

    /// Ends a variant that was read. If it was a unit variant, its payload is still there.
    #[inline]
    pub(super) fn finish(self) -> Result<()> {
        match self.payload {
            Some(payload) if payload.reader.kind != Kind::Bare => {
                drop_payload(self.name, payload, self.context)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn open(&mut self) -> Result<Inner<'a, 'de>> {
        self.payload.take().ok_or_else(|| no_payload(self.name))
    }

    #[inline]
    fn place(&self, payload: Inner<'a, 'de>) -> Place<'a, 'de> {
        Place { node: payload.reader, context: self.context }
    }

    #[inline]
    fn close<T>(&self, payload: Inner<'a, 'de>, value: Result<T>) -> Result<T> {
        let value = match value {
            Ok(value) => value,
            Err(error) => return Err(refused(self.name, payload, error)),
        };
        if let Err(error) = payload.close() {
            return Err(error.in_field(self.name));
        }
        Ok(value)
    }
}

/// Steps over the data of a variant that has none today.
#[inline(never)]
fn drop_payload<'de>(
    name: &'de str,
    payload: Inner<'_, 'de>,
    context: &Context<'de>,
) -> Result<()> {
    let variant = Variant::new((name, payload), context);
    let dropped = payload.reader.peek().and_then(|kind| match kind {
        Kind::Bare => payload.reader.head().map(drop),
        _ => variant.place(payload).discard(),
    });
    variant.close(payload, dropped)
}

#[cold]
fn refused(name: &str, payload: Inner<'_, '_>, error: Error) -> Error {
    payload.close().ok();
    error.in_field(name)
}

#[cold]
fn no_payload(name: &str) -> Error {
    mismatch(&format_args!("expected the data of variant `{name}`, found only its name"))
}

impl<'de> de::EnumAccess<'de> for &mut Variant<'_, 'de> {
    type Error = Error;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        match seed.deserialize(Label(self.name)) {
            Ok(variant) => Ok((variant, self)),
            Err(error) => Err(error),
        }
    }

    #[inline]
    fn variant<I: de::Deserialize<'de>>(self) -> Result<(I, Self)> {
        // All variants in rows share one reader, which therefore cannot remember any.
        let column = self.payload.filter(|payload| !payload.in_rows).map(|payload| payload.reader);
        match identify(self.name, column) {
            Ok(variant) => Ok((variant, self)),
            Err(error) => Err(error),
        }
    }
}

impl<'de> de::VariantAccess<'de> for &mut Variant<'_, 'de> {
    type Error = Error;

    /// [`Variant::finish`] looks at the payload. With nothing to do here, an enum without data is
    /// read with no branch on its variant.
    #[inline]
    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        let payload = self.open()?;
        let value = seed.deserialize(self.place(payload).of::<S::Value>());
        self.close(payload, value)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        let payload = self.open()?;
        self.close(payload, self.place(payload).deserialize_tuple(len, visitor))
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let payload = self.open()?;
        self.close(payload, self.place(payload).deserialize_struct("", fields, visitor))
    }
}
