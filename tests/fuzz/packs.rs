//! Loads a root and its one pack as the fuzzer makes them, reads every scene, and saves again.
//! An input is the length of the root's body in two bytes, that body, and the pack.
#![no_main]

use hecs::World;
use save_hecs::file::{self, Limits, Meta, PackFile, Playthrough, ReadOptions, WriteOptions};
use save_hecs::prelude::*;
use save_hecs::store::{
    Expect, MemoryStorage, Replace, SaveOptions, SlotOptions, Storage, block_on,
};
use save_hecs::{ErrorKind, InScene, StableId, Threads};

#[derive(Saveable, serde::Serialize, serde::Deserialize)]
#[saveable("gold")]
struct Gold(u32);

save_hecs::scene!("chunk/*", |_| Ok(()));

fn options(pack_above: u64) -> SlotOptions {
    // Low limits, so that a save that is truly large does not count as a finding.
    let limits = Limits { decoded_bytes: 1 << 20, entities: 20_000, ..Limits::default() };
    let read = ReadOptions { limits, threads: Threads::ONE, ..Default::default() };
    SlotOptions { pack_above, read, ..Default::default() }
}

fn write_seeds() {
    let corpus = std::env::args().nth(1).expect("the corpus folder comes first");
    for chunks in [3, 60] {
        let mut world = World::new();
        for chunk in 0..chunks {
            let name = format!("chunk/{chunk}");
            world.change_scene(&name).unwrap();
            if chunk % 20 < 2 {
                let id = StableId::new(format!("chest {chunk}"));
                world.spawn((id, Gold(chunk), InScene::new(name)));
            }
        }
        let storage = MemoryStorage::new();
        let snapshot = world.snapshot().unwrap();
        // The greatest size that gives a pack, which is then the only one.
        let size = snapshot.to_bytes().unwrap().len() as u64;
        for pack_above in (0..size).rev() {
            let slots = Slots::new(storage.clone()).with_options(options(pack_above));
            let replace = SaveOptions { replace: Replace::Anything, ..Default::default() };
            let saved = slots.save_with("a", &snapshot, &replace).unwrap().meta.unwrap();
            let [pack] = saved.packs[..] else { continue };
            let files = storage.contents();
            let (_, body) = file::read(files["a.save"].clone(), &ReadOptions::default()).unwrap();
            let pack = &files[&format!("{}{}", PackFile::FOLDER, pack.name())];
            let seed = [&(body.len() as u16).to_le_bytes(), &body[..], &pack[..]].concat();
            std::fs::write(format!("{corpus}/packed-{chunks}"), seed).unwrap();
            break;
        }
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    let Some((len, rest)) = input.split_first_chunk() else { return };
    let Some((body, bytes)) = rest.split_at_checked(u16::from_le_bytes(*len).into()) else { return };
    let playthrough = Playthrough(1);
    let pack = PackFile { playthrough, id: 1, size: bytes.len() as u64, checksum: 0 };
    let meta = Meta { packs: vec![pack], ..Meta::default() };
    let root = file::write(&meta, &[body], &WriteOptions::default()).unwrap();
    let storage = MemoryStorage::new();
    let pack_key = format!("{}{}", PackFile::FOLDER, pack.name());
    block_on(storage.write("a.save", root.into(), Expect::Any)).unwrap();
    block_on(storage.write(&pack_key, bytes.to_vec().into(), Expect::Any)).unwrap();

    let slots = Slots::new(storage).with_options(options(0));
    let Ok(loaded) = slots.load("a") else { return };
    let has_not_panicked = |outcome: save_hecs::Result<()>| {
        assert!(outcome.as_ref().err().is_none_or(|it| it.kind() != ErrorKind::Panic), "{outcome:?}");
    };
    has_not_panicked(loaded.snapshot.to_bytes().map(drop));
    let mut world = World::new();
    has_not_panicked(world.restore(&loaded.snapshot).map(drop));
    let same_game = SaveOptions { playthrough: Some(playthrough), ..Default::default() };
    for chunk in [0, 1, 21, 59, 60] {
        has_not_panicked(world.change_scene(&format!("chunk/{chunk}")).map(drop));
        let saved = world.snapshot().and_then(|it| slots.save_with("b", &it, &same_game));
        has_not_panicked(saved.map(drop));
    }
});
