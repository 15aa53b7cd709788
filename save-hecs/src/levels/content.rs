//! Which prefabs and scenes a save needs, so that a menu can tell without loading it.

use std::collections::BTreeSet;
use std::sync::Arc;

use save_core::baseline::{PREFAB_KEY, Row, Template, own_column};
use save_core::codec::Value;
use save_core::file::{Content, Meta};
use save_core::snapshot::{Role, ScopeKind, Section};
use save_core::sort;

use super::components::{IN_SCENE_KEY, Part, Prefab};
use super::data_section::scene_of;
use super::state::LevelState;
use crate::extension::Order;
use crate::extension::capture::Capture;
use crate::extension::incoming::Incoming;
use crate::extension::settings::RestoreSettings;
use crate::registry::Registry;
use crate::report::Unmatched;
use crate::{Result, Threads};

/// The prefabs and scenes whose builders a load of this capture runs.
pub(super) fn needed_by(capture: &Capture<'_>, levels: &LevelState) -> Vec<Content> {
    // The world has a baseline for each, and for some whose entities are gone or out of scope.
    let mut unused = Unused::default();
    for template in levels.baselines.keys() {
        match template {
            Template::Prefab(name) => _ = unused.prefabs.insert(name),
            Template::Scene(name) => {
                if capture.scope == ScopeKind::Custom || !levels.scenes.is_live(name) {
                    unused.scenes.insert(name);
                }
            }
        }
    }
    unused.strike_used(capture);

    let mut needs = Vec::new();
    for template in levels.baselines.keys() {
        match template {
            Template::Prefab(name) if !unused.prefabs.contains(&**name) => {
                needs.push(Content::Prefab(name.to_string()));
            }
            Template::Scene(name) if !unused.scenes.contains(&**name) => {
                needs.push(Content::Scene(name.to_string()));
            }
            _ => {}
        }
    }
    needs
}

/// The stored scenes of `save` that its registry has no builder for, as after one was renamed
/// without a step. They stay in later saves.
pub(super) fn unclaimed(save: &Incoming) -> Vec<Unmatched> {
    let is_in_family = |start: &str| has_scene_family(&save.registry, scene_of(start));
    let names = save.stored.view().names_but(&is_in_family).unwrap_or_else(|error| {
        // The game must load all the same. Entering one of those scenes gives the error.
        log::warn!("cannot tell whether every stored scene has a builder: {error}");
        Vec::new()
    });
    let mut unclaimed = Vec::new();
    for section in &names {
        let name = scene_of(section).to_owned();
        if !has_builder(&save.registry, &Content::Scene(name.clone())) {
            unclaimed.push(Unmatched { name, key: None });
        }
    }
    // A scene can have both a record and data.
    sort::by(&mut unclaimed, Ord::cmp);
    unclaimed.dedup();
    unclaimed
}

#[derive(Default)]
struct Unused<'a> {
    prefabs: BTreeSet<&'a str>,
    scenes: BTreeSet<&'a str>,
}

impl Unused<'_> {
    /// The frame waits for this, so it stops as soon as none is left.
    fn strike_used(&mut self, capture: &Capture<'_>) {
        for span in capture.selection {
            let archetype = span.archetype(capture.world);
            // The root of a prefab within another template has both, and is built by that one.
            if let Some(parts) = archetype.get::<&Part>() {
                for part in &parts[span.range()] {
                    if self.prefabs.is_empty() && self.scenes.is_empty() {
                        return;
                    }
                    match part.root() {
                        Some(_) => self.prefabs.remove(part.built_by()),
                        None => self.scenes.remove(part.built_by()),
                    };
                }
            } else if let Some(roots) = archetype.get::<&Prefab>() {
                for root in &roots[span.range()] {
                    if self.prefabs.is_empty() {
                        break;
                    }
                    self.prefabs.remove(root.name());
                }
            }
        }
    }
}

impl Registry {
    /// The prefabs and scenes that a save [needs](Meta::needs) and this registry lacks, under the
    /// names that migration steps give them. A load refuses such a save, unless it is told to
    /// `keep_unknown_prefabs`.
    ///
    /// ```standalone_crate
    /// use save_hecs::Registry;
    /// use save_hecs::file::{Content, Meta};
    ///
    /// let meta = Meta { needs: vec![Content::Scene("island".into())], ..Meta::default() };
    /// let mut registry = Registry::new();
    /// assert_eq!(registry.missing_content(&meta), meta.needs);
    ///
    /// registry.add_scene("island", |_| Ok(()))?;
    /// assert_eq!(registry.missing_content(&meta), []);
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    pub fn missing_content(&self, meta: &Meta) -> Vec<Content> {
        let mut missing = meta.needs.clone();
        missing.retain(|content| !has_builder(self, content));
        if missing.is_empty() || meta.data_version >= self.data_version() {
            return missing;
        }
        // A step that needs the game's context cannot run here. It may rename any of them, so
        // none is known to be missing, and only a load can tell.
        let mut renamed = match after_steps(self, &missing, meta.data_version) {
            Ok(renamed) => renamed,
            Err(error) => {
                log::info!("only a load can tell whether a save needs missing content: {error}");
                return Vec::new();
            }
        };
        renamed.retain(|content| !has_builder(self, content));
        renamed
    }
}

#[cfg(feature = "levels")]
fn has_builder(registry: &Registry, content: &Content) -> bool {
    let template = match content {
        Content::Prefab(name) => Template::Prefab(name.as_str().into()),
        Content::Scene(name) => Template::Scene(name.as_str().into()),
    };
    super::prefab::templates::builder_of(registry, &template).is_ok()
}

/// Whether every scene whose name begins with `start` has a builder.
fn has_scene_family(registry: &Registry, start: &str) -> bool {
    // No name but that of a family ends in `*`.
    has_builder(registry, &Content::Scene(format!("{start}*")))
}

#[cfg(not(feature = "levels"))]
fn has_builder(_: &Registry, _: &Content) -> bool {
    false
}

/// What the steps from `data_version` on make of these names. It runs them on a few entities that
/// have nothing but the names.
fn after_steps(registry: &Registry, all: &[Content], data_version: u32) -> Result<Vec<Content>> {
    let mut rows = Vec::new();
    for content in all {
        let key = if matches!(content, Content::Prefab(_)) { PREFAB_KEY } else { IN_SCENE_KEY };
        let info = Arc::new(own_column(Role::Component, key.into(), data_version));
        rows.push(Row(vec![(info, Value::Str(content.name().into()))]));
    }
    let mut section = Section { scope: ScopeKind::Custom, data_version, ..Section::default() };
    section.push_rows(&vec![0; rows.len()]);
    section.put_rows((0..).zip(rows))?;

    let save = Incoming::new(Section::default(), registry.clone(), RestoreSettings::default());
    let section = save.stage_nested(section, Order::Levels, None)?;
    let mut renamed = Vec::new();
    for column in &section.columns {
        let content = match &*column.info.key {
            PREFAB_KEY => Content::Prefab,
            IN_SCENE_KEY => Content::Scene,
            _ => continue,
        };
        for name in column.values(Threads::ONE)? {
            renamed.extend(name.as_str().map(|name| content(name.to_owned())));
        }
    }
    Ok(renamed)
}
