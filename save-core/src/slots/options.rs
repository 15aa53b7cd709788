//! Settings of a set of slots and of one save.

use std::fmt;
use std::sync::Arc;

use super::judge::{AskProgram, Loadable};
use crate::NonExhaustive;
use crate::file::{Key, Playthrough, ReadOptions, WriteOptions};

/// How a set of slots behaves.
#[derive(Clone)]
pub struct SlotOptions {
    /// How many earlier saves each slot keeps. The default is 3.
    pub generations: usize,
    /// The most bytes in earlier saves and the trash together. The default is 512 MiB.
    pub archive_bytes: u64,
    /// The most slots, not counting those of automatic saves. The default is no limit.
    pub max_slots: Option<usize>,
    /// Stored scenes of more than so many bytes go into packs, which the saves of a playthrough
    /// share. The default is 1 MiB. With `u64::MAX` every save is one file.
    pub pack_above: u64,
    /// The game waits for `is_scene_ready` before it enters a stored scene or uses its data. Scenes in
    /// packs then leave memory even where the storage cannot block, as in the browser. Elsewhere they
    /// always do.
    pub asks_ahead: bool,
    /// How saves are written. Its key is also tried when reading.
    pub write: WriteOptions,
    /// How saves are read. Its first key is used for writing when `write` has none, and its limits
    /// bind writing too.
    pub read: ReadOptions,
    /// Marks the saves that this game cannot load. The default goes by the program-wide registry;
    /// a game with a registry of its own sets `registry.loadable()`.
    pub loadable: Loadable,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

impl Default for SlotOptions {
    fn default() -> Self {
        Self {
            generations: 3,
            archive_bytes: 512 << 20,
            max_slots: None,
            pack_above: 1 << 20,
            asks_ahead: false,
            write: WriteOptions::default(),
            read: ReadOptions::default(),
            loadable: Arc::new(AskProgram),
            _non_exhaustive: NonExhaustive::default(),
        }
    }
}

impl SlotOptions {
    /// The defaults, with every save encrypted under `key`.
    pub fn encrypted(key: Key) -> Self {
        Self { write: WriteOptions { key: Some(key), ..Default::default() }, ..Self::default() }
    }

    /// Rules out writing saves that the same options would refuse to read.
    pub(super) fn made_consistent(mut self) -> Self {
        self.write.limits = self.write.limits.and(self.read.limits);
        match &self.write.key {
            Some(key) => self.read.keys.insert(0, key.clone()),
            None => self.write.key = self.read.keys.first().cloned(),
        }
        self
    }
}

impl fmt::Debug for SlotOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlotOptions")
            .field("generations", &self.generations)
            .field("archive_bytes", &self.archive_bytes)
            .field("max_slots", &self.max_slots)
            .field("pack_above", &self.pack_above)
            .field("asks_ahead", &self.asks_ahead)
            .field("write", &self.write)
            .field("read", &self.read)
            .finish_non_exhaustive()
    }
}

/// How one save is made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SaveOptions {
    /// What may be in the slot.
    pub replace: Replace,
    /// The player did not choose the slot. Such a save never replaces another playthrough
    /// or a file that this game cannot load, and is a conflict once another process or
    /// device has carried the playthrough further in any slot.
    pub automatic: bool,
    /// From now on the playthrough's saves get no backups, copies or place in the trash.
    pub permadeath: bool,
    /// The playthrough that the snapshot was taken in, if not the running one.
    pub playthrough: Option<Playthrough>,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// What a write may replace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replace {
    /// Any save but one that another process or device wrote since this game was
    /// loaded or begun.
    #[default]
    Unchanged,
    /// Any save: the player has confirmed it.
    Anything,
    /// None: the slot must be empty.
    Nothing,
}
