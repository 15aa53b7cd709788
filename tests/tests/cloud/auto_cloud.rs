//! Steam Auto-Cloud without a provider: two machines between which only the files that the
//! manual's patterns name are copied.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use hecs::World;
use save_hecs::prelude::*;
use save_hecs::store::{Shelf, SlotOptions};
use save_hecs::{ErrorKind, Snapshot};
use save_tests::finish_load;
use tempfile::TempDir;

use crate::scenes;

const SAVES: &str = "STUDIO/GAME/saves";

/// One row of the manual's table.
struct RootPath {
    subdirectory: &'static str,
    pattern: &'static str,
    is_recursive: bool,
}

fn root_paths() -> Vec<RootPath> {
    let mut rows = Vec::new();
    for line in include_str!("../../../docs/providers.md").lines() {
        let cells: Vec<_> = line.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        if let ["", "WinAppDataRoaming", subdirectory, pattern, recursive, ..] = cells[..] {
            rows.push(RootPath { subdirectory, pattern, is_recursive: recursive == "yes" });
        }
    }
    rows
}

impl RootPath {
    fn find(&self, folder: &Path, found: &mut BTreeSet<PathBuf>) {
        if !folder.exists() {
            return;
        }
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_name().unwrap().to_str().unwrap();
            let is_match = match self.pattern.strip_prefix('*') {
                Some(ending) => name.ends_with(ending),
                None => name == self.pattern,
            };
            if path.is_dir() && self.is_recursive {
                self.find(&path, found);
            } else if path.is_file() && is_match {
                found.insert(path);
            }
        }
    }
}

/// A machine, by the folder that Steam's root stands for.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn start_game(&self) -> Slots {
        Slots::in_dir(self.0.path().join(SAVES)).unwrap()
    }

    fn cloud_files(&self) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        for row in root_paths() {
            row.find(&self.0.path().join(row.subdirectory), &mut found);
        }
        found.iter().map(|path| path.strip_prefix(self.0.path()).unwrap().to_owned()).collect()
    }

    /// What Steam does between a game's end here and its start on `other`.
    fn go_to(&self, other: &Self) {
        let files = self.cloud_files();
        for deleted in other.cloud_files().difference(&files) {
            fs::remove_file(other.0.path().join(deleted)).unwrap();
        }
        for file in files {
            let (bytes, to) =
                (fs::read(self.0.path().join(&file)).unwrap(), other.0.path().join(file));
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::write(to, bytes).unwrap();
        }
    }
}

fn save(slots: &Slots, slot: &str, name: &str) {
    let mut snapshot = Snapshot::default();
    snapshot.meta_mut().name = name.into();
    slots.save(slot, &snapshot).unwrap();
}

#[track_caller]
fn continue_game(slots: &Slots) -> String {
    let loaded = slots.load_newest().unwrap();
    assert!(loaded.fell_back.is_none());
    loaded.snapshot.meta().name.clone()
}

fn slot_names(slots: &Slots) -> Vec<String> {
    let mut names: Vec<_> = slots.list().unwrap().into_iter().map(|info| info.slot).collect();
    names.sort();
    names
}

#[test]
fn saves_continue_and_deletions_travel_both_ways() {
    for player in [None, Some("Ann")] {
        let start = |machine: &Machine| match player {
            Some(name) => machine.start_game().profile(name).unwrap(),
            None => machine.start_game(),
        };
        let (desk, deck) = (Machine::new(), Machine::new());
        let slots = start(&desk);
        for (slot, name) in [("Old", "1"), ("Old", "2"), ("a", "3"), ("b", "4"), ("b", "5")] {
            save(&slots, slot, name);
        }

        desk.go_to(&deck);
        let slots = start(&deck);
        assert_eq!(continue_game(&slots), "5");
        assert_eq!(slots.archived(Shelf::Backups).unwrap().is_empty(), player.is_none());
        slots.delete("Old").unwrap();
        slots.rename("b", "c").unwrap();
        save(&slots, "a", "6");

        // The desk still has backups of the two slots that are gone.
        deck.go_to(&desk);
        let slots = start(&desk);
        assert_eq!(slot_names(&slots), ["a", "c"]);
        assert_eq!(slots.load("Old").unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(continue_game(&slots), "6");
        save(&slots, "Old", "7");

        desk.go_to(&deck);
        assert_eq!(continue_game(&start(&deck)), "7");
    }
}

#[test]
fn scenes_in_packs_travel_with_their_saves_and_leave_with_their_playthrough() {
    for player in [None, Some("Ann")] {
        let start = |machine: &Machine| {
            let slots = machine.start_game().with_options(scenes::in_packs(SlotOptions::default()));
            player.map_or(slots.clone(), |name| slots.profile(name).unwrap())
        };
        let machines = [Machine::new(), Machine::new()];
        let mut expected = Vec::new();
        for (turn, chunk) in [0, 1, 0, 2].into_iter().enumerate() {
            let (here, there) = (&machines[turn % 2], &machines[1 - turn % 2]);
            let (slots, mut world) = (start(here), World::new());
            if turn > 0 {
                let loaded = slots.load_newest().unwrap();
                assert!(loaded.fell_back.is_none());
                world.restore(&loaded.snapshot).unwrap();
            }
            assert_eq!(scenes::visit_all(&mut world).unwrap(), expected);
            scenes::visit(&mut world, chunk, Some(turn as u64)).unwrap();
            expected = scenes::seeds(&world).into_values().collect();
            slots.save("world", &world.snapshot().unwrap()).unwrap();
            here.go_to(there);
        }

        let [desk, deck] = &machines;
        let count_packs = |machine: &Machine| {
            machine.cloud_files().iter().filter(|it| it.extension().unwrap() == "pack").count()
        };
        let slots = start(desk);
        assert_eq!(scenes::check(&slots.load_newest().unwrap().snapshot).unwrap(), [2, 1, 3]);
        assert!(count_packs(deck) >= 3);
        slots.erase_playthrough(slots.playthrough().unwrap()).unwrap();
        desk.go_to(deck);
        assert_eq!(count_packs(deck), 0);
    }
}

#[test]
fn the_profile_counts_on_and_counts_nothing_twice() {
    let machines = [Machine::new(), Machine::new()];
    for turn in 0..4 {
        let (here, there) = (&machines[turn % 2], &machines[1 - turn % 2]);
        for slots in [here.start_game(), here.start_game().profile("Ann").unwrap()] {
            let mut profile = slots.documents().open_profile().unwrap();
            assert_eq!(profile.launches() as usize, turn + 1);
            let is_won = profile.update(|profile| profile.advance("slayer", 1, 4)).unwrap();
            assert_eq!(is_won, turn == 3);
            profile.flush().unwrap();
        }
        here.go_to(there);
    }
}

#[test]
fn a_legacy_save_that_was_imported_and_deleted_stays_deleted() {
    let (desk, deck) = (Machine::new(), Machine::new());
    let slots = desk.start_game();
    assert!(slots.import_legacy("old", || Ok(Snapshot::default())).unwrap());
    slots.delete("old").unwrap();
    desk.go_to(&deck);
    assert!(!deck.start_game().import_legacy("old", || Ok(Snapshot::default())).unwrap());
}

/// Starts the game and presses Continue. Tells whether there was a run to resume.
fn resume(machine: &Machine, world: &mut World) -> (Saves, bool) {
    let mut saves = Saves::new(machine.start_game());
    saves.options_mut().permadeath = true;
    let load = saves.load_newest();
    finish_load(&mut saves, world);
    match load.take().unwrap().into_result() {
        Ok(_) => (saves, true),
        Err(error) if error.kind() == ErrorKind::NotFound => (saves, false),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn a_permadeath_run_moves_between_machines_and_dies_on_both() {
    let (desk, deck) = (Machine::new(), Machine::new());
    let mut world = World::new();
    let (mut saves, _) = resume(&desk, &mut world);
    saves.new_game();
    world.spawn((StableId::new("hero"),));
    saves.suspend(&mut world);
    saves.flush().unwrap();
    drop(saves);
    let mut files = desk.cloud_files().into_iter();
    let run = files.find(|file| file.extension().unwrap() == "save").unwrap();
    let (run, copy) = (desk.0.path().join(&run), fs::read(desk.0.path().join(&run)).unwrap());

    desk.go_to(&deck);
    let mut world = World::new();
    let (mut saves, is_resumed) = resume(&deck, &mut world);
    assert!(is_resumed && world.find_stable("hero").is_some());
    saves.end_run();
    saves.flush().unwrap();
    drop(saves);

    deck.go_to(&desk);
    assert!(!resume(&desk, &mut World::new()).1);
    // Nor does it help if Steam, or the player, puts the file back.
    fs::write(run, copy).unwrap();
    assert!(!resume(&desk, &mut World::new()).1);
}
