//! Runs cloud sync for whoever the service's player is.
//!
//! [`CloudLink`] follows the provider: whether it works, and whom it serves. For each player whose
//! saves the worker has opened it starts a `task`, and `player` tells that when to sync, by the
//! `schedule`.

mod player;
mod schedule;
mod task;

use std::sync::Arc;
use std::time::Duration;

use player::PlayerSync;
use task::Task;

use super::Runtime;
use super::connection::Opened;
use crate::cloud::{Cloud, CloudEvent, CloudState, Conflict};
use crate::file::Playthrough;
use crate::storage::{Availability, Status};

/// One long frame of loading assets must not use up the wait before sync has begun.
const LONGEST_WAITED_FRAME: Duration = Duration::from_millis(100);

pub(super) struct CloudLink {
    cloud: Cloud,
    spawn: task::Spawn,
    availability: Availability,
    is_switched_off: bool,
    /// The provider's count of announced changes, when it was last asked.
    changes: u64,
    /// The slots' count of packs in which a read has found damage, when it was last asked.
    damage_reports: u64,
    account: CloudAccount,
    /// With the queue's turn that it belongs to.
    player: Option<(u64, PlayerSync)>,
    wait: ReadWait,
}

#[derive(PartialEq)]
enum CloudAccount {
    /// The provider has never named one.
    None,
    SignedIn(Arc<str>),
    /// It has had one and now has none, so there is nobody's cloud to sync.
    SignedOut,
}

/// How long reads have waited for sync, and how many syncs must have ended to let them go.
struct ReadWait {
    waited: Duration,
    until_syncs: u64,
}

impl ReadWait {
    const FIRST_SYNC: Self = Self { waited: Duration::ZERO, until_syncs: 1 };
}

impl CloudLink {
    pub fn new(cloud: Cloud) -> Self {
        Self {
            changes: cloud.provider().changes(),
            cloud,
            spawn: Task::spawn,
            availability: Availability::Starting,
            is_switched_off: false,
            damage_reports: 0,
            account: CloudAccount::None,
            player: None,
            wait: ReadWait::FIRST_SYNC,
        }
    }

    pub fn state(&self) -> CloudState {
        if self.is_switched_off {
            CloudState::Off
        } else if self.is_away() {
            CloudState::Offline
        } else {
            self.player().map_or(CloudState::Syncing, PlayerSync::state)
        }
    }

    pub fn conflicts(&self) -> &[Conflict] {
        self.player().map_or(&[], PlayerSync::conflicts)
    }

    pub fn is_yielding(&self, playthrough: Playthrough) -> bool {
        self.player().is_some_and(|player| player.is_yielding(playthrough))
    }

    pub fn account(&self) -> Option<&str> {
        if let CloudAccount::SignedIn(account) = &self.account { Some(account) } else { None }
    }

    pub fn note_change(&mut self) {
        if let Some((_, player)) = &mut self.player {
            player.note_change();
        }
    }

    pub fn hurry(&mut self) {
        if let Some((_, player)) = &mut self.player {
            player.hurry();
        }
    }

    /// Starts a sync for reads to wait for, unless the cloud is known to be away.
    pub fn begin_read_wait(&mut self) -> bool {
        let Some(player) = self.player() else { return false };
        if !self.can_help() {
            return false;
        }
        // A sync that is under way may have passed the slot already.
        let until_syncs = player.syncs_ended() + 1 + u64::from(player.is_syncing());
        self.wait = ReadWait { waited: Duration::ZERO, until_syncs };
        self.hurry();
        true
    }

    /// Counts a frame of waiting, and returns whether the reads should go ahead.
    pub fn ends_read_wait(&mut self, dt: Duration) -> bool {
        self.wait.waited += dt.min(LONGEST_WAITED_FRAME);
        self.player().is_some_and(|player| player.syncs_ended() >= self.wait.until_syncs)
            || self.wait.waited >= self.cloud.options().start_timeout
            || !self.can_help()
    }

    /// Drops all that belongs to the last player.
    pub fn change_player(&mut self) {
        self.player = None;
        self.wait = ReadWait::FIRST_SYNC;
    }

    /// Returns whether the provider serves another account now.
    pub fn follow_provider(&mut self) -> bool {
        let provider = self.cloud.provider();
        let Status { availability, account } = provider.status();
        let changes = provider.changes();
        self.is_switched_off = provider.is_switched_off();
        let is_ready = availability == Availability::Ready;
        let is_back = is_ready && self.availability != availability;
        self.availability = availability;
        if std::mem::replace(&mut self.changes, changes) != changes || is_back {
            self.hurry();
        }
        // A provider that is down may not know who is signed in, which is no change yet.
        if account.as_deref() == self.account() || !(is_ready || account.is_some()) {
            return false;
        }
        self.account = account.map_or(CloudAccount::SignedOut, CloudAccount::SignedIn);
        self.player = None;
        true
    }

    /// Begins to sync the saves that the worker has `opened` in the queue's `turn`.
    pub fn follow_player(&mut self, turn: u64, opened: Option<&Opened>, runtime: &dyn Runtime) {
        self.player.take_if(|(its_turn, _)| *its_turn != turn);
        let Some(opened) = opened else { return };
        let reports = opened.slots.replica().packs().damage_reports();
        if std::mem::replace(&mut self.damage_reports, reports) != reports {
            self.note_change();
        }
        if self.player.is_some() || self.account == CloudAccount::SignedOut {
            return;
        }
        let scope = opened.cloud_scope(self.account());
        let cloud = self.cloud.for_player(&opened.slots, scope, self.account().map(Arc::from));
        let task = (self.spawn)(cloud, opened.slots.clone(), runtime);
        self.player = Some((turn, PlayerSync::new(task, self.cloud.options().clone())));
    }

    /// `may_write` is false while another copy of the game has the saves.
    pub fn add_frame(&mut self, now: Duration, may_write: bool, events: &mut Vec<CloudEvent>) {
        let may_start = may_write && self.is_ready();
        if let Some((_, player)) = &mut self.player {
            player.add_frame(now, may_start, events);
        }
    }

    /// Gives the last saves a moment to reach the cloud.
    pub fn finish(&mut self, runtime: &dyn Runtime) {
        let is_worth_it = !self.is_switched_off && !self.is_away();
        if is_worth_it && let Some((_, player)) = &mut self.player {
            player.finish(runtime);
        }
    }

    fn player(&self) -> Option<&PlayerSync> {
        self.player.as_ref().map(|(_, player)| player)
    }

    fn is_ready(&self) -> bool {
        self.availability == Availability::Ready && !self.is_switched_off
    }

    fn is_away(&self) -> bool {
        self.availability == Availability::Unavailable || self.account == CloudAccount::SignedOut
    }

    fn can_help(&self) -> bool {
        !self.is_switched_off
            && !self.is_away()
            && !self.player().is_some_and(PlayerSync::is_offline)
    }
}
