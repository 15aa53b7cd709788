//! Looks for encrypted saves before a new key is made.

use super::{AsyncSlots, Shelf, SlotInfo, SlotOptions, SlotStatus};
use crate::Result;

impl AsyncSlots {
    /// A save anywhere in the storage that is encrypted, or that may be for all one can tell.
    pub(crate) async fn find_encrypted(&self) -> Result<Option<SlotInfo>> {
        let options =
            SlotOptions { loadable: std::sync::Arc::new(|_| Ok(())), ..Default::default() };
        let mut unsearched = vec![Self::new(self.storage.clone(), options)];
        while let Some(slots) = unsearched.pop() {
            let mut saves = slots.scan(true).await?;
            for shelf in Shelf::ALL {
                saves.extend(slots.archived(shelf).await?.into_iter().map(|it| it.info));
            }
            saves.retain(|info| !matches!(info.status(), SlotStatus::Good | SlotStatus::Damaged));
            if let Some(found) = saves.pop() {
                return Ok(Some(found));
            }
            for name in slots.profiles().await? {
                unsearched.push(slots.profile(&name)?);
            }
        }
        Ok(None)
    }
}
