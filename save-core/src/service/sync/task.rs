//! One sync, behind both the game and the worker, so that no save waits for the network.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::Result;
use crate::cloud::{Cloud, SyncReport};
use crate::service::worker::without_panic;
use crate::slots::AsyncSlots;

pub(super) type Ended = (SyncReport, Result<()>);

/// [`Task::start`]. Only `set_cloud` names it, so a game without a cloud links no sync code.
pub(super) type Start = fn(Cloud, AsyncSlots) -> Task;

pub(super) struct Task(std::sync::Mutex<Receiver<Ended>>);

impl Task {
    pub fn start(cloud: Cloud, slots: AsyncSlots) -> Self {
        let (sender, receiver) = channel();
        let tell = sender.clone();
        let task = async move {
            let mut report = SyncReport::default();
            let outcome = without_panic(cloud.sync_into(&slots, &mut report), || {}).await;
            // Nobody listens if the player has changed or the game has ended.
            let _ = tell.send((report, outcome));
        };
        if let Err(error) = spawn(task) {
            let _ = sender.send((SyncReport::default(), Err(error)));
        }
        Self(receiver.into())
    }

    /// The outcome, if it comes within `patience`, which must be zero in a browser.
    pub fn wait(&mut self, patience: Duration) -> Option<Ended> {
        let receiver = self.0.get_mut().ok()?;
        if patience.is_zero() {
            receiver.try_recv().ok()
        } else {
            receiver.recv_timeout(patience).ok()
        }
    }
}

#[cfg(not(target_family = "wasm"))]
fn spawn(task: impl Future<Output = ()> + Send + 'static) -> Result<()> {
    let run = || {
        crate::storage::block_on(async {
            task.await;
            Ok(())
        })
    };
    std::thread::Builder::new().name("save-sync".into()).spawn(run)?;
    Ok(())
}

#[cfg(target_family = "wasm")]
fn spawn(task: impl Future<Output = ()> + 'static) -> Result<()> {
    crate::web::spawn(task);
    Ok(())
}
