//! Steam Cloud. Its calls answer with a bare yes or no, which is turned into errors here.

#[cfg(feature = "steam")]
mod client;
#[cfg(test)]
mod tests;

use std::ffi::{CStr, CString};
use std::sync::Arc;

use bytes::Bytes;
#[cfg(feature = "steam")]
pub use client::SteamProvider;

use crate::cloud::{Provider, Quota};
use crate::storage::{Availability, Entry, Pending, Shareable, Status};
use crate::{Error, ErrorKind, Result};

/// `k_unMaxCloudFileChunkSize`.
const MAX_FILE_BYTES: usize = 100 << 20;

/// The part of `ISteamRemoteStorage` in use, so that a stand-in can take its place.
trait RemoteStorage: Shareable + 'static {
    fn account(&self) -> Arc<str>;
    /// Whether the player has left Steam Cloud on, for the account and for the game.
    fn is_enabled(&self) -> bool;
    fn files(&self) -> Option<Vec<Entry>>;
    /// `None` if there is no such file.
    fn size(&self, name: &CStr) -> Option<usize>;
    /// Returns how many bytes were read, which is 0 on failure.
    fn read(&self, name: &CStr, buffer: &mut [u8]) -> usize;
    fn write(&self, name: &CStr, bytes: &[u8]) -> bool;
    /// Also `false` if there was no such file.
    fn remove(&self, name: &CStr) -> bool;
    fn room(&self) -> Option<Quota>;
}

impl<S: RemoteStorage> Provider for S {
    fn list(&self) -> Pending<'_, Vec<Entry>> {
        Box::pin(async { self.files().ok_or_else(|| failed("list its files")) })
    }

    fn download<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        Box::pin(async {
            let name = c_name(name)?;
            let Some(size) = self.size(&name) else { return Ok(None) };
            let mut bytes = vec![0; size];
            if self.read(&name, &mut bytes) != size {
                return Err(failed("read the file"));
            }
            Ok(Some(bytes.into()))
        })
    }

    fn upload<'a>(&'a self, name: &'a str, bytes: Bytes) -> Pending<'a, ()> {
        Box::pin(async move {
            let size = bytes.len();
            if size > MAX_FILE_BYTES {
                let message = format!("the save has {size} bytes; Steam takes at most 100 MiB");
                return Err(Error::new(ErrorKind::Limit, message));
            }
            if self.write(&c_name(name)?, &bytes) {
                return Ok(());
            }
            Err(match self.room() {
                Some(Quota { available, .. }) if available < size as u64 => Error::new(
                    ErrorKind::Full,
                    format_args!("the save has {size} bytes; Steam Cloud has {available} free"),
                ),
                _ => {
                    failed("write the file; the game's limit on the number of files may be used up")
                }
            })
        })
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        Box::pin(async {
            let name = c_name(name)?;
            let is_gone = self.remove(&name) || self.size(&name).is_none();
            is_gone.then_some(()).ok_or_else(|| failed("delete the file"))
        })
    }

    fn quota(&self) -> Pending<'_, Option<Quota>> {
        Box::pin(async { Ok(self.room()) })
    }

    fn status(&self) -> Status {
        let availability =
            if self.is_enabled() { Availability::Ready } else { Availability::Unavailable };
        Status { availability, account: Some(self.account()) }
    }
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|error| Error::new(ErrorKind::InvalidName, error))
}

fn failed(what: &str) -> Error {
    Error::new(ErrorKind::Io, format_args!("Steam could not {what}"))
}
