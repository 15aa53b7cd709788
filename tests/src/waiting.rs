//! Waiting for another thread or process, without the risk of a test that never ends.

use std::time::{Duration, Instant};

use save_hecs::prelude::*;

/// Far longer than any wait should take, so that a busy machine fails no test.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Calls `is_done` until it says so. Fails the test if `what` has not happened within [`PATIENCE`].
#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < PATIENCE, "gave up after {PATIENCE:?} of waiting until {what}");
        std::thread::yield_now();
    }
}

/// Runs frames that take no time, until every request to `saves` has ended.
#[track_caller]
pub fn finish_requests(saves: &mut Saves, game: &mut impl SaveGame) {
    wait_until("the requests have ended", || {
        saves.update(Duration::ZERO, game);
        !saves.is_busy()
    });
}

/// Runs frames that take no time, until the load that is under way has ended.
#[track_caller]
pub fn finish_load(saves: &mut Saves, game: &mut impl SaveGame) {
    wait_until("the load has ended", || {
        saves.update(Duration::ZERO, game);
        !saves.is_loading()
    });
}
