//! State outside the world that a game declares with `SavedState`.

use hecs::{Entity, World};
use save_hecs::migrate::Migration;
use save_hecs::prelude::*;
use save_hecs::store::MemoryStorage;
use save_hecs::{Context, ErrorKind, Registration, Registry, SavedSystem};
use save_tests::{finish_load, only, registry, used_world};
use serde::{Deserialize, Serialize};

use crate::{Health, Name, health, through_bytes};

#[derive(SavedState, Clone, Debug, PartialEq)]
struct Progress {
    title: Name,
    #[saveable("progress/turn")]
    turn: u64,
    #[saveable("progress/seed")]
    seed: u64,
    #[saveable("progress/target")]
    target: Entity,
    #[saveable("progress/log", default)]
    log: Vec<String>,
    #[saveable(skip)]
    frames: u32,
}

fn new_game() -> (World, Progress) {
    let mut world = World::new();
    let target = world.spawn((health(7),));
    let log = vec!["It begins".to_owned()];
    (world, Progress { title: Name("Ada".into()), turn: 3, seed: 9, target, log, frames: 1 })
}

fn save(world: &World, progress: &Progress) -> Snapshot {
    through_bytes(&world.snapshot_with(SnapshotOptions::new().state(progress)).unwrap())
}

fn until_loaded(saves: &mut Saves, game: &mut impl SaveGame) -> save_hecs::Result<()> {
    let request = saves.load("a");
    finish_load(saves, game);
    request.take().unwrap().into_result().map(drop)
}

#[test]
fn it_comes_back_with_the_world_and_leaves_skipped_fields_alone() {
    let (mut world, mut progress) = new_game();
    let (snapshot, saved) = (save(&world, &progress), progress.clone());
    progress = Progress { turn: 4, seed: 5, log: Vec::new(), frames: 60, ..progress };

    world.restore_with(&snapshot, RestoreOptions::new().state(&mut progress)).unwrap();
    assert_eq!(*world.get::<&Health>(progress.target).unwrap(), health(7));
    assert_eq!(progress, Progress { target: progress.target, frames: 60, ..saved });
    assert_eq!(world.len(), 1, "the world has nothing to carry");
}

#[test]
fn a_save_that_lacks_required_values_names_them_all_and_changes_nothing() {
    #[derive(Saveable, Serialize, Deserialize)]
    #[saveable("dice", system, manual)]
    struct Dice(u8);
    impl Context for Dice {}
    impl SavedSystem for Dice {
        type Context = Self;
        fn save(dice: &Self) -> Self {
            Self(dice.0)
        }
        fn restore(saved: Option<Self>, dice: &mut Self) -> save_hecs::Result<()> {
            *dice = saved.unwrap_or(Self(0));
            Ok(())
        }
    }
    let mut registry = registry([Health::REGISTRATION, Dice::REGISTRATION]);
    Progress::register(&mut registry).unwrap();

    let (mut world, mut progress) = new_game();
    let (before, mut dice) = (progress.clone(), Dice(6));
    let old = World::from_iter([(health(1),)]);
    let old = old.snapshot_with(SnapshotOptions::new().resource(&Name("Bo".into()))).unwrap();
    let options = RestoreOptions::new().registry(&registry).state(&mut progress).context(&mut dice);
    let error = world.restore_with(&old, options).unwrap_err();

    assert_eq!((error.kind(), error.component()), (ErrorKind::Mismatch, Some("progress/turn")));
    let others: Vec<_> = error.others().iter().map(|other| other.component().unwrap()).collect();
    assert_eq!(others, ["progress/seed", "progress/target"]);
    assert!(error.to_string().contains("`Progress::target`"), "{error}");
    assert_eq!((&progress, dice.0, only::<Health>(&world)), (&before, 6, health(7)));
    assert!(world.contains(progress.target));
}

#[derive(SavedState, Debug, Default, PartialEq)]
#[saveable(manual)]
struct Patched {
    #[saveable("minutes", alias = "hours", version = 2)]
    minutes: u32,
    #[saveable("weather", default)]
    rain: u8,
}

fn patched_game() -> Registry {
    let mut registry = Registry::new();
    Patched::register(&mut registry).unwrap();
    let step = Migration::component("minutes", 2, "", |hours: u16| Ok(u32::from(hours) * 60));
    registry.add_migration(step).unwrap();
    registry
}

/// A save from before the game declared its state, with plain resources.
fn unpatched_save(hours: i32, weather: Option<i64>) -> Snapshot {
    let old = registry([Registration::of::<i32>("hours"), Registration::of::<i64>("weather")]);
    let mut options = SnapshotOptions::new().registry(&old).resource(&hours);
    if let Some(weather) = &weather {
        options = options.resource(weather);
    }
    World::new().snapshot_with(options).unwrap()
}

#[test]
fn fields_get_their_steps_and_a_new_one_its_default_rather_than_the_live_value() {
    let mut state = Patched { minutes: 0, rain: 200 };
    let options = RestoreOptions::new().registry(&patched_game()).state(&mut state);
    World::new().restore_with(&unpatched_save(2, None), options).unwrap();
    assert_eq!(state, Patched { minutes: 120, rain: 0 });
}

#[test]
fn a_step_of_a_type_reaches_a_keyed_field_of_that_type_once() {
    #[derive(SavedState)]
    #[saveable(manual)]
    struct Boss(#[saveable("boss")] Health);

    let [old, mut new] = [1, 2].map(|version| {
        let mut registry = registry([Health::REGISTRATION.version(version)]);
        Boss::register(&mut registry).unwrap();
        registry
    });
    let double = |old: Health| Ok(health(old.current * 2));
    new.add_migration(Migration::component("health", 2, "", double)).unwrap();

    let (mut world, mut boss) = (World::new(), Boss(health(3)));
    for saved_by in [&old, &new] {
        let snapshot = world.snapshot_with(SnapshotOptions::new().registry(saved_by).state(&boss));
        let options = RestoreOptions::new().registry(&new).state(&mut boss);
        world.restore_with(&through_bytes(&snapshot.unwrap()), options).unwrap();
        assert_eq!(boss.0, health(6));
    }
}

#[test]
fn only_a_salvage_load_gives_an_unreadable_value_its_default_and_never_a_required_one() {
    let load = |snapshot: Snapshot, options: RestoreOptions| {
        let mut state = Patched { minutes: 1, rain: 1 };
        let options = options.registry(&patched_game()).state(&mut state);
        let outcome = World::new().restore_with(&snapshot, options);
        (
            outcome.map(|it| it.skipped().len()).map_err(|it| it.component().unwrap().to_owned()),
            state,
        )
    };
    let untouched = || Patched { minutes: 1, rain: 1 };
    let salvage = || RestoreOptions::new().salvage();
    let bad_weather = || unpatched_save(1, Some(999));
    assert_eq!(load(bad_weather(), RestoreOptions::new()), (Err("weather".into()), untouched()));
    assert_eq!(load(bad_weather(), salvage()), (Ok(1), Patched { minutes: 60, rain: 0 }));
    assert_eq!(load(unpatched_save(-1, None), salvage()), (Err("minutes".into()), untouched()));
}

#[test]
fn a_faulty_declaration_is_an_error_and_no_default() {
    #[derive(SavedState)]
    struct Twice(Name, Name);

    let mut twice = Twice(Name("a".into()), Name("b".into()));
    let mut world = World::new();
    let snapshot = world.snapshot_with(SnapshotOptions::new().resource(&twice.0)).unwrap();
    let errors = [
        world.snapshot_with(SnapshotOptions::new().state(&twice)).unwrap_err(),
        world.restore_with(&snapshot, RestoreOptions::new().state(&mut twice)).unwrap_err(),
        world.snapshot_with(SnapshotOptions::new().state(&Patched::default())).unwrap_err(),
        world
            .restore_with(&snapshot, RestoreOptions::new().state(&mut None::<Patched>))
            .unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Registry; 4]);
}

#[test]
fn a_menu_loads_through_slots_or_saves_with_no_game_and_cannot_save_one() {
    let (mut world, mut progress) = new_game();
    let slots = Slots::new(MemoryStorage::new());
    let mut saves = Saves::new(slots.clone());
    saves.save("a", &mut (&mut world, &mut progress));
    saves.flush().unwrap();

    let mut menu = (used_world(), None::<Progress>);
    saves.save("a", &mut menu);
    assert_eq!(saves.flush().unwrap_err().kind(), ErrorKind::Unsavable);
    until_loaded(&mut saves, &mut menu).unwrap();

    let mut direct = (used_world(), None::<Progress>);
    let snapshot = slots.read("a").unwrap().snapshot;
    direct.0.restore_with(&snapshot, RestoreOptions::new().state(&mut direct.1)).unwrap();

    for (world, loaded) in [menu, direct] {
        let loaded = loaded.unwrap();
        assert_eq!(*world.get::<&Health>(loaded.target).unwrap(), health(7));
        assert_eq!(loaded, Progress { target: loaded.target, frames: 0, ..progress.clone() });
    }
}

#[test]
fn a_background_load_that_fails_leaves_world_and_state() {
    let slots = Slots::new(MemoryStorage::new());
    slots.save("a", &World::from_iter([(health(1),)]).snapshot().unwrap()).unwrap();
    let mut game = new_game();
    let error = until_loaded(&mut Saves::new(slots), &mut game).unwrap_err();
    assert_eq!((error.slot(), error.component()), (Some("a"), Some("name")));
    assert_eq!((only::<Health>(&game.0), game.1), (health(7), new_game().1));
}

#[test]
fn checkpoints_hashes_and_exact_saves_include_it() {
    let (mut world, mut progress) = new_game();
    let hash = |world: &World, progress: &Progress| {
        world.state_hash_with(SnapshotOptions::new().state(progress)).unwrap()
    };
    let first = hash(&world, &progress);
    let exact = world.snapshot_with(SnapshotOptions::new().exact().state(&progress)).unwrap();
    let mut ring = Checkpoints::new(4);
    ring.save(0, &mut world).unwrap();
    ring.save_with(1, &mut world, SnapshotOptions::new().state(&progress)).unwrap();

    progress.turn += 1;
    assert_ne!(hash(&world, &progress), first);
    world.despawn(progress.target).unwrap();
    ring.rollback_with(0, &mut world, RestoreOptions::new().state(&mut progress)).unwrap_err();
    assert!(world.is_empty());
    ring.rollback_with(1, &mut world, RestoreOptions::new().state(&mut progress)).unwrap();
    assert_eq!(hash(&world, &progress), first);

    let (mut loaded, mut state) = (World::new(), None);
    loaded.restore_with(&exact, RestoreOptions::new().exact().state(&mut state)).unwrap();
    assert_eq!((hash(&loaded, &state.unwrap()), loaded.spawn(())), (first, world.spawn(())));
}

#[test]
fn the_compatibility_test_sees_a_new_value_without_a_default() {
    #[derive(SavedState)]
    #[saveable(manual)]
    struct First(#[saveable("turn")] u8);
    #[derive(SavedState)]
    #[saveable(manual)]
    struct Defaulted(#[saveable("turn")] u8, #[saveable("rain", default)] u8);
    #[derive(SavedState)]
    #[saveable(manual)]
    struct Required(#[saveable("turn")] u8, #[saveable("rain")] u8);

    fn check<S: SavedState>(folder: &std::path::Path, state: S) -> Result<(), String> {
        let mut registry = Registry::new();
        S::register(&mut registry).unwrap();
        let sample =
            World::new().snapshot_with(SnapshotOptions::new().registry(&registry).state(&state));
        let options = save_hecs::compat::Options { registry: Some(registry), ..Default::default() };
        let outcome = save_hecs::compat::check_with(folder, &sample.unwrap(), &options);
        outcome.map(drop).map_err(|broken| broken.to_string())
    }
    let folder = tempfile::tempdir().unwrap();
    check(folder.path(), First(1)).unwrap();
    check(folder.path(), First(1)).unwrap();
    let problem = check(folder.path(), Required(1, 2)).unwrap_err();
    assert!(problem.contains("which `Required::1` requires"), "{problem}");
    check(folder.path(), Defaulted(1, 2)).unwrap();
}

#[no_implicit_prelude]
mod without_a_prelude {
    #[derive(::save_hecs::SavedState)]
    #[allow(dead_code, reason = "it only has to compile")]
    struct Bare(#[saveable("bare/0", default)] u8, #[saveable(skip)] u8, crate::Name);
}
