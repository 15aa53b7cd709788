//! Tells a drive that is not mounted from an empty one.
//!
//! On Unix a mount point is an ordinary folder while nothing is mounted on it, so saves
//! would go to the local disk and seem to be in the cloud. Nothing there shows that. So
//! once a shared folder has been seen on a drive of its own, a note in the user's local
//! data says how many folders above it that drive begins.

use std::path::{Path, PathBuf};
use std::{fs, io};

use twox_hash::XxHash3_64;

use crate::storage::directory::failed;
use crate::{Error, ErrorKind, Result};

/// An empty file in a folder that was seen on its drive. It goes along if the player moves
/// the folder to the local disk for good, and then outweighs the note.
const MARKER: &str = ".save-drive";

#[derive(Debug)]
pub(super) struct Mounts {
    /// The folder of the notes. `None` if the platform names none.
    notes: Option<PathBuf>,
    /// The file system that a path is on, or `None` if nothing is at that path.
    device_of: fn(&Path) -> Option<u64>,
}

impl Mounts {
    pub fn of_this_user() -> Self {
        let notes = dirs::data_local_dir().map(|data| data.join("save-hecs").join("drives"));
        Self { notes, device_of }
    }

    /// Fails if `folder` was on a drive that is not mounted now.
    pub fn check(&self, folder: &Path) -> Result<()> {
        let Some(note) = self.note_for(folder) else { return Ok(()) };
        // A note that cannot be read tells no more than none.
        let noted = fs::read_to_string(&note).ok().and_then(|text| text.trim().parse().ok());
        let Some(noted) = noted else { return Ok(()) };
        if self.steps_to_mount_point(folder) <= noted || folder.join(MARKER).exists() {
            return Ok(());
        }
        let message = format!(
            "the drive that holds {} is not mounted; if it is gone for good, delete {}",
            folder.display(),
            note.display()
        );
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    /// Notes where the drive of `folder` begins, unless it is one that is always there.
    pub fn remember(&self, folder: &Path) {
        let Some(note) = self.note_for(folder) else { return };
        let device = (self.device_of)(folder);
        for always_there in [Path::new("/"), &std::env::temp_dir(), &note] {
            if always_there.ancestors().find_map(self.device_of) == device {
                return;
            }
        }
        // Sync works without the note, on a read-only home folder too.
        if let Err(error) = self.write_note(&note, folder) {
            log::warn!("{}", failed("note the drive of", folder)(error));
        }
    }

    fn write_note(&self, note: &Path, folder: &Path) -> io::Result<()> {
        let marker = folder.join(MARKER);
        if !marker.exists() {
            fs::write(marker, "")?;
        }
        let steps = self.steps_to_mount_point(folder).to_string();
        if fs::read_to_string(note).is_ok_and(|noted| noted == steps) {
            return Ok(());
        }
        fs::create_dir_all(note.parent().unwrap_or(note))?;
        fs::write(note, steps)
    }

    fn note_for(&self, folder: &Path) -> Option<PathBuf> {
        let folder = std::path::absolute(folder).ok()?;
        let hash = XxHash3_64::oneshot(folder.as_os_str().as_encoded_bytes());
        Some(self.notes.as_ref()?.join(format!("{hash:016x}")))
    }

    /// How many folders above `folder` its file system begins. `folder` need not exist.
    fn steps_to_mount_point(&self, folder: &Path) -> usize {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
        let device = folder.ancestors().find_map(self.device_of);
        let mut steps = 0;
        for above in folder.ancestors().skip(1) {
            if (self.device_of)(above).is_some_and(|other| Some(other) != device) {
                break;
            }
            steps += 1;
        }
        steps
    }
}

#[cfg(unix)]
fn device_of(path: &Path) -> Option<u64> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|found| found.dev())
}

/// On Windows a drive that is away has no letter, so all paths may count as on one device.
#[cfg(not(unix))]
fn device_of(_path: &Path) -> Option<u64> {
    Some(0)
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::cloud::{FolderProvider, Provider};
    use crate::storage::block_on;

    /// A machine with the mount point `nas`. Mounting needs privileges, so a drive is a
    /// folder that is moved into place, and known by a file at its top.
    struct Machine(TempDir);

    fn pretended_device(path: &Path) -> Option<u64> {
        let is_on_drive = path.ancestors().any(|above| above.join(".top").exists());
        path.exists().then_some(is_on_drive.into())
    }

    impl Machine {
        fn new() -> Self {
            let machine = Self(tempfile::tempdir().unwrap());
            fs::create_dir(machine.path("nas")).unwrap();
            fs::create_dir(machine.path("drive")).unwrap();
            fs::write(machine.path("drive/.top"), "").unwrap();
            machine
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn mount(&self) {
            fs::rename(self.path("nas"), self.path("covered")).unwrap();
            fs::rename(self.path("drive"), self.path("nas")).unwrap();
        }

        fn unmount(&self) {
            fs::rename(self.path("nas"), self.path("drive")).unwrap();
            fs::rename(self.path("covered"), self.path("nas")).unwrap();
        }

        /// Starts the game anew, uploads a file and counts those in the cloud.
        fn upload(&self, folder: &str, name: &str) -> Result<usize, ErrorKind> {
            let mounts = Mounts { notes: Some(self.path("notes")), device_of: pretended_device };
            let provider = FolderProvider { path: self.path(folder), mounts };
            let count = block_on(async {
                provider.upload(name, "save".into()).await?;
                Ok(provider.list().await?.len())
            });
            count.map_err(|error| error.kind())
        }
    }

    #[test]
    fn nothing_is_written_under_an_unmounted_mount_point() {
        for folder in ["nas", "nas/game"] {
            let machine = Machine::new();
            machine.mount();
            assert_eq!(machine.upload(folder, "a"), Ok(1));
            machine.unmount();
            assert_eq!(machine.upload(folder, "b"), Err(ErrorKind::Unavailable));
            assert_eq!(fs::read_dir(machine.path("nas")).unwrap().count(), 0);
            machine.mount();
            assert_eq!(machine.upload(folder, "b"), Ok(2));
        }
    }

    #[test]
    fn files_written_there_before_the_first_mount_do_not_pass_for_the_drive() {
        let machine = Machine::new();
        assert_eq!(machine.upload("nas/game", "stray"), Ok(1));
        assert!(!machine.path("notes").exists());
        machine.mount();
        assert_eq!(machine.upload("nas/game", "a"), Ok(1));
        machine.unmount();
        assert_eq!(machine.upload("nas/game", "b"), Err(ErrorKind::Unavailable));
    }

    #[test]
    fn a_folder_that_was_emptied_or_moved_off_its_drive_still_syncs() {
        let machine = Machine::new();
        machine.mount();
        machine.upload("nas/game", "a").unwrap();
        fs::remove_dir_all(machine.path("nas/game")).unwrap();
        assert_eq!(machine.upload("nas/game", "a"), Ok(1));

        machine.unmount();
        fs::rename(machine.path("drive/game"), machine.path("nas/game")).unwrap();
        assert_eq!(machine.upload("nas/game", "b"), Ok(2));
    }
}
