//! The game's components and state, and how a version keeps the model's numbers in them.

use std::collections::BTreeMap;

use glam::UVec2;
use hecs::{EntityBuilder, EntityRef};
use save_hecs::{Context, SavedForm};

use super::steps::converted;
use super::version::{Field, Step, Values, Version};
use crate::*;

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("loot", manual)]
pub struct Loot(BTreeMap<String, u32>);

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("tile", manual)]
pub struct Tile(UVec2);

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("spot", manual)]
pub struct Spot {
    pub x: u32,
    pub y: u32,
}

impl Spot {
    pub fn new(number: u32, version: &Version) -> Self {
        let [x, y] = [number / 2, number % 2].map(|it| converted(&version.steps, Step::Spot, it));
        Self { x, y }
    }
}

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("lair", manual)]
pub struct Lair {
    pub at: Spot,
    pub depth: u32,
}

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("mod/curse", manual)]
pub struct Curse {
    power: u32,
}

/// The mod's component with a reference.
#[derive(Saveable, Serialize, Deserialize, Clone, Copy)]
#[saveable("mod/haunts", manual)]
pub struct Haunts(pub Entity);

/// The mod's resource.
#[derive(Saveable, Serialize, Deserialize, Clone, Copy)]
#[saveable("mod/omen", manual)]
pub struct Omen(pub Entity);

pub struct Physics;

impl Context for Physics {}

pub struct Tether(pub Entity);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("tether", saved_form, manual)]
pub struct SavedTether(Entity);

impl SavedForm for SavedTether {
    type Component = Tether;
    type Context = Physics;

    fn save(tether: &Tether, _: &Physics) -> Self {
        Self(tether.0)
    }

    fn load(self, _: Entity, _: &mut Physics) -> Tether {
        Tether(self.0)
    }
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Purse {
    gold: u32,
    buried_at: Spot,
}

impl Purse {
    pub fn new(number: u32, version: &Version) -> Self {
        let gold = converted(&version.steps, Step::HealthAndGold, number);
        Self { gold, buried_at: Spot::new(number, version) }
    }
}

/// The declared state.
#[derive(SavedState)]
#[saveable(manual)]
pub struct Progress {
    #[saveable("quest")]
    pub quest: Entity,
    #[saveable("purse")]
    pub purse: Purse,
    pub waypoint: Spot,
}

/// The components that hold an entity's numbers.
#[derive(Debug, PartialEq)]
pub struct Stats {
    health: Health,
    loot: Loot,
    tile: Tile,
    lair: Lair,
    damage: Option<Damage>,
    curse: Option<Curse>,
}

impl Stats {
    pub fn new(values: &Values, version: &Version) -> Self {
        let number = |field, step| Some(converted(&version.steps, step, *values.get(&field)?));
        let mut loot = BTreeMap::new();
        for (item, field) in [("gem", Field::Gem), ("coin", Field::Coin)] {
            loot.extend(values.get(&field).map(|count| (item.to_owned(), *count)));
        }
        let (tile, at) = (values[&Field::Tile], Spot::new(values[&Field::Spot], version));
        let curse = number(Field::Curse, Step::Curse).filter(|_| version.has_mod);
        Self {
            health: Health {
                current: number(Field::Current, Step::HealthAndGold).unwrap(),
                max: number(Field::Max, Step::HealthAndGold).unwrap(),
            },
            loot: Loot(loot),
            tile: Tile(UVec2::new(tile / 2, tile % 2)),
            lair: Lair { at, depth: number(Field::Depth, Step::Lair).unwrap() },
            damage: number(Field::Damage, Step::Damage).map(Damage),
            curse: curse.map(|power| Curse { power }),
        }
    }

    pub fn of(entity: EntityRef) -> Option<Self> {
        Some(Self {
            health: *entity.get::<&Health>()?,
            loot: Loot::clone(&*entity.get::<&Loot>()?),
            tile: *entity.get::<&Tile>()?,
            lair: *entity.get::<&Lair>()?,
            damage: entity.get::<&Damage>().map(|damage| *damage),
            curse: entity.get::<&Curse>().map(|curse| *curse),
        })
    }

    pub fn into_components(self) -> EntityBuilder {
        let mut all = EntityBuilder::new();
        all.add_bundle((self.health, self.loot, self.tile, self.lair));
        if let Some(damage) = self.damage {
            all.add(damage);
        }
        if let Some(curse) = self.curse {
            all.add(curse);
        }
        all
    }

    pub fn replace_those_of(self, world: &mut World, entity: Entity) {
        if self.damage.is_none() {
            _ = world.remove_one::<Damage>(entity);
        }
        if self.curse.is_none() {
            _ = world.remove_one::<Curse>(entity);
        }
        world.insert(entity, self.into_components().build()).unwrap();
    }
}
