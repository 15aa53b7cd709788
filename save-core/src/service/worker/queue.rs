//! All that the game thread and the worker share.

use std::collections::VecDeque;
use std::task::Waker;

use super::{Job, Save};
use crate::service::event::Ticket;
use crate::service::remote::{Opened, Player, unavailable};
use crate::service::request::Reply;
use crate::service::{Action, Outcome, Refusal, Stage};
use crate::slots::{AsyncSlots, Loaded, SlotInfo};
use crate::{Error, ErrorKind, Result};

/// News for the next `update`.
pub(crate) enum Report<L> {
    Progress(Ticket, Stage),
    Saved(Ticket, Result<Box<SlotInfo>>),
    Read(Ticket, Result<Box<Loaded>>),
    Worked(Ticket, Result<L>),
    Ended(Ticket, Outcome<()>),
    ProfileChanged(u64),
}

impl<L> Report<L> {
    /// Also answers the save's handle.
    pub fn saved(ticket: Ticket, reply: &Reply<SlotInfo>, saved: Result<Box<SlotInfo>>) -> Self {
        reply.send(Outcome::of_save(saved.clone().map(|info| *info)));
        Self::Saved(ticket, saved)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activity {
    Idle,
    Opening,
    Working,
}

pub(crate) struct Queue<L> {
    /// Done strictly in order.
    pub jobs: VecDeque<Job>,
    /// These need no storage, so they go first and do not wait out an outage.
    pub loads: VecDeque<(Ticket, L)>,
    pub reports: Vec<Report<L>>,
    /// The first failed write that the game has not heard of.
    pub unheard: Option<Error>,

    pub player: Player,
    /// Counts the changes of `player`.
    pub turn: u64,
    pub opened: Option<Opened>,
    /// The storage failed, and nothing has worked since.
    pub outage: bool,
    /// Opening has had to wait.
    pub slow: bool,
    /// Reads still wait for the storage to start.
    pub patient: bool,
    /// Why the last start failed, if waiting does not cure that.
    pub refusal: Option<Error>,
    /// Reads still wait for the first sync.
    pub awaits_cloud: bool,

    /// The worker waits to be told to try again.
    pub held: bool,
    pub closing: bool,
    pub activity: Activity,
    pub waker: Option<Waker>,
}

impl<L> Queue<L> {
    pub fn new(player: Player, held: bool) -> Self {
        Self {
            jobs: VecDeque::new(),
            loads: VecDeque::new(),
            reports: Vec::new(),
            unheard: None,
            player,
            turn: 0,
            opened: None,
            outage: false,
            slow: false,
            patient: true,
            refusal: None,
            awaits_cloud: false,
            held,
            closing: false,
            activity: Activity::Idle,
            waker: None,
        }
    }

    /// Adds `job`, and returns the save that it makes needless, to be freed outside the lock.
    pub fn push(&mut self, mut job: Job) -> Option<Job> {
        let mut replaced = None;
        if let Job::Save(save, _) = &mut job
            && let Some(at) = self.replaceable_by(save)
        {
            let mut later = self.jobs.split_off(at);
            replaced = later.pop_front();
            if let Some(Job::Save(earlier, _)) = &mut replaced {
                earlier.requests.append(&mut save.requests);
                save.requests = std::mem::take(&mut earlier.requests);
            }
            // The newest state is written last, and a listing still comes after its saves.
            later.push_back(job);
            let (lists, saves): (Vec<_>, Vec<_>) =
                later.into_iter().partition(|job| job.action() == Action::List);
            self.jobs.extend(saves.into_iter().chain(lists));
        } else {
            self.jobs.push_back(job);
        }
        replaced
    }

    /// A waiting save to the same place, whose contents nothing after it depends on.
    fn replaceable_by(&self, save: &Save) -> Option<usize> {
        for (at, job) in self.jobs.iter().enumerate().rev() {
            match job {
                Job::Save(earlier, _) if !std::sync::Arc::ptr_eq(&earlier.run, &save.run) => break,
                Job::Save(earlier, _) if earlier.target == save.target => return Some(at),
                Job::Save(earlier, _) if !earlier.target.overlaps(&save.target) => {}
                _ if job.action() == Action::List => {}
                _ => break,
            }
        }
        None
    }

    pub fn take_reports(&mut self) -> Vec<Report<L>> {
        self.unheard = None;
        std::mem::take(&mut self.reports)
    }

    pub fn next_job(&mut self) -> Option<(Job, AsyncSlots)> {
        let slots = self.opened.as_ref().filter(|_| !self.waits_for_cloud())?.slots.clone();
        Some((self.jobs.pop_front()?, slots))
    }

    /// No write waits for the network, so one lets the reads before it go too.
    fn waits_for_cloud(&self) -> bool {
        self.awaits_cloud && !self.closing && self.jobs.iter().all(|job| !job.action().is_write())
    }

    /// Returns a job to the head of the queue, where a later save may take its place.
    pub fn put_back(&mut self, job: Job) {
        for later in std::mem::replace(&mut self.jobs, [job].into()) {
            self.push(later);
        }
    }

    pub fn finish(&mut self, job: &mut Job, outcome: Result<()>) {
        if let Err(error) = &outcome {
            self.note_failure(job.action(), error);
        }
        job.finish(outcome, &mut self.reports);
    }

    /// Lets `flush` tell of a change that was wanted and did not happen.
    pub fn note_failure(&mut self, action: Action, error: &Error) {
        let was_absent = error.kind() == ErrorKind::NotFound && !action.is_save();
        if action.is_write() && !was_absent && Refusal::of(error).is_none() {
            self.unheard.get_or_insert_with(|| error.clone());
        }
    }

    /// Ends the waiting jobs that are `doomed` with `error`.
    pub fn fail(&mut self, error: &Error, doomed: impl Fn(&Job) -> bool) {
        for mut job in std::mem::take(&mut self.jobs) {
            if doomed(&job) {
                self.finish(&mut job, Err(error.clone()));
            } else {
                self.jobs.push_back(job);
            }
        }
    }

    /// Answers the reads that wait for a storage which has not started.
    pub fn stop_waiting(&mut self) {
        self.patient = false;
        if self.jobs.iter().any(Job::is_read) {
            self.fail(&self.refusal.clone().unwrap_or_else(unavailable), Job::is_read);
        }
    }

    /// Stops work until the next retry. Writes wait, unless there is no hope for them.
    pub fn hold(&mut self, error: &Error) {
        (self.outage, self.held) = (true, true);
        self.refusal = (error.kind() != ErrorKind::Unavailable).then(|| error.clone());
        if self.closing || self.refusal.is_some() {
            self.fail(error, |_| true);
        } else if !self.patient {
            self.fail(error, Job::is_read);
        }
    }

    /// Cuts off all work on the saves that are open, and starts over with `player`.
    pub fn reopen(&mut self) {
        if let Some(opened) = self.opened.take() {
            opened.guard.revoke();
        }
        self.turn += 1;
        self.refusal = None;
        // Only an outage is a reason to try at once: saving may be switched off.
        self.held &= !self.outage;
        (self.outage, self.slow, self.patient) = (false, false, true);
    }

    /// Whether the storage has to be opened, or tried again, before any job.
    pub fn needs_opening(&self) -> bool {
        let is_wanted = !self.closing || !self.jobs.is_empty();
        (self.opened.is_none() || self.outage) && is_wanted
    }

    /// Whether the worker has done all that it can for now.
    pub fn is_settled(&self) -> bool {
        let waits = self.held
            || ((self.jobs.is_empty() || self.waits_for_cloud()) && !self.needs_opening());
        self.activity == Activity::Idle && self.loads.is_empty() && waits
    }
}
