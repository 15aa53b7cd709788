//! The calls into the Steam client.
//!
//! The safe wrappers of `steamworks` drop the result of a write, report a failed listing
//! as an empty one and have no quota, so these go through its raw bindings.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use steamworks::{Client, sys};

use super::RemoteStorage;
use crate::cloud::{Quota, lock};
use crate::storage::Entry;

/// Asking Steam is a call into another process, which is too much for every frame.
const ASK_EVERY: Duration = Duration::from_secs(1);

/// Steam Cloud, for the player who is signed in.
///
/// It reads and writes the Steam client's copy of the files, which Steam exchanges with
/// its servers. Leave Auto-Cloud off for the save folder.
pub struct SteamProvider {
    client: Client,
    account: Arc<str>,
    /// When Steam last said whether the cloud is on, and what.
    enabled: Mutex<Option<(Instant, bool)>>,
}

impl SteamProvider {
    /// Uses the game's Steam client.
    pub fn new(client: &Client) -> Self {
        let account = client.user().steam_id().raw().to_string().into();
        Self { client: client.clone(), account, enabled: Mutex::default() }
    }

    /// Valid while `self.client` lives, since that keeps the Steam API from shutting down.
    fn interface(&self) -> *mut sys::ISteamRemoteStorage {
        // SAFETY: a `Client` exists only while the Steam API is initialised.
        unsafe { sys::SteamAPI_SteamRemoteStorage_v016() }
    }
}

impl RemoteStorage for SteamProvider {
    fn account(&self) -> Arc<str> {
        self.account.clone()
    }

    fn is_enabled(&self) -> bool {
        let ask = || {
            let storage = self.client.remote_storage();
            let is_on =
                storage.is_cloud_enabled_for_account() && storage.is_cloud_enabled_for_app();
            (Instant::now(), is_on)
        };
        let mut enabled = lock(&self.enabled);
        enabled.take_if(|(asked, _)| asked.elapsed() > ASK_EVERY);
        enabled.get_or_insert_with(ask).1
    }

    fn files(&self) -> Option<Vec<Entry>> {
        // SAFETY: the interface is valid.
        let count = unsafe { sys::SteamAPI_ISteamRemoteStorage_GetFileCount(self.interface()) };
        let file = |index| {
            let mut size = 0;
            // SAFETY: the interface is valid and `size` outlives the call. The name is null
            // or a C string, which is copied before the next call into Steam.
            let name = unsafe {
                let get = sys::SteamAPI_ISteamRemoteStorage_GetFileNameAndSize;
                let name = get(self.interface(), index, &mut size);
                (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
            };
            Some(Entry { name: name?, size: size.try_into().ok()? })
        };
        (count >= 0).then(|| (0..count).map(file).collect())?
    }

    fn size(&self, name: &CStr) -> Option<usize> {
        let (steam, name) = (self.interface(), name.as_ptr());
        // SAFETY: the interface is valid and `name` is a C string that outlives the calls.
        let size = unsafe {
            sys::SteamAPI_ISteamRemoteStorage_FileExists(steam, name)
                .then(|| sys::SteamAPI_ISteamRemoteStorage_GetFileSize(steam, name))
        };
        size?.try_into().ok()
    }

    fn read(&self, name: &CStr, buffer: &mut [u8]) -> usize {
        let Ok(len) = buffer.len().try_into() else { return 0 };
        let (steam, data) = (self.interface(), buffer.as_mut_ptr().cast());
        // SAFETY: as in `size`, and Steam writes at most `len` bytes to the buffer.
        let read =
            unsafe { sys::SteamAPI_ISteamRemoteStorage_FileRead(steam, name.as_ptr(), data, len) };
        read.try_into().unwrap_or(0)
    }

    fn write(&self, name: &CStr, bytes: &[u8]) -> bool {
        let Ok(len) = bytes.len().try_into() else { return false };
        let (steam, data) = (self.interface(), bytes.as_ptr().cast());
        // SAFETY: as in `size`, and Steam reads `len` bytes from the slice.
        unsafe { sys::SteamAPI_ISteamRemoteStorage_FileWrite(steam, name.as_ptr(), data, len) }
    }

    fn remove(&self, name: &CStr) -> bool {
        // SAFETY: as in `size`.
        unsafe { sys::SteamAPI_ISteamRemoteStorage_FileDelete(self.interface(), name.as_ptr()) }
    }

    fn room(&self) -> Option<Quota> {
        let (mut total, mut available) = (0, 0);
        // SAFETY: the interface is valid and both numbers outlive the call.
        let known = unsafe {
            sys::SteamAPI_ISteamRemoteStorage_GetQuota(self.interface(), &mut total, &mut available)
        };
        known.then_some(Quota { total, available })
    }
}

impl fmt::Debug for SteamProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SteamProvider").finish_non_exhaustive()
    }
}
