//! Packs in a cloud that is full.

use super::*;
use crate::room::Limited;

/// A cloud that `fill` has filled, by files and by bytes, with the device that did.
fn full_clouds(fill: fn(&Device)) -> [(Server, Limited, Device); 2] {
    [0, 1].map(|way| {
        let server = Server::default();
        let [device] = devices(&server);
        fill(&device);
        device.sync();
        let mut limited = Limited::both_ways(&server)[way].clone();
        // A later root has a longer history.
        limited.bytes = limited.bytes.saturating_add(150);
        (server, limited, device)
    })
}

#[test]
fn the_packs_that_a_save_replaces_make_room_for_its_own() {
    let fill = |device: &Device| {
        play(&device.slots, "slot", &[1, 2, 3]);
        device.slots.copy("slot", "twin").unwrap();
    };
    for (server, limited, device) in full_clouds(fill) {
        play(&device.slots, "slot", &[4, 5]);
        let snapshot = device.slots.load("slot").unwrap().snapshot;
        device.slots.save("twin", &snapshot).unwrap();
        limited.sync(&device);
        assert_eq!(["slot", "twin"].map(|slot| seeds_in_cloud(&server, slot)), [[4, 5, 3]; 2]);
        assert_eq!(unnamed_packs(&cloud_files(&server)), [""; 0]);
    }
}

#[test]
fn a_save_that_does_not_fit_leaves_the_cloud_as_it_was() {
    for (server, limited, device) in full_clouds(|it| play(&it.slots, "slot", &[1, 2, 3])) {
        let before = cloud_files(&server);
        play(&device.slots, "slot", &[4, 5, 6, 7, 8]);
        // The device no longer has the packs that it must put back.
        if let Some((key, _)) = find_tiles(&device.storage.contents(), 1) {
            block_on(device.storage.remove(&key, Expect::Any)).unwrap();
        }

        let [problem] = limited.try_sync(&device).problems.try_into().unwrap();
        assert_eq!(problem.kind(), ErrorKind::Full);
        let after = cloud_files(&server);
        assert!(after == before, "{:?}", after.keys());
    }
}

#[test]
fn deleting_a_large_save_makes_room_for_another() {
    for (server, limited, device) in full_clouds(|it| play(&it.slots, "slot", &[1, 2, 3])) {
        device.slots.delete("slot").unwrap();
        play(&device.slots, "new", &[4, 5]);
        limited.sync(&device);
        assert_eq!(seeds_in_cloud(&server, "new"), [4, 5]);
    }
}

#[test]
fn a_device_that_has_no_room_for_a_save_keeps_no_part_of_it() {
    let server = Server::default();
    let [a, b] = devices(&server);
    play(&a.slots, "slot", &[1, 2, 3, 4]);
    a.sync();
    b.storage.set_quota(Some(1000));
    let [problem] = b.cloud.sync(&b.slots).unwrap().problems.try_into().unwrap();
    assert_eq!(problem.kind(), ErrorKind::Full);
    assert!(b.saves().is_empty() && !has_tiles(&b.storage.contents(), 1));
}

#[test]
fn a_download_that_does_not_fit_gives_back_the_trash_that_made_room_for_it() {
    let server = Server::default();
    let [a, b] = devices(&server);
    play(&b.slots, "old", &[21, 22]);
    b.slots.delete("old").unwrap();
    b.sync();
    play(&a.slots, "slot", &[1, 2, 3, 4, 5, 6]);
    a.sync();
    b.storage.set_quota(Some(
        b.storage.contents().values().map(|it| it.len() as u64).sum::<u64>() + 100,
    ));

    let [problem] = b.cloud.sync(&b.slots).unwrap().problems.try_into().unwrap();
    assert_eq!(problem.kind(), ErrorKind::Full);
    b.storage.set_quota(None);
    b.slots.undelete("old").unwrap();
    assert_eq!(seeds_in(&b.slots, "old"), [21, 22]);
}
