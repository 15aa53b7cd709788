//! Packs that are altered, missing or late.

use save_hecs::file::Key;
use save_hecs::store::SlotStatus;

use super::*;

fn pack_with(storage: &MemoryStorage, text: &[u8]) -> (String, usize) {
    for (key, bytes) in storage.contents() {
        let found = bytes.windows(text.len()).position(|window| window == text);
        if let Some(at) = found.filter(|_| key.ends_with(".pack")) {
            return (key, at);
        }
    }
    panic!("no pack has it");
}

/// A game of ten chunks from the slot `a`, and where a bit is flipped.
fn loaded_with_chunk_4_damaged(storage: &MemoryStorage, slots: &Slots) -> (Game, (String, usize)) {
    let mut game = Game::with_chunks(10);
    slots.save("a", &game.snapshot()).unwrap();
    let (key, at) = pack_with(storage, &game.expected[&4][..16]);
    edit(storage, &key, |bytes| bytes[at] ^= 1);
    game.load(&slots.load("a").unwrap().snapshot);
    (game, (key, at))
}

#[test]
fn a_damaged_scene_fails_by_name_and_the_others_are_played_and_saved() {
    let (storage, slots) = in_packs();
    let (mut game, (key, at)) = loaded_with_chunk_4_damaged(&storage, &slots);
    for round in 0..40 {
        game.change([0, 1, 2, 3, 5, 6, 7, 8, 9][round % 9]);
        slots.save("a", &game.snapshot()).unwrap();
    }
    game.load(&slots.load("a").unwrap().snapshot);
    let error = game.read(4).unwrap_err();
    assert!(error.kind() == ErrorKind::Corrupt && error.message().contains("chunk/4"), "{error}");

    edit(&storage, &key, |bytes| bytes[at] ^= 1);
    assert_eq!(game.read_all(), game.expected);
}

#[test]
fn a_damaged_scene_stays_damaged_when_all_the_others_move_to_new_packs() {
    let (storage, slots) = in_packs();
    let (mut game, _) = loaded_with_chunk_4_damaged(&storage, &slots);

    let encrypted = SlotOptions::encrypted(Key::from_bytes([1; 32]));
    let encrypted = SlotOptions { pack_above: options().pack_above, ..encrypted };
    let with_key = in_memory().1.with_options(encrypted);
    slots.new_game().unwrap();
    for slots in [&slots, &with_key] {
        slots.save("b", &game.snapshot()).unwrap();
        game.load(&slots.load("b").unwrap().snapshot);
        let error = game.read(4).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert!(error.message().contains("chunk/4"), "{error}");
        for chunk in (0..10).filter(|chunk| *chunk != 4) {
            game.change(chunk);
        }
    }

    game.world.reset_scene("chunk/4").unwrap();
    game.expected.remove(&4);
    with_key.save("b", &game.snapshot()).unwrap();
    game.load(&with_key.load("b").unwrap().snapshot);
    assert_eq!(game.read_all(), game.expected);
}

/// The chunks that fail by name. All others must be as expected.
fn read_around_damage(game: &mut Game) -> Vec<u32> {
    let mut damaged = Vec::new();
    for (chunk, tiles) in game.expected.clone() {
        match game.read(chunk) {
            Ok(found) => {
                assert_eq!(found, Some(tiles), "{chunk}");
                game.leave(chunk);
            }
            Err(error) => {
                assert!(
                    matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Truncated),
                    "{error}"
                );
                assert!(error.message().contains(&name_of(chunk)), "{error}");
                damaged.push(chunk);
            }
        }
    }
    damaged
}

const LARGE_PACKS: u64 = 8000;

/// A game in the slot `a`, with so many chunks that the pages of its index lie in packs too.
fn saved_in_pages() -> (MemoryStorage, Game) {
    let (storage, slots) = copy_of(&MemoryStorage::new());
    let game = Game::with_chunks(150);
    slots.save("a", &game.snapshot()).unwrap();
    (storage, game)
}

fn copy_of(original: &MemoryStorage) -> (MemoryStorage, Slots) {
    let (storage, slots) = in_memory();
    original.contents().iter().for_each(|(key, bytes)| put(&storage, key, bytes.to_vec()));
    (storage, slots.with_options(SlotOptions { pack_above: LARGE_PACKS, ..options() }))
}

#[test]
fn whichever_pack_is_missing_or_blank_the_rest_moves_under_a_key_or_to_a_new_playthrough() {
    let (whole, mut game) = saved_in_pages();
    let expected = game.expected.clone();
    let mut has_lost_a_page = false;
    for (number, key) in packs(&whole).keys().enumerate() {
        for is_missing in [true, false] {
            let (storage, mut slots) = copy_of(&whole);
            if is_missing {
                block_on(storage.remove(key, Expect::Any)).unwrap();
            } else {
                edit(&storage, key, |bytes| bytes[24..].fill(0));
            }
            game.load(&slots.load("a").unwrap().snapshot);
            game.expected = expected.clone();
            let damaged = read_around_damage(&mut game);
            assert!(!damaged.is_empty());
            has_lost_a_page |= game.world.stored_scenes().is_err();

            // So that no scene is in memory.
            game.load(&slots.load("a").unwrap().snapshot);
            if number % 2 == 0 {
                let mut encrypted = SlotOptions::encrypted(Key::from_bytes([1; 32]));
                encrypted.read.allow_unencrypted = true;
                slots = slots.with_options(SlotOptions { pack_above: LARGE_PACKS, ..encrypted });
            } else {
                slots.new_game().unwrap();
            }
            slots.save("b", &game.snapshot()).unwrap();
            for key in packs(&whole).keys() {
                block_on(storage.remove(key, Expect::Any)).unwrap();
            }

            for _ in 0..2 {
                let loaded = slots.load("b").unwrap();
                assert!(loaded.fell_back.is_none());
                game.load(&loaded.snapshot);
                assert_eq!(read_around_damage(&mut game), damaged);
                for chunk in (0..150).filter(|chunk| chunk % 3 == 0 && !damaged.contains(chunk)) {
                    game.change(chunk);
                }
                slots.save("b", &game.snapshot()).unwrap();
            }
        }
    }
    assert!(has_lost_a_page);
}

#[test]
fn whichever_pack_is_missing_a_game_resets_its_scenes_and_goes_on_saving() {
    let (whole, mut game) = saved_in_pages();
    let expected = game.expected.clone();
    for key in packs(&whole).keys() {
        let (storage, slots) = copy_of(&whole);
        block_on(storage.remove(key, Expect::Any)).unwrap();
        game.load(&slots.load("a").unwrap().snapshot);
        game.expected = expected.clone();
        let damaged = read_around_damage(&mut game);

        // Also whole ones, among which is the first after each lost page.
        let reset = Vec::from_iter((0..150).filter(|it| damaged.contains(it) || it % 10 != 9));
        for chunk in &reset {
            game.world.reset_scene(&name_of(*chunk)).unwrap();
            game.expected.remove(chunk);
        }
        let mut saves = Saves::new(slots.clone());
        for _ in 0..2 {
            game.expected.clone().into_keys().for_each(|chunk| game.change(chunk));
            saves.save("b", &mut game);
            saves.flush().unwrap();
            game.load(&slots.read("b").unwrap().snapshot);
            for chunk in 0..150 {
                assert_eq!(game.read(chunk).unwrap().as_ref(), game.expected.get(&chunk));
                game.leave(chunk);
            }
            // Entering has made them visited.
            reset.iter().for_each(|chunk| game.world.reset_scene(&name_of(*chunk)).unwrap());
        }
    }
}

#[test]
fn the_state_hash_is_back_once_the_damaged_scene_is_reset() {
    let (storage, slots) = in_packs();
    let mut games = [loaded_with_chunk_4_damaged(&storage, &slots).0, Game::new(0)];
    let whole = Game::with_chunks(10).snapshot();
    games[1].load(&whole);
    let [damaged, whole] = games.map(|mut game| {
        game.world.reset_scene("chunk/4").unwrap();
        game.world.state_hash_with(SnapshotOptions::new().registry(&game.registry)).unwrap()
    });
    assert_eq!(damaged, whole);
}

#[test]
fn no_altered_byte_of_a_pack_gives_a_wrong_scene_or_stops_saving() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(60);
    slots.save("a", &game.snapshot()).unwrap();
    let whole = storage.contents();
    let keys = Vec::from_iter(packs(&storage).into_keys());
    let mut random = fastrand::Rng::with_seed(1);
    let mut failures = 0;
    for _ in 0..8 {
        let (storage, slots) = in_packs();
        whole.iter().for_each(|(key, bytes)| put(&storage, key, bytes.to_vec()));
        for _ in 0..5 {
            edit(&storage, &keys[random.usize(..keys.len())], |bytes| {
                let at = random.usize(..bytes.len());
                bytes[at] ^= 1 << random.u8(..8);
            });
        }
        game.load(&slots.load("a").unwrap().snapshot);
        for chunk in 0..60 {
            match game.read(chunk) {
                Ok(tiles) => {
                    assert_eq!(tiles.as_ref(), game.expected.get(&chunk));
                    game.leave(chunk);
                }
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::Corrupt);
                    failures += 1;
                }
            }
        }
        slots.save("a", &game.snapshot()).unwrap();
    }
    assert!(failures > 8);
}

#[test]
fn a_root_that_comes_before_its_packs_is_not_played_until_they_do() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(10);
    slots.save("a", &game.snapshot()).unwrap();
    let earlier = game.expected.clone();
    game.change(4);
    slots.save("a", &game.snapshot()).unwrap();
    let (key, _) = pack_with(&storage, &game.expected[&4][..16]);
    let late = storage.contents()[&key].to_vec();
    block_on(storage.remove(&key, Expect::Any)).unwrap();

    let listed = slots.list().unwrap().remove(0);
    assert_eq!(listed.status(), SlotStatus::Damaged);
    assert!(listed.problem.unwrap().message().contains(key.strip_prefix("packs/").unwrap()));
    let loaded = slots.load_newest().unwrap();
    assert_eq!(loaded.fell_back.unwrap().kind(), ErrorKind::Truncated);
    assert_eq!(chunks_of(&loaded.snapshot), earlier);

    put(&storage, &key, late);
    assert_eq!(chunks_in(&slots, "a"), game.expected);
}

#[test]
fn a_pack_that_every_save_lacks_costs_only_its_scenes() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(10);
    slots.save("a", &game.snapshot()).unwrap();
    block_on(storage.remove(&pack_with(&storage, &game.expected[&0][..16]).0, Expect::Any))
        .unwrap();
    game.change(9);
    slots.save("a", &game.snapshot()).unwrap();

    game.load(&slots.load("a").unwrap().snapshot);
    assert_eq!(kind(game.read(0)), ErrorKind::Truncated);
    assert_eq!(game.read(9).unwrap().as_ref(), game.expected.get(&9));
}

#[test]
fn a_world_whose_packs_are_all_gone_does_not_replace_a_save() {
    let (storage, slots) = in_packs();
    let game = Game::with_chunks(10);
    slots.save("a", &game.snapshot()).unwrap();
    let before = storage.contents()["a.save"].clone();
    for key in packs(&storage).keys() {
        block_on(storage.remove(key, Expect::Any)).unwrap();
    }
    assert_eq!(kind(slots.save("a", &game.snapshot())), ErrorKind::Truncated);
    assert_eq!(storage.contents()["a.save"], before);
    slots.new_game().unwrap();
    assert_eq!(kind(slots.save("b", &game.snapshot())), ErrorKind::Truncated);
}

#[test]
fn a_damaged_scene_is_replaced_by_an_older_one_only_when_the_game_says_so() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(10);
    slots.save("older", &game.snapshot()).unwrap();
    let older_tiles = game.expected[&4].clone();
    (4..8).for_each(|chunk| game.change(chunk));
    slots.save("a", &game.snapshot()).unwrap();
    let (key, at) = pack_with(&storage, &game.expected[&4][..16]);
    edit(&storage, &key, |bytes| bytes[at] ^= 1);

    game.load(&slots.load("a").unwrap().snapshot);
    game.world.prepare_scene("chunk/4");
    assert_eq!(game.read(4).unwrap_err().kind(), ErrorKind::Corrupt);
    let damaged = slots.read("a").unwrap().snapshot;
    let error = game.world.accept_older_scene("chunk/4", &damaged).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);

    game.world.accept_older_scene("chunk/4", &slots.read("older").unwrap().snapshot).unwrap();
    slots.save("a", &game.snapshot()).unwrap();
    game.expected.insert(4, older_tiles);
    assert_eq!(chunks_in(&slots, "a"), game.expected);
}
