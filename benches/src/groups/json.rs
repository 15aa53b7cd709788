//! JSON beside `hecs::serialize::row` + serde_json, and what `savetool inspect` reads.

use std::fs::{self, File};

use hecs::World;
use save_benches::check;
use save_benches::peers::{self, Types};
use save_benches::worlds::{self, Game};
use save_core::summary::Summary;
use save_hecs::file::{Format, ReadOptions, WriteOptions};
use save_hecs::prelude::*;
use save_hecs::{Bytes, Registry, Threads};

use crate::is_wanted;
use crate::timing::{head, row, show, time};

pub fn run() {
    if is_wanted("convert") {
        convert("rpg", &worlds::rpg());
    }
    if is_wanted("inspect") {
        inspect();
    }
}

fn save(world: &World, registry: &Registry, format: Format, threads: Threads) -> Vec<u8> {
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(registry).threads(threads));
    snapshot
        .unwrap()
        .to_bytes_with(&WriteOptions { format, threads, ..Default::default() })
        .unwrap()
}

fn load(bytes: Bytes, registry: &Registry, threads: Threads) -> World {
    let snapshot = Snapshot::from_bytes_with(bytes, &ReadOptions { threads, ..Default::default() });
    let (mut world, options) = (World::new(), RestoreOptions::new().registry(registry));
    world.restore_with(&snapshot.unwrap(), options.threads(threads)).unwrap();
    world
}

fn convert(name: &str, world: &World) {
    let registry = Game::registry();
    head(&[name, "world to JSON", "JSON to world", "bytes"]);
    for (name, threads) in [("save-hecs", Threads::All), ("save-hecs, one thread", Threads::ONE)] {
        let export = || save(world, &registry, Format::Json, threads);
        let text = Bytes::from(export());
        let import = || load(text.clone(), &registry, threads);
        check::same::<Game>(world, import());
        row(&[&name, &show(time(export)), &show(time(import)), &text.len()]);
    }
    let text = peers::save_json::<Game>(world);
    let export = time(|| peers::save_json::<Game>(world));
    check::same::<Game>(world, peers::load_json::<Game>(&text));
    let import = time(|| peers::load_json::<Game>(&text));
    row(&[&"hecs row + serde_json", &show(export), &show(import), &text.len()]);
}

fn inspect() {
    let (registry, folder) = (Game::registry(), tempfile::tempdir().unwrap());
    let path = folder.path().join("swarm.save");
    fs::write(&path, save(&worlds::swarm(), &registry, Format::Binary, Threads::All)).unwrap();
    let inspect = || Summary::read(File::open(&path).unwrap(), &ReadOptions::default()).unwrap();
    assert_eq!(inspect().sections[0].entities, 1_000_000);
    let load = || load(fs::read(&path).unwrap().into(), &registry, Threads::All);
    check::same::<Game>(&worlds::swarm(), load());
    head(&["swarm, from a file", "time"]);
    row(&[&"inspect", &show(time(inspect))]);
    row(&[&"load", &show(time(load))]);
}
