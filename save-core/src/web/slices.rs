//! Cuts long work into tasks, between which the browser draws frames and handles input.

use std::time::Duration;

use super::bridge;

/// A slice ends with the first step that takes it past this. Half of a frame at 60 Hz is then
/// left for the game, also if that step is a long one.
const SLICE: Duration = Duration::from_millis(4);

/// Calls `step` until it says that the work is done. Work of one step is done at once.
///
/// So is all that is left when the page is hidden or closed, or another tab asks for the game.
pub(crate) async fn in_slices(mut step: impl FnMut() -> bool) {
    // The first step shares its task with a frame, which may have used up all of it.
    let mut began = Duration::ZERO;
    while !step() {
        // The player may set the clock back.
        if bridge::now().abs_diff(began) >= SLICE {
            if let Err(error) = bridge::call("nextSlice", &[]).await {
                log::warn!("could not let the page go on during a save: {error}");
            }
            began = bridge::now();
        }
    }
}
