//! What the records of scenes refer to outside themselves.
//!
//! A record passes from save to save unread, and a load changes handles. So a record knows each
//! outside entity by a lasting name, and this table holds the handle for that name. A save has the
//! table's handles as ordinary references, which is how they follow their entities.

use hecs::Entity;
use save_core::codec::Name;
use save_core::sort;
use serde::{Deserialize, Serialize};

use super::shared_map::SharedMap;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Link {
    pub name: Name,
    pub target: Entity,
    /// How many records use it.
    pub records: u32,
}

/// The links that some record uses. A clone is free.
#[derive(Clone, Default)]
pub(super) struct Links {
    by_name: SharedMap<Name, Link>,
    /// In order. Scenes that are left in one call each give a name, so there can be several.
    by_target: SharedMap<Entity, Vec<Name>>,
}

impl Links {
    pub(super) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub(super) fn target(&self, name: &Name) -> Option<Entity> {
        self.by_name.get(name).map(|link| link.target)
    }

    /// A name that `target` already has.
    pub(super) fn name(&self, target: Entity) -> Option<&Name> {
        self.by_target.get(&target)?.first()
    }

    pub(super) fn to_vec(&self) -> Vec<Link> {
        self.by_name.iter().map(|(_, link)| link.clone()).collect()
    }

    /// Adds `link`, or its records to those of the link that has its name.
    pub(super) fn add(&mut self, mut link: Link) {
        if let Some(old) = self.remove(&link.name) {
            link.records = link.records.saturating_add(old.records);
        }
        let mut names = self.by_target.remove(&link.target).unwrap_or_default();
        names.push(link.name.clone());
        sort::by(&mut names, Ord::cmp);
        self.by_target.insert(link.target, names);
        self.by_name.insert(link.name.clone(), link);
    }

    /// Notes that one record fewer uses `name`, and forgets it with the last.
    pub(super) fn drop_record(&mut self, name: &Name) {
        if let Some(link) = self.remove(name)
            && link.records > 1
        {
            self.add(Link { records: link.records - 1, ..link });
        }
    }

    /// Turns the links that lead to `from` towards `to`.
    pub(super) fn replace(&mut self, from: Entity, to: Entity) {
        for name in self.by_target.get(&from).cloned().unwrap_or_default() {
            if let Some(link) = self.remove(&name) {
                self.add(Link { target: to, ..link });
            }
        }
    }

    fn remove(&mut self, name: &Name) -> Option<Link> {
        let link = self.by_name.remove(name)?;
        let mut names = self.by_target.remove(&link.target).unwrap_or_default();
        names.retain(|other| other != name);
        if !names.is_empty() {
            self.by_target.insert(link.target, names);
        }
        Some(link)
    }
}
