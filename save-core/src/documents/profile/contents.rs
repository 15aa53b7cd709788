//! `profile.json`: the totals for people to read and edit, and the ledger behind them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::ledger::{self, Ledger};
use super::{Profile, rescue};
use crate::documents::file::File;
use crate::documents::jsonc::Text;
use crate::json_text::to_exact_json;
use crate::json_text::{self, Misfit, at};
use crate::storage::{Expect, Stored};
use crate::{Error, ErrorKind, Result};

/// The member that holds the ledger, in Base64.
pub(super) const HISTORY: &str = "$history";
/// The members of a [`Profile`].
pub(super) const SECTIONS: [&str; 4] = ["launches", "achievements", "unlocks", "statistics"];

/// The profile as it was read, with the edits in it entered into the ledger.
pub(super) struct Contents {
    pub ledger: Ledger,
    /// The line that this folder keeps. `None` if it has yet to start one.
    pub line: Option<u64>,
    /// The storage's location, as last known.
    location: Option<u64>,
    pub damage: Vec<Error>,
    stored: Option<Stored>,
    /// What to keep the comments and unknown keys of.
    text: Option<Text>,
}

/// What the member [`HISTORY`] holds. Only the ledger goes to other devices.
#[derive(Serialize, Deserialize)]
struct History {
    line: u64,
    /// The storage's location when the line was begun.
    location: Option<u64>,
    ledger: Ledger,
}

/// As much as can be made out in one file.
#[derive(Default)]
struct Legible {
    json: Json,
    text: Option<Text>,
    history: Option<History>,
    damage: Vec<Error>,
}

impl Contents {
    pub async fn read(file: &File) -> Result<Self> {
        let stored = file.read().await?;
        let mut main = Legible::new(stored.as_ref()).map_err(|error| file.named(error))?;
        let mut backup = Legible::default();
        if main.history.is_none() || main.text.is_none() {
            let stored = file.read_backup().await?;
            backup = Legible::new(stored.as_ref()).map_err(|error| file.named(error))?;
        }

        let history = main.history.take().or(backup.history.take());
        let known_location = history.as_ref().and_then(|history| history.location);
        let location = file.storage().location().or(known_location);
        // A folder that was copied leaves the line to the original.
        let is_copy = location != known_location;
        let line = if is_copy { None } else { history.as_ref().map(|history| history.line) };

        let is_format_1 = history.is_none();
        let mut ledger = history.map(|history| history.ledger).unwrap_or_default();
        let mut edited = ledger.totals(&ledger.sums());
        if is_format_1 {
            // Format 1 has no ledger to make up for what a typo has taken from the file.
            backup.copy_values_to(&mut edited);
        }
        main.copy_values_to(&mut edited);
        ledger.enter_edit(&edited)?;

        let mut damage: Vec<Error> = main.damage.into_iter().map(|it| file.named(it)).collect();
        if stored.is_none() && backup.json.is_object() {
            damage.push(file.gone());
        }
        Ok(Self { ledger, line, location, damage, stored, text: main.text.or(backup.text) })
    }

    /// Whether there is neither a file nor a backup.
    pub fn is_absent(&self) -> bool {
        self.stored.is_none() && self.damage.is_empty()
    }

    pub fn unknown_keys(&self) -> Vec<String> {
        let members = self.text.as_ref().and_then(|text| text.json.as_object());
        let mut keys: Vec<String> = members.into_iter().flat_map(Map::keys).cloned().collect();
        keys.retain(|key| key != HISTORY && !SECTIONS.contains(&key.as_str()));
        keys
    }

    /// Writes the ledger as it is now, unless the file says just that already. Fails with
    /// `Conflict` if the file has changed since it was read.
    pub async fn write(&self, file: &File, line: u64) -> Result<()> {
        let totals = to_exact_json(&self.ledger.totals(&self.ledger.sums()))?;
        // A new text lacks the history at first, so that its long line comes last.
        let old = self.text.clone().unwrap_or_else(|| Text::new(totals.clone()));
        let mut json = old.json.clone();
        for section in SECTIONS {
            json[section] = totals[section].clone();
        }
        let history = History { line, location: self.location, ledger: self.ledger.clone() };
        json[HISTORY] = BASE64_STANDARD.encode(ledger::encode(&history)?).into();
        if self.damage.is_empty() && json == old.json {
            return Ok(());
        }

        if !self.damage.is_empty()
            && let Some(original) = &self.stored
        {
            file.keep(&original.bytes).await?;
        }
        let bytes = old.edited(json)?.to_bytes();
        file.write(bytes.clone(), Expect::unchanged(self.stored.as_ref())).await?;
        // The new contents and not those replaced, which would lack the latest unlock.
        file.write_backup(bytes).await;
        Ok(())
    }
}

impl Legible {
    /// Fails only for the profile of a newer release, which must not be written over.
    fn new(stored: Option<&Stored>) -> Result<Self> {
        let mut found = Self::default();
        let Some(Stored { bytes, .. }) = stored else { return Ok(found) };
        match Text::parse(bytes) {
            Ok(text) => {
                found.json = text.json.clone();
                found.text = Some(text);
            }
            Err(error) => {
                found.damage.push(error);
                found.text = Text::repair(bytes);
                found.json = rescue::line_by_line(bytes);
            }
        }
        if found.text.as_ref().is_some_and(|text| !text.json.is_object()) {
            found.report(&[], "expected an object");
            found.text = None;
        }
        if let Some(history) = found.json.get(HISTORY) {
            let bytes = history.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            match bytes.ok_or_else(ledger::damaged).and_then(|bytes| ledger::decode(&bytes)) {
                Ok(history) => found.history = Some(history),
                Err(error) if error.kind() == ErrorKind::NewerFormat => return Err(error),
                Err(error) => found.damage.push(error),
            }
        }
        Ok(found)
    }

    /// Copies each good value into `profile`. One that is bad or missing changes nothing, since
    /// a misspelt or lost line must not take anything from the player.
    fn copy_values_to(&mut self, profile: &mut Profile) {
        if let Some(launches) = self.value(&["launches"]) {
            profile.launches = launches;
        }
        for name in self.keys(&["unlocks"]) {
            // A name is only ever listed because it was unlocked, whatever became of its `true`.
            let is_unlocked = self.value(&["unlocks", &name]).unwrap_or(true);
            profile.unlocks.insert(name, is_unlocked);
        }
        for name in self.keys(&["statistics"]) {
            if let Some(value) = self.value(&["statistics", &name]) {
                profile.statistics.insert(name, value);
            }
        }
        for name in self.keys(&["achievements"]) {
            let fields = self.keys(&["achievements", &name]);
            let achievement = profile.achievements.entry(name.clone()).or_default();
            if let Some(progress) = self.value(&["achievements", &name, "progress"]) {
                achievement.progress = progress;
            }
            if fields.iter().any(|field| field == "unlocked") {
                achievement.unlocked =
                    self.value(&["achievements", &name, "unlocked"]).unwrap_or(true);
            }
        }
    }

    fn keys(&mut self, path: &[&str]) -> Vec<String> {
        match at(&self.json, path) {
            Some(Json::Object(members)) => return members.keys().cloned().collect(),
            Some(_) => self.report(path, "expected an object"),
            None => {}
        }
        Vec::new()
    }

    fn value<T: DeserializeOwned>(&mut self, path: &[&str]) -> Option<T> {
        match json_text::decode(at(&self.json, path)?, &Json::Null) {
            Ok(value) => Some(value),
            Err(error) => {
                self.report(path, error.message());
                None
            }
        }
    }

    fn report(&mut self, path: &[&str], cause: &str) {
        // Finding the line takes a parse, and a file may be bad in every line.
        const MAX_REPORTS: usize = 16;
        if self.damage.len() >= MAX_REPORTS {
            return;
        }
        let path = path.iter().map(|&step| step.to_owned()).collect();
        let Misfit { path, error } = Misfit::new(&self.json, path, cause);
        self.damage.push(match &self.text {
            Some(text) => text.locate(error, &path),
            None => error,
        });
    }
}
