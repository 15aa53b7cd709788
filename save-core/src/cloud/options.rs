//! The settings of sync.

use std::time::Duration;

use super::OnConflict;
use crate::NonExhaustive;

/// How sync behaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CloudOptions {
    /// How conflicts are answered. The default asks the game.
    pub on_conflict: OnConflict,
    /// How often the service looks for other devices' saves. The default is 5 minutes.
    /// It is also the longest wait between retries.
    pub poll_interval: Duration,
    /// The service's wait after a failed sync, which doubles with each further failure.
    /// The default is 2 seconds.
    pub first_retry: Duration,
    /// How long loads and listings wait for the first sync, unless it fails sooner.
    /// The default is 5 seconds.
    pub start_timeout: Duration,
    /// How long the service goes on uploading when the game ends. The default is 3 seconds.
    pub exit_timeout: Duration,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

impl Default for CloudOptions {
    fn default() -> Self {
        Self {
            on_conflict: OnConflict::Ask,
            poll_interval: Duration::from_secs(300),
            first_retry: Duration::from_secs(2),
            start_timeout: Duration::from_secs(5),
            exit_timeout: Duration::from_secs(3),
            _non_exhaustive: NonExhaustive::default(),
        }
    }
}
