//! The least that a game can use: a world to bytes and back, without slots or the service.

use std::hint::black_box;

use save_hecs::prelude::*;
use wasm_bindgen as _;

#[derive(Saveable, serde::Serialize, serde::Deserialize)]
#[saveable("gold")]
struct Gold(u64);

fn main() -> save_hecs::Result<()> {
    let mut world = hecs::World::new();
    world.spawn((Gold(black_box(0)),));
    let bytes = black_box(world.snapshot()?.to_bytes()?);
    world.restore(&Snapshot::from_bytes(&bytes)?).map(drop)
}
