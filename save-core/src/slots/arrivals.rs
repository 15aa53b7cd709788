//! The revisions that sync has put into slots behind the running game's back.
//!
//! A save over one is not refused, as one over another process's would be. It is written
//! as a sibling, so the player's progress is safe and the next sync raises the conflict.

use std::collections::{HashMap, HashSet};

use super::game::{Game, Tick};
use crate::file::{Lineage, Revision};

#[derive(Default)]
pub(super) struct Arrivals {
    landed: HashMap<Revision, Arrival>,
    /// Other devices' revisions that the game may replace all the same.
    accepted: HashSet<Revision>,
}

struct Arrival {
    at: Tick,
    is_deletion: bool,
}

impl Arrivals {
    pub fn add(&mut self, revision: Revision, is_deletion: bool, at: Tick) {
        self.accepted.remove(&revision);
        self.landed.insert(revision, Arrival { at, is_deletion });
    }

    /// Lets any game replace `revision` as if it were its own.
    pub fn accept(&mut self, revision: Revision) {
        self.landed.remove(&revision);
        self.accepted.insert(revision);
    }

    pub fn contains(&self, revision: Revision) -> bool {
        self.landed.contains_key(&revision)
    }

    pub fn is_accepted(&self, revision: Revision) -> bool {
        self.accepted.contains(&revision)
    }

    pub fn came_after(&self, revision: Revision, tick: Tick) -> bool {
        self.landed.get(&revision).is_some_and(|arrival| arrival.at > tick)
    }

    /// Whether sync put `head` into `slot`, and `game` knows nothing of that.
    pub fn is_unseen(&self, game: Option<&Game>, slot: &str, head: &Lineage) -> bool {
        let Some(arrival) = self.landed.get(&head.revision) else { return false };
        let Some(game) = game else { return !arrival.is_deletion };
        if arrival.is_deletion {
            // Another game, or one that found the slot empty, may use it as it likes.
            game.playthrough() == head.playthrough && game.known_in(slot).is_some()
        } else {
            !game.has_seen(slot, head.revision)
        }
    }
}
