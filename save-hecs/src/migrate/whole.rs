//! What a step does once for a save: new entities, resources, and the stored scenes.

use std::ops::{Deref, DerefMut};

use hecs::Entity;
use save_core::codec::Value;
use save_core::file::WriteOptions;
use save_core::snapshot::{Role, ScopeKind, Section, StoredSection, StoredSections};

use super::data::{SaveData, Versioned};
use super::run::run_save_steps;
use super::step::{StepResult, step_error};
use super::upgrade::Run;
use super::value::SavedValue;
use crate::Result;
use crate::levels::data_section;
use crate::levels::dormant::with_dormant_exposed;
#[cfg(feature = "levels")]
use crate::levels::prefab::rounded;
use crate::markers::PERSISTENT_KEY;

/// The live world's part of a save, with all that exists once for a save. It has the methods
/// of [`SaveData`] too.
///
/// ```standalone_crate
/// use save_hecs::migrate::{SaveData, StepResult};
///
/// #[save_hecs::migration(to = 1, description = "The clock becomes a resource")]
/// fn clock_to_resource(save: &mut SaveData) -> StepResult {
///     let Some(mut save) = save.whole() else { return Ok(()) };
///     for holder in save.entities_with("clock") {
///         if let Some(clock) = save.take(holder, ("clock", 1))? {
///             save.set_resource(("clock", 1), clock)?;
///         }
///         save.despawn(holder);
///     }
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct WholeSave<'s, 'a>(pub(super) &'s mut SaveData<'a>);

impl WholeSave<'_, '_> {
    /// Adds an entity to the live world.
    pub fn spawn(&mut self) -> Result<Entity> {
        let entity = self.editor.add_row();
        if self.editor.section.scope == ScopeKind::Persistent {
            self.insert(entity, (PERSISTENT_KEY, 1), SavedValue(Value::Unit))?;
        }
        Ok(entity)
    }

    /// A copy of a resource.
    pub fn resource(&mut self, key: Versioned<'_>) -> Result<Option<SavedValue>> {
        Ok(self.open(key)?.values.get(&(Role::Resource, 0)).cloned())
    }

    /// Adds a resource, or replaces it.
    pub fn set_resource(&mut self, key: Versioned<'_>, value: SavedValue) -> Result<()> {
        self.put((Role::Resource, 0), key, value)
    }

    /// Removes a resource, and returns it.
    pub fn take_resource(&mut self, key: Versioned<'_>) -> Result<Option<SavedValue>> {
        Ok(self.change(key)?.remove(&(Role::Resource, 0)))
    }

    /// Adds the state of a game system, or replaces it.
    pub fn set_system(&mut self, key: Versioned<'_>, value: SavedValue) -> Result<()> {
        self.put((Role::System, 0), key, value)
    }

    /// Removes the state of a game system, and returns it.
    pub fn take_system(&mut self, key: Versioned<'_>) -> Result<Option<SavedValue>> {
        Ok(self.change(key)?.remove(&(Role::System, 0)))
    }

    /// The names of the scenes that have been left, and have a record in the save.
    ///
    /// # Errors
    ///
    /// Those of reading the save's packs.
    pub fn stored_scenes(&self) -> Result<Vec<String>> {
        let Some(stored) = &self.stored else { return Ok(Vec::new()) };
        let mut names = stored.view().names()?;
        names.retain(|name| !data_section::is_data(name));
        Ok(names)
    }

    /// Lets `edit` read and change the record of one stored scene now, if there is one. The
    /// record first gets the steps that it lacks, the running one included. It holds only the
    /// entities that differ from the scene as authored.
    ///
    /// # Errors
    ///
    /// Those of `edit` and of these steps.
    pub fn edit_scene(
        &mut self,
        name: &str,
        edit: impl FnOnce(&mut SaveData<'_>) -> StepResult,
    ) -> Result<()> {
        // A report of what was salvaged names rows of the world alone.
        let run = Run { salvage: false, ..self.run };
        let Some(stored) = self.stored().view().get(name)? else { return Ok(()) };
        let mut section = stored.open(run.threads)?;
        let skipped = std::mem::take(&mut self.done.skipped);
        let last = self.editor.data_version;
        let earlier_moves = self.done.moves.len();
        let run_steps = |section: &mut Section| {
            run_save_steps(section, None, run, last, self.done)?;
            let mut save = SaveData::new(section, None, run, self.done);
            save.editor.sharing.take_from(save.editor.section, run.threads)?;
            edit(&mut save).map_err(step_error)?;
            save.finish()?;
            section.join_alike(run.threads)?;
            Ok(self.done.moves.split_off(earlier_moves))
        };
        with_dormant_exposed(&mut section, |section| {
            #[cfg(feature = "levels")]
            return rounded::keeping_changes(section, run.registry, run.threads, run_steps);
            #[cfg(not(feature = "levels"))]
            run_steps(section).map(drop)
        })?;
        self.done.skipped = skipped;
        let options = WriteOptions { threads: run.threads, ..WriteOptions::default() };
        let section = StoredSection::new(&section, &options)?;
        self.stored().insert(name, section);
        Ok(())
    }

    fn stored(&mut self) -> &mut StoredSections {
        self.0.stored.as_mut().expect("`whole` has checked it")
    }
}

impl<'a> Deref for WholeSave<'_, 'a> {
    type Target = SaveData<'a>;

    fn deref(&self) -> &SaveData<'a> {
        self.0
    }
}

impl DerefMut for WholeSave<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}
