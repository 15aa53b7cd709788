//! What a game would write by hand: postcard and zstd for each chunk, and one transaction a save.

use std::collections::BTreeMap;
use std::path::Path;

use hecs::{Entity, EntityBuilder, World};
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use save_benches::worlds::{Health, Inventory, Name, Target};
use serde::Deserialize;
use zstd::bulk::{Compressor, Decompressor};

use super::Workload;
use super::chunk::{self, Position, Tiles};
use super::play::Game;

const CHUNKS: TableDefinition<u32, &[u8]> = TableDefinition::new("chunks");
const LIVE: TableDefinition<(), Vec<u32>> = TableDefinition::new("live");
const CACHE_BYTES: usize = 16 << 20;
const MOST_CHUNK_BYTES: usize = 1 << 20;

pub struct Peer {
    world: World,
    database: Database,
    /// The members of each live chunk, in order.
    live: BTreeMap<u32, Vec<Entity>>,
    /// The chunks that were left since the last save.
    left: BTreeMap<u32, Vec<u8>>,
    compressor: Compressor<'static>,
    decompressor: Decompressor<'static>,
}

/// The last is the target's position among the members.
type Borrowed<'a> = (
    Option<&'a Tiles>,
    Option<&'a Position>,
    Option<&'a Health>,
    Option<&'a Name>,
    Option<&'a Inventory>,
    Option<u32>,
);

/// A [`Borrowed`] as it is read.
#[derive(Deserialize)]
struct Owned {
    tiles: Option<Tiles>,
    position: Option<Position>,
    health: Option<Health>,
    name: Option<Name>,
    bag: Option<Inventory>,
    target: Option<u32>,
}

impl Peer {
    fn encode(&mut self, chunk: u32) -> Vec<u8> {
        let members = &self.live[&chunk];
        let view = self.world.view_mut::<(
            Option<&Tiles>,
            Option<&Position>,
            Option<&Health>,
            Option<&Name>,
            Option<&Inventory>,
            Option<&Target>,
        )>();
        let mut rows: Vec<Borrowed<'_>> = Vec::with_capacity(members.len());
        for &member in members {
            let (tiles, position, health, name, bag, target) = view.get(member).unwrap();
            let target = target.map(|it| members.iter().position(|to| *to == it.0).unwrap() as u32);
            rows.push((tiles, position, health, name, bag, target));
        }
        self.compressor.compress(&postcard::to_stdvec(&rows).unwrap()).unwrap()
    }

    fn spawn(&mut self, chunk: u32, stored: &[u8]) {
        let bytes = self.decompressor.decompress(stored, MOST_CHUNK_BYTES).unwrap();
        let rows: Vec<Owned> = postcard::from_bytes(&bytes).unwrap();
        let members = Vec::from_iter(self.world.reserve_entities(rows.len() as u32));
        let mut builder = EntityBuilder::new();
        for (row, &member) in rows.into_iter().zip(&members) {
            add(&mut builder, row.tiles);
            add(&mut builder, row.position);
            add(&mut builder, row.health);
            add(&mut builder, row.name);
            add(&mut builder, row.bag);
            add(&mut builder, row.target.map(|index| Target(members[index as usize])));
            self.world.insert(member, builder.build()).unwrap();
        }
        self.live.insert(chunk, members);
    }
}

fn add(builder: &mut EntityBuilder, component: Option<impl hecs::Component>) {
    if let Some(component) = component {
        builder.add(component);
    }
}

impl Game for Peer {
    fn open(folder: &Path, _: Workload) -> Self {
        let path = folder.join("world.redb");
        Self {
            world: World::new(),
            database: Database::builder().set_cache_size(CACHE_BYTES).create(path).unwrap(),
            live: BTreeMap::new(),
            left: BTreeMap::new(),
            compressor: Compressor::new(1).unwrap(),
            decompressor: Decompressor::new().unwrap(),
        }
    }

    fn world(&mut self) -> &mut World {
        &mut self.world
    }

    fn live_chunks(&self) -> BTreeMap<u32, Vec<Entity>> {
        self.live.clone()
    }

    fn discover(&mut self, chunk: u32) {
        let members = self.live.entry(chunk).or_default();
        chunk::generate(chunk, |entity| {
            members.push(self.world.spawn(entity.build()));
            members[members.len() - 1]
        });
    }

    fn enter(&mut self, chunk: u32) {
        if let Some(stored) = self.left.remove(&chunk) {
            return self.spawn(chunk, &stored);
        }
        let table = self.database.begin_read().unwrap().open_table(CHUNKS).unwrap();
        self.spawn(chunk, table.get(chunk).unwrap().unwrap().value());
    }

    fn leave(&mut self, chunk: u32) {
        let stored = self.encode(chunk);
        self.left.insert(chunk, stored);
        for member in self.live.remove(&chunk).unwrap() {
            self.world.despawn(member).unwrap();
        }
    }

    fn save(&mut self) {
        let live = Vec::from_iter(self.live.keys().copied());
        let transaction = self.database.begin_write().unwrap();
        let mut table = transaction.open_table(CHUNKS).unwrap();
        for (chunk, stored) in std::mem::take(&mut self.left) {
            table.insert(chunk, &*stored).unwrap();
        }
        for &chunk in &live {
            table.insert(chunk, &*self.encode(chunk)).unwrap();
        }
        drop(table);
        transaction.open_table(LIVE).unwrap().insert((), live).unwrap();
        transaction.commit().unwrap();
    }

    fn load(&mut self) {
        let transaction = self.database.begin_read().unwrap();
        let table = transaction.open_table(CHUNKS).unwrap();
        for chunk in transaction.open_table(LIVE).unwrap().get(()).unwrap().unwrap().value() {
            self.spawn(chunk, table.get(chunk).unwrap().unwrap().value());
        }
    }

    fn live_data(&self) -> u64 {
        let table = self.database.begin_read().unwrap().open_table(CHUNKS).unwrap();
        table.iter().unwrap().map(|entry| entry.unwrap().1.value().len() as u64).sum()
    }
}
