//! Each chunk is a scene, and the game has one slot with the usual backups.

use std::collections::BTreeMap;
use std::path::Path;

use hecs::{Entity, World};
use save_hecs::Registry;
use save_hecs::prelude::*;

use super::play::Game;
use super::{Workload, chunk};

const SLOT: &str = "world";

pub struct Ours {
    world: World,
    registry: Registry,
    slots: Slots,
    is_authored: bool,
}

pub fn name_of(chunk: u32) -> String {
    format!("chunk/{chunk}")
}

fn number_of(scene: &str) -> u32 {
    scene.strip_prefix("chunk/").unwrap().parse().unwrap()
}

impl Ours {
    fn snapshot(&self) -> Snapshot {
        self.world.snapshot_with(SnapshotOptions::new().registry(&self.registry)).unwrap()
    }
}

impl SaveGame for Ours {
    fn world(&mut self) -> &mut World {
        &mut self.world
    }

    fn capture(&mut self) -> save_hecs::Result<Snapshot> {
        Ok(self.snapshot())
    }

    fn restore_options(&mut self) -> RestoreOptions {
        RestoreOptions::new().registry(&self.registry)
    }
}

impl Game for Ours {
    fn open(folder: &Path, Workload { is_authored, .. }: Workload) -> Self {
        let mut registry = Registry::global().unwrap();
        let builder = move |build: &mut Builder| {
            if is_authored {
                let mut key = 0;
                chunk::generate(number_of(build.name()), |entity| {
                    key += 1;
                    build.spawn(&key.to_string(), entity.build())
                });
            }
            Ok(())
        };
        registry.add_scene("chunk/*", builder).unwrap();
        Self { world: World::new(), registry, slots: Slots::in_dir(folder).unwrap(), is_authored }
    }

    fn world(&mut self) -> &mut World {
        &mut self.world
    }

    fn live_chunks(&self) -> BTreeMap<u32, Vec<Entity>> {
        let mut chunks: BTreeMap<u32, Vec<Entity>> = BTreeMap::new();
        for (entity, scene) in self.world.query::<(Entity, &InScene)>().iter() {
            chunks.entry(number_of(scene.name())).or_default().push(entity);
        }
        chunks
    }

    fn discover(&mut self, chunk: u32) {
        self.enter(chunk);
        if !self.is_authored {
            let scene = InScene::new(name_of(chunk));
            chunk::generate(chunk, |entity| self.world.spawn(entity.add(scene.clone()).build()));
        }
    }

    fn enter(&mut self, chunk: u32) {
        let options = LevelOptions::new().registry(&self.registry);
        assert!(self.world.enter_scene_with(&name_of(chunk), options).unwrap().is_lossless());
    }

    fn leave(&mut self, chunk: u32) {
        let options = LevelOptions::new().registry(&self.registry);
        self.world.leave_scene_with(&name_of(chunk), options).unwrap();
    }

    fn save(&mut self) {
        self.slots.save(SLOT, &self.snapshot()).unwrap();
    }

    fn load(&mut self) {
        let snapshot = self.slots.load(SLOT).unwrap().snapshot;
        let options = RestoreOptions::new().registry(&self.registry);
        assert!(self.world.restore_with(&snapshot, options).unwrap().is_lossless());
    }

    fn live_data(&self) -> u64 {
        self.snapshot().to_bytes().unwrap().len() as u64
    }
}
