//! Every failure has words for the player, and what they promise is so.

use std::collections::HashSet;
use std::time::Duration;

use save_hecs::cloud::{CloudEvent, CloudState};
use save_hecs::prelude::*;
use save_hecs::service::Sentence::*;
use save_hecs::service::{Attempt, Message, Refusal, RequestId, Sentence, ServiceOptions, Unsaved};
use save_hecs::store::{Availability, Replace};
use save_hecs::{Error, ErrorKind};

use crate::load_file::{file_of, load_file};
use crate::rig::Rig;
use crate::storage::{Fault, Flaky};

const MANUAL: &str = include_str!("../../../docs/messages.md");

const ATTEMPTS: [Attempt; 9] = {
    use Attempt::*;
    [Save, Load, Import, Export, List, Change, Sync, Settings, Other]
};

/// An error of each kind, and each refusal. The library's matches have no wildcard, so one that is
/// missing here still has its words.
fn errors() -> Vec<Error> {
    let kinds = {
        use ErrorKind::*;
        #[rustfmt::skip]
        let all = [
            Foreign, Truncated, Corrupt, NewerFormat, NewerGame, Limit, Syntax, Registry, Unsavable,
            Mismatch, DuplicateId, Scope, HandleTaken, MigrationGap, Migration, Validation,
            ErrorKind::NotFound, AlreadyExists, InvalidName, Conflict, Full, ErrorKind::Denied,
            Unavailable, ProfileChanged, TakenOver, Refused, Io, WrongKey, NotEncrypted, Panic,
            Unsupported,
        ];
        all
    };
    let refusals = [
        Refusal::Disabled,
        Refusal::NoGame,
        Refusal::Loading,
        Refusal::Superseded,
        Refusal::Permadeath,
        Refusal::NotPermadeath,
        Refusal::Cooldown(Duration::from_secs(1)),
        Refusal::InCombat,
        Refusal::OutsideSafeZone,
        Refusal::NotAtCheckpoint,
    ];
    let mut errors = Vec::from(kinds.map(|kind| Error::new(kind, "for developers")));
    errors.extend(refusals.map(Error::from));
    errors
}

/// The rows of the manual's table under `heading`, as keys and words.
fn listed_under(heading: &str) -> Vec<(&'static str, &'static str)> {
    let section = MANUAL.split("\n### ").find(|it| it.starts_with(heading)).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `")?.strip_suffix(" |"));
    rows.map(|row| row.split_once("` | ").unwrap()).collect()
}

/// The sentences of the one message that the rig has had since the last call.
#[track_caller]
fn told(rig: &mut Rig) -> Vec<Sentence> {
    rig.play(0);
    let messages = Vec::from_iter(rig.events.drain(..).filter_map(|event| event.message()));
    assert_eq!(messages.len(), 1, "{messages:?}");
    messages[0].sentences().collect()
}

fn warning(rig: &Rig) -> Vec<Sentence> {
    rig.saves.warning().into_iter().flat_map(Message::sentences).collect()
}

#[test]
fn the_manual_lists_every_sentence_under_a_key_of_its_own() {
    let listed = ["What happened", "Why", "Progress", "Advice"].map(listed_under).concat();
    assert_eq!(listed, Vec::from_iter(Sentence::ALL.iter().map(|it| (it.key(), it.english()))));
    let keys: HashSet<_> = Sentence::ALL.iter().map(|it| it.key()).collect();
    assert_eq!(keys.len(), Sentence::ALL.len());
}

#[test]
fn every_failure_says_what_happened_why_whether_progress_is_safe_and_what_to_do() {
    let request = RequestId::default();
    let mut messages = Vec::new();
    for error in errors() {
        for attempt in ATTEMPTS {
            let message = Message::new(attempt, &error);
            assert!(message.why.is_some(), "{attempt:?}, {error:?}");
            // Against some rules of the game there is nothing to do.
            assert!(message.advice.is_some() || error.kind() == ErrorKind::Refused, "{error:?}");
            messages.push(message);
        }
        if Refusal::of(&error) != Some(Refusal::Superseded) {
            use Action::*;
            #[rustfmt::skip]
            let actions = [
                Save, Autosave, Quicksave, Suspend, Load, LoadNewest, Quickload, NewGame, EndRun,
                List, Copy, Rename, Delete, WithSlots, AfterLoad, SetAside, HandOver,
            ];
            for action in actions {
                let failed = SaveEvent::Failed { request, action, error: error.clone() };
                messages.push(failed.message().unwrap());
                messages.push(SaveEvent::Unavailable { request, action }.message().unwrap());
            }
        }
        for state in [Unsaved::LoadFailed, Unsaved::Storage, Unsaved::Conflict, Unsaved::SaveFailed]
        {
            messages.push(state(error.clone()).message());
        }
        messages.push(SaveEvent::Cloud(CloudEvent::Failed { error }).message().unwrap());
    }
    messages.extend([Unsaved::Disabled, Unsaved::NoGame].map(|state| state.message()));
    messages.push(SaveEvent::TakenOver.message().unwrap());
    for state in [CloudState::Offline, CloudState::Conflict, CloudState::Failing] {
        messages.push(Message::of_cloud(state).unwrap());
    }

    let parts = ["What happened", "Why", "Progress", "Advice"].map(listed_under);
    let mut unused: HashSet<_> = Sentence::ALL.iter().copied().collect();
    for message in messages {
        let Message { what, why, progress, advice, .. } = message;
        for (sentence, part) in [Some(what), why, Some(progress), advice].into_iter().zip(&parts) {
            let Some(sentence) = sentence else { continue };
            assert!(part.iter().any(|(key, _)| *key == sentence.key()), "{message:?}");
            unused.remove(&sentence);
        }
        assert!(message.to_string().len() <= 240, "too long to read: {message}");
    }
    // These come of no error. The tests below and the browser's have them.
    assert_eq!(unused, HashSet::from([NoSave, FellBack, CheckProgress, MayNotLast, KeepACopy]));
}

#[test]
fn good_news_a_first_start_and_a_load_that_was_called_off_have_no_message() {
    let mut rig = Rig::launch(&Flaky::default(), ServiceOptions::default());
    rig.saves.load_newest();
    rig.play(0);
    rig.saves.new_game();
    rig.autosave(1).unwrap();
    rig.saves.load_newest();
    rig.saves.load_newest();
    rig.play(0);
    assert_eq!(rig.events.iter().find_map(SaveEvent::message), None);
    assert_eq!((rig.saves.warning(), Message::of_cloud(CloudState::UpToDate)), (None, None));
}

#[test]
fn a_full_disk_leaves_the_last_save_as_the_message_says() {
    let mut rig = Rig::playing();
    rig.autosave(1).unwrap();
    rig.storage.memory.set_quota(Some(1));
    rig.autosave(2).unwrap_err();
    assert_eq!(told(&mut rig), [SaveFailed, NoRoom, NewProgressAtRisk, MakeRoom]);
    assert_eq!(warning(&rig), [LatestNotSaved, NoRoom, NewProgressAtRisk, MakeRoom]);
    assert_eq!(rig.continued().game.score(), Some(1));
}

#[test]
fn what_is_said_not_to_have_changed_the_saves_has_not() {
    let mut rig = Rig::playing();
    rig.save("good", 1);
    rig.save("bad", 2);
    rig.saves.quicksave(rig.game.scoring(3));
    rig.play(0);
    rig.damage("bad");
    let before = rig.storage.memory.contents();

    rig.saves.quicksave(&mut rig.game);
    assert_eq!(told(&mut rig), [SaveRefused, TooSoon, SavesUnchanged, Wait]);
    rig.saves.load("bad");
    assert_eq!(told(&mut rig), [LoadFailed, Damaged, SavesUnchanged, ChooseAnother]);
    rig.saves.load("empty");
    assert_eq!(told(&mut rig), [NoSave, SavesUnchanged]);
    rig.saves.rename("good", "bad");
    assert_eq!(told(&mut rig), [ChangeFailed, NameTaken, SavesUnchanged, ChooseName]);
    rig.saves.copy("good", "");
    assert_eq!(told(&mut rig), [ChangeFailed, BadName, SavesUnchanged, ChooseName]);
    rig.game.rejects_loads = true;
    rig.saves.load("good");
    assert_eq!(told(&mut rig), [LoadFailed, MissingContent, SavesUnchanged, CheckMods]);

    let text = save_hecs::file::to_text(&file_of(7));
    for (file, why, advice) in [
        (b"a shopping list".to_vec(), NotASave, ChooseAnother),
        (file_of(7)[..100].to_vec(), CutShort, CopyAllOfIt),
        (text[..text.len() - 20].into(), CutShort, CopyAllOfIt),
        (text[20..].into(), CutShort, CopyAllOfIt),
        ([&text[..40], &text[44..]].concat().into(), Damaged, UseOneWholeSave),
        (
            (text.clone() + &save_hecs::file::to_text(&file_of(8))).into(),
            NotOneSave,
            UseOneWholeSave,
        ),
    ] {
        let imported = rig.slots().import("good", file.clone(), Replace::Anything);
        for error in [imported.unwrap_err(), load_file(&mut rig, file).unwrap_err()] {
            let sentences = Vec::from_iter(Message::new(Attempt::Import, &error).sentences());
            assert_eq!(sentences, [ImportFailed, why, SavesUnchanged, advice], "{error}");
        }
    }
    assert_eq!(rig.storage.memory.contents(), before);
}

#[test]
fn a_call_that_may_have_written_promises_nothing_about_the_saves() {
    let mut rig = Rig::playing();
    rig.save("a", 1);
    rig.saves.with_slots(|slots| async move {
        slots.delete("a").await?;
        slots.import("a", "a shopping list".into(), Replace::Anything).await
    });
    assert_eq!(told(&mut rig), [OtherFailed, NotASave, GameUnchanged, ChooseAnother]);

    rig.save("a", 2);
    rig.play(0);
    rig.storage.script().faults.push_back(Fault::Fails(ErrorKind::Io));
    rig.saves.rename("a", "b");
    assert_eq!(told(&mut rig), [ChangeFailed, StorageFault, MayBePartlyDone, CheckStorage]);
}

#[test]
fn a_game_whose_saves_are_gone_or_overtaken_is_not_told_that_they_are_unharmed() {
    let mut rig = Rig::playing();
    rig.autosave(1).unwrap();
    rig.continued().autosave(2).unwrap();
    rig.autosave(3).unwrap_err();
    assert_eq!(warning(&rig), [LatestNotSaved, SavedElsewhere, AtRisk, LoadLatest]);

    let mut rig = Rig::playing();
    let playthrough = rig.autosave(1).unwrap().lineage().unwrap().playthrough;
    rig.slots().erase_playthrough(playthrough).unwrap();
    rig.autosave(2).unwrap_err();
    assert_eq!(warning(&rig), [LatestNotSaved, Forbidden, AtRisk, LoadOrStart]);
}

#[test]
fn damage_at_the_start_is_told_whether_or_not_there_is_another_save() {
    let mut first = Rig::playing();
    let slots = [1, 2].map(|score| first.autosave(score).unwrap().slot);
    first.damage(&slots[1]);
    assert_eq!(told(&mut first.continued()), [FellBack, MayBeMissing, CheckProgress]);

    first.damage(&slots[0]);
    let mut rig = first.another();
    rig.saves.load_newest();
    rig.play(1);
    assert_eq!(warning(&rig), [LoadFailed, Damaged, NothingSaved, ChooseAnother]);
}

#[test]
fn an_outage_asks_the_player_to_keep_the_game_open() {
    let mut rig = Rig::playing();
    rig.storage.set(Availability::Unavailable, None);
    rig.until(|rig| !rig.saves.is_available());
    assert_eq!(warning(&rig), [NotSaving, Unreachable, NewProgressAtRisk, KeepOpen]);
}
