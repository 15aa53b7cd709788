//! The game in a macroquad window: on the desktop, or in `site/macroquad.html`.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use idle::Game;
use macroquad::prelude::*;
use save_hecs::Slots;

#[macroquad::main("Idle mine")]
async fn main() -> save_hecs::Result<()> {
    let mut game = Game::new(Slots::for_game("save-hecs", "idle")?);
    let hidden = Rc::new(Cell::new(false));
    #[cfg(target_family = "wasm")]
    save_hecs::web::on_hide({
        let hidden = hidden.clone();
        move || hidden.set(true)
    });
    prevent_quit();

    let mut is_asking = false;
    let mut logged = Vec::new();
    while !is_quit_requested() {
        game.frame(Duration::from_secs_f64(miniquad::date::now()));
        while let Some(key) = get_char_pressed() {
            let was_asked = std::mem::take(&mut is_asking);
            match key {
                'y' if was_asked && game.can_play() => game.start_over(),
                _ if was_asked => {}
                'd' => game.dig(),
                'h' => game.hire(),
                't' => game.toggle_dark(),
                'n' => is_asking = game.can_play(),
                'u' if game.can_undo() => game.undo(),
                'p' if game.can_resume() => game.resume(),
                ' ' => {
                    game.dismiss_news();
                    game.dismiss_problem();
                }
                _ => {}
            }
        }
        if hidden.take() {
            game.save_now();
        }

        let lines = lines(&game, is_asking);
        draw(&lines, game.is_dark());
        if lines != logged {
            info!("{}", lines.join(" | "));
            logged = lines;
        }
        next_frame().await;
    }
    game.save_now();
    Ok(())
}

fn lines(game: &Game, is_asking: bool) -> Vec<String> {
    let mut lines =
        vec![format!("{}: {} gold, {} miners", game.status(), game.gold(), game.miners())];
    if is_asking {
        lines.push("Start a new game? Y: yes   any other key: no".into());
    } else if game.can_play() {
        let undo = if game.can_undo() { "   U: undo" } else { "" };
        lines.push(format!("D: dig   H: hire for {}   T: theme   N: new game{undo}", game.wage()));
    }
    lines.extend(game.warning().map(|warning| warning.to_string()));
    if game.can_resume() {
        lines.push("P: play here, from the latest save".into());
    }
    lines.extend(game.problem().map(|problem| format!("{problem} Space: OK")));
    if !game.news().is_empty() {
        lines.push(format!("{} Space: OK", game.news()));
    }
    lines
}

fn draw(lines: &[String], is_dark: bool) {
    let (paper, ink) = if is_dark { (BLACK, WHITE) } else { (WHITE, BLACK) };
    clear_background(paper);
    let mut y = 0.0;
    for line in lines {
        y += 12.0;
        for row in wrap_text(line, None, 24, 1.0, screen_width() - 40.0).lines() {
            y += 24.0;
            draw_text(row, 20.0, y, 24.0, ink);
        }
    }
}
