//! Prefabs and scenes together with what a game keeps outside its world.

use save_hecs::migrate::Migration;
use save_hecs::{Context, Registration, Staged};

use super::*;

#[test]
fn state_and_a_resource_that_nobody_took_find_their_targets_in_a_stored_scene() {
    #[derive(SavedState)]
    struct Quest {
        #[saveable("quest/goal")]
        goal: Entity,
    }

    let mut world = World::new();
    world.enter_scene("cave").unwrap();
    let (quest, marker) =
        (Quest { goal: called(&world, "Chest") }, Follows(called(&world, "Rock")));
    world.leave_scene("cave").unwrap();
    let mut save = world.snapshot_with(SnapshotOptions::new().state(&quest).resource(&marker));

    for _ in 0..2 {
        let (mut world, mut quest) = (World::new(), None::<Quest>);
        let options = RestoreOptions::new().state(&mut quest);
        let restored = world.restore_with(&through_bytes(&save.unwrap()), options).unwrap();
        let quest = quest.unwrap();
        let marker = *restored.resource::<Follows>().unwrap();
        world.enter_scene("cave").unwrap();
        assert_eq!((quest.goal, marker.0), (called(&world, "Chest"), called(&world, "Rock")));

        let refused = world.spawn_prefab_with("goblin", (), LevelOptions::new().state(&quest));
        assert!(refused.unwrap_err().to_string().contains("`state`"));

        // With no handle to spare, only those that saved data holds are kept.
        let options = LevelOptions::new().most_parked(0).state(&quest);
        world.leave_scene_with("cave", options).unwrap();
        save = world.snapshot_with(SnapshotOptions::new().state(&quest));
    }
}

#[test]
fn a_named_part_that_a_patch_made_transient_does_not_lose_its_saved_values() {
    let before = Game::new().scene("yard", |build| {
        build.spawn("well", (StableId::new("well"), Damage(0)));
    });
    let after = Game::new().scene("yard", |build| {
        build.spawn("well", (StableId::new("well"), Damage(0), Transient));
    });
    let mut world = World::new();
    before.enter(&mut world, "yard");
    let well = world.find_stable("well").unwrap();
    set(&mut world, well, Damage(5));
    let save = before.save(&world);

    for is_live in [false, true] {
        let mut world = World::new();
        if is_live {
            after.enter(&mut world, "yard");
        }
        world.restore_with(&save, RestoreOptions::new().registry(&after.0)).unwrap();
        assert_eq!(count::<StableId>(&world), 1, "live: {is_live}");

        // The next save still has them, as the earlier game shows.
        let (world, _) = before.load(&after.save(&world)).unwrap();
        let damage = get::<Damage>(&world, world.find_stable("well").unwrap());
        assert_eq!(damage, Damage(5), "live: {is_live}");
    }
}

#[test]
fn a_step_with_the_context_reaches_baselines_and_stored_scenes() {
    struct Rate(u32);
    impl Context for Rate {}

    let version = |price: u32, version| {
        let mut game = Game::new()
            .prefab("coin", move |build| _ = build.root((price,)))
            .scene("bank", |build| _ = build.spawn("vault", (name("Vault"), 0u32)));
        game.0.register(Registration::of::<u32>("price").version(version)).unwrap();
        game
    };
    let old = version(1, 1);
    let mut world = World::new();
    old.spawn(&mut world, "coin", "coin");
    old.enter(&mut world, "bank");
    let vault = called(&world, "Vault");
    set(&mut world, vault, 7u32);
    old.leave(&mut world, "bank");

    let mut new = version(25, 2);
    let step = |old: u32, rate: &Rate| Ok(old * rate.0);
    new.0.add_migration(Migration::component_with("price", 2, "", step)).unwrap();
    let staged = Staged::new(&old.save(&world), RestoreOptions::new().registry(&new.0)).unwrap();
    let mut world = World::new();
    let decoded = staged.reserve(&mut world).unwrap().decode();
    decoded.commit_with(&mut world, &mut Rate(10)).unwrap();
    assert_eq!(get::<u32>(&world, world.find_stable("coin").unwrap()), 25, "the patch reaches it");

    world.enter_scene_with("bank", new.options()).unwrap_err();
    world.enter_scene_with("bank", new.options().context(&mut Rate(10))).unwrap();
    assert_eq!(get::<u32>(&world, called(&world, "Vault")), 70);
}
