//! Scenes that remember. One that is not live is a compressed section in the world's ledger.

pub(crate) mod record;

pub(crate) mod transition;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::prefab::Text;
use crate::markers::StableId;

pub(crate) const IN_SCENE_KEY: &str = "$scene";
pub(crate) const LASTING_KEY: &str = "$lasting";

/// Puts an entity in a scene, so that it is recorded and despawned when that scene is left.
///
/// Authored entities get it by themselves. Add it to what the game spawns in a scene, and change
/// it with [`move_to_scene`](crate::Levels::move_to_scene). An entity without it, such as the
/// player, stays through every scene change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InScene(Text);

impl InScene {
    /// In the scene of this name.
    pub fn new(scene: impl Into<Arc<str>>) -> Self {
        Self(Text::new(scene))
    }

    /// The scene's name.
    pub fn name(&self) -> &str {
        self.0.as_str()
    }
}

/// The name that an entity without a [`StableId`] gets once a reference to it crosses the edge
/// of a scene that is left.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Lasting(pub StableId);
