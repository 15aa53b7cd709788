//! The names of the files in the cloud.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::Result;
use crate::file::{PackFile, Playthrough, Revision};
use crate::storage::names;

/// A longer pack is several files in the cloud, since Steam takes at most 100 MiB in one.
pub(super) const PART_BYTES: u64 = 64 << 20;

/// The names that belong to one profile. Profiles share a provider.
pub(super) struct Names {
    prefix: String,
}

/// A revision of a slot, as a listing shows it.
#[derive(Clone)]
pub(super) struct Listed {
    pub name: String,
    pub size: u64,
    pub revision: Revision,
    /// It holds a deletion. Format 1 wrote one such file for each deleted slot.
    pub is_deletion: bool,
}

/// A pack, as a listing shows it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct PackId {
    pub playthrough: Playthrough,
    id: u64,
}

impl PackId {
    pub fn of(pack: &PackFile) -> Self {
        Self { playthrough: pack.playthrough, id: pack.id }
    }
}

/// The files that are named by a hash.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// The playthroughs that have ended.
    Ended,
    Deletions,
    Profile,
    /// Says that the file whose name has this hash is damaged.
    Complaint,
}

impl Kind {
    fn extension(self) -> &'static str {
        match self {
            Self::Ended => ".end",
            Self::Deletions => ".gone",
            Self::Profile => ".pro",
            Self::Complaint => ".bad",
        }
    }
}

impl Names {
    /// For the slots under the key prefix `folder`.
    pub fn new(folder: &str) -> Self {
        let prefix = match folder {
            "" => "main.".to_owned(),
            _ => format!("{:08x}.", XxHash3_64::oneshot(folder.as_bytes()) as u32),
        };
        Self { prefix }
    }

    pub fn of_save(&self, slot: &str, revision: Revision) -> Result<String> {
        self.of_revision(slot, revision, "sav")
    }

    /// The slot and the revision that a file holds. Any other file is not ours.
    pub fn parse(&self, name: &str, size: u64) -> Option<(String, Listed)> {
        let (rest, extension) = name.strip_prefix(&self.prefix)?.rsplit_once('.')?;
        let (slot, revision) = rest.rsplit_once('.')?;
        let (run, step) = revision.split_once('-')?;
        let revision =
            Revision { run: u64::from_str_radix(run, 16).ok()?, step: step.parse().ok()? };
        let slot = names::unescape(&slot.replace('.', "%"))?;
        let is_ours = matches!(extension, "sav" | "del")
            && revision.run != 0
            && self.of_revision(&slot, revision, extension).ok()? == name;
        let listed =
            Listed { name: name.to_owned(), size, revision, is_deletion: extension == "del" };
        is_ours.then_some((slot, listed))
    }

    /// The files that hold `pack`, each with its share of the bytes.
    pub fn of_pack(&self, pack: &PackFile) -> impl Iterator<Item = (String, Range<u64>)> {
        (0..pack.size.div_ceil(PART_BYTES).max(1)).map(move |part| {
            let start = part * PART_BYTES;
            let end = pack.size.min(start.saturating_add(PART_BYTES));
            (format!("{}{part}.{}", self.prefix, pack.name()), start..end)
        })
    }

    /// The pack that a file holds, or holds a part of.
    pub fn parse_pack(&self, name: &str) -> Option<PackId> {
        let (part, pack) = name.strip_prefix(&self.prefix)?.split_once('.')?;
        part.parse::<u64>().ok()?;
        let (playthrough, id) = PackFile::parse_name(pack)?;
        Some(PackId { playthrough, id })
    }

    pub fn by_hash(&self, kind: Kind, hashed: &[u8]) -> String {
        format!("{}{:016x}{}", self.prefix, XxHash3_64::oneshot(hashed), kind.extension())
    }

    pub fn is_of_kind(&self, kind: Kind, name: &str) -> bool {
        let hash = name.strip_prefix(&self.prefix).and_then(|it| it.strip_suffix(kind.extension()));
        hash.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|it| it.is_ascii_hexdigit()))
    }

    fn of_revision(&self, slot: &str, revision: Revision, extension: &str) -> Result<String> {
        // Servers disagree on when to decode a `%`.
        let slot = names::escape(slot)?.replace('%', ".");
        Ok(format!("{}{slot}.{revision}.{extension}", self.prefix))
    }
}
