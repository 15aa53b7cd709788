use std::panic::{AssertUnwindSafe, catch_unwind};

use save_hecs::ErrorKind;
use save_hecs::prelude::*;
use save_hecs::service::{Refusal, ServiceOptions};

use crate::rig::{Rig, saw};
use crate::storage::Fault;

fn run() -> Rig {
    Rig::playing_with(ServiceOptions { permadeath: true, ..ServiceOptions::default() })
}

fn suspended(score: u32) -> Rig {
    let mut rig = run();
    rig.autosave(0).unwrap();
    let suspend = rig.saves.suspend(rig.game.scoring(score));
    rig.finish(suspend).unwrap();
    rig
}

/// In slots, backups and the trash together.
fn files(rig: &Rig) -> usize {
    rig.storage.memory.contents().keys().filter(|key| key.ends_with(".save")).count()
}

#[test]
fn without_autosaves_a_run_is_resumed_once() {
    let mut first = suspended(7);
    first.saves.options_mut().autosave.enabled = false;
    assert!(!first.saves.is_playing());
    assert_eq!(files(&first), 1);

    let mut second = first.continued();
    second.play(0);
    assert_eq!((second.game.score(), files(&second)), (Some(7), 0));
    let again = first.saves.load_newest();
    assert_eq!(first.finish(again).unwrap_err().kind(), ErrorKind::NotFound);

    second.saves.suspend(second.game.scoring(8));
    let resume = second.saves.load_newest();
    second.game.scoring(0);
    second.finish(resume).unwrap();
    assert_eq!(second.game.score(), Some(8));
}

#[test]
fn a_run_has_no_way_back() {
    let mut rig = suspended(1).continued();
    rig.saves.options_mut().permadeath = false;
    let slot = rig.autosave(2).unwrap().slot;
    let save = rig.save("spare", 3);
    assert_eq!(rig.refusal(save), Refusal::Permadeath);
    assert_eq!(rig.saves.can_quicksave(), Err(Refusal::Permadeath));
    for load in [|saves: &mut Saves| saves.quickload(), |saves: &mut Saves| saves.load_newest()] {
        let load = load(&mut rig.saves);
        assert_eq!(rig.refusal(load), Refusal::Permadeath);
    }
    let copy = rig.saves.copy(&slot, "spare");
    assert_eq!(rig.finish(copy).unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!((rig.game.score(), files(&rig)), (Some(3), 1));
}

#[test]
fn a_failed_load_keeps_the_run() {
    let mut rig = suspended(7).another();
    rig.game.rejects_loads = true;
    rig.saves.load_newest();
    rig.play(1);
    assert!(saw!(rig, SaveEvent::Failed { .. }));
    assert_eq!(rig.continued().game.score(), Some(7));
}

#[test]
fn a_crash_in_any_frame_of_a_resume_keeps_the_run() {
    let first = suspended(7);
    // Three events of progress, and the commit.
    for steps in 1..=4 {
        let mut rig = first.another();
        rig.saves.load_newest();
        let is_step = |event: &&SaveEvent| {
            matches!(event, SaveEvent::Progress { .. } | SaveEvent::Loaded { .. })
        };
        rig.until(|rig| rig.events.iter().filter(is_step).count() >= steps);
        assert_eq!(rig.saves.is_playing(), steps == 4);
        let crash = AssertUnwindSafe(move || {
            let _dropped_while_unwinding = rig;
            std::panic::panic_any("the game crashes");
        });
        assert!(catch_unwind(crash).is_err());
        assert_eq!(first.stored("run-"), [7]);
    }
}

#[test]
fn with_autosaves_a_run_has_its_one_save_from_the_first_frame_on() {
    assert_eq!(run().stored("run-"), [0]);
    let mut rig = suspended(7).continued();
    rig.game.scoring(8);
    for second in 1..=400 {
        rig.play(1);
        assert_eq!(rig.stored(""), [if second < 300 { 7 } else { 8 }], "after {second} s");
    }
}

#[test]
fn a_run_whose_save_is_deleted_renamed_or_damaged_goes_on_with_one() {
    let mishaps: [fn(&mut Rig, &str); 3] = [
        |rig, slot| drop(rig.saves.delete(slot)),
        |rig, slot| drop(rig.saves.rename(slot, "spare")),
        |rig, slot| drop(rig.damage(slot)),
    ];
    for mishap in mishaps {
        let mut rig = run();
        let slot = rig.autosave(1).unwrap().slot;
        mishap(&mut rig, &slot);
        rig.play(1);
        assert_eq!(rig.stored(""), [1]);
        assert_eq!(rig.autosave(2).unwrap().slot, slot);
        assert_eq!((rig.stored(""), files(&rig)), (vec![2], 1));
    }
}

#[test]
fn with_autosaves_off_a_run_is_saved_only_on_exit() {
    let mut rig = suspended(7).continued();
    rig.saves.options_mut().autosave.enabled = false;
    rig.play(400);
    assert_eq!(files(&rig), 0);
    rig.autosave(8).unwrap();
    assert_eq!(rig.stored("run-"), [8]);
}

#[test]
fn a_failed_suspend_leaves_the_run_going() {
    let mut rig = run();
    rig.storage.script().faults.push_back(Fault::Fails(ErrorKind::Denied));
    let suspend = rig.saves.suspend(&mut rig.game);
    assert!(rig.finish(suspend).is_err());
    assert!(rig.saves.is_playing());
}

#[test]
fn death_erases_this_run_alone_even_with_saves_under_way() {
    let mut rig = suspended(7);
    rig.saves.new_game();
    rig.play(0);
    rig.storage.stall();
    rig.saves.autosave_now(rig.game.scoring(1));
    rig.until(|rig| rig.storage.has_stalled());
    rig.saves.autosave_now(rig.game.scoring(2));
    let death = rig.saves.end_run();
    rig.storage.release();
    rig.finish(death).unwrap();
    rig.play(400);
    assert_eq!((rig.stored(""), files(&rig)), (vec![7], 1));
}

#[test]
fn death_in_an_ordinary_game_erases_nothing() {
    let mut rig = Rig::playing();
    rig.autosave(1).unwrap();
    let death = rig.saves.end_run();
    assert_eq!(rig.refusal(death), Refusal::NotPermadeath);
    assert_eq!((rig.stored(""), rig.saves.is_playing()), (vec![1], true));
}
