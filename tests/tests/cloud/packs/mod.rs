//! Large saves, whose stored scenes lie in packs.

mod healing;
mod room;
mod sweeping;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use hecs::World;
use save_hecs::cloud::{Cloud, Keep};
use save_hecs::file::Key;
use save_hecs::prelude::*;
use save_hecs::store::{Expect, MemoryStorage, Shelf, SlotOptions, Storage, block_on};
use save_hecs::{Bytes, ErrorKind};

use crate::scenes::{self, tiles_of, unnamed_packs};
use crate::support::{Call, Device, Server, outage};

fn devices<const N: usize>(server: &Server) -> [Device; N] {
    server.devices().map(with_packs)
}

fn with_packs(mut device: Device) -> Device {
    let options = SlotOptions { generations: 0, ..SlotOptions::default() };
    device.slots = device.slots.with_options(scenes::in_packs(options));
    device
}

/// Goes on from the save in `slot`, gives its first chunks these `seeds`, and saves.
fn play(slots: &Slots, slot: &str, seeds: &[u64]) {
    let mut world = World::new();
    if slots.exists(slot).unwrap() {
        world.restore(&slots.load(slot).unwrap().snapshot).unwrap();
    } else {
        slots.new_game().unwrap();
    }
    for (chunk, &seed) in (0..).zip(seeds) {
        scenes::visit(&mut world, chunk, Some(seed)).unwrap();
    }
    slots.save(slot, &world.snapshot().unwrap()).unwrap();
}

/// The seeds of the save in `slot`, whose chunks are all checked.
#[track_caller]
fn seeds_in(slots: &Slots, slot: &str) -> Vec<u64> {
    let loaded = slots.read(slot).unwrap();
    assert!(loaded.fell_back.is_none(), "{:?}", loaded.fell_back);
    scenes::check(&loaded.snapshot).unwrap()
}

/// Two devices that have the chunks 1, 2 and 3 in "slot".
fn two_in_step(server: &Server) -> [Device; 2] {
    let [a, b] = devices(server);
    play(&a.slots, "slot", &[1, 2, 3]);
    a.sync();
    b.sync();
    [a, b]
}

#[track_caller]
fn seeds_in_cloud(server: &Server, slot: &str) -> Vec<u64> {
    let [fresh] = devices(server);
    fresh.sync();
    seeds_in(&fresh.slots, slot)
}

/// The name of the file with the tiles of `seed`, and where those are in it.
fn find_tiles(files: &BTreeMap<String, Bytes>, seed: u64) -> Option<(String, usize)> {
    let tiles = tiles_of(seed);
    files.iter().find_map(|(name, bytes)| {
        Some((name.clone(), bytes.windows(16).position(|window| window == &tiles[..16])?))
    })
}

fn has_tiles(files: &BTreeMap<String, Bytes>, seed: u64) -> bool {
    find_tiles(files, seed).is_some()
}

fn cloud_files(server: &Server) -> BTreeMap<String, Bytes> {
    server.state().files.clone()
}

/// The extensions of the files that `sync` makes a request of this kind for.
fn requested(server: &Server, kind: Call, sync: impl FnOnce()) -> Vec<String> {
    let found = Arc::new(Mutex::new(Vec::new()));
    let log = found.clone();
    server.before(move |call, name| {
        if call == kind {
            log.lock().unwrap().extend(name.rsplit('.').next().map(str::to_owned));
        }
        Ok(())
    });
    sync();
    server.mend();
    found.lock().unwrap().clone()
}

#[test]
fn only_what_the_other_side_lacks_is_sent_and_the_root_goes_up_last() {
    let server = Server::default();
    let [a, b] = two_in_step(&server);
    assert_eq!(seeds_in(&b.slots, "slot"), [1, 2, 3]);

    play(&a.slots, "slot", &[4]);
    assert_eq!(requested(&server, Call::Upload, || drop(a.sync())), ["pack", "sav"]);
    assert_eq!(requested(&server, Call::Download, || drop(b.sync())), ["sav", "pack"]);
    assert_eq!(seeds_in(&b.slots, "slot"), [4, 2, 3]);
    assert!(!has_tiles(&cloud_files(&server), 1) && !has_tiles(&b.storage.contents(), 1));

    server.take_calls();
    for device in [a.clone(), b, a.restarted()] {
        device.sync();
        assert_eq!(server.take_calls(), [Call::List]);
    }
}

#[test]
fn a_root_is_not_there_until_all_its_packs_are() {
    let server = Server::default();
    let [a, b] = two_in_step(&server);
    play(&a.slots, "slot", &[4, 5]);
    a.sync();
    let (late, _) = find_tiles(&cloud_files(&server), 5).unwrap();
    let pack = server.state().files.remove(&late).unwrap();
    let before = cloud_files(&server);

    assert!(b.sync().downloaded.is_empty());
    assert_eq!(seeds_in(&b.slots, "slot"), [1, 2, 3]);
    assert!(before.keys().all(|name| server.state().files.contains_key(name)));
    server.take_calls();
    b.sync();
    assert_eq!(server.take_calls(), [Call::List]);
    assert_eq!(seeds_in_cloud(&server, "slot"), [1, 2, 3]);

    server.state().files.insert(late, pack);
    assert_eq!(b.sync().downloaded, ["slot"]);
    assert_eq!(seeds_in(&b.slots, "slot"), [4, 5, 3]);
    assert!(!has_tiles(&cloud_files(&server), 1));
}

#[test]
fn both_sides_of_a_conflict_keep_their_scenes_whatever_the_answer() {
    let (ours, theirs) = (vec![5, 6, 3], vec![4, 2, 3]);
    for keep in [Keep::Local, Keep::Cloud, Keep::Both] {
        let server = Server::default();
        let [a, b] = two_in_step(&server);
        play(&a.slots, "slot", &[4]);
        a.sync();
        play(&b.slots, "slot", &[5, 6]);
        let conflict = b.conflict();
        // This looks for packs that no root on the device names.
        play(&b.slots, "other", &[7]);
        b.slots.delete("other").unwrap();
        conflict.resolve(keep).unwrap();
        assert!(requested(&server, Call::Download, || drop(b.sync())).is_empty());
        a.sync();

        let (winner, loser) = if keep == Keep::Cloud { (&theirs, &ours) } else { (&ours, &theirs) };
        assert_eq!([&seeds_in(&a.slots, "slot"), &seeds_in(&b.slots, "slot")], [winner; 2]);
        let [kept] = b.slots.archived(Shelf::Kept).unwrap().try_into().unwrap();
        assert_eq!(&scenes::check(&b.slots.read_archived(&kept).unwrap()).unwrap(), loser);
        if keep == Keep::Both {
            assert_eq!(seeds_in(&a.slots, "slot (cloud)"), theirs);
        }
        assert_eq!(unnamed_packs(&cloud_files(&server)), [""; 0]);
    }
}

#[test]
fn an_upload_ends_though_the_slot_moves_on_and_lets_go_of_its_packs() {
    let server = Server::default();
    let [a] = devices(&server);
    play(&a.slots, "slot", &[1, 2, 3]);
    let (slots, has_played) = (a.slots.clone(), std::sync::Once::new());
    server.before(move |call, _| {
        if call == Call::Upload {
            has_played.call_once(|| {
                play(&slots, "slot", &[4, 5, 6]);
                play(&slots, "other", &[7]);
                slots.delete("other").unwrap();
            });
        }
        Ok(())
    });
    a.sync();
    assert_eq!(seeds_in_cloud(&server, "slot"), [1, 2, 3]);
    a.sync();
    assert_eq!(seeds_in_cloud(&server, "slot"), [4, 5, 6]);
    assert_eq!(unnamed_packs(&cloud_files(&server)), [""; 0]);
}

#[test]
fn a_download_that_broke_off_goes_on_where_it_stopped() {
    let server = Server::default();
    let [a, b] = devices(&server);
    play(&a.slots, "slot", &[1, 2, 3]);
    a.sync();
    let (last, _) = find_tiles(&cloud_files(&server), 3).unwrap();
    server.before(move |_, name| if name == last { Err(outage()) } else { Ok(()) });
    assert_eq!(b.cloud.sync(&b.slots).unwrap_err().kind(), ErrorKind::Unavailable);
    assert!(b.saves().is_empty());

    assert_eq!(requested(&server, Call::Download, || drop(b.sync())), ["sav", "pack"]);
    assert_eq!(seeds_in(&b.slots, "slot"), [1, 2, 3]);
}

#[test]
fn encrypted_packs_travel_and_a_device_without_the_key_leaves_them_alone() {
    let server = Server::default();
    let [a, b] = server.devices().map(|mut device| {
        let options = scenes::in_packs(SlotOptions::encrypted(Key::from_bytes([1; 32])));
        device.slots = device.slots.with_options(options);
        device
    });
    play(&a.slots, "slot", &[1, 2]);
    a.sync();
    let [keyless] = devices(&server);
    for seed in [3, 4] {
        play(&keyless.slots, "plain", &[seed]);
        let [problem] = keyless.cloud.sync(&keyless.slots).unwrap().problems.try_into().unwrap();
        assert_eq!(problem.kind(), ErrorKind::WrongKey);
    }
    assert_eq!([1, 3, 4].map(|seed| has_tiles(&cloud_files(&server), seed)), [false, false, true]);
    b.cloud.sync(&b.slots).unwrap();
    assert_eq!(seeds_in(&b.slots, "slot"), [1, 2]);
}

#[test]
fn a_pack_that_is_too_long_for_one_of_steams_files_goes_in_parts() {
    use save_hecs::file::{self, Meta, PackFile, Playthrough, WriteOptions};

    // Sync never looks into a pack, and making a scene this large would take seconds.
    let server = Server::default();
    let [a, b] = devices(&server);
    let mut bytes = vec![0; (64 << 20) + 3];
    bytes[64 << 20..].copy_from_slice(b"end");
    let checksum = u64::from_str_radix(&save_hecs::store::Tag::of(&bytes).0, 16).unwrap();
    let pack = PackFile { playthrough: Playthrough(1), id: 2, size: bytes.len() as u64, checksum };
    let mut meta = Meta { packs: vec![pack], ..Meta::default() };
    meta.lineage.playthrough = pack.playthrough;
    meta.lineage.revision.run = 3;
    let root = file::write(&meta, &[], &WriteOptions::default()).unwrap();
    let key = format!("packs/{}", pack.name());
    block_on(a.storage.write(&key, bytes.into(), Expect::Any)).unwrap();
    block_on(a.storage.write("slot.save", root.into(), Expect::Any)).unwrap();

    a.sync();
    let mut parts = cloud_files(&server);
    parts.retain(|name, _| name.ends_with(".pack"));
    assert_eq!(Vec::from_iter(parts.values().map(Bytes::len)), [64 << 20, 3]);
    assert_eq!(b.sync().downloaded, ["slot"]);
    assert!(b.storage.contents()[&key] == a.storage.contents()[&key]);
}
