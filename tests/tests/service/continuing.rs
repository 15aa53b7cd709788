//! What Continue loads after games that were only begun or looked at.

use save_hecs::prelude::*;
use save_hecs::store::{Expect, Replace, Storage, block_on};
use save_hecs::{ErrorKind, Registration};

use crate::rig::{Rig, Score};

/// A game that has been played to a score of 50.
fn veteran() -> Rig {
    let mut rig = Rig::playing();
    rig.autosave(50).unwrap();
    rig
}

/// Another start of the game, in which a new game has begun with a score of 0.
fn begun_beside(earlier: &Rig) -> Rig {
    let mut rig = earlier.another();
    rig.game.scoring(0);
    rig.saves.new_game();
    rig.play(0);
    rig
}

#[track_caller]
fn save_on_exit(rig: &mut Rig) {
    rig.saves.autosave_now(&mut rig.game);
    rig.saves.flush().unwrap();
}

#[track_caller]
fn continued(rig: &Rig) -> u32 {
    rig.continued().game.score().unwrap()
}

#[test]
fn a_new_game_outranks_progress_only_once_something_has_happened_in_it() {
    let mut rig = begun_beside(&veteran());
    rig.play(1300);
    save_on_exit(&mut rig);
    assert_eq!(continued(&rig), 50);
    rig.autosave(1).unwrap();
    assert_eq!(continued(&rig), 1);
}

#[test]
fn a_new_game_that_is_left_before_its_first_frame_does_not_outrank_progress() {
    let mut rig = veteran().another();
    rig.game.scoring(0);
    rig.saves.new_game();
    save_on_exit(&mut rig);
    assert_eq!(continued(&rig), 50);
}

#[test]
fn a_new_game_stays_played_when_its_world_returns_to_the_start() {
    let mut rig = begun_beside(&veteran());
    rig.game.world.query_mut::<&mut Score>().into_iter().next().unwrap().0 = 1;
    save_on_exit(&mut rig);
    rig.game.world.query_mut::<&mut Score>().into_iter().next().unwrap().0 = 0;
    save_on_exit(&mut rig);
    assert_eq!(continued(&rig), 0);
}

#[test]
fn an_untouched_game_is_continued_if_there_is_nothing_else() {
    let mut rig = Rig::playing();
    save_on_exit(&mut rig);
    assert_eq!(continued(&rig), 0);
}

#[test]
fn an_untouched_game_that_is_opened_again_and_left_still_gives_way() {
    let mut first = Rig::playing();
    save_on_exit(&mut first);
    let mut second = first.continued();
    begun_beside(&first).autosave(50).unwrap();
    second.play(0);
    save_on_exit(&mut second);
    assert_eq!(continued(&second), 50);
}

#[test]
fn a_game_that_only_stood_open_does_not_outrank_one_that_was_played_meanwhile() {
    let mut idle = veteran().continued();
    begun_beside(&idle).autosave(300).unwrap();
    idle.play(301);
    save_on_exit(&mut idle);
    assert_eq!(continued(&idle), 300);
}

#[test]
fn a_manual_save_or_quicksave_of_an_untouched_game_counts_at_once() {
    for is_quick in [false, true] {
        let mut rig = begun_beside(&veteran());
        if is_quick {
            rig.saves.quicksave(&mut rig.game);
        } else {
            rig.saves.save("slot-1", &mut rig.game);
        }
        rig.saves.flush().unwrap();
        assert_eq!(continued(&rig), 0);
    }
}

#[test]
fn an_import_outranks_an_untouched_game() {
    let elsewhere = veteran().slots();
    let file = elsewhere.export(&elsewhere.list().unwrap()[0].slot).unwrap();
    let mut rig = Rig::playing();
    let import = rig.saves.with_slots(move |slots| {
        let file = file.clone();
        async move { slots.import("theirs", file, Replace::Nothing).await }
    });
    rig.finish(import).unwrap();
    save_on_exit(&mut rig);
    assert_eq!(continued(&rig), 50);
}

#[test]
fn an_import_of_the_running_playthrough_does_not_stop_its_autosaves() {
    let mut rig = veteran();
    let slot = rig.slots().list().unwrap().remove(0).slot;
    let file = rig.slots().export(&slot).unwrap();
    rig.autosave(51).unwrap();
    rig.slots().import("earlier", file, Replace::Nothing).unwrap();
    rig.autosave(52).unwrap();
    assert_eq!(continued(&rig), 52);
    assert_eq!(rig.load("earlier").unwrap(), 50);
    rig.autosave(60).unwrap();
    assert_eq!(continued(&rig), 60);
}

#[test]
fn a_run_that_has_just_begun_is_saved_and_gives_way_until_it_is_played() {
    let mut earlier = veteran();
    earlier.saves.options_mut().permadeath = true;
    let mut rig = begun_beside(&earlier);
    assert_eq!((rig.stored("run-"), continued(&rig)), (vec![0], 50));
    rig.autosave(1).unwrap();
    assert_eq!(continued(&rig), 1);
    let death = rig.saves.end_run();
    rig.finish(death).unwrap();
    let loaded = rig.slots().load_newest().unwrap();
    assert!(loaded.slot.starts_with("auto-") && loaded.fell_back.is_none());
}

#[test]
fn damage_to_an_untouched_game_is_no_falling_back() {
    let mut rig = begun_beside(&veteran());
    let save = rig.saves.autosave_now(&mut rig.game);
    let slot = rig.finish(save).unwrap().slot;
    rig.damage(&slot);
    assert!(rig.slots().load_newest().unwrap().fell_back.is_none());
}

#[test]
fn a_run_that_a_resume_used_up_does_not_come_back_from_a_copy() {
    let mut first = Rig::playing();
    first.saves.options_mut().permadeath = true;
    first.saves.new_game();
    let suspend = first.saves.suspend(first.game.scoring(7));
    let key = format!("{}.save", first.finish(suspend).unwrap().slot);
    let copy = first.storage.memory.contents()[&key].clone();
    first.saves.options_mut().autosave.enabled = false;
    first.continued().play(1);
    assert!(first.stored("").is_empty());

    for key in [&*key, "spare.save"] {
        block_on(first.storage.memory.write(key, copy.clone(), Expect::Any)).unwrap();
        let mut rig = first.another();
        let load = rig.saves.load_newest();
        assert!(rig.finish(load).is_err(), "{key} was resumed");
    }
}

/// A save of one value under `key`, as a game with other types wrote it.
fn file_with<T: save_tests::Saved>(key: &'static str, value: T) -> Vec<u8> {
    let mut world = hecs::World::new();
    world.spawn((value,));
    save_tests::save(&world, &save_tests::registry([Registration::of::<T>(key)])).unwrap()
}

#[test]
fn an_import_is_checked_against_the_programs_own_types() {
    let slots = Rig::playing().slots();
    for (file, expected) in [
        (file_with("laps", 3u32), ErrorKind::Foreign),
        (file_with("score", -1i32), ErrorKind::Mismatch),
    ] {
        assert_eq!(slots.import("a", file, Replace::Nothing).unwrap_err().kind(), expected);
    }
    assert!(slots.list().unwrap().is_empty());
}

#[test]
fn continue_does_not_play_another_games_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("Racing.save"), file_with("laps", 3u32)).unwrap();
    let mut rig = Rig::playing();
    rig.saves = Saves::new(Slots::in_dir(folder.path()).unwrap());
    let load = rig.saves.load_newest();
    assert!(rig.finish(load).is_err(), "playing with a score of {:?}", rig.game.score());
}
