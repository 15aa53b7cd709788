//! A game that only knows where its player is, with its service.

use std::time::{Duration, Instant};

use hecs::World;
use save_hecs::Result;
use save_hecs::cloud::{Cloud, CloudEvent, CloudState};
use save_hecs::file::Meta;
use save_hecs::prelude::*;
use save_hecs::service::Request;
use save_hecs::store::{MemoryStorage, SlotInfo};
use serde::{Deserialize, Serialize};

use crate::support::Server;

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("place")]
struct Place(String);

#[derive(Default)]
struct Game(World);

impl Game {
    fn place(&mut self) -> String {
        self.0.query_mut::<&Place>().into_iter().map(|place| place.0.clone()).collect()
    }
}

impl SaveGame for Game {
    fn world(&mut self) -> &mut World {
        &mut self.0
    }

    fn describe(&mut self, meta: &mut Meta) -> Result<()> {
        meta.name = self.place();
        Ok(())
    }
}

pub struct Rig {
    pub saves: Saves,
    game: Game,
    pub events: Vec<SaveEvent>,
}

impl Rig {
    /// A game without a cloud.
    pub fn offline(storage: &MemoryStorage) -> Self {
        let saves = Saves::new(Slots::new(storage.clone()));
        Self { saves, game: Game::default(), events: Vec::new() }
    }

    pub fn place(&mut self) -> String {
        self.game.place()
    }

    pub fn frame(&mut self, dt: Duration) {
        self.events.extend(self.saves.update(dt, &mut self.game));
    }

    fn walk_to(&mut self, place: &str) {
        self.game.0.clear();
        self.game.0.spawn((Place(place.into()),));
    }

    pub fn ask_to_save(&mut self, slot: &str, place: &str) -> Request<SlotInfo> {
        self.walk_to(place);
        self.saves.save(slot, &mut self.game)
    }

    pub fn ask_to_autosave(&mut self, place: &str) -> Request<SlotInfo> {
        self.walk_to(place);
        self.saves.autosave_now(&mut self.game)
    }

    /// A game that has just started.
    pub fn launch(storage: &MemoryStorage, server: &Server) -> Self {
        let mut rig = Self::offline(storage);
        rig.saves.set_cloud(Cloud::new(server.clone()));
        rig
    }

    /// Runs frames that take no time until the threads behind have brought about `done`.
    #[track_caller]
    pub fn until(&mut self, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        loop {
            self.frame(Duration::ZERO);
            if done(self) {
                return;
            }
            let state = self.saves.cloud_state();
            assert!(start.elapsed().as_secs() < 60, "stuck in {state:?} after {:#?}", self.events);
            std::thread::yield_now();
        }
    }

    #[track_caller]
    pub fn reach(&mut self, state: CloudState) {
        self.until(|rig| !rig.saves.is_busy() && rig.saves.cloud_state() == state);
    }

    #[track_caller]
    pub fn finish<T>(&mut self, request: Request<T>) -> Result<T> {
        self.until(|rig| request.is_done() && !rig.saves.is_busy());
        request.take().unwrap().into_result()
    }

    #[track_caller]
    pub fn autosave(&mut self, place: &str) {
        let request = self.ask_to_autosave(place);
        self.finish(request).unwrap();
    }

    /// Where the player is after Continue.
    #[track_caller]
    pub fn resume(&mut self) -> Result<String> {
        let request = self.saves.load_newest();
        self.finish(request).map(|_| self.place())
    }

    pub fn cloud_events(&self) -> impl Iterator<Item = &CloudEvent> {
        self.events.iter().filter_map(|event| match event {
            SaveEvent::Cloud(event) => Some(event),
            _ => None,
        })
    }
}
