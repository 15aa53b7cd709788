//! The things that the worker does with the slots.

use super::{LastState, Note, Report, last_state};
use crate::file::Playthrough;
use crate::service::event::Ticket;
use crate::service::request::Reply;
use crate::service::runtime::finish_between_frames;
use crate::service::{Action, Outcome, Sendable, Stage};
use crate::slots::{
    AsyncSlots, Game, Loaded, Replace, SaveOptions, SlotInfo, Standing, Target, Write,
    lost_conflict,
};
use crate::storage::Pending;
use crate::{ErrorKind, Result, Snapshot};

/// A job may be run again after an outage, and keeps its value until it is finished.
pub(crate) enum Job {
    Save(Box<Save>),
    Read(Ticket, Source, Option<Box<Loaded>>),
    Call(Ticket, Box<dyn Call>),
}

impl Job {
    pub fn ticket(&self) -> Ticket {
        match self {
            Self::Save(save) => save.requests.last().expect("a save has a request").0,
            Self::Read(ticket, ..) | Self::Call(ticket, _) => *ticket,
        }
    }

    pub fn action(&self) -> Action {
        self.ticket().action
    }

    pub fn is_read(&self) -> bool {
        !self.action().is_write()
    }

    pub(super) fn stage(&self) -> Option<Stage> {
        match self {
            Self::Save(..) => Some(Stage::Writing),
            Self::Read(..) => Some(Stage::Reading),
            Self::Call(..) => None,
        }
    }

    pub(super) async fn run(&mut self, slots: &AsyncSlots) -> Result<()> {
        match self {
            Self::Save(save) => save.written = Some(Box::new(save.write(slots).await?)),
            Self::Read(_, source, loaded) => *loaded = Some(Box::new(source.read(slots).await?)),
            Self::Call(_, call) => call.run(slots.clone()).await?,
        }
        Ok(())
    }

    /// Answers the job's handles and reports to the game thread.
    pub(super) fn finish<L>(&mut self, outcome: Result<()>, reports: &mut Vec<Report<L>>) {
        match self {
            Self::Save(save) => {
                let saved = with_value(outcome, save.written.take());
                for (ticket, reply) in &save.requests {
                    reply.send(Outcome::of_save(saved.clone().map(|info| *info)));
                    reports.push(Report::Saved(*ticket, saved.clone()));
                }
            }
            Self::Read(ticket, _, loaded) => {
                reports.push(Report::Read(*ticket, with_value(outcome, loaded.take())));
            }
            Self::Call(ticket, call) => {
                call.finish(outcome.clone());
                reports.push(Report::Ended(*ticket, outcome.into()));
            }
        }
    }
}

fn with_value<T>(outcome: Result<()>, value: Option<T>) -> Result<T> {
    outcome.map(|()| value.expect("a job that succeeded has its value"))
}

/// A captured world on its way to a slot.
pub(crate) struct Save {
    /// This request last, after the earlier ones whose place it took.
    pub requests: Vec<(Ticket, Reply<SlotInfo>)>,
    pub game: Game,
    pub target: Target,
    pub replace: Replace,
    pub snapshot: Snapshot,
    #[cfg(feature = "thumbnails")]
    pub frame: Option<crate::service::Frame>,
    /// Set if the service runs the game.
    pub last_state: Option<LastState>,
    /// The player has chosen the cloud's save over this game, and sync has yet to carry that out.
    pub has_lost: bool,
    /// The slot that a permadeath run was resumed from, which this save makes a copy too many.
    pub resumed_from: Option<String>,
    /// Only the timer asks for it, so it is not written if the last save holds the same.
    pub only_if_changed: bool,
    pub note: Option<Note>,
    written: Option<Box<SlotInfo>>,
}

impl Save {
    pub fn new(game: Game, target: Target, snapshot: Snapshot) -> Self {
        Self {
            requests: Vec::new(),
            game,
            target,
            replace: Replace::default(),
            snapshot,
            #[cfg(feature = "thumbnails")]
            frame: None,
            last_state: None,
            has_lost: false,
            resumed_from: None,
            only_if_changed: false,
            note: None,
            written: None,
        }
    }

    /// Whether the two go to the same slot or rotation.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        match (&self.target, &other.target) {
            (Target::Rotation(ours, _), Target::Rotation(theirs, _)) => ours == theirs,
            (ours, theirs) => ours == theirs,
        }
    }

    pub(super) fn is_replaced_by(&self, later: &Self) -> bool {
        self.target == later.target && self.replace == later.replace
    }

    pub(super) fn take_over_requests_of(&mut self, earlier: &mut Self) {
        self.only_if_changed &= earlier.only_if_changed;
        earlier.requests.append(&mut self.requests);
        self.requests = std::mem::take(&mut earlier.requests);
    }

    pub(super) fn standing(&self, hash: u64, slots: &AsyncSlots) -> Standing {
        self.compared_with().map_or(Standing::Newest, |last| last.standing_of(hash, slots))
    }

    /// A save that the player asked for counts as played, whatever it holds.
    fn compared_with(&self) -> Option<&LastState> {
        let is_unasked = self.requests.iter().all(|(ticket, _)| ticket.action == Action::Autosave);
        self.last_state.as_ref().filter(|_| is_unasked)
    }

    /// The save that makes this one needless, if there is one.
    async fn equal_save(&self, hash: u64, slots: &AsyncSlots) -> Option<SlotInfo> {
        let last = self.last_state.as_ref()?;
        match last.save_that_holds(&self.snapshot, hash, &self.game, slots).await {
            Ok(found) => found,
            // If it is the storage that fails, the write reports that.
            Err(error) => {
                log::warn!("saving again, as the last save cannot be read: {error}");
                None
            }
        }
    }

    async fn write(&mut self, slots: &AsyncSlots) -> Result<SlotInfo> {
        finish_between_frames(&self.snapshot, &slots.options().write).await;
        if let Some(first) = self.compared_with().and_then(LastState::first_frame) {
            finish_between_frames(&first, &slots.options().write).await;
        }
        let hash = last_state::hash_of(&self.snapshot, slots);
        let hash = hash.map_err(|error| self.target.name_in(error))?;
        let standing = self.standing(hash, slots);
        if self.only_if_changed
            && standing != Standing::Newest
            && !self.has_lost
            && let Some(info) = self.equal_save(hash, slots).await
        {
            return Ok(info);
        }
        #[cfg(feature = "thumbnails")]
        if let Some(frame) = self.frame.take() {
            self.snapshot.meta_mut().thumbnail = Some(frame.to_thumbnail()?);
        }
        let automatic = matches!(self.target, Target::Rotation(..));
        let write = Write {
            game: Some(&self.game),
            target: &self.target,
            snapshot: &self.snapshot,
            options: SaveOptions { replace: self.replace, automatic, ..SaveOptions::default() },
            standing,
            respects_verdicts: self.replace != Replace::Anything,
        };
        let written = if self.has_lost { Err(lost_conflict()) } else { slots.write(&write).await };
        match written {
            Ok(info) => {
                if let (Some(last), Some(saved)) = (&self.last_state, info.lineage()) {
                    last.note_saved(hash, saved);
                }
                remove_resumed_save(slots, self.resumed_from.as_deref(), &info).await?;
                Ok(info)
            }
            Err(conflict) if conflict.kind() == ErrorKind::Conflict => {
                let is_kept = slots.set_aside(&self.game, &self.target, &self.snapshot).await?;
                Err(if is_kept { conflict.prefixed(SET_ASIDE) } else { conflict })
            }
            Err(error) => Err(error),
        }
    }
}

const SET_ASIDE: &str = "the save went to the kept shelf instead";

/// A run that was renamed, or saved by the slots' own calls, moves to the service's slot for it.
async fn remove_resumed_save(slots: &AsyncSlots, slot: Option<&str>, new: &SlotInfo) -> Result<()> {
    let Some(slot) = slot.filter(|slot| *slot != new.slot) else { return Ok(()) };
    let playthrough = |info: &SlotInfo| info.lineage().map(|lineage| lineage.playthrough);
    if slots.info(slot).await?.is_some_and(|old| playthrough(&old) == playthrough(new)) {
        slots.delete(slot).await?;
    }
    Ok(())
}

/// What a load reads.
#[derive(Clone)]
pub(crate) enum Source {
    Slot(String),
    Newest,
    /// Of this playthrough, or else of the one that was last saved.
    Quicksave(Option<Playthrough>),
}

impl Source {
    async fn read(&self, slots: &AsyncSlots) -> Result<Loaded> {
        match self {
            Self::Slot(slot) => slots.read(slot).await,
            Self::Newest => slots.read_newest().await,
            Self::Quicksave(playthrough) => slots.read_quicksave(*playthrough).await,
        }
    }
}

/// Any other operation on the slots, whatever it returns.
pub(crate) trait Call: Sendable {
    fn run(&mut self, slots: AsyncSlots) -> Pending<'_, ()>;
    fn finish(&mut self, outcome: Result<()>);
}

pub(crate) struct Operation<T, F> {
    pub start: F,
    pub value: Option<T>,
    pub reply: Reply<T>,
}

impl<T: Sendable, F: FnMut(AsyncSlots) -> Pending<'static, T> + Sendable> Call for Operation<T, F> {
    fn run(&mut self, slots: AsyncSlots) -> Pending<'_, ()> {
        Box::pin(async move {
            self.value = Some((self.start)(slots).await?);
            Ok(())
        })
    }

    fn finish(&mut self, outcome: Result<()>) {
        self.reply.send(with_value(outcome, self.value.take()).into());
    }
}
