//! The player's preferences, which live in `settings.json` and in no save.

use save_hecs::Result;
use save_hecs::prelude::*;
use save_hecs::service::{Attempt, Message, QuicksaveRule};
use save_hecs::store::{Document, DocumentEvent, DocumentOptions, Documents};
use serde::{Deserialize, Serialize};

use crate::App;
use crate::saving::{GAME, STUDIO};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub hold_to_walk: bool,
    pub autosave: bool,
    pub quicksave_in_combat: bool,
    pub shadows: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { hold_to_walk: true, autosave: true, quicksave_in_combat: true, shadows: true }
    }
}

pub fn open() -> Result<Document<Settings>> {
    Documents::for_game(STUDIO, GAME)?.open_with("settings", DocumentOptions::default().recover())
}

impl App {
    pub fn apply_settings(&mut self, saves: &mut Saves) {
        let options = saves.options_mut();
        options.autosave.enabled = self.settings.autosave;
        options.quicksave.rule = match self.settings.quicksave_in_combat {
            true => QuicksaveRule::Always,
            false => QuicksaveRule::OutOfCombat,
        };
        for event in self.settings.events() {
            if let DocumentEvent::Recovered(error) | DocumentEvent::SaveFailed(error) = event {
                eprintln!("dungeon: {error}");
                self.messages.warn(Message::new(Attempt::Settings, &error));
            }
        }
    }
}
