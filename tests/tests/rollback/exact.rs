use fastrand::Rng;
use save_hecs::{Missing, Registration, Staged};
use save_tests::{get, only, registry};

use super::game::{assert_same, assert_same_future, order, played};
use super::*;

#[test]
fn a_game_continues_identically_in_memory_and_through_a_file() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let inputs: Vec<u64> = (0..90).map(|_| rng.u64(..)).collect();
        let (before, others) = inputs.split_at(seed as usize);
        let snapshot = exact(&played(before));
        // A new world, the saved one some time later, and one with another history.
        for mut world in [World::new(), played(&inputs), played(others)] {
            let snapshot = if rng.bool() { through_bytes(&snapshot) } else { snapshot.clone() };
            restore_exactly(&mut world, &snapshot).unwrap();
            assert_same_future(world, played(before), rng);
        }
    }
}

#[test]
fn an_exact_snapshot_also_loads_the_ordinary_way() {
    let mut world = World::new();
    let hero = world.spawn((at(1),));
    world.spawn((Follows(hero),));
    world.spawn(());
    let snapshot = through_bytes(&exact(&world));

    let mut other = save_tests::used_world();
    let restored = other.restore(&snapshot).unwrap();
    assert_eq!((other.len(), restored.unknown()), (2, &[][..]));
    assert_ne!(only::<Follows>(&other).0, hero);
    assert_eq!(get::<Position>(&other, only::<Follows>(&other).0), at(1));
}

#[test]
fn an_unsaved_entity_in_the_way_is_an_error_before_any_change() {
    let mut saved = World::new();
    let [_, freed] = [saved.spawn((at(1),)), saved.spawn((at(2),))];
    saved.despawn(freed).unwrap();
    let snapshot = exact(&saved);

    for (id, need) in
        [(0, "the saved entity 0v1 needs"), (1, "a future spawn"), (2, "a future spawn")]
    {
        let build = || {
            let mut world = World::new();
            let all = [(); 3].map(|()| world.spawn((name("live"),)));
            world.insert(all[id], (StableId::new("camera"), Transient)).unwrap();
            world
        };
        let mut world = build();
        let error = restore_exactly(&mut world, &snapshot).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::HandleTaken);
        assert_eq!(error.entity(), Some(&*format!("{id}v1 \"camera\"")));
        assert!(error.message().contains(need), "{error}");
        assert_same(&world, &build());
        assert_eq!(world.spawn(()), build().spawn(()));

        world.restore_with(&snapshot, RestoreOptions::new().exact().evict_unsaved()).unwrap();
        assert_same(&world, &saved);
    }
}

#[test]
fn the_ids_of_unsaved_entities_stay_out_of_use() {
    let start = || {
        let mut world = World::new();
        world.spawn((Sprite(7), Transient));
        world
    };
    let mut saved = start();
    let camera = order(&saved)[0];
    saved.spawn((Follows(camera),));
    saved.spawn((Sprite(8),));
    let (snapshot, expected) = (through_bytes(&exact(&saved)), hash(&saved));
    let next = saved.spawn(());

    for (mut world, lost) in [(start(), 0), (World::new(), 1)] {
        let restored = restore_exactly(&mut world, &snapshot).unwrap();
        assert_eq!(restored.unresolved().len(), lost);
        assert_eq!(world.get::<&Sprite>(camera).is_ok(), lost == 0);
        assert_eq!(hash(&world), expected);
        // They are still out of use after another save.
        let mut again = World::new();
        restore_exactly(&mut again, &exact(&world)).unwrap();
        assert_eq!([world.spawn(()), again.spawn(())], [next; 2]);
    }
}

#[test]
fn named_entities_take_their_unsaved_components_to_their_saved_handles() {
    let mut saved = World::new();
    let [ada, bob] = ["ada", "bob"].map(|name| saved.spawn((StableId::new(name), at(1))));
    let plain = saved.spawn((at(2),));

    let mut world = World::new();
    world.spawn((StableId::new("bob"), Sprite(2), name("old")));
    world.spawn((StableId::new("ada"), Sprite(1)));
    world.spawn((at(9), Sprite(3)));
    let restored = restore_exactly(&mut world, &exact(&saved)).unwrap();
    assert_eq!((restored.kept(), restored.spawned()), (&[ada, bob][..], &[plain][..]));
    assert_eq!([ada, bob].map(|entity| get::<Sprite>(&world, entity).0), [1, 2]);
    assert!(!world.satisfies::<&Sprite>(plain), "another entity had that handle");
    assert_eq!(hash(&world), hash(&saved));
}

#[test]
fn a_reference_to_a_named_unsaved_entity_follows_the_name() {
    let mut saved = World::new();
    let camera = saved.spawn((StableId::new("camera"), Transient));
    saved.spawn((Transient,));
    saved.spawn((Follows(camera),));
    let (snapshot, expected) = (exact(&saved), hash(&saved));
    let next = saved.spawn(());

    let mut empty = World::new();
    let restored = restore_exactly(&mut empty, &snapshot).unwrap();
    assert_eq!(restored.unresolved()[0].target, Missing::Waiting(StableId::new("camera")));
    assert_eq!(hash(&empty), expected);
    assert_eq!(empty.spawn((StableId::new("camera"),)), next);
    empty.resolve_references().unwrap();
    assert_eq!(only::<Follows>(&empty).0, next);

    for has_camera in [true, false] {
        let mut world = World::new();
        let light = world.spawn((StableId::new("light"), Transient));
        let moved = has_camera.then(|| world.spawn((StableId::new("camera"), Transient)));
        restore_exactly(&mut world, &snapshot).unwrap();
        let target = only::<Follows>(&world).0;
        assert_eq!((light, world.contains(target).then_some(target)), (camera, moved));
    }
}

#[test]
fn waiting_references_go_on_waiting_and_their_ledger_keeps_its_handle() {
    let build = || {
        let mut world = waiting_for_a_door();
        world.spawn((StableId::new("door"), at(5)));
        world
    };
    for mut world in [World::new(), build(), waiting_for_a_door()] {
        restore_exactly(&mut world, &through_bytes(&exact(&build()))).unwrap();
        assert_same(&world, &build());
        world.resolve_references().unwrap();
        assert_eq!(Some(only::<Follows>(&world).0), world.find_stable("door"));
    }
}

#[test]
fn a_missing_mod_changes_neither_handles_nor_hash() {
    let mut saved = World::new();
    let hero = saved.spawn((at(1), name("modded")));
    saved.spawn((at(2), Follows(hero)));
    let without = registry([Position::REGISTRATION]);

    let mut world = World::new();
    world.restore_with(&exact(&saved), RestoreOptions::new().exact().registry(&without)).unwrap();
    let options = || SnapshotOptions::new().registry(&without);
    assert_eq!(world.state_hash_with(options()).unwrap(), hash(&saved));
    restore_exactly(&mut saved, &world.snapshot_with(options().exact()).unwrap()).unwrap();
    assert_eq!((only::<Follows>(&saved).0, get(&saved, hero)), (hero, name("modded")));
}

#[test]
fn drop_if_lost_drops_nothing() {
    let strict = registry([Registration::of::<Follows>("follows").drop_if_lost()]);
    let mut world = World::new();
    let dead = world.spawn(());
    world.spawn((Follows(dead),));
    world.despawn(dead).unwrap();
    let snapshot = world.snapshot_with(SnapshotOptions::new().exact().registry(&strict)).unwrap();
    world.restore_with(&snapshot, RestoreOptions::new().exact().registry(&strict)).unwrap();
    assert_eq!(only::<Follows>(&world).0, dead);
}

#[test]
fn it_can_decode_while_the_game_goes_on() {
    let rng = &mut Rng::with_seed(1);
    let inputs: Vec<u64> = (0..120).map(|_| rng.u64(..)).collect();
    let staged = Staged::new(&exact(&played(&inputs[..60])), RestoreOptions::new().exact());
    let mut world = played(&inputs[..80]);
    let decoded = staged.unwrap().reserve(&mut world).unwrap().decode();
    inputs[80..].iter().for_each(|input| game::step(&mut world, *input));
    assert_same(&world, &played(&inputs));
    decoded.commit(&mut world).unwrap();
    assert_same_future(world, played(&inputs[..60]), rng);
}

#[test]
fn what_cannot_be_exact_is_refused() {
    let mut world = World::new();
    let freed = world.spawn((at(1),));
    world.spawn((at(2),));
    let whole = exact(&world);
    let errors = [
        world.merge_with(&whole, RestoreOptions::new().exact()).unwrap_err(),
        world.snapshot_with(SnapshotOptions::new().exact().scope(Scope::persistent())).unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Scope; 2]);

    world.despawn(freed).unwrap();
    for _recycled_then_fresh in 0..2 {
        world.reserve_entity();
        let error = world.snapshot_with(SnapshotOptions::new().exact()).unwrap_err();
        assert!(error.message().contains("World::flush"), "{error}");
        world.flush();
        exact(&world);
    }
}
