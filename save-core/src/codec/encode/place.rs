//! The serde `Serializer`. It only follows a shape that fits; `grow` does the rest.

use std::any::{TypeId, type_name};

use serde::ser::{Serialize, Serializer};

use super::Context;
use super::compound::{Elements, Members, Payload, Positions};
use super::grow::Label;
use super::levels::{follow_link, give_level_back};
use super::references::{DOUBT, Marked, REFERENCE, via};
use crate::codec::{Kind, Node, Value, bulk, varint};
use crate::serde_facts::type_mark;
use crate::{Error, Result, prefetch};

/// Longer tuples and arrays share one column, as sequences do.
pub(in crate::codec) const MAX_TUPLE: usize = 32;

/// Where the next value goes. It is two words, so that it travels in registers.
pub(super) struct Place<'a> {
    pub node: &'a mut Node,
    pub context: &'a mut Context,
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn put<T: Serialize + ?Sized>(
    node: &mut Node,
    context: &mut Context,
    value: &T,
) -> Result<()> {
    // Only a type that owns something can hold itself.
    if const { std::mem::needs_drop::<T>() } {
        return put_linked(node, context, value);
    }
    // A number that fits its column never asks for its type. Without optimisation, finding that out
    // would cost more than it saves.
    if cfg!(debug_assertions) || kind_of_number(typeid::of::<T>()) != Some(node.kind) {
        context.via = via::<T>;
    }
    value.serialize(Place { node, context })
}

/// The kind of the commonest fields. A `u64` is not among them, as its type says whether it is a reference.
#[inline]
fn kind_of_number(id: TypeId) -> Option<Kind> {
    Some(match id {
        _ if id == TypeId::of::<f32>() => Kind::F32,
        _ if id == TypeId::of::<bool>() => Kind::Bool,
        _ if id == TypeId::of::<u8>() => Kind::U8,
        _ if id == TypeId::of::<u16>() => Kind::U16,
        _ if id == TypeId::of::<u32>() => Kind::U32,
        _ if id == TypeId::of::<i16>() => Kind::I16,
        _ if id == TypeId::of::<i32>() => Kind::I32,
        _ => return None,
    })
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn put_linked<T: Serialize + ?Sized>(
    node: &mut Node,
    context: &mut Context,
    value: &T,
) -> Result<()> {
    context.via = via::<T>;
    let mut level = follow_link(node, context);
    if level.is_some() {
        prefetch::beyond(value);
    }
    let result = value.serialize(Place { node: level.as_deref_mut().unwrap_or(node), context });
    if let Some(level) = level {
        give_level_back(node, level, context);
    }
    result
}

impl<'a> Place<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn fixed<const N: usize>(self, kind: Kind, bytes: [u8; N]) -> Result<()> {
        let data = &mut self.node.data;
        // Testing the room here lets the compiler drop the `Vec`'s own way to grow.
        if self.node.kind == kind && data.capacity() - data.len() >= N {
            data.extend_from_slice(&bytes);
            return Ok(());
        }
        self.node.push_slowly(kind, bytes, self.context)
    }

    #[inline]
    fn unit(self, kind: Kind) -> Result<()> {
        self.node.enter(kind, self.context)?.count += 1;
        Ok(())
    }

    #[inline(never)]
    fn maybe_reference(self, bits: u64) -> Result<()> {
        match self.context.recogniser.is_reference(self.context.via, bits) {
            Some(true) => self.fixed(Kind::Ref, bits.to_le_bytes()),
            Some(false) => self.fixed(Kind::U64, bits.to_le_bytes()),
            None => {
                let doubt = Value::Variant(DOUBT.into(), Some(Value::Number(bits.into()).into()));
                super::untyped::put(self.node, self.context, &doubt)
            }
        }
    }

    /// Writes which variant the enum holds. Returns the enum's place and the payload's position.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn variant(
        self,
        of: &'static str,
        index: u32,
        name: &'static str,
    ) -> Result<(Place<'a>, usize)> {
        let Self { node, context } = self;
        let node = node.enter(Kind::Enum, context)?;
        let position = match known_variant(node, index, name) {
            Some(at) => {
                varint::push(&mut node.data, at);
                at
            }
            None => learn_variant(node, of, index as usize, name, context)?,
        };
        Ok((Place { node, context }, position))
    }

    /// Writes the variant that [`Context::unit_variant`] names.
    #[inline(never)]
    fn unit_variant(self, of: &'static str, index: u32) -> Result<()> {
        // The common case calls nothing, and so saves no registers.
        let node = &mut *self.node;
        if node.kind == Kind::Enum
            && let Some(at @ ..0x80) = known_variant(node, index, self.context.unit_variant)
            && node.children[at].kind == Kind::Bare
            && node.data.len() < node.data.capacity()
        {
            node.data.push(at as u8);
            node.children[at].count += 1;
            return Ok(());
        }
        self.unit_variant_slowly(of, index)
    }

    #[inline(never)]
    fn unit_variant_slowly(self, of: &'static str, index: u32) -> Result<()> {
        let name = self.context.unit_variant;
        let (Place { node, context }, position) = self.variant(of, index, name)?;
        Place { node: node.inside(position), context }.unit(Kind::Bare)?;
        node.close(context);
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn payload<T>(
        self,
        of: &'static str,
        index: u32,
        variant: &'static str,
        open: impl FnOnce(Self) -> Result<T>,
    ) -> Result<Payload<T>> {
        let (Place { node, context }, position) = self.variant(of, index, variant)?;
        let in_rows = node.kind == Kind::Rows;
        Ok(Payload {
            inner: open(Place { node: node.inside(position), context })?,
            variant,
            in_rows,
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn collection(self, kind: Kind) -> Result<Elements<'a>> {
        Ok(Elements { node: self.node.enter(kind, self.context)?, context: self.context, len: 0 })
    }
}

/// The position of the variant's payload, if the column has had this very variant.
#[cfg_attr(not(debug_assertions), inline(always))]
fn known_variant(node: &Node, index: u32, name: &'static str) -> Option<usize> {
    let at = *node.memo.variants.get(index as usize)? as usize;
    std::ptr::eq(&*node.children.get(at)?.name, name).then_some(at)
}

#[inline(never)]
fn learn_variant(
    node: &mut Node,
    of: &'static str,
    index: usize,
    name: &'static str,
    context: &mut Context,
) -> Result<usize> {
    node.note_serde_name(of, context);
    let position = node.variant(Label::Static(name), context)?;
    // A hand-written `Serialize` can give any index.
    if node.kind == Kind::Enum && index < 4096 {
        let variants = &mut node.memo.variants;
        variants.resize(variants.len().max(index + 1), u32::MAX);
        variants[index] = position as u32;
    }
    Ok(position)
}

/// Writes a whole slice of numbers into an open sequence, if their column takes them.
#[inline(never)]
fn put_numbers(elements: &mut Elements<'_>, numbers: bulk::Numbers<'_>) -> Result<bool> {
    let column = elements.node.inside(0);
    if numbers.bytes.is_empty() || !(column.kind == Kind::Empty || column.kind == numbers.kind) {
        return Ok(false);
    }
    if column.kind == Kind::Empty {
        column.memo.types = type_mark(numbers.kind.name());
        column.admit(numbers.kind, 0, elements.context)?;
    }
    column.data.extend_from_slice(numbers.bytes);
    elements.len = numbers.len;
    Ok(true)
}

macro_rules! numbers {
    ($($method:ident $type:ident $kind:ident,)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        fn $method(self, value: $type) -> Result<()> {
            self.fixed(Kind::$kind, value.to_le_bytes())
        }
    )*};
}

impl<'a> Serializer for Place<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Elements<'a>;
    type SerializeTuple = Positions<'a>;
    type SerializeTupleStruct = Positions<'a>;
    type SerializeTupleVariant = Payload<Positions<'a>>;
    type SerializeMap = Elements<'a>;
    type SerializeStruct = Members<'a>;
    type SerializeStructVariant = Payload<Members<'a>>;

    numbers! {
        serialize_u8 u8 U8, serialize_u16 u16 U16, serialize_u32 u32 U32, serialize_u128 u128 U128,
        serialize_i8 i8 I8, serialize_i16 i16 I16, serialize_i32 i32 I32, serialize_i64 i64 I64,
        serialize_i128 i128 I128, serialize_f32 f32 F32, serialize_f64 f64 F64,
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_u64(self, value: u64) -> Result<()> {
        let id = (self.context.via)().id;
        if id == TypeId::of::<u64>() || id == TypeId::of::<&u64>() {
            self.fixed(Kind::U64, value.to_le_bytes())
        } else {
            self.maybe_reference(value)
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_bool(self, value: bool) -> Result<()> {
        self.fixed(Kind::Bool, [value.into()])
    }

    #[inline]
    fn serialize_char(self, value: char) -> Result<()> {
        self.fixed(Kind::Char, u32::from(value).to_le_bytes())
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Result<()> {
        self.node.enter(Kind::Str, self.context)?.push_text(value.as_bytes());
        Ok(())
    }

    #[inline]
    fn serialize_bytes(self, value: &[u8]) -> Result<()> {
        self.node.enter(Kind::Bytes, self.context)?.push_text(value);
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result<()> {
        let node = self.node.enter(Kind::Option, self.context)?;
        node.data.push(0);
        node.close(self.context);
        Ok(())
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        let node = self.node.enter(Kind::Option, self.context)?;
        node.data.push(1);
        put(node.inside(0), self.context, value)?;
        node.close(self.context);
        Ok(())
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        self.unit(Kind::Unit)
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<()> {
        self.unit(Kind::Unit)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        if !self.node.memo.knows_wrappers {
            self.node.note_wrapper(name, self.context);
        }
        self.context.via = if name == REFERENCE { via::<Marked> } else { via::<T> };
        value.serialize(self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_unit_variant(
        self,
        of: &'static str,
        index: u32,
        name: &'static str,
    ) -> Result<()> {
        // LLVM makes tables of the arms of a derived `match`, in place of a jump that cannot be
        // predicted, only if their calls differ in no more than one argument.
        self.context.unit_variant = name;
        self.unit_variant(of, index)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        of: &'static str,
        index: u32,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        let (Place { node, context }, position) = self.variant(of, index, name)?;
        put(node.inside(position), context, value).map_err(|error| error.in_field(name))?;
        node.close(context);
        Ok(())
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Elements<'a>> {
        self.collection(Kind::Seq)
    }

    #[inline]
    fn collect_seq<I>(self, items: I) -> Result<()>
    where
        I: IntoIterator<Item: Serialize>,
    {
        let kind = self.node.collection_kind(type_name::<I>(), Kind::Seq, Kind::Set);
        let mut elements = self.collection(kind)?;
        if !bulk::as_numbers(&items)
            .map_or(Ok(false), |numbers| put_numbers(&mut elements, numbers))?
        {
            for item in items {
                elements.push_owned(&item)?;
            }
        }
        elements.close()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_tuple(self, len: usize) -> Result<Positions<'a>> {
        if len > MAX_TUPLE {
            return Ok(Positions { elements: self.collection(Kind::Seq)?, mask: 0 });
        }
        let Self { mut node, context } = self;
        if node.kind != Kind::Tuple || node.children.len() != len {
            node = node.enter_slowly(Kind::Tuple, len, context)?;
        }
        node.count += 1;
        Ok(Positions { elements: Elements { node, context, len: 0 }, mask: usize::MAX })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_tuple_struct(self, name: &'static str, len: usize) -> Result<Positions<'a>> {
        if self.node.kind != Kind::Tuple {
            self.node.note_serde_name(name, self.context);
        }
        self.serialize_tuple(len)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_tuple_variant(
        self,
        of: &'static str,
        index: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Self::SerializeTupleVariant> {
        self.payload(of, index, name, |place| place.serialize_tuple(len))
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Elements<'a>> {
        let kind = self.node.map_kind((self.context.via)().name);
        self.collection(kind)
    }

    #[inline]
    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        pairs: I,
    ) -> Result<()> {
        let kind = self.node.collection_kind(type_name::<I>(), Kind::OrderedMap, Kind::Map);
        let mut elements = self.collection(kind)?;
        for (key, value) in pairs {
            elements.put_at(0, &key)?;
            elements.push(1, &value)?;
        }
        elements.close()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Members<'a>> {
        let node = self.node.enter(Kind::Struct, self.context)?;
        let next = node.begin_fields();
        Ok(Members { node, context: self.context, next, seen: 0 })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_struct_variant(
        self,
        of: &'static str,
        index: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Self::SerializeStructVariant> {
        self.payload(of, index, name, |place| place.serialize_struct(name, len))
    }
}
