//! The bars above and below the room.

use macroquad::prelude::*;
use save_hecs::cloud::CloudState;
use save_hecs::prelude::*;
use save_hecs::service::Indicator;

use super::paint::*;
use super::{HEIGHT, WIDTH, figures};
use crate::game::{Game, Health, Kind, PACK_SIZE};

pub fn draw(game: &Game) {
    let Some(Health { points, max }) = game.of_hero() else { return };
    for half in 0..max {
        let (pen, side) =
            (Pen(vec2(68.0 + (half / 2) as f32 * 36.0, 38.0)), half as i32 % 2 * 2 - 1);
        let color = if half < points { 0xf0485a } else { 0x3a3048 };
        pen.disc([side * 7, -4, 7], color);
        pen.triangle([0, -4, side * 14, -1, 0, 14], color);
    }
    figures::draw(Kind::Coins, Pen(vec2(310.0, 30.0)));
    text(&game.gold().to_string(), 336.0, 48.0, 32, BRASS);
    centred(game.room().title, WIDTH / 2.0 - 40.0, 52.0, 48, PAPER);

    let pack = game.pack();
    for place in 0..PACK_SIZE {
        let pocket = Rect::new(52.0 + place as f32 * 62.0, 652.0, 56.0, 56.0);
        panel(pocket, false);
        if let Some((_, kind)) = pack.get(place) {
            figures::draw(*kind, Pen(pocket.center()));
        }
    }
    hints(&[("E", "drink"), ("G", "drop"), ("R", "rewind")], 384.0, 672.0);
    hints(&[("F5", "save"), ("F9", "load"), ("Esc", "menu")], 384.0, 702.0);
    hints(&[("Arrows", "walk, fight, open"), ("Space", "wait")], 800.0, 672.0);
}

pub fn draw_status(indicator: Indicator, cloud: CloudState) {
    let saving = match indicator {
        Indicator::Waiting(Blocker::COMBAT) => Some(("Autosave waits for the fight to end", BRASS)),
        Indicator::Saving => Some(("Saving...", PAPER)),
        Indicator::Saved => Some(("Saved", GOOD)),
        Indicator::Failed => Some(("Not saved", DANGER)),
        Indicator::Idle | Indicator::Waiting(_) => None,
    };
    let syncing = match cloud {
        CloudState::Off => None,
        CloudState::Syncing => Some(("Syncing...", MUTED)),
        CloudState::UpToDate => Some(("In the cloud", MUTED)),
        CloudState::Offline => Some(("Offline", BRASS)),
        _ => Some(("Not synced", DANGER)),
    };
    let lines: Vec<_> = saving.into_iter().chain(syncing).collect();
    for (row, (line, color)) in lines.iter().enumerate() {
        let baseline = 57.0 + 24.0 * row as f32 - 12.0 * lines.len() as f32;
        text(line, 1204.0 - width(line, 24), baseline, 24, *color);
        draw_circle(1220.0, baseline - 6.0, 6.0, *color);
    }
}

/// Stays above the room for as long as progress is not being saved.
pub fn draw_warning(words: &str) {
    let lines = wrap(words, 24, 1136.0);
    panel(Rect::new(60.0, 72.0, 1160.0, 12.0 + 22.0 * lines.len() as f32), true);
    for (row, line) in lines.iter().enumerate() {
        text(line, 72.0, 94.0 + 22.0 * row as f32, 24, PAPER);
    }
}

/// Tints the screen, and says why.
pub fn draw_banner(title: &str, detail: &str, tint: Color) {
    draw_rectangle(0.0, 0.0, WIDTH, HEIGHT, tint.with_alpha(0.14));
    panel(Rect::new(WIDTH / 2.0 - 200.0, 150.0, 400.0, 92.0), false);
    centred(title, WIDTH / 2.0, 194.0, 48, tint);
    centred(detail, WIDTH / 2.0, 226.0, 24, PAPER);
}
