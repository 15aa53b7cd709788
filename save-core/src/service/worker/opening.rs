//! Tells whether anything has happened in a new game.
//!
//! A game that finds no save begins a new one, and autosaves it on exit. If the saves were only
//! late, or the player only had a look, that must not become what Continue loads everywhere.

use std::sync::{Arc, Mutex};

use crate::file::Meta;
use crate::parallel::lock;
use crate::{Result, Snapshot};

/// The world as a game began. Clones are shared between the game thread and its queued saves.
#[derive(Clone)]
pub(crate) struct Opening(Arc<Mutex<State>>);

#[derive(Clone)]
enum State {
    /// The game has had no frame yet.
    Awaited,
    Captured(Box<Snapshot>),
    /// Something has happened.
    Over,
}

impl Opening {
    pub fn awaited() -> Self {
        Self(Arc::new(Mutex::new(State::Awaited)))
    }

    pub fn is_awaited(&self) -> bool {
        matches!(*lock(&self.0), State::Awaited)
    }

    pub fn capture(&self, world: Snapshot) {
        *lock(&self.0) = State::Captured(Box::new(world));
    }

    pub fn end(&self) {
        *lock(&self.0) = State::Over;
    }

    /// Whether `world` is still as the game began. This encodes both, so it is for the worker.
    pub(super) fn is_untouched(&self, world: &Snapshot) -> Result<bool> {
        let State::Captured(first) = lock(&self.0).clone() else { return Ok(false) };
        let now = contents(world)?;
        // A first frame that cannot be written differs from any that can.
        let is_same = contents(&first).is_ok_and(|first| first == now);
        if !is_same {
            self.end();
        }
        Ok(is_same)
    }
}

fn contents(world: &Snapshot) -> Result<Vec<u8>> {
    let mut world = world.clone();
    *world.meta_mut() = Meta::default();
    world.to_bytes()
}
