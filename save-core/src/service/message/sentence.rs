//! Every sentence that a player may be told. `docs/messages.md` lists them too.

use std::fmt;

macro_rules! sentences {
    ($($name:ident $key:literal $english:literal,)*) => {
        /// One sentence of a [`Message`](super::Message). It is whole, and has no blanks to fill,
        /// so it can be translated by itself.
        ///
        /// ```
        /// use save_hecs::service::Sentence;
        ///
        /// assert_eq!(Sentence::NoRoom.key(), "no-room");
        /// assert_eq!(Sentence::NoRoom.english(), "There is not enough room.");
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Sentence {
            $(#[doc = $english] $name,)*
        }

        impl Sentence {
            /// All of them, for a file to give to translators.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// Its name in a table of translations. A key keeps its meaning in later versions.
            pub const fn key(self) -> &'static str {
                match self {
                    $(Self::$name => $key,)*
                }
            }

            /// Its words, which a later version may improve.
            pub const fn english(self) -> &'static str {
                match self {
                    $(Self::$name => $english,)*
                }
            }
        }
    };
}

sentences! {
    // What happened.
    SaveFailed "save-failed" "Saving failed.",
    SaveRefused "save-refused" "The game was not saved.",
    NotSaving "not-saving" "Progress is not being saved.",
    LatestNotSaved "latest-not-saved" "Your latest progress could not be saved.",
    MayNotLast "may-not-last" "This browser may forget your saves when it closes.",
    LoadFailed "load-failed" "The save could not be loaded.",
    NoSave "no-save" "No save was found.",
    FellBack "fell-back" "One save could not be read, so another was loaded.",
    ImportFailed "import-failed" "The save could not be imported.",
    ExportFailed "export-failed" "The save could not be exported.",
    ListFailed "list-failed" "The list of saves could not be read.",
    ChangeFailed "change-failed" "The change to your saves failed.",
    SyncFailed "sync-failed" "Not all saves are in sync with the cloud.",
    SettingsFailed "settings-failed" "There was a problem with your settings.",
    SetAsideFailed "set-aside-failed" "The game that was given up could not be set aside.",
    HandOverFailed "hand-over-failed" "The game could not be passed between tabs or windows.",
    OtherFailed "other-failed" "Something went wrong with the saves.",

    // Why.
    NotASave "not-a-save" "That is not a save of this game.",
    NotOneSave "not-one-save" "That cannot be read as a single save.",
    CutShort "cut-short" "The save is cut short.",
    Damaged "damaged" "A save is damaged.",
    TooNew "too-new" "A save is from a newer version of the game.",
    TooLarge "too-large" "The save is too large.",
    Locked "locked" "A save is not protected with this game's key.",
    Incompatible "incompatible" "This version of the game cannot use the save.",
    MissingContent "missing-content" "The save needs content that the game does not have.",
    NotFound "not-found" "The save, or something that it needs, was not found.",
    BadFile "bad-file" "The game cannot use their file as it is.",
    NameTaken "name-taken" "That name is taken.",
    BadName "bad-name" "That name cannot be used.",
    SavedElsewhere "saved-elsewhere" "A save from another session or device is in the way.",
    DevicesDiffer "devices-differ" "This device and the cloud disagree about a save.",
    NoRoom "no-room" "There is not enough room.",
    Denied "denied" "Access was refused.",
    Unreachable "unreachable" "The storage cannot be reached.",
    StorageFault "storage-fault" "The storage reported an error.",
    PlayerChanged "player-changed" "The account or profile has changed.",
    OpenElsewhere "open-elsewhere" "The game is open in another tab or window.",
    GameFault "game-fault" "The game ran into an error.",
    SwitchedOff "switched-off" "Saving or autosaving is switched off.",
    SavingOff "saving-off" "Saving is switched off.",
    NoGame "no-game" "No game has been loaded or started.",
    Loading "loading" "A save is being loaded.",
    MovedOn "moved-on" "The game had moved on by then.",
    Permadeath "permadeath" "A permadeath run can only be suspended and resumed.",
    NotPermadeath "not-permadeath" "This is not a permadeath run.",
    TooSoon "too-soon" "The last quicksave was a moment ago.",
    InCombat "in-combat" "You are in combat.",
    OutsideSafeZone "outside-safe-zone" "You are not in a safe zone.",
    NotAtCheckpoint "not-at-checkpoint" "You are not at a checkpoint.",
    Forbidden "forbidden" "The game does not allow it.",

    // Whether progress is safe.
    SavesUnchanged "saves-unchanged" "This did not change your saves.",
    NewProgressAtRisk "new-progress-at-risk" "This did not harm your last save, but newer progress is at risk.",
    AtRisk "at-risk" "Your progress is at risk.",
    NothingSaved "nothing-saved" "This did not change your saves, but nothing is being saved now.",
    NotKeptHere "not-kept-here" "What you play here now will not be kept.",
    MayBeMissing "may-be-missing" "Some progress may be missing.",
    MayBePartlyDone "may-be-partly-done" "It may have been done in part.",
    GameUnchanged "game-unchanged" "This did not change the game that you are playing.",
    OnlyOnThisDevice "only-on-this-device" "This did not harm the saves here, but other devices may not have them.",

    // What to do.
    TryAgain "try-again" "Try again.",
    Wait "wait" "Try again in a moment.",
    MakeRoom "make-room" "Free some space, or delete a save.",
    AllowAccess "allow-access" "Check that the game is allowed to store data.",
    CheckAccount "check-account" "Check that you are signed in, and that the game may store data.",
    CheckConnection "check-connection" "Check your connection, and try again.",
    KeepOpen "keep-open" "Keep the game open, and check your connection.",
    CheckStorage "check-storage" "If this keeps happening, check your device's storage.",
    Update "update" "Update the game.",
    CheckMods "check-mods" "Check that the same mods and add-ons are installed.",
    Report "report" "If this keeps happening, tell the game's makers.",
    ChooseAnother "choose-another" "Choose another save.",
    CopyAllOfIt "copy-all-of-it" "Copy or download all of it again.",
    UseOneWholeSave "use-one-whole-save" "Try again with one whole, unchanged save.",
    ChooseName "choose-name" "Choose another name.",
    LoadLatest "load-latest" "Load the latest save to go on from there.",
    ChooseSide "choose-side" "Choose which to keep.",
    PlayInOnePlace "play-in-one-place" "Play there, or take the game back here.",
    LoadOrStart "load-or-start" "Load a save, or start a new game.",
    SaveLater "save-later" "Save again when the fight is over.",
    FindSafeZone "find-safe-zone" "Go to a safe zone to save.",
    FindCheckpoint "find-checkpoint" "Go to a checkpoint to save.",
    KeepACopy "keep-a-copy" "Keep a copy of your save elsewhere.",
    CheckProgress "check-progress" "Check your progress before you play on.",
    CheckSettings "check-settings" "Check your settings.",
}

impl fmt::Display for Sentence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.english())
    }
}
