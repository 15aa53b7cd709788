//! Checks columns once, for a holder that will read them where no error can be returned.

use super::{Columns, Kind, Node, Value};
use crate::Result;

/// A file can have a larger shape than an encoder can write again.
const MOST_NODES: usize = 512;

impl Columns {
    /// A copy whose [`Columns::to_values`] cannot fail, since the memory for that is paid for and
    /// every value can be read. `None` if that is not sure to take less than `most` bytes.
    pub(crate) fn readable_copy(&self, most: usize) -> Result<Option<Self>> {
        let is_open = |node: &Node| matches!(node.kind, Kind::Rows | Kind::Levels | Kind::Link);
        if self.root.any(&is_open) || count_nodes(&self.root) > MOST_NODES {
            return Ok(None);
        }
        let bytes = most_as_values(&self.root).saturating_add(self.len * size_of::<[Value; 3]>());
        // This is an upper bound. Where the limits do not allow it, they may allow the real size.
        if bytes > most || self.account.meter().add(bytes).is_err() {
            return Ok(None);
        }
        // Unpacking has checked all else.
        let has_text_to_check = |node: &Node| match node.kind {
            Kind::Str => !node.children[0].data.is_ascii(),
            kind => kind == Kind::Char,
        };
        if self.root.any(&has_text_to_check) {
            self.verify()?;
        }
        Ok(Some(Self::new(self.root.clone(), self.len)))
    }
}

fn count_nodes(node: &Node) -> usize {
    1 + node.children.iter().map(count_nodes).sum::<usize>()
}

/// The most bytes that the values of `node` take as [`Value`]s.
fn most_as_values(node: &Node) -> usize {
    // One with the name of its field, and what an allocator takes besides.
    let mut bytes = node.len().saturating_mul(size_of::<Value>() + 32);
    for child in &node.children {
        let is_text = matches!(node.kind, Kind::Str | Kind::Bytes);
        bytes =
            bytes.saturating_add(if is_text { child.data.len() } else { most_as_values(child) });
    }
    bytes
}
