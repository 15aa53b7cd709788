//! What migrations do to a save's structure, apart from any ECS and any type.

mod loadable;

pub use loadable::LoadableByGame;
pub(crate) use loadable::loadable_by_game;
