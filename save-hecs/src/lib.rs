//! Save games for [hecs](https://docs.rs/hecs).
//!
//! Its goals, the first being the most important:
//!
//! 1. Never a wrong value or lost progress without an error.
//! 2. Old saves load after a patch.
//! 3. No dropped frame.
//! 4. One line for each component, and no list of types.
//!
//! ```standalone_crate
//! use hecs::{Entity, World};
//! use save_hecs::prelude::*;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Saveable, Serialize, Deserialize)]
//! #[saveable("follows")]
//! struct Follows(Entity);
//!
//! let mut world = World::new();
//! let hero = world.spawn((StableId::new("player"),));
//! world.spawn((Follows(hero),));
//! let bytes = world.snapshot()?.to_bytes()?;
//!
//! let mut loaded = World::new();
//! loaded.restore(&Snapshot::from_bytes(&bytes)?)?;
//! let hero = loaded.find_stable("player").unwrap();
//! assert_eq!(loaded.query_mut::<&Follows>().into_iter().next().unwrap().0, hero);
//! # Ok::<(), save_hecs::Error>(())
//! ```
//!
//! Start with [`Saveable`] for components, [`SaveWorld`] for the world's methods, and [`Slots`]
//! for files.

// A feature that is left out leaves some of what it would have used of the rest.
#![cfg_attr(
    not(all(
        feature = "levels",
        feature = "migrations",
        feature = "rollback",
        feature = "service"
    )),
    allow(dead_code, unused_imports)
)]

#[cfg(feature = "compat")]
pub mod compat;
pub mod migrate;
pub mod reference;
pub mod rollback;
#[cfg(feature = "service")]
pub mod service;

mod capture;
mod context;
mod ecs;
mod extension;
mod levels;
mod markers;
mod registry;
mod relink;
mod report;
mod restore;
mod save_world;
mod state;
mod structure;
mod type_map;
mod untaken;
mod values;
mod world;

/// What every registry starts with. A save can come from a game that used a feature which this one
/// does not, so each of these installs the little that it takes to load or refuse such a save.
const DEFAULT_FEATURES: [fn(&mut Registry); 4] = [
    rollback::inexact::install_default,
    migrate::upgrade::install_default,
    structure::shared_check::install_default,
    levels::marks::install_default,
];

pub use capture::notes::{Forgotten, SnapshotNotes};
pub use capture::options::SnapshotOptions;
pub use context::Context;
pub use extension::settings::OnDuplicate;
/// The version of hecs that this crate works with.
pub use hecs;
pub use levels::components::{InScene, Part, Prefab};
#[cfg(feature = "levels")]
pub use levels::{
    methods::{LevelOptions, Levels},
    prefab::builder::Builder,
    state::Scene,
    streaming::Streaming,
};
pub use markers::{Persistent, StableId, Transient};
#[cfg(feature = "migrations")]
pub use migrate::{migration, save_check};
pub use registry::Registry;
pub use registry::registration::{Registration, Saveable};
pub use report::{
    Dropped, Missing, Restored, Retained, Skipped, Unmatched, Unresolved, Warning, WarningKind,
};
pub use restore::decoded::Decoded;
pub use restore::options::{OptionalContext, RestoreOptions};
pub use restore::reserved::Reserved;
pub use restore::staged::Staged;
#[cfg(feature = "cloud")]
pub use save_core::cloud;
pub use save_core::codec::Findings;
#[doc(inline)]
pub use save_core::parallel::Threads;
#[cfg(feature = "storage")]
pub use save_core::store;
#[cfg(feature = "slots")]
pub use save_core::store::Slots;
#[cfg(all(feature = "storage", target_family = "wasm"))]
pub use save_core::web;
pub use save_core::{Bytes, Snapshot, diff, file};
pub use save_core::{Error, ErrorKind, Result};
/// Registers a type that cannot derive [`Saveable`]: a foreign type, an instance of a generic
/// one, or one with a serializer of your own. It takes the derive's options.
///
/// ```standalone_crate
/// # use serde::{Deserialize, Serialize};
/// #[derive(Serialize, Deserialize)]
/// struct Timer<T>(T);
///
/// save_hecs::register!(Timer<f32>, "timer");
/// save_hecs::register!(std::net::Ipv4Addr, "address", alias = "ip");
/// ```
pub use save_derive::register;
/// Takes what [`register!`] does, and makes a [`Registration`] for a [`Registry`] of your own.
pub use save_derive::registration;
pub use save_derive::{Saveable, SavedState};
pub use save_world::SaveWorld;
pub use state::SavedState;
pub use structure::form::SavedForm;
pub use structure::relation::Relation;
pub use structure::system::SavedSystem;
pub use world::ledger::Ledger;
pub use world::scope::Scope;

/// What most games need: `use save_hecs::prelude::*;`.
pub mod prelude {
    #[cfg(feature = "slots")]
    pub use crate::Slots;
    #[cfg(feature = "rollback")]
    pub use crate::rollback::Checkpoints;
    #[cfg(feature = "service")]
    pub use crate::service::{Action, Blocker, SaveEvent, SaveGame, Saves, Trigger};
    #[cfg(feature = "levels")]
    pub use crate::{Builder, LevelOptions, Levels, Streaming};
    pub use crate::{InScene, Persistent, Saveable, SavedState, StableId, Transient};
    pub use crate::{RestoreOptions, Restored, Scope, Snapshot, SnapshotOptions};
    pub use crate::{SaveWorld, SnapshotNotes};
}

/// For generated code only.
#[doc(hidden)]
pub mod __private {
    pub use save_core::codec::{Form, Plain};
    pub use {inventory, serde};

    pub use crate::registry::copy::{Copier, NotCopy};
    pub use crate::registry::macros::{Declaration, Unsaved};
    pub use crate::registry::per_type::with_both;
    pub use crate::state::{Keyed, StateField, declare_required};

    /// Stands in for a registration that has a compile error.
    pub const STUB: crate::Registration = crate::registry::MARKERS[0];
}
