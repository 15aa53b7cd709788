//! Numbers the game's requests, and hands them to the worker or answers them at once.

use super::event::Ticket;
use super::request::Reply;
use super::worker::{Job, Operation, Report, Worker};
use super::{Action, Load, Outcome, Request, RequestId, Sendable};
use crate::slots::{AsyncSlots, SlotInfo};
use crate::storage::Pending;
use crate::{Error, Result};

pub(super) struct Requests<L> {
    pub worker: Worker<L>,
    made: u64,
    /// While sync may be about to bring newer saves, the reads that wait for it.
    held: Option<Vec<Job>>,
}

impl<L: Load> Requests<L> {
    pub fn new(worker: Worker<L>) -> Self {
        Self { worker, made: 0, held: None }
    }

    /// The id of the last request; 0 before the first.
    pub fn last_id(&self) -> RequestId {
        RequestId(self.made)
    }

    pub fn has_any(&self) -> bool {
        self.made > 0
    }

    pub fn open<T>(&mut self, action: Action) -> (Request<T>, Ticket, Reply<T>) {
        self.made += 1;
        let (request, reply) = Request::new(self.last_id());
        (request, Ticket { request: self.last_id(), action }, reply)
    }

    /// A request that ends without reaching the worker. Its event still waits for `update`.
    pub fn answer<T>(&mut self, action: Action, outcome: Result<T>) -> Request<T> {
        let (request, ticket, reply) = self.open(action);
        let ended = outcome.as_ref().map(drop).map_err(Error::clone);
        self.worker.queue().report(Report::Ended(ticket, ended.into()));
        reply.send(outcome.into());
        request
    }

    /// [`Self::answer`] for a write that was wanted and is refused, which `flush` tells of too.
    pub fn refuse<T>(&mut self, action: Action, error: Error) -> Request<T> {
        self.worker.queue().note_failure(action, &error);
        self.answer(action, Err(error))
    }

    /// Ends a save whose world could not be captured, as the worker ends one that it cannot write.
    pub fn fail_save(&self, ticket: Ticket, reply: &Reply<SlotInfo>, error: Error) {
        let mut queue = self.worker.queue();
        queue.note_failure(ticket.action, &error);
        reply.send(Outcome::of_save(Err(error.clone())));
        queue.report(Report::Saved(ticket, Err(error)));
    }

    /// Queues `start`. If `action` is a write, it is called again after each outage.
    pub fn call<T, F>(
        &mut self,
        action: Action,
        mut start: impl FnMut(AsyncSlots) -> F + Sendable + 'static,
    ) -> Request<T>
    where
        T: Sendable + 'static,
        F: Future<Output = Result<T>> + Sendable + 'static,
    {
        let (request, ticket, reply) = self.open(action);
        let start = move |slots| -> Pending<'static, T> { Box::pin(start(slots)) };
        self.submit(Job::Call(ticket, Box::new(Operation { start, value: None, reply })));
        request
    }

    pub fn submit(&mut self, job: Job) {
        match &mut self.held {
            Some(held) if job.is_read() => held.push(job),
            _ => {
                // No write waits for the network, and requests keep their order. So a write lets
                // the reads before it go too.
                self.release_reads();
                // The replaced snapshot is freed here, outside the lock.
                drop(self.worker.tell(|queue| queue.push(job)));
            }
        }
    }

    /// Takes back the job of a load that was called off.
    pub fn withdraw(&mut self, ticket: Ticket, reason: Error) {
        if let Some(held) = &mut self.held {
            held.retain(|job| job.ticket() != ticket);
        }
        let mut queue = self.worker.queue();
        queue.withdraw(ticket);
        queue.report(Report::Ended(ticket, Outcome::Failed(reason)));
    }

    pub fn hold_reads(&mut self) {
        self.held.get_or_insert_default();
    }

    pub fn holds_reads(&self) -> bool {
        self.held.is_some()
    }

    pub fn release_reads(&mut self) {
        for job in self.held.take().unwrap_or_default() {
            self.worker.tell(|queue| queue.push(job));
        }
    }

    /// Ends the held reads with `error`, and goes on holding later ones.
    pub fn fail_held_reads(&mut self, error: &Error) {
        for job in self.held.iter_mut().flat_map(|held| held.drain(..)) {
            self.worker.queue().finish(job, Err(error.clone()));
        }
    }

    /// Whether any request has not yet ended in an event.
    pub fn is_busy(&self) -> bool {
        self.held.as_ref().is_some_and(|held| !held.is_empty()) || self.worker.queue().is_busy()
    }
}
