//! Finds the packs that nothing needs any more, and deletes them.

use std::collections::{BTreeSet, HashMap, HashSet};

use twox_hash::XxHash3_64;

use super::header::Header;
use super::{Listing, key_of, readers, with_levels};
use crate::file::{PackFile, Playthrough};
use crate::slots::folder::Folder;
use crate::slots::inspect::{self, Depth};
use crate::slots::{Archived, SlotInfo, marks, shelves};
use crate::storage::Expect;
use crate::{ErrorKind, Result};

/// How long a pack from another device waits for its root, in milliseconds. A tool that syncs the
/// folder brings files in any order, and would carry a deletion back to that device.
pub(crate) const WAIT_FOR_ROOT: u64 = 14 * 24 * 3600 * 1000;
/// Says since when the slots that are damaged have been so.
const DAMAGE_MARK: &str = "damaged.mark";

/// The packs of a folder that may be deleted once no root names them, and the roots.
pub(in crate::slots) struct Survey<'a> {
    folder: &'a Folder,
    packs: Vec<PackFile>,
    /// The ids that each file of a shelf names, by its key.
    shelved: HashMap<String, Vec<u64>>,
    /// A damaged slot may name any pack that was written until then.
    damaged_since: Option<u64>,
    /// The playthroughs that have been erased. Their packs wait for nothing.
    ended: BTreeSet<Playthrough>,
}

impl<'a> Survey<'a> {
    /// `None` if no pack can be deleted.
    pub async fn take(folder: &'a Folder) -> Result<Option<Self>> {
        if !cfg!(feature = "levels") {
            return Ok(None);
        }
        with_levels(Self::look_through(folder)).await
    }

    async fn look_through(folder: &'a Folder) -> Result<Option<Self>> {
        // Writers and readers are asked before the roots are read. One that has gone by then has
        // put its root in place, and the packs of one that comes later are not in this list.
        let mut packs = Listing::read(folder).await?.0;
        packs.retain(|pack| readers::count_readers(pack).is_none_or(|readers| readers == 0));
        for playthrough in BTreeSet::from_iter(packs.iter().map(|pack| pack.playthrough)) {
            if folder.storage.is_announced_by_others(playthrough.0)? {
                packs.retain(|pack| pack.playthrough != playthrough);
            }
        }
        if packs.is_empty() {
            return Ok(None);
        }
        let ended = marks::ended(folder).await?;
        let mut survey =
            Self { folder, packs, shelved: HashMap::new(), damaged_since: None, ended };
        let mut damaged = BTreeSet::new();
        // Twice, since a save that is being moved can slip between the looks at its two places.
        for _ in 0..2 {
            if !survey.read_slots(&mut damaged).await? || !survey.read_shelves().await? {
                return Ok(None);
            }
        }
        survey.damaged_since = damaged_since(folder, &damaged).await?;
        Ok(Some(survey))
    }

    /// Whether each slot is known, or `damaged`.
    async fn read_slots(&mut self, damaged: &mut BTreeSet<(String, u64)>) -> Result<bool> {
        let mut named = HashSet::new();
        for info in inspect::scan(self.folder, Depth::Lineage).await? {
            match named_by(&info) {
                Some(ids) => named.extend(ids),
                None if info.is_damaged() => drop(damaged.insert((info.slot, info.size))),
                None => return Ok(false),
            }
        }
        self.packs.retain(|pack| !named.contains(&pack.id));
        Ok(true)
    }

    /// Whether each file is known, or beyond repair.
    async fn read_shelves(&mut self) -> Result<bool> {
        for shelf in shelves::ALL {
            for Archived { info, key, .. } in
                inspect::archived(self.folder, shelf, Depth::Lineage).await?
            {
                if info.lineage().is_some_and(|it| self.ended.contains(&it.playthrough)) {
                    // An erasure was cut short, and no slot may be left whose load would finish it.
                    self.folder.storage.remove(&key, Expect::Any).await?;
                    continue;
                }
                match named_by(&info) {
                    Some(ids) => self.shelved.entry(key).or_default().extend(ids),
                    // Nothing heals a file on a shelf.
                    None if info.is_damaged() => {}
                    None => return Ok(false),
                }
            }
        }
        Ok(true)
    }

    /// The bytes of the packs that would be needless without the shelved files `keys`.
    pub fn bytes_without(&self, keys: &[String]) -> u64 {
        self.unnamed_without(keys).iter().map(|pack| pack.size).sum()
    }

    /// Whether the shelved file `key` names a pack that no slot or game needs.
    pub fn names_packs(&self, key: &str) -> bool {
        let ids = self.shelved.get(key);
        ids.is_some_and(|ids| self.packs.iter().any(|pack| ids.contains(&pack.id)))
    }

    /// Leaves all other packs than `files` alone.
    pub fn keep_to(&mut self, files: &[PackFile]) {
        self.packs.retain(|pack| files.iter().any(|file| file.id == pack.id));
    }

    /// Notes that a shelved file has been removed.
    pub fn forget(&mut self, key: &str) {
        self.shelved.remove(key);
    }

    /// Deletes the packs that nothing needs, and returns their bytes.
    pub async fn delete_needless(&mut self) -> Result<u64> {
        let mut freed = 0;
        for pack in self.unnamed_without(&[]) {
            if self.is_needless(&pack).await? {
                self.folder.storage.remove(&key_of(self.folder, &pack), Expect::Any).await?;
                readers::forget(&pack);
                freed += pack.size;
            }
        }
        Ok(freed)
    }

    /// A pack that nothing needs, for the caller to remove at once.
    pub async fn next_needless(&mut self) -> Result<Option<PackFile>> {
        for pack in self.unnamed_without(&[]) {
            if self.is_needless(&pack).await? {
                return Ok(Some(pack));
            }
        }
        Ok(None)
    }

    fn unnamed_without(&self, keys: &[String]) -> Vec<PackFile> {
        let staying = self.shelved.iter().filter(|(key, _)| !keys.contains(key));
        let named: HashSet<u64> = staying.flat_map(|(_, ids)| ids).copied().collect();
        self.packs.iter().filter(|pack| !named.contains(&pack.id)).copied().collect()
    }

    /// For a pack that no root names, which the survey then leaves aside.
    async fn is_needless(&mut self, pack: &PackFile) -> Result<bool> {
        self.packs.retain(|other| other.id != pack.id);
        let is_known = readers::count_readers(pack).is_some();
        if (!is_known || self.damaged_since.is_some()) && !self.ended.contains(&pack.playthrough) {
            let key = key_of(self.folder, pack);
            let front = self.folder.storage.read_prefix(&key, Header::LEN).await?;
            // One without a header may be in the middle of being copied.
            let Some(header) = front.and_then(|front| Header::decode(&front.bytes)) else {
                return Ok(false);
            };
            let now = Header::here_and_now(self.folder);
            let awaits_root = !is_known
                && header.location != now.location
                && header.written_at.abs_diff(now.written_at) < WAIT_FOR_ROOT;
            if awaits_root || self.damaged_since.is_some_and(|since| header.written_at <= since) {
                return Ok(false);
            }
        }
        // A load may have begun since the survey did.
        Ok(readers::count_readers(pack).is_none_or(|readers| readers == 0))
    }
}

/// The ids of the packs that a file names, if its front can be read. That takes no key.
fn named_by(info: &SlotInfo) -> Option<Vec<u64>> {
    let packs = &info.meta.as_ref()?.packs;
    readers::note_named(packs);
    Some(packs.iter().map(|pack| pack.id).collect())
}

/// Since when just these slots have been damaged, with these sizes. A damaged autosave can stay
/// for good, and must not keep every later pack from being deleted.
async fn damaged_since(folder: &Folder, damaged: &BTreeSet<(String, u64)>) -> Result<Option<u64>> {
    let key = [&folder.prefix, PackFile::FOLDER, DAMAGE_MARK].concat();
    if damaged.is_empty() {
        return folder.storage.remove(&key, Expect::Any).await.map(|()| None);
    }
    let list = postcard::to_stdvec(damaged).expect("a set can be written to memory");
    let which = XxHash3_64::oneshot(&list).to_le_bytes();
    if let Some(mark) = folder.storage.read(&key).await?
        && let Some(since) = mark.bytes.strip_prefix(&which)
        && let Ok(since) = since.try_into()
    {
        return Ok(Some(u64::from_le_bytes(since)));
    }
    let mark = [which, folder.clock_millis().to_le_bytes()].concat();
    match folder.storage.write(&key, mark.into(), Expect::Any).await {
        Err(error) if error.kind() != ErrorKind::Full => Err(error),
        _ => Ok(Some(u64::MAX)),
    }
}
