//! The requests that the storage makes, and what their answers prove.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{
    Error as StoreError, GetOptions, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion,
};

use super::manifest::{Blob, Manifest, random};
use crate::cloud::providers::object::errors::{is_not_implemented, without_secrets};
use crate::{Error, ErrorKind, Result};

const MANIFEST: &str = "manifest";
const BLOBS: &str = "blobs";
const PROBE: &str = "probe";

/// The wait before each repetition of a request that failed in a way that may pass.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(250)];

pub(super) struct Bucket {
    pub store: Arc<dyn ObjectStore>,
    pub folder: Path,
}

/// A manifest that the store has held.
#[derive(Default)]
pub(super) struct Committed {
    pub manifest: Manifest,
    /// `None` for the empty one of a folder that has none.
    version: Option<UpdateVersion>,
}

/// How the replacement of the manifest ended.
pub(super) enum Replaced {
    Done(Committed),
    /// This other one is there, so the request can no longer take effect. It may have done so before.
    Overtaken(Committed),
    /// Nothing has changed, or will.
    Refused(Error),
    /// It may have taken effect, and may yet.
    Unknown(Error),
}

// The manifest.
impl Bucket {
    pub async fn manifest(&self) -> Result<Committed> {
        if let Some(found) = self.manifest_if_any().await? {
            return Ok(found);
        }
        // The listing also fails for a missing bucket, which so far looks like an empty one.
        if self.blobs().await?.is_empty() {
            return Ok(Committed::default());
        }
        // Another server may have begun just now. If not, beginning afresh would delete them all.
        let message = "the object store's `manifest` is gone, though `blobs/` holds saves";
        self.manifest_if_any().await?.ok_or_else(|| Error::new(ErrorKind::Corrupt, message))
    }

    async fn manifest_if_any(&self) -> Result<Option<Committed>> {
        let Some((bytes, version)) = self.get(&self.path(MANIFEST), None).await? else {
            return Ok(None);
        };
        Ok(Some(Committed { manifest: Manifest::decode(&bytes)?, version: Some(version) }))
    }

    /// Puts `next` in the place of `base`, if that is still there.
    pub async fn replace(&self, base: &Committed, next: Manifest) -> Replaced {
        let (path, bytes) = (self.path(MANIFEST), next.encode());
        let condition = base.version.clone().map_or(PutMode::Create, PutMode::Update);
        let mut pauses = PAUSES.into_iter();
        let mut is_first = true;
        loop {
            let error = match self.put_once(&path, &bytes, condition.clone()).await {
                Ok(Some(version)) => {
                    return Replaced::Done(Committed { manifest: next, version: Some(version) });
                }
                // A store also says this of a race that nobody won.
                Ok(None) => Error::new(
                    ErrorKind::Unavailable,
                    "the object store keeps refusing its `manifest`",
                ),
                Err(error) if is_refusal(&error) && is_first => return Replaced::Refused(error),
                // It says nothing of the earlier request, and callers take `Full` for "unchanged".
                Err(error) if is_refusal(&error) => error.with_kind(ErrorKind::Unavailable),
                Err(error) => error,
            };
            match self.manifest().await {
                Ok(found) if found.manifest.id == next.id => return Replaced::Done(found),
                Ok(found) if found.manifest.id != base.manifest.id => {
                    return Replaced::Overtaken(found);
                }
                Ok(_) => {}
                Err(unread) => return Replaced::Unknown(unread),
            }
            // The first request may still be on its way. Of two with one condition, one succeeds.
            let Some(pause) = pauses.next() else { return Replaced::Unknown(error) };
            tokio::time::sleep(pause).await;
            is_first = false;
        }
    }

    /// Fails unless the store refuses two writes whose conditions are false. They go to an object
    /// of no value, and are just as false while other servers try the same. Returns what it has
    /// left there.
    pub async fn check_conditions(&self) -> Result<Bytes> {
        let path = self.path(PROBE);
        let fresh = || Bytes::from(format!("{:016x}", random()));
        let stale = self.put(&path, &fresh(), PutMode::Overwrite).await?.ok_or_else(contested)?;
        let left = fresh();
        self.put(&path, &left, PutMode::Overwrite).await?.ok_or_else(contested)?;
        for (condition, name) in
            [(PutMode::Create, "If-None-Match"), (PutMode::Update(stale), "If-Match")]
        {
            if self.put(&path, &fresh(), condition).await?.is_some() {
                let message = format!(
                    "the object store ignores {name} on writes, so two servers could undo each other's saves"
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        }
        Ok(left)
    }

    /// What the last [`Self::check_conditions`] of any server has left.
    pub async fn probe(&self) -> Result<Bytes> {
        Ok(self.get(&self.path(PROBE), None).await?.map(|(bytes, _)| bytes).unwrap_or_default())
    }
}

// Blobs.
impl Bucket {
    pub async fn upload(&self, blob: Blob, bytes: &Bytes) -> Result<()> {
        self.put(&self.path_of(blob), bytes, PutMode::Overwrite).await?.ok_or_else(contested)?;
        Ok(())
    }

    /// `range` must not be empty. `None` stands for all of it.
    pub async fn download(&self, blob: Blob, range: Option<Range<u64>>) -> Result<Option<Bytes>> {
        Ok(self.get(&self.path_of(blob), range).await?.map(|(bytes, _)| bytes))
    }

    pub async fn delete(&self, blob: Blob) -> Result<()> {
        match self.store.delete(&self.path_of(blob)).await {
            Ok(()) | Err(StoreError::NotFound { .. }) => Ok(()),
            Err(error) => Err(without_secrets("delete from", &error)),
        }
    }

    pub async fn blobs(&self) -> Result<Vec<Blob>> {
        let folder = self.path(BLOBS);
        let listing = patiently(|| async {
            let listing = self.store.list_with_delimiter(Some(&folder)).await;
            listing.map_err(|error| without_secrets("list", &error))
        });
        let mut blobs = Vec::new();
        for object in listing.await?.objects {
            blobs.extend(object.location.filename().and_then(Blob::named));
        }
        Ok(blobs)
    }

    fn path_of(&self, blob: Blob) -> Path {
        self.path(BLOBS).join(blob.to_string())
    }
}

// Any object.
impl Bucket {
    fn path(&self, name: &str) -> Path {
        self.folder.clone().join(name)
    }

    async fn get(
        &self,
        path: &Path,
        range: Option<Range<u64>>,
    ) -> Result<Option<(Bytes, UpdateVersion)>> {
        let failed = |error| without_secrets("download from", &error);
        patiently(|| async {
            let options =
                GetOptions { range: range.clone().map(Into::into), ..GetOptions::default() };
            let found = match self.store.get_opts(path, options).await {
                Err(StoreError::NotFound { .. }) => return Ok(None),
                found => found.map_err(failed)?,
            };
            let version = UpdateVersion {
                e_tag: found.meta.e_tag.clone(),
                version: found.meta.version.clone(),
            };
            Ok(Some((found.bytes().await.map_err(failed)?, version)))
        })
        .await
    }

    async fn put(
        &self,
        path: &Path,
        bytes: &Bytes,
        mode: PutMode,
    ) -> Result<Option<UpdateVersion>> {
        patiently(|| self.put_once(path, bytes, mode.clone())).await
    }

    /// `None` if the condition is false.
    async fn put_once(
        &self,
        path: &Path,
        bytes: &Bytes,
        mode: PutMode,
    ) -> Result<Option<UpdateVersion>> {
        match self.store.put_opts(path, bytes.clone().into(), mode.into()).await {
            Ok(written) => Ok(Some(written.into())),
            Err(StoreError::Precondition { .. } | StoreError::AlreadyExists { .. }) => Ok(None),
            Err(error) if is_not_implemented(&error) => Err(Error::new(
                ErrorKind::Unsupported,
                "the object store has no conditional writes",
            )),
            Err(error) => Err(without_secrets("upload to", &error)),
        }
    }
}

/// Repeats a request that does no harm if it arrives twice.
async fn patiently<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
    for pause in PAUSES {
        match request().await {
            Err(error) if error.kind() == ErrorKind::Unavailable => tokio::time::sleep(pause).await,
            outcome => return outcome,
        }
    }
    request().await
}

/// Whether the store has answered that it did not write.
fn is_refusal(error: &Error) -> bool {
    use ErrorKind::{Denied, Full, Limit, Unsupported};
    matches!(error.kind(), Denied | Full | Limit | Unsupported)
}

pub(super) fn contested() -> Error {
    Error::new(ErrorKind::Unavailable, "another server keeps changing the object store")
}
