//! The profile on one device.

use save_hecs::store::{Availability, Profile, Status};
use save_tests::wait_until;

use super::*;

#[test]
fn the_profile_outlives_slots_and_unlocks_once() {
    let (_, slots) = in_memory();
    save(&slots, "a", "");
    let mut profile = slots.documents().open_profile().unwrap();
    assert!(!profile.update(|it| it.advance("slayer", 7, 10)).unwrap());
    assert_eq!(
        profile.update(|it| [it.unlock("knight"), it.unlock("knight")]).unwrap(),
        [true, false]
    );
    profile.update(|it| *it.statistic_mut("steps") += 12.5).unwrap();
    drop(profile);
    slots.erase_playthrough(slots.playthrough().unwrap()).unwrap();

    let mut profile = slots.documents().open_profile().unwrap();
    assert_eq!((profile.launches(), profile.statistic("steps")), (2, 12.5));
    assert!(profile.is_unlocked("knight") && !profile.is_unlocked("wizard"));
    let unlocked = profile.update(|it| [10, 10, 99].map(|goal| it.advance("slayer", 7, goal)));
    assert_eq!(unlocked.unwrap(), [true, false, false]);
    assert_eq!(profile.achievement("slayer"), Achievement { progress: 10, unlocked: true });
    assert_eq!(slots.profile("Ada").unwrap().documents().open_profile().unwrap().launches(), 1);
}

#[test]
fn two_processes_keep_each_others_unlocks() {
    let documents = Documents::new(MemoryStorage::new());
    let [mut first, mut second] = [(); 2].map(|()| documents.open_profile().unwrap());
    first.update(|it| (it.unlock("knight"), it.advance("slayer", 10, 10))).unwrap();
    drop(first);
    second.update(|it| (it.unlock("wizard"), it.advance("slayer", 1, 10))).unwrap();
    drop(second);
    let profile = documents.open_profile().unwrap();
    assert!(profile.is_unlocked("knight") && profile.is_unlocked("wizard"));
    assert!(profile.achievement("slayer").unlocked);
}

#[test]
fn a_damaged_profile_comes_back_from_its_backup() {
    let (storage, slots) = in_memory();
    slots.documents().open_profile().unwrap().update(|it| it.unlock("knight")).unwrap();
    slots.documents().open_profile().unwrap();
    put(&storage, "profile.json", "\0\0\0");
    let mut profile = slots.documents().open_profile().unwrap();
    assert!(profile.is_unlocked("knight"));
    assert!(matches!(profile.events().next(), Some(DocumentEvent::Recovered(_))));
    profile.flush().unwrap();
    assert_eq!(file(&storage, "profile.json")["unlocks"]["knight"], true);
    assert!(
        storage.contents().iter().any(|(key, bytes)| key.starts_with("kept/") && bytes == "\0\0\0")
    );
}

/// As 0.1.0 wrote it.
const FORMAT_1: &str = r#"{
  "achievements": {
    "hoarder": {
      "progress": 18446744073709551614
    },
    "slayer": {
      "progress": 10,
      "unlocked": true
    }
  },
  "launches": 7,
  "statistics": {
    "best time": 61.25,
    "balance": -0.1
  },
  "unlocks": {
    "knight": true,
    "wizard": true
  }
}
"#;

fn with_profile(file: impl Into<Vec<u8>>) -> (MemoryStorage, Documents) {
    let storage = MemoryStorage::new();
    put(&storage, "profile.json", file);
    (storage.clone(), Documents::new(storage))
}

#[test]
fn a_format_1_profile_opens_whole() {
    let (_, documents) = with_profile(FORMAT_1);
    let mut expected: Json = serde_json::from_str(FORMAT_1).unwrap();
    for launches in [8, 9] {
        let mut profile = documents.open_profile().unwrap();
        expected["launches"] = launches.into();
        assert_eq!(json!(*profile), expected);
        assert!(damage(&mut profile).is_empty());
    }
}

#[test]
fn no_slip_of_one_key_drops_an_unlock() {
    let (storage, documents) = with_profile(FORMAT_1);
    documents.open_profile().unwrap();
    let format_2 = text(&storage, "profile.json");
    // 0.1.0's backup is one change behind.
    let backup_1 = FORMAT_1.replace(",\n    \"wizard\": true", "");
    let [section, name] = ["\"unlocks\"", "\"wizard\""].map(|key| {
        let start = FORMAT_1.find(key).unwrap();
        start..start + key.len()
    });
    for (file, backup) in [(FORMAT_1, &backup_1), (&format_2, &format_2)] {
        for at in 0..file.len() {
            for typed in ["", "\"", "}", ",", "x"] {
                let bad = [&file[..at], typed, &file[at + 1..]].concat();
                let (storage, documents) = with_profile(bad.clone());
                put(&storage, "backups/profile.json", &**backup);
                let profile = documents.open_profile().unwrap();
                assert!(
                    profile.is_unlocked("knight") && profile.achievement("slayer").unlocked,
                    "{bad}"
                );
                // In format 1, these two keys are the only record of the last unlock.
                let is_renamed = file == FORMAT_1 && (section.contains(&at) || name.contains(&at));
                assert!(profile.is_unlocked("wizard") || is_renamed, "{bad}");
                profile.flush().unwrap();
            }
        }
    }
}

#[test]
fn edits_take_effect_and_comments_stay() {
    let (storage, documents) = with_profile(FORMAT_1);
    documents
        .open_profile()
        .unwrap()
        .update(|it| (it.count("kills", 5.0), it.advance("miner", 40, 100)))
        .unwrap();
    let edited = text(&storage, "profile.json")
        .replace("\"wizard\": true", "\"wizard\": false, \"rogue\": true, // a gift")
        .replace("\"progress\": 40", "\"progress\": 4")
        .replace("\"kills\": 5.0", "\"kills\": 2")
        .replace("61.25", "\"fast\"")
        .replacen('{', "{ // Mine.\n  \"mod\": 1,", 1);
    put(&storage, "profile.json", edited);
    let mut profile = documents.open_profile().unwrap();
    assert!(damage(&mut profile)[0].contains("statistics.best time"));
    assert_eq!(profile.unknown_keys(), ["mod"]);
    profile.update(|it| (it.count("kills", 1.0), it.advance("miner", 1, 100))).unwrap();
    drop(profile);

    let profile = documents.open_profile().unwrap();
    assert!(profile.is_unlocked("rogue") && !profile.is_unlocked("wizard"));
    assert_eq!((profile.statistic("kills"), profile.statistic("best time")), (3.0, 61.25));
    assert_eq!(profile.achievement("miner").progress, 5);
    let text = text(&storage, "profile.json");
    assert!(
        ["// Mine.", "// a gift", "\"mod\": 1"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
fn the_game_can_reset_the_profile() {
    let (_, documents) = with_profile(FORMAT_1);
    let mut profile = documents.open_profile().unwrap();
    profile.update(|it| (it.count("kills", 5.0), it.advance("miner", 100, 100))).unwrap();
    profile.update(|it| *it = Profile::default()).unwrap();
    drop(profile);
    let mut profile = documents.open_profile().unwrap();
    assert!(!profile.is_unlocked("knight") && profile.statistic("kills") == 0.0);
    assert!(profile.achievements().all(|(_, state)| state == Achievement::default()));
    assert!(profile.update(|it| it.record_lowest("best time", 99.0)).unwrap());
    assert!(profile.update(|it| it.advance("miner", 100, 100)).unwrap());
}

#[test]
fn copies_that_run_at_once_add_up() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Documents::in_dir(folder.path()).unwrap().open_profile().unwrap();
    std::thread::scope(|scope| {
        for copy in 0..3 {
            scope.spawn(move || {
                let mut profile = open();
                for round in 0..10 {
                    profile
                        .update(|it| (it.count("kills", 1.0), it.advance("miner", 2, 100)))
                        .unwrap();
                    profile
                        .update(|it| it.record_lowest("time", f64::from(50 + copy - round)))
                        .unwrap();
                    // A write that loses too many races in a row is made again.
                    wait_until("the profile is written", || match profile.flush() {
                        Ok(()) => true,
                        Err(error) if error.kind() == ErrorKind::Conflict => false,
                        Err(error) => panic!("{error}"),
                    });
                }
            });
        }
    });
    let profile = open();
    assert_eq!((profile.launches(), profile.achievement("miner").progress), (4, 60));
    assert_eq!((profile.statistic("kills"), profile.statistic("time")), (30.0, 41.0));
}

#[test]
fn a_copy_that_cannot_write_opens_and_catches_up_later() {
    let (storage, documents) = with_profile(FORMAT_1);
    storage.set_quota(Some(0));
    let mut profile = documents.open_profile().unwrap();
    assert!(profile.is_unlocked("knight"));
    profile.update(|it| it.count("kills", 2.0)).unwrap();
    assert_eq!(kind(profile.flush()), ErrorKind::Full);

    storage.set_quota(None);
    documents.open_profile().unwrap().update(|it| it.count("kills", 3.0)).unwrap();
    profile.flush().unwrap();
    assert!(changes(&mut profile).contains(&"launches".to_owned()));
    assert_eq!((profile.launches(), profile.statistic("kills")), (9, 5.0));
}

#[test]
fn a_storage_that_cannot_be_read_is_not_taken_for_an_empty_profile() {
    let (storage, documents) = with_profile(FORMAT_1);
    storage.set_status(Status { availability: Availability::Unavailable, account: None });
    assert_eq!(kind(documents.open_profile()), ErrorKind::Unavailable);
}

#[test]
fn a_guests_profile_is_joined_once() {
    let (guest, documents) = with_profile("{}");
    documents
        .open_profile()
        .unwrap()
        .update(|it| (it.unlock("rogue"), it.count("kills", 2.0)))
        .unwrap();
    let (storage, documents) = with_profile(FORMAT_1);
    put(&storage, "profile-guest.json", text(&guest, "profile.json"));
    for launches in [9, 10] {
        let profile = documents.open_profile().unwrap();
        assert!(profile.is_unlocked("rogue") && profile.is_unlocked("knight"));
        assert_eq!((profile.launches(), profile.statistic("kills")), (launches, 2.0));
    }
}
