//! Random play with saves, loads and crashes, against a model.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use save_hecs::store::{Entry, Pending, Replace, Stored};
use save_hecs::{Bytes, Error};

use super::*;

/// A storage whose process dies after so many changes.
#[derive(Clone)]
struct Mortal {
    files: MemoryStorage,
    changes_left: Arc<AtomicI64>,
    can_block: bool,
}

impl Mortal {
    /// The change at which it dies may have happened or not.
    fn change<'a>(&'a self, change: Pending<'a, ()>) -> Pending<'a, ()> {
        Box::pin(async move {
            let left = self.changes_left.fetch_sub(2, SeqCst);
            if left >= 1 {
                change.await?;
            }
            if left >= 2 { Ok(()) } else { Err(Error::new(ErrorKind::Io, "the process is dead")) }
        })
    }
}

impl Storage for Mortal {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        self.files.read(key)
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        self.change(self.files.write(key, bytes, expect))
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        self.change(self.files.remove(key, expect))
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.files.list(folder)
    }

    fn can_block(&self) -> bool {
        self.can_block
    }
}

struct History {
    storage: Mortal,
    slots: Slots,
    game: Game,
    chunks: u32,
    /// What each save should hold, by its name.
    saves: BTreeMap<String, Chunks>,
    /// The name of the save in each slot.
    in_slot: BTreeMap<&'static str, String>,
    /// Snapshots that wait to be saved or restored.
    held: Vec<Snapshot>,
}

impl History {
    fn new(seed: u64) -> Self {
        let changes_left = Arc::new(AtomicI64::new(i64::MAX));
        let storage = Mortal { files: MemoryStorage::new(), changes_left, can_block: seed % 5 < 3 };
        let pack_above = [0, 1000, 5000][seed as usize % 3];
        let asks_ahead = matches!(seed % 5, 2 | 3);
        let options = SlotOptions { pack_above, asks_ahead, ..options() };
        let slots = Slots::new(storage.clone()).with_options(options);
        // With 70 the index has pages.
        let chunks = if seed.is_multiple_of(2) { 8 } else { 70 };
        let mut game = Game { asks_ahead, writes_data: true, ..Game::with_chunks(chunks) };
        game.random = fastrand::Rng::with_seed(seed);
        let (saves, in_slot, held) = Default::default();
        Self { storage, slots, game, chunks, saves, in_slot, held }
    }

    fn snapshot(&mut self) -> Snapshot {
        let mut snapshot = self.game.snapshot();
        snapshot.meta_mut().name = self.saves.len().to_string();
        self.saves.insert(snapshot.meta().name.clone(), self.game.expected.clone());
        snapshot
    }

    fn restore(&mut self, snapshot: &Snapshot) {
        self.game.load(snapshot);
        self.game.expected = self.saves[&snapshot.meta().name].clone();
    }

    /// After a crash the slot has the save or the one before.
    fn save(&mut self, slot: &'static str, snapshot: &Snapshot, may_crash: bool) {
        if may_crash {
            self.storage.changes_left.store(self.game.random.i64(0..24), SeqCst);
        }
        let replace = SaveOptions { replace: Replace::Anything, ..SaveOptions::default() };
        let saved = self.slots.save_with(slot, snapshot, &replace);
        self.storage.changes_left.store(i64::MAX, SeqCst);
        assert!(may_crash || saved.is_ok(), "{saved:?}");
        let found = self.slots.info(slot).unwrap().map(|info| info.meta.unwrap().name);
        if saved.is_ok() || found.as_ref() != self.in_slot.get(slot) {
            assert_eq!(found.as_ref(), Some(&snapshot.meta().name));
            self.in_slot.insert(slot, snapshot.meta().name.clone());
        }
    }

    fn step(&mut self) {
        let random = &mut self.game.random;
        let (chunk, slot) =
            (random.u32(..self.chunks + 2), ["a", "a", "a", "b"][random.usize(..4)]);
        let (held, may_crash) = (random.usize(..3), random.u8(..3) == 0);
        match random.u8(..24) {
            0 if !self.game.is_live(chunk) => {
                self.game.world.reset_scene(&name_of(chunk)).unwrap();
                self.game.expected.remove(&chunk);
            }
            0..8 => self.game.change(chunk),
            8..10 => {
                assert_eq!(self.game.read(chunk).unwrap().as_ref(), self.game.expected.get(&chunk))
            }
            10..17 => {
                let snapshot = self.snapshot();
                self.save(slot, &snapshot, may_crash);
            }
            17..19 => {
                let snapshot = self.snapshot();
                self.held.insert(0, snapshot);
                self.held.truncate(3);
            }
            19..21 if held < self.held.len() => {
                self.save(slot, &self.held[held].clone(), may_crash)
            }
            21 if held < self.held.len() => self.restore(&self.held[held].clone()),
            22 if self.in_slot.contains_key(slot) => {
                let loaded = self.slots.load(slot).unwrap();
                assert!(loaded.fell_back.is_none());
                assert_eq!(loaded.snapshot.meta().name, self.in_slot[slot]);
                self.restore(&loaded.snapshot);
            }
            // It may be changed, saved or loaded over before it is entered.
            23 if self.game.asks_ahead && held > 0 => {
                self.game.world.prepare_scene(&name_of(chunk))
            }
            23 if self.in_slot.remove(slot).is_some() => self.slots.delete(slot).unwrap(),
            _ => {}
        }
    }

    /// Reads every byte of each save, and enters every chunk of some.
    fn check(mut self) {
        let mut saves = std::mem::take(&mut self.held);
        saves.extend(self.in_slot.keys().map(|slot| self.slots.read(slot).unwrap().snapshot));
        for shelf in [Shelf::Backups, Shelf::Trash] {
            let archived = self.slots.archived(shelf).unwrap();
            saves.extend(archived.iter().map(|save| self.slots.read_archived(save).unwrap()));
        }
        for (position, save) in saves.iter().enumerate() {
            if !self.game.asks_ahead {
                save.to_bytes().unwrap();
            }
            if self.chunks < 10 || position % 4 == 3 {
                assert_eq!(chunks_of(save), self.saves[&save.meta().name]);
            }
        }
        assert_eq!(self.game.read_all(), self.game.expected);
    }
}

/// `HISTORIES` sets how many.
#[test]
fn every_save_and_snapshot_holds_its_own_moment() {
    let count = std::env::var("HISTORIES").map_or(5, |count| count.parse().unwrap());
    for seed in 0..count {
        println!("seed {seed}");
        let mut history = History::new(seed);
        (0..100).for_each(|_| history.step());
        history.check();
    }
}
