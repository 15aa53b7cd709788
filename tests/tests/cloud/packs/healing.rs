//! Packs that are missing or damaged on one side.

use std::time::{Duration, Instant};

use save_hecs::cloud::CloudState;

use super::sweeping::Browser;
use super::*;

/// What is left of a file, given the place of a scene in it.
type Harm = fn(&Bytes, usize) -> Option<Bytes>;

const FLIP: Harm = |bytes, at| {
    let mut bytes = bytes.to_vec();
    bytes[at] ^= 1;
    Some(bytes.into())
};
const HARMS: [Harm; 3] = [FLIP, |bytes, at| Some(bytes.slice(..at)), |_, _| None];

fn harm_here(storage: &MemoryStorage, seed: u64, harm: Harm) {
    let files = storage.contents();
    let (key, at) = find_tiles(&files, seed).unwrap();
    match harm(&files[&key], at) {
        Some(bytes) => block_on(storage.write(&key, bytes, Expect::Any)).unwrap(),
        None => block_on(storage.remove(&key, Expect::Any)).unwrap(),
    }
}

fn harm_in_cloud(server: &Server, seed: u64, harm: Harm) {
    let files = &mut server.state().files;
    let (name, at) = find_tiles(files, seed).unwrap();
    let harmed = harm(&files.remove(&name).unwrap(), at);
    files.extend(harmed.map(|bytes| (name, bytes)));
}

#[test]
fn a_new_process_finds_a_harmed_pack_and_fetches_only_that() {
    for harm in HARMS {
        let server = Server::default();
        let [a, _] = two_in_step(&server);
        harm_here(&a.storage, 2, harm);
        let a = a.restarted();
        assert_eq!(requested(&server, Call::Download, || drop(a.sync())), ["pack"]);
        assert_eq!(seeds_in(&a.slots, "slot"), [1, 2, 3]);
    }
}

#[test]
fn a_scene_that_an_offline_save_left_behind_comes_from_the_cloud_before_its_pack_goes() {
    for harm in HARMS {
        let server = Server::default();
        let [a, _] = two_in_step(&server);
        harm_here(&a.storage, 2, harm);
        let mut a = a.restarted();
        let mut options = SlotOptions::encrypted(Key::from_bytes([1; 32]));
        (options.generations, options.read.allow_unencrypted) = (0, true);
        a.slots = a.slots.with_options(scenes::in_packs(options));
        play(&a.slots, "slot", &[]);
        a.sync();
        assert!(!has_tiles(&cloud_files(&server), 1), "the cloud has the old packs");

        let mut world = World::new();
        world.restore(&a.slots.load("slot").unwrap().snapshot).unwrap();
        assert_eq!(scenes::visit_all(&mut world).unwrap_err().kind(), ErrorKind::Corrupt);
        let kept = a.slots.read_archived(&a.slots.archived(Shelf::Kept).unwrap()[0]).unwrap();
        world.accept_older_scene("chunk/1", &kept).unwrap();
        assert_eq!(scenes::visit_all(&mut world).unwrap(), [1, 2, 3]);
    }
}

#[test]
fn a_running_world_gets_the_scene_that_it_found_harmed() {
    for (harm, can_block) in HARMS.into_iter().flat_map(|harm| [(harm, true), (harm, false)]) {
        let browser = Browser::default();
        let storage = browser.files.clone();
        let slots = if can_block { Slots::new(storage.clone()) } else { Slots::new(browser) };
        let slots = slots.with_options(scenes::in_packs(SlotOptions::default()));
        let cloud = Cloud::new(Server::default());
        play(&slots, "slot", &[1, 2, 3]);
        cloud.sync(&slots).unwrap();

        harm_here(&storage, 2, harm);
        let mut world = World::new();
        world.restore(&slots.load("slot").unwrap().snapshot).unwrap();
        scenes::visit_all(&mut world).unwrap_err();
        assert!(cloud.sync(&slots).unwrap().problems.is_empty());
        assert_eq!(scenes::visit_all(&mut world).unwrap(), [1, 2, 3]);
        slots.save("slot", &world.snapshot().unwrap()).unwrap();
        assert!(cloud.sync(&slots).unwrap().conflicts.is_empty());
    }
}

#[test]
fn a_game_that_fell_back_is_asked_once_the_newer_save_is_whole_again() {
    let server = Server::default();
    let [mut a] = server.devices();
    a.slots = a.slots.with_options(scenes::in_packs(SlotOptions::default()));
    play(&a.slots, "slot", &[1, 2]);
    play(&a.slots, "slot", &[3]);
    a.sync();
    harm_here(&a.storage, 3, HARMS[2]);
    let a = a.restarted();
    let loaded = a.slots.load("slot").unwrap();
    assert_eq!(scenes::check(&loaded.snapshot).unwrap(), [1, 2]);

    a.sync();
    a.slots.save("slot", &loaded.snapshot).unwrap();
    a.answer(Keep::Cloud);
    assert_eq!(seeds_in(&a.slots, "slot"), [3, 2]);
}

#[test]
fn the_service_heals_before_a_load_and_as_soon_as_a_scene_fails() {
    let server = Server::default();
    let [a, _] = two_in_step(&server);
    harm_here(&a.storage, 1, HARMS[2]);
    let mut saves = Saves::new(a.restarted().slots);
    saves.options_mut().autosave.enabled = false;
    saves.set_cloud(Cloud::new(server.clone()));
    saves.load_newest();
    let come_to_rest = |saves: &mut Saves, world: &mut World| {
        let began = Instant::now();
        saves.update(Duration::ZERO, world);
        while saves.is_busy() || saves.cloud_state() != CloudState::UpToDate {
            assert!(began.elapsed().as_secs() < 60, "stuck in {:?}", saves.cloud_state());
            saves.update(Duration::ZERO, world);
            std::thread::yield_now();
        }
    };
    let mut world = World::new();
    come_to_rest(&mut saves, &mut world);
    scenes::visit(&mut world, 0, None).unwrap();

    // After the one check of every byte, only a read finds damage.
    saves.sync_now();
    come_to_rest(&mut saves, &mut world);
    harm_here(&a.storage, 2, FLIP);
    assert_eq!(scenes::visit(&mut world, 1, None).unwrap_err().kind(), ErrorKind::Corrupt);
    come_to_rest(&mut saves, &mut world);
    assert_eq!(scenes::visit_all(&mut world).unwrap(), [1, 2, 3]);
}

#[test]
fn a_pack_that_is_harmed_in_the_cloud_replaces_nothing_and_is_uploaded_again() {
    for (index, harm) in HARMS.into_iter().enumerate() {
        let server = Server::default();
        let [a, b] = two_in_step(&server);
        play(&a.slots, "slot", &[4]);
        a.sync();
        harm_in_cloud(&server, 4, harm);
        let problems = b.cloud.sync(&b.slots).unwrap().problems;
        assert_eq!(problems.len(), usize::from(index == 0), "{problems:?}");
        assert_eq!(seeds_in(&b.slots, "slot"), [1, 2, 3]);

        assert_eq!(requested(&server, Call::Upload, || drop(a.sync())), ["pack"]);
        b.sync();
        assert_eq!(seeds_in(&b.slots, "slot"), [4, 2, 3]);
        assert!(!cloud_files(&server).keys().any(|name| name.ends_with(".bad")));
    }
}

#[test]
fn a_device_that_has_the_pack_completes_another_ones_root() {
    let server = Server::default();
    let [a, b] = two_in_step(&server);
    play(&a.slots, "slot", &[4]);
    a.sync();
    harm_in_cloud(&server, 2, HARMS[2]);
    b.sync();
    assert_eq!(seeds_in_cloud(&server, "slot"), [4, 2, 3]);
}

#[test]
fn a_save_with_a_lost_pack_is_reported_and_does_not_replace_a_whole_one() {
    for harm in HARMS {
        let server = Server::default();
        let [a, _] = two_in_step(&server);
        play(&a.slots, "slot", &[4]);
        harm_here(&a.storage, 4, harm);
        let [problem] = a.cloud.sync(&a.slots).unwrap().problems.try_into().unwrap();
        assert!(problem.to_string().contains("missing or damaged"), "{problem}");
        assert_eq!(seeds_in_cloud(&server, "slot"), [1, 2, 3]);
    }
}
