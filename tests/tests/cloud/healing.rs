//! A copy that is damaged on one side is mended from the other.

use save_hecs::cloud::CloudState;
use save_hecs::store::{Expect, MemoryStorage, Shelf, Storage, block_on};

use crate::rig::Rig;
use crate::support::{Call, Device, Server, outage, two_in_step};

const DAMAGE: [fn(&mut Vec<u8>); 5] = [
    |bytes| *bytes.last_mut().unwrap() ^= 1,
    |bytes| bytes[40] ^= 1,
    |bytes| bytes.truncate(bytes.len() - 1),
    |bytes| bytes.fill(0),
    |bytes| bytes.clear(),
];

fn damage_slot(storage: &MemoryStorage, slot: &str, damage: fn(&mut Vec<u8>)) {
    let key = format!("{slot}.save");
    let mut bytes = storage.contents()[&key].to_vec();
    damage(&mut bytes);
    block_on(storage.write(&key, bytes.into(), Expect::Any)).unwrap();
}

fn damage_cloud(server: &Server, ending: &str, damage: fn(&mut Vec<u8>)) {
    let mut state = server.state();
    let mut damaged = 0;
    for (name, file) in &mut state.files {
        if name.ends_with(ending) {
            let mut bytes = file.to_vec();
            damage(&mut bytes);
            *file = bytes.into();
            damaged += 1;
        }
    }
    assert!(damaged > 0, "no file ends in {ending}");
}

/// A sync that may report damage, but asks the player nothing.
#[track_caller]
fn sync_despite_damage(device: &Device) {
    let report = device.cloud.sync(&device.slots).unwrap();
    assert!(report.conflicts.is_empty(), "{report:?}");
}

#[track_caller]
fn assert_whole(device: &Device, name: &str) {
    let loaded = device.slots.read("slot").unwrap();
    assert!(loaded.fell_back.is_none(), "{:?}", loaded.fell_back);
    assert_eq!(loaded.snapshot.meta().name, name);
}

#[test]
fn a_damaged_save_is_fetched_again_and_play_goes_on() {
    for damage in DAMAGE {
        let [a, b] = two_in_step(&Server::default());
        a.save("slot", "later");
        a.sync();
        damage_slot(&a.storage, "slot", damage);
        let a = a.restarted();
        a.sync();
        assert_whole(&a, "later");
        a.load("slot");
        a.save("slot", "played on");
        a.sync();
        b.sync();
        assert_whole(&b, "played on");
    }
}

#[test]
fn damage_that_a_load_finds_is_healed_by_the_next_sync() {
    for damage in DAMAGE {
        let [a, _] = two_in_step(&Server::default());
        a.save("slot", "later");
        a.sync();
        a.sync();
        damage_slot(&a.storage, "slot", damage);
        assert_eq!(a.load("slot"), "start");
        a.sync();
        assert_whole(&a, "later");
    }
}

#[test]
fn a_save_damaged_before_its_upload_does_not_spoil_the_cloud() {
    for damage in DAMAGE {
        let server = Server::default();
        let [a, _] = two_in_step(&server);
        a.save("slot", "never uploaded");
        damage_slot(&a.storage, "slot", damage);
        sync_despite_damage(&a);
        let [fresh] = server.devices();
        fresh.sync();
        assert_whole(&fresh, "start");
        assert_eq!(a.load("slot"), "start");
        a.save("slot", "played on");
        a.sync();
        fresh.sync();
        assert_whole(&fresh, "played on");
    }
}

#[test]
fn playing_on_from_a_backup_does_not_silently_replace_the_clouds_later_save() {
    for (which, damage) in DAMAGE.into_iter().enumerate() {
        let [a, _] = two_in_step(&Server::default());
        a.save("slot", "hours later");
        a.sync();
        damage_slot(&a.storage, "slot", damage);
        let a = a.restarted();
        assert_eq!(a.load("slot"), "start");
        a.save("slot", "from the backup");
        let report = a.cloud.sync(&a.slots).unwrap();
        assert!(
            report.conflicts.len() == 1 || a.shelf(Shelf::Kept) == ["hours later"],
            "damage {which}: {report:?}"
        );
    }
}

#[test]
fn a_damaged_file_in_the_cloud_is_uploaded_again() {
    for damage in DAMAGE {
        let server = Server::default();
        let [a, _] = two_in_step(&server);
        let whole = server.state().files.clone();
        damage_cloud(&server, ".sav", damage);
        let [fresh] = server.devices();
        assert!(!fresh.cloud.sync(&fresh.slots).unwrap().problems.is_empty());
        assert!(fresh.saves().is_empty());
        a.sync();
        fresh.sync();
        assert_whole(&fresh, "start");
        a.sync();
        assert_eq!(server.state().files, whole);
    }
}

#[test]
fn a_damaged_file_in_the_cloud_gives_way_to_a_later_save() {
    for damage in DAMAGE {
        let server = Server::default();
        let [a, b] = two_in_step(&server);
        a.save("slot", "later");
        a.sync();
        damage_cloud(&server, ".sav", damage);
        sync_despite_damage(&b);
        assert_whole(&b, "start");
        a.save("slot", "latest");
        a.sync();
        b.sync();
        assert_whole(&b, "latest");
        assert_eq!(server.state().files.len(), 1);
    }
}

#[test]
fn a_device_can_sync_on_when_the_only_later_save_is_damaged_for_good() {
    for damage in DAMAGE {
        let server = Server::default();
        let [sold, b] = two_in_step(&server);
        sold.save("slot", "later");
        sold.sync();
        damage_cloud(&server, ".sav", damage);
        sync_despite_damage(&b);
        b.save("slot", "played on");
        sync_despite_damage(&b);
        let [fresh] = server.devices();
        sync_despite_damage(&fresh);
        assert_whole(&fresh, "played on");
    }
}

#[test]
fn a_third_copy_heals_a_device_and_the_cloud() {
    for damage in DAMAGE {
        let server = Server::default();
        let [a, b] = two_in_step(&server);
        damage_slot(&a.storage, "slot", damage);
        damage_cloud(&server, ".sav", damage);
        let a = a.restarted();
        sync_despite_damage(&a);
        b.sync();
        a.sync();
        assert_whole(&a, "start");
    }
}

#[test]
fn a_damaged_list_of_deletions_or_ended_runs_is_written_again() {
    for ending in [".gone", ".end"] {
        for (which, damage) in [DAMAGE[0], DAMAGE[2], DAMAGE[4]].into_iter().enumerate() {
            let server = Server::default();
            let [a, b] = two_in_step(&server);
            if ending == ".gone" {
                a.slots.delete("slot").unwrap();
            } else {
                a.slots.erase_playthrough(a.slots.playthrough().unwrap()).unwrap();
            }
            a.sync();
            damage_cloud(&server, ending, damage);
            for _ in 0..2 {
                sync_despite_damage(&b);
                sync_despite_damage(&a);
            }
            for device in [&b, &a] {
                device.sync();
                assert!(device.saves().is_empty(), "{ending}, damage {which}");
            }
        }
    }
}

/// A device whose game has autosaved twice and ended, with the slot of the later save.
fn played(server: &Server, permadeath: bool) -> (MemoryStorage, String) {
    let storage = MemoryStorage::new();
    let mut rig = Rig::launch(&storage, server);
    rig.saves.options_mut().permadeath = permadeath;
    rig.saves.new_game();
    rig.frame(std::time::Duration::ZERO);
    rig.autosave("village");
    let save = rig.ask_to_autosave("castle");
    let slot = rig.finish(save).unwrap().slot;
    rig.reach(CloudState::UpToDate);
    (storage, slot)
}

#[test]
fn continue_loads_the_clouds_copy_of_a_damaged_save() {
    for permadeath in [false, true] {
        for damage in DAMAGE {
            let server = Server::default();
            let (storage, slot) = played(&server, permadeath);
            damage_slot(&storage, &slot, damage);
            assert_eq!(Rig::launch(&storage, &server).resume().unwrap(), "castle");
        }
    }
}

#[test]
fn a_load_heals_damage_that_came_while_the_game_ran() {
    for damage in DAMAGE {
        let server = Server::default();
        let (storage, slot) = played(&server, false);
        let mut rig = Rig::launch(&storage, &server);
        rig.reach(CloudState::UpToDate);
        damage_slot(&storage, &slot, damage);
        assert_eq!(rig.resume().unwrap(), "castle");
    }
}

#[test]
fn a_load_falls_back_when_the_cloud_cannot_help() {
    for is_away in [false, true] {
        let server = Server::default();
        let (storage, slot) = played(&server, false);
        damage_slot(&storage, &slot, DAMAGE[0]);
        if is_away {
            server.before(|call, _| if call == Call::Download { Err(outage()) } else { Ok(()) });
        } else {
            damage_cloud(&server, ".sav", DAMAGE[0]);
        }
        assert_eq!(Rig::launch(&storage, &server).resume().unwrap(), "village");
    }
}

#[test]
fn starting_the_game_heals_the_cloud_for_another_device() {
    for damage in DAMAGE {
        let server = Server::default();
        let (storage, _) = played(&server, false);
        damage_cloud(&server, ".sav", damage);
        let other = MemoryStorage::new();
        assert!(Rig::launch(&other, &server).resume().is_err());
        Rig::launch(&storage, &server).reach(CloudState::UpToDate);
        assert_eq!(Rig::launch(&other, &server).resume().unwrap(), "castle");
    }
}
