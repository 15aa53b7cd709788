//! Small typed values apart from the world, each in a JSON file that people can edit.

mod document;
mod merge;
mod options;
mod profile;
mod source;
mod writer;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::json_text as json;
pub use document::{Document, DocumentEvent};
pub use options::DocumentOptions;
pub use profile::{Achievement, Profile};

/// A document's contents without their type.
pub use serde_json::Value as Json;

#[cfg(doc)]
use crate::ErrorKind;
use crate::Result;
use crate::storage::{Storage, block_on};

/// A place for documents, such as the settings and the player's profile.
///
/// ```
/// use save_core::store::{Documents, MemoryStorage};
///
/// #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
/// struct Settings { volume: u8 }
///
/// let documents = Documents::new(MemoryStorage::new());
/// let mut settings = documents.open::<Settings>("settings")?;
/// settings.update(|settings| settings.volume = 80)?;
/// settings.flush()?;
/// assert_eq!(documents.open::<Settings>("settings")?.volume, 80);
/// # Ok::<(), save_core::Error>(())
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
    /// [`ErrorKind::NewerGame`] for a later version. The file stays as it is.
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
        Document::open(source::Source::new::<T>(self.clone(), name, options)?).await
    }

    /// Opens `profile.json`, from its backup if it is damaged, and counts a launch.
    ///
    /// # Errors
    ///
    /// Those of the storage.
    pub fn open_profile(&self) -> Result<Document<Profile>> {
        block_on(self.open_profile_async())
    }

    /// [`Self::open_profile`] for any storage, the browser's included.
    pub async fn open_profile_async(&self) -> Result<Document<Profile>> {
        let mut profile =
            self.open_async::<Profile>("profile", DocumentOptions::default().recover()).await?;
        profile.update(Profile::count_launch)?;
        Ok(profile)
    }
}

impl fmt::Debug for Documents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Documents").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}
