//! The save menu: the numbered slots, and then all other saves from the newest on.

use macroquad::prelude::*;
use save_hecs::Result;
use save_hecs::prelude::*;
use save_hecs::service::{Attempt, Message, Outcome, SaveAs};
use save_hecs::store::{Replace, SlotInfo, SlotStatus};

use super::Screen;
use super::cards::{Thumbnails, details};
use crate::view::paint::*;
use crate::{App, saving};

const NUMBERED: [(KeyCode, &str); 3] =
    [(KeyCode::Key1, "slot-1"), (KeyCode::Key2, "slot-2"), (KeyCode::Key3, "slot-3")];
const OLD_SAVE: &[u8] = include_bytes!("../../old-version/version-1.save");
const ROWS_SHOWN: usize = 5;
const HINTS: [&[(&str, &str)]; 2] = [
    &[("Enter", "load"), ("S", "save"), ("Del", "delete"), ("O", "old save")],
    &[("N", "new game"), ("Tab", "settings"), ("Q", "quit"), ("Esc", "back")],
];

struct Row {
    slot: String,
    save: Option<SlotInfo>,
}

#[derive(Default)]
pub struct Menu {
    /// The slot under the cursor, which stays there when new saves reorder the list.
    selected: String,
    /// Whether the player has been asked about replacing its save.
    was_asked: bool,
}

impl Menu {
    pub fn run(
        &mut self,
        saves: &mut Saves,
        app: &mut App,
        thumbnails: &mut Thumbnails,
    ) -> Result<Screen> {
        side_panel("Saves", &HINTS);
        let mut next = Screen::Saves;
        match saves.listing() {
            Some(Outcome::Success(listed)) => {
                let rows = rows(listed);
                let cursor = self.move_cursor(&rows);
                let first = cursor.saturating_sub(ROWS_SHOWN - 1);
                for (index, row) in rows.iter().enumerate().skip(first).take(ROWS_SHOWN) {
                    row.draw(index - first, index == cursor, thumbnails);
                }
                let place = format!("{} of {}", cursor + 1, rows.len());
                text(&place, SIDE.right() - 20.0 - width(&place, 24), SIDE.y + 40.0, 24, MUTED);
                app.messages.log("menu", || rows.iter().map(Row::summary).collect());
                next = self.act_on(&rows[cursor], saves, app);
            }
            Some(
                Outcome::NotFound(error) | Outcome::Unavailable(error) | Outcome::Failed(error),
            ) => {
                let words = Message::new(Attempt::List, error).to_string();
                for (row, line) in wrap(&words, 24, SIDE.w - 40.0).iter().enumerate() {
                    text(line, SIDE.x + 20.0, SIDE.y + 90.0 + 24.0 * row as f32, 24, DANGER);
                }
            }
            None => text("Reading...", SIDE.x + 20.0, SIDE.y + 90.0, 24, MUTED),
        }
        Ok(match get_last_key_pressed() {
            Some(KeyCode::N) => saving::new_game(saves, app).map(|()| Screen::Play)?,
            Some(KeyCode::Tab) => Screen::Settings,
            Some(KeyCode::Escape) => Screen::Play,
            Some(KeyCode::Q) => Screen::Quit,
            _ => next,
        })
    }

    fn move_cursor(&mut self, rows: &[Row]) -> usize {
        let cursor = rows.iter().position(|row| row.slot == self.selected).unwrap_or(0);
        let by_number = NUMBERED.iter().position(|(key, _)| is_key_pressed(*key));
        let cursor = by_number.unwrap_or(super::moved(cursor, rows.len()));
        self.selected.clone_from(&rows[cursor].slot);
        cursor
    }

    fn act_on(&mut self, Row { slot, save }: &Row, saves: &mut Saves, app: &mut App) -> Screen {
        let Some(key) = get_last_key_pressed() else { return Screen::Saves };
        let was_asked = std::mem::take(&mut self.was_asked);
        match key {
            KeyCode::Enter if save.is_some() => {
                saves.load(slot);
                return Screen::Play;
            }
            KeyCode::S if !saves.is_playing() || app.game.is_lost() => {
                app.messages.say("There is no game to save");
            }
            KeyCode::S if NUMBERED.iter().all(|(_, numbered)| numbered != slot) => {
                app.messages.say("Choose a numbered slot");
            }
            KeyCode::S if save.is_some() && !was_asked => {
                app.messages.say(format!("Press S again to replace {}", saving::title(slot)));
                self.was_asked = true;
            }
            KeyCode::S => {
                let replace = if was_asked { Replace::Anything } else { Replace::Unchanged };
                saves.save_with(slot, app, SaveAs { replace, ..SaveAs::default() });
            }
            KeyCode::Delete if save.is_some() => _ = saves.delete(slot),
            KeyCode::O if save.is_some() => app.messages.say("The old save needs an empty slot"),
            KeyCode::O => {
                let slot = slot.clone();
                saves.with_slots(|slots| async move {
                    slots.import(&slot, OLD_SAVE.into(), Replace::Unchanged).await
                });
            }
            _ => {}
        }
        Screen::Saves
    }
}

fn rows(listed: &[SlotInfo]) -> Vec<Row> {
    let numbered = NUMBERED.map(|(_, slot)| slot);
    let others = listed.iter().map(|info| &*info.slot).filter(|slot| !numbered.contains(slot));
    let row = |slot: &str| Row {
        slot: slot.into(),
        save: listed.iter().find(|info| info.slot == slot).cloned(),
    };
    numbered.into_iter().chain(others).map(row).collect()
}

impl Row {
    /// What is wrong with the save, and what that means for the player.
    fn problem(&self) -> Option<[&'static str; 2]> {
        Some(match self.save.as_ref()?.status() {
            SlotStatus::Good => return None,
            SlotStatus::Damaged => ["Damaged", "Enter tries its backups"],
            SlotStatus::TooNew => ["From a newer version", "Update the game to load it"],
            _ => ["Unreadable", "Enter tells why"],
        })
    }

    fn lines(&self) -> Vec<String> {
        match (self.problem(), self.save.as_ref().and_then(|save| save.meta.as_ref())) {
            (Some(problem), _) => problem.map(String::from).into(),
            (None, Some(meta)) => details(meta).into(),
            (None, None) => vec!["Empty".into()],
        }
    }

    fn summary(&self) -> String {
        format!("{}: {}; ", saving::title(&self.slot), self.lines().join(", "))
    }

    fn draw(&self, position: usize, is_selected: bool, thumbnails: &mut Thumbnails) {
        let card = Rect::new(SIDE.x + 16.0, SIDE.y + 58.0 + 98.0 * position as f32, 508.0, 92.0);
        panel(card, is_selected);
        let picture = Rect::new(card.x + 6.0, card.y + 6.0, 142.0, 80.0);
        thumbnails.draw(self.save.as_ref().and_then(|save| save.meta.as_ref()), picture);
        if self.problem().is_some() {
            centred("!", picture.center().x, picture.y + 56.0, 64, DANGER);
        }
        let (x, title) = (card.x + 162.0, saving::title(&self.slot));
        text(&title, x, card.y + 30.0, 32, if is_selected { BRASS } else { PAPER });
        let colors = [if self.problem().is_some() { DANGER } else { PAPER }, MUTED];
        for (row, (line, color)) in self.lines().iter().zip(colors).enumerate() {
            text(line, x, card.y + 56.0 + 23.0 * row as f32, 24, color);
        }
    }
}
