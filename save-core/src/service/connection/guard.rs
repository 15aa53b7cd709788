//! Keeps the work of one account away from the saves of the next.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use bytes::Bytes;

use crate::storage::{
    Announcement, Entry, Expect, Ownership, Pending, Prefix, Status, Storage, Stored,
};
use crate::{Error, ErrorKind, Result};

pub(crate) fn profile_changed() -> Error {
    Error::new(ErrorKind::ProfileChanged, "the player's account or profile has changed")
}

pub(crate) fn unavailable() -> Error {
    Error::new(ErrorKind::Unavailable, "the storage cannot be reached")
}

/// A storage that works only while the player is the one it was made for.
pub(crate) struct Guard {
    storage: Arc<dyn Storage>,
    /// Whom the backend served then.
    pub account: Option<Arc<str>>,
    /// Put in front of every key: empty, or an account's folder.
    folder: String,
    revoked: AtomicBool,
}

impl Guard {
    pub fn new(storage: Arc<dyn Storage>, folder: String) -> Self {
        Self { account: storage.status().account, storage, folder, revoked: AtomicBool::new(false) }
    }

    pub fn revoke(&self) {
        self.revoked.store(true, Ordering::SeqCst);
    }

    pub fn serves_another(&self, status: &Status) -> bool {
        status.serves_another_than(self.account.as_deref())
    }

    /// Asks the backend itself, as it may have switched since the last frame.
    fn check(&self) -> Result<()> {
        if self.revoked.load(Ordering::SeqCst) {
            return Err(profile_changed());
        }
        self.storage.status().check(self.account.as_deref(), "the storage")
    }

    /// Checks afterwards too: the answer may already be the next player's.
    async fn look<T>(&self, operation: impl Future<Output = Result<T>>) -> Result<T> {
        self.check()?;
        let found = operation.await;
        self.check().and(found)
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.folder)
    }
}

impl Storage for Guard {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        Box::pin(self.look(async move { self.storage.read(&self.key(key)).await }))
    }

    fn read_prefix<'a>(&'a self, key: &'a str, len: usize) -> Pending<'a, Option<Prefix>> {
        Box::pin(self.look(async move { self.storage.read_prefix(&self.key(key), len).await }))
    }

    fn read_range<'a>(&'a self, key: &'a str, range: Range<u64>) -> Pending<'a, Option<Bytes>> {
        // Only a world reads like this, for its own stored scenes and against their checksums. It
        // must still get those when it is carried over to another profile.
        Box::pin(async move { self.storage.read_range(&self.key(key), range).await })
    }

    fn can_block(&self) -> bool {
        self.storage.can_block()
    }

    fn announce(&self, topic: u64) -> Result<Announcement> {
        self.storage.announce(topic)
    }

    fn is_announced_by_others(&self, topic: u64) -> Result<bool> {
        self.storage.is_announced_by_others(topic)
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        Box::pin(self.look(async move { self.storage.list(&self.key(folder)).await }))
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move {
            self.check()?;
            self.storage.write(&self.key(key), bytes, expect).await
        })
    }

    fn copy<'a>(&'a self, from: &'a str, value: &'a Stored, to: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            self.check()?;
            self.storage.copy(&self.key(from), value, &self.key(to)).await
        })
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move {
            self.check()?;
            self.storage.remove(&self.key(key), expect).await
        })
    }

    fn discard<'a>(&'a self, key: &'a str) -> Pending<'a, ()> {
        Box::pin(async move {
            self.check()?;
            self.storage.discard(&self.key(key)).await
        })
    }

    fn start(&self) -> Pending<'_, ()> {
        self.storage.start()
    }

    fn status(&self) -> Status {
        self.storage.status()
    }

    fn free_bytes(&self) -> Option<i64> {
        self.storage.free_bytes()
    }

    fn ownership(&self) -> Ownership {
        self.storage.ownership()
    }

    fn release(&self) -> Pending<'_, ()> {
        self.storage.release()
    }

    fn take_over(&self) -> Pending<'_, ()> {
        self.storage.take_over()
    }

    fn may_not_last(&self) -> bool {
        self.storage.may_not_last()
    }

    fn location(&self) -> Option<u64> {
        self.storage.location()
    }

    fn now(&self) -> SystemTime {
        self.storage.now()
    }

    fn random(&self) -> u64 {
        self.storage.random()
    }

    #[allow(clippy::arc_with_non_send_sync, reason = "it is both, except on wasm")]
    fn for_closing_page(&self) -> Option<Arc<dyn Storage>> {
        Some(Arc::new(Self::new(self.storage.for_closing_page()?, self.folder.clone())))
    }
}
