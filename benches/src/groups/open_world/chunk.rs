//! What a chunk holds: its tiles, and a hundred things.

use fastrand::Rng;
use hecs::{Entity, EntityBuilder, World};
use save_benches::worlds::{Health, Inventory, Item, Name, Target};
use save_hecs::Saveable;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

const TILES: usize = 4096;
const THINGS: usize = 100;
const NAMES: [&str; 6] = ["Goblin", "Villager", "Wolf", "Merchant", "Skeleton", "Old oak chest"];

#[derive(Saveable, Serialize, Deserialize, Clone)]
#[saveable("ground")]
pub struct Tiles(pub Vec<u16>);

#[derive(Saveable, Serialize, Deserialize, Clone, Copy)]
#[saveable("position")]
pub struct Position(pub [f32; 3]);

/// Gives `spawn` each entity of `chunk` as it first is.
pub fn generate(chunk: u32, mut spawn: impl FnMut(&mut EntityBuilder) -> Entity) {
    let rng = &mut Rng::with_seed(chunk.into());
    let mut tiles = Vec::with_capacity(TILES);
    while tiles.len() < TILES {
        tiles.resize((tiles.len() + rng.usize(1..=16)).min(TILES), rng.u16(..48));
    }
    let mut builder = EntityBuilder::new();
    let mut spawned = vec![spawn(builder.add(Tiles(tiles)))];
    for _ in 0..THINGS {
        builder.add(Position([(); 3].map(|()| rng.f32() * 64.0)));
        if rng.bool() {
            builder.add(Health { current: rng.u32(..=100), max: 100 });
        }
        if rng.bool() {
            builder.add(Name(NAMES[rng.usize(..NAMES.len())].into()));
        }
        if rng.bool() {
            let items = (0..rng.usize(..6)).map(|_| item(rng)).collect();
            builder.add(Inventory { items, gold: rng.u64(..1000) });
        }
        if rng.bool() {
            builder.add(Target(spawned[rng.usize(..spawned.len())]));
        }
        spawned.push(spawn(&mut builder));
    }
}

fn item(rng: &mut Rng) -> Item {
    Item { kind: rng.u16(..300), count: rng.u8(1..20), durability: rng.bool().then(|| rng.f32()) }
}

/// A hash of all values of `members`, whatever their order and their handles.
pub fn digest(world: &World, members: &[Entity]) -> u64 {
    assert_eq!(members.len(), 1 + THINGS);
    let mut sum = 0u64;
    for &member in members {
        let entity = world.entity(member).unwrap();
        // A target is known by its position, which only the one with the tiles lacks.
        let target = entity.get::<&Target>().map(|target| {
            assert!(members.contains(&target.0));
            world.entity(target.0).unwrap().get::<&Position>().map(|position| *position)
        });
        let bytes = postcard::to_stdvec(&(
            entity.get::<&Tiles>().as_deref(),
            entity.get::<&Position>().as_deref(),
            entity.get::<&Health>().as_deref(),
            entity.get::<&Name>().as_deref(),
            entity.get::<&Inventory>().as_deref(),
            target,
        ));
        sum = sum.wrapping_add(XxHash3_64::oneshot(&bytes.unwrap()));
    }
    sum
}
