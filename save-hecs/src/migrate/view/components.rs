//! Reading, changing and restructuring saved values.

use hecs::Entity;
use save_core::codec::dotted as path;
use save_core::snapshot::Role;

use super::value::SavedValue;
use super::{Place, SaveData, Versioned};
use crate::migrate::step::{StepResult, step_error};
use crate::{Error, ErrorKind, Result};

impl SaveData<'_> {
    /// A copy of a component of `entity`.
    pub fn get(&mut self, entity: Entity, key: Versioned<'_>) -> Result<Option<SavedValue>> {
        let Ok(row) = self.row(entity) else { return Ok(None) };
        Ok(self.open(key)?.values.get(&(Role::Component, row)).cloned())
    }

    /// Adds a component to `entity`, or replaces it.
    pub fn insert(&mut self, entity: Entity, key: Versioned<'_>, value: SavedValue) -> Result<()> {
        let row = self.row(entity).map_err(|error| error.in_component(key.0))?;
        self.put((Role::Component, row), key, value)
    }

    /// Removes a component from `entity`, and returns it.
    pub fn take(&mut self, entity: Entity, key: Versioned<'_>) -> Result<Option<SavedValue>> {
        let Ok(row) = self.row(entity) else { return Ok(None) };
        Ok(self.change(key)?.remove(&(Role::Component, row)))
    }

    /// Lets `edit` change every value under `key`: components, a resource, a system's state.
    pub fn edit(
        &mut self,
        key: Versioned<'_>,
        mut edit: impl FnMut(&mut SavedValue) -> StepResult,
    ) -> Result<()> {
        self.for_each(key, |_, value| edit(value).map_err(step_error))
    }

    /// Adds `value` as `key` to every entity that has the component `present` and lacks `key`.
    pub fn add_where(
        &mut self,
        present: &str,
        key: Versioned<'_>,
        value: SavedValue,
    ) -> Result<()> {
        self.succeed(present, key.0);
        for entity in self.entities_with(present) {
            if !self.has(entity, key.0) {
                self.insert(entity, key, value.clone())?;
            }
        }
        Ok(())
    }

    /// Removes every value under `key`. It decodes nothing.
    pub fn remove_all(&mut self, key: &str) {
        let key = self.run.registry.canonical(key);
        self.done.changed.insert(key.to_owned());
        self.open.remove(key);
        self.section.columns.retain(|column| column.info.key != key);
    }

    /// Moves every value under `from` to the key `to`, unchanged. It is an error if an entity has
    /// both.
    pub fn rename(&mut self, from: Versioned<'_>, to: Versioned<'_>) -> Result<()> {
        let [from, to] =
            [from, to].map(|(key, version)| (self.run.registry.canonical(key), version));
        self.reach(from)?;
        if from.0 != to.0 {
            self.reach(to)?;
            self.succeed(from.0, to.0);
            self.section.known.retain(|known| known != from.0);
        }
        self.done.changed.insert(from.0.to_owned());
        for column in self.section.columns.iter_mut().filter(|column| column.info.key == from.0) {
            (column.info.key, column.info.version) = (to.0.to_owned(), to.1);
        }
        self.section.join_alike(self.run.threads)
    }

    /// Moves `fields` out of every value under `from`, into a value under `to` with the same
    /// owner. A field that a value lacks is passed over.
    pub fn split(&mut self, from: Versioned<'_>, to: Versioned<'_>, fields: &[&str]) -> Result<()> {
        let mut parts = Vec::new();
        self.for_each(from, |place, value| {
            let mut part = SavedValue::empty();
            for field in fields {
                if let Some(moved) = value.take(field) {
                    part.put(path::split(field).1, moved)?;
                }
            }
            parts.push((place, part));
            Ok(())
        })?;
        self.succeed(from.0, to.0);
        self.add_fields(parts, to)
    }

    /// Moves the fields of every value under `from` into the value under `into` with the same
    /// owner, which is made if there is none. It is an error if both have a field of one name.
    pub fn merge(&mut self, from: Versioned<'_>, into: Versioned<'_>) -> Result<()> {
        let parts = std::mem::take(self.change(from)?);
        self.succeed(from.0, into.0);
        self.add_fields(parts, into)
    }

    pub(super) fn put(
        &mut self,
        place: Place,
        key: Versioned<'_>,
        value: SavedValue,
    ) -> Result<()> {
        let values = self.change(key)?;
        values.insert(place, value);
        if values.len() == 1 {
            self.learn(key.0);
        }
        Ok(())
    }

    fn for_each(
        &mut self,
        key: Versioned<'_>,
        mut visit: impl FnMut(Place, &mut SavedValue) -> Result<()>,
    ) -> Result<()> {
        let mut values = self.change(key)?.iter_mut();
        let failed = values.find_map(|(place, value)| Some((visit(*place, value).err()?, *place)));
        failed.map_or(Ok(()), |(error, place)| Err(self.locate(error, key.0, place)))
    }

    fn add_fields(
        &mut self,
        parts: impl IntoIterator<Item = (Place, SavedValue)>,
        into: Versioned<'_>,
    ) -> Result<()> {
        let values = self.change(into)?;
        let mut add = |place: Place, mut part: SavedValue| {
            let Some(value) = values.get_mut(&place) else {
                values.insert(place, part);
                return Ok(());
            };
            for name in path::fields(&part.0)? {
                if value.has(&name) {
                    let error = Error::new(ErrorKind::Migration, "both values have this field");
                    return Err(error.in_field(&name));
                }
                value.put(&name, part.take(&name).ok_or_else(|| path::absent(&name))?)?;
            }
            Ok(())
        };
        let failed =
            parts.into_iter().find_map(|(place, part)| Some((add(place, part).err()?, place)));
        failed.map_or(Ok(()), |(error, place)| Err(self.locate(error, into.0, place)))
    }

    /// A save that said which entities have `old` now says which have `new`, even if none does.
    fn succeed(&mut self, old: &str, new: &str) {
        if self.knows(old) {
            self.learn(new);
        }
    }
}
