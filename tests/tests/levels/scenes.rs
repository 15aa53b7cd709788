//! Leaving and entering, within one version of a game.

use save_hecs::ErrorKind;
use save_hecs::file::{Compression, Format, Limits, ReadOptions, WriteOptions};

use super::*;

#[test]
fn a_scene_remembers_what_was_destroyed_changed_and_spawned() {
    let mut world = World::new();
    let player = world.spawn((name("Player"),));
    assert_eq!(world.enter_scene("cave").unwrap().spawned().len(), 4);
    let guard = world.find_authored("cave", "guard").unwrap();
    world.despawn(called(&world, "Rock")).unwrap();
    set(&mut world, guard, health(2, 10));
    world.spawn((name("Coin"), InScene::new("cave")));
    world.spawn_prefab("goblin", (name("Summoned"), InScene::new("cave"))).unwrap();
    world.spawn((Sprite(0), Transient, InScene::new("cave")));
    world.leave_scene("cave").unwrap();
    assert_eq!(
        (called(&world, "Player"), count::<Name>(&world), count::<Sprite>(&world)),
        (player, 1, 0)
    );

    for mut world in [reloaded(&world), world] {
        world.enter_scene("cave").unwrap();
        for world in [reloaded(&world), world] {
            let [guard, chest, summoned] =
                ["Goblin", "Chest", "Summoned"].map(|id| called(&world, id));
            assert_eq!((get(&world, guard), get(&world, guard)), (health(2, 10), Follows(chest)));
            assert_eq!(Some(get::<Wields>(&world, guard).0), world.find_part(guard, "sword"));
            assert_eq!(Some(get::<Wields>(&world, summoned).0), world.find_part(summoned, "sword"));
            assert_eq!(get::<InScene>(&world, called(&world, "Coin")).name(), "cave");
            assert_eq!((world.find_authored("cave", "rock"), count::<Sprite>(&world)), (None, 5));
        }
    }
}

#[test]
fn a_scene_with_nothing_left_stays_empty() {
    let mut world = World::new();
    world.enter_scene("field/1").unwrap();
    world.despawn(called(&world, "field/1")).unwrap();
    let mut world = reloaded(&world);
    world.leave_scene("field/1").unwrap();
    assert!(world.enter_scene("field/1").unwrap().spawned().is_empty());
}

#[test]
fn a_save_of_nothing_but_stored_scenes_is_not_called_empty() {
    let mut world = World::new();
    world.enter_scene("cave").unwrap();
    world.leave_scene("cave").unwrap();
    let restored = World::new().restore(&world.snapshot().unwrap()).unwrap();
    assert!(restored.warnings().is_empty(), "{:?}", restored.warnings());
}

#[test]
fn flags_counters_and_the_visited_mark_are_saved_and_replaced_by_a_load() {
    let mut world = World::new();
    let before = world.snapshot().unwrap();
    world.change_scene("cave").unwrap();
    world.scene_mut("cave").set_flag("lit", true);
    world.change_scene("field/1").unwrap();
    assert_eq!(world.scene_mut("field/2").add("rumours", -3), -3);

    let mut world = reloaded(&world);
    let (cave, far) = (world.scene("cave"), world.scene("field/2"));
    assert!(cave.flag("lit") && cave.is_visited() && !cave.is_live() && !far.is_visited());
    assert_eq!((far.counter("rumours"), world.live_scenes()), (-3, vec!["field/1".to_owned()]));

    world.restore(&before).unwrap();
    assert!(!world.scene("cave").is_visited());
    assert_eq!(world.len(), 1, "only the transient entity is left");
}

#[test]
fn a_quickload_across_a_door_duplicates_nothing() {
    for scope in [Scope::default(), Scope::persistent()] {
        let mut world = World::new();
        world.enter_scene("cave").unwrap();
        let save = world.snapshot_with(SnapshotOptions::new().scope(scope)).unwrap();
        world.despawn(called(&world, "Rock")).unwrap();
        world.change_scene("field/1").unwrap();
        world.spawn((Sprite(0), Transient, InScene::new("field/1")));

        world.restore(&save).unwrap();
        assert_eq!((world.live_scenes(), count::<Sprite>(&world)), (vec!["cave".to_owned()], 4));
        world.change_scene("field/1").unwrap();
        world.change_scene("cave").unwrap();
        assert_eq!(count::<Sprite>(&world), 4);
    }
}

#[test]
fn a_record_holds_only_what_differs_and_passes_on_as_it_is() {
    let game = Game::new().scene("forest", |build| {
        let mut rng = fastrand::Rng::with_seed(1);
        (0..2000).for_each(|key| _ = build.spawn(&key.to_string(), (Damage(rng.u32(..)),)));
    });
    let mut world = World::new();
    game.enter(&mut world, "forest");
    let tree = world.find_authored("forest", "7").unwrap();
    set(&mut world, tree, name("Oak"));
    game.leave(&mut world, "forest");
    let bytes = game.save(&world).to_bytes().unwrap();
    assert!(bytes.len() < 1500, "{} bytes", bytes.len());

    // A game without its types could not decode it, and an uncompressed file leaves it compressed.
    let mut other = Registry::new();
    other.register(Health::REGISTRATION).unwrap();
    let (other, plain) =
        (Game(other), WriteOptions { compression: Compression::None, ..WriteOptions::default() });
    let save = other.save(&other.load(&Snapshot::from_bytes(&bytes).unwrap()).unwrap().0);
    let record = save
        .body(save_hecs::Threads::ONE)
        .unwrap()
        .stored
        .view()
        .get("forest")
        .unwrap()
        .unwrap()
        .bytes()
        .unwrap();
    for file in [bytes, save.to_bytes_with(&plain).unwrap()] {
        assert!(file.windows(record.len()).any(|window| window == record));
    }
    let (mut world, _) = game.load(&save).unwrap();
    assert_eq!(game.enter(&mut world, "forest").spawned().len(), 2000);
    assert_eq!(world.find_authored("forest", "7"), Some(called(&world, "Oak")));
}

#[test]
fn a_wrong_call_is_a_named_error_that_changes_nothing() {
    let mut world = World::new();
    world.enter_scene("cave").unwrap();
    let save = world.snapshot().unwrap();
    let rootless = Game::new().scene("bad", |build| _ = build.root(()));
    let errors = [
        (world.enter_scene("cave").err(), r#"the scene "cave" is live"#),
        (world.change_scene("cove").err(), r#"the scene "cove" is not registered"#),
        (world.leave_scene("field/1").err(), r#"the scene "field/1" is not live"#),
        (world.merge(&save).err(), r#"the world and the snapshot both have the scene "cave""#),
        (
            world.change_scene_with("bad", rootless.options()).err(),
            r#"the scene "bad" has no root; give each entity a key with `spawn`"#,
        ),
    ];
    errors.into_iter().for_each(|(error, message)| assert_eq!(error.unwrap().to_string(), message));
    assert_eq!(world.snapshot().unwrap().to_bytes().unwrap(), save.to_bytes().unwrap());

    (0..2).for_each(|_| _ = world.spawn((StableId::new("twin"), InScene::new("cave"))));
    assert_eq!(world.leave_scene("cave").unwrap_err().kind(), ErrorKind::DuplicateId);
    assert!(world.scene("cave").is_live() && count::<InScene>(&world) == 6);
}

#[test]
fn what_a_live_scene_was_built_from_counts_against_the_limit() {
    let game = Game::new().scene("library", |build| {
        build.spawn("book", (name(&"a".repeat(30_000)),));
    });
    for (copies, limit) in [(0, 20_000), (3, 100_000)] {
        let mut world = World::new();
        let book = game.enter(&mut world, "library").spawned()[0];
        set(&mut world, book, name("burnt"));
        let part = get::<save_hecs::Part>(&world, book);
        (0..copies).for_each(|_| _ = world.spawn((part.clone(),)));
        for format in [Format::Binary, Format::Json] {
            let options = WriteOptions { format, ..WriteOptions::default() };
            let bytes = game.save(&world).to_bytes_with(&options).unwrap();
            let load = |decoded_bytes| {
                let limits = Limits { decoded_bytes, ..Limits::default() };
                let options = ReadOptions { limits, ..ReadOptions::default() };
                game.load(&Snapshot::from_bytes_with(bytes.clone(), &options)?).map(drop)
            };
            assert_eq!(load(limit).unwrap_err().kind(), ErrorKind::Limit, "{copies} {format:?}");
            load(2 * limit).unwrap();
        }
    }
}

#[test]
fn a_prefab_moves_with_the_parts_that_are_still_with_it() {
    let mut world = World::new();
    ["cave", "field/1"].into_iter().for_each(|scene| _ = world.enter_scene(scene).unwrap());
    let robbed = world.spawn_prefab("goblin", (name("Robbed"), InScene::new("cave"))).unwrap();
    world.move_to_scene(world.find_part(robbed, "sword").unwrap(), None);
    for goblin in [robbed, called(&world, "Goblin")] {
        world.move_to_scene(goblin, Some("field/1"));
    }
    world.leave_scene("cave").unwrap();
    assert_eq!(count::<Damage>(&world), 2);
    world.leave_scene("field/1").unwrap();
    assert_eq!(count::<Damage>(&world), 1);

    let mut world = reloaded(&world);
    ["field/1", "cave"].into_iter().for_each(|scene| _ = world.enter_scene(scene).unwrap());
    assert_eq!(count::<Damage>(&world), 2);
    for goblin in ["Robbed", "Goblin"].map(|id| called(&world, id)) {
        let sword = world.find_part(goblin, "sword").unwrap();
        assert_eq!((get(&world, sword), get(&world, sword)), (Follows(goblin), Sprite(2)));
    }
}
