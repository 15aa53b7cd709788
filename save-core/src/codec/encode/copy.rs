//! Writing what a [`Reader`] has, without making values of it.
//!
//! The result is what `untyped` would write for those values. Where both sides have the same kind
//! of column, many values move at once.

use super::Context;
use super::grow::{COLUMNS, Label};
use super::place::MAX_TUPLE;
use super::untyped::put;
use crate::Result;
use crate::codec::budget::Meter;
use crate::codec::{Head, Items, Kind, Node, Reader, Value, corrupt, varint};

/// Fewer values than this are quicker one by one.
const FEW: usize = 8;
/// The most that a value adds to a column besides its own bytes: tags, a name's position, an end.
const FRAMING: usize = 4;

pub(super) struct Copier<'a> {
    pub context: &'a mut Context,
    pub meter: &'a mut Meter,
}

impl Copier<'_> {
    /// Copies the next `most` of `items`, or all that are left, and returns how many that was.
    pub(super) fn items(
        &mut self,
        node: &mut Node,
        items: &mut Items<'_, '_>,
        most: usize,
    ) -> Result<usize> {
        if let Some((reader, count)) = items.take_run(most) {
            return self.many(node, reader, count).map(|()| count);
        }
        let mut count = 0;
        for reader in items.take(most) {
            self.one(node, reader)?;
            count += 1;
        }
        Ok(count)
    }

    /// Copies the next `count` values.
    pub(super) fn many(
        &mut self,
        node: &mut Node,
        reader: &Reader<'_>,
        mut count: usize,
    ) -> Result<()> {
        // The first value gives the node its kind and its fields.
        if count > 0 && node.kind == Kind::Empty {
            self.one(node, reader)?;
            count -= 1;
        }
        if count >= FEW && self.goes_by_column(node, reader) {
            return self.by_column(node, reader, count);
        }
        (0..count).try_for_each(|_| self.one(node, reader))
    }

    fn goes_by_column(&self, node: &Node, reader: &Reader<'_>) -> bool {
        let (kind, inside) = reader.column();
        let is_alike = match kind {
            _ if kind != node.kind => false,
            Kind::Str | Kind::Bytes | Kind::Sparse | Kind::Union | Kind::Rows | Kind::Link => false,
            Kind::Struct => {
                inside.iter().map(Reader::name).eq(node.children.iter().map(Node::name))
            }
            Kind::Tuple => inside.len() == node.children.len(),
            _ => true,
        };
        // Near the most columns, the order in which they begin decides which ones become rows.
        let has_room = reader.columns_below() < COLUMNS.saturating_sub(self.context.nodes) / 2;
        is_alike && (has_room || reader.columns_below() == inside.len())
    }

    fn by_column(&mut self, node: &mut Node, reader: &Reader<'_>, count: usize) -> Result<()> {
        let (kind, inside) = reader.column();
        let mut count_inside = count;
        if kind == Kind::Enum {
            return self.variants(node, reader, count);
        } else if let Some(width) = kind.width() {
            let bytes = reader.bytes(count.saturating_mul(width))?;
            let is_char = |code: &[u8; 4]| char::from_u32(u32::from_le_bytes(*code)).is_some();
            if kind == Kind::Char && !bytes.as_chunks().0.iter().all(is_char) {
                return Err(corrupt("a char is out of range"));
            }
            if kind == Kind::Option {
                count_inside = bytes.iter().filter(|&&tag| tag != 0).count();
            }
            self.meter.add(bytes.len())?;
            node.data.extend_from_slice(bytes);
            node.count += if width == 0 { count } else { 0 };
        } else {
            count_inside = 0;
            for _ in 0..count {
                let len = reader.length()?;
                varint::push(&mut node.data, len);
                count_inside += len;
            }
        }
        for (node, reader) in node.children.iter_mut().zip(inside) {
            self.many(node, reader, count_inside)?;
        }
        Ok(())
    }

    fn variants(&mut self, node: &mut Node, reader: &Reader<'_>, count: usize) -> Result<()> {
        let (_, variants) = reader.column();
        // For each of the reader's variants, its position in `node` and how often it has come up.
        let mut seen = vec![(0, 0); variants.len()];
        for _ in 0..count {
            let tag = reader.length()?;
            let (position, times) =
                seen.get_mut(tag).ok_or_else(|| corrupt("a tag names no column"))?;
            if *times == 0 {
                *position = node.variant(Label::Borrowed(variants[tag].name()), self.context)?;
            } else {
                varint::push(&mut node.data, *position);
            }
            *times += 1;
        }
        for (payloads, (position, times)) in variants.iter().zip(seen) {
            self.many(&mut node.children[position], payloads, times)?;
        }
        Ok(())
    }

    /// Copies the next value.
    pub(super) fn one(&mut self, node: &mut Node, reader: &Reader<'_>) -> Result<()> {
        self.meter.add(FRAMING)?;
        match reader.head()? {
            Head::Unit => put(node, self.context, &Value::Unit)?,
            Head::Bool(value) => put(node, self.context, &Value::Bool(value))?,
            Head::Number(number) => put(node, self.context, &Value::Number(number))?,
            Head::Char(value) => put(node, self.context, &Value::Char(value))?,
            Head::Ref(bits) => put(node, self.context, &Value::Ref(bits))?,
            Head::None => put(node, self.context, &Value::Option(None))?,
            Head::Bare => node.admit(Kind::Bare, 0, self.context)?.count += 1,
            Head::Str(text) => node.admit(Kind::Str, 0, self.context)?.push_text(text.as_bytes()),
            Head::Bytes(bytes) => node.admit(Kind::Bytes, 0, self.context)?.push_text(bytes),
            Head::Some(inner) => {
                let node = node.admit(Kind::Option, 0, self.context)?;
                node.data.push(1);
                inner.read(|reader| self.one(node.inside(0), reader))?;
                node.close(self.context);
            }
            Head::Variant(name, inner) => {
                let node = node.admit(Kind::Enum, 0, self.context)?;
                let position = node.variant(Label::Borrowed(name), self.context)?;
                inner.read(|reader| self.one(node.inside(position), reader))?;
                node.close(self.context);
            }
            Head::Items(Kind::Tuple, items) => self.tuple(node, items)?,
            Head::Items(kind, items) => self.collection(node, kind, items)?,
            Head::Pairs(kind, mut items) => {
                let node = node.admit(kind, 0, self.context)?;
                let mut len = 0;
                while let Some(key) = items.next() {
                    self.one(node.inside(0), key)?;
                    self.one(node.inside(1), items.value_of_pair()?)?;
                    len += 1;
                }
                node.close_collection(len, self.context);
            }
            Head::Struct(fields) => {
                let node = node.admit(Kind::Struct, 0, self.context)?;
                let mut next = node.begin_fields();
                for field in fields {
                    let (name, reader) = field?;
                    let place;
                    (place, next) = node.field(next, Label::Borrowed(name), self.context)?;
                    self.one(place, reader)?;
                }
                if next != node.children.len() {
                    node.end_fields(next, self.context);
                }
            }
        }
        Ok(())
    }

    fn collection(&mut self, node: &mut Node, kind: Kind, mut items: Items<'_, '_>) -> Result<()> {
        let node = node.admit(kind, 0, self.context)?;
        let len = self.items(node.inside(0), &mut items, usize::MAX)?;
        node.close_collection(len, self.context);
        Ok(())
    }

    fn tuple(&mut self, node: &mut Node, items: Items<'_, '_>) -> Result<()> {
        let arity = items.count_ahead()?;
        if arity > MAX_TUPLE {
            return self.collection(node, Kind::Seq, items);
        }
        let node = node.admit(Kind::Tuple, arity, self.context)?;
        node.count += 1;
        for (position, reader) in items.enumerate() {
            self.one(node.inside(position), reader)?;
        }
        node.close(self.context);
        Ok(())
    }
}
