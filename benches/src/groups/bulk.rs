//! Work without the game's types on a tile map of 34 MB, beside a plain save and load of it.

use hecs::{Component, World};
use save_core::codec::hash::scramble;
use save_hecs::diff::DiffOptions;
use save_hecs::migrate::Migration;
use save_hecs::prelude::*;
use save_hecs::{Registration, Registry};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::timing::{head, row, show, time};
use crate::{is_wanted, memory};

const DATA: usize = 32 << 20;

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Map<T> {
    tiles: T,
    weather: u8,
    turn: u32,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Tile {
    kind: u16,
    light: u8,
    is_seen: bool,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
enum Ground {
    Grass,
    Water,
    Rock,
}

pub fn run() {
    // Runs of equal tiles, in no pattern.
    let number = |at: usize| (scramble(at as u64 / 37) % 50) as u16;
    let tile = |at| Tile { kind: number(at), light: 9, is_seen: at % 4096 < 500 };
    let ground =
        |at: usize| [Ground::Grass, Ground::Water, Ground::Rock][usize::from(number(at)) % 3];
    head(&["map", "save and load", "carry", "diff", "step", "leave and enter", "enter, patched"]);
    case("u16", || Vec::from_iter((0..DATA / 2).map(number)));
    case("structs", || Vec::from_iter((0..DATA / 4).map(tile)));
    case("enums", || Vec::from_iter((0..DATA).map(ground)));
}

/// The time of `run`, and its peak memory in times the map.
fn measure<R>(mut run: impl FnMut() -> R) -> String {
    let (peak, ..) = memory::peak(&mut run);
    format!("{}, {:.1}", show(time(run)), peak / DATA as f64)
}

fn save(world: &World, registry: &Registry) -> Vec<u8> {
    world.snapshot_with(SnapshotOptions::new().registry(registry)).unwrap().to_bytes().unwrap()
}

fn load(bytes: &[u8], registry: &Registry) -> World {
    let (mut world, snapshot) = (World::new(), Snapshot::from_bytes(bytes).unwrap());
    world.restore_with(&snapshot, RestoreOptions::new().registry(registry)).unwrap();
    world
}

/// A game whose scene "field" has `map`.
fn game<T: Component + Clone + Serialize + DeserializeOwned>(map: Map<T>) -> Registry {
    let mut registry = Registry::new();
    registry.register(Registration::of::<Map<T>>("map")).unwrap();
    let build = move |build: &mut Builder| {
        build.spawn("map", (map.clone(),));
        Ok(())
    };
    registry.add_scene("field", build).unwrap();
    registry
}

fn assert_holds<T: Component + PartialEq>(mut world: World, expected: Map<T>) {
    assert!(world.query_mut::<&Map<T>>().into_iter().eq([&expected]));
}

fn case<T>(name: &str, tiles: impl Fn() -> T)
where
    T: Component + Clone + PartialEq + Serialize + DeserializeOwned,
{
    if !is_wanted(name) {
        return;
    }
    let map = |weather| Map { tiles: tiles(), weather, turn: 0 };
    let (first, patched) = (game(map(0)), game(map(1)));
    let mut no_mod = Registry::new();
    no_mod.register(Registration::of::<u8>("other")).unwrap();
    let mut with_step = game(map(0));
    let step = Migration::save(1, "", |save| {
        Ok(save.edit(("map", 1), |map| Ok(map.set("weather", 1u8)?))?)
    });
    with_step.add_migration(step).unwrap();

    let worlds = [0, 1].map(|weather| World::from_iter([(map(weather),)]));
    let files = worlds.each_ref().map(|world| save(world, &first));
    let [left, right] = files.each_ref().map(|bytes| Snapshot::from_bytes(bytes).unwrap());
    assert_holds(load(&files[0], &first), map(0));
    assert_holds(load(&save(&load(&files[0], &no_mod), &no_mod), &first), map(0));
    assert_holds(load(&files[0], &with_step), map(1));
    let plain = measure(|| load(&save(&worlds[0], &first), &first));
    let carry = measure(|| save(&load(&files[0], &no_mod), &no_mod));
    let diff = measure(|| left.diff(&right, &DiffOptions::default()).unwrap());
    let step = measure(|| load(&files[0], &with_step));

    let options = |registry| LevelOptions::new().registry(registry);
    let mut world = World::new();
    world.enter_scene_with("field", options(&first)).unwrap();
    for map in world.query_mut::<&mut Map<T>>() {
        map.turn = 1;
    }
    let scene = measure(|| {
        world.leave_scene_with("field", options(&first)).unwrap();
        world.enter_scene_with("field", options(&first)).unwrap()
    });
    world.leave_scene_with("field", options(&first)).unwrap();
    let left_behind = save(&world, &first);
    let enter_patched = || {
        let mut world = load(&left_behind, &patched);
        world.enter_scene_with("field", options(&patched)).unwrap();
        world
    };
    assert_holds(enter_patched(), Map { turn: 1, ..map(1) });
    let merge = measure(enter_patched);
    row(&[&name, &plain, &carry, &diff, &step, &scene, &merge]);
}
