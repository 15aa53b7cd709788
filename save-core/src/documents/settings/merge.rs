//! Carries the game's changes into a file's JSON, and leaves the rest of it alone.

use serde_json::{Map, Value as Json};

use crate::json_text::at_mut;

/// A key that the game's type does not write: a mod's, a later release's or a misspelt one.
pub(super) struct UnknownKey {
    pub path: Vec<String>,
    value: Json,
}

/// Makes in `file` the changes that lead from `old` to `new`.
pub(super) fn apply(file: &mut Json, old: &Json, new: &Json) {
    if old == new {
        return;
    }
    match (file, old, new) {
        (Json::Object(file), Json::Object(old), Json::Object(new)) => {
            apply_to_members(file, old, new);
        }
        (Json::Array(file), Json::Array(old), Json::Array(new)) if file.len() == old.len() => {
            *file = apply_to_items(file, old, new);
        }
        (file, _, new) => *file = new.clone(),
    }
}

fn apply_to_members(
    file: &mut Map<String, Json>,
    old: &Map<String, Json>,
    new: &Map<String, Json>,
) {
    for key in old.keys() {
        if !new.contains_key(key) {
            file.remove(key);
        }
    }
    for (key, new) in new {
        match (file.get_mut(key), old.get(key)) {
            (_, Some(old)) if old == new => {}
            (Some(file), Some(old)) => apply(file, old, new),
            // Another copy of the game has added the same key meanwhile.
            (Some(file), None) if file.is_object() => apply(file, &Json::Object(Map::new()), new),
            _ => {
                file.insert(key.clone(), new.clone());
            }
        }
    }
}

/// An item that moves takes its unknown keys along, and one that is edited in place keeps them.
fn apply_to_items(file: &[Json], old: &[Json], new: &[Json]) -> Vec<Json> {
    // Each item that the file spells differently from the game, in both spellings.
    let annotated: Vec<_> = old.iter().zip(file).filter(|(old, file)| old != file).collect();
    let mut merged = Vec::new();
    for (index, item) in new.iter().enumerate() {
        if old.get(index) == Some(item) {
            merged.push(file[index].clone());
        } else if let Some(&(_, moved)) = annotated.iter().find(|(old, _)| *old == item) {
            merged.push(moved.clone());
        } else if old.len() == new.len() && old[index] != file[index] && !new.contains(&old[index])
        {
            let mut edited = file[index].clone();
            apply(&mut edited, &old[index], item);
            merged.push(edited);
        } else {
            merged.push(item.clone());
        }
    }
    merged
}

/// The keys of `file` that are not in `known`.
pub(super) fn unknown(file: &Json, known: &Json) -> Vec<UnknownKey> {
    let mut found = Vec::new();
    find_unknown(file, known, &mut Vec::new(), &mut found);
    found
}

fn find_unknown(file: &Json, known: &Json, path: &mut Vec<String>, found: &mut Vec<UnknownKey>) {
    match (file, known) {
        (Json::Object(file), Json::Object(known)) => {
            for (key, value) in file {
                path.push(key.clone());
                match known.get(key) {
                    Some(known) => find_unknown(value, known, path, found),
                    None => found.push(UnknownKey { path: path.clone(), value: value.clone() }),
                }
                path.pop();
            }
        }
        (Json::Array(file), Json::Array(known)) => {
            for (index, (file, known)) in file.iter().zip(known).enumerate() {
                path.push(index.to_string());
                find_unknown(file, known, path, found);
                path.pop();
            }
        }
        _ => {}
    }
}

/// `json` with each `unknown` key that is free and that the type `accepts` there.
/// One whose object is gone has no place left.
pub(super) fn with_unknown(
    mut json: Json,
    unknown: Vec<UnknownKey>,
    accepts: impl Fn(&Json) -> bool,
) -> Json {
    for UnknownKey { mut path, value } in unknown {
        let mut tried = json.clone();
        if let Some(key) = path.pop()
            && let Some(Json::Object(members)) = at_mut(&mut tried, &path)
        {
            members.entry(key).or_insert(value);
            if accepts(&tried) {
                json = tried;
            }
        }
    }
    json
}
