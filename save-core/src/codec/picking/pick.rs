//! Copies some values of a regular node.

use std::ops::Range;

use super::cuts::{Cuts, SHORT, padded};
use crate::Result;
use crate::codec::{Kind, Node};

/// What `node` holds of the outermost values in `ranges`. See [`Cuts::values`] for `values`.
pub(super) fn pick(node: &Node, values: &[usize], ranges: &[Range<usize>]) -> Result<Node> {
    let mut picked = Node { kind: node.kind, name: node.name.clone(), ..Node::default() };
    for range in ranges {
        picked.count += values[range.end] - values[range.start];
    }
    if picked.count == 0 {
        for child in &node.children {
            picked.children.push(pick(child, &[], &[])?);
        }
        return Ok(picked);
    }
    let cuts = Cuts::new(node, values)?;
    if !node.data.is_empty() {
        picked.data.reserve_exact(picked.count * cuts.width + SHORT);
        let data = &padded(&node.data, ranges.len());
        for range in ranges {
            append(&mut picked.data, data, cuts.place(range.clone()));
        }
    }
    for (position, child) in node.children.iter().enumerate() {
        picked.children.push(pick(child, &cuts.of_child(position), ranges)?);
    }
    Ok(picked)
}

/// Adds the bytes of `from` in `range` to `to`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn append(to: &mut Vec<u8>, from: &[u8], range: Range<usize>) {
    match from[range.start..].first_chunk::<SHORT>() {
        Some(more) if range.len() <= SHORT => {
            to.extend_from_slice(more);
            to.truncate(to.len() - SHORT + range.len());
        }
        _ => to.extend_from_slice(&from[range]),
    }
}

/// Leaves picked values with the shape that an encoder would have learnt from them, so that a save
/// does not seem to have a field or a variant that none of its values has.
pub(super) fn forget_unreached(node: &mut Node) {
    match node.kind {
        _ if node.count == 0 => *node = Node { name: node.name.clone(), ..Node::default() },
        Kind::Str | Kind::Bytes => return,
        Kind::Enum => forget_unused_variants(node),
        _ => {}
    }
    for child in &mut node.children {
        forget_unreached(child);
    }
}

fn forget_unused_variants(node: &mut Node) {
    let mut new_tags = Vec::with_capacity(node.children.len());
    let mut used = 0;
    for variant in &node.children {
        new_tags.push(used);
        used += u8::from(variant.count > 0);
    }
    node.children.retain(|variant| variant.count > 0);
    for tag in &mut node.data {
        *tag = new_tags[usize::from(*tag)];
    }
}
