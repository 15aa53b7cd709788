//! A shortcut through blocks in which every value has an entry in every column.
//!
//! There one index serves all columns, so no cursor has to be moved for each number. The
//! shortcut only repeats what the ordinary way has allowed for an earlier value. It judges
//! nothing: at anything else it stops, and the ordinary way reads that value again.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::{Decoder, Reader};
use crate::codec::{Form, Kind};

/// For fewer values, listing the columns costs more than the shortcut saves.
const FEWEST: usize = 64;

/// The next values of a [`Decoder`], which counts those that were read when this is dropped.
pub struct DenseRun<'a, 'de> {
    decoder: &'a Decoder<'de>,
    root: Column<'de>,
    read: usize,
}

/// One place in a shape, as each kind that a type can ask for. It is empty as all but its own,
/// so one comparison checks both the kind and the index.
struct Column<'de> {
    leaves: Leaves<'de>,
    elements: Vec<Self>,
    members: Vec<Self>,
    /// The field list of the type that can read `members` by position.
    fields: &'static [&'static str],
}

impl<'a, 'de> DenseRun<'a, 'de> {
    /// A faster way to read the `len` values that follow one just read, if there is one.
    #[inline]
    pub fn after(decoder: &'a Decoder<'de>, len: usize) -> Option<Self> {
        if len >= FEWEST && decoder.may_be_dense.replace(false) { Self::new(decoder) } else { None }
    }

    fn new(decoder: &'a Decoder<'de>) -> Option<Self> {
        Some(Self { decoder, root: Column::of(&decoder.root)?, read: 0 })
    }

    /// The next value, or `None` if it is for the ordinary way to read.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read<F: Form>(&mut self) -> Option<F::Value> {
        let row = Row { index: self.read, strayed: Cell::new(false) };
        let Ok(value) = F::deserialize(Entry { column: &self.root, row: &row }) else {
            return None;
        };
        if row.strayed.get() {
            return None;
        }
        self.read += 1;
        Some(value)
    }
}

impl Drop for DenseRun<'_, '_> {
    fn drop(&mut self) {
        let Decoder { root, context, may_be_dense, .. } = self.decoder;
        skip(root, self.read);
        context.index.update(|index| index + self.read);
        may_be_dense.set(self.read >= FEWEST);
    }
}

fn skip(reader: &Reader<'_>, values: usize) {
    let bytes = values * reader.kind.width().unwrap_or(0);
    reader.data.update(|data| data.get(bytes..).unwrap_or_default());
    for child in &reader.children {
        skip(child, values);
    }
}

impl<'de> Column<'de> {
    /// What is left of `reader`, if that is only numbers and flags in structs and tuples.
    fn of(reader: &Reader<'de>) -> Option<Self> {
        let children = || reader.children.iter().map(Self::of).collect::<Option<Vec<_>>>();
        let (leaves, elements, members) = match reader.bound.get() {
            Kind::Tuple => (Leaves::default(), children()?, Vec::new()),
            Kind::Struct => (Leaves::default(), Vec::new(), children()?),
            kind => (Leaves::of(kind, reader.data.get())?, Vec::new(), Vec::new()),
        };
        Some(Self { leaves, elements, members, fields: reader.fields.get() })
    }
}

/// The shortcut ends here. The ordinary way will say why, if there is a fault.
#[derive(Debug)]
struct Stop;

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the value must be read again")
    }
}

impl std::error::Error for Stop {}

impl de::Error for Stop {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

/// The value that is being read.
struct Row {
    index: usize,
    /// Whether the type has asked for something else, even if it then swallowed the error.
    strayed: Cell<bool>,
}

impl Row {
    #[inline]
    fn stop(&self) -> Stop {
        self.strayed.set(true);
        Stop
    }
}

/// One value's entry in a column.
struct Entry<'a, 'de> {
    column: &'a Column<'de>,
    row: &'a Row,
}

/// One value's entries in the columns of a struct or tuple.
struct Entries<'a, 'de> {
    columns: &'a [Column<'de>],
    row: &'a Row,
}

impl<'a, 'de> Entry<'a, 'de> {
    #[inline]
    fn tuple(self, len: usize) -> Option<Entries<'a, 'de>> {
        self.entries(&self.column.elements, len, true)
    }

    #[inline]
    fn members(self, fields: &'static [&'static str]) -> Option<Entries<'a, 'de>> {
        self.entries(&self.column.members, fields.len(), std::ptr::eq(self.column.fields, fields))
    }

    #[inline]
    fn entries(
        &self,
        columns: &'a [Column<'de>],
        len: usize,
        fits: bool,
    ) -> Option<Entries<'a, 'de>> {
        if fits && len > 0 && columns.len() == len {
            return Some(Entries { columns: &columns[..len], row: self.row });
        }
        self.row.stop();
        None
    }
}

#[inline]
fn visit<'de, V: Visitor<'de>>(
    entries: Option<Entries<'_, 'de>>,
    visitor: V,
) -> Result<V::Value, Stop> {
    let Some(mut entries) = entries else { return Err(Stop) };
    let value = visitor.visit_seq(&mut entries);
    if !entries.columns.is_empty() {
        entries.row.stop();
    }
    value
}

macro_rules! leaves {
    ($($method:ident $visit:ident $type:ident $kind:ident $from:expr,)*) => {
        #[derive(Default)]
        struct Leaves<'de> {
            $($type: &'de [[u8; size_of::<$type>()]],)*
        }

        impl<'de> Leaves<'de> {
            fn of(kind: Kind, data: &'de [u8]) -> Option<Self> {
                match kind {
                    $(Kind::$kind => Some(Self { $type: data.as_chunks().0, ..Self::default() }),)*
                    _ => None,
                }
            }
        }

        impl<'de> Deserializer<'de> for Entry<'_, 'de> {
            type Error = Stop;

            $(#[cfg_attr(not(debug_assertions), inline(always))]
            fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
                match self.column.leaves.$type.get(self.row.index) {
                    Some(bytes) => visitor.$visit($from(*bytes)),
                    None => Err(self.row.stop()),
                }
            })*

            #[inline]
            fn deserialize_newtype_struct<V: Visitor<'de>>(
                self,
                _: &'static str,
                visitor: V,
            ) -> Result<V::Value, Stop> {
                visitor.visit_newtype_struct(self)
            }

            #[inline]
            fn deserialize_tuple<V: Visitor<'de>>(
                self,
                len: usize,
                visitor: V,
            ) -> Result<V::Value, Stop> {
                visit(self.tuple(len), visitor)
            }

            #[inline]
            fn deserialize_tuple_struct<V: Visitor<'de>>(
                self,
                _: &'static str,
                len: usize,
                visitor: V,
            ) -> Result<V::Value, Stop> {
                visit(self.tuple(len), visitor)
            }

            #[inline]
            fn deserialize_struct<V: Visitor<'de>>(
                self,
                _: &'static str,
                fields: &'static [&'static str],
                visitor: V,
            ) -> Result<V::Value, Stop> {
                visit(self.members(fields), visitor)
            }

            fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Stop> {
                Err(self.row.stop())
            }

            serde::forward_to_deserialize_any! {
                i128 u128 char str string bytes byte_buf option unit unit_struct seq map enum
                identifier ignored_any
            }
        }
    };
}

leaves! {
    deserialize_bool visit_bool bool Bool |byte| byte != [0],
    deserialize_u8 visit_u8 u8 U8 u8::from_le_bytes,
    deserialize_u16 visit_u16 u16 U16 u16::from_le_bytes,
    deserialize_u32 visit_u32 u32 U32 u32::from_le_bytes,
    deserialize_u64 visit_u64 u64 U64 u64::from_le_bytes,
    deserialize_i8 visit_i8 i8 I8 i8::from_le_bytes,
    deserialize_i16 visit_i16 i16 I16 i16::from_le_bytes,
    deserialize_i32 visit_i32 i32 I32 i32::from_le_bytes,
    deserialize_i64 visit_i64 i64 I64 i64::from_le_bytes,
    deserialize_f32 visit_f32 f32 F32 f32::from_le_bytes,
    deserialize_f64 visit_f64 f64 F64 f64::from_le_bytes,
}

impl<'de> de::SeqAccess<'de> for &mut Entries<'_, 'de> {
    type Error = Stop;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Stop> {
        let Some(column) = self.columns.split_off_first() else { return Ok(None) };
        seed.deserialize(Entry { column, row: self.row }).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.columns.len())
    }
}
