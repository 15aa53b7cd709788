//! Stands in for `json` when the feature of that name is off.

use crate::body::Body;
use crate::envelope::{Meta, ReadOptions, WriteOptions, is_erased};
use crate::{Error, ErrorKind, Result};

/// Whether a file that starts with `front` is one that the game should say it cannot read, rather
/// than take for damaged or foreign. Zeros and the byte-order marks belong to UTF-8 and UTF-16.
pub(crate) fn is_json(front: &[u8]) -> bool {
    const SKIPPED: &[u8] = b" \t\r\n\0\xef\xbb\xbf\xfe\xff";
    let is_damaged_binary = matches!(front, [_, b'H', b'S', ..]) || is_erased(front);
    !is_damaged_binary && front.iter().find(|byte| !SKIPPED.contains(byte)) == Some(&b'{')
}

pub(crate) fn write(
    _: &Meta,
    _: &Body,
    _: &WriteOptions,
    _: Option<&mut dyn std::io::Write>,
) -> Result<Vec<u8>> {
    Err(left_out())
}

pub(crate) fn read(_: &[u8], _: &ReadOptions) -> Result<(Meta, Body)> {
    Err(left_out())
}

pub(crate) fn read_meta(_: &[u8]) -> Result<Meta> {
    Err(left_out())
}

fn left_out() -> Error {
    Error::new(ErrorKind::Unsupported, "a save in JSON needs the `json` feature, which is off")
}
