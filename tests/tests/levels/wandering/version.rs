//! One version of the game as plain data, and the patches that make the next.
//!
//! Every scene has the same keys, and among them the prefab "outpost" under "post". The prefab
//! "camp" extends "outpost". Names and numbers here are those of the first version: what steps
//! have made of them since is known only to `steps`.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

pub type Key = &'static str;

pub const MOD_SCENE: &str = "isle";
pub const SCENES: [&str; 3] = ["hall", "yard", MOD_SCENE];

/// The keys that a scene spawns itself. The first is in every version, and the last is the mod's.
pub const SCENE_KEYS: [Key; 3] = ["chest", "guard", "shrine"];
/// The same for the prefab, whose first is its root.
pub const PREFAB_KEYS: [Key; 4] = [ROOT, "tent", "fire", "totem"];
/// What a scene calls those.
pub const NESTED_KEYS: [Key; 4] = [POST, "post/tent", "post/fire", "post/totem"];
pub const ROOT: Key = "";
pub const POST: Key = "post";
const MOD_KEYS: [Key; 2] = ["shrine", "totem"];

/// A number that the player and a patch can each change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Current,
    Max,
    /// Both coordinates of a vector, which must not be split.
    Tile,
    /// The same for a nested type that has steps.
    Spot,
    Depth,
    Damage,
    /// The mod's component.
    Curse,
    /// The mod's entry in the game's map.
    Gem,
    Coin,
}

/// A component or an entry that is not there has none.
pub type Values = BTreeMap<Field, u32>;

impl Field {
    pub const ALL: [Self; 9] = {
        use Field::*;
        [Current, Max, Tile, Spot, Depth, Damage, Curse, Gem, Coin]
    };

    /// One of few values, so that the player and a patch often agree.
    pub fn roll(self, rng: &mut Rng) -> Option<u32> {
        let is_optional = matches!(self, Self::Damage | Self::Curse | Self::Gem | Self::Coin);
        if is_optional && rng.u8(..3) == 0 { None } else { Some(rng.u32(..4)) }
    }

    pub fn set(self, values: &mut Values, value: Option<u32>) {
        match value {
            Some(value) => values.insert(self, value),
            None => values.remove(&self),
        };
    }
}

pub fn roll_values(rng: &mut Rng, has_mod: bool) -> Values {
    let fields = Field::ALL.into_iter().filter(|field| has_mod || *field != Field::Curse);
    fields.filter_map(|field| Some((field, field.roll(rng)?))).collect()
}

/// Whom a builder makes an entity follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Part(Key),
    /// Whoever has the leader's `StableId`.
    Leader,
}

/// How one key is built.
#[derive(Clone, Debug, PartialEq)]
pub struct Design {
    pub values: Values,
    pub follows: Link,
}

/// A change that needs a migration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Typed, of a component.
    Damage,
    /// Typed, of a type that is a resource and is nested in `Lair`.
    Spot,
    /// Typed, of the component around that.
    Lair,
    /// Untyped, of the whole save. It changes a component and a resource.
    HealthAndGold,
    /// Untyped, of the mod's component.
    Curse,
    RenameSceneKey(Key),
    RenamePrefabKey(Key),
    RenameScene(&'static str),
    RenamePrefab(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    designs: BTreeMap<Key, Design>,
    /// The keys that patches have taken out.
    cut: BTreeSet<Key>,
    pub has_mod: bool,
    pub steps: Vec<Step>,
}

impl Version {
    pub fn first(rng: &mut Rng) -> Self {
        let mut designs = BTreeMap::new();
        for key in SCENE_KEYS.into_iter().chain(PREFAB_KEYS) {
            designs.insert(
                key,
                Design { values: roll_values(rng, true), follows: roll_link(key, rng) },
            );
        }
        let cut = BTreeSet::from_iter(["guard", "fire"].into_iter().filter(|_| rng.u8(..4) == 0));
        Self { designs, cut, has_mod: rng.u8(..4) > 0, steps: Vec::new() }
    }

    /// Changes one thing, which may be `field`. Returns its kind, and what it was.
    pub fn patch(&mut self, field: Field, rng: &mut Rng) -> (&'static str, String) {
        let key = *rng.choice(self.designs.keys()).unwrap();
        let design = self.designs.get_mut(key).unwrap();
        match rng.u8(..16) {
            0..=2 => {
                self.has_mod = !self.has_mod;
                (if self.has_mod { "add the mod" } else { "remove the mod" }, String::new())
            }
            3..=5 => {
                design.follows = roll_link(key, rng);
                ("patch a reference", format!("{key:?} follows {:?}", design.follows))
            }
            6..=8 => {
                let key = rng.choice(["guard", "tent", "fire"]).unwrap();
                if self.cut.remove(key) {
                    return ("add a part", key.into());
                }
                self.cut.insert(key);
                ("remove a part", key.into())
            }
            9..=11 => {
                // Every key at once, or few patches would meet what the player has changed.
                for design in self.designs.values_mut() {
                    field.set(&mut design.values, field.roll(rng));
                }
                ("patch a field", format!("{field:?}"))
            }
            _ => {
                let (kind, step) = roll_step(rng);
                self.steps.push(step);
                (kind, format!("{step:?}"))
            }
        }
    }

    /// For the log.
    pub fn summary(&self) -> String {
        let follows = BTreeMap::from_iter(self.designs.iter().map(|(key, it)| (key, it.follows)));
        format!("mod: {}, cut: {:?}, follows: {follows:?}", self.has_mod, self.cut)
    }

    pub fn has_scene(&self, scene: &str) -> bool {
        self.has_mod || scene != MOD_SCENE
    }

    fn has_key(&self, key: Key) -> bool {
        let key = in_prefab(key).unwrap_or(key);
        !self.cut.contains(key) && (self.has_mod || !MOD_KEYS.contains(&key))
    }

    /// How it builds `key` of a scene or of the prefab, if it does.
    pub fn design(&self, key: Key) -> Option<Design> {
        if let Some(inner) = in_prefab(key) {
            let mut design = self.design(inner)?;
            if let Link::Part(target) = &mut design.follows {
                *target = NESTED_KEYS[PREFAB_KEYS.iter().position(|it| it == target).unwrap()];
            }
            return Some(design);
        }
        if !self.has_key(key) {
            return None;
        }
        let mut design = self.designs[key].clone();
        if matches!(design.follows, Link::Part(target) if !self.has_key(target)) {
            design.follows = Link::Part(if SCENE_KEYS.contains(&key) { "chest" } else { ROOT });
        }
        if !self.has_mod {
            design.values.retain(|field, _| !matches!(field, Field::Curse | Field::Gem));
        }
        Some(design)
    }
}

/// What the prefab calls a key of a scene, if it is one of its.
fn in_prefab(key: Key) -> Option<Key> {
    Some(PREFAB_KEYS[NESTED_KEYS.iter().position(|nested| *nested == key)?])
}

fn roll_link(from: Key, rng: &mut Rng) -> Link {
    // A part that was left alone while its key was away may be built anew, and would then follow
    // a later leader. So only the keys that stay ask for the name.
    if ["chest", ROOT].contains(&from) && rng.bool() {
        return Link::Leader;
    }
    let targets = match SCENE_KEYS.contains(&from) {
        true => [&SCENE_KEYS[..], &NESTED_KEYS].concat(),
        false => PREFAB_KEYS.to_vec(),
    };
    Link::Part(rng.choice(targets).unwrap())
}

fn roll_step(rng: &mut Rng) -> (&'static str, Step) {
    let scene_key = rng.choice(["chest", "guard", "shrine", POST]).unwrap();
    let prefab_key = rng.choice(["tent", "fire", "totem"]).unwrap();
    let steps = [
        ("add a typed step", Step::Damage),
        ("add a nested type's step", Step::Spot),
        ("add an outer type's step", Step::Lair),
        ("add an untyped step", Step::HealthAndGold),
        ("add a mod's step", Step::Curse),
        ("rename a scene's key", Step::RenameSceneKey(scene_key)),
        ("rename a prefab's key", Step::RenamePrefabKey(prefab_key)),
        ("rename a scene", Step::RenameScene(rng.choice(SCENES).unwrap())),
        ("rename a prefab", Step::RenamePrefab(rng.choice(["outpost", "camp"]).unwrap())),
    ];
    rng.choice(steps).unwrap()
}
