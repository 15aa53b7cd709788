//! Turns any name into one that every file system keeps apart from all others.

use crate::{Error, ErrorKind, Result};

/// Escaped threefold and with any suffix, this still fits a file name.
pub(crate) const MAX_BYTES: usize = 72;

/// `name` with each byte outside `a-z0-9-_` written as `%xx`.
pub(crate) fn escape(name: &str) -> Result<String> {
    if name.is_empty() {
        return Err(Error::new(ErrorKind::InvalidName, "the name is empty"));
    }
    if name.len() > MAX_BYTES {
        let message =
            format!("the name has {} bytes of UTF-8; at most {MAX_BYTES} fit", name.len());
        return Err(Error::new(ErrorKind::InvalidName, message));
    }
    let mut escaped = String::with_capacity(name.len());
    for (index, byte) in name.bytes().enumerate() {
        let plain = matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        if plain && !(index == 0 && is_windows_device(name)) {
            escaped.push(byte.into());
        } else {
            escaped += &format!("%{byte:02x}");
        }
    }
    Ok(escaped)
}

/// `name` and then `suffix`, with `name` cut short if both do not fit.
pub(crate) fn with_suffix(name: &str, suffix: &str) -> String {
    let mut end = name.len().min(MAX_BYTES - suffix.len());
    while !name.is_char_boundary(end) {
        end -= 1;
    }
    format!("{}{suffix}", &name[..end])
}

/// The name that [`escape`] turns into `escaped`, if there is one.
pub(crate) fn unescape(escaped: &str) -> Option<String> {
    let mut pieces = escaped.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (hex, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    let name = String::from_utf8(bytes).ok()?;
    (escape(&name).ok()? == escaped).then_some(name)
}

pub(super) fn is_windows_device(name: &str) -> bool {
    matches!(
        name.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    )
}
