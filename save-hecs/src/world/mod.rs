//! What saving and loading need to know of a live world, given a registry.
//!
//! A [`Scope`](scope::Scope) selects entities as spans of archetypes, [`extents`] finds each saved
//! type in those, and [`encode`] writes its values where they lie. On the way back, [`layout`] plans
//! the batches that become archetypes, and [`refill`] builds components for entities that stay.
//! Between calls a world remembers things in its [`ledger`], and carries [`unknown`] data along.
//! [`names`] finds a named entity, and [`waiting`] has the names that references wait for.

pub(crate) mod edit;
pub(crate) mod encode;
pub(crate) mod extents;
pub(crate) mod game;
pub(crate) mod layout;
pub(crate) mod ledger;
pub(crate) mod names;
pub(crate) mod refill;
pub(crate) mod scope;
pub(crate) mod unknown;
pub(crate) mod waiting;

/// With fewer entities, waking another thread costs more than it saves.
pub(crate) const PARALLEL_ENTITIES: usize = 1500;
