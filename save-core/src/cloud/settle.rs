//! Changes this device's slots. The loser is always put away before the slot moves on.

use bytes::Bytes;

use super::Keep;
use super::compare::{Local, Pair, Standing, share_history};
use super::dispute::{Dispute, Side};
use super::objects::Fetched;
use super::pass::Pass;
use crate::file::{self, Lineage, Meta};
use crate::slots::Head;
use crate::storage::names::MAX_BYTES;
use crate::{ErrorKind, Result};

impl Pass<'_> {
    /// Settles what went apart but leaves nothing to choose.
    pub async fn settle_obvious(&mut self, pair: &mut Pair) -> Result<()> {
        while let Standing::Apart(ours, theirs) = pair.standing() {
            // A void deletion was not aimed at the other side's save.
            let deletion = if ours.is_deleted() { ours.lineage() } else { theirs.lineage() };
            let is_void = self.ended.contains(&deletion.playthrough)
                || !share_history(ours.lineage(), theirs.lineage());
            let is_only_here = pair.published().is_none() && self.slots.is_own(ours.revision());
            let theirs = theirs.clone();
            match (ours.is_deleted(), theirs.file.is_none()) {
                (true, false) if is_void => {
                    // Other devices may still hold what it deleted.
                    self.publish(pair).await?;
                    self.take(pair, theirs, false).await?;
                }
                // A new revision would be at odds with a device that is playing on from this
                // one, so the deletion stays in the cloud until the slot's next save.
                (false, true) if is_void && !is_only_here => self.pass_over(pair, &theirs).await?,
                (false, true) if !is_void => break,
                (_, true) => self.renew(pair, theirs.lineage(), false).await?,
                (false, false) if self.is_same_save(pair, &theirs).await? => {
                    self.renew(pair, theirs.lineage(), false).await?;
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// Leaves `deletion` in the cloud, but not what it deleted.
    async fn pass_over(&self, pair: &mut Pair, deletion: &Fetched) -> Result<()> {
        pair.news.retain(|it| it.name != deletion.name);
        for listed in pair.listed.iter().filter(|it| it.name != deletion.name) {
            if deletion.lineage().includes(listed.revision) {
                self.remote.delete(&listed.name).await?;
            }
        }
        Ok(())
    }

    /// Carries out the answer to a dispute.
    pub async fn settle(
        &mut self,
        pairs: &mut [Pair],
        dispute: &Dispute,
        keep: Keep,
    ) -> Result<()> {
        if let (Keep::Both, Some(_), Some(cloud)) = (keep, &dispute.local, &dispute.cloud) {
            self.copy_beside(cloud).await?;
        }
        for pair in &mut *pairs {
            let Standing::Apart(ours, theirs) = pair.standing() else { continue };
            let theirs = theirs.clone();
            if keep == Keep::Cloud || (keep == Keep::Both && ours.is_deleted()) {
                self.keep_cloud(pair, theirs).await?;
                continue;
            }
            if let Some(file) = theirs.file.clone() {
                self.slots.keep(&pair.slot, file).await?;
            }
            self.renew(pair, theirs.lineage(), false).await?;
        }
        self.take_ahead(pairs).await?;

        let winner = match keep {
            Keep::Local => dispute.local.as_ref(),
            Keep::Cloud => dispute.cloud.as_ref(),
            Keep::Both => dispute.local.as_ref().or(dispute.cloud.as_ref()),
        };
        if let Some(winner) = winner.filter(|_| dispute.is_automatic) {
            self.make_newest(pairs, &winner.slot).await?;
            if keep != Keep::Cloud && self.slots.playthrough() == Some(winner.lineage().playthrough)
            {
                // The running game may now rotate over the other device's saves.
                let saves = self.saves_of(winner.lineage());
                saves.for_each(|(_, save)| self.slots.accept(save.revision()));
            }
        }
        let slot = winner.map_or(&dispute.slot, |side| &side.slot);
        let is_played = |loser: &crate::file::Lineage| match dispute.is_automatic {
            true => self.slots.playthrough() == Some(loser.playthrough),
            false => self.slots.continues(loser),
        };
        let loser = dispute.local.as_ref().filter(|_| keep == Keep::Cloud && winner.is_some());
        if loser.is_some_and(|loser| is_played(loser.lineage())) {
            self.report.overruled = Some(slot.clone());
        }
        self.report.resolved.push((slot.clone(), keep));
        Ok(())
    }

    /// Makes the save in `slot` the one that its playthrough is continued from.
    async fn make_newest(&mut self, pairs: &mut [Pair], slot: &str) -> Result<()> {
        let Some(local) = self.locals.get(slot).filter(|it| !self.is_newest(it.lineage())) else {
            return Ok(());
        };
        let mut outside =
            Pair { slot: slot.to_owned(), local: Some(local.clone()), ..Pair::default() };
        let pair = pairs.iter_mut().find(|pair| pair.slot == slot);
        self.again |= pair.is_none();
        self.renew(pair.unwrap_or(&mut outside), &Lineage::default(), true).await
    }

    async fn keep_cloud(&mut self, pair: &mut Pair, theirs: Fetched) -> Result<()> {
        let loser = pair.local.as_ref().map(|ours| ours.lineage().clone()).unwrap_or_default();
        self.take(pair, theirs, true).await?;
        // A loser that never left this device needs no revision to say that it lost.
        if pair.listed.iter().any(|it| loser.includes(it.revision) && !pair.has(it.revision)) {
            self.renew(pair, &loser, false).await?;
        }
        Ok(())
    }

    /// Puts the cloud's revision into the slot. If ours `lost` to it, ours is kept for good.
    pub async fn take(&mut self, pair: &mut Pair, theirs: Fetched, lost: bool) -> Result<()> {
        let expected = pair.local.as_ref().map(Local::revision);
        let revision = theirs.lineage().revision;
        match theirs.file.clone() {
            Some(file) => {
                // Another device has only settled a conflict in favour of our save.
                let is_known = !self.is_unseen(pair) && self.is_same_save(pair, &theirs).await?;
                let size = Some(file.len() as u64);
                self.slots.install(&pair.slot, file, expected, lost).await?;
                if is_known {
                    self.slots.accept(revision);
                }
                self.report.downloaded.push(pair.slot.clone());
                self.set_local(pair, Local { meta: theirs.meta, size });
            }
            None => {
                if let Some(ours) = pair.save().filter(|_| lost) {
                    let file = self.own_file(&pair.slot, ours.revision()).await?;
                    self.slots.keep(&pair.slot, file).await?;
                }
                let lineage = theirs.meta.lineage;
                self.slots.install_deletion(&pair.slot, lineage.clone(), expected).await?;
                self.report.deleted.extend(pair.save().map(|_| pair.slot.clone()));
                self.set_local(pair, Local::deletion(lineage));
            }
        }
        Ok(())
    }

    /// Gives this device's side a new revision that also replaces `loser`.
    pub async fn renew(&mut self, pair: &mut Pair, loser: &Lineage, as_newest: bool) -> Result<()> {
        let expected = pair.local.as_ref().map(Local::revision);
        let head = self.slots.supersede(&pair.slot, loser, expected, as_newest).await?;
        // The lineage may have had no room left to name the loser, who must not be met again.
        pair.news.retain(|it| it.lineage().revision != loser.revision);
        if let Some(local) = Local::of(head)? {
            self.set_local(pair, local);
        }
        Ok(())
    }

    fn set_local(&mut self, pair: &mut Pair, local: Local) {
        self.locals.insert(pair.slot.clone(), local.clone());
        pair.set_local(local);
    }

    /// Whether the two are one save under two revisions.
    async fn is_same_save(&self, pair: &Pair, theirs: &Fetched) -> Result<bool> {
        let (Some(ours), Some(their_file)) = (pair.save(), &theirs.file) else { return Ok(false) };
        if ours.meta.saved_at != theirs.meta.saved_at {
            return Ok(false);
        }
        let our_file = self.slots.head_file(&pair.slot).await?;
        Ok(our_file.is_some_and(|ours| self.have_same_content(ours, their_file.clone())))
    }

    fn have_same_content(&self, ours: Bytes, theirs: Bytes) -> bool {
        let [ours, theirs] = [ours, theirs].map(|file| {
            let (meta, body) = file::read(file, &self.slots.options().read).ok()?;
            Some((meta.lineage.playthrough, Meta { lineage: Lineage::default(), ..meta }, body))
        });
        ours.is_some() && ours == theirs
    }

    /// Puts the save into the first free slot of `NAME (cloud)`, `NAME (cloud 2)` and so on.
    async fn copy_beside(&mut self, side: &Side) -> Result<()> {
        let (slot, file) = (&side.slot, self.file_of(side).await?);
        let mut number = 0;
        loop {
            number += 1;
            let suffix = if number == 1 { " (cloud)".into() } else { format!(" (cloud {number})") };
            let fits = |&end: &usize| slot.is_char_boundary(end) && end + suffix.len() <= MAX_BYTES;
            let name = format!("{}{suffix}", &slot[..(0..=slot.len()).rfind(fits).unwrap_or(0)]);
            // An attempt that was cut short may have made the copy already.
            if let Some(held) = self.slots.head_file(&name).await?
                && self.have_same_content(held, file.clone())
            {
                return Ok(());
            }
            match self.slots.install_copy(&name, file.clone()).await {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
                Ok(()) => {
                    if let Some(info) = self.slots.info(&name).await? {
                        let copy = Local::of(Head::Saved(Box::new(info)))?;
                        self.locals.extend(copy.map(|copy| (name.clone(), copy)));
                    }
                    self.report.downloaded.push(name);
                    self.again = true;
                    return Ok(());
                }
            }
        }
    }
}
