//! The one setting. It is a document beside the saves, so a new game or an import keeps it.

use save_hecs::Result;
use save_hecs::prelude::*;
use save_hecs::service::{Outcome, Request};
use save_hecs::store::{Document, DocumentEvent, DocumentOptions};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Settings {
    dark: bool,
}

#[derive(Default)]
pub struct Theme {
    opening: Option<Request<Document<Settings>>>,
    settings: Option<Document<Settings>>,
    /// What the player has chosen and the settings do not have yet. The storage may be away.
    chosen: Option<bool>,
}

impl Theme {
    /// If that fails, an event of `saves` says so.
    pub fn open(&mut self, saves: &mut Saves) {
        self.opening = Some(saves.with_slots(|slots| async move {
            slots.documents().open_async("settings", DocumentOptions::default().recover()).await
        }));
    }

    pub fn frame(&mut self) -> Result<()> {
        if let Some(Outcome::Success(settings)) = self.opening.as_ref().and_then(Request::take) {
            self.settings = Some(settings);
        }
        let Some(settings) = &mut self.settings else { return Ok(()) };
        if let Some(dark) = self.chosen.take() {
            settings.update(|settings| settings.dark = dark)?;
        }
        for event in settings.events() {
            if let DocumentEvent::SaveFailed(error) | DocumentEvent::Recovered(error) = event {
                return Err(error);
            }
        }
        Ok(())
    }

    pub fn toggle(&mut self) {
        self.chosen = Some(!self.is_dark());
    }

    pub fn is_dark(&self) -> bool {
        self.chosen.unwrap_or(self.settings.as_ref().is_some_and(|settings| settings.dark))
    }
}
