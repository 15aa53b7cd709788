//! The profile through the cloud.

use std::time::Duration;

use save_hecs::cloud::{CloudOptions, CloudState};
use save_hecs::prelude::Saves;
use save_hecs::store::{Document, DocumentEvent, Expect, Profile, Storage, block_on};

use crate::rig::Rig;
use crate::support::{Call, Device, Server};

fn open(device: &Device) -> Document<Profile> {
    device.slots.documents().open_profile().unwrap()
}

/// One launch, in which the player unlocks something, slays five and sets a time.
fn play(device: &Device, unlock: &str, time: f64) {
    let mut profile = open(device);
    profile.update(|it| it.unlock(unlock)).unwrap();
    profile.update(|it| it.advance("slayer", 5, 100)).unwrap();
    profile.update(|it| it.count("distance", 2.5)).unwrap();
    profile.update(|it| it.record_lowest("best time", time)).unwrap();
    profile.flush().unwrap();
}

#[track_caller]
fn assert_both_launches(device: &Device) {
    let profile = open(device);
    assert!(profile.is_unlocked("knight") && profile.is_unlocked("wizard"));
    assert_eq!(profile.achievement("slayer").progress, 10);
    assert_eq!([profile.statistic("distance"), profile.statistic("best time")], [5.0, 58.0]);
}

/// Two devices that have each had a launch. Only the first has synced.
fn played_apart(server: &Server) -> [Device; 2] {
    let [a, b] = server.devices();
    play(&a, "knight", 61.0);
    play(&b, "wizard", 58.0);
    a.sync();
    [a, b]
}

#[test]
fn two_devices_add_up_once_however_often_they_sync() {
    let server = Server::default();
    let [a, b] = played_apart(&server);
    let [fresh] = server.devices();
    for device in [&b, &a, &fresh].repeat(3) {
        device.sync();
        assert_both_launches(device);
        assert_eq!(server.state().files.len(), 1);
    }
}

#[test]
fn a_sync_with_an_unchanged_profile_is_one_listing() {
    let server = Server::default();
    let [a, b] = played_apart(&server);
    b.sync();
    a.sync();
    server.take_calls();
    a.sync();
    b.sync();
    assert_eq!(server.take_calls(), [Call::List; 2]);
}

#[test]
fn an_open_profile_takes_in_a_sync_and_writes_nothing_of_it_away() {
    for reads_events in [false, true] {
        let [a, b] = Server::default().devices();
        play(&a, "knight", 58.0);
        a.sync();
        let mut profile = open(&b);
        profile.flush().unwrap();
        b.sync();
        if reads_events {
            // The first look starts the read, which the flush waits for.
            let mut events: Vec<_> = profile.events().collect();
            profile.flush().unwrap();
            events.extend(profile.events());
            assert!(events.iter().any(|it| matches!(it, DocumentEvent::Changed(_))));
            assert!(profile.is_unlocked("knight"));
        }
        profile.update(|it| (it.unlock("wizard"), it.advance("slayer", 5, 100))).unwrap();
        profile.update(|it| it.count("distance", 2.5)).unwrap();
        profile.update(|it| it.record_lowest("best time", 61.0)).unwrap();
        drop(profile);
        b.sync();
        a.sync();
        assert_both_launches(&a);
        assert_both_launches(&b);
    }
}

#[test]
fn a_profile_that_is_damaged_in_the_cloud_is_healed() {
    let server = Server::default();
    let [a, b] = played_apart(&server);
    for file in server.state().files.values_mut() {
        let mut bytes = file.to_vec();
        *bytes.last_mut().unwrap() ^= 1;
        *file = bytes.into();
    }
    for device in [&b, &a] {
        device.cloud.sync(&device.slots).unwrap();
    }
    for device in [&b, &a] {
        device.sync();
        assert_both_launches(device);
    }
    assert_eq!(server.state().files.len(), 1);
}

#[test]
fn a_profile_that_is_ruined_on_the_device_comes_back_from_the_cloud() {
    for opens_first in [false, true] {
        let [_, b] = played_apart(&Server::default());
        b.sync();
        for key in ["profile.json", "backups/profile.json"] {
            block_on(b.storage.write(key, "\0\0\0".into(), Expect::Any)).unwrap();
        }
        let b = b.restarted();
        if opens_first {
            open(&b);
        }
        b.sync();
        assert_both_launches(&b);
    }
}

#[test]
fn an_edit_reaches_the_other_device_and_its_comment_outlives_the_sync() {
    let [a, b] = played_apart(&Server::default());
    let text = String::from_utf8(b.storage.contents()["profile.json"].to_vec()).unwrap();
    let edited = text.replacen("\"wizard\": true", "// mine\n\"bard\": true, \"wizard\": true", 1);
    block_on(b.storage.write("profile.json", edited.into(), Expect::Any)).unwrap();
    b.sync();
    assert!(open(&b).is_unlocked("bard"));
    b.sync();
    a.sync();
    assert!(open(&a).is_unlocked("bard"));
    assert_both_launches(&a);
    assert!(String::from_utf8_lossy(&b.storage.contents()["profile.json"]).contains("// mine"));
}

#[test]
fn each_players_profile_stays_their_own() {
    let [a, b] = Server::default().devices();
    let ada = a.slots.profile("Ada").unwrap();
    ada.documents().open_profile().unwrap().update(|it| it.unlock("knight")).unwrap();
    a.cloud.sync(&ada).unwrap();
    for (player, is_unlocked) in [("Ada", true), ("Bob", false)] {
        let slots = b.slots.profile(player).unwrap();
        b.cloud.sync(&slots).unwrap();
        assert_eq!(slots.documents().open_profile().unwrap().is_unlocked("knight"), is_unlocked);
    }
}

#[test]
fn the_service_syncs_the_profile() {
    let server = Server::default();
    let [a, b] = played_apart(&server);
    for device in [b, a] {
        Rig::launch(&device.storage, &server).reach(CloudState::UpToDate);
        assert_both_launches(&device);
    }
}

#[test]
fn an_unlock_just_before_quitting_reaches_the_cloud() {
    let server = Server::default();
    let [a, b] = server.devices();
    let mut rig = Rig::offline(&a.storage);
    rig.saves = Saves::new(a.slots.clone());
    let patient = CloudOptions { exit_timeout: Duration::from_secs(60), ..Default::default() };
    rig.saves.set_cloud(a.cloud.clone().with_options(patient));
    rig.reach(CloudState::UpToDate);
    play(&a, "knight", 61.0);
    drop(rig);
    b.sync();
    assert!(open(&b).is_unlocked("knight"));
}
