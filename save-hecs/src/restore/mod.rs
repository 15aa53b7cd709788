//! Snapshot to world, in four steps. Only the last changes what the game can see.
//!
//! | step | thread | does |
//! |---|---|---|
//! | `stage` | any | decides what will be loaded |
//! | `reserve` | the game's | matches names and picks handles |
//! | `decode` | any | builds the components |
//! | `commit` | the game's | swaps them in |

pub(crate) mod column;
pub(crate) mod commit;
pub(crate) mod decode;
pub(crate) mod exact;
pub(crate) mod forms;
pub(crate) mod instances;
pub(crate) mod removals;

pub(crate) mod matching;
pub(crate) mod options;
pub(crate) mod prune;
pub(crate) mod reserve;

pub(crate) mod sharing;
pub(crate) mod stage;

use hecs::World;

use crate::report::Restored;
use crate::{Result, Snapshot};
use options::Context;
use stage::Staged;

pub(crate) fn restore(
    world: &mut World,
    snapshot: &Snapshot,
    settings: options::Settings,
    context: Option<&mut dyn Context>,
) -> Result<Restored> {
    Staged::with_settings(snapshot, settings)?.apply(world, context)
}
