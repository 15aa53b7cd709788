//! The same faults for saves whose scenes lie in packs. Each `view` reads every scene of every
//! slot, backup and piece of trash.

use super::*;
use crate::file::{self, PackFile};
use crate::parallel::Threads;
use crate::slots::Loaded;
use crate::snapshot::Body;
use crate::storage::directory::file_system::FileSystem;

/// Goes on from slot "a" if it holds a save, and saves the scenes that `name` spells there.
fn play(slots: &Slots, name: &str) -> Result<()> {
    let (mut body, earlier) = match slots.load("a") {
        Ok(Loaded { snapshot, .. }) => {
            (snapshot.body(Threads::ONE)?.clone(), snapshot.meta().name.clone())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => (Body::default(), String::new()),
        Err(error) => return Err(error),
    };
    for (position, letter) in name.chars().enumerate() {
        if earlier.chars().nth(position) != Some(letter) {
            body.stored.insert(&position.to_string(), scene(letter));
        }
    }
    slots.save("a", &Snapshot::from_body(named(name).meta().clone(), body)).map(drop)
}

/// The next save pushes out the backup "ab", which alone needs the pack of its first scene.
fn played_in_packs(disk: &Disk) {
    for name in ["ab", "cb", "db"] {
        play(&open(disk), name).unwrap();
    }
}

fn packs_on(disk: &Disk) -> BTreeSet<String> {
    let paths = disk.file_names();
    let names = paths.iter().map(|path| path.file_name().unwrap().to_str().unwrap().to_owned());
    names.filter(|name| PackFile::parse_name(name).is_some()).collect()
}

fn packs_named_on(disk: &Disk) -> BTreeSet<String> {
    let mut named = BTreeSet::new();
    for path in disk.file_names() {
        if let Ok(meta) = file::read_meta(&disk.read(&path, 0..u64::MAX).unwrap().bytes) {
            named.extend(meta.packs.iter().map(PackFile::name));
        }
    }
    named
}

/// Also checks that the next save works on whatever a crash has left, and collects what is needless.
fn survives_in_packs(case: Case) {
    let disk = Disk::default();
    (case.prepare)(&disk);
    let clean = attempt(&disk, case, Fault::None).0;
    assert_eq!(packs_on(&clean), packs_named_on(&clean));
    for wreck in torment(&disk, case, 4) {
        wreck.state().capacity = None;
        play(&open(&wreck), "yz").unwrap();
        assert_eq!(view(&wreck).slots["a"], "yz");
        assert_eq!(packs_on(&wreck), packs_named_on(&wreck));
    }
}

const SAVE: Case =
    Case { prepare: played_in_packs, run: |slots| play(slots, "eb"), is_undone: true };

#[test]
fn first_save() {
    survives_in_packs(Case { prepare: |_| {}, ..SAVE });
}

#[test]
fn save_that_collects_a_pack() {
    let disk = Disk::default();
    played_in_packs(&disk);
    let after = attempt(&disk, SAVE, Fault::None).0;
    assert_eq!(packs_on(&disk).difference(&packs_on(&after)).count(), 1);
    survives_in_packs(SAVE);
}

#[test]
fn save_that_replaces_every_pack() {
    let run = |slots: &Slots| {
        let loaded = slots.load("a")?;
        slots.new_game()?;
        slots.save("b", &loaded.snapshot).map(drop)
    };
    survives_in_packs(Case { run, ..SAVE });
}

#[test]
fn delete() {
    survives_in_packs(Case { run: |slots| slots.delete("a"), ..SAVE });
}

#[test]
fn erase_playthrough() {
    let disk = Disk::default();
    played_in_packs(&disk);
    let playthrough = open(&disk).read("a").unwrap().snapshot.meta().lineage.playthrough;
    let clean = disk.after_kill();
    open(&clean).erase_playthrough(playthrough).unwrap();
    let steps = clean.state().calls.len();
    for step in 0..=steps {
        let dying = disk.after_kill();
        dying.state().fault = Fault::Death(step);
        let outcome = open(&dying).erase_playthrough(playthrough);
        for seed in 0..3 {
            // Either it has not begun, or the next start finishes it.
            let wreck = dying.after_power_loss(seed);
            match open(&wreck).load_newest() {
                Ok(loaded) => {
                    assert!(outcome.is_err() && loaded.fell_back.is_none(), "step {step}");
                    assert_eq!(checked_name(&loaded.snapshot), "db");
                }
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::NotFound, "step {step}");
                    save(&open(&wreck), "b", "next").unwrap();
                    assert_eq!(packs_on(&wreck), BTreeSet::new(), "step {step}");
                }
            }
        }
    }
}

#[test]
fn save_that_makes_room_on_a_full_disk() {
    let prepare = |disk: &Disk| {
        played_in_packs(disk);
        let used = disk.state().used_bytes();
        disk.state().capacity = Some(used + 100);
    };
    // If the last sync of the folder fails, there is no room to write the old root again.
    survives_in_packs(Case { prepare, is_undone: false, ..SAVE });
}

#[test]
fn a_disk_that_fills_at_any_point_takes_the_save_or_stays_as_it_was() {
    let start = Disk::default();
    played_in_packs(&start);
    let (before, used) = (view(&start), start.state().used_bytes());
    let save = Case { run: |slots| play(slots, "efghijkl"), ..SAVE };
    let mut outcomes = BTreeSet::new();
    for free in (0..2400).step_by(60) {
        start.state().capacity = Some(used + free);
        let (disk, outcome) = attempt(&start, save, Fault::None);
        let after = view(&disk.after_power_loss(0));
        match &outcome {
            Ok(()) => assert_eq!(after.slots["a"], "efghijkl", "with {free} bytes free"),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Full);
                assert_eq!(after, before, "with {free} bytes free");
                assert_eq!(packs_on(&disk), packs_on(&start), "with {free} bytes free");
            }
        }
        assert_eq!(packs_on(&disk), packs_named_on(&disk), "with {free} bytes free");
        outcomes.insert(outcome.is_ok());
    }
    assert_eq!(outcomes.len(), 2);
}
