//! Encrypts a body with XChaCha20-Poly1305, and authenticates the front of its file.
//!
//! Each file has a random key of its own, which the header holds under one or two
//! of the game's. The body is cut into chunks so that several threads can work on it.

#[cfg(feature = "rescue")]
mod damaged;
mod key;
mod pack_key;
mod stream;

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use chacha20poly1305::{AeadInOut, KeyInit, XChaCha20Poly1305, XNonce};
#[cfg(feature = "rescue")]
pub(super) use damaged::BodyCipher;
pub use key::Key;
use key::{KeyBytes, Stretch};
pub(crate) use pack_key::PackKey;
pub(super) use stream::StreamSealer;

use super::ReadOptions;
use super::header::{self, altered};
use crate::parallel::Threads;
use crate::{Error, ErrorKind, Result};

const CHUNK: usize = 128 << 10;
const TAG: usize = 16;
/// A file key and its tag.
const WRAPPED: usize = 32 + TAG;

const NONCE: Range<usize> = header::SEAL.start..header::SEAL.start + 20;
const STRETCH: Range<usize> = NONCE.end..NONCE.end + 24;
const WRAPPED_KEYS: Range<usize> = STRETCH.end..STRETCH.end + 2 * WRAPPED;
const FRONT_TAG: Range<usize> = WRAPPED_KEYS.end..WRAPPED_KEYS.end + TAG;

/// A key with a file's nonce, which each message completes with its own number.
struct Cipher {
    aead: XChaCha20Poly1305,
    nonce: XNonce,
}

impl Cipher {
    fn new(key: &KeyBytes, front: &[u8]) -> Self {
        let mut nonce = XNonce::default();
        nonce[..NONCE.len()].copy_from_slice(&front[NONCE]);
        Self { aead: XChaCha20Poly1305::new((&**key).into()), nonce }
    }

    fn nonce(&self, number: u32) -> XNonce {
        let mut nonce = self.nonce;
        nonce[NONCE.len()..].copy_from_slice(&number.to_le_bytes());
        nonce
    }

    fn encrypt(&self, number: u32, associated: &[u8], text: &mut [u8], tag: &mut [u8]) {
        let made = self.aead.encrypt_inout_detached(&self.nonce(number), associated, text.into());
        tag.copy_from_slice(&made.expect("a chunk is far below the cipher's limit"));
    }

    /// Whether `text` was authentic; if not, it is left as it was.
    fn decrypt(&self, number: u32, associated: &[u8], text: &mut [u8], tag: &[u8]) -> bool {
        tag.try_into().is_ok_and(|tag| {
            self.aead
                .decrypt_inout_detached(&self.nonce(number), associated, text.into(), tag)
                .is_ok()
        })
    }
}

/// The length of a body once its tags follow it.
pub(super) fn sealed_len(plain_len: u64) -> u64 {
    plain_len + plain_len.div_ceil(CHUNK as u64) * TAG as u64
}

/// A whole file but for its checksums. `front` is all that precedes the body.
pub(super) fn seal(front: &[u8], parts: &[&[u8]], key: &Key, threads: Threads) -> Result<Vec<u8>> {
    let plain_len: usize = parts.iter().map(|part| part.len()).sum();
    let mut file = vec![0; front.len() + sealed_len(plain_len as u64) as usize];
    let (sealed_front, body) = file.split_at_mut(front.len());
    sealed_front.copy_from_slice(front);
    let cipher = seal_front(sealed_front, key)?;

    // Each job copies its own chunk, so that the bytes are still in cache when encrypted.
    let (text, tags) = body.split_at_mut(plain_len);
    let jobs = text.chunks_mut(CHUNK).zip(tags.chunks_mut(TAG)).zip(regroup(parts)).zip(1..);
    threads.map(jobs.collect(), |(((text, tag), pieces), number)| {
        let mut rest = &mut *text;
        for piece in pieces {
            rest.put_slice(piece);
        }
        cipher.encrypt(number, &[], text, tag);
    });
    Ok(file)
}

/// The body that starts at `body_start`, decrypted in place unless `file` is shared.
pub(super) fn open(file: Bytes, body_start: usize, options: &ReadOptions) -> Result<Bytes> {
    let cipher = open_front(&file[..body_start], options)?;
    let body_len = file.len() - body_start;
    let plain_len = body_len.saturating_sub(body_len.div_ceil(CHUNK + TAG) * TAG);
    if sealed_len(plain_len as u64) != body_len as u64 {
        return Err(altered("body"));
    }
    let text = body_start..body_start + plain_len;
    let tags = file[text.end..].to_vec();
    // New memory is left unwritten until each job copies its own chunk into it.
    let (mut body, shared) = match file.try_into_mut() {
        Ok(mut file) => (file.split_to(text.end).split_off(text.start), None),
        Err(file) => (BytesMut::with_capacity(plain_len), Some(file.slice(text))),
    };
    let mut chunks: Vec<BytesMut> =
        (0..plain_len).step_by(CHUNK).rev().map(|start| body.split_off(start)).collect();
    let jobs = chunks.iter_mut().rev().zip(tags.chunks(TAG)).enumerate().collect();
    let authentic = options.threads.map(jobs, |(index, (chunk, tag))| {
        if let Some(source) = shared.as_ref().and_then(|shared| shared.chunks(CHUNK).nth(index)) {
            chunk.extend_from_slice(source);
        }
        cipher.decrypt(index as u32 + 1, &[], chunk, tag)
    });
    if authentic.contains(&false) {
        return Err(altered("body"));
    }
    // The chunks still lie side by side, so joining them copies nothing.
    for chunk in chunks.into_iter().rev() {
        body.unsplit(chunk);
    }
    Ok(body.freeze())
}

/// Whether one of the keys opens the file, and its metadata is authentic.
pub(super) fn authenticate(front: &[u8], options: &ReadOptions) -> Result<()> {
    open_front(front, options).map(drop)
}

fn seal_front(front: &mut [u8], key: &Key) -> Result<Cipher> {
    front[NONCE].copy_from_slice(&Key::random_bytes::<{ NONCE.end - NONCE.start }>()?);
    let stretch = key.stretch_for_writing()?;
    let mut fields = &mut front[STRETCH];
    fields.put_slice(&stretch.salt);
    fields.put_u32_le(stretch.memory_kib);
    fields.put_u32_le(stretch.passes);

    let file_key = KeyBytes::new(Key::random_bytes()?);
    for (secret, number) in key.secrets_for_writing().zip(0..) {
        let bytes = secret.bytes(stretch)?.expect("a key with a passphrase writes a salt");
        let cipher = Cipher::new(&bytes, front);
        let wrapped = &mut front[WRAPPED_KEYS][number as usize * WRAPPED..][..WRAPPED];
        let (text, tag) = wrapped.split_at_mut(file_key.len());
        text.copy_from_slice(&*file_key);
        cipher.encrypt(number, &[], text, tag);
    }
    let cipher = Cipher::new(&file_key, front);
    cipher.encrypt(0, &associated_data(front), &mut [], &mut front[FRONT_TAG]);
    Ok(cipher)
}

fn open_front(front: &[u8], options: &ReadOptions) -> Result<Cipher> {
    let cipher = Cipher::new(&unwrap_file_key(front, &options.keys)?, front);
    if !cipher.decrypt(0, &associated_data(front), &mut [], &front[FRONT_TAG]) {
        return Err(altered("metadata"));
    }
    Ok(cipher)
}

fn unwrap_file_key(front: &[u8], keys: &[Key]) -> Result<KeyBytes> {
    let mut fields = &front[STRETCH];
    let mut stretch = Stretch::default();
    fields.copy_to_slice(&mut stretch.salt);
    stretch.memory_kib = fields.get_u32_le();
    stretch.passes = fields.get_u32_le();

    for secret in keys.iter().flat_map(Key::secrets_for_reading) {
        let Some(bytes) = secret.bytes(stretch)? else { continue };
        let cipher = Cipher::new(&bytes, front);
        for (wrapped, number) in front[WRAPPED_KEYS].chunks(WRAPPED).zip(0..) {
            let mut file_key = KeyBytes::default();
            let (text, tag) = wrapped.split_at(file_key.len());
            file_key.copy_from_slice(text);
            if cipher.decrypt(number, &[], &mut *file_key, tag) {
                return Ok(file_key);
            }
        }
    }
    let cause = if keys.is_empty() { "no key is set" } else { "none of the keys opens it" };
    Err(Error::new(ErrorKind::WrongKey, format_args!("the file is encrypted, and {cause}")))
}

/// The front, without what is computed from its tag.
fn associated_data(front: &[u8]) -> Vec<u8> {
    let mut data = front.to_vec();
    for range in [header::PART_CHECKSUMS, FRONT_TAG, header::SEAL.end..header::LEN] {
        data[range].fill(0);
    }
    data
}

/// The bytes of `parts`, grouped by the chunk that they fall in.
fn regroup<'a>(parts: &[&'a [u8]]) -> Vec<Vec<&'a [u8]>> {
    let mut chunks = vec![Vec::new()];
    let mut filled = 0;
    for mut part in parts.iter().copied() {
        while !part.is_empty() {
            let (piece, rest) = part.split_at(part.len().min(CHUNK - filled % CHUNK));
            chunks.resize_with(filled / CHUNK + 1, Vec::new);
            chunks[filled / CHUNK].push(piece);
            filled += piece.len();
            part = rest;
        }
    }
    chunks
}
