//! The revisions that sync has put into slots behind the running game's back.
//!
//! A save over one is not refused, as one over another process's would be. It is written
//! as a sibling, so the player's progress is safe and the next sync raises the conflict.

use super::AsyncSlots;
use super::inspect::SlotState;
use super::session::Session;
use crate::file::{Lineage, Revision};

#[derive(Clone)]
pub(super) struct Landed {
    /// The last thing in the slot that the game knew of.
    pub known: Option<Lineage>,
    pub is_deletion: bool,
}

impl Session {
    /// The arrival of `revision`, unless the game was loaded or begun after it.
    pub fn unseen(&self, slot: &str, revision: Revision) -> Option<&Landed> {
        let is_seen = self.game.as_ref().is_some_and(|game| game.seen.get(slot) == Some(&revision));
        self.arrivals.get(&revision).filter(|_| !is_seen)
    }

    pub fn unseen_head(&self, state: &SlotState) -> Option<&Landed> {
        self.unseen(&state.slot, state.head()?.revision)
    }

    /// To be called before the write, which a save on another thread may follow at once.
    pub fn expect_arrival(&mut self, state: &SlotState, lineage: &Lineage, is_deletion: bool) {
        self.is_synced = true;
        let known = match self.unseen_head(state) {
            Some(earlier) => earlier.known.clone(),
            None => state.lineage().cloned(),
        };
        // Any other game may use an empty slot as it likes.
        let is_running = self.game.as_ref().is_some_and(|it| it.playthrough == lineage.playthrough);
        if !is_deletion || is_running {
            self.arrivals.insert(lineage.revision, Landed { known, is_deletion });
        }
    }

    /// A game that is loaded or begun finds the deleted saves gone.
    pub fn see_deletions(&mut self) {
        self.arrivals.retain(|_, arrival| !arrival.is_deletion);
    }
}

impl AsyncSlots {
    /// Whether sync put `revision` into `slot` and the running game knows nothing of it.
    pub(crate) fn is_unseen(&self, slot: &str, revision: Revision) -> bool {
        self.session().unseen(slot, revision).is_some()
    }

    /// Whether that unseen save carries the running game's playthrough further.
    pub(crate) fn overtakes(&self, slot: &str, lineage: &Lineage) -> bool {
        let session = self.session();
        session.unseen(slot, lineage.revision).is_some()
            && session.game.as_ref().is_some_and(|game| {
                game.playthrough == lineage.playthrough && game.loaded_order < lineage.order
            })
    }

    /// Lets the running game replace `revision` as if it were its own.
    pub(crate) fn accept(&self, revision: Revision) {
        let mut session = self.session();
        if session.arrivals.remove(&revision).is_some() {
            session.accepted.insert(revision);
        }
    }
}
