//! Authored entities that a load builds anew, and references that cannot reach their target.

use save_hecs::Missing;

use super::*;

fn rooms() -> Game {
    Game::new().scene("room/*", |build| {
        build.spawn("exit", (StableId::new("exit"), name(build.name())));
        build.spawn("spark", (Transient, Sprite(1)));
        build.spawn("lamp", (Transient, StableId::new("lamp")));
    })
}

fn quickload(game: &Game, world: &mut World, save: &Snapshot) -> Restored {
    world.restore_with(save, RestoreOptions::new().registry(&game.0)).unwrap()
}

#[test]
fn a_quickload_does_not_take_one_rooms_exit_for_anothers() {
    let (game, mut world) = (rooms(), World::new());
    game.enter(&mut world, "room/a");
    let (save, own) = (game.save(&world), world.find_stable("exit").unwrap());
    assert_eq!(quickload(&game, &mut world, &save).kept(), [own]);

    world.change_scene_with("room/b", game.options()).unwrap();
    let other = world.find_stable("exit").unwrap();
    set(&mut world, other, Sprite(7));
    quickload(&game, &mut world, &save);
    assert!(!world.contains(other));
    assert!(!world.satisfies::<&Sprite>(called(&world, "room/a")));
}

#[test]
fn a_transient_part_that_is_carried_off_is_not_built_again() {
    let (game, mut world) = (rooms(), World::new());
    game.enter(&mut world, "room/a");
    let spark = world.find_authored("room/a", "spark").unwrap();
    world.move_to_scene(spark, None);
    game.leave(&mut world, "room/a");
    game.enter(&mut world, "room/a");
    assert_eq!((count::<Sprite>(&world), world.contains(spark)), (1, true));
}

#[test]
fn a_reference_to_a_transient_part_leads_to_the_one_that_a_load_builds() {
    for key in ["spark", "lamp"] {
        let (game, mut world) = (rooms(), World::new());
        game.enter(&mut world, "room/a");
        world.spawn((name("Moth"), Follows(world.find_authored("room/a", key).unwrap())));
        let save = game.save(&world);
        for mut world in [World::new(), world] {
            assert!(quickload(&game, &mut world, &save).unresolved().is_empty());
            let followed = get::<Follows>(&world, called(&world, "Moth")).0;
            assert_eq!(Some(followed), world.find_authored("room/a", key), "{key}");
        }
    }
}

#[test]
fn a_patched_reference_to_a_destroyed_part_is_lost_whether_or_not_its_scene_is_live() {
    let version = |is_patched| {
        Game::new().scene("barn", move |build| {
            let (hay, cow) =
                (build.spawn("hay", (name("Hay"),)), build.spawn("cow", (name("Cow"),)));
            if is_patched {
                build.insert(cow, (Follows(hay),));
            }
        })
    };
    let (old, new, mut world) = (version(false), version(true), World::new());
    old.enter(&mut world, "barn");
    world.despawn(called(&world, "Hay")).unwrap();
    world.move_to_scene(called(&world, "Cow"), None);
    let targets = |restored: &Restored| {
        Vec::from_iter(restored.unresolved().iter().map(|reference| reference.target.clone()))
    };
    assert_eq!(targets(&new.load(&old.save(&world)).unwrap().1), [Missing::Lost]);

    old.leave(&mut world, "barn");
    let (mut world, restored) = new.load(&old.save(&world)).unwrap();
    assert_eq!(targets(&restored), [Missing::Lost]);
    assert_eq!(targets(&new.enter(&mut world, "barn")), []);
}

#[test]
fn a_dead_reference_of_the_players_stays_while_the_builders_target_is_in_a_stored_scene() {
    let version = |food: &'static str| {
        Game::new().scene("barn", move |build| {
            for key in ["hay", "oats", "apple"] {
                build.spawn(key, (name(key),));
            }
            let food = build.entity(food);
            build.spawn("cow", (name("cow"), Follows(food)));
        })
    };
    let (old, new) = (version("hay"), version("oats"));
    for (eaten, place_of_hay) in [("apple", "barn"), ("apple", "field/1"), ("hay", "barn")] {
        let mut world = World::new();
        old.enter(&mut world, "barn");
        old.enter(&mut world, "field/1");
        let [cow, hay, food] = ["cow", "hay", eaten].map(|id| called(&world, id));
        world.move_to_scene(cow, None);
        world.move_to_scene(hay, Some(place_of_hay));
        set(&mut world, cow, Follows(food));
        world.despawn(food).unwrap();
        old.leave(&mut world, "barn");
        old.leave(&mut world, "field/1");

        let (mut world, _) = new.load(&old.save(&world)).unwrap();
        new.enter(&mut world, "barn");
        let followed = get::<Follows>(&world, called(&world, "cow")).0;
        match eaten {
            "hay" => assert_eq!(followed, called(&world, "oats")),
            _ => assert!(!world.contains(followed), "{place_of_hay}"),
        }
    }
}

/// A game whose torches have a flame under `key`, if any, and smoke that has a name.
fn torches(key: Option<&'static str>) -> Game {
    Game::new().prefab("torch", move |build| {
        build.root((Damage(1),));
        build.spawn("smoke", (Transient, StableId::new("smoke")));
        if let Some(key) = key {
            build.spawn(key, (Transient, Sprite(1)));
        }
    })
}

#[test]
fn a_reference_to_a_prefabs_transient_part_leads_to_the_one_that_a_load_builds() {
    for key in ["flame", "smoke"] {
        let (game, mut world) = (torches(Some("flame")), World::new());
        let torch = game.spawn(&mut world, "torch", "torch");
        let part = world.find_part(torch, key).unwrap();
        world.spawn((name("Moth"), Follows(part)));
        game.enter(&mut world, "cave");
        world.spawn((name("Bat"), Follows(part), InScene::new("cave")));
        game.leave(&mut world, "cave");
        let save = game.save(&world);
        assert_eq!(save.lost_references().unwrap(), []);
        for mut world in [World::new(), world] {
            assert_eq!(quickload(&game, &mut world, &save).unresolved(), []);
            game.enter(&mut world, "cave");
            let part = world.find_part(world.find_stable("torch").unwrap(), key).unwrap();
            for follower in ["Moth", "Bat"] {
                assert_eq!(
                    get::<Follows>(&world, called(&world, follower)),
                    Follows(part),
                    "{key}"
                );
            }
        }
    }
}

#[test]
fn such_a_reference_follows_a_new_key_and_is_lost_with_the_part() {
    let (old, mut world) = (torches(Some("flame")), World::new());
    let torch = old.spawn(&mut world, "torch", "torch");
    world.spawn((name("Moth"), Follows(world.find_part(torch, "flame").unwrap())));
    let save = old.save(&world);

    let mut new = torches(Some("fire"));
    let step = save_hecs::migrate::Migration::save(1, "The flame is a fire", |save| {
        Ok(save.rename_prefab_key("torch", "flame", "fire")?)
    });
    new.0.add_migration(step).unwrap();
    let (world, _) = new.load(&save).unwrap();
    let fire = world.find_part(world.find_stable("torch").unwrap(), "fire").unwrap();
    assert_eq!(get::<Follows>(&world, called(&world, "Moth")), Follows(fire));

    let (_, restored) = torches(None).load(&save).unwrap();
    let targets = Vec::from_iter(restored.unresolved().iter().map(|it| it.target.clone()));
    assert_eq!(targets, [Missing::Lost]);
}

#[test]
fn linking_a_reference_keeps_the_skipped_fields_of_an_enum() {
    #[derive(Saveable, Serialize, Deserialize)]
    #[saveable("errand")]
    enum Errand {
        Rest(#[serde(skip)] u32),
        Visit {
            host: Entity,
            #[serde(skip)]
            steps: u32,
        },
    }
    let game = Game::new().prefab("guest", |build| {
        let host = build.named("host");
        build.root((Errand::Visit { host, steps: 3 },));
        build.spawn("dog", (Errand::Rest(1),));
    });
    let mut world = World::new();
    let guest = game.spawn(&mut world, "guest", "guest");
    let arrived = world.spawn((StableId::new("host"),));
    world.resolve_references().unwrap();
    let errand = world.get::<&Errand>(guest).unwrap();
    assert!(matches!(*errand, Errand::Visit { host, steps: 3 } if host == arrived));
}
