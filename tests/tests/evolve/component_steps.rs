//! Typed steps, their chains, and what a menu can tell from metadata.

use std::collections::HashMap;

use save_hecs::migrate::Loadability;
use save_hecs::registration;

use super::*;

fn times(key: &str, to: u32, factor: u32) -> Migration {
    Migration::component(key, to, &format!("times {factor}"), move |old: u32| Ok(old * factor))
}

fn gold_at(version: u32) -> Vec<u8> {
    let mut world = World::new();
    world.spawn((1u32,));
    save(&world, &registry([of::<u32>("gold").version(version)])).unwrap()
}

fn verdict(bytes: &[u8], registry: &Registry) -> save_hecs::Result<Loadability> {
    registry.can_load(Snapshot::from_bytes(bytes).unwrap().meta())
}

#[test]
fn a_save_of_any_version_gets_the_steps_that_it_lacks() {
    let today = game([of::<u32>("gold").version(3)], [times("gold", 3, 7), times("gold", 2, 10)]);
    for (version, gold, steps) in [(1, 70, 2), (2, 7, 1), (3, 1, 0)] {
        let (world, restored) = load(&gold_at(version), &today).unwrap();
        assert_eq!((only::<u32>(&world), restored.migrations().len()), (gold, steps));
        assert_eq!(restored.is_lossless(), steps == 0);
        let expected = if steps == 0 { Loadability::Current } else { Loadability::NeedsMigration };
        assert_eq!(verdict(&gold_at(version), &today).unwrap(), expected);
    }
}

#[test]
fn a_gap_is_named_by_the_load_and_by_the_metadata() {
    let today = game([of::<u32>("gold").version(4)], [times("gold", 2, 2), times("gold", 4, 2)]);
    for error in [refusal(&gold_at(1), &today), verdict(&gold_at(1), &today).unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::MigrationGap);
        assert_eq!(
            error.to_string(),
            "component \"gold\": it was saved as version 1, and on the way to 4 there is no step \
             from 2 to 3; write one with `#[migration(\"gold\", to = 3)]`"
        );
    }
    assert_eq!(only::<u32>(&load(&gold_at(3), &today).unwrap().0), 2);

    let without_gold = save(&World::new(), &registry([of::<u32>("gold")])).unwrap();
    assert_eq!(verdict(&without_gold, &today).unwrap(), Loadability::Current);
}

#[test]
fn a_newer_component_is_its_own_error() {
    let today = registry([of::<u32>("gold").version(2)]);
    for error in [refusal(&gold_at(3), &today), verdict(&gold_at(3), &today).unwrap_err()] {
        assert_eq!((error.kind(), error.component()), (ErrorKind::NewerGame, Some("gold")));
    }
}

#[test]
fn a_step_that_could_never_run_is_refused() {
    let mut step_first = game([], [times("gold", 2, 2)]);
    let mut type_first = registry([of::<u32>("gold")]);
    let errors = [
        step_first.register(of::<u32>("gold")).unwrap_err(),
        type_first.add_migration(times("gold", 2, 2)).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.message().ends_with("give it `version = 2`")));
    assert!(step_first.add_migration(times("gold", 2, 3)).unwrap_err().message().contains("twin"));
    assert!(step_first.add_migration(times("gold", 1, 3)).is_err());
}

#[test]
fn steps_follow_a_key_through_its_aliases() {
    let coins = of::<u32>("coins").aliases(&["gold"]).version(3);
    let today = game([coins], [times("gold", 2, 2), times("coins", 3, 5)]);
    assert_eq!(only::<u32>(&load(&gold_at(1), &today).unwrap().0), 10);
}

#[test]
fn references_flow_through_steps() {
    types! {
        struct Old { friend: Entity, door: Box<Entity>, lost: Entity, none: Entity }
        struct New { by_entity: HashMap<Entity, u8>, all: Vec<Entity> }
    }
    let mut world = World::new();
    let door = world.spawn((StableId::new("door"), Transient));
    let (friend, lost) = (world.spawn((StableId::new("friend"),)), world.spawn((Transient,)));
    world.spawn((Old { friend, door: door.into(), lost, none: Entity::DANGLING },));
    let bytes = save(&world, &registry_of::<Old>()).unwrap();

    let step = Migration::component("value", 2, "", |old: Old| {
        let all = vec![old.friend, *old.door, old.lost, old.none];
        Ok(New { by_entity: [(old.friend, 1)].into(), all })
    });
    let (mut world, restored) =
        load(&bytes, &game([of::<New>("value").version(2)], [step])).unwrap();
    assert_eq!(restored.unresolved().len(), 2);
    let door = world.spawn((StableId::new("door"),));
    world.resolve_references().unwrap();
    let (new, friend) = (only::<New>(&world), named(&world, "friend"));
    assert_eq!(new.by_entity, [(friend, 1)].into());
    assert_eq!([new.all[0], new.all[1], new.all[3]], [friend, door, Entity::DANGLING]);
    assert!(!world.contains(new.all[2]));
}

#[test]
fn a_handle_that_was_saved_as_a_number_finds_its_entity() {
    let mut world = World::new();
    // Rows go by archetype, so this entity's id is another one's row.
    let (stale, _) = (world.spawn((Marker,)), world.spawn((0u8,)));
    let target = world.spawn((Marker, StableId::new("target")));
    world.despawn(stale).unwrap();
    world.spawn(([target, stale].map(|entity| entity.to_bits().get()),));
    let bytes = save(&world, &registry([of::<[u64; 2]>("value"), of::<Marker>("marker")])).unwrap();

    let step = Migration::component("value", 2, "", |bits: [u64; 2]| {
        Ok(bits.map(|bits| Entity::from_bits(bits).unwrap()))
    });
    let (world, _) = load(&bytes, &game([of::<[Entity; 2]>("value").version(2)], [step])).unwrap();
    let [target, stale] = only::<[Entity; 2]>(&world);
    assert_eq!(target, named(&world, "target"));
    assert!(!world.contains(stale));
}

#[test]
fn many_blocks_keep_their_owners_and_a_failure_names_its_entity() {
    let mut world = World::new();
    world.spawn_batch((0..20_000u32).map(|n| (n, u64::from(n)))).for_each(drop);
    let bytes = save(&world, &registry([of::<u32>("gold"), of::<u64>("twin")])).unwrap();
    let today = |step| game([of::<u32>("gold").version(2), of::<u64>("twin")], [step]);

    let (mut world, _) = load(&bytes, &today(times("gold", 2, 3))).unwrap();
    let right = |(gold, twin): &(&u32, &u64)| u64::from(**gold) == **twin * 3;
    assert_eq!(world.query_mut::<(&u32, &u64)>().into_iter().filter(right).count(), 20_000);

    let panics = Migration::component("gold", 2, "", |n: u32| Ok(1 / (n ^ 17_000)));
    let error = refusal(&bytes, &today(panics));
    assert_eq!((error.kind(), error.entity()), (ErrorKind::Panic, Some("17000v1")));
}

#[test]
fn a_resource_gets_its_steps() {
    let old = registry([of::<u32>("gold")]);
    let snapshot =
        World::new().snapshot_with(SnapshotOptions::new().registry(&old).resource(&4u32));
    let today = game([of::<u32>("gold").version(2)], [times("gold", 2, 10)]);
    let (_, restored) = load(&snapshot.unwrap().to_bytes().unwrap(), &today).unwrap();
    assert_eq!(restored.resource::<u32>(), Some(&40));
}

#[test]
fn the_last_step_writes_a_type_the_way_it_is_saved() {
    mod halved {
        use serde::{Deserialize, Deserializer, Serializer};

        pub fn serialize<S: Serializer>(value: &u32, to: S) -> Result<S::Ok, S::Error> {
            to.serialize_u32(value / 2)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
            u32::deserialize(from).map(|half| half * 2)
        }
    }
    let today =
        game([registration!(u32, "gold", version = 2, with = halved)], [times("gold", 2, 8)]);
    assert_eq!(only::<u32>(&load(&gold_at(1), &today).unwrap().0), 8);
}

#[test]
fn all_misfits_are_listed_in_old_types_and_beside_them() {
    types! {
        struct Wide { a: i32, b: i32 }
        struct Narrow { a: u8, b: u8 }
        struct Part<T> { a: T, b: T }
        struct Crate<T> { parts: Vec<Part<T>> }
    }
    let parts = vec![Part { a: -1, b: 1 }, Part { a: 1, b: -1 }];
    let world = World::from_iter([(Wide { a: -1, b: -1 }, Crate { parts }, -1i64, -1i16, -1i8)]);
    let then = registry([
        of::<Wide>("pair"),
        of::<Part<i32>>("part"),
        of::<Crate<i32>>("crate"),
        of::<i64>("fails before"),
        of::<i16>("has no step"),
        of::<i8>("fits"),
    ]);
    let types = [
        of::<Narrow>("pair").version(2),
        of::<Part<u8>>("part").version(2),
        of::<Crate<u8>>("crate"),
        of::<u64>("fails before").version(2),
        of::<u16>("has no step"),
        of::<u8>("fits").version(2),
    ];
    let steps = [
        Migration::component("pair", 2, "", |old: Narrow| Ok(old)),
        Migration::component("part", 2, "", |old: Part<u8>| Ok(old)),
        Migration::component("fails before", 2, "", |old: u64| Ok(old)),
        Migration::component("fits", 2, "", |old: i8| Ok(old.unsigned_abs())),
    ];
    let error = refusal(&save(&world, &then).unwrap(), &game(types, steps));
    assert_eq!(error.kind(), ErrorKind::Migration);
    let place =
        |it: &Error| format!("{}/{}", it.component().unwrap(), it.field().unwrap_or_default());
    let mut places: Vec<_> = error.others().iter().chain([&error]).map(place).collect();
    places.sort();
    let expected =
        ["crate/parts[0].a", "fails before/", "has no step/", "pair/a", "pair/b", "part/b"];
    assert_eq!(places, expected, "{error}");
}
