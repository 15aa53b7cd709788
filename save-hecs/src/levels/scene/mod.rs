//! Scenes that remember. One that is not live is a compressed section in the world's ledger.
//!
//! Leaving a scene captures its entities, and keeps as its record only how they differ from what its
//! builder made. Entering merges that record, which runs the builder like any load of an instance.
//! References that cross the scene's edge are given names at both ends, and wait for those.

mod record;
pub(crate) mod transition;
