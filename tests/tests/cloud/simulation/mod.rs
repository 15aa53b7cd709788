//! Three devices with wrong clocks, crashes and a bad network, over seeded histories.
//!
//! `HISTORIES=10000` sets how many are run, and `SEED=17` the first.

mod device;
pub mod faults;
mod ledger;
mod races;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use device::Device;
use fastrand::Rng;
use faults::{Disk, Network};
use ledger::Ledger;
use save_hecs::cloud::{Keep, OnConflict};
use save_hecs::file;

use crate::scenes;

/// How often each kind of thing happened.
pub type Counts = BTreeMap<&'static str, usize>;

const TO_THE_END: usize = 100_000;

/// Whether the saves of a history have scenes in packs. With `SCENES=1` those of all do.
pub fn has_scenes(seed: u64) -> bool {
    seed % 12 == 1 || std::env::var_os("SCENES").is_some()
}

struct History {
    rng: Rng,
    network: Network,
    devices: [Device; 3],
    ledger: Ledger,
    /// Whether something happened after which a save that was replaced may rightly return.
    may_resurrect: bool,
}

impl History {
    fn new(seed: u64, policies: &[OnConflict]) -> Self {
        let mut rng = Rng::with_seed(seed);
        let network = Network::new(&mut rng);
        network.state().fault_rate = [0, 2, 8][rng.usize(..3)];
        let policy = policies[rng.usize(..policies.len())];
        let devices = [(); 3]
            .map(|()| Device::new(Disk::new(&mut rng), network.clone(), policy, has_scenes(seed)));
        let may_resurrect = policy != OnConflict::Ask;
        Self { rng, network, devices, ledger: Ledger::default(), may_resurrect }
    }

    /// Anything, on any device, in the middle of anything else.
    fn run_wild(&mut self) {
        // Losing both a device and the cloud's copy is more than sync can make good.
        let loses_devices = self.rng.bool();
        for _ in 0..60 {
            let Self { rng, ledger, network, .. } = self;
            let at = rng.usize(..3);
            let device = &mut self.devices[at];
            let steps = if rng.u8(..10) == 0 { rng.usize(1..5) } else { TO_THE_END };
            match rng.u8(..100) {
                0..28 => device.save(rng, ledger, steps),
                28..52 => drop(device.sync(rng.usize(1..8))),
                52..70 => drop(device.sync(TO_THE_END)),
                70..79 => device.answer(rng, ledger),
                79..85 => device.begin(rng),
                85..89 => device.delete(rng, ledger, steps),
                89..93 => device.crash(ledger),
                93..96 => device.die(ledger),
                96..99 => {
                    let mut state = network.state();
                    let straggler = state.stragglers.pop();
                    state.files.extend(straggler);
                }
                _ if loses_devices => self.wipe(at),
                _ => network.state().files.retain(|_, _| rng.bool()),
            }
            self.devices[at].check_packs();
        }
    }

    /// A fresh install takes the device's place.
    fn wipe(&mut self, at: usize) {
        let device = &mut self.devices[at];
        let files = self.network.state().files.clone();
        let whole = files.values().filter(|file| scenes::is_whole(file, &files));
        let in_cloud = whole.map(|file| file::read_meta(file).unwrap().name).collect();
        self.ledger.forfeited.extend(device.names_in("").difference(&in_cloud).cloned());
        self.ledger.once_kept.extend(device.names_in("kept/"));
        device.restart(Disk::new(&mut self.rng));
        self.may_resurrect = true;
    }

    /// One player, who waits for "synced" before and after playing on a device.
    fn take_turns(&mut self) {
        for _ in 0..5 {
            let at = self.rng.usize(..3);
            self.sync_through_faults(at);
            self.devices[at].begin(&mut self.rng);
            for _ in 0..self.rng.usize(1..5) {
                let Self { rng, ledger, devices, .. } = self;
                match rng.u8(..8) {
                    0 => devices[at].delete(rng, ledger, TO_THE_END),
                    1 => devices[at].die(ledger),
                    _ => devices[at].save(rng, ledger, TO_THE_END),
                }
                devices[rng.usize(..3)].sync(rng.usize(..12));
            }
            self.sync_through_faults(at);
        }
    }

    fn sync_through_faults(&mut self, at: usize) {
        let device = &mut self.devices[at];
        device.sync(self.rng.usize(..12));
        if self.rng.bool() {
            device.crash(&mut self.ledger);
        }
        device.sync(TO_THE_END);
        let fault_rate = std::mem::take(&mut self.network.state().fault_rate);
        let report = device.sync(TO_THE_END).unwrap().unwrap();
        assert!(report.conflicts.is_empty(), "a conflict without a cause: {report:?}");
        self.network.state().fault_rate = fault_rate;
    }

    /// The network heals, and the players answer what they are asked.
    fn calm_down(&mut self) {
        self.network.state().fault_rate = 0;
        self.devices.iter_mut().for_each(|device| drop(device.sync(TO_THE_END)));
        for _ in 0..20 {
            let mut is_quiet = true;
            for device in &mut self.devices {
                let before = (device.disk.files.contents(), self.network.state().files.clone());
                let report = device.sync(TO_THE_END).unwrap().unwrap();
                assert!(report.problems.is_empty(), "{report:?}");
                let after = (device.disk.files.contents(), self.network.state().files.clone());
                is_quiet &= report.conflicts.is_empty() && before == after;
                device.answer(&mut self.rng, &mut self.ledger);
            }
            if is_quiet {
                return;
            }
        }
        panic!("the devices never came to rest");
    }

    fn check(mut self) -> Ledger {
        self.calm_down();
        let saves = self.devices[0].files_in("");
        for device in &self.devices[1..] {
            assert_eq!(device.files_in(""), saves, "the devices differ");
        }
        self.devices.iter().for_each(Device::check_packs);
        self.ledger.scenes_checked = self.devices[0].check_scenes();
        let files = self.network.state().files.clone();
        let roots = files.iter().filter(|(name, _)| name.ends_with(".sav"));
        let (whole, partial): (Vec<_>, Vec<_>) =
            roots.partition(|(_, root)| scenes::is_whole(root, &files));
        // Only a device that was wiped leaves a root without its packs.
        let is_tidy = whole.len() == saves.len() && (partial.is_empty() || self.may_resurrect);
        assert!(is_tidy, "the cloud has {:?}", files.keys());

        // Only a death that was wiped with its device before any sync may be unknown.
        let ended = self.devices[0].ended();
        assert!(self.may_resurrect || ended == self.ledger.ended, "a death was forgotten");
        assert!(saves.values().all(|it| !ended.contains(&it.lineage.playthrough)), "a run is back");
        let places = self.devices.iter().map(|device| device.disk.files.contents());
        for name in places.chain([files]).flat_map(BTreeMap::into_keys) {
            let is_of_ended = ended.iter().any(|run| name.contains(&run.to_string()));
            assert!(!(name.ends_with(".pack") && is_of_ended), "{name} was not erased");
        }

        let mut found = self.devices[0].names_in("");
        if !self.may_resurrect && self.ledger.conflicts == 0 {
            let back: BTreeSet<_> = found.intersection(&self.ledger.replaced).collect();
            assert!(back.is_empty(), "saves {back:?} are back");
        }
        found.extend(self.devices.iter().flat_map(|device| device.names_in("kept/")));
        let vanished = self.ledger.vanished(&found);
        assert!(vanished.is_empty(), "saves {vanished:?} vanished");
        self.ledger
    }
}

/// Runs one history for each seed on all cores, and returns the sums of what they count.
///
/// `HISTORIES` sets how many there are in place of `usual`, and `SEED` the first. A test that
/// takes a `share` of 4 runs a quarter of them.
pub fn run_histories(usual: u64, share: u64, history: impl Fn(u64) -> Counts + Sync) -> Counts {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let (first, count) = (number("SEED").unwrap_or(0), number("HISTORIES").unwrap_or(usual));
    let seeds = Mutex::new(first / share..(first + count).div_ceil(share));
    let sums = Mutex::new(Counts::new());
    let work = || {
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            let Ok(counts) = catch_unwind(AssertUnwindSafe(|| history(seed))) else {
                *seeds.lock().unwrap() = 0..0;
                panic!("with SEED={} HISTORIES=1", seed * share);
            };
            for (what, count) in counts.into_iter().chain([("histories", 1)]) {
                *sums.lock().unwrap().entry(what).or_default() += count;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let sums = sums.into_inner().unwrap();
    println!("{sums:?}");
    sums
}

fn simulate(policies: &[OnConflict], share: u64, play: fn(&mut History)) -> Counts {
    run_histories(200, share, |seed| {
        let mut history = History::new(seed, policies);
        play(&mut history);
        let ledger = history.check();
        Counts::from([
            ("saves", ledger.written.len()),
            ("conflicts", ledger.conflicts),
            ("crashes", ledger.crashes),
            ("deaths", ledger.ended.len()),
            ("scenes checked", ledger.scenes_checked),
        ])
    })
}

#[test]
fn devices_converge_and_no_save_vanishes() {
    use OnConflict::{Ask, Keep as Always, MostPlayed};
    let policies = [Ask, Ask, Ask, Ask, Ask, MostPlayed, Always(Keep::Local), Always(Keep::Cloud)];
    let sums = simulate(&policies, 1, History::run_wild);
    assert!(sums["histories"] < 100 || sums.values().all(|&sum| sum > 0), "{sums:?}");
}

#[test]
fn a_player_who_takes_turns_is_never_asked() {
    let sums = simulate(&[OnConflict::Ask], 4, History::take_turns);
    assert_eq!(sums["conflicts"], 0);
}
