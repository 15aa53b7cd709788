//! Columns without the fields that equal a base value, and back.
//!
//! Structs and tuples keep their shape. Every other place becomes an option, which is `None`
//! where the value is that of its base. So a delta is an ordinary block.

use std::borrow::Cow;

use super::budget::Account;
use super::decode::{Reader, Stream};
use super::picking::{self, ValueRun};
use super::{Columns, Kind, Node, Value, corrupt, pack};
use crate::Result;

/// The name of the one field of a delta's root.
const MARK: &str = "$save::Delta";
/// A delta nests two levels deeper, which a shape deeper than this might not have room for.
const MAX_DEPTH: usize = 24;

/// In [`Bases::picks`], a value that has no base.
pub(crate) const NO_BASE: u32 = u32::MAX;

/// The base of each value of a block.
pub(crate) struct Bases<'a> {
    pub values: Cow<'a, Columns>,
    /// For each value, its base's index in `values`, or [`NO_BASE`].
    pub picks: Vec<u32>,
}

impl Bases<'_> {
    /// For each value of `columns`, whether it is the same as its base.
    pub(crate) fn compare(&self, columns: &Columns) -> Result<Vec<bool>> {
        BasesHere::root(self, columns).compare(&columns.root)
    }
}

/// The bases at one place of the shape.
struct BasesHere<'a> {
    values: ValueRun<'a>,
    picks: &'a [u32],
    /// That of the block.
    account: &'a Account,
}

/// What is done at each place of a shape.
type Change = fn(&Node, &BasesHere<'_>) -> Result<Node>;

impl<'a> BasesHere<'a> {
    fn root(bases: &'a Bases<'_>, columns: &'a Columns) -> Self {
        Self { values: bases.values.run(), picks: &bases.picks, account: &columns.account }
    }

    /// Whether what lies inside the bases differs from one to the next.
    fn are_mixed(&self) -> bool {
        matches!(self.values.node.kind, Kind::Sparse | Kind::Union | Kind::Rows | Kind::Levels)
    }

    /// Runs `change` on the field of `parent` at `position`, with that field of each base.
    fn in_field(&self, parent: &Node, position: usize, change: Change) -> Result<Node> {
        let (own, field) = (self.values.node, &parent.children[position]);
        if self.are_mixed() {
            return self.narrowed(field, change, &|base| match (parent.kind, base) {
                (Kind::Tuple, Value::Tuple(items)) => items.get(position),
                (Kind::Struct, Value::Struct(fields)) => {
                    fields.iter().find(|(name, _)| **name == *field.name).map(|(_, value)| value)
                }
                _ => None,
            });
        }
        let found = match parent.kind {
            kind if kind != own.kind => None,
            Kind::Tuple => own.children.get(position),
            _ => {
                let mut likely_first = own.children.get(position).into_iter().chain(&own.children);
                likely_first.find(|own| own.name == field.name)
            }
        };
        let nothing = Node::default();
        let values = match found {
            Some(node) => ValueRun { node, ..self.values },
            None => ValueRun { node: &nothing, len: 0, ..self.values },
        };
        change(field, &BasesHere { values, ..*self })
    }

    /// Runs `change` on `node`, with what `part_of` finds in each base.
    fn narrowed(
        &self,
        node: &Node,
        change: Change,
        part_of: &dyn Fn(&Value) -> Option<&Value>,
    ) -> Result<Node> {
        let bases = self.values.to_values()?;
        let (mut parts, mut new_picks) = (Vec::new(), Vec::new());
        for part in bases.iter().map(part_of) {
            new_picks.push(if part.is_some() { parts.len() as u32 } else { NO_BASE });
            parts.extend(part);
        }
        let new_pick = |pick: &u32| new_picks.get(*pick as usize).copied().unwrap_or(NO_BASE);
        let picks = Vec::from_iter(self.picks.iter().map(new_pick));
        let parts = Columns::from_values(parts)?;
        change(node, &BasesHere { values: parts.run(), picks: &picks, account: self.account })
    }

    /// The bytes of each base, if they are numbers or the like of this `kind`.
    fn leaves<const WIDTH: usize>(&self, kind: Kind) -> Option<&'a [[u8; WIDTH]]> {
        (self.values.node.kind == kind).then(|| self.values.node.data.as_chunks().0)
    }

    fn has(&self, pick: u32) -> bool {
        (pick as usize) < self.values.len
    }

    /// The values of the block at the place `node`.
    fn own<'n>(&'n self, node: &'n Node) -> ValueRun<'n> {
        ValueRun { node, len: self.picks.len(), account: self.account }
    }

    /// For each value of `node`, whether it is the same as its base.
    fn compare(&self, node: &Node) -> Result<Vec<bool>> {
        let mut pairs = Vec::with_capacity(self.picks.len());
        for (index, &pick) in (0..).zip(self.picks).filter(|(_, pick)| self.has(**pick)) {
            pairs.push([index, pick]);
        }
        let mut are_same = vec![false; self.picks.len()];
        if !pairs.is_empty() {
            let found = self.own(node).compare(self.values, &pairs, Value::is_same)?;
            for ([index, _], is_same) in pairs.into_iter().zip(found) {
                are_same[index as usize] = is_same;
            }
        }
        Ok(are_same)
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

fn with_fields(node: &Node, bases: &BasesHere<'_>, change: Change) -> Result<Node> {
    let mut children = Vec::with_capacity(node.children.len());
    for (position, child) in node.children.iter().enumerate() {
        let changed = bases.in_field(node, position, change)?;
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
    let Some(expected) = bases.leaves::<WIDTH>(node.kind) else {
        return subtract_values(node, bases, differs);
    };
    let values = node.data.as_chunks::<WIDTH>().0;
    let mut kept = vec![[0; WIDTH]; values.len()];
    let mut len = 0;
    for ((value, pick), differs) in values.iter().zip(bases.picks).zip(differs) {
        // Which values differ cannot be predicted, so each is written and only some are counted.
        let is_base = expected.get(*pick as usize) == Some(value);
        (*differs, kept[len]) = (u8::from(!is_base), *value);
        len += usize::from(!is_base);
    }
    kept.truncate(len);
    Ok(Node { kind: node.kind, data: kept.into_flattened(), ..Node::default() })
}

fn subtract_values(node: &Node, bases: &BasesHere<'_>, differs: &mut [u8]) -> Result<Node> {
    let mut kept = Vec::new();
    for ((index, is_base), differs) in (0..).zip(bases.compare(node)?).zip(&mut *differs) {
        *differs = u8::from(!is_base);
        kept.extend((!is_base).then_some(index));
    }
    if node.is_regular() { bases.own(node).pick(&kept) } else { keep_by_reading(node, differs) }
}

/// The values of `node` that differ, in its whole shape.
fn keep_by_reading(node: &Node, differs: &[u8]) -> Result<Node> {
    let reader = Reader::new(node)?;
    let mut streams = Vec::new();
    Stream::collect(&reader, &mut streams);
    let mut kept = vec![Vec::new(); streams.len()];
    let mut before = Vec::new();
    for &differs in differs {
        before.clear();
        before.extend(streams.iter().map(|stream| stream.rest()));
        reader.walk(&mut drop)?;
        if differs != 0 {
            for ((before, now), kept) in before.iter().zip(&streams).zip(&mut kept) {
                kept.extend_from_slice(&before[..before.len() - now.rest().len()]);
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
    let Some(known) = bases.leaves::<WIDTH>(kept.kind) else {
        return add_values(kept, bases, differs);
    };
    let mut own = kept.data.as_chunks().0.iter();
    let mut data = Vec::with_capacity(differs.len() * WIDTH);
    for (&pick, &differs) in bases.picks.iter().zip(differs) {
        let base = || known.get(pick as usize);
        data.extend_from_slice(if differs == 0 { base() } else { own.next() }.ok_or_else(no_base)?);
    }
    Ok(Node { kind: kept.kind, data, ..Node::default() })
}

fn add_values(kept: &Node, bases: &BasesHere<'_>, differs: &[u8]) -> Result<Node> {
    // The kept values come after the bases.
    let (mut indices, mut end) = (Vec::with_capacity(differs.len()), bases.values.len);
    for (&pick, &differs) in bases.picks.iter().zip(differs) {
        if differs == 0 && !bases.has(pick) {
            return Err(no_base());
        }
        indices.push(if differs == 0 { pick } else { end as u32 });
        end += usize::from(differs != 0);
    }
    if end == bases.values.len {
        return Ok(bases.values.pick_columns(&indices)?.root);
    }
    let kept = ValueRun { node: kept, len: end - bases.values.len, account: bases.account };
    let all = Columns { account: bases.account.clone(), ..picking::join(&[bases.values, kept])? };
    Ok(all.pick(&indices)?.root)
}
