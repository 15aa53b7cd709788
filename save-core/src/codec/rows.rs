//! The token stream of a [`Kind::Rows`] column.
//!
//! A value is its kind's byte and then its content; one that nests ends with [`END`].
//! Every token can be stepped over without knowing what encloses it.

use super::varint::{take, take_array, take_bytes};
use super::{Kind, corrupt};
use crate::Result;

/// Closes the innermost open value.
pub(super) const END: u8 = 0xff;
/// Comes before the index of a field's name.
pub(super) const FIELD: u8 = 0xfe;

/// What a pass over the tokens found.
pub(super) struct Survey {
    pub values: usize,
    pub depth: usize,
}

/// Checks the tokens, and calls `on_ref` with the offset of each reference's bits.
pub(super) fn survey(stream: &[u8], mut on_ref: impl FnMut(usize)) -> Result<Survey> {
    let mut found = Survey { values: 0, depth: 0 };
    let mut rest = stream;
    let mut open = 0usize;
    while let Some(&code) = rest.split_off_first() {
        let kind = match code {
            END => {
                open = open.checked_sub(1).ok_or_else(|| corrupt("a row closes twice"))?;
                continue;
            }
            FIELD => {
                take(&mut rest)?;
                continue;
            }
            _ => token_kind(code)?,
        };
        found.values += usize::from(open == 0);
        open += usize::from(kind.nests());
        found.depth = found.depth.max(open);
        let len = match kind {
            Kind::Ref => {
                on_ref(stream.len() - rest.len());
                take_array::<8>(&mut rest)?;
                0
            }
            Kind::Str | Kind::Bytes => take(&mut rest)?,
            Kind::Enum => take(&mut rest).map(|_| 0)?,
            _ => kind.width().unwrap_or(0),
        };
        take_bytes(&mut rest, len)?;
    }
    if open == 0 { Ok(found) } else { Err(corrupt("a row never closes")) }
}

/// The kind of the value that starts with `code`.
#[inline]
pub(super) fn token_kind(code: u8) -> Result<Kind> {
    match Kind::from_code(code) {
        None
        | Some(Kind::Empty | Kind::Sparse | Kind::Union | Kind::Rows | Kind::Levels | Kind::Link) => {
            Err(corrupt("a row holds something that is no value"))
        }
        Some(kind) => Ok(kind),
    }
}
