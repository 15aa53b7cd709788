//! What a save menu shows.

use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::{Content, Fields, Lineage, PackFile};
use crate::{Error, ErrorKind, Result};

/// The front of a save: all that can be known without loading it.
///
/// It is never encrypted. The default holds no time and nothing random.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    /// The name to show to the player.
    pub name: String,
    /// When the save was made, by that device's clock. Slots fill it in.
    pub saved_at: Option<SystemTime>,
    /// How long the game has been played.
    pub play_time: Duration,
    /// Where the player is.
    pub scene: String,
    /// The release of the game, for display.
    pub game_version: String,
    /// The version of the game's data, which migrations go by.
    pub data_version: u32,
    /// The key and version of each saved component and resource.
    pub component_versions: Vec<(String, u32)>,
    /// The version that each type has inside other values, unless that is 1. Saves of version 0.1
    /// list none.
    pub nested_versions: Vec<(String, u32)>,
    /// The prefabs and scenes that a load builds. Scenes that were left are not among them, and
    /// saves of version 0.1 list none.
    pub needs: Vec<Content>,
    /// The game's own values.
    pub fields: Fields,
    /// An encoded picture.
    pub thumbnail: Option<Bytes>,
    /// The save's place in history. Slots fill it in.
    pub lineage: Lineage,
    /// The other files that hold the stored scenes of a large save in a slot. A snapshot's own
    /// metadata lists none.
    pub packs: Vec<PackFile>,
    #[doc(hidden)]
    pub _non_exhaustive: crate::NonExhaustive,
}

/// How many bytes of names a file lists of [`Meta::needs`]. The metadata has a limit, and no save
/// must fail for the sake of the menu.
const ROOM_FOR_NEEDS: usize = 256 << 10;

/// What each of [`Meta::nested_versions`] starts with, in a file's list of component versions.
const NESTED_PREFIX: &str = "$nested:";

/// The part of [`Meta`] that has no place in the header, in the order of the file.
type Record = (String, String, String, Vec<(String, u32)>, Fields, Lineage);

/// Where a save stands in the menu and for Continue. The greatest is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    kind: RankKind,
    order: u64,
    /// Decides between files that no slot has held, which have no order.
    saved_at: Option<SystemTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum RankKind {
    UntouchedGame,
    Import,
    Played,
}

impl Meta {
    pub(crate) fn rank(&self) -> Rank {
        let kind = match (self.lineage.is_played(), self.lineage.automatic) {
            (true, _) => RankKind::Played,
            (false, false) => RankKind::Import,
            (false, true) => RankKind::UntouchedGame,
        };
        Rank { kind, order: self.lineage.order, saved_at: self.saved_at }
    }

    pub(super) fn encode_record(&self) -> Result<Vec<u8>> {
        let Self { name, scene, game_version, fields, lineage, .. } = self;
        let mut keys = self.component_versions.clone();
        for (key, version) in &self.nested_versions {
            keys.push((format!("{NESTED_PREFIX}{key}"), *version));
        }
        let mut room = ROOM_FOR_NEEDS;
        for key in self.needs.iter().map(Content::to_key) {
            let Some(left) = room.checked_sub(key.len()) else { break };
            room = left;
            keys.push((key, 1));
        }
        let mut record = postcard::to_stdvec(&(name, scene, game_version, keys, fields, lineage));
        if !self.packs.is_empty() {
            record = record.and_then(|record| postcard::to_extend(&self.packs, record));
        }
        record.map_err(|error| Error::new(ErrorKind::Unsavable, error))
    }

    pub(super) fn decode_record(bytes: &[u8]) -> Result<Self> {
        let malformed = || Error::new(ErrorKind::Corrupt, "the metadata is malformed");
        let (record, rest) = postcard::take_from_bytes::<Record>(bytes).map_err(|_| malformed())?;
        let packs = match postcard::take_from_bytes::<Vec<PackFile>>(rest) {
            _ if rest.is_empty() => Vec::new(),
            Ok((packs, [])) if !packs.is_empty() => packs,
            _ => return Err(malformed()),
        };
        let (name, scene, game_version, keys, fields, lineage) = record;
        let (mut component_versions, mut nested_versions) = (Vec::new(), Vec::new());
        let mut needs = Vec::new();
        for (key, version) in keys {
            if let Some(content) = Content::from_key(&key) {
                needs.push(content);
            } else if let Some(key) = key.strip_prefix(NESTED_PREFIX) {
                nested_versions.push((key.to_owned(), version));
            } else {
                component_versions.push((key, version));
            }
        }
        Ok(Self {
            name,
            scene,
            game_version,
            component_versions,
            nested_versions,
            needs,
            fields,
            lineage,
            packs,
            ..Self::default()
        })
    }
}
