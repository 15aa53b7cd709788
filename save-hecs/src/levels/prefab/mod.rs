//! Entities that the game's own code builds: prefabs, and through the same code scenes.
//!
//! A builder runs for every instance, at every load. What it gives the first is the template's
//! baseline. Where that differs from the baseline in the save, `rebase` carries the player's
//! changes over to it.

pub(crate) mod builder;
pub(crate) mod instances;
pub(crate) mod loading;

pub(crate) mod prepared;
pub(crate) mod rebase;
pub(crate) mod scratch;
pub(crate) mod sharing;
pub(crate) mod spawn;
pub(crate) mod templates;
