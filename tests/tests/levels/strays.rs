//! References between the parts of a prefab instance or a scene that are spread over several scenes.

use save_hecs::Missing;
use save_hecs::migrate::Migration;

use super::crossing::Grudge;
use super::*;

/// A camp whose guard follows the part `target`. Only some versions have a banner.
fn camp(target: &'static str) -> Game {
    Game::new().prefab("camp", move |build| {
        for key in ["crown", "ring"].into_iter().chain((target == "banner").then_some(target)) {
            build.spawn(key, (name(key),));
        }
        let target = build.entity(target);
        build.spawn("guard", (name("guard"), Follows(target), Wields(target)));
    })
}

const PLACES: [Option<&str>; 3] = [None, Some("field/1"), Some("field/2")];

/// A world whose fields have been left, with the root, the guard and the others in these places.
fn spread(game: &Game, [root, guard, others]: [Option<&str>; 3], has_root: bool) -> World {
    let mut world = World::new();
    for field in ["field/1", "field/2"] {
        game.enter(&mut world, field);
    }
    let camp = game.spawn(&mut world, "camp", "camp");
    world.move_to_scene(camp, root);
    for (key, place) in [("guard", guard), ("crown", others), ("ring", others)] {
        world.move_to_scene(called(&world, key), place);
    }
    if !has_root {
        world.despawn(camp).unwrap();
    }
    for field in ["field/1", "field/2"] {
        game.leave(&mut world, field);
    }
    world
}

fn restarted(from: &Game, world: &World, to: &Game) -> World {
    let save = world.snapshot_with(SnapshotOptions::new().registry(&from.0)).unwrap();
    let (world, restored) = to.load(&save).unwrap();
    assert_eq!(restored.unresolved(), []);
    world
}

#[test]
fn a_patch_reaches_a_part_wherever_it_and_its_root_are() {
    let old = camp("crown");
    for (target, has_root) in [("ring", true), ("ring", false), ("banner", true)] {
        let new = camp(target);
        // The two fields are alike, so the root need not be in the second.
        for places in (0..18).map(|n| [PLACES[n / 9], PLACES[n / 3 % 3], PLACES[n % 3]]) {
            let mut world = restarted(&old, &spread(&old, places, has_root), &new);
            new.enter(&mut world, "field/2");
            let mut world = restarted(&new, &world, &new);
            assert_eq!(new.enter(&mut world, "field/1").warnings(), []);
            let (guard, expected) = (called(&world, "guard"), called(&world, target));
            assert_eq!(
                (get(&world, guard), get(&world, guard)),
                (Follows(expected), Wields(expected)),
                "{target} in {places:?}, with a root: {has_root}"
            );
        }
    }
}

#[test]
fn a_reference_that_the_player_turned_to_another_instance_is_not_patched() {
    let (old, new) = (camp("crown"), camp("ring"));
    let mut world = World::new();
    old.enter(&mut world, "field/1");
    let [own, other] = ["own", "other"].map(|id| old.spawn(&mut world, "camp", id));
    let crowns = [own, other].map(|root| world.find_part(root, "crown").unwrap());
    for crown in crowns {
        world.move_to_scene(crown, Some("field/1"));
    }
    let guard = world.find_part(own, "guard").unwrap();
    set(&mut world, guard, Follows(crowns[1]));
    old.leave(&mut world, "field/1");

    let (mut world, _) = new.load(&old.save(&world)).unwrap();
    new.enter(&mut world, "field/1");
    let part = |id, key| world.find_part(world.find_stable(id).unwrap(), key).unwrap();
    assert_eq!(get::<Follows>(&world, part("own", "guard")).0, part("other", "crown"));
    assert_eq!(get::<Follows>(&world, part("other", "guard")).0, part("other", "ring"));
}

#[test]
fn a_patch_finds_a_stored_part_under_its_new_names() {
    let old = camp("crown");
    let mut new = Game::new().prefab("fort", |build| {
        build.spawn("crown", (name("crown"),));
        let band = build.spawn("band", (name("ring"),));
        build.spawn("guard", (name("guard"), Follows(band)));
    });
    let step = Migration::save(1, "camps are forts", |save| {
        save.rename_prefab("camp", "fort")?;
        Ok(save.rename_prefab_key("fort", "ring", "band")?)
    });
    new.0.add_migration(step).unwrap();
    let mut world = restarted(&old, &spread(&old, [None, None, Some("field/1")], true), &new);
    new.enter(&mut world, "field/1");
    assert_eq!(get::<Follows>(&world, called(&world, "guard")).0, called(&world, "ring"));
}

#[test]
fn a_reference_that_a_patch_makes_to_a_destroyed_part_is_lost_like_any_other() {
    let version = |is_patched| {
        Game::new().prefab("camp", move |build| {
            let ring = build.spawn("ring", (name("ring"),));
            if is_patched {
                build.root((Follows(ring), Grudge(ring)));
                build.spawn("spy", (Follows(ring), Grudge(ring)));
            }
        })
    };
    let (old, mut world) = (version(false), World::new());
    old.spawn(&mut world, "camp", "camp");
    world.despawn(called(&world, "ring")).unwrap();

    let (world, restored) = version(true).load(&old.save(&world)).unwrap();
    assert_eq!((count::<Follows>(&world), count::<Grudge>(&world)), (2, 0));
    let camp = world.find_stable("camp").unwrap();
    for owner in [camp, world.find_part(camp, "spy").unwrap()] {
        let listed = restored.unresolved().iter().filter(|it| it.owner == Some(owner));
        let mut listed = Vec::from_iter(listed.map(|it| (&*it.component, it.target.clone())));
        listed.sort_by_key(|(component, _)| *component);
        assert_eq!(listed, [("follows", Missing::Lost), ("grudge", Missing::ComponentDropped)]);
    }
}

#[test]
fn an_exact_load_keeps_the_strays_and_the_handle_of_a_part_that_is_yet_to_be_built() {
    let old = camp("crown");
    let world = spread(&old, [Some("field/1"), None, Some("field/1")], true);
    let save = world.snapshot_with(SnapshotOptions::new().registry(&old.0).exact()).unwrap();
    for target in ["crown", "ring", "banner"] {
        let (new, mut world) = (camp(target), World::new());
        let options = RestoreOptions::new().registry(&new.0).exact();
        assert_eq!(world.restore_with(&through_bytes(&save), options).unwrap().unresolved(), []);
        let followed = get::<Follows>(&world, called(&world, "guard")).0;
        assert!((0..8).all(|_| world.spawn((Damage(0),)).id() != followed.id()), "{target}");
        new.enter(&mut world, "field/1");
        assert_eq!(called(&world, target), followed);
    }
}

#[test]
fn a_scenes_builder_gets_the_handle_of_its_entity_that_is_stored_with_another_scene() {
    let game = Game::new().scene("hall", |build| {
        let crown = build.spawn("crown", (name("crown"),));
        build.spawn("guard", (name("guard"), Wields(crown)));
    });
    for (is_left, is_loaded) in [(true, false), (false, true), (true, true)] {
        let mut world = World::new();
        game.enter(&mut world, "hall");
        game.enter(&mut world, "field/1");
        world.move_to_scene(called(&world, "crown"), Some("field/1"));
        game.leave(&mut world, "field/1");
        if is_left {
            game.leave(&mut world, "hall");
        }
        if is_loaded {
            world = restarted(&game, &world, &game);
        }
        if is_left {
            game.enter(&mut world, "hall");
        }
        game.enter(&mut world, "field/1");
        assert_eq!(get::<Wields>(&world, called(&world, "guard")).0, called(&world, "crown"));
    }
}

#[test]
fn only_a_game_begun_with_version_0_1_searches_its_records_for_a_part() {
    let version = |is_patched| {
        Game::new().scene("barn", move |build| {
            let [hay, cow] = ["hay", "cow"].map(|key| build.spawn(key, (name(key),)));
            if is_patched {
                build.insert(cow, (Follows(hay),));
            }
        })
    };
    let (first, mut world) = (version(false), World::new());
    first.enter(&mut world, "barn");
    first.enter(&mut world, "field/1");
    world.move_to_scene(called(&world, "hay"), Some("field/1"));
    first.leave(&mut world, "field/1");
    let text = save_tests::to_json(&first.save(&world));

    // Version 0.1 listed neither strays nor the versions of nested types.
    let [mut second, mut third] = [false, true].map(version);
    for game in [&mut second, &mut third] {
        let step = Migration::save(1, "Forget the strays", |save| {
            save.remove_all("$strays");
            save.remove_all("$parked");
            Ok(())
        });
        game.0.add_migration(step).unwrap();
    }
    for is_old in [false, true] {
        let text = if is_old { text.replace("\"$nested\"", "\"unused\"") } else { text.clone() };
        let (world, _) = second.load(&Snapshot::from_bytes(text.as_bytes()).unwrap()).unwrap();
        let (mut world, restored) = third.load(&second.save(&world)).unwrap();
        assert_eq!(restored.unresolved()[0].target == Missing::Lost, !is_old);
        third.enter(&mut world, "field/1");
        let followed = get::<Follows>(&world, called(&world, "cow")).0;
        assert_eq!(followed == called(&world, "hay"), is_old);
    }
}
