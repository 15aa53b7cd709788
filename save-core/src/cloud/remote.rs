//! The provider, held to one account for the length of a sync.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;

use super::{Cloud, Quota};
use crate::storage::{Availability, Entry, Pending};
use crate::{Error, ErrorKind, Result};

pub(super) struct Remote<'a> {
    pub cloud: &'a Cloud,
    /// Whose saves are being synced.
    pub account: Option<Arc<str>>,
}

impl Remote<'_> {
    pub async fn list(&self) -> Result<Vec<Entry>> {
        self.request(|| self.cloud.provider.list()).await
    }

    pub async fn download(&self, name: &str) -> Result<Option<Bytes>> {
        self.request(|| self.cloud.provider.download(name)).await
    }

    pub async fn upload(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.request(|| self.cloud.provider.upload(name, bytes)).await
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        self.request(|| self.cloud.provider.delete(name)).await
    }

    pub async fn quota(&self) -> Result<Option<Quota>> {
        self.request(|| self.cloud.provider.quota()).await
    }

    /// Checks afterwards too, as the answer may already be the next player's.
    async fn request<'a, T>(&self, request: impl FnOnce() -> Pending<'a, T>) -> Result<T> {
        self.check()?;
        let answer = request().await;
        self.check().and(answer)
    }

    fn check(&self) -> Result<()> {
        let status = self.cloud.provider.status();
        if status.availability != Availability::Ready {
            Err(Error::new(ErrorKind::Unavailable, "the cloud is off or cannot be reached"))
        } else if status.account != self.account || self.cloud.stopped.load(Ordering::SeqCst) {
            Err(Error::new(ErrorKind::ProfileChanged, "the cloud serves another account now"))
        } else {
            Ok(())
        }
    }
}
