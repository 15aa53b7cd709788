//! Entities that the game's own code builds: prefabs, and through the same code scenes.
//!
//! A builder runs for every instance, at every load. What it gives the first is the template's
//! baseline. Where that differs from the baseline in the save, `rebase` carries the player's
//! changes over to it.

pub(crate) mod builder;
pub(crate) mod instances;

pub(crate) mod prepared;
pub(crate) mod rebase;
pub(crate) mod scratch;
pub(crate) mod sharing;
pub(crate) mod spawn;
pub(crate) mod templates;

use hecs::Entity;
use save_core::baseline::Template;
use save_core::codec::Name;
use serde::{Deserialize, Serialize};

/// Shared text that serde can write.
pub(crate) type Text = crate::StableId;

/// On an entity that was spawned from a prefab.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prefab(Text);

impl Prefab {
    /// The prefab's name.
    pub fn name(&self) -> &str {
        self.0.as_str()
    }
}

/// On an entity that a prefab or a scene built under a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    of: Text,
    key: Text,
    root: Option<Entity>,
}

impl Part {
    fn new(template: &Template, key: Name, root: Option<Entity>) -> Self {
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

/// Saved state for which today's game has no prefab, scene or key. It stays in later saves.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Unmatched {
    /// The name of the prefab or scene.
    pub name: String,
    /// The key that its builder no longer spawns; `None` if it is not registered at all.
    pub key: Option<String>,
}
