//! Runs cloud sync for whoever the service's player is.

mod player;
mod task;

use std::sync::Arc;
use std::time::Duration;

use player::PlayerSync;

use super::worker::{HAS_THREAD, Report};
use super::{Action, Event, Load, Service};
use crate::cloud::{Cloud, CloudState, Conflict};
use crate::storage::{Availability, Status};

pub(super) struct CloudLink {
    cloud: Cloud,
    start: task::Start,
    availability: Availability,
    /// Whom the provider last said that it serves.
    account: Option<Arc<str>>,
    /// The provider has had an account and now has none, so there is nobody's cloud to sync.
    signed_out: bool,
    /// The queue's turn that `player` and `waited` belong to.
    turn: Option<u64>,
    player: Option<PlayerSync>,
    /// How long reads have waited for the first sync.
    waited: Duration,
}

impl<L: Load> Service<L> {
    /// Keeps the slots in step with `cloud` from now on, or with `None` stops.
    ///
    /// It syncs at once, after each change and now and then, and reports in
    /// [`Event::Cloud`]. Call it before the first load, which then waits a moment for other
    /// devices' saves. Saving never waits.
    pub fn set_cloud(&mut self, cloud: impl Into<Option<Cloud>>) {
        self.cloud = cloud.into().map(|cloud| CloudLink {
            cloud,
            start: task::Task::start,
            availability: Availability::Starting,
            account: None,
            signed_out: false,
            turn: None,
            player: None,
            waited: Duration::ZERO,
        });
        self.hold_reads(self.cloud.is_some());
        self.follow_provider();
    }

    /// The conflicts that wait for an answer. Show the first, and call [`Conflict::resolve`].
    pub fn conflicts(&self) -> &[Conflict] {
        let player = self.cloud.as_ref().and_then(|link| link.player.as_ref());
        player.map_or(&[], |player| &player.conflicts)
    }

    /// How sync stands, for an indicator.
    pub fn cloud_state(&self) -> CloudState {
        let Some(link) = self.cloud.as_ref().filter(|_| self.options.is_enabled()) else {
            return CloudState::Off;
        };
        match &link.player {
            _ if link.availability == Availability::Unavailable || link.signed_out => {
                CloudState::Offline
            }
            Some(player) => player.state(),
            None => CloudState::Syncing,
        }
    }

    /// Syncs in the next frame, even while backing off: on opening the load menu, say.
    pub fn sync_now(&mut self) {
        if let Some(player) = self.player_sync() {
            player.schedule.note_change();
            player.schedule.hurry();
        }
    }

    fn player_sync(&mut self) -> Option<&mut PlayerSync> {
        self.cloud.as_mut()?.player.as_mut()
    }

    fn hold_reads(&self, hold: bool) {
        self.worker.tell(|queue| queue.awaits_cloud = hold);
    }

    /// Drops all that belongs to the last player, and has the next one's reads wait.
    pub(super) fn restart_sync(&mut self) {
        if let Some(link) = &mut self.cloud {
            (link.player, link.waited) = (None, Duration::ZERO);
            self.hold_reads(true);
        }
    }

    fn follow_provider(&mut self) {
        let Some(link) = &mut self.cloud else { return };
        let Status { availability, account } = link.cloud.status();
        let was = std::mem::replace(&mut link.availability, availability);
        let is_ready = availability == Availability::Ready;
        if let Some(player) = link.player.as_mut().filter(|_| is_ready && was != availability) {
            player.schedule.hurry();
        }
        // A provider that is down may not know who is signed in, which is no change yet.
        if account != link.account && (is_ready || account.is_some()) {
            (link.account, link.signed_out, link.player) =
                (account.clone(), account.is_none(), None);
            self.worker.queue().player.inherits = true;
            self.set_account(account.as_deref());
        }
    }

    /// The frame's work. Call it before the worker's reports are taken.
    pub(super) fn drive_sync(&mut self, dt: Duration, events: &mut Vec<Event<L::Restored>>) {
        if !self.options.is_enabled() {
            return;
        }
        self.follow_provider();
        self.open_sync();
        let Some(link) = &mut self.cloud else { return };
        if let Some(player) = &mut link.player {
            player.add_frame(self.now, link.availability == Availability::Ready, events);
        }
        if self.worker.queue().awaits_cloud {
            // One long frame of loading assets must not use up the wait before sync has begun.
            link.waited += dt.min(Duration::from_millis(100));
            let has_tried = link.player.as_ref().is_some_and(|player| player.outcome.is_some());
            let is_late = link.waited >= link.cloud.options().start_timeout;
            if has_tried || is_late || self.cloud_state() == CloudState::Offline {
                self.hold_reads(false);
            }
        }
    }

    /// Begins to sync the player's saves once the worker has opened them.
    fn open_sync(&mut self) {
        let Some(link) = &mut self.cloud else { return };
        let queue = self.worker.queue();
        if link.turn.replace(queue.turn) != Some(queue.turn) {
            link.player = None;
        }
        if let Some(opened) =
            queue.opened.as_ref().filter(|_| link.player.is_none() && !link.signed_out)
        {
            let scope = opened.cloud_scope(link.account.as_deref());
            let cloud = link.cloud.for_player(&opened.slots, scope, link.account.clone());
            link.player = Some(PlayerSync::new(cloud, opened.slots.clone(), link.start));
        }
    }

    /// Has a sync and the listing follow any of `reports` that may have changed a slot.
    pub(super) fn note_changes(&mut self, reports: &[Report<L>]) {
        if !reports.iter().any(may_have_written) {
            return;
        }
        self.listing.note_change();
        if let Some(player) = self.player_sync() {
            player.schedule.note_change();
        }
    }

    /// Gives the last saves a moment to reach the cloud. A browser cannot wait for that.
    pub(super) fn finish_sync(&mut self) {
        if HAS_THREAD && self.cloud_state() != CloudState::Off {
            self.open_sync();
            let reports = self.worker.queue().take_reports();
            self.note_changes(&reports);
            self.player_sync().map(PlayerSync::finish);
        }
    }
}

fn may_have_written<L>(report: &Report<L>) -> bool {
    match report {
        Report::Saved(_, saved) => saved.is_ok(),
        Report::Ended(ticket, _) => {
            let action = ticket.action;
            (action.is_write() && action != Action::NewGame) || action == Action::WithSlots
        }
        _ => false,
    }
}
