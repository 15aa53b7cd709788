//! The methods for prefabs and scenes that a game calls on its world.

use std::fmt;

use hecs::{DynamicBundle, Entity, World};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::components::{InScene, component, take_component};
use super::prefab::loading::KeepUnknownPrefabs;
use super::prefab::{find, spawn};
use super::scene::transition;
use super::state::{LevelState, Scene};
use crate::capture::options::SnapshotOptions;
use crate::context::Context;
use crate::ecs::free_list;
use crate::extension::settings::refuse_option;
use crate::registry::Registry;
use crate::relink::Linkable;
use crate::report::Restored;
use crate::restore::options::RestoreOptions;
use crate::state::SavedState;
use crate::world::game::Game;
use crate::{Result, Threads};

/// Prefabs and scenes that remember, as methods of [`World`]. Snapshots, restores and
/// checkpoints cover both without being told.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// # use serde::{Deserialize, Serialize};
/// # #[derive(Saveable, Serialize, Deserialize)]
/// # #[saveable("health")]
/// # struct Health(u32);
///
/// save_hecs::prefab!("goblin", |build| {
///     build.root((Health(10),));
///     Ok(())
/// });
/// save_hecs::scene!("cave", |build| {
///     build.prefab("guard", "goblin", ())?;
///     Ok(())
/// });
///
/// let mut world = hecs::World::new();
/// world.enter_scene("cave")?;
/// world.despawn(world.find_authored("cave", "guard").unwrap()).unwrap();
/// world.leave_scene("cave")?;
///
/// world.enter_scene("cave")?;
/// assert_eq!(world.find_authored("cave", "guard"), None);
/// # Ok::<(), save_hecs::Error>(())
/// ```
pub trait Levels {
    /// Spawns an instance of a [`prefab!`](crate::prefab), with `components` laid over its root.
    /// If those include [`InScene`], `Persistent` or `Transient`, its children get that too.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is no such prefab,
    /// [`Registry`](crate::ErrorKind::Registry) if its builder misuses a key or lacks its
    /// context, or what the builder returns. Nothing has been spawned then.
    fn spawn_prefab(&mut self, name: &str, components: impl DynamicBundle) -> Result<Entity> {
        self.spawn_prefab_with(name, components, LevelOptions::new())
    }

    /// [`Levels::spawn_prefab`] with a context or a registry.
    ///
    /// # Errors
    ///
    /// As [`Levels::spawn_prefab`].
    fn spawn_prefab_with(
        &mut self,
        name: &str,
        components: impl DynamicBundle,
        options: LevelOptions<'_>,
    ) -> Result<Entity>;

    /// Despawns `root` and its [`Levels::parts`]. It does nothing if `root` is not alive.
    fn despawn_prefab(&mut self, root: Entity);

    /// The live entities that the prefab of `root` built with it, wherever they are now, ordered
    /// by handle.
    ///
    /// Its time depends on the instance and not on the world, as does that of the two `find` methods,
    /// [`Levels::despawn_prefab`] and [`Levels::move_to_scene`]. They search all parts only while a
    /// [`Part`](crate::Part) with that root exists outside this world, as in a copy of it.
    fn parts(&self, root: Entity) -> Vec<Entity>;

    /// The entity that the prefab of `root` built under `key`.
    fn find_part(&self, root: Entity, key: &str) -> Option<Entity>;

    /// The entity that `scene` built under `key`, wherever it is now.
    fn find_authored(&self, scene: &str, key: &str) -> Option<Entity>;

    /// Builds a [`scene!`](crate::scene) as authored, and applies what it remembers.
    /// Other live scenes stay.
    ///
    /// # Errors
    ///
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists) if it is live, and those of
    /// [`Levels::spawn_prefab`] and [`merge`](crate::SaveWorld::merge). The world is then as it was.
    fn enter_scene(&mut self, name: &str) -> Result<Restored> {
        self.enter_scene_with(name, LevelOptions::new())
    }

    /// [`Levels::enter_scene`] with options.
    ///
    /// # Errors
    ///
    /// As [`Levels::enter_scene`].
    fn enter_scene_with(&mut self, name: &str, options: LevelOptions<'_>) -> Result<Restored>;

    /// Records how the entities [`InScene`] differ from the scene as authored, and despawns
    /// them. Their handles are dead until it is entered again, when they come back under those.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if it is not live, and those of
    /// [`snapshot`](crate::SaveWorld::snapshot). The world is then as it was.
    fn leave_scene(&mut self, name: &str) -> Result<()> {
        self.leave_scene_with(name, LevelOptions::new())
    }

    /// [`Levels::leave_scene`] with options.
    ///
    /// # Errors
    ///
    /// As [`Levels::leave_scene`].
    fn leave_scene_with(&mut self, name: &str, options: LevelOptions<'_>) -> Result<()>;

    /// Makes `name` the only live scene: leaves the others, and enters it unless it is live.
    ///
    /// # Errors
    ///
    /// Those of [`Levels::leave_scene`] and [`Levels::enter_scene`]. The world is then as it was.
    fn change_scene(&mut self, name: &str) -> Result<Restored> {
        self.change_scene_with(name, LevelOptions::new())
    }

    /// [`Levels::change_scene`] with options.
    ///
    /// # Errors
    ///
    /// As [`Levels::change_scene`].
    fn change_scene_with(&mut self, name: &str, options: LevelOptions<'_>) -> Result<Restored>;

    /// Puts `entity` in a scene, or with `None` in none, along with those of its
    /// [`Levels::parts`] that are where it was. In a scene that is not live it stays in the
    /// world until that has been entered and left. It does nothing if `entity` is not alive.
    fn move_to_scene(&mut self, entity: Entity, scene: Option<&str>);

    /// Begins afresh: despawns every entity that is [`InScene`], and forgets the records, flags and
    /// counters of all scenes. The other entities stay. It calls no hook, so first leave the scenes
    /// whose entities hold something of the game's.
    ///
    /// ```standalone_crate
    /// use save_hecs::prelude::*;
    /// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
    /// # #[saveable("health")]
    /// # struct Health(u32);
    ///
    /// save_hecs::scene!("cave", |_| Ok(()));
    ///
    /// let mut world = hecs::World::new();
    /// let player = world.spawn((StableId::new("player"),));
    /// world.enter_scene("cave")?;
    /// world.forget_scenes();
    /// assert!(world.contains(player) && !world.scene("cave").is_visited());
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    fn forget_scenes(&mut self);

    /// The names of the live scenes, in order.
    fn live_scenes(&self) -> Vec<String>;

    /// A scene's flags, counters and visited mark. In a large save it may read a page of the index
    /// of stored scenes. If that fails, the scene counts as visited, and entering it gives the error.
    fn scene(&self, name: &str) -> Scene;

    /// [`Levels::scene`], to change it.
    fn scene_mut(&mut self, name: &str) -> &mut Scene;
}

/// How prefabs are spawned, and scenes entered and left.
#[derive(Default)]
#[must_use]
pub struct LevelOptions<'a> {
    pub(crate) restore: RestoreOptions,
    pub(crate) context: Option<&'a mut dyn Context>,
    pub(crate) resources: Vec<&'a mut dyn Linkable>,
    /// Has the game's declared state, and nothing else.
    pub(crate) state: SnapshotOptions<'a>,
    pub(crate) most_parked: Option<usize>,
}

impl<'a> LevelOptions<'a> {
    /// The options of the calls that take none.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives `context` to builders and saved forms, and calls its hooks.
    pub fn context(self, context: &'a mut dyn Context) -> Self {
        Self { context: Some(context), ..self }
    }

    /// Treats the references in a value outside the world like saved ones inside it: they keep
    /// their handles past [`most_parked`](LevelOptions::most_parked), and those that wait for a
    /// [`StableId`](crate::StableId) link when a scene brings it.
    pub fn resource<T>(mut self, resource: &'a mut T) -> Self
    where
        T: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        self.resources.push(resource);
        self
    }

    /// Lets the references in the game's declared [state](SavedState) keep their handles past
    /// [`most_parked`](LevelOptions::most_parked).
    pub fn state(self, state: &'a impl SavedState) -> Self {
        Self { state: self.state.state(state), ..self }
    }

    /// Bounds the handles that are kept for the entities of stored scenes. The default is 262,144.
    ///
    /// Past it, the scenes that were left longest ago give theirs up: a quarter of the bound, or 8,192
    /// if that is less.
    /// The handles that saved components, systems, stored scenes, the [`state`](LevelOptions::state) or a
    /// [`resource`](LevelOptions::resource) hold are kept, and no longer count. The others stay dead.
    pub fn most_parked(self, handles: usize) -> Self {
        Self { most_parked: Some(handles), ..self }
    }

    /// Uses this registry, not the program-wide one.
    pub fn registry(self, registry: &Registry) -> Self {
        Self { restore: self.restore.registry(registry), ..self }
    }

    /// Limits the threads that build, save and load the entities.
    pub fn threads(self, threads: Threads) -> Self {
        Self { restore: self.restore.threads(threads), ..self }
    }

    /// Does for a scene's record what [`RestoreOptions::salvage`] does for a save. The calls that
    /// enter no scene refuse it.
    pub fn salvage(self) -> Self {
        Self { restore: self.restore.salvage(), ..self }
    }

    /// Does for a scene's record what [`RestoreOptions::keep_unknown_prefabs`] does for a save.
    /// Spawning a prefab refuses it.
    pub fn keep_unknown_prefabs(self) -> Self {
        Self { restore: self.restore.keep_unknown_prefabs(), ..self }
    }

    pub(crate) fn active_registry(&self) -> Result<Registry> {
        Registry::or_global(self.restore.settings.registry.as_ref())
    }

    pub(crate) fn thread_limit(&self) -> Threads {
        self.restore.settings.threads
    }

    /// Refuses all but a registry, threads and a context.
    pub(super) fn refuse_those_for_entities(&self, why: &str) -> Result<()> {
        for (option, is_set) in [
            ("salvage", self.restore.settings.salvage),
            ("keep_unknown_prefabs", self.keeps_unknown_prefabs()),
            ("resource", !self.resources.is_empty()),
            ("state", !self.state.resources.is_empty()),
            ("most_parked", self.most_parked.is_some()),
        ] {
            if is_set {
                return Err(refuse_option(option, why));
            }
        }
        Ok(())
    }

    fn keeps_unknown_prefabs(&self) -> bool {
        self.restore.settings.features.get::<KeepUnknownPrefabs>().is_some()
    }

    fn refuse_salvage(&self, why: &str) -> Result<()> {
        if self.restore.settings.salvage { Err(refuse_option("salvage", why)) } else { Ok(()) }
    }
}

impl fmt::Debug for LevelOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LevelOptions")
            .field("restore", &self.restore)
            .field("has_context", &self.context.is_some())
            .field("resources", &self.resources.len())
            .field("most_parked", &self.most_parked)
            .finish()
    }
}

impl Levels for World {
    fn spawn_prefab_with(
        &mut self,
        name: &str,
        components: impl DynamicBundle,
        options: LevelOptions<'_>,
    ) -> Result<Entity> {
        options.refuse_salvage("spawning a prefab reads no save")?;
        if options.keeps_unknown_prefabs() {
            return Err(refuse_option(
                "keep_unknown_prefabs",
                "only a registered prefab can be spawned",
            ));
        }
        if !options.resources.is_empty() {
            return Err(refuse_option("resource", "call `resolve_references_in` after the spawn"));
        }
        if !options.state.resources.is_empty() {
            return Err(refuse_option("state", "spawning a prefab leaves no scene"));
        }
        if options.most_parked.is_some() {
            return Err(refuse_option("most_parked", "spawning a prefab leaves no scene"));
        }
        let registry = options.active_registry()?;
        let threads = options.thread_limit();
        let mut game = Game { world: self, registry, context: options.context, threads };
        spawn::spawn(&mut game, name, components)
    }

    fn despawn_prefab(&mut self, root: Entity) {
        let mut entities = Vec::from_iter(find::parts(self, root).into_iter().map(|it| it.0));
        entities.push(root);
        entities.reverse();
        free_list::despawn_all(self, &entities);
    }

    fn parts(&self, root: Entity) -> Vec<Entity> {
        let parts = find::parts(self, root).into_iter().map(|(part, _)| part);
        parts.filter(|part| find::is_shown(self, *part)).collect()
    }

    fn find_part(&self, root: Entity, key: &str) -> Option<Entity> {
        let mut parts = find::parts(self, root).into_iter();
        parts.find(|(part, own)| own == key && find::is_shown(self, *part)).map(|(part, _)| part)
    }

    fn find_authored(&self, scene: &str, key: &str) -> Option<Entity> {
        find::authored(self, scene, key)
    }

    fn enter_scene_with(&mut self, name: &str, mut options: LevelOptions<'_>) -> Result<Restored> {
        transition::enter(self, name, &[], &mut options)
    }

    fn leave_scene_with(&mut self, name: &str, mut options: LevelOptions<'_>) -> Result<()> {
        options.refuse_salvage("leaving a scene reads no record")?;
        for warning in transition::leave(self, &[name.to_owned()], &mut options)?.warnings {
            log::warn!("{}", warning.message);
        }
        Ok(())
    }

    fn change_scene_with(&mut self, name: &str, mut options: LevelOptions<'_>) -> Result<Restored> {
        let mut others = self.live_scenes();
        others.retain(|other| other != name);
        if LevelState::read(self, |levels| levels.scenes.is_live(name)) != Some(true) {
            return transition::enter(self, name, &others, &mut options);
        }
        transition::leave(self, &others, &mut options)
    }

    fn move_to_scene(&mut self, entity: Entity, scene: Option<&str>) {
        if !self.contains(entity) {
            return;
        }
        let place = |entity| component::<InScene>(self, entity).map(|of| (*of).clone());
        let parts = find::parts(self, entity).into_iter().map(|(part, _)| part);
        let moving: Vec<Entity> = parts.filter(|part| place(*part) == place(entity)).collect();
        let scene = scene.map(InScene::new);
        for entity in moving.into_iter().chain([entity]) {
            match &scene {
                Some(scene) => self.insert_one(entity, scene.clone()).expect("it is alive"),
                None => drop(take_component::<InScene>(self, entity)),
            }
        }
    }

    fn forget_scenes(&mut self) {
        transition::forget_all(self);
    }

    fn live_scenes(&self) -> Vec<String> {
        LevelState::read(self, |levels| levels.scenes.live().map(String::from).collect())
            .unwrap_or_default()
    }

    fn scene(&self, name: &str) -> Scene {
        LevelState::scene(self, name)
    }

    fn scene_mut(&mut self, name: &str) -> &mut Scene {
        LevelState::scene_mut(self, name)
    }
}
