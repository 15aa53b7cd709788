//! Structs and tuples while they are read: by position where the columns are in the type's
//! order, and else by name.
//!
//! All that is generic here is compiled for each of a game's types, so it is kept short.

use std::any::type_name;

use serde::de::{self, DeserializeSeed, Visitor};

use super::access::{Entries, abandon_items, expect_end, in_item};
use super::label::Label;
use super::place::{Place, Slow};
use super::{Context, Fields, Items, Reader};
use crate::codec::Kind;
use crate::codec::sightings::{self, Sighting};
use crate::serde_facts::{is_derived_visitor, is_standard_visitor};
use crate::{Error, Result};

/// One value from each of some columns. Unlike [`Items`], it fits in registers.
struct Positions<'a, 'de> {
    readers: &'a [Reader<'de>],
    context: &'a Context<'de>,
    read: usize,
    /// Whether the last value was refused.
    refused: bool,
}

#[inline]
pub(super) fn visit_positions<'de, V: Visitor<'de>>(
    readers: &[Reader<'de>],
    context: &Context<'de>,
    visitor: V,
) -> Result<V::Value> {
    let mut positions = Positions { readers, context, read: 0, refused: false };
    // The result is taken apart at once. One that might have to be dropped stays in memory.
    let value = match visitor.visit_seq(&mut positions) {
        Ok(value) => value,
        Err(error) => return Err(abandon(readers, positions.read, positions.refused, error)),
    };
    if positions.read < readers.len() {
        return Err(too_many(readers, positions.read));
    }
    Ok(value)
}

#[cold]
fn too_many(readers: &[Reader<'_>], read: usize) -> Error {
    expect_end(Items { index: read, ..Items::each(readers) }).expect_err("some are left")
}

#[cold]
fn abandon(readers: &[Reader<'_>], read: usize, refused: bool, error: Error) -> Error {
    let error = if refused { in_item(error, &readers[read - 1], true, read) } else { error };
    abandon_items(Items { index: read, ..Items::each(readers) }, error)
}

impl<'de> de::SeqAccess<'de> for &mut Positions<'_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(node) = self.readers.get(self.read) else { return Ok(None) };
        self.read += 1;
        self.refused = true;
        let value = seed.deserialize(Place { node, context: self.context }.of::<S::Value>())?;
        self.refused = false;
        Ok(Some(value))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(std::marker::PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.readers.len() - self.read)
    }
}

/// The fields of a struct by name.
struct Named<'a, 'de> {
    entries: Entries<'a, 'de>,
    /// The struct's column, if it is to learn from this value whether positions will do.
    first: Option<&'a Reader<'de>>,
}

impl<'a, 'de> Place<'a, 'de> {
    #[inline(never)]
    pub(super) fn struct_by_name<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<Slow<V::Value>> {
        let mut named = self.named(type_name::<V::Value>(), fields, &visitor)?;
        match visitor.visit_map(&mut named) {
            Ok(value) => {
                named.finish(fields, type_name::<V>())?;
                Ok(Slow(value))
            }
            Err(error) => Err(named.entries.abandon(error)),
        }
    }

    #[inline(never)]
    fn named(
        self,
        reading: &'static str,
        fields: &'static [&'static str],
        expected: &dyn de::Expected,
    ) -> Result<Named<'a, 'de>> {
        // The compiler may make several copies of a type's code, each with its own list of fields.
        // Positions that were allowed for one copy are then allowed anew for the one that reads now.
        let is_first = self.node.bound.get() == Kind::Empty || self.node.allows_positions();
        let first = is_first.then_some(self.node);
        if is_first {
            sightings::tell(Sighting::Fields(fields));
        }
        let entries = match self.node.bound.get() {
            Kind::Struct | Kind::Sparse => Entries::fields(Fields::new(self.node), self.context),
            _ => self.entries(reading, expected, true)?,
        };
        Ok(Named { entries, first })
    }
}

impl Named<'_, '_> {
    #[inline(never)]
    fn finish(&mut self, fields: &'static [&'static str], visitor: &str) -> Result<()> {
        self.entries.finish()?;
        if let Some(column) = self.first {
            column.allow_positions(fields, visitor);
            if column.knows_writer()
                && !is_derived_visitor(visitor)
                && !is_standard_visitor(visitor)
            {
                self.entries.context.hand_written.set(true);
            }
            if column.is_misnamed(fields) {
                self.entries.context.misaligned.set(true);
            }
        }
        Ok(())
    }
}

impl<'de> de::MapAccess<'de> for &mut Named<'_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(name) = self.entries.next_name()? else { return Ok(None) };
        match seed.deserialize(Label(name)) {
            Ok(key) => Ok(Some(key)),
            Err(error) => Err(error.in_field(name)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key<K: de::Deserialize<'de>>(&mut self) -> Result<Option<K>> {
        self.next_key_seed(std::marker::PhantomData)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        if const { size_of::<S::Value>() > size_of::<u64>() } {
            return large_field(&mut self.entries, seed);
        }
        self.entries.named_value(seed)
    }
}

/// Compiled once for a field's type, such as a vector or a string, and not into each struct that has one.
#[inline(never)]
fn large_field<'de, S: DeserializeSeed<'de>>(
    entries: &mut Entries<'_, 'de>,
    seed: S,
) -> Result<S::Value> {
    entries.named_value(seed)
}
