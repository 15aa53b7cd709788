//! A small game with all that a save can hold, and the judge of its rescued saves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hecs::{Entity, World};
use save_hecs::prelude::*;
use save_hecs::{InScene, Threads};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How the test knows an entity. These are so regular that they lie in the index.
#[derive(Saveable, Serialize, Deserialize, Clone, Copy)]
#[saveable("rescue.id")]
struct Id(u32);

/// Bytes that do not compress, and a field that instances leave to their prefab.
#[derive(Saveable, Serialize, Deserialize, Debug)]
#[saveable("rescue.loot")]
struct Loot {
    items: Vec<u8>,
    worth: u32,
}

#[derive(Saveable, Serialize, Deserialize, Debug)]
#[saveable("rescue.mood")]
struct Mood(Vec<u8>);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("rescue.target")]
struct Target {
    entity: Entity,
    reason: Vec<u8>,
}

save_hecs::register!(Arc<Vec<u16>>, "rescue.table", shared);

fn noise(seed: u32, len: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    (0..len).map(|_| random.u8(..)).collect()
}

fn loot(seed: u32, len: usize) -> Loot {
    Loot { items: noise(seed, len), worth: seed }
}

save_hecs::prefab!("rescue.sword", |build| {
    build.root((loot(1, 2),));
    Ok(())
});

save_hecs::prefab!("rescue.goblin", |build| {
    // So large that the baseline has a block of its own.
    let root = build.root((loot(2, 2), Mood(noise(2, 1500))));
    build.prefab("the-sword-of-the-goblin", "rescue.sword", (loot(3, 2),))?;
    let chief = build.named("the-hero-of-this-story");
    build.spawn("the-pet-of-the-goblin", (Target { entity: chief, reason: vec![] },));
    build.spawn("its-hat", (Target { entity: root, reason: vec![] },));
    Ok(())
});

const VASES: u32 = 3;
const LIVE_ROOM: u32 = 0;

save_hecs::scene!("room/*", |build| {
    let room: u32 = build.name()["room/".len()..].parse().unwrap();
    for vase in 0..VASES {
        let id = vase_id(room, vase);
        let len = if room == LIVE_ROOM { 600 } else { 4 };
        build.spawn(&format!("vase{vase}"), (Id(id), loot(id, len)));
    }
    Ok(())
});

fn room_name(room: u32) -> String {
    format!("room/{room:03}")
}

fn vase_id(room: u32, vase: u32) -> u32 {
    1000 * (room + 1) + vase
}

/// The room that an entity was built or spawned in.
fn room_of(id: u32) -> Option<String> {
    (id / 1000).checked_sub(1).map(room_name)
}

/// Each component of each entity by its id, as text. A reference is the id of its target.
type Values = BTreeMap<(u32, &'static str), String>;

pub struct Game {
    world: World,
    rooms: u32,
    /// What builders gave, before the player changed it.
    built: Values,
    /// The vases that were taken out of their rooms.
    carried: BTreeSet<u32>,
}

impl Game {
    /// Each room but one is stored. In each, a vase is changed, destroyed or carried off.
    pub fn new(rooms: u32) -> Self {
        let mut world = World::new();
        let hero = world.spawn((Id(0), StableId::new("the-hero-of-this-story")));
        let mut next_id = 1..;
        let mut new_id = || Id(next_id.next().unwrap());
        let mut instances = vec![world.spawn_prefab("rescue.sword", (new_id(),)).unwrap()];
        for _ in 0..30 {
            let root = world.spawn_prefab("rescue.goblin", (new_id(),)).unwrap();
            instances.push(root);
            for key in ["the-sword-of-the-goblin", "the-pet-of-the-goblin", "its-hat"] {
                let part = world.find_part(root, key).unwrap();
                world.insert_one(part, new_id()).unwrap();
                instances.push(part);
            }
        }
        let mut built = values(&world);
        for (entity, seed) in instances.into_iter().zip(100..).filter(|(_, seed)| seed % 3 > 0) {
            if let Ok(mut loot) = world.get::<&mut Loot>(entity) {
                loot.items = noise(seed, 30);
            }
        }
        let table = |seed| Vec::from_iter(noise(seed, 1100).into_iter().map(u16::from));
        let tables = [1, 2].map(table).map(Arc::new);
        for seed in 200..260 {
            let name = StableId::new(format!("villager-{:?}", noise(seed, 4)));
            let target = Target { entity: hero, reason: noise(seed, 30) };
            let table = tables[seed as usize % 2].clone();
            world.spawn((new_id(), name, loot(seed, 60), Mood(noise(seed, 150)), target, table));
        }

        let mut carried = BTreeSet::new();
        for room in (0..rooms).rev() {
            let name = room_name(room);
            world.change_scene(&name).unwrap();
            let vase = |vase| world.find_authored(&name, &format!("vase{vase}")).unwrap();
            let vases = [0, 1, 2].map(vase);
            for vase in vases {
                let id = world.get::<&Id>(vase).unwrap().0;
                built.insert((id, LOOT), format!("{:?}", *world.get::<&Loot>(vase).unwrap()));
            }
            world.get::<&mut Loot>(vases[0]).unwrap().items = noise(room, 40);
            world.despawn(vases[1]).unwrap();
            if room % 16 == 1 {
                world.move_to_scene(vases[2], None);
                carried.insert(vase_id(room, 2));
                world.spawn((new_id(), Target { entity: vases[0], reason: vec![] }));
            }
            let target = Target { entity: hero, reason: vec![] };
            world.spawn((Id(vase_id(room, VASES)), InScene::new(&*name), target));
        }
        for seed in 0..80 {
            world.scene_mut(&room_name(1)).set_flag(&format!("{:?}", noise(seed, 4)), true);
        }
        Self { world, rooms, built, carried }
    }

    /// Changes every `Mood` of a villager, and nothing else.
    pub fn play(&mut self) {
        for mood in self.world.query_mut::<&mut Mood>().with::<&StableId>() {
            mood.0[0] ^= 1;
        }
    }

    /// Changes a stored room.
    pub fn visit(&mut self, room: u32) {
        self.world.enter_scene(&room_name(room)).unwrap();
        let vase = self.world.find_authored(&room_name(room), "vase0").unwrap();
        self.world.get::<&mut Loot>(vase).unwrap().worth += 1;
        self.world.leave_scene(&room_name(room)).unwrap();
    }

    pub fn carry_off_from_the_live_room(&mut self) {
        let vase = self.world.find_authored(&room_name(LIVE_ROOM), "vase2").unwrap();
        self.world.move_to_scene(vase, None);
    }

    /// Adds a goblin to the live room and one to a stored room, and carries off the hats of both.
    pub fn rob_two_goblins(&mut self) {
        self.world.enter_scene(&room_name(1)).unwrap();
        for room in [LIVE_ROOM, 1] {
            let parts = (StableId::new(format!("robbed-{room}")), InScene::new(room_name(room)));
            let goblin = self.world.spawn_prefab("rescue.goblin", parts).unwrap();
            let hat = self.world.find_part(goblin, "its-hat").unwrap();
            self.world.move_to_scene(hat, None);
        }
        self.world.leave_scene(&room_name(1)).unwrap();
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.world.snapshot().unwrap();
        let meta = snapshot.meta_mut();
        meta.name = "Before the boss".into();
        meta.play_time = std::time::Duration::from_secs(3600);
        meta.thumbnail = Some(noise(0, 100).into());
        snapshot
    }

    /// The judge for rescues of `original`, a snapshot of this game.
    pub fn judge(&self, original: Snapshot) -> Judge {
        let handles = original.body(Threads::ONE).unwrap().world.handles().unwrap();
        let id = |bits| Some(self.world.get::<&Id>(Entity::from_bits(bits)?).ok()?.0);
        Judge {
            ids: handles.into_iter().map(id).collect(),
            truth: explore(&original, self.rooms),
            built: self.built.clone(),
            carried: self.carried.clone(),
            rooms: self.rooms,
            original,
        }
    }
}

/// Whether each of the live room's vases that were not destroyed is in it after a load.
pub fn vases_in_the_live_room(snapshot: &Snapshot) -> [bool; 2] {
    let mut world = World::new();
    world.restore(snapshot).unwrap();
    ["vase0", "vase2"].map(|key| {
        let vase = world.find_authored(&room_name(LIVE_ROOM), key).unwrap();
        world.get::<&InScene>(vase).is_ok()
    })
}

const ID: &str = "rescue.id";
const LOOT: &str = "rescue.loot";
const TARGET: &str = "rescue.target";
const DEAD: &str = "dead";

fn values(world: &World) -> Values {
    let mut values = Values::new();
    for entity in world.iter() {
        let Some(id) = entity.get::<&Id>().map(|id| id.0) else { continue };
        assert!(!values.contains_key(&(id, ID)), "there are two of entity {id}");
        let target = |target: &Target| match world.get::<&Id>(target.entity) {
            Ok(id) => format!("{} {:?}", id.0, target.reason),
            Err(_) => DEAD.to_owned(),
        };
        let components = [
            (ID, Some(String::new())),
            ("$name", entity.get::<&StableId>().map(|it| it.as_str().to_owned())),
            (LOOT, entity.get::<&Loot>().map(|it| format!("{:?}", *it))),
            ("rescue.mood", entity.get::<&Mood>().map(|it| format!("{:?}", *it))),
            ("rescue.table", entity.get::<&Arc<Vec<u16>>>().map(|it| format!("{:?}", *it))),
            (TARGET, entity.get::<&Target>().map(|it| target(&it))),
        ];
        values.extend(components.into_iter().filter_map(|(key, it)| Some(((id, key), it?))));
    }
    values
}

/// All that a player finds who loads the save, saves and loads again, and enters every room.
fn explore(snapshot: &Snapshot, rooms: u32) -> Values {
    let mut world = World::new();
    world.restore(snapshot).unwrap();
    world
        .restore(&Snapshot::from_bytes(&world.snapshot().unwrap().to_bytes().unwrap()).unwrap())
        .unwrap();
    assert_eq!(world.live_scenes(), [room_name(LIVE_ROOM)]);
    for room in (0..rooms).filter(|room| *room != LIVE_ROOM) {
        world.enter_scene(&room_name(room)).unwrap();
    }
    let mut values = values(&world);
    if world.scene(&room_name(1)).flag(&format!("{:?}", noise(0, 4))) {
        values.insert((0, "$scenes"), String::new());
    }
    values
}

pub struct Judge {
    pub original: Snapshot,
    /// By row.
    ids: Vec<Option<u32>>,
    truth: Values,
    built: Values,
    carried: BTreeSet<u32>,
    rooms: u32,
}

impl Judge {
    /// Asserts that `rescued` loads, and differs from the original in just what is listed as `lost`.
    pub fn check(&self, rescued: &Snapshot, lost: &[Value]) {
        let found = explore(rescued, self.rooms);
        let of_kind = |kind: &'static str| lost.iter().filter(move |loss| loss["kind"] == kind);
        let has = |kind| of_kind(kind).next().is_some();
        let (ours, theirs) = (rescued.meta(), self.original.meta());
        assert_eq!(ours.name != theirs.name, has("metadata"));
        assert_eq!(ours.play_time != theirs.play_time, has("times"));
        assert_eq!(ours.thumbnail != theirs.thumbnail, has("thumbnail"));

        let mut expected = self.truth.clone();
        let mut set = |place, value: Option<&String>| match value {
            Some(value) => expected.insert(place, value.clone()),
            None => expected.remove(&place),
        };
        // What a builder may give again, because a baseline or the entity's id is lost.
        let mut may_be_built = BTreeSet::new();
        for loss in of_kind("component").chain(of_kind("changes")) {
            for entity in loss["entities"].as_array().unwrap() {
                let id = self.ids[entity["row"].as_u64().unwrap() as usize].unwrap();
                let key = loss["key"].as_str().unwrap();
                if ["$part", "$prefab", "$scene"].contains(&key) {
                    continue;
                }
                let mut own = self.truth.range((id, "")..(id + 1, ""));
                let (&place, _) = own.find(|(place, _)| place.1 == key).expect("it never had that");
                let is_reset = loss["kind"] == "changes";
                set(place, is_reset.then(|| &self.built[&place]));
                may_be_built.extend((!is_reset && has("baseline")).then_some(place));
            }
        }
        if of_kind("resource").any(|loss| loss["key"] == "$scenes") {
            set((0, "$scenes"), None);
        }
        let is_lost_room = |id: u32| {
            let Some(room) = room_of(id).filter(|room| *room != room_name(LIVE_ROOM)) else {
                return false;
            };
            let in_range = |loss: &Value| {
                loss["from"].as_str().is_none_or(|from| from <= &*room)
                    && loss["before"].as_str().is_none_or(|before| &*room < before)
            };
            // The save may still have the first of a range.
            let is_there = found.contains_key(&(id / 1000 * 1000 + VASES, ID));
            of_kind("scene").any(|loss| loss["name"] == *room)
                || of_kind("scenes")
                    .any(|loss| in_range(loss) && !(is_there && loss["from"] == *room))
        };
        for room in 0..self.rooms {
            let is_unlisted =
                of_kind("baseline").any(|it| it["built_by"]["scene"] == room_name(room));
            for id in (0..=VASES).map(|vase| vase_id(room, vase)) {
                let is_destroyed = !self.truth.contains_key(&(id, ID)) && room == LIVE_ROOM;
                if is_lost_room(id) && !self.carried.contains(&id) || is_unlisted && is_destroyed {
                    let loot = self.built.get(&(id, LOOT));
                    set((id, LOOT), loot);
                    set((id, ID), loot.and(Some(&String::new())));
                    set((id, TARGET), None);
                }
            }
        }

        for place in BTreeSet::from_iter(expected.keys().chain(found.keys())) {
            let (expected, found) = (expected.get(place), found.get(place));
            let target = expected.filter(|_| place.1 == TARGET).and_then(|it| it.split_once(' '));
            let is_target_lost = target.is_some_and(|(id, _)| {
                let id = id.parse().unwrap();
                is_lost_room(id) || may_be_built.contains(&(id, ID))
            });
            let is_right = found == expected
                || found.is_some_and(|found| found == DEAD && is_target_lost)
                || may_be_built.contains(place) && found.is_some() && place.1 == ID
                || may_be_built.contains(place) && found == self.built.get(place)
                // The builder's reference is to a name, and waits if that is lost.
                || may_be_built.contains(place) && found.is_some_and(|found| found == DEAD);
            assert!(is_right, "{place:?}: expected {expected:.80?}, found {found:.80?}");
        }
    }
}

/// For each goblin that was robbed, whether each hat that refers to it is in a room.
pub fn robbed_hats(snapshot: &Snapshot) -> [Vec<bool>; 2] {
    let mut world = World::new();
    world.restore(snapshot).unwrap();
    world.enter_scene(&room_name(1)).unwrap();
    [LIVE_ROOM, 1].map(|room| {
        let goblin = world.find_stable(&format!("robbed-{room}")).unwrap();
        let mut all = world.query::<(&Target, Option<&InScene>)>();
        let hats = all.iter().filter(|(target, _)| target.entity == goblin);
        hats.map(|(_, room)| room.is_some()).collect()
    })
}
