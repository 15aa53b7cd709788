//! Migrations reach instances, their baselines, unloaded scenes and records that match nothing.

use save_hecs::migrate::Migration;
use save_hecs::{Registration, WarningKind};

use super::*;

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
struct Life {
    now: u32,
    most: u32,
}

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
struct Renamed {
    now: u32,
    #[serde(alias = "most")]
    limit: u32,
    #[serde(default)]
    armour: u32,
}

/// A game whose trolls have `life`, and whose den has these.
fn trolls<T: Component + Copy>(of: Registration, life: T, keys: &'static [&str]) -> Game {
    let mut game = Game::new().prefab("troll", move |build| _ = build.root((life,)));
    game.0.register(of).unwrap();
    game.scene("den", |build| {
        keys.iter().for_each(|key| _ = build.prefab(key, "troll", (name(key),)))
    })
}

const LIFE: Registration = Registration::of::<Life>("life");
const BOTH: &[&str] = &["hurt", "whole"];

/// Health is ten times what it was, by a step of the component or of the save.
fn times_ten(is_typed: bool, most: u32, keys: &'static [&str]) -> Game {
    let mut game = trolls(LIFE.version(1 + u32::from(is_typed)), Life { now: most, most }, keys);
    let scale = |old: Life| Life { now: old.now * 10, most: old.most * 10 };
    let step = match is_typed {
        true => Migration::component("life", 2, "times ten", move |old| Ok(scale(old))),
        false => Migration::save(1, "times ten", move |save| {
            Ok(save.edit(("life", 1), |life| {
                *life = save_hecs::migrate::SavedValue::new(scale(life.to()?))?;
                Ok(())
            })?)
        }),
    };
    game.0.add_migration(step).unwrap();
    game
}

/// A save with a hurt and a whole troll: as instances, in a live den, or in one that was left.
fn old_save(place: &str) -> Snapshot {
    let (old, mut world) = (trolls(LIFE, Life { now: 10, most: 10 }, BOTH), World::new());
    match place {
        "prefab" => BOTH
            .iter()
            .for_each(|id| _ = world.spawn_prefab_with("troll", (name(id),), old.options())),
        _ => _ = old.enter(&mut world, "den"),
    }
    world.get::<&mut Life>(called(&world, "hurt")).unwrap().now = 3;
    if place == "left" {
        old.leave(&mut world, "den");
    }
    old.save(&world)
}

fn lives<T: Component + Copy>(game: &Game, save: &Snapshot) -> [T; 2] {
    let (mut world, _) = game.load(save).unwrap();
    if world.scene("den").is_visited() && !world.scene("den").is_live() {
        game.enter(&mut world, "den");
    }
    ["hurt", "whole"].map(|id| get(&world, called(&world, id)))
}

#[test]
fn health_times_ten_scales_exactly_once() {
    for place in ["prefab", "live", "left"] {
        for (is_typed, most) in [(true, 100), (false, 100), (true, 120), (false, 120)] {
            let (game, mut save) = (times_ten(is_typed, most, BOTH), old_save(place));
            for _ in 0..2 {
                assert_eq!(
                    lives::<Life>(&game, &save),
                    [Life { now: 30, most }, Life { now: most, most }],
                    "{place}"
                );
                save = game.save(&game.load(&save).unwrap().0);
            }
        }
    }
}

#[test]
fn a_record_that_matches_nothing_is_migrated_once_too() {
    for is_typed in [true, false] {
        let mut save = old_save("live");
        // It is hidden before the migration ships, and stays so until after.
        for game in [trolls(LIFE, Life { now: 10, most: 10 }, &[]), times_ten(is_typed, 100, &[])] {
            let (world, restored) = game.load(&save).unwrap();
            assert_eq!((count::<Life>(&world), restored.unmatched().len()), (0, 1));
            save = game.save(&world);
        }
        assert_eq!(
            lives::<Life>(&times_ten(is_typed, 100, BOTH), &save)[0],
            Life { now: 30, most: 100 }
        );
    }
}

#[test]
fn renamed_and_added_fields_follow_the_patch() {
    let troll = Renamed { now: 20, limit: 20, armour: 5 };
    let game = trolls(Registration::of::<Renamed>("vigour").aliases(&["life"]), troll, BOTH);
    for place in ["prefab", "live", "left"] {
        assert_eq!(
            lives::<Renamed>(&game, &old_save(place)),
            [Renamed { now: 3, ..troll }, troll],
            "{place}"
        );
    }
}

#[test]
fn a_step_that_fails_on_a_baseline_leaves_the_saved_values() {
    let mut game = trolls(LIFE, Life { now: 50, most: 50 }, BOTH);
    let step = Migration::save(1, "needs two", |save| match save.entities_with("life").len() {
        2 => Ok(()),
        _ => Err("where is the other?".into()),
    });
    game.0.add_migration(step).unwrap();
    let save = old_save("prefab");
    assert_eq!(
        lives::<Life>(&game, &save),
        [Life { now: 3, most: 10 }, Life { now: 10, most: 10 }]
    );
    assert!(game.load(&save).unwrap().1.warnings().iter().any(|of| of.kind == WarningKind::Prefab));
}

#[test]
fn a_scene_can_be_renamed_wherever_its_entities_are() {
    let hall = |build: &mut Builder| {
        ["stays", "goes"].into_iter().for_each(|key| _ = build.spawn(key, (name(key), Sprite(1))))
    };
    let (old, mut new) = (Game::new().scene("hall", hall), Game::new().scene("lobby", hall));
    let step =
        Migration::save(1, "the hall is a lobby", |save| Ok(save.rename_scene("hall", "lobby")?));
    new.0.add_migration(step).unwrap();
    for left in [&["field/1"][..], &["field/1", "hall"]] {
        let mut world = World::new();
        ["hall", "field/1"].into_iter().for_each(|scene| _ = old.enter(&mut world, scene));
        let [stays, goes] = ["stays", "goes"].map(|id| called(&world, id));
        set(&mut world, stays, Follows(goes));
        world.move_to_scene(goes, Some("field/1"));
        world.scene_mut("hall").set_flag("lit", true);
        left.iter().for_each(|scene| old.leave(&mut world, scene));

        let (mut world, _) = new.load(&old.save(&world)).unwrap();
        world.change_scene_with("lobby", new.options()).unwrap();
        new.enter(&mut world, "field/1");
        assert_eq!(get::<Follows>(&world, called(&world, "stays")).0, called(&world, "goes"));
        new.leave(&mut world, "lobby");
        assert!(world.scene("lobby").flag("lit") && !world.scene("hall").is_visited());
        assert_eq!(count::<Sprite>(&world), 2);
    }
}

/// Orcs with a weapon and a charm, a chief who is one, and a fort with a gate and a guard.
fn fort([orc, weapon, guard]: [&'static str; 3], damage: u32) -> Game {
    Game::new()
        .prefab(orc, move |build| {
            let weapon = build.spawn(weapon, (health(1, damage), Sprite(1)));
            build.spawn("charm", (Damage(1),));
            build.root((Follows(weapon),));
        })
        .prefab("chief", move |build| build.extend(orc).unwrap())
        .scene("fort", move |build| {
            let guard = build.prefab(guard, orc, ()).unwrap();
            build.spawn("gate", (Follows(guard),));
        })
}

#[test]
fn a_step_renames_keys_wherever_their_entities_are() {
    let (old, mut new) = (fort(["orc", "axe", "guard"], 1), fort(["ogre", "club", "sentry"], 2));
    let step = Migration::save(1, "orcs are ogres", |save| {
        save.rename_prefab("orc", "ogre")?;
        save.rename_prefab_key("ogre", "axe", "club")?;
        Ok(save.rename_scene_key("fort", "guard", "sentry")?)
    });
    new.0.add_migration(step).unwrap();
    for (is_left, is_carried) in [(false, false), (true, false), (true, true)] {
        let mut world = World::new();
        old.enter(&mut world, "fort");
        let guard = world.find_authored("fort", "guard").unwrap();
        let roots = [guard, old.spawn(&mut world, "orc", "a"), old.spawn(&mut world, "chief", "b")];
        for root in roots {
            let axe = world.find_part(root, "axe").unwrap();
            set(&mut world, axe, health(7, 1));
            world.despawn(world.find_part(root, "charm").unwrap()).unwrap();
        }
        world.spawn((name("Spy"), Follows(world.find_authored("fort", "guard").unwrap())));
        if is_carried {
            world.move_to_scene(world.find_part(guard, "axe").unwrap(), None);
        }
        if is_left {
            old.leave(&mut world, "fort");
        }

        let (world, restored) = new.load(&old.save(&world)).unwrap();
        assert_eq!(restored.unmatched(), []);
        let (mut world, _) = new.load(&new.save(&world)).unwrap();
        if is_left {
            assert_eq!(new.enter(&mut world, "fort").unmatched(), []);
        }
        let sentry = world.find_authored("fort", "sentry").unwrap();
        for root in [sentry, world.find_stable("a").unwrap(), world.find_stable("b").unwrap()] {
            let club = world.find_part(root, "club").unwrap();
            assert_eq!((get(&world, club), get(&world, root)), (health(7, 2), Follows(club)));
            assert_eq!(world.parts(root), [club]);
        }
        for holder in [called(&world, "Spy"), world.find_authored("fort", "gate").unwrap()] {
            assert_eq!(get::<Follows>(&world, holder).0, sentry);
        }
        assert_eq!(count::<Sprite>(&world), 3);
    }
}

#[test]
fn a_reference_into_a_scene_that_was_left_follows_a_nested_prefabs_new_key() {
    let (old, mut new) = (fort(["orc", "axe", "guard"], 1), fort(["ogre", "club", "guard"], 1));
    let step = Migration::save(1, "orcs are ogres", |save| {
        save.rename_prefab("orc", "ogre")?;
        Ok(save.rename_prefab_key("ogre", "axe", "club")?)
    });
    new.0.add_migration(step).unwrap();
    let mut world = World::new();
    old.enter(&mut world, "fort");
    let axe = world.find_authored("fort", "guard/axe").unwrap();
    world.spawn((name("Spy"), Follows(axe)));
    old.leave(&mut world, "fort");

    let (mut world, _) = new.load(&old.save(&world)).unwrap();
    assert_eq!(new.enter(&mut world, "fort").unmatched(), []);
    let club = world.find_authored("fort", "guard/club").unwrap();
    assert_eq!(get::<Follows>(&world, called(&world, "Spy")).0, club);
}

#[test]
fn a_key_is_not_renamed_onto_one_that_the_save_has() {
    let both = |build: &mut Builder| {
        for key in ["old", "new"] {
            build.spawn(key, (name(key), Damage(1)));
        }
    };
    let (old, mut world) = (Game::new().scene("hall", both), World::new());
    old.enter(&mut world, "hall");
    let entity = called(&world, "old");
    set(&mut world, entity, Damage(7));

    let mut new =
        Game::new().scene("hall", |build| _ = build.spawn("new", (name("new"), Damage(1))));
    let step = Migration::save(1, "", |save| Ok(save.rename_scene_key("hall", "old", "new")?));
    new.0.add_migration(step).unwrap();
    let (world, restored) = new.load(&old.save(&world)).unwrap();
    assert_eq!((get(&world, called(&world, "new")), count::<Damage>(&world)), (Damage(1), 1));
    assert_eq!(restored.unmatched()[0].key.as_deref(), Some("old"));
}

#[test]
fn a_reference_to_a_transient_part_in_a_stored_scene_follows_new_names_and_keys() {
    let version = |[lamp, glow, post]: [&'static str; 3]| {
        Game::new()
            .prefab(lamp, move |build| _ = build.spawn(glow, (name("Glow"), Transient)))
            .prefab(post, move |build| _ = build.prefab("top", lamp, ()).unwrap())
            .scene("street", |_| {})
    };
    let (old, mut new) = (version(["lamp", "glow", "post"]), version(["torch", "fire", "pole"]));
    let step = Migration::save(1, "lamps are torches", |save| {
        save.rename_prefab("lamp", "torch")?;
        save.rename_prefab("post", "pole")?;
        Ok(save.rename_prefab_key("torch", "glow", "fire")?)
    });
    new.0.add_migration(step).unwrap();
    for prefab in ["lamp", "post"] {
        let mut world = World::new();
        old.enter(&mut world, "street");
        world.spawn_prefab_with(prefab, (InScene::new("street"),), old.options()).unwrap();
        world.spawn((name("Moth"), Follows(called(&world, "Glow"))));
        old.leave(&mut world, "street");

        let (mut world, _) = new.load(&old.save(&world)).unwrap();
        assert_eq!(new.enter(&mut world, "street").unresolved(), [], "{prefab}");
        assert_eq!(get::<Follows>(&world, called(&world, "Moth")).0, called(&world, "Glow"));
    }
}

#[test]
fn a_step_moves_a_component_onto_a_part_that_the_builder_has_gained() {
    let camp = |build: &mut Builder| {
        for key in ["armed", "stock"] {
            build.prefab(key, "orc", (StableId::new(key),)).unwrap();
        }
    };
    let old =
        Game::new().prefab("orc", |build| _ = build.root((health(1, 1),))).scene("camp", camp);
    let mut new = Game::new().scene("camp", camp).prefab("orc", |build| {
        build.spawn("armour", (health(2, 2), Sprite(1)));
    });
    let step = Migration::save(1, "armour takes the blows", |save| {
        for orc in save.entities_with("health") {
            let (armour, health) =
                (save.spawn_part(orc, "armour")?, save.take(orc, ("health", 1))?);
            save.insert(armour, ("health", 1), health.unwrap())?;
        }
        Ok(())
    });
    new.0.add_migration(step).unwrap();
    for is_left in [false, true] {
        let mut world = World::new();
        old.enter(&mut world, "camp");
        for orc in [world.find_stable("armed").unwrap(), old.spawn(&mut world, "orc", "free")] {
            set(&mut world, orc, health(7, 1));
        }
        if is_left {
            old.leave(&mut world, "camp");
        }
        let (mut world, _) = new.load(&old.save(&world)).unwrap();
        if is_left {
            new.enter(&mut world, "camp");
        }
        for (id, current) in [("armed", 7), ("free", 7), ("stock", 2)] {
            let armour = world.find_part(world.find_stable(id).unwrap(), "armour").unwrap();
            assert_eq!(get::<Health>(&world, armour), health(current, 2), "{id}");
        }
        assert_eq!((count::<Health>(&world), count::<Sprite>(&world)), (3, 3));
    }
}

#[test]
fn drop_if_lost_applies_when_a_step_takes_the_target_out_of_a_stored_scene() {
    let (old, mut new) = (Game::new(), Game::new());
    let step = Migration::save(1, "nothing does damage", |save| {
        for entity in save.entities_with("damage") {
            save.despawn(entity);
        }
        Ok(())
    });
    new.0.add_migration(step).unwrap();
    let mut world = World::new();
    old.enter(&mut world, "field/1");
    let wolf = world.spawn((Damage(1), InScene::new("field/1")));
    world.spawn((name("Farmer"), crossing::Grudge(wolf), Follows(wolf)));
    old.leave(&mut world, "field/1");

    let (mut world, _) = new.load(&old.save(&world)).unwrap();
    let farmer = called(&world, "Farmer");
    let restored = new.enter(&mut world, "field/1");
    assert_eq!((count::<crossing::Grudge>(&world), called(&world, "Farmer")), (0, farmer));
    let targets = Vec::from_iter(restored.unresolved().iter().map(|it| it.target.clone()));
    assert!(targets.len() == 2 && targets.contains(&save_hecs::Missing::ComponentDropped));
}

#[test]
fn an_exact_save_keeps_its_transient_parts_through_new_names_and_keys() {
    let version = |[street, lamp, glow]: [&'static str; 3]| {
        Game::new()
            .prefab(lamp, move |build| _ = build.spawn(glow, (Transient,)))
            .scene(street, move |build| _ = build.prefab("corner", lamp, ()).unwrap())
    };
    let (old, mut new) = (version(["street", "lamp", "glow"]), version(["road", "torch", "fire"]));
    let step = Migration::save(1, "lamps are torches", |save| {
        save.rename_scene("street", "road")?;
        save.rename_prefab("lamp", "torch")?;
        Ok(save.rename_prefab_key("torch", "glow", "fire")?)
    });
    new.0.add_migration(step).unwrap();
    let mut world = World::new();
    old.enter(&mut world, "street");
    let lamp = old.spawn(&mut world, "lamp", "lamp");
    let glows = [world.find_part(lamp, "glow"), world.find_authored("street", "corner/glow")];
    let save = world.snapshot_with(SnapshotOptions::new().registry(&old.0).exact()).unwrap();

    let mut world = World::new();
    world.restore_with(&save, RestoreOptions::new().registry(&new.0).exact()).unwrap();
    assert_eq!([world.find_part(lamp, "fire"), world.find_authored("road", "corner/fire")], glows);
}

#[test]
fn a_nested_prefabs_key_is_renamed_where_only_a_carried_entity_refers_to_it() {
    let version = |wheel: &'static str, target: &'static str| {
        let cart = move |build: &mut Builder| _ = build.spawn(wheel, (name("Wheel"),));
        Game::new().prefab("cart", cart).scene("yard", move |build| {
            build.prefab("cart", "cart", ()).unwrap();
            let target = build.entity(target);
            build.spawn("dog", (name("Dog"), Follows(target)));
        })
    };
    let (old, mut new) = (version("wheel", "cart/wheel"), version("tyre", "dog"));
    let step = Migration::save(1, "", |save| Ok(save.rename_prefab_key("cart", "wheel", "tyre")?));
    new.0.add_migration(step).unwrap();
    let mut world = World::new();
    old.enter(&mut world, "yard");
    world.move_to_scene(called(&world, "Dog"), None);
    old.leave(&mut world, "yard");

    // The player has left the reference alone, so the patch turns it.
    let (world, _) = new.load(&old.save(&world)).unwrap();
    let dog = called(&world, "Dog");
    assert_eq!(get::<Follows>(&world, dog).0, dog);
}

#[test]
fn a_destroyed_part_stays_gone_if_it_is_renamed_while_its_prefab_has_no_parts() {
    let version = |keys: &'static [&str]| {
        let cart = move |build: &mut Builder| {
            keys.iter().for_each(|key| _ = build.spawn(key, (name("Wheel"),)));
        };
        let yard = |build: &mut Builder| _ = build.prefab("cart", "cart", ()).unwrap();
        Game::new().prefab("cart", cart).scene("yard", yard)
    };
    let (old, bare, mut new) = (version(&["wheel"]), version(&[]), version(&["tyre"]));
    let step = Migration::save(1, "", |save| Ok(save.rename_prefab_key("cart", "wheel", "tyre")?));
    new.0.add_migration(step).unwrap();
    let mut world = World::new();
    old.enter(&mut world, "yard");
    world.despawn(called(&world, "Wheel")).unwrap();

    let (mut world, _) = bare.load(&old.save(&world)).unwrap();
    assert_eq!(count::<Name>(&new.load(&bare.save(&world)).unwrap().0), 0);
    bare.leave(&mut world, "yard");
    let (mut world, _) = new.load(&bare.save(&world)).unwrap();
    new.enter(&mut world, "yard");
    assert_eq!(count::<Name>(&world), 0);
}
