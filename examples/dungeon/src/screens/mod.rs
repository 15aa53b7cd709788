//! What is drawn over the room, and what the keys do. Each screen does both in one call.

mod cards;
mod conflict;
mod menu;
mod play;
mod settings;

use std::ops::ControlFlow;

use macroquad::prelude::*;
use save_hecs::Result;
use save_hecs::prelude::*;

use crate::{App, view};

#[derive(Clone, Copy, Default, PartialEq)]
enum Screen {
    #[default]
    Play,
    Saves,
    Settings,
    Quit,
}

#[derive(Default)]
pub struct Screens {
    open: Screen,
    play: play::Play,
    menu: menu::Menu,
    settings: settings::Panel,
    thumbnails: cards::Thumbnails,
}

impl Screens {
    pub fn is_paused(&self, saves: &Saves) -> bool {
        self.open != Screen::Play || !saves.conflicts().is_empty()
    }

    /// Breaks when the player quits.
    pub fn run(&mut self, saves: &mut Saves, app: &mut App) -> Result<ControlFlow<()>> {
        view::hud::draw(&app.game);
        app.messages.log("indicator", || format!("{:?}", saves.indicator()));
        app.messages.log("cloud", || format!("{:?}", saves.cloud_state()));
        view::hud::draw_status(saves.indicator(), saves.cloud_state());
        // Without a game the menu is open, and says what there is to do.
        let warning = saves.warning().filter(|_| saves.is_playing()).map(|it| it.to_string());
        app.messages.log("warning", || warning.clone().unwrap_or_default());
        if let Some(warning) = &warning {
            view::hud::draw_warning(warning);
        }
        if let Some(conflict) = saves.conflicts().first() {
            conflict::run(conflict, &mut self.thumbnails)?;
            return Ok(ControlFlow::Continue(()));
        }
        self.open = match self.open {
            Screen::Play if saves.is_loading() => Screen::Play,
            // The save to continue from did not load. Only the player may give it up.
            Screen::Play if !saves.is_playing() => Screen::Saves,
            Screen::Play => {
                self.thumbnails.clear();
                self.play.run(saves, app)?
            }
            Screen::Saves => self.menu.run(saves, app, &mut self.thumbnails)?,
            Screen::Settings => self.settings.run(&mut app.settings)?,
            Screen::Quit => return Ok(ControlFlow::Break(())),
        };
        Ok(ControlFlow::Continue(()))
    }
}

/// Moves a cursor over `rows` with the arrow keys.
fn moved(cursor: usize, rows: usize) -> usize {
    let [up, down] = [KeyCode::Up, KeyCode::Down].map(|key| usize::from(is_key_pressed(key)));
    (cursor.min(rows - 1) + rows + down - up) % rows
}
