//! The three seeded worlds that the speed targets are set on.

use fastrand::Rng;
use hecs::{Entity, EntityBuilder, EntityRef, World};
use save_hecs::Saveable;
use serde::{Deserialize, Serialize};

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("transform")]
pub struct Transform {
    pub position: [f32; 3],
    pub yaw: f32,
    pub scale: f32,
}

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("velocity")]
pub struct Velocity(pub [f32; 3]);

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("health")]
pub struct Health {
    pub current: u32,
    pub max: u32,
}

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("name")]
pub struct Name(pub String);

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub struct Item {
    pub kind: u16,
    pub count: u8,
    pub durability: Option<f32>,
}

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("inventory")]
pub struct Inventory {
    pub items: Vec<Item>,
    pub gold: u64,
}

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("target")]
pub struct Target(pub Entity);

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("ai")]
pub enum Ai {
    Idle,
    Patrol { waypoint: u8 },
    Chase(Entity),
    Flee { seconds: f32 },
}

crate::types!(pub Game {
    Transform => "transform", Velocity => "velocity", Health => "health", Name => "name",
    Inventory => "inventory", Target => "target", Ai => "ai",
}, references);

fn references(entity: EntityRef<'_>, visit: &mut dyn FnMut(&mut Entity)) {
    if let Some(mut target) = entity.get::<&mut Target>() {
        visit(&mut target.0);
    }
    if let Some(Ai::Chase(chased)) = entity.get::<&mut Ai>().as_deref_mut() {
        visit(chased);
    }
}

const NAMES: [&str; 8] =
    ["Goblin", "Villager", "Wolf", "Merchant", "Skeleton", "Guard", "Bandit", "Old oak chest"];

/// 500 spawns, as [`rpg`].
pub fn village() -> World {
    mixed(500, true)
}

/// 100,000 spawns with a random mix of all components, and a random despawn after one in four.
pub fn rpg() -> World {
    mixed(100_000, true)
}

/// A million entities with a `Transform`, a `Velocity` and a `Health`.
pub fn swarm() -> World {
    plain(1_000_000)
}

/// [`swarm`] of any size.
pub fn plain(entities: usize) -> World {
    let (mut world, rng) = (World::new(), &mut Rng::with_seed(2));
    world.spawn_batch((0..entities).map(|_| (transform(rng), velocity(rng), health(rng))));
    world
}

/// [`rpg`] of any size, with or without its despawns.
pub fn mixed(spawns: usize, despawns: bool) -> World {
    let (mut world, rng) = (World::new(), &mut Rng::with_seed(1));
    let (mut live, mut entity) = (Vec::new(), EntityBuilder::new());
    for _ in 0..spawns {
        let [with_health, with_name, with_velocity, with_ai, with_inventory, with_target] =
            [70, 60, 50, 40, 30, 20].map(|percent| rng.u8(..100) < percent);
        let [chased, target] = [(); 2].map(|()| {
            live.get(rng.u32(..live.len().max(1) as u32) as usize)
                .copied()
                .unwrap_or(Entity::DANGLING)
        });
        entity.add(transform(rng));
        with_health.then(|| entity.add(health(rng)));
        with_name.then(|| {
            entity.add(Name(format!("{} {}", NAMES[usize::from(rng.u8(..8))], rng.u16(..1000))))
        });
        with_velocity.then(|| entity.add(velocity(rng)));
        with_ai.then(|| entity.add(ai(rng, chased)));
        with_inventory.then(|| entity.add(inventory(rng)));
        with_target.then(|| entity.add(Target(target)));
        live.push(world.spawn(entity.build()));

        let (dies, victim) = (rng.u8(..4) == 0, rng.u32(..live.len() as u32));
        if despawns && dies {
            world.despawn(live.swap_remove(victim as usize)).expect("it is alive");
        }
    }
    world
}

fn between(rng: &mut Rng, low: f32, high: f32) -> f32 {
    low + rng.f32() * (high - low)
}

pub fn transform(rng: &mut Rng) -> Transform {
    let position = [(); 3].map(|()| between(rng, -1000.0, 1000.0));
    Transform { position, yaw: between(rng, 0.0, std::f32::consts::TAU), scale: 1.0 }
}

pub fn velocity(rng: &mut Rng) -> Velocity {
    Velocity(if rng.bool() { [0.0; 3] } else { [(); 3].map(|()| between(rng, -10.0, 10.0)) })
}

pub fn health(rng: &mut Rng) -> Health {
    Health { current: if rng.u8(..5) < 4 { 100 } else { rng.u32(1..100) }, max: 100 }
}

fn ai(rng: &mut Rng, chased: Entity) -> Ai {
    match rng.u8(..4) {
        0 => Ai::Idle,
        1 => Ai::Patrol { waypoint: rng.u8(..16) },
        2 => Ai::Chase(chased),
        _ => Ai::Flee { seconds: between(rng, 0.0, 5.0) },
    }
}

fn inventory(rng: &mut Rng) -> Inventory {
    let item = |rng: &mut Rng| Item {
        kind: rng.u16(..500),
        count: rng.u8(1..=20),
        durability: (rng.u8(..4) == 0).then(|| rng.f32()),
    };
    Inventory {
        items: (0..rng.u8(..12)).map(|_| item(rng)).collect(),
        gold: rng.u32(..10_000).into(),
    }
}
