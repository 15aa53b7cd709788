//! What the player picks in a conflict is played, and is what Continue loads everywhere.

use std::time::{Duration, SystemTime};

use save_hecs::Slots;
use save_hecs::cloud::{Cloud, CloudEvent, CloudState, Keep};
use save_hecs::store::{Expect, MemoryStorage, Replace, Shelf, Storage, block_on};

use crate::rig::Rig;
use crate::support::{Device, Server, outage, snapshot, two_in_step};

const TODAY: u64 = 20_000;

fn set_day(device: &Device, day: u64) {
    device.storage.set_clock(SystemTime::UNIX_EPOCH + Duration::from_secs(day * 86_400));
}

#[track_caller]
fn continued(device: &Device) -> String {
    device.restarted().slots.load_newest().unwrap().snapshot.meta().name.clone()
}

#[test]
fn the_pick_is_continued_everywhere_whatever_the_clocks_said() {
    for (keep, winner) in [(Keep::Local, "on b"), (Keep::Cloud, "on a"), (Keep::Both, "on b")] {
        for days in [[TODAY, TODAY + 1], [TODAY + 1, TODAY], [TODAY + 9_000, 1], [1, TODAY + 9_000]]
        {
            let server = Server::default();
            let [a, b] = two_in_step(&server);
            for (device, day, name) in [(&a, days[0], "on a"), (&b, days[1], "on b")] {
                set_day(device, day);
                device.save("slot", name);
            }
            a.sync();
            b.answer(keep);
            let [fresh] = server.devices();
            for device in [a, b, fresh] {
                device.sync();
                assert_eq!(continued(&device), winner, "{keep:?} with clocks at {days:?}");
            }
        }
    }
}

#[test]
fn the_pick_outranks_a_later_save_of_the_loser_in_another_slot() {
    for keep in [Keep::Local, Keep::Cloud] {
        let [a, b] = two_in_step(&Server::default());
        let (winner, loser) = if keep == Keep::Local { (&b, &a) } else { (&a, &b) };
        winner.save("slot", "winner");
        loser.save("slot", "loser");
        set_day(loser, TODAY + 9_000);
        loser.save("another", "loser, later");
        a.sync();
        b.answer(keep);
        a.sync();
        assert_eq!([continued(&a), continued(&b)], ["winner"; 2], "{keep:?}");
    }
}

/// The winner has gone on to save `later_saves` times in another slot, on the day after `TODAY`.
#[track_caller]
fn check_later_saves_of_the_winner(later_saves: usize, losers_day: u64) {
    for keep in [Keep::Local, Keep::Cloud] {
        let [a, b] = Server::default().devices();
        set_day(&a, TODAY - 1);
        a.save("slot", "start");
        a.sync();
        b.sync();
        b.load("slot");
        let (winner, loser) = if keep == Keep::Local { (&b, &a) } else { (&a, &b) };
        set_day(winner, TODAY + 1);
        winner.save("slot", "winner");
        for _ in 0..later_saves {
            winner.save("another", "winner, later");
        }
        set_day(loser, losers_day);
        loser.save("slot", "loser");
        set_day(&a, TODAY + 3);
        set_day(&b, TODAY + 3);
        a.sync();
        b.answer(keep);
        a.sync();
        assert_eq!([continued(&a), continued(&b)], ["winner, later"; 2], "{keep:?}");
    }
}

#[test]
fn a_later_save_of_the_winner_is_continued_instead_of_the_pick() {
    check_later_saves_of_the_winner(1, TODAY);
    check_later_saves_of_the_winner(2, TODAY);
}

#[test]
fn the_winners_next_save_is_continued_although_the_loser_saved_last() {
    check_later_saves_of_the_winner(1, TODAY + 2);
}

#[test]
fn the_winners_latest_save_is_continued_although_the_loser_saved_last() {
    check_later_saves_of_the_winner(2, TODAY + 2);
}

#[test]
fn a_clock_that_was_once_ahead_on_one_device_does_not_outrank_later_play_on_another() {
    for syncs_between in [false, true] {
        let [a, b] = Server::default().devices();
        set_day(&a, TODAY + 9_000);
        a.save("a", "wrong clock");
        set_day(&a, TODAY);
        a.save("a", "earlier");
        set_day(&b, TODAY + 1);
        if syncs_between {
            a.sync();
            b.sync();
        }
        b.save("b", "later");
        set_day(&a, TODAY + 1);
        for device in [&a, &b, &a] {
            device.sync();
        }
        assert_eq!([continued(&a), continued(&b)], ["later"; 2], "synced: {syncs_between}");
    }
}

#[test]
fn a_clock_that_was_once_ahead_does_not_cost_its_device_later_play() {
    let [a, b] = Server::default().devices();
    set_day(&a, TODAY + 9_000);
    a.save("a", "wrong clock");
    set_day(&b, TODAY);
    b.save("b", "earlier");
    set_day(&a, TODAY + 1);
    a.save("a", "later");
    set_day(&b, TODAY + 1);
    for device in [&a, &b, &a] {
        device.sync();
    }
    assert_eq!([continued(&a), continued(&b)], ["later"; 2]);
}

#[test]
fn taking_turns_continues_the_last_turn_although_one_clock_stays_wrong() {
    for wrong in [1, TODAY + 9_000] {
        let devices: [_; 2] = Server::default().devices();
        for turn in 0..6 {
            set_day(&devices[0], TODAY + turn as u64);
            set_day(&devices[1], wrong + turn as u64);
            let device = devices[turn % 2].restarted();
            device.sync();
            if turn > 0 {
                let loaded = device.slots.load_newest().unwrap();
                assert_eq!(loaded.slot, format!("turn-{}", turn - 1), "clock at {wrong}");
            }
            device.save(&format!("turn-{turn}"), "");
            device.sync();
        }
    }
}

#[test]
fn an_import_or_legacy_save_does_not_outrank_play_on_another_device() {
    let [a, b] = Server::default().devices();
    let [friend] = Server::default().devices();
    set_day(&a, TODAY);
    a.save("mine", "played");
    set_day(&friend, TODAY + 1);
    friend.save("theirs", "imported");
    set_day(&b, TODAY + 2);
    b.slots.import("theirs", friend.slots.export("theirs").unwrap(), Replace::Nothing).unwrap();
    b.slots.import_legacy("old", || Ok(snapshot("legacy"))).unwrap();
    for device in [&a, &b, &a] {
        device.sync();
    }
    assert_eq!([continued(&a), continued(&b)], ["played"; 2]);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Manual,
    Auto,
    ManualThenAuto,
    AutoThenManual,
    Permadeath,
}

const STYLES: [Style; 5] =
    [Style::Manual, Style::Auto, Style::ManualThenAuto, Style::AutoThenManual, Style::Permadeath];

/// Walks to `place` and saves there.
#[track_caller]
fn play(rig: &mut Rig, style: Style, place: &str) {
    if matches!(style, Style::Auto | Style::AutoThenManual | Style::Permadeath) {
        rig.autosave(place);
    }
    if matches!(style, Style::Manual | Style::ManualThenAuto | Style::AutoThenManual) {
        let save = rig.ask_to_save("slot", place);
        rig.finish(save).unwrap();
    }
    if style == Style::ManualThenAuto {
        rig.autosave(place);
    }
}

/// One game that went on to "there" on a device that has synced, and to "here" on a device
/// that is still running and has just come on line.
struct Fork {
    server: Server,
    storages: [MemoryStorage; 2],
    here: Rig,
}

impl Fork {
    fn new(style: Style) -> Self {
        let server = Server::default();
        let storages = [MemoryStorage::new(), MemoryStorage::new()];
        let mut there = Rig::launch(&storages[1], &server);
        there.saves.options_mut().permadeath = style == Style::Permadeath;
        there.saves.new_game();
        there.frame(Duration::ZERO);
        play(&mut there, style, "start");
        there.reach(CloudState::UpToDate);
        Rig::launch(&storages[0], &server).reach(CloudState::UpToDate);
        play(&mut there, style, "there");
        there.reach(CloudState::UpToDate);

        let mut here = Rig::offline(&storages[0]);
        assert_eq!(here.resume().unwrap(), "start");
        play(&mut here, style, "here");
        here.saves.set_cloud(Cloud::new(server.clone()));
        here.reach(CloudState::Conflict);
        Self { server, storages, here }
    }

    /// Gives the same answer to every question, until none is left.
    fn answer(&mut self, keep: Keep, loads_the_winner: bool) {
        for _ in 0..10 {
            let Some(conflict) = self.here.saves.conflicts().first().cloned() else { return };
            self.here.events.clear();
            conflict.resolve(keep).unwrap();
            self.here.until(|rig| {
                rig.cloud_events().any(|it| {
                    matches!(
                        it,
                        CloudEvent::Resolved { .. }
                            | CloudEvent::Conflict(_)
                            | CloudEvent::Overruled { .. }
                    )
                })
            });
            let overruled = self.here.cloud_events().find_map(|event| match event {
                CloudEvent::Overruled { slot } => Some(slot.clone()),
                _ => None,
            });
            if let (true, Some(slot)) = (loads_the_winner, overruled) {
                let load = self.here.saves.load(&slot);
                self.here.finish(load).unwrap();
            }
            self.here.frame(Duration::ZERO);
            self.here.until(|rig| {
                !rig.saves.is_busy() && rig.saves.cloud_state() != CloudState::Syncing
            });
        }
        panic!("the questions do not end");
    }

    #[track_caller]
    fn assert_continued_everywhere(self, place: &str, case: &str) {
        assert_eq!(self.here.saves.cloud_state(), CloudState::UpToDate, "{case}");
        drop(self.here);
        let [here, there] = self.storages;
        for storage in [here, there, MemoryStorage::new()] {
            let mut rig = Rig::launch(&storage, &self.server);
            assert_eq!(rig.resume().unwrap(), place, "{case}");
            assert!(rig.saves.conflicts().is_empty(), "{case}");
        }
    }
}

fn check_pick(style: Style) {
    for (keep, loads, winner) in
        [(Keep::Local, false, "here"), (Keep::Cloud, false, "there"), (Keep::Cloud, true, "there")]
    {
        for plays_on in [false, true] {
            let case = format!("{keep:?}, loads: {loads}, plays on: {plays_on}");
            let mut fork = Fork::new(style);
            fork.answer(keep, loads);
            assert_eq!(fork.here.place(), winner, "{case}");
            assert!(fork.here.saves.unsaved().is_none(), "{case}");
            if plays_on {
                play(&mut fork.here, style, "further");
                fork.here.until(|rig| rig.saves.cloud_state() != CloudState::Syncing);
            }
            fork.assert_continued_everywhere(if plays_on { "further" } else { winner }, &case);
        }
    }
}

#[test]
fn the_pick_between_manual_saves_is_played() {
    check_pick(Style::Manual);
}

#[test]
fn the_pick_between_autosaves_is_played() {
    check_pick(Style::Auto);
}

#[test]
fn the_pick_between_manual_saves_with_later_autosaves_is_played() {
    check_pick(Style::ManualThenAuto);
}

#[test]
fn the_pick_between_autosaves_with_later_manual_saves_is_played() {
    check_pick(Style::AutoThenManual);
}

#[test]
fn the_pick_within_a_permadeath_run_is_played() {
    check_pick(Style::Permadeath);
}

#[test]
fn an_autosave_right_after_picking_the_cloud_does_not_undo_the_pick() {
    for style in [Style::Auto, Style::Manual, Style::Permadeath] {
        let mut fork = Fork::new(style);
        fork.here.saves.conflicts()[0].resolve(Keep::Cloud).unwrap();
        fork.here.ask_to_autosave("here, a moment later");
        fork.here
            .until(|rig| rig.cloud_events().any(|it| matches!(it, CloudEvent::Resolved { .. })));
        fork.here.frame(Duration::ZERO);
        fork.here.reach(CloudState::UpToDate);
        assert_eq!(fork.here.place(), "there", "{style:?}");
        fork.assert_continued_everywhere("there", &format!("{style:?}"));
    }
}

#[test]
fn the_losers_progress_is_kept_unless_it_is_a_run() {
    for style in STYLES {
        let mut fork = Fork::new(style);
        fork.answer(Keep::Cloud, false);
        let kept = Slots::new(fork.storages[0].clone()).archived(Shelf::Kept).unwrap();
        let names: Vec<_> = kept.into_iter().map(|it| it.info.meta.unwrap().name).collect();
        let is_kept = names.contains(&"here".into());
        assert_eq!(is_kept, style != Style::Permadeath, "{style:?}: {names:?}");
    }
}

#[test]
fn a_game_begun_while_the_cloud_was_late_gives_way_to_the_clouds_progress() {
    let server = Server::default();
    let mut veteran = Rig::launch(&MemoryStorage::new(), &server);
    veteran.saves.new_game();
    veteran.frame(Duration::ZERO);
    veteran.autosave("castle");
    veteran.reach(CloudState::UpToDate);

    let storage = MemoryStorage::new();
    let mut late = Rig::offline(&storage);
    late.saves.new_game();
    late.frame(Duration::ZERO);
    for _ in 0..6 {
        late.frame(Duration::from_secs(55));
    }
    late.saves.flush().unwrap();
    assert_eq!(Slots::new(storage.clone()).list().unwrap().len(), 1);
    for storage in [storage, MemoryStorage::new()] {
        let mut rig = Rig::launch(&storage, &server);
        assert_eq!(rig.resume().unwrap(), "castle");
        rig.reach(CloudState::UpToDate);
    }
}

#[test]
fn the_pick_is_played_on_the_device_that_was_not_asked_and_is_still_running() {
    for style in [Style::Auto, Style::Permadeath] {
        let mut fork = Fork::new(style);
        let mut there = Rig::launch(&fork.storages[1], &fork.server);
        assert_eq!(there.resume().unwrap(), "there");
        there.reach(CloudState::UpToDate);
        fork.answer(Keep::Local, false);
        there.saves.sync_now();
        there.until(|rig| rig.cloud_events().any(|it| matches!(it, CloudEvent::Downloaded { .. })));
        there.reach(CloudState::UpToDate);

        // The game on the other device was only left open, and saves as it closes.
        let place = there.place();
        let on_exit = there.ask_to_autosave(&place);
        there.until(|_| on_exit.is_done());
        there.until(|rig| !rig.saves.is_busy() && rig.saves.cloud_state() != CloudState::Syncing);
        let continued = Rig::launch(&MemoryStorage::new(), &fork.server).resume().unwrap();
        assert_eq!(continued, "here", "{style:?}: {:#?}", there.events);
    }
}

#[test]
fn a_pick_that_is_made_in_the_menu_is_what_continue_loads() {
    for style in STYLES {
        for (keep, winner) in [(Keep::Local, "here"), (Keep::Cloud, "there")] {
            let mut fork = Fork::new(style);
            fork.here = Rig::launch(&fork.storages[0], &fork.server);
            fork.here.reach(CloudState::Conflict);
            fork.answer(keep, false);
            assert!(!fork.here.saves.is_playing());
            fork.assert_continued_everywhere(winner, &format!("{style:?}, {keep:?}"));
        }
    }
}

#[test]
fn continue_right_after_picking_the_cloud_ends_in_the_pick() {
    for style in [Style::Manual, Style::Auto, Style::Permadeath] {
        let mut fork = Fork::new(style);
        fork.here = Rig::launch(&fork.storages[0], &fork.server);
        fork.here.reach(CloudState::Conflict);
        fork.here.saves.conflicts()[0].resolve(Keep::Cloud).unwrap();
        fork.here.resume().unwrap();
        fork.here
            .until(|rig| rig.cloud_events().any(|it| matches!(it, CloudEvent::Resolved { .. })));
        fork.here.frame(Duration::ZERO);
        fork.here.reach(CloudState::UpToDate);
        assert_eq!(fork.here.place(), "there", "{style:?}");
    }
}

#[test]
fn keeping_both_plays_on_here_and_keeps_the_other_in_a_slot() {
    for style in [Style::Manual, Style::Auto, Style::ManualThenAuto, Style::AutoThenManual] {
        let mut fork = Fork::new(style);
        fork.answer(Keep::Both, false);
        assert_eq!(fork.here.place(), "here", "{style:?}");
        let list = Slots::new(fork.storages[0].clone()).list().unwrap();
        assert!(list.iter().any(|it| it.meta.as_ref().unwrap().name == "there"), "{style:?}");
        fork.here.autosave("further");
        fork.here.until(|rig| rig.saves.cloud_state() != CloudState::Syncing);
        fork.assert_continued_everywhere("further", &format!("{style:?}"));
    }
}

#[test]
fn a_pick_of_the_cloud_that_is_made_off_line_saves_what_is_played_meanwhile() {
    let mut fork = Fork::new(Style::Auto);
    fork.server.before(|_, _| Err(outage()));
    fork.here.saves.conflicts()[0].resolve(Keep::Cloud).unwrap();
    fork.here.reach(CloudState::Offline);
    let save = fork.here.ask_to_autosave("meanwhile");
    let is_saved = fork.here.finish(save).is_ok();
    assert!(is_saved || fork.here.saves.unsaved().is_some());
    let kept = Slots::new(fork.storages[0].clone()).archived(Shelf::Kept).unwrap();
    assert!(is_saved || kept.iter().any(|it| it.info.meta.as_ref().unwrap().name == "meanwhile"));

    fork.server.mend();
    fork.here.saves.sync_now();
    fork.here.until(|rig| rig.cloud_events().any(|it| matches!(it, CloudEvent::Resolved { .. })));
    fork.here.frame(Duration::ZERO);
    fork.here.reach(CloudState::UpToDate);
    assert_eq!(fork.here.place(), "there");
}

#[test]
fn the_winners_latest_save_is_continued_although_its_clock_was_ahead() {
    for (winners_day, losers_day) in [(TODAY + 9, TODAY), (TODAY + 9, TODAY + 10)] {
        for later_saves in [1, 2] {
            let [a, b] = Server::default().devices();
            set_day(&a, TODAY - 1);
            a.save("slot", "start");
            a.sync();
            b.sync();
            b.load("slot");
            set_day(&a, winners_day);
            a.save("slot", "winner");
            for _ in 0..later_saves {
                a.save("another", "winner, later");
            }
            set_day(&b, losers_day);
            b.save("slot", "loser");
            set_day(&a, TODAY + 1);
            set_day(&b, TODAY + 1);
            a.sync();
            b.answer(Keep::Cloud);
            a.sync();
            assert_eq!(
                [continued(&a), continued(&b)],
                ["winner, later"; 2],
                "{losers_day}, {later_saves}"
            );
        }
    }
}

#[test]
fn a_copied_file_of_a_run_does_not_spread_as_a_second_save() {
    let [a, b] = Server::default().devices();
    a.suspend("run", "healthy");
    let copy = a.storage.contents()["run.save"].clone();
    block_on(a.storage.write("spare.save", copy, Expect::Any)).unwrap();
    a.suspend("run", "dying");
    a.cloud.sync(&a.slots).unwrap();
    b.sync();
    assert_eq!(b.saves(), ["run=dying"]);
}

#[test]
fn the_winners_latest_save_is_continued_when_all_saves_fall_within_milliseconds() {
    let mut wrong = Vec::new();
    for keep in [Keep::Local, Keep::Cloud] {
        // Each bit says whether the clocks move on a millisecond before one of the steps.
        for ticks in 0..64u32 {
            let [a, b] = Server::default().devices();
            set_day(&a, TODAY);
            set_day(&b, TODAY);
            a.save("slot", "start");
            a.sync();
            b.sync();
            b.load("slot");
            let (winner, loser) = if keep == Keep::Local { (&b, &a) } else { (&a, &b) };
            for step in 0..6 {
                for device in [&a, &b] {
                    let tick = Duration::from_millis((ticks >> step & 1).into());
                    device.storage.set_clock(device.storage.now() + tick);
                }
                match step {
                    0 => winner.save("slot", "winner"),
                    1 => winner.save("another", "winner, later"),
                    2 => winner.save("another", "winner, latest"),
                    3 => loser.save("slot", "loser"),
                    4 => drop((a.sync(), b.answer(keep))),
                    _ => drop(a.sync()),
                }
            }
            if [continued(&a), continued(&b)] != ["winner, latest"; 2] {
                wrong.push(format!("{keep:?} {ticks:06b}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{} of 128: {wrong:?}", wrong.len());
}
