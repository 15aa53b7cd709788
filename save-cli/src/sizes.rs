//! Where the bytes of a save go, by key and by scene.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use save_core::baseline::Template;
use save_core::diff::scene_of;
use save_core::file::Meta;
use save_core::snapshot::{ColumnInfo, Role};
use save_core::summary::Summary;

use crate::facts::lowercase;

/// One key over all sections.
#[derive(Default)]
pub struct KeySize {
    pub title: String,
    /// As `--only` takes it. What belongs to no key has none.
    pub key: Option<String>,
    pub values: u64,
    pub bytes: u64,
    pub unpacked: u64,
    shapes: BTreeSet<String>,
}

impl KeySize {
    /// Each section has the shape of its own values, and the longest tells most.
    pub fn shape(&self) -> String {
        let longest = self.shapes.iter().max_by_key(|shape| shape.len());
        match (longest, self.shapes.len()) {
            (None, _) => String::new(),
            (Some(shape), 1) => shape.clone(),
            (Some(shape), count) => format!("{shape} (one of {count})"),
        }
    }
}

/// A stored scene with its data.
#[derive(Default)]
pub struct SceneSize<'a> {
    pub name: &'a str,
    pub entities: u64,
    pub bytes: u64,
    pub unpacked: u64,
}

/// The bytes of all sections, which shares are taken of.
pub fn total(summary: &Summary) -> u64 {
    summary.sections.iter().map(|section| section.bytes).sum()
}

pub fn of_packs(meta: &Meta) -> u64 {
    meta.packs.iter().fold(0, |sum, pack| pack.size.saturating_add(sum))
}

/// A key, with its version and role unless those are the usual ones.
pub fn title(key: &str, ColumnInfo { role, version, .. }: &ColumnInfo) -> String {
    let role =
        if *role == Role::Component { String::new() } else { format!(" ({})", lowercase(role)) };
    let version = if *version > 1 { format!(" v{version}") } else { String::new() };
    format!("{key}{version}{role}")
}

/// The largest first, and among them the bytes that belong to no key.
pub fn by_key(summary: &Summary) -> Vec<KeySize> {
    let mut by_title = BTreeMap::<String, KeySize>::new();
    for column in summary.sections.iter().flat_map(|section| &section.columns) {
        // Each scene has a baseline under a key of its own, and there may be thousands.
        let key = match Template::of_column(&column.info) {
            Some(Template::Scene(_)) => Template::Scene("*".into()).baseline_key(),
            _ => column.info.key.clone(),
        };
        let title = title(&key, &column.info);
        let new = || KeySize { title: title.clone(), key: Some(key), ..KeySize::default() };
        let size = by_title.entry(title.clone()).or_insert_with(new);
        size.values += column.values;
        size.bytes += column.bytes;
        size.unpacked = size.unpacked.saturating_add(column.unpacked);
        size.shapes.insert(column.shape.to_string());
    }
    let mut keys = Vec::from_iter(by_title.into_values());
    let bytes = total(summary).saturating_sub(keys.iter().map(|key| key.bytes).sum());
    keys.push(KeySize { title: "(handles and index)".to_owned(), bytes, ..KeySize::default() });
    keys.sort_by_key(|key| Reverse(key.bytes));
    keys
}

/// The largest first.
pub fn by_scene(summary: &Summary) -> Vec<SceneSize<'_>> {
    let mut by_name = BTreeMap::<&str, SceneSize<'_>>::new();
    for section in &summary.sections {
        let Some(name) = section.name.as_deref().map(scene_of) else { continue };
        let size = by_name.entry(name).or_insert(SceneSize { name, ..SceneSize::default() });
        size.entities += u64::from(section.entities);
        size.bytes += section.bytes;
        for column in &section.columns {
            size.unpacked = size.unpacked.saturating_add(column.unpacked);
        }
    }
    let mut scenes = Vec::from_iter(by_name.into_values());
    scenes.sort_by_key(|scene| Reverse(scene.bytes));
    scenes
}
