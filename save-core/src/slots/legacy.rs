//! Takes over the saves that a game wrote in a format of its own.

use bytes::Bytes;

use super::folder::Folder;
use super::inspect::{self, Depth};
use super::manage::{self, Source};
use super::session::Session;
use super::{Replace, SlotInfo};
use crate::storage::Expect;
use crate::{Error, ErrorKind, Result, Snapshot};

/// The folder that has an entry for each slot that has had its import.
const IMPORTED: &str = "imported/";
/// The metadata field that tells an imported save, should a crash come before that entry.
const MARK: &str = "$imported";

pub(super) type Converted = Result<Snapshot, Box<dyn std::error::Error + Send + Sync>>;

/// Returns whether the import was still to do.
pub(super) async fn import(
    folder: &Folder,
    session: &Session,
    slot: &str,
    convert: impl FnOnce() -> Converted,
) -> Result<bool> {
    let entry = folder.key(IMPORTED, slot, ".done")?;
    if folder.storage.read(&entry).await?.is_some() {
        return Ok(false);
    }
    let slots = inspect::scan(folder, Depth::Lineage).await?;
    let is_due = !slots.iter().any(|info| info.slot == slot && is_legacy(info));
    if is_due {
        let converted = Error::catch_panic(|| {
            convert().map_err(|error| Error::from_game(ErrorKind::Migration, error))
        });
        let mut snapshot = converted.map_err(|error| error.prefixed("the import failed"))?;
        let meta = snapshot.meta_mut();
        if meta.saved_at.is_none() {
            // Without times, the order of the calls is all that says which is the newest.
            let earlier = slots.iter().filter(|info| is_legacy(info)).filter_map(SlotInfo::lineage);
            let highest = earlier.map(|lineage| lineage.order).max().unwrap_or(0);
            meta.lineage.order = session.next_order(folder, highest);
            meta.saved_at = Some(folder.storage.now());
        }
        meta.fields.set(MARK, &true)?;
        let file = snapshot.to_bytes_with(&folder.options.write)?.into();
        manage::place(folder, session, slot, file, Replace::Nothing, Source::Imported).await?;
    }
    folder.storage.write(&entry, Bytes::from_static(b"1"), Expect::Any).await?;
    Ok(is_due)
}

fn is_legacy(info: &SlotInfo) -> bool {
    info.meta.as_ref().is_some_and(|meta| meta.fields.iter().any(|(name, _)| name == MARK))
}
