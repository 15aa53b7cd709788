//! The part of Steam's API that is in use, so that a stand-in can take its place.

use std::ffi::CStr;

use crate::cloud::Quota;
use crate::storage::Entry;

/// The handle of an asynchronous call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call(pub u64);

/// How an asynchronous call ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Answer {
    Done,
    NoRoom,
    /// With Steam's `EResult`.
    Failed(i32),
    /// Steam gives an answer out once, and the game's `run_callbacks` was first.
    Taken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Switch {
    On,
    /// The player has switched the cloud off, for the account or for the game.
    Off,
    SteamIsGone,
}

/// `ISteamRemoteStorage`. Every method is a call into the Steam client's process.
pub(super) trait RemoteStorage: Send + 'static {
    fn switch(&self) -> Switch;
    fn room(&self) -> Option<Quota>;
    fn files(&self) -> Option<Vec<Entry>>;
    /// `None` if there is no such file.
    fn size(&self, name: &CStr) -> Option<usize>;
    /// Also `false` if there was no such file.
    fn remove(&self, name: &CStr) -> bool;

    /// `None` if Steam refuses, as it does while another read of the file is under way.
    fn start_read(&self, name: &CStr, len: usize) -> Option<Call>;
    /// `None` while the read is under way.
    fn read_answer(&self, call: Call) -> Option<Answer>;
    /// Fills `buffer` with what was read. Allowed only after [`Answer::Done`].
    fn finish_read(&self, call: Call, buffer: &mut [u8]) -> bool;
    /// `None` if Steam refuses. `bytes` are copied.
    fn start_write(&self, name: &CStr, bytes: &[u8]) -> Option<Call>;
    /// `None` while the write is under way.
    fn write_answer(&self, call: Call) -> Option<Answer>;
    fn is_under_way(&self, call: Call) -> bool;

    /// Whether `buffer` was filled. Holds up every thread that calls Steam meanwhile.
    fn read_blocking(&self, name: &CStr, buffer: &mut [u8]) -> bool;
    /// Holds up every thread that calls Steam meanwhile.
    fn write_blocking(&self, name: &CStr, bytes: &[u8]) -> bool;

    /// Frees what Steam keeps for each thread that calls it.
    fn release_thread_memory(&self);
}
