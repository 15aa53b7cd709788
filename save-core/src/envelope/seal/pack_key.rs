//! Encrypts the pieces of a pack, each on its own so that one can be read without the others.

use bytes::Bytes;
use chacha20poly1305::{AeadInOut, KeyInit, XChaCha20Poly1305, XNonce};
use serde::{Deserialize, Serialize};

use super::{Key, TAG};
use crate::Result;

/// The random key of one pack. It lies in the encrypted body of each save that needs the pack, so
/// a save under a new key of the game's opens its old packs, and an old key opens no new one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PackKey([u8; 32]);

impl PackKey {
    pub fn generate() -> Result<Self> {
        Key::random_bytes().map(Self)
    }

    /// Appends `piece` to `pack`, encrypted and followed by its tag.
    pub fn seal(&self, piece: &[u8], pack: &mut Vec<u8>) {
        let offset = pack.len();
        pack.extend_from_slice(piece);
        let text = (&mut pack[offset..]).into();
        let tag = self.cipher().encrypt_inout_detached(&nonce(offset as u64), &[], text);
        pack.extend_from_slice(&tag.expect("a piece is far below the cipher's limit"));
    }

    /// The piece that was sealed at `offset`, unless it has been altered.
    pub fn open(&self, offset: u64, sealed: &[u8]) -> Option<Bytes> {
        let (text, tag) = sealed.split_last_chunk::<TAG>()?;
        let mut piece = text.to_vec();
        let text = (&mut piece[..]).into();
        let opened = self.cipher().decrypt_inout_detached(&nonce(offset), &[], text, tag.into());
        opened.is_ok().then(|| piece.into())
    }

    /// The piece that was sealed at `offset`, with whatever damage it has.
    #[cfg(feature = "rescue")]
    pub fn open_unchecked(&self, offset: u64, sealed: &[u8]) -> Option<Bytes> {
        let mut piece = sealed.split_last_chunk::<TAG>()?.0.to_vec();
        // ChaCha20 is its own inverse.
        self.cipher().encrypt_inout_detached(&nonce(offset), &[], (&mut piece[..]).into()).ok()?;
        Some(piece.into())
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new((&self.0).into())
    }
}

fn nonce(offset: u64) -> XNonce {
    let mut nonce = XNonce::default();
    nonce[..8].copy_from_slice(&offset.to_le_bytes());
    nonce
}
