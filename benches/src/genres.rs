//! Five worlds from other kinds of game.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;
use hecs::{Entity, EntityRef, World};
use serde::{Deserialize, Serialize};

use crate::records::{Words, some};

macro_rules! components {
    ($($item:item)*) => {$(
        #[derive(Serialize, Deserialize, Clone, PartialEq)]
        $item
    )*};
}

components! {
    #[derive(Copy)]
    enum Good { Ore, Coal, Plate, Gear, Wire, Circuit, Engine, Science }

    struct Belt { lanes: [VecDeque<(Good, u8)>; 2], next: Option<Entity> }

    #[derive(Copy)]
    struct Cell(i32, i32);

    #[derive(Copy)]
    struct Powered;

    struct Empire {
        stocks: BTreeMap<String, f64>,
        seen: BTreeSet<u32>,
        treaties: BTreeMap<u16, Vec<(char, i64)>>,
    }

    struct Waypoint { id: u128, at: (f64, f64), ways: Vec<(Entity, f32)> }

    struct Chronicle(Vec<Event>);

    struct Event { tick: u64, what: Happening }

    enum Happening {
        Pause,
        Move { unit: u32, to: [i16; 2] },
        Attack { unit: u32, victim: u32, damage: u16, is_critical: bool },
        Build(Good, Cell),
        Select(Vec<u32>),
        Chat { player: u8, text: String },
    }

    #[derive(Copy)]
    struct Pose { bones: [[f32; 16]; 24], frame: u32 }
}

save_benches::types!(pub Genres {
    Belt => "belt", Cell => "cell", Powered => "powered", Empire => "empire",
    Waypoint => "waypoint", Chronicle => "chronicle", Pose => "pose",
}, references);

fn references(entity: EntityRef<'_>, visit: &mut dyn FnMut(&mut Entity)) {
    if let Some(Belt { next: Some(next), .. }) = entity.get::<&mut Belt>().as_deref_mut() {
        visit(next);
    }
    if let Some(mut waypoint) = entity.get::<&mut Waypoint>() {
        for (way, _) in &mut waypoint.ways {
            visit(way);
        }
    }
}

fn good(rng: &mut Rng) -> Good {
    use Good::*;
    [Ore, Coal, Plate, Gear, Wire, Circuit, Engine, Science][rng.usize(..8)]
}

/// 40,000 belts in lines, each with two queues of goods.
pub fn factory() -> World {
    let (mut world, rng) = (World::new(), &mut Rng::with_seed(30));
    for line in 0..1000 {
        let (goods, mut next) = ([good(rng), good(rng)], None);
        for place in 0..40 {
            let lanes = goods.map(|good| some(rng, 4, |rng| (good, rng.u8(..))));
            let belt = world.spawn((Belt { lanes, next }, Cell(place, line)));
            if rng.u8(..10) == 0 {
                world.insert_one(belt, Powered).unwrap();
            }
            next = Some(belt);
        }
    }
    world
}

/// 24 empires, each with large ordered maps and sets.
pub fn empires() -> World {
    let rng = &mut Rng::with_seed(31);
    let words = &Words::new(rng);
    let terms = |rng: &mut Rng| some(rng, 6, |rng| (rng.uppercase(), rng.i64(-9000..9000)));
    let empire = |rng: &mut Rng| Empire {
        stocks: some(rng, 1200, |rng| (words.pick(rng, 2), rng.f64() * 1e4)),
        seen: some(rng, 8000, |rng| rng.u32(..40_000)),
        treaties: some(rng, 400, |rng| (rng.u16(..), terms(rng))),
    };
    (0..24).map(|_| (empire(rng),)).collect()
}

/// 50,000 waypoints with random ids, each with references to some that are near.
pub fn roads() -> World {
    let (mut world, rng) = (World::new(), &mut Rng::with_seed(32));
    let all = Vec::from_iter((0..50_000).map(|_| world.spawn(())));
    for (number, &entity) in all.iter().enumerate() {
        let near = &all[number.saturating_sub(300)..all.len().min(number + 300)];
        let ways = some(rng, 8, |rng| (near[rng.usize(..near.len())], rng.f32() * 50.0));
        let at = (rng.f64() * 1e5, rng.f64() * 1e5);
        world.insert_one(entity, Waypoint { id: rng.u128(..), at, ways }).unwrap();
    }
    world
}

/// One list of 200,000 events, on one entity.
pub fn chronicle() -> World {
    let (rng, mut tick) = (&mut Rng::with_seed(33), 0);
    let words = &Words::new(rng);
    let event = |_| {
        tick += rng.u64(..4);
        let unit = rng.u32(..2000);
        let what = match rng.u8(..20) {
            0 => Happening::Pause,
            1 => Happening::Chat { player: rng.u8(..8), text: words.pick(rng, 5) },
            2..4 => Happening::Build(good(rng), Cell(rng.i32(0..256), rng.i32(0..256))),
            4..7 => Happening::Select(some(rng, 8, |rng| rng.u32(..2000))),
            7..11 => {
                let (victim, damage) = (rng.u32(..2000), rng.u16(..300));
                Happening::Attack { unit, victim, damage, is_critical: rng.u8(..10) == 0 }
            }
            _ => Happening::Move { unit, to: [rng.i16(0..256), rng.i16(0..256)] },
        };
        Event { tick, what }
    };
    World::from_iter([(Chronicle((0..200_000).map(event).collect()),)])
}

/// 1,200 figures, each with 24 matrices of a rotation and an offset.
pub fn crowd() -> World {
    let rng = &mut Rng::with_seed(34);
    let bone = |rng: &mut Rng| {
        let ((sin, cos), [x, y, z]) = (rng.f32().sin_cos(), [(); 3].map(|()| rng.f32()));
        [cos, sin, 0.0, 0.0, -sin, cos, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, x, y, z, 1.0]
    };
    let pose = |_| (Pose { bones: [(); 24].map(|()| bone(rng)), frame: rng.u32(..120) },);
    (0..1200).map(pose).collect()
}
