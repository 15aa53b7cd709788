//! Values as JSON, straight from their columns.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{push_key, push_line, push_string};
use crate::Result;
use crate::codec::budget::Meter;
use crate::codec::{Fields, Head, Inner, Items, Kind, Number, Reader, corrupt};
use crate::json::ids::Labels;
use crate::json::number;
use crate::json::plain::find_repeat;
use crate::json::shape::{ANY, Form, JsonShape, Spelling, name_of};

/// A collection of small values goes on to a new line after about this many bytes.
const LINE: usize = 80;
/// A tuple goes on to a new line after this many values.
pub(super) const SHORT_TUPLE: usize = 4;

pub(super) struct ValueWriter<'a> {
    pub out: Vec<u8>,
    pub meter: Meter,
    pub labels: &'a Labels<'a>,
    pub depth: usize,
    /// Writes every map as tagged pairs, the one spelling in which a key may repeat.
    pub allows_repeats: bool,
    pub found_repeat: bool,
}

/// Where a collection is in its lines.
struct Layout {
    one_on_each_line: bool,
    line_start: usize,
    is_empty: bool,
}

impl ValueWriter<'_> {
    #[inline]
    pub(super) fn value(&mut self, reader: &Reader<'_>, shape: &JsonShape) -> Result<()> {
        self.count()?;
        match reader.head()? {
            Head::Number(number) => {
                self.number(number, shape);
                Ok(())
            }
            head => self.rest(head, shape),
        }
    }

    /// Fails if the text has outgrown its budget.
    #[inline]
    pub(super) fn count(&mut self) -> Result<()> {
        self.meter.set(self.out.len() as u64)
    }

    #[inline]
    fn put(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    fn rest(&mut self, head: Head<'_, '_>, shape: &JsonShape) -> Result<()> {
        let (kind, spelling) = match &head {
            Head::None => (Kind::Option, Spelling::Null),
            Head::Unit | Head::Bare => (Kind::Unit, Spelling::Null),
            Head::Bool(_) => (Kind::Bool, Spelling::Bool),
            Head::Char(_) => (Kind::Char, Spelling::String),
            Head::Str(_) => (Kind::Str, Spelling::String),
            Head::Bytes(_) => (Kind::Bytes, Spelling::String),
            Head::Items(kind, _) => (*kind, Spelling::Array),
            Head::Struct(_) => (Kind::Struct, Spelling::Object),
            &Head::Pairs(kind, items) => return self.map(kind, items, shape),
            &Head::Some(inner) => return self.some(inner, shape),
            &Head::Variant(name, inner) => {
                return inner.read(|payload| self.variant(name, payload.head()?, shape));
            }
            &Head::Ref(bits) => {
                return self
                    .tagged(Some("ref"), |this| this.labels.push_target(&mut this.out, bits));
            }
            &Head::Number(number) => {
                self.number(number, shape);
                return Ok(());
            }
        };
        self.tagged(tag_for(kind, spelling, shape), |this| {
            match head {
                Head::Bool(value) => this.put(if value { "true" } else { "false" }),
                Head::Char(value) => push_string(&mut this.out, value.encode_utf8(&mut [0; 4])),
                Head::Str(text) => push_string(&mut this.out, text),
                Head::Bytes(bytes) => push_string(&mut this.out, &BASE64_STANDARD.encode(bytes)),
                Head::Items(_, items) => return this.items(kind, items, shape.form(kind)),
                Head::Struct(fields) => return this.fields(fields, shape.form(kind)),
                _ => this.put("null"),
            }
            Ok(())
        })
    }

    #[inline]
    fn tagged<R>(&mut self, tag: Option<&str>, write: impl FnOnce(&mut Self) -> R) -> R {
        if let Some(tag) = tag {
            for text in ["{\"$", tag, "\": "] {
                self.put(text);
            }
        }
        let result = write(self);
        if tag.is_some() {
            self.out.push(b'}');
        }
        result
    }

    #[inline]
    pub(super) fn number(&mut self, number: Number, shape: &JsonShape) {
        if shape.sole() == Some(number.kind()) && !number::needs_quotes(number) {
            number::push(&mut self.out, number);
        } else {
            self.unusual_number(number, shape);
        }
    }

    #[inline(never)]
    fn unusual_number(&mut self, number: Number, shape: &JsonShape) {
        let mut text = Vec::new();
        number::push(&mut text, number);
        let text = String::from_utf8_lossy(&text);
        let quoted = number::needs_quotes(number);
        let is_plain =
            shape.sole() == Some(number.kind()) || !quoted && shape.number(&text) == Some(number);
        self.tagged((!is_plain).then(|| name_of(number.kind())), |this| match quoted {
            true => push_string(&mut this.out, &text),
            false => this.put(&text),
        });
    }

    fn some(&mut self, inner: Inner<'_, '_>, shape: &JsonShape) -> Result<()> {
        inner.read(|reader| {
            let head = reader.head()?;
            let is_plain = shape.sole() == Some(Kind::Option)
                && !matches!(head, Head::None | Head::Some(_) | Head::Unit | Head::Bare);
            let shape = shape.form(Kind::Option).part(0);
            self.tagged((!is_plain).then_some("some"), |this| this.rest(head, shape))
        })
    }

    fn variant(&mut self, name: &str, payload: Head<'_, '_>, shape: &JsonShape) -> Result<()> {
        if matches!(payload, Head::Bare) {
            let tag = tag_for(Kind::Enum, Spelling::String, shape);
            self.tagged(tag, |this| push_string(&mut this.out, name));
            return Ok(());
        }
        self.tagged(tag_for(Kind::Enum, Spelling::Object, shape), |this| {
            this.out.push(b'{');
            let shape = this.key(name, 0, shape.form(Kind::Enum));
            this.rest(payload, shape)?;
            this.out.push(b'}');
            Ok(())
        })
    }

    /// Writes the name of a field or variant, and returns the shape of its value.
    #[inline]
    fn key<'s>(&mut self, name: &str, position: usize, form: &'s Form) -> &'s JsonShape {
        let Some(part) = form.named(name, position) else {
            push_key(&mut self.out, name);
            return &ANY;
        };
        self.out.extend_from_slice(&part.key);
        &part.shape
    }

    fn fields(&mut self, fields: Fields<'_, '_>, form: &Form) -> Result<()> {
        self.out.push(b'{');
        for (position, field) in fields.enumerate() {
            let (name, reader) = field?;
            if position > 0 {
                self.put(", ");
            }
            let shape = self.key(name, position, form);
            self.value(reader, shape)?;
        }
        self.out.push(b'}');
        Ok(())
    }

    fn items(&mut self, kind: Kind, items: Items<'_, '_>, form: &Form) -> Result<()> {
        if kind == Kind::Tuple {
            return self.tuple(items, form);
        }
        let mut layout = self.open(b'[', is_large(form.part(0)));
        for reader in items {
            self.separate(&mut layout);
            self.value(reader, form.part(0))?;
        }
        self.close(b']', layout);
        Ok(())
    }

    fn tuple(&mut self, items: Items<'_, '_>, form: &Form) -> Result<()> {
        self.out.push(b'[');
        for (position, reader) in items.enumerate() {
            if position > 0 && position.is_multiple_of(SHORT_TUPLE) {
                self.out.push(b',');
                push_line(&mut self.out, self.depth + 1);
            } else if position > 0 {
                self.put(", ");
            }
            self.value(reader, form.part(position))?;
        }
        self.out.push(b']');
        Ok(())
    }

    /// Writes a list of `len` elements, one on each line.
    pub(super) fn lines(
        &mut self,
        len: usize,
        element: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut layout = self.open(b'[', true);
        for _ in 0..len {
            self.separate(&mut layout);
            element(self)?;
            self.count()?;
        }
        self.close(b']', layout);
        Ok(())
    }

    fn map(&mut self, kind: Kind, items: Items<'_, '_>, shape: &JsonShape) -> Result<()> {
        let form = shape.form(kind);
        // Tools reorder the keys of an object, so only an unordered map can be one.
        let is_object = kind == Kind::Map && !self.allows_repeats && is_key(form.part(0));
        let tag = match (self.allows_repeats, is_object) {
            (true, _) => Some(name_of(kind)),
            (_, true) => tag_for(kind, Spelling::Object, shape),
            (_, false) => tag_for(kind, Spelling::Array, shape),
        };
        self.tagged(tag, |this| this.entries(items, form, is_object))
    }

    fn entries(&mut self, mut items: Items<'_, '_>, form: &Form, is_object: bool) -> Result<()> {
        let [open, close] = if is_object { *b"{}" } else { *b"[]" };
        let mut layout = self.open(open, is_large(form.part(1)));
        let mut keys = Vec::new();
        while let Some(key) = items.next() {
            self.separate(&mut layout);
            let start = self.out.len();
            if is_object {
                self.map_key(key.head()?)?;
            } else {
                self.out.push(b'[');
                self.value(key, form.part(0))?;
                self.put(", ");
            }
            keys.push(start..self.out.len());
            self.value(items.value_of_pair()?, form.part(1))?;
            self.put(if is_object { "" } else { "]" });
        }
        self.found_repeat |= find_repeat(&keys, |key| &self.out[key.clone()]).is_some();
        self.close(close, layout);
        Ok(())
    }

    fn map_key(&mut self, key: Head<'_, '_>) -> Result<()> {
        match key {
            Head::Str(text) => push_key(&mut self.out, text),
            Head::Char(value) => push_key(&mut self.out, &value.to_string()),
            Head::Number(number) => push_key(&mut self.out, &number.to_string()),
            Head::Variant(name, payload) => {
                push_key(&mut self.out, name);
                payload.read(|reader| reader.walk(&mut drop))?;
            }
            _ => return Err(corrupt("a map's key contradicts its shape")),
        }
        Ok(())
    }

    #[inline]
    fn open(&mut self, bracket: u8, one_on_each_line: bool) -> Layout {
        self.out.push(bracket);
        self.depth += 1;
        Layout { one_on_each_line, line_start: self.out.len(), is_empty: true }
    }

    #[inline]
    fn separate(&mut self, layout: &mut Layout) {
        let is_first = std::mem::take(&mut layout.is_empty);
        if layout.one_on_each_line || self.out.len() - layout.line_start > LINE {
            self.put(if is_first { "" } else { "," });
            push_line(&mut self.out, self.depth);
            layout.line_start = self.out.len();
        } else if !is_first {
            self.put(", ");
        }
    }

    #[inline]
    fn close(&mut self, bracket: u8, layout: Layout) {
        self.depth -= 1;
        if layout.one_on_each_line && !layout.is_empty {
            push_line(&mut self.out, self.depth);
        }
        self.out.push(bracket);
    }
}

/// The tag that a value needs, if without one it would be taken for another kind.
#[inline]
fn tag_for(kind: Kind, spelling: Spelling, shape: &JsonShape) -> Option<&'static str> {
    (shape.pick(spelling) != kind).then(|| name_of(kind))
}

pub(super) fn is_large(shape: &JsonShape) -> bool {
    use Kind::*;
    shape.forms.iter().any(|form| matches!(form.kind, Struct | Seq | Set | Map | OrderedMap))
}

/// Whether all its values can be the keys of an object.
fn is_key(shape: &JsonShape) -> bool {
    let is_bare = |form: &Form| form.parts.iter().all(|it| it.shape.sole() == Some(Kind::Bare));
    match &shape.forms[..] {
        [] => !shape.is_open,
        [form] => match form.kind {
            Kind::Enum => is_bare(form),
            Kind::F32 | Kind::F64 => false,
            kind => matches!(kind, Kind::Str | Kind::Char) || number::is_number(kind),
        },
        _ => false,
    }
}
