//! One history: a running game, and beside it the model.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use fastrand::Rng;

use super::game::{self, LEADER};
use super::model::{HERO, Id, Model, Origin};
use super::saving::{Checkpoint, Save};
use super::steps::spelled;
use super::types::{Omen, Physics, Progress, Purse, Spot, Stats};
use super::version::{Field, ROOT, Version, roll_values};
use crate::*;

/// All that a history can [`note`](Play::note). CI's few must have each between them.
pub const EVENTS: &[&str] = &[
    // The player.
    "spawn",
    "spawn a prefab",
    "despawn",
    "despawn a prefab",
    "move",
    "change a field",
    "refer",
    "change the state",
    "change the resource",
    "pass the name on",
    "enter",
    "leave",
    "change the scene",
    "leave with few parked handles",
    // The game's makers.
    "patch a field",
    "patch a reference",
    "add a part",
    "remove a part",
    "add the mod",
    "remove the mod",
    "add a typed step",
    "add a nested type's step",
    "add an outer type's step",
    "add an untyped step",
    "add a mod's step",
    "rename a scene's key",
    "rename a prefab's key",
    "rename a scene",
    "rename a prefab",
    // Saves.
    "restart",
    "quicksave",
    "quickload",
    "load",
    "load exactly",
    "take a checkpoint",
    "roll back",
    // What came of those.
    "a load runs steps",
    "a stored scene runs steps",
    "a load is refused",
    "a resource is not taken",
    "a part is hidden",
    "a hidden part returns",
    "a carried part loses its key",
    "a patch turns a reference",
    "a component is dropped",
];

pub struct Play {
    pub version: Version,
    pub registry: Registry,
    /// What the next restart installs.
    pub next_version: Version,
    /// Whether any restart has installed another version.
    pub is_patched: bool,
    /// Set in the histories that go past the bound on parked handles.
    pub most_parked: Option<usize>,

    pub world: World,
    pub progress: Progress,
    /// The mod's resource, if the game holds it.
    pub omen: Option<Omen>,
    pub checkpoints: Checkpoints,

    pub model: Model,
    /// The entities that the model has in the world, as of the last [`Play::find_all`].
    pub handles: BTreeMap<Id, Entity>,
    pub quicksave: Option<Save>,
    pub past: Vec<Checkpoint>,

    seed: u64,
    pub turn: u32,
    pub rng: Rng,
    pub log: Vec<String>,
    pub events: BTreeSet<&'static str>,
}

impl Play {
    pub fn new(seed: u64, turns: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let version = Version::first(&mut rng);
        let most_parked = (rng.u8(..3) == 0).then(|| rng.usize(..10));
        let values = roll_values(&mut rng, version.has_mod);
        let mut world = World::new();
        let mut hero = Stats::new(&values, &version).into_components();
        let hero = world.spawn(hero.add_bundle((label(HERO), StableId::new(LEADER))).build());
        let (purse, waypoint) = (Purse::new(0, &version), Spot::new(0, &version));
        Self {
            log: vec![format!("most parked: {most_parked:?}, {}", version.summary())],
            registry: game::registry(&version),
            next_version: version.clone(),
            version,
            is_patched: false,
            most_parked,
            world,
            progress: Progress { quest: hero, purse, waypoint },
            omen: None,
            checkpoints: Checkpoints::new(turns.max(1)),
            model: Model::new(values),
            handles: [(HERO, hero)].into(),
            quicksave: None,
            past: Vec::new(),
            seed,
            turn: 0,
            rng,
            events: BTreeSet::new(),
        }
    }

    /// Each turn has dice of its own, so that it does the same when others are left out.
    pub fn begin_turn(&mut self, turn: u32) {
        self.turn = turn;
        self.rng = Rng::with_seed(hash((self.seed, turn)));
    }

    pub fn note(&mut self, event: &'static str, detail: impl std::fmt::Display) {
        assert!(EVENTS.contains(&event), "{event:?} is not among the events");
        self.events.insert(event);
        self.log.push(format!("{:2}: {event} {detail}", self.turn));
    }

    /// Any entity that the game can see.
    pub fn pick(&mut self) -> (Id, Entity) {
        // Every history has two favourites, so that much happens to the same few entities. Going by
        // a hash keeps the choice when a shorter history has other entities.
        let salt = if self.rng.bool() { self.seed + self.rng.u64(..2) } else { self.rng.u64(..) };
        let picked = self.handles.iter().min_by_key(|(id, _)| hash((salt, id)));
        picked.map(|(id, entity)| (*id, *entity)).expect("the leader is always there")
    }

    /// Mostly the history's favourite, so that the player and several patches change the same.
    pub fn pick_field(&mut self) -> Field {
        let favourite = Field::ALL[(self.seed % Field::ALL.len() as u64) as usize];
        if self.rng.u8(..4) > 0 { favourite } else { self.rng.choice(Field::ALL).unwrap() }
    }

    /// What the running version calls a key, a scene or a prefab.
    pub fn spelled(&self, name: &str) -> String {
        spelled(&self.version.steps, name)
    }

    /// Looks up each entity that the model has in the world.
    pub fn find_all(&mut self) {
        let mut labels = self.world.query::<(&Name, Entity)>();
        let labels = BTreeMap::from_iter(labels.iter().map(|(name, it)| (name.0.as_str(), it)));
        let labelled = |id| labels.get(label(id).0.as_str()).copied();
        self.handles.clear();
        for (id, _) in self.model.present() {
            let key = self.spelled(id.key);
            let found = match id.origin {
                Origin::Scene(scene) => self.world.find_authored(&self.spelled(scene), &key),
                _ => {
                    labelled(id).or_else(|| self.world.find_part(labelled(id.sibling(ROOT))?, &key))
                }
            };
            self.handles.insert(id, found.unwrap_or_else(|| panic!("{id:?} is not in the world")));
        }
    }

    pub fn snapshot_options(&self) -> SnapshotOptions<'_> {
        let options = SnapshotOptions::new().registry(&self.registry).context(&Physics).strict();
        with_state(options, &self.progress, &self.omen)
    }

    pub fn state_hash(&self) -> u64 {
        self.world.state_hash_with(self.snapshot_options()).unwrap()
    }
}

pub fn with_state<'a>(
    options: SnapshotOptions<'a>,
    progress: &'a Progress,
    omen: &'a Option<Omen>,
) -> SnapshotOptions<'a> {
    match omen {
        Some(omen) => options.state(progress).resource(omen),
        None => options.state(progress),
    }
}

/// How an entity is found that no scene has built, and that is not with the root of its prefab.
pub fn label(id: Id) -> Name {
    Name(format!("{id:?}"))
}

fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
