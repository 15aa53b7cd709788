//! Compares pairs of values in two regular nodes, stream by stream.

use std::ops::Range;

use super::cuts::{Cuts, SHORT, padded};
use crate::Result;
use crate::codec::{Kind, Node};

/// Fewer pairs in a row than this are compared one by one.
const SHORTEST_RUN: usize = 8;

/// Whether the values of two regular nodes are the same just where their bytes are, but for the
/// numbering of variants and the order in sets and maps.
pub(super) fn are_alike(one: &Node, other: &Node) -> bool {
    match (one.kind, other.kind) {
        (Kind::Empty, _) | (_, Kind::Empty) => true,
        (Kind::Enum, Kind::Enum) => one.children.iter().enumerate().all(|(position, own)| {
            let twin = other.child_named(&own.name);
            one.child_named(&own.name) == Some(position)
                && twin.is_none_or(|twin| are_alike(own, &other.children[twin]))
        }),
        _ => {
            let mut children = one.children.iter().zip(&other.children);
            one.kind == other.kind
                && one.children.len() == other.children.len()
                && children.all(|(own, other)| own.name == other.name && are_alike(own, other))
        }
    }
}

/// Pairs of values, of which each node may show more to differ.
pub(super) struct Comparison<'a> {
    pairs: &'a [[u32; 2]],
    /// The positions of pairs that follow each other on both sides, and can be compared at once.
    runs: Vec<Range<usize>>,
    /// The positions of the others.
    scattered: Vec<Range<usize>>,
    /// Whether each pair has the same index on both sides.
    is_in_step: bool,
    pub are_same: Vec<bool>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(pairs: &'a [[u32; 2]]) -> Self {
        let (mut runs, mut scattered) = (Vec::new(), Vec::<Range<usize>>::new());
        let mut start = 0;
        for run in pairs.chunk_by(|one, next| *next == one.map(|index| index + 1)) {
            let end = start + run.len();
            match scattered.last_mut() {
                _ if run.len() >= SHORTEST_RUN => runs.push(start..end),
                Some(last) if last.end == start => last.end = end,
                _ => scattered.push(start..end),
            }
            start = end;
        }
        let is_in_step = pairs.iter().all(|[own, other]| own == other);
        Self { pairs, runs, scattered, is_in_step, are_same: vec![true; pairs.len()] }
    }

    /// Compares two nodes that are alike, and all below them.
    pub(super) fn add(&mut self, [one, other]: [&Node; 2], values: [&[usize]; 2]) -> Result<()> {
        // What leads here has told apart the pairs of which only one has a value here.
        if one.kind == Kind::Empty || other.kind == Kind::Empty {
            return Ok(());
        }
        // Most places have not changed at all.
        if self.is_in_step && one == other && values[0] == values[1] {
            return Ok(());
        }
        let cuts = [Cuts::new(one, values[0])?, Cuts::new(other, values[1])?];
        let mut twins = Vec::from_iter((0..one.children.len()).map(Some));
        let mut retagged = None;
        if one.kind == Kind::Enum {
            twins = one.children.iter().map(|own| other.child_named(&own.name)).collect();
            // No tag of `other` is as high as that for a variant which it lacks.
            let twin_of = |tag: &u8| twins.get(usize::from(*tag)).copied().flatten();
            let data = one.data.iter().map(|tag| twin_of(tag).map_or(u8::MAX, |it| it as u8));
            retagged = Some(Node { kind: Kind::U8, data: data.collect(), ..Node::default() });
        }
        match &retagged {
            Some(retagged) => self.add_bytes([&Cuts::new(retagged, values[0])?, &cuts[1]]),
            None if one.data.is_empty() => {}
            None => self.add_bytes(cuts.each_ref()),
        }
        for (position, twin) in twins.into_iter().enumerate() {
            let Some(twin) = twin else { continue };
            let (own, others) = (cuts[0].of_child(position), cuts[1].of_child(twin));
            self.add([&one.children[position], &other.children[twin]], [&own, &others])?;
        }
        Ok(())
    }

    fn add_bytes(&mut self, [one, other]: [&Cuts<'_>; 2]) {
        for run in &self.runs {
            let are_same = &mut self.are_same[run.clone()];
            let [own, others] =
                self.pairs[run.start].map(|at| at as usize..at as usize + run.len());
            let starts = &one.values[own.start..=own.end];
            let shift = starts[0].wrapping_sub(other.values[others.start]);
            let mut both = starts.iter().zip(&other.values[others.start..]);
            if one.bytes.is_empty()
                && other.bytes.is_empty()
                && both.all(|(own, other)| own.wrapping_sub(*other) == shift)
            {
                // Both are divided alike, so only the bytes that differ need their value found.
                let mut step = 0;
                for_each_difference(
                    &one.node.data[one.place(own)],
                    &other.node.data[other.place(others)],
                    |byte| {
                        while (starts[step + 1] - starts[0]) * one.width <= byte {
                            step += 1;
                        }
                        are_same[step] = false;
                    },
                );
                continue;
            }
            compare_each([one, other], &self.pairs[run.clone()], are_same);
        }
        for run in &self.scattered {
            compare_each([one, other], &self.pairs[run.clone()], &mut self.are_same[run.clone()]);
        }
    }
}

fn compare_each([one, other]: [&Cuts<'_>; 2], pairs: &[[u32; 2]], are_same: &mut [bool]) {
    let others_data = &padded(&other.node.data, pairs.len());
    for (pair, is_same) in pairs.iter().zip(are_same) {
        let [own, others] = pair.map(|index| index as usize..index as usize + 1);
        *is_same &= are_equal((&one.node.data, one.place(own)), (others_data, other.place(others)));
    }
}

/// Calls `visit` with each position at which two slices of one length differ.
#[inline]
fn for_each_difference(one: &[u8], other: &[u8], mut visit: impl FnMut(usize)) {
    let ((own_words, own_rest), (other_words, other_rest)) = (one.as_chunks(), other.as_chunks());
    for (index, (own, other)) in own_words.iter().zip(other_words).enumerate() {
        let mut bits = u64::from_le_bytes(*own) ^ u64::from_le_bytes(*other);
        while bits != 0 {
            let byte = bits.trailing_zeros() / 8;
            visit(8 * index + byte as usize);
            bits &= !(0xff << (8 * byte));
        }
    }
    for (index, (own, other)) in own_rest.iter().zip(other_rest).enumerate() {
        if own != other {
            visit(8 * own_words.len() + index);
        }
    }
}

/// Whether two streams have the same bytes in these ranges.
#[cfg_attr(not(debug_assertions), inline(always))]
fn are_equal((one, own): (&[u8], Range<usize>), (other, others): (&[u8], Range<usize>)) -> bool {
    match (one[own.start..].first_chunk(), other[others.start..].first_chunk()) {
        (Some(a), Some(b)) if own.len() < SHORT => {
            let differing = u128::from_le_bytes(*a) ^ u128::from_le_bytes(*b);
            own.len() == others.len() && differing.trailing_zeros() as usize >= 8 * own.len()
        }
        _ => one[own] == other[others],
    }
}
