//! Reads a slot, or the newest backup that is still good.

use std::cmp::Reverse;

use bytes::Bytes;

use super::inspect::file_is_gone;
use super::session::seen_in;
use super::{AsyncSlots, Loaded, Shelf, SlotInfo, SlotStatus, in_slot, not_found};
use crate::file::Origin;
use crate::parallel::lock;
use crate::{Error, ErrorKind, Result, Snapshot};

impl AsyncSlots {
    /// See [`Slots::load`](super::Slots::load).
    pub async fn load(&self, slot: &str) -> Result<Loaded> {
        self.read(slot).await.inspect(|loaded| self.adopt(loaded))
    }

    /// See [`Slots::load_newest`](super::Slots::load_newest).
    pub async fn load_newest(&self) -> Result<Loaded> {
        self.read_newest().await.inspect(|loaded| self.adopt(loaded))
    }

    /// See [`Slots::read`](super::Slots::read).
    pub async fn read(&self, slot: &str) -> Result<Loaded> {
        in_slot(slot, async { self.read_among(slot, &self.scan(false).await?).await }).await
    }

    /// [`Self::load_newest`], but the running game stays what it is.
    pub(crate) async fn read_newest(&self) -> Result<Loaded> {
        let mut slots = self.scan(false).await?;
        slots.extend(self.lost_slots(&slots).await?);
        // A file of unknown age may be the newest, so it is tried first.
        let mut queue: Vec<(Option<u64>, &str)> =
            slots.iter().map(|info| (info.order(), &*info.slot)).collect();
        queue.sort_by_key(|&(order, _)| Reverse(order.unwrap_or(u64::MAX)));

        let mut best: Option<Loaded> = None;
        let mut damage = None;
        let order_of = |loaded: &Loaded| loaded.snapshot.meta().lineage.order;
        for (order, slot) in queue {
            if order.is_some() && best.as_ref().map(order_of) >= order {
                break;
            }
            match self.read_among(slot, &slots).await.map_err(|error| error.in_slot(slot)) {
                Ok(loaded) => {
                    damage = damage.or(loaded.fell_back.clone());
                    if best.as_ref().map(order_of) < Some(order_of(&loaded)) {
                        best = Some(loaded);
                    }
                }
                Err(error) if is_damage(&error) => damage = damage.or(Some(error)),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        match (best, damage) {
            (Some(loaded), damage) => {
                Ok(Loaded { fell_back: loaded.fell_back.or(damage), ..loaded })
            }
            (None, Some(damage)) => Err(damage),
            (None, None) => {
                self.session().found_none = true;
                Err(Error::new(ErrorKind::NotFound, "there is no save"))
            }
        }
    }

    /// `slots` was scanned first, so that a write between the two reads is not taken as seen.
    async fn read_among(&self, slot: &str, slots: &[SlotInfo]) -> Result<Loaded> {
        let (snapshot, fell_back) = self.newest_good(slot).await.inspect_err(|error| {
            if error.kind() == ErrorKind::NotFound {
                self.session().found_empty.insert(slot.to_owned());
            }
        })?;
        let lineage = &snapshot.meta().lineage;
        if self.has_ended(lineage.playthrough).await? {
            // An erasure was cut short, or the file was put back by hand.
            self.erase_playthrough(lineage.playthrough).await?;
            return Err(not_found());
        }
        let mut seen = seen_in(slots);
        match &fell_back {
            Some(damage) => log::warn!("loading an earlier save, because of {damage}"),
            None => drop(seen.insert(slot.to_owned(), lineage.revision)),
        }
        Ok(Loaded {
            snapshot,
            slot: slot.to_owned(),
            recovered: fell_back.is_some(),
            fell_back,
            seen,
        })
    }

    async fn newest_good(&self, slot: &str) -> Result<(Snapshot, Option<Error>)> {
        let key = self.slot_key(slot)?;
        let damage = match self.storage.read(&key).await? {
            Some(stored) => match self.decode(slot, stored.bytes) {
                Ok(snapshot) => return Ok((snapshot, None)),
                Err(error) if is_damage(&error) => Some(error),
                Err(error) => return Err(error),
            },
            None if self.deletion(slot).await?.is_some() => return Err(not_found()),
            None => None,
        };
        for item in self.items_of(Shelf::Backups, slot).await? {
            let Some(stored) = self.storage.read(&item.key).await? else { continue };
            match self.decode(slot, stored.bytes) {
                Ok(snapshot) => {
                    return Ok((snapshot, Some(damage.unwrap_or_else(file_is_gone).in_slot(slot))));
                }
                Err(error) if is_damage(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Err(damage.unwrap_or_else(not_found))
    }

    fn decode(&self, slot: &str, file: Bytes) -> Result<Snapshot> {
        let mut snapshot = Snapshot::from_bytes_with(file.clone(), &self.options.read)?;
        (self.options.loadable)(snapshot.meta())?;
        // The file itself is held, since the slot may change before the restore has run.
        let (session, original) = (self.session.clone(), (slot.to_owned(), file));
        snapshot.meta_mut().origin = Origin::new(move || {
            let originals = &mut lock(&session).originals;
            if !originals.contains(&original) {
                originals.push(original.clone());
            }
        });
        Ok(snapshot)
    }
}

fn is_damage(error: &Error) -> bool {
    SlotStatus::of(error) == SlotStatus::Damaged
}
