//! One stretch of play, from a load or a new game until the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use super::SlotInfo;
use crate::file::{Lineage, Playthrough, Revision};
use crate::parallel::lock;

/// Counts what sync has done to a session, so that a game can tell what happened after it began.
pub(super) type Tick = u64;

/// What was in each slot, as far as a game knows.
pub(super) type Seen = HashMap<String, Lineage>;

pub(super) fn seen_in(slots: &[SlotInfo]) -> Seen {
    let mut seen = Seen::new();
    for info in slots {
        if let Some(lineage) = info.lineage() {
            seen.insert(info.slot.clone(), lineage.clone());
        }
    }
    seen
}

/// A running game. Clones are the same game: each save that waits in a queue holds one, so it is
/// judged by the game that it was captured in, however long it has waited.
#[derive(Clone)]
pub(crate) struct Game {
    playthrough: Playthrough,
    /// Before it looked at the slots.
    began: Tick,
    history: Arc<Mutex<History>>,
}

/// What a game has loaded and written.
#[derive(Default)]
pub(super) struct History {
    pub permadeath: bool,
    /// The save that it last loaded or wrote.
    pub parent: Option<Revision>,
    /// The slots as they were when it began, and its own saves since. `None` for a new game
    /// that has not yet looked.
    pub seen: Option<Seen>,
    /// The order of the save that it was loaded from.
    pub loaded_order: u64,
    /// The slot that it was loaded from, if that took a backup.
    pub recovered_from: Option<String>,
    /// The key of its last save that no slot would take.
    pub set_aside: Option<String>,
}

impl Game {
    pub(super) fn new(playthrough: Playthrough, began: Tick, history: History) -> Self {
        Self { playthrough, began, history: Arc::new(Mutex::new(history)) }
    }

    pub fn playthrough(&self) -> Playthrough {
        self.playthrough
    }

    pub fn is_permadeath(&self) -> bool {
        self.history().permadeath
    }

    /// Whether the two are one stretch of play.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.history, &other.history)
    }

    /// Says that the player began this game without being able to see any save.
    pub fn begin_blind(&self) {
        self.history().seen = Some(Seen::new());
    }

    pub(super) fn began(&self) -> Tick {
        self.began
    }

    pub(super) fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.history)
    }

    /// The last thing in `slot` that the game knows of.
    pub(super) fn known_in(&self, slot: &str) -> Option<Lineage> {
        self.history().seen.as_ref()?.get(slot).cloned()
    }

    pub(super) fn has_seen(&self, slot: &str, revision: Revision) -> bool {
        let history = self.history();
        let known = history.seen.as_ref().and_then(|seen| seen.get(slot));
        known.is_some_and(|known| known.revision == revision)
    }

    pub(super) fn see(&self, slot: &str, lineage: &Lineage) {
        self.history().seen.get_or_insert_default().insert(slot.to_owned(), lineage.clone());
    }
}
