//! Carries a save across the closing of a page.
//!
//! A closing page gets no more answers from IndexedDB, but can still write to localStorage.
//! So a save that is made while the page is being hidden also leaves a note there, for as
//! long as it is under way. If the next start finds the note, it finishes the save.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Rotation, Save, Target};
use crate::file::{Lineage, Revision};
use crate::slots::{AsyncSlots, SaveOptions, SlotInfo};
use crate::storage::{Expect, Storage};
use crate::{Error, ErrorKind, Result, Snapshot, web};

const FOLDER: &str = "unfinished/";

/// What comes before the save file in a note.
#[derive(Serialize, Deserialize)]
struct Intent {
    place: Place,
    /// The saves that the game had seen or made. Any other in its way is newer than the note.
    known: Vec<Revision>,
}

#[derive(Serialize, Deserialize)]
enum Place {
    Slot(String),
    Rotation(String, usize),
}

/// A note in localStorage. It is dropped with its save, whose outcome the game then hears.
pub(crate) struct Note {
    storage: Arc<dyn Storage>,
    key: String,
}

impl Note {
    /// Leaves a note of `save`, if the page may be closing and `slots` may be too slow.
    pub fn leave(slots: &AsyncSlots, save: &Save) -> Option<Self> {
        let storage = slots.storage().for_closing_page().filter(|_| web::is_hiding())?;
        let mut snapshot = save.snapshot.clone();
        let lineage = &mut snapshot.meta_mut().lineage;
        (lineage.playthrough, lineage.permadeath) = (save.run.playthrough()?, save.run.permadeath);
        let place = match &save.target {
            Target::Slot(slot, _) => Place::Slot(slot.clone()),
            Target::Rotation(rotation, count) => Place::Rotation(rotation.name().into(), *count),
        };
        let mut bytes = postcard::to_stdvec(&Intent { place, known: slots.known() }).ok()?;
        // The save itself reports a snapshot that cannot be written.
        bytes.extend(snapshot.to_bytes_with(&slots.options().write).ok()?);

        // Newer notes sort later.
        let key = format!("{}{FOLDER}{:016x}", slots.folder(), web::now().as_millis());
        let note = Self { storage: storage.clone(), key: format!("{key}-{:x}", storage.random()) };
        let key = note.key.clone();
        web::spawn(async move { warn(storage.write(&key, bytes.into(), Expect::Any).await) });
        Some(note)
    }
}

impl Drop for Note {
    fn drop(&mut self) {
        let (storage, key) = (self.storage.clone(), std::mem::take(&mut self.key));
        web::spawn(async move { warn(storage.remove(&key, Expect::Any).await) });
    }
}

/// Finishes the saves that closed pages left, newest first, which overtakes the others.
pub(crate) async fn finish_all(slots: &AsyncSlots) {
    let Some(storage) = slots.storage().for_closing_page() else { return };
    let folder = format!("{}{FOLDER}", slots.folder());
    // Where localStorage is denied, no note was left.
    let notes = storage.list(&folder).await.unwrap_or_default();
    for note in notes.iter().rev() {
        let key = format!("{folder}{}", note.name);
        let Ok(Some(stored)) = storage.read(&key).await else { continue };
        let finished = finish(&slots.through(slots.storage().clone()), stored.bytes).await;
        let may_pass = |error: &Error| {
            use ErrorKind::*;
            matches!(error.kind(), Unavailable | Full | Io | NewerGame | NewerFormat | WrongKey)
        };
        if !finished.as_ref().is_err_and(may_pass) {
            warn(storage.remove(&key, Expect::Any).await);
        }
        warn(finished);
    }
}

async fn finish(slots: &AsyncSlots, note: Bytes) -> Result<()> {
    let damaged = || Error::new(ErrorKind::Corrupt, "its note is damaged");
    let (Intent { place, known }, file) =
        postcard::take_from_bytes(&note).map_err(|_| damaged())?;
    let snapshot = Snapshot::from_bytes_with(note.slice_ref(file), &slots.options().read)?;
    let ours = &snapshot.meta().lineage;

    let seen = Lineage { ancestors: known, ..Lineage::default() };
    let is_target = |info: &SlotInfo| matches!(&place, Place::Slot(slot) if *slot == info.slot);
    let overtakes = |info: &SlotInfo| match info.lineage() {
        Some(theirs) if seen.includes(theirs.revision) => false,
        theirs => is_target(info) || theirs.is_some_and(|it| it.playthrough == ours.playthrough),
    };
    // From here on the slots themselves notice what another tab writes.
    slots.new_game().await?;
    if slots.list().await?.iter().any(overtakes) {
        return Ok(());
    }
    let options = SaveOptions {
        automatic: matches!(place, Place::Rotation(..)),
        permadeath: ours.permadeath,
        playthrough: Some(ours.playthrough),
        ..SaveOptions::default()
    };
    match place {
        Place::Slot(slot) => slots.save_with(&slot, &snapshot, &options).await,
        Place::Rotation(name, count) => {
            let rotation = Rotation::named(&name).ok_or_else(damaged)?;
            rotation.save(slots, count, ours.playthrough, &snapshot, &options).await
        }
    }
    .map(drop)
}

fn warn(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn!("could not carry a save across the closing of the page: {error}");
    }
}
