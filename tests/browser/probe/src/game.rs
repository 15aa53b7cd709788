//! A game that saves a benchmark world through `Saves`.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use hecs::World;
use save_benches::worlds;
use save_hecs::prelude::*;
use save_hecs::web;
use wasm_bindgen::prelude::*;

use crate::page::{Result, storage};

#[wasm_bindgen]
pub struct Game(Rc<RefCell<(Saves, World)>>);

#[wasm_bindgen]
impl Game {
    #[wasm_bindgen(constructor)]
    pub fn new(store: &str, studio: &str, game: &str) -> Self {
        let saves = Saves::new(Slots::new(storage(store, studio, game)));
        Self(Rc::new(RefCell::new((saves, World::new()))))
    }

    pub async fn new_game(&self) -> Result<()> {
        let request = self.0.borrow_mut().0.new_game();
        request.await.into_result()?;
        Ok(())
    }

    pub fn make_world(&self, spawns: usize, despawns: bool) {
        self.0.borrow_mut().1 = worlds::mixed(spawns, despawns);
    }

    pub fn values(&self) -> String {
        crate::values::hash_of(&self.0.borrow().1)
    }

    pub fn frame(&self) {
        let (saves, world) = &mut *self.0.borrow_mut();
        saves.update(Duration::from_millis(16), world);
    }

    pub async fn save(&self, slot: &str) -> Result<()> {
        let request = self.with(|saves, world| saves.save(slot, world));
        request.await.into_result()?;
        Ok(())
    }

    /// Gives the slot.
    pub async fn autosave(&self) -> Result<String> {
        let request = self.with(|saves, world| saves.autosave_now(world));
        Ok(request.await.into_result()?.slot)
    }

    pub fn autosave_on_hide(&self) {
        let game = Self(self.0.clone());
        // The test sees the outcome in what the next start loads.
        web::on_hide(move || drop(game.with(|saves, world| saves.autosave_now(world))));
    }
}

impl Game {
    fn with<T>(&self, act: impl FnOnce(&mut Saves, &mut World) -> T) -> T {
        let (saves, world) = &mut *self.0.borrow_mut();
        act(saves, world)
    }
}
