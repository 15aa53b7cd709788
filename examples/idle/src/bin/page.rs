//! The game for `site/index.html`, through wasm-bindgen.

fn main() {
    #[cfg(not(target_family = "wasm"))]
    eprintln!("This front is for wasm32-unknown-unknown. On the desktop, run idle-macroquad.");
}

#[cfg(target_family = "wasm")]
mod page {
    use std::cell::RefCell;
    use std::rc::Rc;
    use std::time::Duration;

    use idle::Game;
    use save_hecs::Slots;
    use save_hecs::web::{self, WebStorage};
    use wasm_bindgen::prelude::*;

    const STUDIO: &str = "save-hecs";
    const GAME: &str = "idle";

    #[wasm_bindgen]
    pub struct Idle(Rc<RefCell<Game>>);

    /// All that the page shows. `Game` says what each is.
    #[wasm_bindgen(getter_with_clone)]
    pub struct View {
        pub gold: u64,
        pub miners: u64,
        pub wage: u64,
        pub dark: bool,
        pub status: String,
        pub news: String,
        pub problem: String,
        pub warning: String,
        pub can_play: bool,
        pub can_undo: bool,
        pub can_resume: bool,
        pub taken_over: bool,
    }

    #[wasm_bindgen]
    impl Idle {
        /// A real game is built for one store. This one lets the page choose.
        #[wasm_bindgen(constructor)]
        pub fn new(store: &str) -> Result<Self, JsError> {
            let slots = match store {
                "indexed_db" => Slots::for_game(STUDIO, GAME)?,
                "local_storage" => Slots::new(WebStorage::local_storage(STUDIO, GAME)),
                "poki" => Slots::new(WebStorage::poki(STUDIO, GAME)),
                "crazy_games" => Slots::new(WebStorage::crazy_games(STUDIO, GAME, &[])),
                "playgama" => Slots::new(WebStorage::playgama(STUDIO, GAME, 200_000)),
                "youtube_playables" => Slots::new(WebStorage::youtube_playables()),
                _ => return Err(JsError::new("there is no such store")),
            };
            let game = Rc::new(RefCell::new(Game::new(slots)));
            let hidden = game.clone();
            web::on_hide(move || hidden.borrow_mut().save_now());
            Ok(Self(game))
        }

        /// `now` is `Date.now()`.
        pub fn frame(&self, now: f64) -> View {
            let mut game = self.0.borrow_mut();
            game.frame(Duration::from_millis(now as u64));
            View {
                gold: game.gold(),
                miners: game.miners(),
                wage: game.wage(),
                dark: game.is_dark(),
                status: game.status().into(),
                news: game.news().into(),
                problem: game.problem().map(|it| it.to_string()).unwrap_or_default(),
                warning: game.warning().map(|it| it.to_string()).unwrap_or_default(),
                can_play: game.can_play(),
                can_undo: game.can_undo(),
                can_resume: game.can_resume(),
                taken_over: game.is_taken_over(),
            }
        }

        pub fn dig(&self) {
            self.0.borrow_mut().dig();
        }

        pub fn hire(&self) {
            self.0.borrow_mut().hire();
        }

        pub fn theme(&self) {
            self.0.borrow_mut().toggle_dark();
        }

        pub fn dismiss_news(&self) {
            self.0.borrow_mut().dismiss_news();
        }

        pub fn dismiss_problem(&self) {
            self.0.borrow_mut().dismiss_problem();
        }

        pub fn resume(&self) {
            self.0.borrow_mut().resume();
        }

        pub fn restart(&self) {
            self.0.borrow_mut().start_over();
        }

        pub fn undo(&self) {
            self.0.borrow_mut().undo();
        }

        pub fn copy(&self) -> Option<String> {
            self.0.borrow_mut().export().map(|file| save_hecs::file::to_text(&file))
        }

        pub fn paste(&self, text: String) {
            self.0.borrow_mut().import(Ok(text.into_bytes()));
        }

        pub fn download(&self) {
            if let Some(file) = self.0.borrow_mut().export() {
                web::download("idle.save", &file);
            }
        }

        pub fn upload(&self) {
            let game = self.0.clone();
            web::spawn(async move {
                if let Some(file) = web::upload().await.transpose() {
                    game.borrow_mut().import(file);
                }
            });
        }
    }
}
