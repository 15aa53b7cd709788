//! The table of checksums by which a rescue tells the whole pieces of a body from the others.
//!
//! A load passes over it, since the header has a checksum of the whole body. These are CRC-32,
//! which also tells which bit has flipped.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::packs::Record;
use crate::parallel::Threads;
use crate::section::layout::{self, malformed};

/// So many entries of the manifest share a checksum, and are lost together.
pub(crate) const GROUP_SCENES: usize = 64;
/// Below this many bytes, waking another thread costs more than it saves.
const PARALLEL_HASH_BYTES: usize = 2 << 20;

pub(crate) type Checksum = [u8; 4];

/// A piece of no bytes has no checksum in a list.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Table {
    /// All that comes before the first entry of the manifest.
    pub opening: Piece,
    pub scene_count: usize,
    /// That of the world's index, as it is stored.
    pub index: Checksum,
    /// Those of the bodies of the world's blocks.
    pub blocks: Vec<Checksum>,
    pub groups: Vec<Group>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub len: usize,
    pub checksum: Checksum,
}

/// Neighbouring stored sections. With these lengths, each group is found without the others.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Group {
    /// Their entries in the manifest.
    pub entries: Piece,
    pub sections_len: usize,
    pub sections: Vec<Checksum>,
}

/// Makes the table of a body from its pieces, in their order.
#[derive(Default)]
pub(crate) struct TableWriter {
    table: Table,
    /// The group that is being filled, and its entries.
    group: Group,
    entries: Vec<u8>,
}

impl TableWriter {
    pub fn add_section(&mut self, name: &str, record: &Record) -> Result<()> {
        let entry = (name, record.data_version, record.bytes.len());
        self.entries =
            postcard::to_extend(&entry, std::mem::take(&mut self.entries)).map_err(malformed)?;
        if !record.bytes.is_empty() {
            self.group.sections_len += record.bytes.len();
            self.group.sections.push(checksum(&record.bytes));
        }
        self.table.scene_count += 1;
        if self.table.scene_count.is_multiple_of(GROUP_SCENES) {
            self.end_group();
        }
        Ok(())
    }

    fn end_group(&mut self) {
        self.group.entries = Piece::of(&self.entries);
        self.table.groups.push(std::mem::take(&mut self.group));
        self.entries.clear();
    }

    /// The pieces of the `world` with the table among them. They come from [`layout::write`], and
    /// `root` is what the body has before its manifest.
    pub fn finish(
        mut self,
        root: &[u8],
        mut world: Vec<Bytes>,
        threads: Threads,
    ) -> Result<Vec<Bytes>> {
        if !self.entries.is_empty() {
            self.end_group();
        }
        let mut table = self.table;
        let opening = postcard::to_extend(&table.scene_count, root.to_vec()).map_err(malformed)?;
        table.opening = Piece::of(&opening);
        table.index = checksum(&world[1]);
        let bodies = Vec::from_iter(world[2..].iter().filter(|body| !body.is_empty()));
        let bytes: usize = bodies.iter().map(|body| body.len()).sum();
        table.blocks =
            threads.when(bytes >= PARALLEL_HASH_BYTES).map(bodies, |body| checksum(body));
        let table = postcard::to_stdvec(&table).map_err(malformed)?;
        world[0] = layout::preamble_with_table(&world[0], &table)?;
        Ok(world)
    }
}

impl Piece {
    fn of(bytes: &[u8]) -> Self {
        Self { len: bytes.len(), checksum: checksum(bytes) }
    }
}

#[cfg(not(target_family = "wasm"))]
pub(crate) fn checksum(bytes: &[u8]) -> Checksum {
    crc32fast::hash(bytes).to_le_bytes()
}

#[cfg(target_family = "wasm")]
pub(crate) fn checksum(bytes: &[u8]) -> Checksum {
    portable_checksum(bytes)
}

/// crc32fast has 16 kB of tables, which do not compress. These are made when they are first needed.
#[cfg(any(test, target_family = "wasm"))]
fn portable_checksum(bytes: &[u8]) -> Checksum {
    type Crc = crc::Crc<u32, crc::Table<16>>;
    static CRC: std::sync::OnceLock<Box<Crc>> = std::sync::OnceLock::new();
    let crc = CRC.get_or_init(|| Crc::new(std::hint::black_box(&crc::CRC_32_ISO_HDLC)).into());
    crc.checksum(bytes).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn browsers_and_desktops_agree() {
        assert_eq!(checksum(b"123456789"), 0xCBF4_3926_u32.to_le_bytes());
        let bytes = Vec::from_iter((0..1000u32).map(|n| (n * n) as u8));
        for len in [1, 15, 16, 17, 128, 1000] {
            assert_eq!(portable_checksum(&bytes[..len]), checksum(&bytes[..len]));
        }
    }
}
