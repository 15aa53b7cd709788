//! Takes apart a file whose checksums do not all hold.

use std::ops::Range;

use bytes::Bytes;

use super::flips::{BitSearch, SECTOR};
use super::header::{self, CHECKED, Header, MAGIC, Part, altered, checksum, checksum_range};
use super::seal::BodyCipher;
use super::{Meta, ReadOptions, framing};
use crate::{ErrorKind, Result};

/// What is left of a file.
pub(crate) struct Remains {
    /// With defaults for what is lost.
    pub meta: Meta,
    /// The header has the two times and the data version.
    pub has_header: bool,
    /// The record has the rest of the metadata, but for the thumbnail.
    pub has_record: bool,
    pub has_lost_thumbnail: bool,
    /// Whether it is of format 1, which has no table of checksums.
    pub is_format_1: bool,
    /// Whether anything before or after the body had to be put right.
    pub is_mended: bool,
    /// Whether it is encrypted, and its front could not be checked with the key.
    pub is_unauthenticated: bool,
    /// Whether its damaged header says that it is encrypted, and no key opens it.
    pub has_lost_key: bool,
    /// Decrypted, and as much of it as there is. Unless `is_body_located`, this is the whole file.
    pub body: Bytes,
    pub is_body_located: bool,
    pub shifted: Option<Shifted>,
    /// The body as the file has it, and where.
    stored: Bytes,
    range: Range<usize>,
    checksum: [u8; 8],
    cipher: Option<BodyCipher>,
}

/// An unencrypted file that is not as long as its header says. Bytes may have been added or lost
/// anywhere in it.
pub(crate) struct Shifted {
    pub file: Bytes,
    pub body_start: usize,
    /// How much longer or shorter it is.
    pub by: usize,
}

impl Remains {
    /// `others` gives the metadata of other saves, in case this one's is damaged.
    pub fn read(
        file: &Bytes,
        options: &ReadOptions,
        search: &BitSearch,
        others: &dyn Fn() -> Vec<Meta>,
    ) -> Result<Self> {
        let Some(found) = file.get(..header::LEN) else {
            return Err(framing::verify(file).expect_err("no file is shorter than its header"));
        };
        let mended = mend_header(found, search);
        let mut front = mended.clone().unwrap_or_else(|| found.to_vec());
        let header = Header::from_fields(&front);
        let range = header.range(Part::Body);
        if mended.is_some() {
            // This refuses a newer format, and lengths past their limits.
            Header::decode(&front, range.end as u64)?;
        }
        let sum_of = |part| -> [u8; 8] {
            front[checksum_range(part)].try_into().expect("a checksum has 8 bytes")
        };
        let [of_record, of_thumbnail, of_body] =
            [Part::Record, Part::Thumbnail, Part::Body].map(sum_of);
        // Each part proves by its own checksum that it was found, even if the header is damaged.
        let find = |part, sum| search.mend(file.get(header.range(part))?, sum);
        let record = find(Part::Record, of_record).or_else(|| {
            let mut records = others().into_iter().filter_map(|meta| meta.encode_record().ok());
            records.find(|it| checksum(it) == of_record)
        });
        let thumbnail = find(Part::Thumbnail, of_thumbnail).or_else(|| {
            let mut thumbnails = others().into_iter().filter_map(|meta| meta.thumbnail);
            thumbnails.find(|it| checksum(it) == of_thumbnail).map(Vec::from)
        });

        let mut meta = match &record {
            Some(record) => Meta::decode_record(record)?,
            None => Meta::default(),
        };
        if mended.is_some() {
            meta = framing::with_header_fields(meta, &header);
        }
        meta.thumbnail = thumbnail.clone().filter(|it| !it.is_empty()).map(Bytes::from);
        let is_front_whole = mended.is_some() && record.is_some() && thumbnail.is_some();
        front.extend(record.iter().chain(&thumbnail).flatten());

        let cipher = match (header.encrypted, mended.is_some()) {
            (true, true) if is_front_whole => Some(BodyCipher::authenticated(&front, options)?),
            (true, true) => Some(BodyCipher::new(&front, options)?),
            (false, true) => None,
            // The flag may be among what is damaged, so only a key that opens it can tell.
            (_, false) => match BodyCipher::new(&front, options) {
                Err(error) if matches!(error.kind(), ErrorKind::WrongKey | ErrorKind::Limit) => {
                    None
                }
                cipher => Some(cipher?),
            },
        };
        let stored = file.slice(range.start.min(file.len())..range.end.min(file.len()));
        let is_stored_whole = checksum(&stored) == of_body;
        let is_body_located = mended.is_some() || cipher.is_some() || is_stored_whole;
        let body = match &cipher {
            Some(cipher) => cipher.decrypt(&stored, range.len()).into(),
            None if is_body_located => stored.clone(),
            None => file.clone(),
        };
        let by = file.len().abs_diff(range.end);
        let is_shifted = mended.is_some() && cipher.is_none() && by != 0;
        let remains = Self {
            shifted: is_shifted.then(|| Shifted {
                file: file.clone(),
                body_start: range.start,
                by,
            }),
            // A header that was overwritten can have the flag by chance, but hardly a format too.
            has_lost_key: cipher.is_none() && header.encrypted && header.format <= header::FORMAT,
            meta,
            has_header: mended.is_some(),
            has_record: record.is_some(),
            has_lost_thumbnail: thumbnail.is_none(),
            is_format_1: header.format == 1,
            is_mended: (is_front_whole && !file.starts_with(&front))
                || (is_body_located && file.len() > range.end),
            is_unauthenticated: cipher.is_some() && !is_front_whole,
            body,
            is_body_located,
            stored,
            range,
            checksum: of_body,
            cipher,
        };
        // No accident makes a right checksum for bytes whose tags are wrong.
        if is_stored_whole && !remains.confirms(&remains.body) {
            return Err(altered("body"));
        }
        Ok(remains)
    }

    pub fn is_encrypted(&self) -> bool {
        self.cipher.is_some()
    }

    pub fn is_cut_short(&self) -> bool {
        self.is_body_located && self.stored.len() < self.range.len()
    }

    /// Whether the header says that the body had another length than `len`.
    pub fn rules_out_length(&self, len: usize) -> bool {
        self.has_header && !self.is_encrypted() && len != self.range.len()
    }

    /// Whether the body is stored just as it was written.
    pub fn is_body_whole(&self) -> bool {
        checksum(&self.stored) == self.checksum
    }

    /// Whether `body` is the one that was written, by the header's checksum.
    pub fn confirms(&self, body: &[u8]) -> bool {
        match &self.cipher {
            Some(cipher) => checksum(&cipher.encrypt(body)) == self.checksum,
            None => checksum(body) == self.checksum,
        }
    }

    /// The body that was written, if it differs in one bit.
    pub fn body_with_bit_mended(&self, search: &BitSearch) -> Option<Bytes> {
        if !self.is_body_located || self.is_cut_short() {
            return None;
        }
        let stored = search.mend(&self.stored, self.checksum)?;
        Some(match &self.cipher {
            Some(cipher) => cipher.decrypt(&stored, self.range.len()).into(),
            None => stored.into(),
        })
    }

    /// Whether that range of the body touches a sector of the file which has only zeros.
    pub fn touches_blank_sector(&self, range: &Range<usize>) -> bool {
        let in_file = self.range.start + range.start..self.range.start + range.end;
        let mut sectors = in_file.start / SECTOR..in_file.end.div_ceil(SECTOR);
        sectors.any(|sector| {
            let start = (sector * SECTOR).saturating_sub(self.range.start);
            let end = ((sector + 1) * SECTOR - self.range.start).min(self.stored.len());
            // The first and the last can be so short that their zeros mean nothing.
            let bytes = self.stored.get(start..end).unwrap_or_default();
            bytes.len() >= 16 && bytes.iter().all(|&byte| byte == 0)
        })
    }
}

/// The header as it was written, if at most its magic and one other bit are wrong.
fn mend_header(found: &[u8], search: &BitSearch) -> Option<Vec<u8>> {
    let (fields, stated) = (&found[CHECKED], found[CHECKED.end..].try_into().ok()?);
    let wrong_bits = u64::from_le_bytes(checksum(fields)) ^ u64::from_le_bytes(stated);
    let fields =
        if wrong_bits.count_ones() <= 1 { fields.to_vec() } else { search.mend(fields, stated)? };
    Some([&MAGIC[..], &fields, &checksum(&fields)].concat())
}
