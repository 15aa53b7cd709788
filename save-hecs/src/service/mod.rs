//! Saving and loading behind the game loop, with autosave, quicksave and permadeath.

mod game;
mod load;

use std::ops::{Deref, DerefMut};
use std::time::Duration;

pub use game::SaveGame;
use load::{Hosted, WorldLoad};
#[cfg(feature = "thumbnails")]
pub use save_core::service::Frame;
pub use save_core::service::{
    Action, AutosaveOptions, Blocker, Event, Indicator, LoadedSave, Outcome, QuicksaveOptions,
    QuicksaveRule, Refusal, RemoteOptions, Request, RequestId, SaveAs, SaveKind, Sendable, Service,
    ServiceOptions, Stage, Trigger,
};

use crate::levels::state::LevelState;
use crate::store::SlotInfo;
use crate::{Restored, Slots};

/// What [`Saves::update`] tells the game.
pub type SaveEvent = Event<Restored>;

/// A game's saves, written and read behind its loop.
///
/// The game thread pays for the snapshot of a save and the commit of a load. Requests
/// take effect in the order they were made. Each gives a [`Request`], which can be
/// ignored, and ends in an event from [`update`](Self::update).
///
/// ```standalone_crate
/// use std::time::Duration;
/// use save_hecs::prelude::*;
/// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
/// # #[saveable("gold")]
/// # struct Gold(u32);
///
/// let mut saves = Saves::new(Slots::new(save_hecs::store::MemoryStorage::new()));
/// let mut world = hecs::World::new();
/// saves.load_newest();
/// while !saves.is_playing() {
///     for event in saves.update(Duration::from_millis(16), &mut world) {
///         match event {
///             SaveEvent::NotFound { action: Action::LoadNewest, .. } => {
///                 world.spawn((Gold(10),));
///                 saves.new_game();
///             }
///             SaveEvent::Failed { error, .. } => return Err(error),
///             _ => {}
///         }
///     }
/// }
/// saves.quicksave(&mut world);
/// saves.flush()?;
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Debug)]
pub struct Saves {
    service: Service<WorldLoad>,
    /// The world's count of scene changes at the last update.
    scene_changes: u64,
}

impl Saves {
    /// Starts the service on `slots`, with default options.
    ///
    /// It counts as a running game of its own: to it, a save through a clone
    /// of `slots` is another process's.
    pub fn new(slots: Slots) -> Self {
        Self::with_options(slots, ServiceOptions::default())
    }

    /// Starts the service on `slots`.
    pub fn with_options(slots: Slots, options: ServiceOptions) -> Self {
        Self { service: Service::new(slots, options), scene_changes: 0 }
    }

    /// Call once a frame, with the time since the last call, when the world is fit to be saved.
    ///
    /// Captures an autosave if one is due, takes a load one step further, and returns what
    /// has happened. With nothing to do it allocates nothing.
    pub fn update(&mut self, dt: Duration, game: &mut impl SaveGame) -> Vec<SaveEvent> {
        if self.options().autosave.on_scene_change {
            let changes = LevelState::read(game.world(), |levels| levels.changes).unwrap_or(0);
            if changes > std::mem::replace(&mut self.scene_changes, changes) {
                self.autosave(Trigger::new());
            }
        }
        self.service.update_in(dt, &mut Hosted(game))
    }

    /// Captures the game now and saves it in `slot`. The save that was there becomes a backup.
    pub fn save(&mut self, slot: &str, game: &mut impl SaveGame) -> Request<SlotInfo> {
        self.save_with(slot, game, SaveAs::default())
    }

    /// [`Self::save`] with options.
    pub fn save_with(
        &mut self,
        slot: &str,
        game: &mut impl SaveGame,
        options: SaveAs,
    ) -> Request<SlotInfo> {
        self.service.save_from(slot, &mut Hosted(game), options)
    }

    /// Captures the game now and saves it in the next quicksave slot, unless
    /// [`can_quicksave`](Service::can_quicksave) refuses.
    pub fn quicksave(&mut self, game: &mut impl SaveGame) -> Request<SlotInfo> {
        self.service.quicksave_from(&mut Hosted(game))
    }

    /// Captures an autosave now, whatever the interval and the blockers say: for when
    /// the game exits or its page is hidden.
    ///
    /// Refused outside a game, during a load, and when autosaves are off, except in a
    /// permadeath run, which would be lost without it.
    pub fn autosave_now(&mut self, game: &mut impl SaveGame) -> Request<SlotInfo> {
        self.service.autosave_from(&mut Hosted(game))
    }

    /// Save and quit: captures the game now, and leaves it once the save is written.
    ///
    /// Loading a permadeath run uses its save up. Any other game is saved as an
    /// autosave, even when autosaves are off.
    pub fn suspend(&mut self, game: &mut impl SaveGame) -> Request<SlotInfo> {
        self.service.suspend_from(&mut Hosted(game))
    }
}

impl Deref for Saves {
    type Target = Service<WorldLoad>;

    fn deref(&self) -> &Self::Target {
        &self.service
    }
}

impl DerefMut for Saves {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.service
    }
}
