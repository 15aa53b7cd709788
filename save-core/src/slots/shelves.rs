//! The shelves: backups, the trash and kept originals.
//!
//! A file there is named `SLOT.NUMBER.save`. Backups and trash count up together, so
//! the numbers alone say what is oldest. A kept file is numbered by its content.

use super::Shelf;
use super::folder::{Folder, SAVE_SUFFIX};
use crate::storage::names;
use crate::{Result, sort};

/// A file on a shelf.
pub(super) struct Item {
    pub slot: String,
    pub shelf: Shelf,
    pub number: u64,
    pub key: String,
    pub size: u64,
}

pub(super) const ALL: [Shelf; 3] = [Shelf::Backups, Shelf::Trash, Shelf::Kept];

fn subfolder(shelf: Shelf) -> &'static str {
    match shelf {
        Shelf::Backups => "backups/",
        Shelf::Trash => "trash/",
        Shelf::Kept => "kept/",
    }
}

/// What the keys of `shelf` begin with.
pub(super) fn prefix(folder: &Folder, shelf: Shelf) -> String {
    format!("{}{}", folder.prefix, subfolder(shelf))
}

pub(super) fn key(folder: &Folder, shelf: Shelf, slot: &str, number: u64) -> Result<String> {
    folder.key(subfolder(shelf), slot, &format!(".{number}{SAVE_SUFFIX}"))
}

/// What lies on `shelf`, highest number first.
pub(super) async fn items(folder: &Folder, shelf: Shelf) -> Result<Vec<Item>> {
    let prefix = prefix(folder, shelf);
    let mut items = Vec::new();
    for entry in folder.storage.list(&prefix).await? {
        if let Some((slot, number)) = parse(&entry.name) {
            let key = format!("{prefix}{}", entry.name);
            items.push(Item { slot, shelf, number, key, size: entry.size });
        }
    }
    sort::by(&mut items, |a, b| (b.number, &b.key).cmp(&(a.number, &a.key)));
    Ok(items)
}

/// What lies on `shelf` from `slot`, highest number first.
pub(super) async fn items_of(folder: &Folder, shelf: Shelf, slot: &str) -> Result<Vec<Item>> {
    let mut items = items(folder, shelf).await?;
    items.retain(|item| item.slot == slot);
    Ok(items)
}

/// Backups and trash together, newest first.
pub(super) async fn rotating_items(folder: &Folder) -> Result<Vec<Item>> {
    let mut all = items(folder, Shelf::Backups).await?;
    all.extend(items(folder, Shelf::Trash).await?);
    sort::by(&mut all, |a, b| b.number.cmp(&a.number));
    Ok(all)
}

fn parse(file_name: &str) -> Option<(String, u64)> {
    let (slot, number) = file_name.strip_suffix(SAVE_SUFFIX)?.split_once('.')?;
    Some((names::unescape(slot)?, number.parse().ok()?))
}
