use std::collections::BTreeMap;

use save_hecs::store::{Achievement, Document, DocumentEvent, DocumentOptions, Documents, Json};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Settings {
    audio: Audio,
    #[serde(alias = "fps")]
    frame_rate: u32,
    keys: BTreeMap<String, String>,
    outputs: Vec<Audio>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Audio {
    volume: f32,
    muted: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let keys = BTreeMap::from([("jump".into(), "space".into())]);
        Self { audio: Audio { volume: 0.8, muted: false }, frame_rate: 60, keys, outputs: vec![] }
    }
}

fn holding(text: impl Into<Vec<u8>>) -> (MemoryStorage, Documents) {
    let storage = MemoryStorage::new();
    put(&storage, "settings.json", text);
    (storage.clone(), Documents::new(storage))
}

fn open(documents: &Documents) -> Result<Document<Settings>> {
    documents.open("settings")
}

fn file(storage: &MemoryStorage, key: &str) -> Json {
    serde_json::from_slice(&storage.contents()[key]).unwrap()
}

fn changes<T>(document: &mut Document<T>) -> Vec<String> {
    let path = |event| match event {
        DocumentEvent::Changed(path) => path,
        other => panic!("{other:?}"),
    };
    document.events().map(path).collect()
}

#[test]
fn the_first_run_writes_defaults_and_a_change_is_saved_and_told() {
    let folder = tempfile::tempdir().unwrap();
    let text = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let documents = Documents::in_dir(folder.path()).unwrap();
    let mut settings = open(&documents).unwrap();
    let defaults = text("settings.json");
    assert!(defaults.contains("\n    \"volume\": 0.8\n"), "{defaults}");

    settings.update(|settings| settings.frame_rate = 60).unwrap();
    assert!(changes(&mut settings).is_empty());
    settings.update(|settings| settings.audio.muted = true).unwrap();
    settings.flush().unwrap();
    assert_eq!(text("backups/settings.json"), defaults);
    for rate in 0..=500 {
        settings.update(|settings| settings.frame_rate = rate).unwrap();
    }
    assert_eq!(changes(&mut settings), ["audio.muted", "frame_rate"]);
    drop(settings);
    assert_eq!(open(&documents).unwrap().frame_rate, 500);
}

#[test]
fn dotted_paths_get_and_set_what_fits() {
    let mut settings = open(&Documents::new(MemoryStorage::new())).unwrap();
    settings.set("audio.volume", 0.25).unwrap();
    settings.set("keys.fire", "ctrl").unwrap();
    assert_eq!((settings.audio.volume, &*settings.keys["fire"]), (0.25, "ctrl"));
    assert_eq!(settings.get("audio.volume").unwrap(), Some(0.25));
    assert_eq!(settings.get::<u8>("audio.bass").unwrap(), None);
    assert_eq!(kind(settings.get::<bool>("audio.volume")), ErrorKind::Mismatch);

    let before = settings.clone();
    for path in ["audio.volme", "audio.volume.x", "outputs.0.volume"] {
        assert_eq!(kind(settings.set(path, 1)), ErrorKind::NotFound);
    }
    assert_eq!(settings.set("frame_rate", -1).unwrap_err().field().unwrap(), "frame_rate");
    assert_eq!(kind(settings.update(|it| it.audio.volume = f32::NAN)), ErrorKind::Unsavable);
    assert_eq!(kind(settings.set("audio.volume", f32::NAN)), ErrorKind::Unsavable);
    assert_eq!(*settings, before);
}

#[test]
fn unknown_keys_and_edits_made_meanwhile_stay() {
    let output = |volume: f32| json!({"volume": volume, "muted": false, "note": volume});
    let edited = json!({"mod": {"x": 1}, "audio": {"bass": 3}, "keys": {"duck": "c"}, "outputs": [output(1.0), output(2.0)]});
    let (storage, documents) = holding(edited.to_string());
    let mut settings = open(&documents).unwrap();
    assert_eq!(settings.unknown_keys(), ["audio.bass", "mod", "outputs.0.note", "outputs.1.note"]);
    assert_eq!((settings.audio.volume, settings.frame_rate, settings.keys.len()), (0.8, 60, 1));

    edit(&storage, "settings.json", |text| drop(text.splice(1..1, *br#""frame_rate": 144,"#)));
    settings.update(|it| (it.audio.muted = true, it.keys.clear(), it.outputs.remove(0))).unwrap();
    settings.flush().unwrap();
    settings.set("outputs.0.muted", true).unwrap();
    settings.flush().unwrap();
    let outputs = json!([{"volume": 2.0, "muted": true, "note": 2.0}]);
    let expected = json!({"mod": {"x": 1}, "audio": {"bass": 3, "muted": true}, "frame_rate": 144, "keys": {}, "outputs": outputs});
    assert_eq!(file(&storage, "settings.json"), expected);
}

#[test]
fn a_renamed_key_is_not_written_twice() {
    let (storage, documents) = holding(r#"{"fps": 30, "mod": 1}"#);
    open(&documents).unwrap().update(|settings| settings.frame_rate += 1).unwrap();
    assert_eq!(open(&documents).unwrap().frame_rate, 31);
    assert_eq!(file(&storage, "settings.json")["mod"], 1);
}

#[test]
fn a_file_reads_as_editors_leave_it() {
    let text = "\u{feff}{\r\n\t\"frame_rate\": 120.0,\r\n\t\"audio\": {\"volume\": 1}\r\n}";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let (storage, documents) = holding(bytes);
        let settings = open(&documents).unwrap();
        assert_eq!((settings.frame_rate, settings.audio.volume), (120, 1.0));
        assert_eq!(storage.contents()["settings.json"], bytes, "opening alone rewrites nothing");
    }
}

#[test]
fn a_typo_gives_its_line_and_leaves_the_file() {
    use ErrorKind::*;
    for (typo, expected) in [
        (&b"\"frame_rate\": 6o"[..], Syntax),
        (b"\"keys\": {}", Syntax),
        (b"\"name\": \"Ren\xe9\"", Syntax),
        (b"\"frame_rate\": 59.5", Mismatch),
        (b"\"audio\": {\"muted\": \"no\"}", Mismatch),
        (b"\"outputs\": [{\"muted\": true}]", Mismatch),
        (b"\"$version\": 0", Mismatch),
    ] {
        let text = [b"{\n\"keys\": {},\n", typo, b",\n\"x\": 1\n}"].concat();
        let (storage, documents) = holding(text.clone());
        let error = open(&documents).unwrap_err();
        assert_eq!(error.kind(), expected, "{error}");
        assert!(
            error.message().starts_with("settings.json") && error.message().contains("line 3"),
            "{error}"
        );
        assert_eq!(storage.contents().into_values().collect::<Vec<_>>(), [text]);
    }
}

#[test]
fn a_change_waits_until_a_typo_made_meanwhile_is_mended() {
    let (storage, documents) = holding("{}");
    let mut settings = open(&documents).unwrap();
    put(&storage, "settings.json", "{oops");
    settings.set("frame_rate", 30).unwrap();
    assert_eq!(kind(settings.flush()), ErrorKind::Syntax);
    assert!(settings.events().any(|event| matches!(event, DocumentEvent::SaveFailed(_))));
    assert_eq!(storage.contents()["settings.json"], "{oops");
    put(&storage, "settings.json", r#"{"mod": 1}"#);
    settings.flush().unwrap();
    assert_eq!(file(&storage, "settings.json"), json!({"frame_rate": 30, "mod": 1}));
}

#[test]
fn migrations_run_once_and_keep_the_original() {
    #[derive(Serialize, Deserialize)]
    struct V1 {
        percent: u8,
    }
    let options = DocumentOptions::default()
        .step(|old: V1| json!({"audio": {"volume": f64::from(old.percent) / 100.0}}))
        .json_step(|json| {
            json["frame_rate"] = 30.into();
            Ok(())
        });
    let original = r#"{"percent": 50, "mod": 1}"#;
    let (storage, documents) = holding(original);
    for _ in 0..2 {
        let settings = documents.open_with::<Settings>("settings", options.clone()).unwrap();
        assert_eq!((settings.audio.volume, settings.frame_rate), (0.5, 30));
        let expected = json!({"$version": 3, "audio": {"volume": 0.5}, "frame_rate": 30, "mod": 1});
        assert_eq!(file(&storage, "settings.json"), expected);
    }
    let before = storage.contents();
    assert!(before.iter().any(|(key, bytes)| key.starts_with("kept/") && bytes == original));

    let failing = options.json_step(|_| panic!("a bug"));
    assert_eq!(kind(documents.open_with::<Settings>("settings", failing)), ErrorKind::Migration);
    assert_eq!(storage.contents(), before);
}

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
