//! Tells whether anything has happened since a game began or was last saved.
//!
//! A game autosaves on a timer and on exit, also if it only stood open, or was begun because the
//! saves were late. Such a save must not push aside what was really played meanwhile, and the
//! timer's need not be written at all.

use std::sync::{Arc, Mutex};

use crate::file::{Lineage, Meta, Revision};
use crate::parallel::lock;
use crate::slots::{AsyncSlots, Game, SlotInfo, Standing};
use crate::{Result, Snapshot};

/// The world as it last was. Clones are shared between the game thread and its queued saves.
#[derive(Clone)]
pub(crate) struct LastState {
    shared: Arc<Mutex<(Known, Standing)>>,
}

#[derive(Clone)]
enum Known {
    /// The game has had no frame yet.
    Awaited,
    Captured(Box<Snapshot>),
    /// The game's own last save.
    Saved {
        hash: u64,
        revision: Revision,
    },
    /// The next save counts as played, whatever it holds.
    Nothing,
}

impl LastState {
    /// `standing` is that of a save in which nothing has changed since the first frame.
    pub fn awaited(standing: Standing) -> Self {
        Self { shared: Arc::new(Mutex::new((Known::Awaited, standing))) }
    }

    /// Whether the game has had no frame yet, so that this one's world is to be captured.
    pub fn is_awaited(&self) -> bool {
        matches!(lock(&self.shared).0, Known::Awaited)
    }

    pub fn capture(&self, world: Snapshot) {
        lock(&self.shared).0 = Known::Captured(Box::new(world));
    }

    /// For a save that comes before the first frame. Nothing can have been played in a new game,
    /// but a loaded one may have been changed since.
    pub fn save_without_frame(&self, world: &Snapshot) {
        let mut state = lock(&self.shared);
        match *state {
            (Known::Awaited, Standing::Untouched) => {
                state.0 = Known::Captured(Box::new(world.clone()))
            }
            (Known::Awaited, _) => state.0 = Known::Nothing,
            _ => {}
        }
    }

    pub fn forget(&self) {
        lock(&self.shared).0 = Known::Nothing;
    }

    /// The world that [`Self::standing_of`] would have to encode.
    pub(super) fn first_frame(&self) -> Option<Box<Snapshot>> {
        match &lock(&self.shared).0 {
            Known::Captured(first) => Some(first.clone()),
            _ => None,
        }
    }

    /// Where an autosave of a world with this `hash` ranks. It may encode, so it is for the worker.
    pub(super) fn standing_of(&self, hash: u64, slots: &AsyncSlots) -> Standing {
        let (known, unchanged) = lock(&self.shared).clone();
        let is_same = match known {
            // A first frame that cannot be written differs from any that can.
            Known::Captured(first) => hash_of(&first, slots).is_ok_and(|first| first == hash),
            Known::Saved { hash: last, .. } => last == hash,
            Known::Awaited | Known::Nothing => false,
        };
        if is_same { unchanged } else { Standing::Newest }
    }

    pub(super) fn note_saved(&self, hash: u64, saved: &Lineage) {
        let known = Known::Saved { hash, revision: saved.revision };
        *lock(&self.shared) = (known, Standing::of_same_state(saved));
    }

    /// The save that `game` last wrote or loaded, if it holds `world`, whose hash is `hash`, and
    /// would still load.
    pub(super) async fn save_that_holds(
        &self,
        world: &Snapshot,
        hash: u64,
        game: &Game,
        slots: &AsyncSlots,
    ) -> Result<Option<SlotInfo>> {
        let Some(mut info) = slots.last_save_of(game).await? else { return Ok(None) };
        // Only the whole file shows some damage.
        let loaded = slots.read(&info.slot).await?;
        let meta = loaded.snapshot.meta();
        let is_that_save = loaded.fell_back.is_none() && info.lineage() == Some(&meta.lineage);
        if !is_that_save || !says_the_same(meta, world.meta()) {
            return Ok(None);
        }
        let known = lock(&self.shared).0.clone();
        let holds_it = match known {
            Known::Saved { hash: saved, revision } if revision == meta.lineage.revision => {
                saved == hash
            }
            // The game may have changed a loaded world before its first frame, to pay for the
            // time away for example. So the file is asked, and not that frame.
            _ => hash_under_handles_of(&loaded.snapshot, world, slots)? == Some(hash),
        };
        info.meta = Some(meta.clone());
        Ok(holds_it.then_some(info))
    }
}

/// The hash of `saved` if its entities had the handles of `world`, since a load gives new ones.
/// References go by row, and so stay right. `None` if the two differ in their number of entities.
fn hash_under_handles_of(
    saved: &Snapshot,
    world: &Snapshot,
    slots: &AsyncSlots,
) -> Result<Option<u64>> {
    let threads = slots.options().write.threads;
    let (mut body, now) = (saved.body(threads)?.clone(), &world.body(threads)?.world);
    if body.world.rows != now.rows {
        return Ok(None);
    }
    body.world.handle_blocks = now.handle_blocks.clone();
    hash_of(&Snapshot::from_body(Meta::default(), body), slots).map(Some)
}

/// Leaves out the times, the picture and the name, which change while nothing happens.
fn says_the_same(saved: &Meta, now: &Meta) -> bool {
    saved.scene == now.scene
        && saved.fields == now.fields
        && saved.data_version == now.data_version
        && saved.component_versions == now.component_versions
        && saved.nested_versions == now.nested_versions
}

/// With the slots' own compression, so that the save which follows finds the work done.
pub(super) fn hash_of(world: &Snapshot, slots: &AsyncSlots) -> Result<u64> {
    world.fingerprint(&slots.options().write)
}
