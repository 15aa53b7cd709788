//! Tells whether anything has happened since a game began or was last saved.
//!
//! A game autosaves on a timer and on exit, also if it only stood open, or was begun because the
//! saves were late. Such a save must not push aside what was really played meanwhile.

use std::sync::{Arc, Mutex};

use twox_hash::XxHash3_64;

use crate::file::{Format, Lineage, Meta, WriteOptions};
use crate::parallel::lock;
use crate::slots::{AsyncSlots, Standing};
use crate::{Result, Snapshot};

/// The world as it last was. Clones are shared between the game thread and its queued saves.
#[derive(Clone)]
pub(crate) struct LastState {
    shared: Arc<Mutex<(Known, Standing)>>,
    /// Spares every later frame the lock.
    has_had_frame: bool,
}

#[derive(Clone)]
enum Known {
    /// The game has had no frame yet.
    Awaited,
    Captured(Box<Snapshot>),
    Hashed(u64),
    /// The next save counts as played, whatever it holds.
    Nothing,
}

impl LastState {
    /// `standing` is that of a save in which nothing has changed since the first frame.
    pub fn awaited(standing: Standing) -> Self {
        Self { shared: Arc::new(Mutex::new((Known::Awaited, standing))), has_had_frame: false }
    }

    /// Counts a frame, and returns whether its world is the one that is awaited.
    pub fn wants_frame(&mut self) -> bool {
        !std::mem::replace(&mut self.has_had_frame, true)
            && matches!(lock(&self.shared).0, Known::Awaited)
    }

    pub fn capture(&self, world: Snapshot) {
        lock(&self.shared).0 = Known::Captured(Box::new(world));
    }

    /// For a save that comes before the first frame. Nothing can have been played in a new game,
    /// but a loaded one may have been changed since.
    pub fn save_without_frame(&self, world: &Snapshot) {
        let mut state = lock(&self.shared);
        match *state {
            (Known::Awaited, Standing::Untouched) => {
                state.0 = Known::Captured(Box::new(world.clone()))
            }
            (Known::Awaited, _) => state.0 = Known::Nothing,
            _ => {}
        }
    }

    pub fn forget(&self) {
        lock(&self.shared).0 = Known::Nothing;
    }

    /// Where an autosave of a world with this `hash` ranks. It may encode, so it is for the worker.
    pub(super) fn standing_of(&self, hash: u64, slots: &AsyncSlots) -> Standing {
        let (known, unchanged) = lock(&self.shared).clone();
        let is_same = match known {
            // A first frame that cannot be written differs from any that can.
            Known::Captured(first) => hash_of(&first, slots).is_ok_and(|first| first == hash),
            Known::Hashed(last) => last == hash,
            Known::Awaited | Known::Nothing => false,
        };
        if is_same { unchanged } else { Standing::Newest }
    }

    pub(super) fn note_saved(&self, hash: u64, saved: &Lineage) {
        *lock(&self.shared) = (Known::Hashed(hash), Standing::of_same_state(saved));
    }
}

/// With the slots' own compression, so that the save which follows finds the work done.
pub(super) fn hash_of(world: &Snapshot, slots: &AsyncSlots) -> Result<u64> {
    let options =
        WriteOptions { format: Format::Binary, key: None, ..slots.options().write.clone() };
    let mut world = world.clone();
    *world.meta_mut() = Meta::default();
    Ok(XxHash3_64::oneshot(&world.to_bytes_with(&options)?))
}
