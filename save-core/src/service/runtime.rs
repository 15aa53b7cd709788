//! Where the work behind the game runs: on threads, or in the browser between frames.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use crate::file::WriteOptions;
use crate::storage::{Pending, Shareable};
use crate::{Error, Result, Snapshot};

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

/// Whether the game thread can wait for the tasks. In a browser they go on after it returns.
pub(super) const CAN_WAIT: bool = !cfg!(target_family = "wasm");

/// Runs the service's tasks.
pub trait Runtime: Shareable + 'static {
    /// Starts `task`, which may block and which runs until the service is dropped.
    ///
    /// # Errors
    ///
    /// If the system has no thread to spare.
    fn spawn(&self, name: &'static str, task: Pending<'static, ()>) -> Result<()>;

    /// Holds the game thread until `event` is ready, or at most for `patience`.
    /// Returns whether it became ready.
    fn wait(&self, event: Pin<&mut dyn Future<Output = ()>>, patience: Option<Duration>) -> bool;
}

/// A thread for each task, or in a browser the page's microtasks.
#[derive(Debug)]
pub struct Platform;

#[cfg(not(target_family = "wasm"))]
impl Runtime for Platform {
    fn spawn(&self, name: &'static str, task: Pending<'static, ()>) -> Result<()> {
        crate::parallel::spawn(name, || log_failure(crate::storage::block_on(task)))?;
        Ok(())
    }

    fn wait(&self, event: Pin<&mut dyn Future<Output = ()>>, patience: Option<Duration>) -> bool {
        crate::storage::wait_for(event, patience).is_some()
    }
}

#[cfg(target_family = "wasm")]
impl Runtime for Platform {
    fn spawn(&self, _: &'static str, task: Pending<'static, ()>) -> Result<()> {
        crate::web::spawn(async { log_failure(task.await) });
        Ok(())
    }

    fn wait(&self, event: Pin<&mut dyn Future<Output = ()>>, _: Option<Duration>) -> bool {
        crate::storage::wait_for(event, None).is_some()
    }
}

/// Encodes and compresses `world` without holding up the page. The first call that needs its
/// contents then finds that done, or reports why it failed.
#[cfg(target_family = "wasm")]
pub(super) async fn finish_between_frames(world: &Snapshot, options: &WriteOptions) {
    crate::web::in_slices(|| world.finish_step(options)).await;
}

/// A worker with a thread of its own holds up nothing.
#[cfg(not(target_family = "wasm"))]
pub(super) async fn finish_between_frames(_: &Snapshot, _: &WriteOptions) {}

fn log_failure(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn!("a task of the save service failed: {error}");
    }
}

/// Turns a panic of the game's or a backend's code into an error. `on_wait` is called whenever
/// the operation has to wait.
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
