//! The one owner of "which save is being played".
//!
//! Whoever puts a game into the world tells the session: a caller of [`Slots`](super::Slots), or
//! the service on the game's thread. Saves and sync run on other threads. They ask the session,
//! and tell it what they wrote, but never change which game is running. Each method is one step
//! under one lock, and none does I/O.
//!
//! | from | on | to |
//! |---|---|---|
//! | `Nothing` | a load that finds no save | `Nothing`, noting what was empty |
//! | `Nothing` | the first save | `Game`: a new playthrough |
//! | any | a load that reached the world | `Game`: the save's playthrough |
//! | any | a new game | `Game`: a new playthrough |
//! | `Game` | leaving the game | `Nothing` |

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};

use twox_hash::XxHash3_64;

use super::arrivals::Arrivals;
use super::folder::Folder;
use super::game::{Game, History, Seen, Tick, seen_in};
use super::verdicts::{Loser, SaveCounts, Verdicts};
use super::{Loaded, SlotInfo};
use crate::file::{Lineage, Playthrough, Revision};
use crate::origin::Originals;
use crate::parallel::lock;
use crate::sort;

#[derive(Default)]
pub(super) struct Session {
    state: Mutex<SessionState>,
    /// The files that restores have asked to keep, until that is done.
    pub originals: Originals,
}

#[derive(Default)]
struct SessionState {
    playing: Playing,
    written: Written,
    /// Files whose front is whole and whose body a load or a sync found damaged.
    damaged: HashSet<Revision>,
    tick: Tick,
    arrivals: Arrivals,
    verdicts: Verdicts,
}

enum Playing {
    /// What turns up where a load found nothing was written by somebody else.
    Nothing {
        found_empty: HashSet<String>,
        found_none: bool,
    },
    Game(Game),
}

impl Default for Playing {
    fn default() -> Self {
        Self::Nothing { found_empty: HashSet::new(), found_none: false }
    }
}

/// What this process has written, in whichever game.
#[derive(Default)]
struct Written {
    /// Includes runs whose write reported failure, as it may have happened all the same.
    runs: HashSet<u64>,
    /// For each slot, the revision whose run may go on.
    tips: HashMap<String, Revision>,
    last_order: u64,
    numbers_drawn: u64,
}

impl Written {
    fn unique_number(&mut self, folder: &Folder) -> u64 {
        self.numbers_drawn += 1;
        let seed = folder.storage.random();
        XxHash3_64::oneshot_with_seed(seed, &self.numbers_drawn.to_le_bytes()).max(1)
    }

    /// Above `highest` and all earlier ones, and otherwise the clock, which lets devices compare.
    fn next_order(&mut self, folder: &Folder, highest: u64) -> u64 {
        let above_all = highest.max(self.last_order).saturating_add(1);
        self.last_order = folder.clock_millis().max(above_all);
        self.last_order
    }
}

impl SessionState {
    fn game(&self) -> Option<&Game> {
        match &self.playing {
            Playing::Game(game) => Some(game),
            Playing::Nothing { .. } => None,
        }
    }

    fn play(&mut self, game: Game) -> Game {
        self.playing = Playing::Game(game.clone());
        game
    }

    fn next_tick(&mut self) -> Tick {
        self.tick += 1;
        self.tick
    }

    fn found_empty(&self, slot: &str) -> bool {
        match &self.playing {
            Playing::Nothing { found_empty, found_none } => {
                *found_none || found_empty.contains(slot)
            }
            Playing::Game(_) => false,
        }
    }

    /// What a game that `began` then can know of `slots`. It cannot have read a damaged file.
    fn seen_in(&self, slots: &[SlotInfo], began: Tick) -> Seen {
        let mut seen = seen_in(slots);
        seen.retain(|_, lineage| {
            !self.damaged.contains(&lineage.revision)
                && !self.arrivals.came_after(lineage.revision, began)
        });
        seen
    }
}

// Which game is running.
impl Session {
    pub fn game(&self) -> Option<Game> {
        self.state().game().cloned()
    }

    /// Begins a playthrough. It knows nothing of the slots until [`Self::look`].
    pub fn new_game(&self, folder: &Folder, permadeath: bool) -> Game {
        let mut state = self.state();
        let playthrough = Playthrough(state.written.unique_number(folder));
        let game = Game::new(playthrough, state.tick, History { permadeath, ..History::default() });
        state.play(game)
    }

    /// Shows a new game what the slots held when it began, unless it has looked already.
    pub fn look(&self, game: &Game, slots: &[SlotInfo]) {
        let state = self.state();
        game.history().seen.get_or_insert_with(|| state.seen_in(slots, game.began()));
    }

    /// Makes `loaded` the running game. Call it once the snapshot is in the world.
    pub fn adopt(&self, folder: &Folder, loaded: &Loaded) -> Game {
        let lineage = &loaded.snapshot.meta().lineage;
        let playthrough = self.playthrough_of(folder, lineage);
        let history = History {
            permadeath: lineage.permadeath,
            parent: (lineage.revision.run != 0).then_some(lineage.revision),
            seen: Some(loaded.seen.clone()),
            // An import's order is another store's, and says nothing of what is ahead here.
            loaded_order: if lineage.is_played() { lineage.order } else { 0 },
            recovered_from: loaded.is_backup.then(|| loaded.slot.clone()),
            set_aside: None,
        };
        self.state().play(Game::new(playthrough, loaded.began, history))
    }

    /// The running game. A caller that saves without having loaded or begun one begins it now.
    pub fn game_for_save(&self, folder: &Folder, slots: &[SlotInfo]) -> Game {
        let mut state = self.state();
        if let Some(game) = state.game() {
            return game.clone();
        }
        // Nobody knows when it really began. So whatever sync has brought counts as unseen, and
        // saving over that raises a conflict.
        let mut seen = state.seen_in(slots, 0);
        seen.retain(|slot, _| !state.found_empty(slot));
        let playthrough = Playthrough(state.written.unique_number(folder));
        let history = History { seen: Some(seen), ..History::default() };
        let game = Game::new(playthrough, state.tick, history);
        state.play(game)
    }

    pub fn leave_game(&self) {
        self.state().playing = Playing::default();
    }

    /// A file that no slot has held begins a playthrough of its own.
    pub fn playthrough_of(&self, folder: &Folder, lineage: &Lineage) -> Playthrough {
        if lineage.playthrough.0 != 0 {
            return lineage.playthrough;
        }
        Playthrough(self.state().written.unique_number(folder))
    }

    fn state(&self) -> MutexGuard<'_, SessionState> {
        lock(&self.state)
    }
}

// What loads have found.
impl Session {
    pub fn tick(&self) -> Tick {
        self.state().tick
    }

    pub fn seen_in(&self, slots: &[SlotInfo], began: Tick) -> Seen {
        self.state().seen_in(slots, began)
    }

    /// A load has found `slot` empty, or with `None` all slots.
    pub fn note_empty(&self, slot: Option<&str>) {
        if let Playing::Nothing { found_empty, found_none } = &mut self.state().playing {
            match slot {
                Some(slot) => drop(found_empty.insert(slot.to_owned())),
                None => *found_none = true,
            }
        }
    }

    pub fn note_damaged(&self, revision: Revision) {
        self.state().damaged.insert(revision);
    }

    pub fn is_damaged(&self, revision: Revision) -> bool {
        self.state().damaged.contains(&revision)
    }
}

// What saves ask and tell.
impl Session {
    /// Counts a save of `playthrough` as under way until the result is dropped.
    pub fn begin_save(&self, playthrough: Playthrough) -> SaveUnderWay<'_> {
        self.state().verdicts.begin_save(playthrough);
        SaveUnderWay { session: self, playthrough }
    }

    /// Whether another process or device wrote this save since `game` looked.
    pub fn is_news(&self, game: Option<&Game>, info: &SlotInfo) -> bool {
        let Some(revision) = info.lineage().map(|lineage| lineage.revision) else { return false };
        let state = self.state();
        let is_changed = match game {
            Some(game) => !game.has_seen(&info.slot, revision),
            None => state.found_empty(&info.slot),
        };
        // Sync gives revisions of its own to other devices' saves.
        let is_own =
            state.written.runs.contains(&revision.run) && !state.arrivals.contains(revision);
        let is_known = state.arrivals.is_accepted(revision) || state.damaged.contains(&revision);
        is_changed && !is_own && !is_known
    }

    /// Whether this process wrote `revision`.
    pub fn is_own(&self, revision: Revision) -> bool {
        self.state().written.runs.contains(&revision.run)
    }

    /// The last revision of each run that `game` has seen or this process is writing.
    pub fn known_to(&self, game: &Game) -> Vec<Revision> {
        let state = self.state();
        let own = state.written.runs.iter().map(|&run| Revision { run, step: u32::MAX });
        let history = game.history();
        let seen = history.seen.iter().flat_map(|seen| seen.values());
        let mut known = Vec::from_iter(seen.map(|lineage| lineage.revision).chain(own));
        sort::by(&mut known, Revision::cmp);
        known
    }

    pub fn next_order(&self, folder: &Folder, highest: u64) -> u64 {
        self.state().written.next_order(folder, highest)
    }

    /// Gives `lineage` a new revision that replaces `previous` in `slot`.
    pub fn give_revision(
        &self,
        folder: &Folder,
        slot: &str,
        previous: Option<&Lineage>,
        lineage: &mut Lineage,
    ) {
        let written = &mut self.state().written;
        // The tip is used up even if the write fails, so that no revision names two saves.
        let tip = written.tips.remove(slot);
        lineage.revision = match previous.map(|previous| previous.revision) {
            Some(last) if Some(last) == tip && last.step < u32::MAX => {
                Revision { step: last.step + 1, ..last }
            }
            _ => Revision { run: written.unique_number(folder), step: 0 },
        };
        written.runs.insert(lineage.revision.run);
        lineage.ancestors.clear();
        if let Some(previous) = previous {
            lineage.supersede(previous);
        }
    }

    /// Lets the next write to `slot` continue the run of `revision`.
    pub fn note_written(&self, slot: &str, revision: Revision) {
        self.state().written.tips.insert(slot.to_owned(), revision);
    }
}

// What sync asks and tells.
impl Session {
    /// To be called before the write, which a save on another thread may follow at once.
    pub fn expect_arrival(&self, revision: Revision, is_deletion: bool) {
        let mut state = self.state();
        let at = state.next_tick();
        state.arrivals.add(revision, is_deletion, at);
    }

    pub fn note_healed(&self, revision: Revision) {
        self.state().damaged.remove(&revision);
    }

    pub fn accept(&self, revision: Revision) {
        self.state().arrivals.accept(revision);
    }

    pub fn has_arrived(&self, revision: Revision) -> bool {
        self.state().arrivals.contains(revision)
    }

    pub fn is_unseen(&self, game: Option<&Game>, slot: &str, head: &Lineage) -> bool {
        self.state().arrivals.is_unseen(game, slot, head)
    }

    pub fn saves_ended(&self) -> SaveCounts {
        self.state().verdicts.saves_ended()
    }

    /// Claims a verdict, unless `playthrough` has been saved since `ended` was taken.
    pub fn claim(
        &self,
        loser: Loser,
        playthrough: Playthrough,
        ended: &SaveCounts,
    ) -> Option<Claim<'_>> {
        let is_granted = self.state().verdicts.claim(loser, playthrough, ended);
        is_granted.then(|| Claim { session: self, loser })
    }

    pub fn has_lost(&self, game: &Game) -> bool {
        self.state().verdicts.has_lost(game)
    }

    pub fn winner_over(&self, game: &Game) -> Option<String> {
        self.state().verdicts.winner_over(game).map(str::to_owned)
    }
}

pub(super) struct SaveUnderWay<'a> {
    session: &'a Session,
    playthrough: Playthrough,
}

impl Drop for SaveUnderWay<'_> {
    fn drop(&mut self) {
        self.session.state().verdicts.end_save(self.playthrough);
    }
}

/// A verdict that sync is carrying out. Dropping it withdraws it.
pub(crate) struct Claim<'a> {
    session: &'a Session,
    loser: Loser,
}

impl Claim<'_> {
    /// The winner is in `slot`. `winner` is its revision before and after.
    pub fn carry_out(self, slot: &str, winner: [Revision; 2]) {
        let mut state = self.session.state();
        let at = state.next_tick();
        state.verdicts.carry_out(self.loser, slot, winner, at);
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.session.state().verdicts.withdraw(self.loser);
    }
}
