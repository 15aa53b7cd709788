//! zstd through its C library.

use std::cell::RefCell;
use std::io::Cursor;

use zstd_safe::{CCtx, CParameter, DCtx, ParamSwitch, ResetDirective, WriteBuf};

use super::{SMALLEST_LEVEL, Tuning, damaged};
use crate::{Error, ErrorKind, Result};

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

fn parameters(tuning: Tuning) -> &'static [CParameter] {
    use CParameter::{CompressionLevel, HashLog, LiteralCompressionMode, MinMatch};
    match tuning {
        Tuning::Smallest => &[CompressionLevel(SMALLEST_LEVEL)],
        // A table of codes would take longer to build than all the rest, and save few bytes.
        Tuning::SmallIndex => &[CompressionLevel(1), LiteralCompressionMode(ParamSwitch::Disable)],
        Tuning::Text => &[CompressionLevel(1)],
        // The higher level makes up for the repeats that the cuts between chunks hide.
        Tuning::LongText => &[CompressionLevel(2)],
        Tuning::Runs => &[CompressionLevel(1), HashLog(12), MinMatch(7)],
        // A negative level looks for repeats only here and there, which still finds long ones.
        Tuning::Skewed => &[
            CompressionLevel(-60),
            HashLog(8),
            MinMatch(7),
            LiteralCompressionMode(ParamSwitch::Enable),
        ],
        Tuning::Noise => &[CompressionLevel(-60), HashLog(8)],
    }
}

/// Adds `bytes` to `out` as one frame, and returns the length of that.
pub fn append_frame(bytes: &[u8], tuning: Tuning, out: &mut Vec<u8>) -> Result<usize> {
    let start = out.len();
    out.reserve(zstd_safe::compress_bound(bytes.len()));
    let mut cursor = Cursor::new(out);
    cursor.set_position(start as u64);
    let written = COMPRESSOR.with_borrow_mut(|zstd| {
        zstd.reset(ResetDirective::SessionAndParameters)?;
        for parameter in parameters(tuning) {
            zstd.set_parameter(*parameter)?;
        }
        zstd.compress2(&mut cursor, bytes)
    });
    written.map_err(|code| Error::new(ErrorKind::Unsavable, zstd_safe::get_error_name(code)))
}

/// The bytes in a frame, which must be `len`.
pub fn decompress(frame: &[u8], len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len);
    decompress_exactly(frame, len, &mut bytes)?;
    Ok(bytes)
}

/// Writes the bytes in a frame to `out`, which they must fill.
pub fn decompress_to(frame: &[u8], out: &mut [u8]) -> Result<()> {
    decompress_exactly(frame, out.len(), out)
}

fn decompress_exactly(frame: &[u8], len: usize, out: &mut (impl WriteBuf + ?Sized)) -> Result<()> {
    match DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(out, frame)) {
        Ok(written) if written == len => Ok(()),
        _ => Err(damaged()),
    }
}
