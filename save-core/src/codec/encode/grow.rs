//! The writing side of a [`Node`]: how it takes a value, and how it grows when one does not fit.

use std::borrow::Cow;
use std::collections::HashMap;

use super::Context;
use crate::codec::sightings::{self, Sighting};
use crate::codec::{Kind, Node, rows, varint};
use crate::serde_facts::{
    is_json_value, is_map, is_tag, is_unordered, keeps_order, short_name, type_mark,
    without_pointers,
};
use crate::{Error, ErrorKind, Result};

/// How deeply a value may nest. Every struct, collection, enum and `Option` is one level.
pub const MAX_DEPTH: usize = 512;
/// Past this depth or this many columns, values go into rows.
const COLUMN_DEPTH: u8 = 16;
pub(super) const COLUMNS: usize = 1024;
/// The deepest node: a union and then a string's text can lie below the last column.
pub(in crate::codec) const MAX_SHAPE_DEPTH: usize = 2 * COLUMN_DEPTH as usize + 5;
/// The most nodes in a shape. Only the names of fields and variants can get near it.
pub(in crate::codec) const MAX_NODES: usize = 100_000;
/// A new column has room for this many values.
const FIRST_VALUES: usize = 48;
/// Up to this many names are searched one by one.
const FEW_NAMES: usize = 16;

/// What a node remembers to encode the next value faster. It is never stored.
#[derive(Clone, Default)]
pub(in crate::codec) struct Memo {
    pub(super) depth: u8,
    /// Finds the types that enclose it.
    pub(super) lineage: u32,
    /// The collection last seen here: the address of its type's name, and its kind.
    pub(super) collection: (usize, Kind),
    /// The Rust types that were written here, to compare with those that read it.
    pub types: u64,
    /// Whether the newtypes around its values need no more noting.
    pub(super) knows_wrappers: bool,
    /// Whether one of them passed the test of [`Encoder::mark_types`](super::Encoder::mark_types).
    pub is_marked: bool,
    /// Whether an enum's tag was written here. Only an encoder that marks types notes that.
    pub is_tag: bool,
    /// Whether the map here was written by a type that is no map, as with `#[serde(flatten)]`.
    pub is_flattened: bool,
    /// In a sparse struct: one past the last field written.
    written: usize,
    /// The position of each variant, by serde's index.
    pub(super) variants: Vec<u32>,
    index: Option<Box<NameIndex>>,
}

#[derive(Clone, Default)]
struct NameIndex(HashMap<String, usize>);

/// A field or variant name as it arrives.
#[derive(Clone, Copy)]
pub(super) enum Label<'a> {
    Static(&'static str),
    Borrowed(&'a str),
}

impl<'a> Label<'a> {
    #[inline]
    fn text(self) -> &'a str {
        match self {
            Self::Static(text) => text,
            Self::Borrowed(text) => text,
        }
    }

    #[inline]
    fn is(self, name: &str) -> bool {
        std::ptr::eq(self.text(), name) || self.text() == name
    }

    fn keep(self) -> Cow<'static, str> {
        match self {
            Self::Static(text) => text.into(),
            Self::Borrowed(text) => text.to_owned().into(),
        }
    }
}

/// Added to the position of a struct's next field once that is only a guess.
pub(super) const OFF_PATH: usize = 1 << (usize::BITS - 1);

impl Node {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn enter(&mut self, kind: Kind, context: &mut Context) -> Result<&mut Self> {
        if self.kind == kind { Ok(self) } else { self.enter_slowly(kind, 0, context) }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn enter_slowly(
        &mut self,
        kind: Kind,
        arity: usize,
        context: &mut Context,
    ) -> Result<&mut Self> {
        if self.kind == Kind::Empty {
            self.note_type(context);
        } else if context.is_watched {
            sightings::tell(Sighting::Writer((context.via)().name));
            sightings::tell(Sighting::Value);
        }
        self.admit(kind, arity, context)
    }

    /// Notes a newtype, which has no column of its own.
    #[cold]
    pub(super) fn note_wrapper(&mut self, name: &'static str, context: &mut Context) {
        self.note_serde_name(name, context);
        if self.kind == Kind::Empty {
            self.note_type(context);
        } else if context.is_watched {
            let outer = (context.via)().name;
            sightings::tell(Sighting::Writer(outer));
            // An untagged enum writes its variant's data as itself, which leaves only serde's name.
            if short_name(outer) != name {
                sightings::tell(Sighting::Writer(name));
            }
        } else {
            self.memo.knows_wrappers = true;
        }
    }

    /// Notes a type by the name that it gives serde. Within a `transparent` struct or an untagged
    /// variant, no other name shows.
    #[cold]
    #[inline(never)]
    pub(super) fn note_serde_name(&mut self, name: &str, context: &Context) {
        if let Some(test) = &context.marked_types {
            self.memo.is_marked |= test(name);
        }
    }

    #[cold]
    fn note_type(&mut self, context: &mut Context) {
        let name = (context.via)().name;
        sightings::tell(Sighting::Column(name));
        if let Some(test) = &context.marked_types {
            self.memo.is_marked |= test(without_pointers(name));
            self.memo.is_tag |= is_tag(name);
        }
        let mark = type_mark(name);
        self.memo.types = self.memo.types.wrapping_add(mark);
        context.levels.note(self, mark);
    }

    #[cold]
    #[inline(never)]
    pub(super) fn push_slowly<const N: usize>(
        &mut self,
        kind: Kind,
        bytes: [u8; N],
        context: &mut Context,
    ) -> Result<()> {
        self.enter(kind, context)?.data.extend_from_slice(&bytes);
        Ok(())
    }

    /// Whether the order of a collection counts. Only the name of its type tells.
    #[inline]
    pub(super) fn collection_kind(
        &mut self,
        name: &'static str,
        ordered: Kind,
        unordered: Kind,
    ) -> Kind {
        if self.memo.collection.0 != name.as_ptr().addr() {
            let kind = if is_unordered(name) { unordered } else { ordered };
            self.memo.collection = (name.as_ptr().addr(), kind);
        }
        self.memo.collection.1
    }

    /// The same for a map that writes its entries one by one, as a flattened struct does too.
    #[inline]
    pub(super) fn map_kind(&mut self, name: &'static str) -> Kind {
        if self.memo.collection.0 != name.as_ptr().addr() {
            let kind = if keeps_order(name) { Kind::OrderedMap } else { Kind::Map };
            self.memo.is_flattened |= !is_map(name) && !is_json_value(name);
            self.memo.collection = (name.as_ptr().addr(), kind);
        }
        self.memo.collection.1
    }

    /// The node that takes the next value, which is of `kind` and, if a tuple, has `arity`.
    #[inline(never)]
    pub(super) fn admit(
        &mut self,
        kind: Kind,
        arity: usize,
        context: &mut Context,
    ) -> Result<&mut Self> {
        match self.kind {
            Kind::Rows => {
                self.data.push(kind as u8);
                context.open_rows += usize::from(kind.nests());
                if context.levels.depth + usize::from(self.memo.depth) + context.open_rows
                    > MAX_DEPTH
                {
                    return Err(too_deep());
                }
                return Ok(self);
            }
            _ if self.holds(kind, arity) => return Ok(self),
            Kind::Empty if self.overflows(kind, context) => self.kind = Kind::Rows,
            Kind::Empty => self.start(kind, arity, context),
            Kind::Union => {
                return self.alternative(kind, arity, context).admit(kind, arity, context);
            }
            _ => self.become_union(context),
        }
        self.admit(kind, arity, context)
    }

    fn holds(&self, kind: Kind, arity: usize) -> bool {
        match self.kind {
            Kind::Sparse => kind == Kind::Struct,
            Kind::Tuple => kind == Kind::Tuple && self.children.len() == arity,
            own => own == kind,
        }
    }

    fn overflows(&self, kind: Kind, context: &Context) -> bool {
        kind.nests() && (self.memo.depth >= COLUMN_DEPTH || context.nodes >= COLUMNS)
    }

    fn start(&mut self, kind: Kind, arity: usize, context: &mut Context) {
        self.kind = kind;
        self.data.reserve_exact(FIRST_VALUES * kind.width().unwrap_or(1));
        self.children.reserve_exact(kind.arity().unwrap_or(arity));
        for _ in 0..kind.arity().unwrap_or(arity) {
            self.add_child(Cow::default(), context);
        }
        if matches!(kind, Kind::Str | Kind::Bytes) {
            self.children[0].kind = Kind::U8;
            self.children[0].data.reserve_exact(FIRST_VALUES * 16);
        }
    }

    fn add_child(&mut self, name: Cow<'static, str>, context: &mut Context) -> usize {
        context.nodes += 1;
        let depth = self.memo.depth + u8::from(self.kind != Kind::Union);
        self.children.push(Self {
            name,
            memo: Memo { depth, lineage: self.memo.lineage, ..Memo::default() },
            ..Self::default()
        });
        self.children.len() - 1
    }

    #[cold]
    fn become_union(&mut self, context: &mut Context) {
        let mut first = std::mem::take(self);
        context.nodes += 1;
        self.kind = Kind::Union;
        self.name = std::mem::take(&mut first.name);
        (self.memo.depth, self.memo.lineage) = (first.memo.depth, first.memo.lineage);
        self.data = vec![0; first.len()];
        self.children.push(first);
    }

    fn alternative(&mut self, kind: Kind, arity: usize, context: &mut Context) -> &mut Self {
        let find = |kind| self.children.iter().position(|child| child.holds(kind, arity));
        let found =
            find(kind).or_else(|| find(Kind::Rows).filter(|_| self.overflows(kind, context)));
        let at = found.unwrap_or_else(|| self.add_child(Cow::default(), context));
        varint::push(&mut self.data, at);
        &mut self.children[at]
    }

    /// The position of a field or variant, or of a name in rows; added if it is new.
    fn position(&mut self, label: Label<'_>, context: &mut Context) -> Result<usize> {
        let in_rows = self.kind == Kind::Rows;
        let len = if in_rows { self.names.len() } else { self.children.len() };
        let few = (0..len.min(FEW_NAMES))
            .find(|&at| label.is(if in_rows { &self.names[at] } else { &self.children[at].name }));
        if let Some(at) = few.or_else(|| self.memo.index.as_ref()?.0.get(label.text()).copied()) {
            return Ok(at);
        }
        if context.nodes >= MAX_NODES / 2 {
            let message = format!("more than {} field and variant names", MAX_NODES / 2);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        if len >= FEW_NAMES {
            self.memo.index.get_or_insert_default().0.insert(label.text().to_owned(), len);
        }
        if in_rows {
            context.nodes += 1;
            self.names.push(label.keep());
        } else {
            self.add_child(label.keep(), context);
        }
        Ok(len)
    }

    /// Writes which variant the enum holds, and returns the position of its payload.
    #[inline(never)]
    pub(super) fn variant(&mut self, label: Label<'_>, context: &mut Context) -> Result<usize> {
        let at = self.position(label, context)?;
        varint::push(&mut self.data, at);
        Ok(at)
    }

    /// Counts a struct in, and returns the position of its first field.
    #[inline]
    pub(super) fn begin_fields(&mut self) -> usize {
        self.count += 1;
        if self.kind == Kind::Struct { 0 } else { OFF_PATH }
    }

    /// [`Node::field`] with few enough arguments for registers, and a shortcut for sparse structs.
    #[inline(never)]
    pub(super) fn static_field(
        &mut self,
        next: usize,
        name: &'static str,
        context: &mut Context,
    ) -> Result<(&mut Self, usize)> {
        let likely = next.wrapping_sub(OFF_PATH);
        match self.children.get(likely) {
            Some(child) if std::ptr::eq(&*child.name, name) => {
                Ok((self.sparse_field(likely), next + 1))
            }
            _ => self.field(next, Label::Static(name), context),
        }
    }

    /// Writes that the field at `position` comes next.
    #[inline]
    fn sparse_field(&mut self, at: usize) -> &mut Self {
        // The distance from the last field, so that fields in order are small numbers.
        let written = std::mem::replace(&mut self.memo.written, at + 1);
        varint::push(
            &mut self.data,
            if at >= written { 2 * (at - written) + 1 } else { 2 * (written - at) },
        );
        &mut self.children[at]
    }

    /// The node of the struct's next field, and the position after it.
    #[inline(never)]
    pub(super) fn field(
        &mut self,
        next: usize,
        label: Label<'_>,
        context: &mut Context,
    ) -> Result<(&mut Self, usize)> {
        if self.kind == Kind::Struct {
            let fits = match self.children.get(next) {
                Some(child) => label.is(&child.name),
                None => self.count == 1 && self.position(label, context)? == next,
            };
            if fits {
                return Ok((&mut self.children[next], next + 1));
            }
            self.become_sparse(next);
        }
        if self.kind == Kind::Rows {
            self.data.push(rows::FIELD);
            self.variant(label, context)?;
            return Ok((self, OFF_PATH));
        }
        let at = self.likely_position(next, label, context)?;
        Ok((self.sparse_field(at), OFF_PATH + at + 1))
    }

    /// Notes a field that this value leaves out, which keeps the fields in their order.
    /// Returns the position after it.
    #[inline(never)]
    pub(super) fn skip_field(
        &mut self,
        next: usize,
        name: &'static str,
        context: &mut Context,
    ) -> Result<usize> {
        match self.kind {
            Kind::Rows => return Ok(OFF_PATH),
            Kind::Struct => self.become_sparse(next),
            _ => {}
        }
        Ok(OFF_PATH + self.likely_position(next, Label::Static(name), context)? + 1)
    }

    #[inline]
    fn likely_position(
        &mut self,
        next: usize,
        label: Label<'_>,
        context: &mut Context,
    ) -> Result<usize> {
        match self.children.get(next % OFF_PATH) {
            Some(child) if label.is(&child.name) => Ok(next % OFF_PATH),
            _ => self.position(label, context),
        }
    }

    /// Ends a struct that did not have exactly the dense fields.
    #[inline(never)]
    pub(super) fn end_fields(&mut self, next: usize, context: &mut Context) {
        match self.kind {
            Kind::Rows => return self.close(context),
            Kind::Struct => self.become_sparse(next),
            _ => {}
        }
        self.data.push(0);
        self.memo.written = 0;
    }

    /// Lists the fields of all earlier values, and the `written` ones of this value.
    #[cold]
    fn become_sparse(&mut self, written: usize) {
        self.kind = Kind::Sparse;
        let mut whole = vec![1; self.children.len()];
        whole.push(0);
        self.data = whole.repeat(self.count - 1);
        self.data.extend_from_slice(&whole[..written]);
        self.memo.written = written;
    }

    /// The node of the value at `position` inside this one.
    #[inline]
    pub(super) fn inside(&mut self, position: usize) -> &mut Self {
        if position < self.children.len() { &mut self.children[position] } else { self }
    }

    /// Ends a value that nests.
    #[inline]
    pub(super) fn close(&mut self, context: &mut Context) {
        if self.kind == Kind::Rows {
            self.data.push(rows::END);
            context.open_rows -= 1;
        }
    }

    /// Ends a collection of `len` entries.
    #[inline]
    pub(super) fn close_collection(&mut self, len: usize, context: &mut Context) {
        if self.kind == Kind::Rows {
            self.close(context)
        } else {
            varint::push(&mut self.data, len)
        }
    }

    /// Writes a string or bytes.
    #[inline]
    pub(super) fn push_text(&mut self, text: &[u8]) {
        varint::push(&mut self.data, text.len());
        self.inside(0).data.extend_from_slice(text);
    }
}

#[cold]
fn too_deep() -> Error {
    Error::new(ErrorKind::Limit, format_args!("the value nests more than {MAX_DEPTH} levels deep"))
}
