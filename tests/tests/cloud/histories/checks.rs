//! What must hold, at any moment or in the end.

use std::collections::{BTreeMap, BTreeSet};

use save_hecs::cloud::{Cloud, Keep};
use save_hecs::prelude::*;
use save_hecs::store::{Expect, Loaded, MemoryStorage, Replace, Storage, block_on};
use save_hecs::{Bytes, ErrorKind};

use super::machine::Disk;
use super::model::moment_of;
use super::process::Game;
use super::world::{DEVICES, SEATS, World};
use crate::scenes;

/// With autosaves on, a living run has a whole save at every instant. It never has a copy.
pub fn runs_have_one_save(world: &mut World) {
    if !world.options.permadeath {
        return;
    }
    for (seat, process) in world.seats.iter().enumerate() {
        world.runs[seat % DEVICES].extend(process.iter().flat_map(|it| &it.runs_on_disk));
    }
    for (disk, runs) in world.disks.iter().zip(&world.runs) {
        let saves = disk.whole_saves_in("");
        for run in runs.difference(&world.model.ended) {
            let count = saves.iter().filter(|save| save.lineage.playthrough == *run).count();
            let may_have_none =
                !world.options.autosave.enabled || world.model.damaged.contains(run);
            assert!(count == 1 || (count == 0 && may_have_none), "a living run has {count} saves");
        }
        for shelf in ["backups/", "trash/", "kept/"] {
            let copies = disk.whole_saves_in(shelf);
            assert!(copies.iter().all(|copy| !copy.lineage.permadeath), "a run is in {shelf}");
        }
    }
}

/// A save that succeeds is what Continue loads. One that fails has cost no backup and no trash,
/// `flush` tells of it, and after a conflict the player can get it back.
pub fn a_save_does_all_or_nothing(world: &mut World, seat: usize) {
    let disk = rest_device(world, seat);
    let process = world.seats[seat].as_mut().unwrap();
    if !process.saves.is_playing() {
        return;
    }
    process.play(&mut world.model);
    let shelves = [disk.saves_in("backups/"), disk.saves_in("trash/")];
    // Too large for any eviction, or small enough for some.
    process.game.ballast = [0, 1_000, 20_000][world.rng.usize(..3)];
    let save = match world.rng.bool() {
        true => process.saves.autosave_now(&mut process.game),
        false => process.saves.save("slot-2", &mut process.game),
    };
    process.game.ballast = 0;
    let flushed = process.saves.flush();
    let now = process.game.moment().unwrap();
    let error = match save.take().expect("flush waits for the save").into_result() {
        Ok(_) => {
            let continued = continued_on(&disk).expect("there is a save");
            assert_eq!(moment_of(continued.snapshot.meta()), now, "the last save is not continued");
            return;
        }
        Err(error) => error,
    };
    assert!(flushed.is_err(), "flush hid {error:?}");
    if error.kind() == ErrorKind::Conflict {
        let kept = disk.whole_saves_in("kept/");
        assert!(
            process.is_permadeath || kept.iter().any(|it| moment_of(it) == now),
            "{now} is nowhere"
        );
        world.model.count("saves set aside");
    } else {
        assert_eq!([disk.saves_in("backups/"), disk.saves_in("trash/")], shelves, "{error:?}");
        if error.kind() == ErrorKind::Full {
            world.model.count("saves refused for room");
        }
    }
}

/// Neither an import nor a save of an earlier format outranks one that was played.
pub fn an_import_is_not_continued(world: &mut World, seat: usize) {
    let disk = rest_device(world, seat);
    let before = continued_on(&disk).map(|loaded| loaded.snapshot.meta().clone());
    let moment = world.model.next_moment(None, 0);
    let (slots, slot) = (Slots::new(disk.clone()), format!("gift-{moment}"));
    let gift = Game::at(moment).to_snapshot();
    let imported = if world.rng.bool() {
        slots.import_legacy(&slot, || Ok(gift)).map(drop)
    } else {
        // It comes from a device whose clock is right, or far ahead.
        let home = Disk::new(&world.clock, &mut world.rng);
        home.state().clock_error = [0, 1 << 31][world.rng.usize(..2)];
        let home = Slots::new(home);
        home.save("slot", &gift).unwrap();
        slots.import(&slot, home.export("slot").unwrap(), Replace::Nothing)
    };
    assert!(imported.as_ref().err().is_none_or(|it| it.kind() == ErrorKind::Full), "{imported:?}");
    if let Some(before) = before.filter(|before| before.lineage.is_played()) {
        assert_eq!(*continued_on(&disk).unwrap().snapshot.meta(), before, "an import is continued");
    }
}

/// What the player picks is what Continue loads.
pub fn the_pick_is_continued(world: &mut World, seat: usize) {
    let disk = rest_device(world, seat);
    let process = world.seats[seat].as_mut().unwrap();
    let conflicts = process.saves.conflicts();
    let [conflict] = conflicts else { return };
    let sides = [conflict.local.clone(), conflict.cloud.clone()];
    if !world.options.autosave.enabled && sides.iter().flatten().any(|it| it.lineage.permadeath) {
        // Playing the pick uses it up.
        return;
    }
    let resolved = process.resolved;
    let saves_before = disk.whole_saves_in("");
    let Some(picked) = process.answer(&mut world.model) else { return };
    // The game must not save by itself meanwhile, as that would be newer than either side.
    let saves = world.model.saved.len();
    process.come_to_rest(&mut world.model);
    if process.resolved != resolved + 1
        || world.model.saved.len() != saves
        || !process.is_up_to_date()
    {
        return;
    }
    let Some(continued) = continued_on(&disk) else { return };
    let meta = continued.snapshot.meta();
    let now = moment_of(meta);
    let mut others = sides.iter().flatten().map(moment_of).filter(|side| *side != picked);
    let is_loser = others.any(|loser| now == loser);
    // A later save of the winner's playthrough may have gone on from an earlier one.
    let is_winners = sides.iter().flatten().any(|side| {
        moment_of(side) == picked && side.lineage.playthrough == meta.lineage.playthrough
    });
    // Another game may arrive in the same sync, and have been played later.
    let was_here = saves_before.iter().any(|save| moment_of(save) == now);
    let is_right = world.model.follows(now, picked) || (!is_loser && (is_winners || !was_here));
    assert!(is_right, "{picked} was picked, and {now} is continued");
    world.model.count("picks that were continued");
}

/// Once all works again, the devices agree, damage is healed, no save has vanished, and the
/// cloud has a file for each save and makes room when one is deleted.
pub fn all_ends_well(world: &mut World) {
    for seat in 0..SEATS {
        world.kill(seat);
    }
    let mut cloud = world.network.state();
    (cloud.fault_rate, cloud.max_files) = (0, usize::MAX);
    drop(cloud);
    for disk in &world.disks {
        disk.files.set_quota(None);
        disk.state().max_files = usize::MAX;
    }
    let newcomer = Disk::new(&world.clock, &mut world.rng);
    sync_until_quiet(world, &newcomer);

    let in_cloud = saves_in_cloud(world);
    let cloud_files = world.network.state().files.clone();
    let whole =
        BTreeSet::from_iter(in_cloud.values().filter(|it| scenes::is_whole(it, &cloud_files)));
    let expected = continued_on(&newcomer).map(|it| it.snapshot.meta().clone());
    let mut found = BTreeSet::new();
    for disk in world.disks.iter().chain([&newcomer]) {
        let saves = disk.saves_in("");
        let files = disk.files.contents();
        let here = BTreeSet::from_iter(saves.values().filter(|it| scenes::is_whole(it, &files)));
        let is_healed = here.len() == saves.len();
        // A device whose newest save is lost keeps that, until a load has told the player.
        let has_lost_newest =
            !is_healed && continued_on(disk).is_none_or(|it| it.fell_back.is_some());
        // So does one with a pack of which no side has a whole copy.
        let mut has_lost_pack = false;
        for pack in disk.whole_saves_in("").iter().flat_map(|meta| &meta.packs) {
            if !scenes::has_pack(&files, pack) {
                assert!(!scenes::has_pack(&cloud_files, pack), "a pack was not healed");
                assert!(world.model.damaged.contains(&pack.playthrough), "a pack has vanished");
                has_lost_pack = true;
            }
        }
        assert!(
            has_lost_newest || here.is_subset(&whole),
            "the cloud lacks a save, or has it damaged"
        );
        assert!(
            has_lost_newest || has_lost_pack || whole.is_subset(&here),
            "a device lacks a save, or has it damaged"
        );
        if is_healed && world.model.damaged.is_empty() {
            let continued = continued_on(disk);
            assert!(continued.as_ref().is_none_or(|it| it.fell_back.is_none()));
            assert_eq!(continued.map(|it| it.snapshot.meta().clone()), expected);
        }
        found.extend(disk.whole_saves_in("").iter().map(moment_of));
        found.extend(disk.whole_saves_in("kept/").iter().map(moment_of));
    }
    let vanished = world.model.vanished(&found);
    assert!(vanished.is_empty(), "saves {vanished:?} vanished");

    let beside_saves =
        cloud_files.keys().filter(|it| !it.ends_with(".pack")).count() - in_cloud.len();
    let complaints = in_cloud.len() - whole.len();
    assert!(
        beside_saves <= 2 + complaints,
        "the cloud has {:?}",
        world.network.state().files.keys()
    );
    if complaints == 0 {
        deleting_makes_room(world, &newcomer);
    }
}

fn deleting_makes_room(world: &mut World, disk: &Disk) {
    let slots = Slots::new(disk.clone());
    let Some(info) = world.rng.choice(slots.list().unwrap()) else { return };
    let mut state = world.network.state();
    state.max_files = state.files.len();
    drop(state);
    match world.rng.bool() {
        true => slots.delete(&info.slot).unwrap(),
        false => slots.erase_playthrough(info.lineage().unwrap().playthrough).unwrap(),
    }
    let cloud = Cloud::new(world.network.clone());
    if world.rng.bool() {
        cloud.sync(&slots).unwrap();
    }
    slots.save("last", &Game::at(0).to_snapshot()).unwrap();
    cloud.sync(&slots).unwrap();
    assert!(saves_in_cloud(world).keys().any(|name| name.contains(".last.")), "no room was made");
    world.model.count("room made");
}

/// The devices sync in turns, and the players answer what they are asked.
fn sync_until_quiet(world: &mut World, newcomer: &Disk) {
    let disks: Vec<Disk> = world.disks.iter().chain([newcomer]).cloned().collect();
    let devices: Vec<(Slots, Cloud)> = disks
        .iter()
        .map(|disk| (Slots::new(disk.clone()), Cloud::new(world.network.clone())))
        .collect();
    for _ in 0..20 {
        let before = (
            world.network.state().files.clone(),
            disks.iter().map(|it| it.files.contents()).collect::<Vec<_>>(),
        );
        let mut is_asked = false;
        for (slots, cloud) in &devices {
            let report = cloud.sync(slots).unwrap();
            for conflict in report.conflicts {
                is_asked = true;
                let sides = [&conflict.local, &conflict.cloud].into_iter().flatten();
                let runs = sides.filter(|side| side.lineage.permadeath);
                world.model.ended.extend(runs.map(|run| run.lineage.playthrough));
                let keep = [Keep::Local, Keep::Cloud];
                conflict.resolve(keep[world.rng.usize(..2)]).unwrap();
                cloud.sync(slots).unwrap();
            }
        }
        let after = (
            world.network.state().files.clone(),
            disks.iter().map(|it| it.files.contents()).collect(),
        );
        if !is_asked && before == after {
            return;
        }
    }
    panic!("the devices never came to rest");
}

fn saves_in_cloud(world: &World) -> BTreeMap<String, Bytes> {
    let mut files = world.network.state().files.clone();
    files.retain(|name, _| name.ends_with(".sav"));
    files
}

/// Lets every copy of the game on the seat's device finish what it is doing.
fn rest_device(world: &mut World, seat: usize) -> Disk {
    for other in (seat % DEVICES..SEATS).step_by(DEVICES).filter(|other| *other != seat) {
        world.rest(other);
    }
    world.rest(seat);
    world.disk(seat).clone()
}

/// What Continue would load, found on a copy of the disk.
fn continued_on(disk: &Disk) -> Option<Loaded> {
    let copy = MemoryStorage::new();
    for (key, bytes) in disk.files.contents() {
        block_on(copy.write(&key, bytes, Expect::Any)).unwrap();
    }
    match Slots::new(copy).load_newest() {
        Ok(loaded) => Some(loaded),
        Err(error) => {
            use ErrorKind::{Corrupt, Foreign, NotFound, Truncated};
            assert!(matches!(error.kind(), NotFound | Corrupt | Foreign | Truncated), "{error:?}");
            None
        }
    }
}
