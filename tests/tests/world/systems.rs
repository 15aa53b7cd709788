use hecs::{Entity, World};
use save_hecs::prelude::*;
use save_hecs::{Context, Error, ErrorKind, Registry, Result, SavedSystem};
use save_tests::{registry, used_world};
use serde::{Deserialize, Serialize};

use crate::through_bytes;

#[derive(Default, Debug, PartialEq, Clone)]
struct Game {
    day: u32,
    gold: u32,
    trader: Option<Entity>,
    log: Vec<String>,
}

impl Context for Game {}

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("clock", system, manual)]
struct Clock(u32);

impl SavedSystem for Clock {
    type Context = Game;

    fn save(game: &Game) -> Self {
        Self(game.day)
    }

    fn restore(saved: Option<Self>, game: &mut Game) -> Result<()> {
        game.day = saved.map_or(1, |clock| clock.0);
        Ok(())
    }

    fn restored(_: &mut World, game: &mut Game) {
        game.log.push("clock".into());
    }
}

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("economy", system, manual)]
struct Economy {
    gold_a_day: u32,
    trader: Option<Entity>,
}

impl SavedSystem for Economy {
    type Context = Game;
    const AFTER: &[&str] = &["clock"];

    fn save(game: &Game) -> Self {
        Self { gold_a_day: game.gold / game.day, trader: game.trader }
    }

    fn restore(saved: Option<Self>, game: &mut Game) -> Result<()> {
        (game.gold, game.trader) =
            saved.map_or((0, None), |saved| (saved.gold_a_day * game.day, saved.trader));
        if game.gold == 666 {
            Err(Error::new(ErrorKind::Validation, "cursed gold"))
        } else {
            Ok(())
        }
    }

    fn restored(world: &mut World, game: &mut Game) {
        game.log.push(format!(
            "economy, trader {}",
            game.trader.is_some_and(|trader| world.contains(trader))
        ));
    }
}

fn both() -> Registry {
    registry([Economy::REGISTRATION, Clock::REGISTRATION])
}

fn save(registry: &Registry, day: u32, gold: u32) -> Result<Snapshot> {
    let mut world = World::new();
    let game =
        Game { day, gold, trader: Some(world.spawn((StableId::new("trader"),))), log: Vec::new() };
    world
        .snapshot_with(SnapshotOptions::new().registry(registry).context(&game))
        .map(|snapshot| through_bytes(&snapshot))
}

fn restore(
    world: &mut World,
    game: &mut Game,
    snapshot: &Snapshot,
    registry: &Registry,
) -> Result<Restored> {
    world.restore_with(snapshot, RestoreOptions::new().registry(registry).context(game))
}

fn running_game() -> Game {
    Game { day: 2, gold: 10, ..Game::default() }
}

#[test]
fn systems_come_back_after_those_they_depend_on() {
    let (mut world, mut game) = (used_world(), running_game());
    restore(&mut world, &mut game, &save(&both(), 5, 100).unwrap(), &both()).unwrap();
    let log = vec!["clock".to_owned(), "economy, trader true".to_owned()];
    assert_eq!(game, Game { day: 5, gold: 100, trader: world.find_stable("trader"), log });
}

#[test]
fn a_failure_leaves_every_system_and_the_world_as_they_were() {
    let (mut world, mut game) = (World::new(), running_game());
    let before = world.spawn((StableId::new("before"),));
    let error =
        restore(&mut world, &mut game, &save(&both(), 6, 666).unwrap(), &both()).unwrap_err();
    assert_eq!(error.to_string(), r#"component "economy": cursed gold"#);
    assert_eq!((game, world.len(), world.contains(before)), (running_game(), 1, true));
}

#[test]
fn a_system_that_also_refuses_the_state_it_had_is_in_the_error() {
    let mut game = Game { gold: 666, ..running_game() };
    let cursed = save(&both(), 6, 666).unwrap();
    let error = restore(&mut World::new(), &mut game, &cursed, &both()).unwrap_err();
    let others: Vec<_> = error.others().iter().map(|other| other.message()).collect();
    assert_eq!(others, ["it refused its own state: cursed gold"]);
}

#[test]
fn a_system_that_the_save_lacks_starts_anew_and_one_that_the_game_lacks_is_kept() {
    let (only_clock, mut world, mut game) =
        (registry([Clock::REGISTRATION]), World::new(), running_game());
    restore(&mut world, &mut game, &save(&only_clock, 5, 100).unwrap(), &both()).unwrap();
    assert_eq!((game.day, game.gold), (5, 0));

    let restored =
        restore(&mut world, &mut game, &save(&both(), 5, 100).unwrap(), &only_clock).unwrap();
    assert_eq!(restored.unknown(), ["economy"]);
    let snapshot =
        world.snapshot_with(SnapshotOptions::new().registry(&only_clock).context(&game)).unwrap();
    restore(&mut world, &mut game, &snapshot, &both()).unwrap();
    assert_eq!((game.gold, game.trader), (100, world.find_stable("trader")));
}

#[test]
fn a_cycle_a_missing_dependency_and_a_missing_context_are_named() {
    #[derive(Saveable, Serialize, Deserialize)]
    #[saveable("clock", system, manual)]
    struct Sundial;
    impl SavedSystem for Sundial {
        type Context = Game;
        const AFTER: &[&str] = &["economy"];
        fn save(_: &Game) -> Self {
            Self
        }
        fn restore(_: Option<Self>, _: &mut Game) -> Result<()> {
            Ok(())
        }
    }
    let refused = |registry| save(&registry, 1, 1).unwrap_err().to_string();
    assert!(
        refused(registry([Economy::REGISTRATION, Sundial::REGISTRATION]))
            .ends_with("cycle: economy -> clock -> economy")
    );
    assert_eq!(
        refused(registry([Economy::REGISTRATION])),
        r#"component "economy": it depends on the system "clock", which is not registered"#
    );

    let error = World::new()
        .restore_with(&save(&both(), 1, 1).unwrap(), RestoreOptions::new().registry(&both()))
        .unwrap_err();
    assert!(error.message().contains("needs a `world::systems::Game`"), "{error}");
}
