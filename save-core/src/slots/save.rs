//! Decides whether a game may write a slot, and writes it.

use super::change::Change;
use super::commit::{self, Displaced};
use super::folder::Folder;
use super::inspect::{self, Depth, SlotState};
use super::packs::{self, Root};
use super::recent::Recent;
use super::session::Session;
use super::{
    Game, Replace, Rotation, SaveOptions, SlotInfo, SlotStatus, change, in_slot, log_untidy, marks,
};
use crate::file::{Lineage, Meta};
use crate::origin::Original;
use crate::storage::Expect;
use crate::{Error, ErrorKind, Result, Snapshot};

/// How often a save starts over because sync or another process changed a file under it.
const ATTEMPTS: usize = 4;
/// How many slots a rotation passes over after finding that it may not replace their files.
const MAX_PASSED: usize = 16;
/// Finding the packs that nothing needs takes a look at every save, so only the first save to a
/// slot does it, and then one in so many.
const SAVES_BETWEEN_SURVEYS: u32 = 8;

/// Where a save goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Slot(String),
    /// The next of so many slots.
    Rotation(Rotation, usize),
}

impl Target {
    /// Names the slot in `error`, if it is known before the save has looked at the others.
    pub fn name_in(&self, error: Error) -> Error {
        match self {
            Self::Slot(slot) => error.in_slot(slot),
            Self::Rotation(..) => error,
        }
    }
}

/// Where a save ranks for Continue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Above all others.
    Newest,
    /// Below all that were played: it is of a new game in which nothing has happened.
    Untouched,
    /// Where the save of this order does: nothing has happened since that one.
    Unchanged(u64),
    /// Just below the save of this order: it was captured earlier than that one.
    Before(u64),
}

impl Standing {
    /// That of a save which holds the same world as `earlier`.
    pub fn of_same_state(earlier: &Lineage) -> Self {
        if earlier.is_played() { Self::Unchanged(earlier.order) } else { Self::Untouched }
    }
}

/// One save to make.
pub(crate) struct Write<'a> {
    /// The game that the snapshot was taken in. `None` stands for the running one.
    pub game: Option<&'a Game>,
    pub target: &'a Target,
    pub snapshot: &'a Snapshot,
    pub options: SaveOptions,
    pub standing: Standing,
    /// Fails with a conflict if the game has lost one, instead of raising it again.
    pub respects_verdicts: bool,
}

pub(super) async fn save(
    folder: &Folder,
    session: &Session,
    write: &Write<'_>,
) -> Result<SlotInfo> {
    let mut passed = Vec::new();
    let mut attempts = 0;
    loop {
        let attempt = Attempt::begin(folder, session, write).await;
        let attempt = attempt.map_err(|error| write.target.name_in(error))?;
        let slot = match write.target {
            Target::Slot(slot) => slot.clone(),
            Target::Rotation(rotation, count) => {
                rotation.next_slot(attempt.game.playthrough(), *count, &attempt.slots, &passed)
            }
        };
        let is_rotating = matches!(write.target, Target::Rotation(..));
        match in_slot(&slot, attempt.write_to(&slot)).await {
            Ok(Attempted::Saved(info)) => return Ok(*info),
            Ok(Attempted::Disturbed(_)) if attempts + 1 < ATTEMPTS => attempts += 1,
            Ok(Attempted::Disturbed(error)) => return Err(error.in_slot(&slot)),
            // Only the whole file shows some damage, and only a key that it is locked.
            Err(error)
                if is_rotating
                    && SlotStatus::of(&error) != SlotStatus::Unreadable
                    && passed.len() < MAX_PASSED =>
            {
                passed.push(slot);
            }
            Err(error) => return Err(error),
        }
    }
}

/// Puts a save that no slot will take on the kept shelf, in the place of the game's last such.
/// Returns whether it did, which it does not for a permadeath run.
pub(super) async fn set_aside(
    folder: &Folder,
    session: &Session,
    game: &Game,
    target: &Target,
    snapshot: &Snapshot,
) -> Result<bool> {
    let slot = match target {
        Target::Slot(slot) => slot.clone(),
        Target::Rotation(rotation, _) => rotation.slot(game.playthrough(), 1),
    };
    let mut lineage = Lineage {
        playthrough: game.playthrough(),
        permadeath: game.is_permadeath(),
        order: session.next_order(folder, 0),
        ..Lineage::default()
    };
    lineage.parent = game.history().parent;
    let (root, mut change) = stamp(folder, snapshot, lineage).await?;
    let key = match commit::keep_in(&mut change, folder, &slot, &root.file).await {
        Ok(Some(key)) => key,
        // A write that fails in another way may have taken effect, and then needs its packs.
        Err(error) if error.kind() != ErrorKind::Full => return Err(error),
        not_kept => {
            change.undo().await;
            return not_kept.map(|_| false);
        }
    };
    root.stored.hand_to_world();
    let earlier = game.history().set_aside.replace(key.clone());
    if let Some(earlier) = earlier.filter(|earlier| *earlier != key) {
        log_untidy(folder.storage.remove(&earlier, Expect::Any).await);
    }
    Ok(true)
}

enum Attempted {
    Saved(Box<SlotInfo>),
    /// A file changed between the look at it and the write.
    Disturbed(Error),
}

/// A save, with the slots as it found them.
struct Attempt<'a> {
    folder: &'a Folder,
    session: &'a Session,
    write: &'a Write<'a>,
    game: Game,
    slots: Vec<SlotInfo>,
    recent: Recent,
}

impl<'a> Attempt<'a> {
    async fn begin(folder: &'a Folder, session: &'a Session, write: &'a Write<'a>) -> Result<Self> {
        let slots = inspect::scan(folder, Depth::Lineage).await?;
        let game = match write.game {
            Some(game) => game.clone(),
            None => session.game_for_save(folder, &slots),
        };
        session.look(&game, &slots);
        Ok(Self { folder, session, write, game, slots, recent: Recent::read(folder).await? })
    }

    async fn write_to(mut self, slot: &str) -> Result<Attempted> {
        let Self { folder, session, write, .. } = self;
        let playthrough = write.options.playthrough.unwrap_or(self.game.playthrough());
        let _under_way = session.begin_save(playthrough);
        if write.respects_verdicts && session.has_lost(&self.game) {
            return Err(lost_conflict());
        }
        let mut state = SlotState::read(folder, slot).await?;
        mark_if_newer(&mut state, write.snapshot.meta());

        // A save over what sync has brought follows the last thing that the game knew there. The
        // two are then siblings, and the next sync asks the player.
        let is_sibling = write.options.replace == Replace::Unchanged
            && state.head().is_some_and(|head| session.is_unseen(Some(&self.game), slot, head));
        if is_sibling && matches!(write.standing, Standing::Unchanged(_)) {
            let message = "another device has saved here, and this game has only stood open";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let mut lineage = self.lineage(&state);
        if !is_sibling {
            check_replace(session, Some(&self.game), &state, write.options.replace)?;
        }
        check_admission(folder, slot, &lineage, &self.slots).await?;
        if write.options.automatic {
            self.check_automatic(&state, &lineage)?;
        }
        // A file that was damaged after the game had seen it whole is replaced knowingly too.
        let is_damaged = state.current.as_ref().is_some_and(|held| held.info.is_damaged());
        let previous = match self.game.known_in(slot) {
            known if is_sibling => known,
            Some(known) if is_damaged => Some(known),
            _ => state.replaced().cloned(),
        };
        session.give_revision(folder, slot, previous.as_ref(), &mut lineage);

        let is_tidying_due = lineage.revision.step.is_multiple_of(SAVES_BETWEEN_SURVEYS);
        let root = match self.commit(&state, lineage).await {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                return Ok(Attempted::Disturbed(error));
            }
            committed => committed?,
        };
        root.stored.hand_to_world();
        let info = SlotInfo::of(slot, root.file.len() as u64, root.meta.clone());
        self.note_success(&info);
        log_untidy(self.recent.follow(folder, &self.slots).await);
        if let Some(origin) = root.stored.view.origin().filter(|_| !root.meta.packs.is_empty()) {
            let original = Original::new(slot, root.file.clone(), root.readers());
            origin.move_to(session.originals.origin_for(original));
        }
        if is_tidying_due {
            log_untidy(change::tidy_packs(folder).await);
        }
        Ok(Attempted::Saved(Box::new(info)))
    }

    /// All of the new save's lineage but its revision.
    fn lineage(&self, state: &SlotState) -> Lineage {
        let options = &self.write.options;
        let mut lineage = Lineage {
            playthrough: options.playthrough.unwrap_or(self.game.playthrough()),
            order: self.session.next_order(self.folder, highest_order(&self.slots, &self.recent)),
            automatic: options.automatic,
            permadeath: options.permadeath,
            ..Lineage::default()
        };
        if lineage.playthrough == self.game.playthrough() {
            let history = self.game.history();
            lineage.parent = history.parent;
            lineage.permadeath |= history.permadeath;
        }
        match self.write.standing {
            Standing::Newest => {}
            Standing::Untouched => lineage.mark_unplayed(),
            // The save that it replaces may have been made the newest since, by winning a conflict.
            Standing::Unchanged(order) => {
                let replaced = state.replaced().filter(|it| {
                    self.game.history().parent.is_some_and(|parent| it.includes(parent))
                });
                lineage.order = replaced.map_or(order, |it| it.order.max(order));
            }
            Standing::Before(later) => lineage.order = later.saturating_sub(1),
        }
        lineage
    }

    fn check_automatic(&self, state: &SlotState, ours: &Lineage) -> Result<()> {
        if let Some(held) = &state.current {
            let was_recovered = self.game.history().recovered_from.as_ref() == Some(&state.slot);
            // A run that went on beside its damaged save would have two once that is healed.
            if let Some(problem) = &held.info.problem
                && !(held.info.is_damaged() && (was_recovered || ours.permadeath))
            {
                let message =
                    format!("an automatic save does not replace it: {}", problem.message());
                return Err(Error::new(problem.kind(), message));
            }
            // A file that no slot has held has no playthrough to compare.
            let theirs = state.replaced().map_or(0, |theirs| theirs.playthrough.0);
            if theirs != 0 && theirs != ours.playthrough.0 {
                let message = "an automatic save does not replace another playthrough";
                return Err(Error::new(ErrorKind::Refused, message));
            }
        }
        if self.write.options.replace == Replace::Anything {
            return Ok(());
        }
        // A stale copy of the game must not become the newest by rotating to another slot.
        let loaded_order = self.game.history().loaded_order;
        for info in &self.slots {
            let Some(theirs) = info.lineage().filter(|theirs| theirs.is_played()) else { continue };
            if theirs.playthrough == ours.playthrough
                && theirs.order > loaded_order
                && self.session.is_news(Some(&self.game), info)
                // Sync raises the conflict over what it brought.
                && !self.session.has_arrived(theirs.revision)
            {
                let slot = &info.slot;
                let message =
                    format!("another copy of the game has saved this playthrough in {slot:?}");
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        Ok(())
    }

    async fn commit(&self, state: &SlotState, lineage: Lineage) -> Result<Root> {
        let committed = self.write_files(state, lineage.clone(), true).await;
        let may_give_up = self.write.options.replace == Replace::Anything
            && !self.session.originals.waiting().is_empty();
        if may_give_up && committed.as_ref().is_err_and(|error| error.kind() == ErrorKind::Full) {
            return self.write_files(state, lineage, false).await;
        }
        committed
    }

    /// Writes the packs and the root as one change, so that a root which finds no room also gives
    /// back the room that its packs took.
    async fn write_files(
        &self,
        state: &SlotState,
        lineage: Lineage,
        keeps_originals: bool,
    ) -> Result<Root> {
        let (root, change) = stamp(self.folder, self.write.snapshot, lineage).await?;
        // Only now, since writing the packs may have left a damaged scene behind.
        let originals = self.session.originals.waiting();
        let kept = if keeps_originals { &originals[..] } else { &[] };
        let file = root.file.clone();
        commit::replace_in(change, self.folder, state, file, Displaced::Backup, kept).await?;
        self.session.originals.forget(&originals);
        Ok(root)
    }

    fn note_success(&mut self, saved: &SlotInfo) {
        let lineage = saved.lineage().expect("a save that was just written has its metadata");
        self.session.note_written(&saved.slot, lineage.revision);
        self.slots.retain(|info| info.slot != saved.slot);
        if lineage.playthrough == self.game.playthrough() {
            self.game.see(&saved.slot, lineage);
            let mut history = self.game.history();
            history.parent = Some(lineage.revision);
            history.permadeath = lineage.permadeath;
        }
        if self.write.options.replace == Replace::Anything {
            // The player has chosen this game over the other copies of its playthrough.
            for info in &self.slots {
                if let Some(other) =
                    info.lineage().filter(|it| it.playthrough == lineage.playthrough)
                {
                    self.game.see(&info.slot, other);
                }
            }
        }
        self.slots.push(saved.clone());
    }
}

pub(crate) fn lost_conflict() -> Error {
    Error::new(ErrorKind::Conflict, "another save was chosen over this game in a conflict")
}

/// What the next save's order must exceed. An import's order is another store's, and may be
/// anything.
pub(super) fn highest_order(slots: &[SlotInfo], recent: &Recent) -> u64 {
    let lineages = slots.iter().filter_map(SlotInfo::lineage);
    let written_here = lineages.filter(|lineage| lineage.is_played() || lineage.automatic);
    written_here.map(|lineage| lineage.order).fold(recent.highest_order(), u64::max)
}

pub(super) fn check_replace(
    session: &Session,
    game: Option<&Game>,
    state: &SlotState,
    replace: Replace,
) -> Result<()> {
    match (replace, &state.current) {
        (Replace::Nothing, _) if state.best().is_ok() => {
            Err(Error::new(ErrorKind::AlreadyExists, "it already holds a save"))
        }
        (Replace::Unchanged, Some(held)) if session.is_news(game, &held.info) => Err(Error::new(
            ErrorKind::Conflict,
            "it holds a save that this game has not seen; load that save or confirm replacing it",
        )),
        _ => Ok(()),
    }
}

/// Refuses a save of an erased playthrough, and one over the limit that `slots` count towards.
pub(super) async fn check_admission(
    folder: &Folder,
    slot: &str,
    lineage: &Lineage,
    slots: &[SlotInfo],
) -> Result<()> {
    if marks::has_ended(folder, lineage.playthrough).await? {
        let message = "the playthrough was erased; `new_game` begins another";
        return Err(Error::new(ErrorKind::Refused, message));
    }
    if lineage.automatic {
        return Ok(());
    }
    let Some(limit) = folder.options.max_slots else {
        return Ok(());
    };
    let by_hand: Vec<&SlotInfo> =
        slots.iter().filter(|info| info.lineage().is_none_or(|it| !it.automatic)).collect();
    if by_hand.len() >= limit && by_hand.iter().all(|info| info.slot != slot) {
        return Err(Error::new(ErrorKind::Full, format_args!("all {limit} slots are in use")));
    }
    Ok(())
}

/// The file for `snapshot` as a slot holds it, and the change that has written its packs.
async fn stamp<'a>(
    folder: &'a Folder,
    snapshot: &Snapshot,
    lineage: Lineage,
) -> Result<(Root, Change<'a>)> {
    let mut snapshot = snapshot.clone();
    snapshot.meta_mut().lineage = lineage;
    snapshot.meta_mut().saved_at = Some(folder.storage.now());
    let mut change = Change::new(folder);
    match packs::write_root(&mut change, folder, &snapshot).await {
        Ok(root) => Ok((root, change)),
        Err(error) => {
            change.undo().await;
            Err(error)
        }
    }
}

/// The save being written shows which versions this game has, whatever the judge knows.
fn mark_if_newer(state: &mut SlotState, ours: &Meta) {
    let Some(held) = &mut state.current else { return };
    let Some(found) = held.info.meta.as_ref().map(|theirs| theirs.data_version) else { return };
    let known = ours.data_version;
    if found > known {
        let message = format!("the save has data version {found}, and this game has {known}");
        held.info.problem.get_or_insert(Error::new(ErrorKind::NewerGame, message));
    }
}
