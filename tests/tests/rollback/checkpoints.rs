use std::collections::BTreeMap;

use fastrand::Rng;
use save_hecs::{Context, SavedForm};
use save_tests::{get, only, registry};

use super::game::{assert_same, assert_same_future, played, step};
use super::*;

#[test]
fn a_game_that_rolls_back_equals_one_that_never_mispredicted() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (mut world, mut inputs, mut ring) = (World::new(), Vec::new(), Checkpoints::new(6));
        for _ in 0..80 {
            ring.save(inputs.len() as u64, &mut world).unwrap();
            inputs.push(if rng.bool() { rng.u64(..) } else { rng.u64(..) & !1 });
            step(&mut world, inputs[inputs.len() - 1]);
            if rng.u8(..5) == 0 {
                let tick = rng.choice(ring.ticks()).unwrap();
                ring.rollback(tick, &mut world).unwrap();
                inputs.truncate(tick as usize);
                assert_same(&world, &played(&inputs));
            }
        }
        assert_same_future(world, played(&inputs), rng);
    }
}

#[test]
fn plain_entities_go_back_to_their_rows_within_the_same_world() {
    fn play(world: &mut World, input: u64) {
        let rng = &mut Rng::with_seed(input);
        for _ in 0..rng.u8(..12) {
            let mut all = world.query::<Entity>().without::<&Name>();
            let any = rng.choice(Vec::from_iter(all.iter())).unwrap_or(Entity::DANGLING);
            drop(all);
            match rng.u8(..5) {
                0 => _ = world.spawn((at(rng.i32(..)),)),
                1 => _ = world.despawn(any),
                2 => _ = world.insert_one(any, Persistent),
                3 => _ = world.remove_one::<Persistent>(any),
                _ => _ = world.remove_one::<Position>(any),
            }
        }
    }
    fn played(inputs: &[u64]) -> World {
        let mut world = World::from_iter((0..400).map(|x| (at(x), Persistent)));
        world.extend([(name("stays"), Sprite(1))]);
        world.extend([(Persistent,)]);
        world.extend([(at(0),)]);
        let all = Vec::from_iter(world.query::<Entity>().iter());
        all[20..400].iter().for_each(|entity| world.despawn(*entity).unwrap());
        inputs.iter().for_each(|input| play(&mut world, *input));
        world
    }
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (mut world, mut inputs, mut ring) = (played(&[]), Vec::new(), Checkpoints::new(6));
        let untouched =
            |world: &World| world.query::<&Name>().iter().next().map(std::ptr::from_ref).unwrap();
        for _ in 0..40 {
            ring.save(inputs.len() as u64, &mut world).unwrap();
            inputs.push(rng.u64(..));
            play(&mut world, inputs[inputs.len() - 1]);
            if rng.u8(..3) == 0 {
                let tick = rng.choice(ring.ticks()).unwrap();
                let (before, address) =
                    (Vec::from_iter(world.query::<Entity>().iter()), untouched(&world));
                let restored = ring.rollback(tick, &mut world).unwrap();
                inputs.truncate(tick as usize);
                assert_same(&world, &played(&inputs));
                assert_eq!(untouched(&world), address, "the world was built anew");
                let mut revived = Vec::from_iter(world.query::<Entity>().iter());
                revived.retain(|entity| !before.contains(entity));
                assert_eq!(restored.spawned(), revived);
            }
        }
    }
}

#[test]
fn the_ring_is_bounded_and_an_undo_can_be_redone() {
    let (mut world, mut ring) = (World::new(), Checkpoints::new(3));
    let hero = world.spawn((at(0),));
    for tick in 0..5 {
        world.insert_one(hero, at(tick)).unwrap();
        ring.save(tick as u64 * 10, &mut world).unwrap();
    }
    assert_eq!(Vec::from_iter(ring.ticks()), [20, 30, 40]);
    let error = ring.rollback(10, &mut world).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(
        error.message(),
        "no checkpoint at tick 10; the oldest is at 20 and the newest at 40"
    );

    for tick in [20, 40, 30] {
        ring.rollback(tick, &mut world).unwrap();
        assert_eq!(get::<Position>(&world, hero), at(tick as i32 / 10));
    }
    ring.save(25, &mut world).unwrap();
    assert_eq!(Vec::from_iter(ring.ticks()), [20, 25]);
    ring.clear();
    assert_eq!(ring.ticks().len(), 0);
}

#[test]
fn an_id_that_is_reused_in_the_same_row_gets_its_generation_back() {
    let (mut world, mut ring) = (World::new(), Checkpoints::new(1));
    let first = world.spawn((at(1),));
    ring.save(0, &mut world).unwrap();
    world.despawn(first).unwrap();
    let second = world.spawn((at(2),));
    assert_eq!(ring.rollback(0, &mut world).unwrap().spawned(), [first]);
    assert_eq!((get::<Position>(&world, first), world.contains(second)), (at(1), false));
}

#[test]
fn survivors_keep_their_unsaved_components_and_their_order() {
    let (mut world, mut ring) = (World::new(), Checkpoints::new(1));
    let camera = world.spawn((at(0), Sprite(9), Transient));
    let all = [0, 1, 2, 3].map(|x| world.spawn((at(x), Sprite(x as u32))));
    let before = hash(&world);
    ring.save(0, &mut world).unwrap();

    world.insert(camera, (at(5),)).unwrap();
    world.despawn(all[0]).unwrap();
    world.remove_one::<Position>(all[1]).unwrap();
    world.insert(all[2], (name("gained"), at(7), Sprite(20))).unwrap();
    world.spawn((at(8), Sprite(8)));
    assert_eq!(ring.rollback(0, &mut world).unwrap().spawned(), [all[0]]);

    assert_eq!(hash(&world), before);
    let sprites =
        world.query_mut::<(Entity, &Sprite)>().into_iter().map(|(it, sprite)| (it, sprite.0));
    assert_eq!(Vec::from_iter(sprites), [(all[1], 1), (all[2], 20), (all[3], 3), (camera, 9)]);
    assert_eq!(get::<Position>(&world, camera), at(5));
}

#[test]
fn cloned_types_go_back_too() {
    #[derive(Saveable, Serialize, Deserialize, Clone)]
    #[saveable("path")]
    struct Path(Vec<u8>, #[serde(skip)] u8);

    let mut ring = Checkpoints::new(1).cloning::<Sprite>().cloning::<Path>();
    let mut world = World::new();
    let hero = world.spawn((Path(vec![1], 2), Sprite(1)));
    let effect = world.spawn((Sprite(2),));
    ring.save(0, &mut world).unwrap();
    for despawns in [false, true] {
        world.insert(hero, (Path(vec![], 0), Sprite(0))).unwrap();
        despawns.then(|| [hero, effect].map(|entity| world.despawn(entity)));
        ring.rollback(0, &mut world).unwrap();
        let Path(steps, skipped) = get(&world, hero);
        assert_eq!((steps, skipped), (vec![1], 2));
        assert_eq!([hero, effect].map(|entity| get::<Sprite>(&world, entity).0), [1, 2]);
    }
}

#[test]
fn an_unsaved_entity_in_the_way_is_an_error_or_is_evicted() {
    for reuses_an_id in [true, false] {
        let (mut world, mut ring) = (World::new(), Checkpoints::new(1));
        let hero = world.spawn((at(1),));
        ring.save(0, &mut world).unwrap();
        world.insert_one(hero, at(2)).unwrap();
        reuses_an_id.then(|| world.despawn(hero));
        let spark = world.spawn((Sprite(1),));

        let before = hash(&world);
        assert_eq!(ring.rollback(0, &mut world).unwrap_err().kind(), ErrorKind::HandleTaken);
        assert!(world.contains(spark) && hash(&world) == before);

        ring.rollback_with(0, &mut world, RestoreOptions::new().evict_unsaved()).unwrap();
        assert_eq!((world.len(), get::<Position>(&world, hero)), (1, at(1)));
    }
}

#[test]
fn waiting_references_wait_again() {
    let (mut world, mut ring) = (waiting_for_a_door(), Checkpoints::new(1));
    ring.save(0, &mut world).unwrap();
    for _ in 0..2 {
        let door = world.spawn((StableId::new("door"),));
        world.resolve_references().unwrap();
        assert_eq!(only::<Follows>(&world).0, door);
        assert_eq!(ring.rollback(0, &mut world).unwrap().spawned(), []);
        assert_same(&world, &waiting_for_a_door());
    }
}

#[test]
fn resources_and_the_data_of_a_missing_mod_come_back() {
    let mut world = World::new();
    let hero = world.spawn((at(1), name("modded")));
    let without = registry([Position::REGISTRATION, Follows::REGISTRATION]);
    world.restore_with(&exact(&world), RestoreOptions::new().exact().registry(&without)).unwrap();
    let options = || SnapshotOptions::new().registry(&without);
    let before = world.state_hash_with(options()).unwrap();

    let mut ring = Checkpoints::new(1);
    ring.save_with(0, &mut world, options().resource(&Follows(hero))).unwrap();
    assert_eq!(world.purge_unknown(), 1);
    assert_eq!(ring.rollback(0, &mut world).unwrap().take_resource(), Some(Follows(hero)));
    assert_eq!(world.state_hash_with(options()).unwrap(), before);
}

#[test]
fn a_failed_save_leaves_the_ring_alone() {
    #[derive(Saveable, Serialize, Deserialize)]
    #[saveable("broken")]
    enum Broken {
        #[serde(skip)]
        Unsavable,
        Fine,
    }
    let (mut world, mut ring) = (World::new(), Checkpoints::new(1));
    let entity = world.spawn((Broken::Fine,));
    ring.save(0, &mut world).unwrap();
    world.insert_one(entity, Broken::Unsavable).unwrap();
    assert_eq!(ring.save(1, &mut world).unwrap_err().component(), Some("broken"));
    ring.rollback(0, &mut world).unwrap();
    assert!(matches!(*world.get::<&Broken>(entity).unwrap(), Broken::Fine));
}

/// Keeps the height of each body, as a physics engine would.
#[derive(Default)]
struct Physics {
    heights: BTreeMap<u32, i32>,
    made: u32,
    removed: Vec<Entity>,
    revived: Vec<Entity>,
}

impl Physics {
    fn add(&mut self, height: i32) -> Body {
        self.made += 1;
        self.heights.insert(self.made, height);
        Body(self.made)
    }
}

impl Context for Physics {
    fn removing(&mut self, world: &World, entities: &[Entity]) {
        assert!(entities.iter().all(|entity| world.contains(*entity)));
        self.removed = entities.to_vec();
    }

    fn restored(&mut self, _: &mut World, restored: &Restored) {
        self.revived = restored.spawned().to_vec();
    }
}

#[derive(Clone)]
struct Body(u32);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("body", saved_form)]
struct SavedBody(i32);

impl SavedForm for SavedBody {
    type Component = Body;
    type Context = Physics;

    fn save(body: &Body, physics: &Physics) -> Self {
        Self(physics.heights[&body.0])
    }

    fn load(self, _: Entity, physics: &mut Physics) -> Body {
        physics.add(self.0)
    }

    fn release(body: &Body, physics: &mut Physics) {
        physics.heights.remove(&body.0).unwrap();
    }
}

#[test]
fn saved_forms_are_released_and_loaded_and_the_hooks_run() {
    let (mut world, mut ring, mut physics) =
        (World::new(), Checkpoints::new(1), Physics::default());
    let [ball, crate_] = [10, 20].map(|height| world.spawn((physics.add(height),)));
    ring.save_with(0, &mut world, SnapshotOptions::new().context(&physics)).unwrap();
    let mut go_back = |world: &mut World, physics: &mut Physics| {
        let without_context = ring.rollback_with(0, world, RestoreOptions::new().evict_unsaved());
        assert_eq!(without_context.unwrap_err().kind(), ErrorKind::Registry);
        ring.rollback_with(0, world, RestoreOptions::new().context(physics).evict_unsaved())
            .unwrap();
        let height = |entity| physics.heights[&get::<Body>(world, entity).0];
        assert_eq!(([ball, crate_].map(height), physics.heights.len()), ([10, 20], 2));
    };

    go_back(&mut world, &mut physics);
    assert_eq!(physics.made, 2, "bodies that have not moved stay");
    physics.heights.values_mut().for_each(|height| *height -= 1);
    go_back(&mut world, &mut physics);

    SavedBody::release(&world.remove_one(ball).unwrap(), &mut physics);
    world.despawn(ball).unwrap();
    let new = [world.spawn((physics.add(30),)), world.spawn((physics.add(40), Transient))];
    go_back(&mut world, &mut physics);
    assert_eq!((physics.removed, physics.revived), (new.to_vec(), vec![ball]));
}
