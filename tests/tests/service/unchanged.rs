//! The timer, in a game in which nothing happens.

use std::time::Duration;

use save_hecs::file::{Format, WriteOptions};
use save_hecs::prelude::*;
use save_hecs::service::{ServiceOptions, Unsaved};
use save_hecs::store::{Expect, SlotOptions, Storage, block_on};

use crate::rig::{Rig, Score, saw};

const TIMER: u64 = 5;

fn options() -> ServiceOptions {
    let mut options = ServiceOptions::default();
    options.autosave.timer = Some(Duration::from_secs(TIMER));
    options
}

/// A game with one autosave, and that save's slot.
fn saved_once(options: ServiceOptions) -> (Rig, String) {
    let mut rig = Rig::playing_with(options);
    let slot = rig.autosave(1).unwrap().slot;
    rig.events.clear();
    (rig, slot)
}

#[test]
fn the_timer_writes_nothing_and_reports_the_save_that_is_there() {
    for permadeath in [false, true] {
        let (mut rig, slot) = saved_once(ServiceOptions { permadeath, ..options() });
        let before = rig.storage.memory.contents();
        rig.play(3 * TIMER);
        assert_eq!(rig.storage.memory.contents(), before);
        let is_that_save =
            |it: &&SaveEvent| matches!(it, SaveEvent::Saved { info, .. } if info.slot == slot);
        assert_eq!(rig.events.iter().filter(is_that_save).count(), 3);
        assert!(rig.saves.unsaved().is_none());

        rig.game.scoring(2);
        rig.play(TIMER);
        let newest = rig.slots().list().unwrap().remove(0).meta.unwrap();
        assert_eq!((rig.stored("")[0], newest.play_time.as_secs()), (2, 4 * TIMER));
    }
}

#[test]
fn a_new_game_is_saved_once_even_beside_one_that_was_played() {
    let (mut rig, _) = saved_once(options());
    rig.game.scoring(0);
    rig.saves.new_game();
    rig.play(3 * TIMER);
    assert_eq!((rig.writes(), rig.stored("")), (2, vec![1, 0]));
}

#[test]
fn a_save_in_json_counts_too() {
    let mut rig = Rig::playing();
    let write = WriteOptions { format: Format::Json, ..WriteOptions::default() };
    let slots = Slots::new(rig.storage.clone());
    rig.saves = Saves::with_options(
        slots.with_options(SlotOptions { write, ..Default::default() }),
        options(),
    );
    rig.saves.new_game();
    rig.save("manual", 1);
    rig.play(2 * TIMER);
    assert_eq!(rig.writes(), 1);
}

#[test]
fn so_does_one_in_packs_until_a_pack_is_lost() {
    save_hecs::scene!("meadow/*", |_| Ok(()));
    let in_packs = |mut rig: Rig| {
        let packed = SlotOptions { pack_above: 0, ..SlotOptions::default() };
        rig.saves =
            Saves::with_options(Slots::new(rig.storage.clone()).with_options(packed), options());
        rig
    };
    let mut first = in_packs(Rig::playing());
    for scene in ["meadow/1", "meadow/2", "meadow/3"] {
        first.game.world.change_scene(scene).unwrap();
        first.game.world.spawn((Score(5), save_hecs::InScene::new(scene)));
    }
    first.saves.new_game();
    first.play(3 * TIMER);
    let mut second = in_packs(first.another());
    second.saves.load_newest();
    second.play(2 * TIMER);
    assert_eq!(first.writes(), 1);

    let memory = &first.storage.memory;
    let pack = memory.contents().into_keys().find(|key| key.starts_with("packs/")).unwrap();
    block_on(memory.remove(&pack, Expect::Any)).unwrap();
    second.events.clear();
    second.play(TIMER);
    assert_eq!(first.writes(), 2, "{:#?}", second.events);
    let mut third = first.continued();
    third.game.world.change_scene("meadow/1").unwrap();
    let in_scene = third.game.world.query_mut::<&Score>().with::<&save_hecs::InScene>();
    assert_eq!(Vec::from_iter(in_scene.into_iter().map(|score| score.0)), [5]);
}

#[test]
fn a_continued_game_is_written_only_if_it_differs_from_its_file() {
    let (first, _) = saved_once(options());
    first.continued().play(2 * TIMER);
    assert_eq!(first.writes(), 1);

    // It is paid for the time away, before its first frame. The metadata does not show that.
    let mut paid = first.another();
    paid.saves.load_newest();
    paid.until(|rig| saw!(rig, SaveEvent::Loaded { .. }));
    paid.game.world.spawn((Score(1),));
    paid.play(2 * TIMER);
    assert_eq!(first.writes(), 2);
}

#[test]
fn a_save_that_was_loaded_by_name_becomes_the_newest_once() {
    let (mut rig, older) = saved_once(options());
    rig.autosave(2).unwrap();
    rig.load(&older).unwrap();
    rig.play(2 * TIMER);
    assert_eq!((rig.writes(), rig.continued().game.score()), (3, Some(1)));
}

#[test]
fn a_save_that_was_deleted_or_damaged_meanwhile_is_made_again() {
    for is_deleted in [true, false] {
        let (mut rig, slot) = saved_once(options());
        rig.play(TIMER);
        if is_deleted {
            rig.slots().delete(&slot).unwrap();
        } else {
            rig.damage(&slot);
        }
        rig.play(2 * TIMER);
        assert_eq!((rig.writes(), rig.continued().game.score()), (2, Some(1)));
    }
}

#[test]
fn an_idle_game_still_hears_that_another_copy_went_on() {
    let (mut idle, _) = saved_once(options());
    idle.continued().autosave(2).unwrap();
    idle.play(TIMER);
    assert!(matches!(idle.saves.unsaved(), Some(Unsaved::Conflict(_))));
}

#[test]
fn whatever_the_game_asks_for_is_written() {
    let (mut rig, _) = saved_once(options());
    rig.autosave(1).unwrap();
    assert_eq!(rig.writes(), 2);
    // It waits for the interval, so the timer's save answers it.
    rig.saves.autosave(Trigger::new());
    rig.play(TIMER);
    assert_eq!(rig.writes(), 3);

    // The timer's save takes the place of one that waits in the queue.
    rig.storage.stall();
    rig.save("manual", 1);
    rig.until(|rig| rig.storage.has_stalled());
    rig.saves.autosave_now(&mut rig.game);
    rig.frame(TIMER);
    rig.storage.release();
    rig.play(0);
    assert_eq!(rig.writes(), 5);

    rig.saves.options_mut().autosave.skip_unchanged = false;
    rig.play(2 * TIMER);
    assert_eq!(rig.writes(), 7);
}
