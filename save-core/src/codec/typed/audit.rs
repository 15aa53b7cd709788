//! Picks the stored values that need a closer look, has the type load them and write them again,
//! and hands both to a [`Comparison`].
//!
//! That shows what a `Deserializer` cannot see, such as a field that serde's buffer dropped.

use super::compare::{Comparison, Purpose};
use super::inquiry::Inquiry;
use super::{Report, ValueType};
use crate::Result;
use crate::codec::{Columns, Decoder, Handles};

/// Which values of a block are compared.
#[derive(Clone, Copy)]
pub(super) enum Extent<'a> {
    All,
    /// All, unless the type writes them again in the shape that they had.
    IfReshaped,
    /// Those at these ascending indices.
    Only(&'a [usize]),
}

/// What an audit that passed has seen.
#[derive(Default)]
pub(super) struct Audited {
    /// The paths of what the type does not keep.
    pub dropped: Vec<String>,
    /// Whether the type wrote all values again in the shape that they had.
    pub kept_shape: bool,
}

/// Compares the values in `extent` with what the type makes of them.
pub(super) fn audit(
    of: &ValueType,
    handles: &'static Handles,
    purpose: Purpose,
    columns: &Columns,
    extent: Extent<'_>,
    report: &mut Report,
) -> Result<Audited> {
    let mut comparison = Comparison::new(Inquiry::new(of, handles), purpose);
    let stored = Decoder::new(columns, &Some)?;
    let mut kept_shape = false;
    match extent {
        Extent::Only(indices) if indices.len() <= columns.len() / 8 + 8 => {
            let mut next = 0;
            for &index in indices {
                for _ in next..index {
                    stored.reader().walk(&mut drop)?;
                }
                next = index + 1;
                let old = stored.value()?;
                let new = of.reload_one(handles, &old);
                new.and_then(|new| comparison.compare_roots(&old, &new))
                    .inspect_err(|_| report.failed = Some(index))?;
            }
        }
        // With so many, one load of the block is quicker than a load for each.
        Extent::Only(_) | Extent::All | Extent::IfReshaped => {
            let reloaded = of.reload(handles, columns)?;
            kept_shape = reloaded.outline_hash(()) == columns.outline_hash(());
            if kept_shape && (matches!(extent, Extent::IfReshaped) || reloaded == *columns) {
                return Ok(Audited { dropped: Vec::new(), kept_shape });
            }
            let reloaded = Decoder::new(&reloaded, &Some)?;
            for index in 0..columns.len() {
                let (old, new) = (stored.value()?, reloaded.value()?);
                comparison
                    .compare_roots(&old, &new)
                    .inspect_err(|_| report.failed = Some(index))?;
            }
        }
    }
    Ok(Audited { dropped: comparison.into_dropped(), kept_shape })
}
