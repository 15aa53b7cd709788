//! What the frames of a 60 Hz game wait for saving and loading.

use std::hint::black_box;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use hecs::World;
use save_benches::worlds::{self, Game};
use save_benches::{check, peers};
use save_hecs::Threads;
use save_hecs::prelude::*;

use super::worlds::CASES;
use crate::contest::cell;
use crate::rivals::{SwarmDump, replace_file};
use crate::timing::{head, once, row, show};
use crate::{is_wanted, memory};

const DT: Duration = Duration::from_nanos(1_000_000_000 / 60);
/// The frames from one save to the next. The contestants take turns.
const TURN: u32 = 20;
/// How many turns each has, after one to warm up.
const ROUNDS: usize = 9;

/// What one contestant does in a frame. It is told whether its save or load is due.
type Player<'a> = &'a mut dyn FnMut(bool);

/// Saves a world that others save too.
struct Shared<'a> {
    world: &'a World,
    threads: Threads,
    empty: World,
}

impl SaveGame for Shared<'_> {
    fn world(&mut self) -> &mut World {
        &mut self.empty
    }

    fn capture(&mut self) -> save_hecs::Result<Snapshot> {
        self.world.snapshot_with(SnapshotOptions::new().threads(self.threads))
    }
}

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    head(&["world", "rival", "its frame waits", "ours", "ours with one thread"]);
    for (name, build) in CASES.into_iter().filter(|(name, _)| is_wanted(name)) {
        save(name, &build(), &folder.path().join(name));
    }
    if is_wanted("load") {
        load(&folder.path().join("load"));
    }
}

fn save(name: &str, world: &World, folder: &Path) {
    let [mut all, mut one] =
        [("all", Threads::All), ("one", Threads::ONE)].map(|(name, threads)| {
            let mut saves = Saves::new(Slots::in_dir(folder.join(name)).unwrap());
            let mut game = Shared { world, threads, empty: World::new() };
            saves.new_game();
            move |is_due: bool| {
                if is_due {
                    saves.save("slot", &mut game);
                }
                for event in saves.update(DT, &mut game) {
                    assert!(!matches!(event, SaveEvent::Failed { .. }), "{event:?}");
                }
            }
        });

    // A rival's frame only encodes or copies. Its thread does the rest.
    let (to_thread, jobs) = mpsc::channel::<Box<dyn FnOnce() -> Vec<u8> + Send>>();
    let file = folder.join("rival");
    let thread = std::thread::spawn(move || {
        let mut zstd = zstd::bulk::Compressor::new(1).unwrap();
        for encode in jobs {
            replace_file(&file, &zstd.compress(&encode()).unwrap()).unwrap();
        }
    });
    let len = peers::save_columns::<Game>(world, 0).len();
    let mut postcard = |is_due: bool| {
        if is_due {
            let bytes = peers::save_columns::<Game>(world, len);
            to_thread.send(Box::new(|| bytes)).unwrap();
        }
    };
    let mut bitcode = |is_due: bool| {
        if is_due {
            let dump = SwarmDump::of(world);
            to_thread.send(Box::new(move || bitcode::encode(&dump))).unwrap();
        }
    };
    let mut players: Vec<Player> = vec![&mut all, &mut one, &mut postcard];
    if name == "swarm" {
        players.push(&mut bitcode);
    }
    let waits = play(players);
    drop(to_thread);
    thread.join().unwrap();
    for (rival, &wait) in ["postcard", "a copy for bitcode"].iter().zip(&waits[2..]) {
        row(&[&name, rival, &show(wait), &cell([waits[0], wait]), &cell([waits[1], wait])]);
    }
}

/// Loads rpg over the running world.
fn load(folder: &Path) {
    let [original, mut ours, mut theirs] = [(); 3].map(|()| worlds::rpg());
    let mut saves = Saves::new(Slots::in_dir(folder).unwrap());
    saves.new_game();
    saves.save("rpg", &mut ours);
    saves.flush().unwrap();
    let mut loads = 0;
    let mut through_saves = |is_due: bool| {
        if is_due {
            saves.load("rpg");
        }
        let events = saves.update(DT, &mut ours);
        loads += events.iter().filter(|it| matches!(it, SaveEvent::Loaded { .. })).count();
    };

    // The rival builds a new world on a thread, and its frame drops the old one.
    let columns = peers::save_columns::<Game>(&original, 0);
    let (packed, len) = (zstd::bulk::compress(&columns, 1).unwrap(), columns.len());
    let mut loading = None;
    let mut on_a_thread = |is_due: bool| {
        if is_due {
            let packed = packed.clone();
            let load =
                move || peers::load_columns::<Game>(&zstd::bulk::decompress(&packed, len).ok()?);
            loading = Some(std::thread::spawn(load));
        }
        if let Some(thread) = loading.take_if(|thread| thread.is_finished()) {
            theirs = thread.join().unwrap().unwrap();
        }
    };
    let waits = play(vec![&mut through_saves, &mut on_a_thread]);
    assert_eq!(loads, ROUNDS + 1);
    let ratio = cell([waits[0], waits[1]]);
    row(&[&"loading rpg", &"a world from a thread", &show(waits[1]), &ratio, &""]);

    idle(&mut saves, &mut ours);
    check::same::<Game>(&original, ours);
    check::same::<Game>(&original, theirs);
}

fn idle(saves: &mut Saves, world: &mut World) {
    const CALLS: u32 = 100_000;
    saves.flush().unwrap();
    saves.update(Duration::ZERO, world);
    let calls = || (0..CALLS).for_each(|_| drop(black_box(saves.update(Duration::ZERO, world))));
    let (allocated, _, (seconds, ())) = memory::peak(|| once(calls));
    let nanoseconds = seconds * 1e9 / f64::from(CALLS);
    println!("\nAn idle `update` takes {nanoseconds:.0} ns, and allocates {allocated} bytes.");
}

/// Runs the players in turns at 60 Hz. For each, it gives the median of its turns' worst frames.
fn play(mut players: Vec<Player>) -> Vec<f64> {
    let mut next_frame = Instant::now();
    let mut worst = vec![[0.0; ROUNDS + 1]; players.len()];
    for round in 0..=ROUNDS {
        for (player, worst) in players.iter_mut().zip(&mut worst) {
            for frame in 0..TURN {
                worst[round] = once(|| player(frame == 0)).0.max(worst[round]);
                next_frame += DT;
                std::thread::sleep(next_frame.saturating_duration_since(Instant::now()));
            }
        }
    }
    let mut medians = Vec::new();
    for [_warm_up, mut worst @ ..] in worst {
        worst.sort_by(f64::total_cmp);
        medians.push(worst[ROUNDS / 2]);
    }
    medians
}
