//! Deletes the cloud's packs that no root needs.

use std::collections::BTreeSet;

use super::{Packs, packs_of_saves};
use crate::Result;
use crate::cloud::device::Device;
use crate::cloud::names::{Listed, PackId};
use crate::cloud::remote::Remote;
use crate::file::{self, PackFile};

impl Packs<'_> {
    /// To be called before the saves of `device` are uploaded and the `leaving` roots are removed,
    /// so that their packs are not later mistaken for another device's.
    pub async fn prepare(
        &mut self,
        remote: &Remote<'_>,
        device: &Device<'_>,
        leaving: &[Listed],
    ) -> Result<()> {
        let listed = BTreeSet::from_iter(remote.packs().map(|(pack, _)| pack));
        let own = packs_of_saves(device);
        if listed.is_empty() && own.is_empty() {
            return Ok(());
        }
        self.note_own_roots(remote, device)?;
        self.strays.read_once(self.folder).await?;
        for &pack in own.difference(&listed) {
            self.strays.release(pack);
        }
        for root in leaving {
            for pack in self.packs_of_root(remote, root).await?.unwrap_or_default() {
                self.strays.release(PackId::of(&pack));
            }
        }
        self.strays.write_if_changed(self.folder).await
    }

    /// Deletes what neither the cloud's roots nor this device's saves need, and all packs of ended
    /// playthroughs. Returns whether there was any.
    pub async fn sweep(&mut self, remote: &mut Remote<'_>, device: &Device<'_>) -> Result<bool> {
        let listed = remote.packs().map(|(pack, _)| pack);
        let ended = BTreeSet::from_iter(listed.filter(|it| device.ended.contains(&it.playthrough)));
        remote.delete_packs(&ended).await?;
        let needless = self.needless(remote, &packs_of_saves(device), &[]).await?;
        self.complete_kept_saves(remote, &needless).await?;
        remote.delete_packs(&needless).await?;
        Ok(!ended.is_empty() || !needless.is_empty())
    }

    /// Deletes the packs that were uploaded for a root which then found no room.
    pub async fn take_back(&mut self, remote: &mut Remote<'_>) -> Result<()> {
        let needless = self.needless(remote, &BTreeSet::new(), &[]).await?;
        remote.delete_packs(&needless).await
    }

    /// To be called when the round has done all its uploads and deletions.
    pub async fn end_round(&mut self, remote: &Remote<'_>) -> Result<()> {
        let unnamed = self.unnamed(remote, &[]);
        self.strays.retain(|pack| unnamed.contains(pack));
        self.strays.write_if_changed(self.folder).await
    }

    /// The packs that only the `leaving` roots need, for a cloud that cannot wait until those go.
    pub async fn needed_only_by(
        &mut self,
        remote: &mut Remote<'_>,
        device: &Device<'_>,
        leaving: &[String],
    ) -> Result<Vec<PackFile>> {
        let mut needless = self.needless(remote, &packs_of_saves(device), leaving).await?;
        let named = leaving.iter().filter_map(|root| self.memory.named.get(root)).flatten();
        Ok(named.filter(|pack| needless.remove(&PackId::of(pack))).copied().collect())
    }

    /// The packs that can go if `wanted` stay, and the roots that are `leaving` do not count.
    async fn needless(
        &mut self,
        remote: &mut Remote<'_>,
        wanted: &BTreeSet<PackId>,
        leaving: &[String],
    ) -> Result<BTreeSet<PackId>> {
        let mut due = &self.unnamed(remote, leaving) - wanted;
        if due.is_empty() {
            return Ok(due);
        }
        self.strays.read_once(self.folder).await?;
        let now = self.replica.clock_millis();
        due.retain(|pack| self.strays.is_due(*pack, now));
        if due.is_empty() {
            return Ok(due);
        }
        // The last listing may have missed a root, or be as old as a long upload.
        remote.list_more_roots().await?;
        for (_, root) in Vec::from_iter(remote.revisions()) {
            if !leaving.contains(&root.name) && self.packs_of_root(remote, &root).await?.is_none() {
                log::warn!("no pack leaves the cloud while {} cannot be read", root.name);
                return Ok(BTreeSet::new());
            }
        }
        Ok(&due & &self.unnamed(remote, leaving))
    }

    /// The listed packs that none of the roots names which are listed, known and not `leaving`.
    fn unnamed(&self, remote: &Remote<'_>, leaving: &[String]) -> BTreeSet<PackId> {
        let mut unnamed = BTreeSet::from_iter(remote.packs().map(|(pack, _)| pack));
        for (root, packs) in &self.memory.named {
            if remote.has(root) && !leaving.contains(root) {
                for pack in packs {
                    unnamed.remove(&PackId::of(pack));
                }
            }
        }
        unnamed
    }

    /// `None` if the root cannot be read. Its front is enough, and takes no key.
    async fn packs_of_root(
        &mut self,
        remote: &Remote<'_>,
        root: &Listed,
    ) -> Result<Option<Vec<PackFile>>> {
        if root.is_deletion {
            return Ok(Some(Vec::new()));
        }
        if !self.memory.named.contains_key(&root.name)
            && root.size <= self.replica.read_options().limits.decoded_bytes
            && let Some(bytes) = remote.download_if_there(&root.name).await?
        {
            match file::read_meta(&bytes) {
                Ok(meta) if meta.lineage.revision == root.revision => {
                    self.note_root(&root.name, &meta.packs);
                }
                Ok(_) => log::debug!("{} holds another revision than it names", root.name),
                Err(error) => log::debug!("the packs of {} are unknown: {error}", root.name),
            }
        }
        Ok(self.memory.named.get(&root.name).cloned())
    }
}
