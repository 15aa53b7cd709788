//! What a component's values are made of, and so what their plain spelling means.

use std::collections::BTreeMap;

use super::number;
use super::write::push_key;
use crate::Result;
use crate::codec::{Block, Kind, Name, Node, Number, delta};
use crate::parallel::Threads;
use crate::section::Column;

/// What each kind is called in a shape, and after a `$` in a tag.
const KIND_NAMES: [(Kind, &str); 27] = {
    use Kind::*;
    [
        (Ref, "ref"),
        (Unit, "unit"),
        (Bare, "none"),
        (Bool, "bool"),
        (U8, "u8"),
        (U16, "u16"),
        (U32, "u32"),
        (U64, "u64"),
        (U128, "u128"),
        (I8, "i8"),
        (I16, "i16"),
        (I32, "i32"),
        (I64, "i64"),
        (I128, "i128"),
        (F32, "f32"),
        (F64, "f64"),
        (Char, "char"),
        (Str, "string"),
        (Bytes, "bytes"),
        (Option, "option"),
        (Seq, "list"),
        (Set, "set"),
        (Tuple, "tuple"),
        (Map, "map"),
        (OrderedMap, "ordered_map"),
        (Struct, "struct"),
        (Enum, "enum"),
    ]
};

pub(super) fn name_of(kind: Kind) -> &'static str {
    KIND_NAMES.iter().find(|(known, _)| *known == kind).map_or("any", |(_, name)| name)
}

pub(super) fn kind_named(name: &str) -> Option<Kind> {
    KIND_NAMES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind)
}

/// The kind of value under the key `key`, if that is a tag.
pub(super) fn kind_of_tag(key: &str) -> Option<Kind> {
    match key.strip_prefix('$')? {
        "some" => Some(Kind::Option),
        name => kind_named(name).filter(|kind| !matches!(kind, Kind::Option | Kind::Bare)),
    }
}

/// What JSON itself can tell apart, besides numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    Null,
    Bool,
    String,
    Array,
    Object,
}

impl Spelling {
    /// The kinds that can be spelt so. The earlier is meant, and the first if there is no shape.
    fn kinds(self) -> &'static [Kind] {
        use Kind::*;
        match self {
            Self::Null => &[Option, Unit],
            Self::Bool => &[Bool],
            Self::String => &[Str, Enum, Char, Bytes],
            Self::Array => &[Seq, Set, Tuple, Map, OrderedMap],
            Self::Object => &[Struct, Map, Enum, OrderedMap],
        }
    }

    pub(super) fn suits(self, kind: Kind) -> bool {
        self.kinds().contains(&kind)
            || self == Self::String && (number::is_number(kind) || kind == Kind::Ref)
    }
}

/// The kinds of value that one place holds, merged over all blocks of a column. `Display` gives
/// its JSON.
#[derive(Default)]
pub struct JsonShape {
    /// In the order of their kinds; none if nothing is known.
    pub(super) forms: Vec<Form>,
    /// There are values here, but too varied to have been given columns.
    pub(super) is_open: bool,
}

/// One kind of value, and the places inside it.
#[derive(Default)]
pub(super) struct Form {
    pub kind: Kind,
    pub parts: Vec<Part>,
    pub by_name: BTreeMap<Name, usize>,
}

/// A field, a variant, an element, or the keys or the values of a map.
#[derive(Default)]
pub(super) struct Part {
    pub name: Name,
    /// The name as it is written before a value.
    pub key: Vec<u8>,
    pub shape: JsonShape,
}

pub(super) static ANY: JsonShape = JsonShape { forms: Vec::new(), is_open: true };
static NO_FORM: Form = Form { kind: Kind::Empty, parts: Vec::new(), by_name: BTreeMap::new() };

impl JsonShape {
    /// The shape of a column, the same however its blocks were cut.
    pub(super) fn of(column: &Column, threads: Threads) -> Result<Self> {
        let shape = Self::of_blocks(&column.blocks)?;
        if !shape.has_open_part() {
            return Ok(shape);
        }
        // Only where a block ran out of columns depends on the cut.
        let info = column.info.clone();
        let owners = column.owners.clone();
        Self::of_blocks(&Column::from_values(info, owners, &column.values(threads)?)?.blocks)
    }

    /// The shape of the values in `blocks`, without unpacking them.
    pub(crate) fn of_blocks(blocks: &[Block]) -> Result<Self> {
        let mut shape = Self::default();
        for block in blocks {
            match block.shape()? {
                root if delta::is_delta(&root) => shape.absorb_delta(&root.children()[0]),
                root => shape.absorb(&root),
            }
        }
        Ok(shape)
    }

    fn has_open_part(&self) -> bool {
        let mut parts = self.forms.iter().flat_map(|form| &form.parts);
        self.is_open || parts.any(|part| part.shape.has_open_part())
    }

    fn absorb(&mut self, node: &Node) {
        let form = match node.kind() {
            _ if self.is_open => return,
            Kind::Empty => return,
            Kind::Levels => {
                if let Some(first) = node.children().first() {
                    self.absorb(first);
                }
                return;
            }
            Kind::Rows | Kind::Link => {
                *self = Self { forms: Vec::new(), is_open: true };
                return;
            }
            Kind::Union => {
                for choice in node.children() {
                    self.absorb(choice);
                }
                return;
            }
            kind @ (Kind::Str | Kind::Bytes) => {
                self.form_mut(kind);
                return;
            }
            Kind::Sparse => self.form_mut(Kind::Struct),
            kind => self.form_mut(kind),
        };
        for (position, child) in node.children().iter().enumerate() {
            if !node.kind().names_children() {
                form.part_mut(position).absorb(child);
            } else if child.kind() != Kind::Empty {
                form.named_mut(child.name()).absorb(child);
            }
        }
    }

    /// A file holds of a prefab's instances only what differs, each such place as an option.
    fn absorb_delta(&mut self, node: &Node) {
        if !matches!(node.kind(), Kind::Struct | Kind::Tuple) {
            for changed in node.children() {
                self.absorb(changed);
            }
            return;
        }
        let form = self.form_mut(node.kind());
        for (position, child) in node.children().iter().enumerate() {
            match node.kind() {
                Kind::Tuple => form.part_mut(position).absorb_delta(child),
                _ => form.named_mut(child.name()).absorb_delta(child),
            }
        }
    }

    pub(super) fn form_mut(&mut self, kind: Kind) -> &mut Form {
        let found = self.forms.binary_search_by_key(&(kind as u8), |form| form.kind as u8);
        let at = found.unwrap_or_else(|at| {
            self.forms.insert(at, Form { kind, ..Form::default() });
            at
        });
        &mut self.forms[at]
    }

    /// The one kind that all values here have.
    #[inline]
    pub(super) fn sole(&self) -> Option<Kind> {
        if let [form] = &self.forms[..] { Some(form.kind) } else { None }
    }

    #[inline]
    pub(super) fn form(&self, kind: Kind) -> &Form {
        self.forms.iter().find(|form| form.kind == kind).unwrap_or(&NO_FORM)
    }

    pub(super) fn has(&self, kind: Kind) -> bool {
        self.form(kind).kind == kind
    }

    /// The kind that a value without a tag has here, though it may not suit the spelling.
    #[inline]
    pub(super) fn pick(&self, spelling: Spelling) -> Kind {
        self.sole().unwrap_or_else(|| {
            let kinds = spelling.kinds();
            kinds.iter().copied().find(|&kind| self.has(kind)).unwrap_or(kinds[0])
        })
    }

    /// The number that `text` is here, if it fits.
    pub(super) fn number(&self, text: &str) -> Option<Number> {
        match self.sole() {
            Some(kind) => number::parse(text, kind),
            None => number::parse_any(text, self.forms.iter().map(|form| form.kind)),
        }
    }
}

impl Form {
    #[inline]
    pub(super) fn part(&self, position: usize) -> &JsonShape {
        self.parts.get(position).map_or(&ANY, |part| &part.shape)
    }

    /// The field or variant `name`, which is likely at `position`.
    #[inline]
    pub(super) fn named(&self, name: &str, position: usize) -> Option<&Part> {
        match self.parts.get(position) {
            Some(part) if *part.name == *name => Some(part),
            _ if self.parts.len() <= 8 => self.parts.iter().find(|part| *part.name == *name),
            _ => self.by_name.get(name).map(|&at| &self.parts[at]),
        }
    }

    pub(super) fn part_mut(&mut self, position: usize) -> &mut JsonShape {
        self.parts.resize_with(self.parts.len().max(position + 1), Part::default);
        &mut self.parts[position].shape
    }

    pub(super) fn named_mut(&mut self, name: &str) -> &mut JsonShape {
        let at = *self.by_name.entry(name.into()).or_insert_with(|| {
            let mut key = Vec::new();
            push_key(&mut key, name);
            self.parts.push(Part { name: name.into(), key, shape: JsonShape::default() });
            self.parts.len() - 1
        });
        &mut self.parts[at].shape
    }
}
