//! Spreads the list of ended playthroughs, which only grows, so that none comes back.

use super::objects;
use super::pass::{Pass, changed};
use crate::storage::Entry;
use crate::{Error, ErrorKind, Result};

impl Pass<'_> {
    pub async fn exchange_ended(&mut self, listing: &[Entry]) -> Result<()> {
        self.ended = self.slots.ended_playthroughs().await?;
        self.ended_is_shared = false;
        let ours = self.names.of_ended(&objects::encode_ended(&self.ended));
        let mut merged = Vec::new();
        for Entry { name, .. } in listing {
            if self.names.is_ended_list(name) {
                let outcome = if *name == ours { Ok(()) } else { self.merge_ended(name).await };
                merged.extend(outcome.is_ok().then_some(name.as_str()));
                self.tolerate(outcome)?;
            }
        }
        let outcome = self.publish_ended(listing, &merged).await;
        self.tolerate(outcome)
    }

    async fn merge_ended(&mut self, name: &str) -> Result<()> {
        let list = self.remote.download(name).await?.ok_or_else(changed)?;
        if self.names.of_ended(&list) != name {
            let message = format!("{name} in the cloud is unusable: its checksum is wrong");
            return Err(Error::new(ErrorKind::Corrupt, message));
        }
        let before = self.slots.list().await?;
        for playthrough in objects::decode_ended(&list) {
            if !self.ended.contains(&playthrough) {
                self.slots.erase_playthrough(playthrough).await?;
                self.ended.insert(playthrough);
                let erased = before.iter().filter(|info| {
                    info.lineage().is_some_and(|lineage| lineage.playthrough == playthrough)
                });
                self.report.deleted.extend(erased.map(|info| info.slot.clone()));
            }
        }
        Ok(())
    }

    /// Uploads the whole list, and only then removes the ones that were `merged` into it.
    async fn publish_ended(&mut self, listing: &[Entry], merged: &[&str]) -> Result<()> {
        let list = objects::encode_ended(&self.ended);
        let ours = Entry { name: self.names.of_ended(&list), size: list.len() as u64 };
        if !list.is_empty() && !listing.contains(&ours) {
            self.remote.upload(&ours.name, list).await?;
        }
        self.ended_is_shared = true;
        for name in merged.iter().filter(|name| **name != ours.name) {
            self.remote.delete(name).await?;
        }
        Ok(())
    }
}
