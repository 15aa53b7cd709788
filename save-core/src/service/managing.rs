//! The requests of a save menu, and the change from one player's saves to another's.

use super::remote::{Account, profile_changed};
use super::worker::{Job, Operation, Report};
use super::{Action, Load, Outcome, Refusal, Request, Service};
use crate::Result;
use crate::slots::{AsyncSlots, SlotInfo};
use crate::storage::Pending;

/// `Send`, except on wasm, where everything stays on one thread.
#[cfg(not(target_family = "wasm"))]
pub trait Sendable: Send {}
#[cfg(not(target_family = "wasm"))]
impl<T: Send> Sendable for T {}
/// `Send`, except on wasm, where everything stays on one thread.
#[cfg(target_family = "wasm")]
pub trait Sendable {}
#[cfg(target_family = "wasm")]
impl<T> Sendable for T {}

impl<L: Load> Service<L> {
    /// Lists the slots, newest first, with their metadata and thumbnails.
    pub fn list(&mut self) -> Request<Vec<SlotInfo>> {
        if !self.options.is_enabled() {
            return self.succeed(Action::List, Vec::new());
        }
        self.call(Action::List, |slots| async move { slots.list().await })
    }

    /// Copies a save to an empty slot.
    pub fn copy(&mut self, from: &str, to: &str) -> Request<()> {
        let names = (from.to_owned(), to.to_owned());
        self.call(Action::Copy, move |slots| {
            let (from, to) = names.clone();
            async move { slots.copy(&from, &to).await }
        })
    }

    /// Moves a save to an empty slot.
    pub fn rename(&mut self, from: &str, to: &str) -> Request<()> {
        let names = (from.to_owned(), to.to_owned());
        self.call(Action::Rename, move |slots| {
            let (from, to) = names.clone();
            async move { slots.rename(&from, &to).await }
        })
    }

    /// Moves a save to the trash.
    pub fn delete(&mut self, slot: &str) -> Request<()> {
        let slot = slot.to_owned();
        self.call(Action::Delete, move |slots| {
            let slot = slot.clone();
            async move { slots.delete(&slot).await }
        })
    }

    /// Does anything else with the current player's slots, in order with the other requests:
    /// undelete, export, import, erase. It does not wait out an outage.
    ///
    /// The slots that `operation` is given stop working when the account or profile changes.
    pub fn with_slots<T, F>(
        &mut self,
        operation: impl FnOnce(AsyncSlots) -> F + Sendable + 'static,
    ) -> Request<T>
    where
        T: Sendable + 'static,
        F: Future<Output = Result<T>> + Sendable + 'static,
    {
        let mut operation = Some(operation);
        self.call(Action::WithSlots, move |slots| {
            operation.take().expect("only writes are run again")(slots)
        })
    }

    /// Says who is signed in, or that nobody is. Each account has saves of its own in the
    /// storage. Until the first call, the service uses the account that was last reported.
    ///
    /// A storage that has accounts reports them by itself, and needs no such call.
    pub fn set_account(&mut self, id: Option<&str>) {
        let account = Account::new(id);
        let mut queue = self.worker.queue();
        let reported = queue.player.account.replace(account);
        let before = reported.or(queue.opened.as_ref().map(|opened| opened.account));
        drop(queue);
        match before {
            Some(before) if before == account => {}
            Some(_) => self.change_player(),
            // Nothing has been read yet, so what waits was meant for this account.
            None => self.worker.tell(|queue| queue.reopen()),
        }
    }

    /// Changes to the saves of the player profile `name`, or with `None` back to those
    /// that the service began with.
    ///
    /// Requests that are still queued fail, so wait for [`Self::is_busy`] to end first.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidName`](crate::ErrorKind) if the name is empty or too long.
    pub fn set_profile(&mut self, name: Option<&str>) -> Result<()> {
        let slots = name.map_or_else(|| Ok(self.slots.clone()), |name| self.slots.profile(name))?;
        let before = std::mem::replace(&mut self.worker.queue().player.slots, slots.clone());
        if before.folder() != slots.folder() {
            self.change_player();
        }
        Ok(())
    }

    /// How many times the account or the profile has changed.
    pub fn profile_generation(&self) -> u64 {
        self.generation
    }

    /// Whether the wait for the storage to start is over, by success or by timeout.
    pub fn is_ready(&self) -> bool {
        self.link.hydrated || self.link.timed_out
    }

    /// Whether the storage worked at the last `update`.
    pub fn is_available(&self) -> bool {
        self.link.is_available()
    }

    pub(super) fn change_player(&mut self) {
        // A choice made before the game has seen or asked for anything is no change to it.
        if self.requests_made > 0 || self.is_ready() {
            self.generation += 1;
            self.worker.queue().reports.push(Report::ProfileChanged(self.generation));
        }
        self.resumed_from = None;
        self.listing = Default::default();
        self.leave_game();
        self.call_off_load(profile_changed());
        self.link.restart();
        self.restart_sync();
        self.worker.tell(|queue| {
            queue.fail(&profile_changed(), |_| true);
            queue.reopen();
        });
    }

    /// Queues `start`. If `action` is a write, it is called again after each outage.
    pub(super) fn call<T, F>(
        &mut self,
        action: Action,
        mut start: impl FnMut(AsyncSlots) -> F + Sendable + 'static,
    ) -> Request<T>
    where
        T: Sendable + 'static,
        F: Future<Output = Result<T>> + Sendable + 'static,
    {
        if !self.options.is_enabled() {
            return self.fail(action, Refusal::Disabled);
        }
        let (request, ticket, reply) = self.request(action);
        let start = move |slots| -> Pending<'static, T> { Box::pin(start(slots)) };
        self.submit(Job::Call(ticket, Box::new(Operation { start, value: None, reply })));
        request
    }

    pub(super) fn succeed<T>(&mut self, action: Action, value: T) -> Request<T> {
        let (request, ticket, reply) = self.request(action);
        self.worker.queue().reports.push(Report::Ended(ticket, Outcome::Success(())));
        reply.send(Outcome::Success(value));
        request
    }
}
