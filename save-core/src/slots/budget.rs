//! Evicts backups and trash, oldest first, but never a slot's last good save.

use bytes::Bytes;

use super::archive::Item;
use super::{AsyncSlots, Shelf};
use crate::storage::{Expect, Pending};
use crate::{ErrorKind, Result};

impl AsyncSlots {
    /// A write that evicts for as long as the store is full and something can go.
    pub(crate) async fn write_making_room(
        &self,
        key: &str,
        bytes: Bytes,
        expect: Expect,
    ) -> Result<()> {
        let write = || self.storage.write(key, bytes.clone(), expect.clone());
        self.making_room(bytes.len() as u64, write).await
    }

    pub(super) async fn making_room<'a>(
        &self,
        size: u64,
        write: impl Fn() -> Pending<'a, ()>,
    ) -> Result<()> {
        loop {
            match write().await {
                Err(full) if full.kind() == ErrorKind::Full => {
                    let items = self.rotating_items().await?;
                    if !self.evict(items, size.max(1)).await? {
                        return Err(full);
                    }
                }
                outcome => return outcome,
            }
        }
    }

    /// Brings the generations of `slot` and the shelves as a whole back within their limits.
    pub(super) async fn prune(&self, slot: &str) -> Result<()> {
        let mut generation = 0;
        let (surplus, rest): (Vec<Item>, Vec<Item>) =
            self.rotating_items().await?.into_iter().partition(|item| {
                let counts = item.shelf == Shelf::Backups && item.slot == slot;
                generation += usize::from(counts);
                counts && generation > self.options.generations
            });
        for item in surplus {
            self.storage.remove(&item.key, Expect::Any).await?;
        }
        let total: u64 = rest.iter().map(|item| item.size).sum();
        self.evict(rest, total.saturating_sub(self.options.archive_bytes)).await.map(drop)
    }

    /// Frees `wanted` bytes from the end of `items` if it can, and tells whether any went.
    async fn evict(&self, mut items: Vec<Item>, mut wanted: u64) -> Result<bool> {
        let mut evicted = false;
        while wanted > 0
            && let Some(item) = items.pop()
        {
            if !self.is_needed(&item).await {
                self.storage.remove(&item.key, Expect::Any).await?;
                wanted = wanted.saturating_sub(item.size);
                evicted = true;
            }
        }
        Ok(evicted)
    }

    /// Whether `item` may be the last undamaged save of its slot.
    async fn is_needed(&self, item: &Item) -> bool {
        if item.shelf != Shelf::Backups {
            return false;
        }
        // A slot that cannot be read is given the benefit of the doubt.
        let Ok(state) = self.state(&item.slot).await else { return true };
        state.fallback.is_some_and(|fallback| fallback.key == item.key)
    }
}
