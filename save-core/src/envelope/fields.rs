//! The game's own metadata, and the JSON form that it shares with documents.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json_text as json;
use crate::{Error, ErrorKind, Result};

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
    pub fn set<T: Serialize + DeserializeOwned>(&mut self, name: &str, value: &T) -> Result<()> {
        let json = to_exact_json(value).map_err(|error| error.in_field(name))?;
        self.0.insert(name.to_owned(), json.to_string());
        Ok(())
    }

    /// The field `name`, if the save has it.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Mismatch`] if it is not a `T`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let value = self.json(name).map(|text| json::decode(&json::parse(text)?, &Value::Null));
        value.transpose().map_err(|error| error.with_kind(ErrorKind::Mismatch).in_field(name))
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

/// `value` as JSON, or an error if it would not come back the same.
pub(crate) fn to_exact_json<T: Serialize + DeserializeOwned>(value: &T) -> Result<Value> {
    let refuse = |cause: &dyn std::fmt::Display| {
        let hint = "JSON has no NaN, infinity or `Some(None)`";
        Error::new(ErrorKind::Unsavable, format_args!("could not be read back: {cause} ({hint})"))
    };
    // Through text, so that an `f32` keeps its short spelling.
    let text = serde_json::to_string(value).map_err(|error| refuse(&error))?;
    let json: Value = serde_json::from_str(&text).map_err(|error| refuse(&error))?;
    let back = T::deserialize(&json).map_err(|error| refuse(&error))?;
    // `Some(NaN)` comes back as `None` without complaint. postcard tells the two apart,
    // and its length does not depend on the order of a hash map.
    let length = |value: &T| postcard::to_stdvec(value).map(|bytes| bytes.len());
    if length(value) != length(&back) {
        return Err(refuse(&"a value changes on the way"));
    }
    Ok(json)
}
