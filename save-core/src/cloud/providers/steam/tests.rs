//! The provider's logic, over a stand-in for the Steam client.

use super::files::MAX_FILE_BYTES;
use super::stand_in::{Completion, FileMap, StandIn};
use super::*;
use crate::Snapshot;
use crate::cloud::Cloud;
use crate::slots::Slots;
use crate::storage::{MemoryStorage, block_on};

const EVERY_COMPLETION: [Completion; 3] =
    [Completion::ByItself, Completion::InCallbacks, Completion::TakenByCallbacks];

/// Longer than any test, so that a busy machine changes no outcome.
const NEVER: Duration = Duration::from_secs(600);
pub(super) const PATIENT: Patience = Patience { without_frames: NEVER, at_most: NEVER };

/// Runs `work` on another thread, and the game's frames on this one meanwhile.
fn during_frames<T: Send>(steam: &StandIn, work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let working = scope.spawn(work);
        while !working.is_finished() {
            steam.run_callbacks();
            std::thread::sleep(Duration::from_millis(1));
        }
        working.join().unwrap()
    })
}

pub(super) fn wait_until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(30), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub(super) fn slots_with(names: &[&str]) -> Slots {
    let slots = Slots::new(MemoryStorage::new());
    for name in names {
        slots.save(name, &Snapshot::default()).unwrap();
    }
    slots
}

fn upload(provider: &SteamProvider, name: &str, len: usize) -> Result<()> {
    block_on(provider.upload(name, vec![1; len].into()))
}

#[test]
fn saves_travel_between_sessions_and_hold_up_no_frame() {
    let long_name = "Я".repeat(36);
    let names = ["SAVE", "Save", &long_name];
    for completion in EVERY_COMPLETION {
        let [desk, deck] = [(); 2].map(|()| StandIn::new(completion));
        let [desk_cloud, deck_cloud] = [&desk, &deck].map(|it| Cloud::new(it.provider(PATIENT)));
        let (desk_slots, deck_slots) = (slots_with(&names), slots_with(&[]));
        let mut server = FileMap::new();

        let report = during_frames(&desk, || desk_cloud.sync(&desk_slots)).unwrap();
        assert_eq!((report.uploaded.len(), report.quota), (3, desk.room()));
        desk.exchange(&mut server);
        let report = during_frames(&deck, || deck_cloud.sync(&deck_slots)).unwrap();
        assert!(report.downloaded.is_empty(), "Steam downloads nothing under a running game");

        deck.exchange(&mut server);
        let report = during_frames(&deck, || deck_cloud.sync(&deck_slots)).unwrap();
        assert_eq!(report.downloaded, names);
        assert_eq!(desk.state().holdups + deck.state().holdups, 0, "{completion:?}");
    }
}

#[test]
fn a_game_that_runs_no_callbacks_can_still_sync() {
    let soon = Duration::from_millis(20);
    for patience in
        [Patience { without_frames: soon, ..PATIENT }, Patience { at_most: soon, ..PATIENT }]
    {
        let steam = StandIn::new(Completion::InCallbacks);
        let report = Cloud::new(steam.provider(patience)).sync(&slots_with(&["a", "b"])).unwrap();
        assert_eq!(report.uploaded.len(), 2);
        let report = Cloud::new(steam.provider(patience)).sync(&slots_with(&[])).unwrap();
        assert_eq!(report.downloaded, ["a", "b"]);
    }
}

#[test]
fn blocking_calls_end_once_the_game_runs_callbacks_again() {
    let steam = StandIn::new(Completion::InCallbacks);
    let provider = steam.provider(Patience { without_frames: Duration::ZERO, ..PATIENT });
    upload(&provider, "a", 5).unwrap();
    upload(&provider, "b", 5).unwrap();
    assert_eq!(steam.state().holdups, 2);
    assert_eq!(steam.state().last_call, 1, "only the first write waited for an answer");

    steam.run_callbacks();
    steam.state().completion = Completion::ByItself;
    upload(&provider, "c", 5).unwrap();
    assert_eq!(steam.state().holdups, 2);
}

#[test]
fn a_slow_call_is_waited_for_while_the_game_has_frames() {
    let steam = StandIn::new(Completion::InCallbacks);
    let without_frames = Duration::from_secs(2);
    let provider = steam.provider(Patience { without_frames, ..PATIENT });
    std::thread::scope(|scope| {
        let uploading = scope.spawn(|| upload(&provider, "a", 5));
        wait_until(|| steam.state().last_call == 1);
        let began = Instant::now();
        wait_until(|| provider.changes() == 0 && began.elapsed() > without_frames.mul_f32(1.2));
        // A download has used up the room meanwhile.
        steam.state().max_bytes = 0;
        steam.run_callbacks();
        assert_eq!(uploading.join().unwrap().unwrap_err().kind(), ErrorKind::Full);
    });
    assert_eq!(steam.state().holdups, 0);
}

#[test]
fn what_the_game_asks_each_frame_never_calls_steam() {
    let steam = StandIn::new(Completion::ByItself);
    let provider = steam.provider(PATIENT);
    assert_eq!(provider.status().availability, Availability::Ready);
    steam.state().callers.clear();

    for (switch, is_off) in [(Switch::Off, true), (Switch::SteamIsGone, false)] {
        steam.state().switch = switch;
        wait_until(|| provider.is_switched_off() == is_off);
        assert_eq!(
            (provider.status().availability, provider.changes()),
            (Availability::Unavailable, 0)
        );
    }
    // Nor has the provider's own thread left memory behind.
    drop(provider);
    assert!(steam.state().callers.is_empty());
}

#[test]
fn a_refused_write_names_its_cause() {
    let steam = StandIn::new(Completion::ByItself);
    steam.state().max_bytes = 10;
    steam.state().max_files = 1;
    let provider = steam.provider(PATIENT);
    assert_eq!(upload(&provider, "a", MAX_FILE_BYTES + 1).unwrap_err().kind(), ErrorKind::Limit);
    upload(&provider, "a", 5).unwrap();
    for (len, cause) in [(6, "has 5 free"), (5, "number of files")] {
        let error = upload(&provider, "b", len).unwrap_err();
        assert!(error.kind() == ErrorKind::Full && error.message().contains(cause), "{error}");
    }
    steam.state().switch = Switch::SteamIsGone;
    assert_eq!(upload(&provider, "b", 5).unwrap_err().kind(), ErrorKind::Unavailable);
}

#[test]
fn a_failure_is_taken_neither_for_absence_nor_for_success() {
    for completion in EVERY_COMPLETION {
        let steam = StandIn::new(completion);
        let provider = steam.provider(PATIENT);
        during_frames(&steam, || {
            assert_eq!(block_on(provider.download("a")).unwrap(), None);
            block_on(provider.delete("a")).unwrap();
            steam.state().files.insert("empty".into(), Vec::new());
            assert_eq!(block_on(provider.download("empty")).unwrap().unwrap(), "");

            steam.state().files.insert("a".into(), vec![0; 5]);
            steam.state().is_disk_failing = true;
            assert!(block_on(provider.list()).is_err());
            assert!(block_on(provider.download("a")).is_err());
            assert!(block_on(provider.delete("a")).is_err());
            for name in ["a", "new"] {
                assert_eq!(upload(&provider, name, 5).unwrap_err().kind(), ErrorKind::Io);
            }
        });
    }
}

#[test]
fn nothing_is_uploaded_while_the_player_has_the_cloud_off() {
    let steam = StandIn::new(Completion::ByItself);
    steam.state().switch = Switch::Off;
    let error = Cloud::new(steam.provider(PATIENT)).sync(&slots_with(&["slot"])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(steam.state().files.is_empty());
}

#[test]
fn files_that_arrive_on_waking_are_announced() {
    let [desk, deck] = [(); 2].map(|()| StandIn::new(Completion::ByItself));
    let (provider, mut server) = (deck.provider(PATIENT), FileMap::new());
    upload(&desk.provider(PATIENT), "a", 5).unwrap();
    desk.exchange(&mut server);
    deck.resume(&mut server);
    deck.run_callbacks();
    assert_eq!(provider.changes(), 1);
}
