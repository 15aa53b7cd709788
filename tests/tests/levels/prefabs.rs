//! Instances within one version of a game.

use std::collections::{HashMap, HashSet};

use save_hecs::file::{Compression, Limits, ReadOptions, WriteOptions};
use save_hecs::{ErrorKind, Prefab, Staged};

use super::*;

#[test]
fn a_load_builds_the_prefab_and_lays_the_saved_state_over_it() {
    let mut world = World::new();
    let goblin = world.spawn_prefab("goblin", (name("Grik"),)).unwrap();
    set(&mut world, goblin, health(4, 10));
    set(&mut world, goblin, Damage(9));

    let world = reloaded(&world);
    let goblin = called(&world, "Grik");
    let sword = world.find_part(goblin, "sword").unwrap();
    assert_eq!(get::<Prefab>(&world, goblin).name(), "goblin");
    assert_eq!((get(&world, goblin), get(&world, goblin)), (health(4, 10), Damage(9)));
    assert_eq!((get(&world, goblin), get(&world, goblin)), (Sprite(1), Wields(sword)));
    assert_eq!((get(&world, sword), get(&world, sword)), (Sprite(2), Follows(goblin)));
}

#[test]
fn removed_components_and_despawned_children_stay_gone() {
    let mut world = World::new();
    let bare = world.spawn_prefab("goblin", (name("Bare"),)).unwrap();
    world.spawn_prefab("goblin", (name("Whole"),)).unwrap();
    world.remove_one::<Health>(bare).unwrap();
    world.despawn(world.find_part(bare, "sword").unwrap()).unwrap();

    let world = reloaded(&reloaded(&world));
    let (bare, whole) = (called(&world, "Bare"), called(&world, "Whole"));
    assert!(!world.satisfies::<&Health>(bare) && world.parts(bare).is_empty());
    assert!(!world.contains(get::<Wields>(&world, bare).0));
    assert!(world.satisfies::<&Health>(whole) && world.parts(whole).len() == 1);
}

#[test]
fn a_child_outlives_its_root() {
    let mut world = World::new();
    for _ in 0..2 {
        let goblin = world.spawn_prefab("goblin", ()).unwrap();
        world.despawn(goblin).unwrap();
    }
    let world = reloaded(&reloaded(&world));
    assert_eq!(
        (count::<Health>(&world), count::<Damage>(&world), count::<Sprite>(&world)),
        (0, 2, 2)
    );
}

#[test]
fn references_into_and_out_of_instances_hold() {
    let mut world = World::new();
    let [a, b] = ["A", "B"].map(|id| world.spawn_prefab("goblin", (name(id),)).unwrap());
    let [sword_a, sword_b] = [a, b].map(|root| world.find_part(root, "sword").unwrap());
    let thief = world.spawn((name("Thief"), Follows(sword_a)));
    set(&mut world, a, Follows(thief));
    set(&mut world, sword_b, Follows(a));

    let world = reloaded(&world);
    let [a, b, thief] = ["A", "B", "Thief"].map(|id| called(&world, id));
    let [sword_a, sword_b] = [a, b].map(|root| world.find_part(root, "sword").unwrap());
    let targets = [thief, a, sword_a, sword_b].map(|entity| get::<Follows>(&world, entity).0);
    assert_eq!(targets, [sword_a, thief, a, a]);
}

#[test]
fn a_builder_refers_to_a_name_that_comes_later() {
    let game = Game::new().prefab("hunter", |build| {
        let prey = build.named("player");
        build.root((Follows(prey),));
    });
    let mut world = World::new();
    game.spawn(&mut world, "hunter", "early");
    let (mut world, restored) = game.load(&game.save(&world)).unwrap();
    assert_eq!(restored.unresolved().len(), 1);
    world.spawn((StableId::new("player"),));
    game.spawn(&mut world, "hunter", "late");
    world.resolve_references().unwrap();

    for world in [game.load(&game.save(&world)).unwrap().0, world] {
        let [player, early, late] =
            ["player", "early", "late"].map(|id| world.find_stable(id).unwrap());
        assert_eq!([get::<Follows>(&world, early), get(&world, late)], [Follows(player); 2]);
    }
}

#[test]
fn prefabs_nest_and_extend() {
    let game = Game::new().prefab("rider", |build| {
        build.extend("goblin").unwrap();
        let rider = build.root((health(20, 20),));
        build.prefab("mate", "goblin", (Follows(rider),)).unwrap();
    });
    let mut world = World::new();
    game.spawn(&mut world, "rider", "rider");

    let (mut world, _) = game.load(&game.save(&world)).unwrap();
    let rider = world.find_stable("rider").unwrap();
    let mate = world.find_part(rider, "mate").unwrap();
    assert_eq!((get(&world, rider), get(&world, mate)), (health(20, 20), health(10, 10)));
    assert_eq!(world.find_part(rider, "mate/sword"), Some(get::<Wields>(&world, mate).0));
    assert_eq!((world.parts(rider).len(), world.parts(mate).len()), (3, 1));
    world.despawn_prefab(rider);
    assert_eq!(count::<Sprite>(&world), 0);
}

#[test]
fn a_live_named_instance_is_kept_with_its_children() {
    let mut world = World::new();
    let hero = world.spawn_prefab("goblin", (StableId::new("hero"),)).unwrap();
    let sword = world.find_part(hero, "sword").unwrap();
    let save = through_bytes(&world.snapshot().unwrap());
    set(&mut world, sword, Damage(0));
    set(&mut world, hero, Sprite(77));

    world.restore(&save).unwrap();
    assert_eq!((get(&world, hero), get(&world, hero)), (Sprite(77), Wields(sword)));
    assert_eq!((get(&world, sword), count::<Damage>(&world)), (Damage(3), 1));
}

#[test]
fn a_transient_child_is_rebuilt_once_and_linked() {
    let game = Game::new().prefab("torch", |build| {
        let flame = build.spawn("flame", (Sprite(1), Transient));
        build.root((Follows(flame),));
    });
    let mut world = World::new();
    let torch = game.spawn(&mut world, "torch", "torch");
    let save = game.save(&world);
    for _ in 0..2 {
        let restored = world.restore_with(&save, RestoreOptions::new().registry(&game.0)).unwrap();
        assert_eq!((count::<Sprite>(&world), restored.unresolved()), (1, &[][..]));
        assert_eq!(Some(get::<Follows>(&world, torch).0), world.find_part(torch, "flame"));
    }
}

#[test]
fn children_are_persistent_with_their_root() {
    let mut world = World::new();
    world.spawn_prefab("goblin", (Persistent,)).unwrap();
    world.spawn_prefab("goblin", ()).unwrap();
    let save = world.snapshot_with(SnapshotOptions::new().scope(Scope::persistent())).unwrap();
    assert_eq!(count::<Sprite>(&Game::new().load(&through_bytes(&save)).unwrap().0), 2);
    world.restore(&save).unwrap();
    assert_eq!(count::<Sprite>(&reloaded(&world)), 4);
}

#[test]
fn a_load_on_another_thread_builds_at_the_commit() {
    let mut world = World::new();
    world.spawn_prefab("goblin", (name("Grik"),)).unwrap();
    let staged = Staged::new(&through_bytes(&world.snapshot().unwrap()), RestoreOptions::new());
    let reserved = staged.unwrap().reserve(&mut world).unwrap();
    let decoded = std::thread::spawn(|| reserved.decode());
    world.spawn_prefab("goblin", ()).unwrap();
    decoded.join().unwrap().commit(&mut world).unwrap();
    let goblin = called(&world, "Grik");
    assert_eq!(Some(get::<Wields>(&world, goblin).0), world.find_part(goblin, "sword"));
    assert_eq!(count::<Sprite>(&world), 2);
}

#[test]
fn a_missing_prefab_is_a_named_error_or_is_kept() {
    let modded =
        |max| Game::new().prefab("wisp", move |build| _ = build.root((health(1, max), Sprite(9))));
    let mut world = World::new();
    let wisp = modded(5).spawn(&mut world, "wisp", "wisp");
    set(&mut world, wisp, health(2, 5));
    let save = modded(5).save(&world);

    let mut world = World::new();
    let error = world.restore(&save).unwrap_err();
    assert_eq!((error.kind(), world.len()), (ErrorKind::NotFound, 0));
    assert_eq!(
        error.to_string(),
        r#"the save cannot be built: the prefab "wisp" is not registered"#
    );

    let restored = world.restore_with(&save, RestoreOptions::new().keep_unknown_prefabs()).unwrap();
    assert_eq!((&*restored.unmatched()[0].name, &restored.unmatched()[0].key), ("wisp", &None));
    let (world, _) = modded(8).load(&Game::new().save(&world)).unwrap();
    let wisp = world.find_stable("wisp").unwrap();
    assert_eq!((get(&world, wisp), get(&world, wisp)), (health(2, 8), Sprite(9)));
}

#[test]
fn a_misused_builder_is_a_named_error_that_spawns_nothing() {
    type Build = fn(&mut Builder);
    let cases: [(Build, &str); 6] = [
        (
            |b| _ = (b.spawn("a", ()), b.spawn("a", ())),
            r#"the prefab "bad" spawns the key "a" twice"#,
        ),
        (|b| _ = b.entity("a"), r#"the prefab "bad" refers to the key "a", and never spawns it"#),
        (|b| _ = b.spawn("", ()), r#"the prefab "bad" uses an empty key"#),
        (|b| _ = b.prefab("again", "bad", ()), r#"the prefab "bad" contains itself"#),
        (
            |b| b.insert(Entity::DANGLING, ()),
            r#"the prefab "bad" adds components to an entity that it did not spawn"#,
        ),
        (|_| panic!("no mesh"), r#"prefab "bad": panicked: no mesh"#),
    ];
    for (build, message) in cases {
        let (game, mut world) = (Game::new().prefab("bad", build), World::new());
        let error = world.spawn_prefab_with("bad", (), game.options()).unwrap_err();
        world.flush();
        assert_eq!((&*error.to_string(), world.len()), (message, 0));
    }
    let error = World::new().spawn_prefab("gobiln", ()).unwrap_err();
    assert_eq!(error.to_string(), r#"the prefab "gobiln" is not registered"#);
    let error = Game::new().0.add_prefab("goblin", |_| Ok(())).unwrap_err();
    assert_eq!(error.to_string(), r#"the prefab "goblin" is registered twice"#);
}

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("sheet")]
struct Sheet {
    level: u8,
    story: String,
    place: (f32, bool, char),
    tags: HashSet<u16>,
    skills: HashMap<String, u64>,
    mood: Mood,
    nothings: Vec<()>,
    wide: i128,
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
enum Mood {
    Calm,
    Angry(Option<String>),
    Mixed(Box<Mood>),
}

fn sheet() -> Sheet {
    Sheet {
        level: 1,
        story: "Long ago, and far away. ".repeat(40),
        place: (0.5, true, 'é'),
        tags: (0..20).collect(),
        skills: (0..5).map(|skill| (skill.to_string(), skill)).collect(),
        mood: Mood::Angry(Some("always".into())),
        nothings: vec![(); 2],
        wide: -1,
    }
}

fn heroes() -> Game {
    Game::new().prefab("hero", |build| _ = build.root((sheet(),)))
}

#[test]
fn only_the_fields_that_differ_are_stored() {
    let (game, mut world) = (heroes(), World::new());
    for level in 0..200 {
        let hero = world.spawn_prefab_with("hero", (), game.options()).unwrap();
        world.get::<&mut Sheet>(hero).unwrap().level = level;
    }
    let options = WriteOptions { compression: Compression::None, ..WriteOptions::default() };
    let bytes = world.snapshot().unwrap().to_bytes_with(&options).unwrap();
    assert!(bytes.len() < 200 * 30, "{} bytes, and one story has 960", bytes.len());

    // What it leaves out still counts against the limit.
    let limits = Limits { decoded_bytes: 50_000, ..Limits::default() };
    let error = Snapshot::from_bytes_with(bytes, &ReadOptions { limits, ..ReadOptions::default() });
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn any_mix_of_changes_comes_back() {
    let game = heroes();
    for seed in 0..40 {
        let (mut rng, mut world) = (fastrand::Rng::with_seed(seed), World::new());
        let mut expected = Vec::new();
        for index in 0..rng.u32(1..30) {
            let mut own = sheet();
            for _ in 0..rng.u8(..3) {
                match rng.u8(..8) {
                    0 => own.level = rng.u8(..3),
                    1 => own.story.truncate(rng.usize(..3) * 480),
                    2 => own.place = (rng.f32(), rng.bool(), rng.char(..)),
                    3 => _ = own.tags.insert(rng.u16(..40)),
                    4 => _ = own.skills.insert("0".into(), rng.u64(..2)),
                    5 => {
                        own.mood =
                            (0..rng.u8(..20)).fold(Mood::Calm, |all, _| Mood::Mixed(all.into()))
                    }
                    6 => own.nothings = vec![(); rng.usize(..4)],
                    _ => own.wide = rng.i128(..),
                }
            }
            expected.push(own.clone());
            match rng.u8(..4) {
                0 => world.spawn((Damage(index), own)),
                _ => world.spawn_prefab_with("hero", (Damage(index), own), game.options()).unwrap(),
            };
        }
        // Not through JSON text, in which the order of a set shows.
        let again = |save: Snapshot| Snapshot::from_bytes(&save.to_bytes().unwrap()).unwrap();
        let (mut world, _) = game.load(&again(again(world.snapshot().unwrap()))).unwrap();
        assert_eq!(count::<Sheet>(&world), expected.len());
        for (Damage(index), sheet) in world.query_mut::<(&Damage, &Sheet)>() {
            assert_eq!(*sheet, expected[*index as usize], "seed {seed}");
        }
    }
}

struct Difficulty(u32);

impl save_hecs::Context for Difficulty {}

/// Its orcs are as healthy as the game is hard, and have a shield from difficulty 3 on.
fn scaling(max: u32) -> Game {
    Game::new().prefab("orc", move |build| {
        let difficulty = build.context::<Difficulty>().unwrap().0;
        build.root((health(difficulty, max),));
        if difficulty >= 3 {
            build.spawn("shield", (Damage(difficulty),));
        }
    })
}

fn load_at(game: &Game, save: &Snapshot, difficulty: u32) -> World {
    let (mut world, mut difficulty) = (World::new(), Difficulty(difficulty));
    let options = RestoreOptions::new().registry(&game.0).context(&mut difficulty);
    assert!(world.restore_with(save, options).unwrap().unmatched().is_empty());
    world
}

/// Each orc's health, and how many parts it has.
fn orcs(world: &World) -> Vec<(u32, u32, usize)> {
    let mut all = Vec::new();
    for (orc, health) in world.query::<(Entity, &Health)>().iter() {
        all.push((health.current, health.max, world.parts(orc).len()));
    }
    all.sort_unstable();
    all
}

#[test]
fn instances_of_a_builder_that_varies_load_as_saved_and_are_patched_elsewhere() {
    for order in [[1, 2, 3], [3, 1, 2]] {
        let (mut game, mut world) = (scaling(10), World::new());
        for difficulty in order {
            let mut difficulty = Difficulty(difficulty);
            let options = LevelOptions::new().registry(&game.0).context(&mut difficulty);
            world.spawn_prefab_with("orc", (), options).unwrap();
        }
        for (max, difficulty) in [(10, 3), (10, 1), (20, 2), (20, 4), (30, 1)] {
            let save = game.save(&world);
            game = scaling(max);
            world = load_at(&game, &save, difficulty);
            assert_eq!(orcs(&world), [(1, max, 0), (2, max, 0), (3, max, 1)], "{order:?}");
        }
    }
}

#[test]
fn an_instance_in_a_scene_that_was_left_keeps_what_its_builder_gave_then() {
    let (game, mut world) = (scaling(10), World::new());
    game.enter(&mut world, "field/1");
    let mut difficulty = Difficulty(1);
    let options = LevelOptions::new().registry(&game.0).context(&mut difficulty);
    world.spawn_prefab_with("orc", (InScene::new("field/1"),), options).unwrap();
    game.leave(&mut world, "field/1");
    let mut difficulty = Difficulty(3);
    let options = LevelOptions::new().registry(&game.0).context(&mut difficulty);
    let passing = world.spawn_prefab_with("orc", (), options).unwrap();
    world.despawn_prefab(passing);

    let mut world = load_at(&game, &game.save(&world), 3);
    let options = LevelOptions::new().registry(&game.0).context(&mut difficulty);
    world.enter_scene_with("field/1", options).unwrap();
    assert_eq!(orcs(&world), [(1, 10, 0)]);
}

#[test]
fn dice_that_happened_to_agree_at_the_spawns_are_noticed_at_the_load() {
    for ids in [&["a"][..], &["a", "b"]] {
        let rolls = std::sync::Mutex::new([vec![6, 5, 5, 5], vec![1; ids.len()]].concat());
        let game = Game::new().prefab("orc", move |build| {
            _ = build.root((health(rolls.lock().unwrap().pop().unwrap(), 9),))
        });
        let mut world = World::new();
        for id in ids {
            game.spawn(&mut world, "orc", id);
        }
        assert_eq!(orcs(&game.load(&game.save(&world)).unwrap().0), vec![(1, 9, 0); ids.len()]);
    }
}

/// Written entry by entry, as the maps of `hashlink` and `linked-hash-map` are.
#[derive(Saveable, Clone, Debug, PartialEq)]
#[saveable("turns")]
struct LinkedHashMap(Vec<(String, u32)>);

impl Serialize for LinkedHashMap {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        for (key, value) in &self.0 {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

impl<'de> serde::de::Visitor<'de> for LinkedHashMap {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for LinkedHashMap {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

#[test]
fn the_order_of_a_linked_map_is_a_change_like_any_other() {
    let turns = |all: [(&str, u32); 2]| LinkedHashMap(all.map(|(who, n)| (who.into(), n)).into());
    let version = |speed| {
        let built = turns([("orc", speed), ("elf", 1)]);
        let fight = move |build: &mut Builder| _ = build.spawn("fight", (built.clone(),));
        Game::new().prefab("duel", fight.clone()).scene("arena", fight)
    };
    let (old, mut world) = (version(1), World::new());
    old.enter(&mut world, "arena");
    old.spawn(&mut world, "duel", "duel");
    for turns in world.query_mut::<&mut LinkedHashMap>() {
        turns.0.reverse();
    }
    old.leave(&mut world, "arena");

    for speed in [1, 2] {
        let game = version(speed);
        let (mut world, _) = game.load(&old.save(&world)).unwrap();
        game.enter(&mut world, "arena");
        let found = Vec::from_iter(world.query_mut::<&LinkedHashMap>().into_iter().cloned());
        assert_eq!(found, vec![turns([("elf", 1), ("orc", speed)]); 2]);
    }
}

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("statue")]
struct Statue {
    height: u32,
    #[serde(skip)]
    mesh: u32,
}

#[test]
fn a_scenes_component_that_was_left_alone_has_the_builders_skipped_fields() {
    let game = Game::new().scene("hall", |build| {
        for key in ["stock", "hit", "raised"] {
            build.spawn(key, (name(key), Statue { height: 1, mesh: 7 }, Damage(0)));
        }
    });
    let mut world = World::new();
    game.enter(&mut world, "hall");
    let [hit, raised] = ["hit", "raised"].map(|id| called(&world, id));
    set(&mut world, hit, Damage(1));
    world.get::<&mut Statue>(raised).unwrap().height = 2;
    let (loaded, _) = game.load(&game.save(&world)).unwrap();
    game.leave(&mut world, "hall");
    game.enter(&mut world, "hall");

    for world in [loaded, world] {
        let statues =
            ["stock", "hit", "raised"].map(|id| get::<Statue>(&world, called(&world, id)));
        assert_eq!(statues.map(|statue| (statue.height, statue.mesh)), [(1, 7), (1, 7), (2, 0)]);
    }
}
