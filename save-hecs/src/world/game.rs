//! The world that a call changes, with all else that the game gave that call.

use hecs::World;

use crate::Threads;
use crate::context::Context;
use crate::registry::Registry;

/// What every step of a restore, a rollback or a scene change works on.
pub(crate) struct Game<'a> {
    pub world: &'a mut World,
    pub registry: Registry,
    pub context: Option<&'a mut dyn Context>,
    pub threads: Threads,
}

impl Game<'_> {
    pub(crate) fn context(&self) -> Option<&dyn Context> {
        self.context.as_deref()
    }
}
