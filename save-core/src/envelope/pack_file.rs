//! What the front of a save says of the other files that belong to it.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::Playthrough;

const SUFFIX: &str = ".pack";

/// A file with stored scenes, which several saves can share. Checking it needs no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PackFile {
    /// The game that it belongs to.
    pub playthrough: Playthrough,
    /// A random number.
    pub id: u64,
    /// Its length in bytes.
    pub size: u64,
    /// The checksum of all its bytes.
    pub checksum: u64,
}

impl PackFile {
    /// The folder that holds packs, beside the slots.
    pub const FOLDER: &str = "packs/";

    /// Its name in [`Self::FOLDER`].
    pub fn name(&self) -> String {
        format!("{}-{:016x}{SUFFIX}", self.playthrough, self.id)
    }

    /// The playthrough and the id, if `name` is that of a pack.
    pub fn parse_name(name: &str) -> Option<(Playthrough, u64)> {
        let (playthrough, id) = name.strip_suffix(SUFFIX)?.split_once('-')?;
        let playthrough = Playthrough(u64::from_str_radix(playthrough, 16).ok()?);
        let file =
            Self { playthrough, id: u64::from_str_radix(id, 16).ok()?, size: 0, checksum: 0 };
        (file.name() == name).then_some((playthrough, file.id))
    }

    /// Whether `bytes` are this file, whole.
    pub fn is_whole(&self, bytes: &[u8]) -> bool {
        bytes.len() as u64 == self.size && XxHash3_64::oneshot(bytes) == self.checksum
    }
}
