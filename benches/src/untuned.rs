//! Worlds unlike the three that the targets are set on.

use std::collections::HashMap;

use fastrand::Rng;
use hecs::{EntityBuilder, World};
use serde::{Deserialize, Serialize};

use crate::types;

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub struct TileMap {
    width: u32,
    tiles: Vec<u16>,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub struct Blob(Vec<u8>);

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub struct Journal(String);

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub struct Tables {
    cells: HashMap<(i32, i32), u32>,
    flags: HashMap<String, bool>,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub enum Behaviour {
    Wait(f32),
    Say { line: u16 },
    Not(Box<Behaviour>),
    Repeat { times: u8, body: Box<Behaviour> },
    Either(Box<Behaviour>, Box<Behaviour>),
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
pub struct Part<const N: usize> {
    amount: f32,
    level: u16,
}

types!(pub Odd { TileMap => "tiles", Blob => "blob", Journal => "journal", Tables => "tables", Behaviour => "behaviour", Wide => "wide" });

seq_macro::seq!(N in 0..200 {
    #[derive(Serialize, Deserialize, Clone, PartialEq)]
    pub struct Wide {
        #(
            #[serde(default, skip_serializing_if = "Option::is_none")]
            field~N: Option<u16>,
        )*
    }

    /// 10,000 structs of 200 optional fields, of which one in five is set.
    pub fn wide() -> World {
        let mut rng = Rng::with_seed(3);
        let mut field = || (rng.u8(..5) == 0).then(|| rng.u16(..1000));
        (0..10_000).map(|_| (Wide { #(field~N: field(),)* },)).collect()
    }

    types!(pub Parts { #(Part<N> => stringify!(N),)* });

    const ADD_PART: [fn(&mut EntityBuilder, f32, u16); 200] =
        [#(|entity, amount, level| _ = entity.add(Part::<N> { amount, level }),)*];
});

/// 100,000 entities in 5,000 archetypes, each of 8 out of 200 types.
pub fn many_types() -> World {
    parts(100_000, 5_000, 200)
}

/// [`many_types`] of any size.
pub fn parts(entities: usize, archetypes: usize, types: usize) -> World {
    let (mut world, mut rng, mut entity) = (World::new(), Rng::with_seed(4), EntityBuilder::new());
    let archetypes: Vec<_> = (0..archetypes).map(|_| rng.choose_multiple(0..types, 8)).collect();
    for _ in 0..entities {
        for &part in &archetypes[rng.usize(..archetypes.len())] {
            ADD_PART[part](&mut entity, rng.f32(), rng.u16(..100));
        }
        world.spawn(entity.build());
    }
    world
}

/// One 4096x4096 map of 40 kinds of tile, in patches with some scattered decoration.
pub fn tile_map() -> World {
    let mut rng = Rng::with_seed(5);
    let mut tiles: Vec<u16> = Vec::with_capacity(4096 * 4096);
    for at in 0..4096 * 4096 {
        tiles.push(match rng.u8(..) {
            _ if at < 4096 => (at / 50 % 40) as u16,
            0..3 => rng.u16(..40),
            3..100 => tiles[at - 1],
            _ => tiles[at - 4096],
        });
    }
    World::from_iter([(TileMap { width: 4096, tiles },)])
}

/// One 50 MB `Vec<u8>`, in which stretches of noise and of runs take turns.
pub fn blob() -> World {
    let (mut rng, mut bytes) = (Rng::with_seed(6), vec![0; 50_000_000]);
    for stretch in bytes.chunks_mut(100_000) {
        match rng.bool() {
            true => rng.fill(stretch),
            false => stretch.chunks_mut(40).for_each(|run| run.fill(rng.u8(..))),
        }
    }
    World::from_iter([(Blob(bytes),)])
}

/// 2,000 texts of about 10 KB, from 3,000 words of uneven frequency.
pub fn long_strings() -> World {
    let mut rng = Rng::with_seed(7);
    let words: Vec<String> = (0..3000)
        .map(|_| (0..rng.u8(2..10)).map(|_| rng.lowercase()).chain([' ']).collect())
        .collect();
    let mut word = || &*words[(rng.f32().powi(3) * 3000.0) as usize];
    (0..2000).map(|_| (Journal((0..1500).map(|_| word()).collect()),)).collect()
}

/// Ten entities, each with maps of 50,000 cells and 20,000 names.
pub fn hash_maps() -> World {
    let rng = &mut Rng::with_seed(8);
    let tables = |rng: &mut Rng| Tables {
        cells: (0..50_000)
            .map(|_| ((rng.i32(-500..500), rng.i32(-500..500)), rng.u32(..5000)))
            .collect(),
        flags: (0..20_000)
            .map(|at| (format!("quest/{}/step-{at}", rng.u8(..)), rng.bool()))
            .collect(),
    };
    (0..10).map(|_| (tables(rng),)).collect()
}

/// A tree that is `depth` levels deep.
pub fn behaviour(rng: &mut Rng, depth: u32) -> Behaviour {
    let below = |rng: &mut Rng| Box::new(behaviour(rng, depth - 1));
    match (depth, rng.u8(..4)) {
        (0, 0 | 1) => Behaviour::Wait(f32::from(rng.u8(..8)) / 2.0),
        (0, _) => Behaviour::Say { line: rng.u16(..300) },
        (_, 0) => Behaviour::Either(below(rng), below(rng)),
        (_, 1) => Behaviour::Repeat { times: rng.u8(1..5), body: below(rng) },
        _ => Behaviour::Not(below(rng)),
    }
}

/// 20,000 recursive enums, each twelve levels deep.
pub fn deep_enums() -> World {
    let rng = &mut Rng::with_seed(9);
    (0..20_000).map(|_| (behaviour(rng, 12),)).collect()
}

/// Ten entities as in the village.
pub fn ten_entities() -> World {
    crate::worlds::mixed(10, false)
}
