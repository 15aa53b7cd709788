//! The file's envelope, slots, documents and encryption.

mod backups;
mod continuing;
mod copied_in;
mod documents;
mod encryption;
mod envelope;
mod full;
mod packs;
mod pasted;
mod processes;
mod slots;
mod two_copies;
mod worlds;

use save_hecs::store::{Expect, MemoryStorage, SaveOptions, Shelf, Storage, block_on};
use save_hecs::{ErrorKind, Result, Slots, Snapshot};
use save_tests::wait_until;

fn automatic() -> SaveOptions {
    SaveOptions { automatic: true, ..SaveOptions::default() }
}

fn in_memory() -> (MemoryStorage, Slots) {
    let storage = MemoryStorage::new();
    (storage.clone(), Slots::new(storage))
}

fn named(name: &str) -> Snapshot {
    let mut snapshot = Snapshot::default();
    snapshot.meta_mut().name = name.into();
    snapshot
}

/// A save of a little over `bytes`.
fn sized(name: &str, bytes: usize) -> Snapshot {
    let mut snapshot = named(name);
    snapshot.meta_mut().thumbnail = Some(vec![7; bytes].into());
    snapshot
}

#[track_caller]
fn save(slots: &Slots, slot: &str, name: &str) {
    slots.save(slot, &named(name)).unwrap();
}

#[track_caller]
fn name_in(slots: &Slots, slot: &str) -> String {
    slots.read(slot).unwrap().snapshot.meta().name.clone()
}

fn names_on(slots: &Slots, shelf: Shelf) -> Vec<String> {
    let archived = slots.archived(shelf).unwrap().into_iter();
    archived.map(|archived| archived.info.meta.map_or("?".into(), |meta| meta.name)).collect()
}

#[track_caller]
fn kind<T: std::fmt::Debug>(outcome: Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

fn put(storage: &MemoryStorage, key: &str, bytes: impl Into<Vec<u8>>) {
    block_on(storage.write(key, bytes.into().into(), Expect::Any)).unwrap();
}

fn edit(storage: &MemoryStorage, key: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = storage.contents()[key].to_vec();
    change(&mut bytes);
    put(storage, key, bytes);
}

fn cut_short(storage: &MemoryStorage, key: &str) {
    edit(storage, key, |bytes| bytes.truncate(bytes.len() - 1));
}

fn raise_format(bytes: &mut [u8]) {
    bytes[8] = 3;
    save_hecs::file::fix_checksums(bytes);
}
