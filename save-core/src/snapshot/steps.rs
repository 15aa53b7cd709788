//! Finishes a snapshot in steps, for a page whose one thread must also draw frames.
//!
//! The work is a future that waits for nothing: it is pending where one step ends, and each poll
//! does the next. So whoever needs the result at once can finish what another has begun. Where
//! there are threads, all of it is one step.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use crate::codec::Compression;
use crate::parallel::{Maker, Threads};
use crate::section::Section;
use crate::{Error, Result};

/// Work that is done one step for each poll.
pub type Stepwise<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// The work on the world's section that a capture left for later.
/// It compresses as it goes if it is told how.
pub type Finish = Box<dyn FnOnce(Option<Compression>, Threads) -> Stepwise<Result<Section>> + Send>;

/// How far the work on the world's section has come.
#[derive(Default)]
pub(super) enum Finishing {
    NotBegun(Finish),
    UnderWay(Stepwise<Result<Section>>),
    Done(Box<Result<Section>>),
    /// The body has the section, or the snapshot is empty.
    #[default]
    Nothing,
}

impl Finishing {
    /// Does the next step, and returns whether none is left. The first step's settings hold for all.
    pub fn step(&mut self, compression: Option<Compression>, threads: Threads) -> bool {
        let mut work = match std::mem::take(self) {
            Self::NotBegun(finish) => finish(compression, threads),
            Self::UnderWay(work) => work,
            over => {
                *self = over;
                return true;
            }
        };
        *self = match Error::catch_panic(|| take_step(work.as_mut()).transpose()).transpose() {
            Some(section) => Self::Done(Box::new(section)),
            None => Self::UnderWay(work),
        };
        matches!(self, Self::Done(_))
    }

    /// Does all the steps that are left.
    pub fn complete(
        mut self,
        compression: Option<Compression>,
        threads: Threads,
    ) -> Result<Section> {
        while !self.step(compression, threads) {}
        match self {
            Self::Done(section) => *section,
            _ => Ok(Section::default()),
        }
    }
}

/// Does the next step of `work`, and gives its result if that was the last.
fn take_step<T>(work: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Option<T> {
    match work.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => Some(result),
        Poll::Pending => None,
    }
}

/// Does all the steps of `work`.
pub fn run_to_end<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        if let Some(result) = take_step(work.as_mut()) {
            return result;
        }
    }
}

/// How work is divided: among threads, or in a browser into steps.
#[derive(Clone, Copy)]
pub struct Spread {
    threads: Threads,
    is_large: bool,
}

impl Spread {
    /// Work that is not large takes one thread and one step.
    pub fn new(threads: Threads, is_large: bool) -> Self {
        Self { threads: threads.when(is_large), is_large }
    }

    /// Whether the work takes more than one step.
    pub fn has_steps(self) -> bool {
        cfg!(target_family = "wasm") && self.is_large
    }

    /// Ends a step, if there are any.
    pub fn end_step(self) -> impl Future<Output = ()> {
        let mut is_due = self.has_steps();
        poll_fn(move |_| if std::mem::take(&mut is_due) { Poll::Pending } else { Poll::Ready(()) })
    }

    /// [`Threads::map_by_maker`], or a step for each job.
    pub async fn map<J: Send, R: Send>(
        self,
        jobs: Vec<J>,
        maker: fn(&J) -> Maker,
        work: impl Fn(J) -> R + Sync,
    ) -> Vec<R> {
        if !cfg!(target_family = "wasm") {
            return self.threads.map_by_maker(jobs, maker, work);
        }
        let mut results = Vec::with_capacity(jobs.len());
        for job in jobs {
            self.end_step().await;
            results.push(work(job));
        }
        results
    }

    /// [`Threads::join`], or the steps of `first` and then those of `second`.
    pub async fn join<A: Send, B: Send>(
        self,
        first: impl Future<Output = A> + Send,
        second: impl Future<Output = B> + Send,
    ) -> (A, B) {
        if !cfg!(target_family = "wasm") {
            return self.threads.join(|| run_to_end(first), || run_to_end(second));
        }
        (first.await, second.await)
    }
}
