//! A rollback leaves alone what has not changed.

use std::sync::Arc;

use save_hecs::{Context, SavedForm};
use save_tests::get;

use super::*;

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("statue")]
struct Statue {
    cracks: u32,
    #[serde(skip)]
    mesh: Option<Arc<u32>>,
}

#[derive(Default)]
struct Mixer {
    loaded: Vec<u32>,
    released: Vec<u32>,
}

impl Context for Mixer {}

struct Voice(u32);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("voice", saved_form)]
struct SavedVoice(u32);

impl SavedForm for SavedVoice {
    type Component = Voice;
    type Context = Mixer;

    fn save(voice: &Voice, _: &Mixer) -> Self {
        Self(voice.0)
    }

    fn load(self, _: Entity, mixer: &mut Mixer) -> Voice {
        mixer.loaded.push(self.0);
        Voice(self.0)
    }

    fn release(voice: &Voice, mixer: &mut Mixer) {
        mixer.released.push(voice.0);
    }
}

#[test]
fn only_the_components_that_changed_are_decoded_whatever_else_has_happened() {
    let events: [fn(&mut World, [Entity; 3]); 4] = [
        |_, _| {},
        |world, _| _ = world.spawn((at(0),)),
        |world, [.., last]| world.insert_one(last, at(0)).unwrap(),
        |world, [first, ..]| {
            let both = world.remove::<(Statue, Voice)>(first).unwrap();
            world.insert(first, both).unwrap();
        },
    ];
    for event in events {
        let (mut world, mut mixer) = (World::new(), Mixer::default());
        let statue = |mesh| Statue { cracks: 0, mesh: Some(Arc::new(mesh)) };
        let entities = [1, 2, 3].map(|number| world.spawn((statue(number), Voice(number))));
        let mut ring = Checkpoints::new(1);
        ring.save_with(0, &mut world, SnapshotOptions::new().context(&mixer)).unwrap();

        world.get::<&mut Statue>(entities[1]).unwrap().cracks = 1;
        world.get::<&mut Voice>(entities[0]).unwrap().0 = 9;
        event(&mut world, entities);
        ring.rollback_with(0, &mut world, RestoreOptions::new().context(&mut mixer)).unwrap();
        let statues = entities.map(|entity| get::<Statue>(&world, entity));
        assert_eq!(statues, [statue(1), Statue { cracks: 0, mesh: None }, statue(3)]);
        assert_eq!((mixer.released, mixer.loaded), (vec![9], vec![1]));
        assert_eq!(Vec::from_iter(world.query_mut::<Entity>()), entities);
    }
}

#[test]
fn encoded_components_follow_their_entities_back_to_their_rows() {
    type Contents = Vec<(Entity, Option<Position>, Option<Name>, Option<Statue>)>;
    fn contents(world: &World) -> Contents {
        let mut all = world.query::<(Entity, Option<&Position>, Option<&Name>, Option<&Statue>)>();
        all.iter().map(|(entity, a, b, c)| (entity, a.copied(), b.cloned(), c.cloned())).collect()
    }
    fn statue(cracks: u32) -> Statue {
        Statue { cracks, mesh: Some(Arc::new(cracks)) }
    }
    fn play(world: &mut World, rng: &mut fastrand::Rng) {
        let any = rng.choice(Vec::from_iter(world.query_mut::<Entity>())).unwrap();
        match rng.u8(..8) {
            0 => _ = world.spawn((at(rng.i32(..)), statue(rng.u32(..)))),
            1 => world.despawn(any).unwrap(),
            2 => world.insert_one(any, name(["Ada", "Bo", ""][rng.usize(..3)])).unwrap(),
            3 => _ = world.remove_one::<Name>(any),
            4 => world.insert_one(any, statue(rng.u32(..))).unwrap(),
            5 => _ = world.remove_one::<Statue>(any),
            6 => world.insert_one(any, at(rng.i32(..))).unwrap(),
            _ => _ = world.remove_one::<Position>(any),
        }
    }
    for seed in 0..20 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut world = World::from_iter((0..100).map(|x| (at(x), statue(x as u32))));
        // Ids to use again, so that most rollbacks stay in the same world.
        for entity in Vec::from_iter(world.query_mut::<Entity>()).split_off(40) {
            world.despawn(entity).unwrap();
        }
        let mut ring = Checkpoints::new(1);
        for tick in 0..30 {
            play(&mut world, rng);
            ring.save(tick, &mut world).unwrap();
            let mut expected = contents(&world);
            for _ in 0..rng.u8(..10) {
                play(&mut world, rng);
            }
            for (entity, .., statue) in &mut expected {
                let Some(statue) = statue else { continue };
                let live = world.get::<&Statue>(*entity).ok();
                // It is the live one if that has not changed, and otherwise it is decoded.
                let unchanged = live.filter(|live| live.cracks == statue.cracks);
                statue.mesh = unchanged.and_then(|live| live.mesh.clone());
            }
            ring.rollback(tick, &mut world).unwrap();
            assert_eq!(contents(&world), expected, "seed {seed}, tick {tick}");
        }
    }
}

#[test]
fn a_redo_takes_no_new_entity_for_the_one_that_had_its_handle() {
    let (mut world, mut ring, mut mixer) = (World::new(), Checkpoints::new(4), Mixer::default());
    let statue = |mesh| Statue { cracks: 1, mesh: Some(Arc::new(mesh)) };
    let old = world.spawn((statue(0), Sprite(0)));
    ring.save(0, &mut world).unwrap();
    let undone = world.spawn((statue(1), Sprite(1)));
    ring.save(1, &mut world).unwrap();
    ring.rollback(0, &mut world).unwrap();

    let particle = world.spawn((Sprite(2),));
    assert_eq!(particle, undone);
    let refused = ring.rollback(1, &mut world).unwrap_err();
    assert_eq!(refused.kind(), save_hecs::ErrorKind::HandleTaken);
    assert_eq!(get::<Sprite>(&world, particle), Sprite(2));

    world.insert(particle, (statue(2), Voice(2))).unwrap();
    let options = RestoreOptions::new().context(&mut mixer);
    assert_eq!(ring.rollback_with(1, &mut world, options).unwrap().spawned(), [undone]);
    assert_eq!(get::<Statue>(&world, undone), Statue { cracks: 1, mesh: None });
    assert!(world.get::<&Sprite>(undone).is_err());
    assert_eq!((get(&world, old), get(&world, old)), (statue(0), Sprite(0)));
    assert_eq!(mixer.released, [2]);

    // It is the checkpoint's own entity from now on.
    world.insert_one(undone, Sprite(1)).unwrap();
    assert_eq!(ring.rollback(1, &mut world).unwrap().spawned(), []);
    assert_eq!(get::<Sprite>(&world, undone), Sprite(1));
}

#[test]
fn a_redo_that_fails_leaves_the_entity_that_it_would_have_replaced() {
    let (mut world, mut ring, mut mixer) = (World::new(), Checkpoints::new(4), Mixer::default());
    ring.save(0, &mut world).unwrap();
    let undone = world.spawn((Voice(1),));
    ring.save_with(1, &mut world, SnapshotOptions::new().context(&mixer)).unwrap();
    ring.rollback_with(0, &mut world, RestoreOptions::new().context(&mut mixer)).unwrap();
    assert_eq!(world.spawn((at(2), Sprite(2))), undone);

    // The voice cannot be loaded without the mixer.
    ring.rollback(1, &mut world).unwrap_err();
    assert_eq!((get(&world, undone), get(&world, undone)), (at(2), Sprite(2)));

    let options = RestoreOptions::new().context(&mut mixer);
    assert_eq!(ring.rollback_with(1, &mut world, options).unwrap().spawned(), [undone]);
    assert_eq!(world.entity(undone).unwrap().len(), 1);
    assert_eq!(mixer.loaded, [1]);
}

#[test]
fn a_redo_replaces_a_new_entity_that_equals_the_one_that_had_its_handle() {
    let (mut world, mut ring, mut mixer) = (World::new(), Checkpoints::new(4), Mixer::default());
    let statue = |mesh| Statue { cracks: 1, mesh: Some(Arc::new(mesh)) };
    let old = world.spawn((statue(0), Voice(0)));
    ring.save_with(0, &mut world, SnapshotOptions::new().context(&mixer)).unwrap();
    let undone = world.spawn((statue(1), Voice(1)));
    ring.save_with(1, &mut world, SnapshotOptions::new().context(&mixer)).unwrap();
    ring.rollback_with(0, &mut world, RestoreOptions::new().context(&mut mixer)).unwrap();
    assert_eq!(world.spawn((statue(2), Voice(1))), undone);

    mixer = Mixer::default();
    let options = RestoreOptions::new().context(&mut mixer);
    assert_eq!(ring.rollback_with(1, &mut world, options).unwrap().spawned(), [undone]);
    assert_eq!(get::<Statue>(&world, undone), Statue { cracks: 1, mesh: None });
    assert_eq!(get::<Statue>(&world, old), statue(0));
    assert_eq!((mixer.released, mixer.loaded), (vec![1], vec![1]));
}
