//! Works through the queue behind the game.
//!
//! The `queue` is all that the game thread and the worker share, and decides what happens next.
//! This file only does what it says, one `job` at a time. A save that a closing page could not
//! finish is a `leftover`, and `last_state` tells a save in which nothing has happened.

mod job;
mod last_state;
mod leftover;
mod queue;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::Duration;

pub(super) use job::{Job, Operation, Save, Source};
pub(super) use last_state::LastState;
pub(super) use leftover::{Note, finish_all as finish_leftovers};
use queue::Step;
pub(super) use queue::{Queue, Report};

use super::connection::Player;
use super::runtime::{CAN_WAIT, without_panic};
use super::{Load, Runtime};
use crate::parallel::lock;
use crate::{Error, Result};

/// The game thread's handle on the worker.
pub(super) struct Worker<L> {
    queue: Arc<Mutex<Queue<L>>>,
    pub runtime: Arc<dyn Runtime>,
}

impl<L: Load> Worker<L> {
    pub fn spawn(queue: Queue<L>, runtime: Arc<dyn Runtime>) -> Self {
        let queue = Arc::new(Mutex::new(queue));
        let task = Box::pin(serve(queue.clone()));
        runtime.spawn("save-service", task).expect("the system can start a thread");
        Self { queue, runtime }
    }

    pub fn queue(&self) -> MutexGuard<'_, Queue<L>> {
        lock(&self.queue)
    }

    /// Changes the queue and has the worker look at it.
    pub fn tell<T>(&self, change: impl FnOnce(&mut Queue<L>) -> T) -> T {
        let mut queue = self.queue();
        let value = change(&mut queue);
        let waker = queue.take_worker_waker();
        drop(queue);
        if let Some(waker) = waker {
            waker.wake();
        }
        value
    }

    /// Waits until the worker has done what it can. A storage that is slow to start is
    /// given `patience`, and only if there is work for it.
    pub fn settle(&self, patience: Duration) {
        while self.wait(None, |queue| queue.is_settled() || queue.is_stuck_opening()) {
            let queue = self.queue();
            if queue.is_settled() || (queue.is_stuck_opening() && !queue.has_jobs()) {
                return;
            }
            drop(queue);
            if !self.wait(Some(patience), |queue| !queue.is_stuck_opening()) {
                return;
            }
        }
    }

    fn wait(&self, patience: Option<Duration>, is_done: impl Fn(&Queue<L>) -> bool) -> bool {
        let done = poll_fn(|context| {
            let mut queue = self.queue();
            queue.watch(context.waker());
            if is_done(&queue) { Poll::Ready(()) } else { Poll::Pending }
        });
        self.runtime.wait(pin!(done), patience)
    }
}

async fn serve<L: Load>(queue: Arc<Mutex<Queue<L>>>) -> Result<()> {
    while let Some(step) = poll_fn(|context| lock(&queue).next_step(context.waker())).await {
        // The system may have woken this thread on the game's core, in the middle of a frame.
        if CAN_WAIT {
            std::thread::yield_now();
        }
        let mut next = Some(step);
        while let Some(step) = next {
            next = take_step(&queue, step).await;
        }
    }
    Ok(())
}

/// Returns the step that has to follow at once, if there is one.
async fn take_step<L: Load>(queue: &Mutex<Queue<L>>, step: Step<L>) -> Option<Step<L>> {
    match step {
        Step::Work(ticket, load) => {
            let worked = Error::catch_panic(|| load.work());
            lock(queue).report(Report::Worked(ticket, worked));
            None
        }
        Step::Open(player, turn) => {
            let opened = without_panic(open(&player), || lock(queue).opening_is_slow()).await;
            lock(queue).opening_ended(turn, opened)
        }
        Step::Run(mut job, slots, turn) => {
            let outcome = without_panic(job.run(&slots), || {}).await;
            // The job's snapshot is freed here, outside the lock.
            let finished = lock(queue).job_ended(turn, job, outcome);
            drop(finished);
            None
        }
    }
}

async fn open(player: &Player) -> Result<super::connection::Opened> {
    let opened = player.open().await?;
    leftover::finish_all(&opened.slots).await;
    Ok(opened)
}
