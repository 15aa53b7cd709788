//! The whole service on the stand-in for Steam, as a game runs the two together.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::api::Switch;
use super::files::Patience;
use super::stand_in::{Completion, FileMap, StandIn};
use super::tests::{PATIENT, slots_with, wait_until};
use crate::cloud::{Cloud, CloudOptions, CloudState};
use crate::service::{Host, Load, Platform, SaveAs, Service, ServiceOptions, Stage};
use crate::slots::Slots;
use crate::{Result, Snapshot};

/// A world with nothing in it, and a load of one.
struct Empty;

impl Load for Empty {
    type Restored = ();

    fn stage(&self) -> Stage {
        Stage::Building
    }

    fn work(self) -> Result<Self> {
        Ok(self)
    }
}

impl Host<Self> for Empty {
    fn capture(&mut self) -> Result<Snapshot> {
        Ok(Snapshot::default())
    }

    fn describe(&mut self, _: &mut crate::file::Meta) -> Result<()> {
        Ok(())
    }

    fn begin(&mut self, _: Snapshot) -> Self {
        Self
    }

    fn advance(&mut self, _: Self) -> Result<ControlFlow<(), Self>> {
        Ok(ControlFlow::Break(()))
    }

    fn cancel(&mut self, _: Self) {}
}

struct Game {
    steam: StandIn,
    slots: Slots,
    saves: Service<Empty>,
}

impl Game {
    fn start(patience: Patience, exit_timeout: Duration) -> Self {
        let (steam, slots) = (StandIn::new(Completion::TakenByCallbacks), slots_with(&[]));
        let mut saves = Service::new(slots.clone(), ServiceOptions::default(), Arc::new(Platform));
        // No sync here comes from polling.
        let poll_interval = Duration::from_secs(1_000_000);
        let options = CloudOptions { poll_interval, exit_timeout, ..Default::default() };
        saves.set_cloud(Some(Cloud::new(steam.provider(patience)).with_options(options)));
        let mut game = Self { steam, slots, saves };
        game.play_until(|game| game.saves.cloud_state() == CloudState::UpToDate);
        game
    }

    fn save(&mut self, slot: &str) {
        self.saves.save(slot, &mut Empty, SaveAs::default());
    }

    fn play_until(&mut self, condition: impl Fn(&Self) -> bool) {
        wait_until(|| {
            self.steam.run_callbacks();
            self.saves.update(Duration::from_millis(16), &mut Empty);
            condition(self)
        });
    }

    /// The cloud's files that hold a save of `slot`.
    fn revisions(&self, slot: &str) -> Vec<String> {
        let mut names: Vec<String> = self.steam.state().files.keys().cloned().collect();
        names.retain(|name| name.contains(&format!(".{slot}.")) && name.ends_with(".sav"));
        names
    }
}

#[test]
fn the_last_save_goes_up_at_an_exit_without_callbacks() {
    let patience = Patience { at_most: PATIENT.at_most, ..Patience::default() };
    // A busy machine must not cut the exit short.
    let mut game = Game::start(patience, Duration::from_secs(60));
    game.save("last");
    drop(game.saves);
    assert!(game.steam.state().files.keys().any(|name| name.contains(".last.")));
}

#[test]
fn a_cloud_that_the_player_switched_off_is_off_and_catches_up_later() {
    let mut game = Game::start(PATIENT, Duration::ZERO);
    game.steam.state().switch = Switch::Off;
    game.play_until(|game| game.saves.cloud_state() == CloudState::Off);
    game.save("slot");
    game.play_until(|game| game.slots.exists("slot").unwrap());
    assert!(game.revisions("slot").is_empty());

    game.steam.state().switch = Switch::On;
    game.play_until(|game| game.revisions("slot").len() == 1);
}

#[test]
fn a_save_that_arrives_when_the_deck_wakes_is_fetched_at_once() {
    let mut game = Game::start(PATIENT, Duration::ZERO);
    let (desk, mut server) = (StandIn::new(Completion::ByItself), FileMap::new());
    Cloud::new(desk.provider(PATIENT)).sync(&slots_with(&["desk"])).unwrap();
    desk.exchange(&mut server);

    game.steam.resume(&mut server);
    game.play_until(|game| game.slots.exists("desk").unwrap());
    assert_eq!(game.steam.state().holdups, 0);
}

#[test]
fn at_the_limit_on_files_a_deletion_makes_room() {
    let mut game = Game::start(PATIENT, Duration::ZERO);
    for slot in ["a", "b"] {
        game.save(slot);
    }
    game.play_until(|game| game.revisions("a").len() + game.revisions("b").len() == 2);
    let files = game.steam.state().files.len();
    game.steam.state().max_files = files;

    game.saves.delete("a");
    game.save("c");
    game.play_until(|game| game.revisions("a").is_empty() && game.revisions("c").len() == 1);
    assert_eq!(game.revisions("b").len(), 1);
}
