//! The current player's saves as the game thread reaches them: whose they are, whether the storage
//! answers, and how sync stands. It knows nothing of the game that is being played.

use std::sync::Arc;
use std::time::Duration;

use super::connection::{Account, Link, Observed, Player, profile_changed, unavailable};
use super::listing::Listing;
use super::requests::Requests;
use super::runtime::CAN_WAIT;
#[cfg(feature = "cloud")]
use super::sync::CloudLink;
use super::worker::{Queue, Report, Worker};
use super::{Action, Event, Load, Outcome, Request, Runtime, ServiceOptions};
#[cfg(feature = "cloud")]
use crate::cloud::{Cloud, CloudEvent, CloudState};
use crate::file::Playthrough;
use crate::slots::{AsyncSlots, SlotInfo};
use crate::storage::{Availability, Ownership};
use crate::{Error, ErrorKind, Result};

pub(super) struct PlayerSaves<L> {
    pub requests: Requests<L>,
    /// As the game gave them, before any profile was chosen.
    root: AsyncSlots,
    player: Player,
    /// How often the player has changed.
    generation: u64,
    listing: Listing,
    link: Link,
    /// As of the last frame.
    ownership: Ownership,
    #[cfg(feature = "cloud")]
    cloud: Option<CloudLink>,
}

/// Whether the saves are still those of the same player. If not, the caller ends that player's
/// game and calls [`PlayerSaves::change_player`].
#[must_use]
#[derive(PartialEq)]
pub(super) enum Whose {
    SamePlayer,
    AnotherPlayer,
}

impl<L: Load> PlayerSaves<L> {
    pub fn new(root: AsyncSlots, options: &ServiceOptions, runtime: Arc<dyn Runtime>) -> Self {
        let player = Player { slots: root.with_new_session(), account: None, inherits: false };
        let queue = Queue::new(player.clone(), options.is_enabled());
        Self {
            requests: Requests::new(Worker::spawn(queue, runtime)),
            root,
            player,
            generation: 0,
            listing: Listing::default(),
            link: Link::default(),
            ownership: Ownership::Held,
            #[cfg(feature = "cloud")]
            cloud: None,
        }
    }

    pub fn slots(&self) -> &AsyncSlots {
        &self.player.slots
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn link(&self) -> &Link {
        &self.link
    }

    pub fn may_not_last(&self) -> bool {
        self.root.storage().may_not_last()
    }

    pub fn is_taken_over(&self) -> bool {
        self.ownership != Ownership::Held
    }

    /// Why the storage cannot be used, if it cannot.
    pub fn outage(&self) -> Option<Error> {
        if !self.link.is_down() {
            return None;
        }
        Some(self.requests.worker.queue().refusal().cloned().unwrap_or_else(unavailable))
    }

    pub fn list(&mut self, options: &ServiceOptions) -> Request<Vec<SlotInfo>> {
        list(&mut self.requests, options)
    }

    pub fn listing(
        &mut self,
        now: Duration,
        options: &ServiceOptions,
    ) -> Option<&Outcome<Vec<SlotInfo>>> {
        self.listing.get(now, || list(&mut self.requests, options))
    }

    pub fn refresh_listing(&mut self) {
        self.listing.note_change();
    }

    /// Has a sync and the listing follow a report that may have changed a slot.
    pub fn note_report(&mut self, report: &Report<L>) {
        let may_have_written = match report {
            Report::Saved(_, saved) => saved.is_ok(),
            Report::Ended(ticket, _) => ticket.action.may_change_slots(),
            _ => false,
        };
        if may_have_written {
            self.listing.note_change();
            #[cfg(feature = "cloud")]
            if let Some(cloud) = &mut self.cloud {
                cloud.note_change();
            }
        }
    }

    /// Asks the storage which copy of the game has the saves. Returns the last answer and this one.
    pub fn poll_ownership(&mut self) -> (Ownership, Ownership) {
        let before = self.ownership;
        self.ownership = self.root.storage().ownership();
        (before, self.ownership)
    }

    /// Starts the worker if saving has been switched on, and asks the storage whom it serves.
    pub fn poll_storage_account(&mut self) -> Whose {
        let mut queue = self.requests.worker.queue();
        if queue.is_off() {
            drop(queue);
            self.requests.worker.tell(Queue::switch_on);
            queue = self.requests.worker.queue();
        }
        match queue.opened() {
            Some(opened) if opened.guard.serves_another(&self.root.storage().status()) => {
                Whose::AnotherPlayer
            }
            _ => Whose::SamePlayer,
        }
    }

    /// Follows the state of the storage, and takes the reports that have come in under it.
    pub fn watch_storage(
        &mut self,
        dt: Duration,
        options: &ServiceOptions,
        events: &mut Vec<Event<L::Restored>>,
    ) -> Vec<Report<L>> {
        if !options.is_enabled() {
            self.link.skip_start(events);
            return self.requests.worker.queue().take_reports();
        }
        let mut queue = self.requests.worker.queue();
        let status = self.root.storage().status();
        let is_ready = status.availability == Availability::Ready;
        let seen = Observed {
            opened: queue.opened().is_some(),
            down: queue.is_down() || !is_ready,
            is_ready,
            refused: queue.refusal().is_some(),
            slow: queue.is_opening_slowly(),
            awaits_cloud: self.requests.holds_reads(),
            cloud_down: self.is_cloud_down(),
            logged_in: status.account.is_some()
                || self.player.account.is_some_and(|account| account != Account::Guest),
        };
        let is_retry_due = self.link.add_frame(dt, seen, &options.remote, events);
        let has_given_up = self.link.has_timed_out() && !seen.opened;
        if has_given_up {
            queue.fail_reads();
        }
        let reports = queue.take_reports();
        drop(queue);
        if has_given_up {
            self.requests.release_reads();
        }
        if is_retry_due {
            self.requests.worker.tell(if is_ready { Queue::retry } else { Queue::restart });
        }
        reports
    }

    pub fn set_account(&mut self, id: Option<&str>) -> Whose {
        let account = Account::new(id);
        let reported = self.player.account.replace(account);
        let player = self.player.clone();
        self.requests.worker.tell(|queue| {
            match reported.or(queue.opened().map(|opened| opened.account)) {
                Some(before) if before != account => return Whose::AnotherPlayer,
                Some(_) => queue.correct_player(player),
                // Nothing has been read yet, so what waits was meant for this account.
                None => queue.set_player(player),
            }
            Whose::SamePlayer
        })
    }

    pub fn set_profile(&mut self, name: Option<&str>) -> Result<Whose> {
        let slots = match name {
            Some(name) => self.root.profile(name)?,
            None => self.root.clone(),
        };
        if slots.prefix() == self.player.slots.prefix() {
            return Ok(Whose::SamePlayer);
        }
        self.player.slots = slots.with_new_session();
        Ok(Whose::AnotherPlayer)
    }

    /// Tells the game of another player. This comes before the failures of the last one's requests.
    pub fn announce_player(&mut self) {
        // A choice made before the game has seen or asked for anything is no change to it.
        if self.requests.has_any() || self.link.is_ready() {
            self.generation += 1;
            self.requests.worker.queue().report(Report::ProfileChanged(self.generation));
        }
    }

    /// Fails all that was asked for the last player, and opens the saves of the next.
    pub fn change_player(&mut self) {
        self.listing = Listing::default();
        self.requests.fail_held_reads(&profile_changed());
        self.link.restart();
        #[cfg(feature = "cloud")]
        if let Some(cloud) = &mut self.cloud {
            cloud.change_player();
            self.requests.hold_reads();
        }
        self.player.slots = self.player.slots.with_new_session();
        let player = self.player.clone();
        self.requests.worker.tell(|queue| {
            queue.fail(&profile_changed(), |_| true);
            queue.set_player(player);
        });
    }

    /// Waits for the worker, and returns a failure to write that the game has not heard of.
    pub fn flush(&mut self, options: &ServiceOptions) -> Result<()> {
        let worker = &self.requests.worker;
        worker.tell(Queue::retry_if_work_waits);
        worker.settle(options.remote.start_timeout);
        let mut queue = worker.queue();
        match queue.take_unheard() {
            Some(error) => Err(error),
            None if queue.has_unfinished_writes() => {
                Err(Error::new(ErrorKind::Unavailable, "some saves are not written yet"))
            }
            None => Ok(()),
        }
    }

    /// Lets the worker finish, and gives the last saves a moment to reach the cloud.
    pub fn close(&mut self, options: &ServiceOptions) {
        self.requests.release_reads();
        let worker = &self.requests.worker;
        worker.tell(Queue::close);
        worker.settle(options.remote.start_timeout);
        if CAN_WAIT {
            worker.queue().fail(&unavailable(), |_| true);
        }
        if let Some(error) = worker.queue().take_unheard() {
            log::error!("a save was lost on closing: {error}");
        }

        // A browser cannot wait for the network.
        #[cfg(feature = "cloud")]
        if CAN_WAIT && options.is_enabled() && !self.is_taken_over() {
            self.open_sync();
            if let Some(cloud) = &mut self.cloud {
                cloud.finish(&*self.requests.worker.runtime);
            }
        }
    }
}

#[cfg(feature = "cloud")]
impl<L: Load> PlayerSaves<L> {
    pub fn cloud(&self) -> Option<&CloudLink> {
        self.cloud.as_ref()
    }

    pub fn set_cloud(&mut self, cloud: Option<Cloud>) {
        self.cloud = cloud.map(CloudLink::new);
        if self.cloud.is_some() {
            self.requests.hold_reads();
        } else {
            self.requests.release_reads();
        }
    }

    pub fn sync_now(&mut self) {
        if let Some(cloud) = &mut self.cloud {
            cloud.hurry();
        }
    }

    /// Asks the cloud's provider whom it serves, and takes that for the player's account.
    pub fn poll_cloud_account(&mut self) -> Whose {
        let Some(cloud) = &mut self.cloud else { return Whose::SamePlayer };
        if !cloud.follow_provider() {
            return Whose::SamePlayer;
        }
        let account = cloud.account().map(str::to_owned);
        self.player.inherits = true;
        self.set_account(account.as_deref())
    }

    /// Gives sync its frame, and returns its news.
    pub fn drive_sync(&mut self, now: Duration, dt: Duration) -> Vec<CloudEvent> {
        self.open_sync();
        let mut news = Vec::new();
        let Some(cloud) = &mut self.cloud else { return news };
        cloud.add_frame(now, self.ownership == Ownership::Held, &mut news);
        if self.requests.holds_reads() && cloud.ends_read_wait(dt) {
            self.requests.release_reads();
        }
        news
    }

    /// Has later reads wait for a sync, and returns whether one is to come.
    pub fn hold_reads_for_sync(&mut self) -> bool {
        let is_coming = self.cloud.as_mut().is_some_and(CloudLink::begin_read_wait);
        if is_coming {
            self.requests.hold_reads();
        }
        is_coming
    }

    /// Whether the player has chosen the cloud's save over `playthrough`, and that is still to be
    /// carried out.
    pub fn is_yielding_to_cloud(&self, playthrough: Playthrough) -> bool {
        self.cloud().is_some_and(|cloud| cloud.is_yielding(playthrough))
    }

    fn is_cloud_down(&self) -> bool {
        self.cloud().is_some_and(|cloud| cloud.state() == CloudState::Offline)
    }

    fn open_sync(&mut self) {
        let Some(cloud) = &mut self.cloud else { return };
        let worker = &self.requests.worker;
        let queue = worker.queue();
        cloud.follow_player(queue.turn(), queue.opened(), &*worker.runtime);
    }
}

#[cfg(not(feature = "cloud"))]
impl<L: Load> PlayerSaves<L> {
    pub fn hold_reads_for_sync(&mut self) -> bool {
        false
    }

    pub fn is_yielding_to_cloud(&self, _: Playthrough) -> bool {
        false
    }

    fn is_cloud_down(&self) -> bool {
        false
    }
}

fn list<L: Load>(requests: &mut Requests<L>, options: &ServiceOptions) -> Request<Vec<SlotInfo>> {
    if !options.is_enabled() {
        return requests.answer(Action::List, Ok(Vec::new()));
    }
    requests.call(Action::List, |slots| async move { slots.list().await })
}
