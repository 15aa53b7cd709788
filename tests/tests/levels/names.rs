//! Entities that arrive with a `StableId` which another one has.

use super::*;

fn with_exits() -> Game {
    let exit = |damage| {
        move |build: &mut Builder| {
            let name = name(build.name());
            build.spawn("exit", (StableId::new("exit"), name, Damage(damage)));
        }
    };
    Game::new().scene("attic", exit(1)).scene("cellar", exit(2))
}

#[test]
fn two_live_scenes_with_one_name_lose_neither_entity() {
    for has_record in [false, true] {
        let (game, mut world) = (with_exits(), World::new());
        if has_record {
            game.enter(&mut world, "cellar");
            let exit = called(&world, "cellar");
            set(&mut world, exit, Damage(7));
            game.leave(&mut world, "cellar");
        }
        game.enter(&mut world, "attic");
        let restored = game.enter(&mut world, "cellar");
        let [warning] = restored.warnings() else { panic!("{restored:?}") };
        assert_eq!(warning.entity, Some(called(&world, "cellar")));
        assert!(["attic", "cellar", "exit"].iter().all(|word| warning.message.contains(word)));

        let (mut world, restored) = game.load(&game.save(&world)).unwrap();
        assert_eq!((restored.warnings(), restored.unknown()), (&[][..], &[][..]));
        assert_eq!(world.find_stable("exit"), Some(called(&world, "attic")));
        game.leave(&mut world, "attic");
        let exit = world.find_stable("exit").unwrap();
        assert_eq!(get::<Damage>(&world, exit), Damage(if has_record { 7 } else { 2 }));

        game.enter(&mut world, "attic");
        game.leave(&mut world, "attic");
        world.change_scene_with("attic", game.options()).unwrap();
        assert_eq!(world.find_stable("exit"), Some(called(&world, "attic")));
    }
}

#[test]
fn what_the_player_carries_neither_bars_a_scene_nor_destroys_its_namesake() {
    for is_authored in [false, true] {
        let (game, mut world) = (with_exits(), World::new());
        let carried = if is_authored {
            game.enter(&mut world, "attic");
            called(&world, "attic")
        } else {
            world.spawn((StableId::new("exit"),))
        };
        world.move_to_scene(carried, None);
        world.change_scene_with("cellar", game.options()).unwrap();
        assert_eq!(world.find_stable("exit"), Some(carried));
        assert_eq!(get::<Damage>(&world, called(&world, "cellar")), Damage(2));

        game.leave(&mut world, "cellar");
        world.despawn(carried).unwrap();
        game.enter(&mut world, "cellar");
        assert_eq!(world.find_stable("exit"), Some(called(&world, "cellar")));
    }
}

#[test]
fn a_name_that_a_patch_gives_twice_leaves_the_game_able_to_save() {
    let version = |id: &'static str| {
        Game::new().scene("hall", move |build| {
            build.spawn("door", (StableId::new(id), name("Door")));
        })
    };
    let (old, mut world) = (version("door"), World::new());
    old.enter(&mut world, "hall");
    world.spawn((StableId::new("gate"), name("Gate")));

    let clashing = version("gate");
    let (world, restored) = clashing.load(&old.save(&world)).unwrap();
    assert_eq!(restored.warnings().len(), 1);
    assert_eq!(world.find_stable("gate"), Some(called(&world, "Gate")));

    let (world, _) = version("portal").load(&clashing.save(&world)).unwrap();
    assert_eq!(world.find_stable("portal"), Some(called(&world, "Door")));
}

#[test]
fn a_patch_that_builds_what_the_game_used_to_spawn_gets_the_saved_entity() {
    let (old, mut world) = (Game::new().scene("hall", |_| {}), World::new());
    old.enter(&mut world, "hall");
    world.spawn((StableId::new("boss"), Damage(7)));
    let new = Game::new().scene("hall", |build| {
        let boss = build.spawn("boss", (StableId::new("boss"), Damage(1)));
        build.spawn("aide", (name("Aide"), Follows(boss)));
    });
    let (world, restored) = new.load(&old.save(&world)).unwrap();
    let boss = world.find_stable("boss").unwrap();
    assert_eq!((get(&world, boss), count::<Damage>(&world)), (Damage(7), 1));
    assert_eq!(get::<Follows>(&world, called(&world, "Aide")).0, boss);
    assert_eq!(restored.warnings().len(), 1);
}
