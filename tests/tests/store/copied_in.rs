//! Saves that a player puts into the folder by hand.

use std::fs;

use save_hecs::cloud::{Cloud, FolderProvider};
use tempfile::TempDir;

use crate::*;

const ODD_NAMES: [&str; 10] = [
    "Demo",
    "slot-1 (1)",
    "slot-1 - Copy",
    "Сохранение",
    "100%",
    "%zz",
    "%61",
    "v1.2",
    "a.3",
    "ends with a space ",
];

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The game, just started.
    fn slots(&self) -> Slots {
        Slots::in_dir(self.0.path()).unwrap()
    }

    /// Puts a friend's save called `name` into the folder.
    fn copy_in(&self, stem: &str, name: &str) {
        let friend = in_memory().1;
        save(&friend, "theirs", name);
        fs::write(self.0.path().join(format!("{stem}.save")), friend.export("theirs").unwrap())
            .unwrap();
    }

    fn duplicate(&self, file: &str, copy: &str) {
        fs::copy(self.0.path().join(file), self.0.path().join(copy)).unwrap();
    }

    /// The name of the save in each slot, sorted.
    #[track_caller]
    fn names(&self) -> Vec<String> {
        let slots = self.slots();
        let mut names = Vec::new();
        for info in slots.list().unwrap() {
            names.push(name_in(&slots, &info.slot));
        }
        names.sort();
        names
    }

    #[track_caller]
    fn slot_of(&self, name: &str) -> String {
        let mut list = self.slots().list().unwrap().into_iter();
        list.find(|info| info.meta.as_ref().unwrap().name == name).expect("not listed").slot
    }

    #[track_caller]
    fn sync(&self, cloud: &TempDir) {
        let report = Cloud::new(FolderProvider::new(cloud.path())).sync(&self.slots()).unwrap();
        assert!(report.problems.is_empty() && report.conflicts.is_empty(), "{report:?}");
    }
}

fn with_copy(stem: &str) -> (Folder, String) {
    let folder = Folder::new();
    folder.copy_in(stem, "copied");
    let slot = folder.slot_of("copied");
    (folder, slot)
}

#[test]
fn a_file_of_any_name_is_listed_loaded_and_saved_over() {
    for stem in ODD_NAMES {
        let (folder, slot) = with_copy(stem);
        assert_eq!(slot, stem);
        let slots = folder.slots();
        assert!(slots.exists(&slot).unwrap());
        assert_eq!(slots.load_newest().unwrap().slot, slot);
        save(&slots, &slot, "played on");
        assert_eq!(folder.names(), ["played on"], "{stem}");
        assert_eq!(names_on(&slots, Shelf::Backups), ["copied"], "{stem}");
    }
}

#[test]
fn a_file_of_any_name_is_deleted_undeleted_renamed_and_copied() {
    for stem in ODD_NAMES {
        let (folder, slot) = with_copy(stem);
        folder.slots().delete(&slot).unwrap();
        assert!(folder.names().is_empty(), "{stem}");
        folder.slots().undelete(&slot).unwrap();
        assert_eq!(folder.names(), ["copied"], "{stem}");

        let (folder, slot) = with_copy(stem);
        folder.slots().rename(&slot, "tidy").unwrap();
        assert_eq!(folder.names(), ["copied"], "{stem}");
        assert_eq!(folder.slot_of("copied"), "tidy");

        let (folder, slot) = with_copy(stem);
        folder.slots().copy(&slot, "tidy").unwrap();
        assert_eq!(kind(folder.slots().rename("tidy", &slot)), ErrorKind::AlreadyExists);
        assert_eq!(folder.names(), ["copied", "copied"], "{stem}");
    }
}

#[test]
fn a_file_whose_name_is_too_long_for_a_slot_is_listed_and_loads() {
    for stem in ["x".repeat(73), "Моё сохранение перед последним боссом в замке".into()]
    {
        let (folder, _) = with_copy(&stem);
        assert_eq!(folder.names(), ["copied"]);
    }
}

#[test]
fn a_file_of_any_name_syncs_and_does_not_outrank_what_was_played() {
    for stem in ODD_NAMES {
        let (cloud, here, there) = (tempfile::tempdir().unwrap(), Folder::new(), Folder::new());
        save(&here.slots(), "mine", "played");
        here.copy_in(stem, "copied");
        assert_eq!(here.slots().load_newest().unwrap().slot, "mine");
        for folder in [&here, &there] {
            folder.sync(&cloud);
            assert_eq!(folder.names(), ["copied", "played"], "{stem}");
            assert_eq!(folder.slots().load_newest().unwrap().slot, "mine", "{stem}");
        }
        there.slots().delete(&there.slot_of("copied")).unwrap();
        there.sync(&cloud);
        here.sync(&cloud);
        assert_eq!(here.names(), ["played"], "{stem}");
    }
}

fn with_clash() -> Folder {
    let folder = Folder::new();
    save(&folder.slots(), "Demo", "own");
    folder.copy_in("Demo", "copied");
    folder
}

#[test]
fn a_file_named_like_a_slot_is_a_slot_beside_it() {
    let folder = with_clash();
    assert_eq!([folder.slot_of("own"), folder.slot_of("copied")], ["Demo", "Demo.save"]);
    save(&folder.slots(), "Demo", "own 2");
    assert_eq!(folder.names(), ["copied", "own 2"]);
    save(&folder.slots(), "Demo.save", "copied 2");
    assert_eq!(folder.names(), ["copied 2", "own 2"]);
}

#[test]
fn two_saves_of_one_name_both_sync() {
    let (cloud, here, there) = (tempfile::tempdir().unwrap(), with_clash(), Folder::new());
    for folder in [&here, &there] {
        folder.sync(&cloud);
        assert_eq!(folder.names(), ["copied", "own"]);
    }
}

#[test]
fn a_file_copied_in_again_and_again_is_listed_each_time() {
    let folder = Folder::new();
    let mut names = Vec::new();
    for name in ["first", "second", "third"] {
        folder.copy_in("Demo", name);
        save(&folder.slots(), &folder.slot_of(name), name);
        names.push(name);
        assert_eq!(folder.names(), names);
    }
}

#[test]
fn a_file_copied_in_under_the_name_of_a_deleted_slot_outlives_a_sync() {
    for stem in ["Demo", "demo"] {
        let (cloud, folder) = (tempfile::tempdir().unwrap(), Folder::new());
        save(&folder.slots(), stem, "own");
        folder.sync(&cloud);
        folder.slots().delete(stem).unwrap();
        folder.sync(&cloud);
        folder.copy_in(stem, "copied");
        folder.sync(&cloud);
        assert_eq!(folder.names(), ["copied"]);
    }
}

#[test]
fn a_players_own_copy_stays_as_it_was_while_the_game_goes_on() {
    let (cloud, folder) = (tempfile::tempdir().unwrap(), Folder::new());
    let slots = folder.slots();
    save(&slots, "slot-1", "before the boss");
    folder.duplicate("slot-1.save", "slot-1 (1).save");
    slots.save_with("auto-1", &named("autosave"), &automatic()).unwrap();
    save(&slots, "slot-1", "after the boss");
    folder.sync(&cloud);
    assert_eq!(folder.slots().load_newest().unwrap().slot, "slot-1");

    assert_eq!(slots.load("slot-1 (1)").unwrap().snapshot.meta().name, "before the boss");
    slots.save_with("auto-1", &named("second try"), &automatic()).unwrap();
    assert_eq!(folder.slots().load_newest().unwrap().slot, "auto-1");
}

#[test]
fn a_file_that_is_no_save_hinders_nothing() {
    let folder = Folder::new();
    save(&folder.slots(), "mine", "played");
    fs::write(folder.0.path().join("._mine.save"), "left by a Mac").unwrap();
    fs::write(folder.0.path().join("Notes.save"), "shopping list").unwrap();
    fs::write(folder.0.path().join(".save"), "").unwrap();
    fs::create_dir(folder.0.path().join("Old.save")).unwrap();
    let slots = folder.slots();
    let loaded = slots.load_newest().unwrap();
    assert!(loaded.slot == "mine" && loaded.fell_back.is_none(), "{:?}", loaded.fell_back);
    save(&slots, "mine", "played on");
    slots.delete("Notes").unwrap();
}

/// A permadeath run in "run", of which the player copied an earlier save to `copy`.
fn run_with_copy(copy: &str) -> (Folder, Slots) {
    let folder = Folder::new();
    let slots = folder.slots();
    let permadeath = SaveOptions { permadeath: true, ..SaveOptions::default() };
    slots.save_with("run", &named("healthy"), &permadeath).unwrap();
    folder.duplicate("run.save", &format!("{copy}.save"));
    save(&slots, "run", "dying");
    (folder, slots)
}

#[test]
fn a_copy_of_a_living_run_is_refused() {
    for copy in ["run (1)", "spare"] {
        let (folder, _) = run_with_copy(copy);
        assert_eq!(folder.slots().load_newest().unwrap().snapshot.meta().name, "dying");
        assert!(folder.slots().load(copy).is_err(), "{copy} is a way back");
    }
}

#[test]
fn a_copy_of_a_run_dies_with_it() {
    for copy in ["run (1)", "spare"] {
        let (folder, slots) = run_with_copy(copy);
        let hidden = fs::read(folder.0.path().join("run.save")).unwrap();
        slots.erase_playthrough(slots.playthrough().unwrap()).unwrap();
        fs::write(folder.0.path().join("Put back.save"), hidden).unwrap();
        assert!(folder.names().is_empty());
        assert!(folder.slots().load(copy).is_err() && folder.slots().load("Put back").is_err());
        assert_eq!(kind(folder.slots().load_newest()), ErrorKind::NotFound);
    }
}
