//! A cloud that is full, and the files that deletions leave in it.

use save_hecs::cloud::{Cloud, Keep, Provider, SyncReport};
use save_hecs::file::{self, Meta};
use save_hecs::store::{Entry, Pending, Shelf};
use save_hecs::{Bytes, Error, ErrorKind};

use crate::support::{Device, Server, sides, snapshot, two_in_step};

const SAVE: usize = 10_000;

/// The server, with limits on what it holds.
#[derive(Clone)]
pub struct Limited {
    server: Server,
    files: usize,
    pub bytes: usize,
}

impl Limited {
    /// Limits that leave no file, and then no byte, beyond what the server holds now.
    pub fn both_ways(server: &Server) -> [Self; 2] {
        let state = server.state();
        let (files, bytes) = (state.files.len(), state.files.values().map(Bytes::len).sum());
        [(files, usize::MAX), (usize::MAX, bytes)].map(|(files, bytes)| Self {
            server: server.clone(),
            files,
            bytes,
        })
    }

    #[track_caller]
    pub fn try_sync(&self, device: &Device) -> SyncReport {
        Cloud::new(self.clone()).sync(&device.slots).unwrap()
    }

    #[track_caller]
    pub fn sync(&self, device: &Device) {
        let report = self.try_sync(device);
        assert!(report.problems.is_empty() && report.conflicts.is_empty(), "{report:?}");
    }

    /// What a fresh install finds.
    #[track_caller]
    fn saves(&self) -> Vec<String> {
        let [fresh] = self.server.devices();
        self.sync(&fresh);
        fresh.saves()
    }
}

impl Provider for Limited {
    fn list(&self) -> Pending<'_, Vec<Entry>> {
        self.server.list()
    }

    fn download<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        self.server.download(name)
    }

    fn upload<'a>(&'a self, name: &'a str, bytes: Bytes) -> Pending<'a, ()> {
        Box::pin(async move {
            let mut after = self.server.state().files.clone();
            after.insert(name.into(), bytes.clone());
            if after.len() > self.files
                || after.values().map(Bytes::len).sum::<usize>() > self.bytes
            {
                return Err(Error::new(ErrorKind::Full, "the cloud is full"));
            }
            self.server.upload(name, bytes).await
        })
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        self.server.delete(name)
    }
}

fn save_sized(device: &Device, slot: &str, name: &str, bytes: usize) {
    let mut snapshot = snapshot(name);
    snapshot.meta_mut().thumbnail = Some(vec![7; bytes].into());
    device.slots.save(slot, &snapshot).unwrap();
}

/// A cloud that three games fill, by files and by bytes, each with two devices that have them.
fn full_clouds() -> [(Limited, [Device; 2]); 2] {
    [0, 1].map(|way| {
        let server = Server::default();
        let [a, b] = server.devices();
        for slot in ["x", "y", "z"] {
            a.slots.new_game().unwrap();
            save_sized(&a, slot, "old", SAVE);
        }
        a.sync();
        b.sync();
        (Limited::both_ways(&server)[way].clone(), [a, b])
    })
}

#[track_caller]
fn assert_full(report: SyncReport) {
    let kinds: Vec<_> = report.problems.iter().map(Error::kind).collect();
    assert_eq!(kinds, [ErrorKind::Full]);
}

#[test]
fn a_save_takes_the_room_of_the_one_that_it_replaces() {
    for (cloud, [a, b]) in full_clouds() {
        save_sized(&a, "z", "new", SAVE - 500);
        cloud.sync(&a);
        cloud.sync(&b);
        assert_eq!(b.saves(), ["x=old", "y=old", "z=new"]);
    }
}

#[test]
fn a_save_that_cannot_fit_leaves_the_one_before_it_and_holds_up_no_other() {
    let [_, (cloud, [a, _])] = full_clouds();
    save_sized(&a, "x", "huge", 9 * SAVE);
    save_sized(&a, "y", "new", SAVE - 500);
    assert_full(cloud.try_sync(&a));
    assert_eq!(cloud.saves(), ["x=old", "y=new", "z=old"]);
}

#[test]
fn deleting_or_erasing_makes_room_in_one_sync() {
    for waiting in ["a", "zz"] {
        for erases in [false, true] {
            for (cloud, [a, _]) in full_clouds() {
                let last_game = a.slots.playthrough().unwrap();
                a.slots.new_game().unwrap();
                save_sized(&a, waiting, "new", SAVE - 1_000);
                assert_full(cloud.try_sync(&a));
                if erases {
                    a.slots.erase_playthrough(last_game).unwrap();
                } else {
                    a.slots.delete("z").unwrap();
                }
                let report = cloud.try_sync(&a);
                assert_eq!(cloud.saves(), a.saves(), "erases: {erases}, {report:?}");
            }
        }
    }
}

#[test]
fn a_deletion_in_a_full_cloud_reaches_the_other_device() {
    for (cloud, [a, b]) in full_clouds() {
        a.slots.delete("x").unwrap();
        cloud.sync(&a);
        cloud.sync(&b);
        a.slots.erase_playthrough(a.slots.playthrough().unwrap()).unwrap();
        cloud.sync(&a);
        cloud.sync(&b);
        assert_eq!([b.saves(), cloud.saves()], [["y=old"]; 2]);
    }
}

#[test]
fn a_deletion_that_gave_its_file_to_a_new_save_arrives_once_there_is_room() {
    let [(mut cloud, [a, b]), _] = full_clouds();
    a.slots.delete("x").unwrap();
    cloud.sync(&a);
    save_sized(&a, "new", "new", SAVE);
    cloud.try_sync(&a);
    cloud.try_sync(&b);
    assert_eq!(cloud.saves(), ["new=new", "y=old", "z=old"]);
    cloud.files += 5;
    for device in [&b, &a, &b] {
        cloud.sync(device);
    }
    assert_eq!([a.saves(), b.saves()], [["new=new", "y=old", "z=old"]; 2]);
}

#[test]
fn deleting_frees_room_in_a_cloud_that_is_over_its_limit() {
    for (mut cloud, [a, _]) in full_clouds() {
        (cloud.files, cloud.bytes) = (cloud.files - 2, cloud.bytes - 2 * SAVE);
        a.slots.delete("x").unwrap();
        a.slots.erase_playthrough(a.slots.playthrough().unwrap()).unwrap();
        cloud.try_sync(&a);
        let names: Vec<_> = cloud.server.state().files.keys().cloned().collect();
        assert_eq!(names.iter().filter(|name| name.ends_with(".sav")).count(), 1, "{names:?}");
    }
}

#[test]
fn the_number_of_files_follows_the_number_of_saves() {
    let server = Server::default();
    let devices = two_in_step(&server);
    for (round, device) in devices.iter().cycle().take(40).enumerate() {
        let (game, slot) = (device.slots.new_game().unwrap(), format!("game-{round}"));
        device.save(&slot, "begun");
        device.sync();
        match round % 3 {
            0 => device.slots.delete(&slot).unwrap(),
            1 => device.slots.erase_playthrough(game).unwrap(),
            _ => {
                device.slots.rename(&slot, "renamed").unwrap();
                device.sync();
                device.slots.delete("renamed").unwrap();
            }
        }
        device.sync();
        assert_eq!(device.saves(), ["slot=start"]);
        assert!(server.state().files.len() <= 3);
    }
}

/// Deletes the cloud's save in "slot" as 0.1.0 did, with a revision that has no body.
fn delete_as_released(server: &Server) {
    let [old] = server.devices();
    old.sync();
    old.load("slot");
    old.save("slot", "");
    old.sync();
    let lineage = old.slots.info("slot").unwrap().unwrap().lineage().unwrap().clone();
    let deletion = file::write(&Meta { lineage, ..Meta::default() }, &[], &Default::default());
    let mut state = server.state();
    let name = state.files.keys().find(|name| name.starts_with("main.slot.")).unwrap().clone();
    state.files.remove(&name);
    state.files.insert(name.replace(".sav", ".del"), deletion.unwrap().into());
}

fn endings(server: &Server) -> Vec<String> {
    server.state().files.keys().map(|name| name.rsplit('.').next().unwrap().into()).collect()
}

#[test]
fn a_deletion_by_the_first_release_moves_into_the_list_and_reaches_every_device() {
    for way in [0, 1] {
        let server = Server::default();
        let [a, b] = two_in_step(&server);
        delete_as_released(&server);
        let cloud = &Limited::both_ways(&server)[way];
        let [fresh] = server.devices();
        for device in [&fresh, &a, &b] {
            cloud.sync(device);
            assert!(device.saves().is_empty());
        }
        assert_eq!(b.shelf(Shelf::Trash), ["start"]);
        assert_eq!(endings(&server), ["gone"]);

        b.slots.undelete("slot").unwrap();
        b.sync();
        a.sync();
        assert_eq!(a.saves(), ["slot=start"]);
    }
}

#[test]
fn a_deletion_by_the_first_release_conflicts_with_a_save() {
    let server = Server::default();
    let [a, _] = two_in_step(&server);
    delete_as_released(&server);
    a.save("slot", "played on");
    assert_eq!(sides(&a.conflict()), [Some("played on"), None]);
    assert_eq!(sides(&a.restarted().conflict()), [Some("played on"), None]);
}

#[test]
fn the_profile_syncs_in_a_full_cloud_and_costs_no_save() {
    let server = Server::default();
    let [a, b] = two_in_step(&server);
    drop(a.slots.documents().open_profile().unwrap());
    a.sync();
    let [cloud, _] = Limited::both_ways(&server);
    a.slots.documents().open_profile().unwrap().update(|it| it.unlock("knight")).unwrap();
    cloud.sync(&a);
    cloud.sync(&b);
    assert!(b.slots.documents().open_profile().unwrap().is_unlocked("knight"));
    assert_eq!(cloud.saves(), ["slot=start"]);
}

#[test]
fn a_damaged_file_is_healed_in_a_full_cloud() {
    for (cloud, [a, _]) in full_clouds() {
        let mut state = cloud.server.state();
        let file = state.files.values_mut().next().unwrap();
        let mut bytes = file.to_vec();
        *bytes.last_mut().unwrap() ^= 1;
        *file = bytes.into();
        drop(state);
        let [fresh] = cloud.server.devices();
        for device in [&fresh, &a.restarted()].repeat(3) {
            cloud.try_sync(device);
        }
        assert_eq!(fresh.saves(), ["x=old", "y=old", "z=old"]);
    }
}

#[test]
fn two_devices_that_save_one_slot_in_a_full_cloud_are_asked_and_can_answer() {
    for (cloud, [a, b]) in full_clouds() {
        b.load("z");
        save_sized(&a, "z", "on a", SAVE - 500);
        save_sized(&b, "z", "on b", SAVE - 500);
        cloud.sync(&a);
        let sync = Cloud::new(cloud.clone());
        sync.sync(&b.slots).unwrap().conflicts[0].resolve(Keep::Local).unwrap();
        sync.sync(&b.slots).unwrap();
        assert_eq!(cloud.saves(), ["x=old", "y=old", "z=on b"]);
        assert_eq!(b.shelf(Shelf::Kept), ["on a"]);
    }
}

#[test]
fn an_erased_game_stays_erased_when_a_new_save_needs_its_file() {
    let [(cloud, [a, b]), _] = full_clouds();
    a.slots.erase_playthrough(a.slots.playthrough().unwrap()).unwrap();
    a.slots.new_game().unwrap();
    save_sized(&a, "new", "new", SAVE);
    let roomy = Limited { files: 10, ..cloud.clone() };
    for (cloud, device) in [(&cloud, &a), (&cloud, &b), (&roomy, &b), (&roomy, &a), (&roomy, &b)] {
        cloud.try_sync(device);
    }
    assert_eq!([a.saves(), b.saves(), roomy.saves()], [["new=new", "x=old", "y=old"]; 3]);
}
