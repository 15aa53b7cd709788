//! S3, Google Cloud Storage and Azure, through `object_store`.
//!
//! Requests run on a runtime of the provider's own. `connection` gives them timeouts and
//! certificates that suit a player's device, `clock` gets S3's past a wrong clock, and
//! `errors` turns their failures into ours. `storage` keeps a server's slots in the same folder,
//! with no sync and no disk.

mod clock;
mod connection;
mod errors;
mod storage;

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use clock::ServerClock;
use connection::Connector;
use errors::without_secrets;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectStore, ObjectStoreExt, RetryConfig};
pub use storage::ObjectStorage;
use tokio::runtime::{Builder, Runtime};

use crate::cloud::Provider;
use crate::storage::{Entry, Pending};
use crate::{Error, ErrorKind, Result};

/// One player's folder in an object store. It brings its own runtime, on one thread.
pub struct ObjectStoreProvider {
    store: Arc<dyn ObjectStore>,
    folder: Path,
    /// Taken only by `drop`.
    runtime: Option<Runtime>,
}

impl ObjectStoreProvider {
    /// The objects directly under `folder`, such as `players/1234`, in S3 or a clone of it.
    /// Makes no request.
    ///
    /// Give `builder` the bucket, the region and the credentials. This sets its HTTP
    /// connector, retries and way of deleting, so that sync works on a slow link, with a
    /// wrong clock, on Android and with clones that lack bulk deletion.
    ///
    /// ```
    /// use save_hecs::cloud::ObjectStoreProvider;
    /// use save_hecs::cloud::object_store::aws::AmazonS3Builder;
    ///
    /// let bucket = AmazonS3Builder::new()
    ///     .with_region("eu-west-1")
    ///     .with_bucket_name("saves")
    ///     .with_access_key_id("id")
    ///     .with_secret_access_key("secret");
    /// let provider = ObjectStoreProvider::s3(bucket, "players/1234")?;
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`] if the builder's settings are incomplete, and those of [`Self::new`].
    pub fn s3(builder: AmazonS3Builder, folder: &str) -> Result<Self> {
        let clock = Arc::new(ServerClock::default());
        let store = builder
            .with_http_connector(Connector { clock: Some(clock.clone()) })
            .with_retry(no_retries())
            .with_disable_bulk_delete(true)
            .build()
            .map_err(|_| bad_settings())?;
        clock.credentials.get_or_init(|| store.credentials().clone());
        Self::new(store, folder)
    }

    /// [`Self::s3`] for Google Cloud Storage.
    ///
    /// # Errors
    ///
    /// As [`Self::s3`].
    pub fn google(builder: GoogleCloudStorageBuilder, folder: &str) -> Result<Self> {
        let builder = builder.with_http_connector(Connector::default()).with_retry(no_retries());
        Self::new(builder.build().map_err(|_| bad_settings())?, folder)
    }

    /// [`Self::s3`] for Azure Blob Storage.
    ///
    /// # Errors
    ///
    /// As [`Self::s3`].
    pub fn azure(builder: MicrosoftAzureBuilder, folder: &str) -> Result<Self> {
        let builder = builder.with_http_connector(Connector::default()).with_retry(no_retries());
        Self::new(builder.build().map_err(|_| bad_settings())?, folder)
    }

    /// The objects directly under `folder` in any store, which is used just as it was built.
    /// For the three clouds, prefer [`Self::s3`], [`Self::google`] and [`Self::azure`].
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidName`] if `folder` has an empty part, a `.` or `..`, or a
    /// control character.
    pub fn new(store: impl ObjectStore, folder: &str) -> Result<Self> {
        let folder =
            Path::parse(folder).map_err(|error| Error::new(ErrorKind::InvalidName, error))?;
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("save-network").enable_all().build()?;
        Ok(Self { store: Arc::new(store), folder, runtime: Some(runtime) })
    }

    fn path(&self, name: &str) -> Path {
        self.folder.clone().join(name)
    }

    fn request<T: Send + 'static>(
        &self,
        verb: &'static str,
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Pending<'_, T> {
        self.run(async move { request.await.map_err(|error| without_secrets(verb, &error)) })
    }

    /// Hands `work` to the runtime when the result is first polled.
    fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Pending<'_, T> {
        Box::pin(async move {
            let runtime = self.runtime.as_ref().expect("the provider has not been dropped");
            match runtime.spawn(work).await {
                Ok(outcome) => outcome,
                Err(_) if cfg!(target_os = "android") => Err(Error::new(
                    ErrorKind::Panic,
                    "the object store panicked, as it does on Android unless the provider was \
                     made with `s3`, `google` or `azure`",
                )),
                Err(_) => Err(Error::new(ErrorKind::Panic, "the object store panicked")),
            }
        })
    }
}

impl Provider for ObjectStoreProvider {
    fn list(&self) -> Pending<'_, Vec<Entry>> {
        let store = self.store.clone();
        let folder = self.folder.clone();
        self.request("list", async move {
            let mut entries = Vec::new();
            for object in store.list_with_delimiter(Some(&folder)).await?.objects {
                if let Some(name) = object.location.filename() {
                    entries.push(Entry { name: name.to_owned(), size: object.size });
                }
            }
            Ok(entries)
        })
    }

    fn download<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        let store = self.store.clone();
        let path = self.path(name);
        self.request("download from", async move {
            match store.get(&path).await {
                Err(StoreError::NotFound { .. }) => Ok(None),
                found => found?.bytes().await.map(Some),
            }
        })
    }

    fn upload<'a>(&'a self, name: &'a str, bytes: Bytes) -> Pending<'a, ()> {
        let store = self.store.clone();
        let path = self.path(name);
        self.request("upload to", async move { store.put(&path, bytes.into()).await.map(drop) })
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        let store = self.store.clone();
        let path = self.path(name);
        self.request("delete from", async move {
            match store.delete(&path).await {
                Err(StoreError::NotFound { .. }) => Ok(()),
                outcome => outcome,
            }
        })
    }
}

/// Sync retries by itself, and an offline start is quicker without a second layer of that.
fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

/// The builder's own error can quote a URL with its signature, so it is not passed on.
fn bad_settings() -> Error {
    let message = "the object store's settings are incomplete or invalid; \
                   the builder's own `build` tells how";
    Error::new(ErrorKind::Io, message)
}

impl fmt::Debug for ObjectStoreProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObjectStoreProvider").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl Drop for ObjectStoreProvider {
    fn drop(&mut self) {
        // A plain drop waits for requests, and panics inside a game's own runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
