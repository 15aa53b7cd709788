//! The values that a scene holds apart from its entities.
//!
//! They are the resources of a stored section of their own, which stays stored while the scene is
//! live. To read or change one is to merge that section into an empty world, so steps, aliases and
//! the data of missing mods are dealt with as in any load.

use std::any::{Any, TypeId, type_name};

use hecs::World;
use save_core::baseline::Template;
use save_core::file::{Meta, WriteOptions};
use save_core::snapshot::{Body, Column, Section, StoredSection};

use crate::capture::options::SnapshotOptions;
use crate::context::Context;
use crate::extension::capture::Purpose;
use crate::extension::settings::RestoreSettings;
use crate::levels::data_section;
use crate::levels::methods::LevelOptions;
use crate::levels::prefab::templates::builder_of;
use crate::levels::state::LevelState;
use crate::registry::Registry;
use crate::report::Restored;
use crate::restore::staged::Staged;
use crate::world::ledger::Ledger;
use crate::world::scope::Scope;
use crate::{Error, ErrorKind, Result, Snapshot, capture};

/// One key in the data of one scene.
pub(in crate::levels) struct Key<'a> {
    scene: &'a str,
    section_name: String,
    key: &'static str,
    registry: Registry,
    settings: &'a RestoreSettings,
    context: Option<&'a dyn Context>,
}

impl<'a> Key<'a> {
    pub fn of<T: Any>(scene: &'a str, options: &'a LevelOptions<'_>) -> Result<Self> {
        Self::new(scene, TypeId::of::<T>(), type_name::<T>(), options)
    }

    fn new(scene: &'a str, id: TypeId, name: &str, options: &'a LevelOptions<'_>) -> Result<Self> {
        options.refuse_those_for_entities("a scene's data has no entities")?;
        let registry = options.active_registry()?;
        builder_of(&registry, &Template::Scene(scene.into()))?;
        let Some(key) = registry.by_type(id).map(|entry| entry.key) else {
            let message = format!("the scene data `{name}` is not registered; derive `Saveable`");
            return Err(Error::new(ErrorKind::Registry, message));
        };
        let (settings, context) = (&options.restore.settings, options.context.as_deref());
        Ok(Self {
            scene,
            section_name: data_section::name_for(scene),
            key,
            registry,
            settings,
            context,
        })
    }

    /// A report that has the value as a resource, if the scene has one.
    pub fn read(&self, world: &World) -> Result<Restored> {
        self.load(world, &mut World::new(), &|column| self.is_own(column) || is_built_in(column))
    }

    /// Stores the one resource of `value`, or with `None` removes what is stored.
    pub fn write(&self, world: &mut World, value: Option<SnapshotOptions<'_>>) -> Result<()> {
        // It carries the resources that are not taken into its snapshots.
        let mut scratch = World::new();
        self.load(world, &mut scratch, &|column| !self.is_own(column))?;
        let stored = self.store(&scratch, value).map_err(|error| self.in_scene(error))?;
        LevelState::edit(world, &self.registry, |_, ledger| match stored {
            Some(section) => ledger.stored.insert(&self.section_name, section),
            None => drop(ledger.stored.remove(&self.section_name)),
        });
        Ok(())
    }

    /// Merges the scene's data into `scratch`: at least the columns that are `wanted`.
    fn load(
        &self,
        world: &World,
        scratch: &mut World,
        wanted: &dyn Fn(&Column) -> bool,
    ) -> Result<Restored> {
        Ledger::check_scenes(world)?;
        let stored = Ledger::read(world, |ledger| ledger.stored.clone()).unwrap_or_default();
        let found = stored.open(&self.section_name, self.settings.threads);
        let Some(mut section) = found.map_err(|error| self.in_scene(error))? else {
            return Ok(Restored::default());
        };
        // A step of the whole save can make one key's value from another's.
        let today = self.registry.data_version();
        if section.columns.iter().all(|column| column.info.data_version >= today) {
            section.columns.retain(wanted);
        }
        let restored = self.merge(section, scratch).map_err(|error| self.in_scene(error))?;
        if !restored.is_lossless()
            && let Some(origin) = stored.origin_of(&self.section_name)
        {
            origin.keep_original();
        }
        Ok(restored)
    }

    fn merge(&self, section: Section, scratch: &mut World) -> Result<Restored> {
        let meta = Meta { data_version: section.data_version, ..Meta::default() };
        let snapshot = Snapshot::from_body(meta, Body { world: section, ..Body::default() });
        let settings = RestoreSettings { merge: true, ..self.settings.clone() };
        let staged = Staged::with_settings(&snapshot, settings, self.context)?;
        // Without the context, whose hooks are for the game's world.
        staged.reserve(scratch)?.decode().commit(scratch)
    }

    /// The section of `value` and all that `scratch` carries, unless that is nothing.
    fn store(
        &self,
        scratch: &World,
        value: Option<SnapshotOptions<'_>>,
    ) -> Result<Option<StoredSection>> {
        let threads = self.settings.threads;
        let is_removal = value.is_none();
        let options = value.unwrap_or_default().registry(&self.registry).threads(threads);
        let options = options.scope(Scope::entities([]));
        let mut section = capture::section(scratch, &options, Purpose::Save)?;
        if is_removal {
            section.columns.retain(|column| !self.is_own(column));
        }
        if !section.outside.is_empty() {
            let message = "it refers to an entity; keep such a value in a component of the scene";
            return Err(Error::new(ErrorKind::Unsavable, message).in_component(self.key));
        }
        if section.columns.iter().all(is_built_in) {
            return Ok(None);
        }
        let options = WriteOptions { threads, ..WriteOptions::default() };
        StoredSection::compressed_later(section, &options).map(Some)
    }

    fn is_own(&self, column: &Column) -> bool {
        self.registry.canonical(&column.info.key) == self.key
    }

    fn in_scene(&self, error: Error) -> Error {
        error.prefixed(format_args!("the data of the {}", Template::Scene(self.scene.into())))
    }
}

fn is_built_in(column: &Column) -> bool {
    column.info.key.starts_with('$')
}
