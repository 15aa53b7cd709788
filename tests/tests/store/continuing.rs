//! What Continue loads, beside imports, legacy saves, wrong clocks and damage.

use std::time::{Duration, SystemTime};

use hecs::World;
use save_hecs::migrate::Migration;
use save_hecs::prelude::*;
use save_hecs::store::{Replace, SlotOptions};
use save_hecs::{Bytes, Registration, Registry};
use save_tests::{Saved, registry};
use serde::{Deserialize, Serialize};

use crate::*;

const TODAY: u64 = 20_000;

fn set_day(storage: &MemoryStorage, day: u64) {
    storage.set_clock(SystemTime::UNIX_EPOCH + Duration::from_secs(day * 86_400));
}

/// The name of the save that Continue loads after a restart.
#[track_caller]
fn continued(storage: &MemoryStorage) -> String {
    let slots = Slots::new(storage.clone());
    let first = slots.list().unwrap().remove(0).slot;
    let loaded = slots.load_newest().unwrap();
    assert_eq!(loaded.slot, first, "the list begins with another save");
    assert!(loaded.fell_back.is_none(), "{:?}", loaded.fell_back);
    loaded.snapshot.meta().name.clone()
}

fn listed(storage: &MemoryStorage) -> Vec<String> {
    Slots::new(storage.clone()).list().unwrap().into_iter().map(|info| info.slot).collect()
}

/// A file from another computer.
fn exported_on(day: u64, name: &str) -> Bytes {
    let (storage, slots) = in_memory();
    set_day(&storage, day);
    save(&slots, "home", name);
    slots.export("home").unwrap()
}

fn played_today() -> (MemoryStorage, Slots) {
    let (storage, slots) = in_memory();
    set_day(&storage, TODAY);
    save(&slots, "mine", "played");
    set_day(&storage, TODAY + 2);
    (storage, slots)
}

fn flip_last_bit(storage: &MemoryStorage, key: &str) {
    edit(storage, key, |bytes| *bytes.last_mut().unwrap() ^= 1);
}

#[test]
fn an_import_of_any_age_outranks_played_saves_only_once_it_is_played() {
    for day in [1, TODAY + 1, TODAY + 9_000] {
        let (storage, slots) = played_today();
        slots.import("theirs", exported_on(day, "imported"), Replace::Nothing).unwrap();
        assert_eq!(continued(&storage), "played");
        slots.load("theirs").unwrap();
        save(&slots, "theirs", "played on");
        assert_eq!(continued(&storage), "played on");
        slots.load("mine").unwrap();
        save(&slots, "mine", "back again");
        assert_eq!(continued(&storage), "back again");
    }
}

#[test]
fn an_import_does_not_outrank_by_being_renamed_copied_or_undeleted() {
    let (storage, slots) = played_today();
    slots.import("theirs", exported_on(TODAY + 1, "imported"), Replace::Nothing).unwrap();
    slots.rename("theirs", "renamed").unwrap();
    assert_eq!(continued(&storage), "played");
    slots.copy("renamed", "copy").unwrap();
    assert_eq!(continued(&storage), "played");
    slots.delete("renamed").unwrap();
    slots.undelete("renamed").unwrap();
    assert_eq!(continued(&storage), "played");
}

#[test]
fn imports_keep_the_order_that_they_had_at_home() {
    let (home_storage, home) = in_memory();
    for (slot, day) in [("first", TODAY), ("second", 5), ("third", 5)] {
        set_day(&home_storage, day);
        save(&home, slot, slot);
    }
    for arrival in
        [["first", "second", "third"], ["third", "second", "first"], ["second", "third", "first"]]
    {
        let (storage, slots) = in_memory();
        for slot in arrival {
            slots.import(slot, home.export(slot).unwrap(), Replace::Nothing).unwrap();
        }
        assert_eq!(listed(&storage), ["third", "second", "first"]);
        assert_eq!(continued(&storage), "third");
    }
}

#[test]
fn an_import_over_the_newest_slot_gives_way_to_what_was_played_before() {
    let (storage, slots) = played_today();
    save(&slots, "later", "replaced");
    slots.import("later", exported_on(1, "imported"), Replace::Anything).unwrap();
    assert_eq!(continued(&storage), "played");
    let backup = slots.archived(Shelf::Backups).unwrap().remove(0);
    slots.recover(&backup, "later", Replace::Anything).unwrap();
    assert_eq!(continued(&storage), "replaced");
}

#[test]
fn a_legacy_save_is_continued_only_while_nothing_has_been_played() {
    let (storage, slots) = in_memory();
    set_day(&storage, TODAY);
    for slot in ["z", "a", "m"] {
        slots.import_legacy(slot, || Ok(named(slot))).unwrap();
    }
    assert_eq!(listed(&storage), ["m", "a", "z"]);
    slots.load("z").unwrap();
    save(&slots, "z", "played");
    set_day(&storage, TODAY + 1);
    slots.import_legacy("found-later", || Ok(named("legacy"))).unwrap();
    assert_eq!(continued(&storage), "played");
}

#[test]
fn a_save_made_under_a_wrong_clock_is_outranked_by_the_next_one() {
    for wrong in [1, TODAY + 9_000] {
        let (storage, slots) = played_today();
        set_day(&storage, wrong);
        save(&slots, "wrong", "wrong clock");
        assert_eq!(continued(&storage), "wrong clock");
        set_day(&storage, TODAY + 3);
        assert_eq!(continued(&storage), "wrong clock");
        save(&Slots::new(storage.clone()), "mine", "right clock");
        assert_eq!(continued(&storage), "right clock");
    }
}

#[test]
fn a_save_from_the_future_does_not_outrank_what_was_played_while_it_lay_in_the_trash() {
    for now in [TODAY + 3, TODAY + 9_001] {
        let (storage, slots) = played_today();
        set_day(&storage, TODAY + 9_000);
        save(&slots, "wrong", "wrong clock");
        set_day(&storage, TODAY + 3);
        slots.delete("wrong").unwrap();
        save(&Slots::new(storage.clone()), "mine", "played since");
        set_day(&storage, now);
        Slots::new(storage.clone()).undelete("wrong").unwrap();
        assert_eq!(continued(&storage), "played since", "on day {now}");
    }
}

#[test]
fn the_last_played_save_is_continued_again_after_an_undelete() {
    for day in [1, TODAY + 2, TODAY + 9_000] {
        let (storage, slots) = played_today();
        set_day(&storage, day);
        save(&slots, "last", "last");
        set_day(&storage, TODAY + 3);
        slots.delete("last").unwrap();
        assert_eq!(continued(&storage), "played");
        slots.undelete("last").unwrap();
        assert_eq!(continued(&storage), "last", "saved on day {day}");
    }
}

#[test]
fn the_order_outlives_the_loss_of_its_mark() {
    let (storage, slots) = played_today();
    slots.import("theirs", exported_on(TODAY + 1, "imported"), Replace::Nothing).unwrap();
    put(&storage, "recent.mark", "rubbish");
    assert_eq!(continued(&storage), "played");
    block_on(storage.remove("recent.mark", Expect::Any)).unwrap();
    assert_eq!(continued(&storage), "played");
}

/// Ways to ruin a file, from one that leaves its front whole to one that leaves nothing.
const DAMAGE: [fn(&MemoryStorage, &str); 5] = [
    flip_last_bit,
    cut_short,
    |storage, key| edit(storage, key, |bytes| bytes[40] ^= 1),
    |storage, key| edit(storage, key, |bytes| bytes.fill(0)),
    |storage, key| put(storage, key, ""),
];

#[test]
fn damage_to_an_older_save_is_no_falling_back() {
    for (which, damage) in DAMAGE.into_iter().enumerate() {
        for earlier_saves in [1, 2] {
            let (storage, slots) = in_memory();
            for _ in 0..earlier_saves {
                save(&slots, "old", "old");
            }
            save(&slots, "new", "new");
            damage(&storage, "old.save");
            let loaded = Slots::new(storage).load_newest().unwrap();
            assert_eq!(loaded.slot, "new");
            assert!(loaded.fell_back.is_none(), "damage {which}: {:?}", loaded.fell_back);
        }
    }
}

#[test]
fn damage_to_the_newest_save_is_told_until_the_game_has_saved_again() {
    for (which, damage) in DAMAGE.into_iter().enumerate() {
        let (storage, slots) = in_memory();
        save(&slots, "old", "old");
        save(&slots, "new", "new");
        damage(&storage, "new.save");
        let slots = Slots::new(storage.clone());
        let loaded = slots.load_newest().unwrap();
        assert_eq!(loaded.slot, "old");
        assert!(loaded.fell_back.is_some(), "damage {which}");
        save(&slots, "old", "played on");
        let loaded = Slots::new(storage).load_newest().unwrap();
        assert!(loaded.fell_back.is_none(), "damage {which}: {:?}", loaded.fell_back);
    }
}

#[test]
fn damage_to_the_newest_save_is_told_after_it_was_renamed() {
    for (which, damage) in DAMAGE.into_iter().enumerate() {
        let (storage, slots) = in_memory();
        save(&slots, "old", "old");
        save(&slots, "new", "new");
        slots.rename("new", "renamed").unwrap();
        damage(&storage, "renamed.save");
        assert!(Slots::new(storage).load_newest().unwrap().fell_back.is_some(), "damage {which}");
    }
}

#[test]
fn damage_to_an_import_or_a_stray_file_is_no_falling_back() {
    for (which, damage) in DAMAGE.into_iter().enumerate() {
        let (storage, slots) = played_today();
        slots.import("theirs", exported_on(TODAY + 1, "imported"), Replace::Nothing).unwrap();
        damage(&storage, "theirs.save");
        put(&storage, "stray.save", "no save at all");
        let loaded = Slots::new(storage).load_newest().unwrap();
        assert_eq!(loaded.slot, "mine");
        assert!(loaded.fell_back.is_none(), "damage {which}: {:?}", loaded.fell_back);
    }
}

#[derive(Serialize, Deserialize)]
struct Count(u32);

#[derive(Serialize, Deserialize)]
struct SmallCount(u8);

fn game_with<T: Saved>(key: &'static str) -> Registry {
    registry([Registration::of::<T>(key)])
}

fn slots_of(game: &Registry, storage: &MemoryStorage) -> Slots {
    let options = SlotOptions { loadable: game.loadable(), ..SlotOptions::default() };
    Slots::new(storage.clone()).with_options(options)
}

/// A save of one `Count`. A higher count was saved later.
fn file_with(key: &'static str, count: u32) -> Bytes {
    let game = game_with::<Count>(key);
    let mut world = World::new();
    world.spawn((Count(count),));
    let storage = MemoryStorage::new();
    set_day(&storage, count.into());
    let slots = slots_of(&game, &storage);
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&game)).unwrap();
    slots.save("home", &snapshot).unwrap();
    slots.export("home").unwrap()
}

#[test]
fn an_import_refuses_another_games_save_and_changes_nothing() {
    let (storage, _) = played_today();
    let before = storage.contents();
    let slots = slots_of(&game_with::<Count>("gold"), &storage);
    for slot in ["mine", "new"] {
        let import = slots.import(slot, file_with("laps", 3), Replace::Anything);
        assert_eq!(kind(import), ErrorKind::Foreign);
    }
    assert_eq!(storage.contents(), before);
}

#[test]
fn an_import_refuses_a_value_that_would_not_load() {
    let storage = MemoryStorage::new();
    let slots = slots_of(&game_with::<SmallCount>("gold"), &storage);
    let error = slots.import("a", file_with("gold", 300), Replace::Nothing).unwrap_err();
    assert_eq!((error.kind(), error.slot()), (ErrorKind::Mismatch, Some("a")));
    assert!(error.to_string().contains("gold"), "{error}");
    assert_eq!(kind(slots.load_newest()), ErrorKind::NotFound);
    slots.import("a", file_with("gold", 200), Replace::Nothing).unwrap();
}

#[test]
fn an_import_takes_an_old_save_whose_only_key_a_step_renames() {
    let mut game = game_with::<Count>("gold");
    let step = Migration::save(1, "coins", |save| Ok(save.rename(("coins", 1), ("gold", 1))?));
    game.add_migration(step).unwrap();
    let slots = slots_of(&game, &MemoryStorage::new());
    let foreign = slots.import("a", file_with("laps", 3), Replace::Nothing);
    assert_eq!(kind(foreign), ErrorKind::Foreign);
    slots.import("a", file_with("coins", 7), Replace::Nothing).unwrap();

    let mut world = World::new();
    let loaded = slots.load_newest().unwrap();
    world.restore_with(&loaded.snapshot, RestoreOptions::new().registry(&game)).unwrap();
    assert_eq!(world.query_mut::<&Count>().into_iter().next().unwrap().0, 7);
}

#[test]
fn continue_passes_over_an_import_that_a_patch_has_made_unloadable() {
    let storage = MemoryStorage::new();
    let slots = slots_of(&game_with::<Count>("gold"), &storage);
    slots.import("fits", file_with("gold", 200), Replace::Nothing).unwrap();
    slots.import("overflows", file_with("gold", 300), Replace::Nothing).unwrap();
    assert_eq!(slots.load_newest().unwrap().slot, "overflows");
    let patched = slots_of(&game_with::<SmallCount>("gold"), &storage);
    assert_eq!(patched.load_newest().unwrap().slot, "fits");
}

#[test]
fn continue_passes_over_another_games_file_in_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let loadable = game_with::<Count>("gold").loadable();
    let options = SlotOptions { loadable, ..SlotOptions::default() };
    let slots = Slots::in_dir(folder.path()).unwrap().with_options(options);
    slots.import("ours", file_with("gold", 1), Replace::Nothing).unwrap();
    std::fs::write(folder.path().join("Racing.save"), file_with("laps", 3)).unwrap();
    assert_eq!(slots.load_newest().unwrap().slot, "ours");
}

fn remove(storage: &MemoryStorage, key: &str) {
    block_on(storage.remove(key, Expect::Any)).unwrap();
}

#[test]
fn a_newest_save_that_is_gone_without_a_backup_is_told_until_the_game_has_saved_again() {
    let (storage, slots) = in_memory();
    for slot in ["oldest", "old", "new"] {
        save(&slots, slot, slot);
    }
    remove(&storage, "oldest.save");
    assert_eq!(continued(&storage), "new");
    remove(&storage, "new.save");
    let slots = Slots::new(storage.clone());
    let loaded = slots.load_newest().unwrap();
    assert_eq!((&*loaded.slot, loaded.fell_back.unwrap().slot()), ("old", Some("new")));
    save(&slots, "old", "played on");
    assert_eq!(continued(&storage), "played on");
}

#[test]
fn a_save_that_was_removed_on_purpose_is_no_falling_back_even_without_its_mark() {
    let removals: [fn(&Slots); 3] = [
        |slots| slots.delete("new").unwrap(),
        |slots| slots.erase_playthrough(slots.playthrough().unwrap()).unwrap(),
        |slots| slots.rename("new", "renamed").and_then(|()| slots.delete("renamed")).unwrap(),
    ];
    for removal in removals {
        let (storage, slots) = played_today();
        slots.new_game().unwrap();
        save(&slots, "new", "new");
        removal(&slots);
        assert_eq!(continued(&storage), "played");
        for key in storage.contents().keys().filter(|key| key.starts_with("deleted/")) {
            remove(&storage, key);
        }
        assert_eq!(continued(&storage), "played");
    }
}

/// The autosaves of a game that stands still are such saves.
#[test]
fn of_saves_with_one_order_only_the_loss_of_the_latest_is_told() {
    for lose in [remove, DAMAGE[4]] {
        for lost in ["a", "b", "c"] {
            let (storage, slots) = played_today();
            let mut same = slots.read("mine").unwrap().snapshot;
            same.meta_mut().lineage.order += 1;
            for (slot, later) in [("a", 1), ("b", 3), ("c", 2)] {
                let mut snapshot = same.clone();
                *snapshot.meta_mut().saved_at.as_mut().unwrap() += Duration::from_secs(later);
                put(&storage, &format!("{slot}.save"), snapshot.to_bytes().unwrap());
            }
            // Any write makes the slots take note of them.
            slots.import("theirs", exported_on(1, "imported"), Replace::Nothing).unwrap();
            lose(&storage, &format!("{lost}.save"));
            let loaded = Slots::new(storage).load_newest().unwrap();
            assert_eq!(loaded.fell_back.is_some(), lost == "b", "{lost}");
        }
    }
}
