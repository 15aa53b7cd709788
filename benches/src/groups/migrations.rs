//! Loading an rpg save after the game has changed, beside loading it unchanged.

use std::collections::HashMap;

use hecs::{Component, Entity, EntityRef, World};
use save_benches::worlds::{self, Ai, Health, Inventory, Item, Name, Target, Transform, Velocity};
use save_hecs::migrate::{Migration, SaveData, StepResult};
use save_hecs::prelude::*;
use save_hecs::{Registration, Registry, registration};
use serde::{Deserialize, Serialize};

use crate::timing::{head, in_turns, row, show, time};

/// With a field added and two reordered.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
struct NewTransform {
    position: [f32; 3],
    scale: f32,
    yaw: f32,
    #[serde(default)]
    pitch: f32,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
struct NewHealth {
    percent: f32,
    max: u32,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct NewInventory {
    items: Vec<Item>,
    cents: u64,
}

/// The rpg's types, with `changed` in place of the one that has its key.
fn game(changed: Option<Registration>, step: Option<Migration>) -> Registry {
    let mut registry = Registry::new();
    let types = [
        Transform::REGISTRATION,
        Velocity::REGISTRATION,
        Health::REGISTRATION,
        Name::REGISTRATION,
        Inventory::REGISTRATION,
        Target::REGISTRATION,
        Ai::REGISTRATION,
    ];
    for entry in types {
        registry.register(changed.filter(|it| it.key() == entry.key()).unwrap_or(entry)).unwrap();
    }
    step.into_iter().for_each(|step| registry.add_migration(step).unwrap());
    registry
}

fn untyped(step: fn(&mut SaveData) -> StepResult) -> Registry {
    game(None, Some(Migration::save(1, "", step)))
}

/// What a load is to make of the saved values.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Nothing,
    NewTransform,
    NewHealth,
    NewInventory,
    MoreHealth,
}

fn get<T: Component + Clone>(entity: EntityRef<'_>) -> Option<T> {
    entity.get::<&T>().map(|value| T::clone(&value))
}

/// Panics unless the `spawned` entities of `loaded` are those of `saved`, but for `change`.
fn check(saved: &World, loaded: &World, spawned: &[Entity], change: Change) {
    assert_eq!(spawned.len(), saved.len() as usize);
    let handles: HashMap<Entity, Entity> =
        saved.iter().map(|entity| entity.entity()).zip(spawned.iter().copied()).collect();
    let is_same_target = |old: Entity, new: Entity| match handles.get(&old) {
        Some(expected) => new == *expected,
        None => !loaded.contains(new),
    };
    for old in saved.iter() {
        let new = loaded.entity(handles[&old.entity()]).unwrap();
        assert!(get::<Velocity>(new) == get(old) && get::<Name>(new) == get(old));
        assert!(match (get(old), get(new)) {
            (Some(Target(old)), Some(Target(new))) => is_same_target(old, new),
            (old, new) => old == new,
        });
        assert!(match (get(old), get(new)) {
            (Some(Ai::Chase(old)), Some(Ai::Chase(new))) => is_same_target(old, new),
            (old, new) => old == new,
        });
        assert!(match (change, get(old)) {
            (Change::NewTransform, Some(Transform { position, yaw, scale })) => {
                get(new) == Some(NewTransform { position, scale, yaw, pitch: 0.0 })
            }
            (_, transform) => get(new) == transform,
        });
        assert!(match (change, get(old)) {
            (Change::NewHealth, Some(health)) => get(new) == Some(to_percent(health)),
            (Change::MoreHealth, Some(Health { current, max })) => {
                get(new) == Some(Health { current, max: max + 5 })
            }
            (_, health) => get(new) == health,
        });
        assert!(match (change, get(old)) {
            (Change::NewInventory, Some(inventory)) => get(new) == Some(to_cents(inventory)),
            (_, inventory) => get(new) == inventory,
        });
    }
}

fn to_percent(Health { current, max }: Health) -> NewHealth {
    NewHealth { percent: current as f32 / max as f32, max }
}

fn to_cents(Inventory { items, gold }: Inventory) -> NewInventory {
    NewInventory { items, cents: gold * 100 }
}

pub fn run() {
    let (unchanged, saved) = (game(None, None), worlds::rpg());
    let snapshot = saved.snapshot_with(SnapshotOptions::new().registry(&unchanged));
    let bytes = snapshot.unwrap().to_bytes().unwrap();

    let health_step = Migration::component("health", 2, "", |old| Ok(to_percent(old)));
    let inventory_step = Migration::component("inventory", 2, "", |old| Ok(to_cents(old)));
    let mut renamed = untyped(|save| Ok(save.rename(("transform", 1), ("place", 1))?));
    renamed.unregister("transform");
    renamed.register(registration!(Transform, "place")).unwrap();
    let cases = [
        (
            "`Transform`: a field added, two reordered",
            game(Some(registration!(NewTransform, "transform")), None),
            Change::NewTransform,
        ),
        (
            "typed step of `Health`",
            game(Some(registration!(NewHealth, "health", version = 2)), Some(health_step)),
            Change::NewHealth,
        ),
        (
            "typed step of `Inventory`",
            game(Some(registration!(NewInventory, "inventory", version = 2)), Some(inventory_step)),
            Change::NewInventory,
        ),
        ("untyped step that renames `Transform`", renamed, Change::Nothing),
        (
            "untyped step that reads each `Target`",
            untyped(|save| {
                Ok(save.edit(("target", 1), |target| Ok(target.to::<Entity>().map(drop)?))?)
            }),
            Change::Nothing,
        ),
        (
            "untyped step that changes each `Health`",
            untyped(|save| {
                Ok(save.edit(("health", 1), |it| Ok(it.set("max", it.get::<u32>("max")? + 5)?))?)
            }),
            Change::MoreHealth,
        ),
    ];

    let load = |registry: &Registry| {
        let (mut world, snapshot) = (World::new(), Snapshot::from_bytes(&bytes).unwrap());
        let options = RestoreOptions::new().registry(registry);
        (world.restore_with(&snapshot, options).unwrap(), world)
    };
    let check_load = |registry: &Registry, change| {
        let (restored, loaded) = load(registry);
        check(&saved, &loaded, restored.spawned(), change);
    };
    check_load(&unchanged, Change::Nothing);
    head(&["rpg, bytes to world", "time", "unchanged", "times that"]);
    for (name, registry, change) in cases {
        check_load(&registry, change);
        let [seconds, base] = in_turns(|| [&registry, &unchanged].map(|it| time(|| load(it))));
        row(&[&name, &show(seconds), &show(base), &format_args!("{:.2}", seconds / base)]);
    }
}
