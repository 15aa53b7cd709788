//! What saving needs to know of a live world.

pub(crate) mod extents;
pub(crate) mod layout;
pub(crate) mod ledger;
pub(crate) mod refill;
pub(crate) mod scope;
pub(crate) mod unknown;
