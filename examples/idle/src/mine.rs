//! The rules of the game, which know nothing of where it is saved.

use std::time::Duration;

use hecs::{Entity, World};
use save_hecs::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("gold")]
struct Gold(u64);

/// Brings one gold to its employer for each second of work.
#[derive(Saveable, Serialize, Deserialize)]
#[saveable("miner")]
struct Miner {
    employer: Entity,
    worked: Duration,
}

/// The time, since 1970, up to which the miners have worked. It is saved along with the gold, so
/// no time away is paid for twice or left out, whenever the save reaches the storage.
#[derive(Saveable, Serialize, Deserialize)]
#[saveable("worked_until")]
struct WorkedUntil(Duration);

/// What one call of [`work`] came to.
#[derive(Default)]
pub struct Haul {
    pub time: Duration,
    pub gold: u64,
}

const PLAYER: &str = "player";

pub fn new_world() -> World {
    let mut world = World::new();
    world.spawn((StableId::new(PLAYER), Gold(0)));
    world
}

pub fn gold(world: &World) -> u64 {
    world.query::<&Gold>().iter().next().map_or(0, |gold| gold.0)
}

pub fn miners(world: &World) -> u64 {
    world.query::<&Miner>().iter().count() as u64
}

pub fn wage(world: &World) -> u64 {
    5 * (miners(world) + 1).pow(2)
}

pub fn dig(world: &mut World) {
    for Gold(gold) in world.query_mut::<&mut Gold>() {
        *gold = gold.saturating_add(1);
    }
}

/// Says whether there was gold enough.
pub fn hire(world: &mut World) -> bool {
    let wage = wage(world);
    let Some(employer) = world.find_stable(PLAYER) else { return false };
    match world.query_one_mut::<&mut Gold>(employer) {
        Ok(Gold(gold)) if *gold >= wage => *gold -= wage,
        _ => return false,
    }
    world.spawn((Miner { employer, worked: Duration::ZERO },));
    true
}

/// Has the miners work up to `now`, be that a frame or a month after they last did.
pub fn work(world: &mut World, now: Duration) -> Haul {
    // Without miners the clock stays out of the world. A game in which nothing has happened then
    // stays unchanged, and its autosaves push no other game aside.
    if miners(world) == 0 {
        return Haul::default();
    }
    let Some(WorkedUntil(until)) = world.query_mut::<&mut WorkedUntil>().into_iter().next() else {
        world.spawn((WorkedUntil(now),));
        return Haul::default();
    };
    // A clock that was set back pays nothing, and the work goes on from its new time.
    let mut haul = Haul { time: now.saturating_sub(*until), gold: 0 };
    *until = now;

    for miner in &mut world.query::<&mut Miner>() {
        let worked = miner.worked.saturating_add(haul.time);
        miner.worked = Duration::new(0, worked.subsec_nanos());
        if let Ok(mut gold) = world.get::<&mut Gold>(miner.employer) {
            gold.0 = gold.0.saturating_add(worked.as_secs());
            haul.gold = haul.gold.saturating_add(worked.as_secs());
        }
    }
    haul
}
