//! Every option either works or is refused, and the public types can be printed.

use std::fmt::Debug;
use std::io;
use std::sync::Mutex;
use std::thread::{self, ThreadId};

use hecs::{Entity, World};
use save_hecs::file::{Compression, Format, WriteOptions};
use save_hecs::migrate::{Migration, SaveData, SaveView, WholeSave};
use save_hecs::store::{MemoryStorage, Replace, SlotOptions, Slots};
use save_hecs::{
    Decoded, Error, ErrorKind, OnDuplicate, Registration, Reserved, Result, Staged, Threads,
};
use save_tests::{registry, registry_of};
use serde::Serializer;

use super::*;

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, option: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    assert!(error.to_string().contains(&format!("`{option}`")), "{error}");
}

#[test]
fn a_restore_or_merge_refuses_what_it_cannot_honour_and_changes_nothing() {
    let mut world = World::new();
    let hero = world.spawn((health(1),));
    let snapshot = world.snapshot().unwrap();
    let options = RestoreOptions::new;

    assert_refused(world.merge_with(&snapshot, options().scope(Scope::default())), "scope");
    assert_refused(Staged::merging(&snapshot, options().scope(Scope::default())), "scope");
    for choice in [OnDuplicate::Refuse, OnDuplicate::KeepLive, OnDuplicate::AddUnnamed] {
        assert_refused(
            world.restore_with(&snapshot, options().on_duplicate(choice)),
            "on_duplicate",
        );
    }
    assert_refused(world.restore_with(&snapshot, options().evict_unsaved()), "evict_unsaved");
    assert_refused(world.merge_with(&snapshot, options().evict_unsaved()), "evict_unsaved");
    assert!(world.len() == 1 && world.contains(hero));

    // This is what a restore does anyway.
    world.restore_with(&snapshot, options().on_duplicate(OnDuplicate::Overwrite)).unwrap();
}

#[test]
fn a_rollback_refuses_what_it_cannot_honour() {
    let mut world = World::new();
    let hero = world.spawn((7u32,));
    let mut ring = Checkpoints::new(1);
    ring.save_with(0, &mut world, SnapshotOptions::new().registry(&registry_of::<u32>())).unwrap();
    world.despawn(hero).unwrap();

    let refused = [
        ("scope", RestoreOptions::new().scope(Scope::persistent())),
        ("on_duplicate", RestoreOptions::new().on_duplicate(OnDuplicate::KeepLive)),
        ("salvage", RestoreOptions::new().salvage()),
        ("registry", RestoreOptions::new().registry(&registry_of::<u64>())),
    ];
    for (option, options) in refused {
        assert_refused(ring.rollback_with(0, &mut world, options), option);
        assert!(world.is_empty());
    }

    let options = RestoreOptions::new().registry(&registry_of::<u32>()).exact().map_handles();
    let restored = ring.rollback_with(0, &mut world, options).unwrap();
    assert_eq!(*restored.handles(), [(hero, hero)].into());
    assert_eq!(*world.get::<&u32>(hero).unwrap(), 7);
}

#[test]
fn a_strict_checkpoint_refuses_a_component_that_it_would_not_hold() {
    #[derive(Clone)]
    struct Overlooked;

    let mut world = World::new();
    world.spawn((health(1), Sprite(1)));
    world.spawn((health(1), Transient, 0.5f32));
    let mut ring = Checkpoints::new(2);
    ring.save_with(0, &mut world, SnapshotOptions::new().strict()).unwrap();

    world.spawn((health(2), Overlooked));
    let error = ring.save_with(1, &mut world, SnapshotOptions::new().strict()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsavable, "{error}");
    assert!(ring.ticks().eq([0]));

    let mut cloning = Checkpoints::new(2).cloning::<Overlooked>();
    cloning.save_with(1, &mut world, SnapshotOptions::new().strict()).unwrap();
}

#[test]
fn spawning_and_leaving_refuse_the_options_for_reading_a_record() {
    let mut levels = registry_of::<u32>();
    levels.add_scene("cave", |_| Ok(())).unwrap();
    levels.add_prefab("rat", |_| Ok(())).unwrap();
    let options = || LevelOptions::new().registry(&levels);
    let mut world = World::new();
    world.enter_scene_with("cave", options().salvage()).unwrap();

    assert_refused(world.spawn_prefab_with("rat", (), options().salvage()), "salvage");
    let keeping = options().keep_unknown_prefabs();
    assert_refused(world.spawn_prefab_with("rat", (), keeping), "keep_unknown_prefabs");
    let mut gold = 7u32;
    let linking = LevelOptions::new().registry(&levels).resource(&mut gold);
    assert_refused(world.spawn_prefab_with("rat", (), linking), "resource");
    assert_refused(world.spawn_prefab_with("rat", (), options().most_parked(9)), "most_parked");
    assert_refused(world.leave_scene_with("cave", options().salvage()), "salvage");
    assert_eq!(world.live_scenes(), ["cave"]);
}

/// The threads on which a [`Watched`] has been written.
static WRITERS: Mutex<Vec<ThreadId>> = Mutex::new(Vec::new());

#[derive(Deserialize, Clone, Copy)]
struct Watched(Entity);

impl Serialize for Watched {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        WRITERS.lock().unwrap().push(thread::current().id());
        // Lets a helper take its turn, if one was started.
        thread::yield_now();
        serializer.serialize_newtype_struct("Watched", &self.0)
    }
}

#[test]
fn one_thread_means_that_no_other_runs_the_games_code() {
    let mut types =
        registry([save_hecs::registration!(Watched, "watched"), Registration::of::<u32>("number")]);
    types
        .add_scene("field", |build| {
            for key in 0..2_000 {
                build.spawn(&key.to_string(), (Watched(Entity::DANGLING), 0u32));
            }
            Ok(())
        })
        .unwrap();
    let mut world = World::new();
    let on_one_thread = || LevelOptions::new().registry(&types).threads(Threads::ONE);
    world.enter_scene_with("field", on_one_thread()).unwrap();
    world.leave_scene_with("field", on_one_thread()).unwrap();
    world.enter_scene_with("field", on_one_thread()).unwrap();
    // A restore searches the live components for references to an entity without components, and
    // for those that wait for a name.
    let blank = world.spawn(());
    let door = world.spawn((StableId::new("door"), Transient));
    world.extend((0..40_000).map(|n| (Watched(if n == 0 { door } else { blank }),)));

    let options = SnapshotOptions::new().registry(&types).threads(Threads::ONE);
    let snapshot = world.snapshot_with(options).unwrap();
    assert_eq!(snapshot.entity_count().unwrap(), 42_001);
    world.despawn(door).unwrap();
    for _ in 0..2 {
        let options = RestoreOptions::new().registry(&types).threads(Threads::ONE);
        world.restore_with(&snapshot, options).unwrap();
    }

    let mut options = SlotOptions { loadable: types.loadable(), ..Default::default() };
    options.read.threads = Threads::ONE;
    options.write.threads = Threads::ONE;
    let file = snapshot.to_bytes_with(&options.write).unwrap();
    let slots = Slots::new(MemoryStorage::new()).with_options(options);
    slots.import("imported", file, Replace::Nothing).unwrap();

    let writers = WRITERS.lock().unwrap();
    assert!(writers.len() > 3 * 40_000);
    assert!(writers.iter().all(|writer| *writer == thread::current().id()));
}

#[test]
fn an_import_is_compressed_as_the_slots_are_told_to() {
    let mut world = World::new();
    world.extend((0..1_000).map(|_| ("the same line ".repeat(5),)));
    let types = registry_of::<String>();
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&types)).unwrap();

    let size_with = |compression| {
        let mut options = SlotOptions { loadable: types.loadable(), ..Default::default() };
        options.write.compression = compression;
        let slots = Slots::new(MemoryStorage::new()).with_options(options);
        slots.import("slot", snapshot.to_bytes().unwrap(), Replace::Nothing).unwrap();
        slots.export("slot").unwrap().len()
    };
    assert!(size_with(Compression::Default) < 5_000);
    assert!(size_with(Compression::None) > 70_000);
}

#[test]
fn a_value_that_is_too_deep_to_read_is_not_written() {
    let mut world = World::new();
    world.spawn((vec![vec![vec![vec![7u8]]]],));
    let types = registry_of::<Vec<Vec<Vec<Vec<u8>>>>>();
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&types)).unwrap();

    for format in [Format::Binary, Format::Json] {
        for (depth, fits) in [(3, false), (4, true)] {
            let mut options = SlotOptions { loadable: types.loadable(), ..Default::default() };
            options.write.format = format;
            options.read.limits.depth = depth;
            let slots = Slots::new(MemoryStorage::new()).with_options(options);
            let saved = slots.save("slot", &snapshot);
            if fits {
                saved.unwrap();
                let loaded = slots.load("slot").unwrap().snapshot;
                World::new().restore_with(&loaded, RestoreOptions::new().registry(&types)).unwrap();
            } else {
                assert_eq!(saved.unwrap_err().kind(), ErrorKind::Limit);
                assert!(slots.list().unwrap().is_empty());
            }
        }
    }
}

#[test]
fn the_smallest_compression_is_no_larger_than_the_default() {
    let mut world = World::new();
    world.extend((0..5_000u64).map(|n| ((n, format!("name {}", n * 7919 % 1000)),)));
    let types = registry_of::<(u64, String)>();
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&types)).unwrap();

    let [default, smallest] = [Compression::Default, Compression::Smallest].map(|compression| {
        snapshot.to_bytes_with(&WriteOptions { compression, ..Default::default() }).unwrap()
    });
    assert!(smallest.len() <= default.len(), "{} and {}", smallest.len(), default.len());
    let loaded = Snapshot::from_bytes(&smallest).unwrap();
    assert!(loaded.diff(&snapshot, &Default::default()).unwrap().is_empty());
}

#[test]
fn an_error_of_the_games_own_stays_the_cause() {
    let failure = || io::Error::from(io::ErrorKind::TimedOut);
    let slots = Slots::new(MemoryStorage::new());
    let of_import = slots.import_legacy("old", || Err(Error::from(failure()).into())).unwrap_err();

    let mut types = registry_of::<u32>();
    let options = SnapshotOptions::new().registry(&types);
    let snapshot = World::new().snapshot_with(options).unwrap();
    types.add_migration(Migration::save(1, "", move |_| Err(failure().into()))).unwrap();
    let options = RestoreOptions::new().registry(&types);
    let of_step = World::new().restore_with(&snapshot, options).unwrap_err();

    for error in [of_import, of_step] {
        assert_eq!(error.kind(), ErrorKind::Migration);
        assert_eq!(error.caused_by::<io::Error>().unwrap().kind(), io::ErrorKind::TimedOut);
    }
}

#[test]
fn the_steps_of_a_restore_and_the_options_can_be_printed() {
    fn is_debug<T: Debug>() {}
    is_debug::<(Reserved, Decoded, Builder<'_>, SaveData<'_>, WholeSave<'_, '_>, SaveView<'_>)>();

    let mut world = World::new();
    world.spawn((health(1),));
    let staged = Staged::new(&world.snapshot().unwrap(), RestoreOptions::new()).unwrap();
    assert!(format!("{staged:?}").contains("entities: 1"));
    assert!(format!("{:?}", SnapshotOptions::new().resource(&7u8)).contains("u8"));
    assert!(format!("{:?}", LevelOptions::new().salvage()).contains("salvage: true"));
}
