//! The file of a document: finding, reading, migrating, repairing and writing it.
//!
//! A migration leaves the original beside the file, as `NAME.vN.json`. A build that finds
//! `NAME.json` too new for it reads and writes that copy instead, so a player can go back and
//! forth between a stable build and a beta, each with its own settings.

use std::num::NonZeroU64;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::fit::Schema;
use super::{DocumentOptions, merge};
use crate::documents::file::File;
use crate::documents::jsonc::Text;
use crate::json_text::{self, Misfit};
use crate::storage::{Expect, Stored};
use crate::{Error, ErrorKind, Result};

const VERSION_KEY: &str = "$version";

pub(super) struct Source {
    file: File,
    options: DocumentOptions,
    schema: Schema,
}

/// What a file holds.
#[derive(Clone)]
pub(super) struct Contents {
    /// At today's version, without the version's key, and fit for the game's type.
    pub json: Json,
    /// As it was read. `None` if the contents are the defaults.
    text: Option<Text>,
    /// The version of the text.
    version: u64,
}

/// What reading one file gave.
struct Reading {
    file: File,
    stored: Option<Stored>,
    /// `None` if the file is absent or beyond repair.
    contents: Option<Contents>,
    damage: Vec<Error>,
}

impl Source {
    pub fn new<T>(file: File, options: DocumentOptions) -> Result<Self>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        Ok(Self { file, options, schema: Schema::of::<T>()? })
    }

    fn version(&self) -> u64 {
        self.options.steps.len() as u64 + 1
    }

    fn file_of_version(&self, version: u64) -> File {
        self.file.sibling(&format!(".v{version}"))
    }

    /// What the game's type writes after it has read `json`.
    pub fn fit(&self, json: &Json) -> Result<Json> {
        self.schema.fit(json).map_err(|misfit| misfit.error)
    }

    /// The contents to start from, and the damage that they make up for.
    pub async fn load(&self) -> Result<(Contents, Vec<Error>)> {
        let Reading { file, contents, mut damage, .. } = self.read().await?;
        if let Some(contents) = contents {
            return Ok((contents, damage));
        }
        if self.options.recover
            && let Some(backup) = file.read_backup().await?
        {
            match self.interpret(&backup.bytes, &mut Vec::new()) {
                Ok(contents) => {
                    if damage.is_empty() {
                        damage.push(file.gone());
                    }
                    return Ok((contents, damage));
                }
                Err(error) => log::warn!("the backup is of no use: {}", file.named(error)),
            }
        }
        let json = self.schema.defaults.clone();
        Ok((Contents { json, text: None, version: self.version() }, damage))
    }

    /// Reads the file that this version of the game uses.
    async fn read(&self) -> Result<Reading> {
        let too_new = match self.read_file(self.file.clone()).await {
            Err(error) if error.kind() == ErrorKind::NewerGame => error,
            outcome => return outcome,
        };
        let mut own = self.read_file(self.file_of_version(self.version())).await?;
        if own.stored.is_some() {
            return Ok(own);
        }
        // The player may have gone from an older build straight to the beta.
        for version in (1..self.version()).rev() {
            own.contents = self.read_file(self.file_of_version(version)).await?.contents;
            if own.contents.is_some() {
                return Ok(own);
            }
        }
        if !self.options.recover {
            return Err(too_new);
        }
        own.damage.push(too_new);
        Ok(own)
    }

    async fn read_file(&self, file: File) -> Result<Reading> {
        let stored = file.read().await?;
        let mut damage = Vec::new();
        let mut contents = None;
        if let Some(stored) = &stored {
            match self.interpret(&stored.bytes, &mut damage) {
                Ok(found) => contents = Some(found),
                Err(error) if self.may_recover_from(&error) => damage.push(error),
                Err(error) => return Err(file.named(error)),
            }
        }
        let damage = damage.into_iter().map(|error| file.named(error)).collect();
        Ok(Reading { file, stored, contents, damage })
    }

    fn may_recover_from(&self, error: &Error) -> bool {
        self.options.recover && matches!(error.kind(), ErrorKind::Syntax | ErrorKind::Mismatch)
    }

    /// The contents of a file. What `recover` let it repair is added to `damage`.
    fn interpret(&self, bytes: &[u8], damage: &mut Vec<Error>) -> Result<Contents> {
        let text = match Text::parse(bytes) {
            Ok(text) => text,
            Err(error) if self.options.recover => {
                let repaired = Text::repair(bytes).ok_or_else(|| error.clone())?;
                // Without its version, the file would pass for version 1 and be migrated again.
                if repaired.json.get(VERSION_KEY).is_none() && repaired.mentions(VERSION_KEY) {
                    return Err(error);
                }
                damage.push(error);
                repaired
            }
            Err(error) => return Err(error),
        };
        let mut json = text.json.clone();
        let version = take_version(&mut json).map_err(|misfit| located(&text, misfit))?;
        self.migrate(&mut json, version)?;
        if let Err(misfit) = self.schema.fit(&json) {
            let repaired = if self.options.recover { self.schema.repair(&mut json) } else { None };
            for misfit in repaired.ok_or_else(|| located(&text, misfit))? {
                damage.push(located(&text, misfit));
            }
        }
        Ok(Contents { json, text: Some(text), version })
    }

    fn migrate(&self, json: &mut Json, version: u64) -> Result<()> {
        if version > self.version() {
            let message =
                format!("the file has version {version}, and this game has {}", self.version());
            return Err(Error::new(ErrorKind::NewerGame, message));
        }
        for from in version..self.version() {
            let step = &self.options.steps[from as usize - 1];
            Error::catch_panic(|| step(json)).map_err(|error| {
                let outcome = format!("the step from version {from} failed");
                error.prefixed(outcome).with_kind(ErrorKind::Migration)
            })?;
        }
        Ok(())
    }

    /// Makes the changes from `old` to `new` in the file as it is now. `last_good` stands in for
    /// one that is gone. Returns the new contents, and the damage that was repaired.
    pub async fn store(
        &self,
        last_good: &Contents,
        old: &Json,
        new: &Json,
    ) -> Result<(Contents, Vec<Error>)> {
        let Reading { file, stored, contents, damage } = self.read().await?;
        let found = contents.as_ref().unwrap_or(last_good);
        let json = self.merge(&found.json, old, new)?;
        let is_migrated = found.version < self.version();
        let is_sound = stored.is_some() && damage.is_empty() && !is_migrated;
        if is_sound && json == found.json {
            return Ok((found.clone(), damage));
        }

        let versioned = self.with_version(json.clone()).map_err(|error| file.named(error))?;
        let text = match &found.text {
            Some(text) => text.edited(versioned)?,
            None => Text::new(versioned),
        };
        if !is_sound && let Some(original) = &stored {
            file.keep(&original.bytes).await?;
            if is_migrated && contents.is_some() {
                let for_older_build = self.file_of_version(found.version);
                for_older_build.write(original.bytes.clone(), Expect::Any).await?;
            }
        }
        file.write(text.to_bytes(), Expect::unchanged(stored.as_ref())).await?;
        if is_sound && let Some(replaced) = stored {
            file.write_backup(replaced.bytes).await;
        }
        Ok((Contents { json, text: Some(text), version: self.version() }, damage))
    }

    fn merge(&self, file: &Json, old: &Json, new: &Json) -> Result<Json> {
        let mut merged = file.clone();
        merge::apply(&mut merged, old, new);
        if self.fits(&merged) {
            return Ok(merged);
        }
        // Some key that seemed unknown is not: an alias, say, now beside the field's own name.
        let mut known = self.fit(file)?;
        let unknown = merge::unknown(file, &known);
        merge::apply(&mut known, old, new);
        if !self.fits(&known) {
            known = new.clone();
        }
        Ok(merge::with_unknown(known, unknown, |json| self.fits(json)))
    }

    fn fits(&self, json: &Json) -> bool {
        self.schema.fit(json).is_ok()
    }

    fn with_version(&self, mut json: Json) -> Result<Json> {
        if json.get(VERSION_KEY).is_some() {
            return Err(Error::new(ErrorKind::Unsavable, "`$version` is reserved"));
        }
        if self.version() > 1 {
            let Json::Object(members) = &mut json else {
                let message = "a document with migrations must be a struct or a map";
                return Err(Error::new(ErrorKind::Unsavable, message));
            };
            members.insert(VERSION_KEY.into(), self.version().into());
        }
        Ok(json)
    }
}

fn take_version(json: &mut Json) -> Result<u64, Misfit> {
    let Some(version) = json.as_object_mut().and_then(|members| members.remove(VERSION_KEY)) else {
        return Ok(1);
    };
    match json_text::decode::<NonZeroU64>(&version, &Json::Null) {
        Ok(version) => Ok(version.get()),
        Err(error) => Err(Misfit::new(json, vec![VERSION_KEY.into()], error.message())),
    }
}

fn located(text: &Text, misfit: Misfit) -> Error {
    text.locate(misfit.error, &misfit.path)
}
