//! The lasting answer to "is my progress being saved?".

use std::sync::{Arc, Mutex};

use save_hecs::prelude::*;
use save_hecs::service::{ServiceOptions, Unsaved};
use save_hecs::store::{
    Availability, Entry, Expect, Ownership, Pending, Replace, Shelf, Storage, Stored,
};
use save_hecs::{Bytes, Error, ErrorKind};

use crate::rig::{Rig, saw};
use crate::storage::{Fault, Flaky};

macro_rules! assert_unsaved {
    ($rig:expr, $pattern:pat) => {
        match $rig.saves.unsaved() {
            $pattern => {}
            other => panic!("expected {}, found {other:?}", stringify!($pattern)),
        }
    };
}

fn launched() -> Rig {
    Rig::launch(&Flaky::default(), ServiceOptions::default())
}

fn kept_scores(rig: &Rig) -> Vec<u32> {
    let kept = rig.slots().archived(Shelf::Kept).unwrap().into_iter();
    kept.map(|it| it.info.meta.unwrap().fields.get::<Option<u32>>("score").unwrap())
        .map(|score| score.flatten().unwrap())
        .collect()
}

/// A game that another copy has carried on to a score of 2.
fn overtaken(options: ServiceOptions) -> Rig {
    let mut rig = Rig::playing_with(options);
    rig.autosave(1).unwrap();
    rig.continued().autosave(2).unwrap();
    rig
}

#[test]
fn without_a_game_nothing_is_saved() {
    let mut rig = launched();
    rig.saves.load_newest();
    assert_unsaved!(rig, None);
    rig.play(1);
    assert_unsaved!(rig, Some(Unsaved::NoGame));
    rig.saves.new_game();
    rig.play(1);
    assert_unsaved!(rig, None);
    rig.saves.leave_game();
    rig.play(1);
    assert_unsaved!(rig, Some(Unsaved::NoGame));
}

#[test]
fn a_failed_first_load_is_shown_until_a_game_begins() {
    for loads_again in [false, true] {
        let mut first = Rig::playing();
        let slot = first.autosave(1).unwrap().slot;
        first.damage(&slot);
        let mut rig = first.another();
        rig.saves.load_newest();
        rig.play(400);
        assert_unsaved!(rig, Some(Unsaved::LoadFailed(_)));
        assert!(rig.autosave(5).is_err());
        assert_unsaved!(rig, Some(Unsaved::LoadFailed(_)));
        // Flipping the bit again mends the file.
        first.damage(&slot);
        if loads_again {
            rig.saves.load_newest();
        } else {
            rig.saves.new_game();
        }
        rig.play(1);
        assert_unsaved!(rig, None);
    }
}

#[test]
fn a_failed_load_within_a_game_leaves_it_saving() {
    let mut rig = Rig::playing();
    let save = rig.save("a", 1);
    rig.finish(save).unwrap();
    rig.damage("a");
    assert!(rig.load("a").is_err() && rig.load("empty").is_err());
    assert_unsaved!(rig, None);
    rig.game.scoring(2);
    rig.play(400);
    assert_eq!(rig.stored("auto-"), [2]);
}

#[test]
fn an_outage_is_shown_for_as_long_as_it_lasts() {
    let mut rig = Rig::playing();
    rig.storage.set(Availability::Unavailable, None);
    rig.until(|rig| !rig.saves.is_available());
    assert_unsaved!(rig, Some(Unsaved::Storage(_)));
    let save = rig.saves.autosave_now(rig.game.scoring(1));
    rig.storage.set(Availability::Ready, None);
    rig.finish(save).unwrap();
    assert_unsaved!(rig, None);
}

#[test]
fn a_denied_storage_is_shown_in_a_new_game_too() {
    let storage = Flaky::default();
    storage.script().start_fails = Some(ErrorKind::Denied);
    let mut rig = Rig::launch(&storage, ServiceOptions::default());
    assert!(rig.load("a").is_err());
    rig.saves.new_game();
    rig.frame(0);
    assert_unsaved!(rig, Some(Unsaved::Storage(_)));
    storage.script().start_fails = None;
    rig.frame(30);
    rig.until(|rig| rig.saves.is_available());
    rig.autosave(1).unwrap();
    assert_unsaved!(rig, None);
}

#[test]
fn a_full_disk_is_shown_until_a_save_succeeds() {
    let mut rig = Rig::playing();
    rig.autosave(1).unwrap();
    rig.storage.memory.set_quota(Some(1));
    rig.saves.autosave_now(rig.game.scoring(2));
    assert_eq!(rig.saves.flush().unwrap_err().kind(), ErrorKind::Full);
    for _ in 0..40 {
        rig.play(1);
        assert_unsaved!(rig, Some(Unsaved::SaveFailed(_)));
    }
    let list = rig.saves.list();
    rig.finish(list).unwrap();
    assert_unsaved!(rig, Some(Unsaved::SaveFailed(_)));
    rig.storage.memory.set_quota(None);
    rig.play(20);
    assert_unsaved!(rig, None);
    assert_eq!(rig.stored(""), [2, 1]);
}

#[test]
fn a_quicksave_that_a_rule_forbids_is_no_failure_to_save() {
    let mut rig = Rig::playing();
    let first = rig.saves.quicksave(rig.game.scoring(1));
    rig.finish(first).unwrap();
    rig.saves.quicksave(rig.game.scoring(2));
    assert!(rig.saves.flush().is_err());
    rig.play(0);
    assert_unsaved!(rig, None);
}

#[test]
fn flush_reports_a_save_without_a_game() {
    let mut rig = launched();
    rig.play(1);
    rig.saves.autosave_now(rig.game.scoring(1));
    assert_eq!(rig.saves.flush().unwrap_err().kind(), ErrorKind::Refused);
}

#[test]
fn saving_that_is_switched_off_is_shown() {
    let rig = Rig::playing_with(ServiceOptions { enabled: false, ..ServiceOptions::default() });
    assert_unsaved!(rig, Some(Unsaved::Disabled));
}

#[test]
fn after_a_conflict_the_latest_progress_is_kept_and_can_be_recovered() {
    let mut rig = overtaken(ServiceOptions::default());
    assert_eq!(rig.autosave(10).unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(kept_scores(&rig), [10]);
    for score in [11, 12] {
        rig.game.scoring(score);
        rig.play(301);
        assert_unsaved!(rig, Some(Unsaved::Conflict(_)));
        assert_eq!(kept_scores(&rig), [score]);
    }
    rig.saves.quicksave(rig.game.scoring(13));
    assert_eq!(rig.saves.flush().unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(kept_scores(&rig), [13]);
    assert_eq!(rig.continued().game.score(), Some(2));

    let kept = rig.slots().archived(Shelf::Kept).unwrap().remove(0);
    rig.slots().recover(&kept, "recovered", Replace::Nothing).unwrap();
    assert_eq!(rig.continued().game.score(), Some(13));
}

#[test]
fn a_load_ends_a_conflict_and_the_next_conflict_keeps_its_own_progress() {
    let mut rig = overtaken(ServiceOptions::default());
    rig.autosave(10).unwrap_err();
    let load = rig.saves.load_newest();
    rig.finish(load).unwrap();
    assert_unsaved!(rig, None);
    rig.autosave(3).unwrap();
    rig.continued().autosave(4).unwrap();
    rig.autosave(20).unwrap_err();
    assert_eq!(kept_scores(&rig), [20, 10]);
}

#[test]
fn a_new_game_ends_a_conflict() {
    let mut rig = overtaken(ServiceOptions::default());
    rig.autosave(10).unwrap_err();
    rig.saves.new_game();
    rig.play(0);
    assert_unsaved!(rig, None);
    rig.autosave(20).unwrap();
    assert_eq!(kept_scores(&rig), [10]);
}

#[test]
fn a_run_in_conflict_says_so_and_gets_no_second_save() {
    let mut rig = overtaken(ServiceOptions { permadeath: true, ..ServiceOptions::default() });
    assert_eq!(rig.autosave(10).unwrap_err().kind(), ErrorKind::Conflict);
    assert_unsaved!(rig, Some(Unsaved::Conflict(_)));
    assert_eq!((rig.stored(""), kept_scores(&rig)), (vec![2], vec![]));
}

#[test]
fn a_run_whose_first_save_fails_says_so_and_tries_again() {
    let options = ServiceOptions { permadeath: true, ..ServiceOptions::default() };
    let mut rig = Rig::launch(&Flaky::default(), options);
    rig.storage.script().faults.push_back(Fault::Fails(ErrorKind::Io));
    rig.game.scoring(1);
    rig.saves.new_game();
    rig.play(1);
    assert_unsaved!(rig, Some(Unsaved::SaveFailed(_)));
    rig.play(16);
    assert_unsaved!(rig, None);
    assert_eq!(rig.stored("run-"), [1]);
}

#[test]
fn a_game_whose_playthrough_was_erased_says_that_it_is_not_saved() {
    let mut rig = Rig::playing();
    let playthrough = rig.autosave(1).unwrap().lineage().unwrap().playthrough;
    rig.slots().erase_playthrough(playthrough).unwrap();
    rig.game.scoring(2);
    rig.play(301);
    assert!(rig.stored("").is_empty());
    assert_unsaved!(rig, Some(_));
}

/// A storage that one copy of the game may write at a time.
#[derive(Clone)]
struct Tab {
    shared: Flaky,
    ownership: Arc<Mutex<Ownership>>,
}

impl Tab {
    /// A new game, saved at a score of 1.
    fn playing(options: ServiceOptions) -> (Self, Rig) {
        let tab = Self { shared: Flaky::default(), ownership: Arc::default() };
        let mut rig = Rig::launch(&tab.shared, options.clone());
        rig.saves = Saves::with_options(Slots::new(tab.clone()), options);
        rig.game.scoring(0);
        rig.saves.new_game();
        rig.play(0);
        rig.autosave(1).unwrap();
        (tab, rig)
    }

    fn set(&self, ownership: Ownership) {
        *self.ownership.lock().unwrap() = ownership;
    }

    fn may_write(&self) -> save_hecs::Result<()> {
        match self.ownership() {
            Ownership::Lost => Err(Error::new(ErrorKind::TakenOver, "another tab plays")),
            _ => Ok(()),
        }
    }

    #[track_caller]
    fn hand_over(&self, rig: &mut Rig) {
        self.set(Ownership::Requested);
        rig.until(|rig| self.ownership() == Ownership::Lost && saw!(rig, SaveEvent::TakenOver));
        assert_unsaved!(rig, Some(Unsaved::TakenOver));
    }
}

impl Storage for Tab {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        self.shared.read(key)
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move {
            self.may_write()?;
            self.shared.write(key, bytes, expect).await
        })
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move {
            self.may_write()?;
            self.shared.remove(key, expect).await
        })
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.shared.list(folder)
    }

    fn ownership(&self) -> Ownership {
        *self.ownership.lock().unwrap()
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            self.set(Ownership::Lost);
            Ok(())
        })
    }

    fn take_over(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            // A stalled storage stands for another tab that is slow to answer.
            self.shared.start().await?;
            self.set(Ownership::Held);
            Ok(())
        })
    }
}

#[test]
fn an_old_tab_saves_stops_and_takes_the_game_back() {
    for permadeath in [false, true] {
        let (tab, mut old) = Tab::playing(ServiceOptions { permadeath, ..Default::default() });
        old.game.scoring(2);
        old.saves.set_blocker(Blocker::PAUSE, true);
        tab.hand_over(&mut old);
        old.saves.set_blocker(Blocker::PAUSE, false);
        let mut new = old.continued();
        assert_eq!(new.game.score(), Some(2));
        new.autosave(3).unwrap();

        old.game.scoring(99);
        old.play(400);
        assert!(old.autosave(99).is_err());
        assert_unsaved!(old, Some(Unsaved::TakenOver));
        assert!(!old.stored("").contains(&99));

        old.saves.take_back();
        old.play(1);
        assert_eq!(old.game.score(), Some(3));
        assert_unsaved!(old, None);
        old.autosave(4).unwrap();
        assert_eq!(old.continued().game.score(), Some(4));
    }
}

#[test]
fn a_tab_that_has_had_no_frame_since_it_let_go_takes_the_game_back() {
    let (tab, mut old) = Tab::playing(ServiceOptions::default());
    tab.set(Ownership::Requested);
    old.frame(0);
    old.saves.flush().unwrap();
    old.continued().autosave(3).unwrap();

    // The other tab has yet to answer when the next frame comes.
    old.storage.stall();
    let load = old.saves.take_back();
    old.frame(0);
    assert_eq!(tab.ownership(), Ownership::Lost);
    old.storage.release();
    old.finish(load).unwrap();
    assert_eq!(old.game.score(), Some(3));
}

#[test]
fn an_old_tab_lets_go_only_after_its_writes() {
    let (tab, mut old) = Tab::playing(ServiceOptions::default());
    old.storage.stall();
    old.save("slow", 2);
    old.until(|rig| rig.storage.has_stalled());
    tab.set(Ownership::Requested);
    old.game.scoring(3);
    old.frame(1);
    old.frame(1);
    let meanwhile = tab.ownership();
    old.storage.release();
    old.until(|_| tab.ownership() == Ownership::Lost);
    assert_eq!((meanwhile, old.stored("")), (Ownership::Requested, vec![3, 2, 1]));
}

#[test]
fn an_old_tab_lets_go_without_a_game_or_room_to_save_it() {
    let (tab, mut old) = Tab::playing(ServiceOptions::default());
    old.saves.leave_game();
    tab.hand_over(&mut old);

    let (tab, mut old) = Tab::playing(ServiceOptions::default());
    old.storage.memory.set_quota(Some(1));
    old.game.scoring(2);
    tab.hand_over(&mut old);
}

#[test]
fn a_run_without_autosaves_is_handed_over_too() {
    let (tab, mut old) = Tab::playing(ServiceOptions { permadeath: true, ..Default::default() });
    old.saves.options_mut().autosave.enabled = false;
    old.saves.suspend(&mut old.game);
    old.saves.load_newest();
    old.play(1);
    assert!(old.stored("").is_empty());
    old.game.scoring(2);
    tab.hand_over(&mut old);
    assert_eq!(old.continued().game.score(), Some(2));
}

#[test]
fn a_tab_that_lost_the_saves_while_frozen_is_told() {
    let (tab, mut old) = Tab::playing(ServiceOptions::default());
    tab.set(Ownership::Lost);
    old.play(1);
    assert!(saw!(old, SaveEvent::TakenOver));
    old.saves.new_game();
    old.play(1);
    assert_unsaved!(old, Some(Unsaved::TakenOver));
}

#[test]
fn taking_back_does_not_drop_progress_that_could_not_be_handed_over() {
    let (tab, mut old) = Tab::playing(ServiceOptions::default());
    old.saves.options_mut().autosave.enabled = false;
    old.game.scoring(2);
    tab.hand_over(&mut old);
    old.saves.take_back();
    old.play(1);
    let score = old.game.score();
    assert!(score == Some(2) || kept_scores(&old) == [2], "back at {score:?}");
}

#[test]
fn a_load_that_the_game_rejects_is_a_failed_load() {
    let mut first = Rig::playing();
    first.autosave(1).unwrap();
    let mut rig = first.another();
    rig.game.rejects_loads = true;
    rig.saves.load_newest();
    rig.play(1);
    assert_unsaved!(rig, Some(Unsaved::LoadFailed(_)));
}

#[test]
fn a_manual_save_that_meets_a_conflict_is_kept() {
    let mut rig = Rig::playing();
    let save = rig.save("a", 1);
    rig.finish(save).unwrap();
    let mut other = rig.continued();
    other.save("a", 2);
    other.saves.flush().unwrap();
    let save = rig.save("a", 10);
    assert_eq!(rig.finish(save).unwrap_err().kind(), ErrorKind::Conflict);
    assert_unsaved!(rig, Some(Unsaved::Conflict(_)));
    assert_eq!((rig.stored(""), kept_scores(&rig)), (vec![2], vec![10]));
}

#[test]
fn kept_progress_outlives_a_later_save_that_has_no_room() {
    let mut rig = overtaken(ServiceOptions::default());
    rig.autosave(10).unwrap_err();
    rig.storage.memory.set_quota(Some(1));
    rig.autosave(11).unwrap_err();
    assert_eq!(kept_scores(&rig), [10]);
    assert_unsaved!(rig, Some(_));
}

#[test]
fn a_run_that_was_used_up_goes_on_being_saved_once_autosaves_are_back_on() {
    let mut rig = Rig::playing_with(ServiceOptions { permadeath: true, ..Default::default() });
    rig.saves.options_mut().autosave.enabled = false;
    rig.saves.suspend(rig.game.scoring(7));
    rig.saves.load_newest();
    rig.play(1);
    assert!(rig.stored("").is_empty());
    rig.saves.options_mut().autosave.enabled = true;
    rig.play(1);
    assert_eq!(rig.stored(""), [7]);
}
