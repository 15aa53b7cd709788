//! Snapshot to world, in four steps. Only the last changes what the game can see.
//!
//! | step | thread | does | gives |
//! |---|---|---|---|
//! | stage | any | lets features rewrite the save, and prunes what will not be loaded | [`Staged`] |
//! | reserve | the game's | matches names with live entities, and picks handles | [`Reserved`](reserved::Reserved) |
//! | decode | any | builds the components in batches, with their final references | [`Decoded`](decoded::Decoded) |
//! | commit | the game's | swaps the batches in | [`Restored`] |
//!
//! Each of the three types has a file, and the other files hold the work of a step. None of them
//! knows a feature: those take part through [`RestoreSteps`](crate::extension::RestoreSteps).

mod column;
mod commit;
mod decode;
pub(crate) mod decoded;
mod matching;
pub(crate) mod options;
mod prune;
mod removals;
pub(crate) mod reserved;
pub(crate) mod staged;

use hecs::World;

use crate::context::Context;
use crate::extension::settings::RestoreSettings;
use crate::report::Restored;
use crate::{Result, Snapshot};
use staged::Staged;

/// All four steps at once.
pub(crate) fn restore(
    world: &mut World,
    snapshot: &Snapshot,
    settings: RestoreSettings,
    context: Option<&mut dyn Context>,
) -> Result<Restored> {
    Staged::with_settings(snapshot, settings)?.restore(world, context)
}
