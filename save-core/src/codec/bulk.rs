//! A `Vec` of numbers, moved as one copy.
//!
//! serde hands such a `Vec` over element by element, and stable Rust cannot specialise on its
//! type. Recognising the type makes a tile map or a buffer of bytes ten times as fast.
#![allow(unsafe_code)]

use std::any::{TypeId, type_name};
use std::mem::MaybeUninit;

use serde::de::Visitor;

use super::Kind;
use crate::serde_facts::is_standard_visitor;

/// A slice of numbers as its little-endian bytes.
pub(super) struct Numbers<'a> {
    pub kind: Kind,
    pub len: usize,
    pub bytes: &'a [u8],
}

macro_rules! with_numbers {
    ($($type:ident $kind:ident),*) => {
        /// What `items` holds, if it is a reference to a `Vec` or slice of numbers.
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub(super) fn as_numbers<I>(items: &I) -> Option<Numbers<'_>> {
            // SAFETY: the id is that of the type that the pointer points to.
            unsafe { numbers_at(typeid::of::<I>(), std::ptr::from_ref(items).cast()) }
        }

        /// # Safety
        ///
        /// `items` must point to a value of the type `id`, which must outlive `'a`.
        #[inline]
        unsafe fn numbers_at<'a>(id: TypeId, items: *const ()) -> Option<Numbers<'a>> {
            let numbers = |kind, len, bytes| cfg!(target_endian = "little").then_some(Numbers { kind, len, bytes });
            $(
                if id == TypeId::of::<&Vec<$type>>() || id == TypeId::of::<&[$type]>() {
                    // SAFETY: the types are equal but for a lifetime, which `'a` is within.
                    let slice: &[$type] = unsafe {
                        if id == TypeId::of::<&[$type]>() { *items.cast::<&[$type]>() } else { *items.cast::<&Vec<$type>>() }
                    };
                    return numbers(Kind::$kind, slice.len(), bytemuck::cast_slice(slice));
                }
            )*
            None
        }

        /// The kind of the elements, if `id` is that of a `Vec` of numbers.
        #[inline]
        fn element_kind(id: TypeId) -> Option<Kind> {
            $(if id == TypeId::of::<Vec<$type>>() { return Some(Kind::$kind); })*
            None
        }

        /// # Safety
        ///
        /// `out` must have room for a `Vec` of numbers of that `kind`.
        unsafe fn write_vec(kind: Kind, bytes: &[u8], out: *mut ()) {
            match kind {
                $(Kind::$kind => {
                    let numbers = bytes.as_chunks().0.iter().map(|bytes| $type::from_le_bytes(*bytes));
                    // SAFETY: as the caller has promised.
                    unsafe { out.cast::<Vec<$type>>().write(numbers.collect()) }
                })*
                _ => unreachable!("`element_kind` gives no other"),
            }
        }
    };
}

// `u64` is left out: whether its values are references must be checked on loading.
with_numbers!(u8 U8, u16 U16, u32 U32, i8 I8, i16 I16, i32 I32, f32 F32, f64 F64);

/// The value of `V`, if that is serde's own visitor for a `Vec` of numbers and `column` gives
/// the little-endian bytes of numbers of their kind.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn to_vec<'de, V: Visitor<'de>>(
    column: impl FnOnce(Kind) -> Option<&'de [u8]>,
) -> Option<V::Value> {
    let kind = element_kind(typeid::of::<V::Value>())?;
    // The game's own visitor may do more than collect.
    if !is_standard_visitor(type_name::<V>()) {
        return None;
    }
    let bytes = column(kind)?;
    let mut value = MaybeUninit::<V::Value>::uninit();
    // SAFETY: `V::Value` is a `Vec` of that kind, which has no lifetime, and `write_vec` fills it.
    unsafe {
        write_vec(kind, bytes, value.as_mut_ptr().cast());
        Some(value.assume_init())
    }
}
