//! The handle that a game syncs through.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::names::Names;
use super::pass::{Memory, Pass, Scrutiny};
use super::remote::Remote;
use super::{CloudOptions, Provider, SyncReport};
use crate::Result;
use crate::parallel::lock;
use crate::slots::{AsyncSlots, Slots};
use crate::storage::{Availability, block_on};

/// Sync with one cloud. Give it to the service, or call [`Cloud::sync`] yourself.
///
/// ```
/// use save_hecs::Snapshot;
/// use save_hecs::cloud::{Cloud, FolderProvider};
/// use save_hecs::store::Slots;
///
/// # let dir = tempfile::tempdir()?;
/// # let folder = dir.path();
/// let desktop = Slots::in_dir(folder.join("desktop"))?;
/// desktop.save("slot-1", &Snapshot::default())?;
/// Cloud::new(FolderProvider::new(folder.join("shared"))).sync(&desktop)?;
///
/// let laptop = Slots::in_dir(folder.join("laptop"))?;
/// let report = Cloud::new(FolderProvider::new(folder.join("shared"))).sync(&laptop)?;
/// assert_eq!(report.downloaded, ["slot-1"]);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone)]
pub struct Cloud {
    provider: Arc<dyn Provider>,
    options: CloudOptions,
    /// Keeps the files of the service's accounts apart.
    scope: String,
    is_stopped: Arc<AtomicBool>,
    /// For each profile's folder.
    memories: Arc<Mutex<BTreeMap<String, Memory>>>,
}

impl Cloud {
    /// Sync through `provider`. Makes no request.
    pub fn new(provider: impl Provider) -> Self {
        Self {
            provider: Arc::new(provider),
            options: CloudOptions::default(),
            scope: String::new(),
            is_stopped: Arc::default(),
            memories: Arc::default(),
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
        self.sync_into(slots, Scrutiny::WholeFiles, &mut report).await?;
        Ok(report)
    }

    /// Even on failure, `report` tells what was done.
    pub(crate) async fn sync_into(
        &self,
        slots: &AsyncSlots,
        scrutiny: Scrutiny,
        report: &mut SyncReport,
    ) -> Result<()> {
        let status = self.provider.status();
        let mut memory = match lock(&self.memories).get(slots.prefix()) {
            Some(memory) => memory.clone(),
            None if status.availability == Availability::Ready => Memory::new(status.account),
            // A provider that is down may not know whom it serves, so nothing is remembered.
            None => return status.check(None, "the cloud"),
        };
        let names = Names::new(&format!("{}{}", self.scope, slots.prefix()));
        let remote = Remote::new(&*self.provider, memory.account(), &self.is_stopped, names);
        let pass = Pass::new(remote, slots.replica(), self.options.on_conflict, scrutiny);
        let outcome = pass.run(&mut memory, report).await;
        lock(&self.memories).insert(slots.prefix().to_owned(), memory);
        outcome
    }

    pub(crate) fn options(&self) -> &CloudOptions {
        &self.options
    }

    pub(crate) fn provider(&self) -> &dyn Provider {
        &*self.provider
    }

    /// A fresh start for `slots`, the saves of the player named `scope`, whom the provider
    /// knows as `account`.
    pub(crate) fn for_player(
        &self,
        slots: &AsyncSlots,
        scope: String,
        account: Option<Arc<str>>,
    ) -> Self {
        let mut memories = BTreeMap::new();
        memories.insert(slots.prefix().to_owned(), Memory::new(account));
        let memories = Arc::new(Mutex::new(memories));
        Self { scope, is_stopped: Arc::default(), memories, ..self.clone() }
    }

    /// Ends a sync under way at its next request.
    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
    }
}

impl fmt::Debug for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cloud").field("options", &self.options).finish_non_exhaustive()
    }
}
