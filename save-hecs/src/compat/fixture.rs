//! The files in the folder. A recorded one is a plain save with the shapes as one more resource.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use save_core::codec::Value;
use save_core::codec::declared::DeclaredShape;
use save_core::file::ReadOptions;
use save_core::snapshot::Column;
use serde::{Deserialize, Serialize};

use crate::ecs::handles::HANDLES;
use crate::registry::Registry;
use crate::structure::relation::RelationFns;
use crate::{Result, Snapshot, Threads, values};

const SHAPES_KEY: &str = "$shapes";

/// What a game declared.
#[derive(Serialize, Deserialize)]
pub(super) struct Shapes {
    data_version: u32,
    /// The version and the shape of each key.
    pub types: BTreeMap<String, (u32, DeclaredShape)>,
    /// Whether they tell entities from numbers and sets from lists, as those of 0.1 do not.
    #[serde(default)]
    pub is_fine: bool,
    /// The keys of today's relations. Their type is the library's, so its changes need no fixture.
    #[serde(skip)]
    relations: Vec<String>,
}

impl Shapes {
    pub(super) fn of(registry: &Registry) -> Self {
        let mut types = BTreeMap::new();
        for entry in registry.game_entries() {
            let shape = DeclaredShape::of(&entry.value, &HANDLES);
            types.insert(entry.key.to_owned(), (entry.version, shape));
        }
        let relations = registry.entries_with::<RelationFns>();
        let relations = relations.map(|(_, entry, _)| entry.key.to_owned()).collect();
        Self { data_version: registry.data_version(), types, is_fine: true, relations }
    }

    /// Whether these recorded shapes say what `today`'s do, as far as they can.
    pub(super) fn are(&self, today: &Self) -> bool {
        let mut types = today.types.clone();
        for (key, (_, shape)) in &mut types {
            match self.types.get(key) {
                Some((_, recorded)) if today.relations.contains(key) => shape.clone_from(recorded),
                _ if !self.is_fine => *shape = shape.coarse(),
                _ => {}
            }
        }
        self.data_version == today.data_version && self.types == types
    }
}

/// The places for which a save has a value, such as `inventory 2.items[].count: u8`.
pub(super) struct Coverage(BTreeSet<String>);

impl Coverage {
    pub(super) fn of(snapshot: &Snapshot, shapes: &Shapes) -> Result<Self> {
        let mut coverage = Self(BTreeSet::new());
        for column @ Column { info, .. } in &snapshot.body(Threads::All)?.world.columns {
            let Some((_, shape)) = shapes.types.get(&info.key) else { continue };
            let (place, keys_are_fields) =
                (format!("{} {}", info.key, info.version), shape.hides_parts());
            for value in column.values(Threads::All)? {
                coverage.add(&value, &place, keys_are_fields);
            }
        }
        Ok(coverage)
    }

    fn add(&mut self, value: &Value, place: &str, keys_are_fields: bool) {
        self.0.insert(format!("{place}: {}", value.kind().name()));
        let parts: Vec<(&str, &Value)> = match value {
            Value::Struct(fields) => fields.iter().map(|(name, value)| (&**name, value)).collect(),
            Value::Variant(name, payload) => {
                vec![(name, payload.as_deref().unwrap_or(&Value::Unit))]
            }
            Value::Map(pairs) if keys_are_fields => {
                pairs.iter().map(|(key, value)| (key.as_str().unwrap_or_default(), value)).collect()
            }
            _ => value.children().map(|child| ("", child)).collect(),
        };
        for (name, part) in parts {
            self.add(part, &format!("{place}.{name}"), keys_are_fields);
        }
    }

    pub(super) fn remove(&mut self, seen: &Self) {
        self.0.retain(|place| !seen.0.contains(place));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The saves in `folder` and below, by name.
pub(super) fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with('.') || name.ends_with(".md") || name.ends_with(".txt") {
            continue;
        }
        match entry.file_type()?.is_dir() {
            true => paths.append(&mut list(&entry.path())?),
            false => paths.push(entry.path()),
        }
    }
    paths.sort();
    Ok(paths)
}

pub(super) fn read(path: &Path, options: &ReadOptions) -> Result<(Snapshot, Option<Shapes>)> {
    // What is recorded is never encrypted, whatever else is in the folder.
    let options = ReadOptions { allow_unencrypted: true, ..options.clone() };
    let snapshot = Snapshot::from_bytes_with(std::fs::read(path)?, &options)?;
    let shapes = values::get_own(&snapshot.body(Threads::All)?.world, SHAPES_KEY)?;
    Ok((snapshot, shapes))
}

/// Adds a fixture. Its name has a hash, so that those of two branches never collide.
pub(super) fn record(
    folder: &Path,
    sample: &Snapshot,
    shapes: &Shapes,
    others: &[PathBuf],
) -> Result<PathBuf> {
    let mut body = sample.body(Threads::All)?.clone();
    values::put_own(&mut body.world, SHAPES_KEY, values::encode_one(shapes)?)?;
    let bytes = Snapshot::from_body(sample.meta().clone(), body).to_bytes()?;
    let number =
        |path: &PathBuf| path.file_name()?.to_str()?.split_once('-')?.0.parse::<u16>().ok();
    let next = u32::from(others.iter().filter_map(number).max().unwrap_or_default()) + 1;
    let hash = twox_hash::XxHash3_64::oneshot(&bytes) as u32;
    let path = folder.join(format!("{next:03}-{hash:08x}.save"));
    std::fs::create_dir_all(folder)?;
    std::fs::File::create_new(&path)?.write_all(&bytes)?;
    Ok(path)
}
