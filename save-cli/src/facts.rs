//! What the front of a save says, in words.

use std::time::Duration;

use indicatif::HumanBytes;
use save_core::file::{Lineage, Meta};
use save_core::summary::Summary;

use crate::sizes;

pub fn lowercase(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

pub fn saved_at(meta: &Meta) -> String {
    meta.saved_at.map(|at| humantime::format_rfc3339_seconds(at).to_string()).unwrap_or_default()
}

pub fn play_time(meta: &Meta) -> String {
    humantime::format_duration(Duration::from_secs(meta.play_time.as_secs())).to_string()
}

/// The name and value of each fact that the file states.
pub fn of_file(summary: &Summary) -> Vec<(String, String)> {
    let meta = &summary.meta;
    let mut file = lowercase(summary.format);
    if summary.encrypted {
        file += ", encrypted";
    }
    file += &format!(", {}", HumanBytes(summary.bytes));
    if !meta.packs.is_empty() {
        file += &format!("; packs: {}, of {}", meta.packs.len(), HumanBytes(sizes::of_packs(meta)));
    }
    let Lineage { playthrough, revision, automatic, permadeath, .. } = meta.lineage;
    let mut game = playthrough.to_string();
    for (is_set, flag) in [(automatic, ", automatic"), (permadeath, ", permadeath")] {
        game += if is_set { flag } else { "" };
    }
    let is_stamped = revision.run != 0;
    let facts = [
        ("file", Some(file)),
        ("name", Some(meta.name.clone())),
        ("scene", Some(meta.scene.clone())),
        ("saved at", Some(saved_at(meta))),
        ("play time", Some(play_time(meta))),
        ("game version", Some(meta.game_version.clone())),
        ("data version", Some(meta.data_version.to_string())),
        ("thumbnail", meta.thumbnail.as_ref().map(|it| HumanBytes(it.len() as u64).to_string())),
        ("playthrough", is_stamped.then_some(game)),
        ("revision", is_stamped.then(|| revision.to_string())),
    ];
    let stated = |(name, value): (&str, Option<String>)| {
        Some((name.to_owned(), value.filter(|value| !value.is_empty())?))
    };
    facts.into_iter().filter_map(stated).collect()
}

/// The game's own fields, likewise.
pub fn of_fields(meta: &Meta) -> Vec<(String, String)> {
    meta.fields.iter().map(|(name, json)| (format!("field {name}"), json.to_owned())).collect()
}
