//! The handles that a section's rows had, as columns.
//!
//! An archetype lists its entities in the order of spawning, except where a despawn has
//! moved one or its id was used again. So a handle is a union: of a small step from the last
//! id in order, if it has the first generation, and of its id and generation in full.

use std::ops::Range;

use super::pack::Word;
use super::{Columns, Kind, Node};

const STEP: u8 = 0;
const FULL: u8 = 1;
/// The step to the next id.
const ONE_UP: u32 = 2;
const FIRST_GENERATION: u64 = 1 << 32;
/// A handle is in order if it is below this many after it.
const LOOKAHEAD: usize = 4;

type Words = Vec<[u8; 4]>;

fn node(kind: Kind, data: Vec<u8>, children: Vec<Node>) -> Node {
    Node { kind, data, children, ..Node::default() }
}

/// The id and the generation.
fn halves(handle: u64) -> [[u8; 4]; 2] {
    [handle as u32, (handle >> 32) as u32].map(u32::to_le_bytes)
}

fn are_consecutive(handles: &[u64]) -> bool {
    let (Some(&first), Some(&last)) = (handles.first(), handles.last()) else { return false };
    let odd_bits = |odd, (expected, handle): (u64, &u64)| odd | expected ^ handle;
    (first >> 32, last >> 32) == (1, 1)
        && last.wrapping_sub(first) == handles.len() as u64 - 1
        && (first..).zip(handles).fold(0, odd_bits) == 0
}

// Despawns scatter the strays at random, so no branch in the next two depends on a handle.

/// Tags the handles that are of a later generation or not in order.
fn tag_strays(handles: &[u64], tags: &mut [u8]) {
    let is_stray = |from: &[u64]| {
        from[1..].iter().fold(from[0] >> 32 != 1, |stray, later| stray | (from[0] >= *later))
    };
    for (tag, from) in tags.iter_mut().zip(handles.windows(1 + LOOKAHEAD)) {
        *tag |= u8::from(is_stray(from));
    }
    for at in handles.len().saturating_sub(LOOKAHEAD)..handles.len() {
        tags[at] |= u8::from(is_stray(&handles[at..]));
    }
}

/// The steps, and the ids and generations of the handles that are stored in full.
fn split_by_tag(handles: &[u64], tags: &[u8]) -> (Words, [Words; 2]) {
    let all_full: usize = tags.iter().map(|&tag| usize::from(tag)).sum();
    // Every handle is written both ways, and the next one overwrites the wrong one.
    let [mut steps, mut ids, mut generations] =
        [handles.len() - all_full, all_full, all_full].map(|len| vec![[0; 4]; len + 1]);
    // Steps start from the id of the first handle.
    let mut last = handles.first().map_or(0, |first| *first as u32);
    let mut full = 0;
    for (at, (&handle, &tag)) in handles.iter().zip(tags).enumerate() {
        steps[at - full] = (handle as u32).step_from(last).to_le_bytes();
        [ids[full], generations[full]] = halves(handle);
        last = std::hint::select_unpredictable(tag == STEP, handle as u32, last);
        full += usize::from(tag);
    }
    for words in [&mut steps, &mut ids, &mut generations] {
        words.pop();
    }
    (steps, [ids, generations])
}

pub(crate) fn to_columns(handles: &[u64]) -> Columns {
    let mut tags = vec![STEP; handles.len()];
    if let Some(first) = tags.first_mut() {
        *first = FULL;
    }
    let (steps, [ids, generations]) = if are_consecutive(handles) {
        (vec![ONE_UP.to_le_bytes(); handles.len() - 1], halves(handles[0]).map(|it| vec![it]))
    } else {
        tag_strays(handles, &mut tags);
        split_by_tag(handles, &tags)
    };
    let words = |data: Words| node(Kind::U32, data.into_flattened(), Vec::new());
    let full = Node {
        count: ids.len(),
        ..node(Kind::Tuple, Vec::new(), vec![words(ids), words(generations)])
    };
    Columns::new(node(Kind::Union, tags, vec![words(steps), full]), handles.len())
}

/// The ids, if the handles are consecutive and of the first generation.
pub(crate) fn consecutive_ids(columns: &Columns) -> Option<Range<u32>> {
    let first = from_columns(columns)?.next().filter(|handle| handle >> 32 == 1)? as u32;
    let steps = columns.root.children[0].data.as_chunks().0;
    let odd = steps.iter().fold(0, |odd, step| odd | u32::from_le_bytes(*step) ^ ONE_UP);
    let all_step = columns.root.data[0] == FULL && steps.len() == columns.len - 1;
    (all_step && odd == 0).then_some(first..first.checked_add(columns.len as u32)?)
}

/// The handles that are stored as steps, and those stored in full. `None` if the columns have
/// another shape.
fn both_kinds(columns: &Columns) -> Option<(impl Iterator<Item = u64>, impl Iterator<Item = u64>)> {
    let [steps, full] = &columns.root.children[..] else { return None };
    let [ids, generations] = &full.children[..] else { return None };
    let kinds = [&columns.root, full, steps, ids, generations].map(|node| node.kind);
    if kinds != [Kind::Union, Kind::Tuple, Kind::U32, Kind::U32, Kind::U32]
        || columns.root.data.len() != columns.len
    {
        return None;
    }
    let [steps, ids, generations] = [steps, ids, generations]
        .map(|node| node.data.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)));
    let mut last = ids.clone().next().unwrap_or(0);
    let stepped = steps.map(move |step| {
        last = last.take_step(step);
        FIRST_GENERATION | u64::from(last)
    });
    let join = |(id, generation)| u64::from(id) | u64::from(generation) << 32;
    Some((stepped, ids.zip(generations).map(join)))
}

/// The reverse of [`to_columns`]; `None` if the columns have another shape.
pub(crate) fn from_columns(columns: &Columns) -> Option<impl Iterator<Item = u64>> {
    let (mut stepped, mut full) = both_kinds(columns)?;
    let tags = columns.root.data.iter();
    Some(tags.map_while(move |&tag| if tag == FULL { full.next() } else { stepped.next() }))
}

/// [`from_columns`] in another order, which needs no branch on each handle's tag.
pub(crate) fn in_any_order(columns: &Columns) -> Option<impl Iterator<Item = u64>> {
    both_kinds(columns).map(|(stepped, full)| stepped.chain(full))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_handles_come_back() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let start = [0, 7, u32::MAX - 3][rng.usize(..3)];
            let in_order = |at| FIRST_GENERATION | u64::from(start.wrapping_add(at));
            let mut handles: Vec<u64> = (0..rng.u32(..12)).map(in_order).collect();
            for _ in 0..rng.usize(..3).min(handles.len()) {
                let at = rng.usize(..handles.len());
                handles[at] = [0, in_order(rng.u32(..20)), rng.u64(..)][rng.usize(..3)];
            }
            let columns = to_columns(&handles);
            assert_eq!(Vec::from_iter(from_columns(&columns).unwrap()), handles);
            let mut unordered = Vec::from_iter(in_any_order(&columns).unwrap());
            unordered.sort_unstable();
            handles.sort_unstable();
            assert_eq!(unordered, handles);
        }
    }

    #[test]
    fn only_the_first_handle_and_strays_are_stored_in_full() {
        let mut handles = [1, 2, 90, 4, 5, 6, 7, 9].map(|id| FIRST_GENERATION | id);
        handles[5] += FIRST_GENERATION;
        let tags = [FULL, STEP, FULL, STEP, STEP, FULL, STEP, STEP];
        assert_eq!(to_columns(&handles).root.data, tags);
    }
}
