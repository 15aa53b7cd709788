//! The insides of collections, tuples and structs while they are written.

use std::any::type_name;

use serde::ser::{self, Serialize};

use super::Context;
use super::grow::OFF_PATH;
use super::place::{put, put_linked};
use crate::codec::{Kind, Node};
use crate::serde_facts::is_tag;
use crate::{Error, Result};

/// An open sequence or map.
pub(super) struct Elements<'a> {
    pub node: &'a mut Node,
    pub context: &'a mut Context,
    pub len: usize,
}

/// An open tuple.
pub(super) struct Positions<'a> {
    pub elements: Elements<'a>,
    /// Gives an element's column from its index. A long tuple has one column for all.
    pub mask: usize,
}

/// An open struct.
pub(super) struct Members<'a> {
    pub node: &'a mut Node,
    pub context: &'a mut Context,
    /// Where the next field's column is likely to be.
    pub next: usize,
    /// How many fields have come. Unlike `next`, the compiler knows it at each of them.
    pub seen: usize,
}

/// The open tuple or struct of a variant.
pub(super) struct Payload<T> {
    pub inner: T,
    pub variant: &'static str,
    /// In rows, the variant ends with its payload.
    pub in_rows: bool,
}

impl Elements<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn put_at<T: Serialize + ?Sized>(
        &mut self,
        position: usize,
        value: &T,
    ) -> Result<()> {
        match put(self.node.inside(position), self.context, value) {
            Ok(()) => Ok(()),
            Err(error) => Err(error.in_element(self.len)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push<T: Serialize + ?Sized>(&mut self, position: usize, value: &T) -> Result<()> {
        self.put_at(position, value)?;
        self.len += 1;
        Ok(())
    }

    /// Adds an element of a collection, which comes by reference and so may own more than it shows.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push_owned<T: Serialize>(&mut self, value: &T) -> Result<()> {
        put_linked(self.node.inside(0), self.context, value)
            .map_err(|error| error.in_element(self.len))?;
        self.len += 1;
        Ok(())
    }

    #[inline]
    pub(super) fn close(self) -> Result<()> {
        self.node.close_collection(self.len, self.context);
        Ok(())
    }
}

impl ser::SerializeSeq for Elements<'_> {
    type Ok = ();
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.push(0, value)
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.close()
    }
}

impl ser::SerializeMap for Elements<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.put_at(0, key)
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.push(1, value)?;
        // The values of a flattened struct share a column, which learns the type of only the first.
        if self.context.marked_types.is_some() {
            self.node.inside(1).memo.is_tag |= is_tag(type_name::<T>());
        }
        Ok(())
    }

    #[inline]
    fn end(self) -> Result<()> {
        self.close()
    }
}

impl Positions<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.elements.push(self.elements.len & self.mask, value)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close(&mut self) -> Result<()> {
        let Elements { node, context, len } = &mut self.elements;
        if node.kind == Kind::Tuple && node.children.len() == *len {
            return Ok(());
        }
        close_irregular_tuple(node, context, *len, self.mask == 0)
    }
}

#[inline(never)]
fn close_irregular_tuple(
    node: &mut Node,
    context: &mut Context,
    len: usize,
    is_long: bool,
) -> Result<()> {
    if !is_long && node.kind != Kind::Rows {
        return Err(ser::Error::custom(
            "a tuple's length is not the one its `Serialize` announced",
        ));
    }
    node.close_collection(len, context);
    Ok(())
}

macro_rules! positions {
    ($($trait:ident $method:ident),*) => {$(
        impl ser::$trait for Positions<'_> {
            type Ok = ();
            type Error = Error;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                self.push(value)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn end(mut self) -> Result<()> {
                self.close()
            }
        }
    )*};
}

positions!(SerializeTuple serialize_element, SerializeTupleStruct serialize_field);

impl ser::SerializeTupleVariant for Payload<Positions<'_>> {
    type Ok = ();
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.inner.push(value).map_err(|error| error.in_field(self.variant))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(mut self) -> Result<()> {
        self.inner.close()?;
        if self.in_rows {
            self.inner.elements.node.close(self.inner.elements.context);
        }
        Ok(())
    }
}

impl Members<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close(&mut self) {
        if self.next != self.node.children.len() {
            self.node.end_fields(self.next, self.context);
        }
    }
}

impl ser::SerializeStruct for Members<'_> {
    type Ok = ();
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        let field;
        (field, self.next) = match self.node.children.get(self.seen) {
            Some(child) if self.next == self.seen && std::ptr::eq(&*child.name, name) => {
                (&mut self.node.children[self.seen], self.seen + 1)
            }
            _ => self.node.static_field(self.next, name, self.context)?,
        };
        self.seen += 1;
        match put(field, self.context, value) {
            Ok(()) => Ok(()),
            Err(error) => Err(error.in_field(name)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn skip_field(&mut self, name: &'static str) -> Result<()> {
        self.next = match self.next >= OFF_PATH && self.node.count > 1 {
            true => self.next + 1,
            false => self.node.skip_field(self.next, name, self.context)?,
        };
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(mut self) -> Result<()> {
        self.close();
        Ok(())
    }
}

impl ser::SerializeStructVariant for Payload<Members<'_>> {
    type Ok = ();
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        ser::SerializeStruct::serialize_field(&mut self.inner, name, value)
            .map_err(|error| error.in_field(self.variant))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn skip_field(&mut self, name: &'static str) -> Result<()> {
        ser::SerializeStruct::skip_field(&mut self.inner, name)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(mut self) -> Result<()> {
        self.inner.close();
        if self.in_rows {
            self.inner.node.close(self.inner.context);
        }
        Ok(())
    }
}
