//! The growing waits between retries.

use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct Backoff {
    /// The last wait, while the failures go on.
    last: Option<Duration>,
}

impl Backoff {
    /// The wait after one more failure: `first`, and then twice the last, up to `longest`.
    pub fn next_wait(&mut self, first: Duration, longest: Duration) -> Duration {
        let wait = self.last.map_or(first, |last| last.saturating_mul(2)).min(longest);
        *self.last.insert(wait)
    }

    pub fn reset(&mut self) {
        self.last = None;
    }

    pub fn is_active(&self) -> bool {
        self.last.is_some()
    }
}
