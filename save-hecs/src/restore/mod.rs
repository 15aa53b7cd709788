//! Snapshot to world, in four steps. Only the last changes what the game can see.
//!
//! | step | thread | does |
//! |---|---|---|
//! | `stage` | any | decides what will be loaded |
//! | `reserve` | the game's | matches names and picks handles |
//! | `decode` | any | builds the components |
//! | `commit` | the game's | swaps them in |

mod column;
mod commit;
mod decode;
mod exact;
mod forms;
mod going;
mod instances;
mod layout;
mod matching;
mod options;
mod prune;
mod reserve;
mod restored;
mod sharing;
mod stage;

pub use decode::Decoded;
pub(crate) use options::Settings;
pub use options::{Context, MaybeContext, OnDuplicate, RestoreOptions};
pub use reserve::Reserved;
pub use restored::{Dropped, Missing, Restored, Skipped, Unresolved, Warning, WarningKind};
pub use stage::Staged;

use hecs::World;

use crate::{Result, Snapshot};

pub(crate) fn restore(
    world: &mut World,
    snapshot: &Snapshot,
    settings: options::Settings,
    context: Option<&mut dyn Context>,
) -> Result<Restored> {
    Staged::with_settings(snapshot, settings)?.apply(world, context)
}
