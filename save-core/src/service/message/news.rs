//! The messages of the service's events, and of its states that last.

use super::{Attempt, Message, Sentence};
#[cfg(feature = "cloud")]
use crate::cloud::{CloudEvent, CloudState};
use crate::service::connection::unavailable;
use crate::service::{Action, Event, Refusal, Unsaved};
use crate::{Error, ErrorKind};

impl<R> Event<R> {
    /// What to tell the player, if this is bad news: a failure, a refusal, a load that fell back,
    /// or a takeover.
    ///
    /// It is `None` for a first start that finds no save, and for a request that the game itself
    /// has called off.
    ///
    /// ```standalone_crate
    /// use save_hecs::prelude::*;
    ///
    /// let mut saves = Saves::new(Slots::new(save_hecs::store::MemoryStorage::new()));
    /// let mut world = save_hecs::hecs::World::new();
    /// saves.quicksave(&mut world);
    /// let events = saves.update(std::time::Duration::ZERO, &mut world);
    /// let message = events.iter().find_map(SaveEvent::message).unwrap();
    /// assert!(message.to_string().starts_with("The game was not saved. No game has been loaded"));
    /// ```
    pub fn message(&self) -> Option<Message> {
        match self {
            Self::Failed { error, .. } if Refusal::of(error) == Some(Refusal::Superseded) => None,
            Self::Failed { action, error, .. } => Some(failed(*action, error)),
            Self::Unavailable { action, .. } => Some(failed(*action, &unavailable())),
            Self::NotFound { action: Action::LoadNewest, .. } => None,
            Self::NotFound { action: Action::WithSlots, .. } => {
                Some(Message { progress: Sentence::GameUnchanged, ..NO_SAVE })
            }
            Self::NotFound { .. } => Some(NO_SAVE),
            Self::Loaded { save, .. } => save.fell_back.is_some().then_some(FELL_BACK),
            Self::TakenOver => Some(Unsaved::TakenOver.message()),
            #[cfg(feature = "cloud")]
            Self::Cloud(CloudEvent::Failed { error }) => Some(Message::new(Attempt::Sync, error)),
            #[cfg(feature = "cloud")]
            Self::Cloud(CloudEvent::Conflict(_)) => Message::of_cloud(CloudState::Conflict),
            #[cfg(feature = "cloud")]
            Self::Cloud(_) => None,
            Self::Progress { .. }
            | Self::Saved { .. }
            | Self::Done { .. }
            | Self::Hydrated { .. }
            | Self::AvailabilityChanged { .. }
            | Self::ProfileChanged { .. } => None,
        }
    }
}

const NO_SAVE: Message =
    Message { what: Sentence::NoSave, why: None, progress: Sentence::SavesUnchanged, advice: None };

const FELL_BACK: Message = Message {
    what: Sentence::FellBack,
    why: None,
    progress: Sentence::MayBeMissing,
    advice: Some(Sentence::CheckProgress),
};

fn failed(action: Action, error: &Error) -> Message {
    match action {
        Action::Save | Action::Autosave | Action::Quicksave | Action::Suspend => {
            Message::new(Attempt::Save, error)
        }
        Action::Load | Action::LoadNewest | Action::Quickload => failed_load(error),
        Action::List => Message::new(Attempt::List, error),
        // It erases one file after another.
        Action::EndRun if error.kind() != ErrorKind::Refused => {
            Message { progress: Sentence::MayBePartlyDone, ..Message::new(Attempt::Change, error) }
        }
        Action::Copy | Action::Rename | Action::Delete | Action::EndRun => {
            Message::new(Attempt::Change, error)
        }
        Action::NewGame | Action::WithSlots | Action::AfterLoad => {
            Message::new(Attempt::Other, error)
        }
        Action::SetAside => Message {
            what: Sentence::SetAsideFailed,
            progress: Sentence::MayBeMissing,
            ..Message::new(Attempt::Other, error)
        },
        Action::HandOver => Message {
            what: Sentence::HandOverFailed,
            progress: Sentence::MayBeMissing,
            ..Message::new(Attempt::Other, error)
        },
    }
}

fn failed_load(error: &Error) -> Message {
    let mut message = Message::new(Attempt::Load, error);
    // An empty slot is no failure to the service, so what is missing here is a prefab or a scene.
    if error.kind() == ErrorKind::NotFound {
        message.why = Some(Sentence::MissingContent);
        message.advice = Some(Sentence::CheckMods);
    }
    message
}

impl Unsaved {
    /// What to tell the player for as long as this holds.
    pub fn message(&self) -> Message {
        let not_saving = |why, advice| Message {
            what: Sentence::NotSaving,
            why: Some(why),
            progress: Sentence::NotKeptHere,
            advice,
        };
        match self {
            Self::Disabled => not_saving(Sentence::SavingOff, None),
            Self::NoGame => not_saving(Sentence::NoGame, Some(Sentence::LoadOrStart)),
            Self::TakenOver => not_saving(Sentence::OpenElsewhere, Some(Sentence::PlayInOnePlace)),
            Self::LoadFailed(error) => {
                Message { progress: Sentence::NothingSaved, ..failed_load(error) }
            }
            Self::Storage(error) | Self::Conflict(error) | Self::SaveFailed(error) => {
                let mut message = Message::new(Attempt::Save, error);
                // After a failed save into one slot, saves into others may still work.
                let is_cut_off = matches!(self, Self::Storage(_));
                message.what =
                    if is_cut_off { Sentence::NotSaving } else { Sentence::LatestNotSaved };
                match error.kind() {
                    // The saves that wait for the storage are only in memory.
                    ErrorKind::Unavailable => message.advice = Some(Sentence::KeepOpen),
                    // Unlike a refused quicksave, this will not pass: the playthrough was erased.
                    ErrorKind::Refused => {
                        message.progress = Sentence::AtRisk;
                        message.advice = Some(Sentence::LoadOrStart);
                    }
                    _ => {}
                }
                message
            }
        }
    }
}

impl Message {
    pub(in crate::service) const MAY_NOT_LAST: Self = Self {
        what: Sentence::MayNotLast,
        why: None,
        progress: Sentence::AtRisk,
        advice: Some(Sentence::KeepACopy),
    };

    /// What to tell the player for as long as sync is in `state`. `None` while all is well.
    #[cfg(feature = "cloud")]
    pub fn of_cloud(state: CloudState) -> Option<Self> {
        let (why, advice) = match state {
            CloudState::Off | CloudState::Syncing | CloudState::UpToDate => return None,
            CloudState::Offline => (Some(Sentence::Unreachable), Sentence::CheckConnection),
            CloudState::Conflict => (Some(Sentence::DevicesDiffer), Sentence::ChooseSide),
            CloudState::Failing => (None, Sentence::Report),
        };
        let (what, progress) = (Sentence::SyncFailed, Sentence::OnlyOnThisDevice);
        Some(Self { what, why, progress, advice: Some(advice) })
    }
}
