//! The folders that each platform sets aside for a game.

use std::path::PathBuf;

use super::file_names::windows_allows;
use crate::{Error, ErrorKind, Result};

/// Where the game's saves and profile go.
pub(crate) fn data_folder(studio: &str, game: &str) -> Result<PathBuf> {
    within(dirs::data_dir(), studio, game)
}

/// Where the game's settings go.
pub(crate) fn config_folder(studio: &str, game: &str) -> Result<PathBuf> {
    within(dirs::config_dir(), studio, game)
}

fn within(base: Option<PathBuf>, studio: &str, game: &str) -> Result<PathBuf> {
    for name in [studio, game] {
        if !windows_allows(name) {
            let message = format!("{name:?} is not a folder name that every platform allows");
            return Err(Error::new(ErrorKind::InvalidName, message));
        }
    }
    // On Android only the app itself knows its folder.
    let base = base.filter(|_| !cfg!(target_os = "android")).ok_or_else(|| {
        Error::new(ErrorKind::Unavailable, "this platform names no folder; give one to `in_dir`")
    })?;
    Ok(base.join(studio).join(game))
}
