//! Prefabs and scenes: entities that the game's own code builds, saved as what has changed.
//!
//! The files of this folder are in every game. They hold the marker [`components`], what a world
//! remembers of its scenes ([`state`]), and the feature's part in a capture and a restore that needs
//! no builder ([`marks`]). Declaring a prefab or a scene installs the rest, in `prefab/` and
//! `scene/`, which runs builders during a restore and carries saves over a patch. A build without the
//! feature `levels` links none of that, and refuses such saves ([`left_out`]).

pub(crate) mod components;
mod content;
pub(crate) mod data_section;
pub(crate) mod dormant;
mod left_out;
pub(crate) mod marks;
#[cfg(feature = "levels")]
pub(crate) mod methods;
#[cfg(feature = "levels")]
pub(crate) mod prefab;
#[cfg(feature = "levels")]
pub(crate) mod scene;
mod scene_name;
pub(crate) mod state;
#[cfg(feature = "levels")]
pub(crate) mod streaming;
