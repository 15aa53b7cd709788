use save_hecs::store::{Replace, SlotOptions};

use crate::*;

fn with_history() -> (MemoryStorage, Slots) {
    let (storage, slots) = in_memory();
    ["1", "2", "3", "4", "5"].iter().for_each(|name| save(&slots, "a", name));
    (storage, slots)
}

#[test]
fn a_load_falls_back_to_the_newest_good_generation_and_says_so() {
    let (storage, slots) = with_history();
    assert_eq!(names_on(&slots, Shelf::Backups), ["4", "3", "2"]);
    assert!(slots.load("a").unwrap().fell_back.is_none());
    cut_short(&storage, "a.save");
    cut_short(&storage, "backups/a.4.save");
    let loaded = slots.load("a").unwrap();
    assert_eq!(loaded.snapshot.meta().name, "3");
    assert_eq!(loaded.fell_back.unwrap().kind(), ErrorKind::Truncated);

    block_on(storage.remove("a.save", Expect::Any)).unwrap();
    assert!(slots.load_newest().unwrap().fell_back.is_some());
}

#[test]
fn the_newest_good_save_may_be_in_another_slot() {
    let (storage, slots) = with_history();
    save(&slots, "b", "6");
    save(&slots, "a", "7");
    cut_short(&storage, "a.save");
    let loaded = slots.load_newest().unwrap();
    assert_eq!((&*loaded.slot, loaded.fell_back.unwrap().slot()), ("b", Some("a")));
}

#[test]
fn a_damaged_file_never_displaces_a_backup() {
    let (storage, slots) = with_history();
    for _ in 0..5 {
        edit(&storage, "a.save", |bytes| *bytes.last_mut().unwrap() ^= 1);
        save(&slots, "a", "new");
    }
    assert_eq!(names_on(&slots, Shelf::Backups), ["4", "3", "2"]);
}

#[test]
fn a_backup_is_recovered_over_its_slot() {
    let (_, slots) = with_history();
    let oldest = slots.archived(Shelf::Backups).unwrap().pop().unwrap();
    slots.recover(&oldest, "a", Replace::Anything).unwrap();
    assert_eq!(name_in(&slots, "a"), "2");
    assert_eq!(names_on(&slots, Shelf::Backups), ["5", "4", "3"]);
}

#[test]
fn an_autosave_replaces_nothing_that_this_game_cannot_load() {
    let (storage, slots) = with_history();
    save(&slots, "cut", "");
    cut_short(&storage, "cut.save");
    let mut newer = named("newer");
    newer.meta_mut().data_version = 2;
    slots.save("game", &newer).unwrap();
    edit(&storage, "a.save", |bytes| raise_format(bytes));

    let before = storage.contents();
    use ErrorKind::*;
    for (slot, expected) in [("a", NewerFormat), ("cut", Truncated), ("game", NewerGame)] {
        assert_eq!(kind(slots.save_with(slot, &named(""), &automatic())), expected);
    }
    assert_eq!(kind(slots.load("a")), NewerFormat, "an older backup must not stand in");
    assert_eq!(kind(slots.load_newest()), NewerFormat);
    assert_eq!(storage.contents(), before);

    save(&slots, "game", "deliberate");
    assert_eq!(names_on(&slots, Shelf::Kept), ["newer"]);
}

#[test]
fn an_autosave_goes_on_in_the_slot_that_the_game_was_recovered_from() {
    let (storage, slots) = with_history();
    edit(&storage, "a.save", |bytes| bytes.fill(0));
    slots.load("a").unwrap();
    slots.save_with("a", &named("6"), &automatic()).unwrap();
    assert_eq!(names_on(&slots, Shelf::Trash), ["?"]);
}

#[test]
fn an_autosave_never_replaces_another_playthrough() {
    let (_, slots) = with_history();
    slots.new_game().unwrap();
    assert_eq!(kind(slots.save_with("a", &named(""), &automatic())), ErrorKind::Refused);
}

#[test]
fn an_original_stays_outside_rotation_once_a_restore_asks() {
    let (storage, slots) = with_history();
    slots.load("a").unwrap();
    save(&slots, "a", "original");
    let original = storage.contents()["a.save"].clone();
    let loaded = slots.load("a").unwrap();
    save(&slots, "a", "saved before the restore has run");
    loaded.snapshot.origin().keep_original();
    (0..9).for_each(|_| save(&slots, "a", "later"));

    let kept = slots.archived(Shelf::Kept).unwrap();
    assert_eq!(names_on(&slots, Shelf::Kept), ["original"]);
    assert!(storage.contents().values().any(|bytes| *bytes == original));
    slots.discard(&kept[0]).unwrap();
    assert!(names_on(&slots, Shelf::Kept).is_empty());
}

#[test]
fn an_original_without_room_is_given_up_only_on_the_players_word() {
    let (storage, slots) = in_memory();
    storage.set_quota(Some(15_000));
    slots.save("a", &sized("original", 10_000)).unwrap();
    slots.load("a").unwrap().snapshot.origin().keep_original();
    assert_eq!(kind(slots.save("a", &sized("later", 10_000))), ErrorKind::Full);
    let confirmed = SaveOptions { replace: Replace::Anything, ..Default::default() };
    slots.save_with("a", &sized("later", 10_000), &confirmed).unwrap();
    save(&slots, "a", "and on");
}

#[test]
fn the_budget_evicts_the_oldest_but_no_last_good_save() {
    let (storage, slots) = in_memory();
    let slots = slots.with_options(SlotOptions { archive_bytes: 35_000, ..Default::default() });
    for (slot, name) in [("a", "a1"), ("a", "a2"), ("b", "b1"), ("c", "c1")] {
        slots.save(slot, &sized(name, 10_000)).unwrap();
    }
    cut_short(&storage, "a.save");
    slots.delete("b").unwrap();
    for name in ["c2", "c3", "c4"] {
        slots.save("c", &sized(name, 10_000)).unwrap();
    }
    assert_eq!(names_on(&slots, Shelf::Backups), ["c3", "c2", "a1"]);
    assert!(names_on(&slots, Shelf::Trash).is_empty());
}

#[test]
fn a_full_store_evicts_and_then_refuses() {
    let (storage, slots) = in_memory();
    storage.set_quota(Some(45_000));
    for name in ["a1", "a2"] {
        slots.save("a", &sized(name, 10_000)).unwrap();
    }
    cut_short(&storage, "a.save");
    for name in ["b1", "b2", "b3", "b4"] {
        slots.save("b", &sized(name, 10_000)).unwrap();
    }
    assert_eq!(names_on(&slots, Shelf::Backups), ["b3", "a1"]);
    slots.save("c", &sized("c1", 10_000)).unwrap();
    slots.save("c", &sized("c2", 10_000)).unwrap();
    assert_eq!(kind(slots.save("d", &sized("d1", 10_000))), ErrorKind::Full);
    assert_eq!(kind(slots.save("c", &sized("c3", 20_000))), ErrorKind::Full);
    assert_eq!(["a", "b", "c"].map(|slot| name_in(&slots, slot)), ["a1", "b4", "c2"]);

    storage.set_quota(Some(storage.contents().values().map(|bytes| bytes.len() as u64).sum()));
    slots.delete("b").unwrap();
    slots.save("d", &sized("d1", 5_000)).unwrap();
}
