//! The way back from a snapshot to the slots that it was loaded from.
//!
//! Only a restore learns that a save did not load whole, and only the slots can keep its file.
//! The restore knows no slots, so it posts the file to them.

use std::fmt;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::parallel::lock;

/// A file as it was loaded from a slot.
#[derive(Clone, PartialEq)]
pub(crate) struct Original {
    pub slot: String,
    pub file: Bytes,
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
