//! A game that despawns entities wholesale, the library's own among them.

use save_hecs::{ErrorKind, Ledger};

use super::*;

/// The player has broken the cave's rock, and gone on.
fn played() -> World {
    let mut world = World::new();
    world.spawn((StableId::new("player"),));
    world.enter_scene("cave").unwrap();
    world.despawn(called(&world, "Rock")).unwrap();
    world.leave_scene("cave").unwrap();
    world
}

fn despawn_all<Q: hecs::Query>(world: &mut World) {
    for entity in Vec::from_iter(world.query_mut::<Entity>().with::<Q>()) {
        world.despawn(entity).unwrap();
    }
}

fn remembers_the_rock(world: &mut World) -> bool {
    world.change_scene("cave").unwrap();
    world.find_authored("cave", "rock").is_none()
}

type AllButThePlayer = hecs::Without<(), &'static StableId>;

#[test]
fn a_game_that_spares_the_ledger_loses_nothing() {
    let mut world = played();
    despawn_all::<hecs::Without<AllButThePlayer, &Ledger>>(&mut world);
    assert!(remembers_the_rock(&mut world));
}

#[test]
fn without_the_ledger_every_call_that_needs_it_fails_and_names_the_cure() {
    for mut world in [reloaded(&played()), played()] {
        despawn_all::<AllButThePlayer>(&mut world);
        for round in 0..3 {
            let errors = [
                world.change_scene("cave").unwrap_err(),
                world.leave_scene("cave").unwrap_err(),
                world.snapshot().unwrap_err(),
            ];
            for error in errors {
                assert_eq!(error.kind(), ErrorKind::NotFound);
                assert!(error.to_string().contains("without::<&save_hecs::Ledger>"), "{error}");
            }
            // Neither a new owner of its id nor a new ledger hides the loss.
            world.spawn((Damage(0),));
            world.spawn_prefab("goblin", ()).unwrap();
            if round == 1 {
                despawn_all::<AllButThePlayer>(&mut world);
            }
        }
    }
}

#[test]
fn the_loss_is_noticed_whoever_takes_the_ledgers_id_next() {
    let takers: [&dyn Fn(&mut World); 3] = [
        &|world| _ = world.spawn_prefab("goblin", ()).unwrap(),
        &|world| _ = world.reserve_entities(9).count(),
        &|world| {
            let mut other = World::new();
            other.extend((0..9).map(|n| (Damage(n),)));
            world.merge(&other.snapshot().unwrap()).unwrap();
        },
    ];
    for take in takers {
        let mut world = played();
        despawn_all::<AllButThePlayer>(&mut world);
        take(&mut world);
        assert_eq!(world.snapshot().unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[test]
fn a_game_can_begin_afresh_with_or_without_its_ledger() {
    let new_game = World::new().snapshot().unwrap();
    let ways: [&dyn Fn(&mut World); 3] =
        [&World::clear, &World::forget_scenes, &|world| _ = world.restore(&new_game).unwrap()];
    for begin_afresh in ways {
        for is_despawned in [false, true] {
            let mut world = played();
            world.enter_scene("field/1").unwrap();
            if is_despawned {
                despawn_all::<AllButThePlayer>(&mut world);
                world.spawn((Transient,));
            }
            begin_afresh(&mut world);
            assert_eq!((count::<InScene>(&world), world.live_scenes().len()), (0, 0));
            world.snapshot().unwrap();
            assert!(!remembers_the_rock(&mut world));
        }
    }
}

#[test]
fn a_load_or_a_rollback_makes_up_for_the_ledger() {
    let (mut world, mut checkpoints) = (played(), Checkpoints::new(1));
    let save = world.snapshot().unwrap();
    checkpoints.save(0, &mut world).unwrap();
    despawn_all::<()>(&mut world);
    checkpoints.rollback(0, &mut world).unwrap();
    assert!(remembers_the_rock(&mut world));

    despawn_all::<()>(&mut world);
    world.restore(&save).unwrap();
    assert!(remembers_the_rock(&mut world));
}

#[test]
fn a_game_with_prefabs_and_no_scenes_may_despawn_everything() {
    let mut world = played();
    world.spawn_prefab("goblin", ()).unwrap();
    world.forget_scenes();
    despawn_all::<()>(&mut world);
    world.spawn_prefab("goblin", ()).unwrap();
    assert_eq!(count::<Sprite>(&reloaded(&world)), 2);
}

#[test]
fn an_instance_that_outlives_its_baseline_fails_the_calls_that_would_hide_that() {
    let mut world = World::new();
    world.spawn_prefab("goblin", (StableId::new("player"),)).unwrap();
    let save = world.snapshot().unwrap();
    despawn_all::<AllButThePlayer>(&mut world);
    let errors = [
        world.snapshot().unwrap_err(),
        world.spawn_prefab("goblin", ()).unwrap_err(),
        world.enter_scene("cave").unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().contains("without::<&save_hecs::Ledger>"), "{error}");
    }
    world.restore(&save).unwrap();
    assert_eq!(count::<Sprite>(&reloaded(&world)), 2);

    // One that is never saved needs no baseline.
    world.spawn_prefab("goblin", (Transient,)).unwrap();
    despawn_all::<hecs::Without<(), &Transient>>(&mut world);
    world.snapshot().unwrap();
    world.spawn_prefab("goblin", ()).unwrap();
}
