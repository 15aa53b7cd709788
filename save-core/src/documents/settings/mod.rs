//! A document of the game's own type, such as its settings.
//!
//! `source` finds the file for this version of the game, and reads, migrates and writes it.
//! `fit` makes its JSON fit the type. A write reads the file again and, through `merge`, changes
//! only what the game has changed since the last one, so that others' edits stay.

mod fit;
mod merge;
mod options;
mod source;

use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub use options::DocumentOptions;
use source::{Contents, Source};

use super::document::{Backing, Document, Opened};
use super::file::{File, retry_conflicts};
use super::writer::WriteChanges;
use crate::json_text::to_exact_json;
use crate::parallel::lock;
use crate::storage::Pending;
use crate::{Error, Result, json_text};

struct OpenSettings {
    source: Source,
    state: Mutex<SettingsState>,
}

#[derive(Clone)]
struct SettingsState {
    /// The file as last seen, to stand in if it is deleted or ruined while the game runs.
    last_good: Contents,
    /// The game's value as of the last write that succeeded.
    written: Json,
    /// The game's value now.
    wanted: Json,
}

#[cfg_attr(target_family = "wasm", expect(clippy::arc_with_non_send_sync))]
pub(super) async fn open<T>(file: File, options: DocumentOptions) -> Result<Document<T>>
where
    T: Clone + Default + Serialize + DeserializeOwned,
{
    let source = Source::new::<T>(file.clone(), options)?;
    let (contents, damage) = source.load().await?;
    let value: T = json_text::decode(&source.fit(&contents.json)?, &Json::Null)?;
    let json = to_exact_json(&value)?;
    let unknown = merge::unknown(&contents.json, &json);
    let unknown_keys = unknown.iter().map(|key| key.path.join(".")).collect();
    let state = SettingsState { last_good: contents, written: json.clone(), wanted: json };
    let backing = Arc::new(OpenSettings { source, state: Mutex::new(state) });
    Document::start(backing, Opened { file, value, unknown_keys, damage }).await
}

impl<T> Backing<T> for OpenSettings {
    fn record(&self, _old: &T, _new: &mut T, json: &Json) {
        lock(&self.state).wanted = json.clone();
    }
}

impl WriteChanges for OpenSettings {
    fn write_changes(&self) -> Pending<'_, Vec<Error>> {
        Box::pin(async {
            let SettingsState { last_good, written, wanted } = lock(&self.state).clone();
            let (contents, damage) =
                retry_conflicts(|| self.source.store(&last_good, &written, &wanted)).await?;
            let mut state = lock(&self.state);
            state.last_good = contents;
            state.written = wanted;
            Ok(damage)
        })
    }
}
