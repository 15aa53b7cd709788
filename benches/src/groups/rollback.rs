//! Checkpoints beside cloning by hand, and the state hash.

use std::any::Any;
use std::cell::RefCell;

use hecs::{
    Archetype, ColumnBatchBuilder, ColumnBatchType, Component, Entity, EntityBuilder, World,
};
use save_benches::peers;
use save_benches::worlds::{self, Ai, Game, Health, Inventory, Name, Target, Transform, Velocity};
use save_hecs::Threads;
use save_hecs::prelude::*;

use crate::is_wanted;
use crate::timing::{head, in_turns, row, show, time, time_after};

const ENTITIES: usize = 10_000;
/// As many checkpoints as rollback netcode usually keeps.
const RING: usize = 8;

/// Calls a generic function once for each of the rpg's types.
macro_rules! for_each_type {
    ($function:ident $arguments:tt) => {
        $function::<Transform> $arguments;
        $function::<Velocity> $arguments;
        $function::<Health> $arguments;
        $function::<Name> $arguments;
        $function::<Inventory> $arguments;
        $function::<Target> $arguments;
        $function::<Ai> $arguments;
    };
}

/// What happens between two checkpoints. Each includes the ones before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Tick {
    /// All move, and one inventory in ten and one name in a hundred change.
    Values,
    /// One in a hundred is despawned, and as many are spawned.
    Spawns,
    /// The world uses an id that it never has.
    NewId,
}

pub fn run() {
    head(&[
        "10,000 entities",
        "checkpoint",
        "rollback",
        "by hand, each",
        "both, by hand over ours",
    ]);
    let ticks = [
        (Tick::Values, "values change"),
        (Tick::Spawns, "100 spawns and despawns"),
        (Tick::NewId, "and a new id"),
    ];
    let plain = || worlds::plain(ENTITIES);
    let rpg = || worlds::mixed(ENTITIES, false);
    let encoding = || Checkpoints::new(RING);
    let cloning = || Checkpoints::new(RING).cloning::<Name>().cloning::<Inventory>();
    for (tick, title) in ticks {
        if is_wanted("plain") {
            compare(&format!("plain data, {title}"), plain, encoding, tick);
        }
        if is_wanted("rpg") {
            compare(&format!("rpg, {title}"), rpg, encoding, tick);
        }
        if is_wanted("cloning") {
            compare(&format!("rpg with `cloning`, {title}"), rpg, cloning, tick);
        }
    }
    if is_wanted("hash") {
        hash();
    }
}

/// A way to keep the last few states of a world.
trait Ring {
    fn checkpoint(&mut self, tick: usize, world: &mut World);
    fn go_back(&mut self, tick: usize, world: &mut World);
}

impl Ring for Checkpoints {
    fn checkpoint(&mut self, tick: usize, world: &mut World) {
        self.save(tick as u64, world).expect("it can be saved");
    }

    fn go_back(&mut self, tick: usize, world: &mut World) {
        self.rollback(tick as u64, world).expect("it is there");
    }
}

fn compare(title: &str, world: fn() -> World, ring: fn() -> Checkpoints, tick: Tick) {
    let mut rounds = [(); 5].map(|()| {
        let by_hand = match tick {
            Tick::Values => time_ring(world(), &mut ColumnRing::default(), tick),
            Tick::Spawns | Tick::NewId => time_ring(world(), &mut WorldRing::default(), tick),
        };
        let ours = time_ring(world(), &mut ring(), tick);
        ((by_hand[0] + by_hand[1]) / (ours[0] + ours[1]), ours, by_hand)
    });
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (ratio, ours, by_hand) = rounds[2];
    let by_hand = format!("{}, {}", show(by_hand[0]), show(by_hand[1]));
    row(&[&title, &show(ours[0]), &show(ours[1]), &by_hand, &format_args!("{ratio:.2}x")]);
}

/// The seconds for a checkpoint and for a rollback, each after a `tick`.
fn time_ring(world: World, ring: &mut dyn Ring, tick: Tick) -> [f64; 2] {
    let (world, mut now) = (RefCell::new(world), 0);
    let play = || play(&mut world.borrow_mut(), tick);
    let checkpoint = time_after(play, |()| {
        now += 1;
        ring.checkpoint(now, &mut world.borrow_mut());
    });
    let before = contents(&world.borrow());
    let rollback = time_after(play, |()| ring.go_back(now, &mut world.borrow_mut()));
    assert!(contents(&world.borrow()) == before, "a rollback brings back every value");
    [checkpoint, rollback]
}

/// Each entity in the order of queries, with all its values.
fn contents(world: &World) -> Vec<String> {
    type Copies<'a> = (&'a Transform, Option<&'a Velocity>, Option<&'a Health>, Option<&'a Ai>);
    type Others<'a> = (Option<&'a Name>, Option<&'a Inventory>, Option<&'a Target>);
    world.query::<(Entity, Copies, Others)>().iter().map(|all| format!("{all:?}")).collect()
}

fn play(world: &mut World, tick: Tick) {
    for transform in world.query_mut::<&mut Transform>() {
        transform.yaw += 0.1;
    }
    for inventory in world.query_mut::<&mut Inventory>().into_iter().step_by(10) {
        inventory.gold += 1;
        if let Some(item) = inventory.items.first_mut() {
            item.count = item.count.wrapping_add(1);
        }
    }
    for name in world.query_mut::<&mut Name>().into_iter().step_by(100) {
        if name.0.ends_with('*') {
            name.0.pop();
        } else {
            name.0.push('*');
        }
    }
    if tick >= Tick::Spawns {
        let going = Vec::from_iter(world.query_mut::<Entity>().into_iter().step_by(100));
        let mut coming = Vec::new();
        for entity in going {
            let mut components = EntityBuilder::new();
            components.add_bundle(world.take(entity).expect("it is alive"));
            coming.push(components);
        }
        for mut components in coming {
            world.spawn(components.build());
        }
    }
    if tick >= Tick::NewId {
        let free: Vec<Entity> = world.freelist().collect();
        world.set_freelist(&[]);
        let new = world.spawn(());
        world.despawn(new).expect("it is alive");
        world.set_freelist(&free);
    }
}

/// By hand, for a game in which no entity comes or goes: a clone of each column, in buffers that
/// are used again.
#[derive(Default)]
struct ColumnRing([Vec<Box<dyn Any>>; RING]);

impl Ring for ColumnRing {
    fn checkpoint(&mut self, tick: usize, world: &mut World) {
        fn take<T: Component + Clone>(
            from: &Archetype,
            columns: &mut Vec<Box<dyn Any>>,
            next: &mut usize,
        ) {
            let Some(column) = from.get::<&T>() else { return };
            match columns.get_mut(*next).and_then(|held| held.downcast_mut::<Vec<T>>()) {
                Some(held) => column[..].clone_into(held),
                None => columns.push(Box::new(column.to_vec())),
            }
            *next += 1;
        }
        let mut next = 0;
        for archetype in world.archetypes() {
            for_each_type!(take(archetype, &mut self.0[tick % RING], &mut next));
        }
    }

    fn go_back(&mut self, tick: usize, world: &mut World) {
        fn put<T: Component + Clone>(
            to: &Archetype,
            columns: &mut std::slice::Iter<'_, Box<dyn Any>>,
        ) {
            let Some(mut column) = to.get::<&mut T>() else { return };
            let held = columns.next().and_then(|held| held.downcast_ref::<Vec<T>>());
            column.clone_from_slice(held.expect("the archetypes are the same"));
        }
        let mut columns = self.0[tick % RING].iter();
        for archetype in world.archetypes() {
            for_each_type!(put(archetype, &mut columns));
        }
    }
}

/// By hand, for any game: a clone of the world.
#[derive(Default)]
struct WorldRing([World; RING]);

impl Ring for WorldRing {
    fn checkpoint(&mut self, tick: usize, world: &mut World) {
        self.0[tick % RING] = clone_world(world);
    }

    fn go_back(&mut self, tick: usize, world: &mut World) {
        *world = clone_world(&self.0[tick % RING]);
    }
}

/// Column by column. It sets the free list, which `spawn_column_batch_at` would search for each id.
fn clone_world(world: &World) -> World {
    fn add<T: Component>(from: &Archetype, types: &mut ColumnBatchType) {
        if from.has::<T>() {
            types.add::<T>();
        }
    }
    fn fill<T: Component + Clone>(from: &Archetype, to: &ColumnBatchBuilder) {
        let Some(column) = from.get::<&T>() else { return };
        let mut writer = to.writer().expect("the batch has the type");
        for value in column.iter() {
            assert!(writer.push(value.clone()).is_ok());
        }
    }
    let (mut clone, handles) = (World::new(), Vec::from_iter(world.query::<Entity>().iter()));
    let mut handles = &handles[..];
    for archetype in world.archetypes().filter(|archetype| !archetype.is_empty()) {
        let mut types = ColumnBatchType::new();
        for_each_type!(add(archetype, &mut types));
        let batch = types.into_batch(archetype.len());
        for_each_type!(fill(archetype, &batch));
        clone.set_freelist(handles.split_off(..archetype.len() as usize).expect("each has one"));
        drop(clone.spawn_column_batch(batch.build().expect("it is full")));
    }
    clone.set_freelist(&world.freelist().collect::<Vec<_>>());
    clone
}

/// The state hash, beside the peer's encode without compression.
fn hash() {
    for (name, world) in [("village", worlds::village()), ("rpg", worlds::rpg())] {
        let room = peers::save_columns::<Game>(&world, 0).len();
        for (label, threads) in [("", Threads::All), (", one thread", Threads::ONE)] {
            let options = || SnapshotOptions::new().threads(threads);
            let [ours, peer] = in_turns(|| {
                let ours = time(|| world.state_hash_with(options()).expect("it can be hashed"));
                [ours, time(|| peers::save_columns::<Game>(&world, room))]
            });
            let title = format!("state hash of all {name}{label}, beside a plain encode");
            row(&[&title, &show(ours), &"", &show(peer), &format_args!("{:.2}x", peer / ours)]);
        }
    }
}
