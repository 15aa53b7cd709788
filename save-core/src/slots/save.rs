//! Decides whether a slot may be written, and writes it.

use bytes::Bytes;

use super::inspect::SlotState;
use super::session::seen_in;
use super::{AsyncSlots, Replace, SaveOptions, Shelf, SlotInfo, SlotStatus, in_slot, log_untidy};
use crate::file::{Lineage, Meta};
use crate::storage::Expect;
use crate::{Error, ErrorKind, Result, Snapshot};

impl AsyncSlots {
    /// See [`Slots::save`](super::Slots::save).
    pub async fn save(&self, slot: &str, snapshot: &Snapshot) -> Result<SlotInfo> {
        self.save_with(slot, snapshot, &SaveOptions::default()).await
    }

    /// See [`Slots::save_with`](super::Slots::save_with).
    pub async fn save_with(
        &self,
        slot: &str,
        snapshot: &Snapshot,
        options: &SaveOptions,
    ) -> Result<SlotInfo> {
        let attempt = || in_slot(slot, self.save_unnamed(slot, snapshot.clone(), options));
        match attempt().await {
            // Sync may have written the slot between the look at it and the write.
            Err(error) if error.kind() == ErrorKind::Conflict && self.session().is_synced => {
                attempt().await
            }
            outcome => outcome,
        }
    }

    async fn save_unnamed(
        &self,
        slot: &str,
        mut snapshot: Snapshot,
        options: &SaveOptions,
    ) -> Result<SlotInfo> {
        let mut state = self.state(slot).await?;
        let slots = self.scan(false).await?;
        let running = self.session().game.clone();
        let mut game = running.unwrap_or_else(|| {
            // Nothing says that a game which only now shows itself began after they arrived.
            let mut game = self.fresh_game(&slots);
            game.seen.retain(|_, revision| !self.session().arrivals.contains_key(revision));
            game
        });
        let playthrough = options.playthrough.unwrap_or(game.playthrough);
        let is_running = playthrough == game.playthrough;
        let mut lineage = Lineage {
            playthrough,
            parent: game.parent.filter(|_| is_running),
            order: self.next_order(&slots),
            automatic: options.automatic,
            permadeath: options.permadeath || (is_running && game.permadeath),
            ..Lineage::default()
        };

        mark_if_newer(&mut state, snapshot.meta());
        let arrival = self.session().unseen_head(&state).cloned();
        let arrival = arrival.filter(|_| options.replace == Replace::Unchanged);
        if arrival.is_none() {
            self.check_replace(&state, options.replace)?;
        }
        self.check_admission(slot, &lineage, &slots).await?;
        if options.automatic {
            check_automatic(&state, &lineage, game.recovered.as_deref() == Some(slot))?;
            if options.replace != Replace::Anything {
                self.check_not_overtaken(&slots, &lineage, game.loaded_order)?;
            }
        }
        let gives_up_originals = match self.keep_originals().await {
            Err(error)
                if error.kind() == ErrorKind::Full && options.replace == Replace::Anything =>
            {
                true
            }
            kept => kept.map(|()| false)?,
        };

        let replaced = arrival.as_ref().map_or(state.lineage(), |it| it.known.as_ref());
        self.succeed(slot, replaced, &mut lineage);
        snapshot.meta_mut().lineage = lineage.clone();
        snapshot.meta_mut().origin = Default::default();
        snapshot.meta_mut().saved_at = Some(self.storage.now());
        let bytes = Error::catch_panic(|| snapshot.to_bytes_with(&self.options.write))?;
        let size = bytes.len() as u64;
        self.commit(&state, bytes.into(), false).await?;

        let mut session = self.session();
        session.wrote(slot, lineage.revision);
        if gives_up_originals {
            session.originals.clear();
        }
        // Another game may have been loaded while this one was being written.
        if is_running && session.game.as_ref().is_none_or(|now| now.playthrough == playthrough) {
            game = session.game.take().unwrap_or(game);
            game.parent = Some(lineage.revision);
            game.permadeath = lineage.permadeath;
            if options.replace == Replace::Anything {
                game.seen = seen_in(&slots);
            }
            session.game = Some(game);
        }
        Ok(SlotInfo {
            slot: slot.to_owned(),
            size,
            meta: Some(snapshot.meta().clone()),
            problem: None,
        })
    }

    pub(super) fn check_replace(&self, state: &SlotState, replace: Replace) -> Result<()> {
        let is_news = || state.current.iter().any(|held| self.session().is_news(&held.info));
        match replace {
            Replace::Nothing if state.best().is_ok() => {
                Err(Error::new(ErrorKind::AlreadyExists, "it already holds a save"))
            }
            Replace::Unchanged if is_news() => Err(Error::new(
                ErrorKind::Conflict,
                "another copy of the game has saved here; load that save or confirm replacing it",
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a save of an erased playthrough, and one over the slot limit.
    pub(super) async fn check_admission(
        &self,
        slot: &str,
        lineage: &Lineage,
        slots: &[SlotInfo],
    ) -> Result<()> {
        if self.has_ended(lineage.playthrough).await? {
            return Err(Error::new(
                ErrorKind::Refused,
                "the playthrough was erased; `new_game` begins another",
            ));
        }
        let counted = || slots.iter().filter(|info| info.lineage().is_none_or(|it| !it.automatic));
        let adds_one = !lineage.automatic && counted().all(|info| info.slot != slot);
        match self.options.max_slots {
            Some(limit) if adds_one && counted().count() >= limit => {
                Err(Error::new(ErrorKind::Full, format_args!("all {limit} slots are in use")))
            }
            _ => Ok(()),
        }
    }

    /// A stale copy of the game must not become the newest by rotating to another slot.
    fn check_not_overtaken(&self, slots: &[SlotInfo], ours: &Lineage, loaded: u64) -> Result<()> {
        let is_ahead =
            |theirs: &Lineage| theirs.playthrough == ours.playthrough && theirs.order > loaded;
        let session = self.session();
        // Sync raises the conflict over what it brought.
        let overtakes = |it: &Lineage| is_ahead(it) && !session.arrivals.contains_key(&it.revision);
        match slots
            .iter()
            .find(|info| info.lineage().is_some_and(overtakes) && session.is_news(info))
        {
            Some(SlotInfo { slot, .. }) => Err(Error::new(
                ErrorKind::Conflict,
                format_args!("another copy of the game has saved this playthrough in {slot:?}"),
            )),
            None => Ok(()),
        }
    }

    /// Shelves what the slot holds, outside rotation if told to `keep` it, and puts `bytes` there.
    pub(super) async fn commit(&self, state: &SlotState, bytes: Bytes, keep: bool) -> Result<()> {
        let mut shelved = None;
        if let Some(held) = state.current.as_ref().filter(|held| !held.info.is_permadeath()) {
            let shelf = match held.info.status() {
                SlotStatus::Damaged => Shelf::Trash,
                SlotStatus::Good if !keep => Shelf::Backups,
                _ => Shelf::Kept,
            };
            shelved = self.shelve(shelf, &state.slot, &held.stored.bytes, Some(held)).await?;
        }
        let expect = state.expect();
        if let Err(error) = self.write_making_room(&state.key, bytes, expect.clone()).await {
            log_untidy(self.unshelve(shelved, &state.key, &expect).await);
            return Err(error);
        }
        if let Some(deletion) = &state.deletion {
            log_untidy(self.forget_deletion(&state.slot, deletion).await);
        }
        log_untidy(self.prune(&state.slot).await);
        Ok(())
    }

    /// Takes back the copy made for a change that failed, if the original is still in place.
    pub(super) async fn unshelve(
        &self,
        copy: Option<String>,
        key: &str,
        was: &Expect,
    ) -> Result<()> {
        let Some(copy) = copy else { return Ok(()) };
        if Expect::unchanged(self.storage.read(key).await?.as_ref()) == *was {
            self.storage.remove(&copy, Expect::Any).await?;
        }
        Ok(())
    }
}

/// The save being written shows which versions this game has, whatever `loadable` knows.
fn mark_if_newer(state: &mut SlotState, ours: &Meta) {
    let Some(info) = state.current.as_mut().map(|held| &mut held.info) else { return };
    if let Some(theirs) = info.meta.as_ref().filter(|meta| meta.data_version > ours.data_version) {
        let (found, known) = (theirs.data_version, ours.data_version);
        let message = format!("the save has data version {found}, and this game has {known}");
        info.problem.get_or_insert(Error::new(ErrorKind::NewerGame, message));
    }
}

fn check_automatic(state: &SlotState, lineage: &Lineage, recovered: bool) -> Result<()> {
    let Some(info) = state.current.as_ref().map(|held| &held.info) else { return Ok(()) };
    if let Some(problem) = info.problem.as_ref().filter(|_| !(recovered && info.is_damaged())) {
        let message = format!("an automatic save does not replace it: {}", problem.message());
        return Err(Error::new(problem.kind(), message));
    }
    // A file that no slot has held has no playthrough to compare.
    let is_another =
        |theirs: &Lineage| theirs.playthrough != lineage.playthrough && theirs.playthrough.0 != 0;
    if state.lineage().is_some_and(is_another) {
        let message = "an automatic save does not replace another playthrough";
        return Err(Error::new(ErrorKind::Refused, message));
    }
    Ok(())
}
