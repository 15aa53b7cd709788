//! Picks values out of columns and compares them, without making a [`Value`] of any.
//!
//! `cuts` finds where each value begins in each stream. Then `pick` copies bytes, and `compare`
//! compares them. Shapes that are not [regular](Node::is_regular) go through `Value`s instead.

mod compare;
mod cuts;
mod join;
mod pick;
#[cfg(test)]
mod tests;

pub(super) use join::join;

use std::borrow::Cow;
use std::ops::Range;

use super::budget::Account;
use super::{Columns, Kind, Node, Value};
use crate::Result;
use compare::{Comparison, are_alike};
use pick::{forget_unreached, pick};

/// Each variant takes a pass over the tags, so an enum with more than this goes through `Value`s.
const MOST_VARIANTS: usize = 64;

/// Tells whether two values count as the same.
type SameValue = fn(&Value, &Value) -> bool;

impl Columns {
    /// The values at `indices`, which may come in any order and any number of times.
    ///
    /// # Errors
    ///
    /// If the columns are corrupt.
    pub fn pick(&self, indices: &[u32]) -> Result<Self> {
        self.run().pick_columns(indices)
    }

    /// For each of `pairs`, which are an index here and one in `other`, whether those two values
    /// are the `same`. That is asked only where their bytes cannot tell, as of two sets.
    ///
    /// # Errors
    ///
    /// If the columns are corrupt.
    pub fn compare(&self, other: &Self, pairs: &[[u32; 2]], same: SameValue) -> Result<Vec<bool>> {
        self.run().compare(other.run(), pairs, same)
    }

    /// The values of all `parts`, one after the other.
    pub(crate) fn join<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        join(&Vec::from_iter(parts.into_iter().map(Self::run)))
    }

    pub(super) fn run(&self) -> ValueRun<'_> {
        ValueRun { node: &self.root, len: self.len, account: &self.account }
    }
}

/// The values at one place of some columns.
#[derive(Clone, Copy)]
pub(super) struct ValueRun<'a> {
    pub node: &'a Node,
    pub len: usize,
    /// That of the columns.
    pub account: &'a Account,
}

impl ValueRun<'_> {
    pub(super) fn to_values(self) -> Result<Vec<Value>> {
        Columns { root: self.node.clone(), len: self.len, account: self.account.clone() }
            .to_values()
    }

    /// See [`Columns::pick`].
    pub(super) fn pick_columns(self, indices: &[u32]) -> Result<Columns> {
        let mut root = self.pick(indices)?;
        if self.node.is_regular() {
            forget_unreached(&mut root);
        }
        Ok(Columns::new(root, indices.len()))
    }

    /// The values at `indices`. A regular shape stays whole, with the places that no value reaches.
    pub(super) fn pick(self, indices: &[u32]) -> Result<Node> {
        if !self.node.is_regular() {
            let values = self.to_values()?;
            return Ok(Columns::from_values(indices.iter().map(|at| &values[*at as usize]))?.root);
        }
        let mut ranges: Vec<Range<usize>> = Vec::with_capacity(indices.len());
        for index in indices.iter().map(|index| *index as usize) {
            match ranges.last_mut() {
                Some(last) if last.end == index => last.end += 1,
                _ => ranges.push(index..index + 1),
            }
        }
        let picked = pick(self.node, &self.starts(), &ranges)?;
        Ok(Node { name: Cow::default(), ..picked })
    }

    /// See [`Columns::compare`].
    pub(super) fn compare(
        self,
        other: ValueRun<'_>,
        pairs: &[[u32; 2]],
        same: SameValue,
    ) -> Result<Vec<bool>> {
        if !(self.node.is_regular() && other.node.is_regular() && are_alike(self.node, other.node))
        {
            let (own, others) = (self.to_values()?, other.to_values()?);
            let is_same = |[a, b]: &[u32; 2]| same(&own[*a as usize], &others[*b as usize]);
            return Ok(pairs.iter().map(is_same).collect());
        }
        let mut comparison = Comparison::new(pairs);
        comparison.add([self.node, other.node], [&self.starts(), &other.starts()])?;
        let mut are_same = comparison.are_same;
        if self.node.any(&|node| matches!(node.kind, Kind::Set | Kind::Map)) {
            // Those whose bytes differ may only be in another order.
            let doubtful = Vec::from_iter((0..pairs.len()).filter(|at| !are_same[*at]));
            let values = |run: ValueRun<'_>, side: usize| {
                let node = run.pick(&Vec::from_iter(doubtful.iter().map(|at| pairs[*at][side])))?;
                Columns { root: node, len: doubtful.len(), account: run.account.clone() }
                    .to_values()
            };
            let (own, others) = (values(self, 0)?, values(other, 1)?);
            for ((at, own), other) in doubtful.into_iter().zip(&own).zip(&others) {
                are_same[at] = same(own, other);
            }
        }
        Ok(are_same)
    }

    fn starts(self) -> Vec<usize> {
        (0..=self.len).collect()
    }
}

impl Node {
    /// Whether each of its places holds one kind of value, with the same fields each time.
    pub(super) fn is_regular(&self) -> bool {
        !self.any(&|node| match node.kind {
            Kind::Sparse | Kind::Union | Kind::Rows | Kind::Levels | Kind::Link => true,
            // With so few, no encoder takes two bytes for a tag. Only an edit of the file does.
            Kind::Enum => node.children.len() > MOST_VARIANTS || !node.data.is_ascii(),
            _ => false,
        })
    }

    fn child_named(&self, name: &str) -> Option<usize> {
        self.children.iter().position(|child| child.name == name)
    }
}
