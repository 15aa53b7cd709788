//! The shelves: backups, the trash and kept originals.
//!
//! A file there is named `SLOT.NUMBER.save`. Backups and trash count up together, so
//! the numbers alone say what is oldest. A kept file is numbered by its content.

use std::cmp::Reverse;

use bytes::Bytes;
use twox_hash::XxHash3_64;

use super::inspect::Held;
use super::{Archived, AsyncSlots, SAVE_SUFFIX, Shelf, in_slot};
use crate::storage::{Expect, names};
use crate::{Error, ErrorKind, Result, file};

pub(super) struct Item {
    pub slot: String,
    pub shelf: Shelf,
    pub number: u64,
    pub key: String,
    pub size: u64,
}

impl Shelf {
    pub(super) const ALL: [Self; 3] = [Self::Backups, Self::Trash, Self::Kept];

    fn folder(self) -> &'static str {
        match self {
            Self::Backups => "backups/",
            Self::Trash => "trash/",
            Self::Kept => "kept/",
        }
    }
}

impl AsyncSlots {
    /// See [`Slots::archived`](super::Slots::archived).
    pub async fn archived(&self, shelf: Shelf) -> Result<Vec<Archived>> {
        let mut found = Vec::new();
        for Item { slot, key, .. } in self.items(shelf).await? {
            let info = self.front(&slot, &key, true).await?;
            found.extend(info.map(|info| Archived { info, shelf, key }));
        }
        if shelf == Shelf::Kept {
            found.sort_by_key(|archived| Reverse(archived.info.order()));
        }
        Ok(found)
    }

    /// See [`Slots::discard`](super::Slots::discard).
    pub async fn discard(&self, archived: &Archived) -> Result<()> {
        in_slot(&archived.info.slot, self.storage.remove(&archived.key, Expect::Any)).await
    }

    /// Puts a whole save file on [`Shelf::Kept`] under the name of `slot`, unless it is
    /// there already, is a permadeath save or was erased.
    pub(crate) async fn keep(&self, slot: &str, file: Bytes) -> Result<()> {
        in_slot(slot, async {
            let lineage = file::verify(&file)?.lineage;
            if !lineage.permadeath && !self.has_ended(lineage.playthrough).await? {
                self.shelve(Shelf::Kept, slot, &file, None).await?;
            }
            Ok(())
        })
        .await
    }

    /// Keeps the file of each loaded save whose restore migrated, salvaged or dropped data.
    /// Every call that could displace such a file does this first.
    pub(crate) async fn keep_originals(&self) -> Result<()> {
        let originals = self.session().originals.clone();
        for original in originals {
            self.keep(&original.0, original.1.clone()).await.map_err(|error| {
                let message =
                    format!("cannot keep the original of the loaded save: {}", error.message());
                Error::new(error.kind(), message).with_source(error)
            })?;
            self.session().originals.retain(|other| *other != original);
        }
        Ok(())
    }

    /// What lies on `shelf`, highest number first.
    pub(super) async fn items(&self, shelf: Shelf) -> Result<Vec<Item>> {
        let folder = format!("{}{}", self.folder, shelf.folder());
        let entries = self.storage.list(&folder).await?.into_iter();
        let mut items: Vec<Item> = entries
            .filter_map(|entry| {
                let (slot, number) = entry.name.strip_suffix(SAVE_SUFFIX)?.split_once('.')?;
                let (slot, number) = (names::unescape(slot)?, number.parse().ok()?);
                let key = format!("{folder}{}", entry.name);
                Some(Item { slot, shelf, number, key, size: entry.size })
            })
            .collect();
        items.sort_by(|a, b| (b.number, &b.key).cmp(&(a.number, &a.key)));
        Ok(items)
    }

    pub(super) async fn items_of(&self, shelf: Shelf, slot: &str) -> Result<Vec<Item>> {
        let mut items = self.items(shelf).await?;
        items.retain(|item| item.slot == slot);
        Ok(items)
    }

    /// Backups and trash together, highest number first.
    pub(super) async fn rotating_items(&self) -> Result<Vec<Item>> {
        let mut items = self.items(Shelf::Backups).await?;
        items.extend(self.items(Shelf::Trash).await?);
        items.sort_by_key(|item| Reverse(item.number));
        Ok(items)
    }

    pub(super) fn item_key(&self, shelf: Shelf, slot: &str, number: u64) -> Result<String> {
        self.key(shelf.folder(), slot, &format!(".{number}{SAVE_SUFFIX}"))
    }

    /// Copies `bytes`, which may be those of a `source` in the storage, to `shelf`, and
    /// returns the key if that made a new file.
    /// A backup or a piece of trash for which there is no room is done without.
    pub(super) async fn shelve(
        &self,
        shelf: Shelf,
        slot: &str,
        bytes: &Bytes,
        source: Option<&Held>,
    ) -> Result<Option<String>> {
        let size = bytes.len() as u64;
        let (number, earlier) = if shelf == Shelf::Kept {
            let number = XxHash3_64::oneshot(bytes);
            (number, Some(self.item_key(shelf, slot, number)?))
        } else {
            let unwanted = shelf == Shelf::Backups && self.options.generations == 0;
            if unwanted || size > self.options.archive_bytes {
                return Ok(None);
            }
            let items = self.rotating_items().await?;
            let number = items.first().map_or(0, |item| item.number).saturating_add(1);
            let last = items.into_iter().find(|item| item.shelf == shelf && item.slot == slot);
            (number, last.filter(|last| last.size == size).map(|last| last.key))
        };
        if let Some(key) = earlier
            && self.storage.read(&key).await?.is_some_and(|stored| stored.bytes == *bytes)
        {
            // A process that was killed may have made this copy, and not made it durable.
            return match self.storage.write(&key, bytes.clone(), Expect::Any).await {
                Err(error) if error.kind() != ErrorKind::Full => Err(error),
                _ => Ok(None),
            };
        }
        let key = self.item_key(shelf, slot, number)?;
        let expect = if shelf == Shelf::Kept { Expect::Any } else { Expect::Absent };
        let written = match source.filter(|_| shelf != Shelf::Kept) {
            Some(held) => {
                let copy = || self.storage.copy(&held.key, &held.stored, &key);
                self.making_room(size, copy).await
            }
            None => self.write_making_room(&key, bytes.clone(), expect).await,
        };
        match written {
            Ok(()) => Ok(Some(key)),
            Err(error) if error.kind() == ErrorKind::Full && shelf != Shelf::Kept => {
                log::warn!("no room for a copy of the previous save: {}", error.in_slot(slot));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
