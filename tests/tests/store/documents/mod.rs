//! Settings and the profile. The profile's merge through a cloud is proven beside its code.

mod editing;
mod profile;
mod recovery;
mod versions;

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

fn text(storage: &MemoryStorage, key: &str) -> String {
    String::from_utf8(storage.contents()[key].to_vec()).unwrap()
}

fn recovering() -> DocumentOptions {
    DocumentOptions::default().recover()
}

/// The message of each `Recovered` event.
fn damage<T>(document: &mut Document<T>) -> Vec<String> {
    let mut messages = Vec::new();
    for event in document.events() {
        if let DocumentEvent::Recovered(error) = event {
            messages.push(error.to_string());
        }
    }
    messages
}

fn is_kept(storage: &MemoryStorage, original: &[u8]) -> bool {
    storage.contents().iter().any(|(key, bytes)| key.starts_with("kept/") && bytes == original)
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
