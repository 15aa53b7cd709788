//! A section whose values are decoded key by key, changed without their types, and written back.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hecs::Entity;
use save_core::baseline::own_column;
use save_core::codec::{Block, Value};
use save_core::snapshot::{Column, ColumnInfo, NestedVersions, Role, RowSet, Section};

use super::sharing::Sharing;
use super::standins::StandIns;
use super::upgrade::{Migrated, Run};
use super::value::SavedValue;
use crate::registry::Registry;
use crate::{Error, ErrorKind, Result, Threads};

/// Whose value it is: the role, and for a component its row.
pub(super) type Owner = (Role, u32);

const ROLES: [Role; 3] = [Role::Component, Role::Resource, Role::System];

/// The decoded values of one key.
pub(super) struct OpenKey {
    pub version: u32,
    pub values: BTreeMap<Owner, SavedValue>,
    pub changed: bool,
    /// The versions of the types inside them; `None` if the section had no value of this key.
    pub nested: Option<NestedVersions>,
}

/// A section, and the changes to it that are not written yet. It knows nothing of steps.
pub(super) struct SectionEditor<'a> {
    pub section: &'a mut Section,
    registry: &'a Registry,
    threads: Threads,
    pub stand_ins: StandIns,
    /// The data version that what it writes has.
    pub data_version: u32,
    /// Decoded values by key. They count, and the section's columns of that key are stale.
    pub open: BTreeMap<String, OpenKey>,
    /// The versions of the types inside all values that were decoded. A new key gets those.
    decoded: Option<NestedVersions>,
    pub sharing: Sharing,
    /// A holder of shared data among them keeps its value until the next flush.
    despawned: BTreeSet<u32>,
    /// How many rows were added since the last flush.
    spawned: u32,
    /// Filled when a name is first looked up.
    rows_by_name: Option<HashMap<String, u32>>,
}

impl<'a> SectionEditor<'a> {
    pub(super) fn new(section: &'a mut Section, run: Run<'a>) -> Self {
        Self {
            data_version: section.data_version,
            section,
            registry: run.registry,
            threads: run.threads,
            stand_ins: StandIns::new(),
            open: BTreeMap::new(),
            decoded: None,
            sharing: Sharing::default(),
            despawned: BTreeSet::new(),
            spawned: 0,
            rows_by_name: None,
        }
    }

    /// Decodes the values of `key`, which are all at `version`.
    pub(super) fn open_key(&mut self, key: &str, version: u32) -> Result<()> {
        let values = self.decode(key)?;
        let mut nested = None;
        for Column { info, .. } in &self.section.columns {
            if info.key == key && !key.starts_with('$') {
                mix(&mut nested, &info.nested);
                mix(&mut self.decoded, &info.nested);
            }
        }
        self.open.insert(key.to_owned(), OpenKey { version, values, changed: false, nested });
        Ok(())
    }

    /// The position of the column of `key`, if it has just one, and its rows are all there are.
    pub(super) fn only_column(&self, key: &str) -> Option<usize> {
        let mut columns = self.section.columns.iter();
        let position = columns.position(|column| column.info.key == key)?;
        let is_alone = columns.all(|column| column.info.key != key);
        (is_alone && self.spawned == 0 && self.despawned.is_empty()).then_some(position)
    }

    /// Lets `edit` change each value of an [only column](Self::only_column) that is not open. That is
    /// several times as fast as to open it, which keeps all its values in memory.
    pub(super) fn edit_column(
        &mut self,
        position: usize,
        edit: &mut dyn FnMut(&mut SavedValue) -> Result<()>,
    ) -> Result<()> {
        let column = &self.section.columns[position];
        let key = column.info.key.clone();
        let may_refer = column.may_refer()?;
        // As in an open column, the values before the one that fails keep their changes.
        let mut outcome = Ok(());
        let edited = column.edited(self.threads, &mut |index, value| {
            if may_refer {
                self.show_references(value)?;
            }
            if outcome.is_ok() {
                let mut shown = SavedValue(std::mem::replace(value, Value::Unit));
                outcome =
                    edit(&mut shown).map_err(|it| self.section.locate(it, column, Some(index)));
                *value = shown.0;
            }
            Ok(())
        });
        let mut blocks = edited.map_err(|error| error.in_component(&key))?;
        let stored = self.stand_ins.store(self.section, |store| {
            blocks.iter_mut().try_for_each(|columns| columns.map_refs(&mut *store))
        });
        stored.map_err(|error| error.in_component(&key))?;

        let column = &mut self.section.columns[position];
        column.blocks = blocks.into_iter().map(Block::from).collect();
        column.info.data_version = self.data_version;
        if !key.starts_with('$') {
            mix(&mut self.decoded, &column.info.nested);
        }
        outcome.map_err(|error| error.in_component(&key))
    }

    /// Turns the stored references in `value` into the handles that a step sees.
    fn show_references(&self, value: &mut Value) -> Result<()> {
        let mut is_valid = true;
        value.map_refs(|stored| {
            let shown = self.stand_ins.show(stored, self.section);
            is_valid &= shown.is_some();
            shown.unwrap_or_default()
        });
        if is_valid {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Corrupt, "a reference points at no entity"))
    }

    /// The versions of the types inside the values of a key that the section did not have. They
    /// come from what a step has read, or else are of the age of the game's other values.
    fn nested_in_new_key(&self, key: &str) -> NestedVersions {
        if key.starts_with('$') {
            return NestedVersions::default();
        }
        let mut columns = self.section.columns.iter().map(|column| &column.info);
        let other = columns.find(|info| !info.key.starts_with('$') && self.knows(&info.key));
        let nested = self.decoded.as_ref().or(other.map(|info| &info.nested));
        nested.cloned().unwrap_or_else(|| {
            let keys = self.registry.versions().listed().iter();
            NestedVersions::new(
                keys.map(|(key, _)| (key.clone(), NestedVersions::UNKNOWN)).collect(),
            )
        })
    }

    fn decode(&self, key: &str) -> Result<BTreeMap<Owner, SavedValue>> {
        let mut all = Vec::new();
        for column in self.section.columns.iter().filter(|column| column.info.key == key) {
            let mut values = column.values(self.threads)?;
            if column.may_refer()? {
                for value in &mut values {
                    self.show_references(value).map_err(|error| error.in_component(key))?;
                }
            }
            // A resource has no row, and its one value gets row 0.
            let owners = column.owners.iter().chain([0]).map(|row| (column.info.role, row));
            all.extend(owners.zip(values.into_iter().map(SavedValue)));
        }
        let is_holder = |row| self.sharing.0.get(key).is_some_and(|links| links.is_holder(row));
        all.retain(|((role, row), _)| {
            *role != Role::Component || !self.despawned.contains(row) || is_holder(*row)
        });
        let count = all.len();
        let all = BTreeMap::from_iter(all);
        if all.len() < count {
            let message =
                "the save has two values for one entity, under different keys or versions";
            return Err(Error::new(ErrorKind::Mismatch, message).in_component(key));
        }
        Ok(all)
    }

    /// Writes all changes to the section, but leaves every row where it is.
    pub(super) fn flush(&mut self) -> Result<()> {
        self.section.push_rows(&vec![0; std::mem::take(&mut self.spawned) as usize]);
        for (key, OpenKey { version, mut values, changed, nested }) in
            std::mem::take(&mut self.open)
        {
            if !changed {
                continue;
            }
            let nested = nested.unwrap_or_else(|| self.nested_in_new_key(&key));
            self.section.columns.retain(|column| column.info.key != key);
            for role in ROLES.into_iter().rev() {
                let values = values.split_off(&(role, 0));
                let mut owners = RowSet::default();
                if role == Role::Component {
                    owners = values.keys().map(|(_, row)| *row).collect();
                }
                let mut values: Vec<Value> = values.into_values().map(|value| value.0).collect();
                if values.is_empty() {
                    continue;
                }
                let stored = self.stand_ins.store(self.section, |store| {
                    for value in &mut values {
                        value.map_refs(&mut *store);
                    }
                    Ok(())
                });
                stored.map_err(|error| error.in_component(&key))?;
                let info = ColumnInfo {
                    role,
                    key: key.clone(),
                    version,
                    data_version: self.data_version,
                    nested: nested.clone(),
                };
                self.section.columns.push(Column::from_values(info, owners, &values)?);
            }
        }
        self.sharing.hand_on(self.section, &self.despawned, self.threads)?;
        self.section.clear_rows(&self.despawned, self.threads)
    }

    /// Writes all changes to the section, and closes the gaps that despawned entities left.
    pub(super) fn finish(mut self, done: &mut Migrated) -> Result<()> {
        self.flush()?;
        self.sharing.write_to(self.section)?;
        let gone: Vec<u32> = self.despawned.iter().copied().collect();
        // The rows in the report move up with the others.
        done.skipped.retain_mut(|(row, ..)| {
            let Some(row) = row else { return true };
            gone.binary_search(row).map_err(|before| *row -= before as u32).is_err()
        });
        self.section.remove_rows(&self.despawned, self.threads)
    }

    /// Names the key and the entity in `error`.
    pub(super) fn locate(&self, error: Error, key: &str, (role, row): Owner) -> Error {
        let info = own_column(role, key.to_owned(), 0);
        let owners = (role == Role::Component).then_some(row).into_iter().collect();
        self.section.locate(error, &Column { info, owners, blocks: Vec::new() }, Some(0))
    }

    /// Notes that the save now says which entities have `key`, so a restore takes it from a
    /// live entity that should not.
    pub(super) fn learn(&mut self, key: &str) {
        let key = self.registry.canonical(key);
        if !key.starts_with('$') && !self.knows(key) {
            self.section.known.push(key.to_owned());
        }
    }

    pub(super) fn knows(&self, key: &str) -> bool {
        self.section.known.iter().any(|known| known == self.registry.canonical(key))
    }

    /// A save that said which entities have `old` now says which have `new`, even if none does.
    pub(super) fn succeed(&mut self, old: &str, new: &str) {
        if self.knows(old) {
            self.learn(new);
        }
    }

    pub(super) fn entities(&self) -> Vec<Entity> {
        self.alive(0..self.section.rows + self.spawned)
    }

    pub(super) fn entities_with(&self, key: &str) -> Vec<Entity> {
        let key = self.registry.canonical(key);
        let mut rows: Vec<u32> = match self.open.get(key) {
            Some(open) => {
                open.values.range(..(Role::Resource, 0)).map(|((_, row), _)| *row).collect()
            }
            None => self.section.component(key).flat_map(|column| column.owners.iter()).collect(),
        };
        rows.extend(self.followers(key).into_iter().map(|(follower, _)| follower));
        rows.sort_unstable();
        self.alive(rows)
    }

    pub(super) fn has(&self, entity: Entity, key: &str) -> bool {
        let key = self.registry.canonical(key);
        let Ok(row) = self.row(entity).map(|row| self.holder_of(key, row)) else { return false };
        match self.open.get(key) {
            Some(open) => open.values.contains_key(&(Role::Component, row)),
            None => self.section.component(key).any(|column| column.owners.contains(row)),
        }
    }

    /// The row that has `row`'s value of `key`, which is another if they share it.
    pub(super) fn holder_of(&self, key: &str, row: u32) -> u32 {
        let links = self.sharing.0.get(self.registry.canonical(key));
        links.and_then(|links| links.holder_of(row)).unwrap_or(row)
    }

    /// Each row that shares another's value of `key`, with that other.
    pub(super) fn followers(&self, key: &str) -> Vec<(u32, u32)> {
        let links = self.sharing.0.get(self.registry.canonical(key));
        links.map_or_else(Vec::new, |links| links.pairs().collect())
    }

    /// Lets `owner` have a value of the open `key` that no other entity shares.
    pub(super) fn unshare(&mut self, key: &str, (role, row): Owner) {
        let key = self.registry.canonical(key);
        if role == Role::Component
            && let Some(open) = self.open.get_mut(key)
            && let Some((copy, holder)) = self.sharing.0.get_mut(key).and_then(|it| it.detach(row))
            && let Some(value) = open.values.get(&(role, holder)).cloned()
        {
            open.values.insert((role, copy), value);
        }
    }

    pub(super) fn despawn(&mut self, entity: Entity) {
        let Ok(row) = self.row(entity) else { return };
        self.despawned.insert(row);
        for links in self.sharing.0.values_mut().filter(|links| !links.is_holder(row)) {
            links.detach(row);
        }
        for (key, open) in &mut self.open {
            if !self.sharing.0.get(key).is_some_and(|links| links.is_holder(row)) {
                open.values.remove(&(Role::Component, row));
            }
        }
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

    pub(super) fn alive(&self, rows: impl IntoIterator<Item = u32>) -> Vec<Entity> {
        let rows = rows.into_iter().filter(|row| !self.despawned.contains(row));
        rows.map(|row| self.stand_ins.entity(row)).collect()
    }

    pub(super) fn rows_by_name(&mut self) -> Result<&mut HashMap<String, u32>> {
        let rows = match self.rows_by_name.take() {
            Some(rows) => rows,
            None => self.section.names()?.into_iter().map(|(row, name)| (name, row)).collect(),
        };
        Ok(self.rows_by_name.insert(rows))
    }
}

/// Makes `all` hold for values with the versions `more` too.
fn mix(all: &mut Option<NestedVersions>, more: &NestedVersions) {
    *all = Some(all.as_ref().map_or_else(|| more.clone(), |all| all.mixed_with(more)));
}
