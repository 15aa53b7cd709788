//! Puts a file that the player has brought into the world, without the storage.
//!
//! All of it runs on the game thread. The worker may be waiting for a storage that never answers,
//! and that is just when a player needs their own copy.

use std::ops::ControlFlow;

use super::{Host, Load, Refusal};
use crate::slots::SlotOptions;
use crate::{Bytes, Error, Result, Snapshot};

/// The save in `file`, if the slots would import it.
pub(super) fn read(file: Bytes, options: &SlotOptions) -> Result<Snapshot> {
    let snapshot = Snapshot::from_bytes_with(file, &options.read)?;
    if snapshot.meta().lineage.permadeath {
        return Err(Refusal::Permadeath.into());
    }
    Error::catch_panic(|| {
        options.loadable.can_load(snapshot.meta())?;
        options.loadable.can_import(&snapshot, options.read.threads)
    })?;
    Ok(snapshot)
}

/// Takes the worker's turns at a load as well as the game thread's.
pub(super) fn restore<L: Load>(snapshot: Snapshot, host: &mut dyn Host<L>) -> Result<L::Restored> {
    let mut load = host.begin(snapshot);
    loop {
        match host.advance(load.work()?)? {
            ControlFlow::Continue(next) => load = next,
            ControlFlow::Break(restored) => return Ok(restored),
        }
    }
}
