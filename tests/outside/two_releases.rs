//! One game, which `.ci/versions released` builds with version 0.1.0 and with this one.
//! Its arguments are a command, the folder of a device, and for some a seed for the world's tiles.

use std::time::{Duration, Instant};

use hecs::World;
use save_hecs::cloud::{Cloud, FolderProvider};
use save_hecs::prelude::*;
use save_hecs::store::{Replace, SaveOptions, Shelf};
use save_hecs::{InScene, Result};

#[derive(Saveable, serde::Serialize, serde::Deserialize)]
#[saveable("tiles")]
struct Tiles(Vec<u64>);

save_hecs::scene!("chunk/*", |_| Ok(()));

const CHUNKS: u64 = 6;

/// They do not compress, so the chunks together are enough for packs.
fn tiles(seed: u64, chunk: u64) -> Vec<u64> {
    let mut state = seed * CHUNKS + chunk + 1;
    let next = |_| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    };
    (0..40_000).map(next).collect()
}

fn world_of(seed: u64) -> Result<Snapshot> {
    let mut world = World::new();
    for chunk in 0..CHUNKS {
        let name = format!("chunk/{chunk}");
        world.enter_scene(&name)?;
        world.spawn((Tiles(tiles(seed, chunk)), InScene::new(&*name)));
        world.leave_scene(&name)?;
    }
    let mut snapshot = world.snapshot()?;
    snapshot.meta_mut().name = seed.to_string();
    Ok(snapshot)
}

/// Checks every chunk, and prints the seed.
fn show(snapshot: &Snapshot) -> Result<()> {
    let seed = snapshot.meta().name.parse().unwrap();
    let mut world = World::new();
    world.restore(snapshot)?;
    for chunk in 0..CHUNKS {
        world.change_scene(&format!("chunk/{chunk}"))?;
        let found = Vec::from_iter(world.query_mut::<&Tiles>().into_iter().map(|it| it.0.clone()));
        assert!(found == [tiles(seed, chunk)], "chunk {chunk} has other tiles");
    }
    println!("{seed}");
    Ok(())
}

#[track_caller]
fn play_until(saves: &mut Saves, world: &mut World, is_done: fn(&Saves) -> bool) {
    let began = Instant::now();
    while !is_done(saves) {
        assert!(began.elapsed() < Duration::from_secs(60), "the service is stuck");
        saves.update(Duration::ZERO, world);
    }
}

/// Continue fails, and the player begins a new game.
fn autosave(slots: Slots) -> Result<()> {
    let (mut saves, mut world) = (Saves::new(slots), World::new());
    saves.set_cloud(Cloud::new(FolderProvider::new("cloud")));
    saves.load_newest();
    play_until(&mut saves, &mut world, |saves| !saves.is_loading());
    assert!(!saves.is_playing());
    saves.new_game();
    world.spawn((Tiles(vec![1]),));
    play_until(&mut saves, &mut world, |saves| saves.is_playing() && !saves.is_busy());
    let saved = saves.autosave_now(&mut world);
    saves.flush()?;
    saved.take().unwrap().into_result().map(drop)
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args());
    let slots = Slots::in_dir(&arguments[2])?;
    let played = || world_of(arguments[3].parse().unwrap());
    match &*arguments[1] {
        "play" => {
            if slots.exists("world")? {
                slots.load("world")?;
            }
            slots.save("world", &played()?)?;
        }
        "replace" => {
            let options = SaveOptions { replace: Replace::Anything, ..Default::default() };
            slots.save_with("world", &played()?, &options)?;
        }
        "autosave" => autosave(slots)?,
        "load" => match slots.load("world") {
            Ok(loaded) => show(&loaded.snapshot)?,
            Err(error) => println!("{:?}", error.kind()),
        },
        "kept" => {
            slots.recover(&slots.archived(Shelf::Kept)?[0], "recovered", Replace::Nothing)?;
            show(&slots.load("recovered")?.snapshot)?;
        }
        "sync" => {
            let report = Cloud::new(FolderProvider::new("cloud")).sync(&slots)?;
            for problem in report.problems {
                println!("{:?}", problem.kind());
            }
            for conflict in report.conflicts {
                let [ours, theirs] =
                    [&conflict.local, &conflict.cloud].map(|it| &it.as_ref().unwrap().name);
                println!("conflict {ours} {theirs}");
            }
        }
        other => panic!("no such command: {other}"),
    }
    Ok(())
}
