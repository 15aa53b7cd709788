//! Prefab instances against the same entities without prefabs, and a world of many scenes.

use fastrand::Rng;
use hecs::World;
use save_benches::worlds::{Ai, Health, Inventory, Item, Name, Transform, Velocity};
use save_hecs::prelude::*;
use save_hecs::{Part, Registry};
use twox_hash::XxHash3_64;

use crate::is_wanted;
use crate::timing::{head, in_turns, row, show, time, time_after};

const KINDS: [&str; 3] = ["Goblin", "Skeleton", "Bandit"];
const SCENES: usize = 1000;

type Creature = (Transform, Velocity, Health, Name, Inventory, Ai);

pub fn run() {
    head(&["prefabs and scenes", "time", "rival", "its time", "times the rival"]);
    if is_wanted("prefabs") {
        prefabs(false);
        prefabs(true);
    }
    for (case, every) in [("scenes", 10), ("busy-scenes", 1)] {
        if is_wanted(case) {
            scenes(every);
        }
    }
}

fn compare(case: &str, rival: &str, [ours, theirs]: [f64; 2]) {
    row(&[&case, &show(ours), &rival, &show(theirs), &format_args!("{:.2}", ours / theirs)]);
}

fn place(rng: &mut Rng) -> Transform {
    Transform { position: [(); 3].map(|()| rng.f32() * 1000.0), yaw: rng.f32() * 6.0, scale: 1.0 }
}

fn creature(kind: usize) -> Creature {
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

/// Every creature with its key in its scene. Those without a key are in the order of queries.
fn creatures(world: &World) -> Vec<(Option<String>, Creature)> {
    let mut all = Vec::new();
    let mut query =
        world.query::<(Option<&Part>, (&Transform, &Velocity, &Health, &Name, &Inventory, &Ai))>();
    for (part, (transform, velocity, health, name, inventory, ai)) in query.iter() {
        let creature = (*transform, *velocity, *health, name.clone(), inventory.clone(), *ai);
        all.push((part.map(|part| part.key().to_owned()), creature));
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

fn prefabs(are_placed: bool) {
    let registry = registry();
    let rng = &mut Rng::with_seed(1);
    let kinds = Vec::from_iter((0..10_000).map(|_| rng.usize(..3)));
    let [instances, plain] = [true, false].map(|with_prefabs| {
        let (mut world, rng) = (World::new(), &mut rng.clone());
        for &kind in &kinds {
            let options = LevelOptions::new().registry(&registry);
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
    let load = |bytes: &[u8]| {
        let (mut world, options) = (World::new(), RestoreOptions::new().registry(&registry));
        world.restore_with(&Snapshot::from_bytes(bytes).unwrap(), options).unwrap();
        world
    };
    let spawn_by_hand = || {
        let mut world = World::new();
        for &kind in &kinds {
            world.spawn(creature(kind));
        }
        world
    };
    let (ours, theirs) = (save(&instances), save(&plain));
    assert!(creatures(&load(&ours)) == creatures(&plain), "the instances load as they were");
    assert!(creatures(&load(&theirs)) == creatures(&plain), "the plain entities do");

    let title = format!("10,000 instances{}", if are_placed { ", each placed" } else { "" });
    compare(
        &format!("save {title}: {} B", ours.len()),
        &format!("plain entities: {} B", theirs.len()),
        in_turns(|| [time(|| save(&instances)), time(|| save(&plain))]),
    );
    compare(
        &format!("load {title}"),
        "a plain load, and the builders' spawns by hand",
        in_turns(|| [time(|| load(&ours)), time(|| (load(&theirs), spawn_by_hand()))]),
    );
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

    let title = format!("scenes of 1,000, one in {every} changed");
    compare(
        &format!("snapshot 1,000 {title}"),
        "one such scene",
        in_turns(|| [&all, &alone].map(|world| time(|| world.snapshot().unwrap()))),
    );
    let write = || time_after(|| all.snapshot().unwrap(), |it| (it.to_bytes().unwrap(), it));
    let copy = || {
        let copy = bytes.clone();
        (XxHash3_64::oneshot(&copy), copy)
    };
    compare(
        &format!("write them: {} B", bytes.len()),
        "a copy and checksum",
        in_turns(|| [write(), time(copy)]),
    );

    let as_left = creatures(&all);
    let mut rooms = ["room/1", "room/0"].into_iter().cycle();
    let change = time(|| all.change_scene_with(rooms.next().unwrap(), options()).unwrap());
    if all.live_scenes() != ["room/0"] {
        all.change_scene_with("room/0", options()).unwrap();
    }
    assert!(creatures(&all) == as_left, "the scene comes back as it was left");
    row(&[&"leave one and enter another", &show(change), &"", &"", &""]);
}
