//! The one call in each frame.

use std::time::Duration;

use super::remote::{Account, Observed};
use super::worker::Report;
use super::{Action, Blocker, Event, Host, Load, Outcome, Service, Ticket};
use crate::cloud::CloudState;
use crate::storage::Availability;

impl<L: Load> Service<L> {
    #[doc(hidden)]
    pub fn update_in(&mut self, dt: Duration, host: &mut dyn Host<L>) -> Vec<Event<L::Restored>> {
        self.now = self.now.saturating_add(dt);
        self.use_up_resumed_save();
        self.count_play(dt);

        let mut link_events = Vec::new();
        let mut cloud_events = Vec::new();
        self.drive_sync(dt, &mut cloud_events);
        let reports = self.watch_storage(dt, &mut link_events);
        self.note_changes(&reports);
        if !link_events.is_empty() || !cloud_events.is_empty() {
            self.listing.note_change();
        }
        // What the storage is doing comes after any change of player, and before its results.
        let changed = reports.iter().rposition(|it| matches!(it, Report::ProfileChanged(_)));
        let mut reports = reports.into_iter();
        let earlier = reports.by_ref().take(changed.map_or(0, |at| at + 1));
        let mut events = cloud_events;
        events.extend(earlier.filter_map(|report| self.receive(report, host)));
        events.append(&mut link_events);
        events.extend(reports.filter_map(|report| self.receive(report, host)));

        // After a load, the game first has to take its resources out of the event.
        let has_loaded = events.iter().any(|event| matches!(event, Event::Loaded { .. }));
        if !has_loaded && self.is_autosave_due() {
            self.autosave_from(host);
        }
        events
    }

    fn count_play(&mut self, dt: Duration) {
        if let Some(playing) = self.playing.as_mut().filter(|playing| playing.declared)
            && !self.situation.has(Blocker::PAUSE)
        {
            playing.play_time.add_frame(dt);
            playing.autosave.add_frame(dt);
        }
    }

    fn is_autosave_due(&mut self) -> bool {
        let (now, options) = (self.now, &self.options.autosave);
        self.saveable_game().is_ok()
            && self
                .playing
                .as_mut()
                .is_some_and(|it| it.autosave.poll(now, options, &self.situation))
    }

    /// Follows the state of the storage, and takes the reports that have come in under it.
    fn watch_storage(
        &mut self,
        dt: Duration,
        events: &mut Vec<Event<L::Restored>>,
    ) -> Vec<Report<L>> {
        if !self.options.is_enabled() {
            // A game that waits for its saves must not wait for ever.
            if !std::mem::replace(&mut self.link.hydrated, true) {
                events.push(Event::Hydrated { late: false });
            }
            return self.worker.queue().take_reports();
        }
        let (mut queue, mut status) = (self.worker.queue(), self.slots.storage().status());
        if queue.opened.as_ref().is_some_and(|opened| opened.guard.serves_another(&status)) {
            drop(queue);
            self.change_player();
            (queue, status) = (self.worker.queue(), self.slots.storage().status());
        }
        let is_ready = status.availability == Availability::Ready;
        let seen = Observed {
            opened: queue.opened.is_some(),
            down: queue.outage || !is_ready,
            is_ready,
            refused: queue.refusal.is_some(),
            slow: queue.slow,
            awaits_cloud: queue.awaits_cloud,
            cloud_down: self.cloud_state() == CloudState::Offline,
            logged_in: status.account.is_some()
                || queue.player.account.is_some_and(|account| account != Account::Guest),
        };
        let retry = self.link.add_frame(dt, seen, &self.options.remote, events);
        if self.link.timed_out && !seen.opened {
            queue.stop_waiting();
        }
        // Without an outage, only having been switched off can have held the worker.
        let was_off = queue.held && !queue.outage;
        let reports = queue.take_reports();
        drop(queue);
        if retry || was_off {
            self.worker.tell(|queue| {
                queue.outage |= !is_ready && queue.opened.is_some();
                queue.held = false;
            });
        }
        reports
    }

    fn receive(&mut self, report: Report<L>, host: &mut dyn Host<L>) -> Option<Event<L::Restored>> {
        match report {
            Report::Progress(ticket, stage) => {
                (ticket.action.is_save() || self.awaits(ticket)).then(|| ticket.progress(stage))
            }
            Report::Saved(ticket @ Ticket { request, action }, saved) => {
                self.save_ended(ticket, saved.as_ref().err());
                Some(match saved {
                    Ok(info) => Event::Saved { request, action, info },
                    Err(error) => ticket.ended(Outcome::of_save(Err(error))),
                })
            }
            Report::Read(ticket, read) => self.file_read(ticket, read, host),
            Report::Worked(ticket, worked) => self.load_worked(ticket, worked, host),
            Report::Ended(
                Ticket { action: Action::AfterLoad, .. },
                Outcome::Success(()) | Outcome::NotFound(_),
            ) => None,
            Report::Ended(ticket, outcome) => Some(ticket.ended(outcome)),
            Report::ProfileChanged(generation) => Some(Event::ProfileChanged { generation }),
        }
    }
}
