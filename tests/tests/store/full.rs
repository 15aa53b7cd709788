//! Saves on a store that has no room for them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use save_hecs::store::{Entry, Pending, Replace, Stored};
use save_hecs::{Bytes, Error};

use crate::*;

const SAVE: usize = 10_000;

/// Two slots, three backups and a save in the trash, of `SAVE` bytes each.
fn fill(slots: &Slots) {
    for (slot, name) in
        [("a", "a1"), ("a", "a2"), ("a", "a3"), ("b", "b1"), ("b", "b2"), ("c", "c1")]
    {
        slots.save(slot, &sized(name, SAVE)).unwrap();
    }
    slots.delete("c").unwrap();
}

fn filled() -> (MemoryStorage, Slots) {
    let (storage, slots) = in_memory();
    fill(&slots);
    (storage, slots)
}

fn used(storage: &MemoryStorage) -> u64 {
    storage.contents().values().map(|file| file.len() as u64).sum()
}

/// The size of each save in slots and on shelves.
fn save_files(storage: &MemoryStorage) -> BTreeMap<String, usize> {
    let files = storage.contents().into_iter().filter(|(key, _)| key.ends_with(".save"));
    files.map(|(key, file)| (key, file.len())).collect()
}

fn shelved(slots: &Slots) -> Vec<String> {
    let mut names = [names_on(slots, Shelf::Backups), names_on(slots, Shelf::Trash)].concat();
    names.sort();
    names
}

#[test]
fn a_save_of_any_size_succeeds_or_costs_nothing() {
    for slot in ["a", "b", "c", "new"] {
        for spare in [0, 100, 5_000, 12_000] {
            let mut fitted = Vec::new();
            for size in (5_000..90_000).step_by(2_500) {
                let (storage, slots) = filled();
                storage.set_quota(Some(used(&storage) + spare));
                let before = save_files(&storage);
                match slots.save(slot, &sized("big", size)) {
                    Ok(_) => {
                        assert_eq!(name_in(&slots, slot), "big");
                        fitted.push(size);
                    }
                    Err(error) => {
                        assert_eq!(error.kind(), ErrorKind::Full);
                        assert_eq!(save_files(&storage), before, "{slot}, {size}, {spare} spare");
                    }
                }
            }
            // Evicting frees the room of four saves, and a slot that is in use gives its own.
            let room = spare as usize + if matches!(slot, "a" | "b") { 5 } else { 4 } * SAVE;
            assert!(fitted.contains(&(room / 2_500 * 2_500)), "{slot}, {spare} spare: {fitted:?}");
            assert!(!fitted.contains(&87_500));
        }
    }
}

#[test]
fn no_more_is_evicted_than_the_save_needs() {
    let (storage, slots) = filled();
    storage.set_quota(Some(used(&storage)));
    slots.save("new", &sized("new", SAVE + SAVE / 2)).unwrap();
    assert_eq!(shelved(&slots), ["b1", "c1"]);
}

#[test]
fn a_store_that_is_over_its_quota_loses_nothing_to_a_save_that_fails() {
    for slot in ["a", "new"] {
        for over in (1_000..60_000).step_by(4_000) {
            for size in [100, SAVE, 3 * SAVE, 9 * SAVE] {
                let (storage, slots) = filled();
                storage.set_quota(Some(used(&storage) - over));
                let before = save_files(&storage);
                if let Err(error) = slots.save(slot, &sized("late", size)) {
                    assert_eq!(error.kind(), ErrorKind::Full);
                    assert_eq!(save_files(&storage), before, "{slot}, {size}, {over} over");
                }
            }
        }
    }
}

#[test]
fn a_store_that_is_slightly_over_its_quota_evicts_to_save() {
    for slot in ["a", "new"] {
        let (storage, slots) = filled();
        storage.set_quota(Some(used(&storage) - 1_000));
        slots.save(slot, &sized("late", SAVE)).unwrap();
        assert_eq!(name_in(&slots, slot), "late");
    }
}

#[test]
fn an_import_that_cannot_fit_costs_nothing() {
    let home = in_memory().1;
    home.save("big", &sized("big", 9 * SAVE)).unwrap();
    let (storage, slots) = filled();
    storage.set_quota(Some(used(&storage)));
    let before = save_files(&storage);
    for slot in ["a", "new"] {
        let file = home.export("big").unwrap();
        assert_eq!(kind(slots.import(slot, file, Replace::Anything)), ErrorKind::Full);
        assert_eq!(save_files(&storage), before);
    }
}

#[test]
fn undeleting_renaming_and_recovering_on_a_full_store_never_lose_the_save() {
    for spare in [0, 100, 5_000] {
        let (storage, slots) = filled();
        storage.set_quota(Some(used(&storage) + spare));
        slots.undelete("c").unwrap();
        assert_eq!(name_in(&slots, "c"), "c1");

        let (storage, slots) = filled();
        storage.set_quota(Some(used(&storage) + spare));
        slots.rename("a", "z").unwrap();
        assert_eq!(name_in(&slots, "z"), "a3");
        assert!(!slots.exists("a").unwrap());

        let (storage, slots) = filled();
        storage.set_quota(Some(used(&storage) + spare));
        let oldest = slots.archived(Shelf::Backups).unwrap().pop().unwrap();
        slots.recover(&oldest, "z", Replace::Nothing).unwrap();
        assert_eq!(name_in(&slots, "z"), "a1");
    }
}

#[test]
fn a_save_that_cannot_fit_over_a_damaged_slot_leaves_its_stand_in() {
    let (storage, slots) = filled();
    cut_short(&storage, "a.save");
    storage.set_quota(Some(used(&storage)));
    let before = save_files(&storage);
    assert_eq!(kind(slots.save("a", &sized("big", 9 * SAVE))), ErrorKind::Full);
    assert_eq!(save_files(&storage), before);
    assert_eq!(name_in(&slots, "a"), "a2");
}

#[test]
fn a_save_that_is_refused_on_a_full_store_costs_nothing() {
    let (storage, first) = filled();
    let second = Slots::new(storage.clone());
    second.load("a").unwrap();
    first.save("a", &sized("a4", SAVE)).unwrap();
    storage.set_quota(Some(used(&storage)));
    let before = save_files(&storage);
    assert_eq!(kind(second.save("a", &sized("stale", 2 * SAVE))), ErrorKind::Conflict);
    assert_eq!(save_files(&storage), before);
}

#[test]
fn deleting_and_erasing_work_on_a_store_that_is_over_its_quota() {
    let (storage, slots) = filled();
    storage.set_quota(Some(used(&storage) - 5_000));
    slots.delete("b").unwrap();
    assert!(!slots.exists("b").unwrap());

    let (storage, slots) = filled();
    storage.set_quota(Some(used(&storage) - 5_000));
    slots.erase_playthrough(slots.playthrough().unwrap()).unwrap();
    assert!(save_files(&storage).is_empty());
}

/// A store that takes only so many files, of any size.
#[derive(Clone)]
struct Counted {
    memory: MemoryStorage,
    limit: Arc<AtomicUsize>,
}

impl Counted {
    fn roomy() -> (Self, Slots) {
        let storage = Self { memory: MemoryStorage::new(), limit: Arc::new(usize::MAX.into()) };
        (storage.clone(), Slots::new(storage))
    }

    fn allow_more(&self, files: isize) {
        let limit = self.memory.contents().len().saturating_add_signed(files);
        self.limit.store(limit, Ordering::Relaxed);
    }
}

impl Storage for Counted {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        self.memory.read(key)
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move {
            let files = self.memory.contents();
            if !files.contains_key(key) && files.len() >= self.limit.load(Ordering::Relaxed) {
                return Err(Error::new(ErrorKind::Full, "too many files"));
            }
            self.memory.write(key, bytes, expect).await
        })
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        self.memory.remove(key, expect)
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.memory.list(folder)
    }
}

#[test]
fn at_a_limit_on_files_each_new_slot_takes_the_place_of_one_shelved_save() {
    let (storage, slots) = Counted::roomy();
    fill(&slots);
    storage.allow_more(0);
    for left in (0..4).rev() {
        save(&slots, &format!("new-{left}"), "new");
        assert_eq!(shelved(&slots).len(), left);
    }
    save(&slots, "in-place-of-the-deletions-mark", "new");
    assert_eq!(kind(slots.save("one-too-many", &named(""))), ErrorKind::Full);
    save(&slots, "a", "in place");
    assert_eq!(name_in(&slots, "a"), "in place");
    slots.delete("b").unwrap();
    assert!(!slots.exists("b").unwrap());
}

#[test]
fn at_a_limit_on_files_a_save_that_is_also_too_large_costs_nothing() {
    for slot in ["a", "new"] {
        let (storage, slots) = Counted::roomy();
        fill(&slots);
        storage.allow_more(0);
        storage.memory.set_quota(Some(used(&storage.memory)));
        let before = save_files(&storage.memory);
        assert_eq!(kind(slots.save(slot, &sized("big", 9 * SAVE))), ErrorKind::Full);
        assert_eq!(save_files(&storage.memory), before, "{slot}");
    }
}

#[test]
fn far_over_a_limit_on_files_a_new_slot_costs_nothing() {
    let (storage, slots) = Counted::roomy();
    fill(&slots);
    storage.allow_more(-6);
    let before = save_files(&storage.memory);
    assert_eq!(kind(slots.save("new", &named(""))), ErrorKind::Full);
    assert_eq!(save_files(&storage.memory), before);
}

#[test]
fn at_a_limit_on_files_deleting_a_save_makes_room_for_another() {
    let (storage, slots) = Counted::roomy();
    save(&slots, "a", "a");
    save(&slots, "b", "b");
    storage.allow_more(0);
    slots.delete("a").unwrap();
    save(&slots, "c", "c");
    assert_eq!([name_in(&slots, "b"), name_in(&slots, "c")], ["b", "c"]);
}
