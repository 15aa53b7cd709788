//! Work without the game's types keeps a tile map packed, and gives the right tiles.

use hecs::World;
use save_hecs::diff::DiffOptions;
use save_hecs::migrate::{Migration, SaveData, StepResult};
use save_hecs::prelude::*;
use save_hecs::{Registration, Registry};
use save_tests::{Saved, load, only, registry, save};
use serde::{Deserialize, Serialize};

use crate::{memory, no_mod};

/// The bytes of each map. As untyped values they would take 24 to 100 times that.
const DATA: usize = 256 << 10;
/// What any of this work takes, whatever the size of the map.
const FIXED: usize = 512 << 10;

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
struct Tile {
    kind: u32,
    is_seen: bool,
    light: [u8; 3],
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
enum Ground {
    Grass,
    Water,
    Rock,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Map<T> {
    tiles: T,
    weather: u8,
    owner: u8,
}

fn map<T>(tiles: T) -> Map<T> {
    Map { tiles, weather: 0, owner: 0 }
}

fn game<T: Saved>() -> Registry {
    registry([Registration::of::<Map<T>>("map")])
}

#[track_caller]
fn within<R>(bytes: usize, work: impl FnOnce() -> R) -> R {
    let (peak, result) = memory::peak(work);
    assert!(peak <= bytes + FIXED, "it took {peak} bytes, and may take {bytes}");
    result
}

fn saved<T: Saved>(map: Map<T>) -> Vec<u8> {
    let mut world = World::new();
    world.spawn((map,));
    save(&world, &game::<T>()).unwrap()
}

fn migrated<T: Saved>(bytes: &[u8], step: fn(&mut SaveData) -> StepResult) -> World {
    let mut patched = game::<T>();
    patched.add_migration(Migration::save(1, "", step)).unwrap();
    load(bytes, &patched).unwrap().0
}

fn stays_packed<T: Saved + Clone + PartialEq>(tiles: T) {
    let bytes = saved(map(tiles.clone()));

    let carried = within(4 * DATA, || save(&load(&bytes, &no_mod()).unwrap().0, &no_mod()));
    let carried = carried.unwrap();
    assert!(only::<Map<T>>(&load(&carried, &game::<T>()).unwrap().0) == map(tiles.clone()));

    let stormy = Map { weather: 1, ..map(tiles) };
    let sides = [&carried, &saved(stormy.clone())].map(|it| Snapshot::from_bytes(it).unwrap());
    let found = within(4 * DATA, || sides[0].diff(&sides[1], &DiffOptions::default()).unwrap());
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.field.as_deref())), [Some("weather")]);

    let step = |save: &mut SaveData| Ok(save.edit(("map", 1), |it| Ok(it.set("weather", 1u8)?))?);
    assert!(only::<Map<T>>(&within(4 * DATA, || migrated::<T>(&bytes, step))) == stormy);
}

fn tile(at: usize) -> Tile {
    Tile { kind: at as u32 / 50, is_seen: at.is_multiple_of(7), light: [1, 2, at as u8] }
}

fn numbers(len: usize) -> Vec<u16> {
    (0..len).map(|at| (at / 9) as u16).collect()
}

#[test]
fn numbers_stay_packed() {
    let _alone = memory::alone();
    stays_packed(numbers(DATA / 2));
    stays_packed(Vec::from_iter((0..DATA).map(|at| (at / 1100) as u8)));
}

#[test]
fn rows_of_numbers_stay_packed() {
    let _alone = memory::alone();
    stays_packed(Vec::from_iter(numbers(DATA / 2).chunks(512).map(<[u16]>::to_vec)));
}

#[test]
fn one_large_layer_among_many_stays_packed() {
    let _alone = memory::alone();
    let mut layers = vec![vec![7]; 100];
    layers[70] = numbers(DATA / 2);
    stays_packed(layers);
}

#[test]
fn structs_stay_packed() {
    let _alone = memory::alone();
    stays_packed(Vec::from_iter((0..DATA / 8).map(tile)));
}

#[test]
fn variants_stay_packed() {
    let _alone = memory::alone();
    let ground = |at: usize| [Ground::Rock, Ground::Grass, Ground::Water][at / 1000 % 3];
    stays_packed(Vec::from_iter((0..DATA).map(ground)));
}

#[test]
fn arrays_stay_packed() {
    let _alone = memory::alone();
    stays_packed(Vec::from_iter((0..DATA as u32 / 1024).map(|at| [[at; 16]; 16])));
}

#[test]
fn an_array_on_each_entity_stays_packed() {
    let _alone = memory::alone();
    type Chunk = [[u32; 32]; 32];
    let chunks = Vec::from_iter((0..DATA as u32 / 4096).map(|at| map([[at; 32]; 32])));
    let world = World::from_iter(chunks.iter().map(|chunk| (chunk.clone(),)));
    let bytes = save(&world, &game::<Chunk>()).unwrap();
    let carried = within(4 * DATA, || save(&load(&bytes, &no_mod()).unwrap().0, &no_mod()));
    let (mut world, _) = load(&carried.unwrap(), &game::<Chunk>()).unwrap();
    assert!(world.query_mut::<&Map<Chunk>>().into_iter().eq(&chunks));
}

#[test]
fn a_step_and_a_diff_reach_single_tiles() {
    let _alone = memory::alone();
    let tiles = Vec::from_iter(0..70_000u32);
    let bytes = saved(map(tiles.clone()));
    let world = migrated::<Vec<u32>>(&bytes, |save| {
        Ok(save.edit(("map", 1), |map| {
            map.set("tiles.20000", map.get::<u32>("tiles.69999")?)?;
            assert!(map.take("tiles.50000").is_some() && !map.has("tiles.69999"));
            Ok(())
        })?)
    });
    let mut expected = tiles.clone();
    expected[20_000] = 69_999;
    let changed = saved(map(expected.clone()));
    expected.remove(50_000);
    assert!(only::<Map<Vec<u32>>>(&world) == map(expected.clone()));

    let diff = |left: &[u8], right: &[u8]| {
        let [left, right] = [left, right].map(|it| Snapshot::from_bytes(it).unwrap());
        let found = left.diff(&right, &DiffOptions::default()).unwrap();
        Vec::from_iter(found.iter().map(|it| (it.field.clone().unwrap(), it.sides().join(" "))))
    };
    assert_eq!(diff(&bytes, &changed), [("tiles[20000]".into(), "20000 69999".into())]);
    let shorter = saved(map(expected));
    assert_eq!(diff(&changed, &shorter), [("tiles[50000]".into(), "50000 (absent)".into())]);
}

#[test]
fn equal_maps_do_not_use_up_the_limit_of_a_diff() {
    let _alone = memory::alone();
    let side = |last_tiles: [u16; 4]| {
        let maps = last_tiles.map(|last| (map([numbers(40_000), vec![last]].concat()),));
        let bytes = save(&World::from_iter(maps), &game::<Vec<u16>>()).unwrap();
        Snapshot::from_bytes(&bytes).unwrap()
    };
    let options = DiffOptions { limit: Some(1), ..DiffOptions::default() };
    let left = side([0; 4]);
    assert_eq!(left.diff(&side([0; 4]), &options).unwrap(), []);
    let found = left.diff(&side([0, 0, 5, 6]), &options).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.sides().join(" "))), ["0 5"]);
}

#[test]
fn a_scene_merges_a_patch_with_its_tiles_packed() {
    let _alone = memory::alone();
    const SCENE: usize = 2 * DATA;
    let version = |weather| {
        let mut registry = game::<Vec<u16>>();
        let build = move |build: &mut Builder| {
            build.spawn("map", (Map { weather, ..map(numbers(SCENE / 2)) },));
            Ok(())
        };
        registry.add_scene("field", build).unwrap();
        registry
    };
    let (first, patched) = (version(0), version(1));
    let options = |registry| LevelOptions::new().registry(registry);
    let mut world = World::new();
    within(6 * SCENE, || world.enter_scene_with("field", options(&first)).unwrap());
    for map in world.query_mut::<&mut Map<Vec<u16>>>() {
        (map.tiles[100_000], map.owner) = (0, 5);
    }
    let played = only::<Map<Vec<u16>>>(&world);
    within(6 * SCENE, || {
        world.leave_scene_with("field", options(&first)).unwrap();
        world.enter_scene_with("field", options(&first)).unwrap();
    });
    assert!(only::<Map<Vec<u16>>>(&world) == played);

    world.leave_scene_with("field", options(&first)).unwrap();
    let (mut world, _) = load(&save(&world, &first).unwrap(), &patched).unwrap();
    // The builder runs four times to tell a patch from dice, and two chunks are compared as values.
    within(12 * SCENE, || world.enter_scene_with("field", options(&patched)).unwrap());
    assert!(only::<Map<Vec<u16>>>(&world) == Map { weather: 1, ..played });
}
