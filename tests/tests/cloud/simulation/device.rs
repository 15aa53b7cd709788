//! A device, and the things that a player does on it.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use fastrand::Rng;
use hecs::World;
use save_hecs::cloud::{Cloud, CloudOptions, Conflict, Keep, OnConflict, SyncReport};
use save_hecs::file::{self, Meta};
use save_hecs::store::{AsyncSlots, Pending, SaveOptions, SlotOptions};
use save_hecs::{ErrorKind, Result, SaveWorld, Snapshot};

use super::faults::{Disk, Network};
use super::ledger::Ledger;
use crate::scenes;
use crate::support::snapshot;

/// Polls at most `steps` times.
pub fn advance<T>(future: impl Future<Output = T>, steps: usize) -> Option<T> {
    let (mut future, mut context) = (pin!(future), Context::from_waker(Waker::noop()));
    (0..steps).find_map(|_| match future.as_mut().poll(&mut context) {
        Poll::Ready(outcome) => Some(outcome),
        Poll::Pending => None,
    })
}

pub fn finish<T>(future: impl Future<Output = Result<T>>) -> T {
    advance(future, 10_000).expect("it ends").unwrap()
}

pub struct Device {
    pub disk: Disk,
    network: Network,
    policy: OnConflict,
    slots: AsyncSlots,
    cloud: Cloud,
    sync: Option<Pending<'static, SyncReport>>,
    pub conflicts: Vec<Conflict>,
    /// `Some(permadeath)` while a game runs.
    game: Option<bool>,
    /// In a history whose saves have scenes in packs.
    world: Option<World>,
    /// The saves that were there when the game began, and its own.
    seen: BTreeSet<String>,
    /// The player chose this device's automatic saves over another's.
    has_overruled: bool,
}

impl Device {
    pub fn new(disk: Disk, network: Network, policy: OnConflict, has_scenes: bool) -> Self {
        let options = scenes::in_packs(SlotOptions { generations: 1, ..SlotOptions::default() });
        let cloud_options = CloudOptions { on_conflict: policy, ..CloudOptions::default() };
        Self {
            slots: AsyncSlots::new(Arc::new(disk.clone()), options),
            cloud: Cloud::new(network.clone()).with_options(cloud_options),
            disk,
            network,
            policy,
            sync: None,
            conflicts: Vec::new(),
            game: None,
            world: has_scenes.then(World::new),
            seen: BTreeSet::new(),
            has_overruled: false,
        }
    }

    /// The process dies wherever it is, and starts again on `disk`.
    pub fn restart(&mut self, disk: Disk) {
        *self = Self::new(disk, self.network.clone(), self.policy, self.world.is_some());
    }

    /// The metadata of the files in a `folder` of the disk, by file name without its ending.
    pub fn files_in(&self, folder: &str) -> BTreeMap<String, Meta> {
        let files = self.disk.files.contents().into_iter().filter_map(|(key, file)| {
            let name = key.strip_prefix(folder)?.strip_suffix(".save")?;
            (!name.contains('/')).then(|| (name.to_owned(), file::read_meta(&file).unwrap()))
        });
        files.collect()
    }

    pub fn names_in(&self, folder: &str) -> BTreeSet<String> {
        self.files_in(folder).into_values().map(|meta| meta.name).collect()
    }

    /// Whatever sync is in the middle of, each save in a slot or on the kept shelf has its packs.
    pub fn check_packs(&self) {
        if self.world.is_none() {
            return;
        }
        let files = self.disk.files.contents();
        for (key, root) in &files {
            if key.ends_with(".save") && !key.trim_start_matches("kept/").contains('/') {
                assert!(scenes::is_whole(root, &files), "{key} lacks a pack");
            }
        }
    }

    /// Enters each scene of each slot.
    pub fn check_scenes(&self) -> usize {
        if self.world.is_none() {
            return 0;
        }
        let mut count = 0;
        for info in finish(self.slots.list()) {
            count += scenes::check(&finish(self.slots.read(&info.slot)).snapshot).unwrap().len();
        }
        count
    }

    fn name_in(&self, slot: &str) -> Option<String> {
        Some(finish(self.slots.info(slot))?.meta?.name)
    }

    /// Starts a sync or goes on with it, and returns its outcome if it ends.
    pub fn sync(&mut self, steps: usize) -> Option<Result<SyncReport>> {
        let (cloud, slots) = (self.cloud.clone(), self.slots.clone());
        let sync = self
            .sync
            .get_or_insert_with(|| Box::pin(async move { cloud.sync_async(&slots).await }));
        let outcome = advance(sync, steps)?;
        self.sync = None;
        if let Ok(report) = &outcome {
            self.conflicts = report.conflicts.clone();
        }
        Some(outcome)
    }

    pub fn answer(&mut self, rng: &mut Rng, ledger: &mut Ledger) {
        for conflict in std::mem::take(&mut self.conflicts) {
            let choices = if conflict.can_keep_both() { 3 } else { 2 };
            let keep = [Keep::Local, Keep::Cloud, Keep::Both][rng.usize(..choices)];
            conflict.resolve(keep).unwrap();
            ledger.conflicts += 1;
            let is_automatic = !conflict.slot.starts_with("slot-");
            self.has_overruled |= keep != Keep::Cloud && is_automatic;
            let loser = if keep == Keep::Cloud { conflict.local } else { conflict.cloud };
            ledger.forfeited.extend(loser.filter(|it| it.lineage.permadeath).map(|it| it.name));
        }
    }

    /// Continues the newest save, or begins a new game.
    pub fn begin(&mut self, rng: &mut Rng) {
        let newest = || advance(self.slots.load_newest(), 10_000).unwrap().ok();
        let loaded = (rng.u8(..6) > 0).then(newest).flatten();
        if let Some(world) = &mut self.world {
            *world = World::new();
            if let Some(loaded) = &loaded {
                assert!(loaded.fell_back.is_none(), "{:?}", loaded.fell_back);
                world.restore(&loaded.snapshot).unwrap();
            }
        }
        self.game = Some(match loaded {
            Some(loaded) => loaded.snapshot.meta().lineage.permadeath,
            None => {
                finish(self.slots.new_game());
                self.policy == OnConflict::Ask && rng.u8(..4) == 0
            }
        });
        self.seen = self.names_in("");
    }

    /// Saves, and crashes if that takes more than `steps`.
    pub fn save(&mut self, rng: &mut Rng, ledger: &mut Ledger, steps: usize) {
        if self.game.is_none() {
            self.begin(rng);
        }
        let (run, permadeath) = (self.slots.playthrough().unwrap(), self.game == Some(true));
        let (slot, automatic) = match rng.u8(..4) {
            _ if permadeath => (format!("run-{run}-1"), true),
            turn @ (1 | 2) => (format!("auto-{run}-{turn}"), true),
            number => (format!("slot-{number}"), false),
        };
        let (name, before) = (ledger.next_name(), self.name_in(&slot));
        let options = SaveOptions { automatic, permadeath, ..SaveOptions::default() };
        let snapshot = self.play(&name, rng);
        let outcome = advance(self.slots.save_with(&slot, &snapshot, &options), steps);

        if self.name_in(&slot).as_ref() == Some(&name) {
            let may_overrule = self.has_overruled || self.policy != OnConflict::Ask;
            let is_known = |it: &String| {
                self.seen.contains(it) || (may_overrule && self.overrules(it, ledger))
            };
            let replaced = before.filter(is_known);
            ledger.replaced.extend(replaced);
            self.seen.insert(name.clone());
        }
        match outcome {
            Some(Ok(_)) => ledger.written.push((name, run)),
            Some(Err(error)) => {
                assert!(
                    error.kind() == ErrorKind::Refused && ledger.ended.contains(&run),
                    "{error}"
                );
                self.game = None;
            }
            None => self.crash(ledger),
        }
    }

    /// Changes a scene, if there are any, and returns the save called `name`.
    fn play(&mut self, name: &str, rng: &mut Rng) -> Snapshot {
        let Some(world) = &mut self.world else { return snapshot(name) };
        scenes::visit(world, rng.u32(..3), Some(rng.u64(..))).unwrap();
        let mut snapshot = world.snapshot().unwrap();
        snapshot.meta_mut().name = name.into();
        snapshot
    }

    /// Choosing one line of a playthrough lets it save over the other.
    fn overrules(&self, name: &str, ledger: &Ledger) -> bool {
        let run = self.slots.playthrough();
        ledger.written.iter().any(|(written, its_run)| written == name && Some(*its_run) == run)
    }

    pub fn delete(&mut self, rng: &mut Rng, ledger: &mut Ledger, steps: usize) {
        let Some(info) = rng.choice(finish(self.slots.list())) else { return };
        let outcome = advance(self.slots.delete(&info.slot), steps);
        if self.name_in(&info.slot).is_none() {
            ledger.replaced.insert(info.meta.unwrap().name);
        }
        match outcome {
            Some(outcome) => outcome.unwrap(),
            None => self.crash(ledger),
        }
    }

    pub fn die(&mut self, ledger: &mut Ledger) {
        if self.game.take_if(|permadeath| *permadeath).is_some() {
            let run = self.slots.playthrough().unwrap();
            finish(self.slots.erase_playthrough(run));
            ledger.ended.insert(run);
        }
    }

    pub fn crash(&mut self, ledger: &mut Ledger) {
        ledger.crashes += 1;
        self.restart(self.disk.clone());
    }

    pub fn ended(&self) -> BTreeSet<file::Playthrough> {
        let marks = self.disk.files.contents().into_keys();
        let ids = marks.filter_map(|key| {
            u64::from_str_radix(key.strip_prefix("ended/")?.strip_suffix(".mark")?, 16).ok()
        });
        ids.map(file::Playthrough).collect()
    }
}
