//! The content that a save needs.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What the key of each kind starts with, in a file's list of component versions.
const PREFAB_PREFIX: &str = "$prefab:";
const SCENE_PREFIX: &str = "$scene:";

/// A prefab or scene that the game must have to load a save.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    /// The prefab of this name.
    Prefab(String),
    /// The scene of this name.
    Scene(String),
}

impl Content {
    /// Its name.
    pub fn name(&self) -> &str {
        let (Self::Prefab(name) | Self::Scene(name)) = self;
        name
    }

    pub(super) fn to_key(&self) -> String {
        match self {
            Self::Prefab(name) => format!("{PREFAB_PREFIX}{name}"),
            Self::Scene(name) => format!("{SCENE_PREFIX}{name}"),
        }
    }

    pub(super) fn from_key(key: &str) -> Option<Self> {
        match key.strip_prefix(PREFAB_PREFIX) {
            Some(name) => Some(Self::Prefab(name.to_owned())),
            None => key.strip_prefix(SCENE_PREFIX).map(|name| Self::Scene(name.to_owned())),
        }
    }
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prefab(name) => write!(f, "prefab {name:?}"),
            Self::Scene(name) => write!(f, "scene {name:?}"),
        }
    }
}
