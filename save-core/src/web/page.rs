//! What a game needs from the page around it.

use std::cell::Cell;

use super::{bridge, spawn};
use crate::Result;

/// wasm has 4 GiB in all, and the file must be unpacked beside itself.
const MAX_UPLOAD_BYTES: usize = 512 << 20;

thread_local! {
    /// How many `on_hide` callbacks, or their extra frames, are running.
    static HIDING: Cell<u32> = const { Cell::new(0) };
}

/// Whether the page may be gone before this code gets another turn.
pub(crate) fn is_hiding() -> bool {
    HIDING.get() > 0
}

/// Calls `save` whenever the page is hidden, reloaded or closed, YouTube pauses the game, or
/// another tab is about to take it over.
///
/// No further frame is promised after that. Under macroquad, whose world is out of a
/// callback's reach, one more frame runs right after `save`.
///
/// A closing page cannot wait for IndexedDB. If a save that the service began here is cut
/// off, the next start finishes it, provided that it fitted into localStorage.
pub fn on_hide(mut save: impl FnMut() + 'static) {
    spawn(async move {
        while bridge::call("nextHide", &[]).await.is_ok() {
            HIDING.set(HIDING.get() + 1);
            save();
            drop(bridge::call("extraFrame", &[]).await);
            HIDING.set(HIDING.get() - 1);
        }
    });
}

/// Hands `bytes` to the player as a download.
///
/// The browser does not say whether the player kept the file.
pub fn download(file_name: &str, bytes: &[u8]) {
    drop(bridge::call("download", &[file_name.as_bytes(), bytes]));
}

/// Asks the player for a file, and gives its bytes, or `None` if they cancel.
///
/// # Errors
///
/// [`Denied`](crate::ErrorKind::Denied) unless a click or key press came just before, and
/// [`Limit`](crate::ErrorKind::Limit) for a file above 512 MiB.
pub async fn upload() -> Result<Option<Vec<u8>>> {
    Ok(bridge::call("upload", &[MAX_UPLOAD_BYTES.to_string().as_bytes()]).await?.pop())
}

/// Asks the browser not to evict this origin's saves when the disk runs low, and says
/// whether it agreed. Some browsers put the question to the player.
pub async fn request_persistence() -> bool {
    bridge::call("persist", &[]).await.is_ok_and(|reply| !reply.is_empty())
}
