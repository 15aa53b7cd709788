//! A typed value that follows the game's changes to its file.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::source::Source;
use super::writer::Writer;
use super::{Json, json, merge};
use crate::file::to_exact_json;
use crate::storage::block_on;
use crate::{Error, ErrorKind, Result};

/// A value that is saved in the background whenever it changes. It reads as a `&T`.
///
/// Only what the game changes is written, so unknown keys and edits that were made
/// meanwhile stay in the file. Dropping it waits for the last write, except on wasm.
pub struct Document<T> {
    value: T,
    /// `value` as JSON.
    json: Json,
    unknown_keys: Vec<String>,
    recovered: Option<Error>,
    changed: BTreeSet<String>,
    writer: Arc<Writer>,
}

/// What has happened to a [`Document`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum DocumentEvent {
    /// The value at this dotted path changed.
    Changed(String),
    /// A write failed. The next change or flush tries it again.
    SaveFailed(Error),
    /// The file had this damage, and the document began from its backup or the defaults.
    Recovered(Error),
}

impl<T: Clone + Serialize + DeserializeOwned> Document<T> {
    pub(super) async fn open(source: Source) -> Result<Self> {
        let (file, recovered) = source.load().await?;
        let value: T = json::decode(&file, &source.defaults)?;
        let json = to_exact_json(&value)?;
        let unknown = merge::unknown(&file, &json).into_iter();
        let unknown_keys = unknown.map(|(path, _)| path.join(".")).collect();
        if let Some(damage) = &recovered {
            log::warn!("recovering from {damage}");
        }
        let writer = Writer::start(source, file, json.clone()).await;
        Ok(Self { value, json, unknown_keys, recovered, changed: BTreeSet::new(), writer })
    }

    /// Changes the value, starts to save it if it now differs, and returns what `change` does.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsavable`] if JSON cannot hold the result, which is then undone.
    pub fn update<R>(&mut self, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        let mut value = self.value.clone();
        let outcome = change(&mut value);
        let json = to_exact_json(&value).map_err(|error| self.writer.source.named(error))?;
        self.value = value;
        if json != self.json {
            merge::changed_paths(&self.json, &json, "", &mut self.changed);
            self.writer.submit(json.clone());
            self.json = json;
        }
        Ok(outcome)
    }

    /// The value at a dotted path such as `audio.volume` or `recent.0`, if there is one.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Mismatch`] if it is not a `V`.
    pub fn get<V: DeserializeOwned>(&self, path: &str) -> Result<Option<V>> {
        let found = json::at(&self.json, &path.split('.').collect::<Vec<_>>());
        let value = found.map(|found| json::decode(found, &Json::Null)).transpose();
        value.map_err(|error| self.writer.source.named(error.in_field(path)))
    }

    /// Sets the value at a dotted path, as [`Self::update`] would.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if `T` has no such place, and [`ErrorKind::Mismatch`] if
    /// the value does not fit there. Nothing changes then.
    pub fn set(&mut self, path: &str, value: impl Serialize) -> Result<()> {
        let changed = to_json(&value).and_then(|value| self.with_value_at(path, value));
        let changed = changed.map_err(|error| self.writer.source.named(error))?;
        self.update(|value| *value = changed)
    }

    fn with_value_at(&self, path: &str, value: Json) -> Result<T> {
        let no_place =
            || Error::new(ErrorKind::NotFound, "there is no such setting").in_field(path);
        let steps: Vec<&str> = path.split('.').collect();
        let mut json = self.json.clone();
        let place = steps.iter().try_fold(&mut json, |json, &step| match json {
            Json::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
            Json::Object(_) | Json::Null => Some(&mut json[step]),
            _ => None,
        });
        let is_null = value.is_null();
        *place.ok_or_else(no_place)? = value;
        let changed: T = json::decode(&json, &Json::Null)?;
        // serde passes over a key that it does not know, so look whether it took.
        let result = to_exact_json(&changed)?;
        if json::at(&result, &steps).is_none() && json::at(&self.json, &steps).is_none() && !is_null
        {
            return Err(no_place());
        }
        Ok(changed)
    }
}

fn to_json(value: &impl Serialize) -> Result<Json> {
    let refuse = |cause: &dyn fmt::Display| Error::new(ErrorKind::Unsavable, cause);
    let json = json::parse(&serde_json::to_string(value).map_err(|error| refuse(&error))?)?;
    // A true null takes postcard at most a byte, and a number more.
    if json.is_null() && postcard::to_stdvec(value).is_ok_and(|bytes| bytes.len() > 1) {
        return Err(refuse(&"JSON has no NaN or infinity"));
    }
    Ok(json)
}

impl<T> Document<T> {
    /// What has happened since the last call. A path that changed often is given once.
    pub fn events(&mut self) -> impl Iterator<Item = DocumentEvent> + use<T> {
        let recovered = self.recovered.take().map(DocumentEvent::Recovered);
        let changed = std::mem::take(&mut self.changed).into_iter().map(DocumentEvent::Changed);
        let failed = self.writer.take_failure().map(DocumentEvent::SaveFailed);
        recovered.into_iter().chain(changed).chain(failed)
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
        block_on(self.writer.flush())
    }

    /// [`Self::flush`] for any storage, the browser's included.
    pub async fn flush_async(&self) -> Result<()> {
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
        let _ = self.flush();
    }
}

impl<T: fmt::Debug> fmt::Debug for Document<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Document").field(&self.value).finish()
    }
}
