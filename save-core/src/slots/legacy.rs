//! Takes over the saves that a game wrote in a format of its own.

use bytes::Bytes;

use super::manage::Arrival;
use super::{AsyncSlots, Replace, Slots, in_slot};
use crate::storage::{Expect, block_on};
use crate::{Error, ErrorKind, Result, Snapshot};

/// The folder that has an entry for each slot that has had its import.
const IMPORTED: &str = "imported/";
/// The metadata field that tells an imported save, should a crash come before that entry.
const MARK: &str = "$imported";

type Converted = Result<Snapshot, Box<dyn std::error::Error + Send + Sync>>;

impl Slots {
    /// Fills `slot` with a save of the game's earlier format, once. `convert` reads that save,
    /// builds a world of today's types, and returns its snapshot.
    ///
    /// Call it at every start, for each old save, the oldest first. It returns `false` without
    /// calling `convert` if the slot has had its import, even if the player has since deleted it.
    /// Each import is a playthrough of its own.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Migration`] if `convert` fails, and [`ErrorKind::AlreadyExists`] if the slot
    /// holds another save. The next call tries again.
    pub fn import_legacy(&self, slot: &str, convert: impl FnOnce() -> Converted) -> Result<bool> {
        block_on(self.as_async().import_legacy(slot, convert))
    }
}

impl AsyncSlots {
    /// See [`Slots::import_legacy`].
    pub async fn import_legacy(
        &self,
        slot: &str,
        convert: impl FnOnce() -> Converted,
    ) -> Result<bool> {
        let import = async {
            let entry = self.key(IMPORTED, slot, ".done")?;
            if self.storage.read(&entry).await?.is_some() {
                return Ok(false);
            }
            let meta = self.info(slot).await?.and_then(|info| info.meta);
            let is_due = meta.is_none_or(|meta| meta.fields.iter().all(|(name, _)| name != MARK));
            if is_due {
                let failed = |error| Error::new(ErrorKind::Migration, error);
                let snapshot = Error::catch_panic(|| convert().map_err(failed));
                let mut snapshot = snapshot.map_err(|error| error.prefixed("the import failed"))?;
                snapshot.meta_mut().saved_at.get_or_insert_with(|| self.storage.now());
                snapshot.meta_mut().fields.set(MARK, &true)?;
                let file = snapshot.to_bytes_with(&self.options.write)?.into();
                self.place(slot, file, Replace::Nothing, Arrival::AsNewest).await?;
            }
            self.storage.write(&entry, Bytes::from_static(b"1"), Expect::Any).await?;
            Ok(is_due)
        };
        in_slot(slot, import).await
    }
}
