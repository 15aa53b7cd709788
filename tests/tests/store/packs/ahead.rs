//! Scenes that the game asks for before it enters them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use save_hecs::migrate::Migration;
use save_hecs::store::{Entry, Pending, Stored};
use save_hecs::{Bytes, Error};

use super::*;

/// A storage that can go out of reach.
#[derive(Clone, Default)]
struct Remote {
    files: MemoryStorage,
    is_away: Arc<AtomicBool>,
    can_block: bool,
}

impl Storage for Remote {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        if self.is_away.load(SeqCst) {
            return Box::pin(async { Err(Error::new(ErrorKind::Io, "it is away")) });
        }
        self.files.read(key)
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        self.files.write(key, bytes, expect)
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        self.files.remove(key, expect)
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.files.list(folder)
    }

    fn can_block(&self) -> bool {
        self.can_block
    }
}

fn asking_ahead(storage: &Remote) -> Slots {
    Slots::new(storage.clone()).with_options(SlotOptions { asks_ahead: true, ..options() })
}

#[test]
fn a_scene_that_is_ready_is_entered_without_the_storage_and_a_failure_can_pass() {
    for can_block in [true, false] {
        let storage = Remote { can_block, ..Remote::default() };
        let (slots, mut game) = (asking_ahead(&storage), Game::with_chunks(60));
        slots.save("a", &game.snapshot()).unwrap();
        game.load(&slots.load("a").unwrap().snapshot);
        game.wait_for(3);
        storage.is_away.store(true, SeqCst);
        assert_eq!(game.read(3).unwrap().as_ref(), game.expected.get(&3));

        game.wait_for(4);
        let error = game.read(4).unwrap_err();
        assert!(error.kind() == ErrorKind::Io && error.message().contains("chunk/4"), "{error}");
        storage.is_away.store(false, SeqCst);
        game.wait_for(4);
        assert_eq!(game.read(4).unwrap().as_ref(), game.expected.get(&4));
    }
}

#[test]
fn without_blocking_scenes_leave_memory_only_for_a_game_that_asks_ahead() {
    for asks_ahead in [false, true] {
        let slots = Slots::new(Remote::default());
        let slots = slots.with_options(SlotOptions { asks_ahead, ..options() });
        let mut game = Game::with_chunks(60);
        slots.save("a", &game.snapshot()).unwrap();
        let expected = asks_ahead.then_some(ErrorKind::Unavailable);
        assert_eq!(game.enter(3).err().map(|error| error.kind()), expected);
        game.load(&slots.load("a").unwrap().snapshot);
        assert_eq!(game.enter(3).err().map(|error| error.kind()), expected);
        assert!(game.world.scene("chunk/59").is_visited());
        assert!(!game.world.scene("chunk/590").is_visited());
    }
}

#[test]
fn scenes_that_have_left_memory_are_exported_copied_and_migrated() {
    let storage = Remote::default();
    let (slots, mut game) = (asking_ahead(&storage), Game::with_chunks(10));
    slots.save("a", &game.snapshot()).unwrap();
    let exported = Snapshot::from_bytes(&slots.export("a").unwrap()).unwrap();
    assert_eq!(chunks_of(&exported), game.expected);

    // Another folder's first save begins a playthrough, and each has its own packs.
    let other = asking_ahead(&Remote::default());
    other.save("a", &game.snapshot()).unwrap();
    assert_eq!(chunks_in(&other, "a"), game.expected);

    let step = Migration::save(1, "", |save| Ok(save.rename_scene("chunk/1", "chunk/11")?));
    game.registry.add_migration(step).unwrap();
    let loadable = game.registry.loadable();
    let patched =
        Slots::new(storage).with_options(SlotOptions { loadable, asks_ahead: true, ..options() });
    game.load(&patched.load("a").unwrap().snapshot);
    assert_eq!(game.read(11).unwrap().as_ref(), game.expected.get(&1));
}
