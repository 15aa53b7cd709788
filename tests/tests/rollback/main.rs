//! Exact saves, checkpoints, the state hash and replays, through the public API.

mod checkpoints;
#[path = "../common/components.rs"]
mod components;
mod exact;
mod game;
mod hash;
mod replay;
mod scenes;
mod structure;
mod unchanged;

use components::{Follows, Name, Sprite};
use hecs::{Entity, World};
use save_hecs::prelude::*;
use save_hecs::rollback::first_difference;
use save_hecs::{ErrorKind, Result};
use save_tests::through_bytes;
use serde::{Deserialize, Serialize};

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("position")]
struct Position {
    x: i32,
    y: i32,
}

fn at(x: i32) -> Position {
    Position { x, y: 0 }
}

fn name(text: &str) -> Name {
    Name(text.to_owned())
}

fn hash(world: &World) -> u64 {
    world.state_hash().unwrap()
}

fn exact(world: &World) -> Snapshot {
    world.snapshot_with(SnapshotOptions::new().exact()).unwrap()
}

fn restore_exactly(world: &mut World, snapshot: &Snapshot) -> Result<Restored> {
    world.restore_with(snapshot, RestoreOptions::new().exact())
}

/// A world whose one `Follows` waits for an entity called "door".
fn waiting_for_a_door() -> World {
    let (mut saved, mut world) = (World::new(), World::new());
    let door = saved.spawn((StableId::new("door"), Transient));
    saved.spawn((Follows(door),));
    world.restore(&saved.snapshot().unwrap()).unwrap();
    world
}
