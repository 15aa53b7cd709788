//! What the game tells the player and, with `DUNGEON_LOG` set, standard output.

use std::collections::HashMap;

use macroquad::prelude::*;

use crate::game::Game;
use crate::view::paint::{PAPER, panel, text, width, wrap};

const SECONDS_SHOWN: f64 = 4.0;
const WARNING_SECONDS_SHOWN: f64 = 10.0;

struct Message {
    words: String,
    until: f64,
    /// Other messages give way to the next, so that they do not cover the floor.
    is_warning: bool,
}

pub struct Messages {
    recent: Vec<Message>,
    /// The last line of each topic, if there is a log.
    logged: Option<HashMap<String, String>>,
}

impl Messages {
    pub fn new() -> Self {
        Self { recent: Vec::new(), logged: std::env::var_os("DUNGEON_LOG").map(|_| HashMap::new()) }
    }

    pub fn say(&mut self, words: impl Into<String>) {
        self.add(words.into(), false);
    }

    pub fn warn(&mut self, message: save_hecs::service::Message) {
        self.add(message.to_string(), true);
    }

    fn add(&mut self, words: String, is_warning: bool) {
        if self.logged.is_some() {
            println!("{}: {words}", if is_warning { "warn" } else { "say" });
        }
        self.recent.retain(|earlier| earlier.is_warning && earlier.words != words);
        let until = get_time() + if is_warning { WARNING_SECONDS_SHOWN } else { SECONDS_SHOWN };
        self.recent.push(Message { words, until, is_warning });
    }

    /// Logs something that is on the screen, when it changes.
    pub fn log(&mut self, topic: &str, line: impl FnOnce() -> String) {
        let Some(logged) = &mut self.logged else { return };
        let line = line();
        if logged.insert(topic.into(), line.clone()).as_ref() != Some(&line) {
            println!("{topic}: {line}");
        }
    }

    /// Logs the game as it is, and then the keys that this frame has dealt with.
    pub fn log_frame(&mut self, game: &Game) {
        self.log("state", || game.to_string());
        if self.logged.is_some() {
            get_keys_pressed().iter().for_each(|key| println!("key: {key:?}"));
        }
    }

    pub fn draw(&mut self) {
        self.recent.retain(|message| get_time() < message.until);
        let mut top = 636.0;
        for Message { words, is_warning, .. } in self.recent.iter().rev() {
            let lines = wrap(words, 24, 620.0);
            let widest = lines.iter().map(|line| width(line, 24)).fold(0.0, f32::max);
            let height = 10.0 + 22.0 * lines.len() as f32;
            top -= height + 6.0;
            panel(Rect::new(60.0, top, widest + 24.0, height), *is_warning);
            for (row, line) in lines.iter().enumerate() {
                text(line, 72.0, top + 22.0 * (row + 1) as f32, 24, PAPER);
            }
        }
    }
}
