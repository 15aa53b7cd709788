//! Sync behind the background service, on virtual time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use save_hecs::ErrorKind;
use save_hecs::cloud::{Cloud, CloudEvent, CloudOptions, CloudState, Keep};
use save_hecs::prelude::*;
use save_hecs::store::{Availability, MemoryStorage};

use crate::rig::Rig;
use crate::support::{Call, Server, outage, sides};

const SECOND: Duration = Duration::from_secs(1);

/// A device whose game was saved at `place` and has ended.
fn played_to(place: &str, server: &Server) -> MemoryStorage {
    let storage = MemoryStorage::new();
    let mut rig = Rig::launch(&storage, server);
    rig.saves.new_game();
    rig.autosave(place);
    rig.reach(CloudState::UpToDate);
    storage
}

fn fresh_install(server: &Server) -> Rig {
    Rig::launch(&MemoryStorage::new(), server)
}

/// Every request hangs for as long as the returned lock is held.
fn stall(server: &Server) -> Arc<Mutex<()>> {
    let lock = Arc::<Mutex<()>>::default();
    let shared = lock.clone();
    server.before(move |_, _| shared.lock().map(drop).map_err(|_| outage()));
    lock
}

#[test]
fn continue_on_a_new_device_finds_the_clouds_save() {
    let server = Server::default();
    played_to("castle", &server);
    let mut rig = fresh_install(&server);
    assert_eq!(rig.resume().unwrap(), "castle");
    let at = |wanted: fn(&SaveEvent) -> bool| rig.events.iter().position(wanted).unwrap();
    let downloaded = at(|it| matches!(it, SaveEvent::Cloud(CloudEvent::Downloaded { .. })));
    assert!(downloaded < at(|it| matches!(it, SaveEvent::Hydrated { late: false })));
}

#[test]
fn a_hanging_network_holds_up_no_save_and_a_load_only_until_the_timeout() {
    let server = Server::default();
    let storage = played_to("castle", &server);
    let lock = stall(&server);
    let hanging = lock.lock().unwrap();

    let mut rig = Rig::launch(&storage, &server);
    let load = rig.saves.load_newest();
    for _ in 0..49 {
        rig.frame(SECOND / 10);
        rig.saves.flush().unwrap();
    }
    assert!(!load.is_done() && !rig.saves.is_ready());
    rig.frame(SECOND / 10);
    rig.finish(load).unwrap();
    rig.autosave("dungeon");

    let mut newcomer = fresh_install(&server);
    newcomer.saves.new_game();
    newcomer.autosave("tutorial");
    newcomer.saves.set_cloud(None);

    drop(hanging);
    rig.reach(CloudState::UpToDate);
    assert_eq!(fresh_install(&server).resume().unwrap(), "dungeon");
}

#[test]
fn an_outage_is_told_once_retried_with_backoff_and_outlives_a_restart() {
    let server = Server::default();
    let storage = played_to("castle", &server);
    server.before(|_, _| Err(outage()));
    server.take_calls();
    let mut rig = Rig::launch(&storage, &server);
    assert_eq!(rig.resume().unwrap(), "castle");
    rig.autosave("dungeon");
    rig.frame(SECOND);
    assert_eq!(rig.saves.cloud_state(), CloudState::Offline);
    assert_eq!(server.take_calls(), [Call::List]);
    rig.frame(SECOND);
    rig.until(|_| server.state().calls == [Call::List]);
    let is_down = |it: &_| matches!(it, SaveEvent::AvailabilityChanged { available: false, .. });
    assert!(rig.events.iter().any(is_down));
    drop(rig);

    let mut rig = Rig::launch(&storage, &server);
    rig.reach(CloudState::Offline);
    for _ in 0..3 {
        server.take_calls();
        rig.saves.sync_now();
        rig.until(|_| !server.state().calls.is_empty());
    }
    server.mend();
    rig.saves.sync_now();
    rig.reach(CloudState::UpToDate);
    assert_eq!(rig.cloud_events().filter(|it| matches!(it, CloudEvent::Failed { .. })).count(), 1);
    assert_eq!(fresh_install(&server).resume().unwrap(), "dungeon");
}

#[test]
fn sync_waits_for_a_provider_that_is_off_and_starts_when_it_is_on() {
    let server = Server::default();
    server.state().status.availability = Availability::Unavailable;
    let mut rig = fresh_install(&server);
    assert_eq!(rig.resume().unwrap_err().kind(), ErrorKind::NotFound);
    rig.saves.new_game();
    rig.autosave("castle");
    assert!(server.take_calls().is_empty());
    server.state().status.availability = Availability::Ready;
    rig.reach(CloudState::UpToDate);
    assert_eq!(fresh_install(&server).resume().unwrap(), "castle");
}

#[test]
fn a_save_on_exit_reaches_the_cloud() {
    let server = Server::default();
    let mut rig = Rig::launch(&played_to("castle", &server), &server);
    rig.resume().unwrap();
    let patient = CloudOptions { exit_timeout: 60 * SECOND, ..Default::default() };
    rig.saves.set_cloud(Cloud::new(server.clone()).with_options(patient));
    rig.reach(CloudState::UpToDate);
    rig.ask_to_autosave("bed");
    drop(rig);
    assert_eq!(fresh_install(&server).resume().unwrap(), "bed");
}

#[test]
fn a_dialog_answers_the_conflict_with_a_game_that_went_on_elsewhere() {
    for (keep, winner) in [(Keep::Local, "still here"), (Keep::Cloud, "elsewhere")] {
        let server = Server::default();
        let mut here = Rig::launch(&played_to("castle", &server), &server);
        here.resume().unwrap();
        let mut elsewhere = fresh_install(&server);
        elsewhere.resume().unwrap();
        elsewhere.autosave("elsewhere");
        elsewhere.reach(CloudState::UpToDate);

        here.reach(CloudState::UpToDate);
        here.saves.set_blocker(Blocker::PAUSE, true);
        here.frame(300 * SECOND);
        here.until(|rig| rig.cloud_events().any(|it| matches!(it, CloudEvent::Downloaded { .. })));
        here.autosave("here");
        here.reach(CloudState::Conflict);
        here.autosave("still here");
        here.until(|rig| {
            sides(&rig.saves.conflicts()[0]) == [Some("still here"), Some("elsewhere")]
        });

        here.saves.conflicts()[0].resolve(keep).unwrap();
        here.frame(Duration::ZERO);
        assert!(here.saves.conflicts().is_empty());
        here.reach(CloudState::UpToDate);
        let asked = here.cloud_events().filter(|it| matches!(it, CloudEvent::Conflict(_)));
        assert_eq!(asked.count(), 1);
        let slot = here.cloud_events().find_map(|event| match event {
            CloudEvent::Resolved { slot, .. } => Some(slot.clone()),
            _ => None,
        });
        let overruled = here.cloud_events().any(|it| matches!(it, CloudEvent::Overruled { .. }));
        assert_eq!(overruled, keep == Keep::Cloud);
        let load = here.saves.load(&slot.unwrap());
        here.finish(load).unwrap();
        assert_eq!(here.place(), winner);
        assert_eq!(fresh_install(&server).resume().unwrap(), winner);
    }
}

#[test]
fn without_autosaves_a_permadeath_run_is_resumed_once_and_dies_everywhere() {
    let server = Server::default();
    let [desk, deck] = [(); 2].map(|()| MemoryStorage::new());
    let mut rig = Rig::launch(&desk, &server);
    rig.saves.options_mut().permadeath = true;
    rig.saves.new_game();
    rig.autosave("floor 3");
    rig.reach(CloudState::UpToDate);
    drop(rig);

    let mut rig = Rig::launch(&deck, &server);
    rig.saves.options_mut().autosave.enabled = false;
    assert_eq!(rig.resume().unwrap(), "floor 3");
    rig.reach(CloudState::UpToDate);
    assert_eq!(Rig::launch(&desk, &server).resume().unwrap_err().kind(), ErrorKind::NotFound);
    rig.autosave("floor 4");
    rig.reach(CloudState::UpToDate);
    Rig::launch(&desk, &server).reach(CloudState::UpToDate);
    rig.saves.end_run();
    rig.reach(CloudState::UpToDate);
    assert_eq!(Rig::launch(&desk, &server).resume().unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(server.state().files.len(), 1);
}

#[test]
fn the_first_account_of_a_cloud_inherits_the_saves_and_the_next_sees_none() {
    let storage = MemoryStorage::new();
    let mut before_the_patch = Rig::offline(&storage);
    before_the_patch.saves.new_game();
    before_the_patch.autosave("castle");
    drop(before_the_patch);

    let [ann, bob] = ["ann", "bob"].map(|account| {
        let server = Server::default();
        server.state().status.account = Some(account.into());
        server
    });
    assert_eq!(Rig::launch(&storage, &ann).resume().unwrap(), "castle");
    assert_eq!(Rig::launch(&storage, &bob).resume().unwrap_err().kind(), ErrorKind::NotFound);
    assert!(bob.state().files.is_empty());
    assert_eq!(fresh_install(&ann).resume().unwrap(), "castle");

    // The same again, with the account changing under the running game.
    let mut rig = Rig::launch(&storage, &ann);
    rig.resume().unwrap();
    for account in [Some("bob"), None] {
        let mut state = ann.state();
        state.status.account = account.map(Into::into);
        state.files.clear();
        drop(state);
        rig.events.clear();
        rig.until(|rig| rig.events.iter().any(|it| matches!(it, SaveEvent::ProfileChanged { .. })));
        assert_eq!(rig.resume().unwrap_err().kind(), ErrorKind::NotFound);
        assert!(ann.state().files.is_empty());
    }
}

#[test]
fn accounts_that_the_game_reports_stay_apart_in_one_cloud() {
    let server = Server::default();
    let signed_in = |account| {
        let mut rig = fresh_install(&server);
        rig.saves.set_account(Some(account));
        rig
    };
    let mut ann = signed_in("ann");
    ann.saves.new_game();
    ann.autosave("castle");
    ann.reach(CloudState::UpToDate);
    assert_eq!(signed_in("bob").resume().unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(signed_in("ann").resume().unwrap(), "castle");
}

#[test]
fn a_provider_that_panics_is_a_failure_and_the_game_goes_on() {
    let server = Server::default();
    server.before(|_, _| panic!("a bug in the provider"));
    let mut rig = fresh_install(&server);
    rig.reach(CloudState::Failing);
    let is_panic =
        |it: &_| matches!(it, CloudEvent::Failed { error } if error.kind() == ErrorKind::Panic);
    assert!(rig.cloud_events().any(is_panic));
    rig.saves.new_game();
    rig.autosave("castle");
}

#[test]
fn with_saving_switched_off_nothing_is_synced() {
    let server = Server::default();
    let mut rig = fresh_install(&server);
    rig.saves.options_mut().enabled = false;
    rig.until(|rig| rig.saves.is_ready());
    assert_eq!(rig.saves.cloud_state(), CloudState::Off);
    drop(rig);
    assert!(server.take_calls().is_empty());
}
