//! The game's own metadata.

use std::collections::BTreeMap;

#[cfg(feature = "fields")]
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[cfg(feature = "fields")]
use crate::{ErrorKind, Result, json_text};

/// Typed values that a save menu shows without loading the save.
///
/// ```
/// let mut meta = save_hecs::file::Meta::default();
/// meta.fields.set("level", &12u32)?;
/// assert_eq!(meta.fields.get::<u32>("level")?, Some(12));
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fields(BTreeMap<String, String>);

impl Fields {
    /// Sets the field `name`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsavable`] if JSON cannot hold the value, as with NaN.
    #[cfg(feature = "fields")]
    pub fn set<T: Serialize + DeserializeOwned>(&mut self, name: &str, value: &T) -> Result<()> {
        let json = json_text::to_exact_json(value).map_err(|error| error.in_field(name))?;
        self.0.insert(name.to_owned(), json.to_string());
        Ok(())
    }

    /// The field `name`, if the save has it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Mismatch`] if it is not a `T`.
    #[cfg(feature = "fields")]
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let Some(text) = self.json(name) else { return Ok(None) };
        json_text::parse(text)
            .and_then(|json| json_text::decode(&json, &serde_json::Value::Null))
            .map(Some)
            .map_err(|error| error.with_kind(ErrorKind::Mismatch).in_field(name))
    }

    /// The field `name` as JSON text.
    pub(crate) fn json(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Each name with its value as JSON text, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, json)| (name.as_str(), json.as_str()))
    }
}
