//! Bytes to a zstd frame and back, through one of two implementations.
//!
//! The C library is faster, and serves with the feature `c-zstd`. The one in Rust serves without
//! it, and always on wasm, for which most C compilers cannot build. Each reads the other's frames.

#[cfg(all(feature = "c-zstd", not(target_family = "wasm")))]
mod in_c;
#[cfg(any(test, not(feature = "c-zstd"), target_family = "wasm"))]
mod in_rust;

#[cfg(all(feature = "c-zstd", not(target_family = "wasm")))]
use in_c as implementation;
#[cfg(any(not(feature = "c-zstd"), target_family = "wasm"))]
use in_rust as implementation;

pub(crate) use implementation::decompress;
pub(super) use implementation::{append_frame, decompress_to};

use crate::Error;
use crate::error::corrupt;

/// What is compressed, which decides how.
#[derive(Clone, Copy, Debug)]
pub(super) enum Tuning {
    /// Anything, as small as it gets.
    Smallest,
    /// A short index.
    SmallIndex,
    /// Text, tags or a long index.
    Text,
    /// The same, in a stream so long that it was cut into chunks.
    LongText,
    /// Bytes of numbers, often equal to their neighbours.
    Runs,
    /// Bytes of numbers, some more frequent than others.
    Skewed,
    /// Bytes of numbers, all about as frequent.
    Noise,
}

const SMALLEST_LEVEL: i32 = 19;

fn damaged() -> Error {
    corrupt("compressed data is damaged or not the size it claims")
}

#[cfg(all(test, feature = "c-zstd", not(target_family = "wasm")))]
mod tests {
    use fastrand::Rng;

    use super::Tuning::*;
    use super::*;

    /// Stretches of noise, of few different bytes, of one byte and of what came earlier.
    fn sample(rng: &mut Rng, len: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < len {
            let longest = 2 << rng.u32(..13);
            let stretch = rng.usize(1..longest);
            match rng.u8(..4) {
                0 => bytes.extend((0..stretch).map(|_| rng.u8(..))),
                1 => bytes.extend((0..stretch).map(|_| rng.u8(..16) & rng.u8(..16))),
                2 => bytes.resize(bytes.len() + stretch, rng.u8(..)),
                _ => {
                    let start = rng.usize(..=bytes.len());
                    bytes.extend_from_within(start..bytes.len().min(start + stretch));
                }
            }
        }
        bytes.truncate(len);
        bytes
    }

    /// A frame of `bytes` from each implementation.
    fn frames(bytes: &[u8], tuning: Tuning) -> [Vec<u8>; 2] {
        [in_c::append_frame, in_rust::append_frame].map(|append_frame| {
            let mut out = b"before".to_vec();
            let len = append_frame(bytes, tuning, &mut out).unwrap();
            let frame = out.strip_prefix(b"before").unwrap();
            assert_eq!(frame.len(), len);
            frame.to_vec()
        })
    }

    #[test]
    fn each_implementation_reads_the_frames_of_both() {
        let rounds = std::env::var("ZSTD_ROUNDS").map_or(10, |rounds| rounds.parse().unwrap());
        let mut rng = Rng::with_seed(1);
        for round in 0..rounds {
            for tuning in [Smallest, SmallIndex, Text, LongText, Runs, Skewed, Noise] {
                // A frame's blocks end at 128 KiB, and later ones reuse the tables of earlier ones.
                let longest = if round % 10 == 0 { 300_000 } else { 2 << rng.u32(..15) };
                let len = rng.usize(longest / 2..longest);
                let bytes = sample(&mut rng, len);
                for frame in frames(&bytes, tuning) {
                    assert!(in_c::decompress(&frame, len).unwrap() == bytes, "{tuning:?}, {len}");
                    let mut back = vec![0; len];
                    in_rust::decompress_to(&frame, &mut back).unwrap();
                    assert!(back == bytes, "{tuning:?}, {len}");
                }
            }
        }
    }

    #[test]
    fn both_refuse_a_wrong_length_and_survive_damage() {
        let mut rng = Rng::with_seed(2);
        let bytes = sample(&mut rng, 5000);
        for decompress in [in_c::decompress, in_rust::decompress] {
            for frame in frames(&bytes, Text) {
                assert!(decompress(&frame, 4999).is_err() && decompress(&frame, 5001).is_err());
                assert!(decompress(&frame[..frame.len() - 1], 5000).is_err());
                for _ in 0..300 {
                    let mut bad = frame.clone();
                    bad[rng.usize(..frame.len())] ^= rng.u8(1..);
                    assert!(decompress(&bad, 5000).map_or(true, |back| back.len() == 5000));
                }
            }
        }
    }
}
