//! The components that say what built an entity, and which scene it is in.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use hecs::Entity;
#[cfg(feature = "levels")]
use hecs::{Component, Ref, World};
use save_core::baseline::Template;
use save_core::codec::Name;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use twox_hash::XxHash3_64;

use super::scene_name::SceneName;
use crate::ecs::census::{Counted, Key, Ticket};
use crate::ecs::handles::bits;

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
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Text(Arc<str>);

impl Text {
    pub(super) fn new(text: impl Into<Arc<str>>) -> Self {
        Self(text.into())
    }

    fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor)
    }
}

thread_local! {
    /// A save has few names of prefabs, each many times, and they share their text when loaded.
    static LATELY_READ: RefCell<[Option<Text>; 16]> = const { RefCell::new([const { None }; 16]) };
}

struct TextVisitor;

impl Visitor<'_> for TextVisitor {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Text, E> {
        Ok(LATELY_READ.with_borrow_mut(|lately| {
            let place = XxHash3_64::oneshot(text.as_bytes()) as usize % lately.len();
            match &mut lately[place] {
                Some(known) if known.as_str() == text => known.clone(),
                place => place.insert(Text::new(text)).clone(),
            }
        }))
    }
}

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
#[derive(Clone)]
pub struct Part(PartFields, Ticket);

/// What is saved of a [`Part`].
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "Part")]
pub(crate) struct PartFields {
    of: Text,
    key: Text,
    root: Option<Entity>,
}

/// The parts that are looked up together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PartGroup<'a> {
    /// All parts of the prefab instance with this root.
    Instance(Entity),
    /// What a scene built under one key that has no `/`, and under the paths that start with it.
    InScene { scene: &'a str, top_key: &'a str },
}

impl<'a> PartGroup<'a> {
    /// That of the part `key`, which the prefab or scene `built_by` built.
    pub(super) fn of(built_by: &'a str, root: Option<Entity>, key: &'a str) -> Self {
        match root {
            Some(root) => Self::Instance(root),
            None => {
                let top_key = key.split_once('/').map_or(key, |(top, _)| top);
                Self::InScene { scene: built_by, top_key }
            }
        }
    }

    #[cfg(feature = "levels")]
    pub(super) fn contains(self, part: &Part) -> bool {
        match self {
            Self::Instance(root) => part.root() == Some(root),
            // The first test spares a search from splitting nearly every key.
            Self::InScene { top_key, .. } => {
                part.key().starts_with(top_key)
                    && self == PartGroup::of(part.built_by(), part.root(), part.key())
            }
        }
    }

    pub(super) fn census_key(self) -> Key {
        Key(match self {
            Self::Instance(root) => XxHash3_64::oneshot(&bits(root).to_le_bytes()),
            Self::InScene { scene, top_key } => {
                let seed = XxHash3_64::oneshot(scene.as_bytes());
                XxHash3_64::oneshot_with_seed(seed, top_key.as_bytes())
            }
        })
    }
}

impl Part {
    pub(super) fn new(template: &Template, key: Name, root: Option<Entity>) -> Self {
        let of = Text::new(template.name().clone());
        Self::from_value(PartFields { of, key: Text::new(key), root })
    }

    /// Its key. Within a nested prefab that is a path, such as `guard/sword`.
    pub fn key(&self) -> &str {
        self.0.key.as_str()
    }

    /// [`Part::key`], to keep.
    #[cfg(feature = "levels")]
    pub(super) fn shared_key(&self) -> Name {
        self.0.key.0.clone()
    }

    /// The root of the prefab instance that it belongs to, unless a scene built it.
    pub fn root(&self) -> Option<Entity> {
        self.0.root
    }

    /// The scene that built it, wherever it is now.
    pub fn scene(&self) -> Option<&str> {
        self.0.root.is_none().then(|| self.built_by())
    }

    /// The name of its prefab or scene.
    pub(super) fn built_by(&self) -> &str {
        self.0.of.as_str()
    }

    pub(crate) fn template(&self) -> Template {
        let name = self.0.of.0.clone();
        if self.0.root.is_some() { Template::Prefab(name) } else { Template::Scene(name) }
    }
}

impl Counted for Part {
    type Value = PartFields;

    fn from_value(fields: PartFields) -> Self {
        let key = PartGroup::of(fields.of.as_str(), fields.root, fields.key.as_str()).census_key();
        Self(fields, Ticket::new(key))
    }

    #[cfg(feature = "rollback")]
    fn value(&self) -> &PartFields {
        &self.0
    }

    fn ticket(&self) -> &Ticket {
        &self.1
    }
}

impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Part {}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PartFields { of, key, root } = &self.0;
        f.debug_struct("Part").field("of", of).field("key", key).field("root", root).finish()
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        PartFields::deserialize(deserializer).map(Self::from_value)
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
