//! JSON to a value, by its shape where it has one.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::cursor::Cursor;
use super::mismatch;
use super::targets::Targets;
use crate::codec::list::ListBuilder;
use crate::codec::{Kind, Name, Value};
use crate::json::number;
use crate::json::plain::find_repeat;
use crate::json::shape::{ANY, Form, JsonShape, Spelling, kind_of_tag, name_of};
use crate::section::Reference;
use crate::{Error, ErrorKind, Result};

pub(super) struct ValueReader<'a> {
    pub cursor: Cursor<'a>,
    targets: &'a Targets<'a>,
    depth_limit: usize,
    depth: usize,
}

impl<'a> ValueReader<'a> {
    pub(super) fn new(text: &'a str, targets: &'a Targets<'a>, depth_limit: usize) -> Self {
        Self { cursor: Cursor::new(text), targets, depth_limit, depth: 0 }
    }

    pub(super) fn value(&mut self, shape: &JsonShape) -> Result<Value> {
        if self.depth > self.depth_limit {
            return Err(too_deep(self.depth_limit));
        }
        self.depth += 1;
        let value = self.tagged_or_plain(shape);
        self.depth -= 1;
        value
    }

    /// How the next value is spelt; `None` for a number.
    #[inline]
    fn spelling(&mut self) -> Option<Spelling> {
        Some(match self.cursor.peek() {
            b'n' => Spelling::Null,
            b't' | b'f' => Spelling::Bool,
            b'"' => Spelling::String,
            b'[' => Spelling::Array,
            b'{' => Spelling::Object,
            _ => return None,
        })
    }

    #[inline]
    fn tagged_or_plain(&mut self, shape: &JsonShape) -> Result<Value> {
        let spelling = self.spelling();
        let start = self.cursor;
        let tag = self.cursor.tag(kind_of_tag);
        let is_optional = shape.sole() == Some(Kind::Option);
        if is_optional && spelling != Some(Spelling::Null) && tag != Some(Kind::Option) {
            self.cursor = start;
            return self.some(shape);
        }
        match (tag, spelling) {
            (Some(kind), _) => self.tagged(kind, shape),
            (_, Some(spelling)) => self.spelt(spelling, shape.pick(spelling), shape, false),
            (_, None) => match shape.number(self.cursor.word()) {
                Some(number) => Ok(Value::Number(number)),
                None => Err(self.misfit(start, shape.sole().unwrap_or(Kind::F64))),
            },
        }
    }

    fn some(&mut self, shape: &JsonShape) -> Result<Value> {
        Ok(Value::Option(Some(self.value(shape.form(Kind::Option).part(0))?.into())))
    }

    fn tagged(&mut self, kind: Kind, shape: &JsonShape) -> Result<Value> {
        let start = self.cursor;
        let value = match (kind, self.spelling()) {
            (Kind::Option, _) => self.some(shape)?,
            (Kind::Ref, Some(Spelling::Null)) => {
                self.cursor.word();
                Value::Ref(Reference::Dangling.to_bits())
            }
            (_, Some(spelling)) => self.spelt(spelling, kind, shape, true)?,
            (_, None) => match number::parse(self.cursor.word(), kind) {
                Some(number) => Value::Number(number),
                None => return Err(self.misfit(start, kind)),
            },
        };
        self.cursor.leave_single("a tag").map(|()| value)
    }

    /// Says that the value at `start` cannot be of `kind`.
    #[cold]
    fn misfit(&mut self, start: Cursor<'a>, kind: Kind) -> Error {
        self.cursor = start;
        self.cursor.unexpected(match kind {
            Kind::Ref => "the id or name of an entity, in quotes",
            Kind::Bare => "a variant without data",
            Kind::Unit => "null",
            _ => name_of(kind),
        })
    }

    /// The next value, which is no number, as a value of `kind`.
    fn spelt(
        &mut self,
        spelling: Spelling,
        kind: Kind,
        shape: &JsonShape,
        tagged: bool,
    ) -> Result<Value> {
        let start = self.cursor;
        let form = shape.form(kind);
        match (spelling, kind) {
            _ if !spelling.suits(kind) => Err(self.misfit(start, kind)),
            (Spelling::Null, _) => {
                self.cursor.word();
                Ok(if kind == Kind::Unit { Value::Unit } else { Value::Option(None) })
            }
            (Spelling::Bool, _) => Ok(Value::Bool(self.cursor.word() == "true")),
            (Spelling::String, _) => {
                let text = self.cursor.string()?;
                self.text(&text, kind, form)?.ok_or_else(|| self.misfit(start, kind))
            }
            (_, Kind::Map) => self.entries(form, tagged).map(Value::Map),
            (_, Kind::OrderedMap) => self.entries(form, tagged).map(Value::OrderedMap),
            (_, Kind::Struct) => self.fields(form),
            (_, Kind::Enum) => self.variant(form),
            _ => self.list(kind, form),
        }
    }

    /// What a string or a map's key stands for, if it can be of `kind`.
    fn text(&self, text: &str, kind: Kind, form: &Form) -> Result<Option<Value>> {
        Ok(match kind {
            Kind::Str => Some(Value::Str(text.to_owned())),
            Kind::Enum => Some(Value::Variant(named(form, text, 0).0, None)),
            Kind::Char => text.parse().ok().map(Value::Char),
            Kind::Bool => text.parse().ok().map(Value::Bool),
            Kind::Bytes => BASE64_STANDARD.decode(text).ok().map(Value::Bytes),
            Kind::Ref => Some(Value::Ref(self.targets.find(text)?.to_bits())),
            _ => number::parse(text, kind).map(Value::Number),
        })
    }

    /// A sequence, set or tuple.
    fn list(&mut self, kind: Kind, form: &Form) -> Result<Value> {
        let mut list = ListBuilder::default();
        let shape_at = |position| form.part(if kind == Kind::Tuple { position } else { 0 });
        self.items(shape_at, |item| list.push(item))?;
        Ok(match kind {
            Kind::Tuple => Value::Tuple(list.finish()),
            Kind::Set => Value::Set(list.finish().into_vec()),
            _ => Value::Seq(list.finish()),
        })
    }

    fn items<'s>(
        &mut self,
        shape_at: impl Fn(usize) -> &'s JsonShape,
        mut add: impl FnMut(Value),
    ) -> Result<()> {
        self.cursor.enter(b'[');
        let mut at = 0;
        while self.cursor.has_more() {
            add(self.value(shape_at(at)).map_err(|error| error.in_element(at))?);
            at += 1;
        }
        Ok(())
    }

    fn member(&mut self, form: &Form, position: usize) -> Result<(Name, Value)> {
        let (name, shape) = named(form, &self.cursor.key()?, position);
        let value = self.value(shape).map_err(|error| error.in_field(&name))?;
        Ok((name, value))
    }

    fn fields(&mut self, form: &Form) -> Result<Value> {
        let mut fields = Vec::with_capacity(form.parts.len().min(16));
        self.cursor.enter(b'{');
        while self.cursor.has_more() {
            fields.push(self.member(form, fields.len())?);
        }
        match find_repeat(&fields, |(name, _)| &**name) {
            Some((name, _)) => Err(duplicate_key(name)),
            None => Ok(Value::Struct(fields)),
        }
    }

    fn variant(&mut self, form: &Form) -> Result<Value> {
        self.cursor.enter(b'{');
        let (name, payload) = self.member(form, 0)?;
        self.cursor.leave_single("a variant")?;
        Ok(Value::Variant(name, Some(payload.into())))
    }

    /// The entries of a map, from an object or an array of pairs. Tagged pairs may repeat a key.
    fn entries(&mut self, form: &Form, tagged: bool) -> Result<Vec<(Value, Value)>> {
        let is_object = self.cursor.peek() == b'{';
        self.cursor.enter(if is_object { b'{' } else { b'[' });
        let mut entries = Vec::new();
        let mut places = Vec::new();
        while self.cursor.has_more() {
            places.push((entries.len(), self.cursor));
            entries.push(match is_object {
                true => self.entry(form)?,
                false => self.pair(form).map_err(|error| error.in_element(entries.len()))?,
            });
        }
        match find_repeat(&places, |(at, _)| &entries[*at].0) {
            Some(&(at, place)) if is_object || !tagged => {
                self.cursor = place;
                let key = { place }.string().map_or(format!("pair {at}"), Into::into);
                Err(duplicate_key(&key))
            }
            _ => Ok(entries),
        }
    }

    fn entry(&mut self, form: &Form) -> Result<(Value, Value)> {
        let start = self.cursor;
        let keys = form.part(0);
        let name = self.cursor.key()?;
        let kind = keys.pick(Spelling::String);
        let key =
            self.text(&name, kind, keys.form(kind))?.ok_or_else(|| self.misfit(start, kind))?;
        Ok((key, self.value(form.part(1)).map_err(|error| error.in_field(&name))?))
    }

    fn pair(&mut self, form: &Form) -> Result<(Value, Value)> {
        const PAIR: &str = "a pair: [key, value]";
        if self.cursor.peek() != b'[' {
            return Err(self.cursor.unexpected(PAIR));
        }
        let mut items = Vec::new();
        self.items(|position| form.part(position), |item| items.push(item))?;
        let found =
            |items: Vec<_>| mismatch(format_args!("expected {PAIR}, found {} items", items.len()));
        <[Value; 2]>::try_from(items).map(Into::into).map_err(found)
    }
}

/// The shared name and the shape of a field or variant.
#[inline]
fn named<'s>(form: &'s Form, name: &str, position: usize) -> (Name, &'s JsonShape) {
    form.named(name, position)
        .map_or_else(|| (name.into(), &ANY), |it| (it.name.clone(), &it.shape))
}

#[cold]
pub(super) fn duplicate_key(key: &str) -> Error {
    Error::new(ErrorKind::Syntax, format_args!("duplicate key {key:?}"))
}

#[cold]
fn too_deep(limit: usize) -> Error {
    Error::new(ErrorKind::Limit, format_args!("the value nests more than {limit} levels deep"))
}
