//! The game's own types and hooks, as the service calls them.

use hecs::{Entity, World};
use save_hecs::prelude::*;
use save_hecs::service::Request;
use save_hecs::store::{MemoryStorage, Shelf};
use save_hecs::{ErrorKind, Registry, Result, registration};
use save_tests::finish_requests;
use serde::{Deserialize, Serialize, Serializer};

use crate::rig::{Rig, Score};

fn explode<T, S: Serializer>(_: &T, _: S) -> Result<S::Ok, S::Error> {
    panic!("in a serializer")
}

/// Encoded in the frame.
#[derive(Saveable, Serialize, Deserialize)]
#[saveable("bomb")]
struct Bomb(#[serde(serialize_with = "explode")] String);

/// Copied in the frame, and encoded by the worker.
#[derive(Clone, Copy, Saveable, Serialize, Deserialize)]
#[saveable("time_bomb")]
struct TimeBomb(#[serde(serialize_with = "explode")] u32);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("camera")]
struct Camera(Entity);

/// One component in two versions of a game.
#[derive(Serialize, Deserialize)]
struct Patched {
    points: u32,
    bonus: u32,
}

#[derive(Serialize, Deserialize)]
struct Unpatched {
    points: u32,
}

fn finish<T>(saves: &mut Saves, game: &mut impl SaveGame, request: Request<T>) -> Result<T> {
    finish_requests(saves, game);
    request.take().unwrap().into_result()
}

#[test]
fn a_panicking_serializer_fails_its_save_alone() {
    let bombs: [fn(&mut World) -> Entity; 2] =
        [|world| world.spawn((Bomb(String::new()),)), |world| world.spawn((TimeBomb(0),))];
    for spawn in bombs {
        let mut rig = Rig::playing();
        rig.save("a", 1);
        rig.play(0);
        let bomb = spawn(&mut rig.game.world);
        let save = rig.save("a", 2);
        let error = rig.finish(save).unwrap_err();
        assert_eq!((error.kind(), error.slot()), (ErrorKind::Panic, Some("a")));
        assert_eq!(rig.stored(""), [1]);
        rig.game.world.despawn(bomb).unwrap();
        rig.autosave(3).unwrap();
    }
}

#[test]
fn a_save_that_gave_way_to_a_failing_one_reports_the_failure() {
    let mut rig = Rig::playing();
    rig.storage.stall();
    rig.save("first", 0);
    rig.until(|rig| rig.storage.has_stalled());
    let good = rig.save("a", 1);
    rig.game.world.spawn((TimeBomb(0),));
    let bad = rig.save("a", 2);
    rig.storage.release();
    assert!(rig.finish(bad).is_err());
    assert_eq!((rig.finish(good).unwrap_err().kind(), rig.stored("a")), (ErrorKind::Panic, vec![]));
}

#[test]
fn resources_come_back_with_their_references_while_the_game_runs_on() {
    /// With how many entities it has spawned.
    struct Filmed(World, Camera, usize);
    impl SaveGame for Filmed {
        fn world(&mut self) -> &mut World {
            // The game spawns in every step of the load.
            self.0.spawn((Transient,));
            self.2 += 1;
            &mut self.0
        }

        fn capture(&mut self) -> Result<Snapshot> {
            self.0.snapshot_with(SnapshotOptions::new().resource(&self.1))
        }

        fn commit(&mut self, decoded: save_hecs::Decoded) -> Result<Restored> {
            let mut restored = decoded.commit(self.world())?;
            self.1 = restored.take_resource().unwrap();
            Ok(restored)
        }
    }
    let mut world = World::new();
    let [_, star] = [1, 2].map(|score| world.spawn((Score(score),)));
    let mut game = Filmed(world, Camera(star), 0);
    let mut saves = Saves::new(Slots::new(MemoryStorage::new()));
    saves.save("a", &mut game);
    game.0.despawn(star).unwrap();
    let load = saves.load("a");
    finish(&mut saves, &mut game, load).unwrap();
    assert_eq!(game.0.get::<&Score>(game.1.0).unwrap().0, 2);
    assert_eq!(game.0.query_mut::<&Score>().into_iter().count(), 2);
    assert_eq!(game.0.query_mut::<&Transient>().into_iter().count(), game.2);
    assert_eq!(game.0.len() as usize, 2 + game.2, "the world carries no resource that was taken");
}

#[test]
fn after_a_panic_in_the_commit_the_world_is_not_saved() {
    struct Fragile(World);
    impl SaveGame for Fragile {
        fn world(&mut self) -> &mut World {
            &mut self.0
        }

        fn commit(&mut self, _: save_hecs::Decoded) -> Result<Restored> {
            self.0.clear();
            panic!("halfway")
        }
    }
    let (mut saves, mut game) =
        (Saves::new(Slots::new(MemoryStorage::new())), Fragile(World::new()));
    saves.new_game();
    saves.save("a", &mut game);
    let load = saves.load("a");
    assert_eq!(finish(&mut saves, &mut game, load).unwrap_err().kind(), ErrorKind::Panic);
    assert!(!saves.is_playing());
}

#[test]
fn a_load_that_drops_data_keeps_the_original_outside_rotation() {
    struct Version(World, Registry);
    impl SaveGame for Version {
        fn world(&mut self) -> &mut World {
            &mut self.0
        }

        fn capture(&mut self) -> Result<Snapshot> {
            self.0.snapshot_with(SnapshotOptions::new().registry(&self.1))
        }

        fn restore_options(&mut self) -> RestoreOptions {
            RestoreOptions::new().registry(&self.1)
        }
    }
    let version = |registration| {
        let mut registry = Registry::new();
        registry.register(registration).unwrap();
        Version(World::new(), registry)
    };
    let slots = Slots::new(MemoryStorage::new());
    let mut saves = Saves::new(slots.clone());
    let mut patched = version(registration!(Patched, "points"));
    patched.0.spawn((Patched { points: 1, bonus: 2 },));
    saves.save("a", &mut patched);
    let load = saves.load("a");
    finish(&mut saves, &mut patched, load).unwrap();
    assert!(slots.archived(Shelf::Kept).unwrap().is_empty());
    let original = slots.info("a").unwrap().unwrap().meta;

    let mut unpatched = version(registration!(Unpatched, "points"));
    let load = saves.load("a");
    // Even if the slot has moved on before the load finds out what it drops.
    saves.save("a", &mut unpatched);
    finish(&mut saves, &mut unpatched, load).unwrap();
    assert_eq!(slots.archived(Shelf::Kept).unwrap().len(), 1);
    for _ in 0..5 {
        saves.save("a", &mut unpatched);
        saves.flush().unwrap();
    }
    let kept = slots.archived(Shelf::Kept).unwrap().into_iter().map(|kept| kept.info.meta);
    assert_eq!(kept.collect::<Vec<_>>(), [original]);
}
