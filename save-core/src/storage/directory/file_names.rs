//! Which names may become part of a path.

use std::path::{Path, PathBuf};

use super::files::is_temporary;
use crate::storage::names::is_windows_device;
use crate::{Error, ErrorKind, Result};

/// The path of `key`, which is one or more names joined by `/`, under `root`.
pub(super) fn path_of(root: &Path, key: &str) -> Result<PathBuf> {
    let mut path = root.to_owned();
    for name in key.split('/') {
        if !is_usable(name) {
            let message = format!("{key:?} is not a storage key");
            return Err(Error::new(ErrorKind::InvalidName, message));
        }
        path.push(name);
    }
    Ok(path)
}

/// Whether `name` stands for one file in its folder, and not for a hidden one or a
/// temporary. Players name the saves that they copy in as they like, so all else is allowed.
pub(super) fn is_usable(name: &str) -> bool {
    let is_one_name = !name.is_empty() && !name.contains(['/', '\\', '\0']);
    let is_hidden = name.starts_with('.') || is_temporary(name);
    is_one_name && !is_hidden && (!cfg!(windows) || windows_allows(name))
}

/// Whether Windows takes `name` for a file of just that name. It has the strictest rules.
pub(super) fn windows_allows(name: &str) -> bool {
    let has_forbidden = name.contains(char::is_control) || name.contains(FORBIDDEN);
    // A device stays one with any extension, and with a superscript for its digit.
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_lowercase();
    let stem = stem.replace(['¹', '²', '³'], "1");
    let is_device = is_windows_device(&stem) || stem == "conin$" || stem == "conout$";
    !name.is_empty() && !has_forbidden && !name.ends_with(['.', ' ']) && !is_device
}

const FORBIDDEN: [char; 9] = ['<', '>', ':', '"', '/', '\\', '|', '?', '*'];
