//! Writes a document behind the game. Changes that come faster than the disk share a write.

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use crate::parallel::lock;
use crate::storage::{Pending, Shareable};
use crate::{Error, Result};

/// The file's side of an open document.
pub(super) trait WriteChanges: Shareable {
    /// Brings the file up to date with the game's changes so far, and returns the damage that
    /// it repaired on the way. After a failure, the next call includes the same changes.
    fn write_changes(&self) -> Pending<'_, Vec<Error>>;
}

pub(super) struct Writer {
    target: Arc<dyn WriteChanges>,
    state: Mutex<WriterState>,
}

#[derive(Default)]
struct WriterState {
    phase: Phase,
    repaired: Vec<Error>,
    /// The failure that the game has yet to be told of.
    unreported: Option<Error>,
    flushes: Vec<Waker>,
}

/// | from | on | to |
/// |---|---|---|
/// | `Idle`, `Failed` | a request | `Writing` |
/// | `Failed` | a flush | `Writing` |
/// | `Writing` | a request | `Outdated` |
/// | `Writing` | the write's end | `Idle` or `Failed` |
/// | `Outdated` | the write's end, good or bad | `Writing` |
#[derive(Default)]
enum Phase {
    Idle,
    #[default]
    Writing,
    /// A write is under way that lacks the latest change.
    Outdated,
    Failed(Error),
}

impl Writer {
    /// Makes the first write, which creates, migrates or repairs the file if need be. If it
    /// fails, as in a read-only folder or a tab that has been taken over, the document still opens.
    #[cfg_attr(target_family = "wasm", expect(clippy::arc_with_non_send_sync))]
    pub async fn start(target: Arc<dyn WriteChanges>, damage: Vec<Error>) -> Arc<Self> {
        let writer = Arc::new(Self { target, state: Mutex::default() });
        writer.run().await;
        // That write met the same damage as the read before it, unless it failed.
        writer.state().repaired = damage;
        writer
    }

    fn state(&self) -> MutexGuard<'_, WriterState> {
        lock(&self.state)
    }

    /// Asks for a write, and returns at once.
    pub fn request(self: &Arc<Self>) {
        let mut state = self.state();
        if matches!(state.phase, Phase::Writing | Phase::Outdated) {
            state.phase = Phase::Outdated;
            return;
        }
        state.phase = Phase::Writing;
        drop(state);
        self.clone().spawn();
    }

    /// Waits until all is written or a write has failed.
    pub async fn flush(self: &Arc<Self>) -> Result<()> {
        let has_failed = matches!(self.state().phase, Phase::Failed(_));
        if has_failed {
            self.request();
        }
        std::future::poll_fn(|context| {
            let mut state = self.state();
            match &state.phase {
                Phase::Idle => return Poll::Ready(Ok(())),
                Phase::Failed(error) => return Poll::Ready(Err(error.clone())),
                Phase::Writing | Phase::Outdated => {}
            }
            if !state.flushes.iter().any(|waker| waker.will_wake(context.waker())) {
                state.flushes.push(context.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    /// The damage that was repaired since the last call.
    pub fn take_repaired(&self) -> Vec<Error> {
        let repaired = std::mem::take(&mut self.state().repaired);
        for damage in &repaired {
            log::warn!("recovered from {damage}");
        }
        repaired
    }

    /// The last write's failure, once.
    pub fn take_failure(&self) -> Option<Error> {
        self.state().unreported.take()
    }

    async fn run(&self) {
        loop {
            let outcome = self.target.write_changes().await;
            let mut state = self.state();
            let outcome = outcome.map(|repaired| state.repaired.extend(repaired));
            if !matches!(state.phase, Phase::Outdated) {
                return Self::stop(state, outcome);
            }
            state.phase = Phase::Writing;
        }
    }

    fn stop(mut state: MutexGuard<'_, WriterState>, outcome: Result<()>) {
        state.unreported = outcome.clone().err();
        state.phase = match outcome {
            Ok(()) => Phase::Idle,
            Err(error) => {
                log::warn!("a document was not saved: {error}");
                Phase::Failed(error)
            }
        };
        let flushes = std::mem::take(&mut state.flushes);
        drop(state);
        for waker in flushes {
            waker.wake();
        }
    }

    #[cfg(target_family = "wasm")]
    fn spawn(self: Arc<Self>) {
        crate::web::spawn(async move { self.run().await });
    }

    #[cfg(not(target_family = "wasm"))]
    fn spawn(self: Arc<Self>) {
        let writer = self.clone();
        if let Err(error) = crate::parallel::spawn("save-document", move || writer.run_blocking()) {
            Self::stop(self.state(), Err(error.into()));
        }
    }

    /// A panic in the game's `Storage` or `Deserialize` must not leave a flush waiting for ever.
    #[cfg(not(target_family = "wasm"))]
    fn run_blocking(&self) {
        let run = async {
            self.run().await;
            Ok(())
        };
        if let Err(panic) = Error::catch_panic(|| crate::storage::block_on(run)) {
            Self::stop(self.state(), Err(panic));
        }
    }
}
