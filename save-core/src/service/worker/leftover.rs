//! Carries a save across the closing of a page.
//!
//! A closing page gets no more answers from IndexedDB, but can still write to localStorage.
//! So a save that is made while the page is being hidden also leaves a note there, for as
//! long as it is under way. If the next start finds the note, it finishes the save.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Save, last_state};
use crate::file::{Lineage, Revision};
use crate::service::Runtime;
use crate::slots::{AsyncSlots, Rotation, SaveOptions, SlotInfo, Standing, Target, Write};
use crate::storage::{Expect, Storage};
use crate::{Error, ErrorKind, Result, sort};

const FOLDER: &str = "unfinished/";

/// What comes before the save file in a note.
#[derive(Serialize, Deserialize)]
struct Intent {
    place: Destination,
    /// The saves that the game had seen or made. Any other in its way is newer than the note.
    known: Vec<Revision>,
}

#[derive(Serialize, Deserialize)]
enum Destination {
    Slot(String),
    Rotation(String, usize),
}

/// A note in localStorage. It is dropped with its save, whose outcome the game then hears.
pub(crate) struct Note {
    storage: Arc<dyn Storage>,
    runtime: Arc<dyn Runtime>,
    key: String,
}

impl Note {
    /// Leaves a note of `save`, if the page may be closing and `slots` may be too slow.
    pub fn leave(slots: &AsyncSlots, save: &Save, runtime: &Arc<dyn Runtime>) -> Option<Self> {
        let storage = slots.storage().for_closing_page()?;
        if !is_page_hiding() || save.has_lost {
            return None;
        }
        // The save itself reports a snapshot that cannot be written.
        let standing = save.standing(last_state::hash_of(&save.snapshot, slots).ok()?, slots);
        if save.only_if_changed && standing != Standing::Newest {
            return None;
        }
        let bytes = encode(slots, save, standing).ok()?;
        // Newer notes sort later.
        let millis = storage.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let key =
            format!("{}{FOLDER}{:016x}-{:x}", slots.prefix(), millis.as_millis(), storage.random());
        let note = Self { storage: storage.clone(), runtime: runtime.clone(), key: key.clone() };
        let write = async move { storage.write(&key, bytes, Expect::Any).await };
        warn(runtime.spawn("save-note", Box::pin(write)));
        Some(note)
    }
}

impl Drop for Note {
    fn drop(&mut self) {
        let storage = self.storage.clone();
        let key = std::mem::take(&mut self.key);
        let remove = async move { storage.remove(&key, Expect::Any).await };
        warn(self.runtime.spawn("save-note", Box::pin(remove)));
    }
}

/// Off the web, a storage offers a place for notes only while it wants them.
fn is_page_hiding() -> bool {
    #[cfg(target_family = "wasm")]
    return crate::web::is_hiding();
    #[cfg(not(target_family = "wasm"))]
    true
}

fn encode(slots: &AsyncSlots, save: &Save, standing: Standing) -> Result<Bytes> {
    let mut snapshot = save.snapshot.clone();
    let mut lineage = Lineage {
        playthrough: save.game.playthrough(),
        permadeath: save.game.is_permadeath(),
        ..Lineage::default()
    };
    match standing {
        Standing::Untouched => lineage.mark_unplayed(),
        Standing::Unchanged(order) => {
            // Notes of format 1 have an order that means nothing, and never this flag.
            lineage.automatic = true;
            lineage.order = order;
        }
        Standing::Newest | Standing::Before(_) => {}
    }
    snapshot.meta_mut().lineage = lineage;
    let place = match &save.target {
        Target::Slot(slot) => Destination::Slot(slot.clone()),
        Target::Rotation(rotation, count) => Destination::Rotation(rotation.name().into(), *count),
    };
    let intent = Intent { place, known: slots.known_to(&save.game) };
    let mut bytes = postcard::to_stdvec(&intent).expect("a note can be written to memory");
    let (stored, options) = (snapshot.stored().view(), &slots.options().write);
    if stored.index().is_some() {
        // localStorage has no room for the scenes that are in packs, and those will still be there.
        bytes.extend(snapshot.to_root(&stored, options)?.1);
    } else {
        bytes.extend(snapshot.to_bytes_with(options)?);
    }
    Ok(bytes.into())
}

/// Finishes the saves that closed pages left, newest first, which overtakes the others.
pub(crate) async fn finish_all(slots: &AsyncSlots) {
    let Some(storage) = slots.storage().for_closing_page() else { return };
    let folder = format!("{}{FOLDER}", slots.prefix());
    // Where localStorage is denied, no note was left.
    let mut notes = storage.list(&folder).await.unwrap_or_default();
    sort::by(&mut notes, |a, b| b.name.cmp(&a.name));
    for note in notes {
        warn(finish_and_remove(slots, &*storage, &folder, &note.name).await);
    }
}

async fn finish_and_remove(
    slots: &AsyncSlots,
    notes: &dyn Storage,
    folder: &str,
    name: &str,
) -> Result<()> {
    let key = format!("{folder}{name}");
    let Some(note) = notes.read(&key).await? else { return Ok(()) };
    let millis = name.split('-').next().and_then(|hex| u64::from_str_radix(hex, 16).ok());
    let left_at = SystemTime::UNIX_EPOCH + std::time::Duration::from_millis(millis.unwrap_or(0));
    let finished = finish(&slots.with_new_session(), note.bytes, left_at).await;
    use ErrorKind::{Full, Io, NewerFormat, NewerGame, TakenOver, Unavailable, WrongKey};
    let may_pass = finished.as_ref().is_err_and(|error| {
        matches!(
            error.kind(),
            Unavailable | TakenOver | Full | Io | NewerGame | NewerFormat | WrongKey
        )
    });
    if !may_pass {
        notes.remove(&key, Expect::Any).await?;
    }
    finished
}

async fn finish(slots: &AsyncSlots, note: Bytes, left_at: SystemTime) -> Result<()> {
    let (Intent { place, known }, file) =
        postcard::take_from_bytes(&note).map_err(|_| damaged())?;
    let snapshot = slots.read_root(note.slice_ref(file)).await?;
    let ours = &snapshot.meta().lineage;
    let target = match place {
        Destination::Slot(slot) => Target::Slot(slot),
        Destination::Rotation(name, count) => {
            Target::Rotation(Rotation::named(&name).ok_or_else(damaged)?, count)
        }
    };

    // From here on the slots themselves notice what another tab writes.
    slots.new_game().await?;
    let known = Lineage { ancestors: known, ..Lineage::default() };
    let mut unknown = slots.list().await?;
    unknown.retain(|info| info.lineage().is_none_or(|theirs| !known.includes(theirs.revision)));
    let has_overtaken = unknown.iter().any(|info| {
        target == Target::Slot(info.slot.clone())
            || info.lineage().is_some_and(|theirs| theirs.playthrough == ours.playthrough)
    });
    if has_overtaken {
        return Ok(());
    }
    let standing = if ours.parent == Some(Revision::default()) {
        Standing::Untouched
    } else if ours.automatic && ours.revision.run == 0 {
        Standing::Unchanged(ours.order)
    } else {
        standing_among(&unknown, left_at)
    };
    let write = Write {
        game: None,
        target: &target,
        snapshot: &snapshot,
        options: SaveOptions {
            automatic: matches!(target, Target::Rotation(..)),
            permadeath: ours.permadeath,
            playthrough: Some(ours.playthrough),
            ..SaveOptions::default()
        },
        standing,
        respects_verdicts: false,
    };
    slots.write(&write).await.map(drop)
}

/// A leftover stays behind what other tabs have played since its own was closed.
fn standing_among(saves: &[SlotInfo], left_at: SystemTime) -> Standing {
    let metas = saves.iter().filter_map(|info| info.meta.as_ref());
    let later = metas.filter(|meta| meta.lineage.is_played() && meta.saved_at >= Some(left_at));
    later.map(|meta| meta.lineage.order).min().map_or(Standing::Newest, Standing::Before)
}

fn damaged() -> Error {
    Error::new(ErrorKind::Corrupt, "its note is damaged")
}

fn warn(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn!("could not carry a save across the closing of the page: {error}");
    }
}
