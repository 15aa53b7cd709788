//! Random play through patches and mods, against a model: whatever the player has set stays, and
//! all else is what the running version builds.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use glam::UVec2;
use save_hecs::Registration;

use super::*;

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("loot")]
struct Loot(BTreeMap<String, u32>);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("tile")]
struct Tile(UVec2);

/// The mod's own type.
#[derive(Serialize, Deserialize)]
struct Curse(u32);

const GAME_KEYS: [&str; 3] = ["a", "b", "c"];
const MOD_KEYS: [&str; 2] = ["m", "n"];

/// What the player and a patch can each change. Few values, so that the two often agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    Current,
    Max,
    Tile,
    Damage,
    Curse,
    Gem,
    Coin,
}

const FIELDS: [Field; 7] =
    [Field::Current, Field::Max, Field::Tile, Field::Damage, Field::Curse, Field::Gem, Field::Coin];

/// `None` for a component or an entry that is not there.
type Values = BTreeMap<Field, Option<u32>>;

impl Field {
    fn roll(self, rng: &mut Rng) -> Option<u32> {
        let is_optional = !matches!(self, Self::Current | Self::Max | Self::Tile);
        if is_optional && rng.u8(..3) == 0 { None } else { Some(rng.u32(..4)) }
    }
}

fn components(values: &Values) -> hecs::EntityBuilder {
    let mut loot = BTreeMap::new();
    for (item, field) in [("gem", Field::Gem), ("coin", Field::Coin)] {
        loot.extend(values[&field].map(|count| (item.to_owned(), count)));
    }
    let [current, max, tile] =
        [Field::Current, Field::Max, Field::Tile].map(|it| values[&it].unwrap());
    let mut all = hecs::EntityBuilder::new();
    all.add_bundle((health(current, max), Loot(loot), Tile(UVec2::new(tile / 2, tile % 2))));
    if let Some(damage) = values[&Field::Damage] {
        all.add(Damage(damage));
    }
    if let Some(curse) = values[&Field::Curse] {
        all.add(Curse(curse));
    }
    all
}

fn values_of(world: &World, entity: Entity) -> Values {
    let entity = world.entity(entity).unwrap();
    let (health, loot) = (entity.get::<&Health>().unwrap(), entity.get::<&Loot>().unwrap());
    let tile = entity.get::<&Tile>().unwrap().0;
    Values::from([
        (Field::Current, Some(health.current)),
        (Field::Max, Some(health.max)),
        (Field::Tile, Some(tile.x * 2 + tile.y)),
        (Field::Damage, entity.get::<&Damage>().map(|damage| damage.0)),
        (Field::Curse, entity.get::<&Curse>().map(|curse| curse.0)),
        (Field::Gem, loot.0.get("gem").copied()),
        (Field::Coin, loot.0.get("coin").copied()),
    ])
}

/// How a version builds one key, in the scene and in the prefab alike.
#[derive(Clone, Debug)]
struct Design {
    values: Values,
    follows: &'static str,
}

#[derive(Clone, Debug)]
struct Version {
    designs: BTreeMap<&'static str, Design>,
    /// The keys that patches have taken out.
    cut: BTreeSet<&'static str>,
    has_mod: bool,
}

impl Version {
    fn first(rng: &mut Rng) -> Self {
        let mut designs = BTreeMap::new();
        for key in GAME_KEYS.into_iter().chain(MOD_KEYS) {
            let values = FIELDS.map(|field| (field, field.roll(rng))).into();
            designs.insert(key, Design { values, follows: any_key(rng) });
        }
        Self { designs, cut: BTreeSet::new(), has_mod: true }
    }

    fn patch(&mut self, rng: &mut Rng) {
        let key = any_key(rng);
        let design = self.designs.get_mut(key).unwrap();
        match rng.u8(..8) {
            0 | 1 => self.has_mod = !self.has_mod,
            2 => design.follows = any_key(rng),
            3 if key != "a" => {
                if !self.cut.remove(key) {
                    self.cut.insert(key);
                }
            }
            _ => {
                let field = rng.choice(FIELDS).unwrap();
                design.values.insert(field, field.roll(rng));
            }
        }
    }

    fn has(&self, key: &str) -> bool {
        !self.cut.contains(key) && (self.has_mod || !MOD_KEYS.contains(&key))
    }

    fn design(&self, key: &str) -> Option<Design> {
        let mut design = self.designs.get(key).filter(|_| self.has(key))?.clone();
        if !self.has(design.follows) {
            design.follows = "a";
        }
        if !self.has_mod {
            design.values.extend([(Field::Curse, None), (Field::Gem, None)]);
        }
        Some(design)
    }

    fn game(&self) -> Game {
        let version = self.clone();
        let parts = move |build: &mut Builder| {
            for key in version.designs.keys() {
                let Some(design) = version.design(key) else { continue };
                let follows = Follows(build.entity(design.follows));
                build.spawn(key, components(&design.values).add(follows).add(Sprite(1)).build());
            }
        };
        let mut game = Game::new().prefab("camp", parts.clone()).scene("hall", parts);
        if self.has_mod {
            game.0.register(Registration::of::<Curse>("mod/curse")).unwrap();
        }
        game
    }
}

fn any_key(rng: &mut Rng) -> &'static str {
    rng.choice([&GAME_KEYS[..], &MOD_KEYS].concat()).unwrap()
}

/// The number of a camp, or `None` for the hall itself, and a key.
type PartId = (Option<usize>, &'static str);

/// What the player has done to one part.
#[derive(Default, Debug)]
struct History {
    set: Values,
    follows: Option<&'static str>,
    is_destroyed: bool,
    /// If it was carried off: how it was last built, which holds while its key is missing.
    carried: Option<Design>,
    is_watched: bool,
}

struct Play {
    rng: Rng,
    version: Version,
    game: Game,
    world: World,
    /// Whether each camp is in the hall.
    camps: Vec<bool>,
    parts: BTreeMap<PartId, History>,
    log: Vec<String>,
}

impl Play {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let version = Version::first(&mut rng);
        let (game, mut world) = (version.game(), World::new());
        world.spawn((name("Player"),));
        game.enter(&mut world, "hall");
        let parts = version.designs.keys().map(|key| ((None, *key), History::default())).collect();
        let log = vec![format!("seed {seed}")];
        Self { rng, version, game, world, camps: Vec::new(), parts, log }
    }

    fn is_in_hall(&self, (camp, _): PartId) -> bool {
        camp.is_none_or(|camp| self.camps[camp])
    }

    /// Whether the scene or the root that `id` was built with is in the world.
    fn is_home_live(&self, id: PartId) -> bool {
        !self.is_in_hall(id) || self.world.scene("hall").is_live()
    }

    fn find(&self, id: PartId) -> Option<Entity> {
        match id {
            (None, key) => self.world.find_authored("hall", key),
            (Some(camp), key) => {
                self.world.find_part(self.world.find_stable(&format!("camp {camp}"))?, key)
            }
        }
    }

    /// What the part is to be built as, if it is to be in the world.
    fn design(&self, id: PartId) -> Option<Design> {
        let history = &self.parts[&id];
        match &history.carried {
            _ if history.is_destroyed => None,
            // Without its root, a test cannot find a camp's part.
            Some(design) if id.0.is_none() || self.is_home_live(id) => Some(design.clone()),
            _ if self.is_home_live(id) => self.version.design(id.1),
            _ => None,
        }
    }

    fn step(&mut self) {
        let is_hall_live = self.world.scene("hall").is_live();
        match self.rng.u8(..14) {
            0..=3 => self.restart(),
            4 if is_hall_live => {
                self.log.push("leave".into());
                self.game.leave(&mut self.world, "hall");
            }
            4 | 5 if !is_hall_live => {
                self.log.push("enter".into());
                self.game.enter(&mut self.world, "hall");
            }
            6 if self.camps.len() < 3 => {
                let is_in_hall = is_hall_live && self.rng.bool();
                self.spawn_camp(is_in_hall);
            }
            _ => self.touch_a_part(),
        }
    }

    fn restart(&mut self) {
        let save = self.world.snapshot_with(SnapshotOptions::new().registry(&self.game.0));
        let save = save_tests::through_bytes(&save.unwrap());
        for _ in 0..self.rng.u8(..4) {
            self.version.patch(&mut self.rng);
        }
        let follows = Vec::from_iter(self.version.designs.values().map(|design| design.follows));
        let Version { cut, has_mod, .. } = &self.version;
        self.log.push(format!("restart: mod {has_mod}, cut {cut:?}, follows {follows:?}"));
        self.game = self.version.game();
        let (world, restored) = self.game.load(&save).unwrap();
        assert_eq!(restored.warnings(), []);
        assert!(restored.unknown().iter().all(|key| key == "mod/curse"), "{restored:?}");
        self.world = world;
        for ((_, key), history) in &mut self.parts {
            if let (Some(carried), Some(design)) = (&mut history.carried, self.version.design(key))
            {
                *carried = design;
            }
        }
    }

    fn spawn_camp(&mut self, is_in_hall: bool) {
        let number = self.camps.len();
        self.log.push(format!("camp {number}, in the hall: {is_in_hall}"));
        let root = self.game.spawn(&mut self.world, "camp", &format!("camp {number}"));
        self.world.move_to_scene(root, is_in_hall.then_some("hall"));
        self.camps.push(is_in_hall);
        for key in self.version.designs.keys() {
            self.parts.insert((Some(number), key), History::default());
        }
    }

    fn touch_a_part(&mut self) {
        let id = *self.rng.choice(self.parts.keys()).unwrap();
        let Some(design) = self.design(id) else { return };
        let entity = self.find(id).unwrap();
        let target_key = any_key(&mut self.rng);
        let target = self.design((id.0, target_key)).and(self.find((id.0, target_key)));
        let can_be_carried = self.is_in_hall(id);
        let history = self.parts.get_mut(&id).unwrap();
        match self.rng.u8(..12) {
            0 => {
                self.world.despawn(entity).unwrap();
                history.is_destroyed = true;
            }
            1 | 2 if can_be_carried => {
                self.world.move_to_scene(entity, None);
                history.carried = Some(design);
            }
            3 if !history.is_watched => {
                self.world.spawn((StableId::new(format!("watches {id:?}")), Follows(entity)));
                history.is_watched = true;
            }
            4 if target.is_some() && target_key != design.follows => {
                set(&mut self.world, entity, Follows(target.unwrap()));
                history.follows = Some(target_key);
            }
            _ => {
                let field = self.rng.choice(FIELDS).unwrap();
                let value = field.roll(&mut self.rng);
                // Setting a field back to what was built makes it follow patches again.
                if value == design.values[&field] || field == Field::Curse && !self.version.has_mod
                {
                    return;
                }
                history.set.insert(field, value);
                let mut values = values_of(&self.world, entity);
                values.insert(field, value);
                _ = self.world.remove_one::<Damage>(entity);
                _ = self.world.remove_one::<Curse>(entity);
                self.world.insert(entity, components(&values).build()).unwrap();
            }
        }
        self.log.push(format!("{id:?}: {:?}", self.parts[&id]));
    }

    fn check(&self) -> Result<(), String> {
        let mut expected_count = 0;
        for (&id, history) in &self.parts {
            let (entity, design) = (self.find(id), self.design(id));
            expected_count +=
                usize::from(design.is_some() || history.carried.is_some() && !history.is_destroyed);
            match (entity, design) {
                (Some(entity), Some(design)) => self.check_part(id, entity, design)?,
                (None, None) => {}
                (entity, _) => return Err(format!("{id:?} is {entity:?}")),
            }
        }
        match count::<Health>(&self.world) {
            found if found == expected_count => Ok(()),
            found => Err(format!("{found} parts, and not {expected_count}")),
        }
    }

    fn check_part(&self, id: PartId, entity: Entity, design: Design) -> Result<(), String> {
        let history = &self.parts[&id];
        let mut expected = design.values;
        expected.extend(history.set.clone());
        if !self.version.has_mod {
            expected.insert(Field::Curse, None);
        }
        let found = values_of(&self.world, entity);
        if found != expected {
            return Err(format!("{id:?} has {found:?}, and not {expected:?}"));
        }
        if self.version.has(id.1) && !self.world.satisfies::<&Sprite>(entity) {
            return Err(format!("{id:?} lacks its unsaved component"));
        }
        if history.is_watched {
            let watcher = self.world.find_stable(&format!("watches {id:?}")).unwrap();
            if get::<Follows>(&self.world, watcher).0 != entity {
                return Err(format!("the reference to {id:?} is lost"));
            }
        }
        let target = (id.0, history.follows.unwrap_or(design.follows));
        // A patch cannot point a camp's part at another that is away in the hall.
        if id.0.is_some() && history.carried.is_some() && history.follows.is_none() {
            return Ok(());
        }
        let follows = get::<Follows>(&self.world, entity).0;
        match self.find(target) {
            Some(target) if target == follows => Ok(()),
            // Two references to the dead cannot be told apart, so a patch may have turned this one.
            None if history.follows.is_some() || !self.world.satisfies::<&Health>(follows) => {
                Ok(())
            }
            None if self.parts[&target].carried.is_some() => Ok(()),
            _ => Err(format!("{id:?} does not follow {target:?}")),
        }
    }
}

/// `HISTORIES` asks for more of them.
#[test]
fn instances_keep_what_the_player_did_and_follow_patches_in_all_else() {
    let histories = std::env::var("HISTORIES").map_or(60, |count| count.parse().unwrap());
    // In history 223, one reference to a destroyed part is dead while another waits for it.
    // In 288, only the world outside refers to a mod's entity in the hall's record.
    // In 488, two handles wait for one part.
    for seed in [223, 288, 488].into_iter().chain(0..histories) {
        let mut play = Play::new(seed);
        for _ in 0..40 {
            play.step();
            if let Err(fault) = play.check() {
                panic!("{fault}\n{}", play.log.join("\n"));
            }
        }
    }
}
