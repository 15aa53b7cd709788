//! Saving and loading behind the game thread, and the policies that ask for it.
//!
//! The game thread captures snapshots and commits loads. All else is a job in one
//! queue, which a worker does in order and reports on for the next `update`.

mod event;
mod host;
mod listing;
mod loading;
mod managing;
mod options;
mod playing;
mod policy;
mod refusal;
mod remote;
mod request;
mod saving;
mod sync;
#[cfg(feature = "thumbnails")]
mod thumbnail;
mod update;
mod worker;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use event::Ticket;
pub use event::{Action, Event, LoadedSave, Stage};
#[doc(hidden)]
pub use host::{Host, Load};
use listing::Listing;
use loading::Loading;
pub use managing::Sendable;
pub use options::{RemoteOptions, SaveAs, ServiceOptions};
use playing::Playing;
use policy::Situation;
pub use policy::{AutosaveOptions, Blocker, Indicator, QuicksaveOptions, QuicksaveRule, Trigger};
pub use refusal::Refusal;
use remote::{Link, Player, unavailable};
use request::Reply;
pub use request::{Outcome, Request, RequestId};
#[cfg(feature = "thumbnails")]
pub use thumbnail::Frame;
pub use worker::SaveKind;
use worker::{Job, Queue, Report, Worker};

use crate::parallel::lock;
use crate::slots::{AsyncSlots, Slots};
use crate::{Error, ErrorKind, Result};

/// The part of `save_hecs::service::Saves` that needs no world.
///
/// No call waits for the storage, except [`flush`](Self::flush) and dropping the service.
pub struct Service<L: Load> {
    options: ServiceOptions,
    /// As the game gave them, before any profile was chosen.
    slots: AsyncSlots,
    worker: Arc<Worker<L>>,
    link: Link,
    cloud: Option<sync::CloudLink>,
    /// The sum of all frames.
    now: Duration,
    requests_made: u64,
    generation: u64,
    situation: Situation,
    playing: Option<Playing>,
    loading: Option<Loading>,
    listing: Listing,
    /// The slot of a permadeath run that has just been resumed from it.
    resumed_from: Option<String>,
    saves_under_way: usize,
    /// When the last save ended, and whether it succeeded.
    last_save: Option<(Duration, bool)>,
}

impl<L: Load> Service<L> {
    #[doc(hidden)]
    pub fn new(slots: Slots, options: ServiceOptions) -> Self {
        let slots = AsyncSlots::from(slots);
        let player = Player { slots: slots.clone(), account: None, inherits: false };
        Self {
            worker: Worker::spawn(Queue::new(player, !options.is_enabled())),
            options,
            slots,
            link: Link::default(),
            cloud: None,
            now: Duration::ZERO,
            requests_made: 0,
            generation: 0,
            situation: Situation::default(),
            playing: None,
            loading: None,
            listing: Listing::default(),
            resumed_from: None,
            saves_under_way: 0,
            last_save: None,
        }
    }

    /// The settings in force.
    pub fn options(&self) -> &ServiceOptions {
        &self.options
    }

    /// The settings, to change them from the next call on.
    pub fn options_mut(&mut self) -> &mut ServiceOptions {
        &mut self.options
    }

    /// Whether any request has not yet ended in an event.
    pub fn is_busy(&self) -> bool {
        let queue = self.worker.queue();
        let has_work = !queue.jobs.is_empty() || queue.activity == worker::Activity::Working;
        has_work || !queue.reports.is_empty() || self.is_loading()
    }

    /// Waits until all that was asked for is written. Dropping the service does so too,
    /// but can only log a failure.
    ///
    /// # Errors
    ///
    /// That of the first write that failed since the last `update`; refusals do not count.
    /// [`ErrorKind::Unavailable`] if writes are still queued: the storage is away, or this is
    /// a browser, which cannot wait and finishes them as soon as the frame returns.
    pub fn flush(&mut self) -> Result<()> {
        self.use_up_resumed_save();
        self.worker.tell(|queue| queue.held &= queue.jobs.is_empty());
        let mut queue = self.worker.settle(self.options.remote.start_timeout);
        let is_writing = queue.activity == worker::Activity::Working;
        match queue.unheard.take() {
            Some(error) => Err(error),
            None if is_writing || queue.jobs.iter().any(|job| job.action().is_write()) => {
                Err(Error::new(ErrorKind::Unavailable, "some saves are not written yet"))
            }
            None => Ok(()),
        }
    }

    fn request<T>(&mut self, action: Action) -> (Request<T>, Ticket, Reply<T>) {
        self.use_up_resumed_save();
        self.requests_made += 1;
        let id = RequestId(self.requests_made);
        let (request, reply) = Request::new(id);
        (request, Ticket { request: id, action }, reply)
    }

    /// A request that ends without reaching the worker. Its event still waits for `update`.
    fn fail<T>(&mut self, action: Action, error: impl Into<Error>) -> Request<T> {
        let (request, ticket, reply) = self.request(action);
        let error = error.into();
        let mut queue = self.worker.queue();
        queue.note_failure(action, &error);
        queue.reports.push(Report::Ended(ticket, Err(error.clone()).into()));
        reply.send(Err(error).into());
        request
    }

    fn submit(&mut self, job: Job) {
        self.worker.tell(|queue| {
            // The storage may be back, and the player should not have to wait for a retry.
            queue.held = false;
            queue.push(job)
        });
    }
}

impl<L: Load> Drop for Service<L> {
    fn drop(&mut self) {
        // A game that crashes in the frame of a resume keeps its run.
        if !std::thread::panicking() {
            self.use_up_resumed_save();
        }
        self.worker.tell(|queue| {
            queue.fail(&Refusal::Superseded.into(), |job| matches!(job, Job::Read(..)));
            (queue.closing, queue.held) = (true, false);
        });
        let mut queue = self.worker.settle(self.options.remote.start_timeout);
        if worker::HAS_THREAD {
            queue.fail(&unavailable(), |_| true);
        }
        if let Some(error) = queue.unheard.take() {
            log::error!("a save was lost on closing: {error}");
        }
        drop(queue);
        self.finish_sync();
    }
}

impl<L: Load> fmt::Debug for Service<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("options", &self.options).finish_non_exhaustive()
    }
}
