//! The quick way through a block whose structs all have the same fields.
//!
//! Between their leaves, all values of such a block have the same text. It is put together once.

use super::value::{SHORT_TUPLE, ValueWriter, is_large};
use crate::Result;
use crate::codec::{Kind, Reader};
use crate::json::number;
use crate::json::shape::JsonShape;

pub(super) struct Template<'a, 'de> {
    /// Each with the text that comes before it.
    gaps: Vec<(Vec<u8>, Gap<'a, 'de>)>,
    end: Vec<u8>,
}

enum Gap<'a, 'de> {
    Number(&'a Reader<'de>, &'a JsonShape),
    /// A list with one element on each line.
    List(&'a Reader<'de>, Template<'a, 'de>),
    Other(&'a Reader<'de>, &'a JsonShape),
}

impl<'a, 'de> Template<'a, 'de> {
    /// The template for the values of `reader`, each after the text `before`.
    pub(super) fn new(before: Vec<u8>, reader: &'a Reader<'de>, shape: &'a JsonShape) -> Self {
        let mut template = Self { gaps: Vec::new(), end: before };
        template.add(reader, shape);
        template
    }

    fn add(&mut self, reader: &'a Reader<'de>, shape: &'a JsonShape) {
        let (kind, inside) = reader.column();
        let form = shape.form(kind);
        let is_sole = shape.sole() == Some(kind);
        // A struct or short tuple becomes text around the gaps of its fields. All else is one gap.
        let named = |child: &Reader<'_>| form.named(child.name(), 0);
        let gap = match kind {
            Kind::Struct if is_sole && inside.iter().all(|child| named(child).is_some()) => {
                let fields = inside.iter().filter_map(|child| Some((child, named(child)?)));
                return self
                    .add_all(*b"{}", fields.map(|(it, part)| (&*part.key, it, &part.shape)));
            }
            Kind::Tuple if is_sole && inside.len() <= SHORT_TUPLE => {
                let items = inside.iter().zip(0..).map(|(it, at)| (&[][..], it, form.part(at)));
                return self.add_all(*b"[]", items);
            }
            Kind::Seq | Kind::Set if is_sole && is_large(form.part(0)) => {
                Gap::List(reader, Self::new(Vec::new(), &inside[0], form.part(0)))
            }
            _ if is_sole && number::is_number(kind) => Gap::Number(reader, shape),
            _ => Gap::Other(reader, shape),
        };
        self.gaps.push((std::mem::take(&mut self.end), gap));
    }

    fn add_all(
        &mut self,
        [open, close]: [u8; 2],
        items: impl Iterator<Item = (&'a [u8], &'a Reader<'de>, &'a JsonShape)>,
    ) {
        self.end.push(open);
        for (position, (key, reader, shape)) in items.enumerate() {
            self.end.extend_from_slice(if position == 0 { b"" } else { b", " });
            self.end.extend_from_slice(key);
            self.add(reader, shape);
        }
        self.end.push(close);
    }

    /// Writes the next value, just as [`ValueWriter::value`] would.
    pub(super) fn write(&self, writer: &mut ValueWriter<'_>) -> Result<()> {
        for (before, gap) in &self.gaps {
            writer.out.extend_from_slice(before);
            match gap {
                Gap::Number(reader, shape) => writer.number(reader.number()?, shape),
                Gap::List(reader, element) => {
                    writer.lines(reader.length()?, |it| element.write(it))?
                }
                Gap::Other(reader, shape) => writer.value(reader, shape)?,
            }
        }
        writer.out.extend_from_slice(&self.end);
        Ok(())
    }
}
