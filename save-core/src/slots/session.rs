//! What the running game has loaded and written, which tells its own saves from another's.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use bytes::Bytes;
use twox_hash::XxHash3_64;

use super::arrivals::Landed;
use super::{AsyncSlots, Loaded, SlotInfo};
use crate::Result;
use crate::file::{Lineage, Playthrough, Revision};

/// The revision in each slot at one moment.
pub(super) type Seen = HashMap<String, Revision>;

pub(super) fn seen_in(slots: &[SlotInfo]) -> Seen {
    slots.iter().filter_map(|info| Some((info.slot.clone(), info.lineage()?.revision))).collect()
}

#[derive(Default)]
pub(super) struct Session {
    pub game: Option<Game>,
    /// Slots that a load found empty before any game began.
    pub found_empty: HashSet<String>,
    /// Set if a load found no save at all before any game began.
    pub found_none: bool,
    /// The files that restores have asked to keep, until that is done.
    pub originals: Vec<Original>,
    pub arrivals: HashMap<Revision, Landed>,
    /// Other devices' revisions that the game may replace all the same.
    pub accepted: HashSet<Revision>,
    /// Whether sync has been writing to these slots.
    pub is_synced: bool,
    /// Includes runs whose write reported failure, as it may have happened all the same.
    own_runs: HashSet<u64>,
    /// For each slot, the revision whose run may go on.
    tips: Seen,
    numbers_drawn: u64,
}

#[derive(Clone)]
pub(super) struct Game {
    pub playthrough: Playthrough,
    pub parent: Option<Revision>,
    pub permadeath: bool,
    /// The slots as they were when the game was loaded or begun.
    pub seen: Seen,
    /// The order of the save that the game was loaded from.
    pub loaded_order: u64,
    /// The slot that the game was loaded from, if that took a backup.
    pub recovered: Option<String>,
}

/// A slot's name, and a file that was loaded from it.
pub(super) type Original = (String, Bytes);

impl Session {
    /// Whether another process or device wrote this save since the game last looked.
    pub fn is_news(&self, info: &SlotInfo) -> bool {
        let Some(revision) = info.lineage().map(|lineage| lineage.revision) else { return false };
        let changed = match &self.game {
            Some(game) => game.seen.get(&info.slot) != Some(&revision),
            None => self.found_none || self.found_empty.contains(&info.slot),
        };
        let is_own =
            self.own_runs.contains(&revision.run) && !self.arrivals.contains_key(&revision);
        changed && !is_own && !self.accepted.contains(&revision)
    }

    /// Lets the next write to `slot` continue the run of `revision`.
    pub fn wrote(&mut self, slot: &str, revision: Revision) {
        self.tips.insert(slot.to_owned(), revision);
    }
}

impl AsyncSlots {
    /// See [`Slots::playthrough`](super::Slots::playthrough).
    pub fn playthrough(&self) -> Option<Playthrough> {
        self.session().game.as_ref().map(|game| game.playthrough)
    }

    /// Whether the save with this lineage is the one that the running game last loaded or wrote.
    pub(crate) fn continues(&self, lineage: &crate::file::Lineage) -> bool {
        self.session().game.as_ref().is_some_and(|game| game.parent == Some(lineage.revision))
    }

    /// See [`Slots::new_game`](super::Slots::new_game).
    pub async fn new_game(&self) -> Result<Playthrough> {
        let game = self.fresh_game(&self.scan(false).await?);
        let mut session = self.session();
        session.see_deletions();
        Ok(session.game.insert(game).playthrough)
    }

    /// Makes `loaded` the running game, which later saves descend from.
    /// Call it once the snapshot is in the world.
    pub(crate) fn adopt(&self, loaded: &Loaded) {
        let lineage = &loaded.snapshot.meta().lineage;
        let playthrough = self.playthrough_of(lineage);
        let mut session = self.session();
        session.see_deletions();
        session.game = Some(Game {
            playthrough,
            parent: (lineage.revision.run != 0).then_some(lineage.revision),
            permadeath: lineage.permadeath,
            seen: loaded.seen.clone(),
            loaded_order: lineage.order,
            recovered: loaded.recovered.then(|| loaded.slot.clone()),
        });
    }

    /// The last revision of each run that the running game has seen or is writing.
    #[cfg(target_family = "wasm")]
    pub(crate) fn known(&self) -> Vec<Revision> {
        let session = self.session();
        let seen = session.game.iter().flat_map(|game| game.seen.values());
        let own = session.own_runs.iter().map(|&run| Revision { run, step: u32::MAX });
        seen.copied().chain(own).collect()
    }

    /// Whether this process wrote `revision`.
    pub(crate) fn is_own(&self, revision: Revision) -> bool {
        self.session().own_runs.contains(&revision.run)
    }

    pub(super) fn fresh_game(&self, slots: &[SlotInfo]) -> Game {
        Game {
            playthrough: Playthrough(self.unique_number()),
            parent: None,
            permadeath: false,
            seen: seen_in(slots),
            loaded_order: 0,
            recovered: None,
        }
    }

    /// A file that no slot has held begins a playthrough of its own.
    pub(super) fn playthrough_of(&self, lineage: &Lineage) -> Playthrough {
        if lineage.playthrough.0 == 0 {
            Playthrough(self.unique_number())
        } else {
            lineage.playthrough
        }
    }

    /// Gives `lineage` a new revision that replaces `previous` in `slot`.
    pub(super) fn succeed(&self, slot: &str, previous: Option<&Lineage>, lineage: &mut Lineage) {
        // The tip is used up even if the write fails, so that no revision names two saves.
        let tip = self.session().tips.remove(slot);
        lineage.revision = match previous.map(|previous| previous.revision) {
            Some(last) if Some(last) == tip && last.step < u32::MAX => {
                Revision { step: last.step + 1, ..last }
            }
            _ => Revision { run: self.unique_number(), step: 0 },
        };
        self.session().own_runs.insert(lineage.revision.run);
        lineage.ancestors.clear();
        if let Some(previous) = previous {
            lineage.supersede(previous);
        }
    }

    /// Above that of all `slots`, and otherwise the clock, which lets devices compare.
    pub(super) fn next_order(&self, slots: &[SlotInfo]) -> u64 {
        let highest = slots.iter().filter_map(SlotInfo::order).max();
        self.clock_millis().max(highest.unwrap_or(0).saturating_add(1))
    }

    pub(super) fn clock_millis(&self) -> u64 {
        let since_epoch = self.storage.now().duration_since(SystemTime::UNIX_EPOCH);
        since_epoch.map_or(0, |span| span.as_millis() as u64)
    }

    fn unique_number(&self) -> u64 {
        let random = self.storage.random();
        let mut session = self.session();
        session.numbers_drawn += 1;
        XxHash3_64::oneshot_with_seed(random, &session.numbers_drawn.to_le_bytes()).max(1)
    }
}
