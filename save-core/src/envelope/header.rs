//! The first 256 bytes of a file.

use std::ops::Range;

use bytes::{Buf, BufMut};
use twox_hash::XxHash3_64;

use crate::{Error, ErrorKind, Result};

pub(super) const LEN: usize = 256;
/// The checksums of the metadata, the thumbnail and the body.
pub(super) const PART_CHECKSUMS: Range<usize> = 48..72;
/// What encryption needs; zero otherwise.
pub(super) const SEAL: Range<usize> = 72..248;

pub(super) const MAGIC: &[u8; 8] = b"\x89HSAVE\r\n";
pub(super) const FORMAT: u16 = 2;
const ENCRYPTED: u16 = 1;
pub(super) const CHECKED: Range<usize> = 8..248;
/// An archive that holds a save has its magic further on than this.
const MOST_ADDED_BYTES: usize = 24;
const PART_NAMES: [&str; 3] = ["metadata", "thumbnail", "body"];
const PART_LIMITS: [u64; 3] = [1 << 20, 16 << 20, 1 << 60];

/// The three stretches that follow the header, in order.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Record,
    Thumbnail,
    Body,
}

pub(super) struct Header {
    pub format: u16,
    pub encrypted: bool,
    pub data_version: u32,
    pub saved_at_nanos: u64,
    pub play_time_nanos: u64,
    pub lengths: [u64; 3],
}

impl Header {
    /// The header with its checksums and its seal left zero.
    pub fn encode(&self) -> Result<[u8; LEN]> {
        self.check_lengths()?;
        let mut bytes = [0; LEN];
        let mut out = &mut bytes[..];
        out.put_slice(MAGIC);
        out.put_u16_le(self.format);
        out.put_u16_le(if self.encrypted { ENCRYPTED } else { 0 });
        out.put_u32_le(self.data_version);
        out.put_u64_le(self.saved_at_nanos);
        out.put_u64_le(self.play_time_nanos);
        out.put_uint_le(self.lengths[0], 4);
        out.put_uint_le(self.lengths[1], 4);
        out.put_u64_le(self.lengths[2]);
        Ok(bytes)
    }

    /// Reads the header from the front of a file of `size` bytes.
    pub fn decode(front: &[u8], size: u64) -> Result<Self> {
        let has_magic = front.iter().zip(MAGIC).all(|(found, expected)| found == expected);
        let intact = front.len() >= LEN && checksum(&front[CHECKED]) == front[CHECKED.end..LEN];
        match (has_magic, intact) {
            (true, true) => {}
            (false, false) if is_recognisable(front) => return Err(altered("header")),
            (false, false) => return Err(Error::new(ErrorKind::Foreign, "not a save file")),
            (true, false) if front.len() < LEN => return Err(truncated(size, LEN as u64)),
            _ => return Err(altered("header")),
        }
        let mut fields = &front[CHECKED];
        let format = fields.get_u16_le();
        let flags = fields.get_u16_le();
        if format > FORMAT || flags & !ENCRYPTED != 0 {
            let message = format!(
                "a newer release wrote this file: it has format {format} with flags {flags:#x}, \
                 and this one reads up to format {FORMAT}"
            );
            return Err(Error::new(ErrorKind::NewerFormat, message));
        }
        let header = Self::from_fields(front);
        header.check_lengths()?;
        let expected = LEN as u64 + header.lengths.iter().sum::<u64>();
        if size < expected {
            return Err(truncated(size, expected));
        }
        if size > expected {
            let message = format!("{} bytes follow the end of the save", size - expected);
            return Err(Error::new(ErrorKind::Corrupt, message));
        }
        if format == 0 || (!header.encrypted && front[SEAL].iter().any(|&byte| byte != 0)) {
            return Err(altered("header"));
        }
        Ok(header)
    }

    pub fn from_fields(front: &[u8]) -> Self {
        let mut fields = &front[MAGIC.len()..];
        Self {
            format: fields.get_u16_le(),
            encrypted: fields.get_u16_le() & ENCRYPTED != 0,
            data_version: fields.get_u32_le(),
            saved_at_nanos: fields.get_u64_le(),
            play_time_nanos: fields.get_u64_le(),
            lengths: [fields.get_uint_le(4), fields.get_uint_le(4), fields.get_u64_le()],
        }
    }

    fn check_lengths(&self) -> Result<()> {
        for ((length, limit), name) in self.lengths.into_iter().zip(PART_LIMITS).zip(PART_NAMES) {
            if length > limit {
                let message = format!("the {name} has {length} bytes, and the limit is {limit}");
                return Err(Error::new(ErrorKind::Limit, message));
            }
        }
        Ok(())
    }

    pub fn range(&self, part: Part) -> Range<usize> {
        let end_of = |parts: usize| {
            let end = self.lengths[..parts].iter().fold(LEN as u64, |a, &b| a.saturating_add(b));
            usize::try_from(end).unwrap_or(usize::MAX)
        };
        end_of(part as usize)..end_of(part as usize + 1)
    }

    /// One part of `file`, which must reach that far, after comparing its checksum.
    pub fn checked<'a>(&self, file: &'a [u8], part: Part) -> Result<&'a [u8]> {
        let bytes = &file[self.range(part)];
        if checksum(bytes) != file[checksum_range(part)] {
            return Err(altered(PART_NAMES[part as usize]));
        }
        Ok(bytes)
    }
}

/// Whether a file without the magic was a save all the same.
fn is_recognisable(front: &[u8]) -> bool {
    let right = front.iter().zip(MAGIC).filter(|(found, expected)| found == expected).count();
    right >= MAGIC.len() - 2
        || has_moved_magic(front)
        || front.iter().take(SEAL.start).all(|&byte| byte == 0)
        || is_erased(front)
}

/// Whether a few bytes were added or lost before the end of the magic. The format's number, which
/// no text has, follows it.
fn has_moved_magic(front: &[u8]) -> bool {
    let mut places = front.windows(8).take(MOST_ADDED_BYTES);
    places.any(|bytes| bytes[..6] == MAGIC[2..] && matches!(bytes[6..], [1..=8, 0]))
}

/// Whether it begins with what flash memory gives for a page that it has lost. A disk gives zeros.
pub(crate) fn is_erased(front: &[u8]) -> bool {
    front.starts_with(&[0xFF; SEAL.start])
}

/// Writes the checksum of the header and of each part that lies within `file`.
/// That of the `body` may be known.
pub(super) fn write_checksums(file: &mut [u8], body: Option<u64>) {
    if file.len() < LEN {
        return;
    }
    let header = Header::from_fields(file);
    for part in [Part::Record, Part::Thumbnail, Part::Body] {
        let known = if matches!(part, Part::Body) { body.map(u64::to_le_bytes) } else { None };
        if let Some(sum) = known.or_else(|| file.get(header.range(part)).map(checksum)) {
            file[checksum_range(part)].copy_from_slice(&sum);
        }
    }
    let sum = checksum(&file[CHECKED]);
    file[CHECKED.end..LEN].copy_from_slice(&sum);
}

pub(super) fn checksum_range(part: Part) -> Range<usize> {
    let start = PART_CHECKSUMS.start + 8 * part as usize;
    start..start + 8
}

pub(super) fn checksum(bytes: &[u8]) -> [u8; 8] {
    XxHash3_64::oneshot(bytes).to_le_bytes()
}

fn truncated(size: u64, expected: u64) -> Error {
    Error::new(ErrorKind::Truncated, format_args!("the file ends after {size} of {expected} bytes"))
}

pub(super) fn altered(what: &str) -> Error {
    Error::new(ErrorKind::Corrupt, format_args!("the file's {what} is damaged or was altered"))
}
