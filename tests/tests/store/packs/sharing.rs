//! What a save writes, and what leaves the folder with it.

use save_hecs::file::{self, Format, Key, ReadOptions, WriteOptions};
use save_hecs::store::Replace;

use super::*;

#[test]
fn a_small_save_stays_one_file() {
    let (storage, slots) = in_memory();
    let game = Game::with_chunks(20);
    slots.save("a", &game.snapshot()).unwrap();
    assert_eq!(pack_bytes(&storage), 0);
    let file = Snapshot::from_bytes(&storage.contents()["a.save"]).unwrap();
    assert_eq!(chunks_of(&file), game.expected);
}

#[test]
fn a_save_writes_what_changed_and_older_ones_keep_their_own_scenes() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(150);
    slots.save("a", &game.snapshot()).unwrap();
    let (all, first) = (pack_bytes(&storage), game.expected.clone());

    slots.save("b", &game.snapshot()).unwrap();
    assert_eq!(pack_bytes(&storage), all);
    game.change(7);
    slots.save("a", &game.snapshot()).unwrap();
    assert!(pack_bytes(&storage) - all < all / 10);

    assert_eq!(chunks_in(&slots, "a"), game.expected);
    assert_eq!(chunks_in(&slots, "b"), first);
    let backup = &slots.archived(Shelf::Backups).unwrap()[0];
    assert_eq!(chunks_of(&slots.read_archived(backup).unwrap()), first);
}

#[test]
fn scenes_leave_memory_with_a_save_even_if_the_game_has_gone_on() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(10);
    let snapshot = game.snapshot();
    game.change(3);
    slots.save("a", &snapshot).unwrap();

    for key in packs(&storage).keys() {
        block_on(storage.remove(key, Expect::Any)).unwrap();
    }
    assert_eq!(kind(game.read(4)), ErrorKind::Truncated);
    assert_eq!(game.read(3).unwrap().as_ref(), game.expected.get(&3));
}

#[test]
fn an_export_and_to_bytes_give_one_whole_file() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(10);
    slots.save("a", &game.snapshot()).unwrap();
    game.enter(2).unwrap();
    slots.save("a", &game.snapshot()).unwrap();

    let exported = slots.export("a").unwrap();
    assert_eq!(file::verify(&exported).unwrap().packs, []);
    let (_, elsewhere) = in_packs();
    elsewhere.import("b", exported, Replace::Nothing).unwrap();
    assert_eq!(chunks_in(&elsewhere, "b"), game.expected);
    let bytes = game.snapshot().to_bytes().unwrap();
    assert_eq!(chunks_of(&Snapshot::from_bytes(&bytes).unwrap()), game.expected);

    let root = storage.contents()["a.save"].clone();
    let first_pack = file::verify(&root).unwrap().packs[0].name();
    let error = Snapshot::from_bytes(&root).unwrap_err();
    assert!(error.kind() == ErrorKind::Truncated && error.message().contains(&first_pack));
    assert_eq!(kind(elsewhere.import("c", root, Replace::Nothing)), ErrorKind::Truncated);
}

#[test]
fn a_streamed_file_is_the_one_that_is_made_in_memory() {
    let (_, slots) = in_packs();
    let mut game = Game::with_chunks(10);
    // More than two chunks of the cipher.
    game.world
        .spawn((Tiles(std::iter::repeat_with(|| game.random.u8(..)).take(300_000).collect()),));
    let snapshot = game.snapshot();
    slots.save("a", &snapshot).unwrap();
    let streamed = |options: &WriteOptions| {
        let mut file = Vec::new();
        snapshot.write_to(&mut file, options).unwrap();
        file
    };
    for format in [Format::Binary, Format::Json] {
        let options = WriteOptions { format, ..WriteOptions::default() };
        assert!(streamed(&options) == snapshot.to_bytes_with(&options).unwrap());
    }
    let key = Key::from_bytes([3; 32]);
    let sealed = streamed(&WriteOptions { key: Some(key.clone()), ..WriteOptions::default() });
    let reading = ReadOptions { keys: vec![key], ..ReadOptions::default() };
    let opened = Snapshot::from_bytes_with(sealed, &reading).unwrap();
    assert!(opened.to_bytes().unwrap() == snapshot.to_bytes().unwrap());
}

#[test]
fn a_world_from_one_folder_is_saved_whole_in_another() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(10);
    let snapshot = game.snapshot();
    slots.save("a", &snapshot).unwrap();
    let (_, other) = in_packs();
    let same_game = SaveOptions { playthrough: slots.playthrough(), ..SaveOptions::default() };
    other.save_with("a", &snapshot, &same_game).unwrap();

    slots.erase_playthrough(slots.playthrough().unwrap()).unwrap();
    assert_eq!(pack_bytes(&storage), 0);
    assert_eq!(chunks_in(&other, "a"), game.expected);
    assert_eq!(game.read_all(), game.expected);
}

#[test]
fn erasing_a_playthrough_leaves_one_that_began_from_its_world() {
    let (storage, slots) = in_packs();
    let game = Game::with_chunks(10);
    slots.save("first", &game.snapshot()).unwrap();
    let (first, its_packs) = (slots.playthrough().unwrap(), packs(&storage));
    slots.new_game().unwrap();
    slots.save("second", &game.snapshot()).unwrap();

    slots.erase_playthrough(first).unwrap();
    assert!(packs(&storage).keys().all(|key| !its_packs.contains_key(key)));
    assert_eq!(chunks_in(&slots, "second"), game.expected);
}

#[test]
fn encryption_covers_packs_and_a_new_key_alone_opens_the_next_save() {
    let (storage, slots) = in_packs();
    let mut game = Game::with_chunks(10);
    slots.save("plain", &game.snapshot()).unwrap();
    let plain = packs(&storage);
    let shows = |key: &str, text: &[u8]| {
        storage.contents()[key].windows(text.len()).any(|window| window == text)
    };
    let tiles = game.expected[&4][..16].to_vec();
    assert!(plain.keys().any(|key| shows(key, &tiles) && shows(key, b"chunk/")));

    let with_keys = |keys: &[u8]| {
        let keys = keys.iter().map(|&byte| Key::from_bytes([byte; 32])).collect();
        let read = ReadOptions { keys, ..ReadOptions::default() };
        slots.clone().with_options(SlotOptions { read, ..options() })
    };
    with_keys(&[1]).save("a", &game.snapshot()).unwrap();
    let sealed = Vec::from_iter(packs(&storage).into_keys().filter(|key| !plain.contains_key(key)));
    assert!(
        !sealed.is_empty() && !sealed.iter().any(|key| shows(key, &tiles) || shows(key, b"chunk/"))
    );

    game.load(&with_keys(&[2, 1]).load("a").unwrap().snapshot);
    with_keys(&[2, 1]).save("a", &game.snapshot()).unwrap();
    for key in plain.keys() {
        block_on(storage.remove(key, Expect::Any)).unwrap();
    }
    assert_eq!(chunks_in(&with_keys(&[2]), "a"), game.expected);
    assert_eq!(kind(with_keys(&[1]).read("a")), ErrorKind::WrongKey);
}

#[test]
fn packed_scenes_that_nothing_claims_are_reported() {
    let (_, slots) = in_packs();
    let mut game = Game::with_chunks(150);
    let plain = game.registry.clone();
    game.registry.add_scene("chunk", |_| Ok(())).unwrap();
    let via = || LevelOptions::new().registry(&game.registry);
    game.world.enter_scene_with("chunk", via()).unwrap();
    game.world.leave_scene_with("chunk", via()).unwrap();
    slots.save("a", &game.snapshot()).unwrap();

    let loaded = slots.load("a").unwrap().snapshot;
    let restored = World::new().restore_with(&loaded, RestoreOptions::new().registry(&plain));
    let unmatched = restored.unwrap().unmatched().to_vec();
    assert_eq!(Vec::from_iter(unmatched.iter().map(|it| &it.name)), ["chunk"]);
}

#[test]
fn a_pack_changes_neither_the_state_hash_nor_a_diff() {
    let (_, slots) = in_packs();
    let mut game = Game::with_chunks(10);
    for chunk in 0..4 {
        game.change(chunk);
        let hash = |game: &Game| {
            game.world.state_hash_with(SnapshotOptions::new().registry(&game.registry)).unwrap()
        };
        let whole = Snapshot::from_bytes(&game.snapshot().to_bytes().unwrap()).unwrap();
        let before = hash(&game);
        slots.save("a", &game.snapshot()).unwrap();
        assert_eq!(hash(&game), before);
        let packed = slots.read("a").unwrap().snapshot;
        assert_eq!(packed.diff(&whole, &Default::default()).unwrap(), []);
    }
}
