//! The task that runs one player's syncs, behind both the game and the worker, so that no save
//! waits for the network.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::Result;
use crate::cloud::{Cloud, Scrutiny, SyncReport};
use crate::parallel::lock;
use crate::service::Runtime;
use crate::service::runtime::without_panic;
use crate::slots::AsyncSlots;

pub(super) type Ended = (SyncReport, Result<()>);

/// [`Task::spawn`]. Only `set_cloud` names it, so a game without a cloud links no sync code.
pub(super) type Spawn = fn(Cloud, AsyncSlots, &dyn Runtime) -> Task;

/// The game thread's handle on the task. Dropping it ends the task at its next request.
pub(super) struct Task {
    cloud: Cloud,
    mailbox: Arc<Mutex<Mailbox>>,
}

#[derive(Default)]
struct Mailbox {
    /// The sync to run next.
    wanted: Option<Scrutiny>,
    is_running: bool,
    ended: Option<Ended>,
    is_closed: bool,
    task_waker: Option<Waker>,
    /// The game thread, while it waits for the task.
    watcher: Option<Waker>,
}

impl Task {
    pub fn spawn(cloud: Cloud, slots: AsyncSlots, runtime: &dyn Runtime) -> Self {
        let mailbox = Arc::<Mutex<Mailbox>>::default();
        let task = Box::pin(serve(cloud.clone(), slots, mailbox.clone()));
        runtime.spawn("save-sync", task).expect("the system can start a thread");
        Self { cloud, mailbox }
    }

    /// Has a sync begin, at once or after the one under way.
    pub fn start(&self, scrutiny: Scrutiny) {
        self.post(|mailbox| mailbox.wanted = Some(scrutiny));
    }

    pub fn take_outcome(&self) -> Option<Ended> {
        lock(&self.mailbox).ended.take()
    }

    /// Waits until no sync is wanted or under way, or at most for `patience`.
    pub fn wait_until_idle(&self, runtime: &dyn Runtime, patience: Duration) {
        let idle = poll_fn(|context| {
            let mut mailbox = lock(&self.mailbox);
            mailbox.watcher = Some(context.waker().clone());
            let is_idle = mailbox.wanted.is_none() && !mailbox.is_running;
            if is_idle { Poll::Ready(()) } else { Poll::Pending }
        });
        runtime.wait(pin!(idle), Some(patience));
    }

    fn post(&self, change: impl FnOnce(&mut Mailbox)) {
        let mut mailbox = lock(&self.mailbox);
        change(&mut mailbox);
        if let Some(waker) = mailbox.task_waker.take() {
            waker.wake();
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.cloud.stop();
        self.post(|mailbox| mailbox.is_closed = true);
    }
}

async fn serve(cloud: Cloud, slots: AsyncSlots, mailbox: Arc<Mutex<Mailbox>>) -> Result<()> {
    while let Some(scrutiny) = poll_fn(|context| next_sync(&mailbox, context.waker())).await {
        let mut report = SyncReport::default();
        let outcome = without_panic(cloud.sync_into(&slots, scrutiny, &mut report), || {}).await;
        let mut mailbox = lock(&mailbox);
        mailbox.is_running = false;
        mailbox.ended = Some((report, outcome));
        if let Some(watcher) = mailbox.watcher.take() {
            watcher.wake();
        }
    }
    Ok(())
}

fn next_sync(mailbox: &Mutex<Mailbox>, waker: &Waker) -> Poll<Option<Scrutiny>> {
    let mut mailbox = lock(mailbox);
    if mailbox.is_closed {
        return Poll::Ready(None);
    }
    let Some(scrutiny) = mailbox.wanted.take() else {
        mailbox.task_waker = Some(waker.clone());
        return Poll::Pending;
    };
    mailbox.is_running = true;
    Poll::Ready(Some(scrutiny))
}
