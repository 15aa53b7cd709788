//! Reads a section of which only some bytes can be trusted.

use bytes::Bytes;

use super::{BlockEntry, Index, open};
use crate::Result;
use crate::codec::MAX_DEPTH;
use crate::section::{Limits, Section};

impl Index<'_> {
    /// Each block with the key of its column, which is empty for the handles.
    fn blocks_mut(&mut self) -> Vec<(&str, &mut BlockEntry)> {
        let mut blocks = Vec::from_iter(self.handles.iter_mut().map(|block| ("", block)));
        for column in &mut self.columns {
            blocks.extend(column.blocks.iter_mut().map(|block| (&*column.info.key, block)));
        }
        blocks
    }
}

/// The key and the length of each block's body, in the section whose index ends `front`.
pub(crate) fn body_lengths(front: &Bytes) -> Result<Vec<(String, usize)>> {
    let (mut index, _) = open(front, MAX_DEPTH)?;
    Ok(index.blocks_mut().into_iter().map(|(key, block)| (key.to_owned(), block.body)).collect())
}

/// The section whose index ends `front`, and whose blocks have these `bodies`. The caller must take
/// out those that have none.
pub(crate) fn with_bodies(
    front: &Bytes,
    bodies: &[Option<Bytes>],
    limits: Limits,
) -> Result<Section> {
    let (mut index, mut source) = open(front, MAX_DEPTH.min(limits.depth as usize))?;
    let mut whole = Vec::new();
    for ((_, block), body) in index.blocks_mut().into_iter().zip(bodies) {
        match body {
            Some(body) => whole.extend_from_slice(body),
            None => block.body = 0,
        }
    }
    source.bodies = whole.into();
    source.budget = Some(limits.for_untyped_values(index.rows, index.weight()));
    let section = index.into_section(source)?;
    limits.check(&section)?;
    Ok(section)
}
