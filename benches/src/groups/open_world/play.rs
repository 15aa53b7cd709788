//! The player's walk, which is the same for both contestants.
//!
//! The chunks are a grid whose edges meet, and the nine by nine around the player are live. A step
//! leaves nine and enters nine. After three steps one live entity in a hundred moves, the game is
//! saved, and the player may turn. Each chunk that comes back is compared with what it last held.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Instant;

use fastrand::Rng;
use hecs::{Entity, World};
use serde::{Deserialize, Serialize};

use super::Workload;
use super::chunk::{self, Position};

const COLUMNS: u32 = 200;
const WINDOW: u32 = 9;
const STEPS_BETWEEN_SAVES: usize = 3;
/// While the world is made, it is saved after so many new chunks.
const DISCOVERED_BETWEEN_SAVES: u32 = 200;

/// A game that streams its world.
pub trait Game {
    /// One with an empty world, whose saves are in `folder`.
    fn open(folder: &Path, workload: Workload) -> Self;
    fn world(&mut self) -> &mut World;
    /// The members of each live chunk.
    fn live_chunks(&self) -> BTreeMap<u32, Vec<Entity>>;
    /// Enters a chunk for the first time.
    fn discover(&mut self, chunk: u32);
    fn enter(&mut self, chunk: u32);
    fn leave(&mut self, chunk: u32);
    /// Returns when the save is durable.
    fn save(&mut self);
    fn load(&mut self);
    /// The bytes that one copy of the game takes.
    fn live_data(&self) -> u64;
}

/// In seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Times {
    pub median: f64,
    pub mean: f64,
    pub slowest: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Played {
    pub leave: Times,
    pub enter: Times,
    pub save: Times,
    /// The mean of all saves.
    pub written: f64,
    pub on_disk: f64,
    pub live_data: f64,
    /// The most that was resident before any save of the walk.
    pub memory: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Started {
    pub seconds: f64,
    pub memory: f64,
}

/// Makes the world in `folder`, and walks through it.
pub fn play<G: Game>(workload: Workload, folder: &Path) -> Played {
    let saves_folder = folder.join("saves");
    fs::create_dir(&saves_folder).unwrap();
    let mut game = G::open(&saves_folder, workload);
    let mut digests = discover_all(&mut game, workload.chunks);
    let mut player = Player::new(workload.chunks);
    for chunk in player.window() {
        game.enter(chunk);
    }
    game.save();

    let (mut leaves, mut enters, mut saves) = (Vec::new(), Vec::new(), Vec::new());
    let (mut written, mut memory) = (0.0, 0.0f64);
    let rng = &mut Rng::with_seed(1);
    for _ in 0..workload.saves {
        for _ in 0..STEPS_BETWEEN_SAVES {
            let before = player.window();
            player.step();
            let after = player.window();
            for &chunk in before.difference(&after) {
                leaves.push(seconds(|| game.leave(chunk)));
            }
            for &chunk in after.difference(&before) {
                enters.push(seconds(|| game.enter(chunk)));
            }
        }
        check(&mut game, &digests);
        for position in game.world().query_mut::<&mut Position>() {
            if rng.u32(..100) == 0 {
                position.0[0] = rng.f32() * 64.0;
            }
        }
        note(&mut game, &mut digests);
        memory = memory.max(resident_bytes());
        let before = written_bytes();
        saves.push(seconds(|| game.save()));
        written += written_bytes() - before;
        player.may_turn();
    }
    fs::write(folder.join("digests"), postcard::to_stdvec(&digests).unwrap()).unwrap();
    Played {
        leave: Times::of(leaves),
        enter: Times::of(enters),
        save: Times::of(saves),
        written: written / workload.saves as f64,
        on_disk: folder_bytes(&saves_folder) as f64,
        live_data: game.live_data() as f64,
        memory,
    }
}

/// Loads what [`play`] has left in `folder`.
pub fn start<G: Game>(workload: Workload, folder: &Path) -> Started {
    let began = Instant::now();
    let mut game = G::open(&folder.join("saves"), workload);
    game.load();
    let started = Started { seconds: began.elapsed().as_secs_f64(), memory: resident_bytes() };

    let live = game.live_chunks();
    assert_eq!(live.len() as u32, WINDOW * WINDOW);
    let some = (0..workload.chunks).step_by(workload.chunks as usize / 100);
    for chunk in some.filter(|chunk| !live.contains_key(chunk)) {
        game.enter(chunk);
    }
    let digests: Vec<u64> =
        postcard::from_bytes(&fs::read(folder.join("digests")).unwrap()).unwrap();
    check(&mut game, &digests);
    started
}

/// Visits every chunk once, and returns the digest of each.
pub fn discover_all(game: &mut impl Game, chunks: u32) -> Vec<u64> {
    let mut digests = vec![0; chunks as usize];
    for chunk in 0..chunks {
        game.discover(chunk);
        note(game, &mut digests);
        game.leave(chunk);
        if (chunk + 1) % DISCOVERED_BETWEEN_SAVES == 0 {
            game.save();
        }
    }
    digests
}

fn note(game: &mut impl Game, digests: &mut [u64]) {
    for (chunk, members) in game.live_chunks() {
        digests[chunk as usize] = chunk::digest(game.world(), &members);
    }
}

fn check(game: &mut impl Game, digests: &[u64]) {
    for (chunk, members) in game.live_chunks() {
        assert_eq!(chunk::digest(game.world(), &members), digests[chunk as usize], "chunk {chunk}");
    }
}

pub struct Player {
    /// The columns and the rows of the world.
    size: [u32; 2],
    place: [u32; 2],
    /// Which of those two a step changes.
    axis: usize,
    is_backwards: bool,
    rng: Rng,
}

impl Player {
    pub fn new(chunks: u32) -> Self {
        let size = [COLUMNS, chunks / COLUMNS];
        assert!(chunks.is_multiple_of(COLUMNS) && size[1] > WINDOW, "{chunks} chunks are no grid");
        Self { size, place: [0, 0], axis: 0, is_backwards: false, rng: Rng::with_seed(2) }
    }

    pub fn window(&self) -> BTreeSet<u32> {
        let mut chunks = BTreeSet::new();
        for row in self.place[1]..self.place[1] + WINDOW {
            for column in self.place[0]..self.place[0] + WINDOW {
                chunks.insert(row % self.size[1] * COLUMNS + column % COLUMNS);
            }
        }
        chunks
    }

    pub fn step(&mut self) {
        let size = self.size[self.axis];
        let step = if self.is_backwards { size - 1 } else { 1 };
        self.place[self.axis] = (self.place[self.axis] + step) % size;
    }

    /// Left or right, one time in four.
    pub fn may_turn(&mut self) {
        if self.rng.u32(..4) == 0 {
            self.axis = 1 - self.axis;
            self.is_backwards = self.rng.bool();
        }
    }
}

impl Times {
    fn of(mut all: Vec<f64>) -> Self {
        all.sort_by(f64::total_cmp);
        let mean = all.iter().sum::<f64>() / all.len() as f64;
        Self { median: all[all.len() / 2], mean, slowest: all[all.len() - 1] }
    }
}

fn seconds(run: impl FnOnce()) -> f64 {
    let began = Instant::now();
    run();
    began.elapsed().as_secs_f64()
}

fn resident_bytes() -> f64 {
    1024.0 * of_process("status", "VmRSS:")
}

fn written_bytes() -> f64 {
    of_process("io", "wchar:")
}

/// The number after `label` in one of this process's files in `/proc`.
fn of_process(file: &str, label: &str) -> f64 {
    let text = fs::read_to_string(Path::new("/proc/self").join(file)).unwrap();
    let (_, rest) = text.split_once(label).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

fn folder_bytes(folder: &Path) -> u64 {
    let mut bytes = 0;
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let found = entry.metadata().unwrap();
        bytes += if found.is_dir() { folder_bytes(&entry.path()) } else { found.len() };
    }
    bytes
}
