//! Worlds of many chunks, which the game fills itself or the player only crosses.

use save_hecs::file::WriteOptions;
use save_hecs::migrate::Migration;
use save_hecs::{ErrorKind, Threads};

use super::*;

fn chunks() -> Game {
    Game::new().scene("chunk/*", |_| {})
}

fn hash(game: &Game, world: &World) -> u64 {
    world.state_hash_with(SnapshotOptions::new().registry(&game.0)).unwrap()
}

fn visit(game: &Game, world: &mut World, scene: &str) {
    game.enter(world, scene);
    game.leave(world, scene);
}

/// The keys of the resources in the world's section.
fn resources(save: &Snapshot) -> Vec<String> {
    let columns = save.body(Threads::ONE).unwrap().world.columns.iter();
    columns.filter(|it| it.owners.is_empty()).map(|it| it.info.key.clone()).collect()
}

#[test]
fn a_chunk_that_was_only_crossed_costs_its_name_and_three_bytes() {
    let (game, mut world) = (Game::new(), World::new());
    let sizes = [100..120, 120..160].map(|numbers| {
        numbers.for_each(|number| visit(&game, &mut world, &format!("field/{number}")));
        game.save(&world).to_bytes_with(&WriteOptions::default()).unwrap().len()
    });
    assert_eq!(sizes[1] - sizes[0], 40 * ("field/100".len() + 3));

    let (mut world, _) = game.load(&game.save(&world)).unwrap();
    assert!(world.scene("field/149").is_visited() && !world.scene("field/160").is_visited());
    assert_eq!(game.enter(&mut world, "field/149").spawned(), [called(&world, "field/149")]);
}

#[test]
fn a_stored_chunk_without_marks_leaves_nothing_in_the_section_of_the_world() {
    let (game, mut world) = (chunks(), World::new());
    visit(&game, &mut world, "chunk/1");
    let before = hash(&game, &world);
    world.scene_mut("chunk/1").set_flag("lit", true);
    assert!(world.scene_mut("chunk/1").is_visited());
    assert_eq!(resources(&game.save(&world)), ["$scenes"]);

    world.scene_mut("chunk/1").set_flag("lit", false);
    assert_eq!((resources(&game.save(&world)), hash(&game, &world)), (vec![], before));

    // The record is all that the ledger holds, and its loss is noticed all the same.
    let (mut world, _) = game.load(&game.save(&world)).unwrap();
    assert_eq!(hash(&game, &world), before);
    let ledger = world.query_mut::<Entity>().with::<&save_hecs::Ledger>().into_iter().next();
    world.despawn(ledger.unwrap()).unwrap();
    assert_eq!(world.snapshot().unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_save_without_a_live_scene_still_says_that_version_0_1_stored_its_chunks() {
    let (game, mut world) = (chunks(), World::new());
    visit(&game, &mut world, "chunk/1");
    world.spawn((name("Hero"),));
    // That version did not list the versions of nested types.
    let text = save_tests::to_json(&game.save(&world)).replace("\"$nested\"", "\"unused\"");
    let (world, _) = game.load(&Snapshot::from_bytes(text.as_bytes()).unwrap()).unwrap();
    assert_eq!(resources(&game.save(&world)), ["$old-records"]);
}

#[test]
fn a_chunk_gives_out_no_lasting_name_twice() {
    let (game, mut world) = (chunks(), World::new());
    let mut names = Vec::new();
    for _ in 0..2 {
        game.enter(&mut world, "chunk/1");
        let leader = world.spawn((name("Leader"),));
        match world.query_mut::<&mut Follows>().into_iter().next() {
            Some(follows) => follows.0 = leader,
            None => drop(world.spawn((Follows(leader), InScene::new("chunk/1")))),
        }
        game.leave(&mut world, "chunk/1");
        let save = game.save(&world);
        assert!(!resources(&save).contains(&"$scenes".to_owned()));
        let record = save.body(Threads::ONE).unwrap().stored.view().get("chunk/1").unwrap();
        let outside = record.unwrap().open(Threads::ONE).unwrap().outside;
        names.push(outside[0].target.name().unwrap().to_owned());
        world = game.load(&save).unwrap().0;
    }
    assert_eq!(names, ["$chunk/1#1", "$chunk/1#2"]);
}

#[test]
fn a_merge_refuses_a_chunk_that_both_have_visited_and_else_takes_the_marks_of_the_visitor() {
    let (game, mut ours, mut theirs) = (chunks(), World::new(), World::new());
    let merge = |into: &mut World, from: &World| {
        into.merge_with(&game.save(from), RestoreOptions::new().registry(&game.0))
    };
    visit(&game, &mut ours, "chunk/1");
    visit(&game, &mut theirs, "chunk/2");
    ours.scene_mut("chunk/2").set_flag("rumoured", true);
    theirs.scene_mut("chunk/1").set_flag("rumoured", true);
    merge(&mut ours, &theirs).unwrap();
    for scene in ["chunk/1", "chunk/2"].map(|name| ours.scene(name)) {
        assert!(scene.is_visited() && !scene.flag("rumoured"));
    }

    // Stored in both, live in ours, and live in both.
    assert_eq!(merge(&mut ours, &theirs).unwrap_err().kind(), ErrorKind::AlreadyExists);
    game.enter(&mut ours, "chunk/2");
    assert_eq!(merge(&mut ours, &theirs).unwrap_err().kind(), ErrorKind::AlreadyExists);
    game.enter(&mut theirs, "chunk/2");
    assert_eq!(merge(&mut ours, &theirs).unwrap_err().kind(), ErrorKind::AlreadyExists);
}

#[test]
fn a_step_cannot_give_a_chunk_the_name_of_a_stored_one() {
    let (game, mut world) = (chunks(), World::new());
    visit(&game, &mut world, "chunk/1");
    visit(&game, &mut world, "chunk/2");
    let renaming = |to: &'static str| {
        let mut next = chunks();
        let step = Migration::save(1, "", move |save| Ok(save.rename_scene("chunk/1", to)?));
        next.0.add_migration(step).unwrap();
        next.load(&game.save(&world)).map(|(world, _)| world)
    };
    let error = renaming("chunk/2").err().unwrap().to_string();
    assert!(error.contains("has a scene called \"chunk/2\" already"), "{error}");
    let renamed = renaming("chunk/3").unwrap();
    assert!(renamed.scene("chunk/3").is_visited() && !renamed.scene("chunk/1").is_visited());
}

#[test]
fn the_order_of_queries_decides_no_handle_in_a_chunk_that_the_game_has_filled() {
    let game = chunks();
    let [one, other] = [false, true].map(|is_shuffled| {
        let mut world = World::new();
        game.enter(&mut world, "chunk/1");
        let gone = [(); 2].map(|()| world.spawn(()));
        let members = [0, 1, 0, 1].map(|target| {
            let damage = Damage(world.len());
            world.spawn((damage, Follows(gone[target]), InScene::new("chunk/1")))
        });
        gone.into_iter().for_each(|entity| world.despawn(entity).unwrap());
        if is_shuffled {
            set(&mut world, members[0], Sprite(0));
            world.remove_one::<Sprite>(members[0]).unwrap();
        }
        // No handle stays parked, so all come back under new ones.
        world.leave_scene_with("chunk/1", game.options().most_parked(0)).unwrap();
        let stored = hash(&game, &world);
        game.enter(&mut world, "chunk/1");
        assert!(members.iter().all(|member| !world.contains(*member)));
        (stored, hash(&game, &world))
    });
    assert_eq!(one, other);
}

#[test]
fn a_small_chunk_of_a_large_world_keeps_each_kind_of_reference() {
    let (game, mut world) = (chunks(), World::new());
    let crowd = Vec::from_iter(world.spawn_batch((0..1000).map(|number| (Damage(number),))));
    game.enter(&mut world, "chunk/1");
    // Every third target is dead.
    let mut members = Vec::new();
    for (number, target) in crowd[..30].iter().enumerate() {
        members.push((world.spawn((Follows(*target), InScene::new("chunk/1"))), *target));
        if number % 3 == 0 {
            world.despawn(*target).unwrap();
        }
    }
    members.push((world.spawn((Follows(members[0].0), InScene::new("chunk/1"))), members[0].0));
    game.leave(&mut world, "chunk/1");
    assert!(game.enter(&mut world, "chunk/1").unresolved().is_empty());
    for (member, target) in members {
        let found = get::<Follows>(&world, member).0;
        assert_eq!(
            world.contains(found).then_some(found),
            world.contains(target).then_some(target)
        );
    }
}

#[test]
fn walking_on_uses_the_same_ids_again() {
    let (game, mut world) = (chunks(), World::new());
    let mut highest = 0;
    // Several are left before any is entered, as when the player crosses into the next row.
    for row in 0..20 {
        let names = [0, 1, 2, 3].map(|column| format!("chunk/{row},{column}"));
        for name in &names {
            game.enter(&mut world, name);
            let members = (0..100).map(|_| (InScene::new(&**name),));
            highest = world.spawn_batch(members).map(|it| it.id()).fold(highest, u32::max);
        }
        for name in &names {
            world.leave_scene_with(name, game.options().most_parked(400)).unwrap();
        }
    }
    assert!(highest <= 1000, "{highest}");
}

#[test]
fn a_save_of_few_entities_among_many_parked_ids_keeps_each_kind_of_reference() {
    let (game, mut world) = (chunks(), World::new());
    game.enter(&mut world, "chunk/1");
    let away = world.spawn((name("Away"), InScene::new("chunk/1")));
    world.spawn_batch((0..300).map(|_| (InScene::new("chunk/1"),))).for_each(drop);
    let (blank, dead, saved) = (world.spawn(()), world.spawn(()), world.spawn((name("Saved"),)));
    let targets = [("a", away), ("b", blank), ("c", blank), ("d", dead), ("e", saved)];
    for (follower, target) in targets {
        world.spawn((name(follower), Follows(target)));
    }
    world.despawn(dead).unwrap();
    game.leave(&mut world, "chunk/1");

    let (mut world, _) = game.load(&game.save(&world)).unwrap();
    game.enter(&mut world, "chunk/1");
    let [away, blank, same, dead, saved] =
        targets.map(|(follower, _)| get::<Follows>(&world, called(&world, follower)).0);
    assert_eq!([away, saved], ["Away", "Saved"].map(|name| called(&world, name)));
    assert!(blank == same && world.entity(blank).unwrap().is_empty() && !world.contains(dead));
}
