//! The list of a save menu, which keeps itself up to date.

use std::time::Duration;

use super::{Outcome, Request};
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

    /// The last list that was read. `read` is called to start on the next if that may be stale.
    pub fn get(
        &mut self,
        now: Duration,
        read: impl FnOnce() -> Request<Vec<SlotInfo>>,
    ) -> Option<&Outcome<Vec<SlotInfo>>> {
        if let Some(request) = self.next.take_if(|request| request.is_done()) {
            self.last = request.take();
        }
        if self.asked_at.is_some_and(|at| now - at < CLOSED_AFTER) {
            self.asked_at = Some(now);
        } else if self.next.is_none() {
            self.next = Some(read());
            self.asked_at = Some(now);
        }
        self.last.as_ref()
    }
}
