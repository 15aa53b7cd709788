//! Prefabs and scenes that remember, through the public API.

mod autosave;
#[path = "../common/components.rs"]
mod components;
mod context;
mod crossing;
mod dice;
mod ledger;
mod lookups;
mod migrations;
mod names;
mod outlasting;
mod patches;
mod prefabs;
mod scenes;
mod state;
mod stored;
mod strays;
mod streaming;
mod structure;
mod transients;
mod wandering;

use components::{Follows, Name, Sprite};
use hecs::{Component, Entity, World};
use save_hecs::prelude::*;
use save_hecs::{Registry, Result};
use serde::{Deserialize, Serialize};

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("health")]
struct Health {
    current: u32,
    max: u32,
}

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("damage")]
struct Damage(u32);

/// An unsaved component with a handle in it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Wields(Entity);

save_hecs::unsaved!(Wields);

fn health(current: u32, max: u32) -> Health {
    Health { current, max }
}

fn name(text: &str) -> Name {
    Name(text.into())
}

save_hecs::prefab!("goblin", |build| {
    let sword = build.entity("sword");
    let goblin = build.root((health(10, 10), name("Goblin"), Sprite(1), Wields(sword)));
    build.spawn("sword", (Damage(3), Follows(goblin), Sprite(2)));
    Ok(())
});

save_hecs::scene!("cave", |build| {
    let chest = build.spawn("chest", (name("Chest"), Sprite(3)));
    build.spawn("rock", (name("Rock"), Sprite(4)));
    build.prefab("guard", "goblin", (Follows(chest),))?;
    Ok(())
});

save_hecs::scene!("field/*", |build| {
    build.spawn("sign", (name(build.name()), Sprite(5)));
    Ok(())
});

fn get<T: Component + Clone>(world: &World, entity: Entity) -> T {
    (*world.get::<&T>(entity).unwrap()).clone()
}

fn set<T: Component>(world: &mut World, entity: Entity, component: T) {
    world.insert_one(entity, component).unwrap();
}

fn count<T: Component>(world: &World) -> usize {
    world.query::<&T>().iter().count()
}

/// The one entity with this [`Name`].
fn called(world: &World, text: &str) -> Entity {
    let mut all = world.query::<(Entity, &Name)>();
    let found: Vec<_> = all.iter().filter(|(_, name)| name.0 == text).collect();
    assert_eq!(found.len(), 1, "entities called {text}");
    found[0].0
}

/// The snapshot as another process would read it. It must also survive JSON.
fn through_bytes(snapshot: &Snapshot) -> Snapshot {
    let read = save_tests::through_bytes(snapshot);
    save_tests::through_json(&read);
    read
}

/// The world after a save and a load in another process, where handles differ.
fn reloaded(world: &World) -> World {
    Game(Registry::global().unwrap()).load(&through_bytes(&world.snapshot().unwrap())).unwrap().0
}

fn infallible(build: impl Fn(&mut Builder)) -> impl Fn(&mut Builder) -> Result<()> {
    move |builder| {
        build(builder);
        Ok(())
    }
}

/// One version of a game.
struct Game(Registry);

impl Game {
    fn new() -> Self {
        Self(Registry::global().unwrap())
    }

    fn prefab(mut self, name: &str, build: impl Fn(&mut Builder) + Send + Sync + 'static) -> Self {
        self.0.add_prefab(name, infallible(build)).unwrap();
        self
    }

    fn scene(mut self, name: &str, build: impl Fn(&mut Builder) + Send + Sync + 'static) -> Self {
        self.0.add_scene(name, infallible(build)).unwrap();
        self
    }

    fn options<'a>(&self) -> LevelOptions<'a> {
        LevelOptions::new().registry(&self.0)
    }

    fn spawn(&self, world: &mut World, prefab: &str, id: &str) -> Entity {
        world.spawn_prefab_with(prefab, (StableId::new(id),), self.options()).unwrap()
    }

    fn enter(&self, world: &mut World, scene: &str) -> Restored {
        world.enter_scene_with(scene, self.options()).unwrap()
    }

    fn leave(&self, world: &mut World, scene: &str) {
        world.leave_scene_with(scene, self.options()).unwrap();
    }

    fn save(&self, world: &World) -> Snapshot {
        through_bytes(&world.snapshot_with(SnapshotOptions::new().registry(&self.0)).unwrap())
    }

    fn load(&self, save: &Snapshot) -> Result<(World, Restored)> {
        let mut world = World::new();
        world.spawn((Transient,));
        let restored = world.restore_with(save, RestoreOptions::new().registry(&self.0))?;
        Ok((world, restored))
    }
}
