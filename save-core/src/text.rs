//! Files that people edit, as text.

use std::borrow::Cow;

use crate::{Error, ErrorKind, Result};

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark as Windows writes it.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units)
            .map(Cow::Owned)
            .map_err(|error| Error::new(ErrorKind::Syntax, error))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            str::from_utf8(rest).map(Into::into).map_err(|error| {
                let line = rest[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
                Error::new(
                    ErrorKind::Syntax,
                    format_args!("line {line} is not UTF-8; save the file as that"),
                )
            })
        }
    }
}
