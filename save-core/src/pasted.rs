//! A save file as one line of text, for players to copy and paste.
//!
//! The text is base64 between two marks. A reader passes over every character that the form does
//! not use, so it does not matter how a chat or a mail has wrapped, quoted or indented it.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use bytes::Bytes;
use twox_hash::XxHash3_64;

use crate::{Error, ErrorKind, Result, text};

// Nothing here means anything in Markdown. Colons would make emoji, and dots would make links.
const START: &str = "HSAVE1-";
const END: &str = "-ENDSAVE";
/// The part of the header that is all zeros unless the file is encrypted. It would be a third of
/// the text of a small save.
const SEAL: Range<usize> = 72..248;
/// What comes before the file: whether [`SEAL`] is left out, and a checksum, which JSON lacks.
const PREAMBLE_LEN: usize = 5;
/// Members that show a text to be a JSON save, even one that has lost its start or its end.
const JSON_MEMBERS: [&str; 3] = ["\"save-hecs\"", "\"data_version\"", "\"known_keys\""];
/// More letters than a sentence has that mentions both marks.
const LONGEST_MENTION: usize = 120;
const ESCAPE: u8 = 0x1B;
const NOT_ASCII: u8 = 0x80;

/// The bytes of a save file as one line of text, for a player to copy.
///
/// Whatever takes a file takes this text too: [`Snapshot::from_bytes`](crate::Snapshot::from_bytes),
/// the `import` of slots, and `savetool`. It may come back wrapped, indented, quoted or in the middle
/// of a message. Text that has lost its start or its end is [`Truncated`](ErrorKind::Truncated),
/// and any other change is [`Corrupt`](ErrorKind::Corrupt).
///
/// ```
/// use save_hecs::{ErrorKind, Snapshot, file};
///
/// let mut snapshot = Snapshot::default();
/// snapshot.meta_mut().name = "Before the boss".into();
/// let text = file::to_text(&snapshot.to_bytes()?);
///
/// let pasted = format!("Try mine: \"{}\r\n  {}\"", &text[..40], &text[40..]);
/// assert_eq!(Snapshot::from_bytes(pasted.as_bytes())?.meta().name, "Before the boss");
/// let cut_short = Snapshot::from_bytes(text[..40].as_bytes());
/// assert_eq!(cut_short.unwrap_err().kind(), ErrorKind::Truncated);
/// # Ok::<(), save_hecs::Error>(())
/// ```
pub fn to_text(file: &[u8]) -> String {
    let lacks_seal = file.get(SEAL).is_some_and(|seal| seal.iter().all(|&byte| byte == 0));
    let mut payload = vec![u8::from(lacks_seal)];
    payload.extend_from_slice(&checksum(file));
    if lacks_seal {
        payload.extend_from_slice(&file[..SEAL.start]);
        payload.extend_from_slice(&file[SEAL.end..]);
    } else {
        payload.extend_from_slice(file);
    }
    [START, &BASE64_STANDARD_NO_PAD.encode(payload), END].concat()
}

/// The file that `input` is the text of, or else `input` itself.
///
/// # Errors
///
/// [`Truncated`](ErrorKind::Truncated) or [`Corrupt`](ErrorKind::Corrupt) for text that is not as
/// it was written, and [`Syntax`](ErrorKind::Syntax) for the text of several different saves.
pub fn to_file(input: Bytes) -> Result<Bytes> {
    Ok(decode(&input)?.map_or(input, Bytes::from))
}

/// The file that `input` is the text of. `None` if it is no such text.
pub(crate) fn decode(input: &[u8]) -> Result<Option<Vec<u8>>> {
    let Some(letters) = letters(input) else { return Ok(None) };
    let rest = after_start(&letters)?;
    let end = find(rest, END).ok_or_else(|| cut_short("end", "end", END))?;
    match BASE64_STANDARD_NO_PAD.decode(&rest[..end]).ok().and_then(unpack) {
        Some((file, expected)) if checksum(&file) == expected => Ok(Some(file)),
        _ => Err(Error::new(
            ErrorKind::Corrupt,
            "the save's text is damaged: characters in it were changed, added or lost",
        )),
    }
}

/// [`decode`] for a rescue: the file with whatever damage it has, as far as the text goes.
#[cfg(feature = "rescue")]
pub(crate) fn decode_damaged(input: &[u8]) -> Result<Option<Vec<u8>>> {
    let Some(letters) = letters(input) else { return Ok(None) };
    let mut digits = after_start(&letters)?.to_vec();
    digits.truncate(find(&digits, END).unwrap_or(digits.len()));
    // Any digit will do for a wrong character, as long as the others keep their places.
    for digit in digits.iter_mut().filter(|digit| **digit == b'-') {
        *digit = b'A';
    }
    let len = digits.len() * 3 / 4;
    digits.resize(digits.len().next_multiple_of(4), b'A');
    let mut payload = BASE64_STANDARD_NO_PAD.decode(digits).map_err(crate::error::corrupt)?;
    payload.truncate(len);
    unpack(payload).map_or_else(|| decode(input), |(file, _)| Ok(Some(file)))
}

/// What follows the start mark of the one save in `letters`.
fn after_start(letters: &[u8]) -> Result<&[u8]> {
    let mut pieces = Vec::new();
    let mut rest = letters;
    while let Some(start) = find(rest, START) {
        rest = &rest[start + START.len()..];
        let piece = &rest[..find(rest, START).unwrap_or(rest.len())];
        pieces.push(&piece[..find(piece, END).map_or(piece.len(), |end| end + END.len())]);
    }
    let mut saves = pieces.iter().copied().filter(|piece| is_save(piece));
    let Some(save) = saves.next() else {
        // It is too short or too damaged to tell from a mention.
        let longest = pieces.iter().copied().max_by_key(|piece| piece.len());
        return longest.ok_or_else(|| cut_short("start", "begin", START));
    };
    // A reply may quote the same save again.
    if saves.any(|other| other != save) {
        return Err(Error::new(ErrorKind::Syntax, "the text holds several saves; paste only one"));
    }
    Ok(save)
}

/// Whether the `piece` after a start mark is a save, whole or not, rather than the rest of a
/// sentence that mentions the mark.
fn is_save(piece: &[u8]) -> bool {
    let front = piece.get(..8).and_then(|digits| BASE64_STANDARD_NO_PAD.decode(digits).ok());
    matches!(front.as_deref(), Some([0 | 1, _, _, _, _, 0x89 | b'{']))
        || (piece.len() > LONGEST_MENTION && piece.ends_with(END.as_bytes()))
}

/// Whether a file that begins with `front` is the text of a save.
pub(crate) fn is_text(front: &[u8]) -> bool {
    letters(front).is_some()
}

/// The characters of `input` that the form uses. `None` unless it has one of the marks.
fn letters(input: &[u8]) -> Option<Vec<u8>> {
    // An ordinary load must not pay for a pass over the whole file.
    let start = input.trim_ascii_start();
    match start {
        [0x89, ..] => return None,
        [b'{', rest @ ..] if rest.trim_ascii_start().starts_with(JSON_MEMBERS[0].as_bytes()) => {
            return None;
        }
        _ => {}
    }
    // UTF-16 without a byte-order mark has a zero beside each letter.
    let mut text = text::decode_lossy(input).0.into_owned().into_bytes();
    text.retain(|&byte| byte != 0);
    let is_rtf = start.starts_with(b"{\\rtf");

    let mut letters = Vec::new();
    // Before which of them there was a character that is not ASCII.
    let mut gaps = Vec::new();
    let (mut has_mark, mut is_in_braces) = (false, false);
    let mut rest = &text[..];
    while let Some((&first, after)) = rest.split_first() {
        let (byte, skipped) = match first {
            b'\\' if is_rtf => rtf_control(after),
            b'\\' => json_escape(after),
            _ => (first, 0),
        };
        rest = &after[skipped..];
        match byte {
            b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' | b'-' => {
                letters.push(byte);
                has_mark |= mend_marks(&mut letters, &gaps);
            }
            NOT_ASCII.. if gaps.last() != Some(&letters.len()) => gaps.push(letters.len()),
            b'{' if !has_mark => is_in_braces = true,
            ESCAPE if terminal_code_len(rest) > 0 => rest = &rest[terminal_code_len(rest)..],
            // This is a damaged binary file. A mark further on would be that of another save,
            // which the game keeps in a string.
            1..=8 | 14..=31 if !has_mark => return None,
            _ => {}
        }
    }
    // The same goes for a mark within a JSON save.
    if !has_mark || (is_in_braces && JSON_MEMBERS.iter().any(|it| find(&text, it).is_some())) {
        return None;
    }
    Some(letters)
}

/// Whether the last of `letters` has completed a mark, which is then spelled right.
///
/// A word processor may have changed its case, or made a dash of its hyphen. Each encoding has its
/// own dashes, so any of the `gaps` will do for one.
fn mend_marks(letters: &mut Vec<u8>, gaps: &[usize]) -> bool {
    let ends_with = |letters: &[u8], word: &str| {
        letters[letters.len().saturating_sub(word.len())..].eq_ignore_ascii_case(word.as_bytes())
    };
    let [start_word, end_word] = [&START[..START.len() - 1], &END[1..]];
    let last = letters.len() - 1;
    if ends_with(&letters[..last], start_word) {
        if letters[last] != b'-' {
            if gaps.last() != Some(&last) {
                return false;
            }
            letters.insert(last, b'-');
        }
        letters[last - start_word.len()..last].make_ascii_uppercase();
        return true;
    }
    if ends_with(letters, end_word) {
        let word = letters.len() - end_word.len();
        if !letters[..word].ends_with(b"-") {
            if gaps.binary_search(&word).is_err() {
                return false;
            }
            letters.insert(word, b'-');
        }
        letters[word..].make_ascii_uppercase();
        return true;
    }
    false
}

/// How many bytes `after` an escape are a terminal's code, such as a colour in a log.
fn terminal_code_len(after: &[u8]) -> usize {
    let [b'[' | b'(', rest @ ..] = after else { return 0 };
    let numbers = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'?')).count();
    if rest.get(numbers).is_some_and(u8::is_ascii_alphabetic) { numbers + 2 } else { 0 }
}

/// The character that a backslash before `after` stands for in a JSON string, or one that is
/// as useless to the form, and how many bytes of `after` spell it.
fn json_escape(after: &[u8]) -> (u8, usize) {
    match after {
        [b'n' | b'r' | b't' | b'\\', ..] => (b' ', 1),
        [b'u', digits @ ..] => {
            let digits = digits.get(..4).and_then(|digits| str::from_utf8(digits).ok());
            match digits.and_then(|digits| u16::from_str_radix(digits, 16).ok()) {
                Some(code) if code == u16::from(ESCAPE) => (ESCAPE, 5),
                Some(code) => (u8::try_from(code).unwrap_or(NOT_ASCII).max(b' '), 5),
                None => (b' ', 0),
            }
        }
        _ => (b' ', 0),
    }
}

/// The same for the control word of RTF at the start of `after`, such as `par`, `fi-360` or `'a0`.
fn rtf_control(after: &[u8]) -> (u8, usize) {
    if let [b'\'', _, _, ..] = after {
        return (NOT_ASCII, 3);
    }
    let name = after.iter().take_while(|byte| byte.is_ascii_lowercase()).count();
    let sign = usize::from(name > 0 && matches!(after[name..], [b'-', b'0'..=b'9', ..]));
    let digits = after[name + sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_dash = matches!(&after[..name], b"endash" | b"emdash" | b"u");
    (if is_dash { NOT_ASCII } else { b' ' }, name + sign + digits)
}

fn find(letters: &[u8], mark: &str) -> Option<usize> {
    letters.windows(mark.len()).position(|window| window == mark.as_bytes())
}

/// The file in `payload`, and the checksum that it should have.
fn unpack(payload: Vec<u8>) -> Option<(Vec<u8>, [u8; 4])> {
    let ([lacks_seal, expected @ ..], rest) = payload.split_first_chunk::<PREAMBLE_LEN>()?;
    let file = match lacks_seal {
        0 => rest.to_vec(),
        1 => {
            let (before, after) = rest.split_at_checked(SEAL.start)?;
            [before, &[0; SEAL.end - SEAL.start], after].concat()
        }
        _ => return None,
    };
    Some((file, *expected))
}

fn checksum(file: &[u8]) -> [u8; 4] {
    (XxHash3_64::oneshot(file) as u32).to_le_bytes()
}

fn cut_short(part: &str, verb: &str, mark: &str) -> Error {
    let message = format!(
        "the save's text is cut short: its {part} is missing, and it should {verb} with `{mark}`"
    );
    Error::new(ErrorKind::Truncated, message)
}
