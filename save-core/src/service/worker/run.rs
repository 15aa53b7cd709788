//! The worker's side of one stretch of play.

use std::sync::{Mutex, OnceLock};

use crate::Result;
use crate::file::Playthrough;
use crate::service::lock;
use crate::slots::{AsyncSlots, Loaded};

/// From a new game or a load until the next. Each save carries the run that it was
/// captured in, so none is filed under another game however long it has queued.
#[derive(Default)]
pub(crate) struct Run {
    pub permadeath: bool,
    /// Begun while the saves could not be seen.
    pub blind: bool,
    loaded: Mutex<Option<Loaded>>,
    playthrough: OnceLock<Playthrough>,
}

impl Run {
    pub fn new_game(permadeath: bool, blind: bool) -> Self {
        Self { permadeath, blind, ..Self::default() }
    }

    pub fn continuing(loaded: Loaded) -> Self {
        let permadeath = loaded.snapshot.meta().lineage.permadeath;
        Self { permadeath, loaded: Mutex::new(Some(loaded)), ..Self::default() }
    }

    /// Known once the worker has entered the run.
    pub fn playthrough(&self) -> Option<Playthrough> {
        self.playthrough.get().copied()
    }

    /// Makes this the running game of `slots`, unless that has been done.
    pub async fn enter(&self, slots: &AsyncSlots) -> Result<Playthrough> {
        if let Some(playthrough) = self.playthrough() {
            return Ok(playthrough);
        }
        let adopted = lock(&self.loaded).take().and_then(|loaded| {
            slots.adopt(&loaded);
            slots.playthrough()
        });
        let playthrough = match adopted {
            Some(playthrough) => playthrough,
            None => slots.new_game().await?,
        };
        Ok(*self.playthrough.get_or_init(|| playthrough))
    }
}
