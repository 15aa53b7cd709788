//! One saved value in a step's hands.

use std::fmt;

use save_core::codec::{Columns, Value, dotted as path};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::plain;
use super::step::{StepResult, step_error};
use crate::{Error, ErrorKind, Result, values};

/// A saved value without its type. Any part of it can be read or written as any serde type that
/// fits, [`Entity`](hecs::Entity) included.
///
/// A path is field names, variant names and positions with dots between them, such as
/// `items.0.count`. It looks through an `Option`, and the empty path is the value itself. The
/// names are those in the file: a field that was renamed with an alias may have either name, and
/// one that was added with a default may be absent. [`SavedValue::to`] a struct that has those
/// attributes evens that out.
///
/// ```
/// use save_hecs::migrate::SavedValue;
///
/// let mut value = SavedValue::empty().with("hp", 7u8)?.with("at.x", 1.5f32)?;
/// value.rename("hp", "health.current")?;
/// assert_eq!(value.get::<u32>("health.current")?, 7);
/// assert!(!value.has("hp"));
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct SavedValue(pub(super) Value);

impl SavedValue {
    /// `value` as it would be saved.
    ///
    /// # Errors
    ///
    /// If it cannot be saved.
    pub fn new<T: Serialize + DeserializeOwned + Send + Sync + 'static>(value: T) -> Result<Self> {
        if let Some(plain) = plain::write(&value) {
            return Ok(Self(plain));
        }
        Ok(Self(values::encode_one(&value)?.to_values()?.remove(0)))
    }

    /// A struct without fields, or a marker.
    pub fn empty() -> Self {
        Self(Value::Unit)
    }

    /// The value as a `T`, by the rules of a load.
    ///
    /// # Errors
    ///
    /// If it does not fit.
    pub fn to<T: Serialize + DeserializeOwned + Send + Sync + 'static>(&self) -> Result<T> {
        self.get("")
    }

    /// Whether there is something at `path`.
    pub fn has(&self, path: &str) -> bool {
        path::find(&self.0, path).is_some()
    }

    /// What is at `path`, as a `T`.
    ///
    /// # Errors
    ///
    /// If there is nothing, or it does not fit.
    pub fn get<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &self,
        path: &str,
    ) -> Result<T> {
        let value = path::find(&self.0, path).ok_or_else(|| path::absent(path))?;
        if let Some(plain) = plain::read(value) {
            return Ok(plain);
        }
        values::decode_one(&Columns::from_values([value])?, &Some).map_err(|error| at(error, path))
    }

    /// Replaces what is at `path`, or adds it along with the structs on the way to it.
    ///
    /// # Errors
    ///
    /// If `value` cannot be saved, or the way leads through something that is no struct.
    pub fn set<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        path: &str,
        value: T,
    ) -> Result<()> {
        if let Some(plain) = plain::write(&value) {
            return path::put(&mut self.0, path, plain);
        }
        self.put(path, Self::new(value).map_err(|error| at(error, path))?)
    }

    /// [`SavedValue::set`], to build a value in one expression.
    ///
    /// # Errors
    ///
    /// As [`SavedValue::set`].
    pub fn with<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
        mut self,
        path: &str,
        value: T,
    ) -> Result<Self> {
        self.set(path, value).map(|()| self)
    }

    /// [`SavedValue::set`] for a value without a type.
    ///
    /// # Errors
    ///
    /// If the way leads through something that is no struct.
    #[inline]
    pub fn put(&mut self, path: &str, value: Self) -> Result<()> {
        path::put(&mut self.0, path, value.0)
    }

    /// Removes the field or element at `path`, and returns it.
    pub fn take(&mut self, path: &str) -> Option<Self> {
        path::remove(&mut self.0, path).map(Self)
    }

    /// Moves what is at `from`, if anything, to `to`.
    ///
    /// # Errors
    ///
    /// As [`SavedValue::put`].
    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        self.take(from).map_or(Ok(()), |value| self.put(to, value))
    }

    /// The name of the enum variant at `path`.
    pub fn variant(&self, path: &str) -> Option<&str> {
        match path::through_options(path::find(&self.0, path)?) {
            Value::Variant(name, _) => Some(name),
            _ => None,
        }
    }

    /// Lets `edit` change each element of the collection at `path`, or each value of a map.
    ///
    /// # Errors
    ///
    /// Those of `edit`, or if there is no collection.
    pub fn edit_each(
        &mut self,
        path: &str,
        mut edit: impl FnMut(&mut Self) -> StepResult,
    ) -> Result<()> {
        let found = path::find_mut(&mut self.0, path).ok_or_else(|| path::absent(path))?;
        let mut outcome = Ok(());
        let mut edit = |index: usize, item: &mut Value| {
            if outcome.is_ok() {
                let mut value = Self(std::mem::replace(item, Value::Unit));
                let edited = edit(&mut value);
                *item = value.0;
                outcome = edited.map_err(|error| at(step_error(error).in_element(index), path));
            }
        };
        match path::through_options_mut(found) {
            Value::Seq(items) | Value::Tuple(items) => items.edit_each(&mut edit),
            Value::Set(items) => (0..).zip(items).for_each(|(index, item)| edit(index, item)),
            Value::Map(pairs) | Value::OrderedMap(pairs) => {
                (0..).zip(pairs).for_each(|(index, (_, value))| edit(index, value));
            }
            Value::Option(None) => {}
            other => {
                let message = format!("expected a collection, found {}", other.kind().name());
                return Err(at(Error::new(ErrorKind::Mismatch, message), path));
            }
        }
        outcome
    }
}

fn at(error: Error, path: &str) -> Error {
    if path.is_empty() { error } else { error.in_field(path) }
}

impl fmt::Debug for SavedValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
