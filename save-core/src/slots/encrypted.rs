//! Looks for encrypted saves before a new key is made.

use std::sync::Arc;

use super::folder::Folder;
use super::inspect::{self, Depth};
use super::{SlotInfo, SlotOptions, SlotStatus, shelves};
use crate::Result;
use crate::file::Meta;

/// A save anywhere in the storage that is encrypted, or that may be for all one can tell.
pub(super) async fn find_any(folder: &Folder) -> Result<Option<SlotInfo>> {
    let without_keys = SlotOptions { loadable: Arc::new(|_: &Meta| Ok(())), ..Default::default() };
    let root = Folder { prefix: String::new(), options: without_keys, ..folder.clone() };
    let mut unsearched = vec![root];
    while let Some(folder) = unsearched.pop() {
        let mut saves = inspect::scan(&folder, Depth::Menu).await?;
        for shelf in shelves::ALL {
            saves.extend(
                inspect::archived(&folder, shelf, Depth::Menu).await?.into_iter().map(|it| it.info),
            );
        }
        saves.retain(|info| !matches!(info.status(), SlotStatus::Good | SlotStatus::Damaged));
        if let Some(found) = saves.pop() {
            return Ok(Some(found));
        }
        for name in folder.profiles().await? {
            unsearched.push(folder.profile(&name)?);
        }
    }
    Ok(None)
}
