//! The untyped view that a step works on. This file has the decoding and the writing back.

pub(crate) mod components;
pub(crate) mod entities;
pub(crate) mod levels;
pub(crate) mod value;
pub(crate) mod whole;

pub use value::SavedValue;
pub use whole::WholeSave;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use save_core::codec::Value;
use save_core::snapshot::{Column, ColumnInfo, Role, RowSet, Section, StoredSections};

use super::report::{Applied, Migrated};
use super::run::Run;
use super::standins::StandIns;
use crate::{Error, ErrorKind, Result};

/// A key, and the version that its values had when the step was written: `("health", 1)`.
///
/// Older values get their own steps up to that version before the step sees them, and all get
/// the later ones afterwards.
pub type Versioned<'a> = (&'a str, u32);

const ROLES: [Role; 3] = [Role::Component, Role::Resource, Role::System];

/// A save without its types, for a [migration](macro@crate::migration) to change.
///
/// Only the components that a step reads or writes are decoded. Its [`Entity`](hecs::Entity)
/// handles can go into saved values and come out of them, and last until the step ends.
///
/// A step is called for the live world, and again for each unloaded scene and each prefab's
/// baseline when that is needed. What must happen once for a save is behind
/// [`SaveData::whole`].
///
/// ```standalone_crate
/// use save_hecs::migrate::{SaveData, SavedValue, StepResult};
///
/// #[save_hecs::migration(to = 1, description = "Knights get shields, and more health")]
/// fn arm_knights(save: &mut SaveData) -> StepResult {
///     for knight in save.entities_with("knight") {
///         let shield = SavedValue::empty().with("strength", 5u32)?.with("owner", knight)?;
///         save.insert(knight, ("shield", 1), shield)?;
///     }
///     save.edit(("health", 2), |health| {
///         let max: u32 = health.get("max")?;
///         Ok(health.set("max", max + 5)?)
///     })?;
///     Ok(())
/// }
/// ```
///
/// # Errors
///
/// A method that takes a [`Versioned`] key fails if a step on the way to that version is missing
/// or fails, or if the values are past that version. One that takes an entity to change fails if
/// that entity is not in this part of the save.
pub struct SaveData<'a> {
    pub(super) section: &'a mut Section,
    /// The other sections, if this is the world's and the step has not yet run on it.
    pub(super) stored: Option<&'a mut StoredSections>,
    pub(super) run: Run<'a>,
    pub(super) done: &'a mut Migrated,
    pub(super) stand_ins: StandIns,
    /// The data version that the running step leads to.
    pub(super) data_version: u32,
    /// The untyped steps that have begun and not ended.
    pub(super) running: Vec<Applied>,
    /// Decoded values by key. They count, and the section's columns of that key are stale.
    open: BTreeMap<String, Open>,
    despawned: BTreeSet<u32>,
    /// How many rows were added since the last flush.
    spawned: u32,
    /// Filled when a name is first looked up.
    rows_by_name: Option<HashMap<String, u32>>,
}

/// Where a value is: the role, and for a component its row.
pub(super) type Place = (Role, u32);

struct Open {
    version: u32,
    values: BTreeMap<Place, SavedValue>,
    changed: bool,
}

impl<'a> SaveData<'a> {
    pub(super) fn new(
        section: &'a mut Section,
        stored: Option<&'a mut StoredSections>,
        run: Run<'a>,
        done: &'a mut Migrated,
    ) -> Self {
        Self {
            data_version: section.data_version,
            section,
            stored,
            run,
            done,
            stand_ins: StandIns::new(),
            running: Vec::new(),
            open: BTreeMap::new(),
            despawned: BTreeSet::new(),
            spawned: 0,
            rows_by_name: None,
        }
    }

    /// The values of a key at the version asked for.
    fn open(&mut self, (key, version): Versioned<'_>) -> Result<&mut Open> {
        let key = self.run.registry.canonical(key);
        if self.open.get(key).is_none_or(|open| open.version != version) {
            self.reach((key, version))?;
            let values = self.decode(key)?;
            self.open.insert(key.to_owned(), Open { version, values, changed: false });
        }
        Ok(self.open.get_mut(key).expect("it was just opened"))
    }

    /// [`SaveData::open`], to change them.
    fn change(&mut self, key: Versioned<'_>) -> Result<&mut BTreeMap<Place, SavedValue>> {
        if !self.open(key)?.changed {
            self.done.changed.insert(self.run.registry.canonical(key.0).to_owned());
        }
        let open = self.open(key)?;
        open.changed = true;
        Ok(&mut open.values)
    }

    /// Leaves the values of `key` in the section's columns, at `version`.
    fn reach(&mut self, (key, version): Versioned<'_>) -> Result<()> {
        let differs = |column: &Column| column.info.key == key && column.info.version != version;
        if self.open.contains_key(key) || self.section.columns.iter().any(differs) {
            self.flush()?;
        }
        self.raise(key, version)
    }

    fn decode(&self, key: &str) -> Result<BTreeMap<Place, SavedValue>> {
        let mut all = Vec::new();
        for column in self.section.columns.iter().filter(|column| column.info.key == key) {
            let (mut values, mut is_valid) = (column.values(self.run.threads)?, true);
            if column.may_refer()? {
                let mut show = |stored| {
                    let shown = self.stand_ins.show(stored, self.section);
                    is_valid &= shown.is_some();
                    shown.unwrap_or_default()
                };
                values.iter_mut().for_each(|value| value.map_refs(&mut show));
            }
            if !is_valid {
                let error = Error::new(ErrorKind::Corrupt, "a reference points at no entity");
                return Err(error.in_component(key));
            }
            let places = column.owners.iter().chain([0]).map(|row| (column.info.role, row));
            all.extend(places.zip(values.into_iter().map(SavedValue)));
        }
        let is_gone = |(role, row): Place| role == Role::Component && self.despawned.contains(&row);
        all.retain(|(place, _)| !is_gone(*place));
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
        for (key, Open { version, mut values, changed }) in std::mem::take(&mut self.open) {
            if !changed {
                continue;
            }
            self.section.columns.retain(|column| column.info.key != key);
            for role in ROLES.into_iter().rev() {
                let values = values.split_off(&(role, 0));
                let rows = values.keys().map(|(_, row)| *row).filter(|_| role == Role::Component);
                let owners: RowSet = rows.collect();
                let mut values: Vec<Value> = values.into_values().map(|value| value.0).collect();
                if values.is_empty() {
                    continue;
                }
                let stored = self.stand_ins.store(self.section, |store| {
                    values.iter_mut().for_each(|value| value.map_refs(&mut *store));
                    Ok(())
                });
                stored.map_err(|error| error.in_component(&key))?;
                let info =
                    ColumnInfo { role, key: key.clone(), version, data_version: self.data_version };
                self.section.columns.push(Column::from_values(info, owners, &values)?);
            }
        }
        self.section.clear_rows(&self.despawned, self.run.threads)
    }

    /// Writes all changes to the section, and closes the gaps that despawned entities left.
    pub(super) fn finish(mut self) -> Result<()> {
        self.flush()?;
        let gone: Vec<u32> = self.despawned.iter().copied().collect();
        self.done.skipped.retain_mut(|(row, ..)| {
            let Some(row) = row else { return true };
            gone.binary_search(row).map_err(|before| *row -= before as u32).is_err()
        });
        self.section.remove_rows(&self.despawned, self.run.threads)
    }

    /// Names the key and the entity in `error`.
    fn locate(&self, error: Error, key: &str, (role, row): Place) -> Error {
        let info = ColumnInfo { role, key: key.to_owned(), version: 0, data_version: 0 };
        let owners = (role == Role::Component).then_some(row).into_iter().collect();
        self.section.locate(error, &Column { info, owners, blocks: Vec::new() }, Some(0))
    }

    /// Notes that the save now says which entities have `key`, so a restore takes it from a
    /// live entity that should not.
    fn learn(&mut self, key: &str) {
        let key = self.run.registry.canonical(key);
        if !key.starts_with('$') && !self.knows(key) {
            self.section.known.push(key.to_owned());
        }
    }

    fn knows(&self, key: &str) -> bool {
        self.section.known.iter().any(|known| known == self.run.registry.canonical(key))
    }
}
