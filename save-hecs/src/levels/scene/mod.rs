//! Scenes that remember. One that is not live is a stored section in the world's ledger.
//!
//! To [`leave`] a scene is to capture its entities, and keep as its [`record`] only how they differ
//! from what its builder made. To [`enter`] it is to merge that record, which runs the builder like
//! any load of an instance. Neither looks for references or rewrites one:
//!
//! | a reference that leads | works again because | a save has |
//! |---|---|---|
//! | into a stored scene | the handle is [`parked`], and its entity comes back under it | the place of each parked entity that it refers to |
//! | out of one | [`links`] hold the handle for each name that records use | those handles, as references |
//!
//! [`saved`] writes those two, and [`loading`] parks a new handle for each place. [`bound`] lets go
//! of handles in very long play. [`strays`] lets builders and patches find the parts of a prefab
//! instance that is spread over several scenes. A scene's [`data`] is a second stored section, and
//! [`replace`] gives up both.

pub(crate) mod away;
mod bound;
pub(super) mod data;
mod enter;
mod id_map;
mod leave;
mod links;
pub(super) mod loading;
pub(crate) mod parked;
mod record;
pub(super) mod replace;
mod returning;
mod saved;
mod shared_map;
pub(super) mod strays;
pub(crate) mod transition;
