//! Finding, adding, naming and deleting saved entities.

use std::collections::HashMap;

use hecs::Entity;
use save_core::codec::Value;
use save_core::snapshot::{NAME_KEY, Outside, Reference, Role, Target};

use super::value::SavedValue;
use super::{SaveData, Versioned};
use crate::levels::scene::IN_SCENE_KEY;
use crate::registry::PERSISTENT_KEY;
use crate::{Error, ErrorKind, Result};

const NAMES: Versioned<'static> = (NAME_KEY, 1);

/// The library's components that say where an entity belongs.
const BELONGING: [&str; 2] = [PERSISTENT_KEY, IN_SCENE_KEY];

impl SaveData<'_> {
    /// Every entity.
    pub fn entities(&self) -> Vec<Entity> {
        self.alive(0..self.section.rows + self.spawned)
    }

    /// The entities that have the component with this key. It decodes nothing.
    pub fn entities_with(&self, key: &str) -> Vec<Entity> {
        let key = self.run.registry.canonical(key);
        let mut rows: Vec<u32> = match self.open.get(key) {
            Some(open) => {
                open.values.range(..(Role::Resource, 0)).map(|((_, row), _)| *row).collect()
            }
            None => self.section.component(key).flat_map(|column| column.owners.iter()).collect(),
        };
        rows.sort_unstable();
        self.alive(rows)
    }

    /// Whether `entity` is in this part of the save. The target of a reference need not be.
    pub fn contains(&self, entity: Entity) -> bool {
        self.row(entity).is_ok()
    }

    /// Whether `entity` has the component with this key. It decodes nothing.
    pub fn has(&self, entity: Entity, key: &str) -> bool {
        let key = self.run.registry.canonical(key);
        self.row(entity).is_ok_and(|row| match self.open.get(key) {
            Some(open) => open.values.contains_key(&(Role::Component, row)),
            None => self.section.component(key).any(|column| column.owners.contains(row)),
        })
    }

    /// The entity with this [`StableId`](crate::StableId).
    pub fn find(&mut self, name: &str) -> Result<Option<Entity>> {
        let row = self.rows_by_name()?.get(name).copied();
        Ok(self.alive(row).pop())
    }

    /// The [`StableId`](crate::StableId) of `entity`.
    pub fn name(&mut self, entity: Entity) -> Result<Option<String>> {
        self.get(entity, NAMES)?.map(|name| name.to()).transpose()
    }

    /// Gives `entity` a [`StableId`](crate::StableId), which no other may have.
    pub fn set_name(&mut self, entity: Entity, name: &str) -> Result<()> {
        if self.find(name)?.is_some_and(|holder| holder != entity) {
            let message = format!("another entity has the StableId {name:?}");
            return Err(Error::new(ErrorKind::DuplicateId, message));
        }
        let (row, old) = (self.row(entity)?, self.name(entity)?);
        let rows = self.rows_by_name()?;
        old.and_then(|old| rows.remove(&old));
        rows.insert(name.to_owned(), row);
        self.insert(entity, NAMES, SavedValue(Value::Str(name.to_owned())))
    }

    /// Changes a [`StableId`](crate::StableId), on its entity and in the references to it. The
    /// entity need not be saved: it can be a door of the level.
    pub fn rename_entity(&mut self, old: &str, new: &str) -> Result<()> {
        let outside = self.section.outside.iter_mut();
        for outside in outside.filter(|outside| outside.target.name() == Some(old)) {
            outside.target = Target::Named(new.to_owned());
        }
        self.find(old)?.map_or(Ok(()), |entity| self.set_name(entity, new))
    }

    /// A handle to put in a saved value, which a load links to the entity of this name wherever
    /// that is.
    pub fn reference_to(&mut self, name: &str) -> Result<Entity> {
        if let Some(entity) = self.find(name)? {
            return Ok(entity);
        }
        let outside = &mut self.section.outside;
        let index = outside.iter().rposition(|outside| outside.target.name() == Some(name));
        let index = index.unwrap_or_else(|| {
            outside.push(Outside { handle: 0, target: Target::Named(name.to_owned()) });
            outside.len() - 1
        });
        let shown = self.stand_ins.show(Reference::Outside(index as u32).to_bits(), self.section);
        Ok(shown.and_then(Entity::from_bits).expect("the entry exists"))
    }

    /// Adds an entity that belongs where `neighbour` does: to its scene, and to the
    /// [`Persistent`](crate::Persistent) entities if that is one.
    pub fn spawn_beside(&mut self, neighbour: Entity) -> Result<Entity> {
        self.row(neighbour)?;
        let entity = self.add_row();
        for key in BELONGING {
            if self.has(neighbour, key)
                && let Some(value) = self.get(neighbour, (key, 1))?
            {
                self.insert(entity, (key, 1), value)?;
            }
        }
        Ok(entity)
    }

    /// Deletes `entity`, if it is there. References to it load as handles that are never alive.
    pub fn despawn(&mut self, entity: Entity) {
        let Ok(row) = self.row(entity) else { return };
        self.despawned.insert(row);
        self.open.values_mut().for_each(|open| drop(open.values.remove(&(Role::Component, row))));
    }

    pub(super) fn add_row(&mut self) -> Entity {
        self.spawned += 1;
        self.stand_ins.entity(self.section.rows + self.spawned - 1)
    }

    pub(super) fn row(&self, entity: Entity) -> Result<u32> {
        let row = self.stand_ins.row(entity).filter(|row| !self.despawned.contains(row));
        let message = "the entity was despawned, or is not in this part of the save";
        row.ok_or_else(|| Error::new(ErrorKind::Migration, message))
    }

    fn alive(&self, rows: impl IntoIterator<Item = u32>) -> Vec<Entity> {
        let rows = rows.into_iter().filter(|row| !self.despawned.contains(row));
        rows.map(|row| self.stand_ins.entity(row)).collect()
    }

    fn rows_by_name(&mut self) -> Result<&mut HashMap<String, u32>> {
        let rows = match self.rows_by_name.take() {
            Some(rows) => rows,
            None => self.section.names()?.into_iter().map(|(row, name)| (name, row)).collect(),
        };
        Ok(self.rows_by_name.insert(rows))
    }
}
