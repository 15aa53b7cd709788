//! Brings the cloud up to date with this device: first all that frees room, then the saves.

use bytes::Bytes;

use super::deletions::{self, Deletion};
use super::device::Device;
use super::lists::{self, Lists};
use super::names::Listed;
use super::packs::Packs;
use super::pair::Pair;
use super::remote::Remote;
use super::report::{Troubles, changed};
use super::upload::Upload;
use crate::file::Lineage;
use crate::{ErrorKind, Result, sort};

/// What a round has to tell the cloud.
pub(super) struct Publication {
    /// The slots in which this device's side stands.
    pub settled: Vec<Pair>,
    /// The cloud's deletions in the other slots. Nothing of those moves until the player has
    /// answered, so that only this device is asked.
    pub held_deletions: Vec<Deletion>,
    pub ended_lists: Lists,
    pub deletion_lists: Lists,
}

impl Publication {
    /// Leaves the cloud's side of `pairs` as it is.
    pub fn hold(&mut self, pairs: impl IntoIterator<Item = Pair>) {
        for pair in pairs {
            for deletion in pair.deletions {
                self.held_deletions.push((pair.slot.clone(), deletion));
            }
        }
    }

    /// Adds the slots whose save or deletion went up to `uploaded`.
    pub async fn publish(
        mut self,
        remote: &mut Remote<'_>,
        device: &Device<'_>,
        packs: &mut Packs<'_>,
        troubles: &mut Troubles,
        uploaded: &mut Vec<String>,
    ) -> Result<()> {
        let leaving = Vec::from_iter(self.settled.iter().flat_map(leaving_of).cloned());
        troubles.tolerate(packs.prepare(remote, device, &leaving).await)?;

        // Deleted saves go only once the lists say why, or another device would put them back.
        // But a full cloud may take no list until they have gone.
        let mut listed = self.publish_lists(remote, device).await;
        let is_full = listed.as_ref().is_err_and(|error| error.kind() == ErrorKind::Full);
        if listed.is_ok() || is_full {
            troubles.tolerate(self.remove_deleted(remote).await)?;
        }
        if is_full {
            troubles.tolerate(packs.sweep(remote, device).await)?;
            listed = self.publish_lists(remote, device).await;
        }
        let are_lists_up = troubles.tolerate(listed)?.is_some();
        if are_lists_up {
            let deleted = self.settled.iter().filter(|pair| has_new_deletion(pair, device));
            uploaded.extend(deleted.map(|pair| pair.slot.clone()));
        }

        // Newest first: if the game ends midway or the room runs out, the save to go on from is there.
        let rank = |pair: &Pair| pair.save().map(|save| save.meta.rank());
        sort::by(&mut self.settled, |a, b| rank(b).cmp(&rank(a)));
        let lists = [self.deletion_lists.names(), self.ended_lists.names()].concat();
        for pair in &self.settled {
            let published = self.publish_save(remote, device, packs, pair, &lists).await;
            if troubles.tolerate(published.map_err(|error| error.in_slot(&pair.slot)))?
                == Some(true)
            {
                uploaded.push(pair.slot.clone());
            }
        }
        troubles.tolerate(packs.sweep(remote, device).await)?;
        troubles.tolerate(packs.end_round(remote).await)?;
        if are_lists_up {
            // The saves may have replaced deletions, or taken the place of a list.
            troubles.tolerate(self.publish_lists(remote, device).await)?;
        }
        troubles.tolerate(remote.remove_stale_complaints().await).map(drop)
    }

    async fn publish_lists(&mut self, remote: &mut Remote<'_>, device: &Device<'_>) -> Result<()> {
        self.ended_lists.publish(lists::encode_ended(&device.ended), remote).await?;
        let list = self.list_of_deletions(remote, device)?;
        self.deletion_lists.publish(list, remote).await
    }

    fn list_of_deletions(&self, remote: &Remote<'_>, device: &Device<'_>) -> Result<Bytes> {
        let mut all = self.held_deletions.clone();
        for pair in &self.settled {
            if deletions_of(pair).next().is_none() {
                continue;
            }
            // A revision in the cloud that replaces a deletion says all that the deletion does.
            let mut replacing: Vec<&Lineage> = deletions_of(pair).collect();
            replacing.extend(pair.news.iter().map(|news| news.lineage()));
            if let Some(ours) = pair.save()
                && remote.has(&remote.names.of_save(&pair.slot, ours.revision())?)
            {
                replacing.push(ours.lineage());
            }
            for deletion in deletions_of(pair) {
                let revision = deletion.revision;
                if !replacing.iter().any(|it| it.revision != revision && it.includes(revision)) {
                    all.push((pair.slot.clone(), deletion.clone()));
                }
            }
        }
        Ok(deletions::encode(all, &device.ended))
    }

    async fn remove_deleted(&self, remote: &mut Remote<'_>) -> Result<()> {
        for pair in &self.settled {
            for listed in pair.listed.iter().filter(|listed| is_deleted(pair, listed)) {
                remote.delete(&listed.name).await?;
            }
        }
        Ok(())
    }

    /// Uploads this device's save if need be, and then removes what it replaces. Returns whether it
    /// uploaded.
    async fn publish_save(
        &self,
        remote: &mut Remote<'_>,
        device: &Device<'_>,
        packs: &mut Packs<'_>,
        pair: &Pair,
        lists: &[String],
    ) -> Result<bool> {
        let Some(ours) = pair.save() else { return Ok(false) };
        let has_packs = ours.meta.packs.iter().all(|pack| remote.has_whole_pack(pack));
        // The usual case: the cloud has this save, and no other of the slot.
        if let [only] = &pair.listed[..]
            && (only.revision, only.is_deletion) == (ours.revision(), false)
            && ours.size.is_some_and(|size| remote.has_whole(&only.name, size))
            && has_packs
        {
            return Ok(false);
        }
        let name = remote.names.of_save(&pair.slot, ours.revision())?;
        let replaced = pair.listed.iter().filter(|listed| pair.has(listed.revision));
        let replaced: Vec<String> = replaced.map(|listed| listed.name.clone()).collect();

        let is_due = !has_packs || ours.size.is_some_and(|size| !remote.has_whole(&name, size));
        if is_due {
            // Held before the slot is read, so that they stay if it moves on. Starting over would
            // never get a large world up between two autosaves.
            let _held = device.replica.packs().hold(&ours.meta.packs)?;
            let file = device.own_file(&pair.slot, ours.revision()).await?;
            // In a full cloud a save matters more than a list, which each device can write anew.
            // Without that, the list of deletions would use up the room that a deletion makes.
            let first_list = lists.iter().find(|list| remote.has(list));
            let giving_way = match first_list {
                Some(list) if !replaced.iter().any(|name| remote.has(name)) => {
                    std::slice::from_ref(list)
                }
                _ => &replaced,
            };
            let upload = Upload { name: &name, file, packs: &ours.meta.packs, giving_way };
            let outcome = match upload.attempt(remote, packs).await {
                Err(full) if full.kind() == ErrorKind::Full => {
                    let leaving = self.leaving_of_playthrough(pair);
                    upload.make_room_and_retry(remote, device, packs, &leaving, full).await
                }
                outcome => outcome,
            };
            // An erasure takes even packs that are held, and is no fault.
            if outcome.is_err() && !device.replica.ended().await?.is_subset(&device.ended) {
                return Err(changed());
            }
            outcome?;
        }
        for earlier in replaced.iter().filter(|earlier| **earlier != name) {
            remote.delete(earlier).await?;
        }
        Ok(is_due)
    }

    /// The roots that the save of `pair` and the others of its playthrough replace. The slots of a
    /// rotation share their packs, so the old ones of a single slot may free nothing.
    fn leaving_of_playthrough(&self, pair: &Pair) -> Vec<String> {
        let playthrough = |pair: &Pair| pair.save().map(|save| save.lineage().playthrough);
        let alike = self.settled.iter().filter(|other| playthrough(other) == playthrough(pair));
        alike.flat_map(leaving_of).map(|listed| listed.name.clone()).collect()
    }
}

/// The slot's files in the cloud that a deletion or this device's save replaces.
fn leaving_of(pair: &Pair) -> impl Iterator<Item = &Listed> {
    let own = pair.save().map(|save| save.revision());
    let others = pair.listed.iter().filter(move |listed| Some(listed.revision) != own);
    others.filter(|listed| pair.has(listed.revision) || is_deleted(pair, listed))
}

fn is_deleted(pair: &Pair, listed: &Listed) -> bool {
    deletions_of(pair).any(|deletion| deletion.includes(listed.revision))
}

/// The slot's deletions, on either side.
fn deletions_of(pair: &Pair) -> impl Iterator<Item = &Lineage> {
    let ours = pair.local.as_ref().filter(|ours| ours.is_deleted());
    pair.deletions.iter().chain(ours.map(|ours| ours.lineage()))
}

fn has_new_deletion(pair: &Pair, device: &Device<'_>) -> bool {
    pair.local.as_ref().is_some_and(|ours| ours.is_deleted())
        && !pair.is_published()
        && !deletions::is_retired(&pair.slot, &device.ended)
}
