use std::sync::atomic::{AtomicU32, Ordering};

use save_hecs::ErrorKind;
use save_hecs::prelude::*;
use save_hecs::service::{Outcome, Refusal, SaveAs, Stage};
use save_hecs::store::block_on;

use crate::rig::{Rig, saw};
use crate::storage::Fault;

/// A rig whose worker is stuck in a write.
fn slow_disk() -> Rig {
    let mut rig = Rig::playing();
    rig.storage.stall();
    rig.save("first", 0);
    rig.until(|rig| rig.storage.has_stalled());
    rig
}

#[test]
fn a_save_holds_the_world_of_its_call_and_reports_each_stage() {
    let mut rig = Rig::playing();
    let named = SaveAs { name: Some("By the bridge".into()), ..SaveAs::default() };
    let save = rig.saves.save_with("a", rig.game.scoring(1), named).id();
    rig.game.scoring(2);
    let load = rig.saves.load("a");
    assert_eq!(rig.game.score(), Some(2));
    let load_id = load.id();
    assert_eq!(rig.finish(load).unwrap().meta.name, "By the bridge");
    rig.play(0);
    assert_eq!((rig.game.score(), rig.game.world.len()), (Some(1), 1));

    let story = rig.events.iter().map(|event| match event {
        SaveEvent::Progress { request, stage, .. } => (*request, Some(*stage)),
        SaveEvent::Saved { request, .. } | SaveEvent::Loaded { request, .. } => (*request, None),
        other => panic!("{other:?}"),
    });
    let loading = [Some(Stage::Reading), Some(Stage::Checking), Some(Stage::Building), None];
    let mut expected = vec![(save, Some(Stage::Writing)), (save, None)];
    expected.extend(loading.map(|stage| (load_id, stage)));
    assert_eq!(story.collect::<Vec<_>>(), expected);
}

#[test]
fn a_handle_can_be_awaited_on_another_thread_without_frames() {
    let mut rig = slow_disk();
    let request = rig.save("a", 1);
    let waiter = std::thread::spawn(|| block_on(async { request.await.into_result() }));
    rig.storage.release();
    assert_eq!(waiter.join().unwrap().unwrap().slot, "a");
}

#[test]
fn absent_and_damaged_are_different_outcomes_and_leave_the_world_alone() {
    let mut rig = Rig::playing();
    rig.save("a", 1);
    rig.play(0);
    rig.damage("a");
    rig.game.scoring(2);
    let absent = rig.saves.load("b");
    assert!(matches!(rig.outcome(absent), Outcome::NotFound(_)));
    let damaged = rig.saves.load("a");
    assert!(matches!(rig.outcome(damaged), Outcome::Failed(error) if error.slot() == Some("a")));
    assert_eq!((rig.game.score(), rig.saves.is_playing()), (Some(2), true));
}

#[test]
fn saves_that_pile_up_coalesce_and_the_last_is_the_newest() {
    let mut rig = slow_disk();
    let mut requests = Vec::new();
    for score in 1..=100 {
        requests.push(rig.save("a", score));
        requests.push(rig.saves.autosave_now(rig.game.scoring(1000 + score)));
    }
    let list = rig.saves.list();
    requests.push(rig.save("a", 101));
    rig.storage.release();
    assert_eq!(rig.finish(list).unwrap().len(), 3);
    assert_eq!((rig.writes(), rig.stored("")), (3, vec![101, 1100, 0]));
    assert!(requests.iter().all(|it| matches!(it.take(), Some(Outcome::Success(_)))));
    let saved = rig.events.iter().filter(|event| matches!(event, SaveEvent::Saved { .. }));
    assert_eq!(saved.count(), 202);
}

#[test]
fn requests_take_effect_as_if_each_had_waited_for_the_last() {
    let slots = ["a", "b", "c"];
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = slow_disk();
        // Newest first.
        let mut model = vec![("first", 0)];
        for score in 1..40 {
            let (slot, other) = (slots[random.usize(..3)], slots[random.usize(..3)]);
            let at = model.iter().position(|held| held.0 == slot);
            match random.u8(..6) {
                0 => {
                    rig.saves.delete(slot);
                    model.retain(|held| held.0 != slot);
                }
                1 => {
                    rig.saves.rename(slot, other);
                    if let Some(at) = at.filter(|_| model.iter().all(|held| held.0 != other)) {
                        model[at].0 = other;
                    }
                }
                2 => drop(rig.saves.list()),
                _ => {
                    rig.save(slot, score);
                    model.retain(|held| held.0 != slot);
                    model.insert(0, (slot, score));
                }
            }
        }
        rig.storage.release();
        rig.play(0);
        let names = rig.slots().list().unwrap().into_iter().map(|info| info.slot);
        let model: Vec<_> = model.iter().map(|(slot, score)| (slot.to_string(), *score)).collect();
        assert_eq!(names.zip(rig.stored("")).collect::<Vec<_>>(), model, "seed {seed}");
    }
}

#[test]
fn a_load_gets_the_save_before_it_and_not_the_one_after() {
    let mut rig = slow_disk();
    rig.save("a", 1);
    rig.saves.load("a");
    rig.save("a", 2);
    rig.storage.release();
    rig.play(0);
    assert_eq!((rig.game.score(), rig.stored("a")), (Some(1), vec![2]));
    rig.autosave(3).expect("the game's own save is no conflict");
}

#[test]
fn a_new_game_calls_off_a_load_at_any_stage() {
    for stage in [Stage::Reading, Stage::Checking, Stage::Building] {
        let mut rig = Rig::playing();
        rig.save("a", 1);
        let load = rig.saves.load("a");
        let reached =
            |it: &SaveEvent| matches!(it, SaveEvent::Progress { stage: at, .. } if *at == stage);
        rig.until(|rig| rig.events.iter().any(reached));
        rig.game.scoring(2);
        rig.saves.new_game();
        assert_eq!(rig.refusal(load), Refusal::Superseded);
        rig.play(0);
        rig.game.world.flush();
        assert_eq!((rig.game.score(), rig.game.world.len()), (Some(2), 1));
    }
}

#[test]
fn the_later_of_two_loads_wins() {
    let mut rig = Rig::playing();
    rig.save("a", 1);
    rig.save("b", 2);
    let earlier = rig.saves.load("b");
    assert_eq!(rig.load("a").unwrap(), 1);
    assert_eq!(rig.refusal(earlier), Refusal::Superseded);
}

#[test]
fn a_panic_in_the_backend_is_an_error_and_the_service_goes_on() {
    let mut rig = Rig::playing();
    rig.storage.script().faults.push_back(Fault::Panics);
    assert_eq!(rig.autosave(1).unwrap_err().kind(), ErrorKind::Panic);
    rig.autosave(2).unwrap();
}

#[test]
fn dropping_the_service_finishes_its_writes() {
    let folder = tempfile::tempdir().unwrap();
    let slots = Slots::in_dir(folder.path()).unwrap();
    let mut game = crate::rig::Game::default();
    let mut saves = Saves::new(slots.clone());
    let requests: Vec<_> = (0..5).map(|n| saves.save(&n.to_string(), game.scoring(n))).collect();
    drop(saves);
    assert!(requests.iter().all(|it| matches!(it.take(), Some(Outcome::Success(_)))));
    assert_eq!(slots.list().unwrap().len(), 5);
}

#[test]
fn flush_tells_of_a_save_that_failed_or_was_refused() {
    let mut rig = Rig::playing();
    rig.storage.script().faults.push_back(Fault::Fails(ErrorKind::Denied));
    rig.save("a", 1);
    rig.save("b", 2);
    assert_eq!(rig.saves.flush().unwrap_err().slot(), Some("a"));
    assert_eq!(rig.stored(""), [2]);
    rig.saves.leave_game();
    rig.saves.autosave_now(&mut rig.game);
    assert_eq!(Refusal::of(&rig.saves.flush().unwrap_err()), Some(Refusal::NoGame));
    rig.frame(0);
    assert!(saw!(rig, SaveEvent::Failed { action: Action::Save, .. }));

    rig.saves.new_game();
    rig.saves.quickload();
    rig.saves.autosave_now(&mut rig.game);
    assert_eq!(Refusal::of(&rig.saves.flush().unwrap_err()), Some(Refusal::Loading));
}

#[test]
fn anything_else_is_done_in_order_through_the_slots() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let mut rig = slow_disk();
    rig.save("a", 1);
    rig.saves.delete("a");
    rig.saves.with_slots(|slots| async move {
        RUNS.fetch_add(1, Ordering::Relaxed);
        slots.undelete("a").await
    });
    rig.saves.copy("a", "b");
    rig.storage.release();
    assert_eq!((rig.load("b").unwrap(), RUNS.load(Ordering::Relaxed)), (1, 1));
}
