//! The way back from a snapshot to the slots that it was loaded from.
//!
//! Only a restore learns that a save did not load whole, and only the slots can keep its file.
//! The restore knows no slots, so it posts the file to them.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::parallel::lock;

/// A file as it was loaded from a slot.
#[derive(Clone)]
pub(crate) struct Original {
    pub slot: String,
    pub file: Bytes,
    /// Keeps the packs that the file names from being deleted.
    _packs: Arc<dyn Any + Send + Sync>,
}

impl Original {
    pub fn new(slot: &str, file: Bytes, packs: impl Any + Send + Sync) -> Self {
        Self { slot: slot.to_owned(), file, _packs: Arc::new(packs) }
    }
}

impl PartialEq for Original {
    fn eq(&self, other: &Self) -> bool {
        self.slot == other.slot && self.file == other.file
    }
}

/// The originals that wait to be kept.
#[derive(Clone, Default)]
pub(crate) struct Originals(Arc<Mutex<Vec<Original>>>);

impl Originals {
    pub fn origin_for(&self, original: Original) -> Origin {
        Origin(Some((original, self.clone())))
    }

    pub fn waiting(&self) -> Vec<Original> {
        lock(&self.0).clone()
    }

    pub fn forget(&self, originals: &[Original]) {
        lock(&self.0).retain(|waiting| !originals.contains(waiting));
    }
}

/// The file that a snapshot was loaded from, and where to post it. Never stored.
#[derive(Clone, Default)]
pub struct Origin(Option<(Original, Originals)>);

impl Origin {
    /// To be called by a restore that migrated, salvaged or dropped undeclared data.
    pub fn keep_original(&self) {
        let Some((original, originals)) = &self.0 else { return };
        let mut waiting = lock(&originals.0);
        if !waiting.contains(original) {
            waiting.push(original.clone());
        }
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Origin").finish_non_exhaustive()
    }
}

/// The file that has the stored scenes of a loaded save as they were. They are read only when
/// they are entered, long after the snapshot is gone, and the file is kept once for them all.
#[derive(Clone)]
pub struct SceneOrigin(Arc<Mutex<Origin>>);

impl SceneOrigin {
    pub(crate) fn new(origin: Origin) -> Self {
        Self(Arc::new(Mutex::new(origin)))
    }

    /// Has the slots keep the file. To be called when a scene was entered, and something in it was
    /// migrated, salvaged or dropped: the next save will not have it as it was.
    pub fn keep_original(&self) {
        std::mem::take(&mut *lock(&self.0)).keep_original();
    }

    /// Says that a later file has the scenes that have not been entered since. Holding on to the
    /// first would keep all its packs from being deleted.
    pub(crate) fn move_to(&self, later: Origin) {
        let mut origin = lock(&self.0);
        if origin.0.is_some() {
            *origin = later;
        }
    }
}
