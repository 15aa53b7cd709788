//! Large saves, whose stored scenes lie in packs.

mod ahead;
mod damage;
mod histories;
mod room;
mod sharing;

use std::collections::BTreeMap;

use hecs::World;
use save_hecs::prelude::*;
use save_hecs::store::SlotOptions;
use save_hecs::{InScene, LevelOptions, Registration, Registry, RestoreOptions, SnapshotOptions};
use serde::{Deserialize, Serialize};

use crate::*;

/// The bytes of one chunk, which do not compress.
const CHUNK_BYTES: usize = 300;

#[derive(Serialize, Deserialize)]
struct Tiles(Vec<u8>);

type Chunks = BTreeMap<u32, Vec<u8>>;

/// Packs from the third chunk on.
pub fn options() -> SlotOptions {
    SlotOptions { pack_above: 1000, ..SlotOptions::default() }
}

fn in_packs() -> (MemoryStorage, Slots) {
    let (storage, slots) = in_memory();
    (storage, slots.with_options(options()))
}

/// The keys and sizes of the packs.
fn packs(storage: &dyn Storage) -> BTreeMap<String, u64> {
    let entries = block_on(storage.list("packs/")).unwrap().into_iter();
    let packs = entries.filter(|entry| entry.name.ends_with(".pack"));
    packs.map(|entry| (format!("packs/{}", entry.name), entry.size)).collect()
}

pub fn pack_bytes(storage: &dyn Storage) -> u64 {
    packs(storage).values().sum()
}

fn name_of(chunk: u32) -> String {
    format!("chunk/{chunk}")
}

/// A chunk with one tile more has its first ones as its data too.
fn data_for(tiles: &[u8]) -> Option<Vec<u8>> {
    (tiles.len() > CHUNK_BYTES).then(|| tiles[..8].to_vec())
}

/// A world of chunks, and what each of them should hold.
pub struct Game {
    world: World,
    registry: Registry,
    expected: Chunks,
    random: fastrand::Rng,
    asks_ahead: bool,
    writes_data: bool,
}

impl Game {
    pub fn new(seed: u64) -> Self {
        let mut registry = Registry::new();
        registry.register(Registration::of::<Tiles>("tiles")).unwrap();
        registry.add_scene("chunk/*", |_| Ok(())).unwrap();
        let random = fastrand::Rng::with_seed(seed);
        Self {
            world: World::new(),
            registry,
            expected: Chunks::new(),
            random,
            asks_ahead: false,
            writes_data: false,
        }
    }

    fn with_chunks(count: u32) -> Self {
        let mut game = Self::new(count.into());
        (0..count).for_each(|chunk| game.change(chunk));
        game
    }

    fn enter(&mut self, chunk: u32) -> Result<()> {
        let options = LevelOptions::new().registry(&self.registry);
        self.world.enter_scene_with(&name_of(chunk), options).map(drop)
    }

    fn leave(&mut self, chunk: u32) {
        let options = LevelOptions::new().registry(&self.registry);
        self.world.leave_scene_with(&name_of(chunk), options).unwrap();
    }

    fn is_live(&self, chunk: u32) -> bool {
        self.world.scene(&name_of(chunk)).is_live()
    }

    /// Gives `chunk` new tiles, and leaves it.
    pub fn change(&mut self, chunk: u32) {
        assert_eq!(self.read(chunk).unwrap().as_ref(), self.expected.get(&chunk), "{chunk}");
        let mut tiles = vec![0; CHUNK_BYTES + usize::from(self.writes_data)];
        self.random.fill(&mut tiles);
        if let Some(data) = data_for(&tiles) {
            let options = LevelOptions::new().registry(&self.registry);
            self.world.set_scene_data_with(&name_of(chunk), &Tiles(data), options).unwrap();
        }
        self.expected.insert(chunk, tiles.clone());
        let mut found = self.world.query_mut::<(&mut Tiles, &InScene)>().into_iter();
        match found.find(|(_, scene)| scene.name() == name_of(chunk)) {
            Some((old, _)) => old.0 = tiles,
            None => drop(self.world.spawn((Tiles(tiles), InScene::new(name_of(chunk))))),
        }
        self.leave(chunk);
    }

    fn wait_for(&self, chunk: u32) {
        wait_until("the scene is ready", || self.world.is_scene_ready(&name_of(chunk)));
    }

    /// Makes `chunk` live, and returns its tiles.
    fn read(&mut self, chunk: u32) -> Result<Option<Vec<u8>>> {
        if self.asks_ahead {
            self.wait_for(chunk);
        }
        if !self.is_live(chunk) {
            self.enter(chunk)?;
        }
        let options = LevelOptions::new().registry(&self.registry);
        let data = self.world.scene_data_with::<Tiles>(&name_of(chunk), options)?;
        let mut found = self.world.query_mut::<(&Tiles, &InScene)>().into_iter();
        let tiles =
            found.find(|(_, scene)| scene.name() == name_of(chunk)).map(|it| it.0.0.clone());
        assert_eq!(data.map(|data| data.0), tiles.as_deref().and_then(data_for));
        Ok(tiles)
    }

    /// The tiles of every chunk that has been visited.
    pub fn read_all(&mut self) -> Chunks {
        let mut all = Chunks::new();
        for chunk in 0..200 {
            if self.world.scene(&name_of(chunk)).is_visited() {
                all.extend(self.read(chunk).unwrap().map(|tiles| (chunk, tiles)));
                self.leave(chunk);
            }
        }
        all
    }

    pub fn snapshot(&self) -> Snapshot {
        self.world.snapshot_with(SnapshotOptions::new().registry(&self.registry)).unwrap()
    }

    pub fn load(&mut self, snapshot: &Snapshot) {
        let options = RestoreOptions::new().registry(&self.registry);
        assert_eq!(self.world.restore_with(snapshot, options).unwrap().unmatched(), []);
    }
}

impl SaveGame for Game {
    fn world(&mut self) -> &mut World {
        &mut self.world
    }

    fn capture(&mut self) -> Result<Snapshot> {
        Ok(self.snapshot())
    }
}

fn chunks_of(snapshot: &Snapshot) -> Chunks {
    let mut game = Game { asks_ahead: true, ..Game::new(0) };
    game.load(snapshot);
    game.read_all()
}

#[track_caller]
fn chunks_in(slots: &Slots, slot: &str) -> Chunks {
    let loaded = slots.read(slot).unwrap();
    assert!(loaded.fell_back.is_none(), "{:?}", loaded.fell_back);
    chunks_of(&loaded.snapshot)
}
