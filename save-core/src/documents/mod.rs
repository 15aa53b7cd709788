//! Small typed values apart from the world, each in a JSON file that people can edit.
//!
//! The game holds a [`Document`], which hands each change to its backing and wakes the `writer`.
//! There are two backings: `settings` for any type of the game's, and `profile`, whose copies
//! merge. Both write by reading the `file` again, editing its text (`jsonc`) and replacing it on
//! the condition that nobody else has meanwhile.

mod document;
mod file;
mod jsonc;
mod profile;
mod settings;
mod writer;

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use document::{Document, DocumentEvent};
use file::File;
pub use profile::{Achievement, Profile};
pub use settings::DocumentOptions;

/// A document's contents without their type.
pub use serde_json::Value as Json;

#[cfg(doc)]
use crate::ErrorKind;
use crate::Result;
use crate::storage::{Storage, block_on};

/// A place for documents, such as the settings and the player's profile.
///
/// ```
/// use save_hecs::store::{Documents, MemoryStorage};
///
/// #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
/// struct Settings { volume: u8 }
///
/// let documents = Documents::new(MemoryStorage::new());
/// let mut settings = documents.open::<Settings>("settings")?;
/// settings.update(|settings| settings.volume = 80)?;
/// settings.flush()?;
/// assert_eq!(documents.open::<Settings>("settings")?.volume, 80);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone)]
pub struct Documents {
    storage: Arc<dyn Storage>,
    /// What every key begins with: nothing, or a folder and `/`.
    prefix: String,
}

impl Documents {
    /// The documents in `storage`.
    pub fn new(storage: impl Storage) -> Self {
        Self::within(Arc::new(storage), "")
    }

    /// The documents whose keys begin with `prefix`, which is empty or ends in `/`.
    pub(crate) fn within(storage: Arc<dyn Storage>, prefix: &str) -> Self {
        Self { storage, prefix: prefix.to_owned() }
    }

    /// The documents in the folder `path`, which is made if need be.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`] if `path` cannot be a folder.
    #[cfg(not(target_family = "wasm"))]
    pub fn in_dir(path: impl AsRef<std::path::Path>) -> Result<Self> {
        crate::storage::DirStorage::new(path).map(Self::new)
    }

    /// The documents in `STUDIO/GAME` of the platform's config folder.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidName`] for a name that some platform forbids in a folder, and
    /// [`ErrorKind::Unavailable`] where there is no such folder, as on Android.
    pub fn for_game(studio: &str, game: &str) -> Result<Self> {
        #[cfg(target_family = "wasm")]
        return Ok(Self::new(crate::web::WebStorage::indexed_db(studio, game)));
        #[cfg(not(target_family = "wasm"))]
        Self::in_dir(crate::storage::directory::platform::config_folder(studio, game)?)
    }

    /// Opens `NAME.json`, which the first run writes from `T::default()`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Syntax`] or [`ErrorKind::Mismatch`] with the line of a typo, and
    /// [`ErrorKind::NewerGame`] if a later version wrote it and no earlier one ever did.
    /// The file stays as it is.
    pub fn open<T>(&self, name: &str) -> Result<Document<T>>
    where
        T: Clone + Default + Serialize + DeserializeOwned,
    {
        self.open_with(name, DocumentOptions::default())
    }

    /// [`Self::open`] with options.
    ///
    /// # Errors
    ///
    /// Those of [`Self::open`], and [`ErrorKind::Migration`] if a step fails.
    pub fn open_with<T>(&self, name: &str, options: DocumentOptions) -> Result<Document<T>>
    where
        T: Clone + Default + Serialize + DeserializeOwned,
    {
        block_on(self.open_async(name, options))
    }

    /// [`Self::open_with`] for any storage, the browser's included.
    pub async fn open_async<T>(&self, name: &str, options: DocumentOptions) -> Result<Document<T>>
    where
        T: Clone + Default + Serialize + DeserializeOwned,
    {
        self.storage.start().await?;
        settings::open(self.file(name)?, options).await
    }

    /// Opens `profile.json`, repairs it if it is damaged, and counts a launch.
    ///
    /// # Errors
    ///
    /// Those of reading the storage, and [`ErrorKind::NewerFormat`].
    pub fn open_profile(&self) -> Result<Document<Profile>> {
        block_on(self.open_profile_async())
    }

    /// [`Self::open_profile`] for any storage, the browser's included.
    pub async fn open_profile_async(&self) -> Result<Document<Profile>> {
        self.storage.start().await?;
        profile::open(self.file("profile")?).await
    }

    /// Merges the copies from the cloud into the stored profile, and returns the copy to publish
    /// in their place, or `None` if there is no profile anywhere. Equal profiles give equal bytes.
    ///
    /// A damaged copy is left out. One from a newer release gives [`ErrorKind::NewerFormat`].
    pub(crate) async fn merge_profile(&self, theirs: &[Bytes]) -> Result<Option<Bytes>> {
        profile::merge(&self.file("profile")?, theirs).await
    }

    fn file(&self, name: &str) -> Result<File> {
        File::new(self.storage.clone(), &self.prefix, name)
    }
}

impl fmt::Debug for Documents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Documents").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}
