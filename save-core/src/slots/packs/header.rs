//! The first bytes of a pack, which tell a survey where and when it was written.

use bytes::{Buf, BufMut};

use crate::slots::folder::Folder;

const MAGIC: &[u8; 8] = b"\x89HPACK\r\n";

pub(super) struct Header {
    /// [`Storage::location`](crate::store::Storage::location), or 0.
    pub location: u64,
    /// In milliseconds since 1970.
    pub written_at: u64,
}

impl Header {
    pub const LEN: usize = 24;

    pub fn here_and_now(folder: &Folder) -> Self {
        Self { location: folder.storage.location().unwrap_or(0), written_at: folder.clock_millis() }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u64_le(self.location);
        bytes.put_u64_le(self.written_at);
        bytes
    }

    pub fn decode(front: &[u8]) -> Option<Self> {
        let mut fields = front.get(..Self::LEN)?.strip_prefix(MAGIC)?;
        Some(Self { location: fields.get_u64_le(), written_at: fields.get_u64_le() })
    }
}
