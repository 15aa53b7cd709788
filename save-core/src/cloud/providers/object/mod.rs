//! S3, Google Cloud Storage and Azure, through `object_store`.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use object_store::client::HttpError;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectStore, ObjectStoreExt, RetryError};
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
    /// The objects directly under `folder`, such as `players/1234`. Makes no request.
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
        Box::pin(async move {
            let runtime = self.runtime.as_ref().expect("the provider has not been dropped");
            match runtime.spawn(request).await {
                Ok(outcome) => outcome.map_err(|error| without_secrets(verb, &error)),
                Err(_) => Err(Error::new(ErrorKind::Panic, "the object store panicked")),
            }
        })
    }
}

impl Provider for ObjectStoreProvider {
    fn list(&self) -> Pending<'_, Vec<Entry>> {
        let (store, folder) = (self.store.clone(), self.folder.clone());
        self.request("list", async move {
            let objects = store.list_with_delimiter(Some(&folder)).await?.objects.into_iter();
            let entries = objects.filter_map(|object| {
                Some(Entry { name: object.location.filename()?.to_owned(), size: object.size })
            });
            Ok(entries.collect())
        })
    }

    fn download<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        let (store, path) = (self.store.clone(), self.path(name));
        self.request("download from", async move {
            match store.get(&path).await {
                Err(StoreError::NotFound { .. }) => Ok(None),
                found => found?.bytes().await.map(Some),
            }
        })
    }

    fn upload<'a>(&'a self, name: &'a str, bytes: Bytes) -> Pending<'a, ()> {
        let (store, path) = (self.store.clone(), self.path(name));
        self.request("upload to", async move { store.put(&path, bytes.into()).await.map(drop) })
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        let (store, path) = (self.store.clone(), self.path(name));
        self.request("delete from", async move {
            match store.delete(&path).await {
                Err(StoreError::NotFound { .. }) => Ok(()),
                outcome => outcome,
            }
        })
    }
}

/// `object_store` quotes URLs and response bodies, which can hold tokens and key ids.
/// So none of its text is passed on, and it is not kept as the source.
fn without_secrets(verb: &str, error: &StoreError) -> Error {
    let causes = || std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    let status = causes().find_map(|cause| cause.downcast_ref::<RetryError>()?.status());
    let transport = causes().find_map(|cause| cause.downcast_ref::<HttpError>());
    let (kind, cause) = match (status, transport) {
        (Some(status), _) => {
            let kind = match status.as_u16() {
                401 | 403 => ErrorKind::Denied,
                413 | 507 => ErrorKind::Full,
                408 | 409 | 429 | 500.. => ErrorKind::Unavailable,
                _ => ErrorKind::Io,
            };
            (kind, format!("the server answered {status}"))
        }
        (None, Some(failure)) => {
            (ErrorKind::Unavailable, format!("the request failed ({:?})", failure.kind()))
        }
        (None, None) => match error {
            StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. } => {
                (ErrorKind::Denied, "the credentials were refused".to_owned())
            }
            _ => (ErrorKind::Io, "no usable answer; check the endpoint and credentials".to_owned()),
        },
    };
    Error::new(kind, format_args!("cannot {verb} the object store: {cause}"))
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
