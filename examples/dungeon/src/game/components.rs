//! What the game is made of, and how the saves of version 1 become those of today.

use hecs::Entity;
use save_hecs::migrate::{SaveData, StepResult};
use save_hecs::migration;
use save_hecs::prelude::*;
use serde::{Deserialize, Serialize};

/// A tile of the room.
#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("at")]
pub struct At(pub i32, pub i32);

impl At {
    pub fn plus(self, (x, y): (i32, i32)) -> Self {
        Self(self.0 + x, self.1 + y)
    }

    pub fn steps_to(self, other: Self) -> i32 {
        (self.0 - other.0).abs() + (self.1 - other.1).abs()
    }
}

/// Two points make a heart.
#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug)]
#[saveable("health", version = 2)]
pub struct Health {
    pub points: u32,
    pub max: u32,
}

impl Health {
    pub fn full(max: u32) -> Self {
        Self { points: max, max }
    }
}

/// What belongs to no entity. Saves and checkpoints hold it along with the world.
#[derive(SavedState, Default)]
pub struct Progress {
    #[saveable("turns")]
    pub turns: u64,
}

/// The gold of the hero, of a chest or of a heap on the floor.
#[derive(Saveable, Serialize, Deserialize, Clone, Copy)]
#[saveable("purse")]
pub struct Purse {
    pub gold: u32,
}

/// The items that the hero has taken out of their rooms.
#[derive(Saveable, Serialize, Deserialize, Default)]
#[saveable("pack")]
pub struct Pack(pub Vec<Entity>);

#[derive(Saveable, Serialize, Deserialize, Clone, Copy)]
#[saveable("chase")]
pub struct Chase {
    pub target: Entity,
    pub is_awake: bool,
}

/// What a thing is. It is not saved: prefabs and rooms build it again at each load.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Knight,
    Goblin,
    Skeleton,
    Slime,
    Bones,
    Chest,
    Coins,
    Gate,
    Potion,
    Sword,
    Key,
    Crown,
}

#[derive(Serialize, Deserialize)]
struct HealthV1 {
    hearts: u32,
    max_hearts: u32,
}

#[migration("health", to = 2)]
fn hearts_have_halves(old: HealthV1) -> Health {
    Health { points: old.hearts * 2, max: old.max_hearts * 2 }
}

#[migration(to = 1, description = "The hero's gold moves into a purse")]
fn purse_for_the_hero(save: &mut SaveData) -> StepResult {
    Ok(save.split(("hero", 1), ("purse", 1), &["gold"])?)
}

#[migration(to = 2, description = "The count of turns leaves the hero")]
fn turns_leave_the_world(save: &mut SaveData) -> StepResult {
    if let Some(mut save) = save.whole() {
        let hero = save.find("hero")?.ok_or("there is no hero")?;
        let mut old = save.get(hero, ("hero", 1))?.ok_or("the hero has no turns")?;
        save.set_resource(("turns", 1), old.take("turns").ok_or("the hero has no turns")?)?;
    }
    save.remove_all("hero");
    Ok(())
}
