//! A small idle game. This crate is the same on every platform; `bin/` has its two fronts.
#![forbid(unsafe_code)]

mod mine;

use std::time::Duration;

use hecs::World;
use save_hecs::prelude::*;
use save_hecs::service::{AutosaveOptions, Outcome, Request, ServiceOptions, Unsaved};
use save_hecs::store::{Document, DocumentOptions, Replace};
use serde::{Deserialize, Serialize};

/// The slot that downloads and uploads pass through.
const CARRIED: &str = "carried";

#[derive(Clone, Default, Serialize, Deserialize)]
struct Settings {
    dark: bool,
}

pub struct Game {
    world: World,
    saves: Saves,
    settings: Option<Document<Settings>>,
    opening_settings: Request<Document<Settings>>,
    uploading: Option<Request<()>>,
    status: String,
}

impl Game {
    /// The game runs at once, and its newest save takes over when it has been read.
    pub fn new(slots: Slots) -> Self {
        let autosave = AutosaveOptions {
            timer: Some(Duration::from_secs(10)),
            min_interval: Duration::ZERO,
            ..AutosaveOptions::default()
        };
        let mut saves =
            Saves::with_options(slots, ServiceOptions { autosave, ..Default::default() });
        let opening_settings = saves.with_slots(|slots| async move {
            slots.documents().open_async("settings", DocumentOptions::default().recover()).await
        });
        saves.load_newest();
        let (world, status) = (mine::new_world(), "Loading".into());
        Self { world, saves, settings: None, opening_settings, uploading: None, status }
    }

    pub fn frame(&mut self, dt: Duration) {
        if !self.is_taken_over() {
            mine::work(&self.world, dt);
        }
        for event in self.saves.update(dt, &mut self.world) {
            self.handle(event);
        }
        if let Some(Outcome::Success(settings)) = self.opening_settings.take() {
            self.settings = Some(settings);
        }
        if let Some(Outcome::Success(())) = self.uploading.as_mut().and_then(|it| it.take()) {
            self.saves.load(CARRIED);
        }
    }

    fn handle(&mut self, event: SaveEvent) {
        self.status = match event {
            SaveEvent::NotFound { action: Action::LoadNewest, .. } => {
                self.saves.new_game();
                "New game".into()
            }
            SaveEvent::Loaded { save, .. } if save.fell_back.is_some() => {
                "Loaded an earlier save, as the last one is damaged".into()
            }
            SaveEvent::Loaded { .. } => "Loaded".into(),
            // Its last save is reported after the takeover, and is no news any more.
            SaveEvent::Saved { .. } | SaveEvent::TakenOver if self.is_taken_over() => {
                "Stopped".into()
            }
            SaveEvent::Saved { .. } => "Saved".into(),
            // There may be a save, so no new game is begun in its place.
            SaveEvent::Unavailable { .. } => "Waiting for the saves".into(),
            SaveEvent::Hydrated { late: true } => return drop(self.saves.load_newest()),
            SaveEvent::Failed { error, .. } => return self.report(&error),
            _ => return,
        };
    }

    pub fn report(&mut self, error: &save_hecs::Error) {
        self.status = format!("{:?}: {error}", error.kind());
    }

    /// Whether another tab has the game. Nothing would be saved, so nothing can be played.
    pub fn is_taken_over(&self) -> bool {
        matches!(self.saves.unsaved(), Some(Unsaved::TakenOver))
    }

    /// Has the other tab save and stop, and goes on from there.
    pub fn take_back(&mut self) {
        if self.is_taken_over() {
            self.saves.take_back();
            self.status = "Loading".into();
        }
    }

    pub fn dig(&mut self) {
        if !self.is_taken_over() {
            mine::dig(&mut self.world);
        }
    }

    pub fn hire(&mut self) {
        if !self.is_taken_over() && mine::hire(&mut self.world) {
            self.saves.autosave(Trigger::new());
        }
    }

    pub fn start_over(&mut self) {
        if self.is_taken_over() {
            return;
        }
        self.world = mine::new_world();
        self.saves.new_game();
        self.saves.autosave(Trigger::new());
    }

    /// For when there may be no further frame.
    pub fn save_now(&mut self) {
        if self.saves.is_playing() {
            self.saves.autosave_now(&mut self.world);
        }
    }

    pub fn toggle_dark(&mut self) {
        if let Some(settings) = &mut self.settings {
            settings.update(|settings| settings.dark ^= true).expect("JSON can hold a bool");
        }
    }

    /// The game as a save file. It needs no storage, so it works where saving does not.
    pub fn export(&self) -> save_hecs::Result<Vec<u8>> {
        self.world.snapshot()?.to_bytes()
    }

    /// Goes on from a save file, once it has been checked and stored.
    pub fn import(&mut self, file: Vec<u8>) {
        self.uploading = Some(self.saves.with_slots(|slots| async move {
            slots.import(CARRIED, file.into(), Replace::Anything).await
        }));
    }

    pub fn gold(&self) -> u64 {
        mine::gold(&self.world)
    }

    pub fn miners(&self) -> u64 {
        mine::miners(&self.world)
    }

    pub fn wage(&self) -> u64 {
        mine::wage(&self.world)
    }

    pub fn is_dark(&self) -> bool {
        self.settings.as_ref().is_some_and(|settings| settings.dark)
    }

    /// What the player must know for as long as it holds, or nothing.
    pub fn warning(&self) -> String {
        match self.saves.unsaved() {
            Some(reason) => format!("Not saving: {reason}."),
            None if self.saves.may_not_last() => {
                "This browser may forget the saves when it closes.".into()
            }
            None => String::new(),
        }
    }

    /// The last news of the saves, for the player.
    pub fn status(&self) -> &str {
        &self.status
    }
}
