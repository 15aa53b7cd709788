//! Prefabs and scenes.

pub(crate) mod dormant;
pub(crate) mod methods;
pub(crate) mod prefab;
pub(crate) mod scene;
pub(crate) mod state;
