//! One sync: list the cloud, bring each slot in step, and publish.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::deletions::{self, Deletion};
use super::device::Device;
use super::lists::{self, Lists};
use super::names::{Kind, Listed};
use super::packs::{PackMemory, Packs};
use super::pair::{Fetched, Group, Local, Pair};
use super::publish::Publication;
use super::questions::Questions;
use super::remote::{KnownLists, Remote, unusable};
use super::report::{Troubles, changed};
use super::{OnConflict, SyncReport, dispute, settle};
use crate::file::{self, ReadOptions, Revision};
use crate::slots::{HeldPacks, Loser, MAX_DELETIONS, Replica, is_damage};
use crate::{Error, ErrorKind, Result, sort};

/// How often a sync starts over because a side changed under it.
const ROUNDS: usize = 5;
/// Clocks that differ by less than this are all taken to be right.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(60);

/// How closely a sync looks at the saves that the cloud already has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scrutiny {
    /// At their fronts and the sizes of their packs, and wholly at what a read has found damaged.
    Fronts,
    /// At every byte, once for each revision and each pack.
    WholeFiles,
}

/// What is remembered of one profile between syncs. Losing it loses no save.
#[derive(Clone, Default)]
pub(super) struct Memory {
    account: Option<Arc<str>>,
    questions: Questions,
    lists: KnownLists,
    packs: PackMemory,
    /// The saves on this device that were found whole.
    verified: BTreeSet<Revision>,
}

impl Memory {
    pub fn new(account: Option<Arc<str>>) -> Self {
        Self { account, ..Self::default() }
    }

    pub fn account(&self) -> Option<Arc<str>> {
        self.account.clone()
    }
}

pub(super) struct Pass<'a> {
    remote: Remote<'a>,
    device: Device<'a>,
    packs: Packs<'a>,
    policy: OnConflict,
    scrutiny: Scrutiny,
    troubles: Troubles,
    /// An earlier round has come as far as publishing.
    has_published: bool,
}

impl<'a> Pass<'a> {
    pub fn new(
        remote: Remote<'a>,
        replica: Replica<'a>,
        policy: OnConflict,
        scrutiny: Scrutiny,
    ) -> Self {
        let device = Device::new(replica);
        Self {
            remote,
            device,
            packs: Packs::new(replica),
            policy,
            scrutiny,
            troubles: Troubles::default(),
            has_published: false,
        }
    }

    /// Even on failure, `report` tells what was done.
    pub async fn run(mut self, memory: &mut Memory, report: &mut SyncReport) -> Result<()> {
        self.remote.known_lists = std::mem::take(&mut memory.lists);
        self.packs.memory = std::mem::take(&mut memory.packs);
        let outcome = self.rounds(memory, report).await;
        memory.lists = std::mem::take(&mut self.remote.known_lists);
        memory.lists.retain(|name, _| self.remote.has(name));
        // A sync that failed may have had no listing.
        if outcome.is_ok() {
            self.packs.forget_unlisted(&self.remote);
        }
        let Self { device, packs, mut troubles, .. } = self;
        memory.packs = packs.memory;
        let has_installed = !(device.downloaded.is_empty() && report.resolved.is_empty());
        if has_installed {
            troubles.problems.extend(device.replica.note_recent().await.err());
        }
        if has_installed || packs.has_held_some || !device.deleted.is_empty() {
            troubles.problems.extend(device.replica.packs().tidy().await.err());
        }
        if !report.resolved.is_empty() {
            report.overruled = device.replica.winner_over_game();
        }
        report.conflicts = memory.questions.conflicts();
        report.downloaded = device.downloaded;
        report.deleted = device.deleted;
        report.problems = troubles.problems;
        outcome
    }

    async fn rounds(&mut self, memory: &mut Memory, report: &mut SyncReport) -> Result<()> {
        for _ in 0..ROUNDS {
            self.troubles = Troubles::default();
            self.round(memory, report).await?;
            if let Some(outage) = self.troubles.outages.pop() {
                return Err(outage);
            }
            let has_unpaired_change = std::mem::take(&mut self.device.has_unpaired_change);
            if !self.troubles.needs_another_round && !has_unpaired_change {
                report.quota = self.troubles.tolerate(self.remote.quota().await)?.flatten();
                return Ok(());
            }
        }
        Err(Error::new(ErrorKind::Conflict, "the saves kept changing while they were synced"))
    }

    async fn round(&mut self, memory: &mut Memory, report: &mut SyncReport) -> Result<()> {
        self.remote.list().await?;
        let ended_lists = self.erase_what_has_ended().await?;
        let unreadable = self.device.read().await?;
        self.packs.begin_round(&self.remote, &self.device).await?;
        let (deletion_lists, deletions) = self.read_deletions().await?;
        let mut publication = Publication {
            settled: Vec::new(),
            held_deletions: Vec::new(),
            ended_lists,
            deletion_lists,
        };
        let mut pairs = self.pair_up(deletions);
        for (slot, problem) in unreadable {
            publication.hold(pairs.remove(&slot));
            self.troubles.problems.extend(problem);
        }
        // A folder of format 1 has no record of what was synced, so the listing counts too.
        let played_here = self.device.newest_if_never_synced();
        let played_here = played_here
            .filter(|(slot, _)| pairs.get(slot).is_some_and(|pair| !pair.is_published()));

        let mut groups: BTreeMap<Group, Vec<Pair>> = BTreeMap::new();
        for pair in pairs.into_values() {
            groups.entry(Group::of(&pair.slot)).or_default().push(pair);
        }
        memory.questions.close_unless(|group| groups.contains_key(group));
        while let Some((group, mut pairs)) = groups.pop_first() {
            let surveyed = self.survey_all(&mut pairs, memory).await;
            if self.troubles.tolerate(surveyed)?.is_none() {
                publication.hold(pairs);
                continue;
            }
            // A slot in which a playthrough has gone two ways is one question with its autosaves.
            if let (Group::Slot(_), Some(forked)) = (&group, pairs[0].forked_playthrough())
                && let Some(rotation) = groups.get_mut(&Group::Playthrough(forked))
            {
                memory.questions.close(&group);
                rotation.append(&mut pairs);
                continue;
            }
            let settled = self.settle_group(&group, &mut pairs, memory, report).await;
            match self.troubles.tolerate(settled.map_err(|it| it.in_slot(&pairs[0].slot)))? {
                Some(true) => publication.settled.append(&mut pairs),
                _ => publication.hold(pairs),
            }
        }
        if let Some(ours) = played_here
            && memory.questions.is_empty()
            && report.resolved.is_empty()
        {
            let corrected = self.correct_for_wrong_clock(&ours, &mut publication.settled).await;
            self.troubles.tolerate(corrected)?;
        }

        let Self { remote, device, packs, troubles, .. } = self;
        if let Some(newest) = device.newest().map(|(_, save)| save.lineage().clone()) {
            troubles.tolerate(device.note_synced(&newest).await)?;
        }
        publication.publish(remote, device, packs, troubles, &mut report.uploaded).await?;
        self.has_published = true;
        let exchanged = self.exchange_profile().await;
        self.troubles.tolerate(exchanged).map(drop)
    }

    /// The list of ended playthroughs only grows, so that none comes back.
    async fn erase_what_has_ended(&mut self) -> Result<Lists> {
        self.device.ended = self.device.replica.ended().await?;
        let own = lists::encode_ended(&self.device.ended);
        let lists = self.read_lists(Kind::Ended, &own).await?;
        for playthrough in lists.contents.iter().flat_map(|list| lists::decode_ended(list)) {
            if !self.device.ended.contains(&playthrough) {
                let erased = self.device.erase_playthrough(playthrough).await;
                self.troubles.tolerate(erased)?;
                // It stays on the cloud's list even if this device could not record it.
                self.device.ended.insert(playthrough);
            }
        }
        Ok(lists)
    }

    async fn read_deletions(&mut self) -> Result<(Lists, Vec<Deletion>)> {
        let deleted = self.device.locals().filter(|(_, local)| local.is_deleted());
        let own = deleted.map(|(slot, local)| (slot.to_owned(), local.lineage().clone())).collect();
        let own = deletions::encode(own, &self.device.ended);
        let lists = self.read_lists(Kind::Deletions, &own).await?;
        let mut all = Vec::new();
        for list in &lists.contents {
            all.extend(self.troubles.tolerate(deletions::decode(list))?.unwrap_or_default());
        }
        Ok((lists, all))
    }

    async fn exchange_profile(&mut self) -> Result<()> {
        let documents = self.device.replica.documents();
        let own = documents.merge_profile(&[]).await?.unwrap_or_default();
        let mut lists = self.read_lists(Kind::Profile, &own).await?;
        let merged = if lists.contents.iter().all(|theirs| *theirs == own) {
            own
        } else {
            documents.merge_profile(&lists.contents).await?.unwrap_or_default()
        };
        lists.publish(merged, &mut self.remote).await
    }

    async fn read_lists(&mut self, kind: Kind, own: &Bytes) -> Result<Lists> {
        Lists::read(kind, own, &mut self.remote, &mut self.troubles).await
    }

    fn pair_up(&self, deletions: Vec<Deletion>) -> BTreeMap<String, Pair> {
        fn pair_of(pairs: &mut BTreeMap<String, Pair>, slot: String) -> &mut Pair {
            pairs.entry(slot).or_insert_with_key(|slot| Pair::new(slot, None))
        }
        let locals = self.device.locals();
        let mut pairs: BTreeMap<String, Pair> =
            locals.map(|(slot, local)| (slot.to_owned(), Pair::new(slot, Some(local)))).collect();
        for (slot, listed) in self.remote.revisions() {
            pair_of(&mut pairs, slot).listed.push(listed);
        }
        for (slot, deletion) in deletions {
            pair_of(&mut pairs, slot).deletions.push(deletion);
        }
        for pair in pairs.values_mut() {
            // Later steps first, which saves downloading the ones that they replace.
            sort::by(&mut pair.listed, |a, b| b.revision.cmp(&a.revision));
        }
        pairs
    }

    async fn survey_all(&mut self, pairs: &mut [Pair], memory: &mut Memory) -> Result<()> {
        for pair in pairs {
            let surveyed = async {
                self.check_own_side(pair, memory).await?;
                self.fetch_news(pair, memory).await?;
                self.settle_obvious(pair).await
            };
            surveyed.await.map_err(|error| error.in_slot(&pair.slot))?;
        }
        Ok(())
    }

    async fn check_own_side(&mut self, pair: &mut Pair, memory: &mut Memory) -> Result<()> {
        // An earlier group's answer may have made this slot's save the newest.
        pair.local = self.device.local(&pair.slot).cloned();
        let Some(meta) = pair.save().map(|save| save.meta.clone()) else { return Ok(()) };
        let ours = &meta.lineage;
        if self.device.ended.contains(&ours.playthrough) {
            // An erasure was cut short, or the file was put back by hand.
            self.device.erase_playthrough(ours.playthrough).await?;
            return Err(changed());
        }
        if ours.revision.run == 0 {
            // A file that was copied into the folder has no revision yet.
            return self.device.renew(pair, None, None).await;
        }
        let Self { remote, packs, scrutiny, troubles, .. } = self;
        let has_packs = packs.heal(remote, &pair.slot, &meta.packs, *scrutiny, troubles).await?;
        let is_known_damaged = self.device.replica.is_known_damaged(ours.revision);
        let is_unverified = !memory.verified.contains(&ours.revision);
        let is_due = self.scrutiny == Scrutiny::WholeFiles && is_unverified && pair.is_published();
        if !is_due && !is_known_damaged {
            return Ok(());
        }
        match self.device.check_file(&pair.slot, ours.revision).await {
            Ok(_) => {
                if meta.packs.is_empty() {
                    self.device.replica.note_whole(ours.revision);
                } else if has_packs && is_known_damaged {
                    self.device.replica.note_packs_restored(ours.revision);
                }
                memory.verified.insert(ours.revision);
            }
            Err(error) if is_damage(&error) => {
                // If the cloud lacks the newest save, an older one must not quietly take its
                // place: a load has yet to tell the player that it is lost.
                let is_newest = self.device.newest().is_some_and(|(slot, _)| slot == pair.slot);
                if pair.is_published() || !is_newest {
                    self.device.give_up(pair);
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Learns the cloud's revisions that this device does not know.
    async fn fetch_news(&mut self, pair: &mut Pair, memory: &Memory) -> Result<()> {
        for deletion in pair.deletions.clone() {
            if !pair.knows(deletion.revision) {
                pair.learn(Fetched::deletion(deletion));
            }
        }
        for listed in pair.listed.clone() {
            if pair.knows(listed.revision)
                || self.packs.is_awaited(&self.remote, &self.device, &listed.name)
            {
                continue;
            }
            let held = memory.questions.download_of(&pair.slot, listed.revision);
            let fetched = match held {
                Some(held) => Some(held),
                None => self.download(&pair.slot, &listed).await?,
            };
            let Some(mut fetched) = fetched else { continue };
            self.packs.note_root(&listed.name, &fetched.meta.packs);
            // A save of an ended playthrough only stands for its own erasure.
            if self.device.ended.contains(&fetched.lineage().playthrough) {
                fetched.file = None;
            }
            if fetched.file.is_none() {
                pair.deletions.push(fetched.lineage().clone());
            } else if let Some(held) = self.bring_packs(&pair.slot, &listed, &fetched).await? {
                fetched._packs = held;
            } else {
                continue;
            }
            pair.learn(fetched);
        }
        // Recording the deletion of a save that this device never had lets a new one here descend
        // from it. But a record that pushed out another would be made again by every sync.
        if pair.local.is_none() && pair.news.iter().all(|news| news.file.is_none()) {
            let recorded = self.device.locals().filter(|(_, local)| local.is_deleted()).count();
            if recorded >= MAX_DELETIONS {
                pair.news.clear();
            }
        }
        Ok(())
    }

    /// `None` if the file is unusable, which must not keep this device from uploading.
    async fn download(&mut self, slot: &str, listed: &Listed) -> Result<Option<Fetched>> {
        let options = self.device.replica.read_options();
        if listed.size > options.limits.decoded_bytes {
            let error = Error::new(ErrorKind::Limit, "it is larger than the limits allow");
            self.troubles.problems.push(unusable(&listed.name, &error).in_slot(slot));
            return Ok(None);
        }
        let bytes = self.remote.download(&listed.name).await?;
        let checked = check(listed, bytes.clone(), options);
        let told = match &checked {
            Ok(_) => self.remote.withdraw_complaint(&listed.name).await,
            Err(error) => {
                self.troubles.problems.push(unusable(&listed.name, error).in_slot(slot));
                if is_damage(error) {
                    self.remote.complain_about(&listed.name, &bytes).await
                } else {
                    Ok(())
                }
            }
        };
        self.troubles.tolerate(told)?;
        Ok(checked.ok())
    }

    /// `None` if they are on their way or unusable, which makes `root` count as absent.
    async fn bring_packs(
        &mut self,
        slot: &str,
        listed: &Listed,
        root: &Fetched,
    ) -> Result<Option<HeldPacks>> {
        match self.packs.bring(&mut self.remote, &listed.name, &root.meta.packs).await {
            Err(error) if is_damage(&error) || error.kind() == ErrorKind::Limit => {
                self.troubles.problems.push(error.in_slot(slot));
                Ok(None)
            }
            brought => brought,
        }
    }

    async fn settle_obvious(&mut self, pair: &mut Pair) -> Result<()> {
        if !settle::obvious(&mut self.device, pair, self.has_published).await? {
            self.troubles.needs_another_round = true;
        }
        Ok(())
    }

    /// Brings a group in step. Returns false if that has to wait for the player.
    async fn settle_group(
        &mut self,
        group: &Group,
        pairs: &mut [Pair],
        memory: &mut Memory,
        report: &mut SyncReport,
    ) -> Result<bool> {
        // Once an answer has made one line the newest, only single slots can still be apart.
        let mut across_slots = true;
        loop {
            if let Some(dispute) = dispute::find(&self.device, pairs, across_slots) {
                let asked = memory.questions.ask(&self.device, group, pairs, &dispute, self.policy);
                let Some(answer) = asked.await? else { return Ok(false) };
                let winner = settle::dispute(&mut self.device, pairs, &dispute, answer).await?;
                report.resolved.push((winner, answer.keep));
            } else if !settle::take_ahead(&mut self.device, pairs).await? {
                memory.questions.close(group);
                return Ok(true);
            }
            memory.questions.close(group);
            across_slots = false;
            for pair in &mut *pairs {
                self.settle_obvious(pair).await?;
            }
        }
    }

    /// Decides between `ours` and a save that has just arrived, neither of which knew of the other.
    ///
    /// Orders do that as long as they follow the clocks. But a clock that was once ahead pushes
    /// every later order past the present, where they merely count saves. The times then decide,
    /// and one that lies in the future loses.
    async fn correct_for_wrong_clock(
        &mut self,
        (our_slot, ours): &(String, Local),
        settled: &mut [Pair],
    ) -> Result<()> {
        let Self { device, .. } = self;
        let arrived = device.saves().filter(|(slot, save)| {
            save.lineage().is_played() && device.downloaded.iter().any(|it| it == slot)
        });
        let Some((their_slot, theirs)) = arrived.max_by_key(|(_, save)| save.meta.rank()) else {
            return Ok(());
        };
        let horizon = Duration::from_millis(device.replica.clock_millis()) + CLOCK_TOLERANCE;
        let highest = ours.lineage().order.max(theirs.lineage().order);
        if Duration::from_millis(highest) <= horizon || their_slot == our_slot {
            return Ok(());
        }
        let believable_time =
            |save: &Local| save.meta.saved_at.filter(|at| *at <= SystemTime::UNIX_EPOCH + horizon);
        let later =
            if believable_time(theirs) > believable_time(ours) { their_slot } else { our_slot };
        let pair = settled.iter_mut().find(|pair| pair.slot == later);
        let Some(pair) = pair.filter(|_| device.newest().is_some_and(|(slot, _)| slot != later))
        else {
            return Ok(());
        };
        // A save that the game makes right now is later than both.
        let _claim =
            device.claim(Loser::Nobody, device.replica.playthrough().unwrap_or_default())?;
        let order = device.order_above(std::iter::empty());
        device.renew(pair, None, Some(order)).await
    }
}

/// Checks every byte of a download, with the game's keys, and that it is the revision it names.
fn check(listed: &Listed, bytes: Bytes, options: &ReadOptions) -> Result<Fetched> {
    let meta = if listed.is_deletion {
        file::verify(&bytes)?
    } else {
        file::read(bytes.clone(), options)?.0
    };
    if meta.lineage.revision != listed.revision {
        return Err(Error::new(ErrorKind::Corrupt, "it holds another revision than it names"));
    }
    Ok(Fetched::new(meta, (!listed.is_deletion).then_some(bytes)))
}
