//! The list of a save menu, which keeps itself up to date.

use std::time::Duration;

use super::{Load, Outcome, Request, Service};
use crate::slots::SlotInfo;

/// A menu that has not asked for this long was closed, and another process may have saved since.
const CLOSED_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Listing {
    last: Option<Outcome<Vec<SlotInfo>>>,
    next: Option<Request<Vec<SlotInfo>>>,
    /// When the game last asked, or `None` if the slots may have changed since they were read.
    asked_at: Option<Duration>,
}

impl Listing {
    pub fn note_change(&mut self) {
        self.asked_at = None;
    }
}

impl<L: Load> Service<L> {
    /// The slots, newest first, for a menu to ask for in each frame that it is open.
    /// `None` until they have been read once.
    ///
    /// They are read again in the background after a save, a deletion, a sync or an outage, and
    /// when the menu reopens. Meanwhile this gives the list from before, but never that of
    /// another account or profile.
    pub fn listing(&mut self) -> Option<&Outcome<Vec<SlotInfo>>> {
        if let Some(request) = self.listing.next.take_if(|request| request.is_done()) {
            self.listing.last = request.take();
        }
        if self.listing.asked_at.is_some_and(|at| self.now - at < CLOSED_AFTER) {
            self.listing.asked_at = Some(self.now);
        } else if self.listing.next.is_none() {
            self.listing.next = Some(self.list());
            self.listing.asked_at = Some(self.now);
        }
        self.listing.last.as_ref()
    }
}
