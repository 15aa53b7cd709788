//! The calls into the Steam client.
//!
//! The safe wrappers of `steamworks` block, drop the result of a write, report a failed
//! listing as an empty one and have no quota, so these go through its raw bindings.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use steamworks::{Callback, Client, sys};
use sys::{
    RemoteStorageFileReadAsyncComplete_t as ReadResult,
    RemoteStorageFileWriteAsyncComplete_t as WriteResult,
};

use super::api::{Answer, Call, RemoteStorage, Switch};
use crate::cloud::Quota;
use crate::storage::Entry;

/// `RemoteStorageLocalFileChange_t`, which `steamworks` does not wrap.
struct LocalFileChange;

// SAFETY: the id is that callback's, and nothing is read from its data.
unsafe impl Callback for LocalFileChange {
    const ID: i32 = sys::RemoteStorageLocalFileChange_t_k_iCallback as i32;

    unsafe fn from_raw(_: *mut c_void) -> Self {
        Self
    }
}

/// A count of Steam's announcements that it has changed files under the running game.
pub(super) fn count_file_changes(client: &Client) -> Arc<AtomicU64> {
    // `steamworks` keeps one handler for each kind of callback, and dropping any handle
    // removes it. So all providers share one count, and no handle is dropped.
    static COUNT: LazyLock<Arc<AtomicU64>> = LazyLock::new(Arc::default);
    std::mem::forget(client.register_callback(|LocalFileChange| {
        COUNT.fetch_add(1, Ordering::Relaxed);
    }));
    COUNT.clone()
}

/// Holding a `Client` keeps Steam's API from shutting down, and so its interfaces valid.
pub(super) struct SteamClient(pub Client);

impl SteamClient {
    fn storage(&self) -> *mut sys::ISteamRemoteStorage {
        // SAFETY: a `Client` exists only while the API is initialised.
        unsafe { sys::SteamAPI_SteamRemoteStorage_v016() }
    }

    fn utils(&self) -> *mut sys::ISteamUtils {
        // SAFETY: as in `storage`.
        unsafe { sys::SteamAPI_SteamUtils_v010() }
    }

    /// The answer to `call`, whose result is the struct `kind` of `N` bytes with an `EResult`
    /// at `offset`. It is read as bytes, since a newer Steam may give a code that the
    /// bindings' enum lacks.
    fn answer<const N: usize>(&self, call: Call, kind: i32, offset: usize) -> Option<Answer> {
        const OK: i32 = sys::EResult::k_EResultOK as i32;
        const LIMIT_EXCEEDED: i32 = sys::EResult::k_EResultLimitExceeded as i32;
        const DISK_FULL: i32 = sys::EResult::k_EResultDiskFull as i32;

        if self.is_under_way(call) {
            return None;
        }
        let (mut result, mut has_failed) = ([0u8; N], false);
        // SAFETY: the interface is valid, Steam copies at most `N` bytes to `result`, and
        // both outlive the call.
        let is_there = unsafe {
            let get = sys::SteamAPI_ISteamUtils_GetAPICallResult;
            get(self.utils(), call.0, result.as_mut_ptr().cast(), N as i32, kind, &mut has_failed)
        };
        if !is_there || has_failed {
            return Some(Answer::Taken);
        }
        Some(match bytemuck::pod_read_unaligned(&result[offset..offset + size_of::<i32>()]) {
            OK => Answer::Done,
            LIMIT_EXCEEDED | DISK_FULL => Answer::NoRoom,
            code => Answer::Failed(code),
        })
    }

    fn file_at(&self, index: i32) -> Option<Entry> {
        let mut size = 0;
        // SAFETY: the interface is valid and `size` outlives the call.
        let name = unsafe {
            sys::SteamAPI_ISteamRemoteStorage_GetFileNameAndSize(self.storage(), index, &mut size)
        };
        if name.is_null() {
            return None;
        }
        // SAFETY: the name is a C string, and is copied before the next call into Steam.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
        // Steam's answer for an index that is no longer there.
        if name.is_empty() {
            return None;
        }
        Some(Entry { name, size: size.try_into().ok()? })
    }
}

/// `k_uAPICallInvalid` is 0.
fn started(handle: sys::SteamAPICall_t) -> Option<Call> {
    (handle != 0).then_some(Call(handle))
}

impl RemoteStorage for SteamClient {
    fn switch(&self) -> Switch {
        let storage = self.0.remote_storage();
        if storage.is_cloud_enabled_for_account() && storage.is_cloud_enabled_for_app() {
            return Switch::On;
        }
        // SAFETY: it takes nothing, and may be called at any time.
        if unsafe { sys::SteamAPI_IsSteamRunning() } { Switch::Off } else { Switch::SteamIsGone }
    }

    fn room(&self) -> Option<Quota> {
        let (mut total, mut available) = (0, 0);
        // SAFETY: the interface is valid and both numbers outlive the call.
        let is_known = unsafe {
            sys::SteamAPI_ISteamRemoteStorage_GetQuota(self.storage(), &mut total, &mut available)
        };
        is_known.then_some(Quota { total, available })
    }

    fn files(&self) -> Option<Vec<Entry>> {
        // SAFETY: the interface is valid.
        let count = unsafe { sys::SteamAPI_ISteamRemoteStorage_GetFileCount(self.storage()) };
        if count < 0 {
            return None;
        }
        (0..count).map(|index| self.file_at(index)).collect()
    }

    fn size(&self, name: &CStr) -> Option<usize> {
        let (steam, name) = (self.storage(), name.as_ptr());
        // SAFETY: the interface is valid and `name` is a C string that outlives the call.
        if !unsafe { sys::SteamAPI_ISteamRemoteStorage_FileExists(steam, name) } {
            return None;
        }
        // SAFETY: as above.
        unsafe { sys::SteamAPI_ISteamRemoteStorage_GetFileSize(steam, name) }.try_into().ok()
    }

    fn remove(&self, name: &CStr) -> bool {
        // SAFETY: as in `size`.
        unsafe { sys::SteamAPI_ISteamRemoteStorage_FileDelete(self.storage(), name.as_ptr()) }
    }

    fn start_read(&self, name: &CStr, len: usize) -> Option<Call> {
        let (steam, name, len) = (self.storage(), name.as_ptr(), len.try_into().ok()?);
        // SAFETY: as in `size`.
        started(unsafe { sys::SteamAPI_ISteamRemoteStorage_FileReadAsync(steam, name, 0, len) })
    }

    fn read_answer(&self, call: Call) -> Option<Answer> {
        let kind = sys::RemoteStorageFileReadAsyncComplete_t_k_iCallback as i32;
        self.answer::<{ size_of::<ReadResult>() }>(call, kind, offset_of!(ReadResult, m_eResult))
    }

    fn finish_read(&self, call: Call, buffer: &mut [u8]) -> bool {
        let Ok(len) = buffer.len().try_into() else { return false };
        let (steam, data) = (self.storage(), buffer.as_mut_ptr().cast());
        // SAFETY: the interface is valid, and Steam writes at most `len` bytes to the buffer.
        unsafe { sys::SteamAPI_ISteamRemoteStorage_FileReadAsyncComplete(steam, call.0, data, len) }
    }

    fn start_write(&self, name: &CStr, bytes: &[u8]) -> Option<Call> {
        let (steam, name) = (self.storage(), name.as_ptr());
        let (data, len) = (bytes.as_ptr().cast(), bytes.len().try_into().ok()?);
        // SAFETY: as in `size`. Steam passes the `len` bytes on to its own process before
        // it returns.
        started(unsafe { sys::SteamAPI_ISteamRemoteStorage_FileWriteAsync(steam, name, data, len) })
    }

    fn write_answer(&self, call: Call) -> Option<Answer> {
        let kind = sys::RemoteStorageFileWriteAsyncComplete_t_k_iCallback as i32;
        self.answer::<{ size_of::<WriteResult>() }>(call, kind, offset_of!(WriteResult, m_eResult))
    }

    fn is_under_way(&self, call: Call) -> bool {
        let mut has_failed = false;
        // SAFETY: the interface is valid and `has_failed` outlives the call.
        let is_completed = unsafe {
            sys::SteamAPI_ISteamUtils_IsAPICallCompleted(self.utils(), call.0, &mut has_failed)
        };
        if is_completed || has_failed {
            return false;
        }
        // A call whose answer was taken no longer exists, and so will never be completed.
        // SAFETY: the interface is valid.
        let reason =
            unsafe { sys::SteamAPI_ISteamUtils_GetAPICallFailureReason(self.utils(), call.0) };
        reason != sys::ESteamAPICallFailure::k_ESteamAPICallFailureInvalidHandle
    }

    fn read_blocking(&self, name: &CStr, buffer: &mut [u8]) -> bool {
        let Ok(len) = buffer.len().try_into() else { return false };
        let (steam, data) = (self.storage(), buffer.as_mut_ptr().cast());
        // SAFETY: as in `size`, and Steam writes at most `len` bytes to the buffer.
        unsafe {
            sys::SteamAPI_ISteamRemoteStorage_FileRead(steam, name.as_ptr(), data, len) == len
        }
    }

    fn write_blocking(&self, name: &CStr, bytes: &[u8]) -> bool {
        let Ok(len) = bytes.len().try_into() else { return false };
        let (steam, data) = (self.storage(), bytes.as_ptr().cast());
        // SAFETY: as in `size`, and Steam reads `len` bytes from the slice.
        unsafe { sys::SteamAPI_ISteamRemoteStorage_FileWrite(steam, name.as_ptr(), data, len) }
    }

    fn release_thread_memory(&self) {
        // SAFETY: no string that Steam gave this thread is still held.
        unsafe { sys::SteamAPI_ReleaseCurrentThreadMemory() }
    }
}
