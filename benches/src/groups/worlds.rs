//! Saving and loading the three worlds, beside every peer.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use hecs::World;
use save_benches::peers::{self, Types};
use save_benches::worlds::{self, Game};
use save_hecs::file::{ReadOptions, WriteOptions};
use save_hecs::prelude::*;
use save_hecs::{Bytes, Registry, Staged, Threads};

use crate::memory;
use crate::timing::{head, row, show, time, time_after};

/// What one contestant needs for one world.
pub struct Figures {
    /// The time on the game's thread.
    pub frame: f64,
    pub save: f64,
    pub load: f64,
    pub size: usize,
}

impl Figures {
    fn print(&self, name: &str) {
        row(&[&name, &show(self.frame), &show(self.save), &show(self.load), &self.size]);
    }
}

/// Times save-hecs. `before` runs ahead of each run.
pub fn ours(world: &World, registry: &Registry, threads: Threads, before: fn()) -> Figures {
    let snapshot =
        || world.snapshot_with(SnapshotOptions::new().registry(registry).threads(threads)).unwrap();
    let save =
        || snapshot().to_bytes_with(&WriteOptions { threads, ..WriteOptions::default() }).unwrap();
    let bytes = save();
    let load = || {
        let options = ReadOptions { threads, ..ReadOptions::default() };
        let snapshot = match threads {
            Threads::All => Snapshot::from_bytes(&bytes),
            // With the copy that `from_bytes` makes.
            _ => Snapshot::from_bytes_with(Bytes::copy_from_slice(&bytes), &options),
        };
        let snapshot = snapshot.unwrap();
        let mut loaded = World::new();
        loaded
            .restore_with(&snapshot, RestoreOptions::new().registry(registry).threads(threads))
            .unwrap();
        loaded
    };
    assert_eq!(load().len(), world.len());
    Figures {
        frame: time_after(before, |()| snapshot()),
        save: time_after(before, |()| save()),
        load: time_after(before, |()| load()),
        size: bytes.len(),
    }
}

#[derive(Clone, Copy)]
pub enum Packer {
    Plain,
    Lz4,
    Zstd(i32),
}

/// Times `hecs::serialize::column` + postcard, with a buffer of the right size and zstd's
/// contexts kept between runs.
pub fn peer<L: Types>(world: &World, packer: Packer, before: fn()) -> Figures {
    let len = peers::save_columns::<L>(world, 0).len();
    let encode = || peers::save_columns::<L>(world, len);
    let level = if let Packer::Zstd(level) = packer { level } else { 1 };
    let (mut zstd, mut unzstd) =
        (zstd::bulk::Compressor::new(level).unwrap(), zstd::bulk::Decompressor::new().unwrap());
    let mut save = || match packer {
        Packer::Plain => encode(),
        Packer::Lz4 => lz4_flex::block::compress(&encode()),
        Packer::Zstd(_) => zstd.compress(&encode()).unwrap(),
    };
    let bytes = save();
    let mut load = || match packer {
        Packer::Plain => peers::load_columns::<L>(&bytes),
        Packer::Lz4 => peers::load_columns::<L>(&lz4_flex::block::decompress(&bytes, len).unwrap()),
        Packer::Zstd(_) => peers::load_columns::<L>(&unzstd.decompress(&bytes, len).unwrap()),
    };
    let loads = load().is_some_and(|loaded| loaded.len() == world.len());
    Figures {
        frame: time_after(before, |()| encode()),
        save: time_after(before, |()| save()),
        load: if loads { time_after(before, |()| load()) } else { f64::NAN },
        size: bytes.len(),
    }
}

/// save-hecs and the peer with zstd 1 in turns, each with its best of three medians, so that a
/// noisy moment counts against neither.
pub fn side_by_side<L: Types>(world: &World) -> (Figures, Figures) {
    let registry = L::registry();
    let round =
        |_| (ours(world, &registry, Threads::All, || ()), peer::<L>(world, Packer::Zstd(1), || ()));
    let best = |a: Figures, b: Figures| Figures {
        frame: a.frame.min(b.frame),
        save: a.save.min(b.save),
        load: a.load.min(b.load),
        ..a
    };
    (0..3).map(round).reduce(|a, b| (best(a.0, b.0), best(a.1, b.1))).unwrap()
}

fn json_gzip(world: &World) -> Figures {
    let save = || {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(&peers::save_json::<Game>(world)).and_then(|()| gzip.finish()).unwrap()
    };
    let bytes = save();
    let load = || {
        let mut json = Vec::new();
        GzDecoder::new(&bytes[..]).read_to_end(&mut json).unwrap();
        peers::load_json::<Game>(&json)
    };
    Figures {
        frame: time(|| peers::save_json::<Game>(world)),
        save: time(save),
        load: time(load),
        size: bytes.len(),
    }
}

pub fn run() {
    let cases = [
        ("village", worlds::village as fn() -> World),
        ("rpg", worlds::rpg),
        ("rpg-without-despawns", || worlds::mixed(100_000, false)),
        ("swarm", worlds::swarm),
    ];
    for (name, build) in cases.into_iter().filter(|(name, _)| crate::is_wanted(name)) {
        let (world, registry) = (build(), Game::registry());
        head(&[
            &format!("{name}, {} entities", world.len()),
            "frame waits",
            "world to bytes",
            "bytes to world",
            "bytes",
        ]);
        let measure = |name: &str, figures: Figures| {
            figures.print(name);
            figures
        };
        let (default, zstd1) = side_by_side::<Game>(&world);
        default.print("save-hecs");
        zstd1.print("column + postcard + zstd 1");
        measure("save-hecs, one thread", ours(&world, &registry, Threads::ONE, || ()));
        let zstd3 =
            measure("column + postcard + zstd 3", peer::<Game>(&world, Packer::Zstd(3), || ()));
        if !std::env::args().any(|argument| argument == "--brief") {
            measure("column + postcard", peer::<Game>(&world, Packer::Plain, || ()));
            measure("column + postcard + lz4", peer::<Game>(&world, Packer::Lz4, || ()));
            measure("row + JSON + gzip", json_gzip(&world));
            measure("save-hecs, cold buffers", ours(&world, &registry, Threads::All, memory::cool));
            measure(
                "column + postcard + zstd 1, cold buffers",
                peer::<Game>(&world, Packer::Zstd(1), memory::cool),
            );
        }
        let copy = time(|| peers::copy_columns::<Game>(&world));
        row(&[&"plain copy", &show(copy), &"", &"", &""]);
        let ratio = |peer: f64, ours: f64| format!("**{:.2}x**", peer / ours);
        let size = format!("**{:.3}**", default.size as f64 / zstd3.size as f64);
        row(&[
            &"**ratio**",
            &ratio(zstd1.frame, default.frame),
            &ratio(zstd1.save, default.save),
            &ratio(zstd1.load, default.load),
            &size,
        ]);
        println!("\nsnapshot() takes {:.2} times the plain copy.", default.frame / copy);
        commit_and_memory(&world, &registry, zstd1.load);
    }
}

fn commit_and_memory(world: &World, registry: &Registry, peer_load: f64) {
    let save = || {
        world.snapshot_with(SnapshotOptions::new().registry(registry)).unwrap().to_bytes().unwrap()
    };
    let (_, components, _) = memory::peak(|| peers::copy_columns::<Game>(world));
    let (saving, _, bytes) = memory::peak(save);
    let options = || RestoreOptions::new().registry(registry);
    let (loading, loaded, _) = memory::peak(|| {
        let mut loaded = World::new();
        loaded.restore_with(&Snapshot::from_bytes(&bytes).unwrap(), options()).unwrap();
        loaded
    });
    let (saving, loading) = (saving / components, (loading - loaded) / components);
    println!(
        "Peak memory beyond the world, in component bytes: {saving:.2} saving, {loading:.2} loading."
    );

    let snapshot = Snapshot::from_bytes(&bytes).unwrap();
    let decode = || {
        let mut empty = World::new();
        (Staged::new(&snapshot, options()).unwrap().reserve(&mut empty).unwrap().decode(), empty)
    };
    let commit =
        time_after(decode, |(decoded, mut empty)| (decoded.commit(&mut empty).unwrap(), empty));
    println!(
        "The commit takes {}, {:.1}% of the peer's load.",
        show(commit),
        100.0 * commit / peer_load
    );
}
