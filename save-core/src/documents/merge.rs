//! Carries the game's changes into a file, and leaves the rest of the file alone.

use std::collections::BTreeSet;

use super::{Json, json};

/// A key that the game's type does not write, with the path to it and its value.
pub(super) type Unknown = (Vec<String>, Json);

/// Makes in `file` the changes that lead from `old` to `new`.
pub(super) fn apply(file: &mut Json, old: &Json, new: &Json) {
    match (file, old, new) {
        _ if old == new => {}
        (Json::Object(file), Json::Object(old), Json::Object(new)) => {
            file.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
            for (key, new) in new.iter().filter(|&(key, new)| old.get(key) != Some(new)) {
                match (file.get_mut(key), old.get(key)) {
                    (Some(file), Some(old)) => apply(file, old, new),
                    // Another process added the same key.
                    (Some(file), None) if file.is_object() => {
                        apply(file, &Json::Object(Default::default()), new)
                    }
                    _ => drop(file.insert(key.clone(), new.clone())),
                }
            }
        }
        (Json::Array(file), Json::Array(old), Json::Array(new)) if file.len() == old.len() => {
            *file = apply_to_items(file, old, new);
        }
        (file, _, new) => *file = new.clone(),
    }
}

/// An item that moves takes its unknown keys along, and one that is edited in place keeps them.
fn apply_to_items(file: &[Json], old: &[Json], new: &[Json]) -> Vec<Json> {
    let annotated: Vec<_> = old.iter().zip(file).filter(|(old, file)| old != file).collect();
    let merge_item = |(index, item): (usize, &Json)| {
        if old.get(index) == Some(item) {
            return file[index].clone();
        }
        if let Some((_, moved)) = annotated.iter().find(|(old, _)| *old == item) {
            return (*moved).clone();
        }
        let is_edit =
            old.len() == new.len() && old[index] != file[index] && !new.contains(&old[index]);
        let mut merged = if is_edit { file[index].clone() } else { return item.clone() };
        apply(&mut merged, &old[index], item);
        merged
    };
    new.iter().enumerate().map(merge_item).collect()
}

/// The keys of `file` that are not in `known`.
pub(super) fn unknown(file: &Json, known: &Json) -> Vec<Unknown> {
    let within = |step: &str, file, known| {
        let mut found = unknown(file, known);
        found.iter_mut().for_each(|(path, _)| path.insert(0, step.to_owned()));
        found
    };
    match (file, known) {
        (Json::Object(file), Json::Object(known)) => file
            .iter()
            .flat_map(|(key, value)| match known.get(key) {
                Some(known) => within(key, value, known),
                None => vec![(vec![key.clone()], value.clone())],
            })
            .collect(),
        (Json::Array(file), Json::Array(known)) => (file.iter().zip(known).enumerate())
            .flat_map(|(index, (file, known))| within(&index.to_string(), file, known))
            .collect(),
        _ => Vec::new(),
    }
}

/// `json` with each `unknown` key that is free and that the type `accepts` there.
/// One whose object is gone has no place left.
pub(super) fn with_unknown(
    mut json: Json,
    unknown: Vec<Unknown>,
    accepts: impl Fn(&Json) -> bool,
) -> Json {
    for (mut path, value) in unknown {
        let mut tried = json.clone();
        if let Some(key) = path.pop()
            && let Some(Json::Object(object)) = json::at_mut(&mut tried, &path)
        {
            object.entry(key).or_insert(value);
            if accepts(&tried) {
                json = tried;
            }
        }
    }
    json
}

/// Adds the dotted path of each value that differs.
pub(super) fn changed_paths(old: &Json, new: &Json, path: &str, changed: &mut BTreeSet<String>) {
    match (old, new) {
        _ if old == new => {}
        (Json::Object(old_map), Json::Object(new_map)) => {
            for key in
                new_map.keys().chain(old_map.keys().filter(|key| !new_map.contains_key(*key)))
            {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                match (old.get(key), new.get(key)) {
                    (Some(old), Some(new)) => changed_paths(old, new, &path, changed),
                    _ => drop(changed.insert(path)),
                }
            }
        }
        _ => drop(changed.insert(path.to_owned())),
    }
}
