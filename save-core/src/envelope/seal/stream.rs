//! Encrypts a body as it comes, one chunk at a time.

use super::{CHUNK, Cipher, Key, TAG, seal_front};
use crate::Result;
use crate::envelope::Sink;

pub(in crate::envelope) struct StreamSealer(Cipher);

impl StreamSealer {
    /// Seals `front`, which is all that precedes the body.
    pub fn new(front: &mut [u8], key: &Key) -> Result<Self> {
        seal_front(front, key).map(Self)
    }

    /// Gives `sink` the body as it is stored. A second call uses the same nonces, so only one
    /// result may be let out.
    pub fn seal(&self, body: &dyn Fn(Sink<'_>) -> Result<()>, sink: Sink<'_>) -> Result<()> {
        let mut tags = Vec::new();
        let mut seal_chunk = |chunk: &mut Vec<u8>| {
            let mut tag = [0; TAG];
            self.0.encrypt((tags.len() / TAG) as u32 + 1, &[], chunk, &mut tag);
            tags.extend(tag);
            let taken = sink(chunk);
            chunk.clear();
            taken
        };
        let mut chunk = Vec::with_capacity(CHUNK);
        body(&mut |mut bytes| {
            while !bytes.is_empty() {
                let (fitting, rest) = bytes.split_at(bytes.len().min(CHUNK - chunk.len()));
                chunk.extend_from_slice(fitting);
                bytes = rest;
                if chunk.len() == CHUNK {
                    seal_chunk(&mut chunk)?;
                }
            }
            Ok(())
        })?;
        if !chunk.is_empty() {
            seal_chunk(&mut chunk)?;
        }
        sink(&tags)
    }
}
