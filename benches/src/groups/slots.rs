//! What listing slots and encrypting saves cost.

use std::fs;

use hecs::World;
use save_benches::check;
use save_benches::worlds::{self, Game};
use save_hecs::Bytes;
use save_hecs::file::{Key, ReadOptions, WriteOptions};
use save_hecs::prelude::*;
use save_hecs::store::{SlotOptions, SlotStatus};

use crate::is_wanted;
use crate::timing::{head, row, show, time};

const SLOTS: usize = 1000;

pub fn run() {
    let swarm = worlds::swarm();
    if is_wanted("listing") {
        head(&["1,000 slots of", "bytes each", "list"]);
        listing("village", &worlds::village());
        listing("swarm", &swarm);
    }
    if is_wanted("encryption") {
        encryption(&swarm);
    }
}

fn listing(name: &str, world: &World) {
    let folder = tempfile::tempdir().unwrap();
    let slots = Slots::in_dir(folder.path()).unwrap();
    let size = slots.save("0", &world.snapshot().unwrap()).unwrap().size;
    // Hard links, since a thousand swarms would fill the disk.
    let path = |slot: usize| folder.path().join(format!("{slot}.save"));
    (1..SLOTS).for_each(|slot| fs::hard_link(path(0), path(slot)).unwrap());
    let listed = slots.list().unwrap();
    assert_eq!(listed.iter().filter(|info| info.status() == SlotStatus::Good).count(), SLOTS);
    row(&[&name, &size, &show(time(|| slots.list().unwrap()))]);
}

fn encryption(world: &World) {
    const STEPS: [&str; 4] = ["world to slot", "slot to world", "world to bytes", "bytes to world"];
    // In turns, so that a change in the machine's speed falls on both.
    let mut best = [[f64::INFINITY; 4]; 2];
    for _ in 0..3 {
        for (best, key) in best.iter_mut().zip([None, Some(Key::from_bytes([7; 32]))]) {
            let times = save_and_load(world, key);
            *best = std::array::from_fn(|step| best[step].min(times[step]));
        }
    }
    head(&["swarm", "plain", "encrypted", "added"]);
    for ((step, plain), encrypted) in STEPS.iter().zip(best[0]).zip(best[1]) {
        let added = format!("{:.0}%", (encrypted / plain - 1.0) * 100.0);
        row(&[step, &show(plain), &show(encrypted), &added]);
    }
}

fn save_and_load(world: &World, key: Option<Key>) -> [f64; 4] {
    let read = ReadOptions { keys: key.iter().cloned().collect(), ..Default::default() };
    let write = WriteOptions { key, ..Default::default() };
    let folder = tempfile::tempdir().unwrap();
    let options = SlotOptions { write: write.clone(), ..Default::default() };
    let slots = Slots::in_dir(folder.path()).unwrap().with_options(options);

    let to_bytes = || world.snapshot().unwrap().to_bytes_with(&write).unwrap();
    let bytes = to_bytes();
    let restore = |snapshot: Snapshot| {
        let mut loaded = World::new();
        loaded.restore(&snapshot).unwrap();
        loaded
    };
    let to_slot = || slots.save("slot", &world.snapshot().unwrap()).unwrap();
    let from_slot = || restore(slots.load("slot").unwrap().snapshot);
    let from_bytes =
        || restore(Snapshot::from_bytes_with(Bytes::copy_from_slice(&bytes), &read).unwrap());
    to_slot();
    check::same::<Game>(world, from_slot());
    check::same::<Game>(world, from_bytes());
    [time(to_slot), time(from_slot), time(to_bytes), time(from_bytes)]
}
