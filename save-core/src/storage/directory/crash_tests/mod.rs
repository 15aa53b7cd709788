//! Runs the real slot and directory code on a simulated disk, with a crash and with an
//! error at every step of every operation, and again at every step of what comes next.

#[cfg(feature = "levels")]
mod packs;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::ErrorKind as IoKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::atomic::Folder;
use super::files::is_temporary;
use super::shared::SharedFolder;
use super::simulation::{Call, Disk, Fault};
use crate::documents::Json;
use crate::packs::Record;
use crate::slots::{Replace, SaveOptions, Shelf, SlotOptions, Slots};
use crate::storage::{Expect, Storage, block_on};
use crate::stored::StoredSection;
use crate::{ErrorKind, Result, Snapshot};

const POWER_LOSSES: u64 = 8;

#[derive(Clone, Copy)]
struct Case {
    prepare: fn(&Disk),
    run: fn(&Slots) -> Result<()>,
    /// Whether an error leaves all as it was. An erasure only has to be safe to repeat.
    is_undone: bool,
}

fn open(disk: &Disk) -> Slots {
    let options = SlotOptions { generations: 2, pack_above: 100, ..Default::default() };
    Slots::new(Folder::new(disk.clone(), "/game/saves".into())).with_options(options)
}

fn named(name: &str) -> Snapshot {
    let mut snapshot = Snapshot::default();
    snapshot.meta_mut().name = name.into();
    snapshot
}

fn save(slots: &Slots, slot: &str, name: &str) -> Result<()> {
    slots.save(slot, &named(name)).map(drop)
}

fn played(disk: &Disk) {
    let slots = open(disk);
    ["a1", "a2", "a3"].iter().for_each(|name| save(&slots, "a", name).unwrap());
}

/// What a player would find.
#[derive(Debug, PartialEq)]
struct View {
    /// The save in each slot, marked if it took a backup, and the settings.
    slots: BTreeMap<&'static str, String>,
    backups_and_trash: Vec<String>,
    everywhere: BTreeSet<String>,
}

/// A save with stored scenes has one for each letter of its name, filled with that letter.
fn checked_name(snapshot: &Snapshot) -> String {
    let name = snapshot.meta().name.clone();
    let scenes = snapshot.stored().view();
    if !scenes.is_empty() {
        for (position, letter) in name.chars().enumerate() {
            let found = scenes.get(&position.to_string()).unwrap().unwrap();
            assert_eq!(
                found.bytes().unwrap(),
                scene(letter).bytes().unwrap(),
                "scene {position} of {name}"
            );
        }
    }
    name
}

/// Large enough for a pack of its own.
fn scene(letter: char) -> StoredSection {
    let record = Record { data_version: 0, bytes: letter.to_string().repeat(120).into() };
    StoredSection::from_record(record, Default::default())
}

fn view(disk: &Disk) -> View {
    let slots = open(&disk.after_kill());
    let mut found = BTreeMap::new();
    for slot in ["a", "b"] {
        let name = match slots.read(slot) {
            Ok(loaded) => checked_name(&loaded.snapshot) + loaded.fell_back.map_or("", |_| "?"),
            Err(error) => format!("{:?}", error.kind()),
        };
        found.insert(slot, name);
    }
    let settings = block_on(slots.as_async().storage().read("settings.json")).unwrap();
    found.insert("settings", format!("{:?}", settings.map(|stored| stored.bytes)));
    let files = disk.file_names();
    let on = |shelf| {
        let mut names = Vec::new();
        for archived in slots.archived(shelf).unwrap() {
            let Some(meta) = &archived.info.meta else { continue };
            // A power loss can bring back a backup that was rotated out, without its packs. It
            // counts as gone, so one that should have stayed is missed.
            if meta.packs.iter().any(|pack| !files.iter().any(|it| it.ends_with(pack.name()))) {
                continue;
            }
            if !meta.packs.is_empty() {
                checked_name(&slots.read_archived(&archived).unwrap());
            }
            names.push(meta.name.clone());
        }
        names
    };
    let backups_and_trash = [on(Shelf::Backups), on(Shelf::Trash)].concat();
    let in_slots = [found["a"].clone(), found["b"].clone()].into_iter();
    let everywhere = in_slots.chain(backups_and_trash.clone()).chain(on(Shelf::Kept));
    let everywhere = everywhere.filter(|name| name != "NotFound").collect();
    View { slots: found, backups_and_trash, everywhere }
}

fn is_temporary_file(path: &Path) -> bool {
    is_temporary(path.file_name().unwrap().to_str().unwrap())
}

fn temporaries(disk: &Disk) -> usize {
    disk.file_names().iter().filter(|path| is_temporary_file(path)).count()
}

/// The disk's file names, with the random ones of temporaries made alike.
fn shape(disk: &Disk) -> Vec<PathBuf> {
    let mut paths = disk.file_names();
    for path in &mut paths {
        if is_temporary_file(path) {
            path.set_file_name("temporary");
        }
    }
    paths
}

fn attempt(start: &Disk, case: Case, fault: Fault) -> (Disk, Result<()>) {
    let disk = start.after_kill();
    disk.state().fault = fault;
    let outcome = (case.run)(&open(&disk));
    (disk, outcome)
}

/// Tries every fault, and returns the different disks that a crash can leave.
fn torment(start: &Disk, case: Case, power_losses: u64) -> Vec<Disk> {
    // After a kill, what the player sees may itself not be durable yet.
    let mut earlier: Vec<View> = (0..2).map(|seed| view(&start.after_power_loss(seed))).collect();
    earlier.insert(0, view(start));
    let (clean, outcome) = attempt(start, case, Fault::None);
    outcome.unwrap();
    let (before, after, calls) = (&earlier[0], view(&clean), clean.state().calls.clone());
    assert_ne!(before.slots, after.slots);

    let check = |disk: &Disk, succeeded: bool, fault: Fault| {
        let now = view(disk);
        for (slot, save) in &now.slots {
            let is_due = succeeded && before.slots[slot] != after.slots[slot];
            let is_earlier = earlier.iter().any(|view| view.slots[slot] == *save);
            let is_right = *save == after.slots[slot] || (is_earlier && !is_due);
            assert!(is_right, "after {fault:?}, {slot} holds {save}");
        }
        // On a full disk, a backup that could not be a hard link takes the room of an older one.
        if succeeded && matches!(fault, Fault::Error(_)) && start.state().capacity.is_some() {
            return;
        }
        for name in &after.everywhere {
            let was_there = earlier.iter().all(|view| view.everywhere.contains(name));
            assert!(!was_there || now.everywhere.contains(name), "after {fault:?}, {name} is lost");
        }
    };
    let mut wrecks = Vec::new();
    let mut shapes = HashSet::new();
    for step in 0..=calls.len() {
        let (disk, outcome) = attempt(start, case, Fault::Error(step));
        if outcome.is_err() && case.is_undone {
            let now = view(&disk);
            assert_eq!(now.slots, before.slots, "an error at step {step} changed a slot");
            assert_eq!(now.backups_and_trash, before.backups_and_trash, "step {step} rotated");
        }
        assert!(
            temporaries(&disk) <= temporaries(start),
            "an error at step {step} left a temporary"
        );
        check(&disk.after_power_loss(step as u64 % 2), outcome.is_ok(), Fault::Error(step));

        // Dying in a call that only looks leaves the disk that dying in the next one does.
        if matches!(
            calls.get(step),
            Some(Call::Read | Call::List | Call::Age | Call::LinkTarget | Call::Lock)
        ) {
            continue;
        }
        let (disk, outcome) = attempt(start, case, Fault::Death(step));
        let power_losses = (0..power_losses).map(|seed| disk.after_power_loss(seed));
        for (kind, wreck) in [disk.after_kill()].into_iter().chain(power_losses).enumerate() {
            check(&wreck, outcome.is_ok(), Fault::Death(step));
            if shapes.insert((kind == 0, shape(&wreck), view(&wreck).slots)) {
                wrecks.push(wreck);
            }
        }
    }
    wrecks
}

fn survives(case: Case, ignored: Option<Call>) {
    let disk = Disk::default();
    (case.prepare)(&disk);
    disk.state().ignored = ignored;
    let play_on = |slots: &Slots| match slots.load("a") {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => save(slots, "a", "next"),
    };
    for wreck in torment(&disk, case, POWER_LOSSES) {
        torment(&wreck, Case { run: play_on, ..case }, 2);
    }
}

const OVERWRITE: Case =
    Case { prepare: played, run: |slots| save(slots, "a", "a4"), is_undone: true };

#[test]
fn first_save() {
    survives(Case { prepare: |_| {}, ..OVERWRITE }, None);
}

#[test]
fn overwrite() {
    survives(OVERWRITE, None);
}

#[test]
fn overwrite_without_hard_links() {
    survives(OVERWRITE, Some(Call::Link));
}

#[test]
fn overwrite_without_locks() {
    survives(OVERWRITE, Some(Call::Lock));
}

fn played_through_a_link(disk: &Disk) {
    let elsewhere = Folder::new(disk.clone(), "/elsewhere".into());
    block_on(elsewhere.write("other", "file".into(), Expect::Any)).unwrap();
    disk.state().symbolic_links.insert("/game/saves/a.save".into(), "/elsewhere/real".into());
    played(disk);
}

#[test]
fn overwrite_through_a_symbolic_link() {
    survives(Case { prepare: played_through_a_link, ..OVERWRITE }, None);
}

#[test]
fn a_temporary_that_may_be_another_writers_is_removed_only_once_it_is_old() {
    let linked = Disk::default();
    played_through_a_link(&linked);
    let without_locks = Disk::default();
    without_locks.state().ignored = Some(Call::Lock);
    played(&without_locks);

    for start in [linked, without_locks] {
        let calls = attempt(&start, OVERWRITE, Fault::None).0.state().calls.clone();
        let last_rename = calls.iter().rposition(|call| *call == Call::Rename).unwrap();
        let disk = attempt(&start, OVERWRITE, Fault::Death(last_rename)).0.after_kill();
        for (hours_later, left) in [(0, 1), (2, 0)] {
            disk.state().now = Duration::from_secs(hours_later * 3600);
            save(&open(&disk), "a", "next").unwrap();
            assert_eq!(temporaries(&disk), left);
        }
    }
}

#[test]
#[should_panic(expected = "a holds")]
fn overwrite_fails_without_the_file_sync() {
    survives(OVERWRITE, Some(Call::Sync));
}

#[test]
#[should_panic(expected = "is lost")]
fn overwrite_fails_without_the_folder_sync() {
    survives(OVERWRITE, Some(Call::SyncFolder));
}

#[test]
fn overwrite_of_a_damaged_file() {
    let prepare = |disk: &Disk| {
        played(disk);
        disk.damage("/game/saves/a.save");
    };
    survives(Case { prepare, ..OVERWRITE }, None);
}

#[test]
fn overwrite_of_an_original() {
    let run = |slots: &Slots| {
        slots.load("a")?.snapshot.origin().keep_original();
        save(slots, "a", "a4")
    };
    survives(Case { run, ..OVERWRITE }, None);
}

#[test]
fn import() {
    let run = |slots: &Slots| slots.import("a", named("a4").to_bytes()?, Replace::Anything);
    survives(Case { run, ..OVERWRITE }, None);
}

#[test]
fn copy() {
    survives(Case { run: |slots| slots.copy("a", "b"), ..OVERWRITE }, None);
}

#[test]
fn rename() {
    survives(Case { run: |slots| slots.rename("a", "b"), ..OVERWRITE }, None);
}

#[test]
fn delete() {
    survives(Case { run: |slots| slots.delete("a"), ..OVERWRITE }, None);
}

#[test]
fn undelete() {
    let prepare = |disk: &Disk| {
        played(disk);
        open(disk).delete("a").unwrap();
    };
    survives(Case { prepare, run: |slots| slots.undelete("a"), ..OVERWRITE }, None);
}

#[test]
fn erase_playthrough() {
    let prepare = |disk: &Disk| {
        let options = SaveOptions { permadeath: true, ..Default::default() };
        open(disk).save_with("a", &named("run"), &options).unwrap();
    };
    let run = |slots: &Slots| {
        slots.erase_playthrough(slots.read("a")?.snapshot.meta().lineage.playthrough)
    };
    survives(Case { prepare, run, is_undone: false }, None);
}

#[test]
fn change_of_a_document() {
    fn set_volume(slots: &Slots, volume: u8) -> Result<()> {
        let mut settings = slots.documents().open::<Json>("settings")?;
        settings.set("volume", volume)?;
        settings.flush()
    }
    let prepare = |disk: &Disk| set_volume(&open(disk), 1).unwrap();
    // A failed change is tried again when the document is dropped.
    survives(Case { prepare, run: |slots| set_volume(slots, 2), is_undone: false }, None);
}

#[test]
fn lasting_failures_reach_the_caller_and_spare_the_save_and_its_backups() {
    let disk = Disk::default();
    played(&disk);
    for (call, cause, expected) in [
        (Call::Write, IoKind::StorageFull, ErrorKind::Full),
        (Call::Lock, IoKind::PermissionDenied, ErrorKind::Denied),
        (Call::Create, IoKind::ReadOnlyFilesystem, ErrorKind::Denied),
        (Call::Create, IoKind::StaleNetworkFileHandle, ErrorKind::Unavailable),
        (Call::Sync, IoKind::Other, ErrorKind::Io),
        (Call::Rename, IoKind::Other, ErrorKind::Io),
        (Call::Rename, IoKind::ResourceBusy, ErrorKind::Io),
    ] {
        let (failed, outcome) = attempt(&disk, OVERWRITE, Fault::Repeated(call, cause, usize::MAX));
        assert_eq!(outcome.unwrap_err().kind(), expected);
        assert_eq!(view(&failed).slots["a"], "a3");
        // On a full disk, this record is given up to learn whether evicting would help.
        let [mut before, mut after] = [disk.file_names(), failed.file_names()];
        before.retain(|file| !file.ends_with("recent.mark"));
        after.retain(|file| !file.ends_with("recent.mark"));
        assert_eq!(after, before, "{call:?}");
    }
}

#[test]
fn an_upload_to_a_shared_folder_is_whole_or_absent_and_leaves_nothing_for_long() {
    fn shared(disk: &Disk) -> SharedFolder<Disk> {
        SharedFolder::on(disk.clone(), Path::new("/shared"))
    }
    let start = Disk::default();
    let folder = Folder::new(start.clone(), "/shared".into());
    block_on(folder.write("other", "file".into(), Expect::Any)).unwrap();
    let save = vec![7; 200];
    let clean = start.after_kill();
    shared(&clean).write("save", &save).unwrap();

    let steps = clean.state().calls.len();
    for fault in (0..=steps).flat_map(|step| [Fault::Error(step), Fault::Death(step)]) {
        let disk = start.after_kill();
        disk.state().fault = fault;
        let outcome = shared(&disk).write("save", &save);
        for seed in 0..POWER_LOSSES {
            let wreck = disk.after_power_loss(seed);
            match shared(&wreck).read("save").unwrap() {
                Some(found) => assert_eq!(found, save, "after {fault:?}"),
                None => assert!(outcome.is_err(), "after {fault:?}"),
            }
            wreck.state().now = Duration::from_secs(2 * 3600);
            shared(&wreck).list().unwrap();
            assert_eq!(temporaries(&wreck), 0);
        }
    }
}

#[test]
fn a_share_that_is_down_stale_or_gone_is_unavailable_and_not_empty() {
    let disk = Disk::default();
    let shared = SharedFolder::on(disk.clone(), Path::new("/gone"));
    assert_eq!(shared.list().unwrap_err().kind(), ErrorKind::Unavailable);
    for cause in [IoKind::HostUnreachable, IoKind::StaleNetworkFileHandle, IoKind::NotConnected] {
        disk.state().fault = Fault::Repeated(Call::Read, cause, 1);
        assert_eq!(shared.read("save").unwrap_err().kind(), ErrorKind::Unavailable);
    }
    #[cfg(unix)]
    {
        let host_down = std::io::Error::from_raw_os_error(libc::EHOSTDOWN);
        let error = super::failed("read", Path::new("save"))(host_down);
        assert_eq!(error.kind(), ErrorKind::Unavailable);
    }
}

#[test]
fn passing_sharing_errors_are_retried() {
    let disk = Disk::default();
    played(&disk);
    for call in [Call::Read, Call::List, Call::Lock, Call::Create, Call::Rename, Call::Remove] {
        let (disk, outcome) =
            attempt(&disk, OVERWRITE, Fault::Repeated(call, IoKind::ResourceBusy, 10));
        outcome.unwrap();
        assert_eq!(view(&disk).slots["a"], "a4");
    }
}
