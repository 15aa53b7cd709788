//! A streamed world of many chunks, beside a layer that is written by hand on redb.
//!
//! `open-world [CASE].. [CHUNKS]..` runs each case with each number of chunks, a multiple of 200.
//!
//! | case | chunks | saves | by default with |
//! |---|---|---|---|
//! | `spawned` | have an empty builder, and the game fills them | 200 | 20,000 and 200,000 |
//! | `authored` | are made by their builder; the peer stores them whole | 200 | 20,000 |
//! | `wandering` | as `spawned` | 2,000 | 20,000 |
//! | `frames` | as `spawned`, without the peer, at 60 frames a second | 30 | 20,000 |
//!
//! Each contestant plays in a process of its own, and starts again in others, so that the resident
//! memory is its own. That and the bytes written are read from Linux's `/proc`.

mod chunk;
mod frames;
mod ours;
mod peer;
mod play;

use std::path::Path;
use std::process::{Command, Stdio};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::timing::{head, row, show};
use ours::Ours;
use peer::Peer;
use play::{Played, Started};

/// The first argument of the processes that this group starts.
pub const PROCESS: &str = "open-world-process";

/// The name of each case, its saves, and its usual numbers of chunks.
const CASES: [(&str, usize, &[u32]); 4] = [
    ("spawned", 200, &[20_000, 200_000]),
    ("authored", 200, &[20_000]),
    ("wandering", 2000, &[20_000]),
    ("frames", 30, &[20_000]),
];
const STARTS: usize = 5;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Workload {
    chunks: u32,
    saves: usize,
    is_authored: bool,
}

pub fn run() {
    let mut cases = Vec::new();
    let mut counts = Vec::new();
    for argument in std::env::args().skip(2) {
        match argument.parse::<u32>() {
            Ok(count) => counts.push(count),
            Err(_) => cases.push(argument),
        }
    }
    for (case, saves, usual) in CASES {
        if !cases.is_empty() && !cases.iter().any(|wanted| wanted == case) {
            continue;
        }
        for &chunks in if counts.is_empty() { usual } else { &counts } {
            let workload = Workload { chunks, saves, is_authored: case == "authored" };
            if case == "frames" { frames::run(workload) } else { compare(case, workload) }
        }
    }
}

fn compare(case: &str, workload: Workload) {
    let [(ours, our_start), (peer, peer_start)] = ["ours", "peer"].map(|contestant| {
        let folder = tempfile::tempdir().unwrap();
        let played: Played = in_process(contestant, "play", workload, folder.path());
        let mut starts: [Started; STARTS] =
            std::array::from_fn(|_| in_process(contestant, "start", workload, folder.path()));
        starts.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        (played, starts[STARTS / 2])
    });
    let title = format!("{case}: {} chunks, {} saves", workload.chunks, workload.saves);
    head(&[&title, "save-hecs", "redb", "ratio"]);
    let line = |title: &str, unit: fn(f64) -> String, ours: f64, peer: f64| {
        row(&[&title, &unit(ours), &unit(peer), &format!("{:.2}", ours / peer)]);
    };
    line("leave a chunk", show, ours.leave.median, peer.leave.median);
    line("enter one", show, ours.enter.median, peer.enter.median);
    line("save, until durable", show, ours.save.median, peer.save.median);
    line("bytes written by a save", megabytes, ours.written, peer.written);
    line("on disk, with our backups", megabytes, ours.on_disk, peer.on_disk);
    line("memory while playing", megabytes, ours.memory, peer.memory);
    line("from start to the first frame", show, our_start.seconds, peer_start.seconds);
    line("memory then", megabytes, our_start.memory, peer_start.memory);
    line("live data on disk", megabytes, ours.live_data, peer.live_data);
    for (title, ours, peer) in [
        ("leave", ours.leave, peer.leave),
        ("enter", ours.enter, peer.enter),
        ("save", ours.save, peer.save),
    ] {
        line(&format!("{title}, mean"), show, ours.mean, peer.mean);
        line(&format!("{title}, slowest"), show, ours.slowest, peer.slowest);
    }
}

fn megabytes(bytes: f64) -> String {
    format!("{:.2} MB", bytes / 1e6)
}

fn in_process<T: DeserializeOwned>(who: &str, step: &str, workload: Workload, folder: &Path) -> T {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([PROCESS, who, step, &serde_json::to_string(&workload).unwrap()]).arg(folder);
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?} has failed");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The other end of [`in_process`].
pub fn run_process(arguments: &[String]) {
    let [who, step, workload, folder] = arguments else {
        panic!("expected a contestant, a step, a workload and a folder");
    };
    let (workload, folder) = (serde_json::from_str(workload).unwrap(), Path::new(folder));
    let figures = match (&**who, &**step) {
        ("ours", "play") => serde_json::to_string(&play::play::<Ours>(workload, folder)),
        ("peer", "play") => serde_json::to_string(&play::play::<Peer>(workload, folder)),
        ("ours", "start") => serde_json::to_string(&play::start::<Ours>(workload, folder)),
        ("peer", "start") => serde_json::to_string(&play::start::<Peer>(workload, folder)),
        _ => panic!("{who} has no step {step}"),
    };
    println!("{}", figures.unwrap());
}
