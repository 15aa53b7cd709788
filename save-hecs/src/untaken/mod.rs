//! Resources that a restore has handed to the game, for as long as the game has not taken them.
//!
//! A game that overlooks one, as a bare `World` given to `Saves` must, would leave it out of its next
//! save. So the world's ledger holds each as it was saved, and snapshots write it back. `Restored`
//! shares the value with the ledger, and so can release it without having the world.

#[cfg(feature = "service")]
pub(crate) mod carried;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use save_core::Origin;
use save_core::codec::Columns;
use save_core::snapshot::ColumnInfo;

use crate::Result;

/// One resource. Releasing it releases all clones.
#[derive(Clone)]
pub(crate) struct Untaken {
    pub info: Arc<ColumnInfo>,
    /// Whether it came with a custom scope. It goes back only into snapshots of its own kind.
    pub custom: bool,
    /// With its references as they were stored, so that carrying a large map costs no copy.
    value: Arc<Mutex<Option<Arc<Columns>>>>,
    /// The live handle of each stored reference, as bits.
    pub handles: BTreeMap<u64, u64>,
}

impl Untaken {
    pub(crate) fn new(
        info: ColumnInfo,
        custom: bool,
        value: Arc<Columns>,
        handles: BTreeMap<u64, u64>,
    ) -> Self {
        Self { info: Arc::new(info), custom, value: Arc::new(Mutex::new(Some(value))), handles }
    }

    /// Says that the game has the resource now, and will save it or not as it sees fit.
    pub(crate) fn release(&self) {
        *self.value() = None;
    }

    pub(crate) fn is_released(&self) -> bool {
        self.value().is_none()
    }

    /// The value with live references, unless it is released.
    pub(crate) fn to_columns(&self) -> Result<Option<Columns>> {
        let Some(value) = self.value().clone() else { return Ok(None) };
        let mut columns = Arc::unwrap_or_clone(value);
        columns.map_refs(|stored| self.handles.get(&stored).copied().unwrap_or(stored))?;
        Ok(Some(columns))
    }

    fn value(&self) -> MutexGuard<'_, Option<Arc<Columns>>> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The resources of an exact restore into a world without a ledger. Spawning one would change the
/// handles of all later spawns. So the service carries them beside the world, and
/// without that their file is kept if the game drops them untaken.
pub(crate) struct Uncarried {
    pub resources: Vec<Untaken>,
    pub origin: Origin,
}

impl Drop for Uncarried {
    fn drop(&mut self) {
        for resource in &self.resources {
            if !resource.is_released() {
                let key = &resource.info.key;
                log::warn!("the resource {key:?} was not taken, and an exact load cannot carry it");
                self.origin.keep_original();
            }
        }
    }
}
