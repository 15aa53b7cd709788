//! A typed value that follows the game's changes to its file.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::file::File;
use super::writer::{WriteChanges, Writer};
use crate::json_text::to_exact_json;
use crate::json_text::{self, at};
use crate::storage::block_on;
use crate::{Error, ErrorKind, Result};

/// A value that is saved in the background whenever it changes. It reads as a `&T`.
///
/// Only what the game changes is written, so comments, unknown keys and edits that were
/// made meanwhile stay in the file. Dropping it waits for the last write, except on wasm.
pub struct Document<T> {
    value: T,
    /// `value` as JSON.
    json: Json,
    unknown_keys: Vec<String>,
    changed: BTreeSet<String>,
    file: File,
    backing: Arc<dyn Backing<T>>,
    writer: Arc<Writer>,
}

/// What stands between a [`Document`]'s value and its file.
pub(super) trait Backing<T>: WriteChanges {
    /// Takes note of a change by the game, for the next write. `json` is `new` as JSON.
    fn record(&self, old: &T, new: &mut T, json: &Json);

    /// Whether the file may have gained something that a write would bring back. Asked every frame.
    fn is_file_newer(&self) -> bool {
        false
    }

    /// The value, also as JSON, with the changes by others that writes have found in the file.
    fn take_news(&self) -> Option<(T, Json)> {
        None
    }
}

/// What reading a document's file gave.
pub(super) struct Opened<T> {
    pub file: File,
    pub value: T,
    pub unknown_keys: Vec<String>,
    pub damage: Vec<Error>,
}

/// What has happened to a [`Document`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum DocumentEvent {
    /// The value at this dotted path changed, through the game or, in the profile, a merge.
    Changed(String),
    /// A write failed. The next change or flush tries it again.
    SaveFailed(Error),
    /// The file had this damage, and was repaired.
    Recovered(Error),
}

impl<T: Clone + Serialize + DeserializeOwned> Document<T> {
    pub(super) async fn start(
        backing: Arc<impl Backing<T> + 'static>,
        opened: Opened<T>,
    ) -> Result<Self> {
        let Opened { file, value, unknown_keys, damage } = opened;
        let json = to_exact_json(&value)?;
        let writer = Writer::start(backing.clone(), damage).await;
        Ok(Self { value, json, unknown_keys, changed: BTreeSet::new(), file, backing, writer })
    }

    /// Changes the value, starts to save it if it now differs, and returns what `change` does.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsavable`] if JSON cannot hold the result, which is then undone.
    pub fn update<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        self.catch_up();
        self.apply(change)
    }

    fn apply<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        let mut value = self.value.clone();
        let outcome = change(&mut value);
        let json = to_exact_json(&value).map_err(|error| self.file.named(error))?;
        if json != self.json {
            self.backing.record(&self.value, &mut value, &json);
            self.writer.request();
        }
        self.replace(value, json);
        Ok(outcome)
    }

    /// The value at a dotted path such as `audio.volume` or `recent.0`, if there is one.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Mismatch`] if it is not a `V`.
    pub fn get<V: DeserializeOwned>(&self, path: &str) -> Result<Option<V>> {
        let steps: Vec<&str> = path.split('.').collect();
        let Some(found) = at(&self.json, &steps) else { return Ok(None) };
        let value = json_text::decode(found, &Json::Null);
        value.map(Some).map_err(|error| self.file.named(error.in_field(path)))
    }

    /// Sets the value at a dotted path, as [`Self::update`] would.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if `T` has no such place, and [`ErrorKind::Mismatch`] if
    /// the value does not fit there. Nothing changes then.
    pub fn set(&mut self, path: &str, value: impl Serialize) -> Result<()> {
        self.catch_up();
        let changed = to_json(&value).and_then(|value| self.with_value_at(path, value));
        let changed = changed.map_err(|error| self.file.named(error))?;
        self.apply(|value| *value = changed)
    }

    fn with_value_at(&self, path: &str, value: Json) -> Result<T> {
        let no_place = Error::new(ErrorKind::NotFound, "there is no such setting").in_field(path);
        let steps: Vec<&str> = path.split('.').collect();
        let is_null = value.is_null();
        let mut json = self.json.clone();
        let Some(place) = make_place(&mut json, &steps) else { return Err(no_place) };
        *place = value;
        let changed: T = json_text::decode(&json, &Json::Null)?;

        // serde passes over a key that it does not know, so look whether it took. A known one can
        // be absent as well, if it is skipped when it is `None` or has its default.
        let is_known = at(&to_exact_json(&changed)?, &steps).is_some()
            || at(&self.json, &steps).is_some()
            || is_null;
        if is_known { Ok(changed) } else { Err(no_place) }
    }
}

/// The value that `steps` lead to. Objects get the keys that they lack.
fn make_place<'a>(mut json: &'a mut Json, steps: &[&str]) -> Option<&'a mut Json> {
    for &step in steps {
        json = match json {
            Json::Array(items) => items.get_mut(step.parse::<usize>().ok()?)?,
            Json::Object(_) | Json::Null => &mut json[step],
            _ => return None,
        };
    }
    Some(json)
}

fn to_json(value: &impl Serialize) -> Result<Json> {
    let text =
        serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::Unsavable, error))?;
    let json = json_text::parse(&text)?;
    // A true null takes postcard at most a byte, and a number more.
    if json.is_null() && postcard::to_stdvec(value).is_ok_and(|bytes| bytes.len() > 1) {
        return Err(Error::new(ErrorKind::Unsavable, "JSON has no NaN or infinity"));
    }
    Ok(json)
}

/// Adds the dotted path of each value that differs.
fn add_changed_paths(old: &Json, new: &Json, path: &str, changed: &mut BTreeSet<String>) {
    if old == new {
        return;
    }
    let (Json::Object(old), Json::Object(new)) = (old, new) else {
        changed.insert(path.to_owned());
        return;
    };
    for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
        let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
        if let (Some(old), Some(new)) = (old.get(key), new.get(key)) {
            add_changed_paths(old, new, &path, changed);
        } else {
            changed.insert(path);
        }
    }
}

impl<T> Document<T> {
    /// What has happened since the last call. A path that changed often is given once.
    ///
    /// The profile also takes in what other devices and copies of the game have added.
    pub fn events(&mut self) -> impl Iterator<Item = DocumentEvent> + use<T> {
        self.catch_up();
        let repaired = self.writer.take_repaired().into_iter().map(DocumentEvent::Recovered);
        let changed = std::mem::take(&mut self.changed).into_iter().map(DocumentEvent::Changed);
        let failed = self.writer.take_failure().map(DocumentEvent::SaveFailed);
        repaired.chain(changed).chain(failed)
    }

    fn catch_up(&mut self) {
        self.ask_for_news();
        if let Some((value, json)) = self.backing.take_news() {
            self.replace(value, json);
        }
    }

    fn ask_for_news(&self) {
        if self.backing.is_file_newer() {
            self.writer.request();
        }
    }

    fn replace(&mut self, value: T, json: Json) {
        add_changed_paths(&self.json, &json, "", &mut self.changed);
        self.value = value;
        self.json = json;
    }

    /// The dotted paths in the file, when it was opened, that `T` does not write:
    /// a misspelt setting, or one of a mod or a later release.
    pub fn unknown_keys(&self) -> &[String] {
        &self.unknown_keys
    }

    /// Waits until every change is durable.
    ///
    /// # Errors
    ///
    /// That of the storage, or of a typo that has been made in the file since it was opened.
    pub fn flush(&self) -> Result<()> {
        block_on(self.flush_async())
    }

    /// [`Self::flush`] for any storage, the browser's included.
    pub async fn flush_async(&self) -> Result<()> {
        self.ask_for_news();
        self.writer.flush().await
    }
}

impl<T> Deref for Document<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Document<T> {
    fn drop(&mut self) {
        // The writer logs a failure. On wasm it goes on after this returns.
        let _ = block_on(self.writer.flush());
    }
}

impl<T: fmt::Debug> fmt::Debug for Document<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Document").field(&self.value).finish()
    }
}
