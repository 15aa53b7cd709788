//! A [`Storage`] that lives in an object store, and that one server at a time may change.
//!
//! A store can make a write depend only on the object that it replaces, and a deletion on nothing.
//! So all that can change is in one object, the `manifest`, which maps keys to blobs that never do.
//! Every change, and every takeover, replaces it on the condition that it is still the one that the
//! writer knows. That one request both checks that the server is the owner and commits.
//!
//! `bucket` makes the requests, and `server` knows whose the manifest is and which blobs can go.

mod bucket;
mod manifest;
mod server;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bucket::{Bucket, contested};
use bytes::Bytes;
use manifest::{Blob, File, Manifest};
use server::{Role, Server, taken_over};

use super::ObjectStoreProvider;
use crate::storage::{Entry, Expect, Ownership, Pending, Prefix, Storage, Stored};
use crate::{Error, ErrorKind, Result};

/// How often a read starts over because its key was written meanwhile.
const MAX_REREADS: usize = 16;

/// Storage in a folder of S3 or another object store, for a server without a disk.
///
/// Its first operation, even a read, takes the folder over. From then on the server that had it can
/// neither change it nor delete anything that it needs, and gets [`ErrorKind::TakenOver`]. A store
/// that ignores conditional writes is refused with [`ErrorKind::Unsupported`].
///
/// ```
/// use save_hecs::cloud::object_store::memory::InMemory;
/// use save_hecs::cloud::{ObjectStorage, ObjectStoreProvider};
/// use save_hecs::{ErrorKind, Slots, Snapshot};
///
/// // A real server calls `ObjectStoreProvider::s3`.
/// let bucket = std::sync::Arc::new(InMemory::new());
/// let first = Slots::new(ObjectStorage::new(ObjectStoreProvider::new(bucket.clone(), "eu-1")?));
/// first.save("world", &Snapshot::default())?;
///
/// let second = Slots::new(ObjectStorage::new(ObjectStoreProvider::new(bucket, "eu-1")?));
/// second.load("world")?;
/// let error = first.save("world", &Snapshot::default()).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::TakenOver);
/// # Ok::<(), save_hecs::Error>(())
/// ```
pub struct ObjectStorage {
    /// For its runtime.
    provider: ObjectStoreProvider,
    server: Arc<Server>,
}

impl ObjectStorage {
    /// The storage in the folder of `provider`. Makes no request.
    pub fn new(provider: ObjectStoreProvider) -> Self {
        Self::in_role(provider, Role::Unclaimed)
    }

    /// [`Self::new`] for a tool or a spare server, which leaves the running one alone. It reads what
    /// that has committed, and its writes fail until [`Storage::take_over`] is called.
    pub fn standby(provider: ObjectStoreProvider) -> Self {
        Self::in_role(provider, Role::Reader)
    }

    fn in_role(provider: ObjectStoreProvider, role: Role) -> Self {
        let bucket = Bucket { store: provider.store.clone(), folder: provider.folder.clone() };
        Self { provider, server: Arc::new(Server::new(bucket, role)) }
    }

    /// An operation that has begun runs to its end even if its caller stops waiting, so none leaves
    /// a commit half noted.
    fn run<T, F>(&self, operation: impl FnOnce(Arc<Server>) -> F) -> Pending<'_, T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.provider.run(operation(self.server.clone()))
    }

    fn read_part(&self, key: &str, range: Range<u64>) -> Pending<'_, Option<(File, Bytes)>> {
        let key = key.to_owned();
        self.run(|server| async move { read(&server, &key, range).await })
    }
}

impl Storage for ObjectStorage {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        Box::pin(async move {
            let found = self.read_part(key, 0..u64::MAX).await?;
            Ok(found.map(|(file, bytes)| Stored { bytes, tag: file.blob.tag() }))
        })
    }

    fn read_prefix<'a>(&'a self, key: &'a str, len: usize) -> Pending<'a, Option<Prefix>> {
        Box::pin(async move {
            let found = self.read_part(key, 0..len as u64).await?;
            Ok(found.map(|(file, bytes)| Prefix { bytes, size: file.size }))
        })
    }

    fn read_range<'a>(&'a self, key: &'a str, range: Range<u64>) -> Pending<'a, Option<Bytes>> {
        Box::pin(async move { Ok(self.read_part(key, range).await?.map(|(_, bytes)| bytes)) })
    }

    fn can_block(&self) -> bool {
        true
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        let key = key.to_owned();
        self.run(|server| async move { write(&server, key, bytes, expect).await })
    }

    fn copy<'a>(&'a self, from: &'a str, value: &'a Stored, to: &'a str) -> Pending<'a, ()> {
        let (from, value, to) = (from.to_owned(), value.clone(), to.to_owned());
        self.run(|server| async move { copy(&server, &from, value, to).await })
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        let key = key.to_owned();
        self.run(|server| async move {
            let edit = |next: &mut Manifest| {
                check(&expect, next, &key)?;
                Ok(next.files.remove(&key).is_some())
            };
            server.change(None, edit).await
        })
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        Box::pin(async move {
            let current = self.run(|server| async move { server.current().await }).await?;
            let files = current.manifest.files.iter();
            Ok(match folder.strip_suffix(Entry::STAMPS) {
                Some(folder) => Entry::within(folder, files.map(|(key, file)| (key, file.stamp))),
                None => Entry::within(folder, files.map(|(key, file)| (key, file.size))),
            })
        })
    }

    fn start(&self) -> Pending<'_, ()> {
        self.run(|server| async move { server.current().await.map(drop) })
    }

    fn ownership(&self) -> Ownership {
        if self.server.is_reader() { Ownership::Lost } else { Ownership::Held }
    }

    fn release(&self) -> Pending<'_, ()> {
        self.run(|server| async move {
            server.release().await;
            Ok(())
        })
    }

    fn take_over(&self) -> Pending<'_, ()> {
        self.run(|server| async move { server.take_over().await })
    }
}

async fn read(server: &Server, key: &str, range: Range<u64>) -> Result<Option<(File, Bytes)>> {
    let mut current = server.current().await?;
    for _ in 0..MAX_REREADS {
        let Some(&file) = current.manifest.files.get(key) else { return Ok(None) };
        let range = range.start..range.end.min(file.size);
        if range.is_empty() {
            return Ok(Some((file, Bytes::new())));
        }
        let len = range.end - range.start;
        match server.bucket.download(file.blob, (len < file.size).then_some(range)).await? {
            Some(bytes) if bytes.len() as u64 == len => return Ok(Some((file, bytes))),
            Some(_) => {
                return Err(damaged(key, file, "has another length than it was written with"));
            }
            None => {}
        }
        // The key has been written since, here or by a new owner, and the old blob deleted.
        current = server.refresh(&current.manifest).await?;
        if current.manifest.files.get(key).is_some_and(|now| now.blob == file.blob) {
            return Err(damaged(key, file, "is gone"));
        }
    }
    Err(contested())
}

async fn write(server: &Server, key: String, bytes: Bytes, expect: Expect) -> Result<()> {
    let blob = Blob::new(server.owned().await?.ok_or_else(taken_over)?.manifest.epoch);
    let uploaded = server.bucket.upload(blob, &bytes).await;
    // Also after a failed upload, which may have left the blob there to be deleted.
    let edit = |next: &mut Manifest| {
        uploaded?;
        // The saves were lost and taken back during the upload, which made the blob an orphan.
        if next.epoch != blob.epoch {
            return Err(taken_over());
        }
        check(&expect, next, &key)?;
        next.files.insert(key, File { blob, size: bytes.len() as u64, stamp: next.serial });
        Ok(true)
    };
    server.change(Some(blob), edit).await
}

async fn copy(server: &Server, from: &str, value: Stored, to: String) -> Result<()> {
    let mut is_shared = false;
    let edit = |next: &mut Manifest| {
        check(&Expect::Absent, next, &to)?;
        if let Some(&file) = next.files.get(from).filter(|file| file.blob.tag() == value.tag) {
            next.files.insert(to.clone(), File { stamp: next.serial, ..file });
            is_shared = true;
        }
        Ok(is_shared)
    };
    server.change(None, edit).await?;
    if is_shared { Ok(()) } else { write(server, to, value.bytes, Expect::Absent).await }
}

fn check(expect: &Expect, manifest: &Manifest, key: &str) -> Result<()> {
    expect.check(manifest.files.get(key).map(|file| file.blob.tag()).as_ref())
}

fn damaged(key: &str, file: File, how: &str) -> Error {
    Error::new(
        ErrorKind::Corrupt,
        format_args!("`blobs/{}`, which holds {key:?}, {how}", file.blob),
    )
}

impl fmt::Debug for ObjectStorage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ObjectStorage")
            .field("folder", &self.provider.folder)
            .finish_non_exhaustive()
    }
}
