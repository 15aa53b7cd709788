//! Time and memory at ten times the size, and a snapshot while the game keeps every core busy.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use hecs::World;
use save_benches::check;
use save_benches::peers::Types;
use save_benches::untuned::{self, Parts};
use save_benches::worlds::{self, Game};
use save_hecs::prelude::*;
use save_hecs::{Registry, Threads};
use serde::{Deserialize, Serialize};

use crate::memory;
use crate::timing::{head, row, show, time};

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Tree {
    value: u32,
    children: Vec<Tree>,
}

fn tree(nodes: u32) -> Tree {
    let halves = [(nodes - 1) / 2, nodes / 2].into_iter().filter(|&half| half > 0);
    Tree { value: nodes, children: halves.map(tree).collect() }
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Tags {
    id: u32,
    #[serde(flatten)]
    rest: HashMap<String, u32>,
}

save_benches::types!(Odd { Tree => "tree", Tags => "tags" });

/// The seconds and the peak bytes of a save and a load.
fn round_trip<L: Types>(world: &World) -> (f64, f64) {
    let registry = &L::registry();
    let run = || {
        let bytes = world
            .snapshot_with(SnapshotOptions::new().registry(registry))
            .unwrap()
            .to_bytes()
            .unwrap();
        let mut loaded = World::new();
        loaded
            .restore_with(
                &Snapshot::from_bytes(&bytes).unwrap(),
                RestoreOptions::new().registry(registry),
            )
            .unwrap();
        loaded
    };
    check::same::<L>(world, run());
    (time(run), memory::peak(run).0)
}

fn grow<L: Types>(name: &str, build: fn(usize) -> World) {
    let [small, large] = [1, 10].map(|times| round_trip::<L>(&build(times)));
    let growth = |large: f64, small: f64| format!("{:.1}x", large / small);
    let (time, memory) = (growth(large.0, small.0), growth(large.1, small.1));
    row(&[&name, &show(small.0), &show(large.0), &time, &memory]);
}

pub fn run() {
    head(&["save and load of", "time", "at ten times the size", "time grows", "memory grows"]);
    grow::<Game>("swarm", |times| worlds::plain(1_000_000 * times));
    grow::<Game>("rpg", |times| worlds::mixed(100_000 * times, true));
    grow::<Parts>("500 archetypes of 20 entities", |times| {
        untuned::parts(10_000 * times, 500 * times, 200)
    });
    grow::<Parts>("20 types of 4,000 values", |times| {
        untuned::parts(10_000 * times, 500 * times, 20 * times)
    });
    grow::<Odd>("a tree of 100,000 nodes", |times| {
        World::from_iter([(tree(100_000 * times as u32),)])
    });
    grow::<Odd>("10,000 flattened maps with keys of their own", |times| {
        let tags = |id: u32| (Tags { id, rest: [(format!("key {id}"), id)].into() },);
        (0..10_000 * times as u32).map(tags).collect()
    });
    beside_busy_threads(&worlds::rpg(), &Game::registry());
}

fn beside_busy_threads(world: &World, registry: &Registry) {
    let done = AtomicBool::new(false);
    let spin = || {
        while !done.load(Ordering::Relaxed) {
            std::hint::spin_loop();
        }
    };
    head(&[
        "rpg's snapshot(), with a busy thread on every other core",
        "median",
        "99th percentile",
    ]);
    std::thread::scope(|scope| {
        (1..Threads::All.count()).for_each(|_| drop(scope.spawn(spin)));
        for (name, threads) in [("default", Threads::All), ("one thread", Threads::ONE)] {
            let once = |_| {
                let start = Instant::now();
                let _snapshot =
                    world.snapshot_with(SnapshotOptions::new().registry(registry).threads(threads));
                start.elapsed().as_secs_f64()
            };
            let mut times: Vec<f64> = (0..300).map(once).collect();
            times.sort_by(f64::total_cmp);
            row(&[&name, &show(times[150]), &show(times[297])]);
        }
        done.store(true, Ordering::Relaxed);
    });
}
