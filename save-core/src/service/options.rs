//! The settings of the service and of one manual save.

use std::time::Duration;

use super::{AutosaveOptions, QuicksaveOptions};
use crate::NonExhaustive;
use crate::slots::Replace;

/// How the service behaves. Any of it can change while the game runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceOptions {
    /// Off, nothing is captured, read or written: saves are refused, loads find nothing and
    /// the list is empty. Default: on. A build made with `SAVE_HECS_NO_SAVING=1` is always off.
    pub enabled: bool,
    /// Makes new games permadeath runs. A loaded game stays what it was. Default: no.
    pub permadeath: bool,
    /// When the game saves by itself.
    pub autosave: AutosaveOptions,
    /// When the player may quicksave.
    pub quicksave: QuicksaveOptions,
    /// How long to wait for a storage that is not there.
    pub remote: RemoteOptions,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

impl ServiceOptions {
    pub(super) fn is_enabled(&self) -> bool {
        // Not a Cargo feature: a demo in the same workspace would switch it on for the full game.
        self.enabled && option_env!("SAVE_HECS_NO_SAVING") != Some("1")
    }
}

impl Default for ServiceOptions {
    fn default() -> Self {
        Self {
            enabled: true,
            permadeath: false,
            autosave: AutosaveOptions::default(),
            quicksave: QuicksaveOptions::default(),
            remote: RemoteOptions::default(),
            _non_exhaustive: NonExhaustive::default(),
        }
    }
}

/// How long to wait for a storage that is not there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteOptions {
    /// How long loads wait for it to start before the game goes on without. Default: 10 s.
    pub start_timeout: Duration,
    /// The wait before the first retry. It doubles with each. Default: 1 s.
    pub first_retry: Duration,
    /// The longest wait between retries. Default: 30 s.
    pub longest_retry: Duration,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

impl Default for RemoteOptions {
    fn default() -> Self {
        Self {
            start_timeout: Duration::from_secs(10),
            first_retry: Duration::from_secs(1),
            longest_retry: Duration::from_secs(30),
            _non_exhaustive: NonExhaustive::default(),
        }
    }
}

/// How a save into a slot of the player's choice is made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SaveAs {
    /// The name to show in the menu, in place of the one that the game describes.
    pub name: Option<String>,
    /// What may be in the slot.
    pub replace: Replace,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}
