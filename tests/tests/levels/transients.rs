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
fn a_patched_reference_to_a_destroyed_part_is_lost_once_its_scene_is_live() {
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
    assert!(matches!(targets(&restored)[..], [Missing::Waiting(_)]));
    assert_eq!(targets(&new.enter(&mut world, "barn")), [Missing::Lost]);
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
