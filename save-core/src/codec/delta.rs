//! Columns without the fields that equal a base value, and back.
//!
//! Structs and tuples keep their shape. Every other place becomes an option, which is `None`
//! where the value is that of its base. So a delta is an ordinary block.

use std::borrow::Cow;

use super::budget::Account;
use super::decode::Reader;
use super::decode::Stream;
use super::{Columns, Encoder, Kind, Node, Value, corrupt, pack};
use crate::Result;

/// The name of the one field of a delta's root.
const MARK: &str = "$save::Delta";
/// A delta nests two levels deeper, which a shape deeper than this might not have room for.
const MAX_DEPTH: usize = 24;

/// The base of each value of a block.
#[derive(Default)]
pub(crate) struct Bases<'a> {
    pub values: Vec<Cow<'a, Value>>,
    /// For each value, its base's position in `values`, or one past the end if it has none.
    pub picks: Vec<u32>,
}

/// The bases at one place of the shape.
struct BasesHere<'a> {
    values: Vec<Option<&'a Value>>,
    picks: &'a [u32],
    /// That of the block.
    account: &'a Account,
}

impl<'a> BasesHere<'a> {
    fn root(bases: &'a Bases<'_>, columns: &'a Columns) -> Self {
        Self {
            values: bases.values.iter().map(|base| Some(&**base)).collect(),
            picks: &bases.picks,
            account: &columns.account,
        }
    }

    fn field(&self, parent: &Node, position: usize) -> Self {
        let name = &*parent.children[position].name;
        let field = |base: &'a Value| match (parent.kind, base) {
            (Kind::Tuple, Value::Tuple(items)) => items.get(position),
            (Kind::Struct, Value::Struct(fields)) => {
                let mut likely_first = fields.get(position).into_iter().chain(fields);
                likely_first.find(|(own, _)| &**own == name).map(|(_, value)| value)
            }
            _ => None,
        };
        Self { values: self.values.iter().map(|base| field((*base)?)).collect(), ..*self }
    }

    fn base(&self, pick: u32) -> Option<&'a Value> {
        *self.values.get(pick as usize)?
    }

    /// The bytes of each base that a column of `kind` could hold.
    fn leaves<const WIDTH: usize>(&self, kind: Kind) -> Vec<Option<[u8; WIDTH]>> {
        let bytes = |base: &Value| match base {
            _ if base.kind() != kind => None,
            Value::Bool(value) => [u8::from(*value)][..].try_into().ok(),
            Value::Char(value) => u32::from(*value).to_le_bytes()[..].try_into().ok(),
            Value::Ref(bits) => bits.to_le_bytes()[..].try_into().ok(),
            Value::Number(number) => number.with_bytes(|bytes| bytes.try_into().ok()),
            _ => None,
        };
        self.values.iter().map(|base| bytes((*base)?)).collect()
    }
}

pub(crate) fn is_delta(node: &Node) -> bool {
    node.kind == Kind::Struct && matches!(&node.children[..], [only] if only.name == MARK)
}

fn has_fields(node: &Node) -> bool {
    matches!(node.kind, Kind::Struct | Kind::Tuple)
}

fn fits_in(node: &Node, depth: usize) -> bool {
    !matches!(node.kind, Kind::Rows | Kind::Levels)
        && node.children.iter().all(|child| depth > 0 && fits_in(child, depth - 1))
}

fn with_fields(
    node: &Node,
    bases: &BasesHere<'_>,
    change: fn(&Node, &BasesHere<'_>) -> Result<Node>,
) -> Result<Node> {
    let mut children = Vec::with_capacity(node.children.len());
    for (position, child) in node.children.iter().enumerate() {
        let changed = change(child, &bases.field(node, position))?;
        children.push(Node { name: child.name.clone(), ..changed });
    }
    Ok(Node { kind: node.kind, children, count: bases.picks.len(), ..Node::default() })
}

/// The same shape with other streams, parent first.
fn with_streams(node: &Node, streams: &mut dyn Iterator<Item = Vec<u8>>) -> Node {
    let data = streams.next().unwrap_or_default();
    let children = node.children.iter().map(|child| with_streams(child, streams)).collect();
    Node { kind: node.kind, name: node.name.clone(), data, children, ..Node::default() }
}

/// The delta, unless there is nothing to gain or the shape has no room for one.
pub(crate) fn subtract(columns: &Columns, bases: &Bases<'_>) -> Result<Option<Columns>> {
    if !fits_in(&columns.root, MAX_DEPTH) || !columns.root.any(&|node| !node.data.is_empty()) {
        return Ok(None);
    }
    let delta = Node {
        name: MARK.into(),
        ..subtract_node(&columns.root, &BasesHere::root(bases, columns))?
    };
    let mut root = Node { kind: Kind::Struct, children: vec![delta], ..Node::default() };
    pack::recount(&mut root, columns.len)?;
    Ok(Some(Columns::new(root, columns.len)))
}

/// The values that this delta stands for.
pub(crate) fn add(columns: &Columns, bases: &Bases<'_>) -> Result<Columns> {
    let root = add_node(&columns.root.children[0], &BasesHere::root(bases, columns))?;
    let root = Node { name: Cow::default(), ..root };
    Ok(Columns { root, len: columns.len, account: columns.account.clone() })
}

/// Calls `$leaves` for a kind of fixed width, and `$other` for the rest.
macro_rules! by_width {
    ($node:expr, $leaves:ident, $other:ident, $($argument:expr),*) => {
        match $node.kind.width().filter(|_| $node.children.is_empty()) {
            Some(1) => $leaves::<1>($node, $($argument),*),
            Some(2) => $leaves::<2>($node, $($argument),*),
            Some(4) => $leaves::<4>($node, $($argument),*),
            Some(8) => $leaves::<8>($node, $($argument),*),
            _ => $other($node, $($argument),*),
        }
    };
}

fn subtract_node(node: &Node, bases: &BasesHere<'_>) -> Result<Node> {
    if has_fields(node) {
        return with_fields(node, bases, subtract_node);
    }
    let mut differs = vec![1; bases.picks.len()];
    let kept = by_width!(node, subtract_leaves, subtract_values, bases, &mut differs)?;
    let children = vec![Node { name: Cow::default(), ..kept }];
    Ok(Node { kind: Kind::Option, data: differs, children, ..Node::default() })
}

fn subtract_leaves<const WIDTH: usize>(
    node: &Node,
    bases: &BasesHere<'_>,
    differs: &mut [u8],
) -> Result<Node> {
    let expected = bases.leaves::<WIDTH>(node.kind);
    let values = node.data.as_chunks::<WIDTH>().0;
    let mut kept = vec![[0; WIDTH]; values.len()];
    let mut len = 0;
    for ((value, pick), differs) in values.iter().zip(bases.picks).zip(differs) {
        // Which values differ cannot be predicted, so each is written and only some are counted.
        let is_base = matches!(expected.get(*pick as usize), Some(Some(base)) if base == value);
        (*differs, kept[len]) = (u8::from(!is_base), *value);
        len += usize::from(!is_base);
    }
    kept.truncate(len);
    Ok(Node { kind: node.kind, data: kept.into_flattened(), ..Node::default() })
}

/// The first value that equals a base shows that base's bytes in each stream. Later values
/// are compared with those, without being read.
fn subtract_values(node: &Node, bases: &BasesHere<'_>, differs: &mut [u8]) -> Result<Node> {
    let reader = Reader::new(node)?;
    let mut streams = Vec::new();
    Stream::collect(&reader, &mut streams);
    let unordered = node.any(&|node| matches!(node.kind, Kind::Set | Kind::Map));
    type Pattern<'a> = Vec<(usize, &'a [u8])>;
    let mut patterns: Vec<Option<Pattern<'_>>> = vec![None; bases.values.len()];
    let mut kept = vec![Vec::new(); streams.len()];
    let mut before = Vec::new();
    for (&pick, differs) in bases.picks.iter().zip(differs) {
        let pattern = patterns.get(pick as usize).and_then(Option::as_ref);
        let comes_next = |&(at, bytes): &(usize, &[u8])| match (streams[at].rest(), bytes) {
            ([next, ..], [only]) => next == only,
            (rest, _) => rest.starts_with(bytes),
        };
        if let Some(pattern) = pattern.filter(|pattern| pattern.iter().all(comes_next)) {
            for &(at, bytes) in pattern.iter() {
                streams[at].skip(bytes.len());
            }
            *differs = 0;
            continue;
        }
        before.clear();
        before.extend(streams.iter().map(|stream| stream.rest()));
        let is_base = match bases.base(pick).filter(|_| pattern.is_none() || unordered) {
            Some(base) => reader.value_within(&mut bases.account.meter())?.is_same(base),
            None => reader.walk(&mut drop).map(|()| false)?,
        };
        let read =
            before.iter().zip(&streams).map(|(all, now)| &all[..all.len() - now.rest().len()]);
        if is_base {
            patterns[pick as usize] =
                Some(read.enumerate().filter(|(_, bytes)| !bytes.is_empty()).collect());
            *differs = 0;
        } else {
            for (bytes, kept) in read.zip(&mut kept) {
                kept.extend_from_slice(bytes);
            }
        }
    }
    Ok(with_streams(node, &mut kept.into_iter()))
}

fn add_node(node: &Node, bases: &BasesHere<'_>) -> Result<Node> {
    match (node.kind, &node.children[..]) {
        _ if has_fields(node) => with_fields(node, bases, add_node),
        (Kind::Option, [kept]) if !node.data.contains(&0) => Ok(kept.clone()),
        (Kind::Option, [kept]) => by_width!(kept, add_leaves, add_values, bases, &node.data),
        _ => Err(corrupt("a delta has the wrong shape")),
    }
}

fn no_base() -> crate::Error {
    corrupt("a value is left to a baseline that does not have it")
}

fn add_leaves<const WIDTH: usize>(
    kept: &Node,
    bases: &BasesHere<'_>,
    differs: &[u8],
) -> Result<Node> {
    let known = bases.leaves::<WIDTH>(kept.kind);
    let mut own = kept.data.as_chunks().0.iter();
    let mut data = Vec::with_capacity(differs.len() * WIDTH);
    for (&pick, &differs) in bases.picks.iter().zip(differs) {
        let base = || known.get(pick as usize)?.as_ref();
        data.extend_from_slice(if differs == 0 { base() } else { own.next() }.ok_or_else(no_base)?);
    }
    Ok(Node { kind: kept.kind, data, ..Node::default() })
}

fn add_values(kept: &Node, bases: &BasesHere<'_>, differs: &[u8]) -> Result<Node> {
    let reader = Reader::new(kept)?;
    let mut encoder = Encoder::untyped();
    for (&pick, &differs) in bases.picks.iter().zip(differs) {
        match differs {
            0 => encoder.push_value(bases.base(pick).ok_or_else(no_base)?)?,
            _ => encoder.push_value(&reader.value_within(&mut bases.account.meter())?)?,
        }
    }
    Ok(encoder.finish().root)
}
