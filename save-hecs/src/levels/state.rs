//! What a world remembers of its scenes and prefabs, apart from their entities.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hecs::World;
use save_core::baseline::{Baseline, Baselines, Kept, Members, Template};
use save_core::codec::Name;
use save_core::snapshot::{Column, ScopeKind, Section, StoredSections};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::components::Part;
use super::data_section;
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
    /// How many lasting names it has given out. While it is stored, its record has that.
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

    /// Whether there is anything to know of it that a record, or the lack of one, does not tell.
    fn is_worth_listing(&self) -> bool {
        let Marks { live, visited: _, named, flags, counters } = &*self.0;
        *live || *named > 0 || !flags.is_empty() || !counters.is_empty()
    }

    /// Takes the count of its lasting names, for its record.
    pub(crate) fn take_name_count(&mut self) -> u64 {
        std::mem::take(&mut self.marks().named)
    }

    /// Gives it the count that its record had.
    pub(crate) fn add_name_count(&mut self, count: u64) {
        self.marks().named = self.0.named.max(count);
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

/// The scenes that are live or have marks, by name. Any other has been visited if it has a record,
/// so this does not grow with the world.
#[derive(Clone, Default)]
pub(crate) struct Scenes(Arc<BTreeMap<String, Scene>>);

impl Serialize for Scenes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let listed = self.0.iter().filter(|(_, scene)| scene.is_worth_listing());
        serializer.collect_map(Vec::from_iter(listed.map(|(name, scene)| (name, &*scene.0))))
    }
}

impl<'de> Deserialize<'de> for Scenes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut scenes = BTreeMap::new();
        for (name, marks) in BTreeMap::<String, Marks>::deserialize(deserializer)? {
            let scene = Scene(marks.into());
            // Format 1 lists every scene that was ever entered.
            if scene.is_worth_listing() {
                scenes.insert(name, scene);
            }
        }
        Ok(Self(scenes.into()))
    }
}

impl Scenes {
    pub(crate) fn is_empty(&self) -> bool {
        !self.0.values().any(Scene::is_worth_listing)
    }

    pub(crate) fn is_live(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(Scene::is_live)
    }

    /// The scene `name`, in a game whose records are `stored`.
    pub(crate) fn get(&self, name: &str, stored: &StoredSections) -> Scene {
        let mut scene = self.0.get(name).cloned().unwrap_or_default();
        // To call it new would have the game fill it a second time. Entering it gives the error.
        let is_visited = scene.is_live()
            || stored.view().contains(name).unwrap_or_else(|error| {
                log::warn!("a scene counts as visited, because {error}");
                true
            });
        if is_visited != scene.is_visited() {
            scene.marks().visited = is_visited;
        }
        scene
    }

    /// [`Scenes::get`], to change it.
    pub(crate) fn get_mut(&mut self, name: &str, stored: &StoredSections) -> &mut Scene {
        let scene = self.get(name, stored);
        let listed = Arc::make_mut(&mut self.0).entry(name.into()).or_default();
        *listed = scene;
        listed
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, scene)| scene.is_live()).map(|(name, _)| &**name)
    }

    /// Makes these ready to join those of `world`, along with their records, which are in memory.
    /// It refuses a second history of one scene.
    pub(crate) fn prepare_merge(&mut self, stored: &StoredSections, world: &World) -> Result<()> {
        if self.0.is_empty() && stored.is_empty() {
            return Ok(());
        }
        let own = LevelState::read(world, |levels| levels.scenes.clone()).unwrap_or_default();
        let own_records = Ledger::read(world, |ledger| ledger.stored.view()).unwrap_or_default();
        let records = stored.view();
        let mut names = Vec::from_iter(self.0.keys().cloned());
        names.extend(records.names()?);
        for name in names {
            let is_visited = self.is_live(&name) || records.contains(&name)?;
            let scenes = Arc::make_mut(&mut self.0);
            if own.is_live(&name) || own_records.contains(&name)? {
                if is_visited {
                    let name = data_section::scene_of(&name);
                    let message =
                        format!("the world and the snapshot both have the scene {name:?}");
                    return Err(Error::new(ErrorKind::AlreadyExists, message));
                }
                // The marks of the world that has been there count for more.
                scenes.remove(&name);
            } else if is_visited && own.0.contains_key(&name) {
                // And so do those of the snapshot, even if it has none.
                scenes.entry(name).or_default().marks().visited = true;
            }
        }
        Ok(())
    }

    /// Adds the scenes of `other`, in place of any that it has under their names.
    pub(crate) fn extend(&mut self, other: &Self) {
        for (name, scene) in other.0.iter() {
            self.set(name, scene.clone());
        }
    }

    /// Forgets the flags and counters of a scene that is not live.
    pub(crate) fn forget(&mut self, name: &str) {
        self.set(name, Scene::default());
    }

    fn set(&mut self, name: &str, scene: Scene) {
        let scenes = Arc::make_mut(&mut self.0);
        if scene.is_worth_listing() {
            scenes.insert(name.into(), scene);
        } else {
            scenes.remove(name);
        }
    }
}

/// The ledger's part for scenes and prefabs. A clone is cheap.
#[derive(Clone, Default)]
pub(crate) struct LevelState {
    pub scenes: Scenes,
    /// What the live instances were built from.
    pub baselines: Arc<Baselines>,
    /// Has each scene that has a baseline and is not live, and until the next
    /// [`tidy`](Self::tidy) maybe others. That so need not look at every live scene.
    untidy: Arc<BTreeSet<Name>>,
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
            let has_scenes = !levels.scenes.is_empty() || !ledger.stored.is_empty();
            if has_scenes || !levels.baselines.is_empty() {
                ledger.features.insert(levels);
            }
            has_scenes
        });
        Ledger::guard(world, has_scenes);
    }

    /// Whether `world` has a scene that is live, stored or marked.
    pub(crate) fn has_scenes(world: &World) -> bool {
        Self::read(world, |levels| !levels.scenes.is_empty()) == Some(true)
            || Ledger::read(world, |ledger| !ledger.stored.is_empty()) == Some(true)
    }

    /// Whether the scene `name` is live in the world that was saved as `section`.
    pub(crate) fn is_live_in(section: &Section, name: &str) -> Result<bool> {
        let scenes: Option<Scenes> = values::get_own(section, SCENES_KEY)?;
        Ok(scenes.is_some_and(|scenes| scenes.is_live(name)))
    }

    /// What `world` knows of the scene `name`.
    pub(crate) fn scene(world: &World, name: &str) -> Scene {
        let scene = Ledger::read(world, |ledger| {
            Some(ledger.features.get::<Self>()?.scenes.get(name, &ledger.stored))
        });
        scene.flatten().unwrap_or_default()
    }

    /// [`LevelState::scene`], to change it.
    pub(crate) fn scene_mut<'a>(world: &'a mut World, name: &str) -> &'a mut Scene {
        let Ledger { features, stored, .. } = Ledger::for_scenes(world);
        features.get_mut::<Self>().scenes.get_mut(name, stored)
    }

    pub(crate) fn has_prefabs(&self) -> bool {
        self.baselines.keys().any(|template| matches!(template, Template::Prefab(_)))
    }

    pub(crate) fn enter(&mut self, name: &str) {
        let marks = Arc::make_mut(&mut self.scenes.0).entry(name.into()).or_default().marks();
        (marks.live, marks.visited) = (true, true);
        self.changes += 1;
    }

    pub(crate) fn leave(&mut self, name: &str, mut scene: Scene) {
        scene.marks().live = false;
        self.scenes.set(name, scene);
        self.note_untidy(name.into());
        self.changes += 1;
    }

    /// Notes that `scene` may now have a baseline without being live.
    pub(crate) fn note_untidy(&mut self, scene: Name) {
        Arc::make_mut(&mut self.untidy).insert(scene);
    }

    /// Forgets which scenes are live, and all their marks.
    pub(crate) fn forget_marks(&mut self) {
        let scenes = std::mem::take(&mut self.scenes);
        Arc::make_mut(&mut self.untidy).extend(scenes.live().map(Name::from));
    }

    /// Forgets what `save` replaces. Entities outside a narrower scope still need their baselines.
    pub(crate) fn forget_replaced(&mut self, save: &Incoming) {
        if save.replaces_game() {
            self.forget_marks();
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
            unused.retain(|of| !matches!(of, Template::Scene(name) if self.scenes.is_live(name)));
            values::put_own(section, SCENES_KEY, values::encode_one(&self.scenes)?)?;
        }
        if section.scope != ScopeKind::Custom && self.has_old_records {
            values::put_own(section, OLD_RECORDS_KEY, values::encode_one(&())?)?;
        }
        Members::strike_used(section, &mut unused)?;
        for (template, baseline) in self.baselines.iter().filter(|(of, _)| !unused.contains(of)) {
            section.columns.extend(baseline_column(template, baseline)?);
        }
        Ok(())
    }

    /// Cuts the baselines of scenes that are not live down to their parts that are.
    pub(crate) fn tidy(world: &mut World, registry: &Registry) {
        let mut keys: HashMap<Name, HashSet<&str>> = HashMap::default();
        let is_untidy = Self::read(world, |levels| {
            for name in levels.untidy.iter().filter(|name| !levels.scenes.is_live(name)) {
                if levels.baselines.contains_key(&Template::Scene(name.clone())) {
                    keys.insert(name.clone(), HashSet::default());
                }
            }
            !levels.untidy.is_empty()
        });
        if is_untidy != Some(true) {
            return;
        }
        let mut parts = world.query::<&Part>();
        for part in parts.iter() {
            if let Some(keys) = part.scene().and_then(|scene| keys.get_mut(scene)) {
                keys.insert(part.key());
            }
        }
        let (mut changes, mut staying) = (Vec::new(), BTreeSet::new());
        Self::read(world, |levels| {
            for (name, keys) in keys {
                staying.extend((!keys.is_empty()).then(|| name.clone()));
                let template = Template::Scene(name);
                let baseline = &levels.baselines[&template];
                if keys.is_empty() {
                    changes.push((template, None));
                } else if baseline.parts().keys().any(|key| !keys.contains(&**key)) {
                    let keep =
                        |key: &Name| if keys.contains(&**key) { Kept::All } else { Kept::Nothing };
                    changes.push((template, Some(baseline.keeping(&keep))));
                }
            }
        });
        drop(parts);
        Self::edit(world, registry, |levels, _| {
            levels.untidy = staying.into();
            for (template, rest) in changes {
                let baselines = Arc::make_mut(&mut levels.baselines);
                match rest {
                    Some(rest) => baselines.insert(template, rest.into()),
                    None => baselines.remove(&template),
                };
            }
        });
    }
}

/// The resource that holds `baseline`. A scene's is left out if it says nothing, as for a chunk that
/// the game fills itself or that was only crossed.
pub(crate) fn baseline_column(template: &Template, baseline: &Baseline) -> Result<Option<Column>> {
    if matches!(template, Template::Scene(_)) && baseline.is_empty() {
        return Ok(None);
    }
    baseline.column(template).map(Some)
}
