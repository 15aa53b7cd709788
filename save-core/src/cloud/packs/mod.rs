//! The packs that the roots of large saves name.
//!
//! A pack never changes, so it is sent only to a side that lacks it. The packs of a save go first,
//! in both directions, and a root whose packs are not all listed is taken to be absent. `transfer`
//! moves and heals them. `sweep` deletes the cloud's that no root names, once `strays` says that
//! none can be on its way.
//!
//! With no lock in the cloud, a pack can still go just as another device comes to rely on it. So
//! every sync compares its saves' packs with the listing, and uploads what is lacking.

mod strays;
mod sweep;
mod transfer;

use std::collections::{BTreeMap, BTreeSet};

use strays::Strays;

use super::device::Device;
use super::names::PackId;
use super::remote::Remote;
use crate::Result;
use crate::file::PackFile;
use crate::slots::{HeldPacks, PackListing, Replica, WholePacks};

/// How many bytes of packs one sync reads only to check them. A load may be waiting for the sync,
/// and a world can have gigabytes.
const CHECKED_IN_ONE_SYNC: u64 = 64 << 20;

/// What is remembered between syncs. Losing it costs only downloads and reads.
#[derive(Clone, Default)]
pub(super) struct PackMemory {
    /// The packs of the roots that have been read, by their names in the cloud.
    named: BTreeMap<String, Vec<PackFile>>,
    /// Those on this device of which every byte has been checked.
    checked: BTreeSet<PackId>,
    /// For each root whose download broke off, so that the next goes on where that one stopped.
    arriving: BTreeMap<String, HeldPacks>,
}

/// One sync's work on packs.
pub(super) struct Packs<'a> {
    replica: Replica<'a>,
    folder: WholePacks<'a>,
    pub memory: PackMemory,
    /// The folder's packs when the round began.
    here: PackListing,
    strays: Strays,
    bytes_to_check: u64,
    /// Packs were held for a root, and may be needless now.
    pub has_held_some: bool,
}

impl<'a> Packs<'a> {
    pub fn new(replica: Replica<'a>) -> Self {
        Self {
            replica,
            folder: replica.packs(),
            memory: PackMemory::default(),
            here: PackListing::default(),
            strays: Strays::default(),
            bytes_to_check: CHECKED_IN_ONE_SYNC,
            has_held_some: false,
        }
    }

    /// To be called once the `device` has been read.
    pub async fn begin_round(&mut self, remote: &Remote<'_>, device: &Device<'_>) -> Result<()> {
        self.here = self.folder.list().await?;
        // A crash may have come between the download of a pack and the look at the erasures.
        for &playthrough in self.here.playthroughs().intersection(&device.ended) {
            self.folder.erase(playthrough).await?;
        }
        if remote.packs().next().is_some() {
            self.note_own_roots(remote, device)?;
        }
        Ok(())
    }

    /// Notes which packs the cloud's file `root` names.
    pub fn note_root(&mut self, root: &str, packs: &[PackFile]) {
        self.memory.named.insert(root.to_owned(), packs.to_vec());
    }

    /// Forgets what concerns files that the cloud no longer has.
    pub fn forget_unlisted(&mut self, remote: &Remote<'_>) {
        let PackMemory { named, checked, arriving } = &mut self.memory;
        named.retain(|root, _| remote.has(root));
        let were_arriving = arriving.len();
        arriving.retain(|root, _| remote.has(root));
        self.has_held_some |= arriving.len() < were_arriving;
        let in_use = BTreeSet::from_iter(named.values().flatten().map(PackId::of));
        checked.retain(|pack| in_use.contains(pack));
    }

    /// A revision has the same packs everywhere, so those of this device need no download.
    fn note_own_roots(&mut self, remote: &Remote<'_>, device: &Device<'_>) -> Result<()> {
        for (slot, save) in device.saves() {
            self.note_root(&remote.names.of_save(slot, save.revision())?, &save.meta.packs);
        }
        Ok(())
    }
}

fn packs_of_saves(device: &Device<'_>) -> BTreeSet<PackId> {
    device.saves().flat_map(|(_, save)| &save.meta.packs).map(PackId::of).collect()
}
