//! Cursors over columns, and the untyped way to read what comes next.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use super::label::KnownVariant;
use super::{Fields, Head, Inner, Items};
use crate::Result;
use crate::codec::budget::Meter;
use crate::codec::encode::MAX_TUPLE;
use crate::codec::sightings::{self, PROBE, Sighting};
use crate::codec::varint::{self, take_array, take_bytes};
use crate::codec::{Kind, List, Name, Node, Number, Value, corrupt, rows};
use crate::serde_facts::{is_derived_visitor, type_mark};

/// A cursor over one [`Node`] and all below it.
pub struct Reader<'de> {
    pub(super) kind: Kind,
    /// `kind` once a type has read a value here, which opens the fast paths.
    pub(super) bound: Cell<Kind>,
    pub(super) data: Cell<&'de [u8]>,
    pub(super) text: Cell<&'de str>,
    pub(super) children: Vec<Reader<'de>>,
    /// The field list of a type that can read this struct by position.
    pub(super) fields: Cell<&'static [&'static str]>,
    /// In the column of a variant's payloads, how its name was last read.
    pub(super) variant: Cell<KnownVariant>,
    pub(super) skipped: Cell<bool>,
    /// Whether an enum has read here.
    pub(super) held_variants: Cell<bool>,
    /// Whether a map or set has been read here, which the kind does not tell of rows.
    pub(super) held_keys: Cell<bool>,
    pub(super) name: &'de str,
    shared_name: OnceCell<Name>,
    types: Cell<u64>,
    node: Option<&'de Node>,
    /// For a link, and for the root of a level.
    next_level: Option<Rc<Reader<'de>>>,
    is_level: bool,
    columns_below: usize,
}

impl<'de> Reader<'de> {
    pub(in crate::codec) fn new(node: &'de Node) -> Result<Self> {
        let (Kind::Levels, [first, below @ ..]) = (node.kind, &node.children[..]) else {
            return Self::in_level(node, &None);
        };
        let level = |node, next: Option<Rc<Self>>| {
            Ok::<_, crate::Error>(Self {
                is_level: true,
                next_level: next.clone(),
                ..Self::in_level(node, &next)?
            })
        };
        level(
            first,
            below.iter().try_rfold(None, |next, node| level(node, next).map(Rc::new).map(Some))?,
        )
    }

    fn in_level(node: &'de Node, next: &Option<Rc<Self>>) -> Result<Self> {
        let mut reader =
            Self { kind: node.kind, name: &node.name, node: Some(node), ..Self::label() };
        reader.data.set(&node.data);
        match node.kind {
            Kind::Str => reader.text.set(varint::text(&node.children[0].data)?),
            Kind::Link => {
                reader.next_level.clone_from(next);
                reader.columns_below = usize::MAX;
            }
            Kind::Rows => reader.columns_below = usize::MAX,
            _ => {
                reader.children.reserve_exact(node.children.len());
                for child in &node.children {
                    let child = Self::in_level(child, next)?;
                    reader.columns_below =
                        reader.columns_below.saturating_add(child.columns_below).saturating_add(1);
                    reader.children.push(child);
                }
            }
        }
        Ok(reader)
    }

    /// A reader of no column, whose one value is the string in `text`.
    pub(super) fn label() -> Self {
        Self {
            kind: Kind::Empty,
            bound: Cell::default(),
            data: Cell::default(),
            text: Cell::default(),
            children: Vec::new(),
            fields: Cell::default(),
            variant: Cell::default(),
            skipped: Cell::default(),
            held_variants: Cell::default(),
            held_keys: Cell::default(),
            name: "",
            shared_name: OnceCell::new(),
            types: Cell::default(),
            node: None,
            next_level: None,
            is_level: false,
            columns_below: 0,
        }
    }

    #[inline]
    pub(super) fn is_label(&self) -> bool {
        self.node.is_none()
    }

    pub(super) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        let next_level = self.next_level.as_deref().filter(|_| self.is_level);
        test(self) || self.children.iter().chain(next_level).any(|child| child.any(test))
    }

    /// Whether `test` holds for a column in the keys of a map or the elements of a set.
    pub(super) fn any_in_keys(&self, test: &impl Fn(&Self) -> bool) -> bool {
        self.any(&|reader| match reader.kind {
            Kind::Set | Kind::Map | Kind::OrderedMap => {
                reader.children.first().is_some_and(|keys| keys.any(test))
            }
            Kind::Rows => reader.held_keys.get() && test(reader),
            _ => false,
        })
    }

    /// Whether different values here may have loaded as equal ones, in a way that the shape does
    /// not tell: they were skipped, or they are strings that were read as variants.
    pub(super) fn may_lose_distinctions(&self) -> bool {
        self.skipped.get() || self.held_variants.get() && self.kind != Kind::Enum
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.data.get().is_empty() && self.text.get().is_empty()
    }

    pub(super) fn knows_writer(&self) -> bool {
        self.node.is_some_and(|node| node.memo.types != 0)
    }

    pub(super) fn was_converted(&self) -> bool {
        let written = self.node.map_or(0, |node| node.memo.types);
        match self.kind {
            Kind::Union | Kind::Rows => true,
            Kind::Ref | Kind::Link => false,
            _ => self.bound.get() != Kind::Empty && self.types.get() != written,
        }
    }

    /// Notes the type that reads here, if it reads the first value.
    #[cold]
    pub(super) fn note_type(&self, name: &'static str) {
        if self.bound.get() == Kind::Empty && self.kind != Kind::Rows && !self.is_label() {
            // A file does not say which types wrote it, so any mark differs from theirs.
            let mark = if self.knows_writer() { type_mark(name) } else { 1 };
            self.types.set(self.types.get().wrapping_add(mark));
            sightings::tell(match self.depth_of_probe() {
                Some(depth) => Sighting::Probe(name, depth),
                None => Sighting::Column(name),
            });
        }
    }

    /// If the next value is the [`PROBE`], how many `Some`s are around it.
    pub(super) fn depth_of_probe(&self) -> Option<usize> {
        let inside = self.children.first();
        match self.kind {
            Kind::Bytes if inside?.data.get().starts_with(PROBE) => {
                sightings::is_looking().then_some(0)
            }
            Kind::Option if self.data.get().starts_with(&[1]) => {
                Some(inside?.depth_of_probe()? + 1)
            }
            Kind::Union => {
                self.children.get(usize::from(*self.data.get().first()?))?.depth_of_probe()
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn take<T>(&self, take: impl FnOnce(&mut &'de [u8]) -> Result<T>) -> Result<T> {
        let mut data = self.data.get();
        let taken = take(&mut data)?;
        self.data.set(data);
        Ok(taken)
    }

    #[inline]
    pub(super) fn child(&self, position: usize) -> Result<&Self> {
        self.children.get(position).ok_or_else(|| corrupt("a tag names no column"))
    }

    /// The next level if this is a link, and otherwise itself.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn linked(&self) -> &Self {
        self.next_level.as_deref().filter(|_| self.kind == Kind::Link).unwrap_or(self)
    }

    /// The reader that holds the next value: this one, unless it is a union or a link.
    #[inline]
    pub(super) fn resolve(&self) -> Result<&Self> {
        let mut reader = self;
        loop {
            reader = match (reader.kind, &reader.next_level) {
                (Kind::Union, _) => reader.child(reader.take(varint::take)?)?,
                (Kind::Link, Some(next)) => next,
                _ => return Ok(reader),
            };
        }
    }

    /// The kind of the next value.
    pub(super) fn peek(&self) -> Result<Kind> {
        match self.kind {
            Kind::Rows => rows::token_kind(take_array::<1>(&mut self.data.get())?[0]),
            Kind::Union => self.child(varint::take(&mut self.data.get())?)?.peek(),
            Kind::Link if self.next_level.is_some() => self.linked().peek(),
            Kind::Empty if self.is_label() => Ok(Kind::Str),
            kind => Ok(kind),
        }
    }

    #[inline]
    pub(super) fn take_str(&self) -> Result<&'de str> {
        let len = self.take(varint::take)?;
        let split = self.text.get().split_at_checked(len);
        let (text, rest) = split.ok_or_else(|| corrupt("a string ends inside a character"))?;
        self.text.set(rest);
        Ok(text)
    }

    /// The next variant of a column of enums.
    #[inline]
    pub(super) fn take_variant(&self) -> Result<(&'de str, Inner<'_, 'de>)> {
        let reader = self.child(self.take(varint::take)?)?;
        Ok((reader.name, Inner { reader, in_rows: false }))
    }

    pub(super) fn take_row_name(&self) -> Result<&'de str> {
        let position = self.take(varint::take)?;
        let name = self.node.and_then(|node| node.names.get(position));
        name.map(|name| &**name).ok_or_else(|| corrupt("a row uses a name that is not listed"))
    }

    /// Steps over the next token of rows if it is `token`.
    pub(super) fn skip_token(&self, token: u8) -> bool {
        self.data.get().strip_prefix(&[token]).map(|rest| self.data.set(rest)).is_some()
    }

    /// Starts reading the next value.
    ///
    /// # Errors
    ///
    /// If the columns are corrupt.
    pub fn head(&self) -> Result<Head<'_, 'de>> {
        let this = self.resolve()?;
        let (kind, in_rows) = (this.peek()?, this.kind == Kind::Rows);
        if in_rows {
            this.skip_token(kind as u8);
        }
        let inside = if in_rows { std::slice::from_ref(this) } else { &this.children };
        let inner = || Inner { reader: &inside[0], in_rows };
        let items = |per_entry: usize| -> Result<_> {
            Ok(match kind {
                _ if in_rows => Items { open: true, ..Items::repeat(inside, 0) },
                Kind::Tuple => Items::each(inside),
                _ => Items {
                    mask: per_entry - 1,
                    ..Items::repeat(inside, this.take(varint::take)?.saturating_mul(per_entry))
                },
            })
        };
        Ok(match kind {
            Kind::Unit => Head::Unit,
            Kind::Bare => Head::Bare,
            Kind::Bool => Head::Bool(this.take(take_array)? != [0]),
            Kind::Char => {
                let code = u32::from_le_bytes(this.take(take_array)?);
                Head::Char(char::from_u32(code).ok_or_else(|| corrupt("a char is out of range"))?)
            }
            Kind::Ref => Head::Ref(u64::from_le_bytes(this.take(take_array)?)),
            Kind::Str if this.is_label() => Head::Str(this.text.get()),
            Kind::Str if in_rows => Head::Str(this.take(varint::take_str)?),
            Kind::Str => Head::Str(this.take_str()?),
            Kind::Bytes => {
                let len = this.take(varint::take)?;
                Head::Bytes(inside[0].take(|data| take_bytes(data, len))?)
            }
            Kind::Option if this.take(take_array)? != [0] => Head::Some(inner()),
            Kind::Option => inner().close().map(|()| Head::None)?,
            Kind::Seq | Kind::Set | Kind::Tuple => Head::Items(kind, items(1)?),
            Kind::Map | Kind::OrderedMap => Head::Pairs(kind, items(2)?),
            Kind::Struct | Kind::Sparse => Head::Struct(Fields::new(this)),
            Kind::Enum if in_rows => Head::Variant(this.take_row_name()?, inner()),
            Kind::Enum => {
                this.take_variant().map(|(name, payload)| Head::Variant(name, payload))?
            }
            _ => match this.take(|data| Number::take(kind, data))? {
                Some(number) => Head::Number(number),
                None => return Err(corrupt("a value is missing")),
            },
        })
    }

    /// The kind of this column, and the readers of those inside it.
    pub(crate) fn column(&self) -> (Kind, &[Self]) {
        (self.kind, &self.children)
    }

    /// How many columns are inside this one, at any depth. Rows and links stand for any number.
    pub(in crate::codec) fn columns_below(&self) -> usize {
        self.columns_below
    }

    /// The next `len` bytes of its own stream.
    pub(in crate::codec) fn bytes(&self, len: usize) -> Result<&'de [u8]> {
        self.take(|data| take_bytes(data, len))
    }

    /// The field or variant that leads here.
    pub(crate) fn name(&self) -> &'de str {
        self.name
    }

    /// The next value of a column of numbers.
    #[inline]
    pub(crate) fn number(&self) -> Result<Number> {
        self.take(|data| Number::take(self.kind, data))?
            .ok_or_else(|| corrupt("a value is missing"))
    }

    /// [`Reader::number`] into one of the column's kind, which is much faster than to return it.
    #[inline]
    pub(crate) fn number_into(&self, number: &mut Number) -> Result<()> {
        debug_assert_eq!(number.kind(), self.kind);
        self.take(|data| number.take_next(data))
    }

    /// The next value, if it is a string.
    #[inline]
    pub(crate) fn text(&self) -> Result<Option<&'de str>> {
        if self.kind == Kind::Str {
            return self.take_str().map(Some);
        }
        Ok(if let Head::Str(text) = self.head()? { Some(text) } else { None })
    }

    /// The length of the next value of a column of sequences, or the next tag of one of enums.
    #[inline]
    pub(crate) fn length(&self) -> Result<usize> {
        self.take(varint::take)
    }

    /// Steps over the next value, and calls `on_ref` for each reference in it.
    ///
    /// # Errors
    ///
    /// If the columns are corrupt.
    pub fn walk(&self, on_ref: &mut dyn FnMut(u64)) -> Result<()> {
        self.head()?.walk(on_ref)
    }

    /// Reads the next value, and counts all that it holds.
    pub(in crate::codec) fn value_within(&self, meter: &mut Meter) -> Result<Value> {
        // Most values are numbers, whose column needs no look at what comes next.
        if let Some(number) = self.take(|data| Number::take(self.kind, data))? {
            return Ok(Value::Number(number));
        }
        Ok(self.payload(meter)?.unwrap_or(Value::Unit))
    }

    pub(in crate::codec) fn payload(&self, meter: &mut Meter) -> Result<Option<Value>> {
        Ok(Some(match self.head()? {
            Head::Bare => return Ok(None),
            Head::Unit => Value::Unit,
            Head::Bool(value) => Value::Bool(value),
            Head::Number(number) => Value::Number(number),
            Head::Char(value) => Value::Char(value),
            Head::Str(text) => {
                meter.allocate::<u8>(text.len())?;
                Value::Str(text.to_owned())
            }
            Head::Bytes(bytes) => {
                meter.allocate::<u8>(bytes.len())?;
                Value::Bytes(bytes.to_owned())
            }
            Head::Ref(bits) => Value::Ref(bits),
            Head::None => Value::Option(None),
            Head::Some(inner) => {
                meter.allocate::<Value>(1)?;
                Value::Option(Some(inner.read(|reader| reader.value_within(meter))?.into()))
            }
            Head::Items(Kind::Set, items) => Value::Set(items.values(meter)?),
            Head::Items(kind, items) => {
                let list = List::read(items, meter)?;
                // No encoder writes a longer tuple, and work on tuples unpacks them whole.
                let is_tuple = kind == Kind::Tuple && list.len() <= MAX_TUPLE;
                if is_tuple { Value::Tuple(list) } else { Value::Seq(list) }
            }
            Head::Pairs(Kind::Map, items) => Value::Map(items.pairs(meter)?),
            Head::Pairs(_, items) => Value::OrderedMap(items.pairs(meter)?),
            Head::Struct(fields) => Value::Struct(fields.values(meter)?),
            Head::Variant(name, inner) => {
                let payload = inner.read(|reader| reader.payload(meter))?;
                if payload.is_some() {
                    meter.allocate::<Value>(1)?;
                }
                Value::Variant(inner.reader.share(name, meter)?, payload.map(Box::new))
            }
        }))
    }

    /// `name` without a new allocation, if it is this reader's own.
    pub(super) fn share(&self, name: &str, meter: &mut Meter) -> Result<Name> {
        if name == self.name {
            return Ok(self.shared_name.get_or_init(|| name.into()).clone());
        }
        meter.allocate::<u8>(2 * size_of::<usize>() + name.len())?;
        Ok(name.into())
    }

    /// Lets the later values of a struct be read by position, after the first was read by name.
    ///
    /// `fields` includes aliases, but a name and its alias together would have failed as a
    /// duplicate. Only a derived visitor is sure to take a sequence at all.
    #[cold]
    pub(super) fn allow_positions(&self, fields: &'static [&'static str], visitor: &str) {
        let names = self.children.iter().map(|child| child.name);
        if self.kind == Kind::Struct
            && names.eq(fields.iter().copied())
            && is_derived_visitor(visitor)
        {
            self.fields.set(fields);
        }
    }

    /// Whether [`Reader::allow_positions`] has done so, for any list of fields.
    pub(super) fn allows_positions(&self) -> bool {
        !self.fields.get().is_empty()
    }

    /// Whether the struct has a column that is none of `fields`, and none for one of them.
    #[cold]
    pub(super) fn is_misnamed(&self, fields: &[&str]) -> bool {
        self.children.iter().any(|child| !fields.contains(&child.name))
            && fields.iter().any(|field| self.children.iter().all(|child| child.name != *field))
    }

    /// The struct's columns, once they are known to be `fields` in their order.
    #[inline]
    pub(super) fn in_order(&self, fields: &'static [&'static str]) -> Option<&[Self]> {
        let known = !fields.is_empty() && std::ptr::eq(self.fields.get(), fields);
        self.children.get(..fields.len()).filter(|_| known)
    }

    /// The tuple's columns, once it is known to have `len`.
    #[inline]
    pub(super) fn tuple_of(&self, len: usize) -> Option<&[Self]> {
        let known = self.bound.get() == Kind::Tuple && self.children.len() == len;
        self.children.get(..len).filter(|_| known)
    }
}
