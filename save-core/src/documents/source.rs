//! A document's file: reading, migrating, recovering and writing it.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{DocumentOptions, Documents, Json, json, merge};
use crate::file::to_exact_json;
use crate::storage::{Expect, Stored, Tag, names};
use crate::{Error, ErrorKind, Result, text};

const VERSION_KEY: &str = "$version";
/// How often a write starts over because another process got in first.
const ATTEMPTS: usize = 16;

pub(super) struct Source {
    documents: Documents,
    /// The file's name without `.json`.
    stem: String,
    options: DocumentOptions,
    pub defaults: Json,
    /// Takes JSON, with the defaults, through the game's type and back.
    normalize: fn(&Json, &Json) -> Result<Json>,
}

/// A file at today's version, without its version key.
pub(super) struct Contents {
    pub json: Json,
    was_migrated: bool,
}

impl Source {
    pub fn new<T>(documents: Documents, name: &str, options: DocumentOptions) -> Result<Self>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        Ok(Self {
            documents,
            stem: names::escape(name)?,
            options,
            defaults: to_exact_json(&T::default())?,
            normalize: |json, defaults| to_exact_json(&json::decode::<T>(json, defaults)?),
        })
    }

    fn key(&self, subfolder: &str) -> String {
        format!("{}{subfolder}{}.json", self.documents.prefix, self.stem)
    }

    fn version(&self) -> u64 {
        self.options.steps.len() as u64 + 1
    }

    /// The contents to start from, and the damage that they make up for.
    pub async fn load(&self) -> Result<(Json, Option<Error>)> {
        let stored = self.documents.storage.read(&self.key("")).await?;
        let damage = match stored.as_ref().map(|stored| self.interpret(&stored.bytes)) {
            Some(Ok(contents)) => return Ok((contents.json, None)),
            Some(Err(error)) if self.may_recover_from(&error) => Some(error),
            Some(Err(error)) => return Err(error),
            None => None,
        };
        let backup = match self.options.recover {
            true => self.documents.storage.read(&self.key("backups/")).await?,
            false => None,
        };
        Ok(match backup.and_then(|backup| self.interpret(&backup.bytes).ok()) {
            Some(contents) => {
                let gone = || self.named(Error::new(ErrorKind::NotFound, "the file is gone"));
                (contents.json, Some(damage.unwrap_or_else(gone)))
            }
            None => (self.defaults.clone(), damage),
        })
    }

    /// Makes the changes from `old` to `new` in the file as it is now. `last_good`
    /// stands in for a file that is gone. Returns the file's new contents.
    pub async fn store(&self, last_good: &Json, old: &Json, new: &Json) -> Result<Json> {
        for _ in 1..ATTEMPTS {
            match self.try_store(last_good, old, new).await {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                outcome => return outcome,
            }
        }
        self.try_store(last_good, old, new).await
    }

    async fn try_store(&self, last_good: &Json, old: &Json, new: &Json) -> Result<Json> {
        let stored = self.documents.storage.read(&self.key("")).await?;
        let found = match stored.as_ref().map(|stored| self.interpret(&stored.bytes)) {
            Some(Err(error)) if self.may_recover_from(&error) => None,
            found => found.transpose()?,
        };
        let merged = self.merge(found.as_ref().map_or(last_good, |found| &found.json), old, new)?;
        let current = found.filter(|found| !found.was_migrated).map(|found| found.json);
        if current.as_ref() == Some(&merged) {
            return Ok(merged);
        }
        if let (Some(Stored { bytes, .. }), None) = (&stored, &current) {
            let key =
                format!("{}kept/{}.{}.json", self.documents.prefix, self.stem, Tag::of(bytes).0);
            self.documents.storage.write(&key, bytes.clone(), Expect::Any).await?;
        }
        let expect = Expect::unchanged(stored.as_ref());
        self.documents.storage.write(&self.key(""), self.encode(merged.clone())?, expect).await?;

        if let (Some(Stored { bytes, .. }), Some(_)) = (stored, current)
            && let Err(error) =
                self.documents.storage.write(&self.key("backups/"), bytes, Expect::Any).await
        {
            log::warn!("no backup was made of {}", self.named(error));
        }
        Ok(merged)
    }

    fn merge(&self, file: &Json, old: &Json, new: &Json) -> Result<Json> {
        let fits = |json: &Json| (self.normalize)(json, &self.defaults).is_ok();
        let mut merged = file.clone();
        merge::apply(&mut merged, old, new);
        if fits(&merged) {
            return Ok(merged);
        }
        // Some key that seemed unknown is not: an alias, say, now beside the field's own name.
        let mut known = (self.normalize)(file, &self.defaults)?;
        let unknown = merge::unknown(file, &known);
        merge::apply(&mut known, old, new);
        Ok(merge::with_unknown(if fits(&known) { known } else { new.clone() }, unknown, fits))
    }

    fn may_recover_from(&self, error: &Error) -> bool {
        self.options.recover && matches!(error.kind(), ErrorKind::Syntax | ErrorKind::Mismatch)
    }

    fn interpret(&self, bytes: &[u8]) -> Result<Contents> {
        let text = text::decode(bytes).map_err(|error| self.named(error))?;
        self.migrate(&text).map_err(|error| {
            let line = error.field().and_then(|field| json::line_of(&text, &field));
            match line {
                Some(line) => {
                    self.named(reworded(&error, format!("{} at line {line}", error.message())))
                }
                None => self.named(error),
            }
        })
    }

    fn migrate(&self, text: &str) -> Result<Contents> {
        let mut json = json::parse(text)?;
        let version = match json.as_object_mut().and_then(|object| object.remove(VERSION_KEY)) {
            Some(version) => json::decode::<std::num::NonZeroU64>(&version, &Json::Null)
                .map_err(|error| error.in_field(VERSION_KEY))?
                .get(),
            None => 1,
        };
        if version > self.version() {
            let message =
                format!("the file has version {version}, and this game has {}", self.version());
            return Err(Error::new(ErrorKind::NewerGame, message));
        }
        for (step, from) in self.options.steps.iter().zip(1..).skip(version as usize - 1) {
            Error::catch_panic(|| step(&mut json)).map_err(|error| {
                let message = format!("the step from version {from} failed: {}", error.message());
                reworded(&error, message).with_kind(ErrorKind::Migration)
            })?;
        }
        (self.normalize)(&json, &self.defaults)?;
        Ok(Contents { json, was_migrated: version < self.version() })
    }

    fn encode(&self, mut json: Json) -> Result<Bytes> {
        let refuse = |cause| Err(self.named(Error::new(ErrorKind::Unsavable, cause)));
        match json.as_object_mut() {
            Some(object) if object.contains_key(VERSION_KEY) => {
                return refuse("`$version` is reserved");
            }
            _ if self.version() == 1 => {}
            Some(object) => drop(object.insert(VERSION_KEY.into(), self.version().into())),
            None => return refuse("a document with migrations must be a struct or a map"),
        }
        Ok(format!("{json:#}\n").into())
    }

    pub fn named(&self, error: Error) -> Error {
        reworded(&error, format!("{}.json: {}", self.stem, error.message()))
    }
}

fn reworded(error: &Error, message: String) -> Error {
    let reworded = Error::new(error.kind(), message);
    error.field().iter().fold(reworded, |reworded, field| reworded.in_field(field))
}
