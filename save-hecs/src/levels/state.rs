//! What a world remembers of its scenes and prefabs, apart from their entities.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use hecs::World;
use save_core::baseline::{Baselines, Members, Template};
use save_core::codec::Name;
use save_core::snapshot::{ScopeKind, Section};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::components::Part;
use crate::extension::incoming::Incoming;
use crate::registry::Registry;
use crate::world::ledger::Ledger;
use crate::{Error, ErrorKind, Result, values};

pub(crate) const SCENES_KEY: &str = "$scenes";
pub(crate) const PARKED_KEY: &str = "$parked";
/// While an exact save is migrated, its `Transient` parts, each with the fields of a `Part`.
pub(crate) const TRANSIENT_PARTS_KEY: &str = "$transient-parts";
/// The `Transient` parts of prefab instances that a save refers to, each with the fields of a `Part`.
pub(crate) const REBUILT_KEY: &str = "$rebuilt";
/// See [`LevelState::has_old_records`].
pub(crate) const OLD_RECORDS_KEY: &str = "$old-records";
pub(crate) const STRAYS_KEY: &str = "$strays";

/// A scene's flags, counters and visited mark. They are saved, and can be read and set whether
/// or not the scene is live.
///
/// ```
/// use save_hecs::prelude::*;
///
/// let mut world = hecs::World::new();
/// world.scene_mut("crypt").set_flag("flooded", true);
/// world.scene_mut("crypt").add("alarms", 1);
///
/// let crypt = world.scene("crypt");
/// assert!(crypt.flag("flooded") && !crypt.is_visited());
/// assert_eq!(crypt.counter("alarms"), 1);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scene(Arc<Marks>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Marks {
    live: bool,
    visited: bool,
    /// How many lasting names it has given out.
    named: u64,
    flags: BTreeSet<String>,
    counters: BTreeMap<String, i64>,
}

impl Scene {
    /// Whether its entities are in the world.
    pub fn is_live(&self) -> bool {
        self.0.live
    }

    /// Whether it has ever been entered.
    pub fn is_visited(&self) -> bool {
        self.0.visited
    }

    /// Whether the flag is set.
    pub fn flag(&self, name: &str) -> bool {
        self.0.flags.contains(name)
    }

    /// Sets or clears a flag.
    pub fn set_flag(&mut self, name: &str, value: bool) {
        let flags = &mut self.marks().flags;
        _ = if value { flags.insert(name.into()) } else { flags.remove(name) };
    }

    /// A counter, which starts at 0.
    pub fn counter(&self, name: &str) -> i64 {
        self.0.counters.get(name).copied().unwrap_or(0)
    }

    /// Sets a counter.
    pub fn set_counter(&mut self, name: &str, value: i64) {
        self.marks().counters.insert(name.into(), value);
    }

    /// Adds to a counter, stopping at the limits of `i64`, and returns its new value.
    pub fn add(&mut self, name: &str, amount: i64) -> i64 {
        let sum = self.counter(name).saturating_add(amount);
        self.set_counter(name, sum);
        sum
    }

    fn marks(&mut self) -> &mut Marks {
        Arc::make_mut(&mut self.0)
    }

    /// A name that no entity has had. It depends only on the scene's own history.
    pub(crate) fn lasting_name(&mut self, scene: &str) -> Name {
        self.marks().named = self.0.named.wrapping_add(1);
        format!("${scene}#{}", self.0.named).into()
    }

    /// Whether `name` has the form of a [`Scene::lasting_name`].
    pub(crate) fn is_lasting_name(name: &str) -> bool {
        let number = name.strip_prefix('$').and_then(|name| name.rsplit_once('#'));
        number.is_some_and(|(_, number)| number.parse::<u64>().is_ok())
    }
}

/// Every scene that has been entered or marked, by name.
#[derive(Clone, Default)]
pub(crate) struct Scenes(Arc<BTreeMap<String, Scene>>);

impl Serialize for Scenes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, scene)| (name, &*scene.0)))
    }
}

impl<'de> Deserialize<'de> for Scenes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let scenes = BTreeMap::<String, Marks>::deserialize(deserializer)?.into_iter();
        Ok(Self(Arc::new(scenes.map(|(name, marks)| (name, Scene(marks.into()))).collect())))
    }
}

impl Scenes {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, name: &str) -> Scene {
        self.0.get(name).cloned().unwrap_or_default()
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> &mut Scene {
        Arc::make_mut(&mut self.0).entry(name.into()).or_default()
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, scene)| scene.is_live()).map(|(name, _)| &**name)
    }

    /// Refuses a second history of one scene.
    pub(crate) fn check_merge(&self, other: &Self) -> Result<()> {
        let mut visited = other.0.iter().filter(|(_, scene)| scene.is_visited());
        visited.find(|(name, _)| self.get(name).is_visited()).map_or(Ok(()), |(name, _)| {
            let message = format!("the world and the snapshot both have the scene {name:?}");
            Err(Error::new(ErrorKind::AlreadyExists, message))
        })
    }

    /// Adds the scenes of `other`, except those that have been visited here.
    pub(crate) fn extend(&mut self, other: &Self) {
        for (name, scene) in other.0.iter() {
            if !self.get(name).is_visited() {
                *self.get_mut(name) = scene.clone();
            }
        }
    }
}

/// The ledger's part for scenes and prefabs. A clone is cheap.
#[derive(Clone, Default)]
pub(crate) struct LevelState {
    pub scenes: Scenes,
    /// What the live instances were built from.
    pub baselines: Arc<Baselines>,
    /// How often a scene has been entered or left in this world. It is not saved.
    pub changes: u64,
    /// Whether version 0.1 may have stored some of the scenes. It did not list their strays.
    pub has_old_records: bool,
}

impl LevelState {
    /// Calls `read` with that of `world`, if it has any.
    pub(crate) fn read<R>(world: &World, read: impl FnOnce(&Self) -> R) -> Option<R> {
        Ledger::read(world, |ledger| ledger.features.get().map(read)).flatten()
    }

    /// Lets `edit` change that of `world`, and the rest of its ledger.
    pub(crate) fn edit(
        world: &mut World,
        registry: &Registry,
        edit: impl FnOnce(&mut Self, &mut Ledger),
    ) {
        let has_scenes = Ledger::edit(world, registry, |ledger| {
            let mut levels: Self = ledger.features.take();
            edit(&mut levels, ledger);
            let has_scenes = !levels.scenes.is_empty();
            if !levels.is_empty() {
                ledger.features.insert(levels);
            }
            has_scenes
        });
        Ledger::guard(world, has_scenes);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.scenes.is_empty() && self.baselines.is_empty()
    }

    pub(crate) fn has_prefabs(&self) -> bool {
        self.baselines.keys().any(|template| matches!(template, Template::Prefab(_)))
    }

    pub(crate) fn enter(&mut self, name: &str) {
        let marks = self.scenes.get_mut(name).marks();
        (marks.live, marks.visited) = (true, true);
        self.changes += 1;
    }

    pub(crate) fn leave(&mut self, name: &str, mut scene: Scene) {
        scene.marks().live = false;
        *self.scenes.get_mut(name) = scene;
        self.changes += 1;
    }

    /// Forgets what `save` replaces. Entities outside a narrower scope still need their baselines.
    pub(crate) fn forget_replaced(&mut self, save: &Incoming) {
        if save.replaces_game() {
            self.scenes = Scenes::default();
            self.has_old_records = false;
            if save.section.scope == ScopeKind::All {
                self.baselines = Arc::default();
            }
        }
    }

    /// Adds to a finished section the scenes, and the baselines that it uses.
    pub(crate) fn append_to(&self, section: &mut Section) -> Result<()> {
        let mut unused: BTreeSet<&Template> = BTreeSet::new();
        // Where a builder varies also matters to the instances in stored scenes.
        unused
            .extend(self.baselines.iter().filter(|(_, it)| it.varied().is_empty()).map(|it| it.0));
        if section.scope != ScopeKind::Custom && !self.scenes.is_empty() {
            unused.retain(
                |of| !matches!(of, Template::Scene(name) if self.scenes.get(name).is_live()),
            );
            values::put_own(section, SCENES_KEY, values::encode_one(&self.scenes)?)?;
            if self.has_old_records {
                values::put_own(section, OLD_RECORDS_KEY, values::encode_one(&())?)?;
            }
        }
        Members::strike_used(section, &mut unused)?;
        for (template, baseline) in self.baselines.iter().filter(|(of, _)| !unused.contains(of)) {
            section.columns.push(baseline.column(template)?);
        }
        Ok(())
    }

    /// Cuts the baselines of scenes that are not live down to their parts that are.
    pub(crate) fn tidy(world: &mut World, registry: &Registry) {
        let is_away = |levels: &Self, template: &Template| matches!(template, Template::Scene(name) if !levels.scenes.get(name).is_live());
        let levels = Self::read(world, Self::clone).unwrap_or_default();
        let away = levels.baselines.keys().filter(|template| is_away(&levels, template));
        let mut keys: HashMap<&str, HashSet<&str>> =
            away.map(|of| (&**of.name(), HashSet::new())).collect();
        if keys.is_empty() {
            return;
        }
        for part in world.query_mut::<&Part>() {
            part.scene().and_then(|scene| keys.get_mut(scene)).map(|keys| keys.insert(part.key()));
        }
        let mut baselines = (*levels.baselines).clone();
        baselines.retain(|template, baseline| {
            if !is_away(&levels, template) {
                return true;
            }
            let keys = &keys[&**template.name()];
            if baseline.parts().keys().any(|key| !keys.contains(&**key)) {
                *baseline = baseline
                    .filter_map(|key, row| keys.contains(&**key).then(|| row.clone()))
                    .into();
            }
            !keys.is_empty()
        });
        Self::edit(world, registry, |levels, _| levels.baselines = baselines.into());
    }
}
