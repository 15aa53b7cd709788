//! Prefab instances against the same entities without prefabs, and a world of many scenes.

use fastrand::Rng;
use hecs::{DynamicBundle, World};
use save_benches::worlds::{Ai, Health, Inventory, Item, Name, Transform, Velocity};
use save_hecs::Registry;
use save_hecs::prelude::*;
use twox_hash::XxHash3_64;

use crate::is_wanted;
use crate::timing::{head, in_turns, row, show, time, time_after};

const KINDS: [&str; 3] = ["Goblin", "Skeleton", "Bandit"];
const SCENES: usize = 1000;

pub fn run() {
    if is_wanted("prefabs") {
        head(&["10,000 entities", "file", "save", "load"]);
        [false, true].into_iter().for_each(prefabs);
    }
    for (case, every) in [("scenes", 10), ("busy-scenes", 1)] {
        if is_wanted(case) {
            scenes(every);
        }
    }
}

fn place(rng: &mut Rng) -> Transform {
    Transform { position: [(); 3].map(|()| rng.f32() * 1000.0), yaw: rng.f32() * 6.0, scale: 1.0 }
}

fn creature(kind: usize) -> impl DynamicBundle {
    let item = |at| Item { kind: (10 * kind + at) as u16, count: 1, durability: Some(0.75) };
    let max = 40 + 30 * kind as u32;
    (
        Transform { position: [0.0; 3], yaw: 0.0, scale: 1.0 + 0.1 * kind as f32 },
        Velocity([0.0; 3]),
        Health { current: max, max },
        Name(KINDS[kind].into()),
        Inventory { items: (0..2 + kind).map(item).collect(), gold: 5 * kind as u64 },
        Ai::Idle,
    )
}

fn registry() -> Registry {
    let mut registry = Registry::global().unwrap();
    for (kind, name) in KINDS.into_iter().enumerate() {
        let prefab = move |build: &mut Builder| {
            build.root(creature(kind));
            Ok(())
        };
        registry.add_prefab(name, prefab).unwrap();
    }
    let scene = |build: &mut Builder| {
        let rng = &mut Rng::with_seed(XxHash3_64::oneshot(build.name().as_bytes()));
        (0..1000).try_for_each(|key| {
            build.prefab(&key.to_string(), KINDS[rng.usize(..3)], (place(rng),)).map(drop)
        })
    };
    registry.add_scene("room/*", scene).unwrap();
    registry
}

/// Moves and hurts one entity in `every`.
fn play(world: &mut World, every: u32, rng: &mut Rng) {
    for (transform, health) in world.query_mut::<(&mut Transform, &mut Health)>() {
        if rng.u32(..every) == 0 {
            *transform = Transform { scale: transform.scale, ..place(rng) };
            health.current = rng.u32(..health.max);
        }
    }
}

fn prefabs(are_placed: bool) {
    let registry = registry();
    let worlds = [false, true].map(|with_prefabs| {
        let (mut world, rng) = (World::new(), &mut Rng::with_seed(1));
        for _ in 0..10_000 {
            let (kind, options) = (rng.usize(..3), LevelOptions::new().registry(&registry));
            let entity = match with_prefabs {
                true => world.spawn_prefab_with(KINDS[kind], (), options).unwrap(),
                false => world.spawn(creature(kind)),
            };
            if are_placed {
                world.get::<&mut Transform>(entity).unwrap().position = place(rng).position;
            }
        }
        play(&mut world, 10, rng);
        world
    });
    let save = |world: &World| world.snapshot().unwrap().to_bytes().unwrap();
    let saves = in_turns(|| worlds.each_ref().map(|world| time(|| save(world))));
    for ((title, world), seconds) in ["plain", "instances"].iter().zip(&worlds).zip(saves) {
        let bytes = save(world);
        let load = |mut world: World| {
            let options = RestoreOptions::new().registry(&registry);
            world.restore_with(&Snapshot::from_bytes(&bytes).unwrap(), options).unwrap();
            world
        };
        row(&[
            &format!("{title}{}", if are_placed { ", each at its own position" } else { "" }),
            &format!("{} B", bytes.len()),
            &show(seconds),
            &show(time_after(World::new, load)),
        ]);
    }
}

fn scenes(every: u32) {
    let (registry, rng) = (registry(), &mut Rng::with_seed(1));
    let options = || LevelOptions::new().registry(&registry);
    let mut visit = |rooms: usize| {
        let mut world = World::new();
        for room in (0..rooms).rev() {
            world.change_scene_with(&format!("room/{room}"), options()).unwrap();
            play(&mut world, every, rng);
        }
        world
    };
    let (alone, mut all) = (visit(1), visit(SCENES));
    let bytes = all.snapshot().unwrap().to_bytes().unwrap();

    head(&[&format!("scenes of 1,000 entities, one in {every} changed"), "time"]);
    let snapshots = in_turns(|| [&alone, &all].map(|world| time(|| world.snapshot().unwrap())));
    let write = |world: &World| {
        time_after(|| world.snapshot().unwrap(), |taken| (taken.to_bytes().unwrap(), taken))
    };
    let copy = || {
        let copy = bytes.clone();
        (XxHash3_64::oneshot(&copy), copy)
    };
    let [written, copied] = in_turns(|| [write(&all), time(copy)]);
    row(&[&"snapshot, one scene", &show(snapshots[0])]);
    row(&[&"snapshot, 1,000 scenes", &show(snapshots[1])]);
    row(&[&"write, one scene", &show(write(&alone))]);
    row(&[&"write, 1,000 scenes", &show(written)]);
    row(&[&format!("copy and checksum of its {} B", bytes.len()), &show(copied)]);
    let mut rooms = ["room/1", "room/0"].into_iter().cycle();
    let change = time(|| all.change_scene_with(rooms.next().unwrap(), options()).unwrap());
    row(&[&"leave one and enter another", &show(change)]);
}
