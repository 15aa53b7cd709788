//! Gets the piece that has a certain checksum, from the damaged body or from a backup.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::slice;

use bytes::Bytes;

use super::sources::Sources;
use crate::checksums::{Checksum, checksum};

/// The polynomial of CRC-32, lowest bit first.
const POLYNOMIAL: u32 = 0xEDB8_8320;

/// What a piece is. Only pieces with the same label are compared, so that no two of the thousands
/// in a save and its backups have one checksum by chance.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Label {
    Opening,
    Listing,
    Scene(String),
    Index,
    /// With the key of its column.
    Block(String),
}

pub(super) struct Finder<'a> {
    body: &'a Bytes,
    sources: Option<&'a Sources<'a>>,
    /// Other damage can look like one flipped bit, so what this gives must be confirmed.
    pub may_flip: bool,
    /// How many bytes were added or lost somewhere. A piece may lie so far from its place.
    pub shift: usize,
    /// Each piece that did not come from the body as it is, with its offset.
    pub patches: Vec<(usize, Bytes)>,
    pub backups_used: BTreeSet<PathBuf>,
}

impl<'a> Finder<'a> {
    pub fn new(body: &'a Bytes, sources: Option<&'a Sources<'a>>) -> Self {
        Self {
            body,
            sources,
            may_flip: false,
            shift: 0,
            patches: Vec::new(),
            backups_used: BTreeSet::new(),
        }
    }

    pub fn body(&self) -> &'a Bytes {
        self.body
    }

    /// The piece that should lie in `range`.
    pub fn find(&mut self, label: Label, range: Range<usize>, expected: Checksum) -> Option<Bytes> {
        if let Some(found) = self.body.get(range.clone()) {
            if checksum(found) == expected {
                return Some(self.body.slice(range));
            }
            if self.may_flip
                && let Some(mended) = with_bit_flipped(found, expected)
            {
                self.patches.push((range.start, mended.clone()));
                return Some(mended);
            }
        }
        if let Some(found) = self.find_shifted(&range, expected) {
            return Some(found);
        }
        let is_same = |bytes: &Bytes| bytes.len() == range.len() && checksum(bytes) == expected;
        let (path, bytes) = self.sources?.pieces(&label).find(|(_, bytes)| is_same(bytes))?;
        self.backups_used.insert(path.clone());
        self.patches.push((range.start, bytes.clone()));
        Some(bytes.clone())
    }

    fn find_shifted(&self, range: &Range<usize>, expected: Checksum) -> Option<Bytes> {
        if self.shift == 0 {
            return None;
        }
        let starts = [range.start.checked_sub(self.shift), range.start.checked_add(self.shift)];
        for start in starts.into_iter().flatten() {
            let found = self.body.get(start..).and_then(|rest| rest.get(..range.len()));
            if let Some(found) = found.filter(|found| checksum(found) == expected) {
                return Some(self.body.slice_ref(found));
            }
        }
        None
    }

    /// [`Finder::find`] for a piece that has the next of `checksums`, unless it is empty.
    pub fn find_next(
        &mut self,
        label: Label,
        range: Range<usize>,
        checksums: &mut slice::Iter<'_, Checksum>,
    ) -> Option<Bytes> {
        if range.is_empty() && range.end < usize::MAX {
            return Some(Bytes::new());
        }
        self.find(label, range, *checksums.next()?)
    }
}

/// `bytes` with the one bit flipped that gives them the `expected` checksum.
///
/// A CRC is linear: flipping a bit changes it by an amount that depends only on how many bits
/// follow. So this goes back from the last bit, and works out each amount from the one before.
fn with_bit_flipped(bytes: &[u8], expected: Checksum) -> Option<Bytes> {
    let difference = u32::from_le_bytes(checksum(bytes)) ^ u32::from_le_bytes(expected);
    let mut change = POLYNOMIAL;
    for bit in (0..8 * bytes.len()).rev() {
        if change == difference {
            let mut mended = bytes.to_vec();
            mended[bit / 8] ^= 1 << (bit % 8);
            return Some(mended.into());
        }
        change = (change >> 1) ^ if change & 1 == 1 { POLYNOMIAL } else { 0 };
    }
    None
}
