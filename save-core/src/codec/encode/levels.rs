//! Recursive types. Where a type turns up inside itself, the value goes to the next level:
//! a shape of its own that all such places share. So a tree needs columns for each of its
//! depths, not for each of its paths.

use super::Context;
use super::grow::COLUMNS;
use crate::codec::{Kind, Node};
use crate::serde_facts::type_mark;

/// The most levels in a shape. Deeper values go into rows.
pub(in crate::codec) const MAX_LEVELS: usize = 32;
/// How deep in its level a link may lie. That bounds how deep any value in a file can nest.
pub(in crate::codec) const MAX_LINK_DEPTH: usize = 6;

#[derive(Default)]
pub(super) struct Levels {
    /// The levels below the first. One is out of its place while a value is written to it.
    below: Vec<Option<Box<Node>>>,
    current: usize,
    /// How deep the value that is being written to the current level lies.
    pub depth: usize,
    /// The types that were met, each with the position of the one that encloses it, plus one.
    lineage: Vec<(u64, u32)>,
}

impl Levels {
    /// The shape of all levels, of which `first` is the first.
    pub(super) fn finish(self, first: Node) -> Node {
        if self.below.is_empty() {
            return first;
        }
        let count = first.len();
        let below = self.below.into_iter().flatten().map(|level| *level);
        Node {
            kind: Kind::Levels,
            count,
            children: [first].into_iter().chain(below).collect(),
            ..Node::default()
        }
    }

    pub(super) fn weight(&self) -> u64 {
        self.below.iter().flatten().map(|level| level.weight()).sum()
    }

    /// Notes that a value of the type `mark` is the first at `node`.
    pub(super) fn note(&mut self, node: &mut Node, mark: u64) {
        self.lineage.push((mark, node.memo.lineage));
        node.memo.lineage = self.lineage.len() as u32;
    }

    fn encloses(&self, node: &Node, mark: u64) -> bool {
        let entry = |position: u32| self.lineage.get((position as usize).checked_sub(1)?);
        std::iter::successors(entry(node.memo.lineage), |(_, outer)| entry(*outer))
            .any(|(own, _)| *own == mark)
    }
}

/// The next level, if the value that comes now goes there. It must be given back.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn follow_link(node: &mut Node, context: &mut Context) -> Option<Box<Node>> {
    let is_link = node.kind == Kind::Link || node.kind == Kind::Empty && become_link(node, context);
    if is_link { take_level(node, &mut context.levels) } else { None }
}

/// Makes it a link if the value that comes now is of a type that encloses it.
#[cold]
fn become_link(node: &mut Node, context: &mut Context) -> bool {
    let levels = &mut context.levels;
    let depth = usize::from(node.memo.depth);
    let has_room =
        levels.current + 1 < MAX_LEVELS && depth <= MAX_LINK_DEPTH && context.nodes < COLUMNS;
    if !has_room || !levels.encloses(node, type_mark((context.via)().name)) {
        return false;
    }
    node.kind = Kind::Link;
    levels.below.resize_with(levels.below.len().max(levels.current + 1), || Some(Box::default()));
    true
}

#[inline]
fn take_level(node: &mut Node, levels: &mut Levels) -> Option<Box<Node>> {
    node.count += 1;
    levels.current += 1;
    levels.depth += usize::from(node.memo.depth);
    levels.below[levels.current - 1].take()
}

#[inline]
pub(super) fn give_level_back(node: &Node, level: Box<Node>, context: &mut Context) {
    let levels = &mut context.levels;
    levels.current -= 1;
    levels.depth -= usize::from(node.memo.depth);
    levels.below[levels.current] = Some(level);
}
