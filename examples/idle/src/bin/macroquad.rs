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

    let mut logged = String::new();
    while !is_quit_requested() {
        while let Some(key) = get_char_pressed() {
            match key {
                'd' => game.dig(),
                'h' => game.hire(),
                't' => game.toggle_dark(),
                'n' => game.start_over(),
                'p' => game.take_back(),
                _ => {}
            }
        }
        game.frame(Duration::from_secs_f32(get_frame_time().max(0.0)));
        if hidden.take() {
            game.save_now();
        }

        let score = format!("{} gold, {} miners", game.gold(), game.miners());
        let keys = if game.is_taken_over() {
            "P: play here".into()
        } else {
            format!("D: dig   H: hire for {}   T: theme   N: new game", game.wage())
        };
        let warning = game.warning();
        let (paper, ink) = if game.is_dark() { (BLACK, WHITE) } else { (WHITE, BLACK) };
        clear_background(paper);
        let lines = [&score, &keys, game.status(), &warning];
        for (line, y) in lines.into_iter().zip([40.0, 80.0, 120.0, 160.0]) {
            draw_text(line, 20.0, y, 24.0, ink);
        }
        let news = format!("{}: {score}. {warning}", game.status());
        if news != logged {
            info!("{}", news);
            logged = news;
        }
        next_frame().await;
    }
    game.save_now();
    Ok(())
}
