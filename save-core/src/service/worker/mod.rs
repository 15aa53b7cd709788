//! Works through the queue behind the game: on a thread, or as a task in the browser.

mod job;
mod queue;
mod rotation;
mod run;
#[cfg(target_family = "wasm")]
pub(super) mod unfinished;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

pub(super) use job::{Job, Operation, Save, Source, Target};
pub(super) use queue::{Activity, Queue, Report};
pub(super) use rotation::Rotation;
pub use rotation::SaveKind;
pub(super) use run::Run;

use super::event::Ticket;
use super::remote::{Player, profile_changed};
use super::{Load, lock};
use crate::slots::AsyncSlots;
use crate::{Error, ErrorKind, Result};

/// Whether the game thread can wait for the worker.
pub(super) const HAS_THREAD: bool = !cfg!(target_family = "wasm");

pub(super) struct Worker<L> {
    queue: Mutex<Queue<L>>,
    /// Signalled when the worker changes its activity.
    changed: Condvar,
}

enum Step<L> {
    Work(Ticket, L),
    Open(Player),
    Run(Job, AsyncSlots),
}

impl<L: Load> Worker<L> {
    pub fn spawn(queue: Queue<L>) -> Arc<Self> {
        let worker = Arc::new(Self { queue: Mutex::new(queue), changed: Condvar::new() });
        let task = worker.clone().serve();
        #[cfg(target_family = "wasm")]
        crate::web::spawn(async { drop(task.await) });
        #[cfg(not(target_family = "wasm"))]
        std::thread::Builder::new()
            .name("save-service".into())
            // As much as a main thread has, for deeply nested values.
            .stack_size(8 << 20)
            .spawn(|| crate::storage::block_on(task))
            .expect("the system can start a thread");
        worker
    }

    pub fn queue(&self) -> MutexGuard<'_, Queue<L>> {
        lock(&self.queue)
    }

    /// Changes the queue and has the worker look at it.
    pub fn tell<T>(&self, change: impl FnOnce(&mut Queue<L>) -> T) -> T {
        let mut queue = self.queue();
        let value = change(&mut queue);
        let waker = queue.waker.take();
        drop(queue);
        if let Some(waker) = waker {
            waker.wake();
        }
        value
    }

    /// Waits until the worker has done what it can. A storage that is slow to start is
    /// given `patience`, and only if there is work for it.
    pub fn settle(&self, patience: Duration) -> MutexGuard<'_, Queue<L>> {
        let is_stuck = |queue: &mut Queue<L>| {
            queue.activity == Activity::Opening && (queue.slow || !queue.player.is_ready())
        };
        let mut queue = self.queue();
        while HAS_THREAD && !queue.is_settled() {
            if !is_stuck(&mut queue) {
                queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let patience = if queue.jobs.is_empty() { Duration::ZERO } else { patience };
            let waited = self.changed.wait_timeout_while(queue, patience, is_stuck);
            let (guard, waited) = waited.unwrap_or_else(PoisonError::into_inner);
            queue = guard;
            if waited.timed_out() {
                break;
            }
        }
        queue
    }

    async fn serve(self: Arc<Self>) -> Result<()> {
        while let Some((step, turn)) = poll_fn(|context| self.next(context.waker())).await {
            // The system may have woken this thread on the game's core, in the middle of a frame.
            if HAS_THREAD {
                std::thread::yield_now();
            }
            match step {
                Step::Work(ticket, load) => {
                    let worked = Error::catch_panic(|| load.work());
                    self.queue().reports.push(Report::Worked(ticket, worked));
                }
                Step::Open(player) => self.open(player, turn).await,
                Step::Run(job, slots) => self.run(job, slots, turn).await,
            }
        }
        Ok(())
    }

    fn next(&self, waker: &std::task::Waker) -> Poll<Option<(Step<L>, u64)>> {
        let mut queue = self.queue();
        let step = if let Some((ticket, load)) = queue.loads.pop_front() {
            Some(Step::Work(ticket, load))
        } else if queue.held {
            None
        } else if queue.needs_opening() {
            Some(Step::Open(queue.player.clone()))
        } else {
            queue.next_job().map(|(job, slots)| Step::Run(job, slots))
        };
        queue.activity = match step {
            None => Activity::Idle,
            Some(Step::Open(_)) => Activity::Opening,
            Some(_) => Activity::Working,
        };
        self.changed.notify_all();
        if step.is_none() && !queue.closing {
            queue.waker = Some(waker.clone());
            return Poll::Pending;
        }
        Poll::Ready(step.map(|step| (step, queue.turn)))
    }

    async fn open(&self, player: Player, turn: u64) {
        let on_wait = || {
            self.queue().slow = true;
            self.changed.notify_all();
        };
        let opened = without_panic(player.open(), on_wait).await;
        #[cfg(target_family = "wasm")]
        if let Ok(opened) = &opened {
            unfinished::finish_all(&opened.slots).await;
        }
        let next = {
            let mut queue = self.queue();
            match opened {
                _ if queue.turn != turn => return,
                Err(error) => return queue.hold(&error),
                // After an outage the running game goes on in the slots that it had.
                Ok(opened) => queue.opened.get_or_insert(opened),
            };
            queue.patient = false;
            // Reading may work while writing does not, so a waiting job has the last word.
            let next = queue.next_job();
            queue.outage &= next.is_some();
            queue.activity = Activity::Working;
            self.changed.notify_all();
            next
        };
        if let Some((job, slots)) = next {
            self.run(job, slots, turn).await;
        }
    }

    async fn run(&self, mut job: Job, slots: AsyncSlots, turn: u64) {
        if let Some(stage) = job.stage() {
            self.queue().reports.push(Report::Progress(job.ticket(), stage));
        }
        let outcome = without_panic(job.run(&slots), || {}).await;
        let mut queue = self.queue();
        match outcome {
            // A write that went through did so in the old player's saves.
            Ok(()) if queue.turn != turn && job.action().is_write() => {
                queue.finish(&mut job, Ok(()));
            }
            _ if queue.turn != turn => queue.finish(&mut job, Err(profile_changed())),
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                queue.put_back(job);
                queue.hold(&error);
            }
            outcome => {
                queue.outage = false;
                queue.finish(&mut job, outcome);
            }
        }
    }
}

/// Turns a panic of the game's or the backend's code into an error.
pub(super) async fn without_panic<T>(
    operation: impl Future<Output = Result<T>>,
    on_wait: impl Fn(),
) -> Result<T> {
    let mut operation = pin!(operation);
    poll_fn(move |context| match Error::catch_panic(|| Ok(operation.as_mut().poll(context))) {
        Ok(Poll::Pending) => {
            on_wait();
            Poll::Pending
        }
        Ok(ready) => ready,
        Err(panic) => Poll::Ready(Err(panic)),
    })
    .await
}
