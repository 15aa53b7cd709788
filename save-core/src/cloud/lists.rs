//! Files that every device adds to, without any lock.
//!
//! Such a list is named by the hash of its contents. A device merges all that it finds with its
//! own, uploads the result, and then removes the ones that it merged. Two devices that do so at
//! once leave two lists, which the next sync merges.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::names::Kind;
use super::remote::{Remote, unusable};
use super::report::Troubles;
use crate::file::Playthrough;
use crate::{Error, ErrorKind, Result};

/// The cloud's lists of one kind.
pub(super) struct Lists {
    kind: Kind,
    /// The ones that were read, and that the next [`Self::publish`] replaces.
    merged: Vec<String>,
    pub contents: Vec<Bytes>,
}

impl Lists {
    /// Reads the lists of `kind`. One that equals this device's `own` needs no download.
    pub async fn read(
        kind: Kind,
        own: &Bytes,
        remote: &mut Remote<'_>,
        troubles: &mut Troubles,
    ) -> Result<Self> {
        let mut lists = Self { kind, merged: Vec::new(), contents: Vec::new() };
        for name in remote.files_of_kind(kind) {
            let is_own = name == remote.names.by_hash(kind, own);
            let known = if is_own { Some(own) } else { remote.known_lists.get(&name) };
            let list = match known.cloned() {
                Some(list) => Some(list),
                None => troubles.tolerate(download(kind, &name, remote).await)?,
            };
            if let Some(list) = list {
                remote.known_lists.insert(name.clone(), list.clone());
                lists.merged.push(name);
                lists.contents.push(list);
            }
        }
        Ok(lists)
    }

    /// Makes `list` the only one. An empty list is no file.
    pub async fn publish(&mut self, list: Bytes, remote: &mut Remote<'_>) -> Result<()> {
        if list.is_empty() && self.merged.is_empty() {
            return Ok(());
        }
        let name = remote.names.by_hash(self.kind, &list);
        if !list.is_empty() && !remote.has_whole(&name, list.len() as u64) {
            remote.upload(&name, list.clone(), &self.merged).await?;
            remote.known_lists.insert(name.clone(), list);
        }
        for merged in std::mem::replace(&mut self.merged, vec![name.clone()]) {
            if merged != name {
                remote.delete(&merged).await?;
            }
        }
        Ok(())
    }

    /// The names of the lists whose contents this sync has.
    pub fn names(&self) -> &[String] {
        &self.merged
    }
}

async fn download(kind: Kind, name: &str, remote: &mut Remote<'_>) -> Result<Bytes> {
    let list = remote.download(name).await?;
    if remote.names.by_hash(kind, &list) == name {
        remote.withdraw_complaint(name).await?;
        return Ok(list);
    }
    if remote.has_complaint_about(name) {
        // An earlier sync found it damaged too, and nobody has mended it. Each device uploads its
        // own share again once it is gone.
        remote.delete(name).await?;
    } else {
        remote.complain_about(name, &list).await?;
    }
    Err(unusable(name, &Error::new(ErrorKind::Corrupt, "its checksum is wrong")))
}

pub(super) fn encode_ended(ended: &BTreeSet<Playthrough>) -> Bytes {
    ended.iter().flat_map(|playthrough| playthrough.0.to_le_bytes()).collect()
}

pub(super) fn decode_ended(list: &[u8]) -> impl Iterator<Item = Playthrough> {
    list.as_chunks().0.iter().map(|&id| Playthrough(u64::from_le_bytes(id)))
}
