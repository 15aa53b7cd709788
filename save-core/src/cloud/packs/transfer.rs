//! Moves packs to the side that lacks them or has them damaged, one at a time.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::Packs;
use crate::cloud::device::Device;
use crate::cloud::names::{PART_BYTES, PackId};
use crate::cloud::remote::{Remote, unusable};
use crate::cloud::report::Troubles;
use crate::cloud::{Quota, Scrutiny};
use crate::file::PackFile;
use crate::slots::{Delivery, HeldPacks};
use crate::{Error, ErrorKind, Result};

// To this device.
impl Packs<'_> {
    /// Whether `root` has been read before, and still names a pack that neither side has.
    pub fn is_awaited(&self, remote: &Remote<'_>, device: &Device<'_>, root: &str) -> bool {
        self.memory.named.get(root).into_iter().flatten().any(|pack| {
            !remote.lists_pack(pack)
                && !self.here.has(pack)
                && !device.ended.contains(&pack.playthrough)
        })
    }

    /// Brings the `packs` of the cloud's file `root` into the folder, where they stay while the
    /// result lives. `None` if the cloud does not have them all yet.
    pub async fn bring(
        &mut self,
        remote: &mut Remote<'_>,
        root: &str,
        packs: &[PackFile],
    ) -> Result<Option<HeldPacks>> {
        if packs.is_empty() {
            return Ok(Some(HeldPacks::default()));
        }
        let held = self.folder.hold(packs)?;
        let here = self.folder.list().await?;
        let unlisted = Vec::from_iter(packs.iter().filter(|pack| !remote.lists_pack(pack)));
        if unlisted.iter().any(|pack| !here.has(pack)) {
            return Ok(None);
        }
        // They were deleted while the root was on its way, and its device may be gone for weeks.
        for pack in unlisted {
            match self.send(remote, pack).await {
                Ok(true) => {}
                Err(error) if error.kind() != ErrorKind::Full => return Err(error),
                Ok(false) | Err(_) => return Ok(None),
            }
        }
        self.has_held_some = true;
        self.memory.arriving.insert(root.to_owned(), held);
        let mut delivery = self.folder.begin_delivery();
        for pack in packs {
            if here.has(pack) && !(self.folder.is_suspect(pack) && self.read(pack).await?.is_none())
            {
                continue;
            }
            if let Err(error) = self.deliver(remote, pack, &mut delivery).await {
                // Half a save must not take the room of the game's own saves and backups.
                if error.kind() == ErrorKind::Full {
                    self.memory.arriving.remove(root);
                    delivery.undo().await;
                }
                return Err(error);
            }
        }
        Ok(self.memory.arriving.remove(root))
    }

    /// Fetches those `packs` of the save in `slot` that are missing or damaged here, if the cloud
    /// has them. Returns whether the folder has them all now.
    pub async fn heal(
        &mut self,
        remote: &mut Remote<'_>,
        slot: &str,
        packs: &[PackFile],
        scrutiny: Scrutiny,
        troubles: &mut Troubles,
    ) -> Result<bool> {
        let mut has_all = true;
        for pack in packs {
            let healed = self.heal_one(remote, pack, scrutiny).await;
            has_all &= troubles.tolerate(healed.map_err(|it| it.in_slot(slot)))? == Some(true);
        }
        Ok(has_all)
    }

    /// Fetches those of the `leaving` packs that a kept save lacks or has damaged. A save that has
    /// moved to new packs while the cloud was out of reach has left their scenes behind, and the
    /// cloud's copies may be the last.
    pub(super) async fn complete_kept_saves(
        &mut self,
        remote: &mut Remote<'_>,
        leaving: &BTreeSet<PackId>,
    ) -> Result<()> {
        if leaving.is_empty() {
            return Ok(());
        }
        for pack in self.replica.packs_of_kept().await? {
            if leaving.contains(&PackId::of(&pack)) {
                self.secure_copy(remote, &pack).await?;
            }
        }
        Ok(())
    }

    /// Makes sure of a whole copy here, if the cloud has one. For a pack that is about to leave it.
    async fn secure_copy(&mut self, remote: &mut Remote<'_>, pack: &PackFile) -> Result<()> {
        if remote.has_whole_pack(pack) && self.read(pack).await?.is_none() {
            self.fetch(remote, pack).await?;
        }
        Ok(())
    }

    async fn heal_one(
        &mut self,
        remote: &mut Remote<'_>,
        pack: &PackFile,
        scrutiny: Scrutiny,
    ) -> Result<bool> {
        let is_there = self.here.has(pack);
        if !remote.lists_pack(pack) {
            // Its upload will check it, and tell the game if it is lost.
            return Ok(is_there);
        }
        let is_due = scrutiny == Scrutiny::WholeFiles
            && self.bytes_to_check > 0
            && !self.memory.checked.contains(&PackId::of(pack));
        if is_there && !is_due && !self.folder.is_suspect(pack) {
            return Ok(true);
        }
        self.bytes_to_check = self.bytes_to_check.saturating_sub(pack.size);
        // The slot may have moved on. Held once, the pack is then known to await no root.
        let _held = self.folder.hold(&[*pack])?;
        if self.read(pack).await?.is_none() {
            self.fetch(remote, pack).await?;
        }
        Ok(true)
    }

    async fn fetch(&mut self, remote: &mut Remote<'_>, pack: &PackFile) -> Result<()> {
        let mut delivery = self.folder.begin_delivery();
        let outcome = self.deliver(remote, pack, &mut delivery).await;
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Full) {
            delivery.undo().await;
        }
        outcome
    }

    async fn deliver(
        &mut self,
        remote: &mut Remote<'_>,
        pack: &PackFile,
        delivery: &mut Delivery<'_>,
    ) -> Result<()> {
        // A pack has at most one scene beyond its usual size, and the limits bind each scene.
        let limits = self.replica.read_options().limits;
        if pack.size > limits.decoded_bytes.saturating_add(PART_BYTES) {
            let error = Error::new(ErrorKind::Limit, "it is larger than the limits allow");
            return Err(unusable(&pack.name(), &error));
        }
        let (mut names, mut parts) = (Vec::new(), Vec::new());
        for (name, _) in Vec::from_iter(remote.names.of_pack(pack)) {
            parts.push(remote.download(&name).await?);
            names.push(name);
        }
        let bytes = match &parts[..] {
            [only] => only.clone(),
            _ => parts.concat().into(),
        };
        if !pack.is_whole(&bytes) {
            for (name, part) in names.iter().zip(&parts) {
                remote.complain_about(name, part).await?;
            }
            let error = Error::new(ErrorKind::Corrupt, "its checksum is wrong");
            return Err(unusable(&names.join(" or "), &error));
        }
        drop(parts);
        delivery.store(pack, bytes).await?;
        self.memory.checked.insert(PackId::of(pack));
        for name in &names {
            remote.withdraw_complaint(name).await?;
        }
        Ok(())
    }

    /// `None` if this device's copy is missing or damaged.
    async fn read(&mut self, pack: &PackFile) -> Result<Option<Bytes>> {
        let whole = self.folder.read(pack).await?;
        if whole.is_some() {
            self.memory.checked.insert(PackId::of(pack));
        }
        Ok(whole)
    }
}

// To the cloud.
impl Packs<'_> {
    /// Uploads those of `packs` that the cloud lacks or has damaged. The caller holds them.
    pub async fn send_all(&mut self, remote: &mut Remote<'_>, packs: &[PackFile]) -> Result<()> {
        check_room(remote, packs, 0).await?;
        // What is known to be lost would make the rest a waste, in every sync.
        let (mut in_order, mut others) = (Vec::new(), Vec::new());
        for pack in packs.iter().filter(|pack| !remote.has_whole_pack(pack)) {
            if self.folder.is_suspect(pack) { &mut in_order } else { &mut others }.push(pack);
        }
        in_order.append(&mut others);
        for pack in in_order {
            if !self.send(remote, pack).await? {
                let message = format!(
                    "its pack {} is missing or damaged, and the cloud has no whole copy",
                    pack.name()
                );
                return Err(Error::new(ErrorKind::Corrupt, message));
            }
        }
        Ok(())
    }

    /// Deletes the cloud's `old` packs to make room for `new` ones, once the folder has copies
    /// for [`Self::send_all`] to put back. The caller holds those.
    pub async fn set_aside(
        &mut self,
        remote: &mut Remote<'_>,
        old: &[PackFile],
        new: &[PackFile],
    ) -> Result<()> {
        check_room(remote, new, old.iter().map(|pack| pack.size).sum()).await?;
        self.has_held_some = true;
        for pack in old {
            self.secure_copy(remote, pack).await?;
        }
        remote.delete_packs(&BTreeSet::from_iter(old.iter().map(PackId::of))).await
    }

    /// Returns false if this device's copy is missing or damaged.
    async fn send(&mut self, remote: &mut Remote<'_>, pack: &PackFile) -> Result<bool> {
        let Some(bytes) = self.read(pack).await? else { return Ok(false) };
        for (name, range) in Vec::from_iter(remote.names.of_pack(pack)) {
            if !remote.has_whole(&name, range.end - range.start) {
                let part = bytes.slice(range.start as usize..range.end as usize);
                // A cloud at its limit of files may refuse even to replace one.
                remote.upload(&name, part, std::slice::from_ref(&name)).await?;
            }
        }
        Ok(true)
    }
}

/// Fails at once if the cloud says that `packs` would not fit even with `freed` bytes more.
async fn check_room(remote: &Remote<'_>, packs: &[PackFile], freed: u64) -> Result<()> {
    let needed = packs.iter().fold(0u64, |sum, it| sum.saturating_add(remote.bytes_lacking(it)));
    if needed > freed
        && let Some(Quota { available, .. }) = remote.quota().await?
        && available < needed - freed
    {
        let message =
            format!("its scenes need {needed} more bytes; the cloud has {available} free");
        return Err(Error::new(ErrorKind::Full, message));
    }
    Ok(())
}
