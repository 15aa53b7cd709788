//! The names and contents of the files in the cloud.

use std::collections::BTreeSet;

use bytes::Bytes;
use twox_hash::XxHash3_64;

use crate::file::{self, Lineage, Meta, Playthrough, ReadOptions, Revision, WriteOptions};
use crate::storage::{Entry, names};
use crate::{Error, ErrorKind, Result};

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
    pub deleted: bool,
}

/// A revision of a slot that was downloaded and checked.
#[derive(Clone)]
pub(super) struct Fetched {
    pub name: String,
    pub meta: Meta,
    /// `None` for a deletion.
    pub file: Option<Bytes>,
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

    pub fn of_revision(&self, slot: &str, revision: Revision, deleted: bool) -> Result<String> {
        // Servers disagree on when to decode a `%`.
        let slot = names::escape(slot)?.replace('%', ".");
        Ok(format!("{}{slot}.{revision}.{}", self.prefix, if deleted { "del" } else { "sav" }))
    }

    /// The reverse of [`Self::of_revision`]. Any other file is not ours.
    pub fn parse(&self, entry: &Entry) -> Option<(String, Listed)> {
        let (rest, extension) = entry.name.strip_prefix(&self.prefix)?.rsplit_once('.')?;
        let (slot, revision) = rest.rsplit_once('.')?;
        let (run, step) = revision.split_once('-')?;
        let revision =
            Revision { run: u64::from_str_radix(run, 16).ok()?, step: step.parse().ok()? };
        let (slot, deleted) = (names::unescape(&slot.replace('.', "%"))?, extension == "del");
        let name = self.of_revision(&slot, revision, deleted).ok()?;
        let is_ours = name == entry.name && revision.run != 0;
        is_ours.then_some((slot, Listed { name, size: entry.size, revision, deleted }))
    }

    /// A list of ended playthroughs is named by its content.
    pub fn of_ended(&self, list: &[u8]) -> String {
        format!("{}{:016x}.end", self.prefix, XxHash3_64::oneshot(list))
    }

    pub fn is_ended_list(&self, name: &str) -> bool {
        let hash = name.strip_prefix(&self.prefix).and_then(|rest| rest.strip_suffix(".end"));
        hash.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|it| it.is_ascii_hexdigit()))
    }
}

impl Listed {
    /// Checks every byte of the download, with the game's keys, and that it is this revision.
    pub fn check(&self, bytes: Bytes, options: &ReadOptions) -> Result<Fetched> {
        let meta = match self.deleted {
            true => file::verify(&bytes)?,
            false => file::read(bytes.clone(), options)?.0,
        };
        if meta.lineage.revision != self.revision {
            return Err(Error::new(ErrorKind::Corrupt, "it holds another revision than it names"));
        }
        Ok(Fetched { name: self.name.clone(), meta, file: (!self.deleted).then_some(bytes) })
    }
}

impl Fetched {
    pub fn lineage(&self) -> &Lineage {
        &self.meta.lineage
    }
}

/// A deletion is a save file with nothing but a lineage.
pub(super) fn encode_deletion(lineage: &Lineage) -> Result<Bytes> {
    let meta = Meta { lineage: lineage.clone(), ..Meta::default() };
    Ok(file::write(&meta, &[], &WriteOptions::default())?.into())
}

pub(super) fn encode_ended(ended: &BTreeSet<Playthrough>) -> Bytes {
    ended.iter().flat_map(|playthrough| playthrough.0.to_le_bytes()).collect()
}

pub(super) fn decode_ended(list: &[u8]) -> impl Iterator<Item = Playthrough> {
    list.as_chunks().0.iter().map(|&id| Playthrough(u64::from_le_bytes(id)))
}

/// The playthrough that a slot of the service is named for, as in `auto-ID-2` or `run-ID`.
pub(super) fn owner(slot: &str) -> Option<Playthrough> {
    let mut parts = slot.split('-').skip(1);
    let id = parts.next().filter(|id| id.len() == 16)?;
    let is_numbered = parts.all(|number| number.parse::<u32>().is_ok());
    u64::from_str_radix(id, 16).ok().filter(|_| is_numbered).map(Playthrough)
}
