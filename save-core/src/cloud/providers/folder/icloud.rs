//! Files that iCloud Drive has not downloaded, or has evicted to save room.
//!
//! On iOS, and on macOS before 14, such a file `NAME` is absent, and a small hidden file
//! `.NAME.icloud` stands in its place until a program asks for it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::storage::Entry;
use crate::storage::directory::failed;
use crate::{Error, ErrorKind, Result};

fn placeholder(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!(".{name}.icloud"))
}

/// Gives each placeholder the name of its file. The file's size is unknown, and given as 0.
pub(super) fn name_evicted_files(entries: &mut [Entry]) {
    // For a moment at the end of a download, both are there.
    let present: HashSet<String> = entries.iter().map(|entry| entry.name.clone()).collect();
    for entry in entries {
        let evicted = entry.name.strip_prefix('.').and_then(|rest| rest.strip_suffix(".icloud"));
        if let Some(name) = evicted
            && !present.contains(name)
        {
            *entry = Entry { name: name.to_owned(), size: 0 };
        }
    }
}

/// If the file `name` is evicted, asks iCloud for it and fails, so that sync tries again later.
pub(super) fn require_local(folder: &Path, name: &str) -> Result<()> {
    let file = folder.join(name);
    if !placeholder(folder, name).exists() || file.exists() {
        return Ok(());
    }
    let message = match start_download(&file) {
        Ok(()) => format!("iCloud has not downloaded {name} yet"),
        Err(cause) => format!("iCloud cannot download {name}: {cause}"),
    };
    Err(Error::new(ErrorKind::Unavailable, message))
}

/// iCloud takes that for the removal of the file.
pub(super) fn remove_placeholder(folder: &Path, name: &str) -> Result<()> {
    let path = placeholder(folder, name);
    // A name near the longest allowed leaves no room for a placeholder's.
    if !path.exists() {
        return Ok(());
    }
    fs::remove_file(&path).map_err(failed("remove", &path))
}

#[cfg(target_vendor = "apple")]
fn start_download(file: &Path) -> io::Result<()> {
    use objc2_foundation::{NSFileManager, NSURL};

    let url = NSURL::from_file_path(file).ok_or(io::ErrorKind::InvalidFilename)?;
    let outcome = NSFileManager::defaultManager().startDownloadingUbiquitousItemAtURL_error(&url);
    outcome.map_err(|error| io::Error::other(error.to_string()))
}

/// Elsewhere a placeholder is seen only through a share, and its Mac has to fetch the file.
#[cfg(not(target_vendor = "apple"))]
fn start_download(_file: &Path) -> io::Result<()> {
    Ok(())
}
