//! The components that say what built an entity, and which scene it is in.

use std::sync::Arc;

use hecs::Entity;
#[cfg(feature = "levels")]
use hecs::{Component, Ref, World};
use save_core::baseline::Template;
use save_core::codec::Name;
use serde::{Deserialize, Serialize};

use super::scene_name::SceneName;
use crate::markers::StableId;

pub(crate) const IN_SCENE_KEY: &str = "$scene";

pub(crate) const AUTHORED_PREFIX: &str = "$authored:";

/// The name by which a reference waits for the entity that `scene` builds under `key`.
pub(crate) fn authored_name(scene: &str, key: &str) -> String {
    // The length tells where a name ends that has a colon of its own.
    format!("{AUTHORED_PREFIX}{}:{scene}:{key}", scene.len())
}

/// The reverse of [`authored_name`].
#[cfg(feature = "levels")]
pub(super) fn split_authored_name(name: &str) -> Option<(&str, &str)> {
    let (length, rest) = name.strip_prefix(AUTHORED_PREFIX)?.split_once(':')?;
    let (scene, key) = rest.split_at_checked(length.parse().ok()?)?;
    Some((scene, key.strip_prefix(':')?))
}

/// The `T` of `entity`. To have none, or to be dead, is an answer here and no error.
#[cfg(feature = "levels")]
pub(super) fn component<T: Component>(world: &World, entity: Entity) -> Option<Ref<'_, T>> {
    world.get::<&T>(entity).ok()
}

/// Takes away the `T` that [`component`] would find.
#[cfg(feature = "levels")]
pub(super) fn take_component<T: Component>(world: &mut World, entity: Entity) -> Option<T> {
    world.remove_one(entity).ok()
}

/// Shared text that serde can write.
pub(crate) type Text = StableId;

/// On an entity that was spawned from a prefab.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prefab(pub(super) Text);

impl Prefab {
    /// The prefab's name.
    pub fn name(&self) -> &str {
        self.0.as_str()
    }
}

/// On an entity that a prefab or a scene built under a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub(super) of: Text,
    key: Text,
    pub(super) root: Option<Entity>,
}

impl Part {
    pub(super) fn new(template: &Template, key: Name, root: Option<Entity>) -> Self {
        Self { of: Text::new(template.name().clone()), key: Text::new(key), root }
    }

    /// Its key. Within a nested prefab that is a path, such as `guard/sword`.
    pub fn key(&self) -> &str {
        self.key.as_str()
    }

    /// The root of the prefab instance that it belongs to, unless a scene built it.
    pub fn root(&self) -> Option<Entity> {
        self.root
    }

    /// The scene that built it, wherever it is now.
    pub fn scene(&self) -> Option<&str> {
        self.root.is_none().then(|| self.of.as_str())
    }

    pub(crate) fn template(&self) -> Template {
        let name = self.of.as_str().into();
        if self.root.is_some() { Template::Prefab(name) } else { Template::Scene(name) }
    }
}

/// Puts an entity in a scene, so that it is recorded and despawned when that scene is left.
///
/// Authored entities get it by themselves. Add it to what the game spawns in a scene, and change
/// it with [`move_to_scene`](crate::Levels::move_to_scene). An entity without it, such as the
/// player, stays through every scene change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InScene(SceneName);

impl InScene {
    /// In the scene of this name.
    pub fn new(scene: impl Into<Arc<str>>) -> Self {
        Self(SceneName::new(scene.into()))
    }

    /// The scene's name.
    pub fn name(&self) -> &str {
        self.0.as_str()
    }
}
