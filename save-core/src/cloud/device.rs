//! This device's side of a sync: what each slot holds, kept up to date as sync changes it.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::pair::{Fetched, Local, Pair};
use super::report::changed;
use crate::file::{self, Lineage, Meta, Playthrough, Revision};
use crate::slots::{Claim, Head, Install, Loser, Replica, SaveCounts, is_damage};
use crate::storage::names;
use crate::{Error, ErrorKind, Result};

/// Begins the end of the name of a slot that keeping both sides has made.
pub(super) const COPY_SUFFIX: &str = " (cloud";

pub(super) struct Device<'a> {
    pub replica: Replica<'a>,
    locals: BTreeMap<String, Local>,
    pub ended: BTreeSet<Playthrough>,
    /// As of just before the slots were read.
    saves_ended: SaveCounts,
    /// The highest order of any save that was sent or received.
    synced_order: u64,
    /// The slots that now hold another device's save.
    pub downloaded: Vec<String>,
    /// The slots whose save another device deleted.
    pub deleted: Vec<String>,
    /// A slot was written whose pair, if it has one, does not know that.
    pub has_unpaired_change: bool,
}

/// How the cloud's revision takes the place of this device's.
#[derive(Clone, Copy, Default)]
pub(super) struct Taking {
    /// This device's lost a conflict, and is kept for good.
    pub ours_lost: bool,
    /// The order that makes the save the one to continue from.
    pub order: Option<u64>,
}

// Looking.
impl<'a> Device<'a> {
    pub fn new(replica: Replica<'a>) -> Self {
        Self {
            replica,
            locals: BTreeMap::new(),
            ended: BTreeSet::new(),
            saves_ended: SaveCounts::default(),
            synced_order: 0,
            downloaded: Vec::new(),
            deleted: Vec::new(),
            has_unpaired_change: false,
        }
    }

    /// Reads the front of each slot, and returns the slots that sync must leave alone, each with
    /// its problem if it has one.
    ///
    /// A damaged file counts as missing, so that the cloud restores it. A file that is
    /// unreadable for any other reason may be the newest there is.
    pub async fn read(&mut self) -> Result<Vec<(String, Option<Error>)>> {
        self.saves_ended = self.replica.saves_ended();
        self.synced_order = self.replica.synced_order().await?;
        let mut locals = Vec::new();
        let mut unreadable = Vec::new();
        for (slot, head) in self.replica.heads().await? {
            match local_of(head) {
                Err(refusal) if refusal.kind() == ErrorKind::Refused => {
                    unreadable.push((slot, None))
                }
                Ok(local) => locals.push((slot, local)),
                Err(problem) if is_damage(&problem) => {}
                Err(problem) => unreadable.push((slot, Some(problem))),
            }
        }
        self.locals = BTreeMap::from_iter(locals);
        Ok(unreadable)
    }

    pub fn local(&self, slot: &str) -> Option<&Local> {
        self.locals.get(slot)
    }

    pub fn locals(&self) -> impl Iterator<Item = (&str, &Local)> {
        self.locals.iter().map(|(slot, local)| (slot.as_str(), local))
    }

    pub fn saves(&self) -> impl Iterator<Item = (&str, &Local)> {
        self.locals().filter(|(_, local)| !local.is_deleted())
    }

    /// Without those that are known to be damaged, from which nobody can go on.
    pub fn saves_of(&self, playthrough: Playthrough) -> impl Iterator<Item = (&str, &Local)> {
        self.saves().filter(move |(_, save)| {
            save.lineage().playthrough == playthrough
                && !self.replica.is_known_damaged(save.revision())
        })
    }

    /// The save that Continue would load.
    pub fn newest(&self) -> Option<(&str, &Local)> {
        self.saves().max_by_key(|(_, save)| save.meta.rank())
    }

    /// The save that Continue would load, if no other device can know of it yet. A listing cannot
    /// tell that, as it may lag.
    pub fn newest_if_never_synced(&self) -> Option<(String, Local)> {
        let (slot, save) = self.newest()?;
        let is_new = save.lineage().is_played() && save.lineage().order > self.synced_order;
        is_new.then(|| (slot.to_owned(), save.clone()))
    }

    /// Whether the slot holds a save that sync brought and the running game knows nothing of.
    pub fn is_unseen(&self, pair: &Pair) -> bool {
        pair.local.as_ref().is_some_and(|ours| self.replica.is_unseen(&pair.slot, ours.lineage()))
    }

    /// The slot's file, checked, if it is still at `revision`.
    pub async fn own_file(&self, slot: &str, revision: Revision) -> Result<Bytes> {
        let was_known = self.replica.is_known_damaged(revision);
        match self.check_file(slot, revision).await {
            // The next round knows of it from the start, and may heal it.
            Err(error) if is_damage(&error) && !was_known => Err(changed()),
            checked => checked,
        }
    }

    /// [`Self::own_file`], but damage is always called damage.
    pub async fn check_file(&self, slot: &str, revision: Revision) -> Result<Bytes> {
        let file = self.replica.file(slot).await?.ok_or_else(changed)?;
        match file::verify(&file) {
            Ok(meta) if meta.lineage.revision == revision => Ok(file),
            Ok(_) => Err(changed()),
            Err(damage) => {
                self.replica.note_damaged(revision);
                Err(damage)
            }
        }
    }

    /// Whether the two sides are one save under two revisions.
    pub async fn is_same_save(&self, pair: &Pair, theirs: &Fetched) -> Result<bool> {
        let (Some(ours), Some(their_file)) = (pair.save(), &theirs.file) else { return Ok(false) };
        if ours.meta.saved_at != theirs.meta.saved_at {
            return Ok(false);
        }
        self.holds_same_content(&pair.slot, their_file).await
    }

    /// Announces a verdict, unless `playthrough` has been saved since the slots were read.
    pub fn claim(&self, loser: Loser, playthrough: Playthrough) -> Result<Claim<'a>> {
        self.replica.claim(loser, playthrough, &self.saves_ended).ok_or_else(changed)
    }

    /// An order above that of every save here, and of `others` that are about to come.
    pub fn order_above(&self, others: impl Iterator<Item = u64>) -> u64 {
        let played = self.saves().map(|(_, save)| save.lineage()).filter(|it| it.is_played());
        let highest = played.map(|lineage| lineage.order).chain(others).max();
        self.replica.next_order(highest.unwrap_or(0))
    }

    async fn holds_same_content(&self, slot: &str, theirs: &Bytes) -> Result<bool> {
        let Some(ours) = self.replica.file(slot).await? else { return Ok(false) };
        let ours = self.content_of(ours);
        Ok(ours.is_some() && ours == self.content_of(theirs.clone()))
    }

    /// All of a file but its place in history. One that cannot be opened equals no other.
    fn content_of(&self, file: Bytes) -> Option<(Meta, Bytes)> {
        let (mut meta, body) = file::read(file, self.replica.read_options()).ok()?;
        meta.lineage = Lineage { playthrough: meta.lineage.playthrough, ..Lineage::default() };
        Some((meta, body))
    }
}

// Changing. A loser is always put away before its slot moves on.
impl Device<'_> {
    /// To be called before `save` is sent or stored.
    pub async fn note_synced(&mut self, save: &Lineage) -> Result<()> {
        if save.is_played() && save.order > self.synced_order {
            self.replica.set_synced_order(save.order).await?;
            self.synced_order = save.order;
        }
        Ok(())
    }

    /// Treats the slot as empty, so that the cloud's save takes the place of its damaged one.
    pub fn give_up(&mut self, pair: &mut Pair) {
        self.locals.remove(&pair.slot);
        pair.local = None;
    }

    /// Puts the cloud's revision into the slot.
    pub async fn take(&mut self, pair: &mut Pair, theirs: Fetched, how: Taking) -> Result<()> {
        let expected = pair.local.as_ref().map(Local::revision);
        let loser = pair.local.as_ref().map(|ours| ours.lineage().clone());
        let loser = loser.filter(|loser| how.ours_lost && has_left_device(pair, loser, &theirs));
        let Some(mut file) = theirs.file.clone() else {
            if how.ours_lost
                && let Some(ours) = pair.save()
            {
                let file = self.own_file(&pair.slot, ours.revision()).await?;
                self.replica.keep(&pair.slot, &file).await?;
            }
            self.replica.install_deletion(&pair.slot, theirs.lineage(), expected).await?;
            self.deleted.extend(pair.save().map(|_| pair.slot.clone()));
            self.set_local(pair, Local::deletion(theirs.meta.lineage));
            if let Some(loser) = &loser {
                self.renew(pair, Some(loser), None).await?;
            }
            return Ok(());
        };
        // Another device may only have settled a conflict in favour of our save.
        let is_known = !self.is_unseen(pair) && self.is_same_save(pair, &theirs).await?;
        let mut meta = theirs.meta;
        // In one write, so that no crash leaves the winner in place and not yet the newest.
        if loser.is_some() || how.order.is_some() {
            (meta, file) = self.replica.restamp(&pair.slot, file, loser.as_ref(), how.order)?;
        }
        self.note_synced(&meta.lineage).await?;
        let size = Some(file.len() as u64);
        let install = Install { keeps_replaced: how.ours_lost, is_known };
        self.replica.install(&pair.slot, file, expected, install).await?;
        self.downloaded.push(pair.slot.clone());
        self.set_local(pair, Local { meta: meta.into(), size });
        Ok(())
    }

    /// Gives this device's side a new revision that also replaces `loser`.
    pub async fn renew(
        &mut self,
        pair: &mut Pair,
        loser: Option<&Lineage>,
        order: Option<u64>,
    ) -> Result<()> {
        let expected = pair.local.as_ref().map(Local::revision);
        if let Some(ours) = pair.save().filter(|ours| ours.revision().run != 0) {
            self.own_file(&pair.slot, ours.revision()).await?;
        }
        let head = self.replica.renew(&pair.slot, expected, loser, order).await?;
        // The lineage may have had no room left to name the loser, who must not be met again.
        if let Some(loser) = loser {
            pair.ignore(loser.revision);
        }
        self.set_local(pair, local_of(head)?);
        Ok(())
    }

    /// Gives the save in `slot`, whose pair is not at hand, another order.
    pub async fn reorder(&mut self, slot: &str, order: u64) -> Result<()> {
        let mut pair = Pair::new(slot, self.local(slot));
        self.renew(&mut pair, None, Some(order)).await?;
        self.has_unpaired_change = true;
        Ok(())
    }

    /// Puts `file` into the first free slot of `SLOT (cloud)`, `SLOT (cloud 2)` and so on.
    pub async fn copy_beside(&mut self, slot: &str, file: &Bytes) -> Result<()> {
        for number in 1.. {
            let suffix = if number == 1 { ")".into() } else { format!(" {number})") };
            let name = names::with_suffix(slot, &format!("{COPY_SUFFIX}{suffix}"));
            // An attempt that was cut short may have made the copy already.
            if self.holds_same_content(&name, file).await? {
                break;
            }
            match self.replica.install_copy(&name, file.clone()).await {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                installed => installed?,
            }
            let copy = self.replica.file(&name).await?.ok_or_else(changed)?;
            let local =
                Local { meta: file::read_meta(&copy)?.into(), size: Some(copy.len() as u64) };
            self.locals.insert(name.clone(), local);
            self.downloaded.push(name);
            self.has_unpaired_change = true;
            break;
        }
        Ok(())
    }

    pub async fn erase_playthrough(&mut self, playthrough: Playthrough) -> Result<()> {
        self.deleted.extend(self.replica.erase_playthrough(playthrough).await?);
        self.ended.insert(playthrough);
        Ok(())
    }

    fn set_local(&mut self, pair: &mut Pair, local: Local) {
        self.locals.insert(pair.slot.clone(), local.clone());
        pair.set_local(local);
    }
}

/// Whether the cloud has a file of the `loser`'s line that `winner` does not replace. A loser
/// that never left this device needs no revision to say that it lost.
fn has_left_device(pair: &Pair, loser: &Lineage, winner: &Fetched) -> bool {
    let files = pair.listed.iter().map(|listed| listed.revision);
    let mut in_cloud = files.chain(pair.deletions.iter().map(|deletion| deletion.revision));
    in_cloud.any(|revision| loser.includes(revision) && !winner.lineage().includes(revision))
}

fn local_of(head: Head) -> Result<Local> {
    match head {
        Head::Deleted(lineage) => Ok(Local::deletion(lineage)),
        Head::CopyOfRun => Err(Error::new(ErrorKind::Refused, "it is a copy of a run")),
        Head::Saved(info) => match info.meta {
            Some(meta) => Ok(Local { meta: meta.into(), size: Some(info.size) }),
            None => Err(info.problem.expect("a file without metadata has a problem")),
        },
    }
}
