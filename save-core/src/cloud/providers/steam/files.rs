//! Reading and writing Steam's files without holding up the game.
//!
//! Steam's blocking calls stop every other thread that calls Steam, and the game does so
//! in each frame. So files go through the asynchronous calls. Those have two catches:
//!
//! - The game's `run_callbacks` may take a call's answer and drop it, and `steamworks` has
//!   no public way to ask for it. Then the file itself has to tell how the call went.
//! - Steam does not promise to answer a game that runs no callbacks, as at its exit. But
//!   then there is no frame to hold up either, and the blocking call does the work.

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::api::{Answer, Call, RemoteStorage};
use crate::cloud::Quota;
use crate::storage::Entry;
use crate::{Error, ErrorKind, Result};

/// `k_unMaxCloudFileChunkSize`.
pub(super) const MAX_FILE_BYTES: usize = 100 << 20;
const POLL_EVERY: Duration = Duration::from_millis(1);

/// How long to wait for an asynchronous call before making the blocking one.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// Since the game's last frame.
    pub without_frames: Duration,
    /// In all, for a game that has frames but runs no callbacks in them.
    pub at_most: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        // The first is well within the three seconds that an exit allows by default.
        Self { without_frames: Duration::from_millis(500), at_most: Duration::from_secs(10) }
    }
}

pub(super) struct Files {
    pub steam: Box<dyn RemoteStorage>,
    /// Grows with each of the game's frames.
    frames: Arc<AtomicU64>,
    patience: Patience,
    /// The last call that was given up on.
    unanswered: Option<Call>,
}

impl Files {
    pub fn new(steam: impl RemoteStorage, frames: Arc<AtomicU64>, patience: Patience) -> Self {
        Self { steam: Box::new(steam), frames, patience, unanswered: None }
    }

    pub fn list(&self) -> Result<Vec<Entry>> {
        // Steam lists by index, so a listing breaks off if a download changes the files.
        let interrupted = || Error::new(ErrorKind::Unavailable, "Steam could not list its files");
        self.steam.files().ok_or_else(interrupted)
    }

    pub fn download(&mut self, name: &str) -> Result<Option<Bytes>> {
        let name = c_name(name)?;
        let Some(size) = self.steam.size(&name) else { return Ok(None) };
        Ok(Some(self.read(&name, size)?.into()))
    }

    pub fn upload(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        if !(1..=MAX_FILE_BYTES).contains(&bytes.len()) {
            let message =
                format!("the save has {} bytes; Steam takes from 1 byte to 100 MiB", bytes.len());
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let name = c_name(name)?;
        if !self.is_stalled() {
            let Some(call) = self.steam.start_write(&name, bytes) else {
                return Err(self.no_room(bytes.len()));
            };
            match self.wait(call, |steam| steam.write_answer(call)) {
                Some(Answer::Done) => return Ok(()),
                Some(Answer::NoRoom) => return Err(self.no_room(bytes.len())),
                Some(Answer::Failed(code)) => {
                    return Err(failed(&format!("write the file (EResult {code})")));
                }
                Some(Answer::Taken) => return self.check_written(&name, bytes),
                // If that write lands later after all, it puts the same bytes there.
                None => {}
            }
        }
        if self.steam.write_blocking(&name, bytes) {
            Ok(())
        } else {
            Err(self.no_room(bytes.len()))
        }
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        let name = c_name(name)?;
        if self.steam.remove(&name) || self.steam.size(&name).is_none() {
            return Ok(());
        }
        Err(failed("delete the file"))
    }

    fn read(&mut self, name: &CStr, size: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        // Steam refuses to read nothing, and a crash can leave an empty file.
        if size == 0 {
            return Ok(bytes);
        }
        if !self.is_stalled()
            && let Some(call) = self.steam.start_read(name, size)
        {
            match self.wait(call, |steam| steam.read_answer(call)) {
                Some(Answer::Done) if self.steam.finish_read(call, &mut bytes) => return Ok(bytes),
                // The bytes went with the answer. But the wait for the disk is over: the
                // blocking read finds them in the system's cache.
                Some(Answer::Taken) | None => {}
                Some(_) => return Err(failed("read the file")),
            }
        }
        if self.steam.read_blocking(name, &mut bytes) {
            Ok(bytes)
        } else {
            Err(failed("read the file"))
        }
    }

    /// The size alone proves nothing where the write was to replace a damaged copy.
    fn check_written(&mut self, name: &CStr, bytes: &[u8]) -> Result<()> {
        if self.steam.size(name) == Some(bytes.len()) && self.read(name, bytes.len())? == bytes {
            return Ok(());
        }
        Err(failed("write the file"))
    }

    /// Whether Steam has still not answered the last call, so that the next would wait in vain.
    fn is_stalled(&mut self) -> bool {
        self.unanswered.take_if(|call| !self.steam.is_under_way(*call));
        self.unanswered.is_some()
    }

    /// `None` if patience runs out.
    fn wait(
        &mut self,
        call: Call,
        ask: impl Fn(&dyn RemoteStorage) -> Option<Answer>,
    ) -> Option<Answer> {
        let began = Instant::now();
        let mut frames = self.frames.load(Ordering::Relaxed);
        let mut last_frame = began;
        loop {
            if let Some(answer) = ask(&*self.steam) {
                return Some(answer);
            }
            let frames_now = self.frames.load(Ordering::Relaxed);
            if frames_now != frames {
                frames = frames_now;
                last_frame = Instant::now();
            }
            if last_frame.elapsed() > self.patience.without_frames
                || began.elapsed() > self.patience.at_most
            {
                self.unanswered = Some(call);
                return None;
            }
            std::thread::sleep(POLL_EVERY);
        }
    }

    /// Steam gives no reason for a refusal. Of those that it documents, a bad size or name
    /// is ruled out beforehand, which leaves the two quotas.
    fn no_room(&self, size: usize) -> Error {
        let message = match self.steam.room() {
            None => return Error::new(ErrorKind::Unavailable, "Steam does not answer"),
            Some(Quota { available, .. }) if available < size as u64 => {
                format!("the save has {size} bytes; Steam Cloud has {available} free")
            }
            Some(_) => "Steam Cloud has reached the game's limit on the number of files".to_owned(),
        };
        Error::new(ErrorKind::Full, message)
    }
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|error| Error::new(ErrorKind::InvalidName, error))
}

fn failed(what: &str) -> Error {
    Error::new(ErrorKind::Io, format_args!("Steam could not {what}"))
}
