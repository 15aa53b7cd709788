//! Named saves with backups and a trash, written once over [`Storage`].
//!
//! No operation needs more of a backend than one atomic write at a time. Each
//! first puts what it displaces somewhere safe and then changes the slot, so a
//! crash between two steps leaves a copy too many and never one too few.

mod archive;
mod arrivals;
mod blocking;
mod budget;
mod info;
mod inspect;
mod legacy;
mod load;
#[cfg(all(feature = "encryption", not(target_family = "wasm")))]
mod locked;
mod manage;
mod options;
mod removal;
mod save;
mod session;
mod sync;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

pub use blocking::Slots;
pub use info::{Archived, Loaded, Shelf, SlotInfo, SlotStatus};
pub use options::{Loadable, Replace, SaveOptions, SlotOptions};
pub(crate) use removal::MAX_DELETIONS;
use session::Session;
pub use sync::Head;

use crate::documents::Documents;
use crate::parallel::lock;
use crate::storage::{Storage, names};
use crate::{Error, ErrorKind, Result};

const SAVE_SUFFIX: &str = ".save";
const PROFILES: &str = "profiles/";

/// [`Slots`] for a storage that answers later. The calls and their errors are the same.
///
/// Clones share the running game: its playthrough, and what it last loaded or wrote.
#[derive(Clone)]
pub struct AsyncSlots {
    storage: Arc<dyn Storage>,
    /// Empty, or a profile's folder.
    folder: String,
    options: SlotOptions,
    session: Arc<Mutex<Session>>,
}

impl AsyncSlots {
    /// The slots in `storage`.
    pub fn new(storage: Arc<dyn Storage>, options: SlotOptions) -> Self {
        let options = options.with_keys_shared();
        Self { storage, folder: String::new(), options, session: Arc::default() }
    }

    /// See [`Slots::with_options`].
    #[must_use]
    pub fn with_options(self, options: SlotOptions) -> Self {
        Self { options: options.with_keys_shared(), ..self }
    }

    /// The same slots with a running game of their own, reached through a wrapper of the storage.
    pub(crate) fn through(&self, storage: Arc<dyn Storage>) -> Self {
        Self { storage, session: Arc::default(), ..self.clone() }
    }

    /// See [`Slots::profile`].
    pub fn profile(&self, name: &str) -> Result<Self> {
        let folder = format!("{}{PROFILES}{}/", self.folder, names::escape(name)?);
        Ok(Self { folder, session: Arc::default(), ..self.clone() })
    }

    /// See [`Slots::profiles`].
    pub async fn profiles(&self) -> Result<Vec<String>> {
        Ok(self.names_in(PROFILES, "/").await?.into_iter().map(|(name, _)| name).collect())
    }

    /// See [`Slots::documents`].
    pub fn documents(&self) -> Documents {
        Documents::within(self.storage.clone(), &self.folder)
    }

    /// The backend.
    #[doc(hidden)]
    pub fn storage(&self) -> &Arc<dyn Storage> {
        &self.storage
    }

    /// The prefix of these slots' keys: empty, or ending in `/`.
    pub(crate) fn folder(&self) -> &str {
        &self.folder
    }

    /// The options in force.
    pub(crate) fn options(&self) -> &SlotOptions {
        &self.options
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        lock(&self.session)
    }

    fn key(&self, subfolder: &str, name: &str, suffix: &str) -> Result<String> {
        Ok(format!("{}{subfolder}{}{suffix}", self.folder, names::escape(name)?))
    }

    fn slot_key(&self, slot: &str) -> Result<String> {
        self.key("", slot, SAVE_SUFFIX)
    }

    /// The reverse of [`Self::key`] for a whole subfolder: sorted names with their keys.
    async fn names_in(&self, subfolder: &str, suffix: &str) -> Result<Vec<(String, String)>> {
        let folder = format!("{}{subfolder}", self.folder);
        let entries = self.storage.list(&folder).await?.into_iter();
        let mut names: Vec<_> = entries
            .filter_map(|entry| {
                let name = names::unescape(entry.name.strip_suffix(suffix)?)?;
                Some((name, format!("{folder}{}", entry.name)))
            })
            .collect();
        names.sort();
        Ok(names)
    }
}

impl fmt::Debug for AsyncSlots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slots").field("folder", &self.folder).finish_non_exhaustive()
    }
}

/// Names `slot` in the error of `operation`.
async fn in_slot<T>(slot: &str, operation: impl Future<Output = Result<T>>) -> Result<T> {
    operation.await.map_err(|error| error.in_slot(slot))
}

fn not_found() -> Error {
    Error::new(ErrorKind::NotFound, "there is no such save")
}

/// Tidying up comes after the change is durable, so its failure is not the operation's.
fn log_untidy(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn!("could not tidy up the saves: {error}");
    }
}

/// A worker thread must be able to run these.
#[cfg(not(target_family = "wasm"))]
const _: fn(&AsyncSlots, &crate::Snapshot) = |slots, snapshot| {
    fn is_send(_: impl Send) {}
    is_send(slots.save("", snapshot));
    is_send(slots.read_newest());
    is_send(slots.rename("", ""));
    is_send(slots.list());
    is_send(slots.heads());
};
