//! How the running game's saves have gone.

use std::time::Duration;

use super::{AutosaveOptions, Indicator};
use crate::Error;
use crate::service::RequestId;

#[derive(Default)]
pub(crate) struct Outcomes {
    /// Of any game.
    under_way: usize,
    /// Requests up to this one belong to an earlier game.
    after: RequestId,
    /// When the last save ended, and why it failed.
    last: Option<(Duration, Option<Error>)>,
}

impl Outcomes {
    /// The world is another game, or none, from the request after `request` on.
    pub fn begin_after(&mut self, request: RequestId) {
        self.after = request;
        // After a suspend, the icon still says that it worked.
        self.last.take_if(|(_, error)| error.is_some());
    }

    pub fn save_started(&mut self) {
        self.under_way += 1;
    }

    /// Returns whether the save was of the running game.
    pub fn save_ended(&mut self, request: RequestId, error: Option<&Error>, now: Duration) -> bool {
        self.under_way -= 1;
        let is_current = request > self.after;
        if is_current {
            self.last = Some((now, error.cloned()));
        }
        is_current
    }

    /// Why the last save failed.
    pub fn failure(&self) -> Option<&Error> {
        self.last.as_ref()?.1.as_ref()
    }

    /// What the icon should say of saves, if anything.
    pub fn indicator(&self, now: Duration, options: &AutosaveOptions) -> Option<Indicator> {
        match &self.last {
            _ if self.under_way > 0 => Some(Indicator::Saving),
            Some((_, Some(_))) => Some(Indicator::Failed),
            Some((at, None)) if now - *at < options.show_saved => Some(Indicator::Saved),
            _ => None,
        }
    }
}
