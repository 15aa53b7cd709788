//! What `update` tells the game.

use super::{Outcome, RequestId};
use crate::Error;
#[cfg(feature = "cloud")]
use crate::cloud::CloudEvent;
use crate::file::Meta;
use crate::slots::SlotInfo;

/// Something that happened since the last frame. Each request ends in exactly one of
/// `Saved`, `Loaded`, `Done`, `NotFound`, `Unavailable` and `Failed`.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum Event<R> {
    /// A request has reached `stage`.
    Progress { request: RequestId, action: Action, stage: Stage },
    /// A save is durable. If the timer found the world unchanged, it is the earlier save that
    /// holds it.
    Saved { request: RequestId, action: Action, info: Box<SlotInfo> },
    /// A save is now the running game, and `restored` is the report of putting it in the world.
    Loaded { request: RequestId, action: Action, save: Box<LoadedSave>, restored: R },
    /// Any other request succeeded. Its handle has the value.
    Done { request: RequestId, action: Action },
    /// The storage answered, and has no such save.
    NotFound { request: RequestId, action: Action },
    /// The storage could not be reached, so there may well be a save.
    Unavailable { request: RequestId, action: Action },
    /// A request failed or was refused.
    Failed { request: RequestId, action: Action, error: Error },
    /// The player's saves can be read for the first time. It is `late` if the game
    /// has already been let go on without them.
    Hydrated { late: bool },
    /// The storage or the cloud came or went, or the player signed in or out. Also sent once at the start.
    AvailabilityChanged { available: bool, logged_in: bool },
    /// The account or profile is another. The running game has been left, earlier requests
    /// have failed, and `Hydrated` follows for the new player.
    ProfileChanged { generation: u64 },
    /// Another copy of the game, such as a newer tab, has taken the saves over. This one has saved
    /// what it could and left its game. `take_back` returns to it.
    TakenOver,
    /// Sync did something, or needs an answer.
    #[cfg(feature = "cloud")]
    Cloud(CloudEvent),
}

/// What a request was for, named after the call that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// `save` or `save_with`.
    Save,
    /// `autosave_now`, or an autosave that was due.
    Autosave,
    /// `quicksave`.
    Quicksave,
    /// `suspend`.
    Suspend,
    /// `load`, or the load of a save that has won a conflict.
    Load,
    /// `load_newest` or `take_back`.
    LoadNewest,
    /// `quickload`.
    Quickload,
    /// `new_game`.
    NewGame,
    /// `end_run`.
    EndRun,
    /// `list` or `listing`.
    List,
    /// `copy`.
    Copy,
    /// `rename`.
    Rename,
    /// `delete`.
    Delete,
    /// `with_slots`.
    WithSlots,
    /// Keeping the original of a save that did not load whole, or using up a suspended
    /// run. The service asks for it by itself, and reports only a failure.
    AfterLoad,
    /// Keeping the progress of a game that has lost a conflict. Only a failure is reported.
    SetAside,
    /// Giving the saves to another tab, or taking them back. Only a failure is reported.
    HandOver,
}

impl Action {
    pub(super) fn is_save(self) -> bool {
        matches!(self, Self::Save | Self::Autosave | Self::Quicksave | Self::Suspend)
    }

    /// Whether the service made the request by itself.
    pub(super) fn is_unasked(self) -> bool {
        matches!(self, Self::AfterLoad | Self::SetAside | Self::HandOver)
    }

    pub(super) fn may_change_slots(self) -> bool {
        (self.is_write() && self != Self::NewGame) || self == Self::WithSlots
    }

    /// Whether it can wait out an outage. The game wants the answer to any other now.
    pub(super) fn is_write(self) -> bool {
        !matches!(
            self,
            Self::Load | Self::LoadNewest | Self::Quickload | Self::List | Self::WithSlots
        )
    }
}

/// How far a save or a load has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// The save is being encoded and written.
    Writing,
    /// The file is being read and verified.
    Reading,
    /// The save is being migrated and checked against the game's types.
    Checking,
    /// The components are being built.
    Building,
}

/// The save that a load put in the world.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoadedSave {
    /// The slot that it came from.
    pub slot: String,
    /// Its metadata.
    pub meta: Meta,
    /// Set if a later save than this one was lost: what is wrong with that one.
    pub fell_back: Option<Error>,
}

/// Which request a job or a report belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub request: RequestId,
    pub action: Action,
}

impl Ticket {
    pub fn progress<R>(self, stage: Stage) -> Event<R> {
        Event::Progress { request: self.request, action: self.action, stage }
    }

    /// The event for an outcome that carries no value.
    pub fn ended<R>(self, outcome: Outcome<()>) -> Event<R> {
        let Self { request, action } = self;
        match outcome {
            Outcome::Success(()) => Event::Done { request, action },
            Outcome::NotFound(_) => Event::NotFound { request, action },
            Outcome::Unavailable(_) => Event::Unavailable { request, action },
            Outcome::Failed(error) => Event::Failed { request, action, error },
        }
    }
}
