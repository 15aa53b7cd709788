//! What the world holds, as the game thread knows it. Nothing here does I/O.
//!
//! | from | on | to |
//! |---|---|---|
//! | any | `new_game`, or a load's commit | `Playing` |
//! | `NoGame` | a load that fails | `NoGame`, with the reason |
//! | `NoGame` | a save into a named slot | `Undeclared` |
//! | any | leaving, death, a suspend, another player or tab | `NoGame` |

use std::time::Duration;

use super::policy::{Autosave, PlayTime, Quicksave};
use super::worker::LastState;
use super::{Action, Trigger};
use crate::slots::{Game, Loaded, Rotation, Standing};
use crate::{Error, ErrorKind};

pub(super) enum Play {
    NoGame {
        failed_load: Option<Error>,
    },
    /// Only a manual save began it, which does not show that the world is fit for autosaves.
    Undeclared(Game),
    Playing(Box<Playing>),
}

impl Default for Play {
    fn default() -> Self {
        Self::NoGame { failed_load: None }
    }
}

impl Play {
    pub fn game(&self) -> Option<&Game> {
        match self {
            Self::NoGame { .. } => None,
            Self::Undeclared(game) => Some(game),
            Self::Playing(playing) => Some(&playing.game),
        }
    }

    pub fn playing(&self) -> Option<&Playing> {
        if let Self::Playing(playing) = self { Some(playing) } else { None }
    }

    pub fn playing_mut(&mut self) -> Option<&mut Playing> {
        if let Self::Playing(playing) = self { Some(playing) } else { None }
    }

    /// How long the running game has been played.
    pub fn time(&self) -> Duration {
        self.playing().map_or(Duration::ZERO, |playing| playing.play_time.total())
    }

    /// A run cannot go back to its own save, except to the one that has won against it.
    pub fn would_rewind_run(&self, loaded: &Loaded) -> bool {
        let lineage = &loaded.snapshot.meta().lineage;
        lineage.permadeath
            && self.game().is_some_and(|game| game.playthrough() == lineage.playthrough)
            && !self.playing().is_some_and(Playing::is_overruled)
    }

    /// A game that is running goes on after a failed load.
    /// `error` is `None` if there is no such save.
    pub fn load_failed(&mut self, error: Option<Error>) {
        if let Self::NoGame { failed_load } = self {
            *failed_load = error;
        }
    }
}

pub(super) struct Playing {
    pub game: Game,
    pub play_time: PlayTime,
    pub autosave: Autosave,
    pub quicksave: Quicksave,
    pub last_state: LastState,
    /// The slot that a permadeath run was resumed from.
    pub resumed_from: Option<String>,
    run_save: RunSave,
    contest: Contest,
}

/// The one save of a permadeath run.
#[derive(Clone, Copy, PartialEq)]
enum RunSave {
    /// It is the one that the run was resumed from.
    Resumed,
    /// The run is only in memory.
    Missing,
    /// This stretch of play has asked for one. Any game that is no run stays here.
    Requested,
}

/// Where the game stands after conflicts.
enum Contest {
    Undisputed,
    /// It has lost to the save in this slot, and the game has just been told.
    Overruled(String),
    /// The load of the winner has been asked for. If that fails, the game stays here.
    Yielded,
}

/// What a permadeath run needs done.
pub(super) enum RunNeeds {
    Nothing,
    /// Without autosaves, resuming uses up the save in this slot.
    UseUp(String),
}

impl Playing {
    pub fn new_game(game: Game) -> Self {
        Self {
            run_save: if game.is_permadeath() { RunSave::Missing } else { RunSave::Requested },
            game,
            play_time: PlayTime::default(),
            autosave: Autosave::new(None),
            quicksave: Quicksave::default(),
            last_state: LastState::awaited(Standing::Untouched),
            resumed_from: None,
            contest: Contest::Undisputed,
        }
    }

    pub fn continuing(game: Game, loaded: &Loaded, action: Action, now: Duration) -> Self {
        let meta = loaded.snapshot.meta();
        let mut playing = Self::new_game(game);
        playing.play_time = PlayTime::continuing(meta.play_time);
        playing.autosave = Autosave::new(Some(now));
        playing.last_state = LastState::awaited(Standing::of_same_state(&meta.lineage));
        // A player who picks a save has chosen to go on from it, whatever happens next.
        if action != Action::LoadNewest {
            playing.last_state.forget();
        }
        if meta.lineage.permadeath {
            playing.run_save = RunSave::Resumed;
            playing.resumed_from = Some(loaded.slot.clone());
        }
        playing
    }

    /// Makes a new game one that the player has brought. They chose it, so Continue is to load it
    /// even if nothing more happens in it.
    pub fn go_on_from_file(&mut self, play_time: Duration) {
        self.play_time = PlayTime::continuing(play_time);
        self.last_state.forget();
        self.autosave.trigger(Trigger::new().skip_interval());
    }

    /// To be asked from the frame after a resume on, so that a crash on the loaded world does not
    /// cost the run. With autosaves the save stays until the next one replaces it.
    pub fn tend_run(&mut self, has_autosaves: bool) -> RunNeeds {
        match (self.run_save, &self.resumed_from) {
            (RunSave::Resumed, Some(slot)) if !has_autosaves => {
                self.run_save = RunSave::Missing;
                RunNeeds::UseUp(slot.clone())
            }
            (RunSave::Missing, _) if has_autosaves => {
                self.autosave.trigger(Trigger::new().skip_interval());
                RunNeeds::Nothing
            }
            _ => RunNeeds::Nothing,
        }
    }

    /// The player or another device has deleted `slot`.
    pub fn note_deletion(&mut self, slot: &str) {
        if self.holds_run(slot) {
            self.run_save = RunSave::Missing;
        }
    }

    /// A run's next save must replace the renamed one, or the run would have two.
    pub fn note_rename(&mut self, from: &str, to: &str) {
        if self.holds_run(from) {
            self.resumed_from = Some(to.to_owned());
        }
    }

    fn holds_run(&self, slot: &str) -> bool {
        let is_its_slot = Rotation::of(slot) == Some((Rotation::Run, self.game.playthrough()));
        self.game.is_permadeath() && (is_its_slot || self.resumed_from.as_deref() == Some(slot))
    }

    pub fn save_started(&mut self, action: Action, now: Duration) {
        self.run_save = RunSave::Requested;
        match action {
            Action::Quicksave => self.quicksave.started(now),
            Action::Autosave | Action::Suspend => self.autosave.started(now),
            _ => {}
        }
    }

    pub fn save_failed(&mut self, action: Action, error: &Error, now: Duration) {
        // Trying again cannot settle these; the player has to.
        let is_lasting = matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Refused);
        match action {
            Action::Quicksave => self.quicksave.failed(),
            Action::Autosave if !is_lasting => self.autosave.failed(now),
            // It may have taken the place of the run's first autosave.
            Action::Suspend if !is_lasting && self.game.is_permadeath() => {
                self.autosave.failed(now)
            }
            _ => {}
        }
    }

    pub fn is_overruled(&self) -> bool {
        !matches!(self.contest, Contest::Undisputed)
    }

    pub fn is_about_to_yield(&self) -> bool {
        matches!(self.contest, Contest::Overruled(_))
    }

    pub fn has_yielded(&self) -> bool {
        matches!(self.contest, Contest::Yielded)
    }

    pub fn overrule(&mut self, winner: String) {
        self.contest = Contest::Overruled(winner);
    }

    /// The slot to load in this game's place, the first time this is asked.
    pub fn yield_to_winner(&mut self) -> Option<String> {
        let Contest::Overruled(winner) = &self.contest else { return None };
        let winner = winner.clone();
        self.contest = Contest::Yielded;
        Some(winner)
    }
}
