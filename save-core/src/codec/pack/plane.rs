//! One run of bytes, stored in the cheapest way that is not much larger than the best.

use std::borrow::Cow;

use super::zstd::{self, Tuning};
use super::{Compression, Input, Output, narrow};
use crate::Result;
use crate::codec::corrupt;
use crate::codec::varint::{self, take_array, take_bytes};

const CONSTANT: u8 = 0;
/// In the head, to be compressed along with all other heads.
const INLINE: u8 = 1;
const RAW: u8 = 2;
const ZSTD: u8 = 3;
/// Plus 0, 1 or 2: every byte is below 2, 4 or 16, and a plane with 8, 4 or 2 in each byte follows.
const NARROW: u8 = 4;

/// Below this length a zstd frame of its own costs more than it saves.
const SMALL: usize = 1024;
const SMALL_INDEX: usize = 8 << 10;
const LONG_TEXT: usize = 256 << 10;

/// What a plane holds, which decides how hard to look for repeats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    /// Text, tags or anything else.
    Bytes,
    /// One byte of each of many numbers. Short repeats there are mostly chance.
    Numbers,
    /// The same of floats.
    Floats,
}

pub(super) fn write_constant(byte: u8, out: &mut Output) {
    out.head.extend_from_slice(&[CONSTANT, byte]);
}

pub(super) fn write(
    bytes: &[u8],
    content: Content,
    compression: Compression,
    out: &mut Output,
) -> Result<()> {
    if compression == Compression::None {
        write_raw(bytes, out);
    } else if bytes[1..] == bytes[..bytes.len() - 1] {
        write_constant(bytes[0], out);
    } else if let Some(log_bits) = narrow::log_bits(bytes) {
        // zstd spends a whole bit on the likeliest byte, and much time on chance repeats.
        out.head.push(NARROW + log_bits);
        write_wide(&narrow::pack(bytes, log_bits), Content::Numbers, compression, out)?;
    } else {
        write_wide(bytes, content, compression, out)?;
    }
    Ok(())
}

fn write_wide(
    bytes: &[u8],
    content: Content,
    compression: Compression,
    out: &mut Output,
) -> Result<()> {
    if bytes.len() >= SMALL {
        let start = out.body.len();
        let len = append_frame(bytes, tuning(bytes, content), compression, &mut out.body)?;
        if len < bytes.len() - bytes.len() / 64 {
            out.head.push(ZSTD);
            varint::push(&mut out.head, len);
            return Ok(());
        }
        out.body.truncate(start);
    } else if texture(bytes, content) != Texture::Noise {
        out.head.push(INLINE);
        out.head.extend_from_slice(bytes);
        return Ok(());
    }
    write_raw(bytes, out);
    Ok(())
}

fn write_raw(bytes: &[u8], out: &mut Output) {
    out.head.push(RAW);
    out.body.extend_from_slice(bytes);
}

/// Returns the length of the frame. zstd's highest level can lose to a quick tuning on regular
/// data, so [`Compression::Smallest`] tries both.
fn append_frame(
    bytes: &[u8],
    quick: Tuning,
    compression: Compression,
    out: &mut Vec<u8>,
) -> Result<usize> {
    let start = out.len();
    let quick_len = zstd::append_frame(bytes, quick, out)?;
    if compression != Compression::Smallest {
        return Ok(quick_len);
    }
    let thorough_len = zstd::append_frame(bytes, Tuning::Smallest, out)?;
    if thorough_len <= quick_len {
        out.drain(start..start + quick_len);
    } else {
        out.truncate(start + quick_len);
    }
    Ok(quick_len.min(thorough_len))
}

fn tuning(bytes: &[u8], content: Content) -> Tuning {
    match content {
        Content::Bytes if bytes.len() > LONG_TEXT => Tuning::LongText,
        Content::Bytes => Tuning::Text,
        Content::Numbers | Content::Floats => match texture(bytes, content) {
            Texture::Runs => Tuning::Runs,
            Texture::Skewed => Tuning::Skewed,
            Texture::Noise => Tuning::Noise,
        },
    }
}

#[derive(PartialEq, Eq)]
enum Texture {
    /// All bytes are about as frequent.
    Noise,
    /// Some bytes are more frequent than others.
    Skewed,
    /// Neighbours are equal far more often than their frequency explains, or nearly always.
    Runs,
}

/// Judges by how many pairs in a sample are equal.
fn texture(bytes: &[u8], content: Content) -> Texture {
    // Rounding leaves the lowest byte of a float a little uneven. Coding that would save a fortieth
    // of the floats' size, and double the time that compressing and expanding them takes.
    let (samples, most_even) = match content {
        _ if bytes.len() < SMALL => (64, 1.5),
        Content::Floats if bytes.len() >= 4 * SMALL => (480, 2.7),
        _ => (160, 1.5),
    };
    let mut seen = [0u16; 256];
    let mut taken = 0;
    let mut equal_pairs = 0;
    let mut equal_neighbours = 0;
    for pair in bytes.windows(2).step_by((bytes.len() / samples) | 1).take(2 * samples) {
        let seen = &mut seen[usize::from(pair[0])];
        equal_pairs += usize::from(*seen);
        equal_neighbours += usize::from(pair[0] == pair[1]);
        *seen += 1;
        taken += 1;
    }
    let by_frequency = equal_pairs as f32 / (taken * (taken.max(2) - 1) / 2).max(1) as f32;
    let neighbours = equal_neighbours as f32 / taken.max(1) as f32;
    if neighbours > (by_frequency + 0.2).min(0.75) {
        Texture::Runs
    } else if by_frequency > most_even / 256.0 {
        Texture::Skewed
    } else {
        Texture::Noise
    }
}

/// An index as one zstd frame.
pub(crate) fn compress(bytes: &[u8], compression: Compression) -> Result<Vec<u8>> {
    let quick =
        if bytes.len() < SMALL_INDEX { Tuning::SmallIndex } else { tuning(bytes, Content::Bytes) };
    let mut frame = Vec::new();
    append_frame(bytes, quick, compression, &mut frame)?;
    Ok(frame)
}

/// A plane in a block.
#[derive(Clone, Copy)]
pub(super) enum Plane<'a> {
    Constant(u8),
    /// With the base-2 logarithm of the bits that each byte is stored in.
    Stored(Source<'a>, u8),
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Plain(&'a [u8]),
    Zstd(&'a [u8]),
}

impl<'a> Plane<'a> {
    pub(super) fn locate(len: usize, input: &mut Input<'a>) -> Result<Self> {
        let [mut mode] = take_array(&mut input.head)?;
        let mut log_bits = narrow::WHOLE_BYTE;
        if (NARROW..NARROW + narrow::WHOLE_BYTE).contains(&mode) {
            log_bits = mode - NARROW;
            [mode] = take_array(&mut input.head)?;
        }
        let len = narrow::packed_len(len, log_bits);
        let source = match mode {
            CONSTANT if log_bits == narrow::WHOLE_BYTE => {
                return Ok(Self::Constant(take_array::<1>(&mut input.head)?[0]));
            }
            INLINE => Source::Plain(take_bytes(&mut input.head, len)?),
            RAW => Source::Plain(take_bytes(&mut input.body, len)?),
            ZSTD => Source::Zstd(take_bytes(&mut input.body, varint::take(&mut input.head)?)?),
            _ => return Err(corrupt("a plane is stored in an unknown way")),
        };
        Ok(Self::Stored(source, log_bits))
    }

    pub(super) fn constant(&self) -> Option<u8> {
        if let Self::Constant(byte) = self { Some(*byte) } else { None }
    }

    pub(super) fn bytes(self, len: usize) -> Result<Cow<'a, [u8]>> {
        const ZEROS: &[u8] = &[0; super::BLOCK_VALUES];
        let (source, log_bits) = match self {
            Self::Constant(0) if len <= ZEROS.len() => return Ok(ZEROS[..len].into()),
            Self::Constant(byte) => return Ok(vec![byte; len].into()),
            Self::Stored(source, log_bits) => (source, log_bits),
        };
        let stored = match source {
            Source::Plain(bytes) => Cow::Borrowed(bytes),
            Source::Zstd(frame) => {
                zstd::decompress(frame, narrow::packed_len(len, log_bits))?.into()
            }
        };
        Ok(if log_bits == narrow::WHOLE_BYTE {
            stored
        } else {
            narrow::unpack(&stored, log_bits, len).into()
        })
    }

    pub(super) fn copy_to(self, out: &mut [u8]) -> Result<()> {
        match self {
            Self::Stored(Source::Zstd(frame), narrow::WHOLE_BYTE) => {
                zstd::decompress_to(frame, out)?
            }
            _ => out.copy_from_slice(&self.bytes(out.len())?),
        }
        Ok(())
    }
}
