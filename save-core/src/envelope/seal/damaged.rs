//! Decrypts a body whose tags may be wrong or gone. Nothing here vouches for the bytes.

use super::{CHUNK, Cipher, ReadOptions, TAG, open_front, unwrap_file_key};
use crate::Result;

/// The cipher of one file's body.
pub(in crate::envelope) struct BodyCipher(Cipher);

impl BodyCipher {
    /// It needs only the seal in the `header` to be whole.
    pub fn new(header: &[u8], options: &ReadOptions) -> Result<Self> {
        Ok(Self(Cipher::new(&unwrap_file_key(header, &options.keys)?, header)))
    }

    /// The same, if all of the `front` is authentic.
    pub fn authenticated(front: &[u8], options: &ReadOptions) -> Result<Self> {
        open_front(front, options).map(Self)
    }

    /// What is left of a body that had `sealed_len` bytes, decrypted.
    pub fn decrypt(&self, stored: &[u8], sealed_len: usize) -> Vec<u8> {
        let plain_len = sealed_len.saturating_sub(sealed_len.div_ceil(CHUNK + TAG) * TAG);
        let text = &stored[..plain_len.min(stored.len())];
        // ChaCha20 is its own inverse, so a wrong byte spoils no other.
        let mut plain = self.encrypt(text);
        plain.truncate(text.len());
        plain
    }

    /// The body as a file stores it, with its tags.
    pub fn encrypt(&self, plain: &[u8]) -> Vec<u8> {
        let mut sealed = plain.to_vec();
        let mut tags = Vec::new();
        for (chunk, number) in sealed.chunks_mut(CHUNK).zip(1..) {
            let mut tag = [0; TAG];
            self.0.encrypt(number, &[], chunk, &mut tag);
            tags.extend(tag);
        }
        sealed.append(&mut tags);
        sealed
    }
}
