//! Which values a merge must not take apart. Half of one rotation and half of another is no
//! rotation, and the seconds of one duration with the nanoseconds of another are neither. Nor do
//! the fields of two variants mix, though serde writes a tagged or untagged enum as a plain struct.
//!
//! `docs/levels.md` lists these types and shapes for users.

use super::entries::{Entries, EntryName, are_same};
use crate::codec::{Kind, Node, Value};

/// A struct of two or more fields is whole if one of these lists has all their names.
const FIELD_NAMES: &[&[&str]] = &[
    // Times.
    &["secs", "nanos"],
    &["secs_since_epoch", "nanos_since_epoch"],
    &["year", "month", "day", "hour", "minute", "second"],
    &["days", "hours", "minutes", "seconds", "millis", "nanos"],
    // Ranges.
    &["start", "end"],
    &["min", "max"],
    &["low", "high"],
    &["lo", "hi"],
    // Vectors.
    &["x", "y", "z", "w"],
    &["dx", "dy", "dz"],
    &["q", "r", "s"],
    &["row", "col", "column"],
    // Rotations.
    &["i", "j", "k", "w"],
    &["yaw", "pitch", "roll"],
    &["axis", "angle"],
    &["sin", "cos"],
    &["re", "im"],
];

/// Likewise for colours, which have three fields or more: `{ a, b }` is none.
const COLOUR_NAMES: &[&[&str]] = &[
    &["r", "g", "b", "a"],
    &["red", "green", "blue", "alpha"],
    &["h", "s", "v", "l", "a"],
    &["hue", "saturation", "value", "lightness", "alpha"],
];

/// Every type of these crates is whole.
const CRATES: &[&str] = &[
    "cgmath",
    "chrono",
    "euclid",
    "glam",
    "jiff",
    "mint",
    "nalgebra",
    "palette",
    "time",
    "ultraviolet",
    "vek",
];

/// Whether the Rust type of this name is whole in every game.
pub fn is_whole_type(name: &str) -> bool {
    if let Some(array) = name.strip_prefix('[') {
        let Some((element, len)) = array.split_once("; ") else { return false };
        let is_integer = element.strip_prefix(['i', 'u']).is_some_and(is_width);
        return is_integer && matches!(len, "2]" | "3]" | "4]");
    }
    name.split_once("::").is_some_and(|(own_crate, _)| CRATES.contains(&own_crate))
}

fn is_width(text: &str) -> bool {
    matches!(text, "8" | "16" | "32" | "64" | "128" | "size")
}

/// The fields of a struct that the game has declared whole.
pub type FieldList = &'static [&'static str];

/// Each list of fields that belong together, and how many of them a value must have to count.
fn field_lists(declared: &[FieldList]) -> impl Iterator<Item = (FieldList, usize)> {
    let others = FIELD_NAMES.iter().chain(declared).map(|list| (*list, 2));
    others.chain(COLOUR_NAMES.iter().map(|list| (*list, 3)))
}

/// Whether `value` is whole by its looks, whatever its type.
fn has_whole_shape(value: &Value, declared: &[FieldList]) -> bool {
    match value {
        Value::Struct(fields) => field_lists(declared).any(|(list, least)| {
            fields.len() >= least && fields.iter().all(|(name, _)| list.contains(&&**name))
        }),
        Value::Tuple(items) => {
            let items = items.to_slice();
            is_vector(&items) || is_matrix(&items)
        }
        _ => false,
    }
}

fn is_vector(items: &[Value]) -> bool {
    if items.iter().all(|item| matches!(item.kind(), Kind::F32 | Kind::F64)) {
        return true;
    }
    if items.iter().any(|item| item.kind() != items[0].kind()) {
        return false;
    }
    // A pair of unsigned numbers is more often an amount and its limit than a place.
    matches!(
        (items[0].kind(), items.len()),
        (Kind::I8 | Kind::I16 | Kind::I32 | Kind::I64, 2..=4) | (Kind::U8, 3..=4)
    )
}

fn is_matrix(rows: &[Value]) -> bool {
    let is_row = |row: &Value| matches!(row, Value::Tuple(items) if items.len() == rows.len() && is_vector(&items.to_slice()));
    rows.iter().all(is_row)
}

/// A place in the shape of an encoded value, which tells where the types that were
/// [marked](crate::codec::Encoder::mark_types) as whole lie in it. The default has none.
#[derive(Clone, Copy, Default)]
pub struct WholeTypes<'a> {
    node: Option<&'a Node>,
    /// In a recursive type, the shapes of the levels further down.
    deeper: &'a [Node],
    is_all: bool,
    /// These find a whole struct where serde hides its type.
    declared: &'a [FieldList],
}

impl<'a> WholeTypes<'a> {
    /// For a value that is whole itself.
    pub const ALL: Self = Self { node: None, deeper: &[], is_all: true, declared: &[] };

    /// The root of `shape`, in a game that has `declared` structs of these fields whole.
    pub fn new(shape: &'a Node, declared: &'a [FieldList]) -> Self {
        let root = Self { node: Some(shape), declared, ..Self::default() };
        if shape.kind() == Kind::Levels { root.first_of(shape.children()) } else { root }
    }

    fn first_of(self, levels: &'a [Node]) -> Self {
        Self { node: levels.first(), deeper: levels.get(1..).unwrap_or_default(), ..self }
    }

    /// Whether `test` holds for the node here, or for one of its alternatives.
    fn any(self, test: impl Fn(&Node) -> bool) -> bool {
        let Some(node) = self.node else { return false };
        test(node) || node.kind() == Kind::Union && node.children().iter().any(test)
    }

    /// Whether `value`, which lies here, is not to be taken apart.
    pub(super) fn is_whole(self, value: &Value) -> bool {
        // Rows keep no types, so one that is whole could be anywhere in them.
        self.is_all
            || self.any(|node| node.is_marked() || node.kind() == Kind::Rows)
            || has_whole_shape(value, self.declared)
    }

    /// Whether two structs or maps here are different variants of an enum.
    pub(super) fn are_other_variants(self, one: &Value, other: &Value) -> bool {
        let is_flattened = self.any(Node::is_flattened);
        if self.node.is_none() || !(is_flattened || matches!(one, Value::Struct(_))) {
            return false;
        }
        let [one, other] = [one, other].map(Entries::of);
        for &(name, value) in one.in_order.iter().chain(&other.in_order) {
            if self.is_tag(name, value) && !are_same(one.get(name), other.get(name)) {
                return true;
            }
        }
        // An untagged variant shows only by its fields. Those of one struct are all in its shape,
        // even if it skips them, unless it is flattened.
        let mut names = one.in_order.iter().chain(&other.in_order).map(|(name, _)| *name);
        let is_one_struct = !is_flattened && names.all(|name| self.within(name).node.is_some());
        !is_one_struct && one.has_more_than(&other) && other.has_more_than(&one)
    }

    /// In a flattened struct, any text may be the tag that the column of its values has seen.
    fn is_tag(self, name: EntryName<'_>, value: &Value) -> bool {
        matches!(value, Value::Str(_) | Value::Variant(_, None))
            && self.within(name).any(Node::is_tag)
    }

    /// The sets of `entries` that each stand for one whole value. serde spills the fields of a
    /// flattened struct, and of a struct in a tagged variant, among those of the outer type.
    pub(super) fn spilled<'v>(self, entries: &Entries<'v>) -> Vec<Vec<EntryName<'v>>> {
        let has_tag = entries.in_order.iter().any(|&(name, value)| self.is_tag(name, value));
        if !has_tag && !self.any(Node::is_flattened) {
            return Vec::new();
        }
        let mut sets = Vec::new();
        for (list, least) in field_lists(self.declared) {
            let mut set = Vec::new();
            for &(name, _) in &entries.in_order {
                if name.text().is_some_and(|text| list.contains(&text)) {
                    set.push(name);
                }
            }
            if set.len() >= least {
                sets.push(set);
            }
        }
        sets
    }

    /// The place of the entry `name` of the value here.
    pub(super) fn within(self, name: EntryName<'_>) -> Self {
        match self.node.and_then(|node| child(node, name)) {
            Some(node) if node.kind() == Kind::Link => self.first_of(self.deeper),
            node => Self { node, ..self },
        }
    }
}

fn child<'a>(node: &'a Node, name: EntryName<'_>) -> Option<&'a Node> {
    let children = node.children();
    match (node.kind(), name) {
        (Kind::Union, _) => children.iter().find_map(|alternative| child(alternative, name)),
        (Kind::Map | Kind::OrderedMap, EntryName::Key(_)) => children.get(1),
        (Kind::Tuple | Kind::Option, EntryName::Position(position)) => children.get(position),
        (_, EntryName::Field(field)) => children.iter().find(|child| child.name() == field),
        _ => None,
    }
}
