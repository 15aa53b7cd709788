//! The rooms and the prefabs as authored. Saves hold only what has changed since.

use save_hecs::prelude::*;
use save_hecs::{Result, prefab, scene};

use super::{At, Chase, Health, Kind, Pack, Purse};

pub const COLUMNS: i32 = 21;
pub const ROWS: i32 = 10;

pub struct Room {
    pub scene: &'static str,
    pub title: &'static str,
    /// The colours of the stone and the flames, as 0xRRGGBB.
    pub stone: u32,
    pub flame: u32,
    /// `#` wall, `T` torch, `O` pillar, `n` tomb, `~` water, `=` carpet, `<` and `>` doors.
    map: [&'static str; ROWS as usize],
}

impl Room {
    pub fn tile(&self, At(x, y): At) -> u8 {
        let tile = self.map.get(y as usize).and_then(|row| row.as_bytes().get(x as usize));
        tile.copied().unwrap_or(b'#')
    }
}

/// From west to east.
pub static ROOMS: [Room; 3] = [
    Room {
        scene: "hall",
        title: "The Great Hall",
        stone: 0x857a78,
        flame: 0xffa53d,
        map: [
            "###T####T###T####T###",
            "#...................#",
            "#....O.........O....#",
            "#...................#",
            "#===================>",
            "#...................#",
            "#....O.........O....#",
            "#~~.................#",
            "#~~~~...............#",
            "#####################",
        ],
    },
    Room {
        scene: "crypt",
        title: "The Crypt",
        stone: 0x5f7d8a,
        flame: 0x62f0c8,
        map: [
            "##T###T###T###T###T##",
            "#...................#",
            "#..n...n.....n...n..#",
            "#...................#",
            "<...................>",
            "#...................#",
            "#..n...n.~~~.n...n..#",
            "#.......~~~~~.......#",
            "#.......~~~~~.......#",
            "#####################",
        ],
    },
    Room {
        scene: "vault",
        title: "The Vault",
        stone: 0x80699a,
        flame: 0xffd25e,
        map: [
            "###T###T###T###T#T###",
            "#~~~~...............#",
            "#~~..O...O...O......#",
            "#..............===..#",
            "<=================..#",
            "#..............===..#",
            "#~~..O...O...O......#",
            "#~~~~...............#",
            "#~~~~~~.............#",
            "#####################",
        ],
    },
];

prefab!("knight", |build| {
    build.root((Kind::Knight, Health::full(12)));
    build.root((Purse { gold: 0 }, Pack::default()));
    Ok(())
});
prefab!("goblin", |build| monster(build, Kind::Goblin, 4));
prefab!("skeleton", |build| monster(build, Kind::Skeleton, 6));
prefab!("slime", |build| monster(build, Kind::Slime, 4));
prefab!("bones", |build| {
    build.root((Kind::Bones,));
    Ok(())
});

fn monster(build: &mut Builder, kind: Kind, health: u32) -> Result<()> {
    let target = build.named("hero");
    build.root((kind, Health::full(health), Chase { target, is_awake: false }));
    Ok(())
}

scene!("hall", |build| {
    build.spawn("potion", (Kind::Potion, At(4, 4)));
    build.spawn("coins", (Kind::Coins, At(6, 4), Purse { gold: 5 }));
    build.spawn("chest", (Kind::Chest, At(7, 2), Purse { gold: 25 }));
    build.spawn("sword", (Kind::Sword, At(8, 4)));
    build.prefab("guard", "goblin", (At(14, 4),))?;
    build.prefab("sleeper", "goblin", (At(10, 8),))?;
    Ok(())
});

scene!("crypt", |build| {
    build.spawn("chest", (Kind::Chest, At(5, 1), Purse { gold: 40 }));
    build.spawn("potion", (Kind::Potion, At(2, 8)));
    build.spawn("key", (Kind::Key, At(10, 2)));
    build.spawn("gate", (Kind::Gate, At(20, 4)));
    build.prefab("doorman", "skeleton", (At(4, 4),))?;
    build.prefab("mourner", "skeleton", (At(15, 8),))?;
    build.prefab("ooze", "slime", (At(6, 8),))?;
    Ok(())
});

scene!("vault", |build| {
    build.spawn("crown", (Kind::Crown, At(16, 4)));
    build.spawn("north chest", (Kind::Chest, At(18, 1), Purse { gold: 100 }));
    build.spawn("south chest", (Kind::Chest, At(18, 7), Purse { gold: 100 }));
    build.spawn("north coins", (Kind::Coins, At(16, 2), Purse { gold: 20 }));
    build.spawn("south coins", (Kind::Coins, At(14, 7), Purse { gold: 20 }));
    build.prefab("ooze", "slime", (At(7, 3),))?;
    build.prefab("lookout", "goblin", (At(11, 8),))?;
    build.prefab("king", "skeleton", (At(14, 4), Health::full(8)))?;
    Ok(())
});
