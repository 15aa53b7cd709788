//! Resources that a game does not take from the report.

use hecs::World;
use save_hecs::prelude::*;
use save_hecs::store::{MemoryStorage, Shelf};
use save_tests::{finish_load, get, used_world};

use crate::{Follows, Health, Name, health, through_bytes};

fn with_title(world: &World, title: &str, options: SnapshotOptions<'_>) -> Snapshot {
    let title = Name(title.into());
    world.snapshot_with(options.resource(&title)).unwrap()
}

/// The title in the world's next save.
fn next_title(world: &World) -> Option<String> {
    let snapshot = through_bytes(&world.snapshot().unwrap());
    World::new().restore(&snapshot).unwrap().take_resource().map(|Name(title)| title)
}

#[test]
fn a_bare_world_behind_saves_writes_it_back() {
    let slots = Slots::new(MemoryStorage::new());
    let mut world = World::from_iter([(health(1),)]);
    slots.save("a", &with_title(&world, "Sir", SnapshotOptions::new())).unwrap();
    let mut saves = Saves::new(slots.clone());
    saves.load("a");
    finish_load(&mut saves, &mut world);
    saves.save("b", &mut world);
    saves.flush().unwrap();
    let restored = World::new().restore(&slots.read("b").unwrap().snapshot).unwrap();
    assert_eq!(restored.resource(), Some(&Name("Sir".into())));
}

#[test]
fn its_references_follow_their_targets_through_many_saves() {
    let mut world = World::from_iter((0..5).map(|points| (health(points),)));
    let target = world.spawn((health(9),));
    let mut snapshot =
        world.snapshot_with(SnapshotOptions::new().resource(&Follows(target))).unwrap();
    for points in 0..3 {
        world = used_world();
        let restored = world.restore(&through_bytes(&snapshot)).unwrap();
        assert_eq!(get::<Health>(&world, restored.resource::<Follows>().unwrap().0), health(9));
        let other = restored.entities().find(|it| get::<Health>(&world, *it) != health(9));
        world.despawn(other.unwrap()).unwrap();
        world.spawn((health(points), Name(String::new())));
        snapshot = world.snapshot().unwrap();
    }
}

#[test]
fn a_reference_in_it_that_waits_is_linked() {
    let mut world = World::new();
    let door = world.spawn((StableId::new("door"), Transient));
    let snapshot = world.snapshot_with(SnapshotOptions::new().resource(&Follows(door))).unwrap();

    let mut world = used_world();
    world.restore(&snapshot).unwrap();
    let door = world.spawn((StableId::new("door"), Transient));
    world.resolve_references().unwrap();
    let restored = world.restore(&world.snapshot().unwrap()).unwrap();
    assert_eq!(restored.resource(), Some(&Follows(door)));
}

#[test]
fn it_is_carried_until_it_is_taken_against_a_model() {
    let mut random = fastrand::Rng::with_seed(13);
    let mut world = World::new();
    let mut carried: Option<String> = None;
    let mut report = Restored::default();
    let mut files = vec![(World::new().snapshot().unwrap(), None)];
    for step in 0..400 {
        match random.u8(..5) {
            0 => {
                let title = format!("title {step}");
                files.push((with_title(&world, &title, SnapshotOptions::new()), Some(title)));
            }
            1 => files.push((world.snapshot().unwrap(), carried.clone())),
            2 => {
                let (file, title) = &files[random.usize(..files.len())];
                report = world.restore(file).unwrap();
                carried = title.clone();
            }
            3 if report.take_resource::<Name>().is_some() => carried = None,
            // Neither looking nor hashing takes anything.
            _ => {
                report.resource::<Name>();
                let title = Name(String::new());
                world.state_hash_with(SnapshotOptions::new().resource(&title)).unwrap();
                assert_eq!(world.state_hash().unwrap(), World::new().state_hash().unwrap());
            }
        }
        assert_eq!(next_title(&world), carried, "at step {step}");
    }
}

#[test]
fn a_snapshot_that_fails_or_is_thrown_away_leaves_it() {
    let mut world = World::from_iter([(StableId::new("hero"),)]);
    world.restore(&with_title(&world, "Sir", SnapshotOptions::new())).unwrap();
    let title = Name("Lord".into());

    let twin = world.spawn((StableId::new("hero"),));
    world.snapshot_with(SnapshotOptions::new().resource(&title)).unwrap_err();
    world.despawn(twin).unwrap();
    assert_eq!(next_title(&world).as_deref(), Some("Sir"));

    let given = with_title(&world, "Lord", SnapshotOptions::new());
    assert_eq!(next_title(&world).as_deref(), Some("Sir"));
    assert_eq!(World::new().restore(&given).unwrap().take_resource(), Some(title));
}

#[test]
fn that_of_a_part_of_a_world_stays_out_of_whole_saves() {
    let part = || SnapshotOptions::new().scope(Scope::query::<&Health>());
    let mut world = World::from_iter([(health(1),)]);
    world.merge(&with_title(&world, "Blueprint", part())).unwrap();
    assert_eq!(next_title(&world), None);
    let restored = World::new().merge(&world.snapshot_with(part()).unwrap()).unwrap();
    assert_eq!(restored.resource(), Some(&Name("Blueprint".into())));
}

#[test]
fn saves_carries_it_after_an_exact_load_and_no_handle_changes() {
    struct Exact(World);
    impl SaveGame for Exact {
        fn world(&mut self) -> &mut World {
            &mut self.0
        }
        fn capture(&mut self) -> save_hecs::Result<Snapshot> {
            self.0.snapshot_with(SnapshotOptions::new().exact())
        }
        fn restore_options(&mut self) -> RestoreOptions {
            RestoreOptions::new().exact()
        }
    }
    let slots = Slots::new(MemoryStorage::new());
    let mut world = World::new();
    let follows = Follows(world.spawn((health(1),)));
    let options = SnapshotOptions::new().exact().resource(&follows);
    slots.save("a", &world.snapshot_with(options).unwrap()).unwrap();
    let saved = |slot| {
        let snapshot = slots.read(slot).unwrap().snapshot;
        let restored = World::new().restore_with(&snapshot, RestoreOptions::new().exact());
        restored.unwrap().take_resource::<Follows>().map(|it| it.0)
    };

    let (mut saves, mut game) = (Saves::new(slots.clone()), Exact(World::new()));
    for points in 2..5 {
        saves.load("a");
        finish_load(&mut saves, &mut game);
        assert_eq!(game.0.spawn((health(points),)), world.spawn((health(points),)));
        saves.save("a", &mut game);
        saves.flush().unwrap();
        assert_eq!((saved("a"), game.0.len()), (Some(follows.0), world.len()));
    }
    assert!(slots.archived(Shelf::Kept).unwrap().is_empty());

    saves.new_game();
    game.0.clear();
    saves.save("b", &mut game);
    saves.flush().unwrap();
    assert_eq!(saved("b"), None);
}

#[test]
fn an_exact_load_keeps_its_future_handles_and_the_file_of_what_it_cannot_carry() {
    for is_taken in [true, false] {
        let slots = Slots::new(MemoryStorage::new());
        let mut world = World::from_iter([(health(1),)]);
        slots.save("a", &with_title(&world, "Sir", SnapshotOptions::new().exact())).unwrap();

        let mut loaded = World::new();
        let snapshot = slots.load("a").unwrap().snapshot;
        let mut restored = loaded.restore_with(&snapshot, RestoreOptions::new().exact()).unwrap();
        if is_taken {
            restored.take_resource::<Name>().unwrap();
        }
        drop(restored);
        assert_eq!(loaded.spawn(()), world.spawn(()));
        slots.save("a", &loaded.snapshot().unwrap()).unwrap();
        assert_eq!(slots.archived(Shelf::Kept).unwrap().len(), usize::from(!is_taken));
    }
}
