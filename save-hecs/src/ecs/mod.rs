//! Works on the storage of a `hecs::World` directly, and knows nothing of saves.
//!
//! This is the only module that relies on more than hecs documents. [`facts`] lists what that is,
//! and tries each fact once before the first save or load, so a hecs that behaves differently
//! gives an error and not a wrong reference. [`free_list`] chooses the handles that hecs gives out,
//! and compares each one that comes back. [`parking`] keeps handles for later, and [`trace`] tells
//! a despawned entity from a cleared world. [`id_table`] and [`filter`] use items that hecs leaves out
//! of its docs, and hold all the `unsafe` code of this crate. [`census`] finds entities by the value of
//! a component.

pub(crate) mod allocator;
pub(crate) mod batch;
pub(crate) mod census;
pub(crate) mod facts;
pub(crate) mod filter;
pub(crate) mod free_list;
pub(crate) mod handles;
mod id_table;
pub(crate) mod index;
pub(crate) mod parking;
pub(crate) mod rows;
pub(crate) mod trace;
pub(crate) mod type_names;
