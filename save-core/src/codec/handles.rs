//! The handles that a section's rows had, as columns.
//!
//! An archetype lists its entities in the order of spawning, except where a despawn has
//! moved one or its id was used again. So a handle is a union: of a small step from the last
//! id in order, if it has the first generation, and of its id and generation in full.

use std::ops::Range;

use super::{Columns, Kind, Node};

const STEP: u8 = 0;
const FULL: u8 = 1;
/// The step to the next id.
const ONE_UP: u32 = 2;
const FIRST_GENERATION: u64 = 1 << 32;
/// A handle is in order if it is below this many after it.
const LOOKAHEAD: usize = 4;

fn node(kind: Kind, data: Vec<u8>, children: Vec<Node>) -> Node {
    Node { kind, data, children, ..Node::default() }
}

impl Columns {
    pub(crate) fn from_handles(handles: &[u64]) -> Self {
        let (mut tags, mut steps) = (vec![STEP; handles.len()], Vec::with_capacity(handles.len()));
        let (mut ids, mut generations) = (Vec::new(), Vec::new());
        // Steps start from the id of the first handle, which is stored in full.
        let mut last = handles.first().map_or(0, |first| *first as u32);
        let consecutive = (0..).zip(handles).fold(0, |odd, (at, handle)| {
            odd | handle ^ (FIRST_GENERATION | u64::from(last.wrapping_add(at)))
        }) == 0;
        for (at, &handle) in
            handles.iter().enumerate().take(if consecutive { 1 } else { usize::MAX })
        {
            let later = &handles[at + 1..handles.len().min(at + 1 + LOOKAHEAD)];
            if at > 0
                && handle >> 32 == 1
                && later.iter().fold(true, |all, later| all & (handle < *later))
            {
                let step = (handle as u32).wrapping_sub(std::mem::replace(&mut last, handle as u32))
                    as i32;
                steps.push(((step << 1) ^ (step >> 31)).to_le_bytes());
            } else {
                tags[at] = FULL;
                ids.extend_from_slice(&(handle as u32).to_le_bytes());
                generations.extend_from_slice(&((handle >> 32) as u32).to_le_bytes());
            }
        }
        // Where all are consecutive, the loop has left their steps of one to this.
        steps.resize(handles.len() - ids.len() / 4, ONE_UP.to_le_bytes());

        let words = |data| node(Kind::U32, data, Vec::new());
        let full = Node {
            count: ids.len() / 4,
            ..node(Kind::Tuple, Vec::new(), vec![words(ids), words(generations)])
        };
        Self {
            root: node(Kind::Union, tags, vec![words(steps.into_flattened()), full]),
            len: handles.len(),
        }
    }

    /// The ids, if the handles are consecutive and of the first generation.
    pub(crate) fn consecutive_ids(&self) -> Option<Range<u32>> {
        let first = self.to_handles()?.next().filter(|handle| handle >> 32 == 1)? as u32;
        let steps = self.root.children[0].data.as_chunks().0;
        let odd = steps.iter().fold(0, |odd, step| odd | u32::from_le_bytes(*step) ^ ONE_UP);
        let all_step = self.root.data[0] == FULL && steps.len() == self.len - 1;
        (all_step && odd == 0).then_some(first..first.checked_add(self.len as u32)?)
    }

    /// The reverse of [`Columns::from_handles`]; `None` if the columns have another shape.
    pub(crate) fn to_handles(&self) -> Option<impl Iterator<Item = u64>> {
        let [steps, full] = &self.root.children[..] else { return None };
        let [ids, generations] = &full.children[..] else { return None };
        let kinds = [&self.root, full, steps, ids, generations].map(|node| node.kind);
        if kinds != [Kind::Union, Kind::Tuple, Kind::U32, Kind::U32, Kind::U32]
            || self.root.data.len() != self.len
        {
            return None;
        }
        let [mut steps, mut ids, mut generations] = [steps, ids, generations]
            .map(|node| node.data.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)));
        let mut last = ids.clone().next().unwrap_or(0);
        Some(self.root.data.iter().map_while(move |&tag| {
            if tag == FULL {
                return Some(u64::from(ids.next()?) | u64::from(generations.next()?) << 32);
            }
            let step = steps.next()?;
            last = last.wrapping_add((step >> 1) ^ (step & 1).wrapping_neg());
            Some(FIRST_GENERATION | u64::from(last))
        }))
    }
}
