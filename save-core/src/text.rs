//! Files that people edit: their bytes as text, and the place of a mistake in them.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use crate::{Error, ErrorKind, Result};

/// How many characters are quoted on either side of a mistake. A file may be one huge line.
const CONTEXT: usize = 40;

/// The text of a file in UTF-8 or, after a byte-order mark, in UTF-16, and whether any bytes
/// had to be replaced by U+FFFD.
#[cfg(all(feature = "fields", not(target_family = "wasm")))]
pub(crate) fn decode_lossy(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _encoding, had_errors) = encoding_rs::UTF_8.decode(bytes);
    (text, had_errors)
}

/// The same with the standard library alone. encoding_rs links the tables of every encoding that it
/// knows, which would add about 130 kB to the gzipped download.
#[cfg(not(all(feature = "fields", not(target_family = "wasm"))))]
pub(crate) fn decode_lossy(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    if let [first @ 0xff, 0xfe, rest @ ..] | [first @ 0xfe, 0xff, rest @ ..] = bytes {
        let unit = if *first == 0xff { u16::from_le_bytes } else { u16::from_be_bytes };
        let mut text = String::new();
        let mut had_errors = !rest.len().is_multiple_of(2);
        for c in char::decode_utf16(rest.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]))) {
            had_errors |= c.is_err();
            text.push(c.unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        return (text.into(), had_errors);
    }
    let text = String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let had_errors = matches!(text, Cow::Owned(_));
    (text, had_errors)
}

/// The text of a file.
///
/// # Errors
///
/// [`ErrorKind::Syntax`], quoting the line, if it is in another encoding.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, had_errors) = decode_lossy(bytes);
    if had_errors {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        return Err(wrong_encoding().prefixed(Position::new(&text, offset)));
    }
    Ok(text)
}

/// [`decode`] for a key or a passphrase, of which an error must quote nothing.
pub fn decode_secret(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match decode_lossy(bytes) {
        (text, false) => Ok(text),
        (_, true) => Err(wrong_encoding()),
    }
}

fn wrong_encoding() -> Error {
    Error::new(ErrorKind::Syntax, "the text is not UTF-8; save the file as that")
}

/// A place in a text. It displays on one line, with `>>` before the character:
///
/// ```text
/// line 3 column 11, at `“` (U+201C) in `"name": >>“Ada”,`
/// ```
pub(crate) struct Position<'a> {
    text: &'a str,
    offset: usize,
}

impl<'a> Position<'a> {
    /// The character that the byte at `offset` is part of, or else the end of the text.
    pub(crate) fn new(text: &'a str, offset: usize) -> Self {
        let mut offset = offset.min(text.len());
        while !text.is_char_boundary(offset) {
            offset -= 1;
        }
        Self { text, offset }
    }

    /// The place without any of the text, for a file that holds a secret. A character that
    /// nobody can see there is named all the same.
    #[cfg(all(feature = "encryption", not(target_family = "wasm")))]
    pub(crate) fn without_quote(&self) -> String {
        let (line, column) = self.line_and_column();
        match self.text[self.offset..].chars().next() {
            Some(c) if c == ' ' || is_invisible(c) => {
                format!("line {line} column {column}, at U+{:04X}", u32::from(c))
            }
            _ => format!("line {line} column {column}"),
        }
    }

    fn line_and_column(&self) -> (usize, usize) {
        let before = &self.text[..self.offset];
        let on_this_line = before.rsplit('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, on_this_line.chars().count() + 1)
    }
}

impl Display for Position<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before, after) = self.text.split_at(self.offset);
        let left = before.rsplit('\n').next().unwrap_or_default();
        let right = after.lines().next().unwrap_or_default();
        let (line, column) = self.line_and_column();
        write!(f, "line {line} column {column}, at ")?;

        match right.chars().next() {
            None if after.is_empty() => f.write_str("the end of the text")?,
            None => f.write_str("the end of the line")?,
            Some(c) if c.is_ascii_graphic() => write!(f, "`{c}`")?,
            Some(c) if c == ' ' || is_invisible(c) => write!(f, "U+{:04X}", u32::from(c))?,
            // It may be the twin of an ASCII character, as a curly quote or a minus sign is.
            Some(c) => write!(f, "`{c}` (U+{:04X})", u32::from(c))?,
        }

        f.write_str(" in `")?;
        let left = left.trim_start_matches([' ', '\t']);
        match left.char_indices().nth_back(CONTEXT) {
            Some((cut, c)) => write!(f, "...{}", Visible(&left[cut + c.len_utf8()..]))?,
            None => Visible(left).fmt(f)?,
        }
        f.write_str(">>")?;
        match right.char_indices().nth(CONTEXT) {
            Some((cut, _)) => write!(f, "{}...`", Visible(&right[..cut])),
            None => write!(f, "{}`", Visible(right)),
        }
    }
}

/// Text with each invisible character spelled as its code point.
struct Visible<'a>(&'a str);

impl Display for Visible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.chars() {
            if is_invisible(c) {
                write!(f, "<U+{:04X}>", u32::from(c))?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// Whether `c` is a control, an unusual space, a direction mark or the like. Outside ASCII,
/// those are the characters that `Debug` escapes.
fn is_invisible(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_control() } else { c.escape_debug().len() > 1 }
}
