//! Which values a merge must not take apart. Half of one rotation and half of another is no
//! rotation, and the seconds of one duration with the nanoseconds of another are neither.
//!
//! `docs/levels.md` lists these types and shapes for users.

use super::entries::EntryName;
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

/// Whether `value` is whole by its looks, whatever its type.
pub(super) fn has_whole_shape(value: &Value) -> bool {
    match value {
        Value::Struct(fields) => {
            let has_all = |names: &&[&str]| fields.iter().all(|(name, _)| names.contains(&&**name));
            fields.len() >= 2 && FIELD_NAMES.iter().any(has_all)
                || fields.len() >= 3 && COLOUR_NAMES.iter().any(has_all)
        }
        Value::Tuple(items) => is_vector(items) || is_matrix(items),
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
    let is_row = |row: &Value| matches!(row, Value::Tuple(items) if items.len() == rows.len() && is_vector(items));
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
}

impl<'a> WholeTypes<'a> {
    /// For a value that is whole itself.
    pub const ALL: Self = Self { node: None, deeper: &[], is_all: true };

    /// The root of `shape`.
    pub fn new(shape: &'a Node) -> Self {
        match shape.kind() {
            Kind::Levels => Self::first_of(shape.children()),
            _ => Self { node: Some(shape), ..Self::default() },
        }
    }

    fn first_of(levels: &'a [Node]) -> Self {
        Self { node: levels.first(), deeper: levels.get(1..).unwrap_or_default(), is_all: false }
    }

    /// Whether the value here is not to be taken apart.
    pub(super) fn is_here(self) -> bool {
        // Rows keep no types, so one that is whole could be anywhere in them.
        let is_whole = |node: &Node| node.is_marked() || node.kind() == Kind::Rows;
        match self.node {
            Some(node) if node.kind() == Kind::Union => node.children().iter().any(is_whole),
            Some(node) => is_whole(node),
            None => self.is_all,
        }
    }

    /// The place of the entry `name` of the value here.
    pub(super) fn within(self, name: EntryName<'_>) -> Self {
        match self.node.and_then(|node| child(node, name)) {
            Some(node) if node.kind() == Kind::Link => Self::first_of(self.deeper),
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
