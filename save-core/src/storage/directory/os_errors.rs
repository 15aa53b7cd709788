//! What the operating system's errors mean for a save.

use std::io::{self, ErrorKind as IoKind};
use std::path::Path;

use crate::{Error, ErrorKind};

/// Adds to an I/O error what was being done, and to which file.
pub(crate) fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let message = format!("cannot {verb} {}: {cause}", path.display());
        let kind = if is_away(&cause) {
            ErrorKind::Unavailable
        } else {
            Error::from(io::Error::from(cause.kind())).kind()
        };
        Error::new(kind, message).with_source(cause)
    }
}

/// The numbers of the errors that say a drive is away, and that have no [`IoKind`].
#[cfg(unix)]
const AWAY: &[i32] = &[libc::EHOSTDOWN, libc::ENETRESET, libc::ENODEV, libc::ENXIO];
#[cfg(not(unix))]
const AWAY: &[i32] = &[
    21,  // ERROR_NOT_READY
    51,  // ERROR_REM_NOT_LIST
    53,  // ERROR_BAD_NETPATH
    55,  // ERROR_DEV_NOT_EXIST
    59,  // ERROR_UNEXP_NET_ERR
    64,  // ERROR_NETNAME_DELETED
    67,  // ERROR_BAD_NET_NAME
    362, // ERROR_CLOUD_FILE_PROVIDER_NOT_RUNNING
    388, // ERROR_CLOUD_FILE_NETWORK_UNAVAILABLE
];

/// Whether the drive is unplugged or its server is down, so that waiting may help.
fn is_away(error: &io::Error) -> bool {
    match error.kind() {
        IoKind::TimedOut
        | IoKind::HostUnreachable
        | IoKind::NetworkUnreachable
        | IoKind::NetworkDown
        | IoKind::StaleNetworkFileHandle
        | IoKind::NotConnected
        | IoKind::ConnectionAborted
        | IoKind::ConnectionRefused
        | IoKind::ConnectionReset => true,
        _ => error.raw_os_error().is_some_and(|number| AWAY.contains(&number)),
    }
}

/// Whether the file system has no such call.
pub(super) fn is_unsupported(error: &io::Error) -> bool {
    // ENOTTY and ENOTSUP on Apple's systems; "invalid function" and "not supported" on Windows.
    let by_number = match error.raw_os_error() {
        Some(25 | 45) => cfg!(target_vendor = "apple"),
        Some(1 | 50) => cfg!(windows),
        _ => false,
    };
    by_number || matches!(error.kind(), IoKind::Unsupported | IoKind::InvalidInput)
}

/// Whether locking failed because the file system has no locks.
pub(super) fn lacks_locks(error: &io::Error) -> bool {
    // NFS answers so when its lock daemon is not running.
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::ENOLCK) {
        return true;
    }
    is_unsupported(error)
}
