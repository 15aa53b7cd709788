//! One sync: list the cloud, then bring each slot in step.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::compare::{Local, Pair, Standing};
use super::dispute::Question;
use super::objects::{self, Fetched, Listed, Names};
use super::remote::Remote;
use super::{Cloud, SyncReport, lock};
use crate::file::{self, Lineage, Playthrough, Revision};
use crate::slots::{AsyncSlots, MAX_DELETIONS};
use crate::storage::{Availability, Entry};
use crate::{Error, ErrorKind, Result};

/// How often a sync starts over because a side changed under it.
const ROUNDS: usize = 4;
/// One slot that always times out must not block the others, but an outage need not be
/// found again for each of a thousand.
const OUTAGES: usize = 3;

/// What is remembered of one profile between syncs. Losing it loses no save.
#[derive(Clone)]
pub(super) struct Memory {
    account: Option<Arc<str>>,
    pub open: HashMap<Group, Question>,
}

impl Memory {
    pub fn new(account: Option<Arc<str>>) -> Self {
        Self { account, open: HashMap::new() }
    }
}

/// The slots that are settled together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Group {
    /// These go first, as one may hold the latest save of a line in a rotation.
    Slot(String),
    /// Those that the service rotates through for one playthrough.
    Rotation(Playthrough),
}

impl Group {
    fn of(slot: &str) -> Self {
        objects::owner(slot).map_or_else(|| Self::Slot(slot.to_owned()), Self::Rotation)
    }
}

pub(super) struct Pass<'a> {
    pub cloud: &'a Cloud,
    pub remote: Remote<'a>,
    pub slots: &'a AsyncSlots,
    pub names: Names,
    pub report: &'a mut SyncReport,
    /// This device's side of each slot, kept up to date.
    pub locals: BTreeMap<String, Local>,
    pub ended: BTreeSet<Playthrough>,
    /// Whether the cloud has all of `ended`.
    pub ended_is_shared: bool,
    /// Set when something changed that this round has not dealt with.
    pub again: bool,
    outages: Vec<Error>,
}

impl<'a> Pass<'a> {
    pub async fn run(
        cloud: &'a Cloud,
        slots: &'a AsyncSlots,
        report: &'a mut SyncReport,
    ) -> Result<()> {
        let status = cloud.provider.status();
        // A provider that is down may not know whom it serves.
        let account = (status.availability == Availability::Ready).then(|| {
            let first = Memory::new(status.account);
            lock(&cloud.memory).entry(slots.folder().to_owned()).or_insert(first).account.clone()
        });
        let mut pass = Self {
            cloud,
            remote: Remote { cloud, account: account.flatten() },
            slots,
            names: Names::new(&format!("{}{}", cloud.scope, slots.folder())),
            report,
            locals: BTreeMap::new(),
            ended: BTreeSet::new(),
            ended_is_shared: false,
            again: false,
            outages: Vec::new(),
        };
        let outcome = pass.rounds().await;
        pass.report.conflicts = pass.with_open(|open| {
            let sorted: BTreeMap<_, _> = open.iter().collect();
            sorted.into_values().map(|question| question.conflict.clone()).collect()
        });
        outcome
    }

    pub fn with_open<T>(&self, look: impl FnOnce(&mut HashMap<Group, Question>) -> T) -> T {
        match lock(&self.cloud.memory).get_mut(self.slots.folder()) {
            Some(memory) => look(&mut memory.open),
            None => look(&mut HashMap::new()),
        }
    }

    async fn rounds(&mut self) -> Result<()> {
        for _ in 0..ROUNDS {
            self.report.problems.clear();
            self.round().await?;
            if let Some(outage) = self.outages.pop() {
                return Err(outage);
            }
            if !std::mem::take(&mut self.again) {
                let quota = self.remote.quota().await;
                self.report.quota = quota.ok().flatten();
                return Ok(());
            }
        }
        Err(Error::new(ErrorKind::Conflict, "the saves kept changing while they were synced"))
    }

    async fn round(&mut self) -> Result<()> {
        let listing = self.remote.list().await?;
        self.exchange_ended(&listing).await?;
        let groups = self.pair_up(&listing).await?;
        self.with_open(|open| open.retain(|group, _| groups.contains_key(group)));
        for (group, mut pairs) in groups {
            let outcome = self.sync_group(&group, &mut pairs).await;
            self.tolerate(outcome.map_err(|error| error.in_slot(&pairs[0].slot)))?;
        }
        Ok(())
    }

    /// Notes the failure of one step, and passes on only what ends the whole sync.
    pub fn tolerate(&mut self, outcome: Result<()>) -> Result<()> {
        let Err(error) = outcome else { return Ok(()) };
        match error.kind() {
            ErrorKind::ProfileChanged => return Err(error),
            ErrorKind::Unavailable if self.outages.len() + 1 >= OUTAGES => return Err(error),
            ErrorKind::Unavailable => self.outages.push(error),
            ErrorKind::Conflict => self.again = true,
            _ => self.report.problems.push(error),
        }
        Ok(())
    }

    async fn pair_up(&mut self, listing: &[Entry]) -> Result<BTreeMap<Group, Vec<Pair>>> {
        let mut pairs: BTreeMap<String, Pair> = BTreeMap::new();
        for (slot, listed) in listing.iter().filter_map(|entry| self.names.parse(entry)) {
            pairs.entry(slot).or_default().listed.push(listed);
        }
        self.locals.clear();
        for (slot, head) in self.slots.heads().await? {
            match Local::of(head) {
                Ok(Some(local)) => {
                    pairs.entry(slot.clone()).or_default();
                    self.locals.insert(slot, local);
                }
                Ok(None) => {}
                Err(unreadable) => {
                    pairs.remove(&slot);
                    self.report.problems.push(unreadable);
                }
            }
        }
        let mut groups: BTreeMap<Group, Vec<Pair>> = BTreeMap::new();
        for (slot, mut pair) in pairs {
            // Later steps first, which saves downloading the ones that they replace.
            pair.listed.sort_by_key(|listed| Reverse(listed.revision));
            groups.entry(Group::of(&slot)).or_default().push(Pair { slot, ..pair });
        }
        Ok(groups)
    }

    async fn sync_group(&mut self, group: &Group, pairs: &mut [Pair]) -> Result<()> {
        for pair in &mut *pairs {
            let surveyed = self.survey(group, pair).await;
            surveyed.map_err(|error| error.in_slot(&pair.slot))?;
        }
        let mut is_first = true;
        loop {
            for pair in &mut *pairs {
                self.settle_obvious(pair).await?;
            }
            if let Some(dispute) = self.dispute(pairs, std::mem::take(&mut is_first)) {
                // Nothing moves until the answer, so that only this device is asked.
                let Some(keep) = self.ask(group, pairs, &dispute).await? else { return Ok(()) };
                self.settle(pairs, &dispute, keep).await?;
            } else if !self.take_ahead(pairs).await? {
                break;
            }
            self.with_open(|open| open.remove(group));
        }
        self.with_open(|open| open.remove(group));

        // Newest first: if the game ends midway, the save to go on from is there.
        pairs.sort_by_key(|pair| Reverse(pair.local.as_ref().map(|it| it.lineage().order)));
        for pair in pairs {
            let published = self.publish(pair).await;
            self.tolerate(published.map_err(|error| error.in_slot(&pair.slot)))?;
        }
        Ok(())
    }

    /// Fills in this device's side, and downloads the revisions that it does not know.
    async fn survey(&mut self, group: &Group, pair: &mut Pair) -> Result<()> {
        pair.local = self.locals.get(&pair.slot).cloned();
        if let Some(ours) = pair.save().map(Local::lineage) {
            if self.ended.contains(&ours.playthrough) {
                // An erasure was cut short, or the file was put back by hand.
                self.slots.erase_playthrough(ours.playthrough).await?;
                return Err(changed());
            } else if ours.revision.run == 0 {
                // A file that was copied into the folder has no revision yet.
                self.renew(pair, &Lineage::default(), false).await?;
            }
        }
        // The deletion of a save that this device never had lets a new one here descend from
        // it. But one that pushed out another record would be fetched again by every sync.
        if pair.local.is_none()
            && pair.listed.iter().all(|listed| listed.deleted)
            && self.locals.values().filter(|local| local.is_deleted()).count() >= MAX_DELETIONS
        {
            return Ok(());
        }
        for listed in pair.listed.clone() {
            if !pair.knows(listed.revision)
                && let Some(mut fetched) = self.fetch(group, &pair.slot, &listed).await?
            {
                // A save of an ended playthrough only stands for its own erasure.
                fetched.file.take_if(|_| self.ended.contains(&fetched.meta.lineage.playthrough));
                pair.learn(fetched);
            }
        }
        Ok(())
    }

    /// `None` if the file is unusable, which must not keep this device from uploading.
    async fn fetch(
        &mut self,
        group: &Group,
        slot: &str,
        listed: &Listed,
    ) -> Result<Option<Fetched>> {
        let held = self.with_open(|open| {
            open.get(group)?.downloads.iter().find(|it| it.name == listed.name).cloned()
        });
        if held.is_some() {
            return Ok(held);
        }
        let options = &self.slots.options().read;
        let checked = if listed.size > options.limits.decoded_bytes {
            Err(Error::new(ErrorKind::Limit, "it is larger than the limits allow"))
        } else {
            listed.check(self.remote.download(&listed.name).await?.ok_or_else(changed)?, options)
        };
        let note = |error: &Error| {
            let message = format!("{} in the cloud is unusable: {}", listed.name, error.message());
            self.report.problems.push(Error::new(error.kind(), message).in_slot(slot));
        };
        Ok(checked.inspect_err(note).ok())
    }

    /// Installs each revision that came from this device's, and tells whether there was one.
    pub async fn take_ahead(&mut self, pairs: &mut [Pair]) -> Result<bool> {
        let mut took = false;
        for pair in pairs {
            if let Standing::Ahead(theirs) = pair.standing() {
                self.take(pair, theirs.clone(), false).await?;
                took = true;
            }
        }
        Ok(took)
    }

    /// Uploads this device's revision if need be, and only then removes what it replaces.
    pub async fn publish(&mut self, pair: &Pair) -> Result<()> {
        let Some(ours) = &pair.local else { return Ok(()) };
        let name = self.names.of_revision(&pair.slot, ours.revision(), ours.is_deleted())?;
        // The list of ended playthroughs says it all, and a file for each would fill a quota.
        let playthrough = ours.lineage().playthrough;
        let is_retired = self.ended_is_shared
            && self.ended.contains(&playthrough)
            && objects::owner(&pair.slot) == Some(playthrough);

        let deletion = ours.is_deleted().then(|| objects::encode_deletion(ours.lineage()));
        let deletion = deletion.transpose()?;
        let size = ours.size.or(deletion.as_ref().map(|bytes| bytes.len() as u64));
        if !is_retired && pair.published().map(|listed| listed.size) != size {
            let bytes = match deletion {
                Some(bytes) => bytes,
                None => self.own_file(&pair.slot, ours.revision()).await?,
            };
            self.remote.upload(&name, bytes).await?;
            self.report.uploaded.push(pair.slot.clone());
        }
        for listed in &pair.listed {
            if pair.has(listed.revision) && (is_retired || listed.name != name) {
                self.remote.delete(&listed.name).await?;
            }
        }
        Ok(())
    }

    /// The slot's file, checked, if it is still at `revision`.
    pub async fn own_file(&self, slot: &str, revision: Revision) -> Result<bytes::Bytes> {
        let bytes = self.slots.head_file(slot).await?.ok_or_else(changed)?;
        let is_same = file::verify(&bytes)?.lineage.revision == revision;
        is_same.then_some(bytes).ok_or_else(changed)
    }
}

/// Makes the sync start over.
pub(super) fn changed() -> Error {
    Error::new(ErrorKind::Conflict, "it changed while it was being synced")
}
