//! A process's first save and first load, with the allocator as it comes.
//!
//! Only these pay for starting threads, for fresh memory and for trying each shape.

use std::fs;
use std::process::Command;

use save_benches::check;
use save_benches::peers;
use save_benches::worlds::Game;
use save_hecs::prelude::*;

use super::worlds::CASES;
use crate::contest::cell;
use crate::timing::{head, in_turns, once, row};

/// The first argument of a process that takes one step.
pub const PROCESS: &str = "--first";

pub fn run() {
    head(&["world", "first save", "first load"]);
    let folder = tempfile::tempdir().unwrap();
    for (world, _) in CASES.into_iter().filter(|(name, _)| crate::is_wanted(name)) {
        let time = |step: &str, contestant: &str| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args([PROCESS, world, step, contestant]).arg(folder.path().join(contestant));
            let output = command.output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            str::from_utf8(&output.stdout).unwrap().parse().unwrap()
        };
        let [save, load] =
            ["save", "load"].map(|step| in_turns(|| [time(step, "ours"), time(step, "rival")]));
        row(&[&world, &cell(save), &cell(load)]);
    }
}

/// Prints the seconds of one step. The file is read and written outside them.
pub fn run_process(arguments: &[String]) {
    let [world, step, contestant, file] = arguments else { panic!("{arguments:?}") };
    let (_, build) = CASES.into_iter().find(|(name, _)| name == world).unwrap();
    let is_ours = contestant == "ours";
    if step == "save" {
        let world = build();
        let (seconds, bytes) = once(|| {
            if is_ours {
                return world.snapshot().unwrap().to_bytes().unwrap();
            }
            zstd::bulk::compress(&peers::save_columns::<Game>(&world, 0), 1).unwrap()
        });
        fs::write(file, bytes).unwrap();
        return print!("{seconds}");
    }
    let bytes = fs::read(file).unwrap();
    let (seconds, loaded) = once(|| {
        if is_ours {
            let mut world = hecs::World::new();
            world.restore(&Snapshot::from_bytes(&bytes).unwrap()).unwrap();
            return world;
        }
        let len = zstd::zstd_safe::get_frame_content_size(&bytes).unwrap().unwrap();
        let columns = zstd::bulk::decompress(&bytes, len as usize).unwrap();
        // Only swarm has its ids in order, and there hecs's own loader is the faster.
        if world == "swarm" {
            return peers::load_columns_by_hecs::<Game>(&columns).unwrap();
        }
        peers::load_columns::<Game>(&columns).unwrap()
    });
    check::same::<Game>(&build(), loaded);
    print!("{seconds}");
}
