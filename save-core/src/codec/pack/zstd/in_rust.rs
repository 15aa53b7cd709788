//! zstd in safe Rust.

use std::cell::RefCell;

use zstd_rs::{CompressionConfig, Compressor, Decompressor};

use super::{SMALLEST_LEVEL, Tuning, damaged};
use crate::{Error, ErrorKind, Result};

thread_local! {
    /// One for each level that has been used, since a compressor cannot change its level.
    static COMPRESSORS: RefCell<Vec<Compressor>> = const { RefCell::new(Vec::new()) };
    static DECOMPRESSOR: RefCell<Decompressor> = RefCell::new(Decompressor::new());
}

fn level(tuning: Tuning) -> i32 {
    match tuning {
        Tuning::Smallest => SMALLEST_LEVEL,
        // The higher level makes up for the repeats that the cuts between chunks hide.
        Tuning::LongText => 2,
        Tuning::SmallIndex | Tuning::Text | Tuning::Runs => 1,
        // The lowest level looks for repeats only here and there, which still finds long ones.
        // Unlike the C library's, it still gives frequent bytes short codes.
        Tuning::Skewed | Tuning::Noise => zstd_rs::MIN_LEVEL,
    }
}

/// Adds `bytes` to `out` as one frame, and returns the length of that.
pub fn append_frame(bytes: &[u8], tuning: Tuning, out: &mut Vec<u8>) -> Result<usize> {
    let start = out.len();
    let config = CompressionConfig { level: level(tuning), ..CompressionConfig::FAST };
    let written = COMPRESSORS.with_borrow_mut(|compressors| {
        let known = compressors.iter().position(|compressor| *compressor.config() == config);
        let at = known.unwrap_or(compressors.len());
        if known.is_none() {
            compressors.push(Compressor::new(config)?);
        }
        compressors[at].compress(bytes, None, out)
    });
    written.map_err(|error| Error::new(ErrorKind::Unsavable, error))?;
    Ok(out.len() - start)
}

/// The bytes in a frame, which must be `len`.
pub fn decompress(frame: &[u8], len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len);
    match DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(frame, None, len, &mut bytes)) {
        Ok(written) if written == len => Ok(bytes),
        _ => Err(damaged()),
    }
}

/// Writes the bytes in a frame to `out`, which they must fill.
pub fn decompress_to(frame: &[u8], out: &mut [u8]) -> Result<()> {
    out.copy_from_slice(&decompress(frame, out.len())?);
    Ok(())
}
