//! Calls that must not get slower with the size of the world, or with its history.

use std::hint::black_box;

use hecs::{Entity, World};
use save_benches::worlds::Health;
use save_hecs::prelude::*;
use save_hecs::{Part, Registry};
use serde::{Deserialize, Serialize};

use crate::timing::{head, row, time};

/// Most of these calls are too short to be timed one by one.
const CALLS: usize = 100;

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("lookups/target")]
struct Target(Entity);

type Times = Vec<(&'static str, f64)>;

pub fn run() {
    let registry = registry();
    // One world after the other: two that share names are the case of the last row.
    head(&["named instances with one part", "10,000", "100,000"]);
    print([10_000, 100_000].map(|size| in_a_world_of(size, &registry)));
    head(&["a scene change after so many", "1,000", "10,000"]);
    print([1_000, 10_000].map(|length| after_a_history_of(length, &registry)));
}

fn print([small, large]: [Times; 2]) {
    let show = |seconds: f64| format!("{:.2} µs", seconds * 1e6);
    for ((title, small), (_, large)) in small.into_iter().zip(large) {
        row(&[&title, &show(small), &show(large)]);
    }
}

fn health() -> Health {
    Health { current: 1, max: 1 }
}

fn registry() -> Registry {
    let mut registry = Registry::global().unwrap();
    let goblin = |build: &mut Builder| {
        build.root((health(),));
        build.spawn("sword", (health(),));
        Ok(())
    };
    let hunter = |build: &mut Builder| {
        let prey = build.name()["hunter/".len()..].to_owned();
        let prey = build.named(&prey);
        build.root((Target(prey),));
        Ok(())
    };
    // It waits for another name each time.
    let letter = |build: &mut Builder| {
        let addressee = build.named(&format!("nobody {}", fastrand::u64(..)));
        build.root((Target(addressee),));
        Ok(())
    };
    let room = |build: &mut Builder| {
        build.spawn("guard", (health(),));
        Ok(())
    };
    registry.add_prefab("goblin", goblin).unwrap();
    registry.add_prefab("hunter/*", hunter).unwrap();
    registry.add_prefab("letter", letter).unwrap();
    registry.add_scene("room/*", room).unwrap();
    registry
}

/// The seconds of one call.
fn each<R>(mut call: impl FnMut() -> R) -> f64 {
    time(|| (0..CALLS).for_each(|_| drop(black_box(call())))) / CALLS as f64
}

fn in_a_world_of(size: usize, registry: &Registry) -> Times {
    let options = || LevelOptions::new().registry(registry);
    let names = Vec::from_iter((0..size).map(|number| format!("goblin {number}")));
    let mut world = World::new();
    let mut roots = Vec::new();
    for name in &names {
        roots
            .push(world.spawn_prefab_with("goblin", (StableId::new(&**name),), options()).unwrap());
    }
    world.enter_scene_with("room/0", options()).unwrap();
    let (name, root) = (&names[size - 1], roots[size - 1]);
    let mut times = Times::new();

    times.push(("`find_stable`", each(|| world.find_stable(name).unwrap())));
    let mut in_turn = names.iter().cycle();
    let of_each = each(|| world.find_stable(in_turn.next().unwrap()).unwrap());
    times.push(("`find_stable`, each name in turn", of_each));
    times.push(("`find_stable`, a name that nobody has", each(|| world.find_stable("nobody"))));
    times.push(("`find_part`", each(|| world.find_part(root, "sword").unwrap())));
    times.push(("`find_authored`", each(|| world.find_authored("room/0", "guard").unwrap())));
    let mut places = [Some("room/0"), None].into_iter().cycle();
    times.push(("`move_to_scene`", each(|| world.move_to_scene(root, places.next().unwrap()))));
    for (title, prefab) in [
        ("spawn and `despawn_prefab`", "goblin"),
        ("the same with `Builder::named`", &format!("hunter/{name}")),
        ("the same with a name that nobody has", "hunter/nobody"),
    ] {
        let seconds = each(|| {
            let root = world.spawn_prefab_with(prefab, (), options()).unwrap();
            world.despawn_prefab(root);
        });
        times.push((title, seconds));
    }

    times.push(("making and dropping a `StableId`", each(|| StableId::new("a new name"))));

    let both = |world: &World| (world.find_stable(name).unwrap(), world.find_part(root, "sword"));
    let mut checkpoints = Checkpoints::new(1);
    checkpoints.save_with(0, &mut world, SnapshotOptions::new().registry(registry)).unwrap();
    times.push(("`find_stable` and `find_part`, with a checkpoint", each(|| both(&world))));

    let sword = world.find_part(root, "sword").unwrap();
    let _copies = (StableId::new(&**name), Part::clone(&world.get::<&Part>(sword).unwrap()));
    times.push(("the same with a copy of each outside the world", time(|| both(&world))));
    times
}

fn after_a_history_of(length: usize, registry: &Registry) -> Times {
    let options = || LevelOptions::new().registry(registry);
    let mut rooms = ["room/0", "room/1", "room/2"].into_iter().cycle();

    let mut world = World::new();
    for _ in 0..length {
        let letter = world.spawn_prefab_with("letter", (), options()).unwrap();
        world.despawn_prefab(letter);
    }
    let waited = time(|| world.change_scene_with(rooms.next().unwrap(), options()).unwrap());

    let mut world = World::new();
    let mut item = world.spawn((health(),));
    let mut visit = || {
        let room = rooms.next().unwrap();
        world.change_scene_with(room, options()).unwrap();
        world.despawn(item).unwrap();
        item = world.spawn((health(),));
        world.insert_one(world.find_authored(room, "guard").unwrap(), Target(item)).unwrap();
    };
    (0..length).for_each(|_| visit());
    vec![
        ("names that were waited for and never came", waited),
        ("changes that left a reference to a despawned entity", time(visit)),
    ]
}
