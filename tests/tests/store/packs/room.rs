//! Packs that nothing needs go, and no others.

use std::time::{Duration, SystemTime};

use super::*;

fn wander(game: &mut Game, slots: &Slots, saves: u32) {
    for _ in 0..saves {
        for _ in 0..2 {
            let chunk = game.random.u32(..game.expected.len() as u32);
            game.change(chunk);
        }
        slots.save("a", &game.snapshot()).unwrap();
    }
}

#[test]
fn long_play_keeps_the_folder_under_twice_its_data_in_few_files() {
    let (storage, slots) = in_memory();
    let slots = slots.with_options(SlotOptions { pack_above: 6000, ..options() });
    let mut game = Game::with_chunks(200);
    slots.save("a", &game.snapshot()).unwrap();
    let live = pack_bytes(&storage);
    // Every eighth save deletes packs, and in so small a world the others add a tenth each.
    wander(&mut game, &slots, 200);
    assert!(pack_bytes(&storage) < 2 * live, "{} of {live}", pack_bytes(&storage));
    assert!(packs(&storage).len() < 80, "{}", packs(&storage).len());
    assert_eq!(chunks_in(&slots, "a"), game.expected);
}

#[test]
fn a_deleted_save_comes_back_from_the_trash_and_frees_its_packs_when_it_leaves_that() {
    let (storage, slots) = in_packs();
    let Game { expected, .. } = {
        let game = Game::with_chunks(10);
        slots.save("a", &game.snapshot()).unwrap();
        Game { world: World::new(), ..game }
    };
    slots.delete("a").unwrap();
    slots.undelete("a").unwrap();
    assert_eq!(chunks_in(&slots, "a"), expected);

    slots.delete("a").unwrap();
    slots.discard(&slots.archived(Shelf::Trash).unwrap()[0]).unwrap();
    assert_eq!(pack_bytes(&storage), 0);
}

#[test]
fn the_packs_of_the_trash_count_against_its_limit_and_give_way_on_a_full_disk() {
    for is_full in [false, true] {
        let (storage, slots) = in_memory();
        let archive_bytes = if is_full { u64::MAX } else { 10_000 };
        let slots = slots.with_options(SlotOptions { archive_bytes, ..options() });
        slots.save("old", &Game::with_chunks(50).snapshot()).unwrap();
        let old = packs(&storage);
        slots.delete("old").unwrap();
        assert_eq!(packs(&storage).is_empty(), !is_full);

        storage.set_quota(Some(old.values().sum::<u64>() * 3 / 2));
        slots.new_game().unwrap();
        let game = Game::with_chunks(49);
        slots.save("new", &game.snapshot()).unwrap();
        assert_eq!(chunks_in(&slots, "new"), game.expected);
        assert!(slots.archived(Shelf::Trash).unwrap().is_empty());
    }
}

#[test]
fn a_snapshot_keeps_its_packs_after_its_slot_has_gone_on() {
    let (_, slots) = in_packs();
    let mut game = Game::with_chunks(4);
    slots.save("a", &game.snapshot()).unwrap();
    let (kept, expected) = (slots.read("a").unwrap().snapshot, game.expected.clone());
    wander(&mut game, &slots, 25);
    assert_eq!(chunks_of(&kept), expected);
}

#[test]
fn a_save_that_cannot_be_read_keeps_its_packs() {
    let cut: fn(&mut Vec<u8>) = |bytes| bytes.truncate(100);
    for (spoil, later_packs_go) in [(cut, true), (|bytes| raise_format(bytes), false)] {
        let (storage, slots) = in_packs();
        let start = SystemTime::now();
        storage.set_clock(start);
        let mut game = Game::with_chunks(4);
        slots.save("b", &game.snapshot()).unwrap();
        let (whole, expected) = (storage.contents()["b.save"].to_vec(), game.expected.clone());
        edit(&storage, "b.save", spoil);
        wander(&mut game, &slots, 9);
        storage.set_clock(start + Duration::from_secs(1));
        wander(&mut game, &slots, 32);
        assert_eq!(packs(&storage).len() < 30, later_packs_go, "{}", packs(&storage).len());

        put(&storage, "b.save", whole);
        assert_eq!(chunks_in(&slots, "b"), expected);
    }
}

#[test]
fn a_pack_from_another_device_waits_for_its_root_and_one_from_a_crash_does_not() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(4);
    slots.save("a", &game.snapshot()).unwrap();
    let mut bytes = storage.contents()[packs(&storage).keys().next().unwrap()].to_vec();
    let key = |id: u64| format!("packs/{}-{id:016x}.pack", slots.playthrough().unwrap());
    put(&storage, &key(1), bytes.clone());
    // The place where it was written.
    bytes[8] ^= 1;
    put(&storage, &key(2), bytes);

    let are_there = || [1, 2].map(|id| packs(&storage).contains_key(&key(id)));
    wander(&mut game, &slots, 8);
    assert_eq!(are_there(), [false, true]);
    storage.set_clock(SystemTime::now() + Duration::from_secs(15 * 24 * 3600));
    wander(&mut game, &slots, 8);
    assert_eq!(are_there(), [false, false]);
}
