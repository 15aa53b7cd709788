//! Picks the sentences for an error. One kind of error means different things to a player who was
//! saving and to one who was pasting a save, so each choice looks at the attempt too.

use super::{Attempt, Message, Sentence};
use crate::service::Refusal;
use crate::{Error, ErrorKind};

pub(super) fn explain(attempt: Attempt, error: &Error) -> Message {
    let kind = error.kind();
    let (why, advice) = match Refusal::of(error) {
        Some(refusal) => of_refusal(refusal),
        None => of_kind(attempt, kind),
    };
    let (what, progress) = (what_failed(attempt, kind), progress_after(attempt, kind));
    Message { what, why: Some(why), progress, advice }
}

fn what_failed(attempt: Attempt, kind: ErrorKind) -> Sentence {
    match attempt {
        // Only a refusal proves that. A write that fails in another way may have taken effect.
        Attempt::Save if kind == ErrorKind::Refused => Sentence::SaveRefused,
        Attempt::Save => Sentence::SaveFailed,
        Attempt::Load => Sentence::LoadFailed,
        Attempt::Import => Sentence::ImportFailed,
        Attempt::Export => Sentence::ExportFailed,
        Attempt::List => Sentence::ListFailed,
        Attempt::Change => Sentence::ChangeFailed,
        Attempt::Sync => Sentence::SyncFailed,
        Attempt::Settings => Sentence::SettingsFailed,
        Attempt::Other => Sentence::OtherFailed,
    }
}

fn progress_after(attempt: Attempt, kind: ErrorKind) -> Sentence {
    use ErrorKind::*;
    // These can come between two writes. All others come from the checks before the first.
    let may_have_written = matches!(
        kind,
        Conflict | Full | Denied | Unavailable | ProfileChanged | TakenOver | Io | Panic
    );
    match attempt {
        // The last save may be the one that is damaged, replaced or erased.
        Attempt::Save if matches!(kind, Foreign | Truncated | Corrupt | Conflict) => {
            Sentence::AtRisk
        }
        Attempt::Save if kind == Refused => Sentence::SavesUnchanged,
        Attempt::Save => Sentence::NewProgressAtRisk,
        Attempt::Import | Attempt::Change if may_have_written => Sentence::MayBePartlyDone,
        Attempt::Load
        | Attempt::Import
        | Attempt::Export
        | Attempt::List
        | Attempt::Change
        | Attempt::Settings => Sentence::SavesUnchanged,
        Attempt::Sync => Sentence::OnlyOnThisDevice,
        Attempt::Other => Sentence::GameUnchanged,
    }
}

/// The reason, and what to do.
fn of_refusal(refusal: Refusal) -> (Sentence, Option<Sentence>) {
    match refusal {
        Refusal::Disabled => (Sentence::SwitchedOff, None),
        Refusal::NoGame => (Sentence::NoGame, Some(Sentence::LoadOrStart)),
        Refusal::Loading => (Sentence::Loading, Some(Sentence::Wait)),
        Refusal::Superseded => (Sentence::MovedOn, None),
        Refusal::Permadeath => (Sentence::Permadeath, None),
        Refusal::NotPermadeath => (Sentence::NotPermadeath, None),
        Refusal::Cooldown(_) => (Sentence::TooSoon, Some(Sentence::Wait)),
        Refusal::InCombat => (Sentence::InCombat, Some(Sentence::SaveLater)),
        Refusal::OutsideSafeZone => (Sentence::OutsideSafeZone, Some(Sentence::FindSafeZone)),
        Refusal::NotAtCheckpoint => (Sentence::NotAtCheckpoint, Some(Sentence::FindCheckpoint)),
    }
}

/// The reason, and what to do. The match has no wildcard, so a new kind cannot go without words.
fn of_kind(attempt: Attempt, kind: ErrorKind) -> (Sentence, Option<Sentence>) {
    use ErrorKind::*;
    let is_import = attempt == Attempt::Import;
    let reads_a_save = matches!(attempt, Attempt::Load | Attempt::Import);
    let (why, advice) = match kind {
        Foreign | Truncated | Corrupt | Syntax | NewerFormat | NewerGame | Limit | WrongKey
        | NotEncrypted | Mismatch | MigrationGap | Migration | Validation | NotFound | Conflict
            if attempt == Attempt::Settings =>
        {
            (Sentence::BadFile, Sentence::CheckSettings)
        }

        // In a slot, a file that is no save at all is one that was overwritten or zeroed.
        Foreign if is_import || attempt == Attempt::Other => {
            (Sentence::NotASave, Sentence::ChooseAnother)
        }
        Truncated if is_import => (Sentence::CutShort, Sentence::CopyAllOfIt),
        Corrupt if is_import => (Sentence::Damaged, Sentence::UseOneWholeSave),
        // It may be the text of two good saves, or no save at all.
        Syntax if is_import => (Sentence::NotOneSave, Sentence::UseOneWholeSave),
        Foreign | Truncated | Corrupt | Syntax => match attempt {
            Attempt::Load | Attempt::Export => (Sentence::Damaged, Sentence::ChooseAnother),
            _ => (Sentence::Damaged, Sentence::Report),
        },
        NewerFormat | NewerGame => (Sentence::TooNew, Sentence::Update),
        Limit => (Sentence::TooLarge, Sentence::Report),
        WrongKey | NotEncrypted if reads_a_save => (Sentence::Locked, Sentence::ChooseAnother),
        WrongKey | NotEncrypted => (Sentence::Locked, Sentence::Report),

        Mismatch | DuplicateId | Scope | MigrationGap | Migration | Validation | Unsupported
            if reads_a_save =>
        {
            (Sentence::Incompatible, Sentence::Report)
        }
        Mismatch | DuplicateId | Scope | MigrationGap | Migration | Validation | Unsupported
        | Registry | Unsavable | HandleTaken | Panic => (Sentence::GameFault, Sentence::Report),

        NotFound if is_import => (Sentence::MissingContent, Sentence::CheckMods),
        NotFound if matches!(attempt, Attempt::Save | Attempt::Sync) => {
            (Sentence::NotFound, Sentence::Report)
        }
        NotFound => (Sentence::NotFound, Sentence::ChooseAnother),
        AlreadyExists => (Sentence::NameTaken, Sentence::ChooseName),
        InvalidName => (Sentence::BadName, Sentence::ChooseName),
        Conflict if attempt == Attempt::Save => (Sentence::SavedElsewhere, Sentence::LoadLatest),
        Conflict => (Sentence::SavedElsewhere, Sentence::TryAgain),
        Full => (Sentence::NoRoom, Sentence::MakeRoom),
        Denied if attempt == Attempt::Sync => (Sentence::Denied, Sentence::CheckAccount),
        Denied => (Sentence::Denied, Sentence::AllowAccess),
        Unavailable => (Sentence::Unreachable, Sentence::CheckConnection),
        Io if attempt == Attempt::Sync => (Sentence::StorageFault, Sentence::Report),
        Io => (Sentence::StorageFault, Sentence::CheckStorage),
        ProfileChanged => (Sentence::PlayerChanged, Sentence::LoadOrStart),
        TakenOver => (Sentence::OpenElsewhere, Sentence::PlayInOnePlace),
        Refused => return (Sentence::Forbidden, None),
    };
    (why, Some(advice))
}
