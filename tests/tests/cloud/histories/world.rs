//! Three devices and a cloud, and the things that can happen to them.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use save_hecs::Bytes;
use save_hecs::file::{self, PackFile, Playthrough};
use save_hecs::prelude::*;
use save_hecs::service::ServiceOptions;
use save_hecs::store::{Expect, Storage, block_on};

use super::machine::{Clock, Disk};
use super::model::{Model, moment_of, tell};
use super::process::Process;
use crate::simulation::faults::Network;
use crate::simulation::{Counts, has_scenes};

pub const DEVICES: usize = 3;
/// A seat is where a copy of the game runs: one on each device, and a second on the first.
pub const SEATS: usize = DEVICES + 1;
const YEAR: i64 = 365 * 86_400;

pub struct World {
    pub rng: Rng,
    pub model: Model,
    pub network: Network,
    pub clock: Clock,
    pub disks: [Disk; DEVICES],
    pub seats: [Option<Process>; SEATS],
    pub options: ServiceOptions,
    /// For each device, the permadeath runs that have had a save there.
    pub runs: [BTreeSet<Playthrough>; DEVICES],
    has_second_copy: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let network = Network::new(&mut rng);
        network.state().fault_rate = [0, 0, 2, 6][rng.usize(..4)];
        let clock = Clock::new(1_800_000_000.into());
        let mut options = ServiceOptions { permadeath: rng.u8(..3) == 0, ..Default::default() };
        options.autosave.enabled = rng.u8(..6) > 0;
        options.autosave.slots = 2;
        options.quicksave.slots = 2;
        Self {
            disks: std::array::from_fn(|_| Disk::new(&clock, &mut rng)),
            has_second_copy: rng.u8(..3) == 0,
            rng,
            model: Model::new(has_scenes(seed)),
            network,
            clock,
            seats: Default::default(),
            options,
            runs: Default::default(),
        }
    }

    pub fn into_counts(mut self) -> Counts {
        std::mem::take(&mut self.model.counts)
    }

    pub fn any_seat(&mut self) -> usize {
        self.rng.usize(..if self.has_second_copy { SEATS } else { DEVICES })
    }

    pub fn disk(&self, seat: usize) -> &Disk {
        &self.disks[seat % DEVICES]
    }

    /// Starts the game, unless it is running.
    pub fn launch(&mut self, seat: usize) {
        let Self { seats, disks, network, options, model, rng, .. } = self;
        seats[seat].get_or_insert_with(|| {
            tell!("seat {seat} launches");
            Process::launch(&disks[seat % DEVICES], network, options, model, rng)
        });
    }

    pub fn step_threads(&mut self, seat: usize) {
        let threads = self.seats[seat].as_ref().unwrap().threads.clone();
        let name = ["", "save-service", "save-sync"][self.rng.usize(..3)];
        for _ in 0..[1, 3, 10, 60][self.rng.usize(..4)] {
            threads.step(name);
        }
    }

    pub fn frame(&mut self, seat: usize) {
        let dt = Duration::from_millis([16, 16, 16, 3_000, 301_000][self.rng.usize(..5)]);
        self.seats[seat].as_mut().unwrap().frame(dt, &mut self.model);
    }

    pub fn rest(&mut self, seat: usize) {
        if let Some(process) = &mut self.seats[seat] {
            process.come_to_rest(&mut self.model);
        }
    }

    /// The player does something.
    pub fn act(&mut self, seat: usize) {
        let Self { seats, model, rng, .. } = self;
        let process = seats[seat].as_mut().unwrap();
        if !process.saves.conflicts().is_empty() && rng.bool() {
            process.answer(model);
            return;
        }
        let any_save = rng.choice(process.disk.saves_in(""));
        if process.saves.is_playing() {
            process.frame(Duration::ZERO, model);
            process.play(model);
        }
        let is_playing = process.saves.is_playing();
        match rng.u8(..20) {
            0..6 => drop(process.saves.autosave_now(&mut process.game)),
            6..9 if is_playing => {
                process.saves.save(&format!("slot-{}", rng.u8(1..3)), &mut process.game);
            }
            9..11 => drop(process.saves.quicksave(&mut process.game)),
            11 => process.saves.autosave(Trigger::new()),
            12 => drop(process.saves.suspend(&mut process.game)),
            13 => process.new_game(model),
            14..18 => {
                process.look(model);
                match (rng.u8(..3), any_save) {
                    (0, Some((slot, _))) => process.saves.load(&slot),
                    (1, _) => process.saves.quickload(),
                    _ => process.saves.load_newest(),
                };
            }
            18 if process.is_permadeath && is_playing => {
                model.ended.extend(process.saves.playthrough());
                model.count("deaths");
                process.saves.end_run();
            }
            19 => {
                let Some((slot, _)) = any_save.filter(|(slot, _)| !slot.starts_with("run-")) else {
                    return;
                };
                // The slot may hold something else by the time that the worker gets there.
                process.come_to_rest(model);
                process.look(model);
                process.saves.delete(&slot);
                if process.saves.flush().is_ok() {
                    model.count("deletions");
                }
            }
            _ => process.saves.sync_now(),
        }
    }

    /// The process dies wherever its threads are.
    pub fn kill(&mut self, seat: usize) {
        if let Some(process) = self.seats[seat].take() {
            tell!("{}: killed", process.id);
            self.model.count("kills");
            self.runs[seat % DEVICES].extend(&process.runs_on_disk);
            process.threads.kill();
        }
    }

    /// The game ends as the manual says.
    pub fn quit(&mut self, seat: usize) {
        let Some(mut process) = self.seats[seat].take() else { return };
        tell!("{}: quits", process.id);
        let save = process.saves.autosave_now(&mut process.game);
        let flushed = process.saves.flush();
        let saved = save.take().expect("flush waits for the save").into_result();
        assert!(saved.is_ok() || flushed.is_err(), "flush hid {saved:?}");
        if let Ok(info) = saved {
            let meta = info.meta.unwrap();
            self.model.saved.push((moment_of(&meta), meta.lineage.playthrough));
        }
        self.runs[seat % DEVICES].extend(&process.runs_on_disk);
        let threads = process.threads.clone();
        drop(process);
        threads.kill();
    }

    pub fn set_clock(&mut self, seat: usize) {
        let error = [0, 0, 40 * YEAR, -50 * YEAR, 3_600][self.rng.usize(..5)];
        self.disk(seat).state().clock_error = error;
    }

    /// Something goes wrong, or is put right.
    pub fn mishap(&mut self, seat: usize) {
        let disk = self.disk(seat).clone();
        let files = disk.files.contents();
        let used: u64 = files.values().map(|file| file.len() as u64).sum();
        let mishap = self.rng.u8(..10);
        tell!("seat {seat} has mishap {mishap}");
        match mishap {
            0 | 1 => disk.files.set_quota(Some(used + self.rng.u64(..900))),
            2 => disk.state().max_files = files.len() + self.rng.usize(..2),
            3 => {
                disk.files.set_quota(None);
                disk.state().max_files = usize::MAX;
                self.network.state().max_files = usize::MAX;
            }
            4 => {
                let mut cloud = self.network.state();
                cloud.max_files = cloud.files.len() + self.rng.usize(..3);
            }
            5 => self.set_clock(seat),
            6 if self.model.has_scenes => {
                let mut packs = files;
                packs.retain(|key, _| key.ends_with(".pack"));
                let Some((key, pack)) = self.rng.choice(packs) else { return };
                let damaged = self.flip(&key, &pack);
                block_on(disk.files.write(&key, damaged, Expect::Any)).unwrap();
            }
            6 | 7 => {
                let Some((slot, file)) = self.rng.choice(disk.saves_in("")) else { return };
                let key = format!("{slot}.save");
                let damaged = self.flip(&key, &file);
                block_on(disk.files.write(&key, damaged, Expect::Any)).unwrap();
            }
            8 => {
                let files = self.network.state().files.clone();
                let Some((name, file)) = self.rng.choice(files) else { return };
                let damaged = self.flip(&name, &file);
                self.network.state().files.insert(name, damaged);
            }
            _ => {
                let mut cloud = self.network.state();
                let straggler = cloud.stragglers.pop();
                cloud.files.extend(straggler);
            }
        }
    }

    fn print_files(&self) {
        let cloud = self.network.state().files.clone();
        let places = self.disks.iter().map(|disk| disk.files.contents()).chain([cloud]);
        for (place, files) in ["device 0", "device 1", "device 2", "cloud"].into_iter().zip(places)
        {
            for (name, file) in files {
                let meta = file::verify(&file).map(|meta| (meta.name, meta.lineage, meta.packs));
                println!("{place}: {name}: {:x?}", meta.map_err(|error| error.kind()));
            }
        }
    }

    fn flip(&mut self, name: &str, file: &Bytes) -> Bytes {
        self.model.count("flips");
        let pack = name.trim_start_matches("packs/").trim_start_matches("main.0.");
        self.model.damaged.extend(PackFile::parse_name(pack).map(|(playthrough, _)| playthrough));
        if let Ok(meta) = file::verify(file) {
            self.model.forfeited.insert(moment_of(&meta));
            self.model.damaged.insert(meta.lineage.playthrough);
        }
        let mut bytes = file.to_vec();
        let at = self.rng.usize(..bytes.len());
        bytes[at] ^= 1 << self.rng.u8(..8);
        bytes.into()
    }
}

impl Drop for World {
    /// Dropping a service waits for its threads, which a failed check may have left anywhere.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_files();
        }
        for process in self.seats.iter().flatten() {
            process.threads.kill();
        }
    }
}
