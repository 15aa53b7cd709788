//! Builders that roll dice, within other builders and as scenes.

use std::sync::atomic::{AtomicU32, Ordering};

use super::*;

/// Every other orc has a hat, and no two have the same health. `boss` is that of one in the camp.
fn game(boss: u32) -> Game {
    let rolls = AtomicU32::new(0);
    Game::new()
        .prefab("orc", move |build| {
            let roll = rolls.fetch_add(1, Ordering::Relaxed);
            build.root((health(roll, 100),));
            if roll.is_multiple_of(2) {
                build.spawn("hat", (Damage(1),));
            }
        })
        .prefab("chief", |build| build.extend("orc").unwrap())
        .scene("camp", move |build| {
            build.prefab("cook", "orc", ()).unwrap();
            build.prefab("guard", "chief", ()).unwrap();
            build.prefab("boss", "orc", (health(boss, boss),)).unwrap();
        })
}

/// The health of each orc, and the number of hats.
fn orcs(world: &World) -> (Vec<u32>, usize) {
    let mut all = Vec::from_iter(world.query::<&Health>().iter().map(|health| health.current));
    all.sort();
    (all, count::<Damage>(world))
}

fn show_variation(game: &Game, world: &mut World) {
    for id in ["one", "two"] {
        game.spawn(world, "orc", id);
    }
}

#[test]
fn a_prefab_that_varies_is_not_rolled_again_within_a_scene() {
    for is_seen_first in [true, false] {
        let (game, mut world) = (game(500), World::new());
        if is_seen_first {
            show_variation(&game, &mut world);
        }
        game.enter(&mut world, "camp");
        if !is_seen_first {
            show_variation(&game, &mut world);
        }
        let expected = orcs(&world);
        assert!(expected.1 >= 2, "the first entry keeps the hats that it rolls");
        assert_eq!(orcs(&game.load(&game.save(&world)).unwrap().0), expected);
        game.leave(&mut world, "camp");
        for mut world in [game.load(&game.save(&world)).unwrap().0, world] {
            game.enter(&mut world, "camp");
            assert_eq!(orcs(&world), expected);
        }
    }
}

#[test]
fn a_variant_varies_where_its_prefab_was_seen_to() {
    // It reads a setting, so no number of runs during the load would show that.
    static DIFFICULTY: AtomicU32 = AtomicU32::new(1);
    let game = Game::new()
        .prefab("orc", |build| _ = build.root((Damage(DIFFICULTY.load(Ordering::Relaxed)),)))
        .prefab("chief", |build| build.extend("orc").unwrap());
    let mut world = World::new();
    game.spawn(&mut world, "chief", "chief");
    game.spawn(&mut world, "orc", "easy");
    DIFFICULTY.store(2, Ordering::Relaxed);
    game.spawn(&mut world, "orc", "hard");
    let (world, _) = game.load(&game.save(&world)).unwrap();
    assert_eq!(get::<Damage>(&world, world.find_stable("chief").unwrap()), Damage(1));
}

#[test]
fn a_patch_reaches_what_a_scene_lays_over_the_dice() {
    let (old, mut world) = (game(500), World::new());
    show_variation(&old, &mut world);
    old.enter(&mut world, "camp");
    let (world, _) = game(600).load(&old.save(&world)).unwrap();
    let boss = world.find_authored("camp", "boss").unwrap();
    assert_eq!(get::<Health>(&world, boss), health(600, 600));
}

#[test]
fn a_live_scene_that_rolls_dice_does_not_pass_for_a_patch() {
    let rolls = AtomicU32::new(0);
    let game = Game::new().scene("den", move |build| {
        let roll = rolls.fetch_add(1, Ordering::Relaxed);
        build.spawn("wolf", (health(roll, 100),));
        if roll % 2 == 1 {
            build.spawn("cub", (Damage(1),));
        }
    });
    let mut world = World::new();
    game.enter(&mut world, "den");
    let (mut world, _) = game.load(&game.save(&world)).unwrap();
    assert_eq!(orcs(&world), (vec![0], 0));
    game.leave(&mut world, "den");
    game.enter(&mut world, "den");
    assert_eq!(orcs(&world), (vec![0], 0));
}
