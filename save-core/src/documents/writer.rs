//! Writes a document behind the game. Changes that come faster than the disk share a write.

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use super::Json;
use super::source::Source;
use crate::parallel::lock;
use crate::{Error, Result};

pub(super) struct Writer {
    pub source: Source,
    state: Mutex<State>,
}

struct State {
    /// The file as last seen.
    file: Json,
    /// The game's value as of the last write that succeeded.
    written: Json,
    /// The game's value, while it has yet to reach the file.
    wanted: Option<Json>,
    is_running: bool,
    /// Why the last write failed.
    failure: Option<Error>,
    is_failure_reported: bool,
    waiting: Vec<Waker>,
}

impl Writer {
    /// A writer whose first write brings the file up to date with `value`, if it is not.
    #[cfg_attr(target_family = "wasm", expect(clippy::arc_with_non_send_sync))]
    pub async fn start(source: Source, file: Json, value: Json) -> Arc<Self> {
        let state = State {
            file,
            written: value.clone(),
            wanted: Some(value),
            is_running: true,
            failure: None,
            is_failure_reported: false,
            waiting: Vec::new(),
        };
        let writer = Arc::new(Self { source, state: Mutex::new(state) });
        writer.run().await;
        writer
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn submit(self: &Arc<Self>, value: Json) {
        self.state().wanted = Some(value);
        self.wake_up();
    }

    /// Starts on what is unwritten, unless a write is under way.
    fn wake_up(self: &Arc<Self>) {
        let mut state = self.state();
        if state.wanted.is_some() && !std::mem::replace(&mut state.is_running, true) {
            drop(state);
            self.clone().spawn();
        }
    }

    /// Waits until all is written or a write has failed.
    pub async fn flush(self: &Arc<Self>) -> Result<()> {
        self.wake_up();
        std::future::poll_fn(|context| {
            let mut state = self.state();
            if !state.is_running {
                return Poll::Ready(state.failure.clone().map_or(Ok(()), Err));
            }
            if !state.waiting.iter().any(|waker| waker.will_wake(context.waker())) {
                state.waiting.push(context.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    /// The last write's failure, once.
    pub fn take_failure(&self) -> Option<Error> {
        let mut state = self.state();
        let is_new = !std::mem::replace(&mut state.is_failure_reported, true);
        if is_new { state.failure.clone() } else { None }
    }

    async fn run(&self) {
        loop {
            let (file, old, new) = {
                let mut state = self.state();
                let Some(new) = state.wanted.take() else { return Self::stop(state, None) };
                (state.file.clone(), state.written.clone(), new)
            };
            let outcome = self.source.store(&file, &old, &new).await;
            let mut state = self.state();
            match outcome {
                Ok(file) => (state.file, state.written) = (file, new),
                // A change that came meanwhile gets a try of its own.
                Err(_) if state.wanted.is_some() => {}
                Err(error) => {
                    state.wanted = Some(new);
                    return Self::stop(state, Some(error));
                }
            }
        }
    }

    fn stop(mut state: MutexGuard<'_, State>, failure: Option<Error>) {
        if let Some(error) = &failure {
            log::warn!("a document was not saved: {error}");
        }
        (state.is_running, state.failure, state.is_failure_reported) = (false, failure, false);
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
    }

    #[cfg(target_family = "wasm")]
    fn spawn(self: Arc<Self>) {
        crate::web::spawn(async move { self.run().await });
    }

    #[cfg(not(target_family = "wasm"))]
    fn spawn(self: Arc<Self>) {
        let writer = self.clone();
        let work = move || {
            let run = async {
                writer.run().await;
                Ok(())
            };
            if let Err(panic) = Error::catch_panic(|| crate::storage::block_on(run)) {
                Self::stop(writer.state(), Some(panic));
            }
        };
        if let Err(error) = std::thread::Builder::new().name("save-document".into()).spawn(work) {
            Self::stop(self.state(), Some(error.into()));
        }
    }
}
