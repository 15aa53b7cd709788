//! Brings old saves up to date. The manual's page "Changing your game" is the guide.
//!
//! Adding, removing, reordering and widening fields needs nothing from here. For other changes,
//! write a function with [`#[migration]`](macro@migration):
//!
//! - a step of one component, from the struct of the version before, or
//! - a step of the whole save, over the untyped [`SaveData`].
//!
//! A load runs the save's steps in order, and then the steps that each component still lacks.
//! When a step of the save asks for a component at some version, that component's steps up to
//! that version run first. So every step sees what it was written for, however old the save is.
//!
//! Every game has the chain of versions (`chain.rs`), and checks a save against it (`upgrade.rs`).
//! Adding a step installs the code that runs steps (`run.rs`): typed ones block by block
//! (`typed.rs`), and untyped ones on a [`SaveData`], which decodes only the keys that it is asked for.
//! `raise.rs` picks the steps that bring one key to a version.
//!
//! A type's steps also reach it inside other values. `versions.rs` knows which version it has
//! there, `nesting.rs` what each step has declared about that, and `nested.rs` does the work.
//! `renamed.rs` keeps the steps of a key that has been renamed since.

pub(crate) mod chain;
#[cfg(feature = "slots")]
mod judge;
pub(crate) mod upgrade;
mod versions;

pub use chain::Loadability;

pub use crate::report::Applied;

#[cfg(feature = "migrations")]
mod check;
#[cfg(feature = "migrations")]
mod data;
#[cfg(feature = "migrations")]
mod editor;
#[cfg(feature = "migrations")]
mod failures;
#[cfg(feature = "migrations")]
mod keys;
#[cfg(feature = "migrations")]
mod nested;
#[cfg(feature = "migrations")]
pub(crate) mod nesting;
#[cfg(feature = "migrations")]
mod plain;
#[cfg(feature = "migrations")]
mod raise;
#[cfg(feature = "migrations")]
mod renamed;
#[cfg(feature = "migrations")]
pub(crate) mod run;
#[cfg(feature = "migrations")]
mod sharing;
#[cfg(feature = "migrations")]
mod standins;
#[cfg(feature = "migrations")]
pub(crate) mod step;
#[cfg(feature = "migrations")]
mod typed;
#[cfg(feature = "migrations")]
mod value;
#[cfg(feature = "migrations")]
mod whole;

#[cfg(feature = "migrations")]
pub use self::{
    check::SaveView,
    data::{SaveData, Versioned},
    step::{Migration, StepResult},
    value::SavedValue,
    whole::WholeSave,
};

/// Registers a function as a migration step.
///
/// With a key, it is the step that brings that component, resource or system state to a version:
///
/// ```standalone_crate
/// use save_hecs::migration;
/// use save_hecs::prelude::*;
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Saveable, Serialize, Deserialize)]
/// #[saveable("health", version = 2)]
/// struct Health { points: u32 }
///
/// #[derive(Serialize, Deserialize)]
/// struct HealthV1 { hearts: u32 }
///
/// #[migration("health", to = 2)]
/// fn hearts_to_points(old: HealthV1) -> Health {
///     Health { points: old.hearts * 10 }
/// }
/// ```
///
/// It may return a `Result`. It may also take `&mut SaveData` in place of the old value, which
/// lets a mod restructure its own data without a say in the game's data version.
///
/// A second argument, such as `assets: &Assets`, is the game's [`Context`](crate::Context).
///
/// Without a key, it is the step that brings the whole save to a data version:
///
/// ```standalone_crate
/// use save_hecs::migrate::{SaveData, StepResult};
/// use save_hecs::migration;
///
/// #[migration(to = 1, description = "Mana leaves the stats")]
/// fn split_stats(save: &mut SaveData) -> StepResult {
///     Ok(save.split(("stats", 1), ("mana", 1), &["mana", "max_mana"])?)
/// }
/// ```
///
/// These options say how a step bears on types that are nested in others. Each is the method of
/// [`Migration`] of that name, and all but the last can be repeated: `before = "pos"`,
/// `after = "pos"`, `converts = ("pos", 2)`, `nested = false`.
///
/// The game's data version is the highest such `to`, or 0. The description of a component's step
/// is the function's name unless one is given.
#[cfg(feature = "migrations")]
pub use save_derive::migration;

/// Registers a function as a check of every whole save that is restored. It runs after the
/// migrations and before the world is touched.
///
/// ```standalone_crate
/// use save_hecs::migrate::SaveView;
/// use save_hecs::{Findings, Result, save_check};
///
/// #[save_check]
/// fn has_a_player(save: &SaveView, findings: &mut Findings) -> Result<()> {
///     if save.find("player").is_none() {
///         findings.error("there is no player");
///     }
///     Ok(())
/// }
/// ```
#[cfg(feature = "migrations")]
pub use save_derive::save_check;
