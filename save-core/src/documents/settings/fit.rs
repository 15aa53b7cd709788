//! Makes a file's JSON fit the game's type: fills in what is missing, and resets what is wrong.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::Result;
use crate::json_text::to_exact_json;
use crate::json_text::{self, Misfit, at, at_mut};

/// A file with more bad values is taken to be something else. Each costs one more decoding.
const MAX_RESETS: usize = 64;

/// The game's type, known by its defaults and by what it makes of JSON.
pub(super) struct Schema {
    pub defaults: Json,
    round_trip: fn(&Json, &Json) -> Result<Json, Misfit>,
}

impl Schema {
    pub fn of<T: Default + Serialize + DeserializeOwned>() -> Result<Self> {
        Ok(Self { defaults: to_exact_json(&T::default())?, round_trip: round_trip::<T> })
    }

    /// What the type writes after it has read `file`.
    pub fn fit(&self, file: &Json) -> Result<Json, Misfit> {
        let mut fitted = (self.round_trip)(file, &self.defaults)?;

        // serde reads a missing `Option` as `None` without a word, so its default is put in here.
        let mut missing = Vec::new();
        find_missing_options(file, &fitted, &self.defaults, &mut Vec::new(), &mut missing);
        let mut filled = file.clone();
        for path in missing {
            let mut tried = filled.clone();
            self.reset(&mut tried, &path);
            // It is refused if the file has the field after all, under an alias.
            if let Ok(json) = (self.round_trip)(&tried, &self.defaults) {
                filled = tried;
                fitted = json;
            }
        }
        Ok(fitted)
    }

    /// Resets each value of `file` that does not fit, and returns what was wrong with them.
    /// `None` if that is not enough.
    pub fn repair(&self, file: &mut Json) -> Option<Vec<Misfit>> {
        let mut misfits = Vec::new();
        while let Err(misfit) = self.fit(file) {
            let path = self.narrow(file, &misfit);
            if path.is_empty() || misfits.len() == MAX_RESETS {
                return None;
            }
            self.reset(file, &path);
            misfits.push(misfit);
        }
        Some(misfits)
    }

    /// The smallest part of `file` whose reset cures `misfit`.
    fn narrow(&self, file: &Json, misfit: &Misfit) -> Vec<String> {
        let mut path = misfit.path.clone();
        // The path may end in an enum's variant, or at a value that a reset has put there.
        while !path.is_empty()
            && (at(file, &path).is_none() || at(file, &path) == at(&self.defaults, &path))
        {
            path.pop();
        }
        // Through `flatten` or a tagged enum, serde names only the object around the bad value.
        'deeper: while let Some(Json::Object(members)) = at(file, &path) {
            for key in members.keys() {
                path.push(key.clone());
                if self.is_cured_by_reset(file, &path, misfit) {
                    continue 'deeper;
                }
                path.pop();
            }
            break;
        }
        path
    }

    fn is_cured_by_reset(&self, file: &Json, path: &[String], misfit: &Misfit) -> bool {
        let mut tried = file.clone();
        self.reset(&mut tried, path);
        match self.fit(&tried) {
            Ok(_) => true,
            // Another bad value may come to light, but the reset must not have made one.
            Err(next) => {
                next.missing_field().is_none() && next.error.message() != misfit.error.message()
            }
        }
    }

    /// Gives the value at `path` its default, or removes it if it has none.
    fn reset(&self, file: &mut Json, path: &[String]) {
        let Some((step, parent)) = path.split_last() else { return };
        let default = at(&self.defaults, path).cloned();
        match (at_mut(file, parent), default) {
            (Some(Json::Object(members)), Some(default)) => {
                members.insert(step.clone(), default);
            }
            (Some(Json::Object(members)), None) => {
                members.remove(step);
            }
            (Some(Json::Array(items)), default) => {
                let Ok(index) = step.parse::<usize>() else { return };
                // An array of the default's length is likely a tuple, which needs all its items.
                let default_len = at(&self.defaults, parent).and_then(Json::as_array).map(Vec::len);
                match default {
                    Some(default) if default_len == Some(items.len()) => items[index] = default,
                    _ => drop(items.remove(index)),
                }
            }
            _ => {}
        }
    }
}

fn round_trip<T: Serialize + DeserializeOwned>(
    file: &Json,
    defaults: &Json,
) -> Result<Json, Misfit> {
    let value: T = json_text::try_decode(file, defaults)?;
    to_exact_json(&value).map_err(|error| {
        // serde reads 1e40 into an `f32` as infinity, which it then writes as `null`.
        let written = serde_json::to_value(&value).unwrap_or_default();
        let mut path = Vec::new();
        if find_lost_number(file, &written, &mut path) {
            Misfit::new(file, path, "the number is too large")
        } else {
            Misfit::new(file, path, error.message())
        }
    })
}

/// Extends `path` to a number of `file` that is `null` in `written`, if there is one.
fn find_lost_number(file: &Json, written: &Json, path: &mut Vec<String>) -> bool {
    let steps: Vec<String> = match file {
        Json::Number(_) => return written.is_null(),
        Json::Object(members) => members.keys().cloned().collect(),
        Json::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
        _ => return false,
    };
    for step in steps {
        if let (Some(file), Some(written)) = (at(file, &[&step]), at(written, &[&step])) {
            path.push(step);
            if find_lost_number(file, written, path) {
                return true;
            }
            path.pop();
        }
    }
    false
}

/// Finds the fields that `file` lacks and that came out as `None`, although their default is not.
/// A key that was removed from a map is not among them, since it is not in `fitted` either.
fn find_missing_options(
    file: &Json,
    fitted: &Json,
    defaults: &Json,
    path: &mut Vec<String>,
    missing: &mut Vec<Vec<String>>,
) {
    let (Json::Object(file), Json::Object(fitted)) = (file, fitted) else { return };
    for (key, fitted) in fitted {
        let Some(default) = defaults.get(key) else { continue };
        path.push(key.clone());
        match file.get(key) {
            Some(file) => find_missing_options(file, fitted, default, path, missing),
            None if fitted.is_null() && !default.is_null() => missing.push(path.clone()),
            None => {}
        }
        path.pop();
    }
}
