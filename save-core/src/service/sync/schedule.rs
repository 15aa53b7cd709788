//! Decides when to sync. It is told the time and the outcomes.

use std::time::Duration;

use crate::cloud::CloudOptions;
use crate::service::backoff::Backoff;

#[derive(Debug, Default)]
pub(super) struct Schedule {
    /// When to sync although nothing has changed here.
    next: Duration,
    /// Something has changed since the last sync began.
    has_changes: bool,
    backoff: Backoff,
}

impl Schedule {
    /// A change does not cut a backoff short, or frequent saves would hammer a failing server.
    pub fn note_change(&mut self) {
        self.has_changes = true;
    }

    pub fn hurry(&mut self) {
        self.next = Duration::ZERO;
    }

    pub fn has_changes(&self) -> bool {
        self.has_changes
    }

    pub fn is_due(&self, now: Duration) -> bool {
        now >= self.next || (self.has_changes && !self.backoff.is_active())
    }

    pub fn begin(&mut self) {
        self.has_changes = false;
        self.next = Duration::MAX;
    }

    pub fn end(&mut self, now: Duration, succeeded: bool, options: &CloudOptions) {
        let wait = if succeeded {
            self.backoff.reset();
            options.poll_interval
        } else {
            self.backoff.next_wait(options.first_retry, options.poll_interval)
        };
        // It may have been hurried while the sync was under way.
        self.next = self.next.min(now.saturating_add(wait));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which syncs start, if those before `works_from` fail.
    fn starts(works_from: u64, saves_at: &[u64]) -> Vec<u64> {
        let mut schedule = Schedule::default();
        let starts_at = |&second: &u64| {
            let now = Duration::from_secs(second);
            if saves_at.contains(&second) {
                schedule.note_change();
            }
            let is_due = schedule.is_due(now);
            if is_due {
                schedule.begin();
                schedule.end(now, second >= works_from, &CloudOptions::default());
            }
            is_due
        };
        (0..900).filter(starts_at).collect()
    }

    #[test]
    fn syncs_at_the_start_after_each_save_and_now_and_then() {
        assert_eq!(starts(0, &[10, 20]), [0, 10, 20, 320, 620]);
    }

    #[test]
    fn retries_back_off_up_to_a_limit_whatever_is_saved() {
        assert_eq!(starts(999, &[10, 20]), [0, 2, 6, 14, 30, 62, 126, 254, 510, 810]);
        assert_eq!(starts(10, &[20]), [0, 2, 6, 14, 20, 320, 620]);
    }
}
