//! The service in front of a `World`.

use std::sync::Arc;
use std::time::Duration;

use save_core::service::{Platform, Runtime, Sendable, Service};

use super::load::{Hosted, WorldLoad};
use super::{
    Action, Blocker, Event, Indicator, LoadedSave, Message, Outcome, Refusal, Request, SaveAs,
    SaveGame, ServiceOptions, Trigger, Unsaved,
};
#[cfg(feature = "cloud")]
use crate::cloud::{Cloud, CloudState, Conflict};
use crate::file::Playthrough;
use crate::levels::state::LevelState;
use crate::store::{AsyncSlots, SlotInfo};
use crate::untaken::carried::Carried;
use crate::{Bytes, Restored, Result, Slots};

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
/// # let began = std::time::Instant::now();
/// while !saves.is_playing() {
/// #   assert!(began.elapsed().as_secs() < 60, "the game never began");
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
    carried: Carried,
}

/// Starting, the frame, and saving.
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
        Self::with_runtime(slots, options, Arc::new(Platform))
    }

    /// Lets a test take the place of the threads, and choose the order of their steps.
    #[doc(hidden)]
    pub fn with_runtime(slots: Slots, options: ServiceOptions, runtime: Arc<dyn Runtime>) -> Self {
        Self {
            service: Service::new(slots, options, runtime),
            scene_changes: 0,
            carried: Carried::default(),
        }
    }

    /// The settings in force.
    pub fn options(&self) -> &ServiceOptions {
        &self.service.options
    }

    /// The settings, to change them from the next call on.
    pub fn options_mut(&mut self) -> &mut ServiceOptions {
        &mut self.service.options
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
        self.service.update(dt, &mut Hosted(game, &mut self.carried))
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
        self.service.save(slot, &mut Hosted(game, &mut self.carried), options)
    }

    /// Captures the game now and saves it in the next quicksave slot, unless
    /// [`can_quicksave`](Self::can_quicksave) refuses.
    pub fn quicksave(&mut self, game: &mut impl SaveGame) -> Request<SlotInfo> {
        self.service.quicksave(&mut Hosted(game, &mut self.carried))
    }

    /// Captures an autosave now, whatever the interval and the blockers say: for when
    /// the game exits or its page is hidden.
    ///
    /// Refused outside a game, during a load, and when autosaves are off, except in a
    /// permadeath run, which would be lost without it.
    pub fn autosave_now(&mut self, game: &mut impl SaveGame) -> Request<SlotInfo> {
        self.service.autosave_now(&mut Hosted(game, &mut self.carried))
    }

    /// Save and quit: captures the game now, and leaves it once the save is written.
    ///
    /// A game that is no permadeath run is saved as an autosave, even when autosaves are off.
    pub fn suspend(&mut self, game: &mut impl SaveGame) -> Request<SlotInfo> {
        self.service.suspend(&mut Hosted(game, &mut self.carried))
    }

    /// Asks for an autosave, which the first `update` that the interval and the blockers
    /// allow will capture. Does nothing outside a game.
    pub fn autosave(&mut self, trigger: Trigger) {
        self.service.autosave(trigger);
    }

    /// Whether a quicksave would be accepted now.
    ///
    /// # Errors
    ///
    /// The reason why not.
    pub fn can_quicksave(&self) -> Result<(), Refusal> {
        self.service.can_quicksave()
    }

    /// Waits until all that was asked for is written. Dropping the service does so too,
    /// but can only log a failure.
    ///
    /// # Errors
    ///
    /// That of the first write that failed or was refused since the last `update`. While saving is
    /// switched off, a refusal is no error.
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if writes are still queued: the storage is
    /// away, or this is a browser, which cannot wait and finishes them as soon as the frame returns.
    pub fn flush(&mut self) -> Result<()> {
        self.service.flush()
    }
}

/// Loading, and which game is being played.
impl Saves {
    /// Loads `slot` into the world that `update` is given, a few frames from now.
    ///
    /// The world is untouched until then, and after any failure. A later load calls this
    /// one off.
    pub fn load(&mut self, slot: &str) -> Request<LoadedSave> {
        self.service.load(slot)
    }

    /// Loads what was played last, in whichever slot: what a Continue button does.
    pub fn load_newest(&mut self) -> Request<LoadedSave> {
        self.service.load_newest()
    }

    /// Loads the newest quicksave of the running game or, outside a game, of the one last saved.
    pub fn quickload(&mut self) -> Request<LoadedSave> {
        self.service.quickload()
    }

    /// Goes on from a file, or the text of one, that the player has uploaded or pasted.
    ///
    /// It checks the file as an import does, and restores it before it returns, so it works while
    /// the storage does not. The file becomes a new playthrough, which is autosaved at once and is
    /// then what Continue loads. The saves of the earlier game stay, and a load under way is called off.
    ///
    /// # Errors
    ///
    /// Those of an import and of a restore. A permadeath save is refused, and so is any file while
    /// [`ServiceOptions::permadeath`] is on or another tab has the game. The running game then goes on.
    ///
    /// ```standalone_crate
    /// use save_hecs::prelude::*;
    /// use save_hecs::service::{Attempt, Message};
    /// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
    /// # #[saveable("gold")]
    /// # struct Gold(u32);
    ///
    /// let mut saves = Saves::new(Slots::new(save_hecs::store::MemoryStorage::new()));
    /// let mut world = hecs::World::new();
    /// let file = world.snapshot()?.to_bytes()?;
    /// if let Err(error) = saves.load_file(file, &mut world) {
    ///     println!("{}", Message::new(Attempt::Import, &error));
    /// }
    /// assert!(saves.is_playing());
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    pub fn load_file(
        &mut self,
        file: impl Into<Bytes>,
        game: &mut impl SaveGame,
    ) -> Result<Restored> {
        self.service.load_file(file.into(), &mut Hosted(game, &mut self.carried))
    }

    /// After [`Event::TakenOver`], asks the other tab to save and stop, and then does what
    /// [`Self::load_newest`] does.
    pub fn take_back(&mut self) -> Request<LoadedSave> {
        self.service.take_back()
    }

    /// Says that the world is now a new game, and lets automatic saves begin.
    ///
    /// It gets slots of its own to rotate in, and calls off any load under way.
    pub fn new_game(&mut self) -> Request<Playthrough> {
        self.carried = Carried::default();
        self.service.new_game()
    }

    /// Says that the world is no longer a game, as on returning to the menu.
    /// Saves already asked for are still written.
    pub fn leave_game(&mut self) {
        self.service.leave_game();
    }

    /// The player died: erases every save of the permadeath run for good, and leaves the game.
    ///
    /// Any other game is refused with [`Refusal::NotPermadeath`], and goes on.
    pub fn end_run(&mut self) -> Request<()> {
        self.service.end_run()
    }

    /// Says whether `blocker` holds now. It is cheap enough to say every frame.
    pub fn set_blocker(&mut self, blocker: Blocker, active: bool) {
        self.service.situation.set(blocker, active);
    }

    /// For [`QuicksaveRule::SafeZones`](super::QuicksaveRule).
    pub fn set_in_safe_zone(&mut self, inside: bool) {
        self.service.situation.in_safe_zone = inside;
    }

    /// For [`QuicksaveRule::CheckpointsOnly`](super::QuicksaveRule).
    pub fn set_at_checkpoint(&mut self, there: bool) {
        self.service.situation.at_checkpoint = there;
    }
}

/// What to show.
impl Saves {
    /// Why progress is not being saved, for as long as that holds. `None` while all is well, and
    /// while the load that begins the game is under way.
    ///
    /// ```standalone_crate
    /// use save_hecs::prelude::*;
    /// use save_hecs::service::Unsaved;
    ///
    /// let mut saves = Saves::new(Slots::new(save_hecs::store::MemoryStorage::new()));
    /// assert!(matches!(saves.unsaved(), Some(Unsaved::NoGame)));
    /// saves.new_game();
    /// assert!(saves.unsaved().is_none());
    /// ```
    pub fn unsaved(&self) -> Option<Unsaved> {
        self.service.unsaved()
    }

    /// Whether the platform may discard the saves although writing them succeeds, as Safari does
    /// for a game in another site's frame. Offer the player a download then. It is known once
    /// [`Self::is_ready`].
    pub fn may_not_last(&self) -> bool {
        self.service.may_not_last()
    }

    /// What to tell the player for as long as [`Self::unsaved`] or [`Self::may_not_last`] holds.
    /// Show it while they are in the game.
    pub fn warning(&self) -> Option<Message> {
        self.service.warning()
    }

    /// What the on-screen save icon should show.
    pub fn indicator(&self) -> Indicator {
        self.service.indicator()
    }

    /// Whether a game has been loaded or begun, and not left.
    pub fn is_playing(&self) -> bool {
        self.service.is_playing()
    }

    /// Whether a load is under way. Autosaves and quicksaves are not made meanwhile.
    pub fn is_loading(&self) -> bool {
        self.service.is_loading()
    }

    /// Whether any request has not yet ended in an event.
    pub fn is_busy(&self) -> bool {
        self.service.is_busy()
    }

    /// Whether the wait for the storage to start is over, by success or by timeout.
    pub fn is_ready(&self) -> bool {
        self.service.is_ready()
    }

    /// Whether the storage worked at the last `update`.
    pub fn is_available(&self) -> bool {
        self.service.is_available()
    }

    /// How long the running game has been played, across all its loads and without pauses.
    pub fn play_time(&self) -> Duration {
        self.service.play_time()
    }

    /// The running game's playthrough.
    pub fn playthrough(&self) -> Option<Playthrough> {
        self.service.playthrough()
    }
}

/// The save menu.
impl Saves {
    /// Lists the slots, newest first, with their metadata and thumbnails.
    pub fn list(&mut self) -> Request<Vec<SlotInfo>> {
        self.service.list()
    }

    /// The slots, newest first, for a menu to ask for in each frame that it is open.
    /// `None` until they have been read once.
    ///
    /// They are read again in the background after a save, a deletion, a sync or an outage, and
    /// when the menu reopens. Meanwhile this gives the list from before, but never that of
    /// another account or profile.
    pub fn listing(&mut self) -> Option<&Outcome<Vec<SlotInfo>>> {
        self.service.listing()
    }

    /// Copies a save to an empty slot.
    pub fn copy(&mut self, from: &str, to: &str) -> Request<()> {
        self.service.copy(from, to)
    }

    /// Moves a save to an empty slot.
    pub fn rename(&mut self, from: &str, to: &str) -> Request<()> {
        self.service.rename(from, to)
    }

    /// Moves a save to the trash.
    pub fn delete(&mut self, slot: &str) -> Request<()> {
        self.service.delete(slot)
    }

    /// Does anything else with the current player's slots, in order with the other requests:
    /// undelete, export, import, erase. It does not wait out an outage.
    ///
    /// The slots that `operation` is given stop working when the account or profile changes.
    pub fn with_slots<T, F>(
        &mut self,
        operation: impl FnOnce(AsyncSlots) -> F + Sendable + 'static,
    ) -> Request<T>
    where
        T: Sendable + 'static,
        F: Future<Output = Result<T>> + Sendable + 'static,
    {
        let mut operation = Some(operation);
        self.service.call(Action::WithSlots, move |slots| {
            operation.take().expect("only writes are run again")(slots)
        })
    }
}

/// Accounts, profiles and the cloud.
impl Saves {
    /// Says who is signed in, or that nobody is. Each account has saves of its own in the
    /// storage. Until the first call, the service uses the account that was last reported.
    ///
    /// A storage that has accounts reports them by itself, and needs no such call.
    pub fn set_account(&mut self, id: Option<&str>) {
        self.service.set_account(id);
    }

    /// Changes to the saves of the player profile `name`, or with `None` back to those
    /// that the service began with.
    ///
    /// Requests that are still queued fail, so wait for [`Self::is_busy`] to end first.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidName`](crate::ErrorKind) if the name is empty or too long.
    pub fn set_profile(&mut self, name: Option<&str>) -> Result<()> {
        self.service.set_profile(name)
    }

    /// How many times the account or the profile has changed.
    pub fn profile_generation(&self) -> u64 {
        self.service.profile_generation()
    }

    /// Keeps the slots in step with `cloud` from now on, or with `None` stops.
    ///
    /// It syncs at once, after each change and now and then, and reports in
    /// [`Event::Cloud`]. Call it before the first load, which then waits a moment for other
    /// devices' saves. Saving never waits.
    #[cfg(feature = "cloud")]
    pub fn set_cloud(&mut self, cloud: impl Into<Option<Cloud>>) {
        self.service.set_cloud(cloud.into());
    }

    /// The conflicts that wait for an answer. Show the first, and call [`Conflict::resolve`].
    #[cfg(feature = "cloud")]
    pub fn conflicts(&self) -> &[Conflict] {
        self.service.conflicts()
    }

    /// How sync stands, for an indicator.
    #[cfg(feature = "cloud")]
    pub fn cloud_state(&self) -> CloudState {
        self.service.cloud_state()
    }

    /// Syncs in the next frame, even while backing off: on opening the load menu, say.
    #[cfg(feature = "cloud")]
    pub fn sync_now(&mut self) {
        self.service.sync_now();
    }
}
