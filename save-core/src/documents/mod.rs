//! Small typed values apart from the world, each in a JSON file that people can edit.

mod document;
mod merge;
mod options;
mod profile;
mod source;
mod writer;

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
use crate::slots::{AsyncSlots, Slots};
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
#[derive(Clone, Debug)]
pub struct Documents(AsyncSlots);

impl Documents {
    /// The documents in `storage`.
    pub fn new(storage: impl Storage) -> Self {
        Slots::new(storage).documents()
    }

    /// The documents in the folder `path`, which is made if need be.
    ///
    /// # Errors
    ///
    /// Those of [`Slots::in_dir`].
    #[cfg(not(target_family = "wasm"))]
    pub fn in_dir(path: impl AsRef<std::path::Path>) -> Result<Self> {
        Ok(Slots::in_dir(path)?.documents())
    }

    /// The documents in `STUDIO/GAME` of the platform's config folder.
    ///
    /// # Errors
    ///
    /// Those of [`Slots::for_game`].
    pub fn for_game(studio: &str, game: &str) -> Result<Self> {
        #[cfg(target_family = "wasm")]
        return Ok(Slots::for_game(studio, game)?.documents());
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
        self.0.storage().start().await?;
        Document::open(source::Source::new::<T>(self.0.clone(), name, options)?).await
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

impl From<AsyncSlots> for Documents {
    fn from(slots: AsyncSlots) -> Self {
        Self(slots)
    }
}
