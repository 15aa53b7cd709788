//! One stream as chunks, and a chunk of numbers as byte planes.
//!
//! Byte `n` of every value goes to plane `n`. The high planes of a game's numbers are
//! constant or nearly so, and the low ones are noise that is not worth compressing.

use std::borrow::Cow;

use super::plane::{self, Plane};
use super::word::{self, Word};
use super::{Compression, Input, Output};
use crate::Result;
use crate::codec::varint::{take_array, take_bytes};
use crate::codec::{Kind, corrupt};
use crate::parallel::Threads;

/// A stream up to this long lies in the head as it is.
const TINY: usize = 32;
const CHUNK_BYTES: usize = 1 << 20;
/// Memory is taken this much at a time, so that a lie fails before much is taken.
const WAVE_BYTES: usize = 128 << 20;
const SAMPLES: usize = 32;

const WHOLE: u8 = 0;
const PLANES: u8 = 1;
/// The planes hold each value's difference from the one before.
const DELTA: u8 = 2;
/// One value is common. A bitmap says where the others are, and the planes hold only those.
const COMMON: u8 = 3;

pub(super) fn write_stream(
    data: &[u8],
    kind: Kind,
    compression: Compression,
    threads: Threads,
    out: &mut Output,
) -> Result<()> {
    if data.len() <= TINY {
        out.head.extend_from_slice(data);
        return Ok(());
    }
    if data.len() <= CHUNK_BYTES {
        return write_chunk(data, kind, compression, out);
    }
    let chunks = threads.try_map(data.chunks(CHUNK_BYTES).collect(), |chunk| {
        let mut out = Output::default();
        write_chunk(chunk, kind, compression, &mut out).map(|()| out)
    })?;
    out.add_parts(chunks);
    Ok(())
}

fn write_chunk(data: &[u8], kind: Kind, compression: Compression, out: &mut Output) -> Result<()> {
    let integers = !matches!(kind, Kind::F32 | Kind::F64);
    let width = if compression == Compression::None { None } else { kind.width() };
    match width {
        Some(2) => write_words::<u16, 2>(data, integers, compression, out),
        Some(4) => write_words::<u32, 4>(data, integers, compression, out),
        Some(8 | 16) => write_words::<u64, 8>(data, integers, compression, out),
        _ => {
            out.head.push(WHOLE);
            plane::write(data, plane::Content::Bytes, compression, out)
        }
    }
}

fn write_words<W: Word<N>, const N: usize>(
    data: &[u8],
    integers: bool,
    compression: Compression,
    out: &mut Output,
) -> Result<()> {
    let mut values = Cow::Borrowed(data.as_chunks::<N>().0);
    let mut differing = W::differing_bits(&values);
    let varying = (0..N).filter(|&plane| differing.byte(plane) != 0).count();
    if integers && varying > 0 && steps_are_smaller::<W, N>(&values) {
        out.head.push(DELTA);
        out.head.extend_from_slice(&values[0]);
        let step = |(before, value): (&[u8; N], &[u8; N])| {
            W::load(*value).step_from(W::load(*before)).store()
        };
        values = values.iter().zip(&values[1..]).map(step).collect();
    } else if let Some(common) = common_value::<W, N>(&values, varying) {
        out.head.push(COMMON);
        out.head.extend_from_slice(&common.store());
        let (bitmap, others) = word::leave_out(&values, common);
        plane::write(&bitmap, plane::Content::Numbers, compression, out)?;
        values = others.into();
    } else {
        out.head.push(PLANES);
    }
    if let Cow::Owned(values) = &values {
        differing = W::differing_bits(values);
    }

    let content = if integers { plane::Content::Numbers } else { plane::Content::Floats };
    let mut bytes = Vec::new();
    for plane in 0..N {
        if differing.byte(plane) == 0 {
            plane::write_constant(values.first().map_or(0, |first| first[plane]), out);
        } else {
            word::split::<W, N>(&values, plane, &mut bytes);
            plane::write(&bytes, content, compression, out)?;
        }
    }
    Ok(())
}

/// Evenly spread positions, each with one before it. The stride is odd to miss common periods.
fn sample(len: usize) -> impl Iterator<Item = usize> {
    (1..len).step_by((len / SAMPLES) | 1)
}

fn steps_are_smaller<W: Word<N>, const N: usize>(values: &[[u8; N]]) -> bool {
    let at = |index: usize| W::load(values[index]);
    let bits = |word: W| i64::from(u64::BITS - word.into().leading_zeros());
    let middle = at(values.len() / 2);
    let saved = |index| {
        let plain = bits(at(index).step_from(middle)).min(bits(at(index)));
        // Steps carry the noise of two values, so they must win by a margin.
        plain - bits(at(index).step_from(at(index - 1))) - 2
    };
    // zstd finds runs by itself, and finds more of them without steps.
    sample(values.len()).filter(|&index| values[index] != values[index - 1]).map(saved).sum::<i64>()
        > 0
}

/// A value that makes up enough of a sample to be worth leaving out of the `varying` planes.
fn common_value<W: Word<N>, const N: usize>(values: &[[u8; N]], varying: usize) -> Option<W> {
    if varying == 0 || N == 2 {
        return None;
    }
    let mut samples = [W::default(); 2 * SAMPLES];
    let taken = samples
        .iter_mut()
        .zip(sample(values.len()))
        .map(|(slot, index)| *slot = W::load(values[index]))
        .count();
    let samples = &samples[..taken];
    let share = |candidate: &W| samples.iter().filter(|sample| *sample == candidate).count();
    let common = samples.iter().step_by(3).copied().max_by_key(share)?;
    let eighths = if varying == 1 { 5 } else { 2 };
    (8 * share(&common) >= eighths * taken.max(16)).then_some(common)
}

/// A chunk whose planes are located but not yet expanded.
pub(super) struct Chunk<'a> {
    mode: u8,
    /// The bytes in each value, and in all of them.
    width: usize,
    bytes: usize,
    /// The first value for [`DELTA`], the common one for [`COMMON`].
    base: &'a [u8],
    bitmap: Cow<'a, [u8]>,
    planes: [Plane<'a>; 8],
    /// The length of each plane.
    len: usize,
}

/// Whether a stream of `len` bytes is one [`Chunk`].
pub(super) fn is_one_chunk(len: usize) -> bool {
    (TINY + 1..=CHUNK_BYTES).contains(&len)
}

pub(super) fn read_stream(
    len: usize,
    kind: Kind,
    input: &mut Input<'_>,
    threads: Threads,
) -> Result<Vec<u8>> {
    if len <= TINY {
        return Ok(take_bytes(&mut input.head, len)?.to_vec());
    }
    if is_one_chunk(len) {
        return Chunk::locate(len, kind, input)?.expand();
    }
    let mut data = Vec::new();
    while data.len() < len {
        let start = data.len();
        let end = len.min(start.saturating_add(WAVE_BYTES));
        let mut chunks = Vec::new();
        for at in (start..end).step_by(CHUNK_BYTES) {
            chunks.push(Chunk::locate(CHUNK_BYTES.min(end - at), kind, input)?);
        }
        // Fresh zeroed memory costs nothing until it is written, which `resize` would do.
        if start == 0 {
            data = vec![0; end];
        }
        data.resize(end, 0);
        let jobs = chunks.into_iter().zip(data[start..].chunks_mut(CHUNK_BYTES)).collect();
        threads.try_map(jobs, |(chunk, out)| chunk.expand_to(out))?;
    }
    Ok(data)
}

impl<'a> Chunk<'a> {
    pub(super) fn locate(bytes: usize, kind: Kind, input: &mut Input<'a>) -> Result<Self> {
        let width = kind.width().unwrap_or(1).min(8);
        let [mode] = take_array(&mut input.head)?;
        let mut chunk = Self {
            mode,
            width,
            bytes,
            base: &[],
            bitmap: Cow::default(),
            planes: [Plane::Constant(0); 8],
            len: bytes / width,
        };
        let mut planes = width;
        match mode {
            WHOLE => (planes, chunk.len) = (1, bytes),
            PLANES if width > 1 => {}
            DELTA | COMMON if width > 1 => chunk.base = take_bytes(&mut input.head, width)?,
            _ => return Err(corrupt("a chunk has an unknown layout")),
        }
        if mode == DELTA {
            chunk.len -= 1;
        } else if mode == COMMON {
            let len = chunk.len.div_ceil(8);
            chunk.bitmap = Plane::locate(len, input)?.bytes(len)?;
            chunk.len = word::count_ones(&chunk.bitmap);
        }
        for plane in &mut chunk.planes[..planes] {
            *plane = Plane::locate(chunk.len, input)?;
        }
        Ok(chunk)
    }

    pub(super) fn expand(&self) -> Result<Vec<u8>> {
        let len = self.bytes;
        Ok(match self.width {
            _ if self.mode == WHOLE => self.planes[0].bytes(len)?.into_owned(),
            2 => self.words::<u16, 2>(len / 2)?.into_flattened(),
            4 => self.words::<u32, 4>(len / 4)?.into_flattened(),
            _ => self.words::<u64, 8>(len / 8)?.into_flattened(),
        })
    }

    fn expand_to(&self, out: &mut [u8]) -> Result<()> {
        if self.mode == WHOLE {
            return self.planes[0].copy_to(out);
        }
        self.expand().map(|bytes| out.copy_from_slice(&bytes))
    }

    fn words<W: Word<N>, const N: usize>(&self, len: usize) -> Result<Vec<[u8; N]>> {
        let base = self.base.try_into().unwrap_or([0; N]);
        let mut words = Vec::with_capacity(self.len + word::SPARE);
        words.extend((self.mode == DELTA).then_some(base));
        self.join_planes::<W, N>(&mut words)?;
        if self.mode == DELTA {
            let mut value = W::load(base);
            for step in &mut words[1..] {
                value = value.take_step(W::load(*step));
                *step = value.store();
            }
        } else if self.mode == COMMON {
            return Ok(word::put_back::<W, N>(&self.bitmap, words, W::load(base), len));
        }
        Ok(words)
    }

    fn join_planes<W: Word<N>, const N: usize>(&self, out: &mut Vec<[u8; N]>) -> Result<()> {
        let constants: [Option<u8>; N] = std::array::from_fn(|plane| self.planes[plane].constant());
        if constants.iter().all(Option::is_some) {
            out.resize(out.len() + self.len, constants.map(Option::unwrap_or_default));
            return Ok(());
        }
        let mut planes = [const { Cow::Borrowed(&[] as &[u8]) }; N];
        for (bytes, plane) in planes.iter_mut().zip(&self.planes) {
            *bytes = plane.bytes(self.len)?;
        }
        word::join::<W, N>(planes.each_ref().map(|bytes| &bytes[..]), out);
        Ok(())
    }
}
