//! Checkpoints beside a copy of the columns and a clone of the world, and the state hash.

use std::cell::RefCell;

use hecs::{Archetype, ColumnBatch, ColumnBatchBuilder, ColumnBatchType, Entity, World};
use save_benches::peers;
use save_benches::worlds::{self, Game, Health, Transform, Velocity};
use save_hecs::Threads;
use save_hecs::prelude::*;

use crate::timing::{head, row, show, time, time_after};

const ENTITIES: usize = 10_000;
/// As many checkpoints as rollback netcode usually keeps.
const RING: usize = 8;

pub fn run() {
    unchanged();
    changed("100 spawns and despawns", churn);
    changed("the same, and a spawn with a new id", churn_and_grow);
    hash();
}

fn ratio(peer: f64, ours: f64) -> String {
    format!("{} ({:.2}x ours)", show(peer), peer / ours)
}

/// The seconds for a checkpoint and for a rollback, each after `play`.
fn time_ring(world: World, play: impl Fn(&mut World)) -> [f64; 2] {
    let (world, mut ring, mut tick) = (RefCell::new(world), Checkpoints::new(RING), 0);
    let play = || play(&mut world.borrow_mut());
    let save = time_after(play, |()| {
        tick += 1;
        ring.save(tick, &mut world.borrow_mut()).expect("it can be saved")
    });
    [
        save,
        time_after(play, |()| ring.rollback(tick, &mut world.borrow_mut()).expect("it is there")),
    ]
}

fn move_all(world: &mut World) {
    world.query_mut::<&mut Transform>().into_iter().for_each(|transform| transform.yaw += 0.1);
}

/// Moves all, despawns one in a hundred, and spawns as many.
fn churn(world: &mut World) {
    move_all(world);
    let mut all = world.query::<(Entity, &Transform, &Velocity, &Health)>();
    let going: Vec<_> = all.iter().step_by(100).map(|(it, a, b, c)| (it, (*a, *b, *c))).collect();
    drop(all);
    going.iter().for_each(|(entity, _)| world.despawn(*entity).expect("it is alive"));
    world.extend(going.into_iter().map(|(_, components)| components));
}

/// As [`churn`], and makes the world use an id that it never has.
fn churn_and_grow(world: &mut World) {
    churn(world);
    let free: Vec<Entity> = world.freelist().collect();
    world.set_freelist(&[]);
    let new = world.spawn(());
    world.despawn(new).expect("it is alive");
    world.set_freelist(&free);
}

fn unchanged() {
    let world = worlds::plain(ENTITIES);
    let copy = time(|| peers::copy_columns::<Game>(&world));
    let (mut ring, mut tick) = ([(); RING].map(|()| Vec::new()), 0);
    let copy_to_ring = time(|| {
        tick += 1;
        ring[tick % RING] = peers::copy_columns::<Game>(&world);
    });
    head(&["no spawn or despawn", "ours", "copy of the columns", "the same, into a ring"]);
    for (name, ours) in ["checkpoint", "rollback"].into_iter().zip(time_ring(world, move_all)) {
        row(&[&name, &show(ours), &ratio(copy, ours), &ratio(copy_to_ring, ours)]);
    }
}

fn changed(title: &str, play: fn(&mut World)) {
    let mut world = worlds::plain(ENTITIES);
    play(&mut world);
    // Either way round, a clone takes the place of a world, which is dropped.
    let mut replaced = World::new();
    let clones = [clone_by_entity, clone_by_column, clone_through_free_list];
    let [by_entity, by_column, tuned] = clones.map(|clone| time(|| replaced = clone(&world)));
    head(&[title, "ours", "clone by entity", "by column", "by column, tuned"]);
    for (name, ours) in ["checkpoint", "rollback"].into_iter().zip(time_ring(world, play)) {
        let peers = [by_entity, by_column, tuned].map(|peer| ratio(peer, ours));
        row(&[&name, &show(ours), &peers[0], &peers[1], &peers[2]]);
    }
}

fn clone_by_entity(world: &World) -> World {
    let mut all = world.query::<(Entity, &Transform, &Velocity, &Health)>();
    let mut all: Vec<_> = all.iter().map(|(it, a, b, c)| (it, (*a, *b, *c))).collect();
    // In any other order `spawn_at` searches the free list for each entity.
    all.sort_by_key(|(entity, _)| entity.id());
    let mut clone = World::new();
    all.into_iter().for_each(|(entity, components)| clone.spawn_at(entity, components));
    clone.set_freelist(&world.freelist().collect::<Vec<_>>());
    clone
}

fn clone_by_column(world: &World) -> World {
    clone_columns(world, World::spawn_column_batch_at)
}

/// Avoids the search of the free list in `spawn_column_batch_at`.
fn clone_through_free_list(world: &World) -> World {
    clone_columns(world, |clone, handles, batch| {
        clone.set_freelist(handles);
        drop(clone.spawn_column_batch(batch));
    })
}

fn clone_columns(world: &World, spawn: impl Fn(&mut World, &[Entity], ColumnBatch)) -> World {
    fn copy<T: hecs::Component + Copy>(from: &Archetype, to: &ColumnBatchBuilder) {
        let mut writer = to.writer().expect("the batch has the type");
        from.get::<&T>().expect("all have it").iter().for_each(|value| _ = writer.push(*value));
    }
    let (mut clone, handles) = (World::new(), Vec::from_iter(world.query::<Entity>().iter()));
    let mut handles = &handles[..];
    for archetype in world.archetypes().filter(|archetype| !archetype.is_empty()) {
        let mut types = ColumnBatchType::new();
        types.add_bundle::<(Transform, Velocity, Health)>();
        let batch = types.into_batch(archetype.len());
        copy::<Transform>(archetype, &batch);
        copy::<Velocity>(archetype, &batch);
        copy::<Health>(archetype, &batch);
        let own = handles.split_off(..archetype.len() as usize).expect("each has a handle");
        spawn(&mut clone, own, batch.build().expect("it is full"));
    }
    clone.set_freelist(&world.freelist().collect::<Vec<_>>());
    clone
}

fn hash() {
    head(&["state hash", "threads", "ours", "the peer's plain encode"]);
    for (name, world) in [("village", worlds::village()), ("rpg", worlds::rpg())] {
        let room = peers::save_columns::<Game>(&world, 0).len();
        let peer = time(|| peers::save_columns::<Game>(&world, room));
        for (label, threads) in [("all", Threads::All), ("one", Threads::ONE)] {
            let options = || SnapshotOptions::new().threads(threads);
            let ours = time(|| world.state_hash_with(options()).expect("it can be hashed"));
            row(&[&name, &label, &show(ours), &ratio(peer, ours)]);
        }
    }
}
