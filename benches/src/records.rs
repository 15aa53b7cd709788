//! Worlds of one component each, which bitcode can save as a bare list.

use bitcode::{Decode, Encode};
use fastrand::Rng;
use hecs::World;
use serde::{Deserialize, Serialize};

/// Derives what both contestants need.
macro_rules! records {
    ($($item:item)*) => {$(
        #[derive(Serialize, Deserialize, Encode, Decode, Clone, PartialEq)]
        $item
    )*};
}

records! {
    pub struct Character {
        id: u64,
        name: String,
        title: Option<String>,
        story: String,
        home: Place,
        travels_to: Option<Place>,
        stats: Stats,
        weapon: Option<Gear>,
        armour: Option<Gear>,
        bag: Vec<Gear>,
        skills: Vec<Skill>,
        friends: Vec<u32>,
        tags: Vec<String>,
        is_alive: bool,
    }

    struct Place { region: String, position: [f32; 3], floor: i8 }

    struct Stats { level: u8, experience: u32, health: f32, mana: f32, strength: u16, wits: u16 }

    struct Gear { name: String, weight: f32, price: u32, wear: Option<f32>, charm: Option<Skill> }

    struct Skill { name: String, rank: u8, progress: f32 }

    pub struct Region { id: u32, plots: Vec<Plot>, orders: Vec<Order> }

    struct Plot { x: i16, y: i16, crop: Crop, growth: f32, is_watered: bool }

    #[derive(Copy)]
    enum Crop { Fallow, Wheat, Barley, Flax, Orchard, Pasture }

    enum Order {
        Rest,
        Walk { x: i16, y: i16 },
        Harvest(Crop),
        Carry { good: u16, amount: u32 },
        Wait(f32),
    }

    #[derive(Copy)]
    pub struct Body { position: [f32; 3], velocity: [f32; 3], spin: [f32; 3], size: [f32; 3] }
}

save_benches::types!(pub Records { Character => "character", Region => "region", Body => "body" });

/// Made-up words, of which some are far more frequent than others.
pub struct Words(Vec<String>);

impl Words {
    pub fn new(rng: &mut Rng) -> Self {
        Self((0..2000).map(|_| (0..rng.u8(3..10)).map(|_| rng.lowercase()).collect()).collect())
    }

    pub fn pick(&self, rng: &mut Rng, count: usize) -> String {
        let word = |_| &*self.0[(rng.f32().powi(3) * self.0.len() as f32) as usize];
        Vec::from_iter((0..count).map(word)).join(" ")
    }
}

/// Up to `most` values.
pub fn some<T, C: FromIterator<T>>(rng: &mut Rng, most: usize, make: impl Fn(&mut Rng) -> T) -> C {
    (0..rng.usize(..=most)).map(|_| make(rng)).collect()
}

/// 400 records of about 1 KB: nested structs, options, short lists and strings.
pub fn characters() -> World {
    let rng = &mut Rng::with_seed(20);
    let words = &Words::new(rng);
    let place = |rng: &mut Rng| Place {
        region: words.pick(rng, 1),
        position: [(); 3].map(|()| rng.f32() * 500.0),
        floor: rng.i8(-3..5),
    };
    let skill =
        |rng: &mut Rng| Skill { name: words.pick(rng, 1), rank: rng.u8(..10), progress: rng.f32() };
    let gear = |rng: &mut Rng| Gear {
        name: words.pick(rng, 2),
        weight: f32::from(rng.u8(1..80)) / 4.0,
        price: rng.u32(..5000),
        wear: rng.bool().then(|| rng.f32()),
        charm: (rng.u8(..4) == 0).then(|| skill(rng)),
    };
    let character = |rng: &mut Rng| Character {
        id: rng.u64(..),
        name: words.pick(rng, 2),
        title: (rng.u8(..3) == 0).then(|| words.pick(rng, 3)),
        story: words.pick(rng, 25),
        home: place(rng),
        travels_to: rng.bool().then(|| place(rng)),
        stats: Stats {
            level: rng.u8(1..60),
            experience: rng.u32(..1_000_000),
            health: rng.f32() * 100.0,
            mana: rng.f32() * 100.0,
            strength: rng.u16(..400),
            wits: rng.u16(..400),
        },
        weapon: (rng.u8(..4) > 0).then(|| gear(rng)),
        armour: rng.bool().then(|| gear(rng)),
        bag: some(rng, 30, gear),
        skills: some(rng, 20, skill),
        friends: some(rng, 16, |rng| rng.u32(..400)),
        tags: some(rng, 10, |rng| words.pick(rng, 1)),
        is_alive: rng.u8(..10) > 0,
    };
    (0..400).map(|_| (character(rng),)).collect()
}

/// 1,000 records of about 4 KB: lists of small structs and enums.
pub fn regions() -> World {
    use Crop::*;
    let rng = &mut Rng::with_seed(21);
    let crop = |rng: &mut Rng| [Fallow, Wheat, Barley, Flax, Orchard, Pasture][rng.usize(..6)];
    let plot = |rng: &mut Rng| Plot {
        x: rng.i16(-500..500),
        y: rng.i16(-500..500),
        crop: crop(rng),
        growth: rng.f32(),
        is_watered: rng.bool(),
    };
    let order = |rng: &mut Rng| match rng.u8(..5) {
        0 => Order::Rest,
        1 => Order::Walk { x: rng.i16(-500..500), y: rng.i16(-500..500) },
        2 => Order::Harvest(crop(rng)),
        3 => Order::Carry { good: rng.u16(..200), amount: rng.u32(..1000) },
        _ => Order::Wait(f32::from(rng.u8(..20)) / 2.0),
    };
    let region = |id| (Region { id, plots: some(rng, 600, plot), orders: some(rng, 600, order) },);
    (0..1000).map(region).collect()
}

/// 100,000 `Copy` structs of twelve random floats.
pub fn bodies() -> World {
    let rng = &mut Rng::with_seed(22);
    let mut three = || [(); 3].map(|()| rng.f32() * 200.0 - 100.0);
    let body = |_| (Body { position: three(), velocity: three(), spin: three(), size: three() },);
    (0..100_000).map(body).collect()
}
