//! Keeping slots in step across devices.
//!
//! Every revision of a slot is a file of its own in the cloud, and names the revisions
//! that it replaces. A file is removed only once one that replaces it is there. So two
//! devices never write different bytes to one name, and a race between them leaves two
//! files, which the next sync sees as a conflict.
//!
//! Sync keeps no records: what is still to do follows from the slots and one listing.
//! That is why the queue of uploads survives a restart, and a lost reply does no harm.

mod compare;
mod conflict;
mod dispute;
mod ended;
mod event;
mod objects;
mod pass;
mod provider;
#[cfg(not(target_family = "wasm"))]
mod providers;
mod remote;
mod schedule;
mod settle;

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use conflict::{Conflict, Keep, OnConflict};
pub use event::{CloudEvent, CloudState};
#[cfg(all(feature = "object-store", not(target_family = "wasm")))]
pub use object_store;
use pass::{Memory, Pass};
pub use provider::{Provider, Quota};
#[cfg(not(target_family = "wasm"))]
pub use providers::*;
pub(crate) use schedule::Schedule;
#[cfg(all(feature = "steam", not(target_family = "wasm")))]
pub use steamworks;

use crate::parallel::lock;
use crate::slots::{AsyncSlots, Slots};
use crate::storage::{Status, block_on};
use crate::{Error, Result};

/// How sync behaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CloudOptions {
    /// How conflicts are answered. The default asks the game.
    pub on_conflict: OnConflict,
    /// How often the service looks for other devices' saves. The default is 5 minutes.
    /// It is also the longest wait between retries.
    pub poll_interval: Duration,
    /// The service's wait after a failed sync, which doubles with each further failure.
    /// The default is 2 seconds.
    pub first_retry: Duration,
    /// How long loads and listings wait for the first sync, unless it fails sooner.
    /// The default is 5 seconds.
    pub start_timeout: Duration,
    /// How long the service goes on uploading when the game ends. The default is 3 seconds.
    pub exit_timeout: Duration,
}

impl Default for CloudOptions {
    fn default() -> Self {
        Self {
            on_conflict: OnConflict::Ask,
            poll_interval: Duration::from_secs(300),
            first_retry: Duration::from_secs(2),
            start_timeout: Duration::from_secs(5),
            exit_timeout: Duration::from_secs(3),
        }
    }
}

/// What one sync did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SyncReport {
    /// The slots whose save or deletion went to the cloud.
    pub uploaded: Vec<String>,
    /// The slots that now hold another device's save.
    pub downloaded: Vec<String>,
    /// The slots whose save another device deleted or erased.
    pub deleted: Vec<String>,
    /// The conflicts that were settled: the slot that holds the winner, and the answer.
    pub resolved: Vec<(String, Keep)>,
    /// The slot of a save that won against the one that the running game continues.
    pub overruled: Option<String>,
    /// The conflicts that wait for an answer.
    pub conflicts: Vec<Conflict>,
    /// Why single slots could not be synced. The others were.
    pub problems: Vec<Error>,
    /// The room in the cloud afterwards.
    pub quota: Option<Quota>,
}

/// Sync with one cloud. Give it to the service, or call [`Cloud::sync`] yourself.
///
/// ```
/// use save_core::Snapshot;
/// use save_core::cloud::{Cloud, FolderProvider};
/// use save_core::store::Slots;
///
/// # let dir = tempfile::tempdir()?;
/// # let path = |name| dir.path().join(name);
/// let desktop = Slots::in_dir(path("desktop"))?;
/// desktop.save("slot-1", &Snapshot::default())?;
/// Cloud::new(FolderProvider::new(path("shared"))).sync(&desktop)?;
///
/// let laptop = Slots::in_dir(path("laptop"))?;
/// let report = Cloud::new(FolderProvider::new(path("shared"))).sync(&laptop)?;
/// assert_eq!(report.downloaded, ["slot-1"]);
/// # Ok::<(), save_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Cloud {
    provider: Arc<dyn Provider>,
    options: CloudOptions,
    /// Keeps the files of the service's accounts apart.
    scope: String,
    stopped: Arc<AtomicBool>,
    /// For each profile's folder.
    memory: Arc<Mutex<HashMap<String, Memory>>>,
}

impl Cloud {
    /// Sync through `provider`. Makes no request.
    pub fn new(provider: impl Provider) -> Self {
        Self {
            provider: Arc::new(provider),
            options: CloudOptions::default(),
            scope: String::new(),
            stopped: Arc::default(),
            memory: Arc::default(),
        }
    }

    /// The same cloud with other options.
    #[must_use]
    pub fn with_options(self, options: CloudOptions) -> Self {
        Self { options, ..self }
    }

    /// Brings `slots` and the cloud in step, both ways, and waits for that.
    ///
    /// Pass the slots that the game saves through, or a clone, so that they learn which
    /// saves arrived while it was running.
    ///
    /// # Errors
    ///
    /// That of the listing, [`Unavailable`](crate::ErrorKind::Unavailable) if the cloud went
    /// away meanwhile, and [`ProfileChanged`](crate::ErrorKind::ProfileChanged) if it serves
    /// another account than when it first synced these slots. What was done by then stays
    /// done. The trouble of single slots is in [`SyncReport::problems`].
    pub fn sync(&self, slots: &Slots) -> Result<SyncReport> {
        block_on(self.sync_async(slots.as_async()))
    }

    /// [`Self::sync`] for a storage or a provider that answers later. Runs on any executor.
    ///
    /// # Errors
    ///
    /// As [`Self::sync`].
    pub async fn sync_async(&self, slots: &AsyncSlots) -> Result<SyncReport> {
        let mut report = SyncReport::default();
        self.sync_into(slots, &mut report).await.map(|()| report)
    }

    /// Even on failure, `report` tells what was done.
    pub(crate) async fn sync_into(
        &self,
        slots: &AsyncSlots,
        report: &mut SyncReport,
    ) -> Result<()> {
        Pass::run(self, slots, report).await
    }

    pub(crate) fn options(&self) -> &CloudOptions {
        &self.options
    }

    pub(crate) fn status(&self) -> Status {
        self.provider.status()
    }

    /// A fresh start for `slots`, the saves of the player named `scope`, whom the provider
    /// knows as `account`.
    pub(crate) fn for_player(
        &self,
        slots: &AsyncSlots,
        scope: String,
        account: Option<Arc<str>>,
    ) -> Self {
        let memory = Mutex::new([(slots.folder().to_owned(), Memory::new(account))].into());
        Self { scope, stopped: Arc::default(), memory: Arc::new(memory), ..self.clone() }
    }

    /// Ends a sync under way at its next request.
    pub(crate) fn stop(&self) {
        self.stopped.store(true, Ordering::SeqCst);
    }
}

impl fmt::Debug for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cloud").field("options", &self.options).finish_non_exhaustive()
    }
}
