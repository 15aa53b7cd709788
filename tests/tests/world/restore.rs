use std::sync::Arc;

use hecs::{Entity, World};
use save_hecs::prelude::*;
use save_hecs::{Context, ErrorKind, OnDuplicate, Registration, Staged};
use save_tests::{get, only, registry, used_world};
use serde::{Deserialize, Serialize};

use crate::{Follows, Health, Name, Sprite, health, through_bytes};

fn hero_and_dog() -> (World, Entity, Entity) {
    let mut world = World::new();
    let hero = world.spawn((StableId::new("hero"), health(7), Sprite(1)));
    let dog = world.spawn((Follows(hero), Sprite(2)));
    (world, hero, dog)
}

#[test]
fn a_named_entity_keeps_its_handle_and_unsaved_components() {
    let (mut world, hero, dog) = hero_and_dog();
    let snapshot = world.snapshot().unwrap();
    world.insert(hero, (health(0), Name("added later".into()))).unwrap();
    let (camera, spark) = (world.spawn((Sprite(3),)), world.spawn((health(1), Transient)));

    for _ in 0..3 {
        let restored = world.restore(&snapshot).unwrap();
        assert_eq!((restored.kept(), restored.spawned().len(), world.len()), (&[hero][..], 1, 4));
        assert_eq!((get(&world, hero), get(&world, hero)), (health(7), Sprite(1)));
        assert!(!world.satisfies::<&Name>(hero));
        assert_eq!(only::<Follows>(&world).0, hero);
        assert!(!world.contains(dog) && world.contains(camera) && world.contains(spark));
    }
}

#[test]
fn a_kept_entity_drops_what_it_has_gained_once_and_keeps_the_rest() {
    let (lost, kept) = (Arc::new(1u8), Arc::new("unsaved"));
    let registry = save_tests::registry([
        save_hecs::Registration::of::<Arc<u8>>("shared"),
        Health::REGISTRATION,
    ]);
    let mut world = save_tests::used_world();
    let hero = world.spawn((StableId::new("hero"), health(3)));
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&registry)).unwrap();
    world.insert(hero, (health(9), lost.clone(), kept.clone())).unwrap();
    let free = Vec::from_iter(world.freelist());

    world.restore_with(&snapshot, RestoreOptions::new().registry(&registry)).unwrap();
    assert_eq!(
        (get::<Health>(&world, hero), world.satisfies::<&Arc<u8>>(hero)),
        (health(3), false)
    );
    assert_eq!((Arc::strong_count(&lost), Arc::strong_count(&kept)), (1, 2));
    assert_eq!(Vec::from_iter(world.freelist()), free);
    drop(world);
    assert_eq!(Arc::strong_count(&kept), 1);
}

#[test]
fn a_kept_entity_keeps_what_a_patch_added() {
    let (old, new) = (
        registry([Health::REGISTRATION, Follows::REGISTRATION]),
        registry([Health::REGISTRATION, Follows::REGISTRATION, Name::REGISTRATION]),
    );
    let mut world = World::from_iter([(StableId::new("hero"), health(7))]);
    let snapshot =
        through_bytes(&world.snapshot_with(SnapshotOptions::new().registry(&old)).unwrap());

    let hero = world.find_stable("hero").unwrap();
    world.insert(hero, (Name("new".into()), Follows(hero))).unwrap();
    let restored = world.restore_with(&snapshot, RestoreOptions::new().registry(&new)).unwrap();
    assert!(world.satisfies::<&Name>(hero) && !world.satisfies::<&Follows>(hero));
    let [retained] = restored.retained() else { panic!("{restored:?}") };
    assert_eq!((retained.entity, &*retained.component), (hero, "name"));
}

#[test]
fn a_transient_entity_that_takes_saved_values_is_saved_again() {
    let (saved, ..) = hero_and_dog();
    let snapshot = saved.snapshot_with(SnapshotOptions::new().exact()).unwrap();
    for way in ["restore", "exact", "merge"] {
        let mut world = World::from_iter([(StableId::new("hero"), Transient, Sprite(5))]);
        let options = RestoreOptions::new();
        let restored = match way {
            "restore" => world.restore(&snapshot),
            "exact" => world.restore_with(&snapshot, options.exact()),
            _ => world.merge_with(&snapshot, options.on_duplicate(OnDuplicate::Overwrite)),
        };
        assert_eq!(get::<Sprite>(&world, restored.unwrap().kept()[0]), Sprite(5));

        let mut next = World::new();
        next.restore(&world.snapshot().unwrap()).unwrap();
        assert_eq!(get::<Health>(&next, only::<Follows>(&next).0), health(7), "{way}");
    }
}

#[test]
fn a_game_that_has_turned_on_exact_loads_its_earlier_saves_with_a_warning() {
    for scope in [Scope::default(), Scope::persistent()] {
        let (mut world, hero, dog) = hero_and_dog();
        world.insert_one(hero, Persistent).unwrap();
        world.insert_one(dog, Persistent).unwrap();
        let earlier = world.snapshot_with(SnapshotOptions::new().scope(scope)).unwrap();

        let options = RestoreOptions::new().exact().evict_unsaved();
        let mut world = used_world();
        let restored = world.restore_with(&earlier, options.clone()).unwrap();
        assert_eq!(restored.warnings()[0].kind, save_hecs::WarningKind::Inexact);
        assert_eq!(get::<Health>(&world, only::<Follows>(&world).0), health(7));

        let later = world.snapshot_with(SnapshotOptions::new().exact()).unwrap();
        let mut again = World::new();
        assert!(again.restore_with(&later, options).unwrap().warnings().is_empty());
        assert_eq!(again.state_hash().unwrap(), world.state_hash().unwrap());
    }
}

#[test]
fn old_handles_never_reach_another_entity() {
    let mut world = World::from_iter((0..50).map(|at| (health(at),)));
    let snapshot = world.snapshot().unwrap();
    let mut seen: std::collections::HashSet<Entity> =
        world.iter().map(|entity| entity.entity()).collect();
    for _ in 0..5 {
        let restored = world.restore(&snapshot).unwrap();
        assert!(restored.spawned().iter().all(|entity| seen.insert(*entity)));
        assert!(seen.insert(world.spawn((Transient,))));
    }
    assert!(seen.iter().all(|entity| entity.id() < 110), "ids are reused, with new generations");
}

#[test]
fn entities_without_components_are_saved_if_referred_to() {
    let mut world = World::new();
    let (anchor, pin, stray) = (world.spawn(()), world.spawn(()), world.spawn(()));
    world.spawn((Follows(anchor),));
    let snapshot = through_bytes(
        &world.snapshot_with(SnapshotOptions::new().resource(&Follows(pin))).unwrap(),
    );
    assert_eq!(snapshot.entity_count().unwrap(), 3);
    world.despawn(pin).unwrap();

    for _ in 0..3 {
        let restored = world.restore(&snapshot).unwrap();
        assert!(world.entity(only::<Follows>(&world).0).unwrap().is_empty());
        assert!(world.contains(restored.resource::<Follows>().unwrap().0));
        assert!(world.contains(stray) && !world.contains(anchor));
        assert_eq!(world.len(), 5, "with the entity that carries the resource");
    }
}

#[test]
fn merge_adds_and_asks_about_live_names() {
    let merged = |choice| {
        let (mut world, hero, _) = hero_and_dog();
        let snapshot = world.snapshot().unwrap();
        world.insert_one(hero, health(1)).unwrap();
        let restored = world.merge_with(&snapshot, RestoreOptions::new().on_duplicate(choice))?;
        let leader = get::<Follows>(&world, *restored.spawned().last().unwrap()).0;
        assert_eq!(world.query_mut::<&StableId>().into_iter().count(), 1);
        Ok::<_, save_hecs::Error>((
            world.len(),
            get::<Health>(&world, hero).current,
            leader == hero,
        ))
    };
    assert_eq!(merged(OnDuplicate::Refuse).unwrap_err().kind(), ErrorKind::DuplicateId);
    assert_eq!(merged(OnDuplicate::Overwrite).unwrap(), (3, 7, true));
    assert_eq!(merged(OnDuplicate::KeepLive).unwrap(), (3, 1, true));
    assert_eq!(merged(OnDuplicate::AddUnnamed).unwrap(), (4, 1, false));
}

#[derive(Default)]
struct Log(Vec<String>);

impl Context for Log {
    fn removing(&mut self, world: &World, entities: &[Entity]) {
        self.0.extend(
            entities.iter().map(|entity| format!("remove {:?}", get::<Sprite>(world, *entity))),
        );
        world.reserve_entity();
    }

    fn restored(&mut self, world: &mut World, restored: &Restored) {
        self.0.push(format!("restored {}", restored.entities().count()));
        world.insert_one(restored.spawned()[0], Sprite(9)).unwrap();
    }
}

#[test]
fn hooks_see_what_goes_and_what_comes() {
    let (mut world, hero, _) = hero_and_dog();
    let mut log = Log::default();
    let restored = world
        .restore_with(&world.snapshot().unwrap(), RestoreOptions::new().context(&mut log))
        .unwrap();
    assert_eq!(log.0, ["remove Sprite(2)", "restored 2"]);
    assert_eq!(
        (get(&world, restored.spawned()[0]), get(&world, restored.spawned()[0])),
        (Sprite(9), Follows(hero))
    );
    assert_eq!(world.len(), 3, "with the entity that the hook reserved");
}

#[test]
fn a_failure_changes_nothing() {
    #[derive(Serialize, Deserialize)]
    struct Small {
        current: u8,
    }
    let (mut world, hero, dog) = hero_and_dog();
    world.extend((0..300).map(|at| (health(at),)));
    let snapshot = world.snapshot().unwrap();
    world.despawn(dog).unwrap();
    let state = |world: &World| {
        (world.snapshot().unwrap().to_bytes().unwrap(), world.freelist().collect::<Vec<_>>())
    };
    let before = state(&world);

    let (narrow, mut log) =
        (registry([Registration::of::<Small>("health"), Follows::REGISTRATION]), Log::default());
    let options = || RestoreOptions::new().registry(&narrow);
    let error = world.restore_with(&snapshot, options().context(&mut log)).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"component "health", entity 258v1, field `current`: expected u8, found u32 256"#
    );
    assert!(state(&world) == before && log.0.is_empty() && world.contains(hero));

    let decoded = Staged::new(&snapshot, options()).unwrap().reserve(&mut world).unwrap().decode();
    assert_eq!(decoded.commit(&mut world).unwrap_err().kind(), ErrorKind::Mismatch);
    assert_eq!([(); 3].map(|()| world.spawn(()).id()), [dog.id(), 302, 303]);
}

#[test]
fn the_game_goes_on_while_another_thread_decodes() {
    let meanwhile: [fn(&mut World, Entity); 4] = [
        |_, _| {},
        |world, _| world.extend((0..20).map(|at| (health(at),))),
        |world, hero| world.despawn(hero).unwrap(),
        |world, _| {
            world.clear();
            world.extend((0..20).map(|at| (health(at),)));
        },
    ];
    for change in meanwhile {
        let (saved, ..) = hero_and_dog();
        let mut world = used_world();
        let hero = world.spawn((StableId::new("hero"), Sprite(5)));
        let reserved = Staged::new(&saved.snapshot().unwrap(), RestoreOptions::new())
            .unwrap()
            .reserve(&mut world)
            .unwrap();
        assert_eq!(world.len(), 1);
        let worker = std::thread::spawn(|| reserved.decode());
        change(&mut world, hero);
        let spark = world.spawn((Transient,));

        worker.join().unwrap().commit(&mut world).unwrap();
        assert_eq!(
            (Some(only::<Follows>(&world).0), only(&world)),
            (world.find_stable("hero"), health(7))
        );
        assert!(world.satisfies::<&Transient>(spark));
        world.extend((0..30).map(|_| ()));
        assert_eq!((world.len(), world.iter().count()), (33, 33));
    }
}

#[test]
fn resources_come_back_typed_and_remapped() {
    let (world, hero, _) = hero_and_dog();
    let (quest, title) = (Follows(hero), Name("Act 2".into()));
    let snapshot =
        world.snapshot_with(SnapshotOptions::new().resource(&quest).resource(&title)).unwrap();

    let mut loaded = used_world();
    let mut restored = loaded.restore(&through_bytes(&snapshot)).unwrap();
    assert_eq!(restored.take_resource(), loaded.find_stable("hero").map(Follows));
    assert_eq!(
        (restored.take_resource(), restored.take_resource::<Name>()),
        (Some(title.clone()), None)
    );
    assert_eq!(restored.take_resource::<Health>(), None);

    let refused = |options| world.snapshot_with(options).unwrap_err().message().to_owned();
    assert!(
        refused(SnapshotOptions::new().resource(&Sprite(0))).contains("Sprite` is not registered")
    );
    assert!(
        refused(SnapshotOptions::new().resource(&title).resource(&title)).contains("given twice")
    );
}

#[test]
fn a_snapshot_does_not_change_with_the_world() {
    let (mut world, hero, _) = hero_and_dog();
    let snapshot = world.snapshot().unwrap();
    world.insert_one(hero, health(0)).unwrap();
    drop(world);
    let mut loaded = World::new();
    loaded.restore(&std::thread::spawn(move || through_bytes(&snapshot)).join().unwrap()).unwrap();
    assert_eq!(only::<Health>(&loaded), health(7));
}

#[test]
fn a_world_that_is_cleared_during_decoding_gets_right_handles() {
    let mut saved = World::new();
    let entity = saved.spawn(());
    saved.insert_one(entity, Follows(entity)).unwrap();
    let mut world = World::new();
    let gone = world.spawn(());
    world.despawn(gone).unwrap();

    let staged = Staged::merging(&saved.snapshot().unwrap(), RestoreOptions::new()).unwrap();
    let decoded = staged.reserve(&mut world).unwrap().decode();
    world.clear();
    let entity = decoded.commit(&mut world).unwrap().spawned()[0];
    assert_eq!(get::<Follows>(&world, entity).0, entity);
}
