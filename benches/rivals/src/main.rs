//! Times save-hecs beside rivals that take long to build:
//! `cargo run --release --manifest-path benches/rivals/Cargo.toml`.

mod bevy;
mod dumps;
#[allow(dead_code, reason = "it is the main benchmark's")]
#[path = "../../src/memory.rs"]
mod memory;
#[allow(dead_code, reason = "it is the main benchmark's")]
#[path = "../../src/timing.rs"]
mod timing;

use hecs::World;
use save_benches::worlds;
use save_hecs::prelude::*;
use timing::{head, row, show, time};

/// The seconds that the frame waits, that saving takes and that loading takes, and the file's size.
struct Figures([f64; 3], usize);

fn ours(world: &World) -> Figures {
    let save = || world.snapshot().unwrap().to_bytes().unwrap();
    let bytes = save();
    let load = || {
        let mut loaded = World::new();
        loaded.restore(&Snapshot::from_bytes(&bytes).unwrap()).unwrap();
        loaded
    };
    Figures([time(|| world.snapshot()), time(save), time(load)], bytes.len())
}

fn main() {
    memory::reuse_freed_memory();
    head(&["world", "rival", "frame waits", "world to bytes", "bytes to world", "our size"]);
    let compare = |name: &str, world: &World, rival: &str, measure: fn(&World) -> Figures| {
        let (ours, theirs) = (ours(world), measure(world));
        let cell =
            |at: usize| format!("{}, **{:.1}x**", show(theirs.0[at]), theirs.0[at] / ours.0[at]);
        row(&[
            &name,
            &rival,
            &cell(0),
            &cell(1),
            &cell(2),
            &format!("{:.2}", ours.1 as f64 / theirs.1 as f64),
        ]);
    };
    let swarm = worlds::swarm();
    compare("swarm", &swarm, "bitcode + zstd 1", dumps::bitcode);
    compare("swarm", &swarm, "rkyv + zstd 1", dumps::rkyv);
    for (name, world) in [("village", worlds::village()), ("rpg", worlds::rpg()), ("swarm", swarm)]
    {
        compare(name, &world, "Bevy + postcard", bevy::measure);
    }
}
