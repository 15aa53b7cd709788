//! One profile's place in the storage, and the names of its files.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use twox_hash::XxHash3_64;

use super::SlotOptions;
use super::fronts::FrontCache;
use super::packs::Health;
use crate::storage::{Storage, names};
use crate::{Error, Result, Snapshot, sort};

pub(super) const SAVE_SUFFIX: &str = ".save";
const PROFILES: &str = "profiles/";

#[derive(Clone)]
pub(super) struct Folder {
    pub storage: Arc<dyn Storage>,
    /// Put in front of every key: empty, or ending in `/`.
    pub prefix: String,
    pub options: SlotOptions,
    pub fronts: Arc<FrontCache>,
    pub pack_health: Arc<Health>,
}

/// A file that stands for a slot.
pub(super) struct SlotFile {
    pub slot: String,
    pub key: String,
    /// Its name is not one that the slots write, so a person or another program put it there.
    pub is_copied_in: bool,
}

impl Folder {
    pub fn profile(&self, name: &str) -> Result<Self> {
        Ok(Self { prefix: self.key(PROFILES, name, "/")?, ..self.clone() })
    }

    pub async fn profiles(&self) -> Result<Vec<String>> {
        self.names_in(PROFILES, "/").await
    }

    /// Asks the game whether a save from outside would load. A panic in its code is an error.
    pub fn judge_import(&self, snapshot: &Snapshot) -> Result<()> {
        Error::catch_panic(|| self.options.loadable.can_import(snapshot, self.options.read.threads))
    }

    pub fn key(&self, subfolder: &str, name: &str, suffix: &str) -> Result<String> {
        Ok([&self.prefix, subfolder, &names::escape(name)?, suffix].concat())
    }

    /// Where the slots write the save of `slot`.
    pub fn slot_key(&self, slot: &str) -> Result<String> {
        self.key("", slot, SAVE_SUFFIX)
    }

    /// The reverse of [`Self::key`] for a whole subfolder, sorted.
    pub async fn names_in(&self, subfolder: &str, suffix: &str) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for entry in self.storage.list(&format!("{}{subfolder}", self.prefix)).await? {
            found.extend(entry.name.strip_suffix(suffix).and_then(names::unescape));
        }
        sort::by(&mut found, String::cmp);
        Ok(found)
    }

    /// Every save file in the folder, sorted by slot.
    pub async fn slot_files(&self) -> Result<Vec<SlotFile>> {
        let mut files = BTreeMap::new();
        let mut copied_in = Vec::new();
        for entry in self.storage.list(&self.prefix).await? {
            match entry.name.strip_suffix(SAVE_SUFFIX).and_then(names::unescape) {
                Some(slot) => drop(files.insert(slot, (entry.name, false))),
                None if stem_of(&entry.name).is_some() => copied_in.push(entry.name),
                None => {}
            }
        }
        // Sorted, so that two files which want one name get the same names each time.
        sort::by(&mut copied_in, String::cmp);
        for name in copied_in {
            let slot = slot_for(&name, |slot| !files.contains_key(slot));
            files.insert(slot, (name, true));
        }
        let files = files.into_iter().map(|(slot, (name, is_copied_in))| SlotFile {
            slot,
            key: format!("{}{name}", self.prefix),
            is_copied_in,
        });
        Ok(files.collect())
    }

    /// The storage's clock, in the unit of [`Lineage::order`](crate::file::Lineage).
    pub fn clock_millis(&self) -> u64 {
        millis_of(self.storage.now())
    }
}

pub(super) fn millis_of(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |span| span.as_millis() as u64)
}

/// `name` without `.save`, in whichever case that is spelt.
fn stem_of(name: &str) -> Option<&str> {
    let (stem, suffix) = name.split_at_checked(name.len().checked_sub(SAVE_SUFFIX.len())?)?;
    (!stem.is_empty() && suffix.eq_ignore_ascii_case(SAVE_SUFFIX)).then_some(stem)
}

/// The slot for a file that was copied in: `Demo` for `Demo.save` unless that is taken, then
/// the whole name, and for one that is too long its beginning and a hash.
fn slot_for(file_name: &str, is_free: impl Fn(&str) -> bool) -> String {
    for name in [stem_of(file_name).unwrap_or(file_name), file_name] {
        if name.len() <= names::MAX_BYTES && is_free(name) {
            return name.to_owned();
        }
    }
    let hash = XxHash3_64::oneshot(file_name.as_bytes());
    names::with_suffix(file_name, &format!(" {hash:016x}"))
}
