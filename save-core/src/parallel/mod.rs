//! Spreads independent jobs over the calling thread and a few helper threads.
//!
//! The caller always works too, and never waits for a helper that has not
//! started, so neither a busy machine nor another save holds it up.

mod helpers;

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use crate::Result;

/// As much as a main thread has, since a value may nest hundreds of levels deep.
const STACK_BYTES: usize = 8 << 20;

/// With fewer bytes to encode, compress or decode, waking another thread costs more than it saves.
#[doc(hidden)]
pub const PARALLEL_BYTES: u64 = 96 << 10;

/// How many threads a call may use, the calling one included. The results never depend on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Threads {
    /// One for each core, up to eight.
    #[default]
    All,
    /// At most this many.
    AtMost(usize),
}

/// The thread that made some data, and so may still have it in its cache. The default is the caller.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Maker(usize);

impl Maker {
    /// This thread.
    pub fn current() -> Self {
        Self(helpers::number())
    }
}

impl Threads {
    /// Only the calling thread.
    pub const ONE: Self = Self::AtMost(1);

    /// `self` if the work is `large` enough to pay for waking a helper, else [`Threads::ONE`].
    #[doc(hidden)]
    #[must_use]
    pub fn when(self, large: bool) -> Self {
        if large { self } else { Self::ONE }
    }

    /// How many threads that is on this machine.
    #[doc(hidden)]
    pub fn count(self) -> usize {
        match self {
            _ if cfg!(target_family = "wasm") => 1,
            Self::All => helpers::count() + 1,
            Self::AtMost(..=1) => 1,
            Self::AtMost(limit) => limit.min(helpers::count() + 1),
        }
    }

    /// Runs `work` on every job, starting them in order, and returns the results in that order.
    #[doc(hidden)]
    pub fn map<J: Send, R: Send>(self, jobs: Vec<J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
        self.map_by_maker(jobs, |_| Maker::default(), work)
    }

    /// [`Threads::map`] for work that can fail. The error is that of the first job that did.
    #[doc(hidden)]
    pub fn try_map<J: Send, R: Send>(
        self,
        jobs: Vec<J>,
        work: impl Fn(J) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut results = Vec::with_capacity(jobs.len());
        for result in self.map(jobs, work) {
            results.push(result?);
        }
        Ok(results)
    }

    /// [`Threads::map`], but each thread starts with the jobs that it made.
    #[doc(hidden)]
    pub fn map_by_maker<J: Send, R: Send>(
        self,
        jobs: Vec<J>,
        maker: fn(&J) -> Maker,
        work: impl Fn(J) -> R + Sync,
    ) -> Vec<R> {
        self.map_erased(jobs, maker, &work)
    }

    /// `work` is called from two places here, and is compiled only once for being `dyn`.
    #[inline(never)]
    fn map_erased<J: Send, R: Send>(
        self,
        jobs: Vec<J>,
        maker: fn(&J) -> Maker,
        work: &(dyn Fn(J) -> R + Sync),
    ) -> Vec<R> {
        let mut results = Vec::with_capacity(jobs.len());
        if cfg!(target_family = "wasm") || jobs.len() <= 1 || self.count() == 1 {
            for job in jobs {
                results.push(work(job));
            }
            return results;
        }
        let mut makers = Vec::with_capacity(jobs.len());
        let mut cells = Vec::with_capacity(jobs.len());
        for job in jobs {
            makers.push(maker(&job));
            cells.push(Mutex::new((Some(job), None)));
        }
        run_each(self.count(), &makers, &|index| {
            let (job, result) = &mut *lock(&cells[index]);
            *result = job.take().map(work);
        });
        for cell in &cells {
            results.push(lock(cell).1.take().expect("every job has run"));
        }
        results
    }

    /// Runs both, starting `first` first.
    #[doc(hidden)]
    pub fn join<A: Send, B: Send>(
        self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if cfg!(target_family = "wasm") || self == Self::ONE {
            return (first(), second());
        }
        let mut a = None;
        let mut b = None;
        let jobs: Vec<Box<dyn FnOnce() + Send>> =
            vec![Box::new(|| a = Some(first())), Box::new(|| b = Some(second()))];
        self.map(jobs, |job| job());
        a.zip(b).expect("`map` runs every job")
    }
}

/// Calls `run` with each position in `makers`, on up to `threads` threads.
fn run_each(threads: usize, makers: &[Maker], run: &(dyn Fn(usize) + Sync)) {
    let mut queues = [const { VecDeque::new() }; helpers::MAX_THREADS];
    for (index, maker) in makers.iter().enumerate() {
        queues[maker.0].push_back(index);
    }
    let queues = Mutex::new(queues);
    helpers::share(threads.min(makers.len()) - 1, &|| {
        while let Some(index) = next_job(&queues) {
            run(index);
        }
    });
}

/// A job that this thread made, or else any other.
fn next_job(queues: &Mutex<[VecDeque<usize>; helpers::MAX_THREADS]>) -> Option<usize> {
    let mut queues = lock(queues);
    let own = queues[helpers::number()].pop_front();
    own.or_else(|| queues.iter_mut().find_map(VecDeque::pop_front))
}

/// Starts a thread. Every thread of the library starts here.
pub(crate) fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<thread::JoinHandle<()>> {
    // Boxed, so that the standard library's large generic `spawn` is compiled once.
    let work: Box<dyn FnOnce() + Send> = Box::new(work);
    thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(work)
}

/// Locks `mutex`. What one guards here is whole at every point where a panic can happen.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Barrier, mpsc};
    use std::time::Duration;

    use super::*;

    #[test]
    fn nested_calls_keep_the_order() {
        let sums = Threads::All.map((0..50).collect(), |n: u64| {
            Threads::All.map((0..=n).collect(), |i| i).iter().sum::<u64>()
        });
        assert_eq!(sums, (0..50).map(|n| n * (n + 1) / 2).collect::<Vec<_>>());
    }

    #[test]
    fn every_job_is_done_whoever_made_it() {
        let maker = |job: &usize| Maker(job % helpers::MAX_THREADS);
        let doubled = Threads::All.map_by_maker((0..50).collect(), maker, |job| 2 * job);
        assert_eq!(doubled, (0..50).map(|job| 2 * job).collect::<Vec<_>>());
    }

    #[test]
    fn a_waiting_caller_shares_the_jobs_of_its_helper() {
        let (done, outcome) = mpsc::channel();
        thread::spawn(move || {
            let threads = Threads::All.count();
            let caller = thread::current().id();
            let on_every_thread = |work: &(dyn Fn() + Sync)| {
                let all = Barrier::new(threads);
                Threads::All.map(vec![(); threads], |()| {
                    all.wait();
                    work();
                });
            };
            let is_taken = AtomicBool::new(false);
            on_every_thread(&|| {
                if thread::current().id() != caller && !is_taken.swap(true, Ordering::Relaxed) {
                    on_every_thread(&|| ());
                }
            });
            done.send(())
        });
        assert_eq!(outcome.recv_timeout(Duration::from_secs(60)), Ok(()));
    }

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller() {
        for bad in 0..20 {
            let run = || Threads::All.map((0..20).collect(), |n: u32| assert_ne!(n, bad));
            assert!(std::panic::catch_unwind(run).is_err());
        }
    }
}
