//! The merge that the cloud relies on, in random histories against a model.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use fastrand::Rng;

use super::Profile;
use super::history::{Line, RECENT_LAUNCHES, REMEMBERED_LAUNCHES, Tally};
use super::ledger;
use crate::ErrorKind;
use crate::documents::{Document, Documents};
use crate::storage::{Expect, MemoryStorage, Storage, block_on};

const NAMES: [&str; 3] = ["a", "b", "c"];
const GOAL: u64 = 1 << 40;

fn merge(storage: &MemoryStorage, copies: &[Bytes]) -> Option<Bytes> {
    block_on(Documents::new(storage.clone()).merge_profile(copies)).unwrap()
}

fn publish(storage: &MemoryStorage) -> Bytes {
    merge(storage, &[]).unwrap()
}

fn joined(copies: &[&Bytes]) -> Bytes {
    let copies: Vec<Bytes> = copies.iter().map(|&copy| copy.clone()).collect();
    merge(&MemoryStorage::new(), &copies).unwrap()
}

fn open(storage: &MemoryStorage) -> Document<Profile> {
    Documents::new(storage.clone()).open_profile().unwrap()
}

fn put(storage: &MemoryStorage, key: &str, bytes: impl Into<Bytes>) {
    block_on(storage.write(key, bytes.into(), Expect::Any)).unwrap();
}

fn copy_of(storage: &MemoryStorage) -> MemoryStorage {
    let copy = MemoryStorage::new();
    for (key, bytes) in storage.contents() {
        put(&copy, &key, bytes);
    }
    copy
}

/// The totals in the file, as a player would read them.
fn shown(storage: &MemoryStorage) -> Profile {
    let file = storage.contents().remove("profile.json");
    file.map(|file| serde_json::from_slice(&file).unwrap()).unwrap_or_default()
}

#[derive(Clone, Copy)]
enum Deed {
    Launch,
    Unlock(&'static str),
    Advance(&'static str, u64),
    Count(&'static str, f64),
    Lowest(f64),
    Highest(f64),
}

impl Deed {
    fn random(rng: &mut Rng) -> Self {
        let name = NAMES[rng.usize(..NAMES.len())];
        match rng.u8(..5) {
            0 => Self::Unlock(name),
            1 => Self::Advance(name, rng.u64(1..100)),
            2 => Self::Count(name, f64::from(rng.i32(1..400) - 100) / 4.0 + 0.125),
            3 => Self::Lowest(rng.i32(-50..1000).into()),
            _ => Self::Highest(rng.i32(-50..1000).into()),
        }
    }

    fn act(self, profile: &mut Profile) {
        match self {
            Self::Launch => profile.launches += 1,
            Self::Unlock(name) => drop(profile.unlock(name)),
            Self::Advance(name, steps) => drop(profile.advance(name, steps, GOAL)),
            Self::Count(name, amount) => profile.count(name, amount),
            Self::Lowest(time) => drop(profile.record_lowest("time", time)),
            Self::Highest(score) => drop(profile.record_highest("score", score)),
        }
    }
}

/// The model: a folder shows each deed that has reached it by any route, once.
type Known = BTreeSet<usize>;

struct Folder {
    storage: MemoryStorage,
    known: Known,
    running: Vec<Document<Profile>>,
}

fn expected(deeds: &[Deed], known: &Known) -> serde_json::Value {
    let mut profile = Profile::default();
    for &deed in known {
        deeds[deed].act(&mut profile);
    }
    serde_json::json!(profile)
}

fn run_history(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let mut deeds = Vec::new();
    let mut published: Vec<(Bytes, Known)> = Vec::new();
    let mut folders = Vec::new();
    for _ in 0..2 {
        folders.push(Folder {
            storage: MemoryStorage::new(),
            known: Known::new(),
            running: vec![],
        });
    }
    for _ in 0..60 {
        let index = rng.usize(..folders.len());
        let folder = &mut folders[index];
        match rng.u8(..12) {
            0 | 1 => {
                folder.running.push(open(&folder.storage));
                folder.known.insert(deeds.len());
                deeds.push(Deed::Launch);
            }
            2 if !folder.running.is_empty() => drop(folder.running.remove(0)),
            3 => {
                let (storage, known) = (copy_of(&folder.storage), folder.known.clone());
                folders.push(Folder { storage, known, running: Vec::new() });
            }
            4..=6 => {
                // Any copies that were ever published, however stale, and maybe twice.
                let mut copies = Vec::new();
                for _ in 0..published.len().min(3) {
                    let (bytes, known) = &published[rng.usize(..published.len())];
                    copies.push(bytes.clone());
                    folder.known.extend(known);
                }
                if let Some(bytes) = merge(&folder.storage, &copies) {
                    published.push((bytes, folder.known.clone()));
                }
            }
            7 if folder.storage.contents().contains_key("profile.json") => {
                let mut file = folder.storage.contents()["profile.json"].to_vec();
                file.truncate(rng.usize(..file.len() - 2));
                put(&folder.storage, "profile.json", file);
                publish(&folder.storage);
            }
            _ if !folder.running.is_empty() => {
                let game = rng.usize(..folder.running.len());
                let deed = Deed::random(rng);
                folder.running[game].update(|profile| deed.act(profile)).unwrap();
                folder.running[game].flush().unwrap();
                folder.known.insert(deeds.len());
                deeds.push(deed);
            }
            _ => {}
        }
        for folder in &folders {
            let shown = serde_json::json!(shown(&folder.storage));
            assert_eq!(shown, expected(&deeds, &folder.known), "seed {seed}");
        }
    }

    let copies: Vec<Bytes> = folders.iter().filter_map(|it| merge(&it.storage, &[])).collect();
    let everything = expected(&deeds, &(0..deeds.len()).collect());
    let mut results = BTreeSet::new();
    for folder in &mut folders {
        let mut copies = copies.clone();
        rng.shuffle(&mut copies);
        results.insert(merge(&folder.storage, &copies));
        assert_eq!(serde_json::json!(shown(&folder.storage)), everything, "seed {seed}");
        for game in &mut folder.running {
            // As a game that writes nothing learns of another process's changes at its next write.
            game.update(|profile| profile.unlock("last")).unwrap();
            game.flush().unwrap();
            game.events().count();
            assert_eq!(serde_json::json!(**game)["statistics"], everything["statistics"]);
        }
    }
    assert_eq!(results.len(), 1, "seed {seed}: equal profiles must give equal bytes");

    if !published.is_empty() {
        let [a, b, c] = [(); 3].map(|()| &published[rng.usize(..published.len())].0);
        assert_eq!(joined(&[a, a]), a);
        assert_eq!(joined(&[a, b]), joined(&[b, a]));
        assert_eq!(joined(&[&joined(&[a, b]), c]), joined(&[a, &joined(&[b, c])]));
    }
}

#[test]
fn every_deed_counts_once_in_any_history() {
    let histories = std::env::var("PROFILE_HISTORIES").map_or(100, |count| count.parse().unwrap());
    for seed in 0..histories {
        run_history(seed);
    }
}

/// The same for one line, where thousands of launches are cheap, with copies that come late.
#[test]
fn lines_join_exactly_after_old_launches_are_summed_up() {
    fn launch(line: &mut Line, times: usize, rng: &mut Rng) {
        let mut tally = Tally::default();
        tally.launches = 1;
        for _ in 0..times {
            line.enter(line.next_id(0, rng.u32(..)), tally.clone());
            line.sum_up_oldest();
        }
    }
    fn join(a: &Line, b: &Line) -> Line {
        let mut joined = a.clone();
        joined.join(b);
        joined
    }
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let mut total = rng.usize(..1500);
        let mut original = Line::default();
        launch(&mut original, total, rng);
        let mut copies = [original.clone(), original.clone(), original];
        for (copy, most) in copies.iter_mut().zip([RECENT_LAUNCHES, 0, REMEMBERED_LAUNCHES]) {
            let times = rng.usize(..=most);
            launch(copy, times, rng);
            total += times;
        }
        let [a, b, c] = &copies;
        let all = join(&join(a, b), c);
        assert_eq!(all, join(a, &join(c, b)), "seed {seed}");
        assert_eq!(all, join(&all, a), "seed {seed}");
        assert_eq!(all.tallies().map(|tally| tally.launches).sum::<u64>(), total as u64);
    }
}

#[test]
fn many_launches_add_up_in_a_bounded_file() {
    let desk = MemoryStorage::new();
    let mut left_running = open(&desk);
    let mut sizes = BTreeMap::new();
    let laptop = copy_of(&desk);
    open(&laptop).update(|profile| profile.count("kills", 1000.0)).unwrap();
    for launch in 1..=RECENT_LAUNCHES + 40 {
        open(&desk).update(|profile| profile.count("kills", 1.0)).unwrap();
        sizes.insert(launch, desk.contents()["profile.json"].len());
    }
    // A launch that is summed up leaves only its id, which is forgotten in turn.
    let growth = sizes[&(RECENT_LAUNCHES + 40)] - sizes[&(RECENT_LAUNCHES + 10)];
    assert!(growth <= 30 * 15, "{growth}");

    left_running.update(|profile| profile.count("kills", 0.5)).unwrap();
    left_running.flush().unwrap();
    merge(&desk, &[publish(&laptop)]);
    let launches = RECENT_LAUNCHES as u64 + 42;
    assert_eq!(shown(&desk).launches(), launches);
    assert_eq!(shown(&desk).statistic("kills"), launches as f64 - 2.0 + 1000.5);
}

#[test]
fn a_folder_and_its_copy_stay_exact_once_they_have_met() {
    let desk = MemoryStorage::new();
    open(&desk);
    let laptop = copy_of(&desk);
    open(&desk);
    merge(&laptop, &[publish(&desk)]);
    for _ in 0..RECENT_LAUNCHES + 10 {
        open(&desk);
        open(&laptop);
    }
    merge(&desk, &[publish(&laptop)]);
    assert_eq!(shown(&desk).launches(), 2 * RECENT_LAUNCHES as u64 + 22);
}

#[test]
fn an_open_profile_learns_of_a_merge_without_writing() {
    let (phone, tablet) = (MemoryStorage::new(), MemoryStorage::new());
    open(&phone).update(|it| (it.unlock("knight"), it.advance("slayer", 60, 100))).unwrap();
    let mut playing = open(&tablet);
    assert!(!playing.update(|it| it.advance("slayer", 60, 100)).unwrap());
    playing.flush().unwrap();

    let merged = merge(&tablet, &[publish(&phone)]).unwrap();
    playing.flush().unwrap();
    assert!(playing.events().any(|event| format!("{event:?}") == r#"Changed("unlocks.knight")"#));
    assert_eq!(playing.achievement("slayer"), super::Achievement { progress: 100, unlocked: true });
    let before = tablet.contents();
    assert_eq!(merge(&tablet, std::slice::from_ref(&merged)), Some(merged));
    assert_eq!(tablet.contents(), before);

    let reported = playing.update(|it| [(); 2].map(|()| it.advance("slayer", 1, 100))).unwrap();
    assert_eq!(reported, [true, false], "the game hears of it once");
}

#[test]
fn a_statistic_that_is_set_is_never_summed() {
    for (on_phone, on_tablet, expected) in [
        (&[90.0, 70.0][..], &[80.0, 60.0][..], 60.0),
        (&[90.0, 70.0], &[60.0], 60.0),
        (&[500.0, 1000.0], &[12.5], 1000.0),
        (&[5.0, 9.0, 7.0], &[8.0], 7.0),
    ] {
        let (phone, tablet) = (MemoryStorage::new(), MemoryStorage::new());
        for (device, values) in [(&phone, on_phone), (&tablet, on_tablet)] {
            for &value in values {
                open(device).update(|it| *it.statistic_mut("x") = value).unwrap();
            }
        }
        merge(&tablet, &[publish(&phone)]);
        assert_eq!(shown(&tablet).statistic("x"), expected);
    }
}

#[test]
fn format_1_profiles_add_up_and_a_copied_one_counts_once() {
    let [desk, laptop] = [(30, 50), (4, 40)].map(|(progress, time)| {
        let storage = MemoryStorage::new();
        let file = serde_json::json!({
            "launches": 3,
            "achievements": { "slayer": { "progress": progress } },
            "statistics": { "time": time },
        });
        put(&storage, "profile.json", file.to_string());
        storage
    });
    let copy = copy_of(&desk);
    open(&copy)
        .update(|it| (it.advance("slayer", 1, 100), it.record_lowest("time", 45.0)))
        .unwrap();
    merge(&desk, &[publish(&laptop), publish(&copy)]);
    let profile = shown(&desk);
    assert_eq!(profile.achievement("slayer").progress, 35);
    assert_eq!((profile.launches(), profile.statistic("time")), (7, 40.0));
}

#[test]
fn a_damaged_copy_is_left_out_and_a_newer_one_refused() {
    let (phone, tablet) = (MemoryStorage::new(), MemoryStorage::new());
    assert_eq!(merge(&tablet, &[]), None);
    open(&phone).update(|it| it.unlock("knight")).unwrap();
    let good = publish(&phone);
    for index in 0..good.len() {
        let mut bad = good.to_vec();
        bad[index] ^= 4;
        assert_eq!(merge(&tablet, &[bad.into(), good.slice(..index)]), None);
    }

    let mut newer = ledger::encode(&()).unwrap()[..1].to_vec();
    newer[0] += 1;
    newer.extend(twox_hash::XxHash3_64::oneshot(&newer).to_le_bytes());
    let refusal = block_on(Documents::new(tablet.clone()).merge_profile(&[good, newer.into()]));
    assert_eq!(refusal.unwrap_err().kind(), ErrorKind::NewerFormat);
    assert!(tablet.contents().is_empty());
}

#[test]
fn a_copied_folder_adds_up_however_long_both_go_unsynced() {
    fn launch(folder: &tempfile::TempDir) -> (u64, Documents) {
        let documents = Documents::in_dir(folder.path()).unwrap();
        let launches = documents.open_profile().unwrap().launches();
        (launches, documents)
    }
    let [desk, laptop] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    launch(&desk);
    std::fs::copy(desk.path().join("profile.json"), laptop.path().join("profile.json")).unwrap();
    for _ in 0..RECENT_LAUNCHES + 5 {
        launch(&desk);
        launch(&laptop);
    }
    let copy = block_on(launch(&laptop).1.merge_profile(&[])).unwrap().unwrap();
    let merged = block_on(launch(&desk).1.merge_profile(&[copy])).unwrap().unwrap();
    assert_eq!(launch(&desk).0, 2 * RECENT_LAUNCHES as u64 + 14);
    assert_eq!(ledger::decode::<ledger::Ledger>(&merged).unwrap().lines.len(), 2);
}
