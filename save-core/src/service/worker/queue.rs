//! All that the game thread and the worker share, and what the worker does next.
//!
//! The storage is in one of five states. The worker opens it in `Starting` and `Retrying`, runs
//! jobs in `Open`, and sleeps in the others.
//!
//! | from | on | to |
//! |---|---|---|
//! | `Off` | saving is switched on | `Starting` |
//! | `Starting` | it opens | `Open` |
//! | `Starting`, `Retrying` | it does not open | `Down` |
//! | `Open`, `Retrying` | a job finds it unavailable | `Down` |
//! | `Down` | a retry is due, a request comes, or the service closes | `Retrying` |
//! | `Open` | a retry is due, as it says that it is not ready | `Retrying` |
//! | `Retrying` | it opens, and the waiting job, if any, gets an answer | `Open` |
//! | any but `Off` | the player changes | `Starting` |

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use super::{Job, Save};
use crate::service::connection::{Opened, Player, profile_changed, unavailable};
use crate::service::event::Ticket;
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

/// Counts the changes of player, so that the end of work for an earlier one is known as such.
pub(crate) type Turn = u64;

/// What the worker does next.
pub(super) enum Step<L> {
    Work(Ticket, L),
    Open(Player, Turn),
    Run(Job, AsyncSlots, Turn),
}

enum Connection {
    Off,
    Starting,
    Open(Opened),
    Down(Outage),
    Retrying(Outage),
}

struct Outage {
    /// Set if it has worked before. The running game goes on in these slots when it is back.
    opened: Option<Opened>,
    /// Why it failed, if waiting does not cure that.
    refusal: Option<Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Idle,
    Opening,
    /// Opening, and that has had to wait for something.
    OpeningSlowly,
    Working,
}

pub(crate) struct Queue<L> {
    /// Done strictly in order.
    jobs: VecDeque<Job>,
    /// These need no storage, so they go first and do not wait out an outage.
    loads: VecDeque<(Ticket, L)>,
    reports: Vec<Report<L>>,
    /// The first failed write that the game has not heard of.
    unheard: Option<Error>,
    player: Player,
    turn: Turn,
    connection: Connection,
    activity: Activity,
    /// The service has been dropped, so the worker ends when it runs out of work.
    is_closing: bool,
    worker_waker: Option<Waker>,
    /// The game thread, while it waits for the worker.
    watcher: Option<Waker>,
}

// The game thread's side.
impl<L> Queue<L> {
    pub fn new(player: Player, is_enabled: bool) -> Self {
        Self {
            jobs: VecDeque::new(),
            loads: VecDeque::new(),
            reports: Vec::new(),
            unheard: None,
            player,
            turn: 0,
            connection: if is_enabled { Connection::Starting } else { Connection::Off },
            activity: Activity::Idle,
            is_closing: false,
            worker_waker: None,
            watcher: None,
        }
    }

    /// Adds `job`, and returns the save that it makes needless.
    pub fn push(&mut self, job: Job) -> Option<Job> {
        // The storage may be back, and the player should not have to wait for a retry.
        self.switch_on();
        self.retry();
        self.enqueue(job)
    }

    pub fn push_load(&mut self, ticket: Ticket, load: L) {
        self.loads.push_back((ticket, load));
    }

    pub fn withdraw(&mut self, ticket: Ticket) {
        self.jobs.retain(|job| job.ticket() != ticket);
    }

    pub fn is_off(&self) -> bool {
        matches!(self.connection, Connection::Off)
    }

    pub fn switch_on(&mut self) {
        if self.is_off() {
            self.connection = Connection::Starting;
        }
    }

    pub fn retry(&mut self) {
        self.connection = match self.take_connection() {
            Connection::Down(outage) => Connection::Retrying(outage),
            other => other,
        };
    }

    pub fn retry_if_work_waits(&mut self) {
        if self.has_jobs() {
            self.retry();
        }
    }

    /// Starts the storage again, although no job has failed: it says that it is not ready.
    pub fn restart(&mut self) {
        self.connection = match self.take_connection() {
            Connection::Open(opened) => {
                Connection::Retrying(Outage { opened: Some(opened), refusal: None })
            }
            other => other,
        };
        self.retry();
    }

    /// Cuts off all work on the saves that are open, and starts over with `player`.
    pub fn set_player(&mut self, player: Player) {
        if let Some(opened) = self.opened() {
            opened.guard.revoke();
        }
        self.player = player;
        self.turn += 1;
        if !self.is_off() {
            self.connection = Connection::Starting;
        }
    }

    /// Takes a `player` whose saves are the ones that are open, or are being opened.
    pub fn correct_player(&mut self, player: Player) {
        self.player = player;
    }

    /// Gives the waiting writes one more try, and then ends the worker.
    pub fn close(&mut self) {
        self.is_closing = true;
        self.retry();
    }

    /// Ends the waiting jobs that are `doomed` with `error`.
    pub fn fail(&mut self, error: &Error, doomed: impl Fn(&Job) -> bool) {
        for job in std::mem::take(&mut self.jobs) {
            if doomed(&job) {
                self.finish(job, Err(error.clone()));
            } else {
                self.jobs.push_back(job);
            }
        }
    }

    /// Answers the reads that wait for a storage which has not started.
    pub fn fail_reads(&mut self) {
        if self.jobs.iter().any(Job::is_read) {
            self.fail(&self.refusal().cloned().unwrap_or_else(unavailable), Job::is_read);
        }
    }

    pub fn take_reports(&mut self) -> Vec<Report<L>> {
        self.unheard = None;
        std::mem::take(&mut self.reports)
    }

    pub fn take_unheard(&mut self) -> Option<Error> {
        self.unheard.take()
    }

    pub fn turn(&self) -> Turn {
        self.turn
    }

    /// The player's saves, if the storage has started for them.
    pub fn opened(&self) -> Option<&Opened> {
        match &self.connection {
            Connection::Off | Connection::Starting => None,
            Connection::Open(opened) => Some(opened),
            Connection::Down(outage) | Connection::Retrying(outage) => outage.opened.as_ref(),
        }
    }

    /// Whether the storage has failed, and nothing has worked since.
    pub fn is_down(&self) -> bool {
        matches!(self.connection, Connection::Down(_) | Connection::Retrying(_))
    }

    pub fn refusal(&self) -> Option<&Error> {
        match &self.connection {
            Connection::Down(outage) | Connection::Retrying(outage) => outage.refusal.as_ref(),
            _ => None,
        }
    }

    pub fn is_opening_slowly(&self) -> bool {
        self.activity == Activity::OpeningSlowly
    }

    /// Whether the worker waits for a storage that may never answer.
    pub fn is_stuck_opening(&self) -> bool {
        self.is_opening_slowly() || (self.activity == Activity::Opening && !self.player.is_ready())
    }

    pub fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    pub fn has_unfinished_writes(&self) -> bool {
        self.activity == Activity::Working || self.jobs.iter().any(|job| !job.is_read())
    }

    pub fn is_busy(&self) -> bool {
        self.has_jobs() || self.activity == Activity::Working || !self.reports.is_empty()
    }

    /// Whether the worker has done all that it can for now.
    pub fn is_settled(&self) -> bool {
        let can_run = matches!(self.connection, Connection::Open(_)) && self.has_jobs();
        self.activity == Activity::Idle
            && self.loads.is_empty()
            && !can_run
            && !self.needs_opening()
    }

    pub(super) fn take_worker_waker(&mut self) -> Option<Waker> {
        self.worker_waker.take()
    }

    pub(super) fn watch(&mut self, waker: &Waker) {
        self.watcher = Some(waker.clone());
    }
}

// The worker's side.
impl<L> Queue<L> {
    /// `None` ends the worker.
    pub(super) fn next_step(&mut self, waker: &Waker) -> Poll<Option<Step<L>>> {
        let step = if let Some((ticket, load)) = self.loads.pop_front() {
            Some(Step::Work(ticket, load))
        } else if self.needs_opening() {
            Some(Step::Open(self.player.clone(), self.turn))
        } else if matches!(self.connection, Connection::Open(_)) {
            self.next_job()
        } else {
            None
        };
        self.set_activity(match step {
            None => Activity::Idle,
            Some(Step::Open(..)) => Activity::Opening,
            Some(_) => Activity::Working,
        });
        if step.is_none() && !self.is_closing {
            self.worker_waker = Some(waker.clone());
            return Poll::Pending;
        }
        Poll::Ready(step)
    }

    pub(super) fn opening_is_slow(&mut self) {
        self.set_activity(Activity::OpeningSlowly);
    }

    /// Returns the job that has to show whether an outage is over.
    pub(super) fn opening_ended(&mut self, turn: Turn, opened: Result<Opened>) -> Option<Step<L>> {
        if turn != self.turn {
            return None;
        }
        let opened = match opened {
            Ok(opened) => self.opened().cloned().unwrap_or(opened),
            Err(error) => {
                self.go_down(&error);
                return None;
            }
        };
        // Opening only proves that reads work. So an outage lasts until the waiting job is through.
        if self.is_down() && self.has_jobs() {
            self.connection = Connection::Retrying(Outage { opened: Some(opened), refusal: None });
            self.set_activity(Activity::Working);
            return self.next_job();
        }
        self.connection = Connection::Open(opened);
        None
    }

    /// Returns the job if it is over.
    pub(super) fn job_ended(&mut self, turn: Turn, job: Job, outcome: Result<()>) -> Option<Job> {
        if turn != self.turn {
            // A write that went through did so in the earlier player's saves, as it should.
            let stands = outcome.is_ok() && !job.is_read();
            return Some(self.finish(job, if stands { Ok(()) } else { Err(profile_changed()) }));
        }
        if let Err(error) = &outcome
            && error.kind() == ErrorKind::Unavailable
        {
            // Back to the head of the queue, where a later save may take its place.
            for later in std::mem::replace(&mut self.jobs, VecDeque::from([job])) {
                self.enqueue(later);
            }
            self.go_down(error);
            return None;
        }
        if let Some(opened) = self.opened().cloned() {
            self.connection = Connection::Open(opened);
        }
        Some(self.finish(job, outcome))
    }

    fn next_job(&mut self) -> Option<Step<L>> {
        let slots = self.opened()?.slots.clone();
        let job = self.jobs.pop_front()?;
        if let Some(stage) = job.stage() {
            self.report(Report::Progress(job.ticket(), stage));
        }
        Some(Step::Run(job, slots, self.turn))
    }

    /// Stops work until the next retry. Writes wait, unless there is no hope for them.
    fn go_down(&mut self, error: &Error) {
        let opened = self.opened().cloned();
        let may_pass = error.kind() == ErrorKind::Unavailable;
        if self.is_closing || !may_pass {
            self.fail(error, |_| true);
        } else if opened.is_some() {
            // Only a storage that has yet to start is worth a reader's wait.
            self.fail(error, Job::is_read);
        }
        let refusal = (!may_pass).then(|| error.clone());
        self.connection = Connection::Down(Outage { opened, refusal });
    }

    fn set_activity(&mut self, activity: Activity) {
        self.activity = activity;
        if let Some(watcher) = self.watcher.take() {
            watcher.wake();
        }
    }
}

// Both sides.
impl<L> Queue<L> {
    pub fn report(&mut self, report: Report<L>) {
        self.reports.push(report);
    }

    /// Answers the job's handles, reports to the game thread, and gives the job back.
    pub fn finish(&mut self, mut job: Job, outcome: Result<()>) -> Job {
        if let Err(error) = &outcome {
            self.note_failure(job.action(), error);
        }
        job.finish(outcome, &mut self.reports);
        job
    }

    /// Lets `flush` tell of a change that was wanted and did not happen.
    pub fn note_failure(&mut self, action: Action, error: &Error) {
        let was_absent = error.kind() == ErrorKind::NotFound && !action.is_save();
        // Only the end of its run supersedes a save, and nobody wants it after that.
        let is_unwanted = Refusal::of(error) == Some(Refusal::Superseded);
        if action.is_write() && !was_absent && !is_unwanted {
            self.unheard.get_or_insert_with(|| error.clone());
        }
    }

    fn enqueue(&mut self, mut job: Job) -> Option<Job> {
        let Job::Save(save) = &mut job else {
            self.jobs.push_back(job);
            return None;
        };
        let Some(at) = self.replaceable_by(save) else {
            self.jobs.push_back(job);
            return None;
        };
        let mut replaced = self.jobs.remove(at);
        if let Some(Job::Save(earlier)) = &mut replaced {
            save.take_over_requests_of(earlier);
        }
        // The newest state is written last, and a listing still comes after the saves before it.
        let mut listings = Vec::new();
        for later in self.jobs.split_off(at) {
            if later.action() == Action::List {
                listings.push(later);
            } else {
                self.jobs.push_back(later);
            }
        }
        self.jobs.push_back(job);
        self.jobs.extend(listings);
        replaced
    }

    /// A waiting save to the same place, whose contents nothing after it depends on.
    fn replaceable_by(&self, save: &Save) -> Option<usize> {
        for (at, job) in self.jobs.iter().enumerate().rev() {
            match job {
                Job::Save(earlier) if !earlier.game.is(&save.game) => return None,
                Job::Save(earlier) if earlier.is_replaced_by(save) => return Some(at),
                Job::Save(earlier) if !earlier.overlaps(save) => {}
                _ if job.action() == Action::List => {}
                _ => return None,
            }
        }
        None
    }

    fn needs_opening(&self) -> bool {
        let is_wanted = !self.is_closing || self.has_jobs();
        is_wanted && matches!(self.connection, Connection::Starting | Connection::Retrying(_))
    }

    fn take_connection(&mut self) -> Connection {
        std::mem::replace(&mut self.connection, Connection::Off)
    }
}
