//! The calls that the directory backend makes, so that tests can put a simulated disk behind them.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::os_errors::is_unsupported;
use crate::storage::{Entry, Prefix};

/// How long another process may hold a folder's lock, in steps of a millisecond.
const LOCK_ATTEMPTS: u32 = 30_000;

pub(crate) trait FileSystem: Send + Sync + 'static {
    type File;
    type Lock;

    /// What lies in `range` of a file, and its length.
    fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Prefix>;
    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>>;
    /// The files in `folder` that have a [stamp](Entry::STAMPS).
    fn stamps(&self, _folder: &Path) -> io::Result<Vec<Entry>> {
        Ok(Vec::new())
    }
    /// How long ago a file was last written.
    fn age(&self, path: &Path) -> io::Result<Duration>;
    /// What the symbolic link at `path` says, or `None` if no link is there.
    fn link_target(&self, path: &Path) -> io::Result<Option<PathBuf>>;
    /// Whether the folder had to be made.
    fn ensure_folder(&self, folder: &Path) -> io::Result<bool>;
    fn create_new(&self, path: &Path) -> io::Result<Self::File>;
    fn write(&self, file: &mut Self::File, bytes: &[u8]) -> io::Result<()>;
    fn sync(&self, file: &Self::File) -> io::Result<()>;
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// A hard link to a file whose bytes are on disk. Fails if `to` exists.
    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Shuts out other threads and processes until the lock is dropped or this process dies.
    fn lock(&self, path: &Path) -> io::Result<Self::Lock>;
    /// Whether the call may work a moment later.
    fn is_passing(&self, error: &io::Error) -> bool;
    fn pause(&self, span: Duration);
}

#[derive(Debug)]
pub(crate) struct Os {
    /// Hides new files from other users. On Windows the folder decides that.
    #[cfg_attr(not(unix), expect(dead_code))]
    pub owner_only: bool,
}

pub(crate) struct OsLock {
    file: File,
}

impl Drop for OsLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that was just forked shares the file.
        let _ = self.file.unlock();
    }
}

impl FileSystem for Os {
    type File = File;
    type Lock = OsLock;

    fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Prefix> {
        let mut file = File::open(path)?;
        let size = file.metadata()?.len();
        let len = range.end.min(size).saturating_sub(range.start);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(len).unwrap_or(usize::MAX))?;
        if range.start > 0 {
            file.seek(SeekFrom::Start(range.start.min(size)))?;
        }
        file.take(len).read_to_end(&mut bytes)?;
        Ok(Prefix { bytes: bytes.into(), size })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let Ok(name) = entry.file_name().into_string() else { continue };
            match fs::metadata(entry.path()) {
                Ok(found) if found.is_dir() => entries.push(Entry { name: name + "/", size: 0 }),
                Ok(found) if found.is_file() => entries.push(Entry { name, size: found.len() }),
                // Reading it will tell what is wrong.
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    entries.push(Entry { name, size: 0 })
                }
                _ => {}
            }
        }
        Ok(entries)
    }

    fn stamps(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        super::stamps::list(folder)
    }

    fn age(&self, path: &Path) -> io::Result<Duration> {
        match fs::metadata(path)?.modified()?.elapsed() {
            Ok(age) => Ok(age),
            // A file from a device whose clock is years ahead must not stay young for years.
            Err(in_the_future) => Ok(in_the_future.duration()),
        }
    }

    fn link_target(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        match fs::symlink_metadata(path) {
            Ok(found) if found.is_symlink() => fs::read_link(path).map(Some),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    fn ensure_folder(&self, folder: &Path) -> io::Result<bool> {
        if folder.is_dir() { Ok(false) } else { fs::create_dir_all(folder).map(|()| true) }
    }

    fn create_new(&self, path: &Path) -> io::Result<File> {
        let mut options = File::options();
        #[cfg(unix)]
        if self.owner_only {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        options.write(true).create_new(true).open(path)
    }

    fn write(&self, file: &mut File, bytes: &[u8]) -> io::Result<()> {
        file.write_all(bytes)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        match file.sync_all() {
            // Network shares refuse the full flush that `sync_all` asks of Apple's systems.
            #[cfg(target_vendor = "apple")]
            Err(error) if is_unsupported(&error) => Ok(rustix::fs::fsync(file)?),
            outcome => outcome,
        }
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut options = File::options();
        #[cfg(windows)]
        {
            const BACKUP_SEMANTICS: u32 = 0x0200_0000;
            std::os::windows::fs::OpenOptionsExt::custom_flags(
                options.write(true),
                BACKUP_SEMANTICS,
            );
        }
        match options.read(true).open(folder).and_then(|folder| self.sync(&folder)) {
            // Some file systems have no such call, and Windows may not grant it.
            Err(error) if is_unsupported(&error) || (cfg!(windows) && self.is_passing(&error)) => {
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        // The player may have put the file there a moment ago.
        self.sync(&File::options().write(true).open(from)?)?;
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn lock(&self, path: &Path) -> io::Result<OsLock> {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        for _ in 0..LOCK_ATTEMPTS {
            match file.try_lock() {
                Ok(()) => return Ok(OsLock { file }),
                Err(TryLockError::WouldBlock) => self.pause(Duration::from_millis(1)),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::Error::new(ErrorKind::TimedOut, "another process keeps it locked"))
    }

    fn is_passing(&self, error: &io::Error) -> bool {
        // Access denied, sharing violation, lock violation: a scanner has the file open.
        cfg!(windows) && matches!(error.raw_os_error(), Some(5 | 32 | 33))
    }

    fn pause(&self, span: Duration) {
        std::thread::sleep(span);
    }
}
