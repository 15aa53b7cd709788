//! A save that is still under way when its page is closed.

use save_hecs::prelude::*;
use save_hecs::store::{Expect, MemoryStorage, SlotOptions, Storage, block_on};

use crate::rig::{Game, Rig, Score};
use crate::storage::Flaky;

save_hecs::scene!("chunk/*", |_| Ok(()));

/// A page that has just been opened, on copies of these stores.
fn open_page(files: &MemoryStorage, notes: &MemoryStorage) -> Rig {
    let mut storage = Flaky::default();
    let own_notes = storage.notes.insert(MemoryStorage::new());
    for (from, to) in [(files, &storage.memory), (notes, own_notes)] {
        for (key, bytes) in from.contents() {
            block_on(to.write(&key, bytes, Expect::Any)).unwrap();
        }
    }
    let options = SlotOptions { pack_above: 1000, asks_ahead: true, ..SlotOptions::default() };
    let saves = Saves::new(Slots::new(storage.clone()).with_options(options));
    Rig { saves, game: Game::default(), storage, events: Vec::new() }
}

#[test]
fn the_note_of_a_large_world_has_only_what_its_packs_lack() {
    let mut rig = open_page(&MemoryStorage::new(), &MemoryStorage::new());
    let notes = rig.storage.notes.clone().unwrap();
    rig.saves.new_game();
    rig.play(0);
    for chunk in 0..200 {
        rig.game.world.set_scene_data(&format!("chunk/{chunk}"), &Score(chunk)).unwrap();
    }
    let save = rig.save("a", 1);
    rig.finish(save).unwrap();

    rig.game.world.set_scene_data("chunk/201", &Score(1000)).unwrap();
    rig.storage.stall();
    let _unfinished = rig.save("a", 2);
    let is_small = |note: &save_hecs::Bytes| note.len() < 2000;
    rig.until(|rig| {
        let notes = notes.contents();
        rig.storage.has_stalled() && notes.len() == 1 && notes.values().all(is_small)
    });

    let mut next = open_page(&rig.storage.memory, &notes);
    rig.storage.release();
    assert_eq!(next.load("a").unwrap(), 2);
    for (name, score) in [("chunk/7", 7), ("chunk/201", 1000)] {
        next.until(|next| next.game.world.is_scene_ready(name));
        assert_eq!(next.game.world.scene_data::<Score>(name).unwrap().unwrap().0, score);
    }
}
