//! Finds a flipped bit by trying each, for bytes whose checksum does not tell where it is.

use std::cell::Cell;

use twox_hash::XxHash3_64;

/// The work grows with the square of the length. This much takes a few seconds.
const LONGEST: u64 = 128 << 10;
/// How many bytes one rescue may hash in all.
const BUDGET: u64 = 2 * 8 * LONGEST * LONGEST;
/// A disk loses at least this much at once.
pub(crate) const SECTOR: usize = 512;

/// What is left of the time that a rescue may spend on this.
pub(crate) struct BitSearch {
    left: Cell<u64>,
}

impl BitSearch {
    pub fn new() -> Self {
        Self { left: BUDGET.into() }
    }

    /// One that does not search.
    pub fn none() -> Self {
        Self { left: 0.into() }
    }

    /// `bytes` if they have this XXH3-64 `checksum`, as they are or with one bit flipped back.
    pub fn mend(&self, bytes: &[u8], checksum: [u8; 8]) -> Option<Vec<u8>> {
        let expected = u64::from_le_bytes(checksum);
        if XxHash3_64::oneshot(bytes) == expected {
            return Some(bytes.to_vec());
        }
        let len = bytes.len() as u64;
        if len > LONGEST || has_blank_sector(bytes) {
            return None;
        }
        self.left.set(self.left.get().checked_sub(8 * len * len)?);
        let mut mended = bytes.to_vec();
        for bit in 0..8 * mended.len() {
            mended[bit / 8] ^= 1 << (bit % 8);
            if XxHash3_64::oneshot(&mended) == expected {
                return Some(mended);
            }
            mended[bit / 8] ^= 1 << (bit % 8);
        }
        None
    }
}

/// Whether they have so long a run of zeros that more than a bit is likely to be wrong.
fn has_blank_sector(bytes: &[u8]) -> bool {
    bytes.split(|&byte| byte != 0).any(|zeros| zeros.len() >= SECTOR)
}
