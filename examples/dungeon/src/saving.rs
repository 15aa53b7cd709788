//! Connects the game to its saves. The keys that save and load are in `screens`.

use std::time::Duration;

use macroquad::prelude::*;
use save_hecs::cloud::{Cloud, CloudEvent, FolderProvider};
use save_hecs::file::Meta;
use save_hecs::prelude::*;
use save_hecs::service::{Frame, SaveKind};
use save_hecs::{Decoded, Result};

use crate::App;
use crate::messages::Messages;

pub const STUDIO: &str = "save-hecs";
pub const GAME: &str = "dungeon";

/// Opens the saves, and continues from the newest.
pub fn start() -> Result<Saves> {
    let mut saves = Saves::new(Slots::for_game(STUDIO, GAME)?);
    saves.options_mut().autosave.on_scene_change = true;
    saves.options_mut().autosave.min_interval = Duration::ZERO; // The rooms are few.
    let folder = std::env::var_os("DUNGEON_CLOUD");
    saves.set_cloud(folder.map(|folder| Cloud::new(FolderProvider::new(folder))));
    saves.load_newest();
    Ok(saves)
}

/// The saves' share of a frame.
pub fn update(saves: &mut Saves, app: &mut App) -> Result<()> {
    app.apply_settings(saves);
    saves.set_blocker(Blocker::COMBAT, app.game.is_fighting());
    saves.set_blocker(Blocker("death"), app.game.is_lost());
    for event in saves.update(Duration::from_secs_f32(get_frame_time().max(0.0)), app) {
        announce(&event, &mut app.messages);
        match event {
            SaveEvent::NotFound { action: Action::LoadNewest, .. } => new_game(saves, app)?,
            SaveEvent::Loaded { .. } => app.game.forget_turns(),
            _ => {}
        }
    }
    Ok(())
}

pub fn new_game(saves: &mut Saves, app: &mut App) -> Result<()> {
    app.game.begin()?;
    app.messages.say("A new game. Find the crown!");
    saves.new_game();
    Ok(())
}

impl SaveGame for App {
    fn world(&mut self) -> &mut hecs::World {
        &mut self.game.world
    }

    fn capture(&mut self) -> Result<Snapshot> {
        self.game.world.snapshot_with(SnapshotOptions::new().state(&self.game.progress))
    }

    fn commit(&mut self, decoded: Decoded) -> Result<Restored> {
        decoded.state(&mut self.game.progress).commit(&mut self.game.world)
    }

    fn describe(&mut self, meta: &mut Meta) -> Result<()> {
        meta.scene = self.game.room().title.into();
        meta.game_version = env!("CARGO_PKG_VERSION").into();
        meta.fields.set("gold", &self.game.gold())
    }

    /// The room alone. The rest of the frame is drawn over it.
    fn screenshot(&mut self) -> Option<Frame> {
        self.view.draw(&self.game, &self.settings);
        let Image { width, height, bytes } = get_screen_data();
        Frame::new(width.into(), height.into(), bytes).ok().map(Frame::bottom_up)
    }
}

/// What the player calls a slot.
pub fn title(slot: &str) -> String {
    match SaveKind::of(slot) {
        SaveKind::Manual => slot.replace("slot-", "Slot "),
        SaveKind::Quick => "Quicksave".into(),
        SaveKind::Auto | SaveKind::Run => "Autosave".into(),
    }
}

/// Tells the player of an event.
fn announce(event: &SaveEvent, messages: &mut Messages) {
    match event {
        // Its dialog asks the player.
        SaveEvent::Cloud(CloudEvent::Conflict(_)) => return,
        SaveEvent::Failed { error, .. } | SaveEvent::Cloud(CloudEvent::Failed { error }) => {
            eprintln!("dungeon: {error}"); // for a bug report
        }
        SaveEvent::Saved { info, .. } => messages.say(format!("{} written", title(&info.slot))),
        SaveEvent::Loaded { save, restored, .. } => {
            let (title, version) = (title(&save.slot), &save.meta.game_version);
            if restored.migrations().is_empty() {
                messages.say(format!("{title} loaded"));
            } else {
                messages.say(format!("{title} loaded, and updated from version {version}"));
            }
        }
        SaveEvent::Done { action: Action::Delete, .. } => messages.say("Moved to the trash"),
        SaveEvent::Cloud(CloudEvent::Resolved { .. }) => messages.say("The conflict is settled"),
        _ => {}
    }
    if let Some(message) = event.message() {
        messages.warn(message);
    }
}
