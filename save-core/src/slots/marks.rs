//! The records that tell a deleted save from a lost one, an erased playthrough from a live one,
//! and a save that only this device knows from one that others may have seen.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::folder::Folder;
use super::{Shelf, shelves};
use crate::file::{self, Lineage, Meta, Playthrough, WriteOptions};
use crate::storage::{Expect, names};
use crate::{ErrorKind, Result, sort};

const DELETED: &str = "deleted/";
const ENDED: &str = "ended/";
const SYNCED: &str = "synced";
const SUFFIX: &str = ".mark";
/// Not empty, which some portals take for a removal.
pub(super) const ENDED_MARK: Bytes = Bytes::from_static(b"ended\n");
/// Forgetting a deletion can only bring a save back from another device.
pub(crate) const MAX_DELETIONS: usize = 256;

pub(super) fn ended_key(folder: &Folder, playthrough: Playthrough) -> Result<String> {
    folder.key(ENDED, &playthrough.to_string(), SUFFIX)
}

/// Whether `playthrough` was erased. None of its saves is then loaded, written or imported.
pub(super) async fn has_ended(folder: &Folder, playthrough: Playthrough) -> Result<bool> {
    Ok(folder.storage.read(&ended_key(folder, playthrough)?).await?.is_some())
}

pub(super) async fn ended(folder: &Folder) -> Result<BTreeSet<Playthrough>> {
    let mut ended = BTreeSet::new();
    for name in folder.names_in(ENDED, SUFFIX).await? {
        if let Ok(number) = u64::from_str_radix(&name, 16) {
            ended.insert(Playthrough(number));
        }
    }
    Ok(ended)
}

/// The highest order of any save that sync has sent or received. 0 if that is not known.
pub(super) async fn synced_order(folder: &Folder) -> Result<u64> {
    let record = folder.storage.read(&folder.key("", SYNCED, SUFFIX)?).await?;
    let bytes = record.and_then(|record| <[u8; 8]>::try_from(&record.bytes[..]).ok());
    Ok(bytes.map_or(0, u64::from_le_bytes))
}

pub(super) async fn set_synced_order(folder: &Folder, order: u64) -> Result<()> {
    let record = Bytes::copy_from_slice(&order.to_le_bytes());
    folder.storage.write(&folder.key("", SYNCED, SUFFIX)?, record, Expect::Any).await
}

pub(super) fn deletion_key(folder: &Folder, slot: &str) -> Result<String> {
    folder.key(DELETED, slot, SUFFIX)
}

/// A deletion is recorded as a save file with nothing but a lineage.
pub(super) fn encode_deletion(lineage: &Lineage) -> Result<Bytes> {
    let meta = Meta { lineage: lineage.clone(), ..Meta::default() };
    Ok(file::write(&meta, &[], &WriteOptions::default())?.into())
}

/// A damaged record counts as none, which at worst brings the save back.
fn decode_deletion(record: &[u8]) -> Option<Lineage> {
    Some(file::verify(record).ok()?.lineage)
}

/// The record of the slot's last deletion. It means nothing while the slot holds a file.
pub(super) async fn deletion(folder: &Folder, slot: &str) -> Result<Option<Lineage>> {
    let record = folder.storage.read(&deletion_key(folder, slot)?).await?;
    Ok(record.and_then(|record| decode_deletion(&record.bytes)))
}

pub(super) async fn deletions(folder: &Folder) -> Result<Vec<(String, Lineage)>> {
    let mut deletions = Vec::new();
    for slot in folder.names_in(DELETED, SUFFIX).await? {
        if let Some(lineage) = deletion(folder, &slot).await? {
            deletions.push((slot, lineage));
        }
    }
    Ok(deletions)
}

/// The file that records a deletion.
pub(super) struct Record {
    pub slot: String,
    pub key: String,
    pub size: u64,
}

pub(super) async fn deletion_records(folder: &Folder) -> Result<Vec<Record>> {
    let prefix = format!("{}{DELETED}", folder.prefix);
    let mut records = Vec::new();
    for entry in folder.storage.list(&prefix).await? {
        if let Some(slot) = entry.name.strip_suffix(SUFFIX).and_then(names::unescape) {
            records.push(Record { slot, key: format!("{prefix}{}", entry.name), size: entry.size });
        }
    }
    Ok(records)
}

/// Removes the record of `deletion`, but not that of a later one which has taken its place.
pub(super) async fn forget_deletion(folder: &Folder, slot: &str, deletion: &Lineage) -> Result<()> {
    let key = deletion_key(folder, slot)?;
    let Some(record) = folder.storage.read(&key).await? else { return Ok(()) };
    if decode_deletion(&record.bytes).is_none_or(|it| it.revision != deletion.revision) {
        return Ok(());
    }
    match folder.storage.remove(&key, Expect::Tag(record.tag)).await {
        Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
        outcome => outcome,
    }
}

pub(super) async fn forget_old_deletions(folder: &Folder) -> Result<()> {
    if folder.names_in(DELETED, SUFFIX).await?.len() <= MAX_DELETIONS {
        return Ok(());
    }
    let mut deletions = deletions(folder).await?;
    sort::by(&mut deletions, |(_, a), (_, b)| b.order.cmp(&a.order));
    for (slot, deletion) in deletions.iter().skip(MAX_DELETIONS) {
        // Without the record, backups that are left would bring the slot back.
        if shelves::items_of(folder, Shelf::Backups, slot).await?.is_empty() {
            forget_deletion(folder, slot, deletion).await?;
        }
    }
    Ok(())
}
