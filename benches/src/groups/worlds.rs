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
use crate::timing::{head, in_turns, row, show, time, time_after};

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

#[derive(Clone, Copy)]
enum Step {
    Frame,
    Save,
    Load,
}

/// The size of a contestant's file, and what times its steps.
struct Contestant<'a> {
    size: usize,
    time: Box<dyn FnMut(Step) -> f64 + 'a>,
}

const STEPS: [Step; 3] = [Step::Frame, Step::Save, Step::Load];

impl Contestant<'_> {
    fn with(&self, [frame, save, load]: [f64; 3]) -> Figures {
        Figures { frame, save, load, size: self.size }
    }

    fn figures(mut self) -> Figures {
        let times = STEPS.map(&mut self.time);
        self.with(times)
    }
}

/// save-hecs. `before` runs ahead of each run.
fn ours<'a>(
    world: &'a World,
    registry: &'a Registry,
    threads: Threads,
    before: fn(),
) -> Contestant<'a> {
    let snapshot = move || {
        world.snapshot_with(SnapshotOptions::new().registry(registry).threads(threads)).unwrap()
    };
    let save = move || {
        snapshot().to_bytes_with(&WriteOptions { threads, ..WriteOptions::default() }).unwrap()
    };
    let bytes = save();
    let size = bytes.len();
    let load = move || {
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
    let time = move |step| match step {
        Step::Frame => time_after(before, |()| snapshot()),
        Step::Save => time_after(before, |()| save()),
        Step::Load => time_after(before, |()| load()),
    };
    Contestant { size, time: Box::new(time) }
}

#[derive(Clone, Copy)]
enum Packer {
    Plain,
    Lz4,
    Zstd(i32),
}

/// `hecs::serialize::column` + postcard, with a buffer of the right size and zstd's contexts
/// kept between runs.
fn peer<L: Types>(world: &World, packer: Packer, before: fn()) -> Contestant<'_> {
    let len = peers::save_columns::<L>(world, 0).len();
    let encode = move || peers::save_columns::<L>(world, len);
    let level = if let Packer::Zstd(level) = packer { level } else { 1 };
    let (mut zstd, mut unzstd) =
        (zstd::bulk::Compressor::new(level).unwrap(), zstd::bulk::Decompressor::new().unwrap());
    let mut save = move || match packer {
        Packer::Plain => encode(),
        Packer::Lz4 => lz4_flex::block::compress(&encode()),
        Packer::Zstd(_) => zstd.compress(&encode()).unwrap(),
    };
    let bytes = save();
    let size = bytes.len();
    let mut load = move || match packer {
        Packer::Plain => peers::load_columns::<L>(&bytes),
        Packer::Lz4 => peers::load_columns::<L>(&lz4_flex::block::decompress(&bytes, len).unwrap()),
        Packer::Zstd(_) => peers::load_columns::<L>(&unzstd.decompress(&bytes, len).unwrap()),
    };
    let loads = load().is_some_and(|loaded| loaded.len() == world.len());
    let time = move |step| match step {
        Step::Frame => time_after(before, |()| encode()),
        Step::Save => time_after(before, |()| save()),
        Step::Load if loads => time_after(before, |()| load()),
        Step::Load => f64::NAN,
    };
    Contestant { size, time: Box::new(time) }
}

/// save-hecs and the peer with zstd 1, in turns.
pub fn side_by_side<L: Types>(world: &World) -> (Figures, Figures) {
    let registry = L::registry();
    let mut ours = ours(world, &registry, Threads::All, || ());
    let mut peer = peer::<L>(world, Packer::Zstd(1), || ());
    let pairs = STEPS.map(|step| in_turns(|| [(ours.time)(step), (peer.time)(step)]));
    (ours.with(pairs.map(|pair| pair[0])), peer.with(pairs.map(|pair| pair[1])))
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
        let measure = |name: &str, contestant: Contestant<'_>| {
            let figures = contestant.figures();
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
            json_gzip(&world).print("row + JSON + gzip");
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
