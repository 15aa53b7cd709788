//! The untyped view that a step works on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use hecs::Entity;
use save_core::baseline::{PREFAB_KEY, Template};
use save_core::codec::{Value, dotted as path};
use save_core::snapshot::{NAME_KEY, Outside, Reference, Role, Section, StoredSections, Target};

use super::editor::{OpenKey, Owner, SectionEditor};
use super::renamed;
use super::step::{StepResult, step_error};
use super::upgrade::{Migrated, Run};
use super::value::SavedValue;
use super::whole::WholeSave;
use crate::levels::components::IN_SCENE_KEY;
use crate::levels::data_section;
use crate::levels::marks::KeyMove;
use crate::levels::state::{PARKED_KEY, SCENES_KEY};
use crate::markers::PERSISTENT_KEY;
use crate::report::Applied;
use crate::{Error, ErrorKind, Result};

/// A key, and the version that its values had when the step was written: `("health", 1)`.
///
/// Older values get their own steps up to that version before the step sees them, and all get
/// the later ones afterwards.
pub type Versioned<'a> = (&'a str, u32);

const NAMES: Versioned<'static> = (NAME_KEY, 1);

/// The library's components that say where an entity belongs.
const BELONGING: [&str; 2] = [PERSISTENT_KEY, IN_SCENE_KEY];

/// A save without its types, for a [migration](macro@crate::migration) to change.
///
/// Only the components that a step reads or writes are decoded. Its [`Entity`]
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
    pub(super) editor: SectionEditor<'a>,
    /// The other sections, if this is the world's and the step has not yet run on it.
    pub(super) stored: Option<&'a mut StoredSections>,
    pub(super) run: Run<'a>,
    pub(super) done: &'a mut Migrated,
    /// The untyped steps that have begun and not ended.
    pub(super) running: Vec<Applied>,
    /// The keys into which the innermost of those has put values of its own making.
    pub(super) rewritten: BTreeSet<String>,
}

impl<'a> SaveData<'a> {
    pub(super) fn new(
        section: &'a mut Section,
        stored: Option<&'a mut StoredSections>,
        run: Run<'a>,
        done: &'a mut Migrated,
    ) -> Self {
        Self {
            editor: SectionEditor::new(section, run),
            stored,
            run,
            done,
            running: Vec::new(),
            rewritten: BTreeSet::new(),
        }
    }

    /// Every entity.
    pub fn entities(&self) -> Vec<Entity> {
        self.editor.entities()
    }

    /// The entities that have the component with this key. It decodes nothing.
    pub fn entities_with(&self, key: &str) -> Vec<Entity> {
        self.editor.entities_with(key)
    }

    /// Whether `entity` is in this part of the save. The target of a reference need not be.
    pub fn contains(&self, entity: Entity) -> bool {
        self.editor.row(entity).is_ok()
    }

    /// Whether `entity` has the component with this key. It decodes nothing.
    pub fn has(&self, entity: Entity, key: &str) -> bool {
        self.editor.has(entity, key)
    }

    /// The entity with this [`StableId`](crate::StableId).
    pub fn find(&mut self, name: &str) -> Result<Option<Entity>> {
        let row = self.editor.rows_by_name()?.get(name).copied();
        Ok(self.editor.alive(row).pop())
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
        let (row, old) = (self.editor.row(entity)?, self.name(entity)?);
        let rows = self.editor.rows_by_name()?;
        if let Some(old) = old {
            rows.remove(&old);
        }
        rows.insert(name.to_owned(), row);
        self.insert(entity, NAMES, SavedValue(Value::Str(name.to_owned())))
    }

    /// Changes a [`StableId`](crate::StableId), on its entity and in the references to it. The
    /// entity need not be saved: it can be a door of the level.
    pub fn rename_entity(&mut self, old: &str, new: &str) -> Result<()> {
        let outside = self.editor.section.outside.iter_mut();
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
        let outside = &mut self.editor.section.outside;
        let index = outside.iter().rposition(|outside| outside.target.name() == Some(name));
        let index = index.unwrap_or_else(|| {
            outside.push(Outside { handle: 0, target: Target::Named(name.to_owned()) });
            outside.len() - 1
        });
        let shown = self
            .editor
            .stand_ins
            .show(Reference::Outside(index as u32).to_bits(), self.editor.section);
        Ok(shown.and_then(Entity::from_bits).expect("the entry exists"))
    }

    /// Adds an entity that belongs where `neighbour` does: to its scene, and to the
    /// [`Persistent`](crate::Persistent) entities if that is one.
    pub fn spawn_beside(&mut self, neighbour: Entity) -> Result<Entity> {
        self.editor.row(neighbour)?;
        let entity = self.editor.add_row();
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
        self.editor.despawn(entity);
    }

    /// A copy of a component of `entity`.
    pub fn get(&mut self, entity: Entity, key: Versioned<'_>) -> Result<Option<SavedValue>> {
        let Ok(row) = self.editor.row(entity) else { return Ok(None) };
        // First, since that may run a step which changes who shares what.
        self.open(key)?;
        let holder = self.editor.holder_of(key.0, row);
        Ok(self.open(key)?.values.get(&(Role::Component, holder)).cloned())
    }

    /// Adds a component to `entity`, or replaces it.
    pub fn insert(&mut self, entity: Entity, key: Versioned<'_>, value: SavedValue) -> Result<()> {
        let row = self.editor.row(entity).map_err(|error| error.in_component(key.0))?;
        self.put((Role::Component, row), key, value)
    }

    /// Removes a component from `entity`, and returns it.
    pub fn take(&mut self, entity: Entity, key: Versioned<'_>) -> Result<Option<SavedValue>> {
        let Ok(row) = self.editor.row(entity) else { return Ok(None) };
        let owner = (Role::Component, row);
        Ok(self.change_one(key, owner)?.remove(&owner))
    }

    /// Lets `edit` change every value under `key`: components, a resource, a system's state.
    pub fn edit(
        &mut self,
        key: Versioned<'_>,
        mut edit: impl FnMut(&mut SavedValue) -> StepResult,
    ) -> Result<()> {
        self.note_rewritten(key.0);
        let mut edit = |value: &mut SavedValue| edit(value).map_err(step_error);
        let key = (self.run.registry.canonical(key.0), key.1);
        if !self.editor.open.contains_key(key.0) {
            self.reach(key)?;
            if let Some(position) = self.editor.only_column(key.0) {
                self.done.changed.insert(key.0.to_owned());
                return self.editor.edit_column(position, &mut edit);
            }
        }
        self.visit_values(key, |_, value| edit(value))
    }

    /// Adds `value` as `key` to every entity that has the component `present` and lacks `key`.
    pub fn add_where(
        &mut self,
        present: &str,
        key: Versioned<'_>,
        value: SavedValue,
    ) -> Result<()> {
        self.editor.succeed(present, key.0);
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
        self.editor.open.remove(key);
        self.editor.sharing.0.remove(key);
        self.editor.section.columns.retain(|column| column.info.key != key);
    }

    /// Moves every value under `from` to the key `to`, unchanged. It is an error if an entity has
    /// both. Where its type is nested in other values, it gets the steps of `from` and then those of `to`.
    pub fn rename(&mut self, from: Versioned<'_>, to: Versioned<'_>) -> Result<()> {
        let [from, to] =
            [from, to].map(|(key, version)| (self.run.registry.canonical(key), version));
        self.reach(from)?;
        if from.0 != to.0 {
            self.reach(to)?;
            renamed::rename_nested(self, from, to)?;
            if self.rewritten.contains(from.0) {
                self.note_rewritten(to.0);
            }
            for (key, ..) in &mut self.done.undeclared {
                if key == from.0 {
                    to.0.clone_into(key);
                }
            }
            self.editor.sharing.rename(from.0, to.0);
            self.note_moved(from.0, to.0, true);
            self.editor.section.known.retain(|known| known != from.0);
        }
        self.done.changed.insert(from.0.to_owned());
        for column in
            self.editor.section.columns.iter_mut().filter(|column| column.info.key == from.0)
        {
            (column.info.key, column.info.version) = (to.0.to_owned(), to.1);
        }
        self.editor.section.join_alike(self.run.threads)
    }

    /// Moves `fields` out of every value under `from`, into a value under `to` with the same
    /// owner. A field that a value lacks is passed over.
    pub fn split(&mut self, from: Versioned<'_>, to: Versioned<'_>, fields: &[&str]) -> Result<()> {
        let mut parts = BTreeMap::new();
        self.visit_values(from, |owner, value| {
            let mut part = SavedValue::empty();
            for field in fields {
                if let Some(moved) = value.take(field) {
                    part.put(path::split(field).1, moved)?;
                }
            }
            parts.insert(owner, part);
            Ok(())
        })?;
        self.copy_for_followers(from.0, &mut parts);
        self.note_moved(from.0, to.0, false);
        self.add_fields(parts, to)
    }

    /// Moves the fields of every value under `from` into the value under `into` with the same
    /// owner, which is made if there is none. It is an error if both have a field of one name.
    pub fn merge(&mut self, from: Versioned<'_>, into: Versioned<'_>) -> Result<()> {
        let mut parts = std::mem::take(self.change(from)?);
        self.copy_for_followers(from.0, &mut parts);
        self.editor.sharing.0.remove(self.run.registry.canonical(from.0));
        self.note_moved(from.0, into.0, true);
        self.add_fields(parts, into)
    }

    /// The way to what exists once for a save. It is `None` while the step runs on a scene, a
    /// prefab's baseline or a merged selection of entities, and in a step of one component.
    pub fn whole(&mut self) -> Option<WholeSave<'_, 'a>> {
        self.stored.is_some().then_some(WholeSave(self))
    }

    /// Gives a scene another name: its entities, its record, its data, and its flags and counters.
    ///
    /// # Errors
    ///
    /// If the save has a scene of each name.
    pub fn rename_scene(&mut self, old: &str, new: &str) -> Result<()> {
        // A scene can have any of a record, data and marks.
        let stored = self.stored.as_deref().map(StoredSections::view).unwrap_or_default();
        let (old_data, new_data) = (data_section::name_for(old), data_section::name_for(new));
        let mut has_old = stored.contains(old)? || stored.contains(&old_data)?;
        let mut has_new = stored.contains(new)? || stored.contains(&new_data)?;
        self.edit((SCENES_KEY, 1), |scenes| {
            let (Value::Map(scenes) | Value::OrderedMap(scenes)) = &mut scenes.0 else {
                return Ok(());
            };
            has_old |= scenes.iter().any(|(name, _)| name.as_str() == Some(old));
            has_new |= scenes.iter().any(|(name, _)| name.as_str() == Some(new));
            if !(has_old && has_new) {
                for (name, _) in scenes {
                    replace(name, old, new);
                }
            }
            Ok(())
        })?;
        drop(stored);
        if old != new && has_old && has_new {
            let message = format!("the save has a scene called {new:?} already");
            return Err(Error::new(ErrorKind::AlreadyExists, message));
        }
        self.edit((PARKED_KEY, 1), |parked| {
            if let Some(Value::Seq(scenes)) = path::find_mut(&mut parked.0, "scenes") {
                scenes.edit_each(&mut |_, scene| {
                    if let Some(name) = path::find_mut(scene, "scene") {
                        replace(name, old, new);
                    }
                });
            }
            Ok(())
        })?;
        for (old, new) in [(old, new), (&*old_data, &*new_data)] {
            if let Some(stored) = self.stored.as_deref_mut()
                && let Some(section) = stored.view().get(old)?
            {
                stored.remove(old);
                stored.insert(new, section);
            }
        }
        self.rename_template(IN_SCENE_KEY, Template::Scene(old.into()), Template::Scene(new.into()))
    }

    /// Gives a prefab another name, so that its instances are built by the one of that name.
    pub fn rename_prefab(&mut self, old: &str, new: &str) -> Result<()> {
        self.rename_template(PREFAB_KEY, Template::Prefab(old.into()), Template::Prefab(new.into()))
    }

    /// `key` is that of the component whose whole value is such a name.
    fn rename_template(&mut self, key: &str, old: Template, new: Template) -> Result<()> {
        self.edit((key, 1), |name| {
            replace(&mut name.0, old.name(), new.name());
            Ok(())
        })?;
        super::keys::edit_parts(self, &mut |part| {
            let is_of_scene = path::find(part, "root") == Some(&Value::Option(None));
            if is_of_scene == matches!(old, Template::Scene(_))
                && let Some(name) = path::find_mut(part, "of")
            {
                replace(name, old.name(), new.name());
            }
        })?;
        super::keys::rename_template(self, &old, &new)?;
        self.rename((&old.baseline_key(), 1), (&new.baseline_key(), 1))
    }

    pub(super) fn put(
        &mut self,
        owner: Owner,
        key: Versioned<'_>,
        value: SavedValue,
    ) -> Result<()> {
        self.note_rewritten(key.0);
        let values = self.change_one(key, owner)?;
        values.insert(owner, value);
        if values.len() == 1 {
            self.editor.learn(key.0);
        }
        Ok(())
    }

    /// Notes that the values under `from`, or some of their fields, go to the key `to`.
    fn note_moved(&mut self, from: &str, to: &str, is_whole: bool) {
        self.editor.succeed(from, to);
        let [from, to] = [from, to].map(|key| self.run.registry.canonical(key).to_owned());
        self.done.moves.push(KeyMove { from, to, is_whole });
    }

    fn note_rewritten(&mut self, key: &str) {
        let key = self.run.registry.canonical(key);
        if !key.starts_with('$') && !self.rewritten.contains(key) {
            self.rewritten.insert(key.to_owned());
        }
    }

    fn visit_values(
        &mut self,
        key: Versioned<'_>,
        mut visit: impl FnMut(Owner, &mut SavedValue) -> Result<()>,
    ) -> Result<()> {
        for (&owner, value) in self.change(key)? {
            if let Err(error) = visit(owner, value) {
                return Err(self.editor.locate(error, key.0, owner));
            }
        }
        Ok(())
    }

    fn add_fields(
        &mut self,
        parts: impl IntoIterator<Item = (Owner, SavedValue)>,
        into: Versioned<'_>,
    ) -> Result<()> {
        self.change(into)?;
        for (owner, part) in parts {
            let values = self.change_one(into, owner)?;
            let Some(value) = values.get_mut(&owner) else {
                values.insert(owner, part);
                continue;
            };
            if let Err(error) = move_fields(part, value) {
                return Err(self.editor.locate(error, into.0, owner));
            }
        }
        Ok(())
    }

    /// The values of a key at the version asked for.
    pub(super) fn open(&mut self, (key, version): Versioned<'_>) -> Result<&mut OpenKey> {
        let key = self.run.registry.canonical(key);
        if self.editor.open.get(key).is_none_or(|open| open.version != version) {
            self.reach((key, version))?;
            self.editor.open_key(key, version)?;
        }
        Ok(self.editor.open.get_mut(key).expect("it was just opened"))
    }

    /// [`SaveData::open`], to change them.
    pub(super) fn change(
        &mut self,
        key: Versioned<'_>,
    ) -> Result<&mut BTreeMap<Owner, SavedValue>> {
        if !self.open(key)?.changed {
            self.done.changed.insert(self.run.registry.canonical(key.0).to_owned());
        }
        let open = self.open(key)?;
        open.changed = true;
        Ok(&mut open.values)
    }

    /// [`SaveData::change`], for the value of `owner` alone.
    fn change_one(
        &mut self,
        key: Versioned<'_>,
        owner: Owner,
    ) -> Result<&mut BTreeMap<Owner, SavedValue>> {
        self.change(key)?;
        self.editor.unshare(key.0, owner);
        self.change(key)
    }

    /// Adds to `parts`, which were taken from the values of `key`, those of the entities that share them.
    fn copy_for_followers(&self, key: &str, parts: &mut BTreeMap<Owner, SavedValue>) {
        for (follower, holder) in self.editor.followers(key) {
            if let Some(part) = parts.get(&(Role::Component, holder)).cloned() {
                parts.insert((Role::Component, follower), part);
            }
        }
    }

    /// Writes all changes to the section.
    pub(super) fn finish(self) -> Result<()> {
        self.editor.finish(self.done)
    }
}

impl fmt::Debug for SaveData<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SaveData").field("running", &self.running).finish_non_exhaustive()
    }
}

fn replace(name: &mut Value, old: &str, new: &str) {
    if name.as_str() == Some(old) {
        *name = Value::Str(new.to_owned());
    }
}

/// Moves the fields of `part` into `value`, which must have none of their names.
fn move_fields(mut part: SavedValue, value: &mut SavedValue) -> Result<()> {
    for name in path::fields(&part.0)? {
        if value.has(&name) {
            let error = Error::new(ErrorKind::Migration, "both values have this field");
            return Err(error.in_field(&name));
        }
        value.put(&name, part.take(&name).ok_or_else(|| path::absent(&name))?)?;
    }
    Ok(())
}
