//! Going back across doors.

use std::cell::Cell;

use fastrand::Rng;
use save_hecs::Builder;
use save_tests::get;

use super::game::order;
use super::*;

thread_local! {
    /// Whether the builders leave out the sprites, so that all components are saved.
    static HEADLESS: Cell<bool> = const { Cell::new(false) };
}

fn add_sprites<const N: usize>(build: &mut Builder<'_>, entities: [Entity; N]) -> Result<()> {
    for (number, entity) in (0..).zip(entities).filter(|_| !HEADLESS.get()) {
        build.insert(entity, (Sprite(number),));
    }
    Ok(())
}

save_hecs::prefab!("goblin", |build| {
    let built = [build.root((at(0),)), build.spawn("shadow", (Transient,))];
    add_sprites(build, built)
});

save_hecs::scene!("hall", |build| {
    let torch = build.spawn("torch", (at(3), Transient));
    let chest = build.spawn("chest", (at(4), Follows(torch)));
    build.prefab("guard", "goblin", ())?;
    add_sprites(build, [torch, chest])
});

save_hecs::scene!("cellar", |build| {
    build.spawn("rat", (at(5), name("rat")));
    let mist = build.spawn("mist", (Transient,));
    add_sprites(build, [mist])
});

fn sorted<Q: hecs::Query>(world: &World) -> Vec<Entity> {
    let mut all: Vec<Entity> = world.query::<Entity>().with::<Q>().iter().collect();
    all.sort();
    all
}

fn step(world: &mut World, input: u64) {
    let rng = &mut Rng::with_seed(input);
    let player = world.find_stable("player").unwrap();
    let others = sorted::<hecs::Without<&Position, hecs::Or<&StableId, &Transient>>>(world);
    let here = world.live_scenes().remove(0);
    match (rng.u8(..7), rng.choice(others)) {
        (0 | 1, _) => {
            _ = world.change_scene(if here == "hall" { "cellar" } else { "hall" }).unwrap()
        }
        (2, _) => _ = world.spawn_prefab("goblin", (InScene::new(&*here),)).unwrap(),
        (3, Some(other)) => world.despawn_prefab(other),
        (4, Some(other)) => world.insert_one(player, Follows(other)).unwrap(),
        (5, Some(other)) => world.get::<&mut Position>(other).unwrap().y += 1,
        _ => _ = world.scene_mut(&here).add("steps", 1),
    }
}

fn played(inputs: &[u64]) -> World {
    let mut world = World::new();
    world.spawn((StableId::new("player"), at(0)));
    world.enter_scene("hall").unwrap();
    inputs.iter().for_each(|input| step(&mut world, *input));
    world
}

#[track_caller]
fn assert_same(left: &World, right: &World) {
    let sprites = |world: &World| -> Vec<_> {
        sorted::<&Sprite>(world).into_iter().map(|it| (it, get::<Sprite>(world, it))).collect()
    };
    assert_eq!(first_difference(&exact(left), &exact(right)).unwrap(), None);
    assert_eq!(sorted::<()>(left), sorted::<()>(right));
    assert_eq!(sprites(left), sprites(right));
    assert_eq!(Vec::from_iter(left.freelist()), Vec::from_iter(right.freelist()));
    assert_eq!(hash(left), hash(right));
}

#[test]
fn rewinding_across_doors_duplicates_and_loses_nothing() {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let (mut world, mut inputs) = (played(&[]), Vec::new());
        let mut ring = Checkpoints::new(8).cloning::<Sprite>();
        for _ in 0..40 {
            ring.save(inputs.len() as u64, &mut world).unwrap();
            inputs.push(rng.u64(..));
            step(&mut world, inputs[inputs.len() - 1]);
            if rng.u8(..6) == 0 {
                let tick = rng.choice(ring.ticks()).unwrap();
                ring.rollback(tick, &mut world).unwrap();
                inputs.truncate(tick as usize);
                assert_same(&world, &played(&inputs));
                assert_eq!(order(&world), order(&played(&inputs)));
            }
        }
    }
}

#[test]
fn entities_that_come_back_get_the_unsaved_components_of_their_builders() {
    let rng = &mut Rng::with_seed(1);
    let inputs: Vec<u64> = (0..40).map(|_| rng.u64(..)).collect();
    let (mut world, mut ring) = (played(&[]), Checkpoints::new(40));
    for (tick, input) in (0..).zip(&inputs) {
        ring.save(tick, &mut world).unwrap();
        step(&mut world, *input);
    }
    for tick in (0..40).rev() {
        assert_eq!(ring.rollback(tick, &mut world).unwrap().warnings(), []);
        assert_same(&world, &played(&inputs[..tick as usize]));
    }
}

#[test]
fn a_cloned_component_comes_back_as_it_was_and_not_as_it_was_built() {
    let (mut world, mut ring) = (World::new(), Checkpoints::new(1).cloning::<Sprite>());
    world.enter_scene("hall").unwrap();
    let [torch, chest] = ["torch", "chest"].map(|key| world.find_authored("hall", key).unwrap());
    let goblin = world.spawn_prefab("goblin", ()).unwrap();
    let changed = [torch, goblin];
    changed.into_iter().for_each(|entity| world.insert_one(entity, Sprite(99)).unwrap());
    world.remove_one::<Sprite>(chest).unwrap();
    ring.save(0, &mut world).unwrap();

    world.leave_scene("hall").unwrap();
    world.despawn(goblin).unwrap();
    assert_eq!(ring.rollback(0, &mut world).unwrap().warnings(), []);
    assert_eq!(changed.map(|entity| get::<Sprite>(&world, entity)), [Sprite(99), Sprite(99)]);
    assert!(!world.satisfies::<&Sprite>(chest));
}

#[test]
fn an_exact_save_covers_scenes_and_the_transient_parts_of_prefabs() {
    for seed in 0..30 {
        HEADLESS.set(seed % 3 != 0);
        let rng = &mut Rng::with_seed(seed);
        let inputs: Vec<u64> = (0..45).map(|_| rng.u64(..)).collect();
        let (before, after) = inputs.split_at(seed as usize);
        let snapshot = through_bytes(&exact(&played(before)));
        for mut world in [World::new(), played(&inputs)] {
            restore_exactly(&mut world, &snapshot).unwrap();
            assert_same(&world, &played(before));
            if HEADLESS.get() {
                after.iter().for_each(|input| step(&mut world, *input));
                game::assert_same(&world, &played(&inputs));
            }
        }
    }
}

#[test]
fn a_transient_part_that_was_gone_stays_gone() {
    let mut saved = played(&[]);
    saved.despawn(saved.find_authored("hall", "torch").unwrap()).unwrap();
    let mut world = World::new();
    restore_exactly(&mut world, &exact(&saved)).unwrap();
    assert_same(&world, &saved);
    assert!(world.reserve_entities(9).eq(saved.reserve_entities(9)));
}

#[test]
fn the_hash_covers_what_scenes_remember() {
    let leave_with = |x, steps| {
        let mut world = played(&[]);
        let chest = world.find_authored("hall", "chest").unwrap();
        world.get::<&mut Position>(chest).unwrap().x = x;
        world.scene_mut("hall").add("steps", steps);
        world.change_scene("cellar").unwrap();
        hash(&world)
    };
    assert_eq!(leave_with(1, 1), leave_with(1, 1));
    assert_ne!(leave_with(1, 1), leave_with(2, 1));
    assert_ne!(leave_with(1, 1), leave_with(1, 2));
}

#[test]
fn peers_agree_across_doors_whatever_the_order_of_their_sets_and_queries() {
    #[derive(Saveable, Serialize, Deserialize)]
    #[saveable("watches")]
    struct Watches(std::collections::HashSet<Entity>);

    let peer = |drawn: usize, most_parked| {
        let mut world = played(&[]);
        let party = Vec::from_iter((0..8).map(|x| world.spawn((at(x),))));
        let inside = Vec::from_iter((0..6).map(|x| world.spawn((at(x), InScene::new("hall")))));
        world.spawn((Watches(party.iter().copied().collect()), InScene::new("hall")));
        world.insert(inside[0], (Transient,)).unwrap();
        world.insert(inside[1], (Transient,)).unwrap();
        world.insert_one(inside[drawn], Sprite(0)).unwrap();
        world.despawn(party[0]).unwrap();
        world.despawn(party[1]).unwrap();
        let mut trace = Vec::new();
        for scene in ["cellar", "hall", "cellar", "hall"] {
            world.change_scene_with(scene, LevelOptions::new().most_parked(most_parked)).unwrap();
            trace.push((hash(&world), sorted::<()>(&world), world.spawn(())));
        }
        trace
    };
    for most_parked in [0, 100] {
        for drawn in 1..6 {
            assert_eq!(peer(drawn, most_parked), peer(0, most_parked));
        }
    }
}

#[test]
fn an_unsaved_entity_on_an_id_that_a_stored_scene_needs_is_in_the_way() {
    let mut world = played(&[]);
    let chest = world.find_authored("hall", "chest").unwrap();
    world.change_scene("cellar").unwrap();
    let (save, mut ring) = (exact(&world), Checkpoints::new(1));
    ring.save(0, &mut world).unwrap();

    for is_rollback in [true, false] {
        world.change_scene("hall").unwrap();
        world.despawn(chest).unwrap();
        assert_eq!(world.spawn((Transient,)).id(), chest.id());
        let mut go_back = |options: RestoreOptions| match is_rollback {
            true => ring.rollback_with(0, &mut world, options),
            false => world.restore_with(&save, options.exact()),
        };
        assert_eq!(go_back(RestoreOptions::new()).unwrap_err().kind(), ErrorKind::HandleTaken);
        go_back(RestoreOptions::new().evict_unsaved()).unwrap();
    }
    world.change_scene("hall").unwrap();
    assert_eq!(world.find_authored("hall", "chest"), Some(chest));
}
