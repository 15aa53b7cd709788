//! Steam Cloud.
//!
//! The provider has one thread, which makes all its calls into Steam: the requests of sync,
//! and once a second the question whether the cloud is on. What the game asks in each frame
//! is answered from memory. `api` names those calls, `client` makes them, and `files` turns
//! them into reads and writes.

mod api;
#[cfg(feature = "steam")]
mod client;
mod files;
#[cfg(test)]
mod service_tests;
#[cfg(test)]
mod stand_in;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use api::{RemoteStorage, Switch};
use bytes::Bytes;
use files::{Files, Patience};
use futures_channel::oneshot;

use crate::cloud::{Provider, Quota};
use crate::parallel::{lock, spawn};
use crate::storage::{Availability, Entry, Pending, Status};
use crate::{Error, ErrorKind, Result};

/// Steam announces nothing when the player switches the cloud.
const ASK_SWITCH_EVERY: Duration = Duration::from_secs(1);

type Job = Box<dyn FnOnce(&mut Files) + Send>;

/// Steam Cloud, for the player who is signed in.
///
/// It reads and writes the Steam client's copy of the files, which Steam exchanges with
/// its servers before and after the game, and when a Steam Deck sleeps and wakes. Leave
/// Auto-Cloud off for the save folder.
pub struct SteamProvider {
    account: Arc<str>,
    switch: Arc<Mutex<Switch>>,
    /// How often Steam has announced that it changed files.
    changes: Arc<AtomicU64>,
    frames: Arc<AtomicU64>,
    /// `None` if the thread could not be started.
    thread: Option<(Sender<Job>, JoinHandle<()>)>,
}

impl SteamProvider {
    /// Uses the game's Steam client. The game goes on running its callbacks as before.
    #[cfg(feature = "steam")]
    pub fn new(client: &steamworks::Client) -> Self {
        let account = client.user().steam_id().raw().to_string();
        let changes = client::count_file_changes(client);
        Self::start(client::SteamClient(client.clone()), &account, changes, Patience::default())
    }

    fn start(
        steam: impl RemoteStorage,
        account: &str,
        changes: Arc<AtomicU64>,
        patience: Patience,
    ) -> Self {
        // Asked here once, so that a sync straight after this finds the cloud ready.
        let switch = Arc::new(Mutex::new(steam.switch()));
        let frames = Arc::new(AtomicU64::new(0));
        let files = Files::new(steam, frames.clone(), patience);
        let (sender, jobs) = mpsc::channel();
        let its_switch = switch.clone();
        let thread = match spawn("save-steam", move || serve(files, &jobs, &its_switch)) {
            Ok(thread) => Some((sender, thread)),
            Err(error) => {
                log::error!("cannot start the thread for Steam Cloud: {error}");
                None
            }
        };
        Self { account: account.into(), switch, changes, frames, thread }
    }

    fn request<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut Files) -> Result<T> + Send + 'static,
    ) -> Pending<'_, T> {
        Box::pin(async move {
            let (reply, outcome) = oneshot::channel();
            // Nobody listens for the reply if the sync was called off.
            let job: Job = Box::new(move |files| drop(reply.send(request(files))));
            let (jobs, _) = self.thread.as_ref().ok_or_else(no_thread)?;
            jobs.send(job).map_err(|_| no_thread())?;
            outcome.await.map_err(|_| no_thread())?
        })
    }
}

fn no_thread() -> Error {
    Error::new(ErrorKind::Panic, "the thread that calls Steam is not running")
}

/// The provider's thread. It ends when the provider is dropped.
fn serve(mut files: Files, jobs: &Receiver<Job>, switch: &Mutex<Switch>) {
    let mut asked = Instant::now();
    loop {
        match jobs.recv_timeout(ASK_SWITCH_EVERY.saturating_sub(asked.elapsed())) {
            Ok(job) => job(&mut files),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if asked.elapsed() >= ASK_SWITCH_EVERY {
            // Asked before taking the lock, which the game's thread must never wait for.
            let answer = files.steam.switch();
            *lock(switch) = answer;
            asked = Instant::now();
        }
        files.steam.release_thread_memory();
    }
}

impl Provider for SteamProvider {
    fn list(&self) -> Pending<'_, Vec<Entry>> {
        self.request(|files| files.list())
    }

    fn download<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        let name = name.to_owned();
        self.request(move |files| files.download(&name))
    }

    fn upload<'a>(&'a self, name: &'a str, bytes: Bytes) -> Pending<'a, ()> {
        let name = name.to_owned();
        self.request(move |files| files.upload(&name, &bytes))
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        let name = name.to_owned();
        self.request(move |files| files.delete(&name))
    }

    fn quota(&self) -> Pending<'_, Option<Quota>> {
        self.request(|files| Ok(files.steam.room()))
    }

    fn status(&self) -> Status {
        let availability = match *lock(&self.switch) {
            Switch::On => Availability::Ready,
            Switch::Off | Switch::SteamIsGone => Availability::Unavailable,
        };
        Status { availability, account: Some(self.account.clone()) }
    }

    fn is_switched_off(&self) -> bool {
        *lock(&self.switch) == Switch::Off
    }

    fn changes(&self) -> u64 {
        // The service asks this in every frame, which shows that the game still has frames.
        self.frames.fetch_add(1, Ordering::Relaxed);
        self.changes.load(Ordering::Relaxed)
    }
}

impl Drop for SteamProvider {
    fn drop(&mut self) {
        // The thread holds a `Client`, and the last of those shuts Steam's API down. That
        // must not happen on another thread while the process ends.
        let Some((jobs, thread)) = self.thread.take() else { return };
        drop(jobs);
        if thread.join().is_err() {
            log::error!("the thread that calls Steam panicked");
        }
    }
}

impl fmt::Debug for SteamProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SteamProvider").finish_non_exhaustive()
    }
}
