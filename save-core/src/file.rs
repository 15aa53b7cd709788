//! Save files: their metadata, the options to write and read them with, and checks that need no
//! game.
//!
//! A file is binary or JSON, or [the text](to_text) of either. Each function here takes them all.

#[doc(inline)]
pub use crate::codec::Compression;
pub use crate::envelope::{
    Content, Fields, Format, Key, Lineage, Meta, PackFile, Playthrough, ReadOptions, Revision,
    WriteOptions,
};
pub(crate) use crate::envelope::{Peek, Rank};
#[doc(hidden)]
pub use crate::envelope::{fix_checksums, write};
#[doc(hidden)]
pub use crate::pasted::to_file;
pub use crate::pasted::to_text;
#[doc(inline)]
pub use crate::section::Limits;

use bytes::Bytes;

use crate::envelope::{self, Front};
use crate::parallel::Threads;
use crate::{Result, Snapshot, json, pasted};

/// The metadata and the binary body of a whole file.
#[doc(hidden)]
pub fn read(file: Bytes, options: &ReadOptions) -> Result<(Meta, Bytes)> {
    let file = to_file(file)?;
    if !json::is_json(&file) {
        return envelope::read(file, options);
    }
    let (meta, body) = json::read(&file, options)?;
    let ReadOptions { limits, threads, .. } = *options;
    let writing = WriteOptions { limits, threads, ..WriteOptions::default() };
    Ok((meta, body.to_bytes(&writing)?))
}

/// The same save with other metadata. A binary body that stays so is not decoded.
#[doc(hidden)]
pub fn rewrite(
    file: Bytes,
    meta: &Meta,
    reading: &ReadOptions,
    writing: &WriteOptions,
) -> Result<Vec<u8>> {
    if writing.format == Format::Binary {
        let (Meta { packs, .. }, body) = read(file, reading)?;
        let meta = Meta { packs, ..meta.clone() };
        return envelope::write_save(&meta, &[&body], &|| Ok(Vec::new()), writing);
    }
    let mut snapshot = Snapshot::from_bytes_with(file, reading)?;
    *snapshot.meta_mut() = meta.clone();
    snapshot.to_bytes_with(writing)
}

/// Checks every byte of a save file against its checksums, which needs no key,
/// and returns the metadata. JSON has no checksums, and is read instead.
///
/// # Errors
///
/// [`Truncated`](crate::ErrorKind::Truncated), [`Corrupt`](crate::ErrorKind::Corrupt),
/// [`Foreign`](crate::ErrorKind::Foreign) or [`NewerFormat`](crate::ErrorKind::NewerFormat),
/// and for JSON those of [`Snapshot::from_bytes`].
pub fn verify(file: &[u8]) -> Result<Meta> {
    let decoded = pasted::decode(file)?;
    let file = decoded.as_deref().unwrap_or(file);
    if !json::is_json(file) {
        return envelope::verify(file);
    }
    // As for a binary file, the caller's limits apply only when it is loaded, and it takes one thread.
    let options = ReadOptions { limits: Limits::NONE, threads: Threads::ONE, ..Default::default() };
    Ok(json::read(file, &options)?.0)
}

/// The metadata of a save file, without a look at its values.
///
/// # Errors
///
/// As [`verify`], except that damage to the values goes unseen.
pub fn read_meta(file: &[u8]) -> Result<Meta> {
    let decoded = pasted::decode(file)?;
    let file = decoded.as_deref().unwrap_or(file);
    if json::is_json(file) { json::read_meta(file) } else { envelope::read_meta(file) }
}

/// Reads the metadata from the first bytes of a file of `size` bytes. JSON and text need them all.
///
/// Without `options` it may leave out the thumbnail and tries no key, and so needs fewer bytes.
pub(crate) fn peek(front: &[u8], size: u64, options: Option<&ReadOptions>) -> Result<Peek> {
    if !json::is_json(front) && !pasted::is_text(front) {
        return envelope::peek(front, size, options);
    }
    if (front.len() as u64) < size {
        return Ok(Peek::Need(size.try_into().unwrap_or(usize::MAX)));
    }
    let decoded = pasted::decode(front)?;
    let front = decoded.as_deref().unwrap_or(front);
    if !json::is_json(front) {
        return envelope::peek(front, front.len() as u64, options);
    }
    let access = options.map_or(Ok(()), ReadOptions::accept_unencrypted);
    Ok(Peek::Found(Box::new(Front { meta: json::read_meta(front)?, encrypted: false, access })))
}
