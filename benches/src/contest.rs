//! Times save-hecs and a rival in turns.

use hecs::World;
use save_benches::check;
use save_benches::peers::Types;
use save_hecs::file::{ReadOptions, WriteOptions};
use save_hecs::prelude::*;
use save_hecs::{Bytes, Registry, Threads};

use crate::timing::{in_turns, show, time};

#[derive(Clone, Copy)]
pub enum Step {
    /// What the game's thread must do of a save, repeated while the caches are hot.
    Capture,
    Save,
    Load,
}

/// One way to save and load one world. Its load has been checked by its values.
pub struct Contestant<'a> {
    pub name: &'static str,
    pub size: usize,
    /// The seconds of a step; infinite if the contestant cannot take it.
    pub time: Box<dyn FnMut(Step) -> f64 + 'a>,
}

impl Contestant<'_> {
    /// The seconds of `step` for this contestant and for `rival`.
    pub fn against(&mut self, rival: &mut Contestant<'_>, step: Step) -> [f64; 2] {
        in_turns(|| [(self.time)(step), (rival.time)(step)])
    }
}

/// Our time, and how many times as fast as the rival that is.
pub fn cell([ours, rival]: [f64; 2]) -> String {
    if rival.is_infinite() {
        return format!("{}; the rival cannot", show(ours));
    }
    format!("{}, **{:.2}x**", show(ours), rival / ours)
}

/// Our size over the rival's.
pub fn size_cell(ours: &Contestant<'_>, rival: &Contestant<'_>) -> String {
    format!("{:.2}", ours.size as f64 / rival.size as f64)
}

pub fn snapshot(world: &World, registry: &Registry, threads: Threads) -> Snapshot {
    world.snapshot_with(SnapshotOptions::new().registry(registry).threads(threads)).unwrap()
}

pub fn restore(snapshot: &Snapshot, registry: &Registry, threads: Threads) -> World {
    let mut world = World::new();
    world
        .restore_with(snapshot, RestoreOptions::new().registry(registry).threads(threads))
        .unwrap();
    world
}

/// save-hecs, from a world to bytes and back.
pub fn ours<'a, L: Types>(
    world: &'a World,
    registry: &'a Registry,
    threads: Threads,
) -> Contestant<'a> {
    let capture = move || snapshot(world, registry, threads);
    let save =
        move || capture().to_bytes_with(&WriteOptions { threads, ..Default::default() }).unwrap();
    let bytes = save();
    let size = bytes.len();
    let load = move || {
        let snapshot = match threads {
            Threads::All => Snapshot::from_bytes(&bytes),
            // With the copy that `from_bytes` makes.
            _ => {
                let options = ReadOptions { threads, ..Default::default() };
                Snapshot::from_bytes_with(Bytes::copy_from_slice(&bytes), &options)
            }
        };
        restore(&snapshot.unwrap(), registry, threads)
    };
    check::same::<L>(world, load());
    let time = move |step| match step {
        Step::Capture => time(capture),
        Step::Save => time(save),
        Step::Load => time(&load),
    };
    Contestant { name: "save-hecs", size, time: Box::new(time) }
}
