//! Puts one save into the cloud, even one that is full.

use bytes::Bytes;

use super::device::Device;
use super::packs::Packs;
use super::remote::Remote;
use crate::file::PackFile;
use crate::{Error, ErrorKind, Result};

pub(super) struct Upload<'a> {
    pub name: &'a str,
    pub file: Bytes,
    /// Those that the file names. The caller holds them.
    pub packs: &'a [PackFile],
    /// The files that go first if there is no room for this one.
    pub giving_way: &'a [String],
}

impl Upload<'_> {
    /// Sends what the cloud lacks. The file comes last, since it shows the save to other devices.
    pub async fn attempt(&self, remote: &mut Remote<'_>, packs: &mut Packs<'_>) -> Result<()> {
        packs.send_all(remote, self.packs).await?;
        if remote.has_whole(self.name, self.file.len() as u64) {
            return Ok(());
        }
        remote.upload(self.name, self.file.clone(), self.giving_way).await
    }

    /// After an attempt that found the cloud `full`: deletes the needless packs, and then those of
    /// the `leaving` roots. If the save still does not fit, the cloud gets the latter back and
    /// keeps no part of it.
    pub async fn make_room_and_retry(
        &self,
        remote: &mut Remote<'_>,
        device: &Device<'_>,
        packs: &mut Packs<'_>,
        leaving: &[String],
        full: Error,
    ) -> Result<()> {
        if packs.sweep(remote, device).await? {
            match self.attempt(remote, packs).await {
                Err(error) if error.kind() == ErrorKind::Full => {}
                outcome => return outcome,
            }
        }
        let old = packs.needed_only_by(remote, device, leaving).await?;
        if old.is_empty() {
            packs.take_back(remote).await?;
            return Err(full);
        }
        let _held = device.replica.packs().hold(&old)?;
        let outcome = match packs.set_aside(remote, &old, self.packs).await {
            Ok(()) => self.attempt(remote, packs).await,
            failed => failed,
        };
        if outcome.is_err() {
            packs.take_back(remote).await?;
            if let Err(error) = packs.send_all(remote, &old).await {
                log::warn!("could not put the packs of an earlier save back: {error}");
            }
        }
        outcome
    }
}
