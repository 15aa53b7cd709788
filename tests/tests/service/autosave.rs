use std::time::{Duration, SystemTime};

use save_hecs::ErrorKind;
use save_hecs::prelude::*;
use save_hecs::service::{Indicator, Refusal, SaveAs, ServiceOptions};
use save_hecs::store::Replace;

use crate::rig::{Rig, saw};
use crate::storage::{Fault, Flaky};

#[test]
fn nothing_is_saved_outside_a_game() {
    let mut menu = Rig::launch(&Flaky::default(), ServiceOptions::default());
    assert!(menu.load("absent").is_err());
    menu.saves.autosave(Trigger::new().skip_interval());
    menu.play(400);
    assert_eq!(Refusal::of(&menu.autosave(1).unwrap_err()), Some(Refusal::NoGame));
    assert_eq!(menu.writes(), 0);

    menu.save("manual", 1);
    menu.play(400);
    assert_eq!(menu.writes(), 1, "a manual save does not start autosaves");

    menu.saves.new_game();
    menu.play(1);
    assert_eq!(menu.writes(), 1, "a trigger from the menu is not carried into the game");
    menu.saves.leave_game();
    menu.play(400);
    assert_eq!(menu.writes(), 1);
}

#[test]
fn a_load_that_does_not_commit_starts_nothing() {
    let mut first = Rig::playing();
    first.autosave(1).unwrap();
    let mut second = first.another();
    second.game.rejects_loads = true;
    second.saves.load_newest();
    second.play(400);
    assert!(saw!(second, SaveEvent::Failed { action: Action::LoadNewest, .. }));
    assert!(!saw!(second, SaveEvent::NotFound { .. }), "that would start a new game");
    assert_eq!(second.writes(), 1);
}

#[test]
fn triggers_wait_for_the_interval_and_share_one_save() {
    let mut rig = Rig::playing();
    rig.saves.autosave(Trigger::new());
    rig.play(0);
    assert_eq!(rig.writes(), 1);
    rig.saves.autosave(Trigger::new());
    rig.saves.autosave(Trigger::new().despite(Blocker::PAUSE));
    rig.play(59);
    assert_eq!(rig.writes(), 1);
    rig.play(1);
    assert_eq!(rig.writes(), 2);
    rig.play(200);
    assert_eq!(rig.writes(), 2);
}

#[test]
fn the_interval_counts_from_a_load() {
    let mut first = Rig::playing();
    first.autosave(1).unwrap();
    let mut second = first.continued();
    second.saves.autosave(Trigger::new());
    second.play(59);
    assert_eq!(second.writes(), 1);
    second.play(1);
    assert_eq!(second.writes(), 2);
}

#[test]
fn the_timer_saves_every_five_minutes_of_play() {
    let mut rig = Rig::playing();
    rig.play(299);
    rig.saves.set_blocker(Blocker::PAUSE, true);
    rig.play(100);
    rig.saves.set_blocker(Blocker::PAUSE, false);
    rig.play(0);
    assert_eq!(rig.writes(), 0);
    rig.play(1);
    assert_eq!(rig.writes(), 1);
    rig.game.scoring(1);
    rig.play(300);
    assert_eq!(rig.writes(), 2);
}

#[test]
fn blockers_defer_a_trigger_until_the_last_has_ended() {
    let mut rig = Rig::playing();
    rig.saves.set_blocker(Blocker::COMBAT, true);
    rig.saves.set_blocker(Blocker("race"), true);
    rig.saves.set_blocker(Blocker::COMBAT, true);
    rig.saves.autosave(Trigger::new());
    rig.play(10);
    assert_eq!(rig.saves.indicator(), Indicator::Waiting(Blocker::COMBAT));
    rig.saves.set_blocker(Blocker::COMBAT, false);
    rig.play(10);
    assert_eq!((rig.saves.indicator(), rig.writes()), (Indicator::Waiting(Blocker("race")), 0));

    rig.saves.set_blocker(Blocker("race"), false);
    rig.frame(0);
    assert_eq!(rig.saves.indicator(), Indicator::Saving);
    rig.play(1);
    assert_eq!((rig.saves.indicator(), rig.writes()), (Indicator::Saved, 1));
    rig.play(1);
    assert_eq!(rig.saves.indicator(), Indicator::Idle);
}

#[test]
fn a_trigger_skips_only_what_it_names() {
    let mut rig = Rig::playing();
    rig.autosave(1).unwrap();
    rig.saves.set_blocker(Blocker::CUTSCENE, true);
    // Two triggers do not add up to one that skips both.
    rig.saves.autosave(Trigger::new().skip_interval());
    rig.saves.autosave(Trigger::new().despite(Blocker::CUTSCENE));
    rig.play(1);
    rig.saves.set_blocker(Blocker::DIALOGUE, true);
    rig.saves.autosave(Trigger::new().skip_interval().despite(Blocker::CUTSCENE));
    rig.play(1);
    assert_eq!(rig.writes(), 1);
    rig.saves.set_blocker(Blocker::DIALOGUE, false);
    rig.play(0);
    assert_eq!(rig.writes(), 2);
}

#[test]
fn the_off_switch_stops_every_autosave() {
    let mut rig = Rig::playing();
    rig.saves.options_mut().autosave.enabled = false;
    rig.saves.autosave(Trigger::new().skip_interval());
    rig.play(400);
    assert_eq!(Refusal::of(&rig.autosave(1).unwrap_err()), Some(Refusal::Disabled));
    assert_eq!(rig.writes(), 0);
    rig.saves.options_mut().autosave.enabled = true;
    rig.play(0);
    assert_eq!(rig.writes(), 1, "the timer is overdue");
}

#[test]
fn rotation_goes_on_after_a_restart_with_the_clock_set_back() {
    let mut first = Rig::playing();
    (1..=4).for_each(|score| drop(first.autosave(score).unwrap()));
    assert_eq!(first.stored("auto-"), [4, 3, 2]);
    first.storage.memory.set_clock(SystemTime::UNIX_EPOCH);
    let mut second = first.continued();
    assert_eq!(second.game.score(), Some(4));
    second.autosave(5).unwrap();
    assert_eq!(second.stored("auto-"), [5, 4, 3]);
}

#[test]
fn the_number_of_slots_is_a_setting() {
    for (slots, expected) in [(0, &[4][..]), (2, &[4, 3]), (usize::MAX, &[4, 3, 2, 1])] {
        let mut rig = Rig::playing();
        rig.saves.options_mut().autosave.slots = slots;
        (1..=4).for_each(|score| drop(rig.autosave(score).unwrap()));
        assert_eq!(rig.stored("auto-"), expected);
    }
}

#[test]
fn a_new_game_never_rotates_the_old_one_away() {
    let mut rig = Rig::playing();
    (1..=3).for_each(|score| drop(rig.autosave(score).unwrap()));
    // Still queued when the new game begins.
    rig.storage.stall();
    rig.saves.autosave_now(rig.game.scoring(4));
    rig.saves.new_game();
    rig.storage.release();
    (11..=15).for_each(|score| drop(rig.autosave(score).unwrap()));
    assert_eq!(rig.stored("auto-"), [15, 14, 13, 4, 3, 2]);
}

#[test]
fn a_failed_autosave_is_retried_in_the_same_slot() {
    let mut rig = Rig::playing();
    (1..=3).for_each(|score| drop(rig.autosave(score).unwrap()));
    rig.storage.script().faults.push_back(Fault::Fails(ErrorKind::Denied));
    assert_eq!(rig.autosave(4).unwrap_err().kind(), ErrorKind::Denied);
    rig.play(14);
    assert_eq!((rig.saves.indicator(), rig.stored("auto-")), (Indicator::Failed, vec![3, 2, 1]));
    rig.play(1);
    assert_eq!((rig.saves.indicator(), rig.stored("auto-")), (Indicator::Saved, vec![4, 3, 2]));
}

#[test]
fn rotation_passes_over_files_that_must_stay() {
    let mut rig = Rig::playing();
    let [damaged, chosen] = [1, 2].map(|score| rig.autosave(score).unwrap().slot);
    let bytes = rig.damage(&damaged);
    rig.save(&chosen, 100);
    (3..=9).for_each(|score| drop(rig.autosave(score).unwrap()));
    assert_eq!(rig.stored("auto-"), [9, 8, 7, 100, 1]);
    assert_eq!(rig.storage.memory.contents()[&format!("{damaged}.save")], bytes);
}

#[test]
fn a_stale_copy_of_the_game_conflicts_until_the_player_confirms() {
    let mut stale = Rig::playing();
    stale.autosave(1).unwrap();
    stale.continued().autosave(2).unwrap();
    assert_eq!(stale.autosave(3).unwrap_err().kind(), ErrorKind::Conflict);
    let quick = stale.saves.quicksave(&mut stale.game);
    assert_eq!(stale.finish(quick).unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(stale.stored(""), [2, 1]);

    let confirmed = SaveAs { replace: Replace::Anything, ..SaveAs::default() };
    stale.saves.save_with("mine", &mut stale.game, confirmed);
    stale.autosave(4).unwrap();
}

#[test]
fn play_time_counts_across_loads_without_pauses_or_sleep() {
    let mut first = Rig::playing();
    first.play(10);
    first.saves.set_blocker(Blocker::PAUSE, true);
    first.play(5);
    first.autosave(1).unwrap();

    let mut second = first.continued();
    second.play(3);
    second.frame(8 * 3600);
    assert_eq!(second.autosave(2).unwrap().meta.unwrap().play_time, Duration::from_secs(13));
    second.saves.new_game();
    assert_eq!(second.saves.play_time(), Duration::ZERO);
}
