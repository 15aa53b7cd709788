//! Going on from a file that the player has brought.

use std::time::Duration;

use save_hecs::prelude::*;
use save_hecs::service::{Event, Refusal, ServiceOptions, Stage};
use save_hecs::store::Availability;
use save_hecs::{ErrorKind, Registry, Result, registration};

use crate::rig::{Game, Rig, saw};
use crate::storage::Flaky;

fn snapshot_of(score: u32) -> Snapshot {
    Game::default().scoring(score).world.snapshot().unwrap()
}

pub fn file_of(score: u32) -> Vec<u8> {
    snapshot_of(score).to_bytes().unwrap()
}

pub fn load_file(rig: &mut Rig, file: Vec<u8>) -> Result<()> {
    rig.saves.load_file(file, &mut rig.game).map(drop)
}

#[test]
fn a_file_is_what_continue_loads_and_the_earlier_game_stays() {
    let mut rig = Rig::playing();
    // This save is still queued when the file comes.
    rig.storage.stall();
    rig.saves.autosave_now(rig.game.scoring(1));
    rig.saves.autosave_now(rig.game.scoring(2));
    let earlier = rig.saves.playthrough();

    let mut snapshot = snapshot_of(7);
    snapshot.meta_mut().play_time = Duration::from_secs(90);
    load_file(&mut rig, snapshot.to_bytes().unwrap()).unwrap();
    assert_eq!((rig.game.score(), rig.saves.play_time().as_secs()), (Some(7), 90));
    assert_ne!(rig.saves.playthrough(), earlier);

    rig.frame(0);
    rig.storage.release();
    rig.play(0);
    assert_eq!(rig.stored("")[..2], [7, 2]);
    assert_eq!(rig.continued().game.score(), Some(7));
}

#[test]
fn a_file_loads_while_the_storage_hangs_and_is_saved_once_it_answers() {
    let storage = Flaky::default();
    storage.stall();
    let mut rig = Rig::launch(&storage, ServiceOptions::default());
    rig.saves.load_newest();
    rig.until(|rig| rig.storage.has_stalled());
    load_file(&mut rig, file_of(7)).unwrap();
    assert_eq!(rig.game.score(), Some(7));
    storage.release();
    rig.play(1);
    assert_eq!((rig.game.score(), rig.stored("")), (Some(7), vec![7]));
}

#[test]
fn a_file_loads_during_an_outage() {
    let mut rig = Rig::playing();
    rig.autosave(1).unwrap();
    rig.storage.set(Availability::Unavailable, None);
    rig.until(|rig| !rig.saves.is_available());
    load_file(&mut rig, file_of(7)).unwrap();
    rig.frame(0);
    rig.storage.set(Availability::Ready, None);
    rig.play(0);
    assert_eq!(rig.stored(""), [7, 1]);
}

#[test]
fn a_file_takes_the_place_of_a_load_that_has_its_handles() {
    let mut rig = Rig::playing();
    rig.autosave(1).unwrap();
    let load = rig.saves.load_newest();
    rig.until(|rig| saw!(rig, Event::Progress { stage: Stage::Building, .. }));
    load_file(&mut rig, file_of(7)).unwrap();
    assert_eq!(rig.refusal(load), Refusal::Superseded);
    rig.play(1);
    assert_eq!((rig.game.score(), rig.stored("")), (Some(7), vec![7, 1]));
}

#[test]
fn a_file_that_is_refused_changes_nothing() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Stranger(u8);
    let mut registry = Registry::new();
    registry.register(registration!(Stranger, "stranger")).unwrap();
    let mut world = hecs::World::new();
    world.spawn((Stranger(1),));
    let another_games = world.snapshot_with(SnapshotOptions::new().registry(&registry)).unwrap();
    let mut of_a_run = snapshot_of(7);
    of_a_run.meta_mut().lineage.permadeath = true;
    let mut flipped = file_of(7);
    *flipped.last_mut().unwrap() ^= 1;

    let mut rig = Rig::playing();
    rig.autosave(1).unwrap();
    let playthrough = rig.saves.playthrough();
    for (file, kind) in [
        (b"a shopping list".to_vec(), ErrorKind::Foreign),
        (another_games.to_bytes().unwrap(), ErrorKind::Foreign),
        (file_of(7)[..100].to_vec(), ErrorKind::Truncated),
        (flipped, ErrorKind::Corrupt),
        (of_a_run.to_bytes().unwrap(), ErrorKind::Refused),
    ] {
        assert_eq!(load_file(&mut rig, file).unwrap_err().kind(), kind);
    }
    rig.game.rejects_loads = true;
    assert_eq!(load_file(&mut rig, file_of(7)).unwrap_err().kind(), ErrorKind::NotFound);
    rig.game.rejects_loads = false;
    rig.saves.options_mut().permadeath = true;
    assert_eq!(load_file(&mut rig, file_of(7)).unwrap_err().kind(), ErrorKind::Refused);

    rig.play(1);
    assert_eq!((rig.game.score(), rig.stored("")), (Some(1), vec![1]));
    assert_eq!(rig.saves.playthrough(), playthrough);
}
